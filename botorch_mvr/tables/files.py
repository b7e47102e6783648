"""Read a measured table as people save it: CSV, TSV or xlsx, plain or gzipped."""

import csv
import gzip
import io
import zipfile
import zlib
from pathlib import Path

import clevercsv
import numpy as np
import pandas as pd
from bs4 import UnicodeDammit

from .encoding import NUMERIC_SHARE

_SNIFFED = 10_000
_UNIT = r"(?: ?[%°]| [^\d\s])[^\d\s]*$"  # As in 85%, 20°C and 1.5 mm.
_GROUPED = r"[+-]?[1-9]\d{0,2}[,.]\d{3}"


def read_measured(path: Path, target: str, ignore: list[str]) -> tuple[pd.DataFrame, str]:
    """Return a table with numeric and categorical columns, and the target's name in it.

    The header is the first row that names the target. Rows keep their numbers in the file.
    """
    cells = _cells(path).apply(lambda column: column.str.strip())
    filled = cells != ""
    cells = cells.loc[filled.any(axis=1), filled.any(axis=0)]
    named = cells.head(50).apply(lambda column: column.str.casefold()) == target.strip().casefold()
    wide = (cells.head(50) != "").sum(axis=1) > 1
    headers = named.index[named.any(axis=1) & wide]
    if not len(headers):
        first = cells.loc[wide.idxmax()].tolist() if len(cells) else []
        raise ValueError(f"{path.name} has no column {target!r} beside others; it has {first}.")
    header = cells.loc[headers[0]]
    if (header == "").any() or header.str.casefold().duplicated().any():
        raise ValueError(
            f"{path.name}, row {headers[0]}: each column needs a name of its own, but they are "
            f"{header.tolist()}."
        )
    target = str(header[named.loc[headers[0]]].iloc[0])
    body = cells[cells.index > headers[0]].set_axis(list(header), axis=1)
    if body.empty:
        raise ValueError(f"{path.name} has no rows below its header.")
    unknown = [name for name in ignore if name not in body.columns or name == target]
    if unknown:
        raise ValueError(f"{path.name} has no factor {unknown[0]!r}; it has {header.tolist()}.")
    kept = [name for name in body.columns if name not in ignore]
    if len(kept) < 2:
        raise ValueError(f"{path.name} has no column left besides {target!r}.")
    columns = {name: _typed(path, body[name], name == target) for name in kept}
    return pd.DataFrame(columns), target


def _cells(path: Path) -> pd.DataFrame:
    try:
        data = path.read_bytes()
        if path.suffix.lower() == ".gz":
            data = gzip.decompress(data)
        if ".xlsx" in map(str.lower, path.suffixes):
            table = pd.read_excel(
                io.BytesIO(data), header=None, dtype=str, na_filter=False, engine="openpyxl"
            )
        else:
            text = UnicodeDammit(data, user_encodings=["utf-8", "cp1252"]).unicode_markup or ""
            dialect = clevercsv.Sniffer().sniff(text[:_SNIFFED], delimiters=",;\t|")
            delimiter = (dialect.delimiter if dialect else "") or ","
            rows = csv.reader(
                io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True
            )
            table = pd.DataFrame(list(rows), dtype="string")
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile, csv.Error, clevercsv.Error) as error:
        raise ValueError(f"{path.name} cannot be read: {error}") from error
    return table.fillna("").astype("string").set_axis(table.index + 1)


def _typed(path: Path, column: pd.Series, is_target: bool) -> pd.Series:
    """Return a column as numbers or as levels. Each distinct text is looked at only once."""
    codes, distinct = pd.factorize(column)
    labels = pd.Series(distinct).str.replace(r"\s+", " ", regex=True)

    def refuse(bad: pd.Series, why: str) -> None:
        if bad.any():
            at = int(bad.to_numpy(bool)[codes].argmax())
            raise ValueError(
                f'{path.name}, row {column.index[at]}: {column.name} is "{column.iloc[at]}", {why}.'
            )

    refuse(labels == "", "but every cell needs a value")
    digits = labels.str.replace(_UNIT, "", regex=True).str.replace("\N{MINUS SIGN}", "-")
    numbers = pd.to_numeric(digits.str.replace(",", "."), errors="coerce").astype(float)
    if not is_target and numbers.notna().to_numpy()[codes].mean() < NUMERIC_SHARE:
        if 2 * len(labels) <= len(column):  # Otherwise these are names, such as SMILES strings.
            refuse(
                labels.str.casefold().duplicated() & ~labels.duplicated(),
                "which differs from an earlier level only in letter case; respell one of them",
            )
        return pd.Series(pd.Categorical(labels).take(codes), index=column.index)
    refuse(~numbers.abs().lt(np.inf), "not a number")
    commas = digits.str.contains(",")
    if digits.str.contains(".", regex=False).any() or digits[commas].str.fullmatch(_GROUPED).all():
        refuse(commas, "where the comma may mark decimals or thousands; write it without")
    if not labels.equals(digits):
        units = labels.str.extract(f"({_UNIT})", expand=False).fillna("").str.strip()
        refuse(units != units[0], "which is not in the unit of the first row")
    return pd.Series(numbers.to_numpy()[codes], index=column.index)
