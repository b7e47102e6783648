"""A file's rows under its header, read as numbers or levels. Errors name the row and column."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from ..tables.encoding import NUMERIC_SHARE
from ..tables.outcomes import ADVICE, FAILED
from .cells import folded, read_cells
from .header import under_header

Kind = Literal["candidates", "factors", "results"]

_UNIT = r"(?: ?[%°]| [^\d\s])[^\d\s]*$"  # As in 85%, 20°C and 1.5 mm.
_GROUPED = r"[+-]?[1-9]\d{0,2}[,.]\d{3}"
_GLUED = r"^([+-]?\d+(?:[.,]\d+)?)([^\W\d]{1,4})$"  # As in 20mM.


@dataclass(frozen=True)
class Sheet:
    """Text cells with the file's column names and row numbers."""

    name: str
    cells: pd.DataFrame
    semicolons: bool = False
    _read: dict[Any, tuple[pd.Series, ...]] = field(default_factory=dict, init=False)

    @classmethod
    def read(
        cls, path: Path, key: str, sheet: str | None = None, *, kind: Kind = "results"
    ) -> "Sheet":
        """Read a table, whose header may name ``key``. Only a table of results is sure to."""
        cells = read_cells(path, sheet, key if kind == "results" else None)
        name = path.name + cells.attrs.get("sheet", "")
        if cells.empty:
            raise ValueError(f"{name} is empty.")
        return cls(
            name,
            under_header(name, cells, key, kind == "factors"),
            cells.attrs.get("delimiter") == ";",
        )

    def __getitem__(self, rows: Any) -> "Sheet":
        """Return some of the rows."""
        return replace(self, cells=self.cells[rows])

    def find(self, name: Any) -> str | None:
        """Return the file's spelling of a column's name, if it has the column."""
        return next((c for c in self.cells.columns if folded(c) == folded(name)), None)

    def column(self, name: Any) -> pd.Series:
        """Return a column's text."""
        found = self.find(name)
        if found is None:
            raise ValueError(
                f"{self.name} has no column {name!r}; it has {self.cells.columns.tolist()}."
            )
        return self.cells[found]

    def refuse(self, name: Any, bad: Any, why: str) -> None:
        """Raise for the first bad cell of a column."""
        bad = np.asarray(bad, bool)
        if bad.any():
            column, at = self.column(name), int(bad.argmax())
            shown = f'"{column.iloc[at][:60]}"' if column.iloc[at] else "empty"
            raise ValueError(
                f"{self.name}, row {column.index[at]}: {column.name} is {shown}, {why}."
            )

    def _distinct(self, name: Any) -> tuple[np.ndarray, pd.Series]:
        """Return codes and the texts that they stand for, so that each is looked at only once."""
        codes, distinct = pd.factorize(self.column(name))
        return codes, pd.Series(distinct).str.replace(r"[\s\xa0]+", " ", regex=True)

    def _as_numbers(self, name: Any) -> tuple[pd.Series, ...]:
        """Return the codes and texts of `_distinct`, and what `_parsed` makes of those."""
        if name not in self._read:
            codes, labels = self._distinct(name)
            self._read[name] = pd.Series(codes), labels, *_parsed(labels)
        return self._read[name]

    def numbers_if_any(self, name: Any) -> np.ndarray:
        """Return each cell's number, or NaN."""
        codes, _, numbers, *_ = self._as_numbers(name)
        return np.asarray(numbers.to_numpy()[codes])

    def numeric_share(self, name: Any) -> float:
        """Return the share of a column's filled cells that are numbers."""
        filled = (self.column(name) != "").sum()
        return float(np.count_nonzero(~np.isnan(self.numbers_if_any(name))) / max(filled, 1))

    def typed(self, name: Any) -> pd.Series:
        """Return a column as numbers if most of its cells are, and otherwise as levels."""
        share = self.numeric_share(name)
        if share > NUMERIC_SHARE or (
            share == NUMERIC_SHARE
            and len(self._distinct(name)[1]) == 2
            and self.column(name).str.contains(r"\d").all()
        ):
            return self.numbers(name, "not a number. Correct it, or take the column as --levels")
        return self.levels(name)

    def numbers(self, name: Any, otherwise: str = "not a number") -> pd.Series:
        """Return a column of numbers, with decimal points or commas and at most one unit."""
        codes, labels, numbers, digits, units = self._as_numbers(name)

        def refuse(bad: pd.Series, why: str) -> None:
            self.refuse(name, bad.to_numpy(bool)[codes], why)

        refuse(labels == "", "but every cell needs a value")
        refuse(~numbers.abs().lt(np.inf), otherwise)
        commas = digits.str.contains(",")
        thousands = digits.str.fullmatch(_GROUPED)
        if (thousands | ~commas).all():
            refuse(
                commas,
                "where the comma may mark decimals or thousands; write it without, or with one "
                "more 0",
            )
        elif digits.str.contains(".", regex=False).any():
            refuse(thousands, "which may be decimals or thousands; use one decimal mark throughout")
        dots = digits.str.contains(".", regex=False)
        if self.semicolons and (thousands | ~dots).all() and (numbers[~dots].abs() >= 100).any():
            refuse(dots, "where the point may mark decimals or thousands; write it without")
        if units.nunique() > 1:
            # Leaving out the % sign is clear enough, unless the number could be a fraction.
            clear = (
                set(units) == {"", "%"} and not numbers[units == ""].between(0, 1, "right").any()
            )
            refuse(
                (units != units[0]) & (not clear),
                "which is not in the unit of the first row. If these are names, use --levels",
            )
        return pd.Series(numbers.to_numpy()[codes], index=self.cells.index)

    def unit(self, name: Any) -> str:
        """Return the unit that a column's numbers are written with, if any."""
        *_, numbers, _, units = self._as_numbers(name)
        return str(max(units[numbers.notna()].unique(), key=len, default=""))

    def levels(self, name: Any, known: Iterable[Any] = ()) -> pd.Series:
        """Return a column of levels, spelled as the known ones where only letter case differs."""
        codes, labels = self._distinct(name)
        self.refuse(
            name,
            (labels == "").to_numpy(bool)[codes],
            'but every cell needs a value; write "None" for none',
        )
        values = np.array(labels, object)
        if known := list(known):
            exact = {str(level): level for level in known}
            loose = pd.Series(known, list(map(folded, known)), object)
            loose = loose[~loose.index.duplicated(keep=False)]
            values = np.array(
                [exact.get(text, loose.get(folded(text), text)) for text in labels], object
            )
        merged, distinct = pd.factorize(values)
        return pd.Series(
            pd.Categorical.from_codes(merged[codes], pd.Index(distinct.tolist())),
            index=self.cells.index,
        )

    def outcomes(self, name: Any) -> pd.Series:
        """Return a column of results: numbers, the word failed, or None where it is empty."""
        words = self.column(name).str.casefold()
        result = words.astype(object).where(words == FAILED, None)
        given = ~words.isin(["", FAILED])
        if given.any():
            result[given] = self[given].numbers(name, f"not a number. {ADVICE}")
        return result


def _parsed(labels: pd.Series) -> tuple[pd.Series, pd.Series, pd.Series]:
    """Return each text's number or NaN, the digits that it came from, and its unit."""
    with suppress(pa.ArrowInvalid):  # Plain numbers need none of the patterns below.
        return pd.Series(pa.array(labels).cast(pa.float64()).to_numpy()), labels, labels.str[:0]
    glued = labels.str.extract(_GLUED)[1]
    if (
        len(labels) > 1
        and glued.notna().all()
        and glued.nunique() == 1
        and (len(glued[0]) > 1 or glued[0] in "hsgCKM")
    ):
        labels = labels.str.replace(_GLUED, r"\1 \2", regex=True)
    bare = labels.str.replace(_UNIT, "", regex=True)
    digits = bare.str.replace("^[\N{MINUS SIGN}\N{EN DASH}]", "-", regex=True).str.removeprefix("'")
    numbers = pd.to_numeric(digits.str.replace(",", "."), errors="coerce").astype(float)
    valid = numbers.notna()
    # Unlike to_numeric, float() rounds exactly.
    numbers[valid] = digits[valid].str.replace(",", ".").to_numpy(object).astype(float)
    units = (
        labels.str[:0]
        if bare.equals(labels)
        else labels.str.extract(f"({_UNIT})", expand=False).fillna("").str.strip()
    )
    return numbers, digits, units
