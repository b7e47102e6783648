import io
import json

import pandas as pd
import pytest

from botorch_mvr import Campaign
from tests.cli import ok, run
from tests.tables.test_knowledge import DFT, LIGANDS, SMILES, TABLE, after, truth

START = "--target", "y", "--budget", 48, "--batch-size", 16


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("t.csv", index=False)


def second_plate(name, *options):
    ok("init", name, *START, *options)
    return after(Campaign.load(name), truth).ask()


def test_descriptors_in_a_file_or_joined_to_the_candidates_are_the_same():
    messy = DFT.astype(object).assign(constant=1, empty="")
    messy.loc["L3", "homo"] = "missing 3D coordinate"
    messy.rename_axis("Name").to_csv("dft.csv")
    TABLE.join(messy.iloc[:, :4], on="ligand").to_csv("joined.csv", index=False)
    apart = second_plate("a.db", "--candidates", "t.csv", "--descriptors", "dft.csv")
    pd.testing.assert_frame_equal(second_plate("b.db", "--candidates", "joined.csv"), apart)
    assert not second_plate("c.db", "--candidates", "t.csv").equals(apart)


@pytest.mark.parametrize("cell", ["1,476.7", "1,476", "5.3-"])
def test_a_descriptor_that_may_be_misread_is_refused_and_not_taken_for_missing(cell):
    DFT.astype(object).assign(homo=[cell, *DFT["homo"][1:]]).to_csv("dft.csv")
    failed = run("init", "c.db", "--candidates", "t.csv", "--descriptors", "dft.csv", *START)
    assert f'dft.csv, row 2: homo is "{cell}"' in failed.stderr


def test_an_amount_that_follows_from_a_level_stays_on_the_plates():
    TABLE.join(DFT.assign(ligand_equiv=DFT["cone"].round(1)), on="ligand").to_csv(
        "j.csv", index=False
    )
    said = ok("init", "c.db", "--candidates", "j.csv", *START).stderr
    assert "cone, homo, lumo, charge: descriptors of ligand" in said
    assert Campaign.load("c.db").encoding.columns == ["ligand", "base", "ligand_equiv"]


def test_structures_come_by_factor_and_level_and_a_bad_one_is_named_by_row():
    long = pd.DataFrame({"factor": "ligand", "level": LIGANDS, "smiles": SMILES})
    long.to_csv("s.csv", index=False)
    ok("init", "c.db", "--candidates", "t.csv", "--descriptors", "s.csv", *START)
    assert Campaign.load("c.db").described == {"ligand": "table"}
    long.replace("CCN", "CC(N").to_csv("s.csv", index=False)
    failed = run("init", "d.db", "--candidates", "t.csv", "--descriptors", "s.csv", *START)
    assert 's.csv, row 9: smiles is "CC(N"' in failed.stderr
    library = pd.DataFrame({"id": LIGANDS, "SMILES": SMILES})
    library.replace("CCN", "CC(N").to_csv("m.csv", index=False)
    assert "m.csv, row 9: SMILES" in run("init", "e.db", "--candidates", "m.csv", *START).stderr
    library.to_csv("m.csv", index=False)
    assert (
        "SMILES is described as molecules"
        in ok("init", "e.db", "--candidates", "m.csv", *START).stderr
    )
    assert Campaign.load("e.db").labels == ["id"]


def test_related_tables_and_campaign_files_are_learned_once_and_shown():
    old = TABLE.assign(conversion=truth, substrate=["s1", "s2"] * 90)
    old.to_csv("old.csv", index=False, sep=";", decimal=",")
    second_plate("a.db", "--candidates", "t.csv")
    with Campaign.edit("a.db") as other:
        after(other, truth)
    ok("init", "c.db", "--candidates", "t.csv", *START)
    assert "has no column 'y'" in run("learn-from", "c.db", "old.csv").stderr
    command = "learn-from", "c.db", "old.csv", "a.db", "--by", "substrate", "--target", "conversion"
    assert "3 more campaigns with 196 results" in ok(*command).stderr
    assert "0 more campaigns" in ok(*command).stderr
    assert "They guide the first plate" in ok("status", "c.db").stdout
    pd.read_csv(io.StringIO(ok("ask", "c.db").stdout)).assign(y=truth).to_csv("r.csv", index=False)
    ok("tell", "c.db", "r.csv")
    now = json.loads(ok("status", "c.db", "--json").stdout)
    assert now["measured"] == 16
    assert sum(each["share"] for each in now["related"]) == pytest.approx(1)
