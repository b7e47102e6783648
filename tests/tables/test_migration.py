"""Files of format 1 open whole in mid-round, and become format 2 when they are written."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import torch

from botorch_mvr import SBPE, Campaign, Checkpoint
from botorch_mvr.runs.forecasts import standardised_errors

SAVED = Path(__file__).with_name("saved")


@pytest.mark.parametrize("saved", [1, 2])
def test_numbers_corrections_and_forecasts_stay_where_the_listing_has_changed(tmp_path, saved):
    path = shutil.copy(SAVED / f"rounded-v{saved}.sqlite", tmp_path)
    for version in (saved, 2):
        with closing(sqlite3.connect(path)) as database:
            assert database.execute("PRAGMA user_version").fetchone() == (version,)
        campaign = Campaign.load(path)
        expected = json.loads((SAVED / "rounded-v1.json").read_text())
        assert json.loads(campaign.history.to_json(orient="records")) == expected
        assert (len(campaign.loop.choices), len(campaign.corrections)) == (36, 1)
        runs = campaign.loop.ledger
        errors = standardised_errors(runs.forecasts, runs.values, runs.noise)
        assert np.sqrt(np.nanmean(errors**2)) == pytest.approx(10.0538, rel=0.01)
        campaign.save(path)


def test_a_checkpoint_goes_on(tmp_path):
    file = Checkpoint(shutil.copy(SAVED / "checkpoint-v1.sqlite", tmp_path))
    loop, asked = (
        SBPE(torch.linspace(0, 1, 50, dtype=torch.float64)[:, None], budget=24, rounds=3),
        [],
    )
    assert loop.run(lambda X: asked.append(len(X)) or X.sin(), save=file).index == 49
    assert asked == [5, 8]
    assert loop.ledger.rows[:12].tolist() == [0, 48, 24, 36, 11, 17, 43, 30, 49, 49, 47, 49]


def test_a_file_with_plates_knowledge_rules_and_changes_opens_whole_and_goes_on(tmp_path):
    campaign = Campaign.load(shutil.copy(SAVED / "plates-v2.sqlite", tmp_path))
    expected = json.loads((SAVED / "plates-v2.json").read_text())
    assert json.loads(campaign.history.to_json(orient="records")) == expected
    assert campaign.described == {"site": "amino_acids", "ligand": "table"}
    assert campaign.related()["campaign"].tolist() == ["last year"]
    assert campaign.changes["what"].str.contains("extended by ligand = d").any()
    while not campaign.done:
        plate = campaign.ask()
        assert not plate.eval("site == 'W' or ligand == 'a' and t > 60 and not control").any()
        campaign.tell(plate.assign(y=plate["t"] / 2, z=plate["t"]))
    assert len(campaign.history.query("status != 'cancelled' and not control")) == 44
