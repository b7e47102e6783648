"""The commands that play a whole campaign on known outcomes."""

from typing import TYPE_CHECKING

import typer

from . import options
from .options import say

if TYPE_CHECKING:
    from ..runs.outcome import Aims
    from ..tables.replay import MeasuredTable


def demo(seed: options.Seed = 0) -> None:
    """Optimise a simulated reaction in 4 plates of 48."""
    from ..files.candidates import describe
    from ..tables.simulated import NOISE, reaction_screen

    table = reaction_screen()
    say(f"A simulated reaction screen; each reading has noise of ±{NOISE:g}.")
    say(*(f"  {name}: {describe(column)}" for name, column in table.candidates.items()))
    _back_test(table, options.aims_of("yield", False, (0, 100), None), 192, 48, seed)


def replay(
    file: options.Table,
    budget: options.Budget,
    target: options.Target = None,
    outcomes: options.Outcomes = None,
    batch_size: options.BatchSize = None,
    minimize: options.Minimize = False,
    possible: options.Range = None,
    seed: options.Seed = 0,
    ignore: options.Ignore = None,
    numbers: options.Numbers = None,
    levels: options.Levels = None,
    descriptors: options.Descriptors = None,
    sheet: options.SheetName = None,
) -> None:
    """Back-test on a fully measured table, beside random search."""
    from ..files.candidates import Choices
    from ..files.descriptors import read_descriptors
    from ..files.results import read_measured
    from ..tables.replay import MeasuredTable

    aims = options.aims_of(target, minimize, possible, outcomes)
    choices = Choices(ignore or (), numbers or (), levels or ()).with_outcomes(aims)
    names = list(choices.outcomes)
    read = read_measured(file, names[0], choices, sheet)
    say(*(f"  {line}" for line in read.lines))
    aims, known = (
        options.as_spelled(aims, read.space),
        read_descriptors(descriptors or (), read.levels),
    )
    table = MeasuredTable(
        read.space, names[0] if aims.plain else names, 0.0, read.descriptors | known
    )
    (_back_test if aims.plain else _back_test_several)(table, aims, budget, batch_size, seed)


def _back_test_several(
    table: "MeasuredTable", aims: "Aims", budget: int, batch_size: int | None, seed: int
) -> None:
    from ..tables.replay import replay
    from ..tables.words import described, wanted

    rounds = replay(table, aims, budget=budget, batch_size=batch_size, seed=seed)
    score = ("F1 score", "share of best", "hypervolume")[min(len(aims.goals), 2)]
    typer.echo(f"{len(table.truth):,} candidates; {wanted(aims.outcomes)}.\n")
    line = "{:>5}  {:>6}  {:>13}  {:>12}  {:>13}".format
    typer.echo(line("round", "runs", score, "regret bound", "random search"))
    for number, now in enumerate(rounds, 1):
        figures = f"{now.value:.3f}", f"{now.best.regret_bound:.4g}", f"{now.random_value:.3f}"
        typer.echo(line(number, now.runs, *figures))
    typer.echo(f"\nRecommended: {described(now.best.row)}")
    truth = dict(zip(table.target, table.truth[now.best.index].tolist(), strict=True))
    typer.echo(f"Its true outcomes: {described(truth)}")


def _back_test(
    table: "MeasuredTable", aims: "Aims", budget: int, batch_size: int | None, seed: int
) -> None:
    from ..tables.replay import replay
    from ..tables.words import described, number_format

    rounds = replay(table, aims, budget=budget, batch_size=batch_size, seed=seed)
    form = number_format(table.truth)
    truth = aims.lead.sign * table.truth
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
