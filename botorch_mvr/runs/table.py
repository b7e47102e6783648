"""The record of every run: which candidate, in which round, and what came of it."""

import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..checks import in_range, positions
from ..numerics.picks import Floats, Rows
from .censoring import Codes, written
from .forecasts import WIDTH, negated
from .results import Results

_OF_OUTCOMES = ("told", "values", "noise", "forecasts", "censoring")
_LATER = ("censoring", "plates", "wells", "cancelled")  # What format 1 lacks.


class ConflictingResultError(ValueError):
    """A second, different result for one run."""

    run: int
    outcome: int = 0


def _empty(dtype: type, *shape: int) -> Any:
    return field(default_factory=partial(np.empty, (0, *shape), dtype))


@dataclass(frozen=True)
class RunTable:
    """Read-only arrays with an entry for each run; a run's id is its position.

    With several outcomes, those that hold results have a second axis for them.

    Attributes:
        rows: The candidate.
        rounds: The round, from 1; for a run that was not asked for, the rounds opened by then.
        asked: Whether the loop proposed it. Only these runs use up budget.
        told: Whether it has come back. Told without a value, it has failed.
        skipped: Whether its round was closed without it. It may still be told.
        values: The result as told, NaN if there is none.
        noise: The variance of its noise if that was told, or else NaN.
        forecasts: What the model expected when it asked, as in `forecasts`; or NaN.
        censoring: Whether the value is only a limit, as in `censoring`.
        plates: Its plate, from 1, and ``wells`` its well; 0 without plates. A run on a plate that
            was not asked for is a control.
        cancelled: Whether it was called off. It then counts as skipped, and as not asked for.
        corrections: The run id and the former value of each result that was replaced; with several
            outcomes, also the outcome's place.
        moves: The run id and the former candidate of each run that was made elsewhere.
    """

    rows: Rows = _empty(np.intp)
    rounds: Rows = _empty(np.intp)
    asked: NDArray[np.bool_] = _empty(bool)
    told: NDArray[np.bool_] = _empty(bool)
    skipped: NDArray[np.bool_] = _empty(bool)
    values: Floats = _empty(float)
    noise: Floats = _empty(float)
    forecasts: Floats = _empty(float, WIDTH)
    censoring: Codes = _empty(np.int8)
    plates: Rows = _empty(np.intp)
    wells: Rows = _empty(np.intp)
    cancelled: NDArray[np.bool_] = _empty(bool)
    corrections: tuple[tuple[Any, ...], ...] = ()
    moves: tuple[tuple[int, int], ...] = ()

    def __post_init__(self) -> None:
        """Make the arrays read-only."""
        for part in self._arrays().values():
            part.setflags(write=False)

    def _arrays(self) -> dict[str, NDArray[Any]]:
        return {name: part for name, part in vars(self).items() if isinstance(part, np.ndarray)}

    @property
    def round(self) -> int:
        """The number of rounds opened."""
        return int(self.rounds[-1]) if len(self.rounds) else 0

    @property
    def outcomes(self) -> int:
        """The number of outcomes."""
        return self.values.shape[1] if self.values.ndim > 1 else 1

    @property
    def back(self) -> Rows:
        """The ids of the runs of which some outcome was told."""
        return np.flatnonzero(self.told.reshape(-1, self.outcomes).any(1))

    @property
    def pending(self) -> Rows:
        """The ids of the runs that are still awaited. A control holds nothing up."""
        return np.setdiff1d(np.flatnonzero(self.asked & ~self.skipped), self.back, True)

    @property
    def controls(self) -> NDArray[np.bool_]:
        """Which runs are controls."""
        return np.asarray((self.plates > 0) & ~self.asked & ~self.cancelled)

    @property
    def outstanding(self) -> Rows:
        """The ids of the pending runs, and of the controls on their plates that are not back."""
        beside = self.controls & np.isin(self.plates, self.plates[self.pending])
        return np.union1d(self.pending, np.setdiff1d(np.flatnonzero(beside), self.back))

    @property
    def own_rounds(self) -> Rows:
        """Each run's round, or 0 if it was added."""
        return np.asarray(self.rounds * (self.asked | self.cancelled | (self.plates > 0)))

    @property
    def measured(self) -> Rows:
        """The ids of the runs that have some value."""
        return np.flatnonzero(~np.isnan(self.values).reshape(-1, self.outcomes).all(1))

    @property
    def failed(self) -> Rows:
        """The ids of the runs that came back without any value."""
        return np.setdiff1d(self.back, self.measured, assume_unique=True)

    @property
    def readings(self) -> NDArray[np.object_]:
        """The values, with each censored one as text."""
        result = self.values.astype(object)
        for cell in zip(*np.nonzero(self.censoring), strict=True):
            result[cell] = written(result[cell], self.censoring[cell])
        return result

    def outcome(self, place: int) -> "RunTable":
        """Return the table of one outcome."""
        if self.outcomes == 1:
            return self
        parts: dict[str, Any] = {name: getattr(self, name)[:, place] for name in _OF_OUTCOMES}
        mended = tuple(each[:2] for each in self.corrections if each[2] == place)
        return replace(self, corrections=mended, **parts)

    def _with(self, outcomes: list["RunTable"]) -> "RunTable":
        """Invert `outcome`, given tables that differ from this one's only in results."""
        if len(outcomes) == 1:
            return outcomes[0]
        parts: dict[str, Any] = {
            name: np.stack([getattr(each, name) for each in outcomes], 1) for name in _OF_OUTCOMES
        }
        new = (
            (*mended, place)
            for place, each in enumerate(outcomes)
            for mended in each.corrections[sum(old[2] == place for old in self.corrections) :]
        )
        return replace(self, corrections=(*self.corrections, *new), **parts)

    def with_outcome(self) -> "RunTable":
        """Return the table with one more outcome, of which nothing is told."""
        blank = RunTable().appended(self.rows, self.rounds, self.asked)
        table = replace(self, corrections=() if self.outcomes == 1 else self.corrections)
        return table._with([*map(self.outcome, range(self.outcomes)), blank])

    @classmethod
    def empty(cls, outcomes: int) -> "RunTable":
        """Return the table without runs."""
        return cls()._with([cls()] * outcomes)

    def __getitem__(self, ids: Any) -> "RunTable":
        """Return some of the runs."""
        return RunTable(*(part[ids] for part in self._arrays().values()))

    def as_lists(self) -> dict[str, list[Any]]:
        """Return everything as JSON can hold it."""
        changes = {name: list(map(list, getattr(self, name))) for name in ("corrections", "moves")}
        return {name: part.tolist() for name, part in self._arrays().items()} | changes

    @classmethod
    def from_lists(cls, lists: Mapping[str, Any], outcomes: int = 1) -> "RunTable":
        """Invert `as_lists`; None is NaN, and the results may be flat."""
        lists = {**dict.fromkeys(_LATER, [0] * len(lists["rows"])), **lists}
        parts: dict[str, Any] = {
            name: np.array(lists[name], like.dtype).reshape(-1, *like.shape[1:])
            for name, like in cls.empty(outcomes)._arrays().items()
        }
        mended = tuple(
            (run, float(np.float64(old)), *rest) for run, old, *rest in lists["corrections"]
        )
        return cls(**parts, corrections=mended, moves=tuple(map(tuple, lists["moves"])))

    def translated(self, numbers: Rows, signs: Sequence[float]) -> "RunTable":
        """Return the runs with candidate r as ``numbers[r]``, and each outcome times its sign."""
        each = [self.outcome(place) for place in range(self.outcomes)]
        for place in np.flatnonzero(np.array(signs) < 0):
            one = each[place]
            each[place] = replace(
                one, values=-one.values, censoring=-one.censoring, forecasts=negated(one.forecasts)
            )
        return replace(self._with(each), rows=numbers[self.rows].astype(np.intp))

    def changed(self, ids: Any, **columns: Any) -> "RunTable":
        """Return the table with new entries for some runs."""
        parts = {name: getattr(self, name).copy() for name in columns}
        for name, part in parts.items():
            part[ids] = columns[name]
        return replace(self, **parts)

    def appended(
        self, rows: Rows, rounds: Any, asked: Any, forecasts: Any = None, places: Any = (0, 0)
    ) -> "RunTable":
        """Return the table with a pending run for each of these candidates."""
        new = (
            rows,
            rounds,
            asked,
            False,
            False,
            np.nan,
            np.nan,
            np.nan if forecasts is None else forecasts,
            0,
            *places,
            False,
        )
        parts: dict[str, Any] = {
            name: np.concatenate([old, np.full((len(rows), *old.shape[1:]), value, old.dtype)])
            for (name, old), value in zip(self._arrays().items(), new, strict=True)
        }
        return replace(self, **parts)

    def recorded(self, ids: Any, Y: Any, Yvar: Any = None, *, correct: bool = False) -> "RunTable":
        """Return the table with all of these results, or raise. Without news it is this one."""
        runs = self.known_ids(ids)
        if self.cancelled[runs].any():
            raise ValueError(
                f"Run {runs[self.cancelled[runs]][0]} was cancelled. If it was run after all, add "
                "it as a result that was not asked for. Nothing was recorded."
            )
        new = Results.of(runs, Y, Yvar, "run ids", self.outcomes)
        before = [self.outcome(place) for place in range(self.outcomes)]
        after = []
        for place, (one, given) in enumerate(zip(before, new.given.T, strict=True)):
            columns = (part[given, place] for part in (new.values, new.censoring, new.noise))
            try:
                after.append(one._recorded(runs[given], *columns, correct=correct))
            except ConflictingResultError as clash:
                clash.outcome = place
                raise
        return self if all(map(operator.is_, before, after)) else self._with(after)

    def _recorded(self, runs: Rows, *results: Any, correct: bool) -> "RunTable":
        values, codes, noise = results
        _, first, group = np.unique(runs, return_index=True, return_inverse=True)
        fixed = self.told[runs] & (not correct)
        noise = np.where(np.isnan(noise), self.noise[runs], noise)
        held = self.values[runs], self.censoring[runs]
        earlier = np.where(fixed, held, (values[first][group], codes[first][group]))
        _refuse_clash(runs, "result", earlier, np.stack([values, codes]))
        fixed &= ~np.isnan(self.noise[runs])
        earlier = np.where(fixed, self.noise[runs], noise[first][group])
        _refuse_clash(runs, "noise", np.stack([earlier, 0 * codes]), np.stack([noise, 0 * codes]))
        replaced = differ(held[0], values) | (held[1] != codes)
        if not (replaced | differ(self.noise[runs], noise) | ~self.told[runs]).any():
            return self
        mended = np.unique(runs[replaced & self.told[runs]])
        former = zip(mended.tolist(), self.values[mended].tolist(), strict=True)
        table = self.changed(runs, values=values, censoring=codes, noise=noise, told=True)
        return replace(table, corrections=(*self.corrections, *former))

    def known_ids(self, ids: Any) -> Rows:
        """Return these run ids, or raise if one was never issued."""
        numbers = positions("ids", ids)
        known = in_range(numbers, len(self.rows))
        if not known.all():
            issued = f"ids run from 0 to {len(self.rows) - 1}" if self.round else "call ask first"
            raise ValueError(f"Unknown run id {numbers[~known][0]:.15g}; {issued}.")
        return numbers.astype(np.intp)


def differ(a: Floats, b: Floats) -> NDArray[np.bool_]:
    """Tell which results are not the same; NaN is the same as NaN."""
    return np.asarray((a != b) & ~(np.isnan(a) & np.isnan(b)))


def _refuse_clash(runs: Rows, what: str, earlier: Floats, now: Floats) -> None:
    """Raise if two ``2 x n`` arrays of values and censoring codes differ."""
    clashes = np.flatnonzero(differ(earlier, now).any(0))
    if len(clashes):
        old, new = (
            '"failed"' if np.isnan(value) else written(value, int(code))
            for value, code in (earlier[:, clashes[0]].tolist(), now[:, clashes[0]].tolist())
        )
        clash = ConflictingResultError(
            f"Run {runs[clashes[0]]} already has the {what} {old}, so it cannot take the "
            f"different value {new} unless that is told as a correction. Nothing was recorded."
        )
        clash.run = int(runs[clashes[0]])
        raise clash
