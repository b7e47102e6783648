import gzip

import pandas as pd
import pytest

from botorch_mvr.tables.files import read_measured

CLEAN = "ligand,µL,yield\nNone,0.5,10.25\nPhé,1.5,20\nNA,2,30.5\n"
EXPECTED = [["None", 0.5, 10.25], ["Phé", 1.5, 20], ["NA", 2, 30.5]]


def read(tmp_path, data, name="t.csv"):
    (tmp_path / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    table, target = read_measured(tmp_path / name, "yield", [])
    assert table.columns[-1] == target
    return table.to_numpy().tolist()


@pytest.mark.parametrize(
    "data",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("\n", "\r\n"),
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
        ("", "no column 'yield'"),
        ("a,b\n1,2\n", r"no column 'yield'.*\['a', 'b'\]"),
        ("a,yield\n", "no rows"),
        ("a,a,yield\n1,2,3\n", "name of its own"),
        ("a,yield\n1,2\n2,\n", "row 3: yield.*needs a value"),
        ("a,yield\n1,2\n2,n.d.\n", 'row 3: yield is "n.d.", not a number'),
        ("a,yield\n1,2\n2,2\n3,2\n4,2\n5O,2\n", 'row 6: a is "5O", not a number'),
        ('a,yield\n1,"1,200"\n2,900\n', "decimals or thousands"),
        ("a,yield\n1,50%\n2,0.5\n", "unit of the first row"),
        ("a,yield\n1 mm,2\n2 cm,3\n", 'row 3: a is "2 cm".*unit'),
        ("a,yield\nTHF,1\nTHF,2\nTHF,3\nthf,4\n", "row 5.*letter case"),
    ],
)
def test_a_doubtful_file_gets_a_message_with_the_place(tmp_path, data, message):
    with pytest.raises(ValueError, match=f"t.csv.*{message}"):
        read(tmp_path, data)


@pytest.mark.parametrize("name", ["t.csv.gz", "t.xlsx"])
def test_a_damaged_file_is_refused_by_name(tmp_path, name):
    with pytest.raises(ValueError, match=f"{name} cannot be read"):
        read(tmp_path, CLEAN, name)
