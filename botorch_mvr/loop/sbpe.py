"""Sparse batch pure exploration (Vakili et al., 2022) as an ask-and-tell loop."""

from collections.abc import Callable, Sequence
from typing import Any

import gpytorch
import numpy as np
import torch
from torch import Tensor

from .. import checks
from ..numerics.picks import Floats
from ..progress import progress
from .analysis import Analysis
from .learned import LearnedMode
from .ledger import Ledger
from .results import Batch, Best, Prediction
from .schedule import even_rounds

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
        choices: Tensor,
        *,
        budget: int,
        batch_size: int | None = None,
        rounds: int | None = None,
        seed: int = 0,
        minimize: bool = False,
        unique: bool = False,
        cat_dims: Sequence[int] = (),
        covar_module: gpytorch.kernels.Kernel | None = None,
        tolerance: float | None = None,
    ) -> None:
        """Set up a campaign.

        Args:
            choices: The ``M x d`` candidates, in any units.
            budget: The number of runs in all, failed ones included.
            batch_size: The runs in each round; the last may have fewer.
            rounds: The number of rounds; 1 is plain MVR. Without this or ``batch_size``, 4.
            seed: Fixes the first round and the order of ties.
            minimize: Look for the smallest value.
            unique: Run no candidate twice.
            cat_dims: The columns of ``choices`` that hold codes of unordered levels.
            covar_module: A kernel on ``choices`` as they are, in place of the default Matérn.
                Copies of it are fitted.
            tolerance: Stop after a round once ``regret_bound`` is at most this.
        """
        choices = checks.points("choices", choices)
        budget, size = checks.count("budget", budget), len(choices)
        if size > MAX_CANDIDATES or budget > MAX_BUDGET:
            raise ValueError(
                f"The limits are {MAX_CANDIDATES:,} candidates and {MAX_BUDGET:,} runs, but there "
                f"are {size:,} and {budget:,}."
            )
        if unique and budget > size:
            raise ValueError(f"unique=True cannot spend a budget of {budget} on {size} candidates.")
        if tolerance is not None and not 0 <= tolerance < np.inf:
            raise ValueError(f"tolerance must be finite and not negative, but is {tolerance}.")
        self._sizes = even_rounds(budget, batch_size, rounds)
        self._sign, self._unique, self._tolerance = -1.0 if minimize else 1.0, unique, tolerance
        # Ties go to the lowest row, so shuffle: the top of a file must not be favoured.
        self._order = np.random.default_rng(checks.count("seed", seed, least=0)).permutation(size)
        self._place = np.argsort(self._order)
        self._shuffled = choices[self._order]
        self._mode = LearnedMode(
            self._shuffled, list(cat_dims), covar_module, len(self._sizes) == 1
        )
        self.ledger = Ledger()

    @property
    def done(self) -> bool:
        """Whether all runs are in, and the budget is spent or ``tolerance`` is met."""
        if len(self.ledger.pending):
            return False
        if self.ledger.round == len(self._sizes):
            return True
        if self._tolerance is None or not len(self.ledger.measured):
            return False
        return self._analysis().regret_bound() <= self._tolerance

    @torch.no_grad()
    def ask(self) -> Batch:
        """Return the outstanding runs, opening the next round if there are none.

        The batch is empty once the campaign is `done`.
        """
        if not len(self.ledger.pending) and not self.done:
            q = self._sizes[self.ledger.round]
            with progress(f"round {self.ledger.round + 1}", q) as bar:
                picks = self._mode.propose(
                    *self._runs(), q, self._allowed(), self._unique, bar.update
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

    def best(self) -> Best:
        """Return the recommendation, from all results so far."""
        analysis = self._analysis()
        at = analysis.leader
        value = self._prediction(analysis, analysis.mean[[at]], analysis.variance[[at]])
        return Best(
            X=self._shuffled[at].clone(),
            index=int(self._order[at]),
            mean=float(value.mean),
            lower=float(value.lower),
            upper=float(value.upper),
            regret_bound=analysis.regret_bound(),
        )

    def survivors(self) -> Tensor:
        """Return the rows of ``choices`` that could still be the best, in ascending order."""
        if not len(self.ledger.measured):
            return self._tensor(np.arange(len(self._order)))
        return self._tensor(np.sort(self._order[self._analysis().survivors()]))

    @torch.no_grad()
    def predict(self, X: Tensor | None = None) -> Prediction:
        """Estimate the true values at points X, or by default at every row of ``choices``."""
        analysis = self._analysis()
        if X is None:
            return self._prediction(
                analysis, analysis.mean[self._place], analysis.variance[self._place]
            )
        X = checks.points("X", X, self._shuffled.shape[1], may_be_empty=True)
        measured = np.unique(self._place[self.ledger.rows[self.ledger.measured]])
        located = self._mode.locate(X.to(self._shuffled.device), measured)
        return self._prediction(analysis, *analysis.surrogate.predict(located))

    def _runs(self) -> tuple[Any, Floats]:
        return self._place[self.ledger.rows], self._sign * self.ledger.values

    @torch.no_grad()
    def _analysis(self) -> Analysis:
        analysis = self._mode.analyse(*self._runs())
        if analysis is None:
            raise RuntimeError("No run has a result yet; call ask and tell first.")
        return analysis

    def _allowed(self) -> Floats:
        """Return a factor on each weight: 0 if ``unique`` bars it, small if it only ever failed."""
        rows = self._place[self.ledger.rows]
        failures = np.bincount(rows[self.ledger.failed], minlength=len(self._order))
        failures[rows[self.ledger.measured]] = 0
        allowed: Floats = 0.01 ** np.minimum(failures**2, 16)
        if self._unique:
            allowed[rows] = 0
        return allowed

    def _prediction(self, analysis: Analysis, mean: Floats, variance: Floats) -> Prediction:
        centre, *ends = (self._sign * part for part in analysis.interval(mean, variance))
        return Prediction(*map(self._tensor, (centre, np.minimum(*ends), np.maximum(*ends))))

    def _tensor(self, array: Any) -> Tensor:
        return torch.tensor(array, device=self._shuffled.device)
