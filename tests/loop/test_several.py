"""Several goals, limits, values to come close to, and outcomes that are known or late."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import torch

from botorch_mvr import SBPE, Assumptions, Campaign, Checkpoint, Outcome, Range
from botorch_mvr.runs.outcome import Aims
from botorch_mvr.tables import summary
from botorch_mvr.tables.scoring import Truth
from tests import zoo

X = np.random.default_rng(0).random((500, 3))
TABLE = pd.DataFrame(X, columns=list("abc"))
MOST, LEAST = Outcome("yield", "max"), Outcome("impurity", "min")
CLEAN = Outcome("impurity", at_most=1.0)


def truth(t):
    bowl = (t["a"] - 0.8) ** 2 + (t["b"] - 0.5) ** 2
    return {"yield": 100 * np.exp(-2 * bowl), "impurity": 3 * t["a"] ** 2 + t["c"]}


TRUTH = pd.DataFrame(truth(TABLE))


def play(lab, rounds=4, noise=0.0, change=lambda plate: plate):
    for _ in range(rounds):
        plate = lab.ask()
        error = noise * np.random.default_rng(len(lab.history)).normal(size=(2, len(plate)))
        values = zip(truth(plate).items(), error, (20, 1), strict=True)
        told = lab.tell(change(plate.assign(**{k: v + e * size for (k, v), e, size in values})))
    return told


def start(*outcomes, space=TABLE, **options):
    return Campaign(space, list(outcomes), **{"budget": 64, "batch_size": 16} | options)


@pytest.mark.parametrize("noise", [0, 0.05])
def test_the_front_has_nearly_all_of_the_hypervolume_and_the_bound_covers_the_rest(noise):
    lab = start(MOST, LEAST)
    play(lab, noise=noise)
    front, best = lab.front(), lab.best()
    assert Truth(Aims((MOST, LEAST)), TRUTH.to_numpy()).share(front["candidate"].to_numpy()) > 0.93
    assert set(front["candidate"]) <= set(lab.history["candidate"])
    assert front["yield"].is_monotonic_decreasing & front["impurity"].is_monotonic_decreasing
    assert front["yield_lower"].le(front["yield"]).all()
    assert best.index in front["candidate"].iloc[1:-1].tolist()
    assert "balanced" in best.note
    gains = (TRUTH.to_numpy()[:, None] - TRUTH.to_numpy()[front["candidate"]]) * [1, -1]
    assert (gains / best.scales).max(2).min(1).max() <= best.regret_bound < 0.5


def test_a_lucky_reading_does_not_make_the_front():
    lab, rng = start(MOST, LEAST), np.random.default_rng(1)
    runs = pd.concat([TABLE, TRUTH + rng.normal(size=(500, 2)) * [10, 0.3]], axis=1)[:200]
    lab.add(runs)
    scoring = Truth(Aims((MOST, LEAST)), TRUTH.to_numpy()[:200])
    read = Truth(scoring.aims, runs[["yield", "impurity"]].to_numpy())
    lucky = np.flatnonzero(
        [not (read.utilities(read.values) > u).all(1).any() for u in read.utilities(read.values)]
    )
    assert scoring.share(lab.front()["candidate"].to_numpy()) > scoring.share(lucky)


@pytest.mark.parametrize("noise", [0, 0.05])
def test_the_best_under_a_limit_meets_it_and_is_within_its_bound(noise):
    lab = start(MOST, CLEAN)
    play(lab, noise=noise)
    best, feasible = lab.best(), TRUTH.query("impurity <= 1")
    assert best.index in feasible.index
    assert best.probability >= 0.8
    assert feasible["yield"].max() - TRUTH["yield"][best.index] <= min(best.regret_bound, 6)
    assert best.regret_bound < 40
    assert best.estimates["yield"] == (best.mean, best.lower, best.upper)
    assert 0 < lab.outlook().chance < 0.5


def test_while_nothing_meets_the_limits_that_is_said_and_sought():
    lab = start(MOST, Outcome("impurity", at_most=TRUTH["impurity"].nsmallest(3).mean()), seed=1)
    play(lab, 1)
    assert "Nothing that was run is yet known" in " ".join(summary.sentences(lab))
    assert (lab.front().empty, lab.best().regret_bound) == (True, np.inf)
    play(lab, 3)
    assert TRUTH["impurity"].rank()[lab.best().index] <= 2


def test_limits_alone_map_what_passes():
    outcomes = Outcome("yield", at_least=50), Outcome("impurity", at_least=0.5, at_most=1.5)
    lab = start(*outcomes)
    play(lab)
    found = lab.passing()
    assert Truth(Aims(outcomes), TRUTH.to_numpy()).share(found["candidate"].to_numpy()) > 0.95
    assert found["probability"].between(0.5, 1).all()
    assert lab.best().index in found["candidate"].tolist()
    assert lab.outlook().gain > 1


def test_a_value_to_come_close_to():
    lab = start(Outcome("yield", 60), Outcome("impurity"))
    play(lab)
    distance, best = (TRUTH["yield"] - 60).abs(), lab.best()
    assert distance[best.index] - distance.min() <= min(best.regret_bound, 0.3)
    assert np.isnan(best.estimates["impurity"][0])
    assert lab.history["impurity"].notna().all()


def test_a_known_cost_is_never_asked_for_and_its_limit_is_never_broken(tmp_path):
    table = TABLE.assign(cost=(10 * TABLE["a"]).round())
    lab = start(MOST, Outcome("cost", at_most=4, known=True), space=table)
    lab.add(TABLE[:3].assign(**{"yield": TRUTH["yield"][:3]}))
    play(lab)
    assert lab.history["candidate"][:3].tolist() == [0, 1, 2]
    assert lab.history.query("round > 1")["cost"].max() == 4
    assert lab.best().index == TRUTH["yield"][table["cost"] <= 4].idxmax()
    lab.save(tmp_path / "c.db")
    assert Campaign.load(tmp_path / "c.db").outcomes == lab.outcomes


def test_the_cheapest_that_is_good_enough():
    lab = start(Outcome("a", "min", known=True), Outcome("yield", at_least=70))
    play(lab)
    assert lab.best().mean == TABLE["a"][TRUTH["yield"] >= 70].min()


def test_outcomes_may_come_later_or_never(tmp_path):
    lab = start(MOST, LEAST)
    play(lab, 1, change=lambda plate: plate.assign(impurity=None))
    assert "impurity has no result yet" in lab.best().note
    first = lab.history
    play(lab, 1, change=lambda p: p.assign(impurity=p["impurity"].where(p["run_id"] % 2 == 0)))
    told = lab.tell(first.assign(impurity=truth(first)["impurity"]))
    assert (told.measured, told.corrected) == (16, 0)
    lab.save(tmp_path / "c.db")
    change = pd.DataFrame({"run_id": [1], "yield": [None], "impurity": ["failed"]})
    with pytest.raises(ValueError, match="Run 1 already has"):
        lab.tell(change)
    assert lab.tell(change, correct=True).corrected == 1
    assert lab.corrections == [(1, pytest.approx(truth(first)["impurity"][1]), "impurity")]
    assert lab.history["status"][1] == "measured"
    lab.save(tmp_path / "c.db")
    again = Campaign.load(tmp_path / "c.db")
    assert (again.history.equals(lab.history), again.corrections) == (True, lab.corrections)
    assert again.ask().equals(lab.ask())


def test_each_outcome_has_its_range_limits_suspects_and_plate_offsets(tmp_path):
    def messy(plate):
        impurity = plate["impurity"].where(plate["run_id"] != 20, 90.0)
        impurity = impurity.astype(object).where(impurity > 0.3, "<0.3")
        return plate.assign(
            impurity=impurity, **{"yield": plate["yield"] + 8 * (plate["run_id"] < 16)}
        )

    lab = start(MOST, Outcome("impurity", "min", range=(0, 10)))
    play(lab, change=messy)
    assert lab.suspects()[["run_id", "outcome"]].to_numpy().tolist() == [[20, "impurity"]]
    assert lab.plate_offsets("yield").tolist() == pytest.approx([6, -2, -2, -2], abs=0.5)
    assert lab.plate_offsets("impurity").empty
    assert lab.predict()["impurity_lower"].min() >= 0
    lab.save(tmp_path / "c.db")
    assert "<0.3" in Campaign.load(tmp_path / "c.db").history["impurity_censored"].tolist()


def test_a_missing_column_is_named_and_changes_nothing():
    lab = start(MOST, LEAST)
    with pytest.raises(ValueError, match="needs one column 'impurity'"):
        lab.tell(lab.ask().assign(**{"yield": 1.0}).drop(columns="impurity"))
    assert not len(lab.loop.ledger.back)


def test_a_box_has_a_front_and_a_passing_region():
    lab = start(
        MOST, Outcome("impurity", "min", at_most=1.0), space=dict.fromkeys("abc", Range(0, 1))
    )
    play(lab)
    front, found = lab.front(), lab.passing()
    assert len(front) > 5
    assert truth(front)["impurity"].max() <= 1
    assert front["yield"].max() > 85  # The most under the limit is 90.6.
    assert (truth(found)["impurity"] <= 1).mean() > 0.97
    assert found["candidate"].isna().sum() > 1000


def both(points):
    return torch.tensor(
        pd.DataFrame(truth(pd.DataFrame(points.numpy(), columns=list("abc")))).to_numpy()
    )


def test_tensors_slices_executors_and_checkpoints_give_one_campaign(tmp_path, small_slices):
    np.save(tmp_path / "pool.npy", X)
    loops = [
        SBPE(pool, budget=48, rounds=3, target=[MOST, LEAST]) for pool in (X, tmp_path / "pool.npy")
    ]
    loops[0].run(both)
    with ThreadPoolExecutor(2) as executor:
        loops[1].run(both, executor=executor, save=Checkpoint(tmp_path / "c.db"))
    assert loops[0].ledger.values.shape == (48, 2)
    assert loops[0].front()[0].equal(loops[1].front()[0])
    assert (
        Campaign.load(tmp_path / "c.db").front()["candidate"].tolist()
        == loops[0].front()[0].tolist()
    )


def test_results_of_the_wrong_shape_are_refused():
    loop = SBPE(X, budget=8, target=[MOST, LEAST])
    with pytest.raises(ValueError, match=r"shape \(n, 2\)"):
        loop.tell(loop.ask().ids, np.ones((2, 3)))


def test_six_goals():
    loop = SBPE(X, budget=48, rounds=3, target=[Outcome(j, "max") for j in range(6)])
    best = loop.run(lambda points: torch.cat([points, -((points - 0.5) ** 2)], 1))
    assert best.index in loop.front()[0].tolist()
    assert (best.X > 0.5).all()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Outcome("y", at_least=2, at_most=1), "limits of y leave no room"),
        (lambda: Outcome("y", at_least=120, range=(0, 100)), "range of y"),
        (lambda: Outcome("y", 7, at_most=5), "goal of y is outside"),
        (lambda: start(MOST, MOST), "two outcomes yield"),
        (lambda: start(Outcome("yield")), "needs a goal or a limit"),
        (lambda: start(*(Outcome(f"y{j}", "max") for j in range(7))), "6 goals"),
        (lambda: start(MOST, Outcome("cost", "min", known=True)), "cost is known"),
        (lambda: start(CLEAN, tolerance=1), "tolerance needs a goal"),
        (lambda: start(MOST).passing(), "at_least or at_most"),
        (
            lambda: start(MOST, CLEAN, assumptions=Assumptions(zoo.matern(0.4), 2, 0.1)),
            "assumptions goes with one outcome",
        ),
    ],
)
def test_contradictions_are_refused_by_name(make, message):
    with pytest.raises(ValueError, match=message):
        make()
