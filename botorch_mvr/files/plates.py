"""A plate as it is handed out in a file."""

from pathlib import Path

import pandas as pd

from ..tables import Campaign
from .cells import folded
from .sheet import Sheet

REPEATS = "intended_repeat"


def with_repeats(campaign: Campaign, plate: pd.DataFrame) -> pd.DataFrame:
    """Add a column that marks candidates which are run more than once, if there are any."""
    ledger = campaign.loop.ledger
    runs = pd.Series(ledger.rows)[ledger.told | ~ledger.skipped]
    groups = runs.groupby(runs)
    marks = (
        "run " + (groups.cumcount() + 1).astype(str) + " of " + groups.transform("size").astype(str)
    )
    marks = marks.where(runs.duplicated(keep=False), "")[plate["run_id"]]
    marked = plate.copy()
    if (marks != "").any() and REPEATS not in plate.columns:
        marked.insert(plate.shape[1] - 1, REPEATS, marks.to_numpy())
    return marked


def is_blank_plate(campaign: Campaign, path: Path) -> bool:
    """Tell whether a file is a plate like this campaign's, in which nothing has been entered."""
    try:
        sheet = Sheet.read(path, "run_id")
    except ValueError:
        return False
    expected = campaign.history.columns[:-2]
    names = [folded(name) for name in sheet.cells.columns if name != REPEATS]
    alone = path.suffix.lower() != ".xlsx" or len(pd.ExcelFile(path).sheet_names) == 1
    return (
        alone
        and names == list(map(folded, expected))
        and bool((sheet.column(campaign.target) == "").all())
    )
