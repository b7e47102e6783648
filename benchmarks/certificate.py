"""Median certified regret after one round on a 40 x 40 grid, published and ours."""

import argparse

import numpy as np

from botorch_mvr import SBPE, Assumptions, confidence_bounds, select_batch

from . import rkhs
from .harness import header, row

X = rkhs.grid(40)


def published(kernel, truth, rows):
    stated = Assumptions(kernel, rkhs.NORM, rkhs.NOISE, widths="published")
    lower, upper = confidence_bounds(
        rkhs.model(kernel, X[rows], rkhs.measure(truth, rows)), X, stated
    )
    return float(upper.max() - lower[(lower + upper).argmax()])


def ours(kernel, truth, runs, seed):
    stated = Assumptions(kernel, rkhs.NORM, rkhs.NOISE)
    loop = SBPE(X, budget=runs, rounds=1, seed=seed, assumptions=stated)
    batch = loop.ask()
    loop.tell(batch.ids, rkhs.measure(truth, batch.index))
    best = loop.best()
    assert truth.max() - truth[best.index] <= best.regret_bound < np.inf
    return best.regret_bound


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--functions", type=int, default=150)
    seeds = range(parser.parse_args().functions)
    header(
        "Matérn ν", "Runs", "Published, exact", "Ours", "Tighter by", "Ours, a quarter of the runs"
    )
    for nu in (2.5, 1.5, 0.5):
        kernel = rkhs.kernel_of(nu)
        for runs in (50, 200, 800):
            rows, bounds = select_batch(rkhs.prior(kernel), X, runs), []
            for seed in seeds:
                truth = rkhs.values(kernel, X, seed)
                bounds.append(
                    [published(kernel, truth, rows)]
                    + [ours(kernel, truth, n, seed) for n in (runs, runs // 4)]
                )
            theirs, same, fewer = np.median(bounds, 0)
            row(nu, runs, f"{theirs:.2f}", f"{same:.2f}", f"{theirs / same:.1f}×", f"{fewer:.2f}")


if __name__ == "__main__":
    main()
