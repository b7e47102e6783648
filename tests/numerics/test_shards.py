from unittest.mock import patch

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from botorch_mvr import select_batch
from botorch_mvr.numerics import shards
from botorch_mvr.pools import sources
from tests import oracle, zoo


@settings(max_examples=40)
@given(
    st.sampled_from([0.01, 0.2, 1.0]),
    st.integers(0, 1000),
    st.integers(20, 200),
    st.integers(1, 30),
    st.booleans(),
    st.booleans(),
    st.booleans(),
)
def test_slicing_changes_no_pick(lengthscale, seed, size, offered, on_grid, unique, weighted):
    X, kernel = zoo.rand(300, 3, seed=seed), zoo.matern(lengthscale)
    X = (4 * X).floor() / 4 if on_grid else X
    weights = (3 * zoo.rand(300, seed=seed + 1)).floor() if weighted else None
    with (
        patch.object(sources, "SLICE", size),
        patch.multiple(shards, _LEAST_OFFERED=offered, _LEAST_IN_ALL=0),
    ):
        picks = select_batch(zoo.prior_model(kernel, 3), X, 40, weights=weights, unique=unique)
    assert picks.tolist() == oracle.greedy(oracle.dense(kernel, X), 0.01, 40, weights, unique)


def test_a_near_tie_is_judged_against_the_maximum_of_all_slices(small_slices):
    X, kernel = torch.arange(256.0).double()[:, None], zoo.matern(1e-3)
    weights = 1 + 1e-11 * (X[:, 0] + 0.3).clamp_max(127.3)
    weights[200] = 1 + 1e-11 * 160  # The pick is neither the first slice's own nor its top.
    picks = select_batch(zoo.prior_model(kernel, 1), X, 3, weights=weights)
    assert picks.tolist() == oracle.greedy(oracle.dense(kernel, X), 0.01, 3, weights)
    assert picks[0] == 60


def test_replicates_are_merged_across_slices(small_slices):
    X, kernel = zoo.rand(200, 1), zoo.matern(0.5)
    picks = select_batch(zoo.prior_model(kernel, 1, 0.3), X, 900)
    assert picks.tolist() == oracle.greedy(oracle.dense(kernel, X), 0.3, 900)


@pytest.mark.parametrize("name", zoo.MODELS)
def test_each_model_gives_the_same_picks_on_a_streamed_array(name, request):
    model, X = zoo.MODELS[name](*zoo.data()), zoo.rand(300, 3, seed=3)
    X[:, 2] = X[:, 2].round()
    whole = select_batch(model, X, 12, X_pending=X[:2])
    request.getfixturevalue("small_slices")
    assert select_batch(model, X.numpy(), 12, X_pending=X[:2]).tolist() == whole.tolist()


def test_a_slice_without_weight_is_passed_over(small_slices):
    weights = torch.tensor(np.arange(400) >= 390)
    picks = select_batch(
        zoo.prior_model(zoo.matern(), 2), zoo.rand(400, 2), 10, weights=weights, unique=True
    )
    assert sorted(picks.tolist()) == list(range(390, 400))
