import json
from pathlib import Path

import pandas as pd
import pytest

from botorch_mvr import Campaign
from tests.cli import ok, run


def told(cells, delimiter=","):
    lines = [("run_id", "yield"), *enumerate(cells)]
    Path("r.csv").write_text("".join(f"{a}{delimiter}{b}\n" for a, b in lines), "utf-8")
    return run("tell", "c.db", "r.csv")


@pytest.mark.parametrize(
    ("cells", "delimiter"),
    [
        (["<0.1", ">99", "≥90", "<LOD", "n.d.", "12.5"], ","),
        (["< 0,1 %", "> 99 %", ">=90 %", "<LOQ", "ND", "12,5 %"], ";"),
    ],
)
def test_limits_in_a_file_are_results_and_are_written_back(lab, cells, delimiter):
    assert "6 new results and 0 failures" in told(cells, delimiter).stderr
    expected = ["<0.1", ">99", ">90", "n.d.", "n.d.", 12.5]
    assert Campaign.load("c.db").loop.ledger.readings[:6].tolist() == expected
    for name in ("h.csv", "h.xlsx", "h.parquet"):
        ok("history", "c.db", "--out", name)
        assert "6 already known" in ok("tell", "c.db", name).stderr


@pytest.mark.parametrize("cell", ["approx 40", "<", ">ULOQ", "5-10"])
def test_other_words_are_refused_with_advice_that_spoils_nothing(lab, cell):
    result = told([1, cell])
    assert f'row 3: yield is "{cell}", not a number. Write a number, a limit' in result.stderr


def test_tell_and_status_name_a_reading_outside_the_range(lab):
    Path("c.db").unlink()
    ok(
        *[
            "init",
            "c.db",
            "--candidates",
            "t.csv",
            "--target",
            "yield",
            "--budget",
            "24",
            "--rounds",
            "2",
            "--range",
            "0",
            "100",
        ]
    )
    ok("ask", "c.db")
    assert (
        "Check run 3: its 850 is far outside" in told([5, 20, 103, 850, *range(30, 70, 5)]).stderr
    )
    text = ok("status", "c.db", "--by", 5).stdout
    assert "Check run 3" in text
    assert "(95% interval)" in text
    assert "Another round of 12 runs: an improvement of over 5 is" in text
    facts = json.loads(ok("status", "c.db", "--json").stdout)
    assert [(s["run_id"], s["used"]) for s in facts["suspects"]] == [(3, False)]
    assert facts["outlook"]["chance"] == Campaign.load("c.db").outlook().chance
    assert facts["upper"] <= 100


def test_every_candidates_prediction_can_be_exported(lab):
    assert "No run has a result" in run("predict", "c.db").stderr
    told(range(12))
    assert "60 candidates, with 95% intervals" in ok("predict", "c.db", "--out", "all.xlsx").stderr
    table, best = pd.read_excel("all.xlsx"), Campaign.load("c.db").best()
    assert list(table) == ["candidate", "ligand", "T", "mean", "lower", "upper"]
    assert table.iloc[best.index, -3:].tolist() == pytest.approx(
        [best.mean, best.lower, best.upper]
    )
