"""Pools with several known outcomes, all signed so that larger is better, and goals on them."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pandas as pd
import torch
from botorch import test_functions as tf
from botorch.utils.multi_objective import is_non_dominated

from botorch_mvr import Outcome
from botorch_mvr.runs.outcome import Aims
from botorch_mvr.tables.scoring import Truth

POOL = 3000

# The file, and the sign of each outcome.
FILES = {
    "dye_lasers": ("dye_lasers.csv.gz", {"peak_score": 1, "spectral_overlap": -1, "fluo_rate": 1}),
    "lnp3": ("lnp3.csv", {"drug_loading": 1, "particle_diameter": -1, "encap_efficiency": 1}),
    "suzuki": ("suzuki_conversion_selectivity.csv", {"conversion": 1, "selectivity": 1}),
    "minerva_i": ("minerva_suzuki_i.csv.gz", {"yield": 1, "turnover": 1}),
    "minerva_ii": ("minerva_suzuki_ii.csv.gz", {"yield": 1, "turnover": 1}),
    "pd_sulfonamide": ("pd_sulfonamide.csv", {"yield": 1, "selectivity": 1}),
    "nmt_sw": ("nmt_sw.csv", {"bleu": 1, "decode_time": -1}),
    "wreos_alloys": ("wreos_alloys.csv", {"H25_HV": 1, "H1000_HV": 1, "pileup_um": 1}),
    "cr6261": ("cr6261.csv", {"h1": 1, "h9": 1}),
    "parb": ("parb.csv.gz", {"parS": 1, "NBS": 1}),
}


@cache
def real(folder, name):
    file, signs = FILES[name]
    table = pd.read_csv(folder / file, keep_default_na=False)
    table = table.groupby([c for c in table if c not in signs], sort=False).mean().reset_index()
    return table.drop(columns=list(signs)), table[list(signs)].to_numpy() * list(signs.values())


@dataclass(frozen=True)
class Instance:
    """Candidates, their ``truth``, and the standard deviation of each outcome's noise."""

    candidates: pd.DataFrame
    truth: Truth
    noise: np.ndarray

    def measure(self, rows, rng):
        return self.truth.values[rows] + self.noise * rng.normal(size=(len(rows), len(self.noise)))


@dataclass(frozen=True)
class Problem:
    """A source of pools, in 4 rounds, with noise as a share of each outcome's spread.

    The ``task`` is the "front" of all outcomes; the best first outcome under a "limit" on the
    second, a little below the middle of their front; or all that is "passing", with each of the
    first two in its best quarter.
    """

    source: str | tf.base.MultiObjectiveTestProblem
    batch_size: int
    noise: float = 0.0
    task: str = "front"
    rounds: int = 4

    def instance(self, folder, seed):
        if isinstance(self.source, str):
            candidates, Y = real(folder, self.source)
        else:
            low, high = self.source.bounds.double().numpy()
            X = low + (high - low) * np.random.default_rng(seed).random((POOL, len(low)))
            candidates = pd.DataFrame(X).add_prefix("x")
            Y = -self.source._evaluate_true(torch.tensor(X)).numpy()
        own = self.task == "front" and not isinstance(self.source, str)
        reference = -self.source.ref_point.double().numpy() if own else None
        Y = Y if self.task == "front" else Y[:, :2]
        return Instance(
            candidates, Truth(Aims(self._outcomes(Y)), Y, reference), self.noise * Y.std(0)
        )

    def _outcomes(self, Y):
        if self.task == "front":
            return tuple(Outcome(f"y{j}", "max") for j in range(Y.shape[1]))
        if self.task == "limit":
            front = Y[is_non_dominated(torch.tensor(Y)).numpy(), 1]
            limit = np.quantile(front, 0.5, method="higher") - 0.25 * Y[:, 1].std()
            return Outcome("y0", "max"), Outcome("y1", at_least=limit)
        limits = np.quantile(Y, 0.75, axis=0) + 1e-6
        if (limits <= Y).all(1).mean() < 0.02:  # They conflict, so ask less.
            limits = np.quantile(Y, 0.4, axis=0) + 1e-6
        return tuple(Outcome(f"y{j}", at_least=limit) for j, limit in enumerate(limits))


TUNED = {
    "dye_lasers": Problem("dye_lasers", 16),
    "lnp3": Problem("lnp3", 8),
    "lnp3_noisy": Problem("lnp3", 16, 0.2),
    "suzuki": Problem("suzuki", 8),
    "minerva_i": Problem("minerva_i", 16),
    "minerva_i_noisy": Problem("minerva_i", 48, 0.2),
    "pd_sulfonamide": Problem("pd_sulfonamide", 12),
    "branin_currin": Problem(tf.BraninCurrin(), 8, 0.02),
    "dtlz2": Problem(tf.DTLZ2(6, 3), 24, 0.1),
    "zdt1": Problem(tf.ZDT1(4), 16, 0.05),
}
HELD_OUT = {
    "nmt_sw": Problem("nmt_sw", 12),
    "wreos_alloys": Problem("wreos_alloys", 12),
    "cr6261_noisy": Problem("cr6261", 16, 0.1),
    "minerva_ii_noisy": Problem("minerva_ii", 96, 0.2),
    "vehicle_safety": Problem(tf.VehicleSafety(), 16, 0.1),
}
TASKS = ("front", "limit", "passing")
SUITE = {
    f"{task} {name}": replace(problem, task=task)
    for task in TASKS
    for name, problem in (TUNED | HELD_OUT).items()
}
