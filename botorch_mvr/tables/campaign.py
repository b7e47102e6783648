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
from ..loop.knowledge import Knowledge
from ..numerics.picks import Rows
from ..pools import Pool
from ..pools.disk import on_disk
from ..pools.sources import Source
from ..runs.outcome import Aims, Outcome
from ..runs.table import RunTable
from ..space.rule_text import read_rule
from . import extending, frames, plates, relating, store, telling, words
from .describing import Described
from .encoding import Encoding
from .frames import beside
from .importance import importance
from .journal import Journal
from .listing import InTable, OnDisk, Reopening
from .outcomes import Noise, results_in
from .plates import Plate
from .telling import TellSummary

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
        journal: The notes and changes.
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
        rules: Sequence[str] = (),
        plate: Plate | None = None,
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
            rules: Conditions on every run, as in ``"solvent != 'THF' or temperature <= 66"``.
            plate: The wells, shared factors and controls. By default a round then fills one.
        """
        aims = Aims.of(target, minimize)
        self._name(aims.outcomes)
        self.units: dict[Hashable, str] = {}
        self._listing = _listing(candidates, self.measured, list(labels))
        table, factors = self._listing.table, None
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
        layout, encoding = plate.layout(described.encoding) if plate else (None, described.encoding)
        described, self.encoding = described.knowing(encoding), encoding
        self.journal, bare = Journal(described.kinds), aims.plain and aims.lead.range is None
        if layout and batch_size is None and rounds is None:
            batch_size = layout.room
        self._start(
            factors=factors,
            inequality_constraints=list(map(self._by_position, inequality_constraints)),
            equality_constraints=list(map(self._by_position, equality_constraints)),
            budget=budget,
            batch_size=batch_size,
            rounds=rounds,
            seed=seed,
            minimize=bare and aims.lead.sign < 0,
            target=None if bare else list(map(self.encoding.numbered, aims.outcomes)),
            unique=unique,
            cat_dims=self.encoding.cat_dims,
            covar_module=covar_module,
            tolerance=tolerance,
            assumptions=assumptions,
            top_k=top_k,
            model=model,
            rules=list(map(self._rule, [rules] if isinstance(rules, str) else rules)),
            layout=layout,
        )
        if described.descriptors:
            self.loop.setup.check_knowledge("descriptors")
        self.loop.knowledge = Knowledge(described.descriptors)

    def _rule(self, text: Any) -> Any:
        return (
            text if text is None else read_rule(text, self.encoding.columns, self.encoding.levels)
        )

    def _described(self) -> Described:
        return Described(
            self.encoding, dict(self.loop.knowledge.descriptors), self.journal.described
        )

    @contextmanager
    def knowing(self, encoding: Encoding) -> Iterator[None]:
        """Take on an encoding's new levels, and describe them, if the block raises nothing."""
        descriptors = self._described().knowing(encoding).descriptors
        yield
        if descriptors and encoding != self.encoding:
            self.loop.knowledge = replace(self.loop.knowledge, descriptors=descriptors)
        self.encoding = encoding

    @property
    def described(self) -> dict[Hashable, str]:
        """The factors that have descriptors, each with "table", "smiles" or "amino_acids"."""
        return {self.encoding.columns[column]: kind for column, kind, _ in self.journal.described}

    def _name(self, outcomes: Sequence[Outcome]) -> None:
        aims = Aims(tuple(outcomes))
        self.outcomes, self.measured = list(outcomes), [each.name for each in aims.measured]
        self.target = self.measured[aims.shown]

    def _start(self, **settings: Any) -> None:
        layout = settings["layout"]
        own = [*_OWN_COLUMNS, *plates.places(RunTable(), layout)]
        names = pd.Index([*own, *self._listing.table.columns, *self.measured])
        if names.has_duplicates:
            raise ValueError(
                f"A plate would have the column {names[names.duplicated()][0]!r} twice; rename it."
            )
        listing = self._listing
        choices: Any = listing.source if isinstance(listing, OnDisk) else None
        copies = np.empty(0, np.intp)
        if isinstance(listing, InTable) and len(listing):
            choices = self.encoding.encode(listing.table)
            copies = listing.copies(choices)
        self.loop = SBPE(choices, **settings)
        self.loop.as_campaign(np.append(copies, self.journal.outside).astype(np.intp))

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
        error = "A constraint names {!r}, which is no numeric factor.".format
        return [self.encoding.position(name, error(name)) for name in names], coefficients, rhs

    @property
    def done(self) -> bool:
        """Whether all runs are in, and the budget is spent or ``tolerance`` is met."""
        return self.loop.done

    def ask(self, n: int | None = None) -> pd.DataFrame:
        """Return the outstanding runs: run_id, candidate, the table's columns, an empty target.

        With ``n``, return so many new runs now, chosen in view of those that are pending.
        """
        return self.runs(
            self.loop.outstanding() if n is None else self.loop.issue(self.loop.plan(n))
        )

    def tell(
        self,
        plate: pd.DataFrame,
        *,
        sd: Noise = None,
        correct: bool = False,
        as_run: bool = False,
        number: int | None = None,
        outcome: Hashable | None = None,
    ) -> TellSummary:
        """Record the results in a table with run_id and the target. All are taken, or none.

        Args:
            plate: An empty cell leaves its run pending, and the word ``failed`` marks a failed run.
                A reading may be a limit, as in ``<0.1``, ``>99`` or ``n.d.``. Of several
                outcomes, each needs its column; an empty cell can be told later. Other columns
                are kept in the history. With a `Plate`, plate and well may stand for run_id, or
                the table may be the plate's grid of readings.
            sd: A column with the standard deviation of each result's noise, where that is known.
                With several outcomes, a dict from their names to such columns.
            correct: Replace results that were told before.
            as_run: Record the factors as the plate has them. By default a row whose factors are not
                those of its run is refused.
            number: The plate that a grid or a table of wells is from, if that is not clear.
            outcome: The outcome that a grid has, if there are several.
        """
        return telling.tell(
            self, telling.with_run_ids(self, plate, number, outcome), sd, correct, as_run
        )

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
        with self.knowing(encoding := self.encoding.knowing(runs)):
            self.loop.add(encoding.encode(runs), *readings, index=self._by_label(runs))

    def learn_from(self, table: Any, by: Hashable | None = None) -> None:
        """Take related campaigns as guides. They use no budget, and are no results of this one.

        The results here decide how much each counts; see `related`. All are taken, or none.

        Args:
            table: A DataFrame with some of the factors and outcomes, on any scale; a `Campaign` or
                its file; a list of those, or a dict that names them.
            by: The column that tells the campaigns in a DataFrame apart.
        """
        self.loop.setup.check_knowledge("learn_from")
        found, encoding = relating.related_in(self, table, by)
        known = len(self.loop.knowledge.related)
        with self.knowing(encoding):
            self.loop.knowledge = self.loop.knowledge.learning(found)
        if new := [each.name for each in self.loop.knowledge.related[known:]]:
            self.journal.log(self.loop.ledger, f"learned from {', '.join(new)}")

    def related(self) -> pd.DataFrame:
        """Return a row for each related campaign and outcome: its results, weight and share.

        A weight is the standard deviations by which an estimate here rises for one there, and a
        share its size over the sum of all. Both are NaN until this campaign has results.
        """
        return relating.weights(self)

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

    @contextmanager
    def _logged(self, what: str) -> Iterator[None]:
        """Record the block as a change, if it makes one."""
        before = state.progress_of(self.loop), self.loop.ledger.cancelled.sum()
        yield
        if (state.progress_of(self.loop), self.loop.ledger.cancelled.sum()) != before:
            self.journal.log(self.loop.ledger, what)

    def exclude(self, candidates: Any = (), *, where: str | None = None) -> list[int]:
        """Propose and recommend no more these candidate numbers, or whatever meets a rule.

        Their results stay in use. Returns the ids of the outstanding runs that this touches, which
        stay outstanding unless you `cancel` them.
        """
        with self._logged(f"excluded {words.which(candidates, where)}"):
            return list(self.loop.exclude(candidates, where=self._rule(where)).tolist())

    def include(self, candidates: Any = (), *, where: str | None = None) -> None:
        """Undo an `exclude` with the same arguments."""
        with self._logged(f"included again {words.which(candidates, where)}"):
            self.loop.include(candidates, where=self._rule(where))

    def cancel(self, run_ids: Any) -> None:
        """Call off runs that were never made: the budget comes back, and `ask` fills in."""
        with self._logged(f"cancelled {words.which(run_ids, None, 'runs')}"):
            self.loop.cancel(run_ids)

    def raise_budget(self, budget: int) -> None:
        """Go on to this many runs in all, also after the campaign has spent its budget."""
        with self._logged(f"raised the budget to {budget}"):
            self.loop.raise_budget(budget)

    def extend(
        self,
        more: pd.DataFrame | Mapping[Any, Any],
        *,
        so_far: Mapping[Any, Any] | None = None,
        descriptors: Mapping[Any, Any] | None = None,
    ) -> None:
        """Widen the space. Candidate numbers, results and checked forecasts all stay.

        Args:
            more: Rows; or for some factors more levels or a `Range`, which are then combined with
                all that the other factors take.
            so_far: For each factor that is new, the value that it has had until now.
            descriptors: As at the start, for the factors whose description is to be replaced.
        """
        if self.loop.view.proved or isinstance(self._listing, OnDisk):
            raise ValueError(
                "A campaign with assumptions, or on a pool on disk, cannot be extended."
            )
        view, before = self.loop.view, self._saved()
        more = (
            more.drop(columns=self.measured, errors="ignore")
            if isinstance(more, pd.DataFrame)
            else more
        )
        numbered = self.candidates(np.arange(view.numbered)).drop(columns="candidate")
        after = extending.extended(before, numbered, view, more, so_far or {})
        described = self._described().replacing(after.encoding, descriptors or {}, after.table)
        if descriptors:
            self.loop.setup.check_knowledge("descriptors")
        after = replace(
            after,
            encoding=described.encoding,
            progress=after.progress | {"described": described.kinds},
            knowledge=replace(after.knowledge, descriptors=described.descriptors),
        )
        self._become(after, before, f"extended by {words.extension(more, so_far or {})}")

    def set_outcome(self, outcome: Outcome) -> None:
        """Add an outcome, or give the one of this name another goal, other limits or range.

        Earlier runs can be told a new outcome too.
        """
        if outcome not in self.outcomes:
            before = self._saved()
            after = extending.with_outcome(before, self.outcomes, outcome)
            self._become(after, before, f"set {words.wanted([outcome])}")

    def _become(self, after: store.Saved, before: store.Saved, what: str) -> None:
        setup, listing = self.loop.setup, self._listing
        kernel: Any = getattr(setup.assumptions, "kernel", setup.covar_module)
        pool = listing.source if isinstance(listing, OnDisk) else None
        new = self._of(after, kernel if callable(kernel) else None, pool, setup.model, Path())
        new.journal.log(new.loop.ledger, what, before=before.fingerprint)
        vars(self).update(vars(new))

    @property
    def changes(self) -> pd.DataFrame:
        """Every change since the start: its round, the runs until then, and what it was."""
        return pd.DataFrame(self.journal.changes, columns=["round", "runs", "what"])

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

    def suspects_among(self, ids: Rows | None = None) -> tuple[Suspect, ...]:
        """Return the readings of some runs, or of all, that look wrong."""
        found = self.loop.suspects(ids)
        return tuple(
            found if len(self.measured) > 1 else (replace(s, outcome=self.target) for s in found)
        )

    def suspects(self) -> pd.DataFrame:
        """Return the readings that look wrong: run_id, outcome, value, expected, used and why."""
        names = [field.name for field in fields(Suspect)]
        return pd.DataFrame(map(vars, self.suspects_among()), columns=names)

    def plate_offsets(self, outcome: Hashable | None = None) -> pd.Series:
        """Return by how much each plate or round read too high; added runs are number 0."""
        offsets = self.loop.plate_offsets(self.measured.index(outcome or self.target))
        return pd.Series(offsets, name="offset", dtype=float).rename_axis(
            "plate" if self.loop.view.layout else "round"
        )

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
        runs = beside(
            self.runs(np.arange(len(ledger.rows))), frames.statuses(ledger, self.measured)
        )
        return beside(runs, self.journal.notes_of(len(runs))) if self.journal.notes else runs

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

    def runs(self, ids: Rows) -> pd.DataFrame:
        """Return some runs as a plate lists them, with any results."""
        ledger = self.loop.ledger
        table = self.candidates(ledger.rows[ids])
        own = {"run_id": ids, **plates.places(ledger[ids], self.loop.view.layout)}
        table = pd.concat([pd.DataFrame(own), table], axis=1)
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
        pool: Reopening = None,
        model: Callable[..., Model] | None = None,
    ) -> Campaign:
        """Read a saved campaign.

        Args:
            path: The campaign's file.
            kernel: A custom kernel, as it was first given.
            pool: Its pool on disk, if that has moved; or `RayPool`, to spread it over workers.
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
        pool: Reopening = None,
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
        progress |= self.journal.as_progress()
        known = self.loop.ledger, self.loop.knowledge
        return store.Saved(self._listing.table, self.encoding, settings, progress, *known)

    @classmethod
    def _restored(
        cls, file: store.File, kernel: Kernel | None, pool: Reopening, model: Any
    ) -> Campaign:
        saved = file.read()
        try:
            return cls._of(saved, kernel, pool, model, file.path.absolute().parent)
        except ValueError as error:
            raise ValueError(f"{file.path} cannot be loaded: {str(error).rstrip('.')}.") from None

    @classmethod
    def _of(
        cls, saved: store.Saved, kernel: Kernel | None, pool: Reopening, model: Any, folder: Path
    ) -> Campaign:
        campaign, settings = cls.__new__(cls), dict(saved.settings)
        names, campaign.encoding = settings.pop("target"), saved.encoding
        campaign._listing, campaign.units = InTable(saved.table), dict(saved.progress["units"])
        if reference := settings.pop("pool", None):
            campaign._listing = OnDisk.reopened(reference, pool, folder)
        elif pool is not None:
            raise ValueError(
                "it holds its own candidates, and has no pool on disk to pass or spread"
            )
        arguments = state.arguments(settings, len(saved.encoding.columns), kernel, model)
        outcomes = Aims.of(arguments.get("target", "y"), settings["minimize"]).outcomes
        pairs = zip(outcomes, names if isinstance(names, list) else [names], strict=True)
        campaign._name([replace(outcome, name=name) for outcome, name in pairs])
        campaign.journal = Journal.of({name: part for name, part in saved.progress.items() if part})
        campaign._start(**arguments)
        state.resume(campaign.loop, saved.progress, saved.ledger)
        campaign.loop.knowledge = saved.knowledge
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
