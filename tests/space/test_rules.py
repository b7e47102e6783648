import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from botorch_mvr import SBPE, Campaign, Range
from botorch_mvr.space.rule_text import read_rule
from botorch_mvr.space.rules import Rule

FACTORS = {
    "solvent": ["THF", "DMF", "2,6-Lutidine"],
    "co solvent": ["none", "DMF"],
    "Temperature (°C)": [40, 66, 90],
    "a": [0, 0.1, 0.2],
    "a/b": [0, 0.1, 0.2],
}
TABLE = pd.DataFrame(itertools.product(*FACTORS.values()), columns=list(FACTORS))
S, C, T, A, B = (TABLE[name] for name in FACTORS)


def rows(table):
    return sorted(map(tuple, table[list(FACTORS)].to_numpy().tolist()))


@pytest.mark.parametrize("space", [FACTORS, TABLE])
@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("solvent != 'THF' or Temperature (°C) <= 66", (S != "THF") | (T <= 66)),
        ("if solvent = “thf” then temperature ≤ 66", (S != "THF") | (T <= 66)),
        ("solvent != co  solvent", S != C),
        ("`co solvent` not in ['none'] AND 50 < temperature < 90", (C != "none") & (T == 66)),
        ("solvent in ('2,6-Lutidine', 'DMF')", S != "THF"),
        ("a + a/b == 0.3", (A + B).round(6) == 0.3),
        ("a + a/b < 0.3", (A + B).round(6) < 0.3),
        ("nonzero(a, a/b) <= 1", A * B == 0),
        ("a^2 * temperature >= 0.66", (A**2 * T).round(6) >= 0.66),
        ("not max(a, a/b) > 1e-1", np.maximum(A, B) <= 0.1),
    ],
)
def test_a_rule_keeps_what_pandas_keeps(space, rule, expected):
    campaign = Campaign(space, "y", budget=8, rules=[rule])
    assert rows(campaign.survivors()) == rows(TABLE[expected])


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        (["solvnt == 'THF'"], "'solvnt', which is no factor. Did you mean 'solvent'"),
        (["solvent == THF"], "A level needs quotes"),
        (["solvent == 'TFH'"], "no level of solvent"),
        (["solvent > 1"], "calculates with solvent"),
        (["a == 'THF'"], "where a number belongs"),
        (["a + 1"], "no condition"),
        (["a <="], "cannot be read"),
        (["__import__('os').system('touch x') == 0"], "no factor"),
        (["a.real == 0"], "no factor"),
        (["[a][0] == 0"], "may calculate only"),
        (["-" * 3000 + "a < 1"], "cannot be read|too long"),
        (["a < 0.2", "temperature > 99"], 'the rule "temperature > 99"'),
        (["a > 0.1", "solvent != 'THF'", "a < 0.1"], 'rules "a > 0.1" and "a < 0.1"'),
    ],
)
@pytest.mark.parametrize("space", [FACTORS, TABLE, FACTORS | {"a": Range(0, 0.2)}])
def test_a_bad_rule_is_refused_by_name(space, rules, message):
    with pytest.raises(ValueError, match=message):
        Campaign(space, "y", budget=8, rules=rules)


@pytest.mark.parametrize(
    "code", ["open('x', 'w') == 0", "x0.tofile('x') == 0", "(lambda: 1)() == 1"]
)
def test_code_from_a_file_is_never_run(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match="may calculate only"):
        Rule("harmless", code)
    assert not list(tmp_path.iterdir())


@given(
    st.lists(
        st.sampled_from(
            [
                *[
                    "a",
                    "b",
                    "s",
                    "'u'",
                    "1",
                    "9e999",
                    "(",
                    ")",
                    "[",
                    "]",
                    ",",
                    "+",
                    "-",
                    "*",
                    "^",
                    "<",
                    "==",
                    "in",
                    "not",
                    "or",
                    "is",
                    "sum",
                    "log",
                ],
                "if",
                ".",
                ":",
            ]
        ),
        max_size=9,
    )
)
def test_any_text_is_a_rule_or_a_clear_error(words):
    try:
        rule = read_rule(" ".join(words), ["a", "b", "s"], {"s": ["u", "v"]})
    except ValueError as error:
        rule = str(error)
    assert "rule" in rule if isinstance(rule, str) else rule.holds(np.ones((2, 3))).shape == (2,)


@pytest.mark.parametrize("step", [None, 1, 10])
def test_a_mixture_of_at_most_four_in_twelve_has_distinct_feasible_runs_and_improves(step):
    parts = [f"part {i}" for i in range(12)]
    rules = [" + ".join(parts) + " == 100", f"nonzero({', '.join(parts)}) <= 4", "part 1 <= 30"]
    campaign = Campaign(
        dict.fromkeys(parts, Range(0, 100, step=step)), "y", budget=144, rounds=3, rules=rules
    )
    best = np.array([0, 20, 0, 50, 0, 0, 0, 0, 0, 0, 30, 0])
    while not campaign.done:
        plate = campaign.ask()
        X = plate[parts].to_numpy(float)
        np.testing.assert_allclose(X.sum(1), 100)
        assert ((X != 0).sum(1).max(), X.min(), X[:, 1].max() <= 30) == (4, 0, True)
        assert len(np.unique(X, axis=0)) == 48
        campaign.tell(plate.assign(y=-np.linalg.norm(X - best, axis=1)))
    assert np.linalg.norm(campaign.best().row.to_numpy(float) - best) < 25


def test_a_continuous_amount_is_exactly_zero_where_a_rule_says_so():
    space = {"additive": ["none", "LiCl", "water"], "amount": Range(0, 2), "t": Range(1, 9)}
    rules = ["additive != 'none' or amount == 0", "amount * t <= 6"]
    campaign = Campaign(space, "y", budget=48, rounds=2, rules=rules)
    for _ in range(2):
        plate = campaign.ask()
        assert plate["amount"][plate["additive"] == "none"].tolist()[:3] == [0, 0, 0]
        assert not plate.eval("additive == 'none' and amount != 0 or amount * t > 6.000001").any()
        campaign.tell(plate.assign(y=plate["t"] - 3 * plate["amount"]))


def test_rules_hold_on_tensors_in_a_space_too_large_to_list():
    loop = SBPE(factors=[range(30)] * 8, budget=32, rounds=2, rules=["x0 * x1 < 50", "x2 != x3"])
    loop.run(lambda X: X[:, :4].sum(1))
    X = loop.choices
    assert ((X[:, 0] * X[:, 1] < 50) & (X[:, 2] != X[:, 3])).all()
