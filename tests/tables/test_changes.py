import itertools

import numpy as np
import pandas as pd
import pytest

from botorch_mvr import Assumptions, Campaign, Outcome, Plate, Range
from tests import zoo
from tests.tables.test_plates import BLANK, CONTINUOUS, LISTED, check, told, truth
from tests.tables.test_store import same

TABLE = pd.DataFrame(
    itertools.product("abcdef", range(20, 121, 20), [0, 0.5, 1]), columns=list(LISTED)
)
SPACES = pytest.mark.parametrize(
    "space", [TABLE, LISTED, CONTINUOUS], ids=["table", "listed", "box"]
)


def started(space, **options):
    campaign = Campaign(space, "y", **{"budget": 96, "batch_size": 24} | options)
    told(campaign)
    return campaign


@SPACES
def test_a_ligand_that_runs_out_is_named_cancelled_and_replaced_in_its_wells(space):
    campaign = Campaign(space, "y", budget=96, plate=Plate(24, shared={"t": 2}, controls=[BLANK]))
    plate = campaign.ask()
    name = plate["ligand"].mode()[0]
    touched = campaign.exclude(where=f"ligand == '{name}'")
    assert touched == plate["run_id"][plate["ligand"] == name].tolist()
    campaign.cancel(touched)
    again = campaign.ask()
    places = [
        sorted(map(tuple, each[["plate", "well", "t"]].to_numpy())) for each in (plate, again)
    ]
    assert places[0] == places[1]
    with pytest.raises(ValueError, match="was cancelled"):
        told(campaign, plate)
    while not campaign.done:
        assert name not in set(told(campaign)["ligand"])
    assert name not in set(campaign.top(10**4)["ligand"])
    statuses = campaign.history.query("not control")["status"]
    assert statuses.value_counts().to_dict() == {"measured": 96, "cancelled": len(touched)}
    campaign.include(where=f'Ligand=="{name}"')
    assert name in set(campaign.top(10**4)["ligand"])


def test_exclusions_overlap_cover_later_candidates_and_never_leave_nothing():
    campaign = Campaign(TABLE, "y", budget=8)
    campaign.exclude([0], where="x > 0.7")
    campaign.exclude(where="ligand == 'a'")
    campaign.extend({"ligand": ["g"]})
    campaign.include(where="ligand == 'a'")
    left = campaign.survivors()
    assert (len(left), left["x"].max(), left["candidate"].min()) == (7 * 6 * 2 - 1, 0.5, 1)
    for change, message in (
        (lambda: campaign.exclude(where="x < 0.7"), "every candidate"),
        (lambda: campaign.exclude(where="x > 7"), "No candidate meets"),
        (lambda: campaign.include(where="x > 0.6"), 'in force are: "x > 0.7"'),
        (lambda: campaign.include([2]), "undo that first"),
    ):
        with pytest.raises(ValueError, match=message):
            change()
    pd.testing.assert_frame_equal(campaign.survivors(), left)
    assert len(campaign.changes) == 4


def test_runs_of_a_closed_round_can_be_cancelled_but_told_ones_cannot():
    campaign = Campaign(TABLE, "y", budget=12, batch_size=6)
    told(campaign, campaign.ask()[:4])
    campaign.close_round()
    told(campaign)
    with pytest.raises(ValueError, match="Run 3 has been told"):
        campaign.cancel([3, 4])
    assert campaign.done
    campaign.cancel([4, 5]), campaign.cancel([4])
    assert len(told(campaign)) == 2
    assert campaign.done


@SPACES
@pytest.mark.parametrize(
    ("more", "options", "bonus"),
    [
        ({"ligand": ["new", "a"]}, {}, lambda rows: rows["ligand"] == "new"),
        ({"x": [2.0]}, {}, lambda rows: 6 * (rows["x"] - 1).clip(0)),
        ({"time": [1, 4]}, {"so_far": {"time": 2}}, lambda rows: rows["time"] == 4),
        ({"air": ["yes"]}, {"so_far": {"air": "no"}}, lambda rows: rows["air"] == "yes"),
    ],
)
def test_an_extension_keeps_all_that_was_and_its_best_is_found(
    space, more, options, bonus, tmp_path
):
    campaign = started(space, budget=120)
    told(campaign), campaign.add(pd.DataFrame([BLANK | {"t": 50, "y": 40.0}]))
    campaign.save(tmp_path / "c")
    before, forecasts = campaign.history, campaign.loop.ledger.forecasts
    campaign.extend(more, **options)
    pd.testing.assert_frame_equal(
        campaign.history[before.columns], before, check_dtype=False, check_categorical=False
    )
    np.testing.assert_array_equal(campaign.loop.ledger.forecasts, forecasts)
    assert "none" not in set(campaign.survivors()["ligand"])
    campaign.save(tmp_path / "c")
    same(campaign, Campaign.load(tmp_path / "c"))
    while not campaign.done:
        plate = campaign.ask()
        campaign.tell(plate.assign(y=truth(plate) + 15 * bonus(plate)))
    assert bonus(campaign.best().row.to_frame().T.infer_objects()).iloc[0] > 0


def test_the_bound_covers_a_new_level():
    campaign = Campaign(TABLE[:18], "y", budget=18, rounds=2, unique=True)
    told(campaign), told(campaign)
    assert campaign.best().regret_bound < 3
    campaign.extend({"ligand": ["new"]})
    assert campaign.best().regret_bound > 10
    assert "new" in set(campaign.survivors()["ligand"])


def test_new_rows_are_numbered_once_and_an_earlier_result_among_them_keeps_its_number():
    campaign = Campaign(
        TABLE.assign(id=range(108)), "y", budget=8, labels=["id"], rules=["t < 130"]
    )
    rows = pd.DataFrame(
        {"ligand": ["a", "z", "y", "y"], "t": [20, 30, 40, 150], "x": 0, "id": [0, 7, 8, 9]}
    )
    campaign.add(rows[2:3].assign(y=1.0))
    campaign.extend(rows), campaign.extend(rows)
    assert campaign.survivors()[108:][["candidate", "ligand", "id"]].to_numpy().tolist() == [
        [108, "y", 8],
        [109, "z", 7],
    ]


def test_a_listed_space_can_become_continuous_and_sums_still_hold():
    space = {"a": Range(0, 50, step=10), "b": Range(0, 100, step=10), "c": Range(0, 100, step=10)}
    campaign = Campaign(space, "y", budget=36, rounds=3, rules=["a + b + c == 100"])
    for more in ({"a": Range(0, 80, step=10)}, {"a": Range(0, 100), "b": Range(0, 100)}, {}):
        plate = campaign.ask()
        np.testing.assert_allclose(plate[["a", "b", "c"]].sum(axis=1), 100)
        campaign.tell(plate.assign(y=plate["a"] + np.sin(plate["b"])))
        campaign.extend(more)
        assert (
            campaign.history["candidate"][plate["run_id"]].tolist() == plate["candidate"].tolist()
        )
    assert campaign.best().row["a"] > 90


def test_an_outcome_is_added_told_for_old_runs_and_its_limit_changed(tmp_path):
    campaign = started(TABLE, plate=Plate(24, shared={"t": 3}))
    campaign.tell(campaign.history[:1].assign(y=50.0), correct=True)
    campaign.save(tmp_path / "c")
    campaign.set_outcome(Outcome("z", at_most=0.2))
    campaign.tell(campaign.history.assign(z=lambda rows: rows["x"]))
    check(told(campaign), Plate(24, shared={"t": 3}))
    assert campaign.best().row["x"] == 0
    campaign.set_outcome(Outcome("z", at_most=0.7))
    told(campaign)
    assert campaign.best().row["x"] == 0.5
    assert campaign.corrections[0][::2] == (0, "y")
    campaign.save(tmp_path / "c")
    same(campaign, loaded := Campaign.load(tmp_path / "c"))
    assert loaded.changes["what"].tolist() == ["set z at most 0.2", "set z at most 0.7"]


def test_a_state_from_before_a_change_cannot_replace_the_file(tmp_path):
    for number, change in enumerate(
        (lambda c: c.extend({"x": [3]}), lambda c: c.exclude(where="x > 0"))
    ):
        stale, changed = started(TABLE), started(TABLE)
        change(changed), changed.save(path := tmp_path / str(number))
        for other, message in ((stale, "lacks"), (started(TABLE, seed=1), "another")):
            with pytest.raises(FileExistsError, match=message):
                other.save(path)


@pytest.mark.parametrize(
    ("more", "options", "message"),
    [
        ({"time": [1]}, {}, "say with so_far"),
        ({"x": [2]}, {"so_far": {"x": 1}}, "factors that are new"),
        ({"x": ["high"]}, {}, "x is a number"),
        ({"ligand": Range(0, 1)}, {}, "ligand has levels"),
        ({"x": Range(0, 2)}, {}, "needs a step"),
        ({"ligand": "new"}, {}, "list of levels"),
        (TABLE.drop(columns="x"), {}, "lacks the column 'x'"),
    ],
)
def test_a_bad_extension_changes_nothing(more, options, message):
    campaign = Campaign(TABLE, "y", budget=8)
    with pytest.raises(ValueError, match=message):
        campaign.extend(more, **options)
    assert (len(campaign.survivors()), len(campaign.changes)) == (108, 0)


def test_a_cost_that_a_new_level_leaves_open_is_asked_for():
    table = TABLE.assign(cost=TABLE["ligand"].map(ord))
    campaign = Campaign(table, [Outcome("y", "max"), Outcome("cost", "min", known=True)], budget=8)
    campaign.extend({"x": [2]})
    with pytest.raises(ValueError, match="cost is not known for a new ligand"):
        campaign.extend({"ligand": ["new"]})
    assert len(campaign.survivors()) == 144


def test_the_proof_takes_only_exclusions_for_good():
    campaign = Campaign(
        TABLE[["t", "x"]][:18], "y", budget=9, assumptions=Assumptions(zoo.matern(), 5, 0.1)
    )
    campaign.exclude(where="x > 0.7")
    assert campaign.ask()["x"].max() < 0.7
    for change in (
        lambda: campaign.include(where="x > 0.7"),
        lambda: campaign.cancel([0]),
        lambda: campaign.extend({"x": [2]}),
    ):
        with pytest.raises(ValueError, match="assumptions"):
            change()
