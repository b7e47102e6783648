"""Read the results out of a plate."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..numerics.picks import Floats
from ..runs.censoring import parsed, written
from ..runs.outcome import Outcome

FAILED = "failed"
PENDING = ("", "pending", "-", "\N{EN DASH}", "\N{EM DASH}")
"""What a cell holds while its run has no result."""

ADVICE = (
    'Write a number, a limit such as "<0.1" or ">99", or "n.d." for not detected. Leave it empty '
    f'if the run is pending, and write "{FAILED}" only if it gave no reading at all'
)


def outcome_of(target: str | Outcome | Sequence[Outcome], minimize: bool) -> Outcome:
    """Return the outcome that a campaign's ``target`` and ``minimize`` stand for."""
    given: list[Any] = list(target) if isinstance(target, list | tuple) else [target]
    if len(given) != 1:
        raise ValueError(f"A campaign has one outcome, but target has {len(given)}.")
    (outcome,) = given
    if not isinstance(outcome, Outcome):
        return Outcome(outcome, "min" if minimize else "max")
    if outcome.goal is None:
        raise ValueError(f'{outcome.name} needs a goal, as in Outcome({outcome.name!r}, "max").')
    if minimize and outcome.goal != "min":
        raise ValueError(f"minimize=True contradicts the goal of {outcome.name}; leave it out.")
    return outcome


def one_column(plate: pd.DataFrame, name: Hashable) -> pd.Series:
    """Return the column of this name."""
    if sum(column == name for column in plate.columns) != 1:
        raise ValueError(f"The plate needs one column {name!r}; it has {list(plate)}.")
    return plate[name]


def outcomes(cells: pd.Series, places: Any) -> tuple[NDArray[np.bool_], NDArray[np.object_]]:
    """Return which cells are filled in, and each one's number or limit; NaN if there is none."""
    words = cells.astype("string").str.strip().str.lower().fillna("")
    values = cells.where(~words.isin([*PENDING, FAILED])).to_numpy(object, na_value=np.nan)
    readings = np.empty(len(values), object)
    for i, (place, cell) in enumerate(zip(places, values, strict=True)):
        try:
            value, code = parsed(cell)
            if isinstance(cell, str) and np.isnan(value):
                raise ValueError  # The text "nan" could mean pending or failed.
        except (TypeError, ValueError):
            raise ValueError(
                f"{place}: {cells.name} is {cell!r}, not a number. {ADVICE}."
            ) from None
        readings[i] = written(value, code)
    return ~words.isin(PENDING).to_numpy(bool), readings


def variances(plate: pd.DataFrame, sd: Hashable | None, places: Any) -> Floats:
    """Return the noise variance of each row from a column of standard deviations, or NaN."""
    if sd is None:
        return np.full(len(plate), np.nan)
    readings = outcomes(one_column(plate, sd), places)[1]
    for place, cell in zip(places, readings, strict=True):
        if isinstance(cell, str):
            raise ValueError(f"{place}: {sd} is {cell!r}, but must be a number or empty.")
    values: Floats = readings.astype(float)
    return values * np.abs(values)  # A negative one stays so, and is refused.
