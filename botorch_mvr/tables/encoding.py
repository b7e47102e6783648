"""Turn a table's numeric and text columns into a tensor of numbers and level codes."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
import torch
from pandas.api.types import is_bool_dtype, is_numeric_dtype
from torch import Tensor

from ..numerics.picks import Floats

NUMERIC_SHARE = 0.8
"""A text column in which this share of the cells are numbers is a numeric column with typos."""


class Encoding:
    """Remembers which columns of a table are numeric, and the levels of the others.

    Attributes:
        cat_dims: The positions of the columns that become level codes.
    """

    def __init__(self, table: pd.DataFrame) -> None:
        self._columns = list(table.columns)
        self._levels: dict[Hashable, pd.Index] = {
            name: pd.Index(column.dropna().unique()).astype(object)
            for name, column in table.items()
            if not _holds_numbers(column)
        }
        self.cat_dims = [i for i, name in enumerate(self._columns) if name in self._levels]

    def __call__(self, table: pd.DataFrame) -> Tensor:
        """Encode a table with these columns. A level that is new gets a code of its own."""
        missing = [name for name in self._columns if name not in table.columns]
        if missing:
            raise ValueError(f"The table lacks the column {missing[0]!r}.")
        return torch.from_numpy(np.stack([self._encode(table[c]) for c in self._columns], -1))

    def _encode(self, column: pd.Series) -> Floats:
        if column.name in self._levels:
            _refuse(
                column,
                column.isna().to_numpy(),
                "is missing (NaN). If a level is called None or NA, read the file with "
                "keep_default_na=False",
            )
            codes, seen = pd.factorize(column)
            return self._levels[column.name].get_indexer(seen)[codes].astype(np.float64)
        numbers = pd.to_numeric(column, errors="coerce").to_numpy(np.float64, na_value=np.nan)
        _refuse(
            column,
            ~np.isfinite(numbers),
            "is not a finite number. Correct it, or if the column holds labels, give it the "
            "dtype 'category'",
        )
        return numbers


def _holds_numbers(column: pd.Series) -> bool:
    """Tell whether a column is numeric; one with a few typos still is, and gets refused."""
    if isinstance(column.dtype, pd.CategoricalDtype) or is_bool_dtype(column):
        return False
    if is_numeric_dtype(column):
        return True
    counts = column.value_counts()
    numeric = pd.to_numeric(pd.Series(counts.index.astype(str)), errors="coerce").notna()
    return bool(counts[numeric.to_numpy()].sum() >= NUMERIC_SHARE * counts.sum())


def _refuse(column: pd.Series, bad: np.ndarray, why: str) -> None:
    if bad.any():
        row = int(bad.argmax())
        raise ValueError(f"Column {column.name!r}, row {row}: {column.iloc[row]} {why}.")
