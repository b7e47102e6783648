"""The commands that play a whole campaign on known outcomes."""

from typing import TYPE_CHECKING

import typer

from . import options
from .options import say

if TYPE_CHECKING:
    from ..tables.replay import MeasuredTable


def demo(seed: options.Seed = 0) -> None:
    """Optimise a simulated reaction in 4 plates of 48."""
    from ..files.candidates import describe
    from ..tables.simulated import NOISE, reaction_screen

    table = reaction_screen()
    say(f"A simulated reaction screen; each reading has noise of ±{NOISE:g}.")
    say(*(f"  {name}: {describe(column)}" for name, column in table.candidates.items()))
    _back_test(table, 192, 48, False, seed, (0, 100))


def replay(
    file: options.Table,
    target: options.Target,
    budget: options.Budget,
    batch_size: options.BatchSize = None,
    minimize: options.Minimize = False,
    possible: options.Range = None,
    seed: options.Seed = 0,
    ignore: options.Ignore = None,
    numbers: options.Numbers = None,
    levels: options.Levels = None,
    sheet: options.SheetName = None,
) -> None:
    """Back-test on a fully measured table, beside random search."""
    from ..files.candidates import Choices
    from ..files.results import read_measured
    from ..tables.replay import MeasuredTable

    table, lines = read_measured(
        file, target, Choices(ignore or (), numbers or (), levels or ()), sheet
    )
    say(*(f"  {line}" for line in lines))
    _back_test(MeasuredTable(table, target), budget, batch_size, minimize, seed, possible)


def _back_test(
    table: "MeasuredTable",
    budget: int,
    batch_size: int | None,
    minimize: bool,
    seed: int,
    possible: tuple[float, float] | None,
) -> None:
    from ..tables.replay import replay
    from ..tables.summary import described, number_format

    rounds = replay(
        table, budget=budget, batch_size=batch_size, minimize=minimize, seed=seed, possible=possible
    )
    form = number_format(table.truth)
    truth = -table.truth if minimize else table.truth
    best, mean = (f"{v:{form}}" for v in (table.truth[truth.argmax()], table.truth.mean()))
    typer.echo(f"{len(truth):,} candidates; {table.target}: best {best}, mean {mean}.\n")
    line = "{:>5}  {:>6}  {:>8}  {:>10}  {:>12}  {:>9}  {:>13}".format
    typer.echo(
        line(
            "round", "runs", "estimate", "true value", "regret bound", "survivors", "random search"
        )
    )
    for number, now in enumerate(rounds, 1):
        values = f"{now.best.mean:{form}}", f"{now.value:{form}}", f"{now.best.regret_bound:.4g}"
        typer.echo(line(number, now.runs, *values, now.survivors, f"{now.random_value:{form}}"))
    rank = int((truth > truth[now.best.index]).sum()) + 1
    typer.echo(f"\nWinner: {described(now.best.row)}")
    typer.echo(f"Its true {table.target} is {now.value:{form}}, rank {rank:,} of {len(truth):,}.")
