"""The record of runs: its noise, its corrections and its forecasts."""

import numpy as np
import pytest
import torch

from botorch_mvr import SBPE, Campaign, Checkpoint
from botorch_mvr.runs import forecasts
from tests import zoo

POOL = zoo.rand(300, 2)


def hill(X):
    return (3 * X[:, 0]).sin() + X[:, 1] ** 2


def error(loop):
    return float((loop.predict().mean - hill(POOL)).square().mean().sqrt())


def test_a_ledger_that_was_kept_does_not_change():
    loop = SBPE(POOL, budget=32, rounds=2)
    batch, kept = loop.ask(), loop.ledger
    loop.tell(batch.ids, hill(batch.X))
    assert (len(kept.pending), len(kept.failed), len(loop.ledger.measured)) == (16, 0, 16)
    with pytest.raises(ValueError, match="read-only"):
        loop.ledger.told[0] = False


def test_a_correction_is_saved_and_shows_in_the_standings(tmp_path):
    loop, file = SBPE(POOL, budget=32, rounds=2), Checkpoint(tmp_path / "c.db")
    batch = loop.ask()
    loop.tell(batch.ids, hill(batch.X))
    loop.ask()
    file.save(loop)
    loop.tell([3], [9.0], correct=True)
    file.save(loop)
    assert Campaign.load(file.path).corrections == [(3, hill(batch.X)[3].item())]
    assert loop.standings()[-1].mean == loop.best().mean != loop.standings()[0].mean


def test_a_result_without_noise_is_never_repeated():
    loop = SBPE(POOL[:50], budget=60, batch_size=10)
    while not loop.done:
        batch = loop.ask()
        loop.tell(batch.ids, hill(batch.X), 0.0)
    assert sorted(loop.ledger.rows) == list(range(50))


@pytest.mark.parametrize("kernel", [None, zoo.matern()])
def test_noise_that_is_known_for_some_runs_is_used(kernel):
    loop = SBPE(POOL, budget=8, covar_module=kernel)
    loop.add(POOL[:60], hill(POOL[:60]) + 0.005 * torch.randn(60))
    loop.add(POOL[60:80], hill(POOL[60:80]) + torch.randn(20), 1.0)
    assert error(loop) < 0.03


@pytest.mark.parametrize("reading", [1e4, -1e4])
def test_a_reading_with_a_vast_error_has_no_effect(reading):
    loop = SBPE(POOL, budget=8)
    loop.add(POOL[:60], hill(POOL[:60]) + 0.005 * torch.randn(60))
    before = error(loop)
    loop.add(POOL[60:61], [reading], 1e12)
    assert error(loop) == pytest.approx(before, rel=0.05)


def test_quantiles_give_back_a_readings_normal_score():
    z, ones = np.linspace(-9, 9, 41), np.ones(41)
    expected = forecasts.from_gaussians(0 * z, 0.75 * ones, 0.25 * ones, lambda v: np.sinh(v / 8))
    values, unknown = np.sinh(z / 8), np.nan * z
    np.testing.assert_allclose(forecasts.standardised_errors(expected, values, unknown), z, 0.05)
    mirrored = forecasts.standardised_errors(forecasts.negated(expected), -values, unknown)
    np.testing.assert_allclose(mirrored, -z, 0.05)
    linear = forecasts.from_gaussians(ones, 0.75 * ones, 0.25 * ones, lambda v: 2 * v)
    told = forecasts.standardised_errors(linear, 2 + 2 * z, 13 * ones)
    np.testing.assert_allclose(told, z / 2, atol=1e-12)
