"""Carry a loop to its end: evaluate each round, perhaps in parallel, and save what arrives."""

from __future__ import annotations

import math
import time
import warnings
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future, wait
from contextlib import closing
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

import numpy as np

from .. import checks
from ..progress import progress
from ..runs.censoring import written
from ..runs.results import Results
from .results import Batch

if TYPE_CHECKING:
    from torch import Tensor

    from .sbpe import SBPE

Outcomes = dict[int, list[Any] | BaseException]
"""For some run ids, the values or what was raised."""

# These say nothing about a run, so it stays outstanding.
_MISHAPS = (BrokenExecutor, CancelledError, KeyboardInterrupt)
_TOO_MANY_FOR_CHANCE = 4  # Runs of one round that all raise.
_IDLE = 0.01  # Workers may wait for new runs for this share of the time.
_PAUSE = 4  # Results gather for this many times as long as the last save took.


@runtime_checkable
class Saver(Protocol):
    """Keeps a loop's state."""

    def resume(self, loop: SBPE) -> None:
        """Bring the loop up to what was kept."""

    def save(self, loop: SBPE) -> None:
        """Keep its present state."""


def run_to_the_end(
    loop: SBPE,
    objective: Callable[[Tensor], Any],
    executor: Executor | None,
    saver: Saver | None,
    workers: int | None,
) -> None:
    """Do the work of `SBPE.run`."""
    if workers is not None and checks.count("workers", workers) and executor is None:
        raise ValueError("workers needs an executor to run on.")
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

        def ask(n: int | None) -> Batch:
            batch = loop.ask(n)
            save(loop)
            return batch

        while not loop.done:
            batch = ask(None if len(loop.ledger.pending) else workers)
            if executor is None:
                record(batch.ids, objective(batch.X))
                continue
            trusted = worked and len(batch) < _TOO_MANY_FOR_CHANCE
            feed, width = _Feed(objective, executor, workers, ask), len(loop.view.aims.measured)
            with closing(_arrivals(feed, batch, trusted, width)) as arrivals:
                for outcomes in arrivals:
                    worked = worked or any(map(_is_value, outcomes.values()))
                    loop.errors |= {r: e for r, e in outcomes.items() if not isinstance(e, list)}
                    values = [
                        v if isinstance(v, list) else [math.nan] * width for v in outcomes.values()
                    ]
                    record(list(outcomes), values)
    for run, error in list(loop.errors.items())[:1]:
        warnings.warn(
            f"Runs that raised, and so failed: {len(loop.errors)}. Run {run} raised {error!r}.",
            stacklevel=3,
        )


class _Feed:
    """Hands runs to an executor: all at once, or so that ``workers`` are always going.

    Attributes:
        running: The run id of each future that has not been collected.
        ended: Futures as they end.
    """

    def __init__(
        self,
        objective: Callable[[Tensor], Any],
        executor: Executor,
        workers: int | None,
        ask: Callable[[int], Batch],
    ) -> None:
        self._objective, self._executor, self.workers, self._ask = objective, executor, workers, ask
        self.running: dict[Future[Any], int] = {}
        self.ended: SimpleQueue[Future[Any]] = SimpleQueue()
        self._ready: deque[tuple[int, Tensor]] = deque()
        self._start, self._started, self._planning = time.monotonic(), 0, 0.0

    def add(self, batch: Batch | None = None) -> None:
        """Take more runs, and start as many as there is room for."""
        self._ready.extend(zip(batch.ids.tolist(), batch.X, strict=True) if batch else ())
        while self._ready and len(self.running) < (self.workers or math.inf):
            run, x = self._ready.popleft()
            future = self._executor.submit(self._objective, x[None].clone())
            self.running[future], self._started = run, self._started + 1
            future.add_done_callback(self.ended.put)

    def top_up(self) -> None:
        """Ask for a run for each free worker, and for those that will free up while asking."""
        assert self.workers is not None
        now = time.monotonic()
        ending = self._planning * (self._started - len(self.running)) / (now - self._start + 1e-9)
        spare = min(math.ceil(2 * ending), self.workers) if ending > _IDLE * self.workers else 0
        if (wanted := self.workers + spare - len(self.running) - len(self._ready)) > 0:
            self.add(self._ask(wanted))
            self._planning = time.monotonic() - now


def _arrivals(
    feed: _Feed, batch: Batch, trusted: bool, width: int
) -> Generator[Outcomes, None, None]:
    """Yield the runs that have ended since the last time.

    Unless the objective is trusted, exceptions are held back until some run gives a value. If none
    does, the fault is the objective's, and must not use up the budget.
    """
    runs, ended = feed.running, feed.ended
    outcomes: Outcomes = {}
    mishap, pause = None, 0.0
    try:
        feed.add(batch)
        while runs:
            if pause > 0.01:
                wait(runs, pause)
            for future in [ended.get(), *(ended.get() for _ in range(ended.qsize()))]:
                run, outcome = runs.pop(future), _outcome(future, width)
                if isinstance(outcome, _MISHAPS):
                    mishap = outcome
                else:
                    outcomes[run] = outcome
            if mishap is None:
                feed.add()
            trusted = trusted or any(map(_is_value, outcomes.values()))
            ready = [run for run, o in outcomes.items() if trusted or isinstance(o, list)]
            start = time.monotonic()
            if ready:
                yield {run: outcomes.pop(run) for run in ready}
            if feed.workers is None:
                pause = _PAUSE * (time.monotonic() - start)
            elif trusted and mishap is None:
                feed.top_up()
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


def _is_value(outcome: list[Any] | BaseException) -> bool:
    return isinstance(outcome, list) and any(value == value for value in outcome)


def _outcome(future: Future[Any], width: int) -> list[Any] | BaseException:
    if error := CancelledError() if future.cancelled() else future.exception():
        return error
    try:
        values = Results.of(np.zeros(1, np.intp), future.result(), None, "runs", width)
    except (TypeError, ValueError):
        wanted = "one number" if width == 1 else f"{width} numbers"
        return ValueError(f"The objective must return {wanted}, not {future.result()!r}.")
    return list(map(written, values.values[0].tolist(), values.censoring[0].tolist()))
