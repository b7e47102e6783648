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

# File, target, and the sign that makes larger better.
FILES = {
    "buchwald_hartwig": ("buchwald_hartwig.csv", "yield_pct", 1),
    "suzuki_miyaura": ("suzuki_miyaura.csv", "yield_pct", 1),
    "crossed_barrel": ("crossed_barrel.csv", "toughness_J", 1),
    "agnp": ("agnp.csv", "loss", -1),
    "gb1": ("gb1.csv.gz", "fitness", 1),
    "perovskite": ("as_saved/Perovskite_dataset.csv", "Instability index", -1),
    "enamine": ("enamine50k_docking.csv.gz", "docking_score", -1),
    "protein_casp": ("protein_casp.csv.gz", "rmsd", -1),
}


@cache
def real(folder: Path, name: str) -> MeasuredTable:
    file, target, sign = FILES[name]
    table, _ = read_measured(
        folder / file, target, Choices(levels=["smiles"] * (name == "enamine"))
    )
    y = sign * table.pop(target)
    if name in ("enamine", "protein_casp"):
        table = table.drop_duplicates().sample(SAMPLED, random_state=0)
    if name == "enamine":
        table = character_components(table["smiles"].astype(str))
    return MeasuredTable(table.assign(y=y), "y")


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
    "branin": Problem(tf.Branin(), 16, 3, 0.1),
    "hartmann6": Problem(tf.Hartmann(6), 48, 4, 0.2),
    "hartmann6_outliers": Problem(tf.Hartmann(6), 24, 6, 0.2, tail=2.5),
    "hartmann3_loud": Problem(tf.Hartmann(3), 32, 6, 1.0),
    "hartmann4_upper_tail": Problem(tf.Hartmann(4), 24, 4, 0.1, bend=lambda y: np.exp(1.5 * y)),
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
    "styblinski_tang5": Problem(tf.StyblinskiTang(5), 32, 4, 0.2),
    "rastrigin3_outliers": Problem(moved(tf.Rastrigin, 3, -2, 4), 48, 4, 0.1, tail=3),
    "griewank6_turned_loud": Problem(moved(tf.Griewank, 6, -200, 500), 24, 5, 0.7, turned=True),
    "drop_wave": Problem(tf.DropWave(bounds=[(-1.5, 4)] * 2), 24, 6, 0.1),
    "cosine8_decades": Problem(tf.Cosine8(), 48, 3, 0.3, decades=True, bend=np.negative),
    "powell4_lower_tail": Problem(tf.Powell(4), 16, 4, 0.02),
    "holder_table_upper_tail": Problem(tf.HolderTable(), 32, 2, 0.3),
}

SUITE = TUNED | HELD_OUT
