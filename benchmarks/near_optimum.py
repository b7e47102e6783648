"""SparseGP's default beside the exact GP near the optimum, on data such as optimisers gather.

SparseGP is fitted by `fit_gpytorch_mll`. The exact GP is a SingleTaskGP whose hyperparameters
maximise the exact marginal likelihood, from the same start. "Shared" is a SparseGP that is given
those. Errors are against the true function, at fresh points around the optimum. Each result is
saved as it comes, and a saved one is not run again.
"""

import argparse
import json
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import gpytorch
import pandas as pd
import torch
from botorch.fit import fit_gpytorch_mll
from botorch.models import SingleTaskGP
from botorch.optim.closures import ForwardBackwardClosure
from botorch.optim.utils import get_parameters
from botorch.test_functions import Ackley, Hartmann, Levy, Rosenbrock

from botorch_mvr import SparseGP
from botorch_mvr.models.composite import log_likelihood
from botorch_mvr.models.kernels import as_kernel
from botorch_mvr.numerics.sparse import Observations

from .harness import header, row

TEST_POINTS = 500


@dataclass(frozen=True)
class Problem:
    """A function on the unit cube. Equal shares of rows are uniform, or have one of ``spreads``."""

    function: Any
    optimum: torch.Tensor
    spreads: tuple[float, ...]
    near: float
    noise: float

    def around(self, n, spread, generator):
        steps = torch.randn(n, len(self.optimum), dtype=torch.float64, generator=generator)
        return (self.optimum + spread * steps).clamp(0, 1)

    def data(self, n, noisy, seed):
        """Return X, Y, points near the optimum, and the true values there."""
        generator, share = torch.Generator().manual_seed(seed), n // (len(self.spreads) + 1)
        clusters = [self.around(share, spread, generator) for spread in self.spreads]
        shape = n - share * len(clusters), len(self.optimum)
        X = torch.cat([torch.rand(shape, dtype=torch.float64, generator=generator), *clusters])
        errors = noisy * self.noise * torch.randn(n, dtype=X.dtype, generator=generator)
        at = self.around(TEST_POINTS, self.near, generator)
        return X, (self.function(X) + errors)[:, None], at, self.function(at)


def trust_regions(function, noise):
    low, high = function.bounds.double()
    optimum = (function.optimizers[0].double() - low) / (high - low)
    return Problem(
        lambda X: function(low + X * (high - low)), optimum, (0.15, 0.05, 0.015), 0.015, noise
    )


def spike(d, width, height, place):
    def function(X):
        return X.mean(-1) + height * (-(X - place).square().sum(-1) / (2 * width**2)).exp()

    return Problem(function, torch.full((d,), place, dtype=torch.float64), (), width, 0.02)


PROBLEMS = {
    "peak2": spike(2, 0.025, 2.0, 0.7),
    "dip3": spike(3, 0.06, -1.5, 0.35),
    "ackley4": trust_regions(Ackley(4, bounds=[(-5, 10)] * 4), 0.2),
    "hartmann6": trust_regions(Hartmann(negate=True), 0.05),
    "levy10": trust_regions(Levy(10), 1.0),
    "rosenbrock3": trust_regions(Rosenbrock(3, negate=True), 100.0),
}
KERNELS = {
    "default": lambda d: None,
    "matern52": lambda d: gpytorch.kernels.ScaleKernel(
        gpytorch.kernels.MaternKernel(2.5, ard_num_dims=d)
    ),
}


def fitted(kind, X, Y, kernel="default"):
    model = kind(X, Y, covar_module=KERNELS[kernel](X.shape[1]))
    fit_gpytorch_mll(gpytorch.ExactMarginalLogLikelihood(model.likelihood, model))
    return model


@torch.no_grad()
def score(model, at, truth):
    """Return the RMSE, and the share of 95% intervals that hold."""
    with gpytorch.settings.max_cholesky_size(10**5):  # Beyond 4,096 rows it would approximate.
        posterior = model.posterior(at)
    error = (posterior.mean[:, 0] - truth).abs()
    held = error <= 1.96 * posterior.variance[:, 0].sqrt()
    return error.square().mean().sqrt().item(), held.double().mean().item()


def exact(X, Y, kernel):
    """Return the fitted exact GP. Its likelihood has a gradient in closed form, to save hours."""
    model = SingleTaskGP(X, Y, covar_module=KERNELS[kernel](X.shape[1]))
    mll = gpytorch.ExactMarginalLogLikelihood(model.likelihood, model)

    def loss():
        y, noise = model.train_targets - model.mean_module(X), model.likelihood.noise
        data = Observations(X, y, noise.expand(len(X)))
        return -mll._add_other_terms(log_likelihood(as_kernel(model.covar_module), data), []) / len(
            X
        )

    closure = ForwardBackwardClosure(loss, get_parameters(mll, requires_grad=True))
    fit_gpytorch_mll(mll, closure=closure, optimizer_kwargs={"options": {"ftol": 1e-6}})
    return model


def run(part, problem, kernel, noisy, rows, seed):
    X, Y, *test = PROBLEMS[problem].data(rows, noisy, seed)
    if part == "ours":
        return {"ours": score(fitted(SparseGP, X, Y, kernel), *test)}
    model, shared = exact(X, Y, kernel), SparseGP(X, Y, covar_module=KERNELS[kernel](X.shape[1]))
    shared.load_state_dict(model.state_dict())
    return {"exact": score(model, *test), "shared": score(shared, *test)}


def report(results):
    table = pd.DataFrame(results).groupby(["problem", "rows", "kernel", "noisy", "seed"]).first()
    for name in ("ours", "exact", "shared"):
        pairs = [pair or (None, None) for pair in table.get(name, [None] * len(table))]
        table[[name, f"{name}_held"]] = pd.DataFrame(pairs, table.index, dtype=float)
    table["ratio"], table["shared"] = (
        table["ours"] / table["exact"],
        table["shared"] / table["exact"],
    )
    names = "Our RMSE over the exact GP's", "The same, shared", "Intervals held", "The exact GP's"
    header("Problem", "Rows", "Cases", "Our RMSE", *names)
    for (problem, rows), cases in table.groupby(["problem", "rows"]):

        def span(name, form, cases=cases):
            ends = dict.fromkeys(f"{v:{form}}" for v in cases[name].agg(["min", "max"]).dropna())
            return " to ".join(ends)

        errors = span("ours", ".2g"), span("ratio", ".2f"), span("shared", ".2f")
        held = span("ours_held", ".0%"), span("exact_held", ".0%")
        row(problem, f"{rows:,}", len(cases), *errors, *held)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="a file of JSON lines to add to")
    parser.add_argument("--problems", nargs="+", choices=PROBLEMS, default=list(PROBLEMS))
    parser.add_argument("--kernels", nargs="+", choices=KERNELS, default=list(KERNELS))
    parser.add_argument("--rows", type=int, nargs="+", default=[1000, 2400, 5000, 50_000])
    parser.add_argument("--exact-rows", type=int, default=5000, help="the most for the exact GP")
    parser.add_argument("--parts", nargs="+", choices=["ours", "exact"], default=["ours", "exact"])
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    args.results.touch()
    results = list(map(json.loads, args.results.read_text().splitlines()))
    for rows, problem, kernel, noisy in product(args.rows, args.problems, args.kernels, (0, 1)):
        case = dict(problem=problem, kernel=kernel, noisy=noisy, rows=rows, seed=args.seed)  # noqa: C408
        for part in args.parts:
            saved = any(part in result and case.items() <= result.items() for result in results)
            if not saved and (part == "ours" or rows <= args.exact_rows):
                results.append(case | run(part, **case))
                with args.results.open("a") as file:
                    print(json.dumps(results[-1]), file=file)
    report(results)


if __name__ == "__main__":
    main()
