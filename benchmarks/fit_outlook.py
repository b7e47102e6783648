"""Fit the two regressions of `botorch_mvr/goals/outlook.py`, on the problems that we tune on.

Run it whenever the default model or rule has changed, and copy the coefficients there.
"""

import argparse
from pathlib import Path
from unittest.mock import patch

import numpy as np
from scipy import optimize

from botorch_mvr.goals.outlook import Prospect

from . import problems
from .campaigns import KEY, campaign, measure

FUNCTION_WEIGHT = 0.4
LARGEST = 5


def with_features(problem, instance, seed):
    seen, gain = [], Prospect.gain.fget

    def noted(prospect):
        features = prospect.chance_features.tolist(), prospect.size_features.tolist(), prospect.lead
        seen.append(dict(zip(("odds", "size", "lead"), features, strict=True)))
        return gain(prospect)

    with patch.object(Prospect, "gain", property(noted)):
        rounds = campaign(problem, instance, seed)
    return [each | features for each, features in zip(rounds, [*seen, {}], strict=True)]


def fitted(rounds, column, loss):
    X = np.stack(rounds[column])
    weights = np.where(rounds["problem"].isin(problems.REAL), 1, FUNCTION_WEIGHT)
    return optimize.minimize(lambda b: weights @ loss(X @ b) / len(X), np.zeros(X.shape[1])).x


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with the real tables")
    parser.add_argument("out", type=Path, help="a JSON Lines file; a run resumes from it")
    parser.add_argument("--seeds", type=int, default=12)
    args = parser.parse_args()
    jobs = [(*problem, "features", with_features, args.seeds) for problem in problems.TUNED.items()]
    rounds = measure(args.data, args.out, jobs, first_seed=0)
    gained = (rounds["regret"] - rounds.groupby(KEY)["regret"].shift(-1)) * rounds["span"]
    rounds = rounds.assign(gained=(gained / rounds["lead"]).clip(upper=LARGEST)).dropna(
        subset="odds"
    )
    came = rounds["gained"] > 1e-12
    print("_CHANCE =", fitted(rounds, "odds", lambda z: np.logaddexp(0, z) - came * z).round(2))
    sizes = rounds["gained"][came]
    print("_SIZE =", fitted(rounds[came], "size", lambda z: z + sizes * np.exp(-z)).round(2))


if __name__ == "__main__":
    main()
