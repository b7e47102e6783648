"""Read results: a filled-in plate, runs that nobody asked for, or a fully measured table."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..tables import Campaign
from ..tables.outcomes import outcomes
from .candidates import Choices, read_candidates
from .cells import folded
from .sheet import Sheet

_ROUNDING = 0.03  # A number further off than this, and than its last digit, was changed.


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
    values = plate[[campaign.target]].assign(id=ids)
    again = ids[filled].duplicated() & ~values[filled].duplicated()
    sheet[filled].refuse("run_id", again, "which an earlier row has with a different value")
    if filled.any():
        _check_conditions(sheet[filled], campaign, ledger.rows[ids.to_numpy(int)[filled]])
    return plate.assign(run_id=ids.astype(int))


def read_runs(sheet: Sheet, campaign: Campaign, sd: str | None) -> pd.DataFrame:
    """Return the factors, the target and ``sd`` of the rows that have a result."""
    sheet = sheet[sheet.column(campaign.target) != ""]
    if sheet.cells.empty:
        raise ValueError(f"{sheet.name} has no value of {campaign.target}.")
    runs, levels = _results(sheet, campaign, sd), campaign.encoding.levels
    for name in campaign.encoding.columns:
        if name in levels:
            runs[name] = sheet.levels(name, levels[name])
        else:
            runs[name] = sheet.numbers(name)
            _check_unit(sheet, campaign, name)
    for name in filter(sheet.find, campaign.labels):
        runs[name] = sheet.column(name)
    if sheet.find("run_id") and sheet.find("candidate"):
        own = set(enumerate(campaign.loop.ledger.rows.tolist()))
        numbers = (
            pd.to_numeric(sheet.column(c), errors="coerce").fillna(-1)
            for c in ("run_id", "candidate")
        )
        sheet.refuse(
            "run_id",
            [pair in own for pair in zip(*numbers, strict=True)],
            "a run of this campaign. Record it with the tell command",
        )
    return runs


def already_added(campaign: Campaign, runs: pd.DataFrame) -> NDArray[np.bool_]:
    """Tell which rows with a result match, one for one, runs that `Campaign.add` has recorded."""
    ledger, catalogue = campaign.loop.ledger, campaign.loop.catalogue
    rows = catalogue.find(catalogue.snapped(campaign.encoding.encode(runs)))
    values = outcomes(runs[campaign.target], runs.index)[1]
    old = ledger[~ledger.asked]
    earlier = catalogue.find(catalogue.X[catalogue.place[old.rows]])
    left = Counter(zip(earlier.tolist(), map(repr, old.values.tolist()), strict=True))
    found = np.zeros(len(runs), bool)
    for i, key in enumerate(zip(rows.tolist(), map(repr, values.tolist()), strict=True)):
        found[i], left[key] = left[key] > 0, left[key] - 1
    return found


def read_measured(
    path: Path, target: str, choices: Choices | None = None, sheet: str | None = None
) -> tuple[pd.DataFrame, list[str]]:
    """Return the factors and target of a fully measured table, and a line on each column."""
    cells = Sheet.read(path, target, sheet)
    values = cells.numbers(target).to_numpy()
    understood = read_candidates(cells, target, choices or Choices())
    table = understood.space.drop(columns=understood.labels)
    return table.assign(**{target: values}), understood.lines


def _results(sheet: Sheet, campaign: Campaign, sd: str | None) -> pd.DataFrame:
    results = pd.DataFrame(
        {name: sheet.outcomes(name) for name in (campaign.target, sd) if name is not None}
    )
    target, ledger = campaign.target, campaign.loop.ledger
    earlier = np.abs(ledger.values[ledger.measured])
    now = pd.to_numeric(results[target], errors="coerce").abs()
    percent = sheet.column(target).str.endswith("%").astype(bool)
    if len(earlier) > 3 and 0 < earlier.max() <= 1 and campaign.units.get(target) != "%":
        sheet.refuse(
            target,
            percent & (now > 1),
            "but earlier results look like fractions. Write it in their unit, without %",
        )
    if (
        campaign.units.get(target) == "%"
        and earlier.max(initial=0) > 1 >= now.max()
        and not percent.any()
    ):
        sheet.refuse(target, now > 0, "but earlier results were percentages. Write it with %")
    _check_unit(sheet, campaign, target)
    return results


def _check_unit(sheet: Sheet, campaign: Campaign, name: Any) -> None:
    """Refuse another unit than the column has had, and remember the first."""
    unit, known = sheet.unit(name), campaign.units.get(name)
    if unit and known and unit != known:
        sheet.refuse(
            name, sheet.column(name).str.endswith(unit), f"but the campaign has it in {known}"
        )
    if unit:
        campaign.units[name] = unit


def _check_conditions(sheet: Sheet, campaign: Campaign, numbers: np.ndarray) -> None:
    """Refuse a row whose conditions are not its run's, as after sorting only some columns."""
    asked = campaign.candidates(numbers)
    for name in filter(sheet.find, ("candidate", *campaign.encoding.columns)):
        seen = pd.Series(list(map(folded, sheet.column(name))), dtype="string")
        if name in campaign.encoding.levels:
            expected = pd.Series(list(map(folded, asked[name])), dtype="string")
            # A spreadsheet turns some labels into dates or numbers, or loses their accents.
            fragile = expected.str.contains(r"[^ -~]|^[=+@-]") | (
                expected.str.contains(r"\d") & seen.str.match(r"[\d#]")
            )
            other = seen.isin(list(map(folded, campaign.encoding.levels[name])))
            changed = (seen != expected) & (seen != "") & (other | ~fragile)
        else:
            seen, wanted = seen.str.replace(",", "."), asked[name].astype(float)
            digit = 0.5 * 10.0 ** -seen.str.partition(".")[2].str.len().astype(float)
            slack = np.maximum(digit, _ROUNDING * wanted.abs()) * (name != "candidate")
            changed = (pd.to_numeric(seen, errors="coerce").astype(float) - wanted).abs() > slack
        sheet.refuse(
            name,
            changed,
            "which is not what that run asked for. Check that this is the right plate, sorted as a "
            "whole. If other conditions were run, use the add command",
        )
