"""The commands that change a campaign on the way. Each saves before it reports success."""

from pathlib import Path
from typing import Annotated, Any

import typer

from . import options
from .options import State, counted, say

Numbers = Annotated[list[int] | None, typer.Argument(help="Numbers from the candidate column.")]
Where = Annotated[str | None, typer.Option(help="""A rule, such as "ligand == 'XPhos'".""")]


def _either(candidates: list[int] | None, where: str | None) -> list[int]:
    if not candidates and not where:
        raise ValueError("Give some candidate numbers, or --where.")
    return candidates or []


def exclude(
    state: State,
    candidates: Numbers = None,
    where: Where = None,
    cancel: Annotated[
        bool, typer.Option("--cancel", help="Also cancel their outstanding runs.")
    ] = False,
) -> None:
    """Propose and recommend some candidates no more. Their results stay in use."""
    from ..tables import Campaign

    with Campaign.edit(state) as campaign:
        before = campaign.loop.view.size
        touched = campaign.exclude(_either(candidates, where), where=where)
        if cancel:
            campaign.cancel(touched)
    ids, view = " ".join(map(str, touched)), campaign.loop.view
    what = (
        counted(int(before - view.size), "candidate") if view.listed else "that part of the space"
    )
    say(
        f"Excluded {what}."
        + f" That touches {counted(len(touched), 'outstanding run')}: {ids}." * bool(touched)
        + (
            " They are cancelled, and the next ask fills their places."
            if cancel
            else " If they will not be run, repeat this with --cancel."
        )
        * bool(touched)
    )


def include(state: State, candidates: Numbers = None, where: Where = None) -> None:
    """Undo an exclude with the same arguments."""
    from ..tables import Campaign

    with Campaign.edit(state) as campaign:
        campaign.include(_either(candidates, where), where=where)
    say(f"That is undone. {options.size_of(campaign.loop.view).capitalize()} may be run.")


def cancel(
    state: State, runs: Annotated[list[int], typer.Argument(help="Numbers from run_id.")]
) -> None:
    """Call off runs that were never made. Their budget comes back."""
    from ..tables import Campaign

    with Campaign.edit(state) as campaign:
        campaign.cancel(runs)
    say(f"Cancelled {counted(len(set(runs)), 'run')}. The next ask fills their places.")


def extend(
    state: State,
    values: Annotated[
        list[str] | None, typer.Argument(help='Such as ligand=SPhos or "temperature=20 to 140".')
    ] = None,
    rows: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="Or a table of more candidates."),
    ] = None,
    so_far: Annotated[
        list[str] | None, typer.Option(help="For a new factor, NAME=the value that it has had.")
    ] = None,
    descriptors: options.Descriptors = None,
    sheet: options.SheetName = None,
) -> None:
    """Add candidates, levels, a wider range or a factor. Numbers and results stay."""
    from ..files import typed
    from ..files.descriptors import read_descriptors
    from ..files.results import read_rows
    from ..files.sheet import Sheet
    from ..tables import Campaign

    if bool(values) == bool(rows):
        raise ValueError("Give either some NAME=VALUE, or --rows.")
    with Campaign.edit(state) as campaign:
        names, levels, before = (
            campaign.encoding.columns,
            campaign.encoding.levels,
            campaign.loop.view,
        )
        given = typed.pairs("extend", values or (), names)
        earlier = typed.values_of("--so-far", typed.pairs("--so-far", so_far or (), given), (), {})
        more: Any = typed.values_of("extend", given, names, levels)
        if rows:
            more = read_rows(
                cells := Sheet.read(rows, "", sheet, kind="candidates"), campaign, earlier
            )
            say(*cells.notes)
        known = {name: [*own, *more.get(name, ())] for name, own in levels.items()}
        campaign.extend(
            more,
            so_far={name: own[0] for name, own in earlier.items()},
            descriptors=read_descriptors(descriptors or (), known),
        )
    say(
        f"Extended from {options.size_of(before)} to {options.size_of(campaign.loop.view)}."
        + options.new_levels(campaign, levels)
    )


def outcome(
    state: State, wanted: Annotated[str, typer.Argument(help='Such as "impurity: at most 0.3".')]
) -> None:
    """Add an outcome, or say anew all that is wanted of one."""
    from dataclasses import replace

    from ..files.outcomes import read_outcome
    from ..files.typed import spelled
    from ..tables import Campaign, words

    with Campaign.edit(state) as campaign:
        new, names = read_outcome(wanted), [*campaign.measured, *campaign.encoding.columns]
        campaign.set_outcome(replace(new, name=spelled(new.name, names)))
    say(f"Wanted: {words.wanted(campaign.outcomes)}.")


def budget(state: State, runs: Annotated[int, typer.Argument(help="The new total.")]) -> None:
    """Raise the budget."""
    from ..tables import Campaign

    with Campaign.edit(state) as campaign:
        campaign.raise_budget(runs)
    say(f"The budget is now {runs} runs in {len(campaign.loop.sizes)} rounds.")
