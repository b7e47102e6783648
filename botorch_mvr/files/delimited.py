"""Split CSV or TSV text into rows."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import chain, pairwise

import clevercsv
import pandas as pd
import pyarrow as pa
from bs4 import UnicodeDammit
from pyarrow import csv as arrow_csv

_SNIFFED = 10_000
_END = "\0"


def decoded(name: str, data: bytes) -> str:
    """Return the text in UTF-8, UTF-16 with a byte-order mark, or Windows-1252."""
    # Latin-1 takes any bytes, so that no installed guesser gets a say.
    text = UnicodeDammit(data, user_encodings=["utf-8", "cp1252", "latin-1"])
    western = text.original_encoding == "cp1252"
    if text.original_encoding == "latin-1" or (western and re.search(rb"[\x80-\xff]{3}", data)):
        raise ValueError(
            f"{name} is in an encoding other than UTF-8, UTF-16 and Windows-1252. Save it as "
            '"CSV UTF-8", or as xlsx.'
        )
    return (text.unicode_markup or "") if data else ""


def delimiter_of(text: str) -> str:
    """Return the character between cells."""
    dialect = clevercsv.Sniffer().sniff(text[:_SNIFFED], delimiters=",;\t|") if text else None
    return (dialect.delimiter if dialect else "") or ","


def plain_table(text: str, delimiter: str, most_columns: int) -> pd.DataFrame | None:
    """Return all lines at once, if nothing is quoted and each has as many cells as the first."""
    names = list(map(str, range(re.split("[\r\n]", text, maxsplit=1)[0].count(delimiter) + 1)))
    if '"' in text or len(names) > most_columns:
        return None
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(text.encode()),
            arrow_csv.ReadOptions(column_names=names),
            arrow_csv.ParseOptions(delimiter=delimiter, ignore_empty_lines=False),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
    except pa.ArrowInvalid:
        return None
    cells: pd.DataFrame = table.to_pandas().astype("string")
    return cells.set_axis(range(len(names)), axis=1).set_axis(range(1, len(cells) + 1))


def rows_of(name: str, text: str, delimiter: str) -> Iterator[list[str]]:
    """Yield the rows, refusing a stray quotation mark: it would swallow the cells after it."""
    lines = chain(io.StringIO(text, newline=""), [_END])
    rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    quoted, width = '"' in text, 0
    for number, (row, following) in enumerate(pairwise(chain(rows, [None])), 1):
        assert row is not None
        if following is None and row == [_END]:
            return
        if following is None or (quoted and _swallows(row, delimiter, width)):
            raise ValueError(
                f"{name}, row {number}: a quotation mark is not closed in its cell. Remove it; in "
                "place of a ditto mark, write the value out."
            )
        width = len(row) or width
        yield row


def _swallows(row: list[str], delimiter: str, width: int) -> bool:
    """Tell a cell that holds other cells from a note of several lines."""
    joined = "".join(row)
    several_lines = "\n" in joined or "\r" in joined
    if not several_lines and len(row) >= width:
        return False
    # On its way back to its own column, a stray mark passes a whole row's delimiters.
    passed = max(len(row) - 1, 1) if width in (0, len(row)) else 1
    return any(
        cell.lstrip(" ").startswith((delimiter, "\n", "\r"))
        or (("\n" in cell or "\r" in cell) and cell.count(delimiter) >= passed)
        for cell in row
    )
