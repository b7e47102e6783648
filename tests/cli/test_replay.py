import re

import pytest

from tests.cli import run


def rounds(result):
    assert result.exit_code == 0, result.output
    lines = [line.split() for line in result.stdout.splitlines() if re.match(r" +\d", line)]
    return [list(map(float, line)) for line in lines]


def test_the_demo_shows_each_round_and_beats_random_search():
    result = run("demo")
    table = rounds(result)
    assert [line[1] for line in table] == [48, 96, 144, 192]
    assert table[-1][3] > table[-1][-1]
    assert "Winner: ligand = L3" in result.stdout


def test_replay_minimises_and_ignores_columns(tmp_path):
    lines = [f"w{x},{x},{(x - 13) ** 2}" for x in range(60)]
    (tmp_path / "t.csv").write_text("\n".join(["well,x,loss", *lines]))
    result = run(
        "replay",
        tmp_path / "t.csv",
        "--target",
        "loss",
        "--budget",
        40,
        "--minimize",
        "--ignore",
        "well",
    )
    assert len(rounds(result)) == 4
    assert "Winner: x = 13" in result.stdout


def test_a_mistake_is_a_message_on_stderr(tmp_path):
    (tmp_path / "t.csv").write_text("x,y\n1,2\n")
    result = run("replay", tmp_path / "t.csv", "--target", "z", "--budget", 4)
    assert (result.exit_code, result.stdout) == (1, "")
    assert "no column 'z'" in result.stderr


@pytest.mark.parametrize(
    ("file", "target"), [("buchwald_hartwig.csv", "yield_pct"), ("gb1.csv.gz", "fitness")]
)
def test_replay_beats_random_search_on_real_tables(data_folder, file, target):
    table = rounds(
        run("replay", data_folder / file, "--target", target, "--budget", 384, "--batch-size", 96)
    )
    assert len(table) == 4
    assert table[-1][3] > table[-1][-1]
