"""The closed forms behind the inspection, against dense refits and quadrature."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from botorch_mvr.models.inspection import censored, left_out
from botorch_mvr.models.inspection.left_out import Block
from botorch_mvr.numerics.kernels import Matern
from botorch_mvr.runs.censoring import parsed, written


def case(seed):
    rng = np.random.default_rng(seed)
    x, group = rng.random(6), np.append(np.arange(6), rng.integers(6, size=4))
    K = np.exp(-np.abs(x[:, None] - x) / 0.5)
    return Block(np.arange(10), group, torch.tensor(K)), rng.normal(size=10), rng.uniform(1, 30, 10)


def dense(block, z, precision, used, run):
    K = block.K.numpy()[block.group][:, block.group]
    weights = np.linalg.solve(K[used][:, used] + np.diag(1 / precision[used]), K[used, run])
    return weights @ z[used], K[run, run] - weights @ K[used, run]


@given(st.integers(0, 10**6))
def test_leaving_out_equals_conditioning_on_the_rest(seed):
    block, z, precision = case(seed)
    alone = block.without_candidate(z, precision)
    beside = block.with_replicates(z, precision, *alone)
    for run in range(10):
        for ours, used in ((alone, block.group != block.group[run]), (beside, block.runs != run)):
            assert np.array(ours)[:, run] == pytest.approx(dense(block, z, precision, used, run))


@given(st.integers(0, 10**6), st.sampled_from([-1.0, 1.0]))
def test_a_stand_in_gives_the_moments_of_the_censored_posterior(seed, side):
    block, z, precision = case(seed)
    mean, variance = dense(block, z, precision, block.runs > 0, 0)
    f = mean + variance**0.5 * np.linspace(-14, 14, 8001)
    density = stats.norm.pdf(f, mean, variance**0.5)
    density *= stats.norm.cdf(side * (f - z[0]) * precision[0] ** 0.5)
    centre = np.average(f, weights=density)
    sites = censored.sites(block, z, precision, side * (block.runs == 0))
    ours = dense(block, *sites, block.runs >= 0, 0)
    assert ours[0] == pytest.approx(centre, abs=0.02)
    assert ours[1] == pytest.approx(np.average((f - centre) ** 2, weights=density), rel=0.05)


def test_blocks_hold_each_run_once_and_keep_replicates_together(monkeypatch):
    monkeypatch.setattr(left_out, "_WHOLE", 8)
    monkeypatch.setattr(left_out, "_BLOCK", 8)
    rows, one = np.random.default_rng(0).integers(40, size=100), torch.ones(1, 1).double()
    blocks = list(left_out.blocks(Matern(2.5, one, one[0, 0]), torch.rand(40, 1).double(), rows))
    assert sorted(np.concatenate([block.runs for block in blocks])) == list(range(100))
    assert sum(len(block.K) for block in blocks) == len(set(rows)) > 2 * len(blocks[0].K)


@given(st.floats(allow_nan=False, allow_infinity=False), st.sampled_from([-1, 0, 1]))
def test_a_written_limit_reads_back(value, code):
    assert parsed(written(value, code)) == (value, code)


@pytest.mark.parametrize("cell", ["<LOD", "< loq", "n.d.", "ND", "BDL", "not detected", "trace"])
def test_words_for_not_detected(cell):
    assert written(*parsed(cell)) == "n.d."
