import itertools
from pathlib import Path

import pytest

from tests.cli import ok


@pytest.fixture
def lab(tmp_path, monkeypatch):
    """A folder with a table of 60 candidates, a campaign on it, and its first plate."""
    monkeypatch.chdir(tmp_path)
    rows = itertools.product(["=A1", "+cat", "None", "Phé"], range(20, 95, 5))
    Path("t.csv").write_text("ligand,T\n" + "".join(f"{a},{b}\n" for a, b in rows), "utf-8")
    ok(
        "init",
        "c.db",
        "--candidates",
        "t.csv",
        "--target",
        "yield",
        "--budget",
        36,
        "--batch-size",
        12,
    )
    ok("ask", "c.db", "--out", "p.csv")
