"""Fit the default model to real readings: set slips and penalties aside, and remove plate effects.

On clean readings this is one fit. Each thing that is found costs another, from a warm start.
"""

from collections.abc import Callable, Iterator

import numpy as np
import torch

from ...numerics.picks import Floats
from ...numerics.streamed import Matrix
from ...runs import plausibility
from ...runs.findings import Doubt, Findings, first_look
from ...runs.outcome import Outcome
from ...runs.plausibility import Mask
from ...runs.readings import LEAST_NOISE, Readings
from ...runs.table import RunTable
from ..screening.warp import YeoJohnson
from ..surrogate import KernelSurrogate, Prior
from . import censored, plates, slips
from .left_out import Block, blocks

_NAMED = 0.25  # A reading with this chance of being wrong is named, and with 0.5 set aside.
_ASTONISHING = 6.0  # So is one whose error is this many standard deviations, though believed.
_SMALLEST_PLATE = 4
_OVERSHOOT = 0.1  # Of the readings' spread: the least noise allowed for at the ends of a range.


class Inspector:
    """One inspection of the runs that have values.

    Args:
        features: The candidates, as the kernel takes them.
        runs: Larger values are better.
        outcome: What they measure.
        fit: Returns the prior whose hyperparameters suit some readings on a unit scale.
    """

    def __init__(
        self,
        features: Matrix,
        runs: RunTable,
        outcome: Outcome,
        fit: Callable[[Readings], Prior],
    ) -> None:
        self._features, self._runs, self._fit_prior = features, runs, fit
        self._first, self._ends = first_look(runs, outcome), outcome.signed(outcome.ends)
        self._y, self._used = self._first.values, self._first.believed.copy()
        self._fitted = np.empty(0)
        self._far = np.zeros(len(self._y), bool)
        bulk = plausibility.fences(self._y[self._used])
        self._vague = (
            runs.noise > (np.abs(self._y - self._y.clip(*bulk)) / 4).clip(np.ptp(bulk)) ** 2
        )
        sharp = self._used & ~self._vague
        if sharp.any():
            self._far[sharp] = plausibility.penalties(self._y[sharp], runs.rows[sharp])
        if plausibility.scattered(runs[self._used]):
            self._far = self._used & (self._y == self._y[self._used].min())
        self._used &= ~self._far
        self._floor = self._pile(self._y[self._used].min()) & (runs.censoring == 0)
        self._floor &= np.ptp(self._y[self._used]) > 0
        self._plain = (runs.censoring == 0) & ~self._floor & ~self._vague
        self._plain &= ~self._pile(self._y[self._used].max())

    def _pile(self, at: float) -> Mask:
        return plausibility.pile(self._y, self._runs.rows, at)

    def result(self) -> tuple[KernelSurrogate, Findings]:
        """Return the posterior, and what was found."""
        first, runs = self._first, self._runs
        wrong, replicated, expected = self._judge()
        believed = first.believed & (wrong < 0.5)
        self._used &= believed
        self._fit(self._y, self._used)
        variance = self._remove_plate_effects()
        z, precision = self._with_stand_ins()
        mean, doubt = self._left_out(z, precision)
        errors = (self._z - mean) / np.sqrt(doubt + self._noise)
        errors = np.where(self._used, errors * (self._sides * errors >= 0), np.nan)
        astonishing = self._plain & ~replicated & (np.abs(errors) > _ASTONISHING)
        named = (wrong > _NAMED) | astonishing & ~slips.among_decades(self._y)
        kind = np.where(replicated, Doubt.CONTRADICTED, Doubt.UNEXPECTED)
        doubts = np.where(first.doubts > 0, first.doubts, kind * (named & (runs.noise != 0)))
        findings = Findings(
            self._y,
            first.values - self._y,
            doubts.astype(np.int8),
            believed,
            self._far & believed,
            expected,
            errors,
            variance,
        )
        used = self._used
        noise = np.where(self._sides, 1 / precision.clip(1e-300), self._told)
        readings = Readings.merge(runs.rows[used], z[used] + self._prior.mean, noise[used])
        X = self._features[readings.rows]
        return KernelSurrogate.given(self._prior, X, readings, self._warp), findings

    @property
    def _sides(self) -> Floats:
        """Which readings are limits. A pile at the bottom says only "this bad or worse"."""
        return np.where(self._floor, -1.0, np.sign(self._runs.censoring))

    def _fit(self, y: Floats, used: Mask, gentle: bool = False) -> None:
        """Fit the warp and the prior, unless they were last fitted to the same values."""
        fitted = np.where(used, y, np.nan)
        if np.array_equal(fitted, self._fitted, equal_nan=True):
            return
        self._fitted, runs = fitted, self._runs
        self._warp = YeoJohnson().fit(torch.tensor(y[used]), torch.tensor(runs.noise[used]), gentle)
        z, told = (part.numpy() for part in self._warp(torch.tensor(y), torch.tensor(runs.noise)))
        self._prior = self._fit_prior(Readings.merge(runs.rows[used], z[used], told[used]))
        self._z, self._told = z - self._prior.mean, told
        self._noise = np.where(np.isnan(told), self._prior.noise, told.clip(LEAST_NOISE))

    def _blocks(self) -> Iterator[Block]:
        return blocks(self._prior.kernel, self._features, self._runs.rows)

    def _left_out(self, z: Floats, precision: Floats) -> tuple[Floats, Floats]:
        """Return the mean and variance of each run's true value, given the other candidates."""
        moments = np.empty((2, len(z)))
        for block in self._blocks():
            moments[:, block.runs] = block.without_candidate(z[block.runs], precision[block.runs])
        return moments[0], moments[1]

    def _warped(self, y: Floats) -> tuple[Floats, Floats]:
        """Return values on the model's scale less the prior mean, and the warp's slope."""
        at = torch.tensor(y)
        return self._warp.warp(at).numpy() - self._prior.mean, self._warp.slope(at).numpy()

    def _unwarped(self, z: Floats) -> Floats:
        return self._warp.unwarp(torch.tensor(z + self._prior.mean)).numpy()

    def _judge(self) -> tuple[Floats, Mask, Floats]:
        """Return each reading's chance of being wrong, if it has replicates, and its prediction.

        The model that judges sees extreme readings pulled in, and no replicates that are at odds.
        """
        y, used, rows = self._y, self._used, self._runs.rows
        odd = np.zeros(len(y), bool)
        odd[used] = plausibility.at_odds(y[used], rows[used])
        odd &= 2 * odd.sum() < used.sum()
        pulled = np.where(self._vague, y, y.clip(*plausibility.fences(y[used])))
        self._fit(pulled, used & ~odd, gentle=bool(((pulled != y) | odd)[used].any()))
        (mean, variance), replicated = np.empty((2, len(y))), np.zeros(len(y), bool)
        z = self._warped(y)[0]
        for block in self._blocks():
            at, precision = block.runs, used[block.runs] / self._noise[block.runs]
            prior = block.without_candidate(self._z[at], precision * ~odd[at])
            precision *= ~_furthest(block, z[at], prior[0], odd[at])
            mean[at], variance[at] = block.with_replicates(z[at], precision, *prior)
            replicated[at] = block.total((precision > 0).astype(float))[block.group] > (
                precision > 0
            )
        # Several penalties are no slips, and nor is a result that was told as exact.
        lone = self._far & (len(np.unique(y[self._far])) == self._far.sum() <= 2 + len(y) // 30)
        judged = (used | lone) & self._plain & (self._runs.noise != 0)
        wrong, sd = np.zeros(len(y)), np.sqrt(variance + self._noise)[judged]

        def ordinary(values: Floats) -> Floats:
            z, slope = self._warped(values)
            return slips.student_t((z - mean[judged]) / sd) * slope / sd

        def possible(values: Floats) -> Floats:
            nearest = values.clip(*self._ends)
            noise = np.sqrt(self._noise[judged]) / self._warped(nearest)[1]
            allowed = np.hypot(noise, _OVERSHOOT * (np.nanstd(self._fitted) or 1.0))
            return slips.student_t((values - nearest) / allowed) / slips.student_t(np.zeros(1))

        if len(np.unique(y[judged])) >= plausibility.FEWEST:
            wrong[judged] = slips.chance_wrong(y[judged], ordinary, ~replicated[judged], possible)
        return wrong, replicated, self._unwarped(mean)

    def _remove_plate_effects(self) -> float:
        """Correct the values by two Gauss-Newton steps, and return the variance that is left."""
        raw, used, runs = self._y, self._used, self._runs
        numbers, plate = np.unique(plausibility.plates_of(runs), return_inverse=True)
        count = min(len(numbers), plates.MOST_PLATES, used.sum() // _SMALLEST_PLATE)
        if count < 2 or (runs.noise == 0).all() or not np.ptp(raw[used]):
            return 0.0
        plate, variance = plate * count // len(numbers), 0.0
        _, group = np.unique(runs.rows, return_inverse=True)
        repeats = np.bincount(group, used)[group]
        for _ in range(2):
            precision = used / self._noise
            average = np.bincount(group, used * self._y)[group] / repeats.clip(1)
            predicted = self._unwarped(self._left_out(self._z, precision)[0])
            level = np.where(repeats > 1, average, predicted).clip(raw[used].min(), raw[used].max())
            slope = self._warped(level)[1] * self._plain
            z = self._z + slope * (raw - self._y)
            linear = plates.Linearised(z, precision, plate, level, slope, raw)
            noise = self._prior.noise if np.isnan(runs.noise[used]).any() else None
            if not (effects := plates.estimate(self._blocks(), linear, raw[used].std(), noise)):
                break
            self._y = np.where(self._plain & ~self._far, effects.removed(raw, plate), raw)
            variance = effects.variance
            self._fit(self._y, used)
        return variance

    def _with_stand_ins(self) -> tuple[Floats, Floats]:
        """Return each run's value and precision, with Gaussian stand-ins for censored ones."""
        z, precision = self._z.copy(), self._used / self._noise
        sides = self._sides * self._used
        for block in self._blocks() if sides.any() else ():
            if sides[at := block.runs].any():
                z[at], precision[at] = censored.sites(block, z[at], precision[at], sides[at])
        return z, precision


def _furthest(block: Block, z: Floats, predicted: Floats, odd: Mask) -> Mask:
    """Mark each odd candidate's run that is furthest from the median of runs and prediction."""
    result = np.zeros(len(z), bool)
    for group in np.unique(block.group[odd]):
        runs = np.flatnonzero(odd & (block.group == group))
        middle = np.median([*z[runs], predicted[runs[0]]])
        result[runs[np.abs(z[runs] - middle).argmax()]] = True
    return result
