"""Read the results out of a plate."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..numerics.picks import Floats

FAILED = "failed"
PENDING = ("", "pending", "-", "\N{EN DASH}", "\N{EM DASH}")
"""What a cell holds while its run has no result."""

ADVICE = (
    f'Leave it empty if the run is pending, or write "{FAILED}" if it gave no reading at all. For '
    'a reading such as "<0.1" or ">99", write the number that it stands for'
)


def one_column(plate: pd.DataFrame, name: Hashable) -> pd.Series:
    """Return the column of this name."""
    if sum(column == name for column in plate.columns) != 1:
        raise ValueError(f"The plate needs one column {name!r}; it has {list(plate)}.")
    return plate[name]


def outcomes(cells: pd.Series, places: Any) -> tuple[NDArray[np.bool_], Floats]:
    """Return which cells are filled in, and each cell's value; NaN if it is empty or failed."""
    words = cells.astype("string").str.strip().str.lower().fillna("")
    values = cells.where(~words.isin([*PENDING, FAILED])).to_numpy(object, na_value=np.nan)
    numbers = np.empty(len(values))
    for i, (place, cell) in enumerate(zip(places, values, strict=True)):
        try:
            numbers[i] = float(cell)
            if isinstance(cell, str) and np.isnan(numbers[i]):
                raise ValueError  # The text "nan" could mean pending or failed.
        except (TypeError, ValueError):
            raise ValueError(
                f"{place}: {cells.name} is {cell!r}, not a number. {ADVICE}."
            ) from None
    return ~words.isin(PENDING).to_numpy(bool), numbers


def variances(plate: pd.DataFrame, sd: Hashable | None, places: Any) -> Floats:
    """Return the noise variance of each row from a column of standard deviations, or NaN."""
    if sd is None:
        return np.full(len(plate), np.nan)
    values = outcomes(one_column(plate, sd), places)[1]
    return values * np.abs(values)  # A negative one stays so, and is refused.
