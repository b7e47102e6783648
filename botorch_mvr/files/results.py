"""Read results: a filled-in plate, runs that nobody asked for, or a fully measured table."""

from pathlib import Path

import numpy as np
import pandas as pd

from ..tables import Campaign
from .candidates import Choices, read_candidates
from .cells import folded
from .sheet import Sheet

_ROUNDING = 0.05  # Of a factor's range. A cell further off than this was changed, not rounded.


def read_plate(sheet: Sheet, campaign: Campaign, sd: str | None) -> pd.DataFrame:
    """Return run_id, the target and ``sd`` of the rows that have an id or a result."""
    plate = _results(sheet, campaign, sd)
    sheet = sheet[(sheet.column("run_id") != "") | plate[campaign.target].notna()]
    plate, ledger = plate.loc[sheet.cells.index], campaign.loop.ledger
    sheet.refuse(
        "run_id",
        sheet.column("run_id") == "",
        "but the row has a result. For a run that was not asked for, use the add command",
    )
    ids = sheet.numbers("run_id")
    sheet.refuse(
        "run_id", ~ids.isin(range(len(ledger.rows))), "which this campaign has not handed out"
    )
    filled = plate[campaign.target].notna().to_numpy()
    _check_conditions(sheet[filled], campaign, ledger.rows[ids.to_numpy(int)[filled]])
    return plate.assign(run_id=ids.astype(int))


def read_runs(sheet: Sheet, campaign: Campaign, sd: str | None) -> pd.DataFrame:
    """Return the factors, the target and ``sd`` of the rows that have a result."""
    sheet = sheet[sheet.column(campaign.target) != ""]
    if sheet.cells.empty:
        raise ValueError(f"{sheet.name} has no value of {campaign.target}.")
    runs, levels = _results(sheet, campaign, sd), campaign.encoding.levels
    for name in campaign.encoding.columns:
        runs[name] = sheet.levels(name, levels[name]) if name in levels else sheet.numbers(name)
    return runs


def read_measured(
    path: Path, target: str, choices: Choices | None = None, sheet: str | None = None
) -> tuple[pd.DataFrame, list[str]]:
    """Return the factors and target of a fully measured table, and a line on each column."""
    cells = Sheet.read(path, target, sheet)
    values = cells.numbers(target).to_numpy()
    understood = read_candidates(cells, target, choices or Choices())
    return understood.table.drop(columns=understood.labels).assign(
        **{target: values}
    ), understood.lines


def _results(sheet: Sheet, campaign: Campaign, sd: str | None) -> pd.DataFrame:
    results = pd.DataFrame(
        {name: sheet.outcomes(name) for name in (campaign.target, sd) if name is not None}
    )
    earlier = campaign.loop.ledger.values[campaign.loop.ledger.measured]
    if len(earlier) > 3 and 0 < np.abs(earlier).max() <= 1:
        large = pd.to_numeric(results[campaign.target], errors="coerce").abs() > 1
        sheet.refuse(
            campaign.target,
            sheet.column(campaign.target).str.endswith("%") & large,
            "but earlier results look like fractions. Write it in their unit, without %",
        )
    return results


def _check_conditions(sheet: Sheet, campaign: Campaign, numbers: np.ndarray) -> None:
    """Refuse a row whose conditions are not its run's, as after sorting only some columns."""
    asked, X = campaign.candidates(numbers), campaign.loop.catalogue.X
    ranges = dict(zip(campaign.encoding.columns, np.ptp(X, axis=0), strict=True))
    for name in ("candidate", *campaign.encoding.columns):
        if sheet.find(name) is None:
            continue
        seen = sheet.column(name).map(folded).to_numpy()
        if name in campaign.encoding.levels:
            other = np.isin(seen, list(map(folded, campaign.encoding.levels[name])))
            changed = other & (seen != asked[name].map(folded).to_numpy())
        else:
            values = pd.to_numeric(
                pd.Series(seen, dtype=str).str.replace(",", "."), errors="coerce"
            )
            expected = asked[name].astype(float)
            changed = (values - expected).abs() > _ROUNDING * np.maximum(
                ranges.get(name, 0), 0.2 * expected.abs() * (name != "candidate")
            )
        sheet.refuse(
            name,
            changed,
            "which is not what that run asked for. Check that this is the right plate, sorted as a "
            "whole. If other conditions were run, use the add command",
        )
