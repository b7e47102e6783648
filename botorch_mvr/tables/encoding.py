"""Turn a table's numeric and text columns into numbers and level codes, and back."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_numeric_dtype

from ..loop import Range
from ..numerics.picks import Floats
from ..runs.outcome import Outcome

NUMERIC_SHARE = 0.5
"""A text column in which more than this share of the cells are numbers has typos."""


@dataclass(frozen=True)
class Encoding:
    """The factors' names, the levels of those that are not numeric, and which are whole numbers."""

    columns: list[Hashable]
    levels: dict[Hashable, list[Any]]
    whole: list[Hashable]

    @classmethod
    def of_table(cls, table: pd.DataFrame) -> "Encoding":
        """Return the encoding of a table; levels are coded in order of appearance."""
        levels = {
            name: levels_in(column) for name, column in table.items() if not _holds_numbers(column)
        }
        return cls(list(table.columns), levels, list(table.select_dtypes("integer").columns))

    @classmethod
    def of_factors(cls, factors: Mapping[Any, Any]) -> tuple["Encoding", list[Range | list[float]]]:
        """Return the encoding of ranges and lists of levels, and the same factors in it."""
        encoding, coded = cls(list(factors), {}, []), list[Range | list[float]]()
        for name, factor in factors.items():
            if isinstance(factor, range) and len(factor):
                factor = Range(*sorted((factor[0], factor[-1])), step=abs(factor.step))
            if isinstance(factor, Range):
                whole = isinstance(factor.step, Integral) and isinstance(factor.low, Integral)
            else:
                column = _levels(name, factor)
                whole = column.dtype.kind == "i"
                if is_bool_dtype(column) or not is_numeric_dtype(column):
                    encoding.levels[name] = list(dict.fromkeys(column.tolist()))
                factor = encoding._encode(column).tolist()
            coded.append(factor)
            encoding.whole.extend([name] * whole)
        return encoding, coded

    @property
    def cat_dims(self) -> list[int]:
        """The positions of the columns that become level codes."""
        return [i for i, name in enumerate(self.columns) if name in self.levels]

    def only(self, names: Collection[Hashable]) -> "Encoding":
        """Return the encoding of some factors."""
        return Encoding(
            list(names), {k: v for k, v in self.levels.items() if k in names}, self.whole
        )

    def knowing(self, table: pd.DataFrame, partly: bool = False) -> "Encoding":
        """Return this encoding with the new levels of a table, which may have it ``partly``."""
        if not partly:
            self._require(table)
        levels = {
            name: list(dict.fromkeys([*known, *levels_in(table[name])])) if name in table else known
            for name, known in self.levels.items()
        }
        return Encoding(self.columns, levels, self.whole)

    def position(self, name: Hashable, error: str) -> int:
        """Return the column of a numeric factor, or raise."""
        if name not in self.columns or name in self.levels:
            raise ValueError(error)
        return self.columns.index(name)

    def numbered(self, outcome: Outcome) -> Outcome:
        """Return an outcome as the loop knows it: a known one by its column's number."""
        error = f"{outcome.name} is known, so the candidates need it as a numeric column."
        return (
            replace(outcome, name=self.position(outcome.name, error)) if outcome.known else outcome
        )

    def _require(self, table: pd.DataFrame) -> None:
        missing = [name for name in self.columns if name not in table.columns]
        if missing:
            raise ValueError(f"The table lacks the column {missing[0]!r}.")

    def encode(self, table: pd.DataFrame) -> Floats:
        """Encode a table with these columns. A level that is unknown gets the code -1."""
        self._require(table)
        return np.stack([self._encode(table[name]) for name in self.columns], -1)

    def decode(self, X: Floats) -> pd.DataFrame:
        """Invert `encode`."""
        table = pd.DataFrame(X, columns=self.columns)
        for name, column in table.items():
            if name in self.levels:
                table[name] = (
                    _as_given(self.levels[name]).take(column.to_numpy(int)).set_axis(table.index)
                )
            elif name in self.whole and (column % 1 == 0).all():
                table[name] = column.astype(int)
        return table

    def _encode(self, column: pd.Series) -> Floats:
        if column.name in self.levels:
            levels = self.levels[column.name]
            _refuse(
                column,
                column.isna().to_numpy() & (None not in levels),
                "is missing (NaN). If a level is called None or NA, read the file with "
                "keep_default_na=False",
            )
            codes, seen = pd.factorize(column)
            known = {level: code for code, level in enumerate(levels)}
            return np.array([known.get(level, -1.0) for level in (*seen, None)], float)[codes]
        numbers = pd.to_numeric(column, errors="coerce").to_numpy(np.float64, na_value=np.nan)
        _refuse(
            column,
            ~np.isfinite(numbers),
            "is not a finite number. Correct it, or if the column holds labels, give it the "
            "dtype 'category'",
        )
        return numbers


def folded(text: Any) -> str:
    """Return a name without what typing, or our guard against formulas, may have changed."""
    return " ".join(str(text).split()).removeprefix("'").casefold()


def levels_in(column: pd.Series) -> list[Any]:
    """Return a column's levels in the order that gives their codes."""
    return list(column.dropna().unique().tolist())


def _levels(name: Hashable, factor: Any) -> pd.Series:
    if isinstance(factor, str) or not hasattr(factor, "__len__") or not len(factor):
        raise ValueError(f"Factor {name!r} must be a Range or a list of levels, not {factor!r}.")
    if isinstance(factor, tuple) and len(factor) == 2 and all(isinstance(v, Real) for v in factor):
        raise ValueError(
            f"Factor {name!r} could be a range or two levels. Write Range{factor} or "
            f"{list(factor)}."
        )
    return _as_given(sorted(factor, key=str) if isinstance(factor, set) else factor, name)


def _as_given(levels: Any, name: Hashable = None) -> pd.Series:
    """Return levels as a column in which None is not NaN, and nothing is converted."""
    has_none = isinstance(levels, list | tuple) and any(level is None for level in levels)
    return pd.Series(levels, dtype=object if has_none else None, name=name)


def _holds_numbers(column: pd.Series) -> bool:
    """Tell whether a column is numeric; one with typos still is, and gets refused."""
    if isinstance(column.dtype, pd.CategoricalDtype) or is_bool_dtype(column):
        return False
    if is_numeric_dtype(column):
        return True
    counts = column.value_counts()
    numeric = pd.to_numeric(pd.Series(counts.index.astype(str)), errors="coerce").notna()
    return bool(counts[numeric.to_numpy()].sum() > NUMERIC_SHARE * counts.sum())


def _refuse(column: pd.Series, bad: np.ndarray, why: str) -> None:
    if bad.any():
        row = int(bad.argmax())
        raise ValueError(f"Column {column.name!r}, row {row}: {column.iloc[row]} {why}.")
