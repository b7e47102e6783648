"""The chance that a reading was written down wrongly, against the chance that it is a discovery.

A reading y has one of three sources, whose shares are learned from all readings:

- It is ordinary, and follows its leave-one-out prediction, with Student's t errors.
- It is a surprise: true, but unrelated to its neighbours, as a lone peak is. It then follows the
  distribution of all readings, whose two tails are generalised Pareto.
- It is wrong: an ordinary reading with its decimal point or sign misplaced, or any other number.

So where readings have a long tail, as most screens' do, a very large one is believed.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy import special

from ...numerics.picks import Floats

_SLIPS = {10.0: 0.3, 0.1: 0.3, 100.0: 0.05, 0.01: 0.05, 1e3: 0.02, 1e-3: 0.02, -1.0: 0.02}
_DECADES = 6  # Any other wrong number lies within so many decades of the readings' spread.
_WRONG = np.array([1e-4, 1e-3, 0.01, 0.03])
_WRONG_PRIOR = np.array([0.55, 0.25, 0.15, 0.05])
_SURPRISING = np.array([0.01, 0.1, 0.4])
_SHAPES = np.array([-0.25, 0.01, 0.25, 0.5, 1.0, 1.5])
_SHAPE_PRIOR = np.array([0.25, 0.3, 0.2, 0.13, 0.08, 0.04])
_STRETCHES = np.array([0.6, 1.0, 1.6])
_DEGREES = 4
_SURE = 0.8
_SKEWED = 5  # One tail is so many times as long as the other, where readings span decades.
_UNREMARKABLE = 0.2

Density = Callable[[Floats], Floats]


def student_t(errors: Floats) -> Floats:
    """Return the density of standardised errors."""
    height = special.poch(_DEGREES / 2, 0.5) / np.sqrt(_DEGREES * np.pi)
    return np.asarray(
        height * (1 + errors.clip(-1e30, 1e30) ** 2 / _DEGREES) ** (-(_DEGREES + 1) / 2)
    )


def chance_wrong(
    y: Floats, ordinary: Density, alone: NDArray[np.bool_], possible: Density
) -> Floats:
    """Return each reading's posterior chance of being wrong.

    Args:
        y: The readings, of which several are distinct.
        ordinary: Maps a value for each run to its leave-one-out density.
        alone: Which have no replicate to contradict them, and so may be surprises.
        possible: Maps values to a factor on their density, which falls to 0 outside the range.
    """
    low, middle, high = np.quantile(np.unique(y), [0.25, 0.5, 0.75])
    reach = np.abs(y - middle) + 2 * (high - low)
    wrong = (1 - sum(_SLIPS.values())) / (2 * _DECADES * np.log(10) * reach)
    wrong += sum(
        share / abs(factor) * ordinary(y / factor) * possible(y / factor)
        for factor, share in _SLIPS.items()
    )
    usual = ordinary(y) + _UNREMARKABLE * wrong * (alone & among_decades(y))
    chance = np.zeros(len(y))
    surprising, false = (
        _SURPRISING[:, None] * np.where(alone, 1.0, 0.01),
        _WRONG[:, None, None] * wrong,
    )
    for _ in range(2):  # The second time, what is surely wrong no longer lengthens the tails.
        marginal = np.full(len(y), 0.5 / (high - low))
        for excess in (y - high, low - y):
            tail = excess > 0
            marginal[tail] = _tail_density(excess[tail], 4 * wrong[tail], chance[tail] < _SURE) / 4
        marginal = np.maximum(marginal, _crowding(y, (high - low) / 10))
        true = ((1 - surprising) * usual + surprising * marginal) * possible(y)
        either = false + (1 - _WRONG[:, None, None]) * true
        weights = special.softmax(np.log(either).sum(-1) + np.log(_WRONG_PRIOR)[:, None])
        chance = np.tensordot(weights, false / either)
    return chance


def among_decades(y: Floats) -> NDArray[np.bool_]:
    """Tell which readings are not extreme among ones that span decades.

    There a true value can be ten times its prediction, so that is no sign of a slip.
    """
    distinct = np.unique(y)
    middle, few = np.median(distinct), min(len(distinct) // 25 + 1, len(distinct) - 1)
    below, above = np.abs(np.quantile(distinct, [0.1, 0.9]) - middle)
    within = 3 * (distinct[[few, -1 - few]] - middle) + middle
    skewed = max(below, above) > _SKEWED * min(below, above)
    return np.asarray(skewed & (within[0] <= y) & (y <= within[1]))


def _crowding(y: Floats, widest: float) -> Floats:
    """Return the density around each reading that is in a tight cluster too large for slips.

    A cluster near zero is real, however well a lost decimal point would explain it.
    """
    ordered, k = np.sort(y), min(max(len(y) // 25, 5), len(y) - 1)
    firsts = (ordered.searchsorted(y)[:, None] - [0, k // 2, k]).clip(0, len(y) - 1 - k)
    spans = (ordered[firsts + k] - ordered[firsts]).min(1)
    return np.where(spans < widest, k / len(y) / spans.clip(1e-9 * widest), 0.0)


def _tail_density(excess: Floats, wrong: Floats, counted: NDArray[np.bool_]) -> Floats:
    """Return each excess's generalised Pareto density, averaged over the fits to the others."""
    if not len(excess):
        return excess
    shape = _SHAPES[:, None, None]
    scale = np.median(excess) * shape / (2**shape - 1) * _STRETCHES[:, None]
    density = (1 + shape * excess / scale).clip(1e-30) ** (-1 / shape - 1) / scale
    each = np.log(density + _WRONG[2] * wrong) * counted
    others = each.sum(-1, keepdims=True) - each + np.log(_SHAPE_PRIOR)[:, None, None]
    return np.asarray((special.softmax(others, (0, 1)) * density).sum((0, 1)))
