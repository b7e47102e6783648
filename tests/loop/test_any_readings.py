"""Whatever the outcomes and however odd the readings, a campaign ends and its figures are sane."""

import numpy as np
import pandas as pd
import pytest

from botorch_mvr import Campaign, Outcome, Range
from botorch_mvr.tables import summary

AIMS = [
    [Outcome("u", "max")],
    [Outcome("u", "min", range=(0, 1))],
    [Outcome("u", 0.5)],
    [Outcome("u", at_least=0.5)],
    [Outcome("u", "max"), Outcome("v", "min")],
    [Outcome("u", "max", range=(0, 1)), Outcome("v", at_most=0.0)],
    [Outcome("u", at_least=0.2, at_most=0.7), Outcome("v", at_least=1e6), Outcome("w")],
    [Outcome("a", "min", at_most=0.8, known=True), Outcome("u", "max"), Outcome("v", 0.3)],
]
READINGS = [
    lambda x, rng: x,
    lambda x, rng: 0 * x,
    lambda x, rng: x.round(),
    lambda x, rng: np.exp(30 * rng.normal(size=len(x))),
    lambda x, rng: np.where(rng.random(len(x)) < 0.3, -1e9, x),
    lambda x, rng: np.where(rng.random(len(x)) < 0.5, "failed", x.astype(object)),
    lambda x, rng: np.where(x < 0.8, "n.d.", ">0.8"),
    lambda x, rng: x + 50 * rng.normal(),
    lambda x, rng: 1e-30 * (x + rng.normal(size=len(x))),
]


@pytest.mark.parametrize("seed", range(24))
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_campaign_ends_with_sane_figures(seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.random((rng.choice([2, 9, 120]), 2)), columns=["a", "b"])
    space = table if seed % 7 else dict.fromkeys("ab", Range(0, 1))
    size = int(rng.choice([1, 5, 14]))
    lab = Campaign(space, AIMS[seed % len(AIMS)], budget=3 * size, batch_size=size, seed=seed)
    kinds = rng.integers(len(READINGS), size=3)
    while not lab.done:
        plate = lab.ask()
        for name, kind, x in zip(lab.measured, kinds, ("a", "b", "a"), strict=False):
            plate[name] = READINGS[kind](plate[x].to_numpy(), rng)
        lab.tell(plate)
        assert "nan" not in " ".join(summary.sentences(lab))
        if lab.loop.informed:
            best, outlook = lab.best(), lab.outlook()
            assert best.regret_bound >= 0
            assert np.isnan(best.mean) or best.lower <= best.mean <= best.upper
            assert 0 <= best.probability <= 1
            assert 0 <= outlook.chance <= 1
            assert 0 <= outlook.gain < np.inf
            assert len(summary.written(summary.leaders(lab), lab))
    assert len(lab.history) == 3 * size
