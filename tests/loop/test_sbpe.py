import math

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from botorch_mvr import SBPE
from botorch_mvr.loop import design
from botorch_mvr.models import surrogate
from tests import oracle, zoo

POOL = zoo.rand(400, 2)


def truth(X):
    return (-8 * (X - X.new_tensor([0.3, 0.7])).square().sum(-1)).exp()


def noisy(seed=0, noise=0.05, f=truth):
    rng = np.random.default_rng(seed)
    return lambda X: f(X) + noise * torch.tensor(rng.standard_normal(len(X)))


def small(**options):
    return SBPE(**{"choices": POOL, "budget": 48, "batch_size": 16} | options)


def regret(loop, values):
    return float(values.max() - values[loop.best().index])


def test_few_candidates_usually_survive_on_a_smooth_function():
    loops = [small(budget=96, batch_size=24, seed=seed) for seed in range(3)]
    assert np.median([loop.run(noisy()) and len(loop.survivors()) for loop in loops]) < 50


def test_it_finds_the_optimum_within_its_bound():
    loop = small(budget=96, batch_size=24)
    best = loop.run(noisy())
    assert loop.done
    assert torch.equal(best.X, POOL[best.index])
    assert regret(loop, truth(POOL)) <= min(0.03, best.regret_bound)
    assert best.regret_bound < 0.4
    assert best.lower < truth(POOL)[best.index] < best.upper
    assert truth(POOL).argmax() in loop.survivors()
    assert len(loop.ask()) == 0


def test_asking_twice_returns_the_outstanding_runs():
    loop = small()
    first = loop.ask()
    assert torch.equal(first.X, POOL[first.index])
    assert torch.equal(loop.ask().index, first.index)
    loop.tell(first.ids[:5], truth(first.X[:5]))
    assert torch.equal(loop.ask().ids, first.ids[5:])


@settings(max_examples=5)
@given(st.integers(0, 1000), st.permutations(range(16)), st.integers(1, 15))
def test_neither_the_order_of_results_nor_peeking_changes_the_campaign(seed, order, cut):
    whole, pieces, objective = small(seed=seed), small(seed=seed), noisy(seed)
    whole.run(noisy(seed))
    while not pieces.done:
        batch = pieces.ask()
        Y = objective(batch.X)
        for part in (order[:cut], order[cut:]):
            pieces.tell(batch.ids[part], Y[part, None])
            pieces.best()
    assert whole.ledger.rows.tolist() == pieces.ledger.rows.tolist()
    assert whole.best().mean == pieces.best().mean


@settings(max_examples=5)
@given(st.integers(0, 1000))
def test_minimising_mirrors_maximising(seed):
    objective, up, down = noisy(seed), small(seed=seed), small(seed=seed, minimize=True)
    high, low = up.run(noisy(seed)), down.run(lambda X: -objective(X))
    assert up.ledger.rows.tolist() == down.ledger.rows.tolist()
    assert (high.index, high.regret_bound) == (low.index, low.regret_bound)
    assert (high.mean, high.lower, high.upper) == (-low.mean, -low.upper, -low.lower)


@pytest.mark.parametrize("scale", [2.0**-40, 2.0**40])
def test_units_change_no_pick(scale):
    objective, plain, scaled = noisy(), small(), small(choices=1024 * POOL)
    best, other = plain.run(noisy()), scaled.run(lambda X: scale * objective(X / 1024))
    assert plain.ledger.rows.tolist() == scaled.ledger.rows.tolist()
    assert other.regret_bound == pytest.approx(scale * best.regret_bound)


def test_seeds_differ_and_global_state_is_left_alone():
    state = torch.get_rng_state()
    loops = [small(seed=seed, covar_module=zoo.matern()) for seed in (0, 1)]
    for loop in loops:
        loop.run(noisy())
    assert loops[0].ledger.rows.tolist() != loops[1].ledger.rows.tolist()
    assert torch.equal(state, torch.get_rng_state())


def test_one_round_is_plain_maximum_variance_reduction():
    kernel = zoo.matern(0.3)
    loop = SBPE(POOL, budget=40, rounds=1, covar_module=kernel)
    batch, C = loop.ask(), oracle.dense(kernel, POOL)
    for row in batch.index:
        assert C[row, row] >= C.diagonal().max() * (1 - 2e-9)
        C = oracle.observe(C, row, 0.05)
    loop.tell(batch.ids, truth(batch.X))
    assert loop.done
    assert loop.best().index == loop.predict().mean.argmax()


def test_a_users_kernel_is_fitted_as_a_copy():
    kernel = zoo.matern(0.9)
    loop = small(covar_module=kernel)
    loop.run(noisy())
    assert regret(loop, truth(POOL)) < 0.05
    assert kernel.base_kernel.lengthscale.item() == pytest.approx(0.9)


@pytest.mark.parametrize(
    ("options", "sizes"),
    [
        ({"batch_size": 4}, [4, 4, 2]),
        ({"rounds": 3}, [4, 3, 3]),
        ({}, [3, 3, 2, 2]),
        ({"batch_size": 5, "rounds": 2}, [5, 5]),
        ({"batch_size": 50}, [10]),
    ],
)
def test_rounds_spend_the_budget(options, sizes):
    loop = SBPE(POOL, budget=10, **options)
    loop.run(truth)
    assert np.bincount(loop.ledger.rounds)[1:].tolist() == sizes


def test_unique_runs_each_candidate_at_most_once():
    loop = small(choices=POOL[:48], unique=True)
    loop.run(noisy())
    assert sorted(loop.ledger.rows) == list(range(48))


def test_there_is_no_bound_before_a_forecast_was_checked():
    loop = small()
    with pytest.raises(RuntimeError, match="No run has a result"):
        loop.best()
    batch = loop.ask()
    loop.tell(batch.ids, truth(batch.X))
    assert loop.best().regret_bound == math.inf
    assert len(loop.survivors()) == len(POOL)


def test_a_missed_forecast_widens_the_bound():
    bounds = []
    for shock in (0.0, 1.0):
        loop, objective = small(budget=60, batch_size=30), noisy()
        for later in (0, 1):
            batch = loop.ask()
            loop.tell(batch.ids, objective(batch.X) + shock * later * (torch.arange(30) == 0))
        bounds.append(loop.best().regret_bound)
    assert bounds[1] > 2 * bounds[0]


def test_equal_readings_support_no_bound():
    assert small().run(lambda X: torch.zeros(len(X))).regret_bound == math.inf


def test_tolerance_stops_early():
    loop = small(budget=480, batch_size=24, tolerance=0.3)
    assert loop.run(noisy()).regret_bound <= 0.3
    assert len(loop.ledger.rows) < 480


def test_failed_runs_use_budget_and_are_not_asked_for_again_and_again():
    broken = truth(POOL).topk(3).indices
    loop = small(budget=160)
    while not loop.done:
        batch = loop.ask()
        loop.tell(batch.ids, truth(batch.X).where(~torch.isin(batch.index, broken), torch.nan))
    assert len(loop.ledger.rows) == 160
    assert 0 < np.bincount(loop.ledger.rows[loop.ledger.failed]).max() <= 2
    assert loop.best().index not in broken


def test_a_round_may_fail_entirely():
    loop = small()
    batch = loop.ask()
    loop.tell(batch.ids, [math.nan] * 16)
    assert not torch.isin(loop.ask().index, batch.index).any()
    assert loop.run(truth).mean > 0.8


@pytest.mark.parametrize("size", [1, 2])
def test_tiny_pools_work(size):
    best = small(choices=POOL[:size]).run(noisy(noise=0.001))
    assert best.index == truth(POOL[:size]).argmax()


def test_predictions_at_candidates_agree_with_the_recommendation():
    loop = small()
    best = loop.run(noisy())
    torch.testing.assert_close(vars(loop.predict(POOL)), vars(loop.predict()))
    assert loop.predict(best.X[None]).upper.item() == pytest.approx(best.upper)


def test_large_campaigns_go_sparse_and_to_fixed_rank(monkeypatch):
    monkeypatch.setattr(surrogate, "EXACT_CANDIDATES", 60)
    monkeypatch.setattr(surrogate, "_LEADERS", 20)
    monkeypatch.setattr(surrogate, "_SPREAD_OUT", 20)
    monkeypatch.setattr(design, "EXACT_BATCH", 50)
    loop = small(budget=900, batch_size=300)
    best = loop.run(noisy())
    assert len(loop._verdict().surrogate.coefficients) <= 40
    assert regret(loop, truth(POOL)) <= min(0.01, best.regret_bound)


@pytest.mark.parametrize(
    ("ids", "Y", "message"),
    [
        ([2, 99], [1.0, 1.0], "Unknown run id 99"),
        ([2, -1], [1.0, 1.0], "Unknown run id -1"),
        ([2.5], [1.0], "Unknown run id 2.5"),
        ([2, 0], [1.0, 0.7], "Run 0 already has the result 0.5"),
        ([2, 1], [1.0, 0.7], 'Run 1 already has the result "failed"'),
        ([2, 2], [1.0, 2.0], "different value"),
        ([2, 3], [1.0, math.inf], "run 3 is infinite"),
        ([2, 3], [1.0], "2 run ids but 1 values"),
        ([2, 3], [[1.0, 2.0], [3.0, 4.0]], r"shape \(2, 2\)"),
    ],
)
def test_a_bad_tell_changes_nothing(ids, Y, message):
    loop = small()
    loop.ask()
    for _ in range(2):
        loop.tell([0, 1], [0.5, math.nan])
    with pytest.raises(ValueError, match=message):
        loop.tell(ids, Y)
    assert loop.ask().ids.tolist() == list(range(2, 16))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"choices": POOL[:0]}, "empty"),
        ({"choices": POOL[0]}, "2 dimensions"),
        ({"choices": POOL / 0}, "infinite"),
        ({"choices": POOL[:10], "unique": True}, "budget of 48 on 10 candidates"),
        ({"budget": 0}, "budget must be at least 1"),
        ({"budget": 10**9}, "limit is"),
        ({"rounds": 2}, "makes 3 rounds"),
        ({"cat_dims": [2]}, "has only 2"),
        ({"tolerance": math.nan}, "tolerance"),
    ],
)
def test_a_bad_setup_names_its_cause(options, message):
    with pytest.raises(ValueError, match=message):
        small(**options)


def test_top_k_finds_more_of_the_best_candidates():
    X = zoo.rand(3000, 2)
    values = (9 * X).sin().sum(-1) + 0.3 * X[:, 0]

    def hits(top_k):
        loop = SBPE(X, budget=200, rounds=4, unique=True, top_k=top_k)
        while not loop.done:
            batch = loop.ask()
            loop.tell(batch.ids, values[batch.index])
        return int((values[loop.ledger.rows] >= values.topk(120).values[-1]).sum())

    assert hits(120) > max(hits(1), 100)
