import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from botorch_mvr import SBPE, Campaign, Range
from botorch_mvr.space.factors import Levels
from botorch_mvr.space.region import Region
from tests.loop.test_sbpe import noisy

CUBE = torch.tensor([[0.0] * 3, [1.0] * 3])
AIM = torch.tensor([0.2137, 0.7219, 0.5531]).double()


def bowl(X):
    return -(X - AIM).square().sum(-1)


def test_a_box_is_resolved_far_past_any_first_grid():
    best = SBPE(bounds=CUBE, budget=96, batch_size=16).run(bowl)
    assert (best.X - AIM).abs().max() < 0.005
    assert -bowl(best.X) <= best.regret_bound < 0.05
    assert "whole space" in best.note


def test_a_box_campaign_is_seeded_and_peeking_changes_nothing():
    one, other = (SBPE(bounds=CUBE, budget=30, batch_size=10, seed=3) for _ in range(2))
    one.run(bowl)
    while not other.done:
        for run, point in zip(*list(vars(other.ask()).values())[:2], strict=True):
            other.tell(run, bowl(point))
            if run % 7 == 0:
                other.best()
    assert torch.equal(one.choices, other.choices)
    assert one.ledger.rows[:10].tolist() == list(range(10))


@pytest.mark.parametrize("kind", ["inequality_constraints", "equality_constraints"])
def test_an_optimum_on_a_constraint_is_found_and_every_run_obeys_it(kind):
    limit = (torch.arange(3), -torch.ones(3), -1.0)
    loop = SBPE(bounds=CUBE, budget=80, batch_size=16, **{kind: [limit]})
    best, sums = loop.run(noisy(noise=0.001, f=bowl)), loop.choices.sum(-1)
    assert sums.max() <= 1 + 1e-11
    assert kind == "inequality_constraints" or sums.min() >= 1 - 1e-11
    assert 0 <= loop.choices.min() <= loop.choices.max() <= 1
    assert (best.X - (AIM - (AIM.sum() - 1) / 3)).abs().max() < 0.04


@given(st.integers(0, 1000), st.booleans())
def test_samples_and_their_neighbours_lie_in_the_region(seed, equal):
    rng = np.random.default_rng(seed)
    factors = [
        Range(-3, 7),
        Range(1e-3, 10, log=True),
        Range(0, 1, step=0.1),
        Levels([1, 2, 50]),
        Range(2, 2),
        Range(0, 1),
    ]
    weights = rng.uniform(0.5, 1, 4)
    rule = [([0, 1, 4, 5], weights, float(weights @ [6, 9, 2, 0.5]))]
    region = Region(factors, [], *(([], rule) if equal else (rule, [])))
    sample = region.sample(64, rng)
    X = np.vstack([sample, region.near(sample, rng)])
    gap = X[:, [0, 1, 4, 5]] @ weights - rule[0][2]
    assert len(X) > 100
    assert gap.min() > -1e-9
    assert not equal or gap.max() < 1e-9
    assert set(X[:, 2]) <= {k / 10 for k in range(11)}
    assert set(X[:, 3]) == {1, 2, 50}
    assert (X[:, [0, 1, 4]] >= [-3, 1e-3, 2]).all()
    assert (X[:, [0, 1, 4]] <= [7, 10, 2]).all()


def test_a_trillion_combinations_are_searched_and_never_listed():
    letters, rng = list("abcdefghij"), np.random.default_rng(0)
    effects = {f"f{i}": dict(zip(letters, rng.normal(size=10), strict=True)) for i in range(12)}
    campaign = Campaign(dict.fromkeys(effects, letters), "y", budget=288, batch_size=72)
    while not campaign.done:
        plate = campaign.ask()
        campaign.tell(plate.assign(y=sum(plate[f].map(effect) for f, effect in effects.items())))
    best, top = campaign.best(), sum(max(effect.values()) for effect in effects.values())
    regret = top - sum(effects[f][level] for f, level in best.row.items())
    assert regret <= min(0.1 * top, best.regret_bound)
    assert campaign.history["candidate"].drop_duplicates().tolist() == list(
        range(len(campaign.loop.choices))
    )


def test_levels_and_ranges_mix_under_a_named_constraint():
    factors = {
        "solvent": ["THF", "DMF"],
        "T": Range(20, 120),
        "n": range(1, 9),
        "c": Range(1e-3, 10, log=True),
        "dry": [True, False],
    }
    campaign = Campaign(
        factors,
        "y",
        budget=96,
        batch_size=24,
        minimize=True,
        inequality_constraints=[(["T", "n"], [-1, -10], -130)],
    )
    while not campaign.done:
        p = campaign.ask()
        campaign.tell(
            p.assign(
                y=((p["T"] - 70) / 30) ** 2
                + (p.n - 4) ** 2 / 9
                + (np.log10(p.c) + 2) ** 2 / 4
                + (p.solvent == "THF")
                + p.dry
            )
        )
    runs, row = campaign.history, campaign.best().row
    assert (runs["T"] + 10 * runs["n"] <= 130 + 1e-9).all()
    assert (runs["n"].dtype, runs["dry"].dtype) == (int, bool)
    assert (row["solvent"], row["n"], row["dry"]) == ("DMF", 4, False)
    assert row["T"] == pytest.approx(70, abs=8)
    assert 0.003 < row["c"] < 0.03


def test_few_combinations_become_a_pool():
    loop = SBPE(
        factors=[Range(0, 1, step=0.1)] * 3,
        equality_constraints=[([0, 1, 2], [1, 1, 1], 1)],
        budget=8,
    )
    assert len(loop.survivors()) == math.comb(12, 2)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Range(2, 1), "lower one first"),
        (lambda: Range(0, 1, log=True), "positive ends"),
        (lambda: SBPE(bounds=CUBE.flip(0), budget=4), "lower ends first"),
        (lambda: SBPE(CUBE, bounds=CUBE, budget=4), "one of choices"),
        (lambda: SBPE(bounds=CUBE, budget=4, inequality_constraints=[([0], [1], 2)]), "no room"),
        (lambda: SBPE(bounds=CUBE, budget=4, inequality_constraints=[([3], [1], 0)]), "below 3"),
        (lambda: SBPE(bounds=CUBE, budget=4, cat_dims=[0]), "needs levels"),
        (lambda: Campaign({"T": (20, 80)}, "y", budget=4), "range or two levels"),
        (lambda: Campaign({"T": []}, "y", budget=4), "list of levels"),
    ],
)
def test_a_bad_space_names_its_cause(build, message):
    with pytest.raises(ValueError, match=message):
        build()


@pytest.mark.parametrize(("factors", "chosen", "pool"), [(24, 2, 276), (40, 8, 0)])
def test_choosing_a_few_of_many_ingredients(factors, chosen, pool):
    rule = [(range(factors), [1] * factors, chosen)]
    loop = SBPE(
        factors=[[0, 1]] * factors, equality_constraints=rule, budget=32, batch_size=16, unique=True
    )
    assert len(loop.choices) == pool
    loop.run(lambda X: X @ torch.arange(factors).double())
    runs = loop.choices[loop.ledger.rows]
    assert (len(runs.unique(dim=0)), set(runs.sum(-1).tolist())) == (32, {chosen})


def test_inequalities_that_only_just_hold_and_large_scales():
    tight = (
        SBPE(bounds=CUBE, budget=8, rounds=1, inequality_constraints=[([0, 1], [1, 1], 2)]).ask().X
    )
    torch.testing.assert_close(tight[:, :2], torch.ones(8, 2).double())
    assert tight[:, 2].std() > 0.2
    loop = SBPE(
        bounds=1e9 * CUBE[:, :2], budget=36, inequality_constraints=[([0, 1], [-0.3, -0.7], -5e8)]
    )
    loop.run(lambda X: X @ X.new_tensor([0.3, 0.7]))
    assert 0.999 * 5e8 < (0.3 * loop.choices[:, 0] + 0.7 * loop.choices[:, 1]).max() <= 5e8
