"""Read results that go by well: in a list, or as the grid that a plate reader exports."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from ..loop.layout import Layout
from ..tables import Campaign, plates
from ..tables.telling import with_run_ids
from .cells import HEADER_ROWS, folded, read_cells
from .sheet import Sheet


def read_by_run(
    path: Path,
    sheet: str | None,
    campaign: Campaign,
    labels: Collection[str],
    number: int | None,
    outcome: str | None,
) -> Sheet:
    """Return a file of results with a column run_id, whichever way it names its runs."""
    layout, key = campaign.loop.view.layout, "run_id"
    if layout is not None:
        cells = read_cells(path, sheet, key, labels)
        words = set(map(folded, cells.head(HEADER_ROWS).to_numpy(object).ravel()))
        if key not in words:
            grids = list(_grids(cells, layout))
            if not grids and "well" not in words:
                raise ValueError(
                    f"{path.name} has no column run_id or well, and no grid with the rows A, B, "
                    f"... under the columns 1 to {layout.columns}."
                )
            found = (
                _as_list(path.name, grids, campaign, outcome)
                if grids
                else Sheet.read(path, "well", sheet, labels=labels)
            )
            return _with_ids(found, campaign, number)
    if number is not None or outcome is not None:
        raise ValueError("--plate and --outcome are only for results that go by well.")
    return Sheet.read(path, key, sheet, labels=labels)


def _grids(cells: pd.DataFrame, layout: Layout) -> Iterator[tuple[str, np.ndarray]]:
    """Yield the text above each grid, and its cells."""
    (rows, columns), text, end = plates.grid_labels(layout), cells.to_numpy(str), 0
    if text.shape[0] <= layout.rows or text.shape[1] <= layout.columns:
        return
    lettered = (sliding_window_view(np.char.upper(text), layout.rows, 0) == rows).all(-1)
    numbers = pd.to_numeric(text.ravel(), errors="coerce").reshape(text.shape)
    numbered = (sliding_window_view(numbers, layout.columns, 1) == np.array(columns, float)).all(-1)
    for top, left in np.argwhere(lettered):
        grid = text[top : top + layout.rows, left + 1 : left + 1 + layout.columns]
        # The corner of a larger plate's grid is not this plate.
        larger = layout.columns + 1 in numbers[top - 1]
        if top and numbered[top - 1].any() and grid.shape[1] == layout.columns and not larger:
            yield " ".join(text[end:top].ravel()), grid
            end = top + layout.rows


def _as_list(
    name: str, grids: list[tuple[str, np.ndarray]], campaign: Campaign, outcome: str | None
) -> Sheet:
    """Return a row for each well. Of several outcomes, each grid's is named above it."""
    measured, layout = {folded(each): each for each in campaign.measured}, campaign.loop.view.layout
    assert layout is not None
    columns = {}
    for title, grid in grids:
        named = [key for key in measured if key in folded(outcome or title)]
        named = [key for key in named if not any(key in other for other in set(named) - {key})]
        named = named or ([] if outcome or len(grids) > 1 else list(measured))
        if len(named) != 1 or measured[named[0]] in columns:
            raise ValueError(
                f"{name}: it is not clear which of {campaign.measured} each grid has. Write that "
                "above it, or for a single grid use --outcome. Give each plate a file of its own."
            )
        columns[measured[named[0]]] = grid.ravel()
    wells = plates.well_names(np.arange(layout.rows * layout.columns), layout)
    cells = pd.DataFrame({"well": wells, **dict.fromkeys(campaign.measured, ""), **columns}, wells)
    return Sheet(name, cells.astype("string").rename(columns=str))


def _with_ids(sheet: Sheet, campaign: Campaign, number: int | None) -> Sheet:
    present = [name for name in campaign.measured if sheet.find(name)] or campaign.measured
    columns = {name: sheet.column(name) for name in ("well", "plate") if sheet.find(name)}
    table = pd.DataFrame(columns | {name: sheet.outcomes(name) for name in present})
    filled = table[present].notna().any(axis=1)
    try:
        ids = with_run_ids(
            campaign, table.reindex(columns=[*columns, *campaign.measured]), number, None
        )
    except ValueError as error:
        raise ValueError(f"{sheet.name}: {error} A plate's number is given with --plate.") from None
    if len(stray := table["well"][filled].drop(ids.index, errors="ignore")):
        sheet.notes.append(
            f"{sheet.name}: wells with a reading but no run: {len(stray)}, such as {stray.iloc[0]}."
        )
    blank = {str(name): "" for name in campaign.measured if name not in present}
    cells = sheet.cells.loc[ids.index].assign(run_id=ids["run_id"], **blank).astype("string")
    return replace(sheet, cells=cells)
