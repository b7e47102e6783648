"""A simulated reaction screen, for the demo. The numbers are made up."""

from typing import Any

import numpy as np
import pandas as pd

from .replay import MeasuredTable

NOISE = 3.0
_LIGANDS = {"L1": 0.45, "L2": 0.7, "L3": 1.0, "L4": 0.6, "L5": 0.85, "L6": 0.3}
_SOLVENTS = {"dioxane": 95.0, "DMF": 110.0, "MeCN": 70.0, "THF": 60.0, "toluene": 100.0}
_BASES = {"Cs2CO3": 0.95, "Et3N": 0.55, "K3PO4": 0.85, "KOtBu": 0.7}


def reaction_screen() -> MeasuredTable:
    """Return 10,560 conditions whose yield peaks at a temperature that depends on the solvent."""
    factors: dict[str, list[Any]] = {
        "ligand": list(_LIGANDS),
        "solvent": list(_SOLVENTS),
        "base": list(_BASES),
        "temperature_C": list(range(30, 131, 10)),
        "catalyst_mol_pct": [0.5, 1, 2, 3, 4, 6, 8, 10],
    }
    table = pd.MultiIndex.from_product(list(factors.values()), names=list(factors)).to_frame(False)
    ideal, loading = table["solvent"].map(_SOLVENTS), table["catalyst_mol_pct"]
    table["yield"] = (
        100
        * table["ligand"].map(_LIGANDS)
        * table["base"].map(_BASES)
        * np.exp(-(((table["temperature_C"] - ideal) / 40) ** 2) - ((ideal - 95) / 70) ** 2)
        * (1 - np.exp(-loading / 1.2))
        * (1 - loading / 50)
    )
    return MeasuredTable(table, "yield", NOISE)
