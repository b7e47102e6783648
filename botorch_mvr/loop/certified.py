"""S-BPE as published: a fixed kernel, each round analysed alone, and final eliminations."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from ..bounds import Assumptions
from ..numerics.estimator import Estimator, Points
from ..numerics.picks import Floats, Rows
from .certified_round import CertifiedRound
from .contradictions import contradiction
from .modes import Estimates, Runs
from .readings import Readings
from .results import Basis


@dataclass(frozen=True)
class Certificate:
    """What the closed rounds prove.

    Attributes:
        rounds: Each round's estimator, and the risk for one side of one of its intervals.
    """

    assumptions: Assumptions
    X: Tensor
    alive: Rows
    leader: int = 0
    bound: float = math.inf
    rounds: tuple[tuple[Estimator, float], ...] = ()
    basis: Basis = "proved"
    note: str = ""

    @property
    def settled(self) -> bool:
        """Whether one candidate is left."""
        return len(self.alive) == 1 and self.bound < math.inf

    def regret_bound(self) -> float:
        """Return the smallest bound of any round; ``leader`` is that round's."""
        return self.bound

    def survivors(self) -> Rows:
        """Return the rows that were never eliminated."""
        return self.alive

    def at_rows(self, rows: Rows) -> Estimates:
        """Return the estimates at candidates."""
        return self.at_points(self.X[rows])

    def at_points(self, X: Tensor) -> Estimates:
        """Return for each point the estimate of the round whose interval is narrowest there."""
        stated = self.assumptions

        def of_round(estimator: Estimator, risk: float) -> Tensor:
            def both(at: Points) -> Tensor:
                return torch.stack([estimator.mean(at), stated.width(estimator, at, risk)])

            return estimator.over(X, both)

        means, widths = np.stack([of_round(*each).cpu().numpy() for each in self.rounds], 1)
        narrowest = widths.argmin(0), np.arange(len(X))
        mean = stated.prior_mean + means[narrowest]
        width = widths[narrowest] if self.bound < math.inf else math.inf
        return mean, mean - width, mean + width


class CertifiedMode:
    """Turns the runs so far into a certificate and the next round. Larger values are better.

    Args:
        choices: The pool, already shuffled.
        assumptions: About the function to be maximised.
        rounds: The number of rounds, which share δ equally.
        off_grid: How much better than every candidate a point between them can be.
    """

    def __init__(
        self, choices: Tensor, assumptions: Assumptions, rounds: int, off_grid: float
    ) -> None:
        kernel, size = assumptions.kernel_on(choices.device), len(choices)
        self._whole = CertifiedRound(assumptions, kernel, choices, assumptions.delta / rounds, size)
        self._off_grid = off_grid
        self._certificate = Certificate(assumptions, choices, np.arange(size))
        self._analysed = 0  # Runs in the rounds that the certificate covers.
        self._glimpse: tuple[int, Certificate] | None = None

    def propose(
        self, runs: Runs, q: int, allowed: Floats, unique: bool, report: Callable[[int], object]
    ) -> Rows:
        """Return the next round's rows; ``allowed`` is a factor on each candidate's weight."""
        self._close_round(runs)
        alive = self._certificate.alive
        return alive[self._round().design(q, allowed[alive], unique, report)]

    def analyse(self, runs: Runs) -> Certificate | None:
        """Return the certificate of the closed rounds; None if no run has a value."""
        self._close_round(runs)
        if self._certificate.rounds and self._certificate.basis == "proved":
            return self._certificate
        known = ~np.isnan(runs.values)
        if not known.any():
            return None
        if self._glimpse is None or self._glimpse[0] != known.sum():
            # Nothing is proved, so all runs may be pooled for a best guess.
            y = runs.values[known] - self._whole.assumptions.prior_mean
            estimator = self._whole.estimator(Readings.merge(runs.rows[known], y))
            leader = int(estimator.over(self._whole.X, estimator.mean).argmax())
            guess = replace(self._certificate, leader=leader, rounds=((estimator, 0.5),))
            self._glimpse = int(known.sum()), guess
        note = self._certificate.note or "No round is complete yet, so nothing is proved."
        return replace(self._glimpse[1], basis=self._certificate.basis, note=note)

    def _round(self) -> CertifiedRound:
        return replace(self._whole, X=self._whole.X[self._certificate.alive])

    def _close_round(self, runs: Runs) -> None:
        """Analyse the last round once all of it is in: early results may be a biased sample."""
        old, start = self._certificate, self._analysed
        if not runs.complete or start == len(runs.rows) or old.basis == "withdrawn":
            return
        known = start + np.flatnonzero(~np.isnan(runs.values[start:]))
        if len(known):
            rows = np.searchsorted(old.alive, runs.rows[known])
            failed = int(np.isnan(runs.values).sum())
            self._certificate = self._after(
                rows, runs.values[known] - old.assumptions.prior_mean, failed
            )
        self._analysed = len(runs.rows)

    def _after(self, rows: Rows, y: Floats, failed: int) -> Certificate:
        old, this = self._certificate, self._round()
        estimator = this.estimator(Readings.merge(rows, y))
        reason = contradiction(old.assumptions, estimator, rows, y)
        if reason:
            everyone, note = np.arange(len(old.X)), f"The certificate is withdrawn: {reason}."
            return Certificate(old.assumptions, old.X, everyone, basis="withdrawn", note=note)
        result = this.eliminate(estimator)
        note = f"Holds with probability {1 - old.assumptions.delta:g} under the assumptions"
        if failed:
            note += f", if the {failed} failed runs did not fail because of their noise"
        new = replace(
            old,
            alive=old.alive[result.kept],
            rounds=(*old.rounds, (estimator, this.value_risk)),
            note=note + ".",
        )
        bound = result.regret_bound + self._off_grid
        if bound <= old.bound:
            return replace(new, leader=int(old.alive[result.leader]), bound=bound)
        return new
