"""Arguments that several commands share."""

import math
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from ..runs.outcome import Aims

State = Annotated[Path, typer.Argument(dir_okay=False, help="The campaign's file.")]
Table = Annotated[
    Path, typer.Argument(exists=True, dir_okay=False, help="CSV, TSV, xlsx or Parquet.")
]
Target = Annotated[str | None, typer.Option(help="The column of the outcome to optimise.")]
Outcomes = Annotated[
    list[str] | None,
    typer.Option(
        "--outcome", help='Such as "cost: min" or "impurity: at most 0.5"; may be repeated.'
    ),
]
Budget = Annotated[int, typer.Option(min=1, help="Runs in all.")]
BatchSize = Annotated[
    int | None, typer.Option(min=1, help="Runs in each round. [default: a quarter]")
]
Minimize = Annotated[bool, typer.Option("--minimize", help="Smaller is better.")]
Range = Annotated[
    tuple[float, float] | None,
    typer.Option("--range", metavar="LOW HIGH", help="The possible outcomes; an end may be inf."),
]
Seed = Annotated[int, typer.Option(min=0, help="Fixes every random choice.")]
SheetName = Annotated[str | None, typer.Option("--sheet", help="The workbook's sheet to read.")]
Noise = Annotated[
    list[str] | None,
    typer.Option("--sd", help="A column of standard deviations; or for each outcome NAME=COLUMN."),
]
Ignore = Annotated[list[str] | None, typer.Option(help="A column to leave out; may be repeated.")]
Numbers = Annotated[
    list[str] | None, typer.Option(help="A column that is a numeric factor; may be repeated.")
]
Levels = Annotated[
    list[str] | None,
    typer.Option(help="A column whose values are unordered levels; may be repeated."),
]
Descriptors = Annotated[
    list[str] | None,
    typer.Option(
        help="A table with a row for each level; or FACTOR=FILE, FACTOR=smiles, "
        "FACTOR=amino_acids or FACTOR=none. May be repeated."
    ),
]
Out = Annotated[
    Path | None, typer.Option(help="A .csv, .tsv, .xlsx or .parquet file. [default: CSV on stdout]")
]
Ray = Annotated[
    str | None,
    typer.Option(
        metavar="ADDRESS", help='Spread a pool on disk over Ray workers: "local", or a cluster.'
    ),
]


def spread(ray: str | None) -> Any:
    """Return the ``pool`` to load a campaign with, for --ray."""
    if ray is None:
        return None
    if find_spec("ray") is None:
        raise ValueError(
            "--ray needs Ray. Install this package with its extra: pip install '.[ray]'"
        )
    from ..ray import RayPool

    return partial(RayPool, address=ray)


def aims_of(
    target: str | None,
    minimize: bool,
    possible: tuple[float, float] | None,
    outcomes: list[str] | None,
) -> "Aims":
    """Return the outcomes of --target, --minimize, --range and --outcome."""
    from ..files.outcomes import read_outcome
    from ..runs.outcome import Aims, Outcome

    given = list(map(read_outcome, outcomes or ()))
    if target is None and (not given or minimize or possible):
        raise ValueError(
            "Give --target, or only --outcome, which has a goal and a range of its own."
        )
    if target is not None:
        if not target.strip():
            raise ValueError("--target needs a name.")
        given.insert(
            0, Outcome(" ".join(target.split()), "min" if minimize else "max", range=possible)
        )
    return Aims.of(given)


def as_spelled(aims: "Aims", columns: Iterable[Any]) -> "Aims":
    """Return the aims with each known outcome spelled as its column is."""
    from ..files.cells import folded

    spelled = {folded(name): name for name in columns}
    named = (
        replace(o, name=spelled.get(folded(o.name), o.name)) if o.known else o
        for o in aims.outcomes
    )
    return replace(aims, outcomes=tuple(named))


def noise_of(sd: list[str] | None, measured: list[str]) -> dict[str, str]:
    """Return each outcome's column of standard deviations, where --sd gives one."""
    pairs = [[measured[0], text] if len(measured) == 1 else text.split("=", 1) for text in sd or ()]
    if any(len(pair) != 2 for pair in pairs) or len({pair[0] for pair in pairs}) < len(pairs):
        raise ValueError("Give --sd once for each outcome, and with several as NAME=COLUMN.")
    return {name.strip(): column.strip() for name, column in pairs}


def say(*lines: str) -> None:
    """Print messages."""
    typer.echo("\n".join(lines), err=True)


@contextmanager
def warnings_said() -> Iterator[None]:
    """Print the block's warnings as plain messages."""
    with warnings.catch_warnings(record=True) as caught:
        yield
    for warning in caught:
        say(str(warning.message))


def size_of(view: Any) -> str:
    """Return "600 candidates", or that they cannot be counted."""
    if view.size == math.inf:
        return "a continuous space"
    return "up to " * (not view.listed) + counted(int(view.size), "candidate")


def new_levels(campaign: Any, known: dict[Any, list[Any]]) -> str:
    """Name the first levels that were not ``known``, as they may be misspelt."""
    new = [
        f"{name} = {level}"
        for name, all_ in campaign.encoding.levels.items()
        for level in all_[len(known.get(name, ())) :]
    ]
    return f" New levels: {', '.join(new[:10])}." * bool(new)


def counted(number: int, thing: str) -> str:
    """Return "1 run" or "2 runs"."""
    return f"{number:,} {thing}{'s' * bool(number != 1)}"
