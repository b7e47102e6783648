import itertools

import numpy as np
import pandas as pd
import pytest

from botorch_mvr.files.candidates import Choices, read_candidates
from botorch_mvr.files.sheet import Sheet

RNG = np.random.default_rng(0)
DESIGN = pd.DataFrame(
    itertools.product(["THF", "DMF", "None"], range(20, 100, 10)), columns=["solvent", "T"]
)


def understood(tmp_path, table, **choices):
    table.to_csv(tmp_path / "t.csv", index=False)
    return read_candidates(
        Sheet.read(tmp_path / "t.csv", "y", kind="candidates"), "y", Choices(**choices)
    )


def factors(result):
    return [name for name in result.space if name not in result.labels]


@pytest.mark.parametrize(
    ("name", "values", "verdict"),
    [
        ("well", [f"A{n}" for n in range(24)], "ID"),
        ("n", RNG.permutation(24) + 100, "ID"),
        ("Sample ID", 7 * RNG.permutation(24), "ID"),
        ("candidate", range(24), "ID"),
        ("memo", ["cloudy"] + [""] * 23, "empty"),
        ("short", DESIGN["solvent"].str[0], "another name for solvent"),
        ("volume", DESIGN["solvent"].map({"THF": 1, "DMF": 2}), "follows from solvent"),
        ("signal", RNG.random(24), "outcome"),
        ("conversion (%)", RNG.integers(3, size=24), "outcome"),
    ],
)
def test_ids_remarks_and_other_outcomes_are_no_factors(tmp_path, name, values, verdict):
    result = understood(tmp_path, DESIGN.assign(**{name: values}, y=RNG.random(24)))
    assert factors(result) == ["solvent", "T"]
    assert verdict in result.lines[2]
    assert "target" in result.lines[3]


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame(RNG.random((50, 3)), columns=list("abc")),
        pd.DataFrame({"T": range(20, 70), "x": RNG.random(50)}),
        pd.DataFrame({"smiles": ["C" * n for n in range(1, 51)]}),
        pd.DataFrame(RNG.integers(9, size=(50, 5)), columns=list("abcde")).assign(x=RNG.random(50)),
        DESIGN.assign(polarity=DESIGN["solvent"].map({"THF": 0.2, "DMF": 0.4, "None": 0.0})),
    ],
)
def test_real_factors_stay_factors(tmp_path, table):
    result = understood(tmp_path, table.assign(y=RNG.random(len(table))))
    assert factors(result) == list(table)
    assert result.space.to_numpy().tolist() == table.to_numpy().tolist()


def test_columns_can_be_ignored_or_retyped(tmp_path):
    result = understood(
        tmp_path, DESIGN.assign(n=range(24)), ignore=["SOLVENT"], levels=["t"], numbers=["n"]
    )
    assert factors(result) == ["T", "n"]
    assert result.space.dtypes.tolist() == ["category", int]


def test_a_slip_of_letter_case_is_mended_unless_it_may_be_another_level(tmp_path):
    slipped = DESIGN.assign(solvent=["thf ", *DESIGN["solvent"][1:]])
    assert understood(tmp_path, slipped).space["solvent"].tolist() == DESIGN["solvent"].tolist()
    both = DESIGN.replace({"THF": "Co(2)", "DMF": "CO(2)"})
    with pytest.raises(ValueError, match=r"row 10: solvent.*letter case"):
        understood(tmp_path, both)
    assert understood(tmp_path, both, levels=["solvent"]).space["solvent"].nunique() == 3


def test_the_files_as_their_authors_saved_them(data_folder):
    def read(name, target):
        return read_candidates(
            Sheet.read(data_folder / "as_saved" / name, target), target, Choices()
        )

    suzuki = read("aap9112_Data_File_S1.xlsx", "Product_Yield_PCT_Area_UV")
    assert (len(suzuki.space), suzuki.labels) == (
        5760,
        ["Reaction_No", "Reactant_1_Short_Hand", "Ligand_eq"],
    )
    assert not suzuki.space.columns.str.contains("Yield").any()
    assert "None" in set(suzuki.space["Ligand_Short_Hand"])
    assert factors(read("Perovskite_dataset.csv", "Instability index")) == [
        "CsPbI",
        "FAPbI",
        "MAPbI",
    ]


def test_a_replicated_design_and_names_that_only_resemble_others(tmp_path):
    twice = pd.concat([DESIGN, DESIGN]).assign(Exp=range(101, 149), impurity=RNG.random(48), y=1)
    assert factors(understood(tmp_path, twice.assign(well=list("AB") * 24))) == ["solvent", "T"]
    plain = pd.DataFrame({"Run time": 5 * RNG.permutation(12), "ligand": list("abc") * 4})
    assert factors(understood(tmp_path, plain)) == ["Run time", "ligand"]
    alone = pd.DataFrame({"ligand": list("abcdefghij"), "solvent": "THF"})
    assert factors(understood(tmp_path, alone)) == ["ligand", "solvent"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("My screen\n\nT\n20\n–30\n40\n", [[20], [-30], [40]]),
        ("Project:,Suzuki\nDate:,2024-01-02\n\ns,t\nTHF,1h\nDMF,2h\n", [["THF", 1], ["DMF", 2]]),
        (
            "ligand,T\nXPhos,20\n,40\n,60\nSPhos,20\n,40\n,60\n",
            "row 3: ligand is empty, as under merged",
        ),
        ("conc\n0,5\n1,5\n2,5\n3,5\n", "row 2: .* does not look like a header"),
        ("THF,20\nTHF,40\nDMF,20\n", "row 1: .* does not look like a header"),
        ("s,T\na,1\nb,2\nc,3\nd,4\nTotal,10\n", "row 6: .*summary"),
        ("s;m\na;1.200\nb;980\n", "row 2: .*decimals or thousands"),
        ("s,TOM\na,1\nb,2\n", "Did you mean 'TOM'"),
    ],
)
def test_untidy_tables_are_read_right_or_refused(tmp_path, text, expected):
    (tmp_path / "t.csv").write_text(text, "utf-8")

    def read():
        sheet = Sheet.read(tmp_path / "t.csv", "TON", kind="candidates")
        return read_candidates(sheet, "TON", Choices()).space.to_numpy().tolist()

    if isinstance(expected, list):
        assert read() == expected
    else:
        with pytest.raises(ValueError, match=expected):
            read()
