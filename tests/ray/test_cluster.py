"""Real Ray, as a cluster of two node processes on loopback."""

import os
import signal
import time

import numpy as np
import pandas as pd
import pytest
import ray

from benchmarks.cluster import loopback_cluster
from botorch_mvr import SBPE, Assumptions, Campaign, Outcome, select_batch
from botorch_mvr.numerics import shards
from botorch_mvr.ray import RayExecutor, RayPool
from tests import zoo
from tests.cli import ok

X = zoo.rand(20_000, 3).float().numpy()
MODEL = zoo.SingleTaskGP(*zoo.data(), covar_module=zoo.matern(0.2))


@pytest.fixture(autouse=True)
def _short_offers(monkeypatch):
    """Offer as small a share of this pool as of a large one."""
    monkeypatch.setattr(shards, "_LEAST_IN_ALL", 0)


def bowl(points):
    return -(points - 0.3).square().sum(-1)


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    path = tmp_path_factory.mktemp("ray") / "pool.parquet"
    pd.DataFrame(X, columns=list("abc")).to_parquet(path, row_group_size=3000)
    return path


@pytest.fixture(scope="module")
def pool(file):
    with loopback_cluster(2) as cluster, RayPool(file, address=cluster.address) as pool:
        yield pool


def test_two_nodes_give_the_same_picks_and_only_shortlists_travel(pool):
    assert len(set(pool.slices.each(lambda _: ray.get_runtime_context().get_node_id()))) == 2
    expected, before = select_batch(MODEL, X, 50).tolist(), pool.traffic
    assert select_batch(MODEL, pool, 50).tolist() == expected
    messages = pool.traffic.messages - before.messages
    assert (pool.traffic.bytes - before.bytes) / messages < X.nbytes / 20
    options = {"weights": zoo.rand(len(X)), "unique": True, "X_pending": zoo.rand(4, 3)}
    assert select_batch(MODEL, pool, 20, **options).equal(select_batch(MODEL, X, 20, **options))


@pytest.mark.parametrize("assumptions", [None, Assumptions(zoo.matern(1.0), 5.0, 0.1)])
def test_a_campaign_on_ray_equals_one_in_memory(pool, assumptions):
    here, there = (SBPE(p, budget=48, rounds=3, assumptions=assumptions) for p in (X, pool))
    assert there.run(bowl).regret_bound == pytest.approx(here.run(bowl).regret_bound)
    assert there.ledger.rows.tolist() == here.ledger.rows.tolist()
    assert there.survivors().equal(here.survivors())


def test_several_outcomes_on_ray_equal_those_in_memory(pool):
    target = [Outcome("y", "max", at_least=-0.2), Outcome(0, "max", known=True)]
    here, there = (SBPE(p, budget=32, rounds=2, target=target) for p in (X, pool))
    assert there.run(bowl).regret_bound == pytest.approx(here.run(bowl).regret_bound)
    assert there.front()[0].equal(here.front()[0])
    assert there.passing().index.equal(here.passing().index)


def test_a_campaign_file_opens_with_workers_or_without(pool, tmp_path):
    campaign = Campaign(pool, "y", budget=32)
    plate = campaign.ask()
    campaign.tell(plate.assign(y=plate["a"]))
    campaign.save(tmp_path / "c.db")
    plates = [Campaign.load(tmp_path / "c.db", pool=p).ask() for p in (None, pool)]
    pd.testing.assert_frame_equal(*plates)


def test_the_commands_give_the_same_plate_and_status_with_workers(pool, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("pool.npy", zoo.rand(40_000, 3).numpy())  # Enough to be screened roughly.
    campaign = Campaign("pool.npy", "y", budget=48, rounds=2)
    plate = campaign.ask()
    campaign.tell(plate.assign(y=plate["x0"] * plate["x1"]))
    for name in "ab":
        campaign.save(name)
    before = set(ray._private.state.actors())
    for command in ("ask", "status"):
        assert ok(command, "a", "--ray", "auto").stdout == ok(command, "b").stdout
    assert len(set(ray._private.state.actors()) - before) == 4


def test_a_campaign_that_holds_its_table_has_nothing_to_spread(tmp_path):
    Campaign(pd.DataFrame({"x": range(9)}), "y", budget=4).save(tmp_path / "c.db")
    with pytest.raises(ValueError, match="no pool on disk"):
        Campaign.load(tmp_path / "c.db", pool=RayPool)


def test_a_worker_killed_in_mid_round_changes_no_pick(pool, monkeypatch):
    expected = select_batch(MODEL, X, 80, unique=True)
    pids = pool.slices.each(lambda _: os.getpid())
    run, calls = pool.crew.run, iter(range(10**6))

    def run_with_a_kill(call):
        if next(calls) == 6:
            os.kill(pids[1], signal.SIGKILL)
        return run(call)

    monkeypatch.setattr(pool.crew, "run", run_with_a_kill)
    assert select_batch(MODEL, pool, 80, unique=True).equal(expected)
    assert next(calls) > 8
    now = pool.slices.each(lambda _: os.getpid())
    assert (now[0], now[1] != pids[1]) == (pids[0], True)


def test_an_answer_that_ray_has_lost_is_made_again(pool, monkeypatch):
    expected, send, calls = select_batch(MODEL, X, 30), pool.crew._send, iter(range(10**6))

    lost = []

    @ray.remote(num_cpus=0)
    class Owner:
        def start(self):
            return [ray.remote(num_cpus=0)(lambda: time.sleep(60)).remote()]

    def send_and_lose(worker, call):
        references = send(worker, call)
        if next(calls) == 5:  # An object whose owner has died is lost for good.
            owner = Owner.remote()
            references[-1:] = ray.get(owner.start.remote())
            ray.kill(owner)
            lost.append(references[-1].future().exception(60))
        return references

    monkeypatch.setattr(pool.crew, "_send", send_and_lose)
    assert select_batch(MODEL, pool, 30).equal(expected)
    assert isinstance(lost[0], ray.exceptions.ObjectLostError)


def test_a_run_whose_worker_dies_is_not_done_twice(pool, tmp_path):
    def experiment():
        with (tmp_path / "log").open("a") as log:
            log.write("run")
        os._exit(1)

    with RayExecutor() as executor:
        executor.submit(experiment)
    assert (tmp_path / "log").read_text() == "run"


def test_a_workers_error_arrives_as_itself_and_the_pool_goes_on(pool):
    with pytest.raises(ZeroDivisionError):
        pool.slices.derive(lambda _: 1 / 0)
    assert sum(pool.slices.each(len)) == len(X)


def test_more_workers_than_cpus_are_refused(pool):
    with pytest.raises(ValueError, match="CPUs for 2 workers"):
        RayPool(X, workers=3)


def test_runs_are_evaluated_on_ray_while_a_pool_is_open(pool):
    loop = SBPE(X[:200], budget=12, rounds=2)
    with pytest.warns(UserWarning, match="ZeroDivisionError"):
        loop.run(lambda x: 1 / 0 if x[0, 0] > 0.7 else x[0, 1], executor=RayExecutor())
    points = X[loop.ledger.rows]
    np.testing.assert_equal(loop.ledger.values, np.where(points[:, 0] > 0.7, np.nan, points[:, 1]))


def test_the_executor_waits_at_its_end_and_a_crash_is_the_runs_own(pool):
    with RayExecutor() as executor:
        crash, fine = executor.submit(os._exit, 1), executor.submit(pow, 2, exp=3)
    assert isinstance(crash.exception(0), ray.exceptions.WorkerCrashedError)
    assert fine.result(0) == 8
