import io
import json
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

from botorch_mvr import Campaign
from tests.cli import ok, run, spawn

pytestmark = pytest.mark.usefixtures("lab")
INIT = ["--target", "yield", "--budget", 24, "--batch-size", 8]


def status(name="c.db"):
    return json.loads(ok("status", name, "--json").stdout)


def tell(text, *options):
    Path("r.csv").write_text(text, "utf-8")
    return run("tell", "c.db", "r.csv", *options)


def fill(path):
    kind = {"xlsx": "excel", "parquet": "parquet"}.get(path.split(".")[1], "csv")
    options = {} if kind == "parquet" else {"keep_default_na": False}
    separator = {"sep": "\t"} if path.endswith("tsv") else {}
    plate = getattr(pd, f"read_{kind}")(path, **options, **separator)
    plate["yield"] = 80 - (plate["T"] - 60).abs() + 10 * (plate["ligand"] == "None")
    getattr(plate, f"to_{kind}")(path, index=False, **separator)
    return plate


@pytest.mark.parametrize("kind", ["csv", "tsv", "xlsx", "parquet"])
def test_a_campaign_goes_from_plates_to_a_winner_as_in_python(kind):
    twin = Campaign.load("c.db")
    for number in range(3):
        ok("ask", "c.db", "--out", f"{number}.{kind}")
        plate = fill(f"{number}.{kind}")
        assert plate["candidate"].tolist() == twin.ask()["candidate"].tolist()
        twin.tell(plate)
        assert "12 new results" in ok("tell", "c.db", f"{number}.{kind}").stderr
    now = status()
    assert (now["measured"], now["pending"], now["done"]) == (36, 0, True)
    assert (now["best"], now["best_candidate"]) == ({"ligand": "None", "T": 60}, 38)
    assert now["regret_bound"] == twin.best().regret_bound
    assert "ligand = None, T = 60" in ok("status", "c.db").stdout
    assert ok("ask", "c.db").stdout == ""
    ok("budget", "c.db", 40)
    ok("exclude", "c.db", 38)
    last = pd.read_csv(io.StringIO(ok("ask", "c.db").stdout))
    assert len(last) == 4
    assert 38 not in last["candidate"].tolist()


def test_tell_counts_is_harmless_when_repeated_and_corrects_on_request():
    plate = "Run_ID;Yield\n0;85%\n1;\n2; Failed\n3;7,5%\n"
    assert (
        "2 new results and 1 failure; 0 corrected, 0 already known, 1 empty" in tell(plate).stderr
    )
    before = Path("c.db").read_bytes()
    assert "0 new results and 0 failures; 0 corrected, 3 already known" in tell(plate).stderr
    clash = tell("run_id,yield\n4,1\n0,58\n")
    assert (clash.exit_code, clash.stdout) == (1, "")
    assert "r.csv, row 3, yield: Run 0 already has the result 85.0" in clash.stderr
    assert Campaign.load("c.db").history["yield"].dropna().tolist() == [85, 7.5]
    assert len(Path("c.db").read_bytes()) == len(before)
    assert "1 corrected" in tell("run_id,yield\n0,58\n", "--correct").stderr
    campaign = Campaign.load("c.db")
    assert (campaign.history["yield"][0], campaign.corrections) == (58, [(0, 85)])


def test_closing_a_round_twice_does_not_close_the_next():
    for _ in range(2):
        tell("run_id,yield\n0,1\n1,2\n", "--close")
        ok("ask", "c.db")
        assert [status()[key] for key in ("round", "skipped", "pending")] == [2, 10, 12]


@pytest.mark.parametrize(
    ("plate", "message"),
    [
        ("run_id,yield\n0,5\n1,lost\n", 'row 3: yield is "lost", not a number. Write a number'),
        ("run_id,yield\n0,5\n99,5\n", 'row 3: run_id is "99", which this campaign has not'),
        ("run_id,yield\n0,5\n,5\n", "row 3: run_id is empty"),
        ("run_id,yield\n0,50%\n1,0.5\n", "row 3: yield.*unit"),
        ("run_id,candidate,yield\n0,777,5\n", "row 2: candidate.*not what that run asked for"),
        ("run_id,T,yield\n0,500,5\n", "row 2: T.*not what that run asked for"),
        ("run_id,yield\n0,55,5\n", "row 2 has more cells than the header"),
        ("run_id,yield\n0,5\n0,6\n", "row 3: run_id.*an earlier row"),
        ("run_id,result\n0,5\n", "no column 'yield'"),
    ],
)
def test_a_bad_plate_is_a_message_and_records_nothing(plate, message):
    result = tell(plate)
    assert result.exit_code == 1
    assert pd.Series(result.stderr).str.contains(f"r.csv.*{message}").all(), result.stderr
    assert status()["measured"] == 0


def test_a_percent_typed_into_a_workbook_is_read_as_shown():
    ok("ask", "c.db", "--out", "p.xlsx")
    book = openpyxl.load_workbook("p.xlsx")
    cell = book.active.cell(2, book.active.max_column, 0.57)
    cell.number_format = "0.00%"
    book.create_sheet("notes", 0)["A1"] = "Tuesday"
    book.save("p.xlsx")
    ok("tell", "c.db", "p.xlsx")
    assert Campaign.load("c.db").history["yield"][0] == 57


def test_part_of_a_round_and_marked_replicates():
    ids = [
        pd.read_csv(io.StringIO(ok("ask", "c.db", "--count", 5, "--skip", n).stdout))[
            "run_id"
        ].tolist()
        for n in (0, 10)
    ]
    assert ids == [[0, 1, 2, 3, 4], [10, 11]]
    Path("two.csv").write_text("x\n1\n2\n")
    ok("init", "d.db", "--candidates", "two.csv", *INIT)
    plate = pd.read_csv(io.StringIO(ok("ask", "d.db").stdout))
    assert plate.query("x == 1")["intended_repeat"].tolist() == [
        f"run {n} of 4" for n in (1, 2, 3, 4)
    ]


def test_labels_stay_text_in_csv_and_xlsx():
    assert set(pd.read_csv("p.csv", keep_default_na=False)["ligand"]) == {
        "'=A1",
        "'+cat",
        "None",
        "Phé",
    }
    ok("history", "c.db", "--out", "h.xlsx")
    cells = openpyxl.load_workbook("h.xlsx").active["C"][1:]
    assert {(cell.value, cell.data_type) for cell in cells} >= {("=A1", "s"), ("+cat", "s")}


def test_no_command_overwrites_an_input_a_campaign_or_a_filled_plate():
    ok("ask", "c.db", "--out", "p.csv")
    fill("p.csv")
    Path("mine.html").write_text("<p>notes</p>")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    for command in (
        ["ask", "c.db", "--out", "p.csv"],
        ["ask", "c.db", "--out", "t.csv"],
        ["ask", "c.db", "--out", "c.db"],
        ["history", "c.db", "--out", "p.csv"],
        ["plot", "c.db", "--out", "mine.html"],
        ["init", "c.db", "--candidates", "t.csv", *INIT],
        ["init", "t.csv", "--candidates", "t.csv", *INIT],
        ["status", "nowhere.db"],
    ):
        assert run(*command).exit_code == 1
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_init_takes_factors_earlier_results_and_adding_them_again_is_harmless():
    Path("f.csv").write_text("solvent;T;c\nTHF;20 to 120 step 5;0,01 to 10 log\nNone;;\nDMF;;\n")
    Path("e.csv").write_text(
        "Solvent,t,c,yield\nthf,50,1,40\nthf,50,1,40\nwater,50,1,3\nDMF,60,1,\n"
    )
    said = ok("init", "d.db", "--factors", "f.csv", "--earlier", "e.csv", *INIT).stderr
    assert "solvent: 3 levels: THF | None | DMF" in said
    assert "Added 3 results, which used no budget. Outside the candidates" in said
    assert "3 had been added before" in ok("add", "d.db", "e.csv").stderr
    plate = pd.read_csv(io.StringIO(ok("ask", "d.db").stdout), keep_default_na=False)
    assert set(plate["solvent"]) <= {"THF", "None", "DMF"}
    assert (plate["T"] % 5 == 0).all()
    assert plate["c"].between(0.01, 10).all()
    assert status("d.db")["measured"] == 3


def test_init_takes_assumptions():
    Path("a.toml").write_text(
        'kernel = "matern52"\nlengthscale = {T = 40, ligand = 0.3}\nrkhs_norm = 400\nnoise_scale = '
        "1\nprior_mean = 60\n"
    )
    ok("init", "d.db", "--candidates", "t.csv", "--assumptions", "a.toml", *INIT)
    ok("ask", "d.db", "--out", "q.csv")
    fill("q.csv")
    ok("tell", "d.db", "q.csv")
    assert status("d.db")["basis"] == "proved"
    Path("a.toml").write_text('kernel = "rbf"\nlengthscale = 1\nnorm = 3\n')
    assert (
        "a.toml does not state"
        in run("init", "e.db", "--candidates", "t.csv", "--assumptions", "a.toml", *INIT).stderr
    )


def test_commands_that_need_no_model_do_not_import_torch():
    fill("p.csv")
    for command in (
        ["--help"],
        ["status", "c.db"],
        ["ask", "c.db"],
        ["tell", "c.db", "p.csv"],
        ["history", "c.db"],
        ["init", "d.db", "--candidates", "t.csv", *INIT],
    ):
        report = "import atexit, sys; atexit.register(lambda: print('torch' in sys.modules))"
        process = spawn(*command, before=report)
        assert (process.communicate()[0].split()[-1], process.returncode) == ("False", 0)


def test_a_changed_level_or_unit_and_adding_a_plate_are_refused():
    plate = fill("p.csv")
    assert "use the add" in tell(plate.replace("None", "XPhos").to_csv(index=False)).stderr
    assert "with the tell command" in run("add", "c.db", "p.csv").stderr
    assert tell("run_id,yield\n0,850 mg\n").exit_code == 0
    assert "has it in mg" in tell("run_id,yield\n1,1.2 g\n").stderr
    assert status()["measured"] == 1


def test_candidates_and_earlier_results_in_one_workbook():
    with pd.ExcelWriter("w.xlsx") as book:
        pd.DataFrame({"s": list("aabbb"), "T": [1, 2, 1, 2, 2]}).to_excel(
            book, sheet_name="all", index=False
        )
        pd.DataFrame({"s": ["a", "b"], "T": 2, "yield": 1}).to_excel(
            book, sheet_name="done", index=False
        )
    command = "init", "d.db", "--candidates", "w.xlsx", *INIT
    assert "--sheet" in run(*command).stderr
    said = ok(*command, "--sheet", "all", "--earlier", "w.xlsx").stderr
    assert "(sheet all): 4 candidates. Left out: 1 repeated row." in said
    assert Campaign.load("d.db").history["candidate"].tolist() == [1, 3]
