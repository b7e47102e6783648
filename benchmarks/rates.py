"""Draw the papers' rates beside what is measured, on functions of known norm in two dimensions.

Predicted slopes leave out logarithmic factors, and are worst cases over all functions.
"""

import argparse
import math
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import torch

from botorch_mvr import SBPE, Assumptions, confidence_bounds, select_batch
from botorch_mvr.loop.schedule import growing_rounds

from . import rkhs
from .harness import header, row, timed

X = rkhs.grid(20)
RUNS = np.array([10, 20, 40, 80, 160, 320, 640])
BUDGETS = np.array([100, 316, 1000, 3162, 10_000])
SIZES = np.array([100, 400, 1600, 6400])
KERNELS = {"squared exponential": (None, -1 / 2), "Matérn-5/2": (2.5, -2.5 / 7)}
TAU2 = rkhs.NOISE**2


def sequential(rule, K, root, truth):
    """Return the simple regret of the best mean after each number of RUNS, one run at a time."""
    factor = K.new_zeros(RUNS[-1], len(K))
    mean, variance, regrets = torch.zeros_like(truth), K.diagonal().clone(), []
    draws = torch.randn(RUNS[-1], len(K), dtype=K.dtype) @ root.T if rule == "GP-TS" else None
    for j in range(RUNS[-1]):
        sd = variance.clamp_min(1e-12).sqrt()
        if rule == "MVR":
            score = sd
        elif rule == "GP-UCB":  # The multiplier used in practice; the proved one explores more.
            score = mean + 2 * sd
        elif rule == "GP-TS":
            score = mean + draws[j]
        else:
            z = (mean - mean.max()) / sd
            score = sd * (z * torch.special.ndtr(z) + (-z * z / 2).exp() / math.sqrt(2 * math.pi))
        pick = int(score.argmax())
        scale = (variance[pick] + TAU2).sqrt()
        factor[j] = (K[pick] - factor[:j, pick] @ factor[:j]) / scale
        mean += factor[j] * (rkhs.measure(truth, [pick]) - mean[pick]) / scale
        variance -= factor[j] ** 2
        if draws is not None:  # Matheron's rule keeps the later draws exact posterior samples.
            later = draws[j + 1 :]
            seen = later[:, pick] + rkhs.NOISE * torch.randn(len(later), dtype=K.dtype)
            later.addr_(seen / scale, factor[j], alpha=-1)
        if j + 1 in RUNS:
            regrets.append(float(truth.max() - truth[mean.argmax()]))
    return regrets


def exact_bpe(kernel, truth, budget):
    """Return the cumulative regret of BPE with exact statistics and the published width."""
    sizes, alive, total = growing_rounds(budget, None), torch.arange(len(X)), 0.0
    stated = Assumptions(kernel, rkhs.NORM, rkhs.NOISE, 0.05 / len(sizes), widths="published")
    for size in sizes:
        rows = alive[select_batch(rkhs.prior(kernel), X[alive], size)]
        gp = rkhs.model(kernel, X[rows], rkhs.measure(truth, rows))
        lower, upper = confidence_bounds(gp, X[alive], stated)
        alive, total = alive[upper >= lower.max()], total + float((truth.max() - truth[rows]).sum())
    return total


def sbpe(widths):
    def cumulative_regret(kernel, truth, budget):
        stated = Assumptions(kernel, rkhs.NORM, rkhs.NOISE, widths=widths)
        loop, regret = SBPE(X, budget=budget, assumptions=stated), truth.max() - truth
        while not loop.done:
            batch = loop.ask()
            loop.tell(batch.ids, rkhs.measure(truth, batch.index))
        unspent = budget - len(loop.ledger.rows)
        return float(regret[loop.ledger.rows].sum() + unspent * regret[loop.best().index])

    return cumulative_regret


def draw(axes, title, x, curves, slope, labels):
    for name, y in curves.items():
        axes.loglog(x, y, "o-", label=name, markersize=4)
        usable = np.isfinite(y) & (y > 0)
        fitted = np.polyfit(np.log(x[usable]), np.log(y[usable]), 1)[0]
        row(
            title,
            name,
            f"{y[usable][-1]:.3g} at {x[usable][-1]:g}",
            f"{fitted:.2f}",
            f"{slope:.2f}",
        )
    first = next(iter(curves.values()))[0]
    axes.loglog(x, first * (x / x[0]) ** slope, "k--", label=f"predicted slope {slope:.2f}")
    axes.set(title=title, xlabel=labels[0], ylabel=labels[1])
    axes.legend(fontsize=8)


def simple_regret(axes, name, seeds):
    nu, slope = KERNELS[name]
    kernel = rkhs.kernel_of(nu)
    K = kernel(X).to_dense()
    root = torch.linalg.cholesky(K + 1e-9 * torch.eye(len(K)))
    curves = {
        rule: np.mean([sequential(rule, K, root, rkhs.values(kernel, X, s)) for s in seeds], 0)
        for rule in ("MVR", "GP-UCB", "GP-TS", "EI")
    }
    draw(axes, f"Simple regret, {name}", RUNS, curves, slope, ("runs", "mean regret"))
    return curves["MVR"]


def sample_complexity(axes, regrets):
    """Draw the runs after which MVR's mean regret stays within each target."""
    targets, curves = np.array([0.08, 0.04, 0.02, 0.01]), {}
    for name, regret in regrets.items():
        staying = np.maximum.accumulate(regret[::-1])
        curves[name] = np.exp(
            np.interp(np.log(targets), np.log(staying), np.log(RUNS[::-1]), np.nan)
        )
    draw(axes, "Sample complexity of MVR", targets, curves, -2, ("target regret", "runs"))
    first = curves["Matérn-5/2"][0]
    axes.loglog(targets, first * (targets / targets[0]) ** -2.8, "k:", label="for Matérn, -2.80")
    axes.set_xticks(targets, map(str, targets))
    axes.set_xticks([], minor=True)
    axes.legend(fontsize=8)


def uniform_error(axes, seeds):
    kernel, curves = rkhs.kernel_of(2.5), {"sparse, m = 12 n^(2/7)": [], "all points inducing": []}
    order = select_batch(rkhs.prior(kernel), X, int(SIZES[-1]))
    spread = select_batch(rkhs.prior(kernel), X, len(X), unique=True)
    for n in SIZES:
        for errors, m in zip(curves.values(), (round(12 * n ** (2 / 7)), len(X)), strict=True):
            each = []
            for seed in seeds:
                truth = rkhs.values(kernel, X, seed)
                gp = rkhs.model(kernel, X[order[:n]], rkhs.measure(truth, order[:n]), X[spread[:m]])
                each.append(float((gp.posterior(X).mean[:, 0] - truth).abs().max()))
            errors.append(np.mean(each))
    curves = {name: np.array(errors) for name, errors in curves.items()}
    draw(axes, "Uniform error, Matérn-5/2", SIZES, curves, -2.5 / 7, ("runs", "largest error"))


def cumulative_regret(regret_axes, time_axes, seeds):
    kernel, regrets, times = rkhs.kernel_of(2.5), {}, {}
    rivals = {
        "S-BPE, published": sbpe("published"),
        "S-BPE, tight": sbpe("tight"),
        "exact BPE": exact_bpe,
    }
    for name, run in rivals.items():
        results = [
            [
                timed(lambda s=s, n=n, run=run: run(kernel, rkhs.values(kernel, X, s), int(n)))
                for s in seeds
            ]
            for n in BUDGETS
        ]
        times[name], regrets[name] = np.mean(results, 1).T
    draw(
        regret_axes,
        "Cumulative regret, Matérn-5/2",
        BUDGETS,
        regrets,
        4.5 / 7,
        ("budget", "regret"),
    )
    draw(time_axes, "Run time", BUDGETS, times, 1, ("budget", "seconds"))


@torch.no_grad()
def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="the picture to write")
    parser.add_argument("--functions", type=int, default=30)
    args = parser.parse_args()
    seeds, few = range(args.functions), range(max(1, args.functions // 6))
    figure, panels = plt.subplots(2, 3, figsize=(13, 7.5), layout="constrained")
    header("Quantity", "Method", "Last value", "Fitted slope", "Predicted slope")
    regrets = {name: simple_regret(panels[0, i], name, seeds) for i, name in enumerate(KERNELS)}
    sample_complexity(panels[0, 2], regrets)
    uniform_error(panels[1, 0], few)
    cumulative_regret(panels[1, 1], panels[1, 2], few)
    figure.savefig(args.out, dpi=90)


if __name__ == "__main__":
    main()
