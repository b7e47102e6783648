"""What can be said of readings without a model. Larger values are better here."""

import numpy as np
from numpy.typing import NDArray

from ..numerics.picks import Floats, Rows
from .forecasts import quantile
from .table import RunTable

Mask = NDArray[np.bool_]

FEWEST = 6
"""With fewer distinct values than this, none can be called unusual."""

_OVERSHOOT = 0.25  # Of the range: so far outside it, a reading is still ordinary.
_GAP = 8  # Between penalties and the other values, over the spread of those.
_OTHER_SCALE = 20
_PILE = 3
_MOSTLY = 0.7
_CLEARLY = 1.5  # Standard errors.


def fences(values: Floats) -> tuple[float, float]:
    """Return the ends of the bulk of the values: as far beyond the deciles as those are apart."""
    distinct = np.unique(values)
    if len(distinct) < FEWEST:
        return -np.inf, np.inf
    beyond = max(len(distinct) // 10, 1)
    low, high = distinct[beyond], distinct[-1 - beyond]
    return 2 * low - high, 2 * high - low


def impossible(values: Floats, noise: Floats, ends: tuple[float, float]) -> Mask:
    """Tell which readings lie further outside the range than noise would put them."""
    excess = np.abs(values - values.clip(*ends)) - 4 * np.sqrt(np.nan_to_num(noise))
    span = ends[1] - ends[0]
    span = span if span < np.inf else 2 * np.ptp(np.quantile(values, [0.05, 0.95]))
    near = excess[(excess > 0) & (excess < _OVERSHOOT * span)]
    return np.asarray(excess > max(_OVERSHOOT * span, 5 * np.median(near) if len(near) > 2 else 0))


def penalties(values: Floats, rows: Rows) -> Mask:
    """Tell which values lie together far below all the others, as penalties for a crash do."""
    ordered = np.sort(values)
    top, gaps = min(fences(values)[1], ordered[-1]), np.diff(ordered)
    for last in np.flatnonzero(gaps > _GAP * (top - ordered[1:]).clip(0))[::-1]:
        far = values <= ordered[last]
        others = len(np.unique(rows[~far]))
        varied = min(others, len(np.unique(values[~far & (values <= top)]))) >= FEWEST
        together = np.ptp(np.quantile(values[far], [0.25, 1], method="higher")) < gaps[last]
        if varied and together and 4 * others > len(np.unique(rows)):
            return np.asarray(far)
    return np.zeros(len(values), bool)


def pile(values: Floats, rows: Rows, at: float) -> Mask:
    """Tell which readings are exactly ``at``, if several candidates share that value."""
    there = values == at
    return np.asarray(there & (len(np.unique(rows[there])) >= _PILE))


def scattered(runs: RunTable) -> bool:
    """Tell whether most readings are dead, and runs that a model chose were dead as often.

    Hits then lie scattered, and a dead candidate says nothing of its neighbours.
    """
    runs = runs[np.unique(runs.rows, return_index=True)[1]]
    dead, guided = runs.values == runs.values.min(), ~np.isnan(runs.forecasts[:, 0])
    if (
        dead.mean() < _MOSTLY
        or min(guided.sum(), (~guided).sum()) < 2 * FEWEST
        or (~dead).sum() < 2
    ):
        return False
    error = dead.std() * np.sqrt(1 / guided.sum() + 1 / (~guided).sum())
    return bool(dead[~guided].mean() - dead[guided].mean() < _CLEARLY * error)


def plates_of(runs: RunTable) -> Rows:
    """Return each run's plate, or without plates its round; added runs are plate 0."""
    return runs.plates if runs.plates.any() else runs.own_rounds


def on_another_scale(runs: RunTable) -> Mask:
    """Tell which runs are on plates that read like fractions among percentages, or the reverse.

    A plate has changed scale if its readings are all far from their forecasts by a large factor.
    Of the two scales, the one with fewer runs is taken for wrong; in a tie, the later one.
    Plates that read all the same are never the right ones.
    """
    plates, sizes = plates_of(runs), np.abs(runs.values)
    odd = np.zeros(len(sizes), bool)
    checked = ~np.isnan(runs.forecasts[:, 0]) & (runs.censoring == 0)
    numbers, group, counts = np.unique(plates[checked], return_inverse=True, return_counts=True)
    read, forecast = sizes[checked], np.abs(quantile(runs.forecasts[checked], 0))
    far_off = np.bincount(group, 4 * np.minimum(read, forecast) < np.maximum(read, forecast))
    for plate in numbers[(counts >= FEWEST) & (2 * far_off > counts)]:
        here, before = (plates == plate) & checked, sizes[plates < plate]
        low, centre, high = (quantile(runs.forecasts[here], score) for score in (-1, 0, 1))
        now, expected = sizes[here], np.median(np.abs(centre))
        if len(np.unique(now)) < FEWEST // 2 or not len(before):
            continue
        larger = (
            np.median(now) > _OTHER_SCALE * expected and np.quantile(now, 0.25) > 5 * before.max()
        )
        smaller = _OTHER_SCALE * now.max() < expected and np.mean(low * high > 0) > 0.75
        if (larger or smaller) and np.median(now) / max(expected, 1e-300) > _OTHER_SCALE**-3:
            border = np.sqrt(np.quantile(now, 0.9) * np.quantile(before, 0.9))
            for later in np.unique(plates[plates >= plate]):
                level = np.quantile(sizes[plates == later], 0.9)
                odd[plates == later] = (level > border) == larger
            break
    blank = odd.any() and not odd.all() and not np.ptp(sizes[~odd])
    return ~odd if blank or 2 * odd.sum() > len(odd) else odd


def at_odds(values: Floats, rows: Rows) -> Mask:
    """Tell which runs belong to a candidate whose replicates differ as if by a slip."""
    _, group = np.unique(rows, return_inverse=True)
    low, high = np.full((2, group.max() + 1), [[np.inf], [-np.inf]])
    np.minimum.at(low, group, values)
    np.maximum.at(high, group, values)
    apart = (high - low) / (values.clip(*fences(values)).std() or 1.0)
    small, large = np.sort(np.abs([low, high]), 0)
    return np.asarray((apart > 2.5) | (apart > 0.5) & (low * high > 0) & (large > 6 * small))[group]
