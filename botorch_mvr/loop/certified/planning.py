"""How many runs a certificate takes, answered before any experiment."""

import math

import numpy as np
import torch
from torch import Tensor

from ... import checks
from ...bounds import Assumptions
from ...runs.readings import Readings
from ...space.index import shuffled_rows
from .round import CertifiedRound, share_of_risk

MAX_PLANNED = 100_000


@torch.no_grad()
def runs_needed(choices: Tensor, assumptions: Assumptions, regret: float, *, seed: int = 0) -> int:
    """Return a budget with which one round is sure to certify ``regret``, whatever it measures.

    ``SBPE(choices, budget=that, rounds=1, assumptions=assumptions, seed=seed)`` ends with
    ``regret_bound <= regret``, unless runs fail or contradict the assumptions. The answer is
    found to within 2%. Most functions need far fewer runs, and several rounds fewer still.
    """
    choices = checks.points("choices", choices)
    if not 0 < regret < math.inf:
        raise ValueError(f"regret must be positive and finite, but is {regret}.")
    X = choices[shuffled_rows(len(choices), seed)]
    delta = assumptions.delta * share_of_risk(1, 1)
    first = CertifiedRound(assumptions, assumptions.kernel_for(X), X, delta, len(X))

    def worst(runs: int) -> float:
        rows = first.design(runs, np.ones(len(X)))
        return first.worst_bound(first.estimator(X, Readings.merge(rows, np.zeros(runs))))

    low, high = 0, 1
    while (bound := worst(high)) > regret:
        # Once noise dominates, the bound falls as 1 / √runs at best.
        noisy = assumptions.noise_scale > 0 and high >= 1024
        if high == MAX_PLANNED or (noisy and high * (bound / regret) ** 2 > 10 * MAX_PLANNED):
            raise ValueError(
                f"One round would take over {MAX_PLANNED:,} runs to be sure of regret {regret:g}; "
                f"{high:,} runs are sure of {bound:.3g}."
            )
        low, high = high, min(4 * high, MAX_PLANNED)
    while high - low > max(1, high // 50):
        middle = (low + high) // 2
        low, high = (middle, high) if worst(middle) > regret else (low, middle)
    return high
