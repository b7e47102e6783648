"""Amino acids and sequences, as `Descriptors`.

The properties are from Kyte and Doolittle (J. Mol. Biol. 157, 1982: hydropathy), Zamyatnin (Prog.
Biophys. Mol. Biol. 24, 1972: volume in Å³), Grantham (Science 185, 1974: polarity), Pace and
Scholtz (Biophys. J. 75, 1998: helix propensity in kcal/mol), and Chou and Fasman (Adv. Enzymol. 47,
1978: strand propensity). The charge at pH 7 and an aromatic ring complete them.
"""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..numerics.picks import Floats
from .descriptors import Descriptors, standardised

# Hydropathy, volume, polarity, helix, strand, charge, aromatic.
_PROPERTIES = {
    ("A", "ALA"): (1.8, 88.6, 8.1, 0.0, 0.83, 0, 0),
    ("C", "CYS"): (2.5, 108.5, 5.5, 0.68, 1.19, 0, 0),
    ("D", "ASP"): (-3.5, 111.1, 13.0, 0.69, 0.54, -1, 0),
    ("E", "GLU"): (-3.5, 138.4, 12.3, 0.40, 0.37, -1, 0),
    ("F", "PHE"): (2.8, 189.9, 5.2, 0.54, 1.38, 0, 1),
    ("G", "GLY"): (-0.4, 60.1, 9.0, 1.0, 0.75, 0, 0),
    ("H", "HIS"): (-3.2, 153.2, 10.4, 0.61, 0.87, 0.1, 1),
    ("I", "ILE"): (4.5, 166.7, 5.2, 0.41, 1.60, 0, 0),
    ("K", "LYS"): (-3.9, 168.6, 11.3, 0.26, 0.74, 1, 0),
    ("L", "LEU"): (3.8, 166.7, 4.9, 0.21, 1.30, 0, 0),
    ("M", "MET"): (1.9, 162.9, 5.7, 0.24, 1.05, 0, 0),
    ("N", "ASN"): (-3.5, 114.1, 11.6, 0.65, 0.89, 0, 0),
    ("P", "PRO"): (-1.6, 112.7, 8.0, 3.16, 0.55, 0, 0),
    ("Q", "GLN"): (-3.5, 143.8, 10.5, 0.39, 1.10, 0, 0),
    ("R", "ARG"): (-4.5, 173.4, 10.5, 0.21, 0.93, 1, 0),
    ("S", "SER"): (-0.8, 89.0, 9.2, 0.50, 0.75, 0, 0),
    ("T", "THR"): (-0.7, 116.1, 8.6, 0.66, 1.19, 0, 0),
    ("V", "VAL"): (4.2, 140.0, 5.9, 0.61, 1.70, 0, 0),
    ("W", "TRP"): (-0.9, 227.8, 5.4, 0.49, 1.37, 0, 1),
    ("Y", "TYR"): (-1.3, 193.6, 6.2, 0.53, 1.47, 0, 1),
}
_PLACES = {name: place for place, names in enumerate(_PROPERTIES) for name in names}
_OTHERS = {"*", "-", "_", "X", "STOP", "TER"}  # Stops, gaps and unknown residues.
_BASES = set("ACGTUN*-_")
_SEQUENCE = re.compile(r"[ACDEFGHIKLMNPQRSTVWYUX*_-]+")
_FEWEST_RESIDUES, _FEWEST_SEQUENCES = 5, 24  # THF, DMF and DCM are sequences too.


def _table(names: Sequence[str]) -> Floats:
    values = np.array(list(_PROPERTIES.values()))
    table = np.vstack([standardised(values / values.std(0)), 0 * values[0]])
    return np.asarray(table[[_PLACES.get(name, -1) for name in names]])


def _spelled(levels: Sequence[Any]) -> list[str]:
    return [str(level).strip().upper() for level in levels]


def _are_residues(names: Sequence[str]) -> bool:
    return all(name in _PLACES or name in _OTHERS for name in names)


def look_like_amino_acids(levels: Sequence[Any]) -> bool:
    """Tell whether levels are several amino acids, or many sequences of one length."""
    if not _are_residues(first := _spelled(levels[:1])) and not _SEQUENCE.fullmatch(first[0]):
        return False
    if _are_residues(names := _spelled(levels)):
        return len(set(names) - _OTHERS) >= _FEWEST_RESIDUES and not set(names) <= _BASES
    alike = len(names) >= _FEWEST_SEQUENCES and len(set(map(len, names))) == 1
    return alike and bool(_SEQUENCE.fullmatch("".join(names)))


def misfits(levels: Sequence[Any]) -> list[int]:
    """Return the places of the levels that are not of the kind, and length, that most are."""
    names = _spelled(levels)
    odd = [place for place, name in enumerate(names) if not _are_residues([name])]
    if 2 * len(odd) <= len(names):
        return odd
    usual = np.bincount(list(map(len, names))).argmax()
    return [
        i for i, name in enumerate(names) if len(name) != usual or not _SEQUENCE.fullmatch(name)
    ]


def described(levels: Sequence[Any], basis: int) -> Descriptors:
    """Describe residues or sequences, as the first ``basis`` are. A misfit counts as average."""
    names = _spelled(levels)
    if 2 * sum(_are_residues([name]) for name in names[:basis]) >= basis:
        return Descriptors(_table(names))
    length = np.bincount(list(map(len, names[:basis]))).argmax()
    text = "".join(name if len(name) == length else "X" * length for name in names)
    sites = np.frombuffer(text.encode("ascii", "replace"), np.uint8).reshape(len(names), length)
    table = _table(list(map(chr, range(128))))
    return Descriptors(table[:, :0] if set(text[: basis * length]) <= _BASES else table, sites)
