"""Noisy boxes and a mixed space through Ax's client, 4 rounds of 24: its default against ours.

Regret is (best - chosen) / (best - mean). Ax's campaigns are stored as they end.
"""

import argparse
import logging
import warnings

import numpy as np
import torch
from ax.api.client import Client
from ax.api.configs import ChoiceParameterConfig, RangeParameterConfig
from ax.utils.common.logger import set_ax_logger_levels
from botorch import test_functions as tf

from botorch_mvr.ax import mvr_strategy, sbpe_strategy

from . import stored
from .harness import header, mean_and_error, row, timed
from .problems import moved

PLATE, ROUNDS, NOISE = 24, 4, 0.2
SHIFTS = {"p": (0.0, 0.0), "q": (0.15, 0.4), "r": (-0.2, 0.8), "s": (0.3, 1.2)}


class Box:
    def __init__(self, function):
        self._function, self.best = function, -function.optimal_value
        ends = function.bounds.T.tolist()
        self.parameters = [
            RangeParameterConfig(f"x{i}", tuple(e), "float") for i, e in enumerate(ends)
        ]

    def __call__(self, p):
        X = torch.tensor([[p[c.name] for c in self.parameters]], dtype=torch.float64)
        return -float(self._function._evaluate_true(X))


class Mixed:
    """Hartmann-3 in a float, a log-scale float and an integer; a choice moves and lowers it."""

    best = 3.8628
    parameters = (
        RangeParameterConfig("x", (0.0, 1.0), "float"),
        RangeParameterConfig("rate", (1e-4, 1.0), "float", scaling="log"),
        RangeParameterConfig("n", (0, 20), "int"),
        ChoiceParameterConfig("kind", list(SHIFTS), "str", is_ordered=False),
    )

    def __call__(self, p):
        shift, loss = SHIFTS[p["kind"]]
        X = torch.tensor([[p["x"], 1 + np.log10(p["rate"]) / 4 + shift, p["n"] / 20]])
        return -float(tf.Hartmann(3)._evaluate_true(X.double())) - loss


SPACES = {
    "hartmann6_box": Box(tf.Hartmann(6)),
    "ackley5_box": Box(moved(tf.Ackley, 5, -5, 10)),
    "styblinski_tang4_box": Box(tf.StyblinskiTang(4)),
    "mixed": Mixed(),
}


def client_for(space, seed, strategy=None):
    client = Client(random_seed=seed)
    client.configure_experiment(list(space.parameters))
    client.configure_optimization("y")
    if strategy is None:  # Otherwise a first call would return only 5 trials.
        client.configure_generation_strategy(
            initialization_budget=PLATE, initialization_random_seed=seed
        )
    else:
        client.set_generation_strategy(strategy)
    return client


def random_values(space, count=2000):
    rng = np.random.default_rng(0)

    def draw(c):
        if isinstance(c, ChoiceParameterConfig):
            return rng.choice(c.values)
        return np.exp(rng.uniform(*np.log(c.bounds))) if c.scaling else rng.uniform(*c.bounds)

    return np.array([space({c.name: draw(c) for c in space.parameters}) for _ in range(count)])


def play(client, space, count, noise, rng):
    seconds, trials = 0.0, {}
    while len(trials) < count:  # Ax returns one trial from the call in which it changes nodes.
        took, more = timed(lambda: client.get_next_trials(count - len(trials)))  # noqa: B023
        seconds, trials = seconds + took, trials | more
    for index, p in trials.items():
        client.complete_trial(index, {"y": space(p) + noise * rng.normal()})
    return seconds, [space(p) for p in trials.values()]


def campaign(space, typical, seed, ours):
    """Return the cumulative regret, the final one, and the time of all calls for trials."""
    strategy = sbpe_strategy(budget=PLATE * ROUNDS, batch_size=PLATE, seed=seed) if ours else None
    client, rng = client_for(space, seed, strategy), np.random.default_rng(seed)
    times, values = zip(
        *(play(client, space, PLATE, NOISE * typical.std(), rng) for _ in range(ROUNDS)),
        strict=True,
    )
    if not ours:  # Its best point would come from a model that has not seen the last round.
        client.get_next_trials(1)
    found = np.mean(values), space(client.get_best_parameterization()[0])
    return *((space.best - value) / (space.best - typical.mean()) for value in found), sum(times)


def regret(seeds, rival_seeds):
    header("Space", "Ax's default", "Seeds", "`sbpe_strategy`", "Seeds")
    typical = {name: random_values(space) for name, space in SPACES.items()}
    for seed in range(stored.FIRST_SEED, stored.FIRST_SEED + rival_seeds):
        for name, space in SPACES.items():
            for rival in stored.missing(name, ["ax"], seed):
                cumulative, final, seconds = campaign(space, typical[name], seed, False)
                stored.add(name, rival, seed, cumulative, final, final, np.nan, seconds)
    for name, space in SPACES.items() if seeds else ():
        theirs = stored.read().query("problem == @name")["measured"]
        ours = [
            campaign(space, typical[name], stored.FIRST_SEED + s, True)[1] for s in range(seeds)
        ]
        row(name, mean_and_error(theirs), len(theirs), mean_and_error(ours), seeds)


def speed(names, counts):
    """Time one call for trials after 24 results."""
    header("Space", "Trials", "Ax's default", "`sbpe_strategy`", "`mvr_strategy`")
    for name in names:
        space, noise = SPACES[name], NOISE * random_values(SPACES[name]).std()
        for count in counts:
            times = []
            for strategy in (
                None,
                sbpe_strategy(budget=3 * count, batch_size=count),
                mvr_strategy(),
            ):
                client, rng = client_for(space, 0, strategy), np.random.default_rng(0)
                for p in client_for(space, 0).get_next_trials(PLATE).values():
                    client.complete_trial(
                        client.attach_trial(p), {"y": space(p) + noise * rng.normal()}
                    )
                times.append(play(client, space, count, noise, rng)[0])
            row(
                name,
                count,
                f"{times[0]:.1f} s",
                *(f"{t:.2f} s, {times[0] / t:.0f}×" for t in times[1:]),
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["regret", "speed"])
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--rival-seeds", type=int, default=0, help="run Ax up to this many")
    parser.add_argument("--spaces", nargs="+", choices=SPACES, default=["hartmann6_box", "mixed"])
    parser.add_argument("--trials", nargs="+", type=int, default=[24, 96])
    args = parser.parse_args()
    set_ax_logger_levels(logging.ERROR)
    warnings.simplefilter("ignore")
    if args.part == "regret":
        regret(args.seeds, args.rival_seeds)
    else:
        speed(args.spaces, args.trials)


if __name__ == "__main__":
    main()
