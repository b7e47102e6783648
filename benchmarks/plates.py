"""Shared factors: our choice of a plate's values, against the first picks' and no constraint."""

import argparse
import contextlib
import itertools
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

from botorch_mvr import Campaign, Plate, Range
from botorch_mvr.loop.planner import Planner

from . import problems, several_problems, stored
from .campaigns import measure
from .harness import header, mean_and_error, median_time, row
from .quality import FLOOR, geometric

# A problem, and its shared factor.
SUITE = {
    "buchwald_hartwig": (problems.Problem("buchwald_hartwig", 24, 4), "base"),
    "minerva_i": (problems.Problem("minerva_i", 24, 4, 0.1), "temperature"),
    "minerva_i, front": (several_problems.Problem("minerva_i", 24, 0.1), "temperature"),
    "minerva_ii, front": (several_problems.Problem("minerva_ii", 24, 0.1), "temperature"),
}


def first_picks(planner, runs, verdict, request, limits):
    """Take the values of the unconstrained rule's first picks."""
    X = planner._space.X[planner.propose(runs, verdict, request).rows]
    return {column: pd.unique(X[:, column])[:most] for column, most in limits.items()}


def played(name, most, naive, problem, instance, seed):
    several, rng = isinstance(problem, several_problems.Problem), np.random.default_rng([seed, 2])
    table, target = (instance, instance.truth.aims.outcomes) if several else (instance.table, "y")
    plate = Plate(problem.batch_size, shared={name: most} if most else {})
    lab = Campaign(table.candidates, target, budget=4 * problem.batch_size, plate=plate, seed=seed)
    with patch.object(Planner, "share", first_picks) if naive else contextlib.nullcontext():
        while not lab.done:
            runs = lab.ask()
            runs[lab.measured] = instance.measure(runs["candidate"].to_numpy(), rng).reshape(
                len(runs), -1
            )
            lab.tell(runs)
    if several:
        return [{"regret": 1 - instance.truth.share(lab.front()["candidate"].to_numpy())}]
    return [{"regret": instance.regret([lab.best().index])}]


def quality(folder, file, seeds, first):
    methods = {"free": (0, False)}
    for most in (1, 2):
        methods |= {f"{most}, ours": (most, False), f"{most}, first picks": (most, True)}
    jobs = [
        (name, problem, label, partial(played, shared, *method), seeds)
        for name, (problem, shared) in SUITE.items()
        for label, method in methods.items()
    ]
    results = measure(folder, file, jobs, first).groupby(["problem", "method"])["regret"]
    header("Values on a plate", *methods)
    for name in SUITE:
        row(name, *(mean_and_error(results.get_group((name, label))) for label in methods))
    means = results.mean().unstack() + FLOOR
    header("Values on a plate", "Ours over the first picks'", "Ours over no constraint")
    for most in (1, 2):
        row(
            most,
            *(
                geometric(means[f"{most}, ours"] / means[other])
                for other in (f"{most}, first picks", "free")
            ),
        )


def speed():
    """Time a first and a second plate of 96, fits included."""
    sizes = {"ligand": 50, "base": 4, "solvent": 10, "catalyst": 4, "cosolvent": 3}
    levels = {name: [f"{name} {i}" for i in range(count)] for name, count in sizes.items()}
    levels["temperature"] = range(40, 121, 20)
    table = pd.DataFrame(itertools.product(*levels.values()), columns=list(levels))
    parts = [f"part {i}" for i in range(12)]
    rules = [f"sum({', '.join(parts)}) == 100", f"nonzero({', '.join(parts)}) <= 4"]
    cases = {
        "120,000 candidates, 2 temperatures": (
            table,
            {"plate": Plate(96, shared={"temperature": 2})},
        ),
        "At most 4 of 12 parts": (dict.fromkeys(parts, Range(0, 100)), {"rules": rules}),
    }
    header("Space", "Set-up and first plate", "Second plate")
    for name, (space, options) in cases.items():

        def both(space=space, options=options):
            def first():
                lab = Campaign(space, "y", budget=384, batch_size=96, **options)
                return lab, lab.ask()

            seconds, (lab, plate) = median_time(first, 1)
            X = lab.encoding.encode(plate)
            lab.tell(plate.assign(y=np.sin(X / X.std(0)).sum(1)))
            return seconds, median_time(lab.ask, 1)[0]

        both()  # Imports.
        row(name, *(f"{seconds:.2f} s" for seconds in np.median([both() for _ in range(3)], 0)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with the real tables")
    parser.add_argument("out", type=Path, help='a JSON Lines file to resume from, or "speed"')
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--first", type=int, default=stored.FIRST_SEED, help="the first seed")
    args = parser.parse_args()
    speed() if args.out.name == "speed" else quality(args.data, args.out, args.seeds, args.first)


if __name__ == "__main__":
    main()
