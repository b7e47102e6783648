"""S-BPE as published: a fixed kernel, each round analysed alone, and final eliminations."""

import math
from dataclasses import dataclass, replace
from typing import NoReturn

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ...bounds import Assumptions
from ...numerics.estimator import Estimator, Points
from ...numerics.picks import Floats, Rows, mask_of
from ...numerics.streamed import Matrix, Streamed, matrix_of, moved_to
from ...pools.sources import InMemory, Source
from ...runs.findings import Findings, first_look
from ...runs.forecasts import Estimates
from ...runs.outcome import Outcome
from ...runs.readings import Readings
from ...runs.table import RunTable
from ...space.index import CandidateIndex
from ..modes import Proposal, Request, Verdict
from ..results import Basis
from .contradictions import contradiction
from .round import CertifiedRound, cost_of_missing, share_of_risk

_SAMPLED = 512


@dataclass(frozen=True)
class Certificate:
    """What the closed rounds prove.

    Attributes:
        rounds: Each round's estimator, the risk for one side of one of its intervals, and the
            cost of its missing runs.
    """

    assumptions: Assumptions
    X: Source
    alive: Rows
    leader: int = 0
    bound: float = math.inf
    rounds: tuple[tuple[Estimator, float, float], ...] = ()
    basis: Basis = "proved"
    note: str = ""

    @property
    def settled(self) -> bool:
        """Whether one candidate is left."""
        return len(self.alive) == 1 and self.bound < math.inf

    @property
    def level(self) -> float | None:
        """The chance that all intervals hold."""
        return 1 - self.assumptions.delta if self.bound < math.inf else None

    def prospect(self, rows: Rows, points: Floats | None = None) -> NoReturn:
        """Refuse, as the proved mode has no learned model to simulate a round with."""
        raise ValueError("outlook goes with the default mode. With assumptions, use runs_needed.")

    def front(self) -> Rows:
        """Return the rows that no other beats: with one goal, the leader."""
        return np.array([self.leader])

    def among(self, rows: Rows) -> "Certificate":
        """Return the certificate for the best of these rows, plus what it may lose."""
        if self.leader in rows:
            return self
        (mean, lower, _), upper = self.at_rows(rows), self.at_rows(np.array([self.leader]))[2]
        loss = max(float(upper[0] - lower[mean.argmax()]), 0.0)
        return replace(self, leader=int(rows[mean.argmax()]), bound=self.bound + loss)

    def regret_bound(self) -> float:
        """Return the smallest bound of any round; ``leader`` is that round's."""
        return self.bound

    def survivors(self) -> NDArray[np.bool_]:
        """Tell which rows were never eliminated."""
        return mask_of(self.alive, len(self.X))

    def leading(self, k: int, among: NDArray[np.bool_]) -> Rows:
        """Return the k open rows with the best estimates, the best first."""
        rows = np.flatnonzero(among)
        return rows[np.argsort(-self.at_rows(rows)[0], kind="stable")[:k]]

    def at_rows(self, rows: Rows) -> Estimates:
        """Return the estimates at candidates."""
        return self._at(self.X.take(rows))

    def at_points(self, X: Floats) -> Estimates:
        """Return the estimates at any points."""
        return self._at(InMemory(X))

    @torch.no_grad()
    def _at(self, X: Source) -> Estimates:
        """Return for each point the estimate of the round whose interval is narrowest there."""
        stated = self.assumptions

        def of_round(estimator: Estimator, risk: float, choice: float) -> Tensor:
            def both(at: Points) -> Tensor:
                return torch.stack(
                    [estimator.mean(at), stated.width(estimator, at, risk, None, choice)]
                )

            return estimator.over(Streamed(X, moved_to(estimator.loads.device)), both)

        means, widths = np.stack([of_round(*each).cpu().numpy() for each in self.rounds], 1)
        narrowest = widths.argmin(0), np.arange(len(X))
        mean = stated.prior_mean + means[narrowest]
        width = widths[narrowest] if self.bound < math.inf else math.inf
        return mean, mean - width, mean + width


class CertifiedMode:
    """Turns the runs so far into a certificate and the next round. Larger values are better.

    Args:
        space: The pool.
        assumptions: About the function to be maximised.
        rounds: The number of rounds first planned.
        off_grid: How much better than every candidate a point between them can be.
        device: Where to compute.
        outcome: What is measured.
    """

    def __init__(
        self,
        space: CandidateIndex,
        assumptions: Assumptions,
        rounds: int,
        off_grid: float,
        device: torch.device,
        outcome: Outcome,
    ) -> None:
        self._outcome = outcome
        self._space, self._assumptions = space, assumptions
        self._rounds, self._off_grid = rounds, off_grid
        sample = torch.as_tensor(space.X[space.pool.sample(_SAMPLED)], device=device)
        self._kernel, self._device = assumptions.kernel_for(sample), device
        # Each round's results, and the upshot.
        self._analysed: list[tuple[bytes, Certificate]] = []

    @property
    def _X(self) -> Matrix:
        return Streamed(self._space.X, moved_to(self._device))

    @torch.no_grad()
    def propose(self, runs: RunTable, verdict: Verdict | None, request: Request) -> Proposal:
        """Return the next round's rows."""
        alive = self._certificate(runs).alive
        design = self._round(runs.round + 1, alive).design
        picks = design(
            request.q, request.allowed[alive].astype(float), request.unique, request.report
        )
        return Proposal.without_forecasts(alive[picks])

    @torch.no_grad()
    def analyse(self, runs: RunTable) -> Certificate:
        """Return the certificate of the closed rounds."""
        proved = replace(self._certificate(runs), X=self._space.X)
        measured = runs[runs.measured]
        if proved.bound < math.inf:
            return replace(proved, note=self._conditions(runs))
        # Nothing is proved, so all runs may be pooled for a best guess.
        y = measured.values - self._assumptions.prior_mean
        this = self._round(1, proved.alive)
        estimator = this.estimator(self._X, Readings.merge(measured.rows, y))
        leader = int(proved.alive[estimator.over(this.X, estimator.mean).argmax()])
        note = proved.note or "Nothing is proved until a round is complete."
        return replace(proved, leader=leader, rounds=((estimator, 0.5, 0.0),), note=note)

    def inspect(self, runs: RunTable, outcome: int) -> Findings:
        """Name the readings that cannot be right. The proof uses them all the same."""
        found = first_look(runs[runs.measured], self._outcome)
        return replace(found, believed=np.ones_like(found.believed))

    def _conditions(self, runs: RunTable) -> str:
        note = (
            f"Proved: holds with probability {1 - self._assumptions.delta:g} under the assumptions"
        )
        failed = np.count_nonzero(runs.asked & (runs.skipped | runs.told & np.isnan(runs.values)))
        added = np.count_nonzero(~runs.asked)
        if failed:
            note += (
                f", and is widened to hold whatever the reason for {failed} failed or skipped runs"
            )
        return (
            note
            + "."
            + (f" The {added} runs that were not asked for are left out." if added else "")
        )

    def _round(self, number: int, alive: Rows) -> CertifiedRound:
        delta = self._assumptions.delta * share_of_risk(number, self._rounds)
        pool = self._space.X
        X = matrix_of(pool if len(alive) == len(pool) else pool.take(alive), moved_to(self._device))
        return CertifiedRound(self._assumptions, self._kernel, X, delta, self._space.listed)

    def _certificate(self, runs: RunTable) -> Certificate:
        """Go through the rounds that are all in: early results may be a biased sample."""
        everyone = np.arange(self._space.listed)
        certificate = Certificate(self._assumptions, self._space.X, everyone)
        for number in range(1, runs.round + (not len(runs.pending))):
            asked = runs[runs.asked & (runs.rounds == number)]
            part = asked[~asked.skipped & ~np.isnan(asked.values)]
            results = np.stack([part.rows, part.values, part.noise]).tobytes()
            if len(self._analysed) < number or self._analysed[number - 1][0] != results:
                certificate = self._without_excluded(certificate, number)
                if len(part.rows) and certificate.basis == "proved":
                    certificate = self._after(certificate, number, part, len(asked.rows))
                self._analysed[number - 1 :] = [(results, certificate)]
            certificate = self._analysed[number - 1][1]
        return self._without_excluded(certificate, runs.round + 1)

    def _without_excluded(self, old: Certificate, number: int) -> Certificate:
        """Apply the exclusions made before a round. If the best may be among them, all return."""
        gone = self._space.closed < number
        if not gone[old.alive].any() and not gone[old.leader]:
            return old
        alive = np.flatnonzero(~gone) if gone[old.alive].any() else old.alive
        return replace(old, alive=alive, bound=math.inf if gone[old.leader] else old.bound)

    def _after(self, old: Certificate, number: int, part: RunTable, asked: int) -> Certificate:
        choice = cost_of_missing(asked - len(part.rows), asked)
        this = replace(self._round(number, old.alive), choice=choice)
        y = part.values - self._assumptions.prior_mean
        estimator = this.estimator(self._X, Readings.merge(part.rows, y))
        reason = contradiction(self._assumptions, estimator, part.rows, y, part.noise)
        if reason:
            everyone = np.arange(self._space.listed)
            note = f"The certificate is withdrawn: {reason}."
            return Certificate(old.assumptions, old.X, everyone, basis="withdrawn", note=note)
        result = this.eliminate(estimator)
        rounds = (*old.rounds, (estimator, this.value_risk, choice))
        new = replace(old, alive=old.alive[result.kept], rounds=rounds)
        bound = result.regret_bound + self._off_grid
        if bound <= old.bound:
            return replace(new, leader=int(old.alive[result.leader]), bound=bound)
        return new
