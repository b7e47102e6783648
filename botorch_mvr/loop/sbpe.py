"""Sparse batch pure exploration (Vakili et al., 2022) as an ask-and-tell loop."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from itertools import compress
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from .. import checks
from ..numerics.picks import Floats, Rows
from ..pools import Pool, as_source
from ..progress import progress
from ..runs.outcome import Aims, Outcome
from ..runs.related import Related
from ..runs.results import Results
from ..runs.table import RunTable
from ..space.factors import Range
from ..space.index import OUTSIDE
from ..space.polytope import Constraint
from ..space.rules import Rule
from . import changes, suspects
from .allowance import Allowance
from .answers import Answers, tensor
from .knowledge import Knowledge
from .layout import Layout
from .modes import Mode, Proposal, Request, Verdict
from .plating import Plater
from .results import Batch, Best, Outlook, Passing, Prediction, Standing
from .running import Saver, run_to_the_end
from .schedule import extended
from .setup import Setup
from .suspects import Suspect
from .view import View

if TYPE_CHECKING:
    from botorch.models.model import Model
    from gpytorch.kernels import Kernel
    from torch import Tensor
    from torch.types import Device

    from ..bounds import Assumptions
    from ..goals.outlook import Prospect
    from .planner import Planner

_DESIGNED = 12  # With fewer results, the rest of the first round still fills the space.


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
        vacated: The cancelled runs whose places the next `ask` fills.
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
        model: Callable[..., Model] | None = None,
        target: Outcome | Sequence[Outcome] | None = None,
        descriptors: Mapping[int, Any] | None = None,
        rules: Sequence[str | Rule] = (),
        layout: Layout | None = None,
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
            model: ``model(train_X, train_Y)`` returns a fitted BoTorch model, in place of the
                default one. It gets every run that has a value, in the user's units and sign.
            target: The outcomes, with their goals, limits and ranges. Results then have a column
                for each that is not ``known``, and ``model`` is called for each.
            descriptors: For some of ``cat_dims``, whose codes are 0, 1, ..., a matrix with a row
                of any numbers for each code. The results decide how much they count.
            rules: Conditions that every run meets, over the columns x0, x1, ..., as in
                ``"nonzero(x0, x1, x2) <= 2"``.
            layout: The plate, as `Campaign` sets it up.
        """
        rules = [rules] if isinstance(rules, str) else rules
        box = None if bounds is None else checks.matrix("bounds", bounds).astype(float)
        points = box if choices is None else choices
        columns = as_source(points).shape[1] if rules and points is not None else len(factors or ())
        self.setup = Setup(
            box,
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
            model,
            None if target is None else Aims.of(target, minimize).outcomes,
            [changes.as_rule(rule, columns) for rule in rules],
            layout,
        )
        self.space, self.sizes = self.setup.space(choices), self.setup.sizes()
        self.past: list[Standing] = []
        self.vacated: list[int] = []
        self.errors: dict[int, BaseException] = {}
        # In the modes' terms: rows of the space, and larger is better.
        self._runs = RunTable.empty(len(self.setup.signs))
        self._latest: Verdict | None = None
        if descriptors:
            self.setup.check_knowledge("descriptors")
        self.knowledge = Knowledge.of(descriptors or {}, self.space, self.setup.cat_dims)

    @property
    def knowledge(self) -> Knowledge:
        """The descriptors and related campaigns."""
        return self._knowledge

    @knowledge.setter
    def knowledge(self, knowledge: Knowledge) -> None:
        self._knowledge, self._latest = knowledge, None
        vars(self).pop("_mode", None)

    def __getstate__(self) -> dict[str, Any]:
        """Leave the fitted model out of copies and pickles; it follows from the runs."""
        return {name: v for name, v in vars(self).items() if name != "_mode"} | {"_latest": None}

    @property
    def ledger(self) -> RunTable:
        """The record of all runs so far, with the user's candidate numbers and sign."""
        return self._runs.translated(self.space.order, self.setup.signs)

    @ledger.setter
    def ledger(self, runs: RunTable) -> None:
        self._runs, self._latest = runs.translated(self.space.place, self.setup.signs), None

    @property
    def view(self) -> View:
        """The space and the settings, to be read."""
        return View(self.space, self.setup)

    @cached_property
    def _mode(self) -> Mode:
        return self.setup.mode(self.space, self.knowledge)

    @property
    def choices(self) -> Tensor:
        """The points that candidate numbers refer to: any pool, then others as they came up."""
        return self._tensor(self.space.X[self.space.place])

    @property
    def budget(self) -> int:
        """The number of runs to ask for in all."""
        return sum(self.sizes)

    @property
    def done(self) -> bool:
        """Whether no run is out, and the budget is spent, ``tolerance`` met or nothing left."""
        return not len(self._runs.pending) and not self.runs_left()

    def runs_left(self) -> int:
        """Return the number of new runs that may still be asked for, whatever is pending."""
        allowance, tolerance = self._allowance(), self.setup.tolerance
        left, may_stop = allowance.fitting(sum(allowance.rooms), {}), self.view.proved
        if not left or not self.informed or (tolerance is None and not may_stop):
            return left
        verdict = self._verdict()
        met = verdict.settled or (tolerance is not None and verdict.regret_bound() <= tolerance)
        return 0 if met else left

    def ask(self, n: int | None = None) -> Batch:
        """Return the outstanding runs, opening the next round if there are none.

        With ``n``, return so many new runs now, chosen in view of those that are pending; fewer
        if the budget has no more. The batch is empty once the campaign is `done`.
        """
        ids = self.outstanding() if n is None else self.issue(self.plan(n))
        rows = self._runs.rows[ids]
        return Batch(*map(self._tensor, (ids, self.space.X[rows], self.space.order[rows])))

    def outstanding(self, fixed: Mapping[int, float] | None = None) -> Rows:
        """Do as `ask`, but return only the ids. A new round has some columns ``fixed``."""
        if not len(self._runs.pending) and not self.done:
            self.issue(self._planned(self._runs, self.next_size(), fixed or {}))
        elif self.vacated:
            self.issue(self.plan(min(len(self.vacated), self._allowance().rooms[0]), fixed))
        return self._runs.outstanding

    def plan(self, n: int, fixed: Mapping[int, float] | None = None) -> Proposal:
        """Return up to n runs that `issue` can ask for next. This changes nothing."""
        n = checks.count("n", n, least=0)
        if self.setup.assumptions is not None:
            raise ValueError("With assumptions the proof needs whole rounds; call ask() without n.")
        if not (size := min(n, self.runs_left())):
            return Proposal.without_forecasts(np.empty(0, np.intp))
        return self._planned(self._runs, self._allowance().fitting(size, fixed or {}), fixed or {})

    def issue(self, proposal: Proposal) -> Rows:
        """Ask for planned runs, and return their ids. They fill the rounds in turn."""
        runs, rooms = self._runs, self._allowance().rooms
        asked, places = proposal.asked, proposal.places
        spent = (asked.cumsum() - 1).clip(0)
        rounds = runs.round + np.cumsum(rooms).searchsorted(spent, "right")
        if rounds.max(initial=0) > runs.round:
            self.past = self.standings()
            if asked.sum() == rooms[1] and proposal.forecasts is not None:
                chance = self._prospect(proposal).chance(0.0)
                self.past[-1] = replace(self.past[-1], chance=chance)
        rows, self.vacated = self._rows_of(proposal), self.vacated[asked.sum() :]
        self._runs = runs.appended(
            rows, rounds, asked, proposal.forecasts, (0, 0) if places is None else places.T
        )
        return np.arange(len(runs.rows), len(self._runs.rows))

    def _prospect(self, planned: Proposal) -> Prospect:
        planned = planned[planned.asked]
        return self._verdict().prospect(planned.rows, planned.points if self.space.region else None)

    def next_size(self) -> int:
        """Return the number of runs that `ask` would open next."""
        allowance = self._allowance()
        return allowance.fitting(next(filter(None, allowance.rooms)), {})

    def _allowance(self, runs: RunTable | None = None) -> Allowance:
        return Allowance(self.setup, self.space, self.sizes, runs or self._runs)

    def redraw(self, ids: Rows, fixed: Mapping[int, float]) -> None:
        """Choose pending runs anew, which nobody has started, with these columns fixed."""
        if self.setup.assumptions is not None:
            raise ValueError("With assumptions a round's design is fixed by the proof.")
        runs = self._runs
        others = runs[np.setdiff1d(np.arange(len(runs.rows)), ids)]
        new = self._propose(others, len(ids), fixed)
        self._runs = runs.changed(
            ids,
            rows=self._rows_of(new),
            forecasts=np.nan if new.forecasts is None else new.forecasts,
        )

    def _planned(self, runs: RunTable, q: int, fixed: Mapping[int, float]) -> Proposal:
        """Return q runs, on plates if there are such."""
        if (layout := self.setup.layout) is None:
            return self._propose(runs, q, fixed)
        plater = Plater(
            layout, self._allowance(runs), cast("Planner", self._mode), self._guide(runs)
        )
        return plater.planned(q, np.array(self.vacated, np.intp))

    def _guide(self, runs: RunTable) -> Verdict | None:
        """Return the verdict to choose by; none while the first round still fills the space."""
        first = self._allowance(runs).next_round == 1
        designing = first and runs.asked.any() and len(runs.measured) < _DESIGNED
        return self._verdict() if self.informed and not designing else None

    def _propose(self, runs: RunTable, q: int, fixed: Mapping[int, float]) -> Proposal:
        if fixed and self.setup.assumptions is not None:
            raise ValueError(
                "With assumptions the design is fixed by the proof, so no column can be."
            )
        allowance = self._allowance(runs)
        allowed, unique, number = allowance.weights(fixed), allowance.unique, allowance.next_round
        if allowance.fitting(q, fixed) < max(q, 1):
            raise ValueError("Too few candidates have the fixed values.")
        with progress(f"round {number}", q) as bar:
            request = Request(q, allowed, unique, allowance.later, fixed, bar.update)
            proposal = self._mode.propose(runs, self._guide(runs), request)
        if not len(proposal):
            raise ValueError("No point was found that has not been run, and none may be repeated.")
        return proposal

    def _rows_of(self, proposal: Proposal) -> Rows:
        if proposal.points is None:
            return proposal.rows
        rows, known = proposal.rows.copy(), len(self.space.X)
        new = ~proposal.asked | (self.space.region is not None)
        rows[new] = self.space.enter(proposal.points[new]) if new.any() else rows[new]
        if self.space.region or len(self.space.X) > known:
            self._latest = None  # There are more numbered points now.
        return rows

    def tell(self, ids: Any, Y: Any, Yvar: Any = None, *, correct: bool = False) -> None:
        """Record results: any part of the outstanding runs, in any order. All are taken, or none.

        Args:
            ids: Run ids from `ask`. Telling the same result again is harmless.
            Y: A value for each, shaped ``(n,)`` or ``(n, 1)``. NaN marks a failed run, which uses
                up budget and is not imputed. A reading may be a limit, as in ``"<0.1"``, ``">99"``
                or ``"n.d."``. With t outcomes it is ``(n, t)``; NaN beside a value can
                be told later.
            Yvar: The variance of each one's noise, or one for all; NaN where it is unknown.
            correct: Replace results that were told before.
        """
        runs = self.ledger
        if (told := runs.recorded(ids, Y, Yvar, correct=correct)) is not runs:
            self.setup.check_censoring(told.censoring)
            self.ledger = told

    def move(self, ids: Any, X: Any) -> None:
        """Record that these runs were made at other points than they asked for.

        Their forecasts no longer count, and with ``assumptions`` they stay out of the proof.
        """
        runs, space = self._runs, self.space
        ids, X = runs.known_ids(ids), checks.matrix("X", X, space.X.shape[1])
        if len(X) != len(ids):
            raise ValueError(f"There are {len(ids)} run ids but {len(X)} points in X.")
        moves = (*runs.moves, *zip(ids.tolist(), space.order[runs.rows[ids]].tolist(), strict=True))
        skipped = runs.skipped[ids] | (self.setup.assumptions is not None)
        runs = runs.changed(
            ids, rows=space.enter(space.snapped(X)), forecasts=np.nan, skipped=skipped
        )
        self._runs, self._latest = replace(runs, moves=moves), None

    def close_round(self, ids: Any = None) -> None:
        """Stop waiting for all runs, or some. They use up budget, and can still be told later."""
        lost = self._runs.pending
        lost = lost if ids is None else np.intersect1d(lost, self._runs.known_ids(ids))
        if len(lost):
            self._runs, self._latest = self._runs.changed(lost, skipped=True), None

    def add(self, X: Any, Y: Any, Yvar: Any = None, *, index: Rows | None = None) -> Rows:
        """Record runs that were not asked for, at any time, and return their ids.

        They use no budget. Points outside the space inform the model, but are never proposed or
        recommended. ``Y`` and ``Yvar`` are as in `tell`. Where ``choices`` has equal rows,
        ``index`` says which one each point is.
        """
        X = checks.matrix("X", X, self.space.X.shape[1], may_be_empty=True)
        self.setup.check_censoring(
            Results.of(np.arange(len(X)), Y, Yvar, "points", self._runs.outcomes).censoring
        )
        ids, rows = (
            len(self._runs.rows) + np.arange(len(X)),
            self.space.enter(self.space.snapped(X), index),
        )
        self._runs = self._runs.appended(rows, self._runs.round, False)
        self.tell(ids, Y, Yvar)
        return ids

    def learn_from(self, X: Any, Y: Any, *, name: str = "related") -> None:
        """Take a related campaign's results, on any scale, as a guide. They are not runs.

        ``Y`` is as in `tell`. The results here decide how much it counts; see `related_weights`.
        """
        self.setup.check_knowledge("learn_from")
        X = checks.matrix("X", X, self.space.X.shape[1]).astype(float)
        results = Results.of(np.arange(len(X)), Y, None, "points", self._runs.outcomes)
        self.knowledge = self.knowledge.learning([Related(name, X, results.values)])

    def related_weights(self, outcome: int = 0) -> dict[str, float]:
        """Return how much each related campaign counts, once this one has results.

        A weight is the standard deviations that an estimate here rises by, for one there.
        """
        if not self.knowledge.related or not len(self._runs.outcome(outcome).measured):
            return {}
        return cast("Planner", self._mode).weights(self._runs, outcome)

    def exclude(self, index: Any = (), *, where: str | Rule | None = None) -> Rows:
        """Propose and recommend no more these candidates, or any that meets a rule.

        Their results stay in use. Returns the ids of the pending runs that this touches.
        """
        runs, self._latest = self._runs, None
        changes.exclude(self.space, index, where, runs.round, self.view.proved)
        return runs.pending[~self.space.open[runs.rows[runs.pending]]]

    def include(self, index: Any = (), *, where: str | Rule | None = None) -> None:
        """Undo an `exclude` with the same arguments."""
        self._refuse_if_proved("An exclusion cannot be undone")
        changes.include(self.space, index, where)
        self._latest = None

    def cancel(self, ids: Any) -> None:
        """Call off runs that were never made: the budget comes back, and `ask` fills in."""
        self._refuse_if_proved("A run cannot be cancelled")
        runs, ids = self._runs, np.unique(self._runs.known_ids(ids))
        self._runs, self.sizes = changes.cancelled(runs, self.sizes, ids)
        self.vacated, self._latest = [*self.vacated, *ids[runs.asked[ids]].tolist()], None

    def _refuse_if_proved(self, what: str) -> None:
        if self.view.proved:
            raise ValueError(f"{what} under assumptions, as the proof rests on whole rounds.")

    def as_campaign(self, copies: Rows) -> None:
        """Set a new loop up for a lab: round numbers in a region, and no ``copies`` of a row."""
        self.space.closed[self.space.place[copies]] = OUTSIDE
        if self.space.region:
            self.space.region.dispense(self.budget)

    def raise_budget(self, budget: int) -> None:
        """Go on to this many runs in all, also after the campaign has spent its budget."""
        more = checks.count("budget", budget, least=self.budget) - self.budget
        self.setup.check_budget(budget, self.space)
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
        workers: int | None = None,
    ) -> Best:
        """Ask and tell until `done`, and return `best`.

        Args:
            objective: Maps ``q x d`` points to q values, or ``q x t`` for t outcomes.
            executor: Evaluate each run apart, as ``1 x d`` points, on this ``concurrent.futures``
                executor or `RayExecutor`. A run that raises has failed; see ``errors``.
            save: A `Checkpoint` to go on from, and to write results to as they arrive.
            workers: Keep so many runs going on ``executor``, and never wait for a round to end.
        """
        run_to_the_end(self, objective, executor, save, workers)
        return self.best()

    def best(self, *, measured: bool = False) -> Best:
        """Return the recommendation so far; with ``measured``, a candidate that has a result."""
        answers, runs = self._answers(), self._runs
        seen = np.unique(runs.rows[runs.measured])
        if measured and self.space.open[seen].any() and self.setup.aims.plain:
            answers = replace(answers, verdict=answers.verdict.among(seen[self.space.open[seen]]))
        return answers.best()

    def front(self) -> tuple[Tensor, Prediction]:
        """Return the measured rows that meet the limits and no other beats, and their estimates."""
        answers, order = self._answers(), self.space.order
        rows = answers.verdict.front()
        rows = rows[rows < len(order)]
        return self._tensor(order[rows]), answers.at_rows(rows)

    def passing(self) -> Passing:
        """Return every candidate that probably meets the limits; of a region, a dense sample."""
        if not self.setup.aims.limited:
            raise ValueError("passing needs an Outcome with at_least or at_most.")
        answers, order = self._answers(), self.space.order
        rows = answers.several.passing()
        index = np.where(rows < len(order), order[rows.clip(max=len(order) - 1)], -1)
        ordered = np.lexsort([index, index < 0])
        X, numbers = (self._tensor(part[ordered]) for part in (answers.verdict.X[rows], index))
        return Passing(X, numbers, answers.at_rows(rows[ordered]))

    def outlook(self, by: float = 0.0) -> Outlook:
        """Return what one more round would bring; after the end, one as large as the largest."""
        self._verdict()
        if not 0 <= by < np.inf:
            raise ValueError(f"by must be finite and not negative, but is {by}.")
        runs = self._runs
        planned = Proposal.without_forecasts(runs.rows[runs.pending])
        if not len(planned) and not self.view.proved:
            allowance = self._allowance()
            size = allowance.fitting(next(filter(None, allowance.rooms), max(self.sizes)), {})
            if not size:
                return Outlook(0.0, 0.0, by, 0)
            planned = self._planned(runs, size, {})
        prospect = self._prospect(planned)
        return Outlook(prospect.chance(by), prospect.gain, by, int(planned.asked.sum()))

    def suspects(self, ids: Any = None) -> list[Suspect]:
        """Return the readings that look wrong.

        With ``ids``, only those runs, and no model is fitted unless one of them stands out.
        """
        found, wanted = (
            list[Suspect](),
            self._runs.measured if ids is None else self._runs.known_ids(ids),
        )
        for place, outcome in enumerate(self.setup.aims.measured):
            runs = self._runs.outcome(place)
            if len(runs.measured) if ids is None else suspects.stand_out(runs, wanted, outcome):
                found += suspects.suspects(runs, self._mode.inspect(self._runs, place), outcome)
        return list(compress(found, np.isin([each.run_id for each in found], wanted)))

    def plate_offsets(self, outcome: int = 0) -> dict[int, float]:
        """Return by how much each round read too high, if they differ; added runs are round 0."""
        if not len((runs := self._runs.outcome(outcome)).measured):
            return {}
        found = self._mode.inspect(self._runs, outcome)
        return suspects.plate_shifts(runs, found, self.setup.signs[outcome])

    def standings(self) -> list[Standing]:
        """Return how things stood before each round was opened, and how they stand now."""
        measured = int(np.count_nonzero(~np.isnan(self._runs.values)))
        mended = len(self._runs.corrections + self._runs.moves)
        last = (self.past[-1].measured, self.past[-1].corrections) if self.past else None
        if not self.informed or (measured, mended) == last:
            return list(self.past)
        best = self.best()
        numbers = best.mean, best.lower, best.upper, best.regret_bound, self.surviving()
        return [*self.past, Standing(self._runs.round, measured, *numbers, mended, best.index)]

    def survivors(self) -> Tensor:
        """Return the rows of ``choices`` that could still be the best, in ascending order."""
        return self._tensor(np.sort(self.space.order[np.flatnonzero(self._alive())]))

    def surviving(self) -> int:
        """Return the number of `survivors`."""
        return int(np.count_nonzero(self._alive()))

    def _alive(self) -> np.ndarray:
        alive = self._verdict().survivors() if self.informed else self.space.open
        return alive[: len(self.space.order)]

    def top(self, k: int) -> tuple[Tensor, Prediction]:
        """Return the k rows of ``choices`` with the best estimates, measured or not, and those."""
        answers, space = self._answers(), self.space
        rows = answers.verdict.leading(checks.count("k", k), space.open)
        return self._tensor(space.order[rows]), answers.at_rows(rows)

    def predict(self, X: Tensor | Floats | None = None) -> Prediction:
        """Estimate the true values at points X, or by default at every row of ``choices``."""
        if X is None:
            return self._answers().at_rows(self.space.place)
        points = checks.matrix("X", X, self.space.X.shape[1], may_be_empty=True)
        return self._answers().at_points(points)

    @property
    def informed(self) -> bool:
        """Whether some outcome with a goal or a limit has a result."""
        matter = [outcome.matters for outcome in self.setup.aims.measured]
        return not np.isnan(self._runs.values.reshape(-1, len(matter))[:, matter]).all()

    def _verdict(self) -> Verdict:
        if not self.informed:
            raise RuntimeError("No run has a result yet; call ask and tell first.")
        self._latest = self._latest or self._mode.analyse(self._runs)
        return self._latest

    def _answers(self) -> Answers:
        return Answers(self.setup, self.space, self._verdict())

    def _tensor(self, array: Any) -> Tensor:
        return tensor(array, self.setup.device)
