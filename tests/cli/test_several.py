import io
import json
from pathlib import Path

import pandas as pd
import pytest

from botorch_mvr import Campaign, Outcome
from botorch_mvr.files.outcomes import read_outcome
from tests.cli import ok, run
from tests.loop.test_several import TABLE, TRUTH, truth

WANTED = [
    "--target",
    "yield",
    "--outcome",
    "impurity: min, at most 2",
    "--outcome",
    "C: at most 0.9, known",
]


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.concat([TABLE, TRUTH], axis=1).to_csv("t.csv", index=False)


def test_a_campaign_goes_from_plates_to_a_front_and_a_report(table):
    said = ok(
        "init", "c.db", "--candidates", "t.csv", "--budget", 48, "--rounds", 3, *WANTED
    ).stderr
    assert "Wanted: highest yield; lowest impurity at most 2; c at most 0.9." in said
    for _ in range(3):
        assert "Fill in yield, impurity" in ok("ask", "c.db", "--out", "p.xlsx").stderr
        ok("ask", "c.db", "--out", "p.xlsx")
        plate = pd.read_excel("p.xlsx")
        plate.drop(columns="impurity").assign(**{"yield": 1}).to_csv("r.csv", index=False)
        assert "has no column 'impurity'" in run("tell", "c.db", "r.csv").stderr
        plate.assign(**truth(plate), s=0.01).to_csv("r.csv", index=False)
        assert "16 new results" in ok("tell", "c.db", "r.csv", "--sd", "impurity=s").stderr
        Path("p.xlsx").unlink()
    front, text = Campaign.load("c.db").front(), ok("status", "c.db").stdout
    assert f"Trade-offs on the front: {len(front)}." in text
    assert "Best balance so far" in text
    assert json.loads(ok("status", "c.db", "--json").stdout)["front"] == len(front)
    exported = pd.read_csv(io.StringIO(ok("predict", "c.db", "--front").stdout))
    pd.testing.assert_frame_equal(exported, front)
    passing = pd.read_csv(io.StringIO(ok("predict", "c.db", "--passing").stdout))
    assert (passing["c"].max() <= 0.9) & (truth(passing)["impurity"].max() < 2.1)
    ok("plot", "c.db", "--out", "report.html")
    assert "Best balance" in Path("report.html").read_text()


def test_earlier_results_have_all_outcomes_and_are_added_once(table):
    pd.read_csv("t.csv")[:20].to_csv("e.csv", index=False)
    ok("init", "c.db", "--candidates", "t.csv", "--budget", 8, "--earlier", "e.csv", *WANTED)
    assert Campaign.load("c.db").loop.ledger.values == pytest.approx(TRUTH[:20].to_numpy())
    assert "Nothing is new" in ok("add", "c.db", "e.csv").stderr


@pytest.mark.parametrize("wanted", [WANTED, ["--outcome", "yield: >= 80", "--ignore", "impurity"]])
def test_replay_beats_random_search(table, wanted):
    last = ok("replay", "t.csv", "--budget", 48, *wanted).stdout.splitlines()[6].split()
    assert float(last[2]) > max(0.9, float(last[4]))


@pytest.mark.parametrize(
    ("text", "outcome"),
    [
        ("yield (%): Maximise, range 0 to 100", Outcome("yield (%)", "max", range=(0, 100))),
        ("E:Z ratio: ≥ 9,<=20", Outcome("E:Z ratio", at_least=9, at_most=20)),
        ("size: near 1e2, range 0 to inf", Outcome("size", 100, range=(0, None))),
        ("cost: min, known", Outcome("cost", "min", known=True)),
        ("colour: record", Outcome("colour")),
    ],
)
def test_outcomes_as_they_are_typed(text, outcome):
    assert read_outcome(text) == outcome


@pytest.mark.parametrize("text", ["yield", "yield: best", "yield: max, min", "y: at most 0,5"])
def test_other_text_is_refused_with_what_can_be_said(text):
    with pytest.raises(ValueError, match="at least 80"):
        read_outcome(text)
