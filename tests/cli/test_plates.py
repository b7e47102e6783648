import io
import json
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

from botorch_mvr import Campaign
from tests.cli import ok, run


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def started(name="start.toml"):
    ok("template", name)
    ok("init", f"{name}.db", "--from", name)
    return f"{name}.db"


def asked(state):
    return pd.read_csv(io.StringIO(ok("ask", state).stdout), keep_default_na=False)


def results(plate):
    return {
        "yield": plate["temperature"] / 2 + plate["run_id"] % 7 / 4,
        "impurity": plate["equivalents"] * 3,
    }


def grid(plate, values):
    cells = pd.DataFrame(
        {"r": plate["well"].str[0], "c": plate["well"].str[1:].astype(int), "v": values}
    )
    return cells.pivot_table("v", "r", "c").rename_axis(index="<>", columns=None)


def test_both_templates_and_the_options_start_the_same_campaign():
    one, other = asked(started()), asked(started("start.xlsx"))
    pd.testing.assert_frame_equal(one, other)
    pd.read_excel("start.xlsx", "factors").to_csv("f.csv", index=False)
    ok(
        *("init", "c.db", "--factors", "f.csv", "--budget", 380, "--wells", "8x12"),
        *("--outcome", "yield: max, range 0 to 100", "--outcome", "impurity: at most 5"),
        *("--rule", "solvent != 'THF' or temperature <= 66", "--shared", "Temperature=2"),
        *("--control", "ligand=xphos, base=K3PO4, solvent=dioxane, equivalents=1,5"),
    )
    pd.testing.assert_frame_equal(one, asked("c.db"))
    assert (len(one), one["control"].sum(), one["temperature"].nunique()) == (96, 1, 2)
    assert "exists" in run("template", "start.toml").stderr


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("budget =", "budgte =", "'budgte', which is none of"),
        ("budget = 380", "", "--budget"),
        ("budget = 380", "budget = many", "not valid TOML"),
        ("\n[factors]", "\n[factors]\nseed = 1", "put it above"),
        ("temperature = 2", "temp = 2", "'temp', which is none of the factors"),
        ("'THF' or", "'TFH' or", "no level of solvent"),
    ],
)
def test_a_mistake_in_the_file_is_named(old, new, message):
    ok("template", "s.toml")
    Path("s.toml").write_text(Path("s.toml").read_text().replace(old, new))
    assert message in run("init", "c.db", "--from", "s.toml").stderr
    assert not Path("c.db").exists()


def test_the_workbook_has_a_map_that_is_never_written_over_once_typed_in():
    state = started()
    ok("ask", state, "--out", "p.xlsx"), ok("ask", state, "--out", "p.xlsx")
    book, plate = openpyxl.load_workbook("p.xlsx"), asked(state).set_index("well")
    assert book["map 1"]["D3"].value.split("\n")[:3:2] == [
        f"run {plate['run_id']['B3']}",
        plate["ligand"]["B3"],
    ]
    assert book["plate"].freeze_panes == "A2"
    book["map 1"]["D3"] = 55
    book.save("p.xlsx")
    assert "is left alone" in run("ask", state, "--out", "p.xlsx").stderr


def test_a_readers_grids_and_a_list_of_wells_give_the_same_results():
    state = started()
    plate = asked(state)
    texts = {k: grid(plate, v).to_csv(sep=";", decimal=",") for k, v in results(plate).items()}
    Path("one.csv").write_text(
        "Reader 3000\nDate: today\n\n" + texts["yield"] + "\nEnd of report\n"
    )
    Path("both.csv").write_text(
        "".join(f"Label: {k.title()}\n{text}\n" for k, text in texts.items())
    )
    assert "not clear which" in run("tell", state, "one.csv").stderr
    assert "96 new results" in ok("tell", state, "one.csv", "--outcome", "Yield").stderr
    ok("tell", state, "both.csv")
    asked(state)
    plate.assign(**results(plate), Remark="ok")[["well", "yield", "impurity", "Remark"]].to_csv(
        "w.csv", index=False
    )
    assert "96 already known" in ok("tell", state, "w.csv").stderr
    history = Campaign.load(state).history[:96]
    for name, values in results(plate).items():
        assert history[name].tolist() == pytest.approx(values.tolist())
    assert set(history["Remark"]) == {"ok"}


def test_every_change_has_a_command_and_a_line_in_the_history():
    state, where = started(), ("--where", "ligand == 'dppf'")
    touched = asked(state).query("ligand == 'dppf'")["run_id"]
    assert (
        f"{len(touched)} outstanding runs: {touched.iloc[0]} "
        in ok("exclude", state, *where).stderr
    )
    ok("exclude", state, *where, "--cancel")
    assert "New levels: ligand = dppb." in ok("extend", state, "Ligand=dppb", "ligand=xphos").stderr
    ok("extend", state, "time=1", "time=4", "temperature=40 to 130 step 10", "--so-far", "time=2")
    ok("outcome", state, "Impurity: at most 4")
    plate = asked(state)
    assert (len(plate), "dppf" in set(plate["ligand"])) == (96, False)
    plate[:1].assign(ligand="own").drop(columns=["run_id", "candidate"]).to_csv(
        "rows.csv", index=False
    )
    ok("extend", state, "--rows", "rows.csv")
    ok("cancel", state, plate["run_id"].iloc[-1])
    plate[:-1].assign(**results(plate), note="fine").to_csv("r.csv", index=False)
    ok("tell", state, "r.csv")
    now = json.loads(ok("status", state, "--json").stdout)
    assert (now["cancelled"], now["exclusions"]) == (len(touched) + 1, [where[1]])
    ok("include", state, *where)
    changes = pd.read_csv(io.StringIO(ok("history", state, "--changes").stdout))["what"]
    assert changes.str.split().str[0].tolist() == [
        "excluded",
        "cancelled",
        "extended",
        "extended",
        "set",
        "extended",
        "cancelled",
        "included",
    ]
    ok("plot", state, "--out", "report.html")
