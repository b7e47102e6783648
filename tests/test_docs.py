import re
import subprocess
import sys
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from nbclient import NotebookClient

import botorch_mvr
from tests.cli import ok

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLES = {
    f"{page.name}-{number}": code
    for page in PAGES
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S))
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_each_example_runs_and_prints_no_nan(name, capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    exec(EXAMPLES[name], {})
    assert "nan" not in capsys.readouterr().out.lower()


def test_the_first_campaign_goes_as_its_page_says(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs" / "first_campaign.md").read_text("utf-8")
    Path("factors.csv").write_text(re.findall(r"```csv\n(.*?)```", page, re.S)[0])
    for line in "".join(re.findall(r"```sh\n(.*?)```", page, re.S)).splitlines():
        _, command, *arguments = line.split()
        if command == "tell":
            plate = pd.read_excel(arguments[1])
            plate["yield"] = plate["temperature"] * (0.5 + 0.4 * (plate["ligand"] == "SPhos"))
            plate.to_excel(arguments[1], index=False)
        ok(command, *arguments)
    assert "ligand = SPhos" in Path("report.html").read_text("utf-8")
    assert pd.read_excel("runs.xlsx")["yield"].count() == 48


@pytest.mark.parametrize("file", sorted(ROOT.glob("tutorials/*.ipynb")), ids=lambda file: file.stem)
def test_each_notebook_runs_and_is_stored_with_its_pictures(file):
    def pictures(notebook):
        outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
        return sum("image/png" in output.get("data", {}) for output in outputs)

    notebook = nbformat.read(file, 4)
    assert pictures(notebook) == pictures(NotebookClient(notebook, timeout=300).execute()) > 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for name, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_api_page_has_every_public_name():
    listed = re.findall(r"^\| `(\w+)` \|", (ROOT / "docs" / "api.md").read_text("utf-8"), re.M)
    assert sorted(listed) == sorted(botorch_mvr.__all__)


def test_importing_the_core_changes_no_setting_of_the_process():
    code = """
import os, random, warnings, botorch, gpytorch, numpy as np, pandas, scipy.optimize, torch
def state():
    generators = random.getstate(), list(np.random.get_state()[1]), torch.get_rng_state().tolist()
    settings = torch.get_default_dtype(), torch.get_num_threads(), torch.is_grad_enabled()
    return generators, settings, dict(os.environ), list(warnings.filters)
before, allocations, empty = state(), [], torch.empty
torch.empty = lambda *a, **k: allocations.append(a) or empty(*a, **k)
from botorch_mvr import *
assert (state(), allocations) == (before, [])
"""
    subprocess.run([sys.executable, "-c", code], check=True)
