"""Sparse batch pure exploration (Vakili et al., 2022) as an ask-and-tell loop."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import checks
from ..numerics.picks import Floats, Rows
from ..pools import Pool
from ..progress import progress
from .ledger import Ledger, results
from .modes import Estimates, Mode, Request, Verdict
from .results import Batch, Best, Prediction, Standing
from .running import Saver, run_to_the_end
from .schedule import extended
from .setup import Setup
from .spaces.factors import Range
from .spaces.polytope import Constraint

if TYPE_CHECKING:
    from gpytorch.kernels import Kernel
    from torch import Tensor
    from torch.types import Device

    from ..bounds import Assumptions


class SBPE:
    """Find the best of many candidates from noisy measurements, in a few large rounds.

    Example:
        >>> loop = SBPE(choices, budget=384, batch_size=96, seed=0)
        >>> while not loop.done:
        ...     batch = loop.ask()
        ...     loop.tell(batch.ids, measure(batch.X))
        >>> loop.best().X

    Attributes:
        errors: What the objective raised in `run`, by run id.
    """

    def __init__(
        self,
        choices: Pool | None = None,
        *,
        bounds: Tensor | None = None,
        factors: Sequence[Range | Sequence[float]] | None = None,
        inequality_constraints: Sequence[Constraint] | None = None,
        equality_constraints: Sequence[Constraint] | None = None,
        budget: int,
        batch_size: int | None = None,
        rounds: int | None = None,
        seed: int = 0,
        minimize: bool = False,
        unique: bool = False,
        cat_dims: Sequence[int] = (),
        covar_module: Kernel | None = None,
        tolerance: float | None = None,
        assumptions: Assumptions | None = None,
        top_k: int = 1,
        device: Device = None,
    ) -> None:
        """Set up a campaign on one of ``choices``, ``bounds`` and ``factors``.

        Args:
            choices: The ``M x d`` candidates, in any units and in any form that `select_batch`
                takes.
            bounds: A ``2 x d`` box.
            factors: For each column a `Range`, or a list of its levels.
            inequality_constraints: As in BoTorch, tuples (indices, coefficients, rhs) that stand
                for ``sum(X[indices] * coefficients) >= rhs``.
            equality_constraints: The same with ``==``.
            budget: The number of runs to ask for in all, failed ones included.
            batch_size: The runs in each round; the last may have fewer.
            rounds: The number of rounds; 1 is plain MVR. Without this or ``batch_size``
                there are 4. With ``assumptions`` and no ``batch_size``, rounds grow in size.
            seed: Fixes every random choice.
            minimize: Look for the smallest value.
            unique: Run no candidate twice.
            cat_dims: The columns that hold codes of unordered levels.
            covar_module: A kernel on the columns as they are, in place of the default one.
                Copies of it are fitted.
            tolerance: Stop after a round once ``regret_bound`` is at most this.
            assumptions: Run S-BPE as published, with a proof behind ``regret_bound``. By default
                the kernel is learned, and the bound rests on how its forecasts fare.
            top_k: Look for this many of the best candidates, as a screen does.
            device: Where to compute; by default where ``choices`` or ``bounds`` are.
        """
        self.setup = Setup(
            None if bounds is None else checks.matrix("bounds", bounds).astype(float),
            deepcopy(factors),
            deepcopy(inequality_constraints or ()),
            deepcopy(equality_constraints or ()),
            budget,
            batch_size,
            rounds,
            seed,
            minimize,
            unique,
            list(cat_dims),
            covar_module,
            tolerance,
            assumptions,
            top_k,
            device or getattr(bounds if choices is None else choices, "device", "cpu"),
        )
        self.catalogue, self.sizes = self.setup.catalogue(choices), self.setup.sizes()
        self.past: list[Standing] = []
        self.errors: dict[int, BaseException] = {}
        self._runs = Ledger()  # In the modes' terms: rows of the catalogue, and larger is better.
        self._latest: Verdict | None = None

    @property
    def ledger(self) -> Ledger:
        """The record of all runs, with the user's candidate numbers and sign; to be read only."""
        runs = self._runs
        return replace(
            runs, rows=self.catalogue.order[runs.rows], values=self.setup.sign * runs.values
        )

    @ledger.setter
    def ledger(self, runs: Ledger) -> None:
        rows, values = self.catalogue.place[runs.rows], self.setup.sign * runs.values
        self._runs, self._latest = replace(runs, rows=rows, values=values), None

    @cached_property
    def _mode(self) -> Mode:
        return self.setup.mode(self.catalogue)

    @property
    def choices(self) -> Tensor:
        """The points that candidate numbers refer to: any pool, then others as they came up."""
        return self._tensor(self.catalogue.X[self.catalogue.place])

    @property
    def budget(self) -> int:
        """The number of runs to ask for in all."""
        return sum(self.sizes)

    @property
    def done(self) -> bool:
        """Whether no run is out, and the budget is spent, ``tolerance`` met or nothing left."""
        if len(self._runs.pending):
            return False
        exhausted = self.catalogue.region is None and not self._allowed(self._runs).any()
        if exhausted or self._runs.round == len(self.sizes):
            return True
        tolerance = self.setup.tolerance
        if not len(self._runs.measured) or (tolerance is None and self.setup.assumptions is None):
            return False
        verdict = self._verdict()
        return verdict.settled or (tolerance is not None and verdict.regret_bound() <= tolerance)

    def ask(self) -> Batch:
        """Return the outstanding runs, opening the next round if there are none.

        The batch is empty once the campaign is `done`.
        """
        ids = self.outstanding()
        rows = self._runs.rows[ids]
        return Batch(*map(self._tensor, (ids, self.catalogue.X[rows], self.catalogue.order[rows])))

    def outstanding(self, fixed: Mapping[int, float] | None = None) -> Rows:
        """Do as `ask`, but return only the ids. A new round has some columns ``fixed``."""
        runs = self._runs
        if not len(runs.pending) and not self.done:
            past = self.standings()
            rows, forecasts = self._propose(runs, self.next_size(), runs.round + 1, fixed or {})
            runs.append(rows, asked=True, forecasts=forecasts)
            self.past = past
        return runs.pending

    def next_size(self) -> int:
        """Return the number of runs in the round that would open next."""
        size = self.sizes[self._runs.round]
        if self.setup.unique and self.catalogue.region is None:
            return min(size, int(np.count_nonzero(self._allowed(self._runs))))
        return size

    def redraw(self, ids: Rows, fixed: Mapping[int, float]) -> None:
        """Choose pending runs anew, which nobody has started, with these columns fixed."""
        if self.setup.assumptions is not None:
            raise ValueError("With assumptions a round's design is fixed by the proof.")
        runs = self._runs
        others = runs[np.setdiff1d(np.arange(len(runs.rows)), ids)]
        runs.rows[ids], forecasts = self._propose(others, len(ids), runs.round, fixed)
        runs.forecasts[ids] = np.nan if forecasts is None else forecasts

    def _propose(
        self, runs: Ledger, q: int, number: int, fixed: Mapping[int, float]
    ) -> tuple[Rows, Floats | None]:
        if fixed and self.setup.assumptions is not None:
            raise ValueError(
                "With assumptions the design is fixed by the proof, so no column can be."
            )
        allowed = self._allowed(runs)
        allowed *= self.catalogue.matching(fixed)
        needed = q if self.setup.unique else 1
        if self.catalogue.region is None and np.count_nonzero(allowed) < needed:
            raise ValueError("Too few candidates have the fixed values.")
        with progress(f"round {number}", q) as bar:
            later = len(self.sizes) - number
            verdict = self._verdict() if len(runs.measured) else None
            request = Request(q, allowed, self.setup.unique, later, fixed, bar.update)
            proposal = self._mode.propose(runs, verdict, request)
        if not len(proposal[0]):
            raise ValueError("No point was found that has not been run, and unique=True.")
        if self.catalogue.region:  # It now has more points.
            self._latest = None
        return proposal

    def tell(self, ids: Any, Y: Any, Yvar: Any = None, *, correct: bool = False) -> None:
        """Record results: any part of the outstanding runs, in any order. All are taken, or none.

        Args:
            ids: Run ids from `ask`. Telling the same result again is harmless.
            Y: A value for each, shaped ``(n,)`` or ``(n, 1)``. NaN marks a failed run, which uses
                up budget and is not imputed.
            Yvar: The variance of each one's noise, or one for all; NaN where it is unknown.
            correct: Replace results that were told before.
        """
        runs = self.ledger
        if runs.record(ids, Y, Yvar, correct=correct):
            self.ledger = runs

    def move(self, ids: Any, X: Any) -> None:
        """Record that these runs were made at other points than they asked for.

        Their forecasts no longer count, and with ``assumptions`` they stay out of the proof.
        """
        runs, catalogue = self._runs, self.catalogue
        ids, X = runs.known_ids(ids), checks.matrix("X", X, catalogue.X.shape[1])
        if len(X) != len(ids):
            raise ValueError(f"There are {len(ids)} run ids but {len(X)} points in X.")
        runs.rows[ids], runs.forecasts[ids] = catalogue.enter(catalogue.snapped(X)), np.nan
        runs.skipped[ids] |= self.setup.assumptions is not None
        self._latest = None

    def close_round(self, ids: Any = None) -> None:
        """Stop waiting for all runs, or some. They use up budget, and can still be told later."""
        lost = self._runs.pending
        lost = lost if ids is None else np.intersect1d(lost, self._runs.known_ids(ids))
        if len(lost):
            self._runs.skipped[lost], self._latest = True, None

    def add(self, X: Any, Y: Any, Yvar: Any = None, *, index: Rows | None = None) -> Rows:
        """Record runs that were not asked for, at any time, and return their ids.

        They use no budget. Points outside the space inform the model, but are never proposed or
        recommended. ``Y`` and ``Yvar`` are as in `tell`. Where ``choices`` has equal rows,
        ``index`` says which one each point is.
        """
        X = checks.matrix("X", X, self.catalogue.X.shape[1], may_be_empty=True)
        results(np.arange(len(X)), Y, Yvar, "points")
        ids = self._runs.append(self.catalogue.enter(self.catalogue.snapped(X), index), asked=False)
        self.tell(ids, Y, Yvar)
        return ids

    def exclude(self, index: Any) -> None:
        """Never propose or recommend these candidates again. Their results stay in use."""
        numbers, catalogue = checks.positions("index", index), self.catalogue
        unknown = numbers[~checks.in_range(numbers, len(catalogue.X))]
        if len(unknown):
            raise ValueError(
                f"There is no candidate {unknown[0]:.15g}; numbers are below {len(catalogue.X)}."
            )
        rows = np.unique(catalogue.place[numbers.astype(np.intp)])
        rows = rows[catalogue.open[rows]]
        if catalogue.region is None and len(rows) == catalogue.open.sum():
            raise ValueError("That would exclude every candidate.")
        catalogue.closed[rows], self._latest = self._runs.round, None

    def raise_budget(self, budget: int) -> None:
        """Go on to this many runs in all, also after the campaign has spent its budget."""
        more = checks.count("budget", budget, least=self.budget) - self.budget
        self.setup.check_budget(budget, self.catalogue)
        if more:
            sizes = extended(self.sizes, self._runs.round, more, self.setup.batch_size)
            self.setup.check_rounds(len(sizes))
            self.sizes = sizes

    def run(
        self,
        objective: Callable[[Tensor], Any],
        *,
        executor: Executor | None = None,
        save: Saver | None = None,
    ) -> Best:
        """Ask and tell until `done`, and return `best`.

        Args:
            objective: Maps ``q x d`` points to q values.
            executor: Evaluate each run apart, as ``1 x d`` points, on this ``concurrent.futures``
                executor or `RayExecutor`. A run that raises has failed; see ``errors``.
            save: A `Checkpoint` to go on from, and to write results to as they arrive.
        """
        run_to_the_end(self, objective, executor, save)
        return self.best()

    def best(self, *, measured: bool = False) -> Best:
        """Return the recommendation so far; with ``measured``, a candidate that has a result."""
        verdict, order, runs = self._verdict(), self.catalogue.order, self._runs
        seen = np.unique(runs.rows[runs.measured])
        if measured and self.catalogue.open[seen].any():
            verdict = verdict.among(seen[self.catalogue.open[seen]])
        value = self._prediction(verdict.at_rows(np.array([verdict.leader])))
        return Best(
            X=self._tensor(verdict.X[np.array([verdict.leader])][0]),
            index=int(order[verdict.leader]) if verdict.leader < len(order) else None,
            mean=float(value.mean),
            lower=float(value.lower),
            upper=float(value.upper),
            regret_bound=verdict.regret_bound(),
            basis=verdict.basis,
            note=verdict.note,
        )

    def standings(self) -> list[Standing]:
        """Return how things stood before each round was opened, and how they stand now."""
        measured = len(self._runs.measured)
        if measured == (self.past[-1].measured if self.past else 0):
            return list(self.past)
        best = self.best()
        numbers = best.mean, best.lower, best.upper, best.regret_bound, len(self.survivors())
        return [*self.past, Standing(self._runs.round, measured, *numbers)]

    def survivors(self) -> Tensor:
        """Return the rows of ``choices`` that could still be the best, in ascending order."""
        order = self.catalogue.order
        rows = (
            self._verdict().survivors()
            if len(self._runs.measured)
            else np.flatnonzero(self.catalogue.open)
        )
        return self._tensor(np.sort(order[rows[rows < len(order)]]))

    def top(self, k: int) -> tuple[Tensor, Prediction]:
        """Return the k rows of ``choices`` with the best estimates, measured or not, and those."""
        verdict, catalogue = self._verdict(), self.catalogue
        rows = verdict.leading(checks.count("k", k), catalogue.open)
        return self._tensor(catalogue.order[rows]), self._prediction(verdict.at_rows(rows))

    def predict(self, X: Tensor | Floats | None = None) -> Prediction:
        """Estimate the true values at points X, or by default at every row of ``choices``."""
        if X is None:
            return self._prediction(self._verdict().at_rows(self.catalogue.place))
        points = checks.matrix("X", X, self.catalogue.X.shape[1], may_be_empty=True)
        return self._prediction(self._verdict().at_points(points))

    def _verdict(self) -> Verdict:
        if not len(self._runs.measured):
            raise RuntimeError("No run has a result yet; call ask and tell first.")
        self._latest = self._latest or self._mode.analyse(self._runs)
        return self._latest

    def _allowed(self, runs: Ledger) -> Floats:
        """Return a factor on each weight: 0 if a row is barred, small if it only ever failed."""
        allowed: Floats = self.catalogue.open.astype(float)
        rows, failures = np.unique(runs.rows[runs.failed], return_counts=True)
        failures[np.isin(rows, runs.rows[runs.measured])] = 0
        allowed[rows] *= 0.01 ** np.minimum(failures**2, 16)
        if self.setup.unique:
            allowed[runs.rows] = 0
        return allowed

    def _prediction(self, estimates: Estimates) -> Prediction:
        centre, *ends = (self.setup.sign * part for part in estimates)
        return Prediction(*map(self._tensor, (centre, np.minimum(*ends), np.maximum(*ends))))

    def _tensor(self, array: Any) -> Tensor:
        import torch  # Recording results needs no tensors, and should not wait for this import.

        return torch.tensor(array, device=self.setup.device)
