"""Nothing that a person typed is overwritten, dropped or merged without a word."""

import io
import signal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from openpyxl.comments import Comment

from botorch_mvr import Assumptions, Campaign, Range
from botorch_mvr.tables import store
from tests import zoo
from tests.cli import ok, run, spawn

pytestmark = pytest.mark.usefixtures("lab")
INIT = ["--target", "yield", "--budget", 24, "--batch-size", 8]


@pytest.mark.parametrize(
    "change",
    [
        lambda page: page.cell(2, page.max_column, "=40*2"),
        lambda page: page.cell(2, 4, 21),
        lambda page: page.cell(2, page.max_column + 1, "cloudy"),
        lambda page: page.insert_rows(1) or page.cell(1, 1, "Tuesday"),
        lambda page: setattr(page.cell(2, 1), "comment", Comment("redo", "me")),
        lambda page: page.parent.create_sheet("notes"),
    ],
)
def test_a_plate_with_anything_typed_in_it_is_never_replaced(change):
    for _ in range(2):
        ok("ask", "c.db", "--out", "p.xlsx")
    book = openpyxl.load_workbook("p.xlsx")
    change(book.active)
    book.save("p.xlsx")
    before = Path("p.xlsx").read_bytes()
    assert "left alone" in run("ask", "c.db", "--out", "p.xlsx").stderr
    assert Path("p.xlsx").read_bytes() == before


def buffers():
    Path("f.csv").write_text("pH,salt\n7.0,NaCl\n7.2,KCl\n7.4,LiCl\n")
    ok("init", "d.db", "--factors", "f.csv", *INIT)
    plate = pd.read_csv(io.StringIO(ok("ask", "d.db").stdout))
    return plate.assign(**{"yield": plate["run_id"] + 0.5})


def test_changed_conditions_are_noticed_and_can_be_recorded_as_they_were_run():
    plate = buffers()
    edited = plate.assign(pH=7.2, salt=["CsCl", *plate["salt"][1:]])
    edited.to_csv("r.csv", index=False)
    refusal = run("tell", "d.db", "r.csv")
    assert (refusal.exit_code, "--as-run" in refusal.stderr) == (1, True)
    assert "--as-run" in run("add", "d.db", "r.csv").stderr
    moved = ((plate["pH"] != 7.2) | (plate.index == 0)).sum()
    assert f"plate has: {moved} runs" in ok("tell", "d.db", "r.csv", "--as-run").stderr
    assert "8 already known" in ok("tell", "d.db", "r.csv").stderr
    columns = ["run_id", "pH", "salt", "yield"]
    history = Campaign.load("d.db").history
    assert history[columns].to_numpy().tolist() == edited[columns].to_numpy().tolist()
    ok("status", "d.db")


def test_python_notices_them_too_and_a_refusal_changes_nothing():
    plate, campaign = buffers(), Campaign.load("d.db")
    with pytest.raises(ValueError, match=r"asked for pH = 7\.[04].*as_run=True"):
        campaign.tell(plate.assign(pH=7.2))
    with pytest.raises(ValueError, match="infinite"):
        campaign.tell(plate.assign(pH=7.2, **{"yield": np.inf}), as_run=True)
    assert campaign.history["pH"].tolist() == plate["pH"].tolist()
    campaign.tell(plate.assign(pH=7.2), as_run=True)
    campaign.save("d.db")
    assert set(Campaign.load("d.db").history["pH"]) == {7.2}


def test_rounded_conditions_are_the_same_and_moved_runs_stay_out_of_a_proof():
    table = pd.DataFrame({"x": np.arange(1, 8) / 7})
    campaign = Campaign(
        table, "y", budget=20, rounds=1, assumptions=Assumptions(zoo.matern(), 2, 0.1)
    )
    plate = campaign.ask().assign(y=0.0)
    assert campaign.tell(plate[1:].round(2)).moved == 0
    assert campaign.tell(plate[:1].assign(x=0.5), as_run=True).moved == 1
    assert "1 failed or skipped" in campaign.best().note


def test_an_option_that_takes_one_value_is_not_given_two():
    result = run("init", "d.db", "--candidates", "t.csv", *INIT, "--target=cost")
    assert (result.exit_code, "--target is given 2 times" in result.stderr) == (2, True)
    assert not Path("d.db").exists()


def test_earlier_results_name_what_is_left_out_and_refuse_a_total():
    text = "aryl_halide,ligand,T,yield\nPhBr,None,20,5\nPhCl,None,20,9\nPhI,None,25,PENDING\n"
    Path("e.csv").write_text(text)
    said = ok("init", "d.db", "--candidates", "t.csv", "--earlier", "e.csv", *INIT).stderr
    assert "count as replicates: aryl_halide." in said
    assert "without a result are left out: 1." in said
    Path("e.csv").write_text(text + ",Total,65,235\nPhI,None,30,1\n")
    assert "row 5: ligand" in run("add", "d.db", "e.csv").stderr


def test_pending_and_a_dash_leave_a_run_pending():
    Path("r.csv").write_text("run_id,yield,notes\n0,PENDING,\n1,-,\n2,5,wet\n")
    said = ok("tell", "c.db", "r.csv").stderr
    assert "1 new result and 0 failures; 0 corrected, 0 already known, 2 empty" in said
    assert "kept in the history: notes" in said


def test_estimates_show_the_digits_that_differ():
    campaign = Campaign({"x": Range(0, 1, step=0.05)}, "nm", budget=16, rounds=2)
    while not campaign.done:
        plate = campaign.ask()
        campaign.tell(plate.assign(nm=1550.3 + 0.05 * plate["x"] + 0.004 * np.sin(plate["run_id"])))
    campaign.save("d.db")
    lines, best = ok("status", "d.db").stdout.splitlines(), campaign.best()
    shown = [float(word.rstrip(",.")) for word in lines[2].split()[3:8:2]]
    error = (best.upper - best.lower) / 10
    assert shown == pytest.approx([best.mean, best.lower, best.upper], abs=error, rel=0)
    assert all("1550." in line for line in lines[-10:])


@pytest.mark.parametrize("coefficients", [[1, 1, 1], [1, 2, 1]])
def test_a_continuous_plate_has_numbers_that_one_can_dispense(coefficients):
    factors = dict.fromkeys("abc", Range(0, 100)) | {
        "eq": Range(1, 3),
        "M": Range(1e-5, 1, log=True),
    }
    campaign = Campaign(
        factors, "y", budget=48, rounds=3, equality_constraints=[("abc", coefficients, 100)]
    )
    while not campaign.done:
        plate = campaign.ask()
        campaign.tell(plate.assign(y=plate["a"] + plate["eq"]))
    runs = campaign.history
    assert runs[list("abc")].equals(runs[list("abc")].round(1))
    assert runs["eq"].equals(runs["eq"].round(3))
    assert all(float(f"{value:.3g}") == value for value in runs["M"])
    np.testing.assert_allclose(runs[list("abc")] @ coefficients, 100, rtol=1e-12)
    assert campaign.best().row["a"] > 95


def test_a_command_says_that_it_waits_and_stops_at_ctrl_c():
    Path("r.csv").write_text("run_id,yield\n0,5\n")
    default = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    with Campaign.edit("c.db"):
        process = spawn("tell", "c.db", "r.csv", before=default)
        assert "Waiting for another program" in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=20)
    assert process.returncode != 0
    assert Campaign.load("c.db").history["yield"].isna().all()


def test_a_table_past_sqlites_largest_value_is_saved_in_pieces(monkeypatch):
    connect = store.sqlite3.connect

    def limited(*arguments, **options):
        database = connect(*arguments, **options)
        database.setlimit(store.sqlite3.SQLITE_LIMIT_LENGTH, 5000)
        return database

    monkeypatch.setattr(store.sqlite3, "connect", limited)
    monkeypatch.setattr(store, "_BLOB", 4000)
    for rows in (3000, 1000):
        table = pd.DataFrame(zoo.rand(rows, 2).numpy(), columns=["a", "b"])
        Campaign(table, "y", budget=8).save("d.db", replace="any")
        assert Campaign.load("d.db").candidates(np.arange(rows))[["a", "b"]].equals(table)


def test_writes_reach_the_disk_on_macos_too():
    with store.opened("c.db", "write") as file:
        assert file._run("PRAGMA fullfsync").fetchone() == (1,)
