import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from botorch_mvr import Campaign, DiskPool, plots
from tests import zoo
from tests.cli import ok, run

TABLE = pd.DataFrame(zoo.rand(600, 2).float().numpy(), columns=["a", "b"]).assign(
    name=[f"=m{i}" for i in range(600)], y=0.0
)
OPTIONS = {"target": "y", "budget": 48, "batch_size": 16, "top_k": 3}


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.to_parquet("pool.parquet", row_group_size=100)
    np.save("pool.npy", TABLE[["a", "b"]].to_numpy())


def step(campaign):
    plate = campaign.ask()
    campaign.tell(plate.assign(y=-((TABLE["a"][plate["candidate"]] - 0.4) ** 2).to_numpy()))
    return plate


def test_a_saved_campaign_on_parquet_equals_one_on_the_table(small_slices):
    whole = Campaign(TABLE, labels=["name"], **OPTIONS)
    Campaign("pool.parquet", labels=["name"], **OPTIONS).save("c.db")
    while not whole.done:
        with Campaign.edit("c.db") as resumed:
            pd.testing.assert_frame_equal(step(resumed), step(whole), check_like=True)
    assert resumed.best().row["name"] == whole.best().row["name"]
    pd.testing.assert_frame_equal(resumed.top(4), whole.top(4), check_like=True)
    assert Path("c.db").stat().st_size < 35_000
    assert plots.overview(resumed).axes


def test_an_added_run_finds_its_row_by_all_its_labels():
    table = pd.concat([TABLE.assign(shelf="A"), TABLE.assign(shelf="B")])
    table.set_index("name").to_parquet("twice.parquet")
    campaign = Campaign("twice.parquet", labels=["name", "shelf"], **OPTIONS)
    campaign.add(table[:2].assign(y=np.nan))
    campaign.add(table.iloc[[607, 8]])
    assert campaign.history[["candidate", "name"]].to_numpy().tolist() == [[607, "=m7"], [8, "=m8"]]


def test_an_index_is_no_feature():
    TABLE[["a", "b"]].set_axis(pd.Index(np.arange(600) ** 2, name="id")).to_parquet("p.parquet")
    assert DiskPool("p.parquet").names == ["a", "b"]


def test_an_open_pool_that_is_overwritten_is_refused_and_a_copy_beside_the_file_is_used():
    campaign = Campaign("pool.npy", **OPTIONS)
    step(campaign)
    Path("copy").mkdir()
    campaign.save("copy/c.db")
    shutil.copy("pool.npy", "copy")
    np.save("pool.npy", np.zeros((2, 2)))
    with pytest.raises(ValueError, match="has changed"):
        campaign.ask()
    shutil.copy("copy/pool.npy", ".")
    plate = campaign.ask()
    np.save("pool.npy", np.zeros((2, 2)))
    pd.testing.assert_frame_equal(Campaign.load("copy/c.db").ask(), plate)


def test_a_changed_pool_is_refused_and_a_moved_one_found():
    campaign = Campaign(np.load("pool.npy", mmap_mode="r"), **OPTIONS)
    step(campaign)
    Path("away").mkdir()
    best = campaign.best().index
    campaign.save("away/c.db")
    shutil.move("pool.npy", "other.npy")
    with pytest.raises(ValueError, match=r"pool\.npy is missing"):
        Campaign.load("away/c.db")
    assert Campaign.load("away/c.db", pool="other.npy").best().index == best
    with pytest.raises(ValueError, match="has changed"):
        Campaign.load("away/c.db", pool=DiskPool("pool.parquet", columns=["a", "b"]))
    shutil.move("other.npy", "away/pool.npy")
    Campaign.load("away/c.db").save("away/c.db")
    np.load("away/pool.npy", mmap_mode="r+")[431, 1] += 1e-6
    with pytest.raises(ValueError, match=r"pool\.npy has changed"):
        Campaign.load("away/c.db")


@pytest.mark.parametrize(
    "source", [["pool.npy"], ["pool.parquet", "--on-disk"], ["bits", "--bits"]]
)
def test_the_commands_run_a_campaign_on_a_pool(source):
    Path("bits").mkdir()
    prints = [bytes([i % 256, i // 256]) for i in range(600)]
    pd.DataFrame({"id": range(600), "fp": prints}).to_parquet("bits/0.parquet")
    said = ok("init", "c.db", "--candidates", *source, "--target", "y", "--budget", 32).stderr
    assert "600 candidates" in said
    assert ("a label" in said) == (source[0] != "pool.npy")
    for _ in range(2):
        ok("ask", "c.db", "--out", "p.csv")
        plate = pd.read_csv("p.csv")
        plate.assign(y=plate["candidate"] % 7).to_csv("done.csv", index=False)
        ok("tell", "c.db", "done.csv")
    assert json.loads(ok("status", "c.db", "--json").stdout)["measured"] == 16


def test_a_text_factor_of_a_pool_is_not_dropped_in_silence():
    TABLE.assign(solvent=["THF", "DMF"] * 300).to_parquet("t.parquet")
    result = run(
        "init", "c.db", "--candidates", "t.parquet", "--on-disk", "--target", "y", "--budget", 8
    )
    assert "solvent is not numeric" in result.stderr


def packed_pool():
    Path("pool.bin").write_bytes(bytes(range(200)))
    return DiskPool(np.memmap("pool.bin", np.uint8, "r", shape=(100, 2)), bits=True)


def test_a_version_1_file_on_a_pool_opens_whole():
    pool = packed_pool()
    shutil.copy(Path(__file__).with_name("saved") / "pool-v1.sqlite", "c.db")
    campaign = Campaign.load("c.db")
    runs = campaign.history
    assert runs["status"].tolist() == ["measured"] * 8 + ["pending"] * 8
    assert runs["y"][:8].tolist() == (runs["candidate"][:8] / 8).tolist()
    assert runs[pool.names].to_numpy().tolist() == pool[runs["candidate"].to_numpy()].tolist()
    assert campaign.loop.setup.top_k == 5
