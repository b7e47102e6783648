"""The record of every run: which candidate, in which round, and what came of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..checks import column, in_range, positions
from ..numerics.picks import Floats, Rows
from .censoring import Codes, parsed, written
from .forecasts import WIDTH, negated


class ConflictingResultError(ValueError):
    """A second, different result for one run."""

    run: int


def _empty(dtype: type, *shape: int) -> Any:
    return field(default_factory=partial(np.empty, (0, *shape), dtype))


@dataclass(frozen=True)
class RunTable:
    """Read-only arrays with an entry for each run; a run's id is its position.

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
        corrections: The run id and the former value of each result that was replaced.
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
    corrections: tuple[tuple[int, float], ...] = ()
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
    def pending(self) -> Rows:
        """The ids of the runs that are still awaited."""
        return np.flatnonzero(~self.told & ~self.skipped)

    @property
    def measured(self) -> Rows:
        """The ids of the runs that have a value."""
        return np.flatnonzero(~np.isnan(self.values))

    @property
    def failed(self) -> Rows:
        """The ids of the runs that came back without a value."""
        return np.flatnonzero(self.told & np.isnan(self.values))

    @property
    def readings(self) -> NDArray[np.object_]:
        """The values, with each censored one as text."""
        result = self.values.astype(object)
        for run in np.flatnonzero(self.censoring):
            result[run] = written(result[run], self.censoring[run])
        return result

    def __getitem__(self, ids: Any) -> "RunTable":
        """Return some of the runs."""
        return RunTable(*(part[ids] for part in self._arrays().values()))

    def as_lists(self) -> dict[str, list[Any]]:
        """Return everything as JSON can hold it."""
        changes = {name: list(map(list, getattr(self, name))) for name in ("corrections", "moves")}
        return {name: part.tolist() for name, part in self._arrays().items()} | changes

    @classmethod
    def from_lists(cls, lists: Mapping[str, Any]) -> "RunTable":
        """Invert `as_lists`; None is NaN."""
        lists = {"censoring": [0] * len(lists["rows"]), **lists}
        parts: dict[str, Any] = {
            name: np.array(lists[name], like.dtype).reshape(-1, *like.shape[1:])
            for name, like in cls()._arrays().items()
        }
        corrections = tuple((run, float(np.float64(value))) for run, value in lists["corrections"])
        return cls(**parts, corrections=corrections, moves=tuple(map(tuple, lists["moves"])))

    def translated(self, numbers: Rows, sign: float) -> "RunTable":
        """Return the runs with candidate r as ``numbers[r]``, and outcomes times ``sign``."""
        forecasts = negated(self.forecasts) if sign < 0 else self.forecasts
        signed: dict[str, Any] = {
            "values": sign * self.values,
            "censoring": int(sign) * self.censoring,
        }
        return replace(self, rows=numbers[self.rows], forecasts=forecasts, **signed)

    def changed(self, ids: Any, **columns: Any) -> "RunTable":
        """Return the table with new entries for some runs."""
        parts = {name: getattr(self, name).copy() for name in columns}
        for name, part in parts.items():
            part[ids] = columns[name]
        return replace(self, **parts)

    def appended(self, rows: Rows, rounds: Any, asked: bool, forecasts: Any = np.nan) -> "RunTable":
        """Return the table with a pending run for each of these candidates."""
        new = rows, rounds, asked, False, False, np.nan, np.nan, forecasts, 0
        parts: dict[str, Any] = {
            name: np.concatenate([old, np.full((len(rows), *old.shape[1:]), value, old.dtype)])
            for (name, old), value in zip(self._arrays().items(), new, strict=True)
        }
        return replace(self, **parts)

    def recorded(self, ids: Any, Y: Any, Yvar: Any = None, *, correct: bool = False) -> "RunTable":
        """Return the table with all of these results, or raise. Without news it is this one."""
        runs = self.known_ids(ids)
        values, codes, noise = results(runs, Y, Yvar, "run ids")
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


def results(runs: Rows, Y: Any, Yvar: Any, what: str) -> tuple[Floats, Codes, Floats]:
    """Return each run's value, censoring and noise variance, with NaN where there is none."""
    values, codes = _readings(Y)
    noise = column("Yvar", np.nan if Yvar is None else Yvar)
    noise = np.full(len(runs), noise[0]) if len(noise) == 1 else noise
    for name, given in (("Y", values), ("Yvar", noise)):
        if len(given) != len(runs):
            raise ValueError(f"There are {len(runs)} {what} but {len(given)} values in {name}.")
    if np.isinf(values).any():
        raise ValueError(
            f"The value for run {runs[np.isinf(values)][0]} is infinite. Give a finite number, "
            "or mark the run as failed."
        )
    wrong = np.isinf(noise) | (noise < 0)
    if wrong.any():
        raise ValueError(f"The noise of run {runs[wrong][0]} is negative or infinite.")
    return values, codes, noise


def _readings(Y: Any) -> tuple[Floats, Codes]:
    try:
        values = column("Y", Y)
        return values, np.zeros(len(values), np.int8)
    except ValueError:  # Some are text.
        try:
            values, codes = np.vectorize(parsed, [float, float])(np.asarray(Y, object))
        except (TypeError, ValueError) as error:
            raise ValueError(f'Y must hold numbers, or limits such as "<0.1": {error}.') from None
    return column("Y", values), column("Y", codes).astype(np.int8)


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
