from unittest.mock import patch

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from botorch_mvr import select_batch
from botorch_mvr.models.kernels import as_kernel
from botorch_mvr.numerics import fixed_rank_pool, greedy, linalg, working_set
from botorch_mvr.numerics.candidates import Candidates
from botorch_mvr.numerics.covariance import Covariance
from botorch_mvr.numerics.exact_pool import ExactPool
from botorch_mvr.numerics.picks import Rivals, leader
from botorch_mvr.numerics.selection import select
from tests import oracle, zoo

seeds = st.integers(0, 10_000)
kernels = st.builds(
    zoo.matern,
    lengthscale=st.sampled_from([0.02, 0.2, 1.0]),
    nu=st.sampled_from([0.5, 1.5, 2.5, None]),
    scale=st.sampled_from([1.0, 30.0]),
)


@pytest.fixture(autouse=True)
def _no_grad():
    with torch.no_grad():
        yield


def problem(module, X, noise):
    kernel = as_kernel(module)
    return Covariance(kernel), Candidates.with_noise(X, kernel, noise)


def test_the_lowest_row_within_the_tie_wins():
    assert leader(np.array([1 - 2e-9, 1 - 5e-10, 1.0])) == 1


def test_a_shortlist_yields_only_to_rivals_that_would_win():
    scores = np.array([1 - 5e-10, 1.0, 1.0, 0.5])
    assert Rivals.outside(np.array([1, 3]), scores).winner(scores[[1, 3]]) is None
    assert Rivals.outside(np.array([0, 3]), scores).winner(scores[[0, 3]]) == 0


@given(kernels, seeds, st.floats(1e-3, 1.0))
def test_conditioning_equals_the_dense_formula_and_variance_never_rises(module, seed, noise):
    X, at = zoo.rand(150, 2, seed=seed), zoo.rand(20, 2, seed=seed + 1)
    covariance, _ = problem(module, X, noise)
    features, noises = covariance.kernel.embed(at), X.new_full((150,), noise)
    variance = covariance.variance(features)
    for part in (slice(0, 1), slice(1, 10), slice(10, 150)):
        covariance = covariance.given(covariance.kernel.embed(X[part]), noises[part])
        before, variance = variance, covariance.variance(features)
        assert (variance <= before + 1e-12).all()
    _, expected = oracle.exact_posterior(module, X, X[:, 0], noises, at)
    torch.testing.assert_close(covariance.joint(features), expected, atol=1e-5, rtol=0)
    torch.testing.assert_close(variance, expected.diagonal(), atol=1e-5, rtol=0)


@given(kernels, seeds, st.integers(1, 120), st.integers(1, 30), st.booleans(), st.booleans())
def test_chunking_changes_no_pick(module, seed, working, dense, on_grid, unique):
    X = zoo.rand(400, 3, seed=seed)
    X = (4 * X).floor() / 4 if on_grid else X  # Copies and symmetry: exact ties everywhere.
    weights = (3 * zoo.rand(400, seed=seed + 1)).floor().numpy()
    whole = select(*problem(module, X, 0.05), 60, weights, unique=unique)
    with (
        patch.object(greedy, "_WORKING_SIZE", working),
        patch.object(working_set, "_DENSE", dense),
        patch.object(linalg, "CHUNK", 1),
    ):
        cut_up = select(*problem(module, X, 0.05), 60, weights, unique=unique)
    assert cut_up.tolist() == whole.tolist()


@pytest.mark.parametrize(("d", "lengthscale"), [(2, 0.03), (2, 0.3), (6, 0.5), (20, 1.5)])
def test_picks_equal_the_dense_rule_at_the_real_tier_sizes(d, lengthscale):
    module, X = zoo.matern(lengthscale), zoo.rand(5000, d)
    picks = select(*problem(module, X, 0.01), 450, np.ones(len(X)))
    assert picks.tolist() == oracle.greedy(oracle.dense(module, X), 0.01, 450)


def test_merging_replicates_changes_no_pick_and_keeps_the_factor_small(small_tiers):
    module, X = zoo.matern(0.5), zoo.rand(90, 2)
    pool = ExactPool(*problem(module, X, 0.3))
    picks = greedy.collect(greedy.greedy(pool, 1500, np.ones(90)))
    assert picks.tolist() == oracle.greedy(oracle.dense(module, X), 0.3, 1500)
    assert pool.covariance.rank <= 90 + working_set.ROOM


@given(kernels, seeds, st.sampled_from([1e-6, 1e-3, 0.1]), st.sampled_from([1, 3, 12]))
def test_float32_screening_gives_upper_bounds(module, seed, noise, d):
    covariance, candidates = problem(module, zoo.rand(2000, d, seed=seed), noise)
    everyone = np.arange(2000)
    features = candidates.features(everyone[:200])
    covariance = covariance.given(features, candidates.noise(features))
    pool = ExactPool(covariance, candidates)
    pool.tighten(everyone, np.full(2000, 1e9))  # A target so high that it always screens.
    slack = pool.variance - candidates.map(covariance.variance, everyone)
    assert slack.min() > -1e-12
    assert slack.max() > 1e-9


def test_autocast_changes_no_pick(small_tiers):
    module, X = zoo.matern(), zoo.rand(600, 3)
    with torch.autocast("cpu"):
        picks = select(*problem(module, X, 0.01), 80, np.ones(600))
    assert picks.tolist() == oracle.greedy(oracle.dense(module, X), 0.01, 80)


def test_zero_noise_and_copies_do_not_stall(small_tiers):
    X = zoo.rand(5, 2).repeat(40, 1)
    picks = select(*problem(zoo.matern(), X, 0.0), 200, np.ones(200))
    assert sorted(picks[:5]) == [0, 1, 2, 3, 4]
    assert len(picks) == 200


@pytest.mark.parametrize("rank", [6, 40, 1024])
@pytest.mark.parametrize("weighted", [False, True])
def test_fixed_rank_picks_keep_their_stated_bound(rank, weighted, small_tiers, monkeypatch):
    monkeypatch.setattr(fixed_rank_pool, "MAX_RANK", rank)
    module, X, noise, q = zoo.matern(0.6, nu=None), zoo.rand(200, 2), 0.1, 500
    weights = zoo.rand(200, seed=1).square() if weighted else torch.ones(200).double()
    covariance, candidates = problem(module, X, noise)
    pool = fixed_rank_pool.FixedRankPool(covariance, candidates, weights.numpy(), q)
    picks = greedy.collect(greedy.greedy(pool, q, weights.numpy()))
    residual = torch.tensor(candidates.map(pool.remainder.variance, np.arange(200))).clamp_min(0)
    C, spent, worst = oracle.dense(module, X), 0.0, 1.0
    for pick in picks:
        sd = (weights * C.diagonal()).sqrt()
        g, rho = 1 + (spent / noise) ** 0.5, (weights * residual).max().sqrt()
        assert sd.max() <= g**2 * sd[pick] + (1 + g) * rho + 1e-9
        worst = min(worst, float(sd[pick] / sd.max()))
        C, spent = oracle.observe(C, pick, noise), spent + residual[pick]
    if residual.max() < fixed_rank_pool.RESIDUAL_SHARE * noise / q:
        assert worst > 0.999


def test_fixed_rank_never_sticks_on_one_point(monkeypatch):
    monkeypatch.setattr(fixed_rank_pool, "MAX_RANK", 4)
    picks = select(
        *problem(zoo.matern(0.05), zoo.rand(300, 2), 0.01), 600, np.ones(300), exact_limit=0
    )
    assert np.bincount(picks).max() <= 3


def test_fixed_rank_is_exact_for_its_own_model(small_tiers, monkeypatch):
    monkeypatch.setattr(fixed_rank_pool, "MAX_RANK", 10)
    module, X = zoo.matern(0.3), zoo.rand(150, 2)
    K = oracle.dense(module, X)
    Q = oracle.nystrom(module, X[oracle.greedy(K, 0.0, 10)], X)
    picks = select(*problem(module, X, 0.1), 500, np.ones(150), exact_limit=0)
    C = Q + torch.diag((K - Q).diagonal())
    for pick in picks:
        assert C[pick, pick] >= C.diagonal().max() * (1 - 1e-6)
        C = oracle.observe(C, pick, 0.1)


def test_a_working_set_that_grows_on_a_flat_pool_changes_no_pick(small_tiers):
    X, kernel = zoo.rand(600, 300), zoo.matern(300.0)
    picks = select_batch(zoo.prior_model(kernel, 300, 1.0), X, 30, unique=True)
    assert picks.tolist() == oracle.greedy(oracle.dense(kernel, X), 1.0, 30, None, True)
