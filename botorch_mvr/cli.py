"""The ``botorch-mvr`` command. Heavy imports wait until a command needs them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from .tables.replay import MeasuredTable

app = typer.Typer(
    help="Noisy optimisation in a few large batches.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Seed = Annotated[int, typer.Option(min=0, help="Fixes every random choice.")]


@app.command()
def demo(seed: Seed = 0) -> None:
    """Optimise a simulated reaction in 4 plates of 48."""
    from .tables.simulated import NOISE, reaction_screen

    typer.echo(f"A simulated reaction screen; each reading has noise of ±{NOISE:g}.")
    _back_test(reaction_screen(), 192, 48, False, seed)


@app.command()
def replay(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="CSV, TSV or xlsx.")],
    target: Annotated[str, typer.Option(help="The outcome's column.")],
    budget: Annotated[int, typer.Option(min=1, help="Runs in all.")],
    batch_size: Annotated[
        int | None, typer.Option(min=1, help="Runs in each round. [default: a quarter]")
    ] = None,
    minimize: Annotated[bool, typer.Option("--minimize", help="Smaller is better.")] = False,
    ignore: Annotated[
        list[str] | None, typer.Option(help="A column that is not a factor; may be repeated.")
    ] = None,
    seed: Seed = 0,
) -> None:
    """Back-test on a fully measured table, beside random search."""
    from .tables.files import read_measured
    from .tables.replay import MeasuredTable

    with _mistakes_as_messages():
        table, target = read_measured(file, target, ignore or [])
        _back_test(MeasuredTable(table, target), budget, batch_size, minimize, seed)


@contextmanager
def _mistakes_as_messages() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(1) from None


def _back_test(
    table: "MeasuredTable", budget: int, batch_size: int | None, minimize: bool, seed: int
) -> None:
    from .tables.replay import replay

    rounds = replay(table, budget=budget, batch_size=batch_size, minimize=minimize, seed=seed)
    truth = -table.truth if minimize else table.truth
    factors = (
        f"{name} ({'number' if column.dtype.kind in 'if' else f'{column.nunique()} levels'})"
        for name, column in table.candidates.items()
    )
    typer.echo(f"{len(truth):,} candidates; factors: {', '.join(factors)}.")
    typer.echo(
        f"{table.target}: best {table.truth[truth.argmax()]:.4g}, mean {table.truth.mean():.4g}.\n"
    )
    line = "{:>5}  {:>6}  {:>8}  {:>10}  {:>12}  {:>9}  {:>13}".format
    typer.echo(
        line(
            "round", "runs", "estimate", "true value", "regret bound", "survivors", "random search"
        )
    )
    for number, now in enumerate(rounds, 1):
        values = (f"{v:.4g}" for v in (now.best.mean, now.value, now.best.regret_bound))
        typer.echo(line(number, now.runs, *values, now.survivors, f"{now.random_value:.4g}"))
    rank = int((truth > truth[now.best.index]).sum()) + 1
    winner = ", ".join(f"{name} = {value}" for name, value in now.best.row.items())
    typer.echo(f"\nWinner: {winner}")
    typer.echo(f"Its true {table.target} is {now.value:.4g}, rank {rank:,} of {len(truth):,}.")
