"""Read a file's cells as text: CSV, TSV, xlsx or Parquet, plain or gzipped."""

import csv
import gzip
import io
import zipfile
import zlib
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import clevercsv
import pandas as pd
import pyarrow as pa
from bs4 import UnicodeDammit

MAX_BYTES = 2**28
"""The largest file, once it is unpacked."""

MAX_CELLS = 2 * 10**7
MAX_COLUMNS = 4096
HEADER_ROWS = 50
"""The header is among this many first rows."""

_SNIFFED = 10_000
_DAMAGE = (
    EOFError,
    KeyError,
    SyntaxError,
    csv.Error,
    clevercsv.Error,
    pa.ArrowException,
    zipfile.BadZipFile,
    zlib.error,
)


def read_cells(path: Path, sheet: str | None, key: str | None) -> pd.DataFrame:
    """Return trimmed text without blank rows and columns; rows keep their numbers in the file.

    Of several sheets the one called ``sheet`` is read, or else the only one that names ``key``
    or holds a table. ``attrs`` has the delimiter or the sheet.
    """
    kind = Path(path.name.lower().removesuffix(".gz")).suffix
    try:
        _limit(path, path.stat().st_size, MAX_BYTES, "bytes")
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        _limit(path, len(data), MAX_BYTES, "bytes")
        if data.startswith(b"\xd0\xcf\x11\xe0"):
            raise ValueError(
                f"{path.name} is an old or encrypted workbook; save it as xlsx or CSV."
            )
        if kind in (".xlsx", ".xlsm"):
            cells = _workbook(path, data, sheet, key)
        else:
            cells = _parquet(path, data) if kind == ".parquet" else _delimited(path, data)
    except (OSError, *_DAMAGE) as error:
        raise ValueError(f"{path.name} cannot be read: {error}") from error
    about, cells = cells.attrs, cells.fillna("").apply(lambda column: column.str.strip())
    cells.attrs = about
    filled = cells != ""
    return cells.loc[filled.any(axis=1), filled.any(axis=0)]


def decoded(data: bytes) -> str:
    """Return the text in UTF-8, UTF-16 with a byte-order mark, or Windows-1252."""
    return (
        UnicodeDammit(data, user_encodings=["utf-8", "cp1252"]).unicode_markup or "" if data else ""
    )


def folded(text: Any) -> str:
    """Return a name without what typing, or our guard against formulas, may have changed."""
    return " ".join(str(text).split()).removeprefix("'").casefold()


def _limit(path: Path, size: int, most: int, unit: str) -> None:
    if size > most:
        raise ValueError(f"{path.name} is too large: the limit is {most:,} {unit}, unpacked.")


def _grid(path: Path, rows: Iterable[Sequence[str]]) -> pd.DataFrame:
    kept, width = {}, 0
    for number, row in enumerate(rows, 1):
        if any(row):
            kept[number], width = row, max(width, len(row))
            if width > MAX_COLUMNS or len(kept) * width > MAX_CELLS:
                _limit(path, width, MAX_COLUMNS, "columns")
                _limit(path, len(kept) * width, MAX_CELLS, "cells")
    return pd.DataFrame(list(kept.values()), index=list(kept), dtype="string")


def _delimited(path: Path, data: bytes) -> pd.DataFrame:
    text = decoded(data)
    if "\0" in text:
        raise ValueError(
            f"{path.name} is not CSV or TSV text, and its name ends in neither .xlsx nor .parquet."
        )
    dialect = clevercsv.Sniffer().sniff(text[:_SNIFFED], delimiters=",;\t|") if text else None
    delimiter = (dialect.delimiter if dialect else "") or ","
    _limit(path, text.count(delimiter) + text.count("\n"), MAX_CELLS, "cells")
    rows = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    cells = _grid(path, rows)
    cells.attrs["delimiter"] = delimiter
    for _, column in cells.items() if '"' in text else ():
        # A quotation mark that is never closed swallows the rows below it.
        swallowed = column.str.count(f"\n[^\n]*[{delimiter}]").gt(1)
        if swallowed.any():
            raise ValueError(
                f"{path.name}, row {swallowed.idxmax()}: a quotation mark is not closed."
            )
    return cells


def _parquet(path: Path, data: bytes) -> pd.DataFrame:
    from pyarrow import parquet

    file = parquet.ParquetFile(pa.BufferReader(data))
    about = file.metadata
    _limit(path, about.num_columns, MAX_COLUMNS, "columns")
    _limit(path, about.num_rows * about.num_columns, MAX_CELLS, "cells")
    _limit(
        path,
        sum(about.row_group(i).total_byte_size for i in range(about.num_row_groups)),
        MAX_BYTES,
        "bytes",
    )
    table = file.read().to_pandas()
    table = table.reset_index(drop=table.index.names == [None])
    body = table.astype("string").set_axis(range(table.shape[1]), axis=1)
    header = pd.DataFrame([list(map(str, table.columns))], dtype="string")
    return pd.concat([header, body]).set_axis(range(1, len(body) + 2))


def _workbook(path: Path, data: bytes, sheet: str | None, key: str | None) -> pd.DataFrame:
    import openpyxl

    _limit(
        path,
        sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist()),
        MAX_BYTES,
        "bytes",
    )
    pages = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True).worksheets

    def rows(page: Any) -> Iterable[list[str]]:
        page.reset_dimensions()  # What a file says of its own size can be wrong.
        for row in page.rows:
            filled = {cell.column: _shown(cell) for cell in row if cell.value is not None}
            yield [filled.get(column, "") for column in range(1, max(filled, default=0) + 1)]

    if sheet is None:
        tops = {p: [row for row in islice(rows(p), HEADER_ROWS) if any(row)] for p in pages}
        named = [p for p in pages if key and folded(key) in map(folded, chain(*tops[p]))]
        tables = [p for p in pages if sum(sum(map(bool, row)) > 1 for row in tops[p]) > 1]
        chosen = named or tables or [p for p in pages if tops[p]] or pages[:1]
    else:
        chosen = [page for page in pages if folded(page.title) == folded(sheet)]
    if len(chosen) != 1:
        raise ValueError(
            f"{path.name} has the sheets {[p.title for p in pages]}; choose one with --sheet."
        )
    cells = _grid(path, rows(chosen[0]))
    cells.attrs["sheet"] = f" (sheet {chosen[0].title})" * (len(pages) > 1)
    return cells


def _shown(cell: Any) -> str:
    """Return a cell's value; a spreadsheet stores a typed 85% as 0.85."""
    if (
        cell.data_type == "n"
        and cell.number_format.split(";")[0].rstrip("_) ").endswith("%")
        and "\\%" not in cell.number_format
    ):
        return f"{cell.value * 100:.15g}%"
    return str(cell.value)
