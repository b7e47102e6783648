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


def measured(table, y):
    campaign = Campaign(table, "y", budget=8)
    campaign.add(table.assign(y=y))
    return campaign


def test_effects_draw_only_candidates_that_exist():
    table = pd.DataFrame({"ligand": list("ABCD"), "cone": [1.0, 2, 3, 4]}).merge(
        pd.DataFrame({"T": range(6)}), how="cross"
    )
    yields = table["ligand"].map({"A": 9, "B": 34, "C": 64, "D": 94}) + table["T"] / 10
    drawn = plots.effects(measured(table, yields)).axes[0].collections[1].get_offsets()[:, 0]
    assert drawn.tolist() == pytest.approx([9.5, 34.5, 64.5, 94.5], abs=1)


def test_the_effects_of_a_mixture_add_up_and_its_map_is_blank_outside():
    shares = pd.DataFrame([(a, b) for a in range(11) for b in range(11 - a)], columns=["a", "b"])
    campaign = measured(shares, shares["a"] + 2 * shares["b"])
    line = plots.effects(campaign).axes[0].lines[1]
    assert line.get_ydata() == pytest.approx(20 - np.arange(11), abs=0.2)
    assert plots.space_map(campaign).axes[0].collections[0].get_array().count() == len(shares)


def test_levels_that_are_not_shown_are_counted_and_leaders_are_told_apart():
    table = pd.DataFrame(
        {f"x{i}": [0, 1] * 25 for i in range(6)} | {"L": list(map(str, range(50)))}
    )
    campaign = measured(table.assign(L="L" + table["L"]), np.arange(50.0))
    assert "L (the best 24 of 50)" in [a.get_title("left") for a in plots.effects(campaign).axes]
    labels = plots.leaders(campaign).axes[0].get_yticklabels()
    assert len({label.get_text().split("#")[0] for label in labels}) == 10
