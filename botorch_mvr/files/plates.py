"""A plate as it is handed out in a file."""

import zipfile
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd

from ..tables import Campaign
from .cells import cells_in, read_cells
from .writing import as_bytes

REPEATS = "intended_repeat"


def with_repeats(campaign: Campaign, plate: pd.DataFrame) -> pd.DataFrame:
    """Add a column that marks candidates which are run more than once, if there are any."""
    ledger = campaign.loop.ledger
    runs = pd.Series(ledger.rows)[np.isin(range(len(ledger.rows)), ledger.back) | ~ledger.skipped]
    groups = runs.groupby(runs)
    marks = (
        "run " + (groups.cumcount() + 1).astype(str) + " of " + groups.transform("size").astype(str)
    )
    marks = marks.where(runs.duplicated(keep=False), "")[plate["run_id"]]
    marked = plate.copy()
    if (marks != "").any() and REPEATS not in plate.columns:
        marked.insert(plate.shape[1] - len(campaign.measured), REPEATS, marks.to_numpy())
    return marked


def is_blank_plate(campaign: Campaign, path: Path) -> bool:
    """Tell whether a file is a plate of this campaign in which nothing was typed or changed."""
    try:
        cells = read_cells(path, None, "run_id")
        ids = campaign.loop.ledger.known_ids(cells.iloc[1:, 0].astype(int))
    except (ValueError, IndexError, OverflowError):
        return False
    if path.suffix.lower() == ".xlsx":
        with zipfile.ZipFile(path) as book:
            parts = " ".join(book.namelist()).lower()
        if cells.attrs["sheet"] or "comments" in parts or "drawing" in parts:
            return False
    history = campaign.history
    # Later rounds change these marks.
    marks = [c for c in cells if cells[c].iloc[0] == REPEATS and REPEATS not in history]
    if not all(cells[c].iloc[1:].str.fullmatch(r"(run \d+ of \d+)?").all() for c in marks):
        return False
    own = history.columns.get_loc(campaign.measured[-1])
    plate = history.iloc[ids, : cast(int, own) + 1].assign(
        **dict.fromkeys(campaign.measured, np.nan)
    )
    written = cells_in(path, as_bytes(plate, path.name), None, "run_id")
    return bool(cells.drop(columns=marks).to_numpy().tolist() == written.to_numpy().tolist())
