"""The commands that start a campaign."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from . import options
from .options import counted, say

if TYPE_CHECKING:
    from ..files.candidates import Choices
    from ..files.start import Start

_AS_GIVEN = ("budget", "batch_size", "rounds", "seed", "unique", "tolerance", "top_k")

_DESCRIBED = {
    "table": "by its descriptors",
    "smiles": "as molecules",
    "amino_acids": "by its residues",
}


def _file(help: str) -> Any:
    return typer.Option(exists=True, dir_okay=False, help=help)


def init(
    state: options.State,
    *,
    start: Annotated[
        Path | None,
        typer.Option(
            "--from",
            exists=True,
            dir_okay=False,
            help="A TOML file or workbook, as template writes; options go first.",
        ),
    ] = None,
    budget: Annotated[int | None, typer.Option(min=1, help="Runs in all.")] = None,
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
    rules: Annotated[
        list[str] | None, typer.Option("--rule", help="A condition on every run; may be repeated.")
    ] = None,
    wells: Annotated[str | None, typer.Option(help="A plate's: 24, 96, 384, or as in 4x6.")] = None,
    shared: Annotated[
        list[str] | None, typer.Option(help="NAME=the most values on a plate; may be repeated.")
    ] = None,
    controls: Annotated[
        list[str] | None,
        typer.Option("--control", help='Such as "ligand=none, base=DBU"; may be repeated.'),
    ] = None,
    assumptions: Annotated[Path | None, _file("A TOML file; the bound is then proved.")] = None,
    ignore: options.Ignore = None,
    numbers: options.Numbers = None,
    levels: options.Levels = None,
    sheet: options.SheetName = None,
    earlier_sheet: Annotated[str | None, typer.Option(help="The sheet of earlier results.")] = None,
) -> None:
    """Start a campaign, and print how each column was understood."""
    given = dict(locals())
    from ..files.start import Start, read_start

    file = read_start(start) if start else Start()
    for name, value in file.options.items():
        unset = given[name] is None or given[name] == init.__kwdefaults__.get(name)  # type: ignore[union-attr]
        if isinstance(value, list):
            given[name] = value + (given[name] or [])
        elif unset:
            given[name] = value
    _start(SimpleNamespace(**given), file)


def _space(given: Any, file: "Start", target: str, choices: "Choices") -> tuple[Any, Any]:
    """Return the candidates as they are understood, and their cells unless they stay on disk."""
    from ..files.candidates import read_candidates
    from ..files.factors import read_factors
    from ..files.pools import read_pool, stays_on_disk
    from ..files.sheet import Sheet

    pool, cells = given.candidates, file.space
    if sum(source is not None for source in (pool, given.factors, cells)) != 1:
        raise ValueError(
            "Give one of --candidates and --factors, or a file for --from that has one."
        )
    if pool and (given.on_disk or given.bits or stays_on_disk(pool, choices.ignore)):
        return read_pool(pool, target, choices, given.bits), None
    are_factors = file.are_factors if cells else not pool
    cells = cells or Sheet.read(
        pool or given.factors, target, given.sheet, kind="factors" if are_factors else "candidates"
    )
    return (read_factors if are_factors else read_candidates)(cells, target, choices), cells


def _knowledge(given: Any, file: "Start", understood: Any, names: list[Any]) -> dict[str, Any]:
    """Return `Campaign`'s assumptions, descriptors and plate."""
    from ..files.descriptors import read_descriptors, tables_in
    from ..files.typed import control_of, read_plate_setup

    levels, result = understood.levels, dict[str, Any]()
    if given.assumptions:
        from ..files.assumptions import read_assumptions

        result["assumptions"] = read_assumptions(given.assumptions, names)
    known = {} if given.assumptions else understood.descriptors
    for table in file.tables:
        known |= tables_in(table, levels)
    result["descriptors"] = known | read_descriptors(given.descriptors or (), levels)
    controls = [*file.controls, *(control_of(text, names) for text in given.controls or ())]
    if given.wells or given.shared or controls:
        result["plate"] = read_plate_setup(
            given.wells or "96", given.shared or (), controls, names, levels
        )
    return result


def _start(given: Any, file: "Start") -> None:
    from ..files.candidates import Choices
    from ..files.results import read_runs
    from ..files.sheet import Sheet
    from ..tables import Campaign
    from ..tables.words import wanted

    if given.budget is None:
        raise ValueError("Give the number of runs in all with --budget.")
    aims = options.aims_of(given.target, given.minimize, given.possible, given.outcomes)
    target = aims.measured[aims.shown].name
    choices = Choices(given.ignore or (), given.numbers or (), given.levels or ())
    understood, cells = _space(given, file, target, choices.with_outcomes(aims))
    space, labels = understood.space, understood.labels
    names = [name for name in space if name not in labels] if cells else space.names
    with options.warnings_said(), _by_row(cells):
        campaign = Campaign(
            space,
            options.as_spelled(aims, names).outcomes,
            labels=labels,
            rules=given.rules or (),
            **{name: getattr(given, name) for name in _AS_GIVEN},
            **_knowledge(given, file, understood, names),
        )
    campaign.units |= {name: unit for name, unit in understood.units.items() if unit}
    view, state = campaign.loop.view, given.state
    say(f"{(cells or given.candidates).name}: {_size(view, bool(given.rules))}")
    say(*(f"  {line}" for line in understood.lines), *(cells.notes if cells else ()))
    for name, kind in campaign.described.items():
        say(f"  {name} is described {_DESCRIBED[kind]}; the results decide how much that counts.")
    if cells and cells.find(target) is None:
        say(f"  {target}: the target; it is not in this file, and plates will have a column for it")
    elif cells and not given.earlier and not cells.pending(target).all():
        say(f"The values of {target} are not used. To use them, give the file as --earlier too.")
    if given.earlier:
        results = Sheet.read(given.earlier, target, given.earlier_sheet)
        say(added(campaign, read_runs(results, campaign, {}), {}), *results.notes)
    if not aims.plain:
        say(f"Wanted: {wanted(campaign.outcomes)}.")
    if layout := view.layout:
        say(
            f"A plate has room for {counted(layout.room, 'run')} and "
            f"{counted(len(layout.controls), 'control')}, so a round fills "
            f"{counted(-(-campaign.loop.sizes[0] // layout.room), 'plate')}."
        )
    campaign.save(state, replace="nothing")
    say(
        f"Created {state}: {counted(given.budget, 'run')} in "
        f"{counted(len(campaign.loop.sizes), 'round')}.",
        f"Next: botorch-mvr ask {state} --out plate1.xlsx",
    )


def template(out: Annotated[Path, typer.Argument(help="A .toml or .xlsx file.")]) -> None:
    """Write a commented example of the one file that init can start from."""
    from ..files import start
    from ..files.writing import check_free, write_whole

    check_free(out, lambda _: False, "empty")
    write_whole(out, start.template(out.name))
    say(f"Wrote {out}. Edit it, and then: botorch-mvr init campaign.db --from {out}")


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


def _size(view: Any, ruled: bool) -> str:
    others = view.numbered - view.size if view.listed else 0
    both = f"{counted(others, 'row')}, repeated or against the rules"
    left_out = f" Left out: {both if ruled else counted(others, 'repeated row')}."
    return f"{options.size_of(view)}.{left_out * bool(others)}"


def added(campaign: Any, runs: Any, sd: dict[str, str]) -> str:
    """Add runs that were not asked for, and say what came of it."""
    known = campaign.encoding.levels
    campaign.add(runs, sd=sd)
    outside = int(campaign.loop.view.is_outside(campaign.loop.ledger.rows[-len(runs) :]).sum())
    return (
        f"Added {counted(len(runs), 'result')}, which used no budget."
        + f" Outside the candidates, and only informing the model: {outside}." * bool(outside)
        + options.new_levels(campaign, known)
    )
