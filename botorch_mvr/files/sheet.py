"""A file's rows under its header, read as numbers or levels. Errors name the row and column."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from ..runs.censoring import NOT_DETECTED, SIGN
from ..tables.encoding import NUMERIC_SHARE
from ..tables.outcomes import ADVICE, FAILED, PENDING
from .cells import folded, read_cells
from .header import under_header

Kind = Literal["candidates", "factors", "results"]

_UNIT = r"(?: ?[%°]| [^\d\s])[^\d\s]*$"  # As in 85%, 20°C and 1.5 mm.
GROUPED = r"[+-]?[1-9]\d{0,2}[,.]\d{3}"
_NO_LEVEL = r"[\"〃”″]|''|#(?:N/A|REF!|NAME\?|VALUE!|DIV/0!|NUM!)"  # Ditto marks and errors.
_SPACED = "[+-]?[1-9]\\d{0,2}(?:[ \N{NARROW NO-BREAK SPACE}]\\d{3})+(?:[.,]\\d+)?"  # As in 1 200.
_LISTED_ROWS = 5
_GLUED = r"^([+-]?\d+(?:[.,]\d+)?)([^\W\d]{1,4})$"  # As in 20mM.


@dataclass(frozen=True)
class Sheet:
    """Text cells with the file's column names and row numbers.

    Attributes:
        whole: All of the file's rows, if these are only some.
        notes: What was passed over or read that the user may not expect, as sentences.
    """

    name: str
    cells: pd.DataFrame
    semicolons: bool = False
    whole: "Sheet | None" = None
    notes: list[str] = field(default_factory=list)
    _read: dict[Any, tuple[pd.Series, ...]] = field(default_factory=dict, init=False)

    @classmethod
    def read(
        cls,
        path: Path,
        key: str,
        sheet: str | None = None,
        *,
        kind: Kind = "results",
        labels: Collection[str] = (),
    ) -> "Sheet":
        """Read a table, whose header may name ``key``. Only a table of results is sure to."""
        cells = read_cells(path, sheet, key if kind == "results" else None, labels)
        about, cells.attrs = cells.attrs, {}
        name, delimiter = path.name + about.get("sheet", ""), about.get("delimiter")
        if cells.empty:
            raise ValueError(f"{name} is empty.")
        header, body = under_header(name, cells, key, kind == "factors", delimiter == ",")
        notes = []
        if header != cells.index[0]:
            notes.append(f"{name}: the header is row {header}; the rows above it are not read.")
        if about.get("hidden"):
            notes.append(f"{name}: hidden or filtered-out rows are read too: {about['hidden']}.")
        return cls(name, body, delimiter == ";", None, notes)

    def __getitem__(self, rows: Any) -> "Sheet":
        """Return some of the rows."""
        return self.with_cells(self.cells[rows])

    def with_cells(self, cells: pd.DataFrame) -> "Sheet":
        """Return a part of this file, or other text that is to be read as its cells are."""
        return replace(self, cells=cells, whole=self.whole or self)

    def filled(self, name: Any) -> "Sheet":
        """Return one column, without its empty cells."""
        column = self.column(name)
        return self.with_cells(column[column != ""].to_frame())

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return {folded(name): name for name in self.cells.columns}

    def find(self, name: Any) -> str | None:
        """Return the file's spelling of a column's name, if it has the column."""
        return self._spellings.get(folded(name))

    def note_unused(self, used: Iterable[Any], why: str) -> None:
        """Name the columns, other than the ``used`` ones, that hold anything."""
        spelled = set(map(self.find, used))
        rest = [name for name, c in self.cells.items() if name not in spelled and (c != "").any()]
        if rest:
            self.notes.append(f"{self.name}: {why}: {', '.join(map(str, rest))}.")

    def column(self, name: Any) -> pd.Series:
        """Return a column's text."""
        found = self.find(name)
        if found is None:
            raise ValueError(
                f"{self.name} has no column {name!r}; it has {self.cells.columns.tolist()}."
            )
        return self.cells[found]

    def refuse(self, name: Any, bad: Any, why: str) -> None:
        """Raise for the bad cells of a column: the first in full, and where the others are."""
        bad = np.asarray(bad, bool)
        if bad.any():
            cells = self.column(name)[bad]
            rows = cells.index[: _LISTED_ROWS + 1]
            first, *others = (f'"{text[:60]}"' if text else "empty" for text in cells[: len(rows)])
            also = [f"row {row} ({text})" for row, text in zip(rows[1:], others, strict=True)]
            also += [f"{len(cells) - len(rows):,} more"] * (len(cells) > len(rows))
            raise ValueError(
                f"{self.name}, row {rows[0]}: {cells.name} is {first}, {why}."
                + f" Likewise {', '.join(also)}." * bool(also)
            )

    @cached_property
    def _points_may_group(self) -> bool:
        """Whether the file has decimal commas, or has semicolons and no sure decimal point."""
        if self.whole:
            return self.whole._points_may_group
        texts = pd.concat([cells.drop_duplicates() for _, cells in self.cells.items()])
        texts = texts[~texts.str.match(GROUPED + r"(?!\d)")]
        commas, points = (texts.str.fullmatch(rf"[+-]?\d+{m}\d+\D*").any() for m in (",", r"\."))
        return bool(commas or (self.semicolons and not points))

    def _distinct(self, name: Any) -> tuple[np.ndarray, pd.Series]:
        """Return codes and the texts that they stand for, so that each is looked at only once."""
        codes, distinct = pd.factorize(self.column(name))
        texts = pd.Series(distinct)
        if texts.str.contains("[^!-~]").any():
            texts = texts.str.replace(r"[\s\xa0]+", " ", regex=True)
        return codes, texts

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
        """Return a column as numbers if most of its cells are, but none is a code such as 007."""
        share = self.numeric_share(name)
        if self._as_numbers(name)[1].str.fullmatch(r"'?0\d+").any():
            return self.levels(name)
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
        thousands = digits.str.fullmatch(GROUPED)
        if (thousands | ~commas).all():
            refuse(
                commas,
                "where the comma may mark decimals or thousands; write it without, or with one "
                "more 0",
            )
        elif digits.str.contains(".", regex=False).any():
            refuse(thousands, "which may be decimals or thousands; use one decimal mark throughout")
        dots = digits.str.contains(".", regex=False)
        if dots.any() and (thousands | ~dots).all() and self._points_may_group:
            refuse(
                dots,
                "where the point may mark decimals or thousands; write it without, or with one "
                "more 0",
            )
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
        signed = self._as_numbers(name)[1].str.match(SIGN).any()
        *_, numbers, _, units = (self._without_signs(name) if signed else self)._as_numbers(name)
        return str(max(units[numbers.notna()].unique(), key=len, default=""))

    def levels(self, name: Any, known: Iterable[Any] = ()) -> pd.Series:
        """Return a column of levels, spelled as the known ones where only letter case differs."""
        codes, labels = self._distinct(name)
        self.refuse(
            name,
            (labels == "").to_numpy(bool)[codes],
            'but every cell needs a value; write "None" for none',
        )
        self.refuse(
            name,
            labels.str.fullmatch(_NO_LEVEL).to_numpy(bool)[codes],
            "a ditto mark or a formula's error; write the value out",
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

    def pending(self, name: Any) -> pd.Series:
        """Tell which cells of a column of results have none yet."""
        return self.column(name).str.casefold().isin(PENDING)

    def outcomes(self, name: Any) -> pd.Series:
        """Return a column of results: numbers, limits, the word failed, or None if pending."""
        text = self.column(name)
        words = text.str.casefold()
        result = words.astype(object).where(words == FAILED, None)
        undetected = text.str.fullmatch(NOT_DETECTED)
        result[undetected] = "n.d."
        given = ~words.isin([*PENDING, FAILED]) & ~undetected
        if given.any():
            bare = self._without_signs(name)[given.to_numpy(bool)]
            result[given] = bare.numbers(name, f"not a number. {ADVICE}")
            signs = text[given].str.extract(f"({SIGN})")[0].dropna()
            result[signs.index] = signs + result[signs.index].map(str).astype("string")
        return result

    def _without_signs(self, name: Any) -> "Sheet":
        """Return one column with each limit as its number. Other text stays, to be quoted."""
        bare = self.column(name).str.replace(SIGN + r"(?=\W{0,2}\d)", "", regex=True)
        return self.with_cells(bare.to_frame())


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
    spaced = digits.str.fullmatch(_SPACED)
    digits = digits.mask(spaced, digits[spaced].str.replace(r"[^\d.,+-]", "", regex=True))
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
