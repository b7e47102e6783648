"""Each feature through each interface, on four kinds of input, beside what one would use instead.

The peers run only on pools of up to 1,000, in brackets.
"""

import argparse
import logging
import tempfile
import warnings
from functools import partial
from pathlib import Path

import gpytorch
import numpy as np
import pandas as pd
import torch
from ax.api.client import Client
from ax.api.configs import ChoiceParameterConfig, RangeParameterConfig
from ax.utils.common.logger import set_ax_logger_levels
from botorch.acquisition import PosteriorStandardDeviation
from botorch.fit import fit_gpytorch_mll
from botorch.models import SingleTaskGP
from botorch.optim import optimize_acqf_discrete
from typer.testing import CliRunner

import botorch_mvr as mvr
from botorch_mvr.ax import sbpe_strategy
from botorch_mvr.cli import app
from botorch_mvr.plots import report

from . import rivals
from .harness import header, row, timed

KINDS, PEERS_UP_TO = ["narrow", "wide", "levels", "custom kernel"], 1000


class Case:
    """A pool with noisy values, and a model of a first batch."""

    def __init__(self, kind, size, q):
        rng, self.kind, self.q = np.random.default_rng(0), kind, q
        X = rng.random((size, {"wide": 50, "levels": 8}.get(kind, 5)))
        X = np.floor(8 * X) / 8 if kind == "levels" else X
        self.y = np.sin(5 * X[:, 0]) * X[:, 1] - (X[:, 2] - 0.4) ** 2 + 0.1 * rng.normal(size=size)
        self.X, self.Y = torch.tensor(X), torch.tensor(self.y)[:, None]
        self.table = pd.DataFrame(X).add_prefix("x")
        if kind == "levels":
            self.table = self.table.astype("category").apply(
                lambda c: c.cat.rename_categories("L{}".format)
            )
        self.first = self.X[:q], self.Y[:q]
        self.model = SingleTaskGP(*self.first, covar_module=self.kernel())

    def kernel(self, otherwise=None):
        custom = gpytorch.kernels.RQKernel() + gpytorch.kernels.LinearKernel()
        return custom.double() if self.kind == "custom kernel" else otherwise

    def options(self):
        return {"budget": 3 * self.q, "batch_size": self.q, "covar_module": self.kernel()}

    def fit(self, kind):
        model = kind(self.X, self.Y, covar_module=self.kernel())
        fit_gpytorch_mll(gpytorch.ExactMarginalLogLikelihood(model.likelihood, model))
        return model.posterior(self.X[:100]).mean

    def stock_picks(self):
        model = self.model
        for _ in range(self.q):
            x, _ = optimize_acqf_discrete(PosteriorStandardDeviation(model), 1, self.X)
            model = model.condition_on_observations(x, self.Y[:1])

    def bounds(self, stock=False):
        kernel = self.kernel(gpytorch.kernels.MaternKernel().double())
        model = SingleTaskGP(*self.first, covar_module=kernel, outcome_transform=None)
        if stock:
            return model.posterior(self.X).distribution.confidence_region()
        return mvr.confidence_bounds(model, self.X, mvr.Assumptions(kernel, 5.0, 0.1))

    def loop(self, proved=False):
        options = self.options()
        if proved:
            kernel = options.pop("covar_module") or gpytorch.kernels.MaternKernel()
            options["assumptions"] = mvr.Assumptions(kernel, 10.0, 0.15)
        loop = mvr.SBPE(self.X, **options)
        while not loop.done:
            batch = loop.ask()
            loop.tell(batch.ids, self.y[batch.index])
        return loop.best()

    def thompson(self):
        rows = np.arange(self.q)
        for _ in range(2):
            model = rivals.fitted(self.X[rows], self.y[rows])
            rows = np.append(rows, rivals.thompson(model, self.X, rows, self.q, False))
        return rivals.fitted(self.X[rows], self.y[rows]).posterior(self.X).mean.argmax()

    def campaign(self):
        self.lab = mvr.Campaign(self.table, "y", **self.options())
        while not self.lab.done:
            plate = self.lab.ask()
            self.lab.tell(plate.assign(y=self.y[plate["candidate"]]))
        return self.lab.best()

    def ax(self):
        client = Client()
        client.configure_experiment(
            [
                ChoiceParameterConfig(name, list(column.cat.categories), "str", is_ordered=False)
                if self.kind == "levels"
                else RangeParameterConfig(name, (0.0, 1.0), "float")
                for name, column in self.table.items()
            ]
        )
        client.configure_optimization("y")
        client.set_generation_strategy(sbpe_strategy(candidates=self.table, **self.options()))
        for _ in range(2):
            for index in client.get_next_trials(self.q):
                client.complete_trial(index, {"y": float(self.y[index % len(self.y)])})

    def command(self, *arguments):
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == 0, result.output

    def features(self, folder):
        """Return our call and the peer's, if there is one, by name."""
        acquisition, saved, new = mvr.MaxVarianceReduction(self.model), folder / "a", folder / "b"
        self.table[: 10**7 // self.table.shape[1]].to_csv(folder / "t.csv", index=False)
        start = "--candidates", folder / "t.csv", "--target", "y", "--budget", 4 * self.q
        return {
            "acquisition function": (
                partial(optimize_acqf_discrete, acquisition, 1, self.X),
                partial(optimize_acqf_discrete, PosteriorStandardDeviation(self.model), 1, self.X),
            ),
            "`select_batch`": (
                partial(mvr.select_batch, self.model, self.X, self.q),
                self.stock_picks,
            ),
            "`SparseGP`, fit": (partial(self.fit, mvr.SparseGP), partial(self.fit, SingleTaskGP)),
            "`confidence_bounds`": (self.bounds, partial(self.bounds, stock=True)),
            "`SBPE`": (self.loop, self.thompson),
            "`SBPE`, proved": (partial(self.loop, proved=True), None),
            "`Campaign`": (self.campaign, self.thompson),
            "save": (lambda: self.lab.save(saved), None),
            "load": (partial(mvr.Campaign.load, saved), None),
            "report": (lambda: report.as_bytes(self.lab, "report.html"), None),
            "Ax, two rounds": (self.ax, None),
            "`init`": (partial(self.command, "init", new, *start), None),
            "`status`": (partial(self.command, "status", saved), None),
        }


def times(kind, size, q):
    with tempfile.TemporaryDirectory() as folder:
        return {
            name: f"{timed(ours)[0]:.3f}"
            + (f" ({timed(peer)[0]:.3f})" if peer and size <= PEERS_UP_TO else "")
            for name, (ours, peer) in Case(kind, size, q).features(Path(folder)).items()
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", type=int, nargs="+", help="of the pool")
    parser.add_argument("--batch-size", type=int, default=24)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    args = parser.parse_args()
    set_ax_logger_levels(logging.ERROR)
    warnings.simplefilter("ignore")
    times("narrow", 100, 8)  # Imports.
    for size in args.sizes:
        columns = pd.DataFrame({kind: times(kind, size, args.batch_size) for kind in args.kinds})
        header(f"Seconds at {size:,}", *args.kinds)
        for cells in columns.itertuples():
            row(*cells)


if __name__ == "__main__":
    main()
