"""The S-BPE loop with DataFrames in and out."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..loop import SBPE, Best, Outlook, Prediction, Suspect, state
from ..numerics.picks import Rows
from ..pools import Pool
from ..pools.disk import on_disk
from ..pools.sources import Source
from ..runs.outcome import Aims, Outcome
from . import frames, relating, store
from .conditions import ChangedConditionsError, changed_cells, conditions_as_run
from .describing import Described
from .encoding import Encoding
from .frames import beside
from .importance import importance
from .listing import InTable, OnDisk
from .outcomes import Noise, news, one_column, results_in

if TYPE_CHECKING:
    from botorch.models.model import Model
    from gpytorch.kernels import Kernel

    from ..bounds import Assumptions

_OWN_COLUMNS = ("run_id", "candidate")

NamedConstraint = tuple[Sequence[Hashable], Sequence[float], float]


@dataclass(frozen=True)
class BestRow(Best):
    """The recommendation, with its ``row`` of the candidate table."""

    row: pd.Series


@dataclass(frozen=True)
class TellSummary:
    """How many rows of a plate were new results, new failures, corrections, old news or empty.

    Attributes:
        moved: The rows that were recorded under other conditions than they asked for.
        suspects: The plate's readings that look wrong.
    """

    measured: int
    failed: int
    corrected: int
    known: int
    empty: int
    moved: int = 0
    suspects: tuple[Suspect, ...] = ()


class Campaign:
    """Find the best row of a table from noisy measurements, a plate at a time.

    Example:
        >>> campaign = Campaign(conditions, target="yield", budget=384, batch_size=96, seed=0)
        >>> plate = campaign.ask()
        >>> plate["yield"] = measure(plate)
        >>> campaign.tell(plate)
        >>> campaign.best().row

    Attributes:
        outcomes: Each `Outcome`.
        target: The name of the outcome; of several, the first with a goal that is measured.
        loop: The `SBPE` that does the work.
        encoding: How rows become its points.
        units: The unit of each column whose numbers came with one in a file.
    """

    def __init__(
        self,
        candidates: pd.DataFrame | Mapping[Any, Any] | Pool,
        target: str | Outcome | Sequence[Outcome],
        *,
        budget: int,
        batch_size: int | None = None,
        rounds: int | None = None,
        seed: int = 0,
        minimize: bool = False,
        unique: bool = False,
        labels: Sequence[Hashable] = (),
        inequality_constraints: Sequence[NamedConstraint] = (),
        equality_constraints: Sequence[NamedConstraint] = (),
        covar_module: Kernel | None = None,
        tolerance: float | None = None,
        assumptions: Assumptions | None = None,
        top_k: int = 1,
        model: Callable[..., Model] | None = None,
        descriptors: Mapping[Any, Any] | None = None,
    ) -> None:
        """Set up a campaign. Most keyword arguments are those of `SBPE`.

        Args:
            candidates: A row for each thing that can be run. Numeric columns are quantities;
                text, boolean and categorical ones are unordered levels. Or a dict that gives
                each factor a list of levels or a `Range`; all combinations are then candidates.
                Or a pool on disk, as `select_batch` takes it.
            target: The outcome's name, or an `Outcome`, or a list of those. The table's column of
                one that is measured is ignored.
            budget: The number of runs in all, failed ones included.
            batch_size: The runs in each plate.
            rounds: The number of plates.
            seed: Fixes every random choice.
            minimize: Look for the smallest outcome.
            unique: Run no candidate twice.
            labels: Columns of the table, such as IDs, that appear on plates but are no factors.
            inequality_constraints: With factors, tuples (names, coefficients, rhs) that stand for
                ``sum(coefficients * values) >= rhs``.
            equality_constraints: The same with ``==``.
            covar_module: A kernel on the factors, with levels coded 0, 1, ... in order of
                appearance.
            tolerance: Stop after a plate once ``regret_bound`` is at most this.
            assumptions: Prove the bound from these. Their kernel sees the columns as
                ``covar_module`` would.
            top_k: Look for this many of the best candidates, as a screen does.
            model: A function that fits a BoTorch model, which sees the columns as ``covar_module``
                would. It is not saved, so give it to `load` again.
            descriptors: For some factors with levels: a table with a row for each level, of any
                numbers or of SMILES; ``"smiles"`` or ``"amino_acids"`` if the levels are those,
                which is also recognised; or None for no description.
        """
        aims = Aims.of(target, minimize)
        self._name(aims.outcomes)
        self.units: dict[Hashable, str] = {}
        self._listing = _listing(candidates, self.measured, list(labels))
        table, factors = self._listing.table, None
        names = pd.Index([*_OWN_COLUMNS, *table.columns, *self.measured])
        if names.has_duplicates:
            raise ValueError(
                f"A plate would have the column {names[names.duplicated()][0]!r} twice; rename it."
            )
        for name in labels:
            if name not in table.columns or not len(self._listing):
                raise ValueError(f"labels names {name!r}, which is no column of a table.")
        if isinstance(candidates, Mapping):
            self.encoding, factors = Encoding.of_factors(candidates)
        elif isinstance(self._listing, OnDisk):
            self.encoding = Encoding(list(self._listing.pool.names), {}, [])
        elif table.drop(columns=list(labels)).empty:
            raise ValueError(
                "candidates is empty; it needs a row, and a factor besides the target."
            )
        else:
            self.encoding = Encoding.of_table(table.drop(columns=list(labels)))
        default = covar_module is None and model is None and assumptions is None
        described = Described.of(self.encoding, descriptors or {}, table, default)
        self._kinds, bare = described.kinds, aims.plain and aims.lead.range is None
        self._start(
            factors=factors,
            inequality_constraints=list(map(self._by_position, inequality_constraints)),
            equality_constraints=list(map(self._by_position, equality_constraints)),
            budget=budget,
            batch_size=batch_size,
            rounds=rounds,
            seed=seed,
            minimize=bare and aims.lead.sign < 0,
            target=None if bare else list(map(self._by_number, aims.outcomes)),
            unique=unique,
            cat_dims=self.encoding.cat_dims,
            covar_module=covar_module,
            tolerance=tolerance,
            assumptions=assumptions,
            top_k=top_k,
            model=model,
        )
        if described.descriptors:
            self.loop.setup.check_knowledge("descriptors")
        self._adopt(described)

    def _knowing(self, encoding: Encoding) -> Described:
        """Return the descriptors with those of an encoding's new levels. This changes nothing."""
        known = dict(self.loop.knowledge.descriptors)
        return Described(self.encoding, known, self._kinds).knowing(encoding)

    def _adopt(self, described: Described) -> None:
        if described.descriptors and (
            described.encoding != self.encoding or not self.loop.knowledge.descriptors
        ):
            self.loop.knowledge = replace(self.loop.knowledge, descriptors=described.descriptors)
        self.encoding = described.encoding

    @property
    def described(self) -> dict[Hashable, str]:
        """The factors that have descriptors, each with "table", "smiles" or "amino_acids"."""
        return {self.encoding.columns[column]: kind for column, kind, _ in self._kinds}

    def _name(self, outcomes: Sequence[Outcome]) -> None:
        aims = Aims(tuple(outcomes))
        self.outcomes, self.measured = list(outcomes), [each.name for each in aims.measured]
        self.target = self.measured[aims.shown]

    def _by_number(self, outcome: Outcome) -> Outcome:
        """Return an outcome as the loop knows it: a known one by its column's number."""
        if not outcome.known:
            return outcome
        if outcome.name not in self.encoding.columns or outcome.name in self.encoding.levels:
            raise ValueError(
                f"{outcome.name} is known, so the candidates need it as a numeric column."
            )
        return replace(outcome, name=self.encoding.columns.index(outcome.name))

    def _start(self, **settings: Any) -> None:
        listing = self._listing
        choices: Any = listing.source if isinstance(listing, OnDisk) else None
        copies = np.empty(0, np.intp)
        if isinstance(listing, InTable) and len(listing):
            choices = self.encoding.encode(listing.table)
            copies = listing.copies(choices)
        self.loop = SBPE(choices, **settings)
        self.loop.as_campaign(copies)

    @property
    def corrections(self) -> list[tuple[Any, ...]]:
        """Each replaced result's run id and former value; with several outcomes, also its name."""
        mended = self.loop.ledger.corrections
        return [(run, old, *(self.measured[j] for j in place)) for run, old, *place in mended]

    @property
    def labels(self) -> list[Hashable]:
        """The columns that appear on plates but are no factors."""
        return list(self._listing.table.columns.drop(self.encoding.columns))

    def _by_position(self, constraint: NamedConstraint) -> tuple[list[int], Sequence[float], float]:
        names, coefficients, rhs = constraint
        for name in names:
            if name not in self.encoding.columns or name in self.encoding.levels:
                raise ValueError(f"A constraint names {name!r}, which is no numeric factor.")
        return list(map(self.encoding.columns.index, names)), coefficients, rhs

    @property
    def done(self) -> bool:
        """Whether all runs are in, and the budget is spent or ``tolerance`` is met."""
        return self.loop.done

    def ask(self, n: int | None = None) -> pd.DataFrame:
        """Return the outstanding runs: run_id, candidate, the table's columns, an empty target.

        With ``n``, return so many new runs now, chosen in view of those that are pending.
        """
        return self._runs(
            self.loop.outstanding() if n is None else self.loop.issue(self.loop.plan(n))
        )

    def tell(
        self,
        plate: pd.DataFrame,
        *,
        sd: Noise = None,
        correct: bool = False,
        as_run: bool = False,
    ) -> TellSummary:
        """Record the results in a table with run_id and the target. All are taken, or none.

        Args:
            plate: An empty cell leaves its run pending, and the word ``failed`` marks a failed run.
                A reading may be a limit, as in ``<0.1``, ``>99`` or ``n.d.``. Of several
                outcomes, each needs its column; a cell that is empty can be told later.
            sd: A column with the standard deviation of each result's noise, where that is known.
                With several outcomes, a dict from their names to such columns.
            correct: Replace results that were told before.
            as_run: Record the factors as the plate has them. By default a row whose factors are not
                those of its run is refused.
        """
        given = one_column(plate, "run_id")
        places = [f"Run {run}" for run in given]
        filled, *readings = results_in(plate, self.measured, sd, places)
        ids = pd.to_numeric(given, errors="coerce").to_numpy(float, na_value=np.nan)
        if np.isnan(ids[filled]).any():
            raise ValueError(f"Unknown run id {given[filled & np.isnan(ids)].iloc[0]!r}.")
        ledger = self.loop.ledger
        told = np.unique(ledger.known_ids(ids[filled]))
        results = ids[filled], *readings
        after = ledger.recorded(*results, correct=correct)  # Raises before anything has moved.
        self.loop.setup.check_censoring(after.censoring)
        moved = self._move(plate[filled], ledger.known_ids(ids[filled]), as_run)
        self.loop.tell(*results, correct=correct)
        new, failed, changed = news(ledger[told], after[told])
        counts = (
            int(kind.sum()) for kind in (new, failed, changed, ~(new | failed | changed), ~filled)
        )
        measured, failures, corrected, known, empty = counts
        suspects = self._suspects(told[new | changed])
        return TellSummary(measured, failures, corrected, known, empty, moved, suspects)

    def _move(self, plate: pd.DataFrame, ids: Rows, allowed: bool) -> int:
        """Move the runs whose conditions the plate has changed, or refuse; return their number."""
        if not len(plate) or not plate.columns.isin(["candidate", *self.encoding.columns]).any():
            return 0
        asked = self.candidates(self.loop.ledger.rows[ids])
        changed = changed_cells(plate, asked, self.encoding, self.loop.view)
        rows = changed.any(axis=1).to_numpy()
        if not rows.any():
            return 0
        if not allowed or changed.drop(columns="candidate", errors="ignore").sum().sum() == 0:
            row = int(rows.argmax())
            name = changed.iloc[row].idxmax()
            error = ChangedConditionsError(
                f"Run {ids[row]} asked for {name} = {asked[name].iloc[row]}, but the plate has "
                f"{plate[name].iloc[row]}. Check that this is the right plate, sorted as a whole. "
                "If other conditions were run, tell it with as_run=True."
            )
            error.changed = changed
            raise error
        actual = conditions_as_run(plate[rows], asked[rows], changed[rows])
        described = self._knowing(self.encoding.knowing(actual))
        self.loop.move(ids[rows], described.encoding.encode(actual))
        self._adopt(described)
        return int(rows.sum())

    def add(self, runs: pd.DataFrame, *, sd: Noise = None) -> None:
        """Record earlier results, or any runs that were not asked for. They use no budget.

        Args:
            runs: The factors and the target; rows with an empty target are passed over. A row
                that is no candidate informs the model, but is never proposed or recommended.
            sd: As in `tell`.
        """
        places = [f"Row {row}" for row in range(len(runs))]
        filled, *readings = results_in(runs, self.measured, sd, places)
        runs = self.with_known(runs[filled])
        described = self._knowing(self.encoding.knowing(runs))
        self.loop.add(described.encoding.encode(runs), *readings, index=self._by_label(runs))
        self._adopt(described)

    def learn_from(self, table: Any, by: Hashable | None = None) -> None:
        """Take related campaigns as guides. They use no budget, and are no results of this one.

        The results here decide how much each counts; see `related`. All are taken, or none.

        Args:
            table: A DataFrame with some of the factors and outcomes, on any scale; a `Campaign` or
                its file; a list of those, or a dict that names them.
            by: The column that tells the campaigns in a DataFrame apart.
        """
        self.loop.setup.check_knowledge("learn_from")
        if by in self.encoding.columns:
            raise ValueError(f"{by} is a factor here, so record these results with add.")
        listed = table if isinstance(table, list | tuple) else [table]
        named = table.items() if isinstance(table, Mapping) else ((None, each) for each in listed)
        encoding, found, sample = self.encoding, [], self.loop.view.sample(256)
        typical = np.quantile(sample, 0.5, axis=0, method="lower")
        for name, source in named:
            if isinstance(source, str | PathLike):
                name, source = name or Path(source).stem, Campaign.load(source)
            if not isinstance(source, Campaign | pd.DataFrame):
                raise TypeError(f"learn_from takes tables and campaigns, not {source!r}.")
            rows, column = (
                (self._as_ours(source), None)
                if isinstance(source, Campaign)
                else (source.reset_index(drop=True), by)
            )
            for task, runs in relating.tasks_in(rows, column, str(name or "related")):
                one, encoding = relating.related(task, runs, encoding, self.measured, typical)
                found.append(one)
        learned, described = self.loop.knowledge.learning(found), self._knowing(encoding)
        self.loop.knowledge = learned
        self._adopt(described)

    def _as_ours(self, other: Campaign) -> pd.DataFrame:
        """Return another campaign's history. If each has one outcome, their names may differ."""
        history = other.history
        if len(self.measured) == len(other.measured) == 1 and self.target != other.target:
            sign = self.loop.setup.signs[0] * other.loop.setup.signs[0]
            history[self.target] = sign * history[other.target]
        return history

    def related(self) -> pd.DataFrame:
        """Return a row for each related campaign and outcome: its results, weight and share.

        A weight is the standard deviations by which an estimate here rises for one there, and a
        share its size over the sum of all. Both are NaN until this campaign has results.
        """
        rows = []
        for j, outcome in enumerate(self.measured):
            weights = self.loop.related_weights(j)
            total = sum(map(abs, weights.values())) or 1.0
            for each in (each for each in self.loop.knowledge.related if j in each.informative):
                weight, results = (
                    weights.get(each.name, np.nan),
                    int(np.isfinite(each.Y[:, j]).sum()),
                )
                rows.append((each.name, outcome, results, weight, abs(weight) / total))
        return pd.DataFrame(rows, columns=["campaign", "outcome", "results", "weight", "share"])

    def with_known(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return a table with the known outcomes that it lacks, if the candidates settle them."""
        known = [outcome.name for outcome in self.outcomes if outcome.known]
        others = [name for name in self.encoding.columns if name not in known]
        for name in known:
            table = InTable(self._listing.table).completed(table, name, others)
        return table

    def _by_label(self, runs: pd.DataFrame) -> Rows | None:
        """Return the row that each run's labels name, or -1: equal factors cannot tell."""
        given = [name for name in self.labels if name in runs.columns]
        return self._listing.named(runs[given]) if given else None

    def close_round(self) -> None:
        """Stop waiting for the outstanding runs. They use up budget, and can be told later."""
        self.loop.close_round()

    def exclude(self, candidates: Any) -> None:
        """Never propose or recommend these candidate numbers again. Their results stay in use."""
        self.loop.exclude(candidates)

    def raise_budget(self, budget: int) -> None:
        """Go on to this many runs in all, also after the campaign has spent its budget."""
        self.loop.raise_budget(budget)

    def best(self) -> BestRow:
        """Return the recommendation, from all results so far."""
        best = self.loop.best()
        best = replace(
            best, estimates=dict(zip(self.measured, best.estimates.values(), strict=True))
        )
        if best.index is not None and best.index < len(self._listing):
            return BestRow(**vars(best), row=self._listing.rows(np.array([best.index])).iloc[0])
        row = self.encoding.decode(best.X[None].numpy()).astype(object).iloc[0]
        return BestRow(**vars(best), row=row.rename(best.index))

    def outlook(self, by: float = 0.0) -> Outlook:
        """Return the chance that one more round improves the recommendation by more than ``by``."""
        return self.loop.outlook(by)

    def _suspects(self, ids: Rows | None = None) -> tuple[Suspect, ...]:
        found = self.loop.suspects(ids)
        return tuple(
            found if len(self.measured) > 1 else (replace(s, outcome=self.target) for s in found)
        )

    def suspects(self) -> pd.DataFrame:
        """Return the readings that look wrong: run_id, outcome, value, expected, used and why."""
        names = [field.name for field in fields(Suspect)]
        return pd.DataFrame(map(vars, self._suspects()), columns=names)

    def plate_offsets(self, outcome: Hashable | None = None) -> pd.Series:
        """Return by how much each round read too high, if they differ; added runs are round 0."""
        offsets = self.loop.plate_offsets(self.measured.index(outcome or self.target))
        return pd.Series(offsets, name="offset", dtype=float).rename_axis("round")

    def front(self) -> pd.DataFrame:
        """Return the measured candidates that meet the limits and no other beats in every goal."""
        rows, estimates = self.loop.front()
        return beside(self.candidates(rows.numpy()), self._estimates(estimates))

    def passing(self) -> pd.DataFrame:
        """Return every candidate that probably meets the limits, with that ``probability``.

        Of a space that is not listed, it is a dense sample; most rows then have no ``candidate``.
        """
        found = self.loop.passing()
        numbers = found.index.numpy()
        table = self.candidates(numbers[numbers >= 0])
        if (numbers < 0).any():
            others = self.encoding.decode(found.X.numpy()[numbers < 0])
            table = pd.concat([table.astype({"candidate": "Int64"}), others], ignore_index=True)
        return beside(table, self._estimates(found.estimates))

    def importance(self) -> pd.Series:
        """Return the share of the outcome's variance that each factor explains, largest first."""
        return importance(self)

    def survivors(self) -> pd.DataFrame:
        """Return the candidates that could still be the best."""
        return self.candidates(self.loop.survivors().numpy())

    def top(self, k: int = 10) -> pd.DataFrame:
        """Return the k candidates with the best estimates, measured or not, with intervals."""
        rows, estimates = self.loop.top(k)
        return beside(self.candidates(rows.numpy()), self._estimates(estimates))

    def predict(self, table: pd.DataFrame | None = None) -> pd.DataFrame:
        """Return mean, lower and upper for each row of any table with the candidates' columns.

        Without a table, return every numbered candidate with those. With several outcomes, limits
        or a value to come close to, the columns are each outcome's name, and that with _lower and
        _upper.
        """
        if table is None:
            numbers = np.arange(self.loop.view.numbered)
            everyone = beside(self.candidates(numbers), self._estimates(self.loop.predict()))
            return everyone[~self.loop.view.is_outside(numbers)].reset_index(drop=True)
        return self._estimates(
            self.loop.predict(self.encoding.encode(self.with_known(table)))
        ).set_axis(table.index)

    @property
    def history(self) -> pd.DataFrame:
        """Every run so far, with its round (0 if it was not asked for) and its status.

        If some readings are limits, the target has the limits, and a column ``censored`` the text.
        """
        ledger = self.loop.ledger
        runs = self._runs(np.arange(len(ledger.rows)))
        return beside(runs, frames.statuses(ledger, self.measured))

    def candidates(self, numbers: Rows) -> pd.DataFrame:
        """Return the candidates with these numbers."""
        listed = numbers < len(self._listing)
        parts = [self._listing.rows(numbers[listed]).set_axis(np.flatnonzero(listed))]
        if not listed.all():
            others = self.encoding.decode(self.loop.view.points(numbers[~listed]))
            parts = [*parts[: int(listed.any())], others.set_axis(np.flatnonzero(~listed))]
        table = pd.concat(parts).sort_index().reindex(columns=self._listing.table.columns)
        table.insert(0, "candidate", numbers)
        return table.reset_index(drop=True)

    def _runs(self, ids: Rows) -> pd.DataFrame:
        ledger = self.loop.ledger
        table = self.candidates(ledger.rows[ids])
        table.insert(0, "run_id", ids)
        for place, name in enumerate(self.measured):
            table[name] = ledger.outcome(place).values[ids]
        return table

    def _estimates(self, prediction: Prediction) -> pd.DataFrame:
        return frames.estimates(prediction, self.loop.view.aims)

    def _repr_html_(self) -> str:
        from .summary import as_html

        return as_html(self)

    def save(self, path: str | PathLike[str], *, replace: store.Replace = "earlier") -> None:
        """Write the campaign to one SQLite file: all of it, or nothing.

        Args:
            path: A file that is no campaign is never replaced.
            replace: Which campaign the file may hold already: ``"nothing"``; an ``"earlier"``
                state of this one, so that no result is lost; or ``"any"``.
        """
        with store.opened(path, "create") as file:
            file.write(self._saved(), replace)

    @classmethod
    def load(
        cls,
        path: str | PathLike[str],
        *,
        kernel: Kernel | None = None,
        pool: Pool | None = None,
        model: Callable[..., Model] | None = None,
    ) -> Campaign:
        """Read a saved campaign.

        Args:
            path: The campaign's file.
            kernel: A custom kernel, as it was first given.
            pool: Its pool on disk, if that has moved or is to be a `RayPool`.
            model: The function that fits its model, if it was given one.
        """
        with store.opened(path, "read") as file:
            return cls._restored(file, kernel, pool, model)

    @classmethod
    @contextmanager
    def edit(
        cls,
        path: str | PathLike[str],
        *,
        kernel: Kernel | None = None,
        pool: Pool | None = None,
        model: Callable[..., Model] | None = None,
    ) -> Iterator[Campaign]:
        """Load a campaign, and save it after the block. Other writers wait until then."""
        with store.opened(path, "write") as file:
            campaign = cls._restored(file, kernel, pool, model)
            yield campaign
            file.write(campaign._saved(), "any")

    def _saved(self) -> store.Saved:
        names = [each.name for each in self.outcomes] if len(self.outcomes) > 1 else self.target
        settings = state.settings_of(self.loop) | {"target": names} | self._listing.settings
        progress = state.progress_of(self.loop) | {"units": list(self.units.items())}
        progress |= {"described": self._kinds} if self._kinds else {}
        known = self.loop.ledger, self.loop.knowledge
        return store.Saved(self._listing.table, self.encoding, settings, progress, *known)

    @classmethod
    def _restored(
        cls, file: store.File, kernel: Kernel | None, pool: Pool | None, model: Any
    ) -> Campaign:
        saved, campaign = file.read(), cls.__new__(cls)
        settings = dict(saved.settings)
        names, campaign.encoding = settings.pop("target"), saved.encoding
        campaign._listing, campaign.units = InTable(saved.table), dict(saved.progress["units"])
        try:
            if reference := settings.pop("pool", None):
                campaign._listing = OnDisk.reopened(reference, pool, file.path.absolute().parent)
            elif pool is not None:
                raise ValueError("it holds its own candidates, so no pool can be passed")
            arguments = state.arguments(settings, len(saved.encoding.columns), kernel, model)
        except ValueError as error:
            raise ValueError(f"{file.path} cannot be loaded: {error}.") from None
        campaign._start(**arguments)
        pairs = zip(
            campaign.loop.view.aims.outcomes,
            names if isinstance(names, list) else [names],
            strict=True,
        )
        campaign._name([replace(outcome, name=name) for outcome, name in pairs])
        state.resume(campaign.loop, saved.progress, saved.ledger)
        campaign._kinds, campaign.loop.knowledge = (
            saved.progress.get("described", []),
            saved.knowledge,
        )
        return campaign


def _listing(candidates: Any, target: list[Any], labels: list[Hashable]) -> InTable | OnDisk:
    if isinstance(candidates, pd.DataFrame):
        return InTable(candidates.drop(columns=target, errors="ignore").copy())
    if isinstance(candidates, Mapping):
        return InTable(pd.DataFrame(columns=list(candidates)))
    if isinstance(candidates, Source) or on_disk(candidates):
        return OnDisk.opened(candidates, target, labels)
    raise TypeError(
        "candidates must be a DataFrame, a dict or a pool on disk, not a "
        f"{type(candidates).__name__}."
    )
