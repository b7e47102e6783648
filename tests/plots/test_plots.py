import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

from botorch_mvr import Campaign, Range, plots
from tests.cli import ok

NASTY = ["<script>document.title='ran'</script>", r"$\oops{$", "=A1"]
SPACES = {
    "table": pd.MultiIndex.from_product(
        [np.linspace(0, 1, 21), NASTY], names=["x", "<b>k"]
    ).to_frame(False),
    "line": {"x": Range(0, 1)},
    "wide": {
        "x": Range(0, 1),
        "c": Range(1e-3, 1, log=True),
        "k": NASTY,
        "fixed": [1],
        "b": [True, False],
    },
}


def played(space="table", rounds=3, **options):
    campaign = Campaign(SPACES[space], "$y", budget=36, batch_size=12, **options)
    for _ in range(rounds):
        plate = campaign.ask()
        campaign.tell(
            plate.assign(**{"$y": np.sin(3 * plate["x"]) + 0.03 * np.cos(plate["run_id"])})
        )
    return campaign


@pytest.mark.parametrize("space", SPACES)
@pytest.mark.parametrize("rounds", [1, 3])
def test_every_picture_renders(space, rounds):
    campaign = played(space, rounds, minimize=rounds == 1)
    for name in ("overview", "space_map"):
        assert getattr(plots, name)(campaign)._repr_png_().startswith(b"\x89PNG")


def test_pictures_show_the_campaigns_own_numbers():
    campaign = played()
    best, top = campaign.best(), campaign.top(10)
    values, bounds = plots.progress(campaign).axes
    assert values.lines[1].get_ydata()[-1] == best.mean
    np.testing.assert_equal(bounds.lines[0].get_ydata()[[0, -1]], [np.nan, best.regret_bound])
    heights = [bar.get_height() for bar in plots.survivors(campaign).axes[0].patches]
    assert heights[::2] == [63, len(campaign.survivors())]
    assert (
        plots.leaders(campaign).axes[0].collections[1].get_offsets()[:, 0].tolist()
        == top["mean"].tolist()
    )
    points = np.vstack([line.get_xydata() for line in plots.forecasts(campaign).axes[0].lines[:2]])
    assert sorted(points[:, 1]) == sorted(campaign.history["$y"][12:])
    assert np.abs(points[:, 0] - points[:, 1]).max() < 0.2
    x, mean = plots.effects(campaign).axes[0].lines[1].get_data()
    np.testing.assert_allclose(mean, np.sin(3 * x), atol=0.15)


def test_a_campaign_displays_in_a_notebook():
    assert "0 measured" in played(rounds=0)._repr_html_()
    page = played()._repr_html_()
    assert "&lt;script&gt;" in page
    assert "<script" not in page


@pytest.mark.parametrize("kind", ["png", "svg", "pdf", "html"])
def test_a_report_can_replace_an_earlier_one(tmp_path, kind):
    played("line", 1).save(tmp_path / "c")
    for _ in range(2):
        ok("plot", tmp_path / "c", "--out", tmp_path / f"r.{kind}")
    assert (tmp_path / f"r.{kind}").stat().st_size > 10_000


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_a_browser_shows_the_report_and_runs_none_of_its_text(tmp_path):
    played().save(tmp_path / "c")
    ok("plot", tmp_path / "c", "--out", tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    assert not re.search(r'(src|href)="(?!data:)', page)
    probe = """<script>onload = () => document.body.dataset.seen = [document.title,
        document.images[0].naturalWidth, document.scripts.length,
        document.querySelectorAll("tbody tr").length].join("|")</script>"""
    (tmp_path / "probed.html").write_text(page.replace("</body>", probe + "</body>"))
    offline = [
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--disable-quic",
        "--no-first-run",
        "--host-resolver-rules=MAP * ~NOTFOUND",
    ]
    command = [
        "chromium",
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        *offline,
        f"--user-data-dir={tmp_path / 'profile'}",
        "--dump-dom",
        (tmp_path / "probed.html").as_uri(),
    ]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    assert 'data-seen="Campaign on $y|990|1|10"' in shown
