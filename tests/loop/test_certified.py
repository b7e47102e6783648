import math

import numpy as np
import pandas as pd
import pytest
import torch

from botorch_mvr import SBPE, Assumptions, Campaign, runs_needed
from botorch_mvr.loop.certified import round as certified_round
from botorch_mvr.loop.schedule import growing_rounds
from tests import oracle, rkhs, zoo

KERNEL, POOL = zoo.matern(0.4), zoo.rand(120, 2)
STATED = Assumptions(KERNEL, 2, 0.1)
F = rkhs.function(KERNEL, 2)


def noisy(f=F, seed=0, noise="gaussian"):
    return rkhs.with_noise(f, rkhs.NOISES[noise][0], np.random.default_rng(seed))


def play_round(loop, objective):
    batch = loop.ask()
    loop.tell(batch.ids, objective(batch.X))
    return batch


def failures(assumptions, noise, norm, seeds):
    """Count the campaigns in which the optimum, the bound or an interval was lost in any round."""
    lost = np.zeros(3)
    for seed in range(seeds):
        f, wrong = rkhs.function(KERNEL, norm, seed=seed), np.zeros(3, dtype=bool)
        loop = SBPE(POOL, budget=240, rounds=3, seed=seed, assumptions=assumptions)
        objective, truth = noisy(f, seed, noise), f(POOL)
        while not loop.done:
            play_round(loop, objective)
            best, bands = loop.best(), loop.predict()
            assert best.basis == "proved"
            wrong |= [
                truth.argmax() not in loop.survivors(),
                bool(truth.max() - truth[best.index] > best.regret_bound),
                bool(((truth < bands.lower) | (truth > bands.upper)).any()),
            ]
        lost += wrong
    return lost


@pytest.mark.parametrize("noise", rkhs.NOISES)
def test_the_guarantee_holds_at_delta_and_fails_with_shrunken_widths(noise, monkeypatch):
    assumptions = Assumptions(KERNEL, 0.5, delta=0.1, **rkhs.NOISES[noise][1])
    assert failures(assumptions, noise, 0.5, 30).max() <= 3
    width = Assumptions.width
    monkeypatch.setattr(Assumptions, "width", lambda *args: 0.03 * width(*args))
    assert failures(assumptions, noise, 0.5, 30).min() > 3


def test_the_guarantee_holds_on_few_inducing_points(monkeypatch):
    monkeypatch.setattr(certified_round, "EXACT_POINTS", 5)
    monkeypatch.setattr(certified_round, "MAX_RANK", 12)
    assert failures(STATED, "gaussian", 2, 10).max() == 0


def test_the_published_widths_hold_and_are_over_twice_as_wide():
    published = Assumptions(KERNEL, 2, 0.1, widths="published")
    assert failures(published, "gaussian", 2, 5).max() == 0
    wide, tight = (
        SBPE(POOL, budget=100, rounds=1, assumptions=a).run(noisy()) for a in (published, STATED)
    )
    assert wide.regret_bound > 2.5 * tight.regret_bound


def test_a_round_is_mvr_on_the_survivors_and_is_analysed_alone():
    stated = Assumptions(KERNEL, 2, 0.1, regulariser=0.02)
    loop, objective = SBPE(POOL, budget=120, batch_size=60, assumptions=stated), noisy()
    play_round(loop, objective)
    alive = loop.survivors()
    batch = play_round(loop, objective)
    assert len(alive) < 100
    C = oracle.dense(KERNEL, POOL)
    for row in batch.index:
        assert row in alive
        assert C[row, row] >= C.diagonal()[alive].max() * (1 - 2e-9)
        C = oracle.observe(C, row, 0.02)
    at, y = POOL[alive], torch.tensor(loop.ledger.values[60:])
    z = torch.linalg.solve(
        oracle.dense(KERNEL, batch.X) + 0.02 * torch.eye(60).double(),
        oracle.dense(KERNEL, batch.X, at),
    )
    leader = (y @ z).argmax()
    errors = torch.cat([torch.eye(len(at)), -z])
    gap = errors - errors[:, leader, None]
    bias = (gap.T @ oracle.dense(KERNEL, torch.cat([at, batch.X])) @ gap).diagonal().sqrt()
    c = 0.1 * math.sqrt(2 * math.log(len(at) / (0.9 * 0.95 * 0.05 / 2)))
    ahead = y @ z - (y @ z)[leader] + 2 * bias + c * gap[len(at) :].norm(dim=0)
    assert torch.equal(loop.survivors(), alive[ahead >= 0])
    assert loop.best().index == alive[leader]
    assert loop.best().regret_bound == pytest.approx(ahead.max().item(), rel=1e-4)


def test_the_published_schedules():
    assert growing_rounds(1000, None) == [32, 179, 424, 365]
    assert growing_rounds(100, None) == [10, 32, 57, 1]
    assert growing_rounds(1000, 3) == [36, 261, 703]
    for budget in range(1, 30):
        for rounds in range(1, budget + 1):
            sizes = growing_rounds(budget, rounds)
            assert (len(sizes), sum(sizes), min(sizes) > 0) == (rounds, budget, True)


def test_a_last_round_of_one_run_does_not_spoil_the_recommendation():
    loop, objective, bounds = SBPE(POOL, budget=100, assumptions=STATED), noisy(), []
    while not loop.done:
        play_round(loop, objective)
        bounds.append(loop.best().regret_bound)
    assert bounds[0] > bounds[1] > bounds[2] == bounds[3]


def test_it_stops_with_one_survivor_or_at_the_tolerance():
    alone = SBPE(POOL, budget=5000, batch_size=40, assumptions=Assumptions(KERNEL, 2, 0))
    best = alone.run(F)
    assert (alone.survivors().tolist(), best.regret_bound) == ([F(POOL).argmax()], 0)
    content = SBPE(POOL, budget=5000, batch_size=40, assumptions=STATED, tolerance=0.3)
    assert 0 < content.run(noisy()).regret_bound <= 0.3
    assert max(len(alone.ledger.rows), len(content.ledger.rows)) <= 400


def test_minimising_with_a_prior_mean_mirrors_maximising():
    objective, high = noisy(), SBPE(POOL, budget=100, assumptions=STATED).run(noisy())
    stated = Assumptions(KERNEL, 2, 0.1, prior_mean=40)
    low = SBPE(POOL, budget=100, assumptions=stated, minimize=True).run(lambda X: 40 - objective(X))
    assert low.index == high.index
    assert (low.regret_bound, low.lower) == pytest.approx((high.regret_bound, 40 - high.upper))


def test_an_open_round_proves_nothing_and_failed_runs_are_named():
    loop = SBPE(POOL, budget=60, rounds=1, assumptions=STATED)
    batch = loop.ask()
    loop.tell(batch.ids[5:], noisy()(batch.X[5:]))
    assert (loop.best().regret_bound, loop.best().lower) == (math.inf, -math.inf)
    loop.tell(batch.ids[:5], [math.nan] * 5)
    assert loop.best().regret_bound < 2
    assert "5 failed or skipped runs" in loop.best().note


@pytest.mark.parametrize(
    ("objective", "pool", "stated", "reason"),
    [
        (noisy(rkhs.function(KERNEL, 12)), POOL, STATED, "RKHS norm of at least"),
        (noisy(lambda X: F(X) + 30), POOL, STATED, "RKHS norm of at least"),
        (noisy(), POOL[:20], Assumptions(KERNEL, 2, 0.04), "replicates scatter"),
        (noisy(), POOL[:20], Assumptions(KERNEL, 2, 0), "replicates scatter"),
        (noisy(), POOL[:9], Assumptions(KERNEL, 2, 0.01, light_tail=50), "replicates scatter"),
        (
            lambda X: (300 * X[:, 0]).sin() / 2,
            zoo.rand(2000, 2),
            Assumptions(zoo.matern(2.0, None), 50, 0.01),
            "replicates scatter|no function|RKHS norm",
        ),
    ],
)
def test_contradicting_data_withdraw_the_certificate(objective, pool, stated, reason):
    loop = SBPE(pool, budget=200, batch_size=100, assumptions=stated, tolerance=1e3)
    best = loop.run(objective)
    assert (best.basis, best.regret_bound, best.upper) == ("withdrawn", math.inf, math.inf)
    assert any(part in best.note for part in reason.split("|"))
    assert (len(loop.survivors()), len(loop.ledger.rows)) == (len(pool), 200)


def test_a_certificate_on_a_box_covers_the_points_between_the_grid():
    bounds = POOL.new_tensor([[0.0, 0.2], [1.0, 0.7]])
    inside = bounds[0] + (bounds[1] - bounds[0]) * zoo.rand(20_000, 2)
    loop = SBPE(bounds=bounds, budget=300, assumptions=Assumptions(KERNEL, 2, 0), tolerance=0.05)
    best = loop.run(F)
    assert 0 < F(inside).max() - F(best.X[None]) + 1e-3 <= best.regret_bound <= 0.05
    # The added error is attained by the function that separates a corner from its grid point.
    nearest = loop.choices[(loop.choices - bounds[0]).norm(dim=-1).argmin()]
    rho = (2 - 2 * oracle.dense(KERNEL, bounds[:1], nearest[None])).sqrt().item()
    assert best.regret_bound >= 2 * rho * (1 - 1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bounds": torch.tensor([[0.0] * 8, [1.0] * 8])}, "No grid"),
        ({"bounds": torch.tensor([[1.0], [0.0]])}, "lower ends first"),
        ({"factors": [range(1000)] * 2}, "must be a pool"),
        ({"choices": POOL, "unique": True}, "needs rounds=1"),
        ({"choices": POOL, "covar_module": KERNEL}, "not both"),
    ],
)
def test_what_cannot_be_certified_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        SBPE(**{"budget": 50, "assumptions": STATED} | options)


@pytest.mark.parametrize("paired", [2048, 10])
def test_the_planned_budget_certifies_even_a_flat_function(paired, monkeypatch):
    monkeypatch.setattr(certified_round, "_PAIRED", paired)
    runs = runs_needed(POOL, STATED, 0.6)

    def bound(objective, budget=runs):
        return SBPE(POOL, budget=budget, rounds=1, assumptions=STATED).run(objective).regret_bound

    assert max(bound(noisy()), bound(noisy(lambda X: 0 * X[:, 0]))) <= 0.6
    assert 0.3 < bound(lambda X: 0 * X[:, 0]) <= 0.6 < bound(lambda X: 0 * X[:, 0], runs // 5)


def test_a_hopeless_plan_is_refused():
    with pytest.raises(ValueError, match="over 100,000 runs"):
        runs_needed(POOL, STATED, 1e-4)


def test_a_campaign_on_a_table_takes_assumptions():
    campaign = Campaign(pd.DataFrame(POOL.numpy()), "y", budget=100, assumptions=STATED)
    while not campaign.done:
        plate = campaign.ask()
        campaign.tell(plate.assign(y=F(POOL[plate["candidate"].tolist()]).numpy()))
    assert campaign.best().basis == "proved"
    regret = F(POOL).max() - F(POOL)[campaign.top(1)["candidate"].item()]
    assert regret <= campaign.best().regret_bound < 0.5
