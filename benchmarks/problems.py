"""Pools with known outcomes: the real tables, and test functions on random points."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from botorch import test_functions as tf

from botorch_mvr.files.candidates import Choices
from botorch_mvr.files.results import read_measured
from botorch_mvr.tables.replay import MeasuredTable

POOL = 5000
SAMPLED = 10_000

# File, target, the sign that makes larger better, and then any other outcomes.
FILES = {
    "buchwald_hartwig": ("buchwald_hartwig.csv", "yield_pct", 1),
    "suzuki_miyaura": ("suzuki_miyaura.csv", "yield_pct", 1),
    "crossed_barrel": ("crossed_barrel.csv", "toughness_J", 1),
    "agnp": ("agnp.csv", "loss", -1),
    "gb1": ("gb1.csv.gz", "fitness", 1),
    "perovskite": ("as_saved/Perovskite_dataset.csv", "Instability index", -1),
    "enamine": ("enamine50k_docking.csv.gz", "docking_score", -1),
    "protein_casp": ("protein_casp.csv.gz", "rmsd", -1),
    "amidation": ("amidation.csv", "yield", 1),
    "ni_borylation": ("ni_borylation.csv", "yield", 1),
    "buchwald_by_halide": ("buchwald_by_halide.csv", "yield", 1),
    "nanomole_cn": ("nanomole_cn.csv", "area_count", 1),
    "oer_3496": ("oer_3496.csv", "overpotential", -1),
    "oer_3851": ("oer_3851.csv", "overpotential", -1),
    "oer_4098": ("oer_4098.csv", "overpotential", -1),
    "opv_pce10": ("opv_pce10.csv", "degradation", -1),
    "hplc": ("hplc.csv.gz", "peak_area", 1),
    "phoq": ("phoq.csv.gz", "fitness", 1),
    "trpb3i": ("trpb3i.csv", "fitness", 1),
    "eqfp611": ("eqfp611.csv.gz", "fitness", 1),
    "tetr_sites": ("tetr_sites.csv.gz", "fitness", 1),
    "gut_butyrate": ("gut_butyrate.csv", "fitness", 1),
    "lipophilicity": ("lipophilicity.csv.gz", "logD", 1),
    "dye_lasers": ("dye_lasers.csv.gz", "peak_score", 1, "spectral_overlap", "fluo_rate"),
    "minerva_i": ("minerva_suzuki_i.csv.gz", "yield", 1, "turnover"),
    "pd_sulfonamide": ("pd_sulfonamide.csv", "yield", 1, "selectivity"),
    "nmt_sw": ("nmt_sw.csv", "bleu", 1, "decode_time"),
    "wreos_alloys": ("wreos_alloys.csv", "H1000_HV", 1, "H25_HV", "pileup_um"),
    "cr6261": ("cr6261.csv", "h9", 1, "h1"),
}
MOLECULES = ("enamine", "lipophilicity")
FILES["lipophilicity_smiles"] = FILES["lipophilicity"]
STRUCTURES = {
    "amidation": "amidation_smiles.csv",
    "ni_borylation": "ni_borylation_inchi.csv",
    "buchwald_by_halide": "buchwald_by_halide_smiles.csv",
}


@cache
def real(folder: Path, name: str) -> MeasuredTable:
    file, target, sign, *others = FILES[name]
    table = read_measured(
        folder / file, target, Choices(ignore=others, levels=["smiles"] * (name in MOLECULES))
    ).space
    y = sign * table.pop(target)
    if name in ("enamine", "protein_casp"):
        table = table.drop_duplicates().sample(SAMPLED, random_state=0)
    if name in MOLECULES:
        table = character_components(table["smiles"].astype(str))
    return MeasuredTable(table.assign(y=y), "y")


def structures(folder, name):
    """Return the SMILES or InChI of each factor's levels."""
    if name not in STRUCTURES:
        levels = {
            k: column.unique().tolist() for k, column in real(folder, name).candidates.items()
        }
        return {k: pd.Series(own, own, name="smiles") for k, own in levels.items()}
    table = pd.read_csv(folder / "descriptors" / STRUCTURES[name], keep_default_na=False)
    return {k: rows.set_index("level").iloc[:, 1] for k, rows in table.groupby("factor")}


def character_components(smiles, count=12):
    """Describe molecules by the principal components of their counts of character pairs."""
    pairs = smiles.map(lambda s: [s[i : i + 2] for i in range(len(s) - 1)]).explode()
    counts = pairs.groupby(level=0).value_counts().unstack(fill_value=0)
    roots = np.sqrt(counts.to_numpy(float))
    U, S, _ = np.linalg.svd(roots - roots.mean(0), full_matrices=False)
    return pd.DataFrame((U * S)[:, :count], index=counts.index).add_prefix("pc")


@dataclass(frozen=True)
class Instance:
    """A table, and a noise to add: Student's t with ``tail`` degrees of freedom, or Gaussian."""

    table: MeasuredTable
    noise: float
    tail: float | None
    logged: bool

    @property
    def exact(self):
        rows = np.arange(len(self.table.truth))
        return np.allclose(self.measure(rows, np.random.default_rng(0)), self.table.truth, 1e-12, 0)

    def measure(self, rows, rng):
        draws = rng.standard_t(self.tail, len(rows)) if self.tail else rng.normal(size=len(rows))
        return self.table.measure(rows, rng) + self.noise * draws

    def regret(self, rows):
        truth = self.table.truth
        return float((truth.max() - truth[rows].mean()) / (truth.max() - truth.mean()))


@dataclass(frozen=True)
class Problem:
    """A source of pools, the size and number of rounds, and noise as a share of the pool's spread.

    A test function is minimised. ``turned`` rotates it, so that it is not a sum over columns;
    ``decades`` hands over each column as a power of ten; ``bend`` is applied to the outcome.
    """

    source: str | tf.SyntheticTestFunction
    batch_size: int
    rounds: int
    noise: float = 0.0
    tail: float | None = None
    turned: bool = False
    decades: bool = False
    bend: Callable = np.positive

    def instance(self, folder, seed):
        table = real(folder, self.source) if isinstance(self.source, str) else self._table(seed)
        return Instance(table, self.noise * table.truth.std(), self.tail, self.decades)

    def _table(self, seed):
        rng, (low, high) = np.random.default_rng(seed), self.source.bounds.double().numpy()
        unit = rng.random((POOL, len(low)))
        seen = unit - 0.5
        if self.turned:
            seen = seen @ np.linalg.qr(rng.normal(size=(len(low),) * 2))[0]
        y = -self.source._evaluate_true(torch.tensor(low + (high - low) * (seen + 0.5))).numpy()
        X = 10 ** (4 * unit - 2) if self.decades else low + (high - low) * unit
        return MeasuredTable(pd.DataFrame(X).add_prefix("x").assign(y=self.bend(y)), "y")


def steepened(y):
    return np.exp(1.5 * y)


def moved(function, d, low, high):
    return function(d, bounds=[(low, high)] * d)


TUNED = {
    "buchwald_hartwig": Problem("buchwald_hartwig", 48, 4),
    "buchwald_hartwig_noisy": Problem("buchwald_hartwig", 16, 5, 0.2),
    "suzuki_miyaura": Problem("suzuki_miyaura", 32, 4),
    "suzuki_miyaura_noisy": Problem("suzuki_miyaura", 24, 3, 0.2),
    "gb1": Problem("gb1", 96, 4),
    "gb1_noisy": Problem("gb1", 96, 3, 0.2),
    "crossed_barrel": Problem("crossed_barrel", 16, 4),
    "agnp": Problem("agnp", 16, 3),
    "amidation": Problem("amidation", 16, 4),
    "amidation_large": Problem("amidation", 48, 4),
    "ni_borylation": Problem("ni_borylation", 16, 4),
    "buchwald_by_halide": Problem("buchwald_by_halide", 8, 5),
    "nanomole_cn": Problem("nanomole_cn", 16, 4),
    "oer_3496": Problem("oer_3496", 24, 4),
    "oer_3851": Problem("oer_3851", 12, 4),
    "opv_pce10": Problem("opv_pce10", 12, 4),
    "hplc": Problem("hplc", 16, 4),
    "phoq": Problem("phoq", 96, 3),
    "trpb3i": Problem("trpb3i", 48, 4),
    "dye_lasers": Problem("dye_lasers", 16, 4),
    "minerva_i": Problem("minerva_i", 24, 3, 0.1),
    "pd_sulfonamide": Problem("pd_sulfonamide", 12, 4),
    "branin": Problem(tf.Branin(), 16, 3, 0.1),
    "hartmann6": Problem(tf.Hartmann(6), 48, 4, 0.2),
    "hartmann6_outliers": Problem(tf.Hartmann(6), 24, 6, 0.2, tail=2.5),
    "hartmann3_loud": Problem(tf.Hartmann(3), 32, 6, 1.0),
    "hartmann4_upper_tail": Problem(tf.Hartmann(4), 24, 4, 0.1, bend=steepened),
    "levy4_turned": Problem(tf.Levy(4), 24, 4, 0.1, turned=True),
    "ackley4": Problem(moved(tf.Ackley, 4, -10, 30), 16, 8, 0.2),
    "michalewicz4": Problem(tf.Michalewicz(4), 48, 4, 0.1),
    "shekel": Problem(tf.Shekel(), 64, 4, 0.1),
    "eggholder_decades": Problem(tf.EggHolder(), 32, 4, 0.1, decades=True),
    "rosenbrock4_lower_tail": Problem(tf.Rosenbrock(4), 96, 2, 0.01),
}

HELD_OUT = {
    "perovskite": Problem("perovskite", 16, 2),
    "enamine": Problem("enamine", 96, 3),
    "enamine_noisy": Problem("enamine", 48, 3, 0.3),
    "protein_casp": Problem("protein_casp", 64, 3),
    "protein_casp_noisy": Problem("protein_casp", 32, 4, 0.2),
    "oer_4098": Problem("oer_4098", 16, 4),
    "eqfp611": Problem("eqfp611", 24, 4),
    "tetr_sites": Problem("tetr_sites", 48, 4),
    "gut_butyrate": Problem("gut_butyrate", 16, 4),
    "lipophilicity": Problem("lipophilicity", 24, 4),
    "nmt_sw": Problem("nmt_sw", 8, 5),
    "wreos_alloys": Problem("wreos_alloys", 12, 4),
    "cr6261": Problem("cr6261", 12, 4),
    "styblinski_tang5": Problem(tf.StyblinskiTang(5), 32, 4, 0.2),
    "rastrigin3_outliers": Problem(moved(tf.Rastrigin, 3, -2, 4), 48, 4, 0.1, tail=3),
    "griewank6_turned_loud": Problem(moved(tf.Griewank, 6, -200, 500), 24, 5, 0.7, turned=True),
    "drop_wave": Problem(tf.DropWave(bounds=[(-1.5, 4)] * 2), 24, 6, 0.1),
    "cosine8_decades": Problem(tf.Cosine8(), 48, 3, 0.3, decades=True, bend=np.negative),
    "powell4_lower_tail": Problem(tf.Powell(4), 16, 4, 0.02),
    "holder_table_upper_tail": Problem(tf.HolderTable(), 32, 2, 0.3),
}

# More levels than the first plate can cover.
DESCRIBED = {
    "amidation_8": Problem("amidation", 8, 5),
    "ni_borylation_8": Problem("ni_borylation", 8, 5),
    "buchwald_by_halide_8": Problem("buchwald_by_halide", 8, 5),
    "dye_lasers_8": Problem("dye_lasers", 8, 5),
    "lipophilicity_smiles": Problem("lipophilicity_smiles", 24, 4),
}

SUITE = TUNED | HELD_OUT
REAL = [name for name, problem in SUITE.items() if isinstance(problem.source, str)]
KINDS = {"Real table": REAL, "Test function": [name for name in SUITE if name not in REAL]}
PARTS = {
    f"{kind}s, {part}": [name for name in names if name in among]
    for kind, names in KINDS.items()
    for part, among in (("tuned on", TUNED), ("held out", HELD_OUT))
}
