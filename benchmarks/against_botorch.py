"""One batch, and whole campaigns, against what a BoTorch user would write today."""

import argparse
from pathlib import Path

import numpy as np
import torch
from botorch.acquisition import PosteriorStandardDeviation
from botorch.optim import optimize_acqf_discrete

from botorch_mvr import Campaign, MaxVarianceReduction, select_batch

from . import problems
from .harness import header, median_time, row, timed
from .rivals import fitted, thompson, unit_cube

PLATE, ROUNDS = 96, 4


@torch.no_grad()
def condition_after_each_pick(model, X, q):
    for _ in range(q):
        pick, _ = optimize_acqf_discrete(PosteriorStandardDeviation(model), 1, X)
        model = model.condition_on_observations(pick, model.posterior(pick).mean)


def one_batch(table, q=48):
    X, rows = unit_cube(table), np.random.default_rng(0).permutation(len(table.truth))[:PLATE]
    model = fitted(X[rows], table.truth[rows])
    theirs, _ = median_time(lambda: condition_after_each_pick(model, X, q), 3)
    header(f"{q} picks on Buchwald-Hartwig", "Time", "Speed-up")
    row("`PosteriorStandardDeviation`, conditioning after each pick", f"{theirs:.1f} s", "")
    for name, work in {
        "`select_batch`": lambda: select_batch(model, X, q),
        "`MaxVarianceReduction` in `optimize_acqf_discrete`": lambda: optimize_acqf_discrete(
            MaxVarianceReduction(model), q, X, unique=False
        ),
    }.items():
        ours, _ = median_time(work, 9)
        row(name, f"{1000 * ours:.0f} ms", f"{theirs / ours:.0f}×")


def thompson_campaign(table, seed):
    torch.manual_seed(seed)
    X, rng = unit_cube(table), np.random.default_rng(seed)
    rows = rng.choice(len(X), PLATE, replace=False)
    for _ in range(ROUNDS - 1):
        model = fitted(X[rows], table.truth[rows])
        rows = np.append(rows, thompson(model, X, rows, PLATE, unique=False, stock=True))
    return rows[fitted(X[rows], table.truth[rows]).posterior(X[rows]).mean.argmax()]


def our_campaign(table, seed):
    campaign = Campaign(table.candidates, "y", budget=ROUNDS * PLATE, batch_size=PLATE, seed=seed)
    while not campaign.done:
        plate = campaign.ask()
        campaign.tell(plate.assign(y=table.truth[plate["candidate"]]))
    return campaign.best().index


def whole_campaigns(name, table, seeds):
    theirs, ours = (
        np.median([timed(lambda s=s, run=run: run(table, s))[0] for s in range(seeds)])
        for run in (thompson_campaign, our_campaign)
    )
    row(name, f"{theirs:.1f} s", f"{ours:.2f} s", f"{theirs / ours:.0f}×")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with the real tables")
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    tables = {name: problems.real(args.data, name) for name in ("buchwald_hartwig", "gb1")}
    one_batch(tables["buchwald_hartwig"])
    header(f"{ROUNDS} rounds of {PLATE}", "Thompson sampling", "`Campaign`", "Speed-up")
    for name, table in tables.items():
        whole_campaigns(name, table, args.seeds)


if __name__ == "__main__":
    main()
