import numpy as np
import pandas as pd
import pytest

from botorch_mvr import Campaign
from botorch_mvr.tables.replay import MeasuredTable
from botorch_mvr.tables.simulated import reaction_screen

SCREEN = reaction_screen()
TABLE, TRUTH = SCREEN.candidates[::7], SCREEN.truth[::7]


def start(table=TABLE, **options):
    return Campaign(table, target="yield", **{"budget": 96, "batch_size": 32} | options)


def finish(campaign, truth=TRUTH):
    while not campaign.done:
        plate = campaign.ask()
        campaign.tell(pd.DataFrame({"run_id": plate["run_id"], "yield": truth[plate["candidate"]]}))
    return campaign


def test_a_plate_has_ids_row_positions_the_columns_and_an_empty_target():
    plate = start().ask()
    assert list(plate) == ["run_id", "candidate", *TABLE, "yield"]
    assert plate["yield"].isna().all()
    expected = TABLE.iloc[plate["candidate"]].reset_index(drop=True)
    pd.testing.assert_frame_equal(plate[list(TABLE)], expected)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_campaign_finds_and_reports_the_best_rows(sign):
    campaign = finish(start(minimize=sign < 0), sign * TRUTH)
    best, top = campaign.best(), campaign.top(5)
    assert TRUTH[best.index] >= np.sort(TRUTH)[-2]
    assert best.row.equals(TABLE.iloc[best.index])
    assert best.mean == pytest.approx(sign * TRUTH[best.index], abs=1)
    assert TRUTH.argmax() in campaign.survivors()["candidate"].tolist()
    assert (sign * top["mean"]).is_monotonic_decreasing
    assert best.index in top["candidate"].tolist()
    pd.testing.assert_frame_equal(campaign.predict(top), top[["mean", "lower", "upper"]])


def test_a_target_column_in_the_table_is_never_read():
    leaky = finish(start(TABLE.assign(**{"yield": -TRUTH})))
    pd.testing.assert_frame_equal(leaky.history, finish(start()).history)


def test_an_unseen_level_is_predicted_with_a_wider_interval():
    campaign = finish(start())
    rows = pd.DataFrame([campaign.best().row] * 2).assign(
        ligand=[campaign.best().row["ligand"], "new"]
    )
    known, unseen = campaign.predict(rows).eval("upper - lower")
    assert unseen > 3 * known


def test_empty_cells_stay_pending_and_failures_are_recorded():
    campaign = start()
    plate = campaign.ask().head(6)
    plate["yield"] = [1.5, None, " Failed", "", "2.5", np.nan]
    for _ in range(2):
        campaign.tell(plate)
    history = campaign.history.head(6)
    assert history["status"].tolist() == [
        "measured",
        "pending",
        "failed",
        "pending",
        "measured",
        "pending",
    ]
    assert history["yield"].dropna().tolist() == [1.5, 2.5]
    assert len(campaign.ask()) == 29


@pytest.mark.parametrize(
    ("plate", "message"),
    [
        ({"run_id": [0, 1], "yield": [1, "lost"]}, "Run 1: yield is 'lost', not a number"),
        ({"run_id": [0, 1], "yield": [1, "nan"]}, "Run 1: yield is 'nan', not a number"),
        ({"run_id": [0, 77], "yield": [1, 2]}, "Unknown run id 77"),
        ({"run_id": [0, "A1"], "yield": [1, 2]}, "Unknown run id 'A1'"),
        ({"run_id": [0, 0], "yield": [1, 2]}, "different value"),
        ({"yield": [1]}, "one column 'run_id'"),
    ],
)
def test_a_bad_plate_changes_nothing(plate, message):
    campaign = start()
    campaign.ask()
    with pytest.raises(ValueError, match=message):
        campaign.tell(pd.DataFrame(plate))
    assert (campaign.history["status"] == "pending").all()


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"t": [1.0, np.nan]}, "'t', row 1: nan is not a finite"),
        ({"t": [1.0, np.inf]}, "'t', row 1: inf is not a finite"),
        ({"t": ["a", None]}, "'t', row 1: .* is missing"),
        ({"t": [*"123456789", "1O"]}, "'t', row 9: 1O is not a finite number"),
        ({"candidate": [1, 2]}, "'candidate' twice"),
        ({"yield": [1, 2]}, "empty"),
        ({"t": []}, "empty"),
    ],
)
def test_a_bad_table_names_its_cause(table, message):
    with pytest.raises(ValueError, match=message):
        start(pd.DataFrame(table))


def test_repeated_rows_of_a_measured_table_are_replicates():
    table = MeasuredTable(pd.DataFrame({"x": ["a", "b", "a"], "y": [1.0, 5.0, 3.0]}), "y")
    assert table.truth.tolist() == [2.0, 5.0]
    assert set(table.measure(np.zeros(50, dtype=int), np.random.default_rng(0))) == {1.0, 3.0}


def test_added_rows_find_their_candidate_by_label_and_despite_rounding():
    table = pd.DataFrame({"id": list("ABCD"), "x": [0.1, 0.1, 0.1 * 3, 0.1 * 3]})
    campaign = start(table, labels=["id"])
    campaign.add(table.assign(x=[0.1, 0.1, 0.3, 0.3], **{"yield": [1, 2, 3, 4]}))
    assert campaign.history["candidate"].tolist() == [0, 1, 2, 3]


def test_repeated_rows_are_one_candidate_and_a_mask_is_no_list_of_them():
    table = pd.DataFrame({"mean": [1, 1, 2, 3], "round": "a"})
    campaign = start(table)
    with pytest.raises(TypeError, match="not a mask"):
        campaign.exclude(table["mean"] == 3)
    campaign.exclude([0])
    assert set(finish(campaign, np.arange(4.0)).history["candidate"]) == {2, 3}
    assert not campaign.history.columns.has_duplicates
    assert campaign.top(1).loc[0, ["mean", "mean_"]].tolist() == pytest.approx([3, 3], abs=0.01)
