"""The default mode: learn the kernel, weigh candidates by their gap, drop none for good."""

import math
from collections.abc import Callable, Mapping
from functools import partial

import gpytorch
import numpy as np
import torch
from torch import Tensor

from ...numerics.candidates import Candidates
from ...numerics.covariance import Covariance
from ...numerics.picks import Floats, Rows
from ...numerics.selection import select
from ..ledger import Ledger
from ..modes import Request, Verdict
from ..spaces.catalogue import Catalogue
from . import audit
from .analysis import Analysis, Field
from .model import Modeller
from .priors import Prior
from .scouting import scout, unseen
from .warp import Warp

EXACT_BATCH = 2048
"""Larger batches are selected at fixed rank."""

_FIRST_ROUND_CHOICE = 4  # Candidates drawn for each run of a first round.
_SAMPLE = 4096
_DISTINCT = 1e5  # The points that a region counts as, when all must be covered at once.
_SCOPE = " The bound covers the whole space, as far as a search for the highest interval reached."


class LearnedMode:
    """Turns the runs so far into an analysis and the next round. Larger values are better.

    Args:
        catalogue: The candidates.
        cat_dims: Their columns of level codes.
        covar_module: The user's kernel, if any.
        single_round: Whether this is plain MVR: one round over the whole pool.
        device: Where to compute.
    """

    def __init__(
        self,
        catalogue: Catalogue,
        cat_dims: list[int],
        covar_module: gpytorch.kernels.Kernel | None,
        single_round: bool,
        device: torch.device,
    ) -> None:
        self._catalogue, self._single_round = catalogue, single_round
        finite = catalogue.region is None or catalogue.region.size < math.inf
        self._modeller = partial(
            Modeller,
            cat_dims=cat_dims,
            covar_module=covar_module,
            own_effects=finite,
            device=device,
        )

    def _points(
        self, runs: Ledger, least: int, fixed: Mapping[int, float]
    ) -> tuple[Floats, np.ndarray, np.random.Generator]:
        """Return the catalogue and a sample of the region, if any, and which points are open."""
        catalogue = self._catalogue
        X, rng = catalogue.X, np.random.default_rng([catalogue.seed, int(runs.told.sum())])
        if catalogue.region is not None:
            X = np.vstack(
                [X, unseen(catalogue.region.fixing(fixed).sample(max(_SAMPLE, least), rng), X)]
            )
        is_open = catalogue.open & catalogue.matching(fixed)
        return X, np.pad(is_open, (0, len(X) - len(is_open)), constant_values=True), rng

    def analyse(self, runs: Ledger) -> Analysis:
        """Return the analysis of all runs."""
        return self._analyse(runs, {})

    @torch.no_grad()
    def _analyse(self, runs: Ledger, fixed: Mapping[int, float]) -> Analysis:
        region, measured, told = self._catalogue.region, runs[runs.measured], runs[runs.told]
        X, is_open, rng = self._points(runs, len(runs.rows), fixed)
        modeller, warp = self._modeller(X), Warp.fit(measured.values)
        at = modeller.coordinates(X, np.arange(len(X)))
        noise = measured.noise * warp.slope(measured.values) ** 2
        surrogate = modeller.fit(at, measured.rows, warp(measured.values), noise)
        success = _success_model(modeller, at, told)

        def field_at(X: Floats, first: int) -> Field:
            at = modeller.coordinates(X, first + np.arange(len(X)))
            return Field(X, at, np.ones(len(X), bool), *surrogate.predict(at), success(at))

        field = Field(X, at, is_open, *surrogate.predict(at), success(at))
        seen = np.bincount(measured.rows, minlength=len(X)) > 0
        size = _DISTINCT if region else is_open.sum()
        checked = audit.Audit.of(measured, size, not region and bool(seen[is_open].all()))
        if region:
            pick = partial(_pick, surrogate.prior, surrogate.covariance)
            field = scout(region.fixing(fixed), field, field_at, pick, checked.width, rng)
        eligible = np.flatnonzero(seen & is_open)
        if self._single_round or not len(eligible) or (region and not len(runs.failed)):
            eligible = np.flatnonzero(field.viable)

        def locate(points: Floats) -> tuple[Tensor, Rows]:
            rows = self._catalogue.find(points)
            return modeller.coordinates(points, rows), rows

        return Analysis(warp, surrogate, field, eligible, checked, locate, _SCOPE if region else "")

    @torch.no_grad()
    def propose(
        self, runs: Ledger, verdict: Verdict | None, request: Request
    ) -> tuple[Rows, Floats | None]:
        """Return the next round's rows, and their forecasts."""
        if not isinstance(verdict, Analysis):
            return self._first_round(runs, request), None
        if request.fixed:
            verdict = self._analyse(runs, request.fixed)
        field, surrogate = verdict.field, verdict.surrogate
        weights, prior = field.weights(request.later), surrogate.prior
        weights[: len(request.allowed)] *= request.allowed
        started = field.at[runs.rows[runs.pending]]
        covariance, variance = (
            _given(surrogate.covariance, prior, started),
            None if len(started) else field.variance,
        )
        picks = _pick(prior, covariance, field.at, weights, request, variance)
        expected = verdict.warp, field.mean[picks], field.variance[picks], surrogate.prior.noise
        return self._rows(field.X, picks), audit.forecasts(*expected)

    def _first_round(self, runs: Ledger, request: Request) -> Rows:
        X, is_open, _ = self._points(runs, 2 * request.q, request.fixed)
        modeller, weights = self._modeller(X), is_open.astype(float)
        weights[: len(request.allowed)] *= request.allowed
        # Over a whole numeric pool, maximum variance would sit in the corners. A region's sample
        # is already spread evenly, and any choice among it would only push runs outwards.
        choice = 1 if self._catalogue.region else _FIRST_ROUND_CHOICE
        drawn = np.argsort(-weights, kind="stable")
        drawn = drawn if self._single_round else drawn[: choice * request.q]
        prior, at = modeller.prior, modeller.coordinates(X[drawn], drawn)
        started = runs.rows[runs.pending]
        covariance = _given(
            Covariance(prior.kernel), prior, modeller.coordinates(X[started], started)
        )
        return self._rows(X, drawn[_pick(prior, covariance, at, weights[drawn], request)])

    def _rows(self, X: Floats, picks: Rows) -> Rows:
        return self._catalogue.enter(X[picks]) if self._catalogue.region else picks


def _success_model(modeller: Modeller, at: Tensor, told: Ledger) -> Callable[[Tensor], Floats]:
    """Regress success on the coordinates, so that what resembles a failure is tried less."""
    worked = ~np.isnan(told.values)
    if worked.all():
        return lambda points: np.ones(len(points))
    rate, spread = worked.mean(), worked.std()
    surrogate = modeller.fit(at, told.rows, (worked - rate) / spread)
    return lambda points: (rate + spread * surrogate.predict(points)[0]).clip(0.02, 1)


def _given(covariance: Covariance, prior: Prior, started: Tensor) -> Covariance:
    return covariance.given(
        prior.kernel.embed(started), started.new_full((len(started),), prior.noise)
    )


def _pick(
    prior: Prior,
    covariance: Covariance,
    at: Tensor,
    weights: Floats,
    request: Request,
    variance: Floats | None = None,
) -> Rows:
    return select(
        covariance,
        Candidates.with_noise(at, prior.kernel, prior.noise),
        min(request.q, int(np.count_nonzero(weights))) if request.unique else request.q,
        weights,
        unique=request.unique,
        variance=variance,
        exact_limit=EXACT_BATCH,
        report=request.report,
    )
