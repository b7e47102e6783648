"""Write tables so that text stays text, and files so that none is lost or left half-written."""

import io
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any
from uuid import uuid4

import pandas as pd

_FORMULA = ("=", "+", "-", "@", "\t", "\r")
_WIDEST = 60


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


def as_bytes(
    table: pd.DataFrame, name: str, more: Mapping[str, pd.DataFrame] | None = None
) -> bytes:
    """Return a table in the format that a file's name ends in; a workbook with ``more`` sheets."""
    kind = Path(name).suffix.lower()
    if kind in (".csv", ".tsv", ".txt"):
        text = as_text(table, "," if kind == ".csv" else "\t")
        return text.encode("utf-8" if text.isascii() else "utf-8-sig")  # Excel needs the mark.
    if kind == ".parquet":
        return table.rename(columns=str).to_parquet(index=False)
    if kind == ".xlsx":
        return workbook({"plate": table, **(more or {})})
    raise ValueError(f"Cannot write {name}; its name must end in .csv, .tsv, .xlsx or .parquet.")


def workbook(tables: Mapping[str, pd.DataFrame]) -> bytes:
    """Return a sheet for each table, with a frozen header and fitting widths."""
    import openpyxl
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
    from openpyxl.styles import Alignment, Font

    book, data = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.worksheets[0])
    bold, wrapped = Font(bold=True), Alignment(wrap_text=True, vertical="top")
    for title, table in tables.items():
        page = book.create_sheet(title)
        for row in [
            list(map(str, table.columns)),
            *table.astype(object).where(table.notna(), None).to_numpy().tolist(),
        ]:
            page.append(
                [ILLEGAL_CHARACTERS_RE.sub(" ", v) if isinstance(v, str) else v for v in row]
            )
        for column in page.columns:
            lines = [str(cell.value or "").split("\n") for cell in column]
            for cell, own in zip(column, lines, strict=True):
                if isinstance(cell.value, str):
                    cell.data_type, cell.quotePrefix = "s", True
                if len(own) > 1 or len(own[0]) > _WIDEST:
                    cell.alignment = wrapped
            widest, column[0].font = max(len(line) for own in lines for line in own), bold
            page.column_dimensions[column[0].column_letter].width = min(max(widest, 8), _WIDEST) + 2
        page.freeze_panes = "A2"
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
