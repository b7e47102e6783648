import json
import math
import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import gpytorch
import numpy as np
import pandas as pd
import pytest
import torch
from botorch.models.utils.gpytorch_modules import (
    get_covar_module_with_dim_scaled_prior,
    get_matern_kernel_with_gamma_prior,
)
from gpytorch import kernels
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from botorch_mvr import Assumptions, Campaign, Outcome, Plate, Range
from tests import zoo

TABLE = pd.DataFrame({"x": np.linspace(0, 1, 30), "kind": ["a", "None", "=b"] * 10})
SAVED = Path(__file__).with_name("saved")


def outcome(plate):
    return np.sin(3 * plate["x"]) + 0.05 * np.cos(7.0 * plate["run_id"])


def step(campaign, count=None):
    plate = campaign.ask()[:count]
    campaign.tell(plate.assign(y=outcome(plate)))


def started(table=TABLE, **options):
    campaign = Campaign(table, "y", **{"budget": 30, "batch_size": 10} | options)
    step(campaign, 6)
    return campaign


def same(one, other):
    pd.testing.assert_frame_equal(one.history, other.history, check_exact=True)
    a, b = one.best(), other.best()
    assert (a.index, a.mean, a.regret_bound, a.note) == (b.index, b.mean, b.regret_bound, b.note)
    assert one.loop.standings() == other.loop.standings()


class Scaled(kernels.RBFKernel):
    def __init__(self, factor):
        super().__init__()
        self.factor = factor

    def forward(self, *points, **options):
        return self.factor * super().forward(*points, **options)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"minimize": True, "unique": True},
        {
            "table": {"x": Range(0, 1), "kind": ["a", "b"], "n": range(3)},
            "inequality_constraints": [(["x", "n"], [1, 1], 0.5)],
        },
        {"assumptions": Assumptions(zoo.matern(0.5), 5, 0.1)},
        {"covar_module": get_covar_module_with_dim_scaled_prior(2)},
        {"covar_module": get_matern_kernel_with_gamma_prior(2).double()},
        {
            "covar_module": kernels.RQKernel(active_dims=[0]) * kernels.PeriodicKernel()
            + kernels.LinearKernel()
        },
    ],
)
def test_a_campaign_that_is_reloaded_at_each_step_equals_an_uninterrupted_one(tmp_path, options):
    whole, resumed = started(**options), started(**options)
    extra = pd.DataFrame({"x": [0.123, 1.0], "kind": ["new", "a"], "n": 1, "y": [0.4, "failed"]})
    for change in (
        step,
        lambda c: c.add(extra),
        lambda c: c.exclude([2]),
        lambda c: step(c, 3),
        Campaign.close_round,
        step,
    ):
        resumed.save(tmp_path / "c")
        resumed = Campaign.load(tmp_path / "c")
        change(whole), change(resumed)
    same(whole, resumed)


def test_a_custom_kernel_is_asked_for_and_checked(tmp_path):
    campaign = started(covar_module=Scaled(2.0))
    campaign.save(tmp_path / "c")
    for kernel, message in (
        (None, "custom Scaled"),
        (Scaled(3.0), "differs"),
        (zoo.matern(), "differs"),
    ):
        with pytest.raises(ValueError, match=message):
            Campaign.load(tmp_path / "c", kernel=kernel)
    same(campaign, Campaign.load(tmp_path / "c", kernel=Scaled(2.0)))


def test_a_kernel_with_unusual_parts_is_never_rebuilt_wrongly(tmp_path):
    constraint = gpytorch.constraints.Positive(transform=torch.exp, inv_transform=torch.log)
    started(covar_module=kernels.RBFKernel(lengthscale_constraint=constraint)).save(tmp_path / "c")
    with pytest.raises(ValueError, match="custom RBFKernel"):
        Campaign.load(tmp_path / "c")


def test_a_table_comes_back_with_its_types_names_and_index(tmp_path):
    table = pd.DataFrame(
        {
            "x": np.float32([0.1, 0.2, 0.3]),
            7: pd.Categorical([3, 1, 3]),
            "mixed": ["a", 1, "é"],
            "layers": [(64, 32), (8,), (64, 32)],
            "odd": pd.Categorical([1, "b", 1]),
            "day": pd.to_datetime(["2024-01-02"] * 2 + ["2024-01-03"]),
            "flag": [True, False, True],
            "id": ["p", None, "r"],
            "n": pd.array([1, 2, 3], "Int64"),
        },
        index=["u", "v", "w"],
    )
    campaign = started(table, labels=["id"])
    campaign.save(tmp_path / "c")
    loaded = Campaign.load(tmp_path / "c")
    campaign.save(tmp_path / "c")
    same(campaign, loaded)
    pd.testing.assert_series_equal(campaign.best().row, loaded.best().row)


def test_saving_never_loses_what_the_file_has(tmp_path):
    path, stale = tmp_path / "c", started()
    stale.save(path)
    with Campaign.edit(path) as campaign:
        step(campaign, 1)
    before = path.read_bytes()
    for other, message in ((stale, "lacks"), (started(seed=1), "another campaign")):
        with pytest.raises(FileExistsError, match=message):
            other.save(path)
    assert path.read_bytes() == before
    stale.save(path, replace="any")
    same(stale, Campaign.load(path))


def sql(statement):
    def change(path):
        with closing(sqlite3.connect(path)) as database, database:
            database.execute(statement)

    return change


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (sql("INSERT INTO parts VALUES ('more', 1)"), "Upgrade"),
        (sql("UPDATE runs SET plate = 1, well = 0"), "damaged"),
        (sql("UPDATE results SET outcome = 1"), "damaged"),
        (sql("UPDATE results SET censoring = 1"), "damaged"),
        (sql("PRAGMA user_version = 3"), "newer"),
        (sql("PRAGMA application_id = 0"), "not a campaign"),
        (sql("UPDATE results SET value = 9 WHERE run_id = 0"), "damaged"),
        (sql("DROP TABLE runs"), "damaged"),
        (lambda path: path.write_text("x,y\n1,2\n" * 30), "not a campaign"),
        (lambda path: path.write_bytes(path.read_bytes()[:6000]), "damaged"),
    ],
)
def test_a_newer_foreign_or_damaged_file_is_refused_by_name_and_left_alone(
    tmp_path, change, message
):
    path = tmp_path / "odd.db"
    started().save(path)
    change(path)
    before = path.read_bytes()
    for action in (Campaign.load, started().save):
        with pytest.raises(ValueError, match=f"odd.db.*{message}"):
            action(path)
    assert path.read_bytes() == before


def test_a_flipped_byte_is_refused_or_harmless(tmp_path):
    path, campaign = tmp_path / "c", started()
    campaign.save(path)
    whole, refused = path.read_bytes(), []
    for at in np.random.default_rng(0).choice(np.flatnonzero(list(whole)), 150):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0x10]) + whole[at + 1 :])
        try:
            history = Campaign.load(path).history
        except (ValueError, OSError) as error:
            refused.append(str(error))
        else:
            pd.testing.assert_frame_equal(history, campaign.history)
    assert len(refused) > 100
    assert all(str(path) in message for message in refused)


@pytest.mark.parametrize("name", ["table", "factors", "proved"])
def test_version_1_files_open_whole_and_go_on(tmp_path, name):
    campaign = Campaign.load(shutil.copy(SAVED / f"{name}-v1.sqlite", tmp_path))
    expected = json.loads((SAVED / f"{name}-v1.json").read_text())
    assert json.loads(campaign.history.to_json(orient="records")) == expected
    while not campaign.done:
        step(campaign)
    assert campaign.best().row["x"] == pytest.approx(math.pi / 6, abs=0.2)


class Lab(RuleBasedStateMachine):
    """A campaign that is saved and loaded, one that never is, and what both were told."""

    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.path, self.results, self.issued = Path(self.folder.name, "c"), {}, 0
        self.both = [Campaign(TABLE, "y", budget=12, batch_size=3) for _ in range(2)]

    def teardown(self):
        self.folder.cleanup()

    @rule()
    def ask(self):
        one, other = (campaign.ask() for campaign in self.both)
        pd.testing.assert_frame_equal(one, other)
        self.issued = max([self.issued, *(one["run_id"] + 1)])
        assert set(one["run_id"]) == set(range(self.issued)) - set(self.results)

    @precondition(lambda self: self.issued)
    @rule(
        back=st.sets(st.integers(1, 4), min_size=1),
        value=st.sampled_from(["failed", 0.1, 1.0, -2.5]),
        correct=st.booleans(),
    )
    def tell(self, back, value, correct):
        runs = [max(self.issued - n, 0) for n in back]
        plate = pd.DataFrame({"run_id": runs, "y": value})
        if correct or all(self.results.get(run, value) == value for run in runs):
            for campaign in self.both:
                campaign.tell(plate, correct=correct)
            self.results |= dict.fromkeys(runs, value)
        else:
            with pytest.raises(ValueError, match="already has"):
                self.both[0].tell(plate)

    @rule(load=st.booleans())
    def save(self, load):
        self.both[0].save(self.path)
        if load:
            self.both[0] = Campaign.load(self.path)

    @invariant()
    def the_history_is_what_was_told(self):
        for campaign in self.both:
            runs = campaign.history.query("status != 'pending'")
            cells = runs["y"].astype(object).where(runs["status"] == "measured", "failed")
            assert dict(zip(runs["run_id"], cells, strict=True)) == self.results


class ChangingLab(RuleBasedStateMachine):
    """The same on plates, in a space that changes."""

    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.path, self.results, self.conditions = Path(self.folder.name, "c"), {}, {}

    def teardown(self):
        self.folder.cleanup()

    @initialize(x=st.sampled_from([[0, 0.25, 0.5, 1], Range(0, 1)]))
    def start(self, x):
        plate = Plate((2, 3), shared={"kind": 2}, controls=[{"x": -1}])
        space, rules = {"x": x, "kind": ["a", "b", "c"]}, ["kind != 'b' or x < 0.9"]
        self.both = [Campaign(space, "y", budget=40, plate=plate, rules=rules) for _ in range(2)]

    def change(self, change):
        """Make a change in both, or see both refuse it and stay as they were."""
        outcomes = []
        for campaign in self.both:
            before = campaign.history, campaign.changes
            try:
                outcomes.append(change(campaign))
            except ValueError as error:
                outcomes.append(str(error))
                assert all(map(pd.DataFrame.equals, before, (campaign.history, campaign.changes)))
        assert outcomes[0] == outcomes[1]

    @rule(share=st.sampled_from([0, 0.5, 1]))
    def ask_and_tell(self, share):
        one, other = (campaign.ask() for campaign in self.both)
        assert one.astype(str).equals(other.astype(str))
        self.conditions |= one.set_index("run_id")[["candidate", "well", "x", "kind"]].T.to_dict()
        plate = one[: int(share * len(one))].assign(y=outcome, z=lambda rows: rows["x"], note="n")
        for campaign in self.both:
            campaign.tell(plate)
        self.results |= dict(zip(plate["run_id"], plate["y"], strict=True))

    @rule(where=st.sampled_from(["kind == 'a'", "x > 0.4", "kind != 'a'"]), undo=st.booleans())
    def exclude(self, where, undo):
        self.change(lambda c: (c.include if undo else c.exclude)(where=where))

    @rule(back=st.integers(1, 6))
    def cancel(self, back):
        self.change(lambda c: c.cancel([len(c.history) - back]))

    @rule(more=st.sampled_from([{"kind": ["d"]}, {"x": [0.75, 1.5]}, {"x": Range(0, 2)}]))
    def extend(self, more):
        self.change(lambda c: c.extend(more))

    @rule(limit=st.sampled_from([0.3, 0.8]))
    def set_outcome(self, limit):
        self.change(lambda c: c.set_outcome(Outcome("z", at_most=limit)))

    @rule()
    def learn(self):
        self.change(lambda c: c.learn_from(TABLE.assign(y=TABLE["x"])))

    @invariant()
    def nothing_is_lost_by_saving_and_loading(self):
        self.both[0].save(self.path)
        self.both[0] = Campaign.load(self.path)
        for campaign in self.both:
            runs = campaign.history.set_index("run_id")
            assert runs["y"].dropna().to_dict() == self.results
            assert runs[["candidate", "well", "x", "kind"]].T.to_dict() == self.conditions
            used = runs[runs["status"] != "cancelled"]
            assert not used.duplicated(["plate", "well"]).any()
            assert used.groupby("plate")["kind"].nunique().le(2).all()
            assert (~used["control"]).sum() <= 40
        assert self.both[0].changes.equals(self.both[1].changes)


TestChangingLab = ChangingLab.TestCase
TestChangingLab.settings = settings(max_examples=12, stateful_step_count=16)
TestLab = Lab.TestCase
TestLab.settings = settings(max_examples=15, stateful_step_count=25)
