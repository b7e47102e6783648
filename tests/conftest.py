import os
from pathlib import Path

import pytest
import torch
from hypothesis import settings

from botorch_mvr.numerics import greedy, linalg, shards, streamed, working_set
from botorch_mvr.pools import sources

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.fixture
def small_tiers(monkeypatch):
    """Make pools of a few hundred rows go through lazy refreshes and several working sets."""
    monkeypatch.setattr(greedy, "_WORKING_SIZE", 40)
    monkeypatch.setattr(working_set, "_DENSE", 8)
    monkeypatch.setattr(linalg, "CHUNK", 1)


@pytest.fixture
def small_slices(monkeypatch):
    """Make pools of a few hundred rows stream in several slices, with short offers."""
    monkeypatch.setattr(sources, "SLICE", 128)
    monkeypatch.setattr(sources, "_COPIED_BYTES", 0)
    monkeypatch.setattr(shards, "_LEAST_OFFERED", 8)
    monkeypatch.setattr(shards, "_LEAST_IN_ALL", 0)
    monkeypatch.setattr(streamed, "_KEPT_ENTRIES", 0)


@pytest.fixture
def data_folder():
    """The real tables: where BOTORCH_MVR_DATA says, or else in a folder beside the checkout."""
    beside = sorted(Path(__file__).parents[2].glob("*/data/buchwald_hartwig.csv"))
    beside += Path(__file__).parents[2].glob("data/buchwald_hartwig.csv")
    folder = os.environ.get("BOTORCH_MVR_DATA") or (beside and beside[0].parent)
    if not folder:
        pytest.skip("set BOTORCH_MVR_DATA to the folder with the real tables")
    return Path(folder)
