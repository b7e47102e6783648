"""What is marked "proved" stays true whatever a user does, and unfit assumptions are refused."""

import math
from itertools import combinations

import numpy as np
import pytest
import torch
from gpytorch import kernels

from botorch_mvr import SBPE, Assumptions, runs_needed
from botorch_mvr.loop.certified.round import cost_of_missing, share_of_risk
from botorch_mvr.numerics.linalg import cholesky
from tests import rkhs, zoo

KERNEL, POOL = zoo.matern(0.4), zoo.rand(60, 2)
F = rkhs.function(KERNEL, 2)


def after_a_round_with(variances, seed, assumptions=None):
    rng = np.random.default_rng(seed)
    loop = SBPE(POOL, budget=64, rounds=1, assumptions=assumptions or Assumptions(KERNEL, 2, 0.1))
    batch = loop.ask()
    loop.tell(batch.ids, F(batch.X).numpy() + 0.1 * rng.standard_normal(64), variances(rng))
    return loop.best()


@pytest.mark.parametrize(("replicates", "estimates"), [(2, 64), (10, 64), (10, 1)])
def test_estimated_standard_errors_leave_a_true_certificate_standing(replicates, estimates):
    def variances(rng):
        return 0.01 * rng.chisquare(replicates - 1, estimates) / (replicates - 1)

    assert {after_a_round_with(variances, seed).basis for seed in range(10)} == {"proved"}


@pytest.mark.parametrize("variances", [lambda _: 1.0, lambda r: 0.04 * r.chisquare(9, 64) / 9])
def test_told_noise_far_above_the_stated_one_withdraws_it(variances):
    best = after_a_round_with(variances, 0)
    assert (best.basis, "told as" in best.note) == ("withdrawn", True)


@pytest.mark.parametrize("how", ["closed", "failed"])
def test_the_best_survives_a_user_who_keeps_only_the_runs_that_speak_against_it(how):
    pool, truth = torch.tensor([[0.0], [9.0]]), np.array([0.05, 0.0])
    stated = Assumptions(zoo.matern(0.1), 0.1, 1.0, delta=0.01, regulariser=1e-6)
    for seed in range(10):
        loop = SBPE(pool, budget=400, rounds=1, assumptions=stated)
        batch, noise = loop.ask(), np.random.default_rng(seed).standard_normal(400)
        index, ids = batch.index.numpy(), batch.ids.numpy()
        kept = (noise < 0) == (index == 0)
        loop.tell(ids[kept], (truth[index] + noise)[kept])
        loop.close_round() if how == "closed" else loop.tell(ids[~kept], np.nan * ids[~kept])
        bands = loop.predict()
        assert 0 in loop.survivors()
        assert ((bands.lower.numpy() <= truth) & (truth <= bands.upper.numpy())).all()


def test_the_risks_of_all_rounds_and_all_ways_to_lack_runs_add_up_to_at_most_delta():
    ways = sum(
        math.exp(-cost_of_missing(k, 9)) for k in range(9) for _ in combinations(range(9), k)
    )
    assert 1.02 < ways < 1.025
    assert 0.998 < 1.025 * sum(share_of_risk(number, 4) for number in range(1, 10_000)) <= 1


def test_one_lost_run_costs_little():
    def bound(lost):
        loop = SBPE(POOL, budget=96, rounds=1, assumptions=Assumptions(KERNEL, 2, 0.1))
        batch = loop.ask()
        loop.tell(batch.ids[lost:], F(batch.X[lost:]))
        loop.close_round()
        return loop.best().upper - loop.best().lower

    assert bound(0) < bound(1) < 1.4 * bound(0)


class Parabola(kernels.Kernel):
    def forward(self, A, B, diag=False, **params):
        return 1 - self.covar_dist(A, B, diag=diag, square_dist=True)


@pytest.mark.parametrize(
    ("kernel", "columns", "message"),
    [
        (kernels.CosineKernel(), 3, "on one column"),
        (kernels.ScaleKernel(kernels.CosineKernel() * kernels.RBFKernel()), 2, "on one column"),
        (kernels.RBFKernel(ard_num_dims=3), 1, "ard_num_dims=3"),
        (kernels.ScaleKernel(kernels.RBFKernel(ard_num_dims=2)), 3, "ard_num_dims=2"),
        (kernels.RBFKernel(active_dims=[2]), 2, "active_dims"),
        (Parabola(), 2, "positive semi-definite"),
    ],
)
def test_a_kernel_that_is_no_covariance_on_the_pool_is_refused(kernel, columns, message):
    pool, stated = zoo.rand(50, columns), Assumptions(kernel, 2, 0.1)
    with pytest.raises(ValueError, match=message):
        SBPE(pool, budget=20, assumptions=stated)
    with pytest.raises(ValueError, match=message):
        runs_needed(pool, stated, 1.0)


def test_kernels_on_some_of_the_columns_are_taken():
    part = kernels.ScaleKernel(kernels.RBFKernel(ard_num_dims=2, active_dims=[1, 2]))
    stated = Assumptions(part + kernels.CosineKernel(active_dims=[0]), 5, 0.1)
    assert (
        SBPE(zoo.rand(50, 3), budget=20, assumptions=stated).run(lambda X: 0 * X[:, 0]).basis
        == "proved"
    )


def test_only_rounding_is_repaired_in_a_factorisation():
    with pytest.raises(ValueError, match="positive semi-definite"):
        cholesky(torch.tensor([[1.0, 2.0], [2.0, 1.0]], dtype=torch.float64))
    root = cholesky(torch.ones(3, 3, dtype=torch.float64))
    torch.testing.assert_close(root @ root.T, torch.ones_like(root))


def test_fitting_a_users_kernel_touches_no_global_generator(monkeypatch):
    for module, name in ((torch, "manual_seed"), (torch, "set_rng_state")):
        monkeypatch.setattr(module, name, lambda *_: pytest.fail("A global generator was set."))
    state = torch.get_rng_state()
    SBPE(POOL, budget=24, rounds=2, covar_module=zoo.matern()).run(F)
    assert state.equal(torch.get_rng_state())
