"""Write tables so that text stays text, and files so that none is lost or left half-written."""

import io
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any
from uuid import uuid4

import pandas as pd

_FORMULA = ("=", "+", "-", "@", "\t", "\r")


def _inert(cell: Any) -> Any:
    """Mark text that a spreadsheet would take for a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA) else cell


def as_text(table: pd.DataFrame, separator: str = ",") -> str:
    """Return CSV or TSV. Text with either separator is quoted, as locales split on both."""
    guarded = table.astype(object).map(_inert).set_axis(list(map(_inert, table.columns)), axis=1)
    risky = (
        guarded.select_dtypes(exclude="number")
        .astype(str)
        .apply(lambda c: c.str.contains("[;,\t]\\s*[=+@-]"))
        .any(axis=None)
    )
    return guarded.to_csv(
        index=False, sep=separator, lineterminator="\n", quoting=2 if risky else 0
    )


def as_bytes(table: pd.DataFrame, name: str) -> bytes:
    """Return a table in the format that a file's name ends in."""
    kind = Path(name).suffix.lower()
    if kind in (".csv", ".tsv", ".txt"):
        text = as_text(table, "," if kind == ".csv" else "\t")
        return text.encode("utf-8" if text.isascii() else "utf-8-sig")  # Excel needs the mark.
    if kind == ".parquet":
        return table.rename(columns=str).to_parquet(index=False)
    if kind == ".xlsx":
        return _workbook(table)
    raise ValueError(f"Cannot write {name}; its name must end in .csv, .tsv, .xlsx or .parquet.")


def _workbook(table: pd.DataFrame) -> bytes:
    import openpyxl
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    book, data = openpyxl.Workbook(), io.BytesIO()
    page = book.worksheets[0]
    for row in [
        list(map(str, table.columns)),
        *table.astype(object).where(table.notna(), None).to_numpy().tolist(),
    ]:
        page.append([ILLEGAL_CHARACTERS_RE.sub(" ", v) if isinstance(v, str) else v for v in row])
    for column in page.columns:
        for cell in column:
            if isinstance(cell.value, str):
                cell.data_type, cell.quotePrefix = "s", True
        widest = max(len(str(cell.value or "")) for cell in column)
        page.column_dimensions[column[0].column_letter].width = min(max(widest, 8), 50) + 2
    page.title, page.freeze_panes = "plate", "A2"
    book.save(data)
    return data.getvalue()


def check_free(path: Path, replaceable: Callable[[Path], bool], what: str) -> None:
    """Refuse to write over a file, unless it is one that can be made again."""
    if path.exists() and not (path.is_file() and (not path.stat().st_size or replaceable(path))):
        raise FileExistsError(
            f"{path} exists and is not {what}, so it is left alone. Choose another name."
        )
    if not path.absolute().parent.is_dir():
        raise FileNotFoundError(f"There is no folder {path.parent}.")


def write_whole(path: Path, data: bytes) -> None:
    """Write a file under another name, and rename it once it is complete."""
    # Made in place, so that it has the folder's usual rights and not a temporary file's.
    part = path.with_name(f".part-{uuid4().hex}")
    try:
        with part.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(part, path)
    finally:
        part.unlink(missing_ok=True)
