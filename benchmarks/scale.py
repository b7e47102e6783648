"""Time and peak memory as rows, batches and campaigns grow. Each row is a fresh process."""

import argparse
from itertools import product
from unittest.mock import patch

import numpy as np
import torch
from botorch.fit import fit_gpytorch_mll
from botorch.test_functions import Hartmann
from gpytorch import ExactMarginalLogLikelihood

from botorch_mvr import SBPE, SparseGP, select_batch
from botorch_mvr.loop import design
from botorch_mvr.models import surrogate

from .harness import header, in_fresh_process, row, with_peak_memory
from .selection import prior_model

objective = Hartmann(negate=True)


def pool(size, seed=0):
    return torch.rand(size, 6, dtype=torch.float64, generator=torch.manual_seed(seed))


def noisy(X, noise):
    return objective(X) + noise * torch.randn(len(X), dtype=X.dtype)


def fit(n, points):
    X = pool(n)
    Y = noisy(X, 0.1)[:, None]

    def work():
        model = SparseGP(X, Y, inducing_points=points)
        fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
        return model.posterior(pool(2000, 1)).mean[:, 0]

    seconds, memory, mean = with_peak_memory(work)
    error = (mean - objective(pool(2000, 1))).square().mean().sqrt()
    return f"{n:,}", f"{seconds:.1f} s", f"{memory:.0f} MiB", f"{error:.3f}"


def batch(size, q):
    X, model = pool(size), prior_model(6, 0.5)
    seconds, memory, _ = with_peak_memory(lambda: select_batch(model, X, q))
    return f"{size:,}", f"{q:,}", f"{seconds:.1f} s", f"{memory:.0f} MiB"


def regret_of_campaign(X, budget, seed, noise):
    truth = objective(X)
    best = SBPE(X, budget=budget, rounds=4, seed=seed).run(lambda at: noisy(at, noise))
    return float((truth.max() - truth[best.index]) / (truth.max() - truth.mean()))


def campaign(budget):
    X = pool(100_000)
    seconds, memory, regret = with_peak_memory(lambda: regret_of_campaign(X, budget, 0, 0.5))
    each = f"{1000 * seconds / budget:.2f} ms"
    return f"{budget:,}", f"{seconds:.0f} s", each, f"{memory:.0f} MiB", f"{regret:.3f}"


def sparse_against_exact(seeds, budget=3200):
    """At a size where both run, force first every approximation and then none."""
    for name, candidates, picks in (("sparse, fixed rank", 1024, 0), ("exact", budget, budget)):
        with (
            patch.object(surrogate, "EXACT_CANDIDATES", candidates),
            patch.object(design, "EXACT_BATCH", picks),
        ):
            regrets = [regret_of_campaign(pool(10_000, s), budget, s, 2.0) for s in range(seeds)]
        row(name, f"{np.mean(regrets):.3f} ± {np.std(regrets, ddof=1) / seeds**0.5:.3f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=["rows", "batches", "campaigns", "regret"])
    parser.add_argument("--seeds", type=int, default=12)
    args = parser.parse_args()
    if "rows" in args.parts:
        header("Inducing points", "Rows", "Build, fit, predict", "Memory", "RMSE")
        for points, n in product((None, 512), (100_000, 1_000_000)):
            row(points or "automatic", *in_fresh_process(fit, n, points))
    if "batches" in args.parts:
        header("Pool", "Picks", "Time", "Memory")
        for case in ((100, 10), (100, 20_000), (1_000_000, 1000), (20_000, 6144), (20_000, 20_000)):
            row(*in_fresh_process(batch, *case))
    if "campaigns" in args.parts:
        header("Runs", "Time", "For each run", "Memory", "Regret")
        for budget in (12_500, 25_000, 50_000):
            row(*in_fresh_process(campaign, budget))
    if "regret" in args.parts:
        header("Model", "Regret")
        sparse_against_exact(args.seeds)


if __name__ == "__main__":
    main()
