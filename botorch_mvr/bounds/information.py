"""Information gain, and the published bounds that are stated in terms of it.

The gain is ½ log det(I + K / τ²). The papers' slides omit the ½; the bounds hold with it.
"""

import math

import gpytorch
import numpy as np
import torch
from botorch.exceptions import UnsupportedError
from torch import Tensor

from .. import checks
from ..models.kernels import as_kernel
from ..numerics.candidates import Candidates
from ..numerics.covariance import Covariance
from ..numerics.linalg import cholesky, plus_diagonal
from ..numerics.selection import EXACT_LIMIT, select
from .assumptions import Assumptions


@torch.no_grad()
def information_gain(kernel: gpytorch.kernels.Kernel, X: Tensor, regulariser: float) -> float:
    """Return ½ log det(I + K / τ²) for one run at each row of X, in nats."""
    distinct, runs = checks.points("X", X).unique(dim=0, return_counts=True)
    fast = as_kernel(kernel)
    features, scale = fast.embed(distinct), (runs.double() / _positive(regulariser)).sqrt()
    root = cholesky(plus_diagonal(fast.cross(features, features) * scale * scale[:, None], 1.0))
    return float(root.diagonal().log().sum())


@torch.no_grad()
def max_information_gain(
    kernel: gpytorch.kernels.Kernel, choices: Tensor, runs: int, regulariser: float
) -> float:
    """Return an upper bound on γ, the most that any ``runs`` runs on the pool can gain.

    MVR is greedy for the gain, which is submodular. So γ is at most MVR's gain over 1 - 1/e.
    """
    choices, runs = checks.points("choices", choices), checks.count("runs", runs)
    if min(runs, len(choices)) > EXACT_LIMIT:
        raise ValueError(f"The runs or the pool must number at most {EXACT_LIMIT:,}.")
    fast = as_kernel(kernel)
    candidates = Candidates.with_noise(choices, fast, _positive(regulariser))
    picks = select(Covariance(fast), candidates, runs, np.ones(len(choices)))
    return information_gain(kernel, choices[picks], regulariser) / (1 - 1 / math.e)


def adaptive_multiplier(assumptions: Assumptions, gain: float, regulariser: float = 1.0) -> float:
    """Return Chowdhury and Gopalan's multiplier of σ, B + (R / τ) √(2 (γ + 1 + ln(1/δ))).

    It holds on both sides, everywhere and at all times, for adaptively gathered data. They state
    it for τ = 1; other values follow by scaling the kernel.
    """
    if assumptions.light_tail is not None:
        raise UnsupportedError("Bounds for adaptively gathered data need sub-Gaussian noise.")
    spread = math.sqrt(2 * (gain + 1 - math.log(assumptions.delta)) / _positive(regulariser))
    return assumptions.rkhs_norm + assumptions.noise_scale * spread


@torch.no_grad()
def simple_regret_bound(
    assumptions: Assumptions, choices: Tensor, runs: int, regulariser: float
) -> float:
    """Return the published bound on the regret of MVR after ``runs`` runs, for a finite pool."""
    kernel = assumptions.kernel_for(checks.points("choices", choices))
    gain = max_information_gain(assumptions.kernel, choices, runs, regulariser)
    peak = float(kernel.diagonal(kernel.embed(choices)).max())
    sd = math.sqrt(2 * gain * peak / (math.log1p(peak / regulariser) * runs))
    # One bound at the true best, and one for every candidate that might be recommended.
    risks = assumptions.delta / 2, assumptions.delta / (2 * len(choices))
    noise = sum(map(assumptions.noise_quantile, risks)) / math.sqrt(regulariser)
    return sd * (2 * assumptions.rkhs_norm + noise)


def _positive(regulariser: float) -> float:
    if not 0 < regulariser < math.inf:
        raise ValueError(f"regulariser must be positive and finite, but is {regulariser}.")
    return regulariser
