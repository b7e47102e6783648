import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from botorch_mvr import Campaign, Outcome, Plate, Range
from botorch_mvr.goals.sharing import best_set

LISTED = {"ligand": list("abcdef"), "t": Range(20, 120, step=10), "x": Range(0, 1, step=0.1)}
CONTINUOUS = LISTED | {"t": Range(20, 120), "x": Range(0, 1)}
BLANK = {"ligand": "none", "x": 0}


def truth(rows):
    return (
        90 - ((rows["t"] - 95) / 9) ** 2 - 40 * (rows["x"] - 0.6) ** 2 + 6 * (rows["ligand"] == "c")
    )


def told(campaign, plate=None):
    plate = campaign.ask() if plate is None else plate
    noise = 0.3 * np.sin(9.0 * plate["run_id"])
    campaign.tell(plate.assign(**{"y": truth(plate) + noise, "z": plate["x"]}))
    return plate


def check(plate, setup):
    rows, columns = setup.shape
    for _, one in plate.groupby("plate"):
        assert one["well"].is_unique
        assert (one["well"].str[0] < chr(65 + rows)).all()
        assert one["well"].str[1:].astype(int).between(1, columns).all()
        assert len(setup.controls) == (one["control"].sum() if setup.controls else 0)
        line = one["well"].str[1:] if columns >= rows else one["well"].str[0]
        for name, most in setup.shared.items():
            assert one[name].nunique() <= most
            assert one.groupby(line)[name].nunique().max() == 1


@pytest.mark.parametrize("space", [LISTED, CONTINUOUS])
@pytest.mark.parametrize(
    "target",
    ["y", [Outcome("y", "max"), Outcome("z", "min")], [Outcome("y", at_least=80)]],
)
def test_plates_keep_their_shared_values_in_whole_columns_and_find_the_best(space, target):
    setup = Plate(24, shared={"t": 2}, controls=[BLANK])
    campaign = Campaign(space, target, budget=92, plate=setup)
    while not campaign.done:
        plate = told(campaign)
        check(plate, setup)
        assert len(plate) == 24
    assert campaign.history["plate"].unique().tolist() == [1, 2, 3, 4]
    assert abs(campaign.best().row["t"] - 95) <= 15
    assert campaign.best().row["ligand"] != "none"


@settings(max_examples=10)
@given(
    st.integers(1, 5), st.integers(2, 7), st.integers(1, 3), st.integers(0, 2), st.integers(3, 40)
)
def test_any_round_on_any_plate_has_all_its_runs(rows, columns, most, ligands, size):
    shared = {"t": most} | ({"ligand": ligands} if ligands else {})
    setup = Plate((rows, columns), shared=shared, controls=[{"x": 0} if ligands else BLANK])
    campaign = Campaign(LISTED, "y", budget=2 * size, rounds=2, plate=setup)
    for _ in range(2):
        check(plate := told(campaign), setup)
        assert (~plate["control"]).sum() == size
        assert plate["plate"].nunique() == -(-size // (rows * columns - 1))
    assert campaign.done


def test_the_chosen_groups_are_nearly_the_best_set():
    groups = np.array(list(itertools.product(range(4), range(3))), float)
    for seed in range(20):
        gains = np.random.default_rng(seed).normal(size=(30, 12)).clip(0)
        sets = [
            np.isin(groups[:, 0], a) & np.isin(groups[:, 1], b)
            for a in itertools.combinations(range(4), 2)
            for b in itertools.combinations(range(3), 2)
        ]
        chosen = best_set(gains, groups, [2, 2])
        assert [len(set(column)) for column in groups[chosen].T] == [2, 2]
        assert gains[:, chosen].max(1).sum() >= 0.9 * max(gains[:, s].max(1).sum() for s in sets)


def test_the_layout_is_random_and_seeded_and_plates_of_a_round_differ():
    def first(seed):
        setup = Plate(24, shared={"t": 1}, controls=[BLANK])
        return Campaign(LISTED, "y", budget=69, rounds=1, plate=setup, seed=seed).ask()

    pd.testing.assert_frame_equal(first(0), first(0))
    assert first(0).query("control")["well"].tolist() != first(1).query("control")["well"].tolist()
    assert first(0)["t"].nunique() == 3


def test_controls_show_which_plate_of_a_round_read_too_high_and_hold_nothing_up():
    controls = [{"ligand": "a", "t": 60, "x": x} for x in (0, 0.5, 1.5)]
    campaign = Campaign(LISTED, "y", budget=126, rounds=2, plate=Plate(24, controls=controls))
    plate = campaign.ask()
    campaign.tell(plate.assign(y=truth(plate) + 9 * (plate["plate"] == 2)))
    np.testing.assert_allclose(campaign.plate_offsets()[[1, 2, 3]], [-3, 6, -3], atol=1)
    told(campaign, campaign.ask().query("not control"))
    assert campaign.done
    assert campaign.history["status"].value_counts().to_dict() == {"measured": 135, "skipped": 9}


def grid_of(plate):
    wells = plate.assign(row=plate["well"].str[0], column=plate["well"].str[1:].astype(int))
    return wells.assign(y=truth).pivot_table("y", "row", "column")


@pytest.mark.parametrize(
    "form",
    [
        grid_of,
        lambda p: grid_of(p).reset_index().rename(columns=str),
        lambda p: pd.DataFrame(grid_of(p).to_numpy()),
        lambda p: p.assign(y=truth)[["plate", "well", "y"]][::-1],
        lambda p: pd.DataFrame(
            {"well": p["well"].str.replace(r"(\d)", r"0\1", regex=True).str.lower(), "y": truth(p)}
        ),
    ],
)
def test_results_by_well_or_as_a_grid_go_to_their_runs_and_never_to_a_later_plate(form):
    campaign = Campaign(LISTED, "y", budget=48, plate=Plate(24))
    first = campaign.ask()
    assert campaign.tell(form(first)).measured == 24
    second = campaign.ask()
    assert campaign.tell(form(first)).known == 24
    campaign.tell(form(second))
    np.testing.assert_allclose(campaign.history["y"], truth(campaign.history))


def test_results_that_could_be_from_two_plates_or_no_well_are_refused():
    campaign = Campaign(LISTED, "y", budget=48, rounds=1, plate=Plate(24))
    plate = campaign.ask().assign(y=truth)
    for table, message in (
        (grid_of(plate[:24]), r"one of \[1, 2\]"),
        (grid_of(plate[:24]).T, "a grid of 4 rows"),
        (plate.drop(columns="run_id").replace("A1", "E1"), "no well 'E1'"),
        (plate.drop(columns="run_id").assign(plate=3), "no plate 3"),
        (plate.assign(well=plate["well"].to_numpy()[::-1]), "is in well A1"),
    ):
        with pytest.raises(ValueError, match=message):
            campaign.tell(table)
    assert campaign.tell(grid_of(plate[24:]), number=2).measured == 24
    assert campaign.ask()["plate"].unique().tolist() == [1]


def test_the_users_columns_are_kept_in_the_history(tmp_path):
    campaign = Campaign(LISTED, "y", budget=8, rounds=2)
    plate = campaign.ask().assign(y=[1, 2, 3, None], note=["cloudy", "", None, "=late"], ph=7.5)
    campaign.tell(plate)
    campaign.save(tmp_path / "c")
    history = Campaign.load(tmp_path / "c").history
    assert history["note"].fillna("").tolist() == ["cloudy", "", "", "=late"]
    assert history["ph"].tolist() == [7.5] * 4
    campaign.tell(history)
    pd.testing.assert_frame_equal(campaign.history, history)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"wells": 100}, "give one of"),
        ({"shared": {"T": 2}}, "'T', which is none of the factors"),
        ({"shared": {"t": 0}}, "at least 1"),
        ({"controls": [BLANK]}, "Control 1 needs a value of t"),
        ({"shared": {"t": 1}, "controls": [BLANK | {"t": 50}]}, "Leave t out"),
    ],
)
def test_a_plate_that_cannot_be_run_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        Campaign(LISTED, "y", budget=8, plate=Plate(**options))
