"""Carry a loop to its end: evaluate each round, perhaps in parallel, and save what arrives."""

from __future__ import annotations

import math
import time
import warnings
from collections.abc import Callable, Generator
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future, wait
from contextlib import closing
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

from .. import checks
from ..progress import progress
from .results import Batch

if TYPE_CHECKING:
    from torch import Tensor

    from .sbpe import SBPE

Outcomes = dict[int, float | BaseException]
"""For some run ids, the value or what was raised."""

# These say nothing about a run, so it stays outstanding.
_MISHAPS = (BrokenExecutor, CancelledError, KeyboardInterrupt)
_TOO_MANY_FOR_CHANCE = 4  # Runs of one round that all raise.
_PAUSE = 4  # Results gather for this many times as long as the last save took.


@runtime_checkable
class Saver(Protocol):
    """Keeps a loop's state."""

    def resume(self, loop: SBPE) -> None:
        """Bring the loop up to what was kept."""

    def save(self, loop: SBPE) -> None:
        """Keep its present state."""


def run_to_the_end(
    loop: SBPE, objective: Callable[[Tensor], Any], executor: Executor | None, saver: Saver | None
) -> None:
    """Do the work of `SBPE.run`."""
    if saver is not None and not isinstance(saver, Saver):
        raise TypeError(f"save must be a Checkpoint, as in save=Checkpoint({str(saver)!r}).")
    if saver:
        saver.resume(loop)
    save, worked = saver.save if saver else lambda _: None, False
    with progress("runs", loop.budget) as bar:

        def record(ids: Any, values: Any) -> None:
            loop.tell(ids, values)
            save(loop)
            bar.update(len(ids))

        while not loop.done:
            batch = loop.ask()
            save(loop)
            if executor is None:
                record(batch.ids, objective(batch.X))
                continue
            trusted = worked and len(batch) < _TOO_MANY_FOR_CHANCE
            with closing(_arrivals(objective, batch, executor, trusted)) as arrivals:
                for outcomes in arrivals:
                    worked = worked or any(map(_is_value, outcomes.values()))
                    loop.errors |= {r: e for r, e in outcomes.items() if not isinstance(e, float)}
                    values = [v if isinstance(v, float) else math.nan for v in outcomes.values()]
                    record(list(outcomes), values)
    for run, error in list(loop.errors.items())[:1]:
        warnings.warn(
            f"Runs that raised, and so failed: {len(loop.errors)}. Run {run} raised {error!r}.",
            stacklevel=3,
        )


def _arrivals(
    objective: Callable[[Tensor], Any], batch: Batch, executor: Executor, trusted: bool
) -> Generator[Outcomes, None, None]:
    """Yield the runs that have ended since the last time.

    Unless the objective is trusted, exceptions are held back until some run gives a value. If none
    does, the fault is the objective's, and must not use up the budget.
    """
    runs: dict[Future[Any], int] = {}
    ended: SimpleQueue[Future[Any]] = SimpleQueue()
    outcomes: Outcomes = {}
    mishap, pause = None, 0.0
    try:
        for run, x in zip(batch.ids.tolist(), batch.X, strict=True):
            future = executor.submit(objective, x[None].clone())
            runs[future] = run
            future.add_done_callback(ended.put)
        while runs:
            if pause > 0.01:
                wait(runs, pause)
            for future in [ended.get(), *(ended.get() for _ in range(ended.qsize()))]:
                run, outcome = runs.pop(future), _outcome(future)
                if isinstance(outcome, _MISHAPS):
                    mishap = outcome
                else:
                    outcomes[run] = outcome
            trusted = trusted or any(map(_is_value, outcomes.values()))
            ready = [run for run, o in outcomes.items() if trusted or isinstance(o, float)]
            start = time.monotonic()
            if ready:
                yield {run: outcomes.pop(run) for run in ready}
            pause = _PAUSE * (time.monotonic() - start)
    finally:
        for future in runs:
            future.cancel()
    if mishap is not None:
        raise mishap
    for error in outcomes.values():
        assert isinstance(error, BaseException)
        raise RuntimeError(
            f"No run of this round gave a value, and {len(outcomes)} raised, as in {error!r}. "
            "Those stay outstanding; if they really did fail, tell them as NaN."
        ) from error


def _is_value(outcome: float | BaseException) -> bool:
    return isinstance(outcome, float) and not math.isnan(outcome)


def _outcome(future: Future[Any]) -> float | BaseException:
    if error := CancelledError() if future.cancelled() else future.exception():
        return error
    try:
        (value,) = checks.column("The objective's result", future.result())
    except (TypeError, ValueError):
        return ValueError(f"The objective must return one number, not {future.result()!r}.")
    return ValueError(f"The objective returned {value}.") if math.isinf(value) else float(value)
