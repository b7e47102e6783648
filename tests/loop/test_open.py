"""The loop with a user's model, and with runs that are asked for one by one."""

import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import torch
from botorch.models import SingleTaskGP
from botorch.models.transforms import Log
from botorch.optim import optimize_acqf_discrete

from botorch_mvr import (
    SBPE,
    Assumptions,
    Campaign,
    Checkpoint,
    GapWeightedVariance,
    ScreeningGP,
    SparseGP,
)
from tests import zoo

POOL = zoo.rand(400, 2)
SPACES = [{"choices": POOL}, {"bounds": [[0, 0], [1, 1]]}]


def loss(X):
    return 1 + (X - 0.3).square().sum(-1) + 0.003 * (997 * X.sum(-1)).sin()


MODELS = {
    "exact": lambda X, Y: zoo.fit(SingleTaskGP(X, Y)),
    "sparse": lambda X, Y: zoo.fit(SparseGP(X, Y, inducing_points=20)),
    "log": lambda X, Y: zoo.fit(SingleTaskGP(X, Y, outcome_transform=Log())),
    "screening": lambda X, Y: zoo.fit(ScreeningGP(X, Y)),
}


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("space", SPACES)
def test_any_model_finds_the_minimum_and_gives_the_estimates(name, space):
    def model(X, Y):
        fits.append(MODELS[name](X, Y))
        return fits[-1]

    fits = []
    best = SBPE(**space, budget=48, rounds=3, minimize=True, model=model).run(loss)
    assert loss(best.X) - 1 < min(0.02, best.regret_bound + 0.01) < np.inf
    assert best.lower < best.mean < best.upper
    assert best.mean == pytest.approx(fits[-1].posterior(best.X[None]).mean.item(), rel=1e-3)


def test_a_users_model_is_picked_from_by_the_rule_and_survives_failed_runs():
    loop = SBPE(POOL, budget=36, rounds=3, model=MODELS["exact"])
    first = loop.ask()
    loop.tell(first.ids, -loss(first.X))
    acqf = GapWeightedVariance(MODELS["exact"](first.X, -loss(first.X)[:, None]), POOL)
    second = loop.ask()
    # No replicate has shown noise yet, so none is picked twice; the last two may link the plates.
    assert second.X[:10].equal(optimize_acqf_discrete(acqf, 10, POOL, unique=True)[0])
    loop.tell(second.ids, (-loss(second.X)).where(second.ids % 3 > 0, torch.nan))
    assert len(loop.ask()) == 12


def test_a_campaign_with_its_own_model_is_saved_and_asks_for_it_again(tmp_path):
    def model(train_X, train_Y, train_Yvar=None):
        assert train_Yvar.flatten().tolist() == [0.25] * 8
        return SingleTaskGP(train_X, train_Y, train_Yvar)

    campaign = Campaign(pd.DataFrame(POOL.numpy(), columns=["a", "b"]), "y", budget=32, model=model)
    plate = campaign.ask()
    campaign.tell(plate.assign(y=plate["a"], sd=0.5), sd="sd")
    campaign.save(tmp_path / "c.db")
    with pytest.raises(ValueError, match="model="):
        Campaign.load(tmp_path / "c.db").ask()
    assert Campaign.load(tmp_path / "c.db", model=model).ask().equals(campaign.ask())


def test_new_runs_are_those_of_the_whole_batch_and_end_with_the_budget():
    whole, parts = (SBPE(POOL, budget=48, rounds=3) for _ in range(2))
    for loop in (whole, parts):
        first = loop.ask()
        loop.tell(first.ids, -loss(first.X))
    batches = [parts.ask(n) for n in (1, 0, 5, 10)]
    # A whole plate ends in two runs that link it to the last.
    assert torch.cat([batch.index for batch in batches])[:14].equal(whole.ask().index[:14])
    np.testing.assert_allclose(parts.ledger.forecasts[:30], whole.ledger.forecasts[:30])
    assert parts.ask().ids.tolist() == list(range(16, 32))
    assert (len(parts.ask(100)), len(parts.ask(1)), parts.done) == (16, 0, False)
    assert np.bincount(parts.ledger.rounds).tolist() == [0, 16, 16, 16]


@pytest.mark.parametrize("space", SPACES)
def test_one_run_at_a_time_spreads_out_at_first_and_ends_with_a_true_bound(space):
    loop, out = SBPE(**space, budget=48, minimize=True), []
    while not loop.done:
        out += [batch for batch in [loop.ask(1)] if len(batch)]
        if len(out) > 3 or not loop.runs_left():
            batch = out.pop(0)
            loop.tell(batch.ids, loss(batch.X))
    assert torch.pdist(loop.choices[loop.ledger.rows[:12].tolist()]).min() > 0.05
    best = loop.best()
    assert loss(best.X) - loss(POOL).min() < min(0.01, best.regret_bound) <= best.regret_bound < 1


def test_workers_are_kept_going_while_one_run_lingers(tmp_path):
    def objective(x):
        with lock:
            started.append(x)
            number, going[0] = len(started), going[0] + 1
            going[1] = max(going)
        if number == 24:
            last.set()
        assert number > 1 or last.wait(60)
        with lock:
            going[0] -= 1
        return loss(x)

    started, going, lock, last = [], [0, 0], threading.Lock(), threading.Event()
    loop = SBPE(POOL, budget=24, minimize=True)
    with ThreadPoolExecutor(8) as executor:
        loop.run(objective, executor=executor, workers=3, save=Checkpoint(tmp_path / "c.db"))
    assert (len(started), loop.errors, going[1] <= 3) == (24, {}, True)
    assert Campaign.load(tmp_path / "c.db").history["y"].notna().sum() == 24


def test_what_cannot_work_is_refused_by_name():
    proved = SBPE(POOL, budget=8, assumptions=Assumptions(zoo.matern(), 1, 1))
    with pytest.raises(ValueError, match="whole rounds"):
        proved.ask(1)
    with pytest.raises(ValueError, match="needs an executor"):
        SBPE(POOL, budget=8).run(loss, workers=2)
    with pytest.raises(ValueError, match="only one"):
        SBPE(POOL, budget=8, model=MODELS["exact"], covar_module=zoo.matern())
    with pytest.raises(TypeError, match="must be a function"):
        SBPE(POOL, budget=8, model=SingleTaskGP(*zoo.data()))


@pytest.mark.parametrize("space", SPACES)
def test_a_pickled_loop_goes_on_as_the_original_does(space):
    loop = SBPE(**space, budget=24, rounds=2)
    loop.tell(loop.ask().ids, loss(loop.ask().X))
    loop.best()
    assert pickle.loads(pickle.dumps(loop)).ask().X.equal(loop.ask().X)
