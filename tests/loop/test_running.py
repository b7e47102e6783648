import os
import threading
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd
import pytest
import torch

from botorch_mvr import SBPE, Campaign, Checkpoint
from tests import zoo

X = zoo.rand(300, 2)
SPACES = {
    "pool": lambda _: {"choices": X.float()},
    "box": lambda _: {"bounds": torch.tensor([[0.0, 0.0], [1.0, 1.0]])},
    "levels": lambda _: {"factors": [[0, 1, 2], np.linspace(0, 1, 30)], "cat_dims": [0]},
    "disk": lambda folder: {"choices": np.save(folder / "p.npy", X) or folder / "p.npy"},
}


def bowl(points):
    return -(points - 0.3).square().sum(-1)


def new(**space):
    return SBPE(**(space or {"choices": X}), budget=24, batch_size=8)


def test_a_round_runs_side_by_side_and_gives_the_same_campaign():
    serial, parallel, together = new(), new(), threading.Barrier(8, timeout=30)
    serial.run(bowl)
    with ThreadPoolExecutor(8) as executor:
        parallel.run(lambda x: 0 * together.wait() + bowl(x), executor=executor)
    assert parallel.ledger.values.tolist() == serial.ledger.values.tolist()


def test_a_run_that_raises_has_failed():
    def objective(x):
        return 1 / 0 if x[0, 0] > 0.7 else bowl(x)

    loop = new()
    with ThreadPoolExecutor(2) as executor, pytest.warns(UserWarning, match="ZeroDivisionError"):
        loop.run(objective, executor=executor)
    raising = np.flatnonzero(X[loop.ledger.rows, 0] > 0.7).tolist()
    assert loop.ledger.failed.tolist() == sorted(loop.errors) == raising != []


@pytest.mark.parametrize("objective", [lambda x: 1 / 0, lambda x: x, lambda x: np.inf])
def test_an_objective_that_never_works_spends_no_budget(objective):
    loop = new()
    loop.add(X[:3], bowl(X[:3]))
    with (
        ThreadPoolExecutor(2) as executor,
        pytest.raises(RuntimeError, match="No run of this round"),
    ):
        loop.run(objective, executor=executor)
    assert len(loop.ledger.pending) == 8


def test_runs_that_a_dead_executor_lost_stay_outstanding():
    loop = new()
    dying = ProcessPoolExecutor(1, get_context("spawn"), initializer=os._exit, initargs=(1,))
    with dying, pytest.raises(BrokenExecutor):
        loop.run(torch.sum, executor=dying)
    assert len(loop.ledger.pending) == 8


@pytest.mark.parametrize("space", SPACES)
def test_an_interrupted_run_resumes_and_repeats_nothing(space, tmp_path):
    space, save, calls = SPACES[space](tmp_path), Checkpoint(tmp_path / "run.db"), []

    def started():
        loop = new(**space)
        loop.add([[1.0, 1.0]], [-0.98])
        return loop

    def objective(x):
        calls.append(x)
        if len(calls) == 12:
            raise KeyboardInterrupt
        return bowl(x)

    whole, resumed = started(), started()
    whole.run(bowl)
    with ThreadPoolExecutor(1) as executor:
        with pytest.raises(KeyboardInterrupt):
            started().run(objective, executor=executor, save=save)
        assert 12 <= len(Campaign.load(save.path).loop.ledger.measured) <= 16
        resumed.run(objective, executor=executor, save=save)
    assert len(calls) == 25
    assert resumed.ledger.values.tolist() == whole.ledger.values.tolist()
    assert Campaign.load(save.path).best().mean == pytest.approx(whole.best().mean, abs=1e-5)


def test_a_checkpoint_of_another_run_is_left_alone(tmp_path):
    save = Checkpoint(tmp_path / "run.db")
    new().run(bowl, save=save)
    before = save.path.read_bytes()
    with pytest.raises(FileExistsError, match="another campaign"):
        new(choices=X + 1).run(lambda x: 1 / 0, save=save)
    with pytest.raises(TypeError, match="Checkpoint"):
        new().run(bowl, save=save.path)
    assert save.path.read_bytes() == before


def test_an_objective_that_breaks_later_loses_no_round():
    loop, calls = new(), iter(range(99))
    with ThreadPoolExecutor(1) as executor, pytest.raises(RuntimeError, match="6 raised"):
        loop.run(lambda x: [*[1.0] * 8, np.nan, np.nan][next(calls)], executor=executor)
    assert (len(loop.ledger.failed), len(loop.ledger.pending)) == (2, 6)


def test_a_feature_named_y_is_not_taken_for_the_outcome(tmp_path):
    pd.DataFrame(X.numpy(), columns=["x", "y"]).to_parquet(tmp_path / "p.parquet")
    new(choices=tmp_path / "p.parquet").run(bowl, save=Checkpoint(tmp_path / "run.db"))
    runs = Campaign.load(tmp_path / "run.db").history
    assert runs["y_"].tolist() == bowl(torch.tensor(runs[["x", "y"]].to_numpy())).tolist()
