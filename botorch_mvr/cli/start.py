"""The command that starts a campaign."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from . import options
from .options import counted, say

_DESCRIBED = {
    "table": "by its descriptors",
    "smiles": "as molecules",
    "amino_acids": "by its residues",
}


def _file(help: str) -> Any:
    return typer.Option(exists=True, dir_okay=False, help=help)


def init(
    state: options.State,
    budget: options.Budget,
    target: options.Target = None,
    outcomes: options.Outcomes = None,
    candidates: Annotated[
        Path | None,
        typer.Option(exists=True, help="A table, .npy file or Parquet folder of candidates."),
    ] = None,
    factors: Annotated[
        Path | None, _file("Or a table with each factor's levels or range in a column.")
    ] = None,
    batch_size: options.BatchSize = None,
    rounds: Annotated[int | None, typer.Option(min=1, help="The number of rounds.")] = None,
    minimize: options.Minimize = False,
    possible: options.Range = None,
    seed: options.Seed = 0,
    unique: Annotated[bool, typer.Option("--unique", help="Run no candidate twice.")] = False,
    tolerance: Annotated[
        float | None, typer.Option(help="Stop once the regret bound is at most this.")
    ] = None,
    top_k: Annotated[int, typer.Option(min=1, help="Look for this many of the best.")] = 1,
    on_disk: Annotated[
        bool, typer.Option("--on-disk", help="Leave even a small Parquet file where it is.")
    ] = False,
    bits: Annotated[bool, typer.Option("--bits", help="A pool's bytes are packed bits.")] = False,
    earlier: Annotated[Path | None, _file("A table of earlier results.")] = None,
    descriptors: options.Descriptors = None,
    assumptions: Annotated[Path | None, _file("A TOML file; the bound is then proved.")] = None,
    ignore: options.Ignore = None,
    numbers: options.Numbers = None,
    levels: options.Levels = None,
    sheet: options.SheetName = None,
    earlier_sheet: Annotated[str | None, typer.Option(help="The sheet of earlier results.")] = None,
) -> None:
    """Start a campaign, and print how each column was understood."""
    from ..files.candidates import Choices, read_candidates
    from ..files.descriptors import read_descriptors
    from ..files.factors import read_factors
    from ..files.pools import read_pool, stays_on_disk
    from ..files.results import read_runs
    from ..files.sheet import Sheet
    from ..tables import Campaign
    from ..tables.words import wanted

    source = candidates or factors
    if source is None or (candidates and factors):
        raise ValueError("Give one of --candidates and --factors.")
    aims = options.aims_of(target, minimize, possible, outcomes)
    target, cells = aims.measured[aims.shown].name, None
    choices = Choices(ignore or (), numbers or (), levels or ()).with_outcomes(aims)
    if candidates and (on_disk or bits or stays_on_disk(candidates, choices.ignore)):
        understood = read_pool(candidates, target, choices, bits)
    else:
        cells = Sheet.read(source, target, sheet, kind="factors" if factors else "candidates")
        understood = (read_factors if factors else read_candidates)(cells, target, choices)
    space, labels = understood.space, understood.labels
    names = [name for name in space if name not in labels] if cells else space.names
    stated = None
    if assumptions:
        from ..files.assumptions import read_assumptions

        stated = read_assumptions(assumptions, names)
    known = understood.descriptors if stated is None else {}
    known |= read_descriptors(descriptors or (), understood.levels if descriptors else {})
    with options.warnings_said(), _by_row(cells):
        campaign = Campaign(
            space,
            options.as_spelled(aims, names).outcomes,
            budget=budget,
            batch_size=batch_size,
            rounds=rounds,
            seed=seed,
            unique=unique,
            labels=labels,
            tolerance=tolerance,
            assumptions=stated,
            top_k=top_k,
            descriptors=known,
        )
    campaign.units |= {name: unit for name, unit in understood.units.items() if unit}
    say(f"{cells.name if cells else source.name}: {_size(campaign.loop.view)}")
    say(*(f"  {line}" for line in understood.lines), *(cells.notes if cells else ()))
    for name, kind in campaign.described.items():
        say(f"  {name} is described {_DESCRIBED[kind]}; the results decide how much that counts.")
    if cells and cells.find(target) is None:
        say(f"  {target}: the target; it is not in this file, and plates will have a column for it")
    elif cells and not earlier and not cells.pending(target).all():
        say(f"The values of {target} are not used. To use them, give the file as --earlier too.")
    if earlier:
        results = Sheet.read(earlier, target, earlier_sheet)
        say(added(campaign, read_runs(results, campaign, {}), {}), *results.notes)
    if not aims.plain:
        say(f"Wanted: {wanted(campaign.outcomes)}.")
    campaign.save(state, replace="nothing")
    say(
        f"Created {state}: {counted(budget, 'run')} in "
        f"{counted(len(campaign.loop.sizes), 'round')}.",
        f"Next: botorch-mvr ask {state} --out plate1.xlsx",
    )


@contextmanager
def _by_row(cells: Any) -> Iterator[None]:
    """Name a level that cannot be described by its row in the file."""
    from ..tables.describing import BadLevelError

    try:
        yield
    except BadLevelError as error:
        bad = cells.column(error.factor).isin(error.levels)
        cells.refuse(error.factor, bad, f"which is {error.why}")
        raise


def _size(view: Any) -> str:
    size = view.size
    if size == math.inf:
        return "a continuous space."
    copies = view.numbered - size if view.listed else 0
    left_out = f" Left out: {counted(copies, 'repeated row')}." if copies else ""
    return f"{counted(int(size), 'candidate')}.{left_out}"


def added(campaign: Any, runs: Any, sd: dict[str, str]) -> str:
    """Add runs that were not asked for, and say what came of it."""
    known = campaign.encoding.levels
    campaign.add(runs, sd=sd)
    outside = int(campaign.loop.view.is_outside(campaign.loop.ledger.rows[-len(runs) :]).sum())
    return (
        f"Added {counted(len(runs), 'result')}, which used no budget."
        + f" Outside the candidates, and only informing the model: {outside}." * bool(outside)
        + new_levels(campaign, known)
    )


def new_levels(campaign: Any, known: dict[Any, list[Any]]) -> str:
    """Name the first levels that were not ``known``, as they may be misspelt."""
    new = [
        f"{name} = {level}"
        for name, all_ in campaign.encoding.levels.items()
        for level in all_[len(known[name]) :]
    ]
    return f" New levels: {', '.join(new[:10])}." * bool(new)
