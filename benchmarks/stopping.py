"""Whether the stop signal, the outlook and the suspects tell the truth, on clean and messy data.

It reads and extends the file of `quality`.
"""

import argparse
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from botorch_mvr.tables.replay import MeasuredTable
from botorch_mvr.tables.simulated import reaction_screen

from . import faults, problems
from .campaigns import KEY, campaign, finals, measure
from .harness import header, row
from .problems import PARTS, SUITE, Instance
from .quality import FLOOR, geometric

TOLERANCES = (0.02, 0.05, 0.1, 0.2, 0.5)
YIELDS = ("buchwald_hartwig", "buchwald_by_halide", "suzuki_miyaura", "ni_borylation", "amidation")
MESSY = [
    *("buchwald_hartwig_noisy", "suzuki_miyaura", "crossed_barrel", "ni_borylation", "oer_3496"),
    *("oer_4098", "eqfp611", "gut_butyrate", "lipophilicity", "tetr_sites"),
]


@dataclass(frozen=True)
class Made:
    """A simulated pool, in 4 rounds of 24."""

    kind: str
    batch_size: int = 24
    rounds: int = 4

    def instance(self, folder, seed):
        if self.kind == "reaction":
            return Instance(reaction_screen(), 0.0, None, False)
        rng = np.random.default_rng(seed)
        X = rng.random((600, 3))
        bowl = np.square(X - 0.4).sum(1)
        y = {
            "dead": 100 * np.exp(-3 * bowl) * (rng.random(600) < 0.1),
            "log-normal": 10 * rng.lognormal(size=600),
            "cliff": np.where(X[:, 0] > 0.85, -1000, -bowl),
        }[self.kind]
        table = MeasuredTable(pd.DataFrame(X).add_prefix("x").assign(y=y), "y")
        return Instance(table, 0.0, None, False)


CASES = {
    "90% of a smooth pool is dead": (Made("dead"), faults.clean),
    "Log-normal values without structure": (Made("log-normal"), faults.clean),
    "A bowl with a penalty of 1,000 on one side": (Made("cliff", rounds=3), faults.clean),
    "A reaction, clean": (Made("reaction"), faults.clean),
    "One reading ten times too large": (Made("reaction"), faults.one_slip),
    "The last plate in fractions": (Made("reaction"), faults.fractions),
    "A first plate of zeros": (Made("reaction"), faults.first_plate_dead),
    "Each plate 6 lower": (Made("reaction"), faults.falling),
    "One plate 10% high": (Made("reaction"), faults.one_plate_high),
    "Limits at both ends": (Made("reaction"), faults.limits),
}


def jobs(seeds):
    for name, problem in SUITE.items():
        yield name, problem, "default", campaign, seeds
    for name, (problem, fault) in CASES.items():
        yield name, problem, "case", partial(campaign, fault=fault), seeds
    for name in YIELDS:
        problem = replace(SUITE[name], batch_size=96, rounds=4)
        yield name, problem, "range", partial(campaign, possible=(0, 100)), seeds
    for name in MESSY:
        for label, fault in faults.FAULTS.items():
            yield name, SUITE[name], label, partial(campaign, fault=fault), seeds


def early_stops(rounds):
    """Return how often some tolerance would have ended a campaign early, and how often wrongly."""
    early, stops, wrong = rounds[rounds["chance"].notna()], 0, 0
    for tolerance in TOLERANCES:
        first = early[early["bound"] <= tolerance].groupby(KEY).head(1)
        stops, wrong = stops + len(first), wrong + (first["regret"] > tolerance).sum()
    return f"{wrong} of {stops:,}"


def bounds(rounds):
    last = finals(rounds)
    each = last.groupby("problem").agg(held=("held", "mean"), bound=("bound", "median"))
    measures = {
        "Bound true after every round": lambda p, t, _: f"{t['held'].mean():.1%}",
        "The same on the worst problem": lambda p, *_: (
            f"{p['held'].min():.0%}, {p['held'].idxmin()}"
        ),
        "Wrong early stops": lambda p, t, r: early_stops(r),
        "Median final bound under 0.5": lambda p, *_: f"{(p['bound'] < 0.5).sum()} of {len(p)}",
        "The best survived every round": lambda p, t, _: f"{t['survived'].mean():.1%}",
        "The recommendation's final interval true": lambda p, t, _: f"{t['covered'].mean():.1%}",
        "All candidates' final intervals true": lambda p, t, _: f"{t['coverage'].mean():.1%}",
        "Readings named as suspects": lambda p, t, _: f"{t['named'].sum() / t['runs'].sum():.3%}",
        "Campaigns said to have plate effects": lambda p, t, _: f"{t['shifted'].mean():.1%}",
    }
    header("Measure", *PARTS)
    for name, figure in measures.items():
        parts = (
            (each.loc[part], *(t[t["problem"].isin(part)] for t in (last, rounds)))
            for part in PARTS.values()
        )
        row(name, *(figure(*part) for part in parts))


def outlook(rounds):
    """Judge it on the tables held out, against the rate for that round's number on the others."""
    gained = rounds["regret"] - rounds.groupby(KEY)["regret"].shift(-1)
    rounds = rounds.assign(came=gained > 1e-12, gained=gained.clip(0))[rounds["chance"].notna()]
    tuned, held = (rounds[rounds["problem"].isin(part)] for part in list(PARTS.values())[:2])
    header("Chance given", "Rounds", "Mean chance", "Came true", "Gain expected", "Gain")
    for fifth, part in held.groupby((5 * held["chance"]).clip(upper=4).astype(int)):
        means = part[["chance", "came", "gain", "gained"]].mean()
        row(f"{fifth / 5:.1f} to {fifth / 5 + 0.2:.1f}", len(part), *(f"{m:.3f}" for m in means))
    by_number = held["round"].map(tuned.groupby("round")["came"].mean())
    ours, plain = (np.mean((chance - held["came"]) ** 2) for chance in (held["chance"], by_number))
    print(f"\nBrier score: {ours:.3f}; from the round's number alone: {plain:.3f}.")


def cases(rounds):
    header("Case", "Bound true", "Wrong early stops", "Median bound", "Regret", "Named", "Plates")
    for name, last in finals(rounds).groupby("problem", sort=False):
        row(
            name,
            f"{last['held'].mean():.0%}",
            early_stops(rounds[rounds["problem"] == name]),
            f"{last['bound'].median():.2g}",
            f"{last['regret'].mean():.3f}",
            f"{last['named'].mean():.1f}",
            f"{last['shifted'].mean():.0%}",
        )


def ranges(rounds):
    header("Table", "Bound true", "Median bound, in points")
    for name, last in finals(rounds).groupby("problem", sort=False):
        row(name, f"{last['held'].mean():.0%}", f"{(last['bound'] * last['span']).median():.1f}")


def messy(rounds):
    last = finals(rounds[rounds["problem"].isin(MESSY)])
    regret = last.pivot_table("regret", "problem", "method") + FLOOR
    tuned = regret.index.isin(problems.TUNED)
    header("Fault", "Regret over clean", "Tuned on", "Held out", "Bound true")
    for fault in faults.FAULTS:
        ratio, held = regret[fault] / regret["default"], last["held"][last["method"] == fault]
        row(fault, *map(geometric, (ratio, ratio[tuned], ratio[~tuned])), f"{held.mean():.1%}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with the real tables")
    parser.add_argument("out", type=Path, help="a JSON Lines file; a run resumes from it")
    parser.add_argument("--seeds", type=int, default=30)
    args = parser.parse_args()
    rounds = measure(args.data, args.out, jobs(args.seeds))
    by_method = dict(list(rounds.groupby("method")))
    bounds(by_method["default"])
    outlook(by_method["default"])
    cases(by_method["case"])
    ranges(by_method["range"])
    messy(rounds)


if __name__ == "__main__":
    main()
