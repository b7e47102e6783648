"""Read the sheets of an xlsx workbook as a spreadsheet program shows them."""

import io
import re
import zipfile
from collections.abc import Collection, Iterator
from typing import Any

# In a number format: quoted text, an escaped, padding or filling character, and [Red].
_LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]')
_FORMULA = re.compile(rb"<(?:\w+:)?f[\s>/]")
_HIDDEN_ROW = re.compile(rb'<(?:\w+:)?row\s(?=[^>]*\bhidden="(?:1|true)")[^>]*?\br="(\d+)"')


class Workbook:
    """The bytes of a workbook, which are a zip ``archive``."""

    def __init__(self, name: str, data: bytes) -> None:
        self._name, self._data = name, data
        self.archive = zipfile.ZipFile(io.BytesIO(data))

    def pages(self, values: bool = True) -> list[Any]:
        """Return the worksheets, with the formulas' values or the formulas themselves."""
        import openpyxl

        book = openpyxl.load_workbook(io.BytesIO(self._data), read_only=True, data_only=values)
        for page in book.worksheets:
            page.reset_dimensions()  # What a file says of its own size can be wrong.
        return list(book.worksheets)

    def hidden_rows(self, page: Any) -> list[int]:
        """Return the numbers of the rows that are hidden or filtered out."""
        return list(map(int, _HIDDEN_ROW.findall(self._source(page))))

    def refuse_uncomputed(self, page: Any, labels: Collection[str]) -> dict[tuple[int, int], str]:
        """Refuse a formula without a value: libraries store none, or 0 and a request to compute.

        They also take ``labels`` that start with = for formulas. Return those, by row and column.
        """
        found: dict[tuple[int, int], str] = {}
        if not _FORMULA.search(self._source(page)):
            return found
        books = (part for part in self.archive.namelist() if part.endswith("workbook.xml"))
        stale = any(re.search(rb'fullCalcOnLoad="(1|true)"', self.archive.read(b)) for b in books)
        formulas = next(other for other in self.pages(False) if other.title == page.title)
        for row, written in zip(page.rows, formulas.rows, strict=True):
            for cell, formula in zip(row, written, strict=True):
                lacking = cell.value is None and cell.data_type != "str"
                if formula.data_type == "f" and formula.value in labels:
                    found[formula.row, formula.column - 1] = formula.value
                elif formula.data_type == "f" and (lacking or (stale and cell.value == 0)):
                    raise ValueError(
                        f"{self._name}, row {formula.row}: the formula in {formula.coordinate} has "
                        "not been computed. Open the file in a spreadsheet program, recalculate, "
                        "and save it."
                    )
        return found

    def _source(self, page: Any) -> bytes:
        return self.archive.read(page._worksheet_path)


def rows_of(page: Any) -> Iterator[list[str]]:
    """Yield each row's text."""
    for row in page.rows:
        filled = {cell.column: _shown(cell) for cell in row if cell.value is not None}
        yield [filled.get(column, "") for column in range(1, max(filled, default=0) + 1)]


def _shown(cell: Any) -> str:
    """Return a cell's value; a spreadsheet stores a typed 85% as 0.85, and 007 as 7."""
    style = cell.number_format if cell.data_type == "n" else "General"
    if "%" in style and "%" in _LITERAL.sub("", style).split(";")[0]:
        return f"{cell.value * 100:.15g}%"
    if set(style) == {"0"} and isinstance(cell.value, int):
        return str(cell.value).zfill(len(style))
    return str(cell.value)
