"""What descriptors, amino acids and related campaigns gain, and what useless ones cost."""

import argparse
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd

from botorch_mvr import Campaign
from botorch_mvr.tables.replay import MeasuredTable

from . import problems, stored
from .campaigns import finals, measure
from .harness import header, mean_and_error, row
from .quality import FLOOR, answers, geometric

# The file, the column that tells tasks apart or else the outcomes' prefix, and the size of a round.
FAMILIES = {
    "amidation": ("amidation.csv", "nucleophile", 4),
    "ni_borylation": ("ni_borylation.csv", "electrophile", 3),
    "buchwald_by_halide": ("buchwald_by_halide.csv", "substrate", 6),
    "nanomole_cn": ("nanomole_cn.csv", "electrophile", 6),
    "h3n2_site_b": ("h3n2_site_b.csv", None, 8),
    "splice_sites": ("splice_sites.csv.gz", None, 16),
}
PROTEINS = {
    "gb1": problems.Problem("gb1", 96, 5),
    "phoq": problems.Problem("phoq", 96, 3),
    "trpb3i": problems.Problem("trpb3i", 24, 4),
}


def played(problem, instance, seed, descriptors=None, related=None):
    """Return the last round's record, as `campaigns.campaign` would."""
    table, rng = instance.table, np.random.default_rng([seed, 2])
    size, truth = problem.batch_size, table.truth
    lab = Campaign(
        table.candidates,
        "y",
        budget=size * problem.rounds,
        batch_size=size,
        seed=seed,
        descriptors=descriptors,
    )
    if related is not None:
        lab.learn_from(related, by="task")
    rounds = []
    while not lab.done:
        plate = lab.ask()
        lab.tell(plate.assign(y=instance.measure(plate["candidate"].to_numpy(), rng)))
        best = lab.best()
        rounds.append(
            {
                "regret": instance.regret([best.index]),
                "bound": best.regret_bound / (truth.max() - truth.mean()),
                "survived": truth[lab.loop.survivors()].max() == truth.max(),
                "highest": truth[lab.loop.ledger.rows].max() / truth.max(),
            }
        )
    return rounds


def undescribed(problem, instance, seed):
    levels = instance.table.candidates.select_dtypes(exclude="number")
    return played(problem, instance, seed, dict.fromkeys(levels))


def described(folder, problem, instance, seed, shuffled=False):
    rng = np.random.default_rng(seed)
    known = problems.structures(folder, problem.source)
    if shuffled:
        known = {name: each.set_axis(rng.permutation(each.index)) for name, each in known.items()}
    return played(problem, instance, seed, known)


@cache
def family(folder, name):
    """Return the factors, task and y of every result."""
    file, by, _ = FAMILIES[name]
    table = pd.read_csv(folder / file, keep_default_na=False)
    if by:
        return table.rename(columns={by: "task", table.columns[-1]: "y"})
    return table.melt([c for c in table if c.startswith("pos")], var_name="task", value_name="y")


class Family:
    """A `Problem` of 3 rounds whose seeds take the tasks in turn."""

    rounds = 3

    def __init__(self, name):
        self.name, self.batch_size = name, FAMILIES[name][2]

    def split(self, folder, seed):
        table = family(folder, self.name)
        tasks = table["task"].unique()
        own = table["task"] == tasks[seed % len(tasks)]
        return table[own].drop(columns="task"), table[~own]

    def instance(self, folder, seed):
        return problems.Instance(MeasuredTable(self.split(folder, seed)[0], "y"), 0.0, None, False)


def unrelated(others, rng):
    """Relabel each factor's levels in each task: as much structure, but none of it ours."""
    parts = []
    for _, task in others.groupby("task"):
        for name in task.columns.drop(["task", "y"]):
            levels = task[name].unique()
            task[name] = task[name].map(dict(zip(levels, rng.permutation(levels), strict=True)))
        parts.append(task)
    return pd.concat(parts)


KINDS = {
    "cold": lambda others, rng: None,
    "related": lambda others, rng: others,
    "a third of each": lambda others, rng: others.groupby("task").sample(
        frac=1 / 3, random_state=rng
    ),
    "unrelated": unrelated,
    "inverted": lambda others, rng: others.assign(y=-others["y"]),
}


def guided(folder, kind, problem, instance, seed):
    related = KINDS[kind](problem.split(folder, seed)[1], np.random.default_rng(seed))
    return played(problem, instance, seed, related=related)


def table(results, title, rivals=None):
    """Print the regret of each method, and its ratio to the first's."""
    methods, means = results["method"].unique(), {}
    header(title, *methods, *["BayBE, Mordred"] * (rivals is not None))
    for name, runs in results.groupby("problem", sort=False):
        each = {method: own["regret"] for method, own in runs.groupby("method", sort=False)}
        if rivals is not None:
            each["rival"] = answers(rivals[rivals["problem"] == name], stored.ANSWERS[:2]).get(
                "baybe_mordred", []
            )
        row(name, *(mean_and_error(cell) if len(cell) else "" for cell in each.values()))
        means[name] = {method: pd.Series(cell).mean() + FLOOR for method, cell in each.items()}
    means = pd.DataFrame(means).T
    row("Over the first column", *(geometric(means[each] / means[methods[0]]) for each in means))
    row(
        "Bound true",
        *(f"{results['held'][results['method'] == each].mean():.0%}" for each in methods),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with the real tables")
    parser.add_argument("out", type=Path, help="a JSON Lines file; a run resumes from it")
    parser.add_argument("part", choices=["descriptors", "proteins", "related"])
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--first", type=int, default=stored.FIRST_SEED, help="the first seed")
    args = parser.parse_args()
    folder, molecules = args.data, partial(described, args.data)
    suite, methods = {
        "descriptors": (
            problems.DESCRIBED,
            {
                "names alone": undescribed,
                "molecules": molecules,
                "shuffled": partial(molecules, shuffled=True),
            },
        ),
        "proteins": (PROTEINS, {"names alone": undescribed, "amino acids": played}),
        "related": (
            {name: Family(name) for name in FAMILIES},
            {k: partial(guided, folder, k) for k in KINDS},
        ),
    }[args.part]
    jobs = [
        (*problem, *method, args.seeds) for problem in suite.items() for method in methods.items()
    ]
    results = finals(measure(folder, args.out, jobs, args.first))
    table(results, "Table", stored.read() if args.part == "descriptors" else None)
    if args.part == "proteins":
        for method, runs in results[results["problem"] == "gb1"].groupby("method"):
            print(f"GB1, highest run over the table's, {method}: {mean_and_error(runs['highest'])}")


if __name__ == "__main__":
    main()
