"""Amino acids and sequences, as `Descriptors`.

The properties are as the AAindex database lists them: hydropathy (Kyte and Doolittle, 1982;
KYTJ820101), volume and polarity (Grantham, 1974; GRAR740103 and GRAR740102), helix formation
(O'Neil and DeGrado, 1990; ONEK900102) and strand frequency (Chou and Fasman, 1978; CHOP780202). The
charge at pH 7 and an aromatic ring complete them.
"""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..numerics.picks import Floats
from .descriptors import Descriptors, standardised

# Hydropathy, volume, polarity, helix, strand, charge, aromatic.
_PROPERTIES = {
    ("A", "ALA"): (1.8, 31, 8.1, -0.77, 0.83, 0, 0),
    ("C", "CYS"): (2.5, 55, 5.5, -0.23, 1.19, 0, 0),
    ("D", "ASP"): (-3.5, 54, 13.0, -0.15, 0.54, -1, 0),
    ("E", "GLU"): (-3.5, 83, 12.3, -0.27, 0.37, -1, 0),
    ("F", "PHE"): (2.8, 132, 5.2, -0.41, 1.38, 0, 1),
    ("G", "GLY"): (-0.4, 3, 9.0, 0.0, 0.75, 0, 0),
    ("H", "HIS"): (-3.2, 96, 10.4, -0.06, 0.87, 0.1, 1),
    ("I", "ILE"): (4.5, 111, 5.2, -0.23, 1.60, 0, 0),
    ("K", "LYS"): (-3.9, 119, 11.3, -0.65, 0.74, 1, 0),
    ("L", "LEU"): (3.8, 111, 4.9, -0.62, 1.30, 0, 0),
    ("M", "MET"): (1.9, 105, 5.7, -0.5, 1.05, 0, 0),
    ("N", "ASN"): (-3.5, 56, 11.6, -0.07, 0.89, 0, 0),
    ("P", "PRO"): (-1.6, 32.5, 8.0, 3.0, 0.55, 0, 0),
    ("Q", "GLN"): (-3.5, 85, 10.5, -0.33, 1.10, 0, 0),
    ("R", "ARG"): (-4.5, 124, 10.5, -0.68, 0.93, 1, 0),
    ("S", "SER"): (-0.8, 32, 9.2, -0.35, 0.75, 0, 0),
    ("T", "THR"): (-0.7, 61, 8.6, -0.11, 1.19, 0, 0),
    ("V", "VAL"): (4.2, 84, 5.9, -0.14, 1.70, 0, 0),
    ("W", "TRP"): (-0.9, 170, 5.4, -0.45, 1.37, 0, 1),
    ("Y", "TYR"): (-1.3, 136, 6.2, -0.17, 1.47, 0, 1),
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
