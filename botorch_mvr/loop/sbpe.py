"""Sparse batch pure exploration (Vakili et al., 2022) as an ask-and-tell loop."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import gpytorch
import numpy as np
import torch
from torch import Tensor

from .. import checks
from ..bounds import Assumptions
from ..numerics.picks import Floats
from ..progress import progress
from .certified import CertifiedMode
from .grid import covering_grid
from .learned import LearnedMode
from .ledger import Ledger
from .modes import Estimates, Mode, Runs, Verdict
from .results import Batch, Best, Prediction
from .schedule import even_rounds, growing_rounds, shuffled_rows

MAX_CANDIDATES = 2**24
MAX_BUDGET = 10**7


class SBPE:
    """Find the best of a pool of candidates from noisy measurements, in a few large rounds.

    Example:
        >>> loop = SBPE(choices, budget=384, batch_size=96, seed=0)
        >>> while not loop.done:
        ...     batch = loop.ask()
        ...     loop.tell(batch.ids, measure(batch.X))
        >>> loop.best().X

    Attributes:
        ledger: The record of all runs, to be read only.
    """

    def __init__(
        self,
        choices: Tensor | None = None,
        *,
        bounds: Tensor | None = None,
        budget: int,
        batch_size: int | None = None,
        rounds: int | None = None,
        seed: int = 0,
        minimize: bool = False,
        unique: bool = False,
        cat_dims: Sequence[int] = (),
        covar_module: gpytorch.kernels.Kernel | None = None,
        tolerance: float | None = None,
        assumptions: Assumptions | None = None,
    ) -> None:
        """Set up a campaign.

        Args:
            choices: The ``M x d`` candidates, in any units.
            bounds: In place of ``choices``, with ``assumptions``: a ``2 x d`` box. The candidates
                are then a grid, and ``regret_bound`` covers the points between them too.
            budget: The number of runs in all, failed ones included.
            batch_size: The runs in each round; the last may have fewer.
            rounds: The number of rounds; 1 is plain MVR. Without this or ``batch_size``
                there are 4. With ``assumptions`` and no ``batch_size``, rounds grow in size.
            seed: Fixes the first round and the order of ties.
            minimize: Look for the smallest value.
            unique: Run no candidate twice.
            cat_dims: The columns of ``choices`` that hold codes of unordered levels.
            covar_module: A kernel on ``choices`` as they are, in place of the default Matérn.
                Copies of it are fitted.
            tolerance: Stop after a round once ``regret_bound`` is at most this.
            assumptions: Run S-BPE as published, with a proof behind ``regret_bound``. By default
                the kernel is learned, and the bound rests on how its forecasts fare.
        """
        budget = checks.count("budget", budget)
        if tolerance is not None and not 0 <= tolerance < np.inf:
            raise ValueError(f"tolerance must be finite and not negative, but is {tolerance}.")
        choices, off_grid = _pool(choices, bounds, assumptions, budget, tolerance)
        if len(choices) > MAX_CANDIDATES or budget > MAX_BUDGET:
            raise ValueError(
                f"The limits are {MAX_CANDIDATES:,} candidates and {MAX_BUDGET:,} runs, but there "
                f"are {len(choices):,} and {budget:,}."
            )
        if unique and budget > len(choices):
            raise ValueError(
                f"unique=True cannot spend a budget of {budget} on {len(choices)} candidates."
            )
        grows = assumptions is not None and batch_size is None
        self._sizes = (
            growing_rounds(budget, rounds) if grows else even_rounds(budget, batch_size, rounds)
        )
        self._sign, self._unique, self._tolerance = -1.0 if minimize else 1.0, unique, tolerance
        self._order = shuffled_rows(len(choices), seed)
        self._place = np.argsort(self._order)
        self._shuffled = choices[self._order]
        self._mode: Mode
        if assumptions is None:
            self._mode = LearnedMode(
                self._shuffled, list(cat_dims), covar_module, len(self._sizes) == 1
            )
        elif covar_module is not None:
            raise ValueError("Give the kernel in assumptions or as covar_module, not both.")
        elif unique and len(self._sizes) > 1:
            raise ValueError(
                "With assumptions each round measures its survivors anew, so unique=True needs "
                "rounds=1."
            )
        else:
            signed = replace(assumptions, prior_mean=self._sign * assumptions.prior_mean)
            self._mode = CertifiedMode(self._shuffled, signed, len(self._sizes), off_grid)
        self.ledger = Ledger()

    @property
    def choices(self) -> Tensor:
        """The candidates that row numbers refer to; for a box, its grid."""
        return self._shuffled[self._place]

    @property
    def done(self) -> bool:
        """Whether all runs are in, and the budget is spent, ``tolerance`` is met or one is left."""
        if len(self.ledger.pending):
            return False
        if self.ledger.round == len(self._sizes):
            return True
        if not len(self.ledger.measured):
            return False
        verdict = self._verdict()
        return verdict.settled or (
            self._tolerance is not None and verdict.regret_bound() <= self._tolerance
        )

    @torch.no_grad()
    def ask(self) -> Batch:
        """Return the outstanding runs, opening the next round if there are none.

        The batch is empty once the campaign is `done`.
        """
        if not len(self.ledger.pending) and not self.done:
            q = self._sizes[self.ledger.round]
            with progress(f"round {self.ledger.round + 1}", q) as bar:
                picks = self._mode.propose(
                    self._runs(), q, self._allowed(), self._unique, bar.update
                )
            self.ledger.open_round(self._order[picks])
        ids = self.ledger.pending
        rows = self.ledger.rows[ids]
        return Batch(self._tensor(ids), self._shuffled[self._place[rows]], self._tensor(rows))

    def tell(self, ids: Any, Y: Any) -> None:
        """Record results: any part of the outstanding runs, in any order. All are taken, or none.

        Args:
            ids: Run ids from `ask`. Telling the same result again is harmless.
            Y: A value for each, shaped ``(n,)`` or ``(n, 1)``. NaN marks a failed run, which uses
                up budget and is not imputed.
        """
        self.ledger.record(ids, Y)

    def run(self, objective: Callable[[Tensor], Any]) -> Best:
        """Ask and tell until `done`. ``objective`` maps ``q x d`` points to q values."""
        with progress("runs", sum(self._sizes)) as bar:
            while not self.done:
                batch = self.ask()
                self.tell(batch.ids, objective(batch.X))
                bar.update(len(batch))
        return self.best()

    @torch.no_grad()
    def best(self) -> Best:
        """Return the recommendation, from the results so far."""
        verdict = self._verdict()
        value = self._prediction(verdict.at_rows(np.array([verdict.leader])))
        return Best(
            X=self._shuffled[verdict.leader].clone(),
            index=int(self._order[verdict.leader]),
            mean=float(value.mean),
            lower=float(value.lower),
            upper=float(value.upper),
            regret_bound=verdict.regret_bound(),
            basis=verdict.basis,
            note=verdict.note,
        )

    def survivors(self) -> Tensor:
        """Return the rows of ``choices`` that could still be the best, in ascending order."""
        if not len(self.ledger.measured):
            return self._tensor(np.arange(len(self._order)))
        return self._tensor(np.sort(self._order[self._verdict().survivors()]))

    @torch.no_grad()
    def predict(self, X: Tensor | None = None) -> Prediction:
        """Estimate the true values at points X, or by default at every row of ``choices``."""
        if X is None:
            return self._prediction(self._verdict().at_rows(self._place))
        X = checks.points("X", X, self._shuffled.shape[1], may_be_empty=True)
        return self._prediction(self._verdict().at_points(X.to(self._shuffled.device)))

    def _runs(self) -> Runs:
        ledger = self.ledger
        return Runs(self._place[ledger.rows], self._sign * ledger.values, bool(ledger.told.all()))

    @torch.no_grad()
    def _verdict(self) -> Verdict:
        verdict = self._mode.analyse(self._runs())
        if verdict is None:
            raise RuntimeError("No run has a result yet; call ask and tell first.")
        return verdict

    def _allowed(self) -> Floats:
        """Return a factor on each weight: 0 if ``unique`` bars it, small if it only ever failed."""
        rows = self._place[self.ledger.rows]
        failures = np.bincount(rows[self.ledger.failed], minlength=len(self._order))
        failures[rows[self.ledger.measured]] = 0
        allowed: Floats = 0.01 ** np.minimum(failures**2, 16)
        if self._unique:
            allowed[rows] = 0
        return allowed

    def _prediction(self, estimates: Estimates) -> Prediction:
        centre, *ends = (self._sign * part for part in estimates)
        return Prediction(*map(self._tensor, (centre, np.minimum(*ends), np.maximum(*ends))))

    def _tensor(self, array: Any) -> Tensor:
        return torch.tensor(array, device=self._shuffled.device)


def _pool(
    choices: Tensor | None,
    bounds: Tensor | None,
    assumptions: Assumptions | None,
    budget: int,
    tolerance: float | None,
) -> tuple[Tensor, float]:
    """Return the candidates, and how much better a point between them can be."""
    if (choices is None) == (bounds is None):
        raise ValueError("Give either choices or bounds.")
    if bounds is None:
        return checks.points("choices", choices), 0.0
    if assumptions is None:
        raise ValueError("bounds needs assumptions. Without them, pass a pool as choices.")
    return covering_grid(bounds, assumptions, budget, tolerance)
