"""A space is what its user declared."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from botorch_mvr import SBPE, Campaign, Range
from botorch_mvr.tables.summary import sentences
from tests.cli import ok

DOSES = [0, *np.logspace(-4, 1, 11)]


def response(X):
    return (-((X[:, 0].clamp_min(1e-9).log10() + 3) ** 2) - (X[:, 1] - 0.4) ** 2).exp()


@pytest.mark.parametrize("dose", [Range(1e-5, 10, log=True), DOSES])
def test_a_dose_of_zero_leaves_the_scale_logarithmic(dose):
    loop = SBPE(factors=[dose, Range(0, 1, step=0.02)], budget=64)
    loop.add([[0.0, 0.5]], [0.0])
    best = loop.run(lambda X: response(X) + 0.01 * torch.randn(len(X)))
    assert 1 - response(best.X[None]) < min(0.03, best.regret_bound)
    assert best.regret_bound < 1


@pytest.mark.parametrize(
    ("factor", "middle"),
    [(Range(1, 10_000, step=1, log=True), 100), (Range(1, 50, log=True), 50**0.5)],
)
def test_half_of_a_first_plate_is_in_the_lower_half_of_a_log_range(factor, middle):
    X = SBPE(factors=[factor, [0, 1, 2, 3]], budget=384).ask().X
    assert 0.4 < (X[:, 0] <= middle).double().mean() < 0.6


@pytest.mark.parametrize("size", [96, 10_000])
@pytest.mark.parametrize("sums", [[], [([0, 1, 2], [1, 1, 1], 1)]])
def test_a_first_plate_in_a_box_has_no_point_twice(size, sums):
    box = [[0] * (2 + len(sums)), [1] * (2 + len(sums))]
    X = SBPE(bounds=box, equality_constraints=sums, budget=2 * size, rounds=2).ask().X
    assert len(X.unique(dim=0)) == size


@pytest.mark.parametrize(
    ("factors", "total", "points"),
    [
        ([Range(0, 100, step=25), Range(0, 100, step=25), Range(0, 100)], 100, 15),
        ([Range(0, 10, step=1), Range(0, 10)], 10, 11),
        ([torch.linspace(0, 1, 11).tolist()] * 3, 1, 66),
    ],
)
def test_every_feasible_point_of_a_sum_is_reachable(factors, total, points):
    sums = [(range(len(factors)), [1] * len(factors), total)]
    loop = SBPE(factors=factors, equality_constraints=sums, budget=points, rounds=1, unique=True)
    X = loop.ask().X
    assert len(X.round(decimals=5).unique(dim=0)) == points
    np.testing.assert_allclose(X.sum(1), total, rtol=1e-6)
    again = SBPE(factors=factors, equality_constraints=sums, budget=400, rounds=2)
    assert again.run(lambda X: X[:, 0]).X[0] == pytest.approx(total)


def test_very_large_and_very_fine_ranges_keep_their_room():
    sums = [([0, 1], [1, 1], 1e15)]
    X = SBPE(factors=[Range(0, 1e15)] * 2, equality_constraints=sums, budget=32).ask().X
    np.testing.assert_allclose(X.sum(1), 1e15)
    assert X[:, 0].std() > 1e14
    assert Range(1000.1, 1000.10003, step=1e-5).values()[-1] == 1000.10003


def test_an_end_that_the_steps_miss_is_said(tmp_path, monkeypatch):
    with pytest.warns(UserWarning, match="never reaches 100; its last value is 80"):
        Range(20, 100, step=30)
    monkeypatch.chdir(tmp_path)
    Path("f.csv").write_text("T,s\n20 to 100 step 30,a\n,b\n")
    said = ok("init", "c.db", "--factors", "f.csv", "--target", "y", "--budget", 8).stderr
    assert "the steps end at 80" in said
    assert pd.read_csv(io.StringIO(ok("ask", "c.db").stdout))["T"].max() <= 80


@pytest.mark.parametrize("levels", [["01", "02"], [0.25, 0.5, "auto"], [None, "even"]])
def test_a_list_of_levels_is_taken_as_given(levels, tmp_path):
    campaign = Campaign({"k": levels, "x": [0, 1]}, "y", budget=12, rounds=2)
    plate = campaign.ask()
    assert set(plate["k"]) == set(levels)
    campaign.tell(plate.assign(y=[float(level == levels[0]) for level in plate["k"]]))
    campaign.add(plate[:2].assign(y=[float(level == levels[0]) for level in plate["k"][:2]]))
    campaign.save(tmp_path / "c.db")
    assert Campaign.load(tmp_path / "c.db").best().row["k"] == levels[0]


def test_a_leader_that_was_never_run_says_so():
    campaign = Campaign(pd.DataFrame({"x": [1.0, 2.0, 3.0]}), "y", budget=4)
    campaign.add(pd.DataFrame({"x": [0.5, 3.5], "y": [0, 1]}))
    assert "Best so far (candidate 2, not run yet)" in sentences(campaign)[1]
