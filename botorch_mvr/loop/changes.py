"""Exclude candidates, undo that, and cancel runs. Each changes all or nothing."""

from typing import Any

import numpy as np

from .. import checks
from ..numerics.picks import Rows
from ..runs.table import RunTable
from ..space.index import NEVER, OUTSIDE, CandidateIndex
from ..space.rule_text import read_rule
from ..space.rules import Rule


def as_rule(rule: str | Rule, columns: int) -> Rule:
    """Return a rule that may be text over x0, x1, ..."""
    if not isinstance(rule, Rule):
        return read_rule(rule, [f"x{column}" for column in range(columns)], {})
    if max(rule.columns, default=0) >= columns:
        raise ValueError(f'The rule "{rule.text}" names a column that the space lacks.')
    return rule


def _rows(space: CandidateIndex, index: Any) -> Rows:
    numbers = checks.positions("index", index)
    unknown = numbers[~checks.in_range(numbers, len(space.X))]
    if len(unknown):
        raise ValueError(
            f"There is no candidate {unknown[0]:.15g}; numbers are below {len(space.X)}."
        )
    return np.unique(space.place[numbers.astype(np.intp)])


def exclude(space: CandidateIndex, index: Any, where: Any, round: int, for_good: bool) -> None:
    """Close some candidates, and those that meet a rule; ``for_good``, by their numbers."""
    rows, before = _rows(space, index), (space.closed.copy(), space.exclusions)
    if where is not None:
        rule = as_rule(where, space.X.shape[1])
        if (
            space.region is None
            and not (met := space.meeting([rule]))[space.closed != OUTSIDE].any()
        ):
            raise ValueError(f'No candidate meets "{rule.text}", so nothing was excluded.')
        if for_good:
            rows = np.union1d(rows, np.flatnonzero(met))
        elif rule.code not in (each.code for each in space.exclusions):
            space.exclusions += (rule,)
    space.closed[rows[space.closed[rows] == NEVER]] = round
    if not space.has_any({}):
        space.closed, space.exclusions = before
        raise ValueError("That would exclude every candidate.")


def include(space: CandidateIndex, index: Any, where: Any) -> None:
    """Undo `exclude`."""
    rows, kept = _rows(space, index), space.exclusions
    if where is not None:
        rule = as_rule(where, space.X.shape[1])
        if (kept := tuple(each for each in kept if each.code != rule.code)) == space.exclusions:
            now = ", ".join(f'"{each.text}"' for each in kept) or "none"
            raise ValueError(f'"{rule.text}" is no exclusion; those in force are: {now}.')
    for each in (each for each in kept if each.holds(space.X[rows]).any()):
        raise ValueError(f'Some of these are excluded by "{each.text}"; undo that first.')
    space.closed[rows[space.closed[rows] != OUTSIDE]], space.exclusions = NEVER, kept


def cancelled(runs: RunTable, sizes: list[int], ids: Rows) -> tuple[RunTable, list[int]]:
    """Return the runs with some called off, and the rounds with their budget in the present one."""
    if len(done := np.intersect1d(ids, runs.back)):
        raise ValueError(f"Run {done[0]} has been told, so it cannot be cancelled. Nothing was.")
    freed = np.bincount(runs.rounds[ids[runs.asked[ids]]] - 1, minlength=len(sizes))
    result = np.array(sizes) - freed
    result[runs.round - 1] += freed.sum()
    return runs.changed(ids, asked=False, skipped=True, cancelled=True), result.tolist()
