"""How much each plate reads too high or too low, as random effects whose size is learned.

A reading is (1 + gain) · value + offset, with one gain and one offset for each of P plates; each
kind sums to zero. Two kinds of evidence are linear in those 2P numbers: differences between runs of
one candidate, and what the GP leaves unexplained. Priors for no effect, offsets, drift and gains
are weighed by their marginal likelihoods.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import special

from ...numerics.picks import Floats, Rows
from ..fitter import NOISE, NOISE_SPREAD
from .left_out import Block

MOST_PLATES = 32
"""With more, neighbouring plates share their effects."""

_SURE = 0.75
_NONE = 0.7  # The prior chance that plates do not differ.
_OFFSETS, _DRIFTS, _GAINS = (0.1, 0.3, 0.9), (0.15, 0.5), (0.05, 0.15)
_MISFIT = 0.3  # A plate's new candidates may all miss by this many standard deviations, by nature.
_STRETCH = 0.2  # Or by this share of their values.
_UNLINKED = 128
_NOISES = np.geomspace(1e-9, 2, 24)
_EXACT = 0.3  # The prior chance that there is hardly any noise.


@dataclass(frozen=True)
class PlateEffects:
    """The ``offsets`` and ``gains`` by plate, and the variance left in a corrected reading."""

    offsets: Floats
    gains: Floats
    variance: float

    def removed(self, values: Floats, plates: Rows) -> Floats:
        """Return readings as an average plate would have given them."""
        return np.asarray((values - self.offsets[plates]) / (1 + self.gains[plates]))


@dataclass(frozen=True)
class Linearised:
    """For each run: how its warped value depends on the effects, near the present estimate.

    Attributes:
        z: Its value on the model's scale, less the prior mean, if no effect were removed.
        precision: One over the variance of its noise, on that scale; 0 if it is not to be used.
        plates: Its plate, from 0.
        level: Its candidate's value in the outcome's units.
        slope: The warp's derivative there; 0 if plates do not affect the reading.
        y: The reading.
    """

    z: Floats
    precision: Floats
    plates: Rows
    level: Floats
    slope: Floats
    y: Floats


def estimate(
    blocks: Iterable[Block], runs: Linearised, spread: float, noise: float | None
) -> PlateEffects | None:
    """Return the effects, or None unless the readings clearly show some.

    ``spread`` is the readings' standard deviation, and ``noise`` the noise that was fitted, if any.
    """
    P = runs.plates.max() + 1
    between, within = np.zeros((4 * P + 2,) * 2), np.zeros((2 * P + 1,) * 2)
    spare = differing = 0
    for block in blocks:
        more = _evidence(block, runs, P, spread)
        between, within = between + more[0], within + more[1]
        spare, differing = spare + more[2], differing + more[3]
    if differing == 1 and spare > 1:  # Then it is that candidate, and not its plate.
        return None
    # Without repeats, a large plate that was well chosen looks just like one that reads high.
    if not spare and np.bincount(runs.plates).max() > _UNLINKED:
        return None
    # Integrate out the mean and each plate's natural misfit, which have unit priors.
    kept, rest = slice(2 * P + 1), slice(2 * P + 1, None)
    solved = np.linalg.solve(between[rest, rest] + np.eye(2 * P + 1), between[rest, kept])
    between = between[kept, kept] - between[kept, rest] @ solved
    ratios, log_prior = _noise_grid(noise)
    joint = between + within / ratios[:, None, None]
    A, h = joint[:, :-1, :-1], joint[:, :-1, -1:]
    base = log_prior - (within[-1, -1] / ratios + spare * np.log(ratios)) / 2
    scores, means, covariances = [], [], []
    for root in _prior_roots(P):
        # Without noise the evidence is so strong that rounding can make it indefinite.
        values, vectors = np.linalg.eigh(root.T @ A @ root)
        factor = root @ vectors / np.sqrt(1 + values.clip(0))[:, None]
        covariances.append(factor @ factor.swapaxes(1, 2))
        means.append(factor @ (factor.swapaxes(1, 2) @ h))
        scores.append(base + ((h * means[-1]).sum((1, 2)) - np.log1p(values.clip(0)).sum(1)) / 2)
    odds = special.logsumexp(scores) - np.log(len(scores)) - special.logsumexp(base)
    if odds + special.logit(1 - _NONE) < special.logit(_SURE):
        return None
    weights = special.softmax(scores)
    mean = np.tensordot(weights, means)
    apart = np.array(means) - mean
    covariance = np.tensordot(weights, covariances + apart * apart.swapaxes(-1, -2))
    at_top = np.hstack([spread * np.eye(P), runs.level.max() * np.eye(P)])
    variance = float(np.trace(at_top @ covariance @ at_top.T) / P)
    return PlateEffects(spread * mean[:P, 0], mean[P:, 0].clip(-0.7, 3), variance)


def _evidence(
    block: Block, runs: Linearised, P: int, spread: float
) -> tuple[Floats, Floats, int, int]:
    """Return the normal equations between candidates and within them, and two counts.

    Their columns are the offsets, the gains and the readings; between candidates also the misfits
    and the mean. The counts are of spare runs, and of candidates whose runs differ.
    """
    z, precision, plates, level, slope, y = (part[block.runs] for part in vars(runs).values())
    on = np.eye(P)[plates]
    design = slope[:, None] * np.hstack([spread * on, level[:, None] * on])

    def means(columns: Floats, weights: Floats) -> Floats:
        sums = np.column_stack([block.total(weights * column) for column in columns.T])
        return np.asarray(sums / block.total(weights).clip(1e-300)[:, None])

    inverse, first = block.inverse(precision), np.unique(block.group, return_index=True)[1]
    misfit = _MISFIT * np.median(inverse.diagonal()) ** -0.5 * on[first]
    merged = means(np.column_stack([design, z]), precision)
    merged = np.column_stack([merged, misfit, _STRETCH * merged[:, P : 2 * P], np.ones(len(first))])
    weights, columns = precision * (slope > 0), np.column_stack([design, slope * y])
    contrasts = columns - means(columns, weights)[block.group]
    spare = np.count_nonzero(weights) - np.count_nonzero(block.total(weights))
    differing = np.count_nonzero(block.total(weights * (np.abs(contrasts[:, -1]) > 1e-9)))
    return (
        merged.T @ inverse @ merged,
        contrasts.T * weights @ contrasts,
        int(spare),
        int(differing),
    )


def _noise_grid(fitted: float | None) -> tuple[Floats, Floats]:
    """Return noise variances over the fitted one, which has absorbed any effects, and a prior."""
    if fitted is None:
        return np.ones(1), np.zeros(1)
    usual = special.softmax(-((np.log(_NOISES / NOISE) / NOISE_SPREAD) ** 2) / 2)
    exact = _NOISES < 1e-5
    return _NOISES / fitted, np.log((1 - _EXACT) * usual + _EXACT * exact / exact.sum())


def _prior_roots(P: int) -> list[Floats]:
    """Return a ``2P x k`` root of each prior covariance of the offsets and gains."""
    apart, none = np.eye(P) - 1 / P, np.zeros((P, P))
    drift = np.column_stack([np.linspace(-1, 1, P), 0.15 * apart])
    return [
        *(np.vstack([size * apart, none]) for size in _OFFSETS),
        *(np.vstack([size * drift, 0 * drift]) for size in _DRIFTS),
        *(np.vstack([none, size * apart]) for size in _GAINS),
        np.block([[_OFFSETS[1] * apart, none], [none, _GAINS[1] * apart]]),
    ]
