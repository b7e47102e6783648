"""Fill plates: choose the shared values, the runs for whole lines of wells, and the controls."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from ..numerics.picks import Floats, Rows
from ..runs.table import RunTable
from ..space.index import CandidateIndex
from .allowance import Allowance
from .layout import Layout
from .modes import Proposal, Request, Verdict

if TYPE_CHECKING:
    from .planner import Planner

Within = Mapping[int, Floats]
"""The values that each of some columns may take."""


@dataclass(frozen=True)
class Plater:
    """Plans plates. It changes nothing, but for points that it numbers while it works."""

    layout: Layout
    allowance: Allowance
    planner: "Planner"
    verdict: Verdict | None

    @property
    def space(self) -> CandidateIndex:
        """The candidates."""
        return self.allowance.space

    def _request(self, runs: RunTable, q: int, within: Within) -> Request:
        now, later = replace(self.allowance, runs=runs), self.allowance.later
        return Request(
            now.fitting(q, within), now.weights(within), now.unique, later, {}, int, within
        )

    def _propose(self, runs: RunTable, q: int, within: Within) -> Proposal:
        """Return up to q runs beside some others, ``within`` some values."""
        request = self._request(runs, q, within)
        if not request.q or not self.space.has_any(within):
            return Proposal.joined([])
        return self.planner.propose(runs, self.verdict, request)

    def _shared(self, runs: RunTable, q: int, controls: Floats) -> Within:
        """Return the values for a plate of q runs, among them those of its controls."""
        if not self.layout.shared or not (request := self._request(runs, q, {})).q:
            return {}
        given = {
            c: np.unique(controls[~np.isnan(controls[:, c]), c]) for c, _ in self.layout.shared
        }
        limits = {column: most - len(given[column]) for column, most in self.layout.shared}
        chosen = self.planner.share(runs, self.verdict, request, limits)
        return {column: np.union1d(own, given[column]) for column, own in chosen.items()}

    def planned(self, q: int, vacated: Rows) -> Proposal:
        """Return q runs: in the wells of ``vacated`` runs, then on as few plates as will do."""
        runs = self.allowance.runs
        with self.space.on_trial():
            parts = self._refills(runs, vacated[:q])
            left, number = q - sum(map(len, parts)), int(runs.plates.max(initial=0))
            while left:
                size, number = math.ceil(left / math.ceil(left / self.layout.room)), number + 1
                if not (plate := self._plate(self._beside(runs, parts), size, number)):
                    break
                parts, left = [*parts, plate], left - int(plate.asked.sum())
            return Proposal.joined(parts)

    def _points(self, proposal: Proposal) -> Floats:
        return self.space.X[proposal.rows] if proposal.points is None else proposal.points

    def _beside(self, runs: RunTable, parts: list[Proposal]) -> RunTable:
        """Return the runs with these as pending."""
        for part in filter(None, parts):
            part = part[part.asked]
            rows = part.rows if part.points is None else self.space.enter(part.points)
            runs = runs.appended(rows, runs.round, True)
        return runs

    def _some(self, runs: RunTable, parts: list[Proposal], q: int, group: Floats) -> Proposal:
        """Return up to q more runs with one value of each shared factor."""
        within = dict(zip(self.layout.shared_columns, group[:, None], strict=True))
        return self._propose(self._beside(runs, parts), q, within)

    def _refills(self, runs: RunTable, vacated: Rows) -> list[Proposal]:
        """Return runs for the wells of cancelled ones, on plates that are still out."""
        vacated = vacated[np.isin(runs.plates[vacated], runs.plates[runs.pending])]
        values, parts = (
            self.space.X[runs.rows[vacated]][:, self.layout.shared_columns],
            list[Proposal](),
        )
        for group in np.unique(values, axis=0) if len(vacated) else ():
            own = vacated[(values == group).all(1)]
            new = self._some(runs, parts, len(own), group)
            parts.append(new.placed(runs.plates[own[: len(new)]], runs.wells[own[: len(new)]]))
        return parts

    def _plate(self, runs: RunTable, q: int, number: int) -> Proposal | None:
        layout, columns = self.layout, self.layout.shared_columns
        controls = layout.control_points(self.space.X.shape[1])
        chosen = self._propose(runs, q, self._shared(runs, q, controls))
        if not chosen:
            return None
        values = self._points(chosen)[:, columns]
        usual = np.unique(values, axis=0, return_counts=True)
        controls[:, columns] = np.where(
            np.isnan(controls[:, columns]), usual[0][usual[1].argmax()], controls[:, columns]
        )
        groups, group = np.unique(
            np.vstack([values, controls[:, columns]]), axis=0, return_inverse=True
        )
        wanted, fixed = (
            np.bincount(part, minlength=len(groups)) for part in np.split(group, [len(chosen)])
        )
        room = layout.capacities(wanted, fixed)
        kept = [np.flatnonzero(group[: len(chosen)] == g)[:count] for g, count in enumerate(room)]
        parts, homes = (
            [chosen[own] for own in kept],
            np.arange(len(groups)).repeat(list(map(len, kept))),
        )
        for g in np.argsort(-wanted, kind="stable"):
            if (more := min(room[g] - len(kept[g]), len(chosen) - len(homes))) > 0:
                parts.append(self._some(runs, parts, int(more), groups[g]))
                homes = np.append(homes, [g] * len(parts[-1])).astype(np.intp)
        if not len(homes):
            return None
        parts = (
            [replace(part, points=self._points(part)) for part in parts] if len(controls) else parts
        )
        plate = Proposal.joined([*parts, Proposal.of_controls(controls)])
        wells = layout.wells(
            np.append(homes, group[len(chosen) :]), np.random.default_rng([self.space.seed, number])
        )
        return plate.placed(np.full(len(plate), number), wells)[np.argsort(wells)]
