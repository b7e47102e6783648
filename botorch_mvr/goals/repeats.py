"""Runs that are repeated on purpose: to settle a doubtful reading, and to link plates."""

from collections.abc import Callable

import numpy as np

from ..numerics.picks import Floats, Rows, firsts
from ..runs.findings import Doubt
from ..runs.plausibility import plates_of
from .evidence import Evidence

_SMALLEST_LINKED = 12  # A smaller plate has no run to spare.
_LINKS = 2
_LINKED_SHARE = 6  # Once plates differ and readings are noisy, one run in so many is a link.


def to_confirm(evidence: Evidence) -> Rows:
    """Return the candidates whose only reading is doubtful and may be good, the best first."""
    runs, found = evidence.runs, evidence.found
    doubtful = ~np.isin(found.doubts, [Doubt.NONE, Doubt.OTHER_SCALE])
    good = np.quantile(found.values[found.modelled], 0.75)
    _, group, counts = np.unique(runs.rows, return_inverse=True, return_counts=True)
    hope = np.fmax(found.values, np.where(found.believed, -np.inf, found.expected))
    wanted = np.flatnonzero(doubtful & (hope > good) & (counts[group] == 1))
    return runs.rows[wanted[np.argsort(-found.values[wanted], kind="stable")]]


def links(evidence: Evidence, merit: Callable[[Rows], Floats]) -> Rows:
    """Return the measured candidates: the leader, the best of each plate, and then the others.

    A repeat of a leader also checks the recommendation, and the oldest plate shows drift best.
    """
    runs = evidence.runs[evidence.found.modelled & (evidence.runs.censoring == 0)]
    runs = runs[np.argsort(-merit(runs.rows), kind="stable")]
    runs = runs[firsts(runs.rows)]
    everyone = np.arange(len(runs.rows))
    order = np.concatenate(
        [everyone[:1], np.unique(plates_of(runs), return_index=True)[1], everyone]
    )
    return np.asarray(runs.rows[order[firsts(order)]])


def linked(picks: Rows, links: Rows, evidence: Evidence) -> Rows:
    """Return a plate's picks with the last new ones replaced by links, if it has too few."""
    spare, differ = len(picks) // _SMALLEST_LINKED, bool(evidence.found.shifts.any())
    if evidence.exact:
        wanted = _LINKS * (spare >= (1 if differ else 2))
    else:
        wanted = max(min(1 + spare, 2 * _LINKS), len(picks) // _LINKED_SHARE * differ) * (spare > 0)
    repeated, result = np.isin(picks, evidence.runs.rows), picks.copy()
    added = links[~np.isin(links, picks)][: max(wanted - np.isin(picks, links).sum(), 0)]
    places = np.flatnonzero(~repeated)[::-1][: len(added)]
    result[places] = added[: len(places)]
    return result
