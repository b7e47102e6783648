"""Descriptors of levels: in files of their own, or joined to the candidates."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..tables import molecules
from ..tables.describing import AMINO_ACIDS, SMILES, names_molecules
from ..tables.encoding import NUMERIC_SHARE
from .cells import folded
from .sheet import Sheet

_KINDS = {"smiles": SMILES, "inchi": SMILES, "amino acids": AMINO_ACIDS, "none": None}
# What somebody has to weigh or set stays on the plates, even if it follows from a level.
_DISPENSED = re.compile(
    r"(?i)(?<![a-z])(eq|equiv\w*|conc\w*|loading|amount|dose|m?mol|[mu][glm]|temp\w*|time)(?![a-z])"
)
_LIKE_A_NUMBER = r"[^A-Za-z]*[0-9０-９][^A-Za-z]*"
_FEWEST_JOINED = 3
_ROWS_PER_LEVEL = 2
_GLANCE = 512  # Rows that rule out most columns.


def read_descriptors(given: Sequence[str], levels: Mapping[Any, Sequence[Any]]) -> dict[str, Any]:
    """Return `Campaign`'s descriptors for texts such as FILE, FACTOR=FILE and FACTOR=smiles."""
    spelled, result = {folded(name): name for name in levels}, dict[str, Any]()
    for text in given:
        factor, _, source = ("", "", text) if Path(text).is_file() else text.partition("=")
        if source != text and (not source or folded(factor) not in spelled):
            raise ValueError(
                f'--descriptors "{text}" is no file, and does not start with one of the factors '
                f"with levels, {list(levels)}, and =."
            )
        own = {name: levels[name] for name in ([spelled[folded(factor)]] if factor else levels)}
        if factor and (kind := folded(source).replace("_", " ")) in _KINDS:
            result[spelled[folded(factor)]] = _KINDS[kind]
        else:
            result |= tables_in(Sheet.read(Path(source.strip()), factor, kind="candidates"), own)
    return result


def tables_in(sheet: Sheet, levels: Mapping[str, Sequence[Any]]) -> dict[str, pd.DataFrame]:
    """Return the descriptors that a sheet has: for one factor, or for those in a column factor."""
    if sheet.find("factor") and sheet.find("level"):
        names = sheet.column("factor").map(folded)
        parts = {name: sheet[names == folded(name)] for name in levels}
        found = {
            name: _table(
                part, str(sheet.find("level")), sheet.cells.columns.drop([sheet.find("factor")])
            )
            for name, part in parts.items()
            if len(part.cells)
        }
    else:
        texts = [
            c
            for c in sheet.cells.columns[:8]
            if sheet.numeric_share(c) < 1 or c == sheet.cells.columns[0]
        ]
        shares = {
            (name, column): np.isin(list(map(folded, own)), sheet.cells[column].map(folded)).mean()
            for name, own in levels.items()
            for column in texts
        }
        name, key = max(shares, key=shares.__getitem__, default=("", ""))
        found = {name: _table(sheet, key, sheet.cells.columns)} if shares.get((name, key)) else {}
    if not found:
        raise ValueError(f"{sheet.name} has no column with the levels of any of {list(levels)}.")
    return found


def _table(sheet: Sheet, key: str, columns: Any) -> pd.DataFrame:
    """Return the numbers and structures by level. Text among numbers counts as missing."""
    sheet = sheet.with_cells(sheet.cells[~sheet.cells[list(columns)].duplicated()])
    names, table = [name for name in columns if name != key], {}
    cells = sheet.cells[names]
    flat = pd.Series(cells.to_numpy(object).ravel(), dtype="string")
    numbers = sheet.with_cells(flat.to_frame("all")).numbers_if_any("all").reshape(cells.shape)
    numeric = flat.str.fullmatch(_LIKE_A_NUMBER).to_numpy(bool).reshape(cells.shape)
    grouped = flat.str.fullmatch(r"\W?[1-9]\d{0,2},\d{3}").to_numpy(bool).reshape(cells.shape)
    doubtful = (numeric & np.isnan(numbers)).any(0) | grouped.any(0)
    for name, values, own, checked in zip(names, numbers.T, numeric.T, doubtful, strict=True):
        if np.isfinite(values).any():
            if checked:  # Raises for what may be misread.
                sheet.with_cells(cells.loc[own, [name]]).numbers(name, "not a plain number")
            table[name] = values
        elif names_molecules(name) or molecules.look_like_molecules(cells[name].tolist()):
            table[name] = _structures(sheet, name)
    texts = sheet.cells[key].tolist()
    sheet.refuse(key, sheet.cells[key] == "", "but each row of descriptors needs its level")
    return pd.DataFrame(table, pd.Index(texts))


def _structures(sheet: Sheet, name: str) -> np.ndarray:
    texts = sheet.cells[name].to_numpy(object)
    if molecules.available():
        bad = np.isin(np.arange(len(texts)), molecules.invalid(texts.tolist()))
        sheet.refuse(name, bad, "which is no valid SMILES or InChI")
    return texts


def joined(sheet: Sheet, free: Sequence[str], levels: Sequence[str]) -> dict[str, pd.DataFrame]:
    """Return for each column of levels the table of the ``free`` columns that only describe it.

    Those follow from the level. They are its structures, or at least three of numbers.
    """
    size, cells = len(sheet.cells), sheet.cells
    codes = {name: pd.factorize(cells[name])[0] for name in dict.fromkeys([*free, *levels])}
    coarse = [name for name in codes if 1 < codes[name].max() + 1 <= size / _ROWS_PER_LEVEL]
    # A missing descriptor may be any text, but a column of levels has no numbers.
    counting = {name for name in coarse if np.isfinite(sheet.numbers_if_any(name)).any()}
    owners = [n for n in coarse if n in levels or (n not in counting and (cells[n] != "").all())]
    owners.sort(key=lambda name: (names_molecules(name), codes[name].max()))
    possible = [
        name
        for name in coarse
        if (name in counting or names_molecules(name))
        and name not in levels
        and not _DISPENSED.search(name)
    ]
    result, taken = {}, set[str]()
    for owner in (name for name in owners if possible and name not in taken):
        first = np.unique(codes[owner], return_index=True)[1]
        source, follow = first[codes[owner]], [n for n in possible if n != owner and n not in taken]
        for part in (slice(_GLANCE), slice(None)):
            follow = [n for n in follow if (codes[n][source[part]] == codes[n][part]).all()]
        rows = sheet.with_cells(cells.iloc[first][[owner, *follow]])
        numeric = [name for name in follow if rows.numeric_share(name) > NUMERIC_SHARE]
        own = [name for name in follow if names_molecules(name)][:1] * molecules.available()
        own += numeric if len(numeric) >= _FEWEST_JOINED else []
        if own:
            result[owner] = _table(rows, owner, [owner, *own])
            taken.update(own)
    return result
