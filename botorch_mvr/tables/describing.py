"""From what a user says of levels, or what the levels are, to `Descriptors`."""

import warnings
from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..space import amino_acids
from ..space.descriptors import Descriptors, standardised
from . import molecules
from .encoding import NUMERIC_SHARE, Encoding, folded

SMILES, AMINO_ACIDS, TABLE = "smiles", "amino_acids", "table"
_SHOWN = 5


class BadLevelError(ValueError):
    """Some ``levels`` of a ``factor`` are not what they were said to be; ``why`` says so."""

    factor: Hashable
    levels: list[Any]
    why: str


@dataclass(frozen=True)
class Described:
    """The descriptors of a table's factors, by the numbers of their columns.

    Attributes:
        encoding: It also has the levels that only a table of descriptors names.
        kinds: For each described factor: its column, its kind, and its levels at the time.
    """

    encoding: Encoding
    descriptors: dict[int, Descriptors]
    kinds: list[tuple[int, str, int]]

    @classmethod
    def of(
        cls, encoding: Encoding, given: Mapping[Any, Any], table: pd.DataFrame, guess: bool
    ) -> "Described":
        """Describe the ``given`` factors, and with ``guess`` those that are recognised.

        ``table`` has the candidates, to name a row by.
        """
        for name in (name for name in given if name not in encoding.levels):
            raise ValueError(
                f"descriptors names {name!r}, which is no factor with levels; those are "
                f"{list(encoding.levels)}. For numbers, give the column the dtype 'category'."
            )
        levels, descriptors, kinds = dict(encoding.levels), {}, []
        for name, own in encoding.levels.items():
            found, kind = None, given.get(name)
            if isinstance(kind, pd.DataFrame | pd.Series | Mapping):
                (levels[name], found), kind = _from_table(name, own, kind), TABLE
            elif kind is not None:
                found = _from_levels(name, own, kind, table)
            elif name not in given and guess:
                kind, found = _recognised(name, own, table)
            if found is not None and (found.table.size or found.sites is not None):
                descriptors[column := encoding.columns.index(name)] = found
                kinds.append((column, str(kind), len(own)))
        return cls(replace(encoding, levels=levels), descriptors, kinds)

    def replacing(
        self, encoding: Encoding, given: Mapping[Any, Any], table: pd.DataFrame
    ) -> "Described":
        """Do as `knowing`, with some factors described anew."""
        new = Described.of(encoding, given, table, False)
        kept = [each for each in self.kinds if encoding.columns[each[0]] not in given]
        old = Described(self.encoding, {c: self.descriptors[c] for c, *_ in kept}, kept)
        descriptors = old.knowing(new.encoding).descriptors | new.descriptors
        return Described(new.encoding, descriptors, kept + new.kinds)

    def knowing(self, encoding: Encoding) -> "Described":
        """Return this with an encoding's new levels described too, where their names say enough."""
        descriptors = dict(self.descriptors)
        for column, kind, basis in self.kinds:
            name, old = encoding.columns[column], descriptors[column]
            levels, known = encoding.levels[name], len(self.encoding.levels[name])
            if len(levels) > known and kind == AMINO_ACIDS:
                descriptors[column] = amino_acids.described(levels, basis)
            elif len(levels) > known and kind == SMILES:
                more = _molecules(name, levels, pd.DataFrame(), known, basis)
                descriptors[column] = Descriptors(np.vstack([old.table, more]))
        return Described(encoding, descriptors, self.kinds)


def names_molecules(name: Hashable) -> bool:
    """Tell from a column's name that it holds structures."""
    return any(word in folded(name) for word in ("smiles", "inchi")) and "key" not in folded(name)


def _recognised(
    name: Hashable, levels: list[Any], table: pd.DataFrame
) -> tuple[str, Descriptors | None]:
    if names_molecules(name) or molecules.look_like_molecules(levels):
        if not molecules.available():
            warnings.warn(f"{name} is taken as plain names. {molecules.INSTALL}", stacklevel=4)
            return SMILES, None
        with suppress(*[BadLevelError] * (not names_molecules(name))):
            return SMILES, _from_levels(name, levels, SMILES, table)
    is_protein = amino_acids.look_like_amino_acids(levels)
    return AMINO_ACIDS, amino_acids.described(levels, len(levels)) if is_protein else None


def _from_levels(name: Hashable, levels: list[Any], kind: Any, table: pd.DataFrame) -> Descriptors:
    if not isinstance(kind, str) or kind not in (SMILES, AMINO_ACIDS):
        raise ValueError(
            f'The descriptors of {name} must be a table, "{SMILES}", "{AMINO_ACIDS}" or None, not '
            f"{kind!r}."
        )
    if kind == SMILES:
        return Descriptors(_molecules(name, levels, table))
    if odd := amino_acids.misfits(levels):
        why = "no amino acid, nor a sequence as long as the others"
        raise _bad(name, [levels[place] for place in odd], why, table)
    return amino_acids.described(levels, len(levels))


def _molecules(name: Hashable, levels: list[Any], table: pd.DataFrame, *part: int) -> np.ndarray:
    try:
        return molecules.described(levels, *part)
    except molecules.BadMoleculeError as error:
        raise _bad(
            name, [levels[i] for i in error.places], "no valid SMILES or InChI", table
        ) from None


def _bad(name: Hashable, levels: list[Any], why: str, table: pd.DataFrame) -> BadLevelError:
    rows: Any = np.flatnonzero(table[name] == levels[0]) if name in table else []
    error = BadLevelError(
        f"Column {name!r}{f', row {rows[0]}' if len(rows) else ''}: {levels[0]!r} is {why}."
        + f" Likewise {', '.join(map(repr, levels[1:_SHOWN]))}." * (len(levels) > 1)
    )
    error.factor, error.levels, error.why = name, levels, why
    return error


def _from_table(name: Hashable, levels: list[Any], given: Any) -> tuple[list[Any], Descriptors]:
    """Return the levels, with those that only the table has after them, and their descriptors."""
    table = _by_level(name, levels, given)
    exact = {str(level): level for level in levels}
    loose = {folded(level): level for level in levels}
    table.index = pd.Index(
        [exact.get(str(k), loose.get(folded(k), k)) for k in table.index], dtype=object
    )
    table = table[~table.reset_index(allow_duplicates=True).duplicated().to_numpy()]
    if table.index.has_duplicates:
        raise ValueError(
            f"The descriptors of {name} have different rows for "
            f"{table.index[table.index.duplicated()][0]!r}; keep one."
        )
    lacking = [v for v in levels if v not in table.index and not molecules.is_absent(v)]
    if lacking:
        raise ValueError(
            f"The descriptors of {name} have no row for {', '.join(map(repr, lacking[:_SHOWN]))}. "
            "Check the spelling; if nothing is known of a level, give it a row of empty cells."
        )
    every = list(dict.fromkeys([*levels, *table.index]))
    numbers = table.apply(pd.to_numeric, errors="coerce").astype(float)
    numbers = numbers.loc[:, numbers.count() > NUMERIC_SHARE * table.count()]
    texts = [
        label
        for label, cells in table.items()
        if names_molecules(label) or molecules.look_like_molecules(cells.dropna().tolist())
    ]
    texts = texts or (list(table.columns) if table.shape[1] == 1 and numbers.empty else [])
    parts = [Descriptors.of(numbers.reindex(every)).table] if numbers.size else []
    if texts and (not parts or molecules.available()):
        structures = table[texts[0]].reindex(every).astype(object).fillna("").tolist()
        try:
            parts.append(molecules.described(structures))
        except molecules.BadMoleculeError as error:
            row = table.index.get_loc(level := every[error.places[0]])
            raise ValueError(f"The descriptors of {name}, row {row} ({level}): {error}") from None
    if not parts:
        raise ValueError(f"The descriptors of {name} have no column of numbers or of SMILES.")
    joined = np.hstack(parts).astype(float)
    return every, Descriptors(standardised(joined, joined[: len(levels)]).astype(np.float32))


def _by_level(name: Hashable, levels: list[Any], given: Any) -> pd.DataFrame:
    """Return the table with the levels as its index, wherever it had them."""
    if isinstance(given, Mapping):
        given = pd.DataFrame.from_dict(dict(given), orient="index")
    table, known = pd.DataFrame(given), set(map(folded, levels))
    table = table.loc[:, ~table.columns.duplicated()]
    best, most = None, len(known.intersection(map(folded, table.index)))
    # A factor that is called smiles may have names for levels, and structures in that column.
    if name in table and not (names_molecules(name) and most):
        return table.set_index(name)
    for label, cells in table.select_dtypes(exclude="number").items():
        if (shared := len(known.intersection(map(folded, cells)))) > most:
            best, most = label, shared
    return table.copy() if best is None else table.set_index(best)
