"""Campaigns on readings with slips, limits, penalties and plate effects."""

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import trapezoid

from botorch_mvr import SBPE, Campaign, Outcome
from botorch_mvr.models.inspection import plates
from botorch_mvr.tables import summary

X = np.random.default_rng(0).random((600, 3))
BOWL = np.square(X - 0.4).sum(1)
YIELD = 100 * np.exp(-3 * (BOWL - BOWL.min()))
PERCENT = Outcome("y", "max", range=(0, 100))


def start(target="y", **options):
    table = pd.DataFrame(X, columns=list("abc"))
    return Campaign(table, target, **{"budget": 96, "batch_size": 24} | options)


def play(lab, rounds, truth=YIELD, noise=0.0, fault=lambda y, plate: y):
    for _ in range(rounds):
        plate, number = lab.ask(), lab.loop.ledger.round
        y = truth[plate["candidate"]] + noise * np.random.default_rng(number).normal(
            size=len(plate)
        )
        told = lab.tell(plate.assign(y=fault(y, number)))
    return told


def best_times_ten(y, plate):
    return np.where((plate == 2) & (y == y.max()), 10 * y, y)


def test_a_slip_is_named_harmless_and_run_again():
    lab = start()
    told = play(lab, 2, noise=1, fault=best_times_ten)
    run = lab.history["y"].idxmax()
    assert [(s.run_id, s.used) for s in told.suspects] == [(run, False)]
    assert lab.suspects()["run_id"].tolist() == [run]
    assert f"Check run {run}" in " ".join(summary.sentences(lab))
    assert lab.best().mean == pytest.approx(YIELD[lab.best().index], abs=5)
    assert lab.best().mean + lab.best().regret_bound >= lab.history["y"][run] - 10
    assert lab.history["candidate"][run] in lab.ask()["candidate"].tolist()
    play(lab, 1, noise=1)
    assert "disagrees" in lab.suspects()["why"].item()
    assert lab.best().regret_bound < 30


def test_a_discovery_looks_the_same_and_is_confirmed():
    lab, truth = start(tolerance=40), YIELD.copy()
    truth[lab.ask()["candidate"][5]] = 900
    play(lab, 1, truth)
    assert lab.suspects()["run_id"].tolist() == [5]
    play(lab, 1, truth)
    assert lab.suspects().empty
    assert (lab.best().index, lab.best().mean) == (truth.argmax(), pytest.approx(900, rel=0.02))


def test_a_correction_clears_a_suspect():
    lab = start()
    (suspect,) = play(lab, 2, fault=best_times_ten).suspects
    lab.tell(pd.DataFrame({"run_id": [suspect.run_id], "y": suspect.value / 10}), correct=True)
    assert lab.suspects().empty


@pytest.mark.parametrize(("wrong", "factor"), [(4, 0.01), (3, 100)])
def test_a_plate_on_another_scale_is_named_and_left_out(wrong, factor):
    lab = start()
    play(lab, 4, noise=1, fault=lambda y, plate: y * (factor if plate == wrong else 1))
    assert lab.suspects()["run_id"].tolist() == list(range(24 * wrong - 24, 24 * wrong))
    assert lab.best().mean == pytest.approx(YIELD.max(), abs=3)
    assert lab.best().regret_bound < 30


def test_of_two_scales_the_one_with_fewer_runs_is_wrong():
    lab = start()
    play(lab, 3, noise=1, fault=lambda y, plate: y / (100 if plate == 1 else 1))
    assert lab.suspects()["run_id"].tolist() == list(range(24))


@pytest.mark.parametrize("seed", range(3))
def test_a_penalty_does_not_distort_the_top(seed):
    lab, loss = start(minimize=True, seed=seed), np.where(X[:, 0] > 0.85, 1000, BOWL)
    play(lab, 3, loss)
    best, everyone = lab.best(), lab.predict()
    assert best.index == loss.argmin()
    assert best.mean == pytest.approx(loss.min(), abs=0.005)
    assert best.regret_bound < 0.2
    assert lab.suspects().empty
    assert (everyone["mean"][lab.history.query("y == 1000")["candidate"]] == 1000).all()


def test_a_first_plate_of_zeros_gives_no_interval_and_later_bounds_are_sane():
    lab = start()
    play(lab, 1, 0 * YIELD)
    best = lab.best()
    assert (best.lower, best.upper, best.level) == (-np.inf, np.inf, None)
    assert "no ground for an interval" in " ".join(summary.sentences(lab))
    play(lab, 3)
    assert YIELD.max() - YIELD[lab.best().index] <= lab.best().regret_bound < 500


@pytest.mark.parametrize("seed", range(3))
def test_scattered_hits_give_a_wide_bound_no_stop_and_few_replicates(seed):
    truth = YIELD * (np.random.default_rng(seed).random(len(X)) < 0.1)
    lab = start(tolerance=5, seed=seed)
    play(lab, 4, truth)
    assert lab.history["candidate"].nunique() >= 84
    assert lab.best().regret_bound > max(20, truth.max() - truth[lab.best().index])


@pytest.mark.parametrize("noise", [0, 1])
def test_drift_is_estimated_removed_and_reported(noise):
    lab = start()
    play(lab, 4, noise=noise, fault=lambda y, plate: y - 6 * (plate - 2.5))
    assert lab.plate_offsets().tolist() == pytest.approx([9, 3, -3, -9], abs=1.5)
    best = lab.best()
    assert best.lower <= YIELD[best.index] <= best.upper < best.lower + 10
    assert "The plates drift: round 1 +" in " ".join(summary.sentences(lab))


def test_a_plate_that_reads_a_tenth_high_is_put_right():
    lab = start()
    play(lab, 4, fault=lambda y, plate: y * (1.1 if plate == 3 else 1))
    assert lab.plate_offsets().idxmax() == 3
    assert lab.best().index == YIELD.argmax()
    assert lab.best().mean == pytest.approx(1.025 * YIELD.max(), abs=1)


@pytest.mark.parametrize("noise", [0, 3])
def test_clean_plates_have_no_suspects_and_no_offsets_but_are_linked(noise):
    lab = start()
    play(lab, 4, noise=noise)
    assert lab.suspects().empty
    assert lab.plate_offsets().empty
    runs = lab.history
    again = runs["round"] > runs.groupby("candidate")["round"].transform("min")
    assert again.groupby(runs["round"]).sum()[[2, 3, 4]].min() >= 2


def test_unique_is_never_overruled_by_a_repeat():
    lab = start(unique=True)
    play(lab, 4, fault=best_times_ten)
    assert lab.history["candidate"].is_unique


def test_everything_keeps_within_the_range():
    lab = start(PERCENT)
    assert not play(lab, 2, noise=4).suspects
    best, everyone = lab.best(), lab.predict()[["mean", "lower", "upper"]]
    assert lab.history["y"].max() > 100
    assert 0 <= everyone.min(axis=None) < everyone.max(axis=None) <= 100
    assert best.regret_bound <= 100 - best.lower
    assert lab.outlook(by=100 - best.lower).chance == 0


def test_a_reading_far_outside_the_range_is_named_and_holds_no_bound_open():
    lab = start(PERCENT)
    (suspect,) = play(lab, 2, fault=best_times_ten).suspects
    assert "outside the range" in suspect.why
    assert lab.best().regret_bound < 10


def limited(y, plate):
    return ["n.d." if v < 20 else "<40" if v < 40 else "≥ 97%" if v > 97 else v for v in y]


def test_limits_are_results_and_survive_saving(tmp_path):
    lab = start(PERCENT)
    play(lab, 3, fault=limited)
    runs = lab.history
    assert set(runs["status"]) == {"measured"}
    assert set(runs["censored"]) == {"", "n.d.", "<40", ">97"}
    assert YIELD[lab.best().index] > 97
    assert lab.best().mean > 97
    assert (lab.predict(runs.query("censored == '<40'"))["mean"] < 40).all()
    lab.save(tmp_path / "c.db")
    again = Campaign.load(tmp_path / "c.db")
    assert again.history.equals(runs)
    assert again.ask().equals(lab.ask())


def test_minimising_mirrors_limits_and_the_range():
    up, down = (
        SBPE(X, budget=24, rounds=1, target=Outcome("y", m, range=r))
        for m, r in (("max", (0, None)), ("min", (None, 0)))
    )
    for loop, sign, side in ((up, 1, "<"), (down, -1, ">")):
        batch = loop.ask()
        loop.tell(
            batch.ids, [f"{side}{sign * 40}" if v < 40 else sign * v for v in YIELD[batch.index]]
        )
    assert up.predict().lower == pytest.approx(-down.predict().upper)


def test_a_limit_differs_from_its_number():
    loop = SBPE(X, budget=4, rounds=1)
    loop.tell(loop.ask().ids[:1], ["<5"])
    loop.tell([0], ["< 5.0"])
    with pytest.raises(ValueError, match=r"already has the result <5, so .* 5\.0"):
        loop.tell([0], [5])
    loop.tell([0], [5], correct=True)
    assert (loop.ledger.censoring[0], len(loop.ledger.corrections)) == (0, 1)


def test_the_outlook_falls_as_the_best_is_found_and_changes_nothing():
    lab, twin = start(), start()
    play(lab, 1)
    first, some, much = (lab.outlook(by) for by in (0, 1, 10))
    assert first.chance > 0.6
    assert first.chance > some.chance > much.chance > 0
    grid = np.linspace(0, 300, 3001)
    prospect = lab.loop._verdict().prospect(lab.loop.plan(24).rows)
    assert first.gain == pytest.approx(trapezoid(list(map(prospect.chance, grid)), grid), rel=0.02)
    play(lab, 3), play(twin, 4)
    assert lab.history.equals(twin.history)
    assert lab.loop.past[0].chance == pytest.approx(first.chance)
    assert lab.done
    assert (lab.outlook().chance < 0.25, lab.outlook().runs) == (True, 24)
    with pytest.raises(ValueError, match="by must be"):
        lab.outlook(-1)


def test_nothing_is_to_be_gained_once_all_was_measured_without_noise():
    loop = SBPE(X[:20], budget=20, unique=True)
    loop.run(lambda points: points[:, 0])
    assert (loop.outlook().chance, loop.outlook().gain) == (0, 0)


def test_earlier_results_are_cross_validated_and_give_a_bound():
    lab = start()
    lab.add(pd.DataFrame(X[:200], columns=list("abc")).assign(y=YIELD[:200]))
    best = lab.best()
    assert "Of 200 results checked by cross-validation" in best.note
    assert YIELD.max() - YIELD[best.index] <= best.regret_bound < 20


def test_only_the_factors_that_matter_are_named():
    lab = start()
    play(lab, 2, 10 * X[:, 1] + 5 * X[:, 2], noise=0.1)
    assert lab.importance().to_dict() == pytest.approx({"b": 0.8, "c": 0.2, "a": 0}, abs=0.1)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Outcome("y", "largest"), "goal of y is 'largest'"),
        (lambda: Outcome("y", "max", range=(100, 0)), "lower end first"),
        (lambda: Outcome("y", "max", range=100), "two numbers"),
        (lambda: start(PERCENT, minimize=True), "contradicts"),
    ],
)
def test_a_bad_outcome_is_refused_by_name(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_a_history_keeps_its_limits_when_it_is_told_or_added():
    lab, other = start(), start()
    lab.tell(lab.ask().assign(y=["<0.5", ">99", "n.d.", *range(21)]))
    other.add(lab.history)
    assert other.loop.ledger.censoring.tolist() == [-1, 1, -2, *[0] * 21]
    assert lab.tell(lab.history).known == 24
    lab.tell(lab.history.replace({"y": {99.0: 97.0}}), correct=True)
    assert lab.loop.ledger.censoring[:3].tolist() == [-1, 0, -2]


def test_large_plates_without_repeats_are_not_corrected(monkeypatch):
    def offsets():
        lab = start(budget=320, batch_size=160, unique=True)
        play(lab, 2, noise=2.0, fault=lambda y, plate: y + 60 * (plate == 2))
        return lab.plate_offsets()

    assert offsets().empty
    monkeypatch.setattr(plates, "_UNLINKED", 160)
    assert len(offsets()) == 2
