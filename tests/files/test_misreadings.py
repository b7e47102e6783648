"""Files that could be misread without a word."""

import io
import uuid
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from botorch_mvr import DiskPool, Range
from botorch_mvr.files import roles
from botorch_mvr.files.candidates import Choices, read_candidates
from botorch_mvr.files.factors import read_factors
from botorch_mvr.files.sheet import Sheet
from botorch_mvr.files.writing import write_whole


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def sheet(data, key="y", kind="candidates", name="t.csv"):
    Path(name).write_bytes(data if isinstance(data, bytes) else data.encode())
    return Sheet.read(Path(name), key, kind=kind)


def candidates(data, target="y", **choices):
    table = read_candidates(sheet(data, target), target, Choices(**choices)).space
    return [table.columns.tolist(), *table.to_numpy().tolist()]


def factors(text):
    return read_factors(sheet(text, kind="factors"), "y", Choices())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "clone_id,T\n007,1\n1E3,1\n1.1,2\n1.10,2\n",
            [["007", 1], ["1E3", 1], ["1.1", 2], ["1.10", 2]],
        ),
        ("strain,T\n007,1\n12,1\n", [["007", 1], ["12", 1]]),
        ("dry,T\nN,20\nY,20\nY,40\n", [["N", 20], ["Y", 20], ["Y", 40]]),
        ("dry,s\nN,a\nY,a\nY,b\n", [["N", "a"], ["Y", "a"], ["Y", "b"]]),
        ("Objective,y\ns,T,c\na,1,2\nb,2,2\n", [["a", 1, 2], ["b", 2, 2]]),
        ("Objective,y\ns,y\na,1\nb,2\n", [["a"], ["b"]]),
        ("Reagents,,Heat\ns,u,T\na,c,1\nb,c,2\n", [["a", "c", 1], ["b", "c", 2]]),
        ("a;b\n1.234;0.5\n85;1\n", [[1.234, 0.5], [85, 1]]),
        ("a;b\n1\xa0200;1\n2 400,5;2\n", [[1200, 1], [2400.5, 2]]),
        ("a,b\n1.234,1\n85,2\n", [[1.234, 1], [85, 2]]),
        ('s,T,c\n"a, then\nb",1,1\nc,2,1\n', [["a, then b", 1, 1], ["c", 2, 1]]),
        ("pool,T\nmax,1\nmean,1\nmax,2\nmean,2\nmax,3\nmean,3\n", None),
    ],
)
def test_these_are_read_as_they_were_meant(text, expected):
    assert candidates(text)[1:] == (expected or pd.read_csv(io.StringIO(text)).to_numpy().tolist())


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ('s,notes,T\na,",1\nb,",2\nc,,3\n', "row 2: a quotation mark"),
        ('s,T,notes\na,1,"\nb,2,"\nc,3,\n', "row 2: a quotation mark"),
        ('s,T,notes\na,1,\nb,2,"wet\nc,3,', "row 3: a quotation mark"),
        ('s,t,T\na,b,1\n",",2\n', "row 3: a quotation mark"),
        ('s,T\na,1\n"""",2\n', "row 3: s .* ditto mark"),
        ("clone,T\n1.1,1\n1.10,1\n1.2,1\n", 'row 3: clone is "1.10".*another spelling'),
        ("a;b\n1.234;x\n85;y\n", "row 2: .*decimals or thousands"),
        ("a\tb\n1.500\t0,25\n2\t1\n", "row 2: .*decimals or thousands"),
        ("s,T\nname,°C\na,20\nb,40\n", "rows 1 and 2 both look like a header"),
        ("Objective,y\ns,T\na,20\nb,40\n", "rows 1 and 2 both look like a header"),
        ("A,B\nligand,base\n" + "p,r\nq,r\np,s\nq,s\n" * 2, "rows 1 and 2 both look like"),
        ("p,r\nq,r\np,s\nq,s\n", "does not look like a header"),
        ("20,0.5,3\n40,1,2\n60,2,5\n", "does not look like a header"),
        ("s,T\na,1\nSubtotal,1\nb,2\nc,2\nd,3\n", "row 3: .*summary"),
        ("溶媒,温度\n水,1\n酢酸,2\n".encode("shift_jis"), "encoding"),
        ("溶剂,温度\n水,1\n乙醇,2\n".encode("gbk"), "encoding"),
        ("среда,T\nвода,1\nспирт,2\n".encode("cp1251"), "encoding"),
    ],
)
def test_these_are_refused_with_the_cause(data, message):
    with pytest.raises(ValueError, match=f"t.csv.*{message}"):
        candidates(data)


def test_all_faults_are_named_at_once_with_the_way_out():
    rows = "".join(f"{n % 3},{n % 4},{'ab'[n % 2]}\n" for n in range(12))
    with pytest.raises(ValueError, match="--ignore") as error:
        candidates("T,c,s\n" + rows + "5O,1,a\n6O,l,b\n")
    first, second = str(error.value).splitlines()
    assert 'row 14: T is "5O"' in first
    assert 'row 15 ("6O")' in first
    assert 'row 15: c is "l"' in second


def test_what_other_tools_add_to_a_table_is_no_factor():
    rng, wells = np.random.default_rng(0), [f"{r}{c}" for r in "ABCDEFGH" for c in range(1, 13)]
    table = pd.DataFrame(
        {
            "rxn_id": np.arange(192) // 2,
            "vial": wells * 2,
            "pos": wells[::-1] + wells,
            "ligand": rng.choice(list("abc"), 192),
            "T": rng.integers(5, size=192),
            "startingmat_1_area%": rng.random(192).round(2),
            "cost": ["PENDING"] * 190 + ["1", "2"],
            "priority": [1] * 8 + [0] * 184,
            "y": ["PENDING", "-"] * 95 + ["1", "2"],
        }
    )
    cells = sheet(table.to_csv(index=False))
    result = read_candidates(cells, "y", Choices())
    assert result.labels == ["rxn_id", "vial", "pos", "priority"]
    assert result.space.columns.drop(result.labels).tolist() == ["ligand", "T"]
    assert cells.outcomes("y").dropna().tolist() == [1, 2]


@pytest.mark.parametrize(
    "text",
    [
        "factor,min,max,step,scale\nT,20,120,5,\nc,1e-2,10,,log\n",
        "Name;Lower bound;Upper bound;Step;Log\nT;20;120;5;no\nc;0,01;10;;yes\n",
        "scale,step,max,min,factor\n,5,120,20,T\nlog,,10,0.01,c\n",
        ",T,c\nmin,20,0.01\nmax,120,10\nstep,5,\nscale,,log\n",
        "T,c,remarks\n20\xa0to\xa0120 step 5,0.01 to 10 log,checked\n",
        "T,c\n20 to 120 step 5,1e-2 to 10 log\n",
    ],
)
def test_ranges_may_be_laid_out_in_rows_or_columns(text):
    assert factors(text).space == {"T": Range(20, 120, step=5), "c": Range(0.01, 10, log=True)}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("factor,level 1,level 2\ns,THF,DMF\nt,a,b\n", "a row for each factor"),
        ("factor,min,max\nT,20,120\ns,THF,DMF\n", "row 3: s .*no range"),
        ("factor,min,max\nT,20,120\nT,1,2\n", "row 3: .*name of its own"),
        ("s,T\na,20\nb,40\nTotal,60\n", "row 4: .*summary"),
        ("s,T\na,20\nb,40\nMean,30\n", "row 4: .*summary"),
        ("clone\n1.1\n1.10\n", "another spelling"),
    ],
)
def test_a_doubtful_file_of_factors_is_refused(text, message):
    with pytest.raises(ValueError, match=message):
        factors(text)


def workbook(cell, style=None, hidden=False):
    data = io.BytesIO()
    with xlsxwriter.Workbook(data) as book:
        page = book.add_worksheet()
        page.write_row(0, 0, ["run_id", "y"])
        page.write_row(1, 0, [0, cell], book.add_format({"num_format": style or "General"}))
        page.write(1, 0, 0)
        page.set_row(1, options={"hidden": hidden})
    return sheet(data.getvalue(), "run_id", "results", "t.xlsx")


@pytest.mark.parametrize(
    ("style", "expected"),
    [
        ("0.0%_-", 85),
        ("%0.0", 85),
        ("[Blue]0%;[Red]-0%", 85),
        ('0.0%" w/w"', 85),
        ('0.00"%"', 0.85),
        ("0.00\\%", 0.85),
        ("0.00_%", 0.85),
    ],
)
def test_a_number_is_read_as_its_format_shows_it(style, expected):
    assert workbook(0.85, style).outcomes("y").tolist() == [expected]


def test_hidden_rows_are_counted_and_uncomputed_formulas_refused():
    assert workbook(1, hidden=True).notes == [
        "t.xlsx: hidden or filtered-out rows are read too: 1."
    ]
    assert workbook(1).notes == []
    with pytest.raises(ValueError, match=r"row 2: the formula in B2.*spreadsheet program"):
        workbook("=2*40")
    book, data = openpyxl.load_workbook("t.xlsx"), io.BytesIO()
    book.save(data)
    with pytest.raises(ValueError, match="formula in B2"):
        sheet(data.getvalue(), "run_id", "results", "t.xlsx")


def test_the_work_on_a_wide_table_with_a_nearly_blank_row_is_linear(monkeypatch):
    table = pd.DataFrame(np.random.default_rng(0).integers(3, size=(40, 300))).add_prefix("c")
    table, calls, finer = table.astype(str), [], roles._finer
    table.iloc[5, 150:] = ""
    monkeypatch.setattr(roles, "_finer", lambda *codes: calls.append(1) or finer(*codes))
    with pytest.raises(ValueError, match=r"(?s)row 7: c150 is empty.*130 more"):
        candidates(table.to_csv(index=False))
    assert len(calls) < 10 * 300


def test_partitions_and_ids_in_parquet_are_never_taken_silently():
    table = pa.table({"x": [0.0, 1, 2, 3], "T": [20, 20, 40, 40]})
    pq.write_to_dataset(table, "parts", partition_cols=["T"])
    files = sorted(Path("parts").rglob("*.parquet"))
    with pytest.raises(ValueError, match="partitioned by 'T'"):
        DiskPool(files)
    with pytest.raises(ValueError, match="partitioned"):
        DiskPool("parts")
    assert DiskPool(files, columns=["x"]).shape == (4, 1)
    ids = pa.array([uuid.UUID(int=n).bytes for n in range(4)], pa.binary(16))
    pq.write_table(table.append_column("key", ids), "ids.parquet")
    with pytest.raises(ValueError, match="'key' holds bytes"):
        DiskPool("ids.parquet")
    assert DiskPool("ids.parquet", labels=["key"]).names == ["x", "T"]


def test_a_tensor_column_is_features():
    X = np.arange(24.0).reshape(4, 2, 3)
    pq.write_table(pa.table({"t": pa.FixedShapeTensorArray.from_numpy_ndarray(X)}), "t.parquet")
    np.testing.assert_equal(DiskPool("t.parquet")[:], X.reshape(4, 6))


def test_a_written_file_has_the_rights_of_any_other_and_leaves_nothing_behind():
    Path("plain").write_bytes(b"")
    write_whole(Path("ours"), b"1")
    assert Path("ours").stat().st_mode == Path("plain").stat().st_mode
    assert sorted(path.name for path in Path().iterdir()) == ["ours", "plain"]
