"""Screening a large pool in float32 changes no answer."""

import numpy as np
import pytest
import torch
from gpytorch.kernels import LinearKernel, RQKernel
from hypothesis import given, settings
from hypothesis import strategies as st

from botorch_mvr import SBPE
from botorch_mvr.loop import analysis
from botorch_mvr.numerics import strips
from tests import zoo


def pool(kind, size=6000, seed=0):
    X = zoo.rand(size, 4, seed=seed)
    if kind == "stepped":
        return (6 * X).floor(), {}
    if kind == "levels":
        table = zoo.rand(9, 3, seed=seed + 1).numpy()
        return (9 * X).floor(), {"cat_dims": [0, 1, 2], "descriptors": {1: table}}
    if kind == "outlying":
        X[::500] *= 40
    return X, {"covar_module": RQKernel() + LinearKernel()} if kind == "kernel" else {}


def played(X, options, noise, seed=0, failing=False):
    loop, rng = SBPE(X, budget=72, batch_size=24, seed=seed, **options), np.random.default_rng(seed)
    seen, scale = [], X.median(0).values * 2
    while not loop.done:
        batch = loop.ask()
        at = batch.X / scale
        y = (torch.sin(3 * at[:, 0]) - (at - 0.3).square().sum(-1).sqrt()).numpy()
        y += noise * rng.normal(size=len(y))
        loop.tell(batch.ids, np.where(failing & (at[:, 1] > 0.7).numpy(), np.nan, y))
        best = loop.best()
        seen.append([batch.index, loop.survivors(), [best.regret_bound, *loop.top(5)[1].mean]])
    return loop, seen


@pytest.mark.parametrize(
    ("kind", "noise", "more", "failing", "sliced"),
    [
        ("smooth", 0.1, {}, False, False),
        ("smooth", 0.0, {}, False, True),
        ("smooth", 0.1, {"top_k": 50, "unique": True}, True, False),
        ("stepped", 0.1, {}, False, False),
        ("levels", 0.0, {}, False, False),
        ("outlying", 0.01, {}, False, False),
        ("kernel", 0.1, {}, False, False),
    ],
)
def test_rough_moments_change_no_pick_bound_or_survivor(
    kind, noise, more, failing, sliced, monkeypatch, request
):
    if sliced:
        request.getfixturevalue("small_slices")
    X, options = pool(kind, 1000 if sliced else 6000)
    exact = played(X, options | more, noise, failing=failing)[1]
    monkeypatch.setattr(analysis, "ROUGH_FROM", 0)
    loop, rough = played(X, options | more, noise, failing=failing)
    assert loop._verdict().posterior.chunks.items[0].rough is not None
    for ours, theirs in zip(rough, exact, strict=True):
        assert all(map(torch.equal, ours[:2], theirs[:2]))
        assert np.allclose(ours[2], theirs[2], 1e-7)


@settings(max_examples=12)
@given(
    st.sampled_from(["smooth", "stepped", "levels", "outlying"]),
    st.sampled_from([0.0, 0.01, 0.5]),
    st.integers(0, 100),
)
def test_the_true_moments_lie_between_the_rough_ends(kind, noise, seed):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(analysis, "ROUGH_FROM", 0)
        (chunk,) = played(*pool(kind, seed=seed), noise, seed)[0]._verdict().posterior.chunks.items
    (least, most), true = chunk.ends(), chunk.exact(np.arange(len(chunk.mean)))
    for name in ("mean", "variance"):
        low, middle, high = (getattr(each, name) for each in (least, true, most))
        assert ((low <= middle) & (middle <= high)).all()
    assert np.median((most.variance - least.variance) / true.variance) < 0.5


@pytest.mark.parametrize("kind", ["stepped", "levels"])
def test_the_tables_of_a_factorial_pool_give_the_kernel(kind):
    verdict = played(*pool(kind), 0.1)[0]._verdict()
    covariance, X = verdict.surrogate.covariance, verdict.features
    kernel, anchors = covariance.kernel, covariance.anchors
    assert strips._values(X, anchors[:, -1]) is not None
    parts = zip(*strips.strips(kernel, X, anchors, torch.float32), strict=True)
    K, prior = (torch.cat(part).double() for part in parts)
    assert torch.allclose(K, kernel.cross(kernel.embed(X), anchors), rtol=1e-4, atol=1e-5)
    assert torch.allclose(prior, kernel.diagonal(kernel.embed(X)), rtol=1e-5)
