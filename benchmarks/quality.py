"""Our default against the stored rivals: final regret and cumulative regret.

Regret and bounds are shares of (best - pool mean). A rival gets the better of its recommendations.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from . import problems, stored
from .campaigns import campaign, finals, measure
from .harness import header, mean_and_error, row

FLOOR = 0.001
RIVALS = ["random", "thompson", "qlognei", "baybe", "extra_trees"]
FIRST_RELEASE = "botorch_mvr 0.1.0"


def answers(rivals, columns):
    """Return each rival's regrets under the recommendation that suits it best."""
    return {
        name: runs[runs[columns].mean().idxmin()]
        for name, runs in rivals.groupby("rival")
        if name in (*RIVALS, "baybe_mordred")
    }


def geometric(ratios):
    return f"{np.exp(np.log(ratios).mean()):.2f}×" if ratios.notna().any() else ""


def ratios(ours, rivals):
    """Return our figures over others'; NaN where a rival was not run."""
    theirs, generous = answers(rivals, stored.ANSWERS[:2]), answers(rivals, stored.ANSWERS)
    others = {
        "version 0.1.0's": rivals["measured"][rivals["rival"] == FIRST_RELEASE].mean(),
        "random search's": theirs["random"].mean(),
    }
    result = {}
    others["the best rival's"] = min(map(np.mean, theirs.values()))
    others["the best rival's, if they may name their best reading"] = min(
        map(np.mean, generous.values())
    )
    for name, title in (("extra_trees", "extra trees'"), ("baybe", "BayBE's")):
        others |= {title: theirs[name].mean()} if name in theirs else {}
    if "thompson" in theirs:
        others["Thompson sampling's"] = theirs["thompson"].mean()
        cumulative = rivals.query("rival == 'thompson'")["cumulative"].mean()
        result["Cumulative regret over Thompson sampling's"] = (
            ours["cumulative"].mean() / cumulative
        )
    regret = ours["regret"].mean() + FLOOR
    return {
        f"Regret over {name}": regret / (mean + FLOOR) for name, mean in others.items()
    } | result


def report(results):
    figures, behind, everyone = {}, [], stored.read()
    for kind, names in problems.KINDS.items():
        header(
            kind,
            "Ours",
            "Random",
            "Thompson",
            "qLogNEI",
            "BayBE",
            "Extra trees",
            "Bound true",
            "Median bound",
        )
        for name in names:
            ours, rivals = (t[t["problem"] == name] for t in (results, everyone))
            theirs, figures[name] = answers(rivals, stored.ANSWERS[:2]), ratios(ours, rivals)
            cells = [ours["regret"], *(theirs.get(rival, []) for rival in RIVALS)]
            shown = (mean_and_error(cell) if len(cell) > 1 else "" for cell in cells)
            title = name + "*" * (name in problems.HELD_OUT)
            row(title, *shown, f"{ours['held'].mean():.0%}", f"{ours['bound'].median():.2f}")
            rival = min(theirs.values(), key=np.mean)
            error = np.hypot(ours["regret"].sem(), rival.sem())
            behind += [name] * bool(ours["regret"].mean() - rival.mean() > 2 * error)
    table = pd.DataFrame(figures).T
    header("Measure", *problems.PARTS)
    for name in table:
        row(name, *(geometric(table[name][part]) for part in problems.PARTS.values()))
    print(f"\nOver all problems: {dict(table.apply(geometric))}")
    print(f"Behind the best rival by over two standard errors: {behind}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with the real tables")
    parser.add_argument("out", type=Path, help="a JSON Lines file; a run resumes from it")
    parser.add_argument("--seeds", type=int, default=30)
    args = parser.parse_args()
    jobs = [(*problem, "default", campaign, args.seeds) for problem in problems.SUITE.items()]
    report(finals(measure(args.data, args.out, jobs).query("method == 'default'")))


if __name__ == "__main__":
    main()
