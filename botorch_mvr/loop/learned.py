"""The default mode: learn the kernel, weigh candidates by their gap, drop none for good."""

from collections.abc import Callable
from copy import deepcopy
from functools import partial

import gpytorch
import numpy as np
import torch
from torch import Tensor

from ..numerics.candidates import Candidates
from ..numerics.covariance import Covariance
from ..numerics.picks import Floats, Rows
from ..numerics.selection import select
from .analysis import Analysis, Forecast
from .modes import Runs
from .priors import MaternFamily, ModuleFamily, Prior, PriorFamily
from .readings import Readings
from .space import Space
from .surrogate import Surrogate
from .warp import Warp

EXACT_BATCH = 2048
"""Larger batches are selected at fixed rank."""

_FITTED_CANDIDATES = 640
_FIRST_ROUND_CHOICE = 4  # Candidates drawn for each run of a first round.
_CHECKED_FORECASTS = 16


class LearnedMode:
    """Turns the runs so far into an analysis and the next round. Larger values are better.

    Only `propose` changes anything, so looking at results in mid-round alters no later pick.

    Args:
        choices: The pool, already shuffled.
        cat_dims: Its columns of level codes.
        covar_module: The user's kernel, if any.
        single_round: Whether this is plain MVR: one round over the whole pool.
    """

    def __init__(
        self,
        choices: Tensor,
        cat_dims: list[int],
        covar_module: gpytorch.kernels.Kernel | None,
        single_round: bool,
    ) -> None:
        self._choices, self._single_round = choices, single_round
        self._family: PriorFamily
        self._coordinates: Callable[[Tensor, Tensor], Tensor]
        if covar_module is None:
            space = self._coordinates = Space(choices, cat_dims)
            counts = len(space.numeric), len(space.categorical)
            self._family = MaternFamily.initial(*counts, choices.device)
        else:
            self._coordinates = _as_given
            self._family = ModuleFamily(deepcopy(covar_module).to(choices.device).double())
        self._X = self._coordinates(choices, torch.arange(len(choices), device=choices.device))
        self._forecasts: dict[int, Forecast] = {}
        self._latest: tuple[int, PriorFamily, Analysis] | None = None

    def analyse(self, runs: Runs) -> Analysis | None:
        """Return the analysis of all runs, or None if none has a value."""
        rows, values = runs.rows, runs.values
        known = ~np.isnan(values)
        if not known.any():
            return None
        if self._latest is None or self._latest[0] != known.sum():
            warp = Warp.fit(values[known])
            readings = Readings.merge(rows[known], warp(values[known]))
            some = readings[_worth_fitting(readings.runs)]
            family = self._family.fitted(self._X[some.rows], some)
            surrogate = Surrogate.given(family.prior, self._X[readings.rows], readings)
            errors = np.concatenate(
                [[]] + [f.errors(values[i : i + len(f.mean)]) for i, f in self._forecasts.items()]
            )
            measured_all = len(readings) == len(self._X)
            varied = bool(np.ptp(values[known]) > 0)
            analysis = Analysis(
                warp,
                surrogate,
                *surrogate.predict(self._X),
                eligible=np.arange(len(self._X)) if self._single_round else readings.rows,
                errors=errors,
                audited=len(errors) >= (1 if measured_all else _CHECKED_FORECASTS) and varied,
                locate=partial(self._locate, measured=readings.rows),
            )
            self._latest = int(known.sum()), family, analysis
        return self._latest[2]

    def propose(
        self,
        runs: Runs,
        q: int,
        allowed: Floats,
        unique: bool,
        report: Callable[[int], object],
    ) -> Rows:
        """Return the next round's rows; ``allowed`` is a factor on each candidate's weight."""
        analysis = self.analyse(runs)
        if analysis is None or self._latest is None:
            prior, variance, weights = self._family.prior, None, allowed
            covariance = Covariance(prior.kernel)
            if not self._single_round:
                # Over a whole numeric pool, maximum variance would sit in the corners.
                drawn = np.argsort(-allowed, kind="stable")[: _FIRST_ROUND_CHOICE * q]
                return drawn[_pick(prior, covariance, self._X[drawn], q, allowed[drawn], unique)]
        else:
            prior, covariance = analysis.surrogate.prior, analysis.surrogate.covariance
            variance, weights = analysis.variance, allowed * analysis.weights()
        picks = _pick(prior, covariance, self._X, q, weights, unique, variance, report)
        if analysis is not None and self._latest is not None:
            self._family, self._forecasts[len(runs.rows)] = (
                self._latest[1],
                analysis.forecast(picks),
            )
        return picks

    def _locate(self, X: Tensor, measured: Rows) -> Tensor:
        """Return the coordinates of any points; a copy of a measured candidate is that one."""
        both = torch.cat([self._choices[measured].double(), X.double()]).cpu().numpy() + 0.0
        _, first, group = np.unique(both, axis=0, return_index=True, return_inverse=True)
        match = first[group.reshape(-1)[len(measured) :]]
        identity = np.append(measured, -1)[np.minimum(match, len(measured))]
        return self._coordinates(X, torch.from_numpy(identity).to(X.device))


def _worth_fitting(runs: Rows) -> Rows:
    """Choose the most replicated candidates, and as many others; the pool's order is random."""
    ranked = np.argsort(-runs, kind="stable")
    half = _FITTED_CANDIDATES // 2
    return np.sort(np.concatenate([ranked[:half], np.sort(ranked[half:])[:half]]))


def _as_given(X: Tensor, identity: Tensor) -> Tensor:
    return X.double()


def _pick(
    prior: Prior,
    covariance: Covariance,
    X: Tensor,
    q: int,
    weights: Floats,
    unique: bool,
    variance: Floats | None = None,
    report: Callable[[int], object] | None = None,
) -> Rows:
    candidates = Candidates.with_noise(X, prior.kernel, prior.noise)
    return select(
        covariance,
        candidates,
        q,
        weights,
        unique=unique,
        variance=variance,
        exact_limit=EXACT_BATCH,
        report=report,
    )
