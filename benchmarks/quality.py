"""Our default against the stored rivals: final regret, cumulative regret, and the stop signal.

Regret and bounds are shares of (best - pool mean). A rival gets the better of its recommendations.
"""

import argparse
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import torch

from botorch_mvr import Campaign
from botorch_mvr.loop.modes import Proposal
from botorch_mvr.loop.planner import Planner
from botorch_mvr.numerics.linalg import cholesky

from . import problems, stored
from .harness import header, mean_and_error, row
from .rivals import best_of_each

FLOOR, DRAWN = 0.001, 1500
RIVALS = ["random", "thompson", "qlognei", "baybe"]


def campaign(problem, instance, seed):
    size, truth, rng = problem.batch_size, instance.table.truth, np.random.default_rng([seed, 2])
    lab = Campaign(
        instance.table.candidates, "y", budget=size * problem.rounds, batch_size=size, seed=seed
    )
    span, held, survived = truth.max() - truth.mean(), True, True
    while not lab.done:
        plate = lab.ask()
        lab.tell(plate.assign(y=instance.measure(plate["candidate"].to_numpy(), rng)))
        best = lab.best()
        held &= truth.max() - truth[best.index] <= best.regret_bound
        survived &= truth[lab.loop.survivors()].max() == truth.max()
    return {
        "regret": instance.regret([best.index]),
        "cumulative": instance.regret(lab.loop.ledger.rows),
        "held": held,
        "survived": survived,
        "covered": best.lower <= truth[best.index] <= best.upper,
        "bound": best.regret_bound / span,
    }


def thompson_on_our_model(problem, instance, seed):
    """Replace only the rule: exact joint draws over the candidates with the highest intervals."""
    propose, unique = Planner.propose, instance.exact

    def draw(mode, runs, verdict, request):
        if verdict is None:
            return propose(mode, runs, verdict, request)
        (field,), covariance = verdict.posterior.chunks.items, verdict.surrogate.covariance
        reach = field.ucb(3.0)
        reach[runs.rows] -= 1e9 * unique
        few = np.argsort(-reach)[:DRAWN]
        root = cholesky(covariance.joint(covariance.kernel.embed(field.features[few])))
        draws = torch.tensor(field.mean[few]) + torch.randn(request.q, len(few)).double() @ root.T
        return Proposal.without_forecasts(few[best_of_each(draws, np.empty(0, int), unique)])

    torch.manual_seed(seed)
    with patch.object(Planner, "propose", draw):
        return campaign(problem, instance, seed)


def measure(folder, file, seeds):
    """Run what the file lacks, saving after each problem."""
    results = pd.read_csv(file) if file.exists() else pd.DataFrame(columns=["problem", "method"])
    for method, count in zip((campaign, thompson_on_our_model), seeds, strict=True):
        for name, problem in problems.SUITE.items():
            if (
                count
                and not (
                    (results["problem"] == name) & (results["method"] == method.__name__)
                ).any()
            ):
                numbers = range(stored.FIRST_SEED, stored.FIRST_SEED + count)
                new = pd.DataFrame(method(problem, problem.instance(folder, s), s) for s in numbers)
                results = pd.concat([results, new.assign(problem=name, method=method.__name__)])
                results.to_csv(file, index=False)
    return pd.read_csv(file)


def answers(rivals, columns):
    """Return each rival's regrets under the recommendation that suits it best."""
    return {
        name: runs[runs[columns].mean().idxmin()]
        for name, runs in rivals.groupby("rival")
        if name in RIVALS
    }


def report(results):
    header(
        "Problem",
        "Ours",
        "Random",
        "Thompson",
        "qLogNEI",
        "BayBE",
        "Thompson, our model",
        "Bound true",
        "Median bound",
    )
    figures = {}
    for name, runs in results.groupby("problem", sort=False):
        ours, ablated = (runs[runs["method"] == m] for m in ("campaign", "thompson_on_our_model"))
        rivals = stored.read().query("problem == @name")
        theirs, regret = answers(rivals, stored.ANSWERS[:2]), ours["regret"].mean() + FLOOR
        cells = [ours["regret"], *(theirs.get(rival, []) for rival in RIVALS), ablated["regret"]]
        shown = (mean_and_error(cell) if len(cell) > 1 else "" for cell in cells)
        row(name, *shown, f"{ours['held'].mean():.0%}", f"{ours['bound'].median():.2f}")
        thompson, generous = theirs["thompson"], answers(rivals, stored.ANSWERS)
        figures[name] = {
            "Regret over the best rival's": regret / (min(map(np.mean, theirs.values())) + FLOOR),
            "The same if rivals may name their best reading": regret
            / (min(map(np.mean, generous.values())) + FLOOR),
            "Regret over Thompson sampling's": regret / (thompson.mean() + FLOOR),
            "Regret over that of Thompson sampling on our model": regret
            / (ablated["regret"].mean() + FLOOR),
            "Cumulative regret over Thompson sampling's": ours["cumulative"].mean()
            / rivals.query("rival == 'thompson'")["cumulative"].mean(),
            "errors behind": (ours["regret"].mean() - thompson.mean())
            / max(np.hypot(ours["regret"].sem(), thompson.sem()), 1e-9),
            "Bound true after every round": ours["held"].mean(),
            "The best survived every round": ours["survived"].mean(),
            "Final interval true": ours["covered"].mean(),
            "Problems with a median final bound under 0.5": float(ours["bound"].median() < 0.5),
        }
    table = pd.DataFrame(figures).T
    parts = (
        table,
        table[table.index.isin(problems.TUNED)],
        table[table.index.isin(problems.HELD_OUT)],
    )
    header("Measure", "All", "Tuned on", "Held out")
    for name in table.columns[:5]:
        row(name, *(f"{np.exp(np.log(part[name]).mean()):.2f}×" for part in parts))
    for name in table.columns[6:]:
        row(name, *(f"{part[name].mean():.1%}" for part in parts))
    header("Behind Thompson sampling", "Regret over its", "Standard errors")
    for name, behind in table[table.iloc[:, 2] > 1].iterrows():
        row(name, f"{behind.iloc[2]:.2f}×", f"{behind['errors behind']:.1f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with the real tables")
    parser.add_argument(
        "out", type=Path, help="a CSV file for our campaigns; a run resumes from it"
    )
    parser.add_argument(
        "--seeds", type=int, nargs=2, default=[30, 10], metavar=("OURS", "ABLATION")
    )
    args = parser.parse_args()
    report(measure(args.data, args.out, args.seeds))


if __name__ == "__main__":
    main()
