"""The ``botorch-mvr`` command. Heavy imports wait until a command needs them."""

import functools
import gc
from collections.abc import Callable
from typing import Any

import typer
from typer.core import TyperCommand

from . import changes, lab, replay, start

app = typer.Typer(
    help="Noisy optimisation in a few large batches. Data go to stdout, and messages to stderr.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


class _Command(TyperCommand):
    """Refuses an option that is given twice; the last would win without a word."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given = [word.partition("=")[0] for word in args]
        for option in self.params:
            name = option.opts[0]
            if name.startswith("--") and not option.multiple and given.count(name) > 1:
                ctx.fail(f"{name} is given {given.count(name)} times, but takes one value.")
        return super().parse_args(ctx, args)


def _register(command: Callable[..., None]) -> None:
    @functools.wraps(command)
    def with_mistakes_as_messages(**arguments: Any) -> None:
        gc.disable()  # Its passes over the objects that imports make would take about a second.
        try:
            command(**arguments)
        except BrokenPipeError:
            raise
        except (ValueError, OSError) as error:
            typer.echo(f"Error: {error}", err=True)
            raise typer.Exit(1) from None
        finally:
            gc.enable()

    app.command(cls=_Command)(with_mistakes_as_messages)


for _command in (
    start.template,
    start.init,
    lab.ask,
    lab.tell,
    lab.status,
    lab.predict,
    lab.plot,
    lab.add,
    lab.learn_from,
    changes.exclude,
    changes.include,
    changes.cancel,
    changes.extend,
    changes.outcome,
    changes.budget,
    lab.history,
    replay.replay,
    replay.demo,
):
    _register(_command)
