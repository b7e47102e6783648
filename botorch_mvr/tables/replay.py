"""Back-test a campaign on a table whose every row has been measured."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..numerics.picks import Floats, Rows
from ..runs.outcome import Outcome
from .campaign import BestRow, Campaign

RANDOM_SEARCHES = 200


class MeasuredTable:
    """Candidates with known outcomes. Rows that agree in all other columns are replicates.

    Attributes:
        candidates: The distinct rows, without the target.
        truth: Each one's mean outcome.
    """

    def __init__(self, table: pd.DataFrame, target: str, noise: float = 0.0) -> None:
        """Group the rows; ``noise`` is the standard deviation to add to each simulated run."""
        features = table.drop(columns=target)
        group = features.groupby(list(features), sort=False, observed=True).ngroup().to_numpy()
        order, values = np.argsort(group, kind="stable"), table[target].to_numpy(float)
        self._counts = np.bincount(group)
        self._starts = np.cumsum(self._counts) - self._counts
        self._values, self._noise, self.target = values[order], noise, target
        self.candidates = features.iloc[order[self._starts]].reset_index(drop=True)
        self.truth: Floats = np.bincount(group, values) / self._counts

    def measure(self, rows: Rows, rng: np.random.Generator) -> Floats:
        """Simulate a run of each row by drawing one of its replicates."""
        drawn = self._values[self._starts[rows] + rng.integers(self._counts[rows])]
        return drawn + self._noise * rng.standard_normal(len(rows))


@dataclass(frozen=True)
class Round:
    """How a replayed campaign stands after a round.

    Attributes:
        value: The true value of the recommendation.
        random_value: The same for random search with as many runs, averaged over many tries.
    """

    runs: int
    best: BestRow
    survivors: int
    value: float
    random_value: float


def replay(
    table: MeasuredTable,
    *,
    budget: int,
    batch_size: int | None,
    minimize: bool,
    seed: int,
    possible: tuple[float, float] | None = None,
) -> Iterator[Round]:
    """Run a campaign that sees only the outcomes it asks for, yielding after each round."""
    campaign = Campaign(
        table.candidates,
        Outcome(table.target, "min" if minimize else "max", range=possible),
        budget=budget,
        batch_size=batch_size,
        seed=seed,
    )
    ours, theirs = np.random.default_rng(seed).spawn(2)

    def rounds() -> Iterator[Round]:
        runs = 0
        while not campaign.done:
            plate = campaign.ask()
            plate[table.target] = table.measure(plate["candidate"].to_numpy(), ours)
            campaign.tell(plate)
            runs += len(plate)
            best, rival = campaign.best(), _random_search(table, runs, minimize, theirs)
            yield Round(
                runs, best, len(campaign.survivors()), table.truth[best.index].item(), rival
            )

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
