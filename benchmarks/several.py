"""Several outcomes: the front, the best under a limit and what passes, against the stored rivals.

`speed` times one round instead.
"""

import argparse
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from botorch_mvr import Campaign

from . import several_rivals
from .campaigns import KEY, finals, measure
from .harness import header, mean_and_error, row, timed
from .quality import FLOOR, geometric
from .rivals import fitted, unit_cube
from .several_problems import SUITE, TUNED, Problem


def tell(lab, plate, instance, rng):
    readings = instance.measure(plate["candidate"].to_numpy(), rng)
    lab.tell(plate.assign(**dict(zip(lab.measured, readings.T, strict=True))))


def true_regret(truth, best, front):
    """Return what the bound is about: the most by which a passing candidate beats the front."""
    rivals = truth.utilities(truth.values[truth.passes(truth.values)])
    ours = truth.utilities(truth.values[front if best.scales else [best.index]])
    return np.min([((rivals - one) / (best.scales or 1)).max(1) for one in ours], 0).max()


def campaign(problem, instance, seed, rounds=4):
    truth, rng, records = instance.truth, np.random.default_rng([seed, 2]), []
    budget = problem.batch_size * problem.rounds
    lab = Campaign(
        instance.candidates, truth.aims.outcomes, budget=budget, rounds=rounds, seed=seed
    )
    while not lab.done:
        plate = lab.ask()
        if records:
            records[-1]["chance"] = lab.loop.past[-1].chance
        tell(lab, plate, instance, rng)
        best, front = lab.best(), lab.front()["candidate"].to_numpy()
        answers = {"front": front, "limit": np.array([best.index])}
        answer = (
            answers[problem.task] if truth.aims.goals else lab.passing()["candidate"].to_numpy()
        )
        records.append(
            {
                "round": len(records) + 1,
                "missed": 1 - truth.share(answer),
                "regret": true_regret(truth, best, front) if truth.aims.goals else 0.0,
                "bound": best.regret_bound,
                "survived": True,
                "stated": 1 - best.probability,
                "broken": not truth.passes(truth.values[[best.index]])[0],
            }
        )
    return records


def plain_mvr(problem, instance, seed):
    return campaign(problem, instance, seed, rounds=1)


def penalised(problem, instance, seed):
    """Run our loop on the first outcome, less a step and a slope wherever the limit is broken."""
    truth, rng = instance.truth, np.random.default_rng([seed, 2])
    spread, limit = truth.values.std(0), truth.aims.limited[0].at_least
    lab = Campaign(instance.candidates, "y", budget=4 * problem.batch_size, seed=seed)
    while not lab.done:
        plate = lab.ask()
        goal, other = instance.measure(plate["candidate"].to_numpy(), rng).T
        short = (limit - other).clip(0) / spread[1]
        lab.tell(plate.assign(y=goal - spread[0] * (short > 0) * (1 + 2 * short)))
    missed = 1 - truth.share(np.array([lab.best().index]))
    return [{"round": 4, "missed": missed, "regret": 0.0, "bound": 0.0, "survived": True}]


OURS = {"front": [campaign], "limit": [campaign, penalised], "passing": [campaign, plain_mvr]}


def report(rounds):
    last, stored = finals(rounds), pd.read_json(several_rivals.FILE, lines=True)
    for task, methods in OURS.items():
        rivals = [
            *several_rivals.RIVALS.get(task, ()),
            *(method.__name__ for method in methods[1:]),
        ]
        header(f"Missed: {task}", "Ours", *rivals)
        ratios = {}
        for name in (name for name in SUITE if name.startswith(task)):
            cells = dict(list(last[last["problem"] == name].groupby("method")["missed"]))
            for rival, runs in stored[stored["problem"] == name].groupby("method"):
                cells[rival] = runs[runs[["reading", "mean"]].mean().idxmin()]
            row(name.split()[1], *(mean_and_error(cells[each]) for each in ("campaign", *rivals)))
            means = pd.Series({each: cells[each].mean() + FLOOR for each in rivals})
            if len(rivals) > 1:
                means["the best of them"] = means.min()
            ratios[name.split()[1]] = (cells["campaign"].mean() + FLOOR) / means
        ratios = pd.DataFrame(ratios).T
        tuned = ratios.index.isin(TUNED)
        header("Ours over", "All", "Tuned on", "Held out")
        for rival, each in ratios.items():
            row(rival, *map(geometric, (each, each[tuned], each[~tuned])))
    truthfulness(rounds[rounds["method"] == "campaign"])


def truthfulness(rounds):
    rounds = rounds.assign(task=rounds["problem"].str.split().str[0])
    held = finals(rounds).query("task != 'passing'").groupby(["task", "problem"])["held"].mean()
    header("Task", "Bound true after every round", "On the worst problem")
    for task, each in held.groupby("task"):
        row(task, f"{each.mean():.1%}", f"{each.min():.0%}")
    limited = rounds[rounds["task"] != "front"]
    header("Stated risk of breaking a limit", "Recommendations", "Mean risk", "Broken")
    for risk, part in limited.groupby(pd.cut(limited["stated"], [-1, 0.02, 0.1, 0.2, 0.5, 1])):
        row(
            f"up to {risk.right:g}",
            len(part),
            *(f"{part[c].mean():.3f}" for c in ("stated", "broken")),
        )
    came = rounds["missed"] - rounds.groupby(KEY)["missed"].shift(-1) > 1e-12
    told = rounds.assign(came=came).query("task != 'passing'").dropna(subset="chance")
    told = told[~told["problem"].str.split().str[1].isin(TUNED)]
    header("Outlook, held out", "Chance given", "Rounds", "Mean chance", "Came true")
    for (task, fifth), part in told.groupby(["task", (5 * told["chance"]).clip(upper=4) // 1]):
        means = (f"{part[c].mean():.2f}" for c in ("chance", "came"))
        row(task, f"{fifth / 5:.1f} to {fifth / 5 + 0.2:.1f}", len(part), *means)


def speed(folder):
    """Time the second round of 96, fits included, beside Thompson sampling, the quickest rival."""
    warnings.simplefilter("ignore")
    header("Table", "Candidates", "Ours", "Thompson, stock paths", "Thompson, our paths")
    for shown, name in enumerate(("minerva_i", "minerva_i", "parb")):
        instance = Problem(name, 96).instance(folder, 0)
        lab = Campaign(instance.candidates, instance.truth.aims.outcomes, budget=384)
        plate, X = lab.ask(), unit_cube(instance)
        rows = plate["candidate"].to_numpy().copy()
        ours = timed(lambda: (tell(lab, plate, instance, np.random.default_rng(0)), lab.ask()))[0]  # noqa: B023
        theirs = [timed(partial(_thompson, X, rows, instance.truth, s))[0] for s in (True, False)]
        if shown:  # The first only warms up.
            row(
                name,
                f"{len(X):,}",
                f"{ours:.2f} s",
                *(f"{t:.1f} s, {t / ours:.0f}×" for t in theirs),
            )


def _thompson(X, rows, truth, stock):
    models = [fitted(X[rows], y) for y in truth.values[rows].T]
    with torch.no_grad():
        return several_rivals.thompson(models, X, rows, 96, True, truth, stock)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with the real tables")
    parser.add_argument(
        "out", type=Path, help='a JSON Lines file that a run resumes from, or "speed"'
    )
    parser.add_argument("--seeds", type=int, default=10)
    args = parser.parse_args()
    if args.out.name == "speed":
        return speed(args.data)
    jobs = [
        (name, problem, method.__name__, method, args.seeds)
        for name, problem in SUITE.items()
        for method in OURS[problem.task]
    ]
    return report(measure(args.data, args.out, jobs))


if __name__ == "__main__":
    main()
