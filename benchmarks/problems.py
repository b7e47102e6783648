"""Pools with known outcomes: the real tables, and test functions on random points."""

from pathlib import Path

import numpy as np
import pandas as pd
import torch
from botorch import test_functions

from botorch_mvr.tables.files import read_measured
from botorch_mvr.tables.replay import MeasuredTable

# File, target, and the sign that makes larger better.
REAL = {
    "buchwald_hartwig": ("buchwald_hartwig.csv", "yield_pct", 1),
    "suzuki_miyaura": ("suzuki_miyaura.csv", "yield_pct", 1),
    "crossed_barrel": ("crossed_barrel.csv", "toughness_J", 1),
    "agnp": ("agnp.csv", "loss", -1),
    "gb1": ("gb1.csv.gz", "fitness", 1),
}

# Function, and noise as a share of the pool's standard deviation.
SYNTHETIC = {
    "branin": (test_functions.Branin(), 0.1),
    "hartmann6": (test_functions.Hartmann(6), 0.2),
    "hartmann3_loud": (test_functions.Hartmann(3), 1.0),
    "levy4": (test_functions.Levy(4), 0.1),
    "ackley4": (test_functions.Ackley(4, bounds=[(-10, 30)] * 4), 0.2),
    "michalewicz4": (test_functions.Michalewicz(4), 0.1),
    "shekel": (test_functions.Shekel(), 0.1),
    "eggholder": (test_functions.EggHolder(), 0.1),
}


def real(folder: Path, name: str) -> MeasuredTable:
    file, target, sign = REAL[name]
    table, _ = read_measured(folder / file, target, [])
    table[target] *= sign
    return MeasuredTable(table, target)


def synthetic(name: str, seed: int, size: int = 10_000) -> MeasuredTable:
    function, noise = SYNTHETIC[name]
    low, high = function.bounds.double()
    X = low + (high - low) * torch.tensor(np.random.default_rng(seed).random((size, function.dim)))
    y = -function(X).numpy()
    table = pd.DataFrame(X.numpy()).add_prefix("x").assign(y=y)
    return MeasuredTable(table, "y", noise * y.std())
