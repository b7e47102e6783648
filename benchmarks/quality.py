"""Our default against the stored rivals: final regret and cumulative regret.

Regret and bounds are shares of (best - pool mean). A rival gets the better of its recommendations.
"""

import argparse
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import torch

from botorch_mvr.loop.modes import Proposal
from botorch_mvr.loop.planner import Planner
from botorch_mvr.numerics.linalg import cholesky

from . import problems, stored
from .campaigns import campaign, finals, measure
from .harness import header, mean_and_error, row
from .rivals import best_of_each

FLOOR, DRAWN = 0.001, 1500
RIVALS = ["random", "thompson", "qlognei", "baybe"]
FIRST_RELEASE = "botorch_mvr 0.1.0"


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


def answers(rivals, columns):
    """Return each rival's regrets under the recommendation that suits it best."""
    return {
        name: runs[runs[columns].mean().idxmin()]
        for name, runs in rivals.groupby("rival")
        if name in RIVALS
    }


def geometric(ratios):
    return f"{np.exp(np.log(ratios).mean()):.2f}×" if ratios.notna().any() else ""


def report(results):
    figures, everyone = {}, stored.read()
    for kind, names in problems.KINDS.items():
        header(
            kind, "Ours", "0.1.0", "Random", "Thompson", "qLogNEI", "BayBE", "Thompson, our model"
        )
        for name in names:
            runs, rivals = (t[t["problem"] == name] for t in (results, everyone))
            ours, ablated = (runs[runs["method"] == m] for m in ("default", "thompson"))
            theirs, generous = answers(rivals, stored.ANSWERS[:2]), answers(rivals, stored.ANSWERS)
            first = rivals["measured"][rivals["rival"] == FIRST_RELEASE]
            cells = [ours["regret"], first, *(theirs.get(r, []) for r in RIVALS), ablated["regret"]]
            row(name, *(mean_and_error(cell) if len(cell) > 1 else "" for cell in cells))
            others = {
                "Regret over the best rival's": min(map(np.mean, theirs.values())),
                "The same if rivals may name their best reading": min(
                    map(np.mean, generous.values())
                ),
                "Regret over Thompson sampling's": theirs.get("thompson", pd.Series()).mean(),
                "Regret over that of Thompson sampling on our model": ablated["regret"].mean(),
                "Regret over version 0.1.0's": first.mean(),
            }
            figures[name] = (ours["regret"].mean() + FLOOR) / (pd.Series(others) + FLOOR)
            figures[name]["Cumulative regret over Thompson sampling's"] = (
                ours["cumulative"].mean() / rivals.query("rival == 'thompson'")["cumulative"].mean()
            )
            rival = min(theirs.values(), key=np.mean)
            error = max(np.hypot(ours["regret"].sem(), rival.sem()), 1e-9)
            figures[name]["behind"] = (ours["regret"].mean() - rival.mean()) / error
    table = pd.DataFrame(figures).T
    header("Measure", *problems.PARTS)
    for name in table.columns[:-1]:
        row(name, *(geometric(table[name][part]) for part in problems.PARTS.values()))
    header("Behind the best rival", "Regret over its", "Standard errors")
    for name, behind in table[table["behind"] > 1].iterrows():
        row(name, f"{behind.iloc[0]:.2f}×", f"{behind['behind']:.1f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with the real tables")
    parser.add_argument("out", type=Path, help="a JSON Lines file; a run resumes from it")
    parser.add_argument(
        "--seeds", type=int, nargs=2, default=[30, 10], metavar=("OURS", "ABLATION")
    )
    args = parser.parse_args()
    methods = zip(
        ("default", "thompson"), (campaign, thompson_on_our_model), args.seeds, strict=True
    )
    jobs = [(*problem, *method) for method in methods for problem in problems.SUITE.items()]
    report(finals(measure(args.data, args.out, jobs)))


if __name__ == "__main__":
    main()
