"""The commands that carry a campaign on. Each saves before it reports success."""

import json
import math
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from . import options
from .options import State, counted, say
from .start import added

if TYPE_CHECKING:
    import pandas as pd


def ask(
    state: State,
    out: options.Out = None,
    count: Annotated[int | None, typer.Option(min=1, help="Hand out only this many runs.")] = None,
    skip: Annotated[int, typer.Option(min=0, help="Pass over the first outstanding runs.")] = 0,
    new: Annotated[
        int | None, typer.Option(min=1, help="Choose this many new runs now, whatever is pending.")
    ] = None,
    ray: options.Ray = None,
) -> None:
    """Write the outstanding runs as a plate. If there are none, open the next round."""
    import pandas as pd

    from ..files.plates import is_blank_plate, maps, with_repeats
    from ..files.writing import as_bytes, check_free
    from ..tables import Campaign

    if new and (count or skip):
        raise ValueError(
            "--count and --skip divide the outstanding runs, so they do not go with --new."
        )
    with Campaign.edit(state, pool=options.spread(ray)) as campaign:
        if out:
            as_bytes(pd.DataFrame({"run_id": []}), out.name)  # Refuses an unknown format at once.
            check_free(out, partial(is_blank_plate, campaign), "a blank plate")
        outstanding = campaign.ask(new)
        if 0 < len(outstanding) <= skip:
            raise ValueError(f"--skip {skip} passes over all {len(outstanding)} outstanding runs.")
    if outstanding.empty and not campaign.done:
        say(f"No new run is due; {counted(len(campaign.loop.ledger.pending), 'run')} still out.")
        return
    if outstanding.empty:
        say(f"The campaign is done. See the result with: botorch-mvr status {state}")
        return
    plate = with_repeats(campaign, outstanding.iloc[skip:][:count])
    names = ", ".join(campaign.measured)
    units = ", ".join(f"{name} in {unit}" for name, unit in campaign.units.items())
    _write(plate, out, maps(campaign, plate))
    rest = len(outstanding) - skip - len(plate)
    say(
        f"Round {campaign.loop.ledger.round}: {len(plate)} of {len(outstanding)} "
        + ("new runs" if new else "outstanding runs")
        + f" written to {out}" * bool(out)
        + f", for plate {', '.join(map(str, plate.get('plate', pd.Series()).unique()))}"
        * bool(campaign.loop.view.layout)
        + f'. Fill in {names}, or write "failed".'
        + " Runs marked in intended_repeat are replicates, on purpose."
        * (plate.shape[1] > outstanding.shape[1])
        + f" Units: {units}." * bool(units)
        + f" For the next {rest}, add --skip {skip + len(plate)}." * bool(rest)
    )


def tell(
    state: State,
    file: options.Table,
    correct: Annotated[
        bool, typer.Option("--correct", help="Replace results that were told before.")
    ] = False,
    close: Annotated[
        bool, typer.Option("--close", help="Then stop waiting for the round's missing runs.")
    ] = False,
    as_run: Annotated[
        bool, typer.Option("--as-run", help="Record the conditions as the plate has them.")
    ] = False,
    sd: options.Noise = None,
    sheet: options.SheetName = None,
    number: Annotated[
        int | None, typer.Option("--plate", min=1, help="The plate that a grid is from.")
    ] = None,
    outcome: Annotated[str | None, typer.Option(help="The outcome that a grid has.")] = None,
) -> None:
    """Record the results in a plate: all of them, or none. Telling it again is harmless."""
    from ..files.results import read_plate, refuse_changed
    from ..files.wells import read_by_run
    from ..runs.table import ConflictingResultError
    from ..tables import Campaign, words
    from ..tables.conditions import ChangedConditionsError

    with Campaign.edit(state) as campaign:
        texts = campaign.history.select_dtypes(exclude="number").to_numpy(object).ravel()
        cells = read_by_run(file, sheet, campaign, set(map(str, texts)), number, outcome)
        noise: Any = options.noise_of(sd, campaign.measured)
        plate, ledger = read_plate(cells, campaign, noise), campaign.loop.ledger
        try:
            told = campaign.tell(plate, sd=noise, correct=correct, as_run=as_run)
        except ChangedConditionsError as error:
            refuse_changed(cells, error.changed)
        except ConflictingResultError as clash:
            row = plate.index[plate["run_id"] == clash.run][-1]
            hint = "" if correct else " To replace the earlier result, add --correct."
            raise ValueError(
                f"{file.name}, row {row}, {campaign.measured[clash.outcome]}: {clash}{hint}"
            ) from None
        missing = len(campaign.loop.ledger.pending)
        # Repeating the command later must not close a newer round.
        closing = close and bool((ledger.rounds[plate["run_id"]] == ledger.round).any())
        if closing:
            campaign.close_round()
    say(
        f"Recorded {counted(told.measured, 'new result')} and {counted(told.failed, 'failure')}; "
        f"{told.corrected} corrected, {told.known} already known, {told.empty} empty. "
        + f"Under the conditions that the plate has: {counted(told.moved, 'run')}. "
        * bool(told.moved)
        + (
            f"Round {ledger.round} is closed without {counted(missing, 'run')}."
            if closing
            else f"Pending: {missing}."
        ),
        *cells.notes,
        *words.named(told.suspects, len(campaign.measured) > 1),
    )


def add(
    state: State,
    file: options.Table,
    sd: options.Noise = None,
    sheet: options.SheetName = None,
    again: Annotated[
        bool, typer.Option("--again", help="Rows like earlier ones are new replicates.")
    ] = False,
) -> None:
    """Record runs that were not asked for. Rows that were added before are passed over."""
    from ..files.results import already_added, read_runs
    from ..files.sheet import Sheet
    from ..tables import Campaign

    with Campaign.edit(state) as campaign:
        cells = Sheet.read(file, campaign.target, sheet)
        noise = options.noise_of(sd, campaign.measured)
        runs = read_runs(cells, campaign, noise)
        new = runs if again else runs[~already_added(campaign, runs)]
        message = added(campaign, new, noise) if len(new) else "Nothing is new."
    say(
        message
        + f" {len(runs) - len(new)} had been added before; if they are new replicates, use --again."
        * (len(new) < len(runs)),
        *cells.notes,
    )


def learn_from(
    state: State,
    files: Annotated[
        list[Path], typer.Argument(exists=True, dir_okay=False, help="Tables, or campaign files.")
    ],
    by: Annotated[str | None, typer.Option(help="The column that tells campaigns apart.")] = None,
    target: Annotated[str | None, typer.Option(help="The tables' name for the target.")] = None,
    sheet: options.SheetName = None,
) -> None:
    """Take related campaigns as guides. They use no budget, and are no results of this one."""
    from ..files.results import read_related
    from ..files.sheet import Sheet
    from ..tables import Campaign
    from ..tables.store import is_campaign

    with Campaign.edit(state) as campaign:
        before, levels, notes = len(campaign.loop.knowledge.related), campaign.encoding.levels, []
        for file in files:
            if file.samefile(state):
                raise ValueError(f"{file} is this campaign itself.")
            if is_campaign(file):
                campaign.learn_from(file)
                continue
            cells = Sheet.read(file, target or campaign.target, sheet)
            campaign.learn_from(
                {file.name.partition(".")[0]: read_related(cells, campaign, by, target)}, by
            )
            notes += cells.notes
    new = campaign.loop.knowledge.related[before:]
    say(
        f"Learning from {counted(len(new), 'more campaign')} with "
        f"{counted(sum(len(each.X) for each in new), 'result')}, which used no budget."
        + options.new_levels(campaign, levels),
        *notes,
    )


def status(
    state: State,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    by: Annotated[
        float, typer.Option(min=0, help="The least improvement that is worth another round.")
    ] = 0.0,
    ray: options.Ray = None,
) -> None:
    """Show the best so far, whether another round is worth it, and what looks wrong."""
    from ..tables import Campaign, summary

    campaign = Campaign.load(state, pool=options.spread(ray))
    if as_json:
        text = json.dumps(summary.facts(campaign, by), default=str)
        typer.echo(json.dumps(json.loads(text, parse_constant=lambda _: None), indent=2))  # No inf.
        return
    typer.echo("\n".join(summary.sentences(campaign, by)))
    if campaign.loop.informed:
        typer.echo(
            "\n" + summary.written(summary.leaders(campaign), campaign).to_string(index=False)
        )


def predict(
    state: State,
    out: options.Out = None,
    front: Annotated[bool, typer.Option("--front", help="Only the measured trade-offs.")] = False,
    passing: Annotated[
        bool, typer.Option("--passing", help="Only those that probably meet the limits.")
    ] = False,
    ray: options.Ray = None,
) -> None:
    """Write every candidate with its estimates and intervals."""
    from ..files.writing import check_free
    from ..tables import Campaign

    if front and passing:
        raise ValueError("Give only one of --front and --passing.")
    if out:
        check_free(out, lambda _: False, "empty")
    campaign = Campaign.load(state, pool=options.spread(ray))
    if not campaign.loop.informed:
        raise ValueError("No run has a result yet, so there is nothing to predict from.")
    table = campaign.front() if front else campaign.passing() if passing else campaign.predict()
    _write(table.replace([math.inf, -math.inf], math.nan), out)
    level = campaign.best().level
    say(
        f"Estimates for {counted(len(table), 'candidate')}, "
        + (f"with {100 * level:g}% intervals." if level else "with no ground for intervals yet.")
    )


def history(
    state: State,
    out: options.Out = None,
    changes: Annotated[
        bool, typer.Option("--changes", help="Write the changes, and not the runs.")
    ] = False,
) -> None:
    """Write every run with its round, status and result."""
    import pandas as pd

    from ..files.writing import check_free
    from ..tables import Campaign

    if out:
        check_free(out, lambda _: False, "empty")
    campaign = Campaign.load(state)
    if changes:
        _write(campaign.changes, out)
        return
    table, ledger = campaign.history, campaign.loop.ledger
    for place, name in enumerate(campaign.measured):
        if (runs := ledger.outcome(place)).censoring.any():  # As written, to be read again.
            table[name] = pd.Series(runs.readings).map(str, na_action="ignore")
    _write(table, out)


def plot(
    state: State,
    out: Annotated[Path, typer.Option(help="An .html report, or a .png, .svg or .pdf picture.")],
    ray: options.Ray = None,
) -> None:
    """Draw the campaign's progress, leaders, forecasts and effects."""
    from ..files.writing import check_free, write_whole
    from ..plots import report
    from ..tables import Campaign

    check_free(out, report.is_report, "an earlier report")
    write_whole(out, report.as_bytes(Campaign.load(state, pool=options.spread(ray)), out.name))
    say(f"Wrote {out}.")


def _write(table: "pd.DataFrame", out: Path | None, more: Any = None) -> None:
    from ..files.writing import as_bytes, as_text, write_whole

    if out:
        write_whole(out, as_bytes(table, out.name, more))
    else:
        typer.echo(as_text(table), nl=False)
