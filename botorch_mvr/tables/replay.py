"""Back-test a campaign on a table whose every row has been measured."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..numerics.picks import Floats, Rows
from ..runs.outcome import Aims
from .campaign import BestRow, Campaign
from .scoring import Truth

RANDOM_SEARCHES = 200
_TRIES = 20  # With several outcomes, each of which needs a hypervolume.


class MeasuredTable:
    """Candidates with known outcomes. Rows that agree in all other columns are replicates.

    Attributes:
        candidates: The distinct rows, without the target.
        truth: Each one's mean outcome; with a list of targets, a column for each.
        descriptors: As `Campaign` takes them.
    """

    def __init__(
        self,
        table: pd.DataFrame,
        target: str | list[str],
        noise: float = 0.0,
        descriptors: Mapping[Any, Any] | None = None,
    ) -> None:
        """Group the rows; ``noise`` is the standard deviation to add to each simulated run."""
        features, self.descriptors = table.drop(columns=target), descriptors
        group = features.groupby(list(features), sort=False, observed=True).ngroup().to_numpy()
        order, values = np.argsort(group, kind="stable"), table[target].to_numpy(float)
        self._counts = np.bincount(group)
        self._starts = np.cumsum(self._counts) - self._counts
        self._values, self._noise, self.target = values[order], noise, target
        self.candidates = features.iloc[order[self._starts]].reset_index(drop=True)
        self.truth: Floats = (np.add.reduceat(self._values, self._starts).T / self._counts).T

    def measure(self, rows: Rows, rng: np.random.Generator) -> Floats:
        """Simulate a run of each row by drawing one of its replicates."""
        drawn = self._values[self._starts[rows] + rng.integers(self._counts[rows])]
        return drawn + self._noise * rng.standard_normal(drawn.shape)


@dataclass(frozen=True)
class Round:
    """How a replayed campaign stands after a round.

    Attributes:
        value: The true value of the recommendation; unless the aims are plain, the `Truth.share`
            of the front, or of all that is said to pass.
        random_value: The same for random search with as many runs, averaged over many tries.
    """

    runs: int
    best: BestRow
    survivors: int
    value: float
    random_value: float


def replay(
    table: MeasuredTable, aims: Aims, *, budget: int, batch_size: int | None, seed: int
) -> Iterator[Round]:
    """Run a campaign that sees only the outcomes it asks for, yielding after each round."""
    campaign = Campaign(
        table.candidates,
        aims.outcomes,
        budget=budget,
        batch_size=batch_size,
        seed=seed,
        descriptors=table.descriptors,
    )
    columns = table.candidates.copy()
    columns[table.target] = table.truth
    truth = Truth(aims, columns[[outcome.name for outcome in aims.outcomes]].to_numpy(float))
    ours, theirs = np.random.default_rng(seed).spawn(2)

    def rounds() -> Iterator[Round]:
        runs = 0
        while not campaign.done:
            plate = campaign.ask()
            plate[table.target] = table.measure(plate["candidate"].to_numpy(), ours)
            campaign.tell(plate)
            runs += len(plate)
            best = campaign.best()
            if aims.plain:
                value = table.truth[best.index].item()
                rival = _random_search(table, runs, aims.lead.sign < 0, theirs)
            else:
                answer = campaign.front() if aims.goals else campaign.passing()
                value, size = truth.share(answer["candidate"].to_numpy()), len(columns)
                tries = (theirs.choice(size, min(runs, size), replace=False) for _ in range(_TRIES))
                rival = np.mean(
                    [truth.share(rows[truth.passes(truth.values[rows])]) for rows in tries]
                ).item()
            yield Round(runs, best, campaign.loop.surviving(), value, rival)

    return rounds()


def _random_search(
    table: MeasuredTable, runs: int, minimize: bool, rng: np.random.Generator
) -> float:
    """Return the mean true value of the candidate with the best readings; repeats come last."""
    size, found = len(table.truth), []
    for _ in range(RANDOM_SEARCHES):
        rows = rng.choice(size, min(runs, size), replace=False)
        slots = np.arange(runs) % len(rows)
        readings = np.bincount(slots, table.measure(rows[slots], rng)) / np.bincount(slots)
        found.append(table.truth[rows[readings.argmin() if minimize else readings.argmax()]])
    return float(np.mean(found))
