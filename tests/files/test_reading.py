import gzip

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from botorch_mvr.files import cells, delimited
from botorch_mvr.files.results import read_measured

CLEAN = "ligand,µL,yield\nNone,0.5,10.25\nPhé,1.5,20\nNA,2,30.5\n"
EXPECTED = [["None", 0.5, 10.25], ["Phé", 1.5, 20], ["NA", 2, 30.5]]


def read(tmp_path, data, name="t.csv", sheet=None):
    (tmp_path / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    table = read_measured(tmp_path / name, "yield", sheet=sheet).space
    return table.to_numpy().tolist()


@pytest.mark.parametrize(
    "data",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\nNA", "\nligand,µL,yield\nNA"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", " , ").replace("yield", "Yield"),
        CLEAN.replace("\n", ",\n\n,,,\n"),
        "Screen of March\n\n" + CLEAN,
        "yield\n" + CLEAN,
        "ligand,µL,yield\nNone,0.5 µL,10.25\nPhé,1.5 µL,20\nNA,2 µL,30.5\n",
        "ligand,µL,yield\nNone,0.5,10.25%\nPhé,1.5,20 %\nNA,2,30.5%\n",
    ],
)
def test_files_as_people_save_them_give_the_clean_result(tmp_path, data):
    assert read(tmp_path, data) == EXPECTED


def test_gzip_and_xlsx(tmp_path):
    assert read(tmp_path, gzip.compress(CLEAN.encode()), "t.csv.gz") == EXPECTED
    pd.DataFrame(EXPECTED, columns=["a", "b", "yield"]).to_excel(tmp_path / "t.xlsx", index=False)
    assert read(tmp_path, (tmp_path / "t.xlsx").read_bytes(), "t.xlsx") == EXPECTED


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("", "is empty"),
        ("a,b\n1,2\n", r"no column 'yield'.*\['a', 'b'\]"),
        ("a,yield\n", "no rows"),
        ("a,a,yield\n1,2,3\n", "name of its own"),
        ("a,yield\n1,2\n2,\n", "row 3: yield.*needs a value"),
        ("a,yield\n1,2\n2,n.d.\n", 'row 3: yield is "n.d.", not a number'),
        ("a,yield\n1,2\n2,2\n3,2\n4,2\n5O,2\n", 'row 6: a is "5O", not a number'),
        ('a,yield\n1,"1,200"\n2,900\n', "decimals or thousands"),
        ("a,yield\n1,50%\n2,0.5\n", "unit of the first row"),
        ("a,yield\n1 mm,2\n2 cm,3\n", 'row 3: a is "2 cm".*unit'),
        ("a,yield\n1,2\n2,2\nx,2\n", 'row 4: a is "x", not a number'),
        ('a,yield\nx,1\n"y,2\nz,3\nw,4\n', "row 3: a quotation mark"),
    ],
)
def test_a_doubtful_file_gets_a_message_with_the_place(tmp_path, data, message):
    with pytest.raises(ValueError, match=f"t.csv.*{message}"):
        read(tmp_path, data)


@pytest.mark.parametrize("name", ["t.csv.gz", "t.xlsx"])
def test_a_damaged_file_is_refused_by_name(tmp_path, name):
    with pytest.raises(ValueError, match=f"{name} cannot be read"):
        read(tmp_path, CLEAN, name)


def test_parquet_and_a_choice_of_sheet(tmp_path):
    table = pd.DataFrame(EXPECTED, columns=["a", "b", "yield"])
    assert read(tmp_path, table.to_parquet(), "t.parquet") == EXPECTED
    with pd.ExcelWriter(tmp_path / "two.xlsx") as book:
        table[:1].to_excel(book, sheet_name="old", index=False)
        table.to_excel(book, sheet_name="new", index=False, startrow=2, startcol=1)
    data = (tmp_path / "two.xlsx").read_bytes()
    assert read(tmp_path, data, "t.xlsx", "New") == EXPECTED
    with pytest.raises(ValueError, match=r"'old', 'new'.*--sheet"):
        read(tmp_path, data, "t.xlsx")


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_CELLS", "MAX_COLUMNS"])
@pytest.mark.parametrize("name", ["t.csv.gz", "t.xlsx", "t.parquet"])
def test_a_file_past_a_limit_is_refused(tmp_path, monkeypatch, limit, name):
    table = pd.DataFrame({"a": range(3000), "b": 1, "yield": 0.5})
    getattr(table, {"t.xlsx": "to_excel", "t.parquet": "to_parquet"}.get(name, "to_csv"))(
        tmp_path / name, index=False
    )
    monkeypatch.setattr(
        cells, limit, {"MAX_BYTES": 20_000, "MAX_CELLS": 100, "MAX_COLUMNS": 2}[limit]
    )
    with pytest.raises(ValueError, match=f"{name} is too large"):
        read_measured(tmp_path / name, "yield")


@given(st.text("ab1 ,\n\r", min_size=1, max_size=24))
@settings(max_examples=300)
def test_both_ways_of_splitting_text_agree(text):
    if (quick := delimited.plain_table(text, ",", 99)) is not None:
        slow = enumerate(delimited.rows_of("t.csv", text, ","), 1)
        rows = ({n: [c.strip() for c in row] for n, row in r} for r in (quick.iterrows(), slow))
        ours, theirs = ({n: row for n, row in each.items() if any(row)} for each in rows)
        assert ours == theirs
