"""Read a file's cells as text: CSV, TSV, xlsx or Parquet, plain or gzipped."""

import csv
import gzip
import zipfile
import zlib
from collections.abc import Collection, Iterable, Sequence
from itertools import chain, islice
from pathlib import Path

import clevercsv
import pandas as pd
import pyarrow as pa

from ..tables.encoding import folded as folded
from . import delimited, workbook

MAX_BYTES = 2**28
"""The largest file, once it is unpacked."""

MAX_CELLS = 2 * 10**7
MAX_COLUMNS = 4096
HEADER_ROWS = 50
"""The header is among this many first rows."""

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


def read_cells(
    path: Path, sheet: str | None, key: str | None, labels: Collection[str] = ()
) -> pd.DataFrame:
    """Return trimmed text without blank rows and columns; rows keep their numbers in the file.

    Of several sheets the one called ``sheet`` is read, or else the only one that names ``key``
    or holds a table. ``attrs`` has the delimiter, or the sheet and its hidden rows. ``labels``
    are texts that only look like formulas.
    """
    try:
        _limit(path, path.stat().st_size, MAX_BYTES, "bytes")
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        return cells_in(path, data, sheet, key, labels)
    except (OSError, *_DAMAGE) as error:
        raise ValueError(f"{path.name} cannot be read: {error}") from error


def sheet_names(path: Path) -> list[str]:
    """Return the titles of a workbook's sheets."""
    try:
        _limit(path, path.stat().st_size, MAX_BYTES, "bytes")
        return [page.title for page in _book(path, path.read_bytes()).pages()]
    except (OSError, *_DAMAGE) as error:
        raise ValueError(f"{path.name} cannot be read: {error}") from error


def _book(path: Path, data: bytes) -> workbook.Workbook:
    book = workbook.Workbook(path.name, data)
    _limit(path, sum(part.file_size for part in book.archive.infolist()), MAX_BYTES, "bytes")
    return book


def cells_in(
    path: Path, data: bytes, sheet: str | None, key: str | None, labels: Collection[str] = ()
) -> pd.DataFrame:
    """Do as `read_cells` for the unpacked bytes of a file."""
    kind = Path(path.name.lower().removesuffix(".gz")).suffix
    _limit(path, len(data), MAX_BYTES, "bytes")
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise ValueError(f"{path.name} is an old or encrypted workbook; save it as xlsx or CSV.")
    if kind in (".xlsx", ".xlsm"):
        cells = _workbook(path, data, sheet, key, labels)
    else:
        cells = _parquet(path, data) if kind == ".parquet" else _delimited(path, data)
    about, cells.attrs = cells.attrs, {}
    cells = cells.fillna("").apply(lambda column: column.str.strip())
    filled = cells != ""
    cells = cells.loc[filled.any(axis=1), filled.any(axis=0)]
    cells.attrs = about
    return cells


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
    full = [
        row if len(row) == width else [*row, *[""] * (width - len(row))] for row in kept.values()
    ]
    return pd.DataFrame(full, index=list(kept), dtype="string")


def _delimited(path: Path, data: bytes) -> pd.DataFrame:
    text = delimited.decoded(path.name, data)
    if "\0" in text:
        raise ValueError(
            f"{path.name} is not CSV or TSV text, and its name ends in neither .xlsx nor .parquet."
        )
    delimiter = delimited.delimiter_of(text)
    _limit(path, text.count(delimiter) + text.count("\n"), MAX_CELLS, "cells")
    # Arrow would fill each empty line with cells.
    width = min(MAX_COLUMNS, MAX_CELLS // (max(map(text.count, "\r\n")) + 1))
    if (cells := delimited.plain_table(text, delimiter, width)) is None:
        cells = _grid(path, delimited.rows_of(path.name, text, delimiter))
    cells.attrs["delimiter"] = delimiter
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
    for name, column in table.select_dtypes(object, exclude="string").items():
        table[name] = column.map(lambda cell: cell.hex() if isinstance(cell, bytes) else cell)
    body = table.astype("string").set_axis(range(table.shape[1]), axis=1)
    header = pd.DataFrame([list(map(str, table.columns))], dtype="string")
    return pd.concat([header, body]).set_axis(range(1, len(body) + 2))


def _workbook(
    path: Path, data: bytes, sheet: str | None, key: str | None, labels: Collection[str]
) -> pd.DataFrame:
    book, rows = _book(path, data), workbook.rows_of
    pages = book.pages()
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
    for place, label in book.refuse_uncomputed(chosen[0], labels).items():
        cells.loc[place] = label
    hidden = int(cells.index.isin(book.hidden_rows(chosen[0])).sum())
    cells.attrs = {"sheet": f" (sheet {chosen[0].title})" * (len(pages) > 1), "hidden": hidden}
    return cells
