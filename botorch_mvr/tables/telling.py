"""Take a filled-in plate: find each row's run, check its conditions, and record all or nothing."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..loop import Suspect
from ..numerics.picks import Rows
from ..runs.results import Results
from ..runs.table import differ
from . import plates
from .conditions import ChangedConditionsError, changed_cells, conditions_as_run
from .outcomes import Noise, limits_column, news, noise_columns, one_column, results_in

if TYPE_CHECKING:
    from .campaign import Campaign

REPEATS = "intended_repeat"


@dataclass(frozen=True)
class TellSummary:
    """How many rows of a plate were new results, new failures, corrections, old news or empty.

    Attributes:
        moved: The rows that were recorded under other conditions than they asked for.
        suspects: The plate's readings that look wrong.
    """

    measured: int
    failed: int
    corrected: int
    known: int
    empty: int
    moved: int = 0
    suspects: tuple[Suspect, ...] = ()


def tell(
    campaign: Campaign, plate: pd.DataFrame, sd: Noise, correct: bool, as_run: bool
) -> TellSummary:
    """Do as `Campaign.tell` says, for a table with run_id."""
    loop, given = campaign.loop, one_column(plate, "run_id")
    filled, *readings = results_in(plate, campaign.measured, sd, [f"Run {run}" for run in given])
    ids = pd.to_numeric(given, errors="coerce").to_numpy(float, na_value=np.nan)
    if np.isnan(ids[filled]).any():
        raise ValueError(f"Unknown run id {given[filled & np.isnan(ids)].iloc[0]!r}.")
    ledger = loop.ledger
    runs = ledger.known_ids(ids[filled])
    after = ledger.recorded(runs, *readings, correct=correct)  # Raises before anything has moved.
    loop.setup.check_censoring(after.censoring)
    _check_wells(campaign, plate[filled], runs)
    moved = _move(campaign, plate[filled], runs, as_run)
    loop.tell(runs, *readings, correct=correct)
    issued = np.isin(ids, np.arange(len(ledger.rows)))
    theirs = ~plate.columns.isin([*own_columns(campaign), *noise_columns(sd, campaign.measured)])
    campaign.journal.note(ids[issued].astype(np.intp), plate.loc[issued, theirs])
    told = np.unique(runs)
    new, failed, changed = news(ledger[told], after[told])
    kinds = new, failed, changed, ~(new | failed | changed), ~filled
    measured, failures, corrected, known, empty = (int(kind.sum()) for kind in kinds)
    suspects = campaign.suspects_among(told[new | changed])
    return TellSummary(measured, failures, corrected, known, empty, moved, suspects)


def own_columns(campaign: Campaign) -> list[Any]:
    """Return the columns of plates and the history that are not the user's notes."""
    limits = [limits_column(name, outcomes) for name in campaign.measured for outcomes in (1, 2)]
    return [*campaign.runs(np.empty(0, np.intp)).columns, REPEATS, "round", "status", *limits]


def with_run_ids(
    campaign: Campaign, table: pd.DataFrame, number: int | None, outcome: Any
) -> pd.DataFrame:
    """Return a table by well, or a grid, with run_id. Wells that hold no run are left out."""
    layout, runs = campaign.loop.view.layout, campaign.loop.ledger
    if layout is None or "run_id" in table:
        if number is not None or outcome is not None:
            raise ValueError(
                "A plate's number and an outcome are only for results that go by well."
            )
        return table
    if outcome not in (None, *campaign.measured):
        raise ValueError(f"{outcome!r} is none of the outcomes {campaign.measured}.")
    if "well" not in table:
        if (grid := plates.from_grid(table, layout, outcome or campaign.target)) is None:
            raise ValueError(
                f"The results need a column run_id or well, or must be a grid of {layout.rows} "
                f"rows (A, B, ...) and {layout.columns} columns."
            )
        if outcome is None and len(campaign.measured) > 1:
            raise ValueError(f"Say which outcome of {campaign.measured} the grid has.")
        table = grid.reindex(columns=["well", *campaign.measured])
    filled = results_in(table, campaign.measured, None, [f"Well {w}" for w in table["well"]])[0]
    wells = np.array([plates.well_number(name, layout) for name in table["well"]], np.intp)
    for name in table["well"][filled & (wells < 0)]:
        raise ValueError(
            f"There is no well {name!r} on a plate of {layout.rows} × {layout.columns}."
        )
    if "plate" in table and number is None:
        numbers = _plate_numbers(table["plate"])
        given = table["plate"].to_numpy(object)
    else:
        numbers = given = np.full(len(table), number or _which_plate(campaign, table, wells))
    for unknown in given[filled & ~np.isin(numbers, runs.plates[runs.plates > 0])]:
        raise ValueError(
            f"There is no plate {unknown}; they go up to {runs.plates.max(initial=0)}."
        )
    ids = plates.runs_in(runs, numbers, wells)
    return table.assign(run_id=ids, plate=numbers)[ids >= 0]


def _plate_numbers(cells: pd.Series) -> Rows:
    digits = cells.astype("string").str.extract(
        r"(?i)^\s*(?:plate|p)?[\s_#-]*(\d{1,6})(?:\.0)?\s*$"
    )[0]
    return np.asarray(pd.to_numeric(digits).fillna(-1), np.intp)


def _which_plate(campaign: Campaign, table: pd.DataFrame, wells: Rows) -> int:
    """Return the plate that has most of these readings already, or else the only one waiting."""
    runs, measured = campaign.loop.ledger, campaign.measured
    filled, cells, _ = results_in(table, measured, None, table.index)
    values = Results.of(wells[filled], cells, None, "wells", len(measured)).values
    waiting, numbers = [], np.unique(runs.plates[runs.plates > 0]).tolist()
    for number in numbers:
        ids = plates.runs_in(runs, np.full(len(values), number), wells[filled])
        own, new = runs[ids[ids >= 0]], values[ids >= 0]
        old, given = own.values.reshape(new.shape), ~np.isnan(new)
        same = given & ~differ(old, new)
        if (
            2 * len(np.unique(new[same])) > len(np.unique(new[given])) > 2
            or same.sum() == given.sum() > 0
        ):
            return int(number)
        waiting += [number] * bool(
            (given & ~own.told.reshape(new.shape) & own.asked[:, None]).any()
        )
    if len(waiting) != 1:
        raise ValueError(f"Say which plate these results are from: one of {waiting or numbers}.")
    return int(waiting[0])


def _check_wells(campaign: Campaign, plate: pd.DataFrame, ids: Rows) -> None:
    """Refuse rows whose well is not their run's, as after sorting one column alone."""
    if (layout := campaign.loop.view.layout) is None or "well" not in plate:
        return
    wells, given = campaign.loop.ledger.wells[ids], plate["well"].fillna("").tolist()
    for run, well, name in zip(ids, wells, given, strict=True):
        if name != "" and plates.well_number(name, layout) != well:
            raise ValueError(
                f"Run {run} is in well {plates.well_names(well[None], layout)[0]}, but the plate "
                f"has {name}. Check that it was sorted as a whole."
            )


def _move(campaign: Campaign, plate: pd.DataFrame, ids: Rows, allowed: bool) -> int:
    """Move the runs whose conditions the plate has changed, or refuse; return their number."""
    loop, encoding = campaign.loop, campaign.encoding
    if not len(plate) or not plate.columns.isin(["candidate", *encoding.columns]).any():
        return 0
    asked = campaign.candidates(loop.ledger.rows[ids])
    changed = changed_cells(plate, asked, encoding, loop.view)
    rows = changed.any(axis=1).to_numpy()
    if not rows.any():
        return 0
    if not allowed or changed.drop(columns="candidate", errors="ignore").sum().sum() == 0:
        row = int(rows.argmax())
        name = changed.iloc[row].idxmax()
        error = ChangedConditionsError(
            f"Run {ids[row]} asked for {name} = {asked[name].iloc[row]}, but the plate has "
            f"{plate[name].iloc[row]}. Check that this is the right plate, sorted as a whole. "
            "If other conditions were run, tell it with as_run=True."
        )
        error.changed = changed
        raise error
    actual = conditions_as_run(plate[rows], asked[rows], changed[rows])
    with campaign.knowing(encoding := encoding.knowing(actual)):
        loop.move(ids[rows], encoding.encode(actual))
    return int(rows.sum())
