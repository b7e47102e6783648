"""Molecules as `Descriptors`, through RDKit.

A molecule is the square roots of its Morgan counts and the ranks of 16 properties, each half of the
variance, reduced to principal components. A fixed sample sets the ranks and the components.
"""

import re
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

import numpy as np

from ..numerics.picks import Floats
from ..progress import progress
from ..space.descriptors import SAMPLE, Components, evenly, ranks, standardised

MOST_MOLECULES = 4 * 10**6
INSTALL = "Molecules are described by RDKit; install it with: pip install rdkit"

_BITS = 1024
_PROPERTIES = (
    "amw lipinskiHBA lipinskiHBD NumRotatableBonds NumHeteroatoms NumAmideBonds FractionCSP3 "
    "NumRings NumAromaticRings NumAliphaticRings NumAromaticHeterocycles labuteASA tpsa "
    "CrippenClogP CrippenMR hallKierAlpha"
)
_ABSENT = {"", "none", "-", "no", "neat", "blank", "n/a", "na", "nan"}
_SMILES = re.compile(r"(?:\[[^\]\s]+\]|Br|Cl|[BCNOPSFIbcnops\d%()=#$:/\\.+@*-])+|InChI=\S+")
_TYPICAL = re.compile(r"c1|[A-Za-z].*[(=\]]")


class BadMoleculeError(ValueError):
    """The text at some ``places`` is no molecule."""

    places: list[int]


def available() -> bool:
    """Tell whether RDKit is installed."""
    return find_spec("rdkit") is not None


def is_absent(text: Any) -> bool:
    """Tell whether a level stands for no molecule. In capitals, NO is one."""
    return text is None or (str(text).strip().lower() in _ABSENT and text != "NO")


def look_like_molecules(levels: Sequence[Any]) -> bool:
    """Tell whether the first levels are all written as SMILES are, and most as only those are."""
    texts = [str(level).strip() for level in levels[:SAMPLE] if not is_absent(level)]
    typical = sum(bool(_TYPICAL.search(text)) for text in texts)
    return len(texts) > 2 and 2 * typical > len(texts) and all(map(_SMILES.fullmatch, texts))


def described(texts: Sequence[Any], first: int = 0, basis: int | None = None) -> np.ndarray:
    """Return float16 descriptors of SMILES or InChI from the ``first`` on; 0 for no molecule.

    The first ``basis`` texts set the components, so that later ones can be added.
    """
    if len(texts) > MOST_MOLECULES:
        raise ValueError(f"The limit is {MOST_MOLECULES:,} molecules, not {len(texts):,}.")
    if not available():
        raise ValueError(INSTALL)
    sample = evenly(basis or len(texts))
    counts, properties, present = known = _measured(texts, sample)
    counts, properties = counts[present], properties[present]
    if not present.any():
        return np.zeros((len(texts) - first, 0), np.float16)

    def joined(some_counts: Floats, some_properties: Floats) -> Floats:
        shares = ranks(some_properties, properties)
        return np.hstack([standardised(some_counts, counts), standardised(shares, own_shares)])

    own_shares = ranks(properties, properties)
    components = Components.of(rows := joined(counts, properties))
    typical, parts = components.scores(rows), []
    with progress("molecules", len(texts) - first) as bar:
        for start in range(first, len(texts), SAMPLE):
            places = np.arange(start, min(start + SAMPLE, len(texts)))
            *raw, present = known if np.array_equal(places, sample) else _measured(texts, places)
            scores = standardised(components.scores(joined(*raw)), typical)
            parts.append((scores * present[:, None]).astype(np.float16))
            bar.update(len(places))
    return np.vstack(parts)


def invalid(texts: Sequence[Any]) -> list[int]:
    """Return the places of the texts that are neither molecules nor stand for none."""
    return [i for i, text in enumerate(texts) if not is_absent(text) and _parsed(text) is None]


def _parsed(text: Any) -> Any:
    from rdkit import Chem, rdBase

    text = str(text).strip()
    with rdBase.BlockLogs():
        molecule = (Chem.MolFromInchi if text.startswith("InChI=") else Chem.MolFromSmiles)(text)
    # RDKit would take all after a space for a name, and so describe half a molecule.
    return None if molecule is None or molecule.HasProp("_Name") else molecule


def _measured(texts: Sequence[Any], places: np.ndarray) -> tuple[Floats, Floats, np.ndarray]:
    """Return the roots of the counts, the properties, and which of these texts are molecules."""
    from rdkit.Chem import rdFingerprintGenerator, rdMolDescriptors

    morgan = rdFingerprintGenerator.GetMorganGenerator(radius=2, fpSize=_BITS)
    calculator = rdMolDescriptors.Properties(names := _PROPERTIES.split())
    counts, properties = np.zeros((len(places), _BITS)), np.zeros((len(places), len(names)))
    present, bad = np.array([not is_absent(texts[place]) for place in places]), []
    for row in np.flatnonzero(present):
        if (molecule := _parsed(texts[places[row]])) is None:
            bad.append(int(places[row]))
            continue
        counts[row] = morgan.GetCountFingerprintAsNumPy(molecule)
        properties[row] = list(calculator.ComputeProperties(molecule))
    if bad:
        error = BadMoleculeError(f"{texts[bad[0]]!r} is no valid SMILES or InChI.")
        error.places = bad
        raise error
    # The order of the atoms moves the last digits, and so would break ties in rank.
    return np.sqrt(counts), properties.round(6), present
