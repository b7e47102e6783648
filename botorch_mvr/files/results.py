"""Read results: a filled-in plate, runs that nobody asked for, or a fully measured table."""

from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..tables import Campaign
from ..tables.outcomes import outcomes
from ..tables.telling import own_columns
from .candidates import Choices, ParsedCandidates, read_candidates
from .problems import Problems
from .sheet import GROUPED, Sheet
from .summaries import refuse_summaries


def _pending(sheet: Sheet, campaign: Campaign) -> pd.Series:
    """Tell which rows have no result of any outcome."""
    return pd.concat([sheet.pending(name) for name in campaign.measured], axis=1).all(axis=1)


def read_plate(sheet: Sheet, campaign: Campaign, sd: Mapping[str, str]) -> pd.DataFrame:
    """Return run_id, the target, ``sd`` and any conditions of the rows with an id or a result."""
    problems, measured, columns = Problems(), campaign.measured, campaign.encoding.columns
    sheet = sheet[(sheet.column("run_id") != "") | ~_pending(sheet, campaign)]
    plate = _results(sheet, campaign, sd, problems)
    with problems.noted():
        sheet.refuse(
            "run_id",
            sheet.column("run_id") == "",
            "but the row has a result. For a run that was not asked for, use the add command",
        )
        ids = sheet.numbers("run_id")
        issued = range(len(campaign.loop.ledger.rows))
        sheet.refuse("run_id", ~ids.isin(issued), "which this campaign has not handed out")
    problems.refuse()
    for name in measured:
        filled, values = plate[name].notna().to_numpy(), pd.concat([plate[name], ids], axis=1)
        again = ids[filled].duplicated() & ~values[filled].duplicated()
        sheet[filled].refuse("run_id", again, "which an earlier row has with a different value")
    used = set(map(sheet.find, [*own_columns(campaign), *sd.values()]))
    notes = sheet.cells[[name for name in sheet.cells.columns if name not in used]]
    sheet.note_unused(used, "these columns are kept in the history")
    if campaign.loop.view.layout and sheet.find("well"):
        plate["well"] = sheet.column("well")
    names = list(filter(sheet.find, ("candidate", *columns)))
    asked = campaign.candidates(campaign.loop.ledger.rows[ids.to_numpy(int)])
    conditions = {name: _conditions(sheet, campaign, asked[name]) for name in names}
    return pd.concat(
        [plate.assign(run_id=ids.astype(int)), pd.DataFrame(conditions), notes], axis=1
    )


def _conditions(sheet: Sheet, campaign: Campaign, asked: pd.Series) -> pd.Series:
    """Return a plate's column in the campaign's terms; what is no number or level stays text."""
    name = asked.name
    result, filled = sheet.column(name).astype(object), sheet.filled(name)
    if name in campaign.encoding.levels:
        with suppress(ValueError):  # A spreadsheet may have made an error of a label.
            result.update(filled.levels(name, campaign.encoding.levels[name]).astype(object))
        return result
    if not filled.cells.empty:
        _check_unit(filled, campaign, name)
    numbers = pd.Series(sheet.numbers_if_any(name), result.index)
    # Whether 1,500 has decimals or thousands follows from what was asked for.
    grouped = sheet.column(name).str.fullmatch(GROUPED).to_numpy(bool)
    numbers[grouped & (asked.abs().to_numpy(float) > 30 * numbers.abs())] *= 1000
    return result.where(numbers.isna(), numbers)


def refuse_changed(sheet: Sheet, changed: pd.DataFrame) -> None:
    """Raise for the cells of a plate that are not what their runs asked for."""
    problems = Problems()
    for name, rows in changed.items():
        with problems.noted():
            bad = sheet.cells.index.isin(rows.index[rows])
            sheet.refuse(name, bad, "which is not what that run asked for")
    problems.refuse(
        "Check that this is the right plate, sorted as a whole. If other conditions were run, "
        "--as-run records those from the factors' columns; for extra runs, use the add command."
    )


def read_runs(sheet: Sheet, campaign: Campaign, sd: Mapping[str, str]) -> pd.DataFrame:
    """Return the factors, the target and ``sd`` of the rows that have a result."""
    problems, target, encoding = Problems(), campaign.target, campaign.encoding
    pending = _pending(sheet, campaign)
    if pending.all():
        raise ValueError(f"{sheet.name} has no value of {target}.")
    if pending.any():
        sheet.notes.append(f"{sheet.name}: rows without a result are left out: {pending.sum():,}.")
    sheet = sheet[~pending]
    known = [target, *(level for levels in encoding.levels.values() for level in levels)]
    refuse_summaries(sheet, sheet.cells.columns, known=known)
    runs = dict(_results(sheet, campaign, sd, problems).items())
    derived = [each.name for each in campaign.outcomes if each.known and not sheet.find(each.name)]
    runs |= _factors(sheet, campaign, [n for n in encoding.columns if n not in derived], problems)
    runs |= {name: sheet.column(name) for name in filter(sheet.find, campaign.labels)}
    if sheet.find("run_id") and sheet.find("candidate"):
        own = {*enumerate(campaign.loop.ledger.rows.tolist()), *campaign.loop.ledger.moves}
        numbers = (
            pd.to_numeric(sheet.column(c), errors="coerce").fillna(-1)
            for c in ("run_id", "candidate")
        )
        sheet.refuse(
            "run_id",
            [pair in own for pair in zip(*numbers, strict=True)],
            "a run of this campaign. Record it with the tell command, and --as-run if its "
            "conditions were changed",
        )
    why = "these columns are no factors here, so rows that differ only in them count as replicates"
    sheet.note_unused(runs, why)
    return campaign.with_known(pd.DataFrame(runs))


def _factors(
    sheet: Sheet, campaign: Campaign, names: Iterable[Any], problems: Problems
) -> dict[Any, pd.Series]:
    """Return the columns of some factors in the campaign's terms, or raise for all problems."""
    columns, levels = {}, campaign.encoding.levels
    for name in names:
        with problems.noted():
            if name in levels:
                columns[name] = sheet.levels(name, levels[name])
            else:
                columns[name] = sheet.numbers(name)
                _check_unit(sheet, campaign, name)
    problems.refuse()
    return columns


def read_rows(sheet: Sheet, campaign: Campaign, new: Iterable[str]) -> pd.DataFrame:
    """Return more candidates, which may have ``new`` factors."""
    refuse_summaries(
        sheet,
        sheet.cells.columns,
        known=[v for own in campaign.encoding.levels.values() for v in own],
    )
    columns = _factors(sheet, campaign, campaign.encoding.columns, Problems())
    columns |= {name: sheet.column(name) for name in filter(sheet.find, campaign.labels)}
    columns |= {name: Choices().read(sheet, name) for name in new}
    sheet.note_unused(columns, "these columns are not used; for a new factor, give --so-far")
    return pd.DataFrame(columns)


def read_related(
    sheet: Sheet, campaign: Campaign, by: str | None, outcome: str | None
) -> pd.DataFrame:
    """Return another campaign's rows, with the factors and outcomes that it shares with this one.

    ``outcome`` is its own name for the target.
    """
    problems, encoding, columns = Problems(), campaign.encoding, dict[Any, pd.Series]()
    theirs = {name: name for name in campaign.measured if sheet.find(name)}
    theirs |= {campaign.target: outcome or campaign.target} if outcome or not theirs else {}
    sheet = sheet[~pd.concat(map(sheet.pending, theirs.values()), axis=1).all(axis=1)]
    known = [level for levels in encoding.levels.values() for level in levels]
    refuse_summaries(sheet, sheet.cells.columns, known=[*theirs.values(), *known])
    for name in (*theirs, *filter(None, [by])):
        with problems.noted():
            columns[name] = sheet.outcomes(theirs[name]) if name in theirs else sheet.levels(name)
    columns |= _factors(sheet, campaign, filter(sheet.find, encoding.columns), problems)
    if lacking := [str(name) for name in encoding.columns if name not in columns]:
        sheet.notes.append(f"{sheet.name} says nothing of {', '.join(lacking)}.")
    why = "these columns are not used; if one tells campaigns apart, name it with --by"
    sheet.note_unused([*columns, *theirs.values(), *campaign.labels], why)
    return pd.DataFrame(columns)


def already_added(campaign: Campaign, runs: pd.DataFrame) -> NDArray[np.bool_]:
    """Tell which rows with a result match, one for one, runs that `Campaign.add` has recorded."""
    ledger, view = campaign.loop.ledger, campaign.loop.view
    rows = view.numbers(campaign.encoding.encode(runs))
    values = np.column_stack([outcomes(runs[name], runs.index)[1] for name in campaign.measured])
    old = ledger[ledger.own_rounds == 0]
    earlier = view.numbers(view.points(old.rows))
    left = Counter(
        zip(
            earlier.tolist(),
            map(repr, old.readings.reshape(-1, old.outcomes).tolist()),
            strict=True,
        )
    )
    found = np.zeros(len(runs), bool)
    for i, key in enumerate(zip(rows.tolist(), map(repr, values.tolist()), strict=True)):
        found[i], left[key] = left[key] > 0, left[key] - 1
    return found


def read_measured(
    path: Path, target: str, choices: Choices | None = None, sheet: str | None = None
) -> ParsedCandidates:
    """Return the factors and outcomes of a fully measured table, and a line on each column."""
    cells = Sheet.read(path, target, sheet)
    cells.column(target)
    understood = read_candidates(cells, target, choices or Choices())
    others = choices.outcomes if choices else ()
    values = {name: cells.numbers(name).to_numpy() for name in (target, *others)}
    table = understood.space.drop(columns=understood.labels)
    return replace(
        understood, space=table.assign(**values), lines=[*understood.lines, *cells.notes]
    )


def _results(
    sheet: Sheet, campaign: Campaign, sd: Mapping[str, str], problems: Problems
) -> pd.DataFrame:
    results = pd.DataFrame(index=sheet.cells.index)
    for name in (*campaign.measured, *sd.values()):
        with problems.noted():
            results[name] = sheet.outcomes(name)
            if name in campaign.measured:
                _check_scale(sheet, campaign, results, name)
    return results


def _check_scale(sheet: Sheet, campaign: Campaign, results: pd.DataFrame, target: str) -> None:
    """Refuse percentages after fractions, and the reverse."""
    ledger = campaign.loop.ledger.outcome(campaign.measured.index(target))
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


def _check_unit(sheet: Sheet, campaign: Campaign, name: Any) -> None:
    """Refuse another unit than the column has had, and remember the first."""
    unit, known = sheet.unit(name), campaign.units.get(name)
    if unit and known and unit != known:
        sheet.refuse(
            name, sheet.column(name).str.endswith(unit), f"but the campaign has it in {known}"
        )
    if unit:
        campaign.units[name] = unit
