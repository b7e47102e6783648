"""A plate as it is handed out in a file."""

import zipfile
from pathlib import Path

import numpy as np
import pandas as pd

from ..tables import Campaign, plates
from ..tables.telling import REPEATS
from .cells import cells_in, read_cells, sheet_names
from .writing import as_bytes

_MAPPED = 6  # The most factors that a well of the map shows.


def with_repeats(campaign: Campaign, plate: pd.DataFrame) -> pd.DataFrame:
    """Add a column that marks candidates which are run more than once, if there are any."""
    ledger = campaign.loop.ledger
    runs = pd.Series(ledger.rows)[np.isin(range(len(ledger.rows)), ledger.back) | ~ledger.skipped]
    runs = runs[~ledger.controls[runs.index]]
    groups = runs.groupby(runs)
    marks = (
        "run " + (groups.cumcount() + 1).astype(str) + " of " + groups.transform("size").astype(str)
    )
    marks = marks.where(runs.duplicated(keep=False), "").reindex(plate["run_id"], fill_value="")
    marked = plate.copy()
    if (marks != "").any() and REPEATS not in plate.columns:
        marked.insert(plate.shape[1] - len(campaign.measured), REPEATS, marks.to_numpy())
    return marked


def maps(campaign: Campaign, runs: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Return for each plate of some runs a grid with each well's run and conditions."""
    if (layout := campaign.loop.view.layout) is None:
        return {}
    (rows, columns), ledger, result = plates.grid_labels(layout), campaign.loop.ledger, {}
    shared = [campaign.encoding.columns[column] for column in layout.shared_columns]
    shown = list(dict.fromkeys([*shared, *campaign.encoding.columns]))[:_MAPPED]
    for number, own in runs.groupby("plate"):
        ids, grid = own["run_id"].to_numpy(), np.full((layout.rows, layout.columns), "", object)
        for run, values in zip(ids, own[shown].astype(str).to_numpy(), strict=True):
            title = f"run {run}{', control' * bool(ledger.controls[run])}"
            grid.flat[ledger.wells[run]] = "\n".join([title, *(text[:24] for text in values)])
        result[f"map {number}"] = pd.DataFrame(
            grid, pd.Index(rows, name=" "), columns
        ).reset_index()
    return result


def is_blank_plate(campaign: Campaign, path: Path) -> bool:
    """Tell whether a file is a plate of this campaign in which nothing was typed or changed."""
    try:
        cells = read_cells(path, None, "run_id")
        ids = campaign.loop.ledger.known_ids(cells.iloc[1:, 0].astype(int))
    except (ValueError, IndexError, OverflowError):
        return False
    plate = campaign.runs(ids).assign(**dict.fromkeys(campaign.measured, np.nan))
    more = maps(campaign, plate) if path.suffix.lower() == ".xlsx" else {}
    fresh = as_bytes(plate, path.name, more)
    if path.suffix.lower() == ".xlsx":
        with zipfile.ZipFile(path) as book:
            parts = " ".join(book.namelist()).lower()
        if sheet_names(path)[1:] != list(more) or "comments" in parts or "drawing" in parts:
            return False
    # Later rounds change these marks.
    marks = [c for c in cells if cells[c].iloc[0] == REPEATS and REPEATS not in plate]
    if not all(cells[c].iloc[1:].str.fullmatch(r"(run \d+ of \d+)?").all() for c in marks):
        return False
    found = [cells.drop(columns=marks), *(read_cells(path, title, None) for title in more)]
    written = (cells_in(path, fresh, title, "run_id") for title in (None, *more))
    return all(
        a.to_numpy().tolist() == b.to_numpy().tolist() for a, b in zip(found, written, strict=True)
    )
