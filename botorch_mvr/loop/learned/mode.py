"""The default mode: learn the kernel, weigh candidates by their gap, drop none for good."""

import math
from collections.abc import Mapping
from functools import partial

import gpytorch
import numpy as np
import torch
from torch import Tensor

from ...numerics.candidates import Candidates
from ...numerics.covariance import Covariance
from ...numerics.picks import Floats, Rows
from ...numerics.selection import select
from ...numerics.shards import Slice
from ...numerics.streamed import Matrix, Streamed, matrix_of, slices_of, spans_of
from ...pools.held import Held
from ...pools.sources import InMemory, Source
from ..ledger import Ledger
from ..modes import Request, Verdict
from ..spaces.catalogue import Catalogue
from . import audit
from .analysis import Analysis
from .field import Field, Survey
from .model import Modeller
from .priors import Prior
from .scouting import scout, unseen
from .success import Success
from .warp import Warp

EXACT_BATCH = 2048
"""Larger batches are selected at fixed rank."""

_FIRST_ROUND_CHOICE = 4  # Candidates drawn for each run of a first round.
_SAMPLE = 4096
_CONTENDERS = 64
_DISTINCT = 1e5  # The points that a region counts as, when all must be covered at once.
_SCOPE = " The bound covers the whole space, as far as a search for the highest interval reached."


class LearnedMode:
    """Turns the runs so far into an analysis and the next round. Larger values are better.

    Args:
        catalogue: The candidates.
        cat_dims: Their columns of level codes.
        covar_module: The user's kernel, if any.
        single_round: Whether this is plain MVR: one round over the whole pool.
        top_k: The number of best candidates to look for.
        device: Where to compute.
    """

    def __init__(
        self,
        catalogue: Catalogue,
        cat_dims: list[int],
        covar_module: gpytorch.kernels.Kernel | None,
        single_round: bool,
        top_k: int,
        device: torch.device,
    ) -> None:
        self._catalogue, self._single_round, self._top_k = catalogue, single_round, top_k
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
    ) -> tuple[Source, np.ndarray, np.random.Generator]:
        """Return the catalogue and a sample of the region, if any, and which points are open."""
        catalogue = self._catalogue
        X, rng = catalogue.X, np.random.default_rng([catalogue.seed, int(runs.told.sum())])
        if catalogue.region is not None:
            X = X.plus(
                unseen(catalogue.region.fixing(fixed).sample(max(_SAMPLE, least), rng), X[:])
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
        at = Streamed(X, modeller.coordinates)[:] if region else matrix_of(X, modeller.coordinates)
        noise = measured.noise * warp.slope(measured.values) ** 2
        surrogate = modeller.fit(at, measured.rows, warp(measured.values), noise)
        success = Success()
        if len(runs.failed):
            rows = np.flatnonzero(is_open)
            success = Success.fit(modeller, at, told, rows[:: len(rows) // _SAMPLE + 1])
        field_of, spans = partial(Field.of, surrogate, success), spans_of(at)
        seen = np.unique(measured.rows[is_open[measured.rows]])
        size = _DISTINCT if region else int(np.count_nonzero(is_open))
        checked = audit.Audit.of(measured, size, not region and len(seen) == size)
        if region:

            def field_at(X: Floats, first: int) -> Field:
                return field_of(modeller.coordinates(X, first + np.arange(len(X))), seen[:0])

            pick = partial(_pick, surrogate.prior, surrogate.covariance)
            start = X[:], field_of(at, np.flatnonzero(~is_open))
            points, field = scout(region.fixing(fixed), *start, field_at, pick, checked.width, rng)
            X, at, survey = InMemory(points), field.at, Survey.of_one(field)
        else:
            closed = [np.flatnonzero(~is_open[span]) for span in spans]
            survey = Survey(slices_of(at).derive(field_of, closed), spans)
        anywhere = self._single_round or not len(seen) or (region and not len(runs.failed))
        eligible = np.sort(survey.leading(_CONTENDERS, viable=True)[0]) if anywhere else seen

        def locate(points: Floats) -> tuple[Tensor, Rows]:
            rows = self._catalogue.find(points)
            return modeller.coordinates(points, rows), rows

        scope = _SCOPE if region else ""
        return Analysis(warp, surrogate, X, at, survey, eligible, checked, locate, scope)

    @torch.no_grad()
    def propose(
        self, runs: Ledger, verdict: Verdict | None, request: Request
    ) -> tuple[Rows, Floats | None]:
        """Return the next round's rows, and their forecasts."""
        if not isinstance(verdict, Analysis):
            return self._first_round(runs, request), None
        if request.fixed:
            verdict = self._analyse(runs, request.fixed)
        survey, prior = verdict.survey, verdict.surrogate.prior
        started = verdict.at[runs.rows[runs.pending]]
        covariance = _given(verdict.surrogate.covariance, prior, started)
        level = survey.level(request.later, self._top_k)
        slices = survey.slices(level, request.allowed, with_variance=not len(started))
        picks = _pick(prior, covariance, verdict.at, slices, request)
        expected = audit.forecasts(verdict.warp, *survey.moments(picks), prior.noise)
        return self._rows(verdict.X, picks), expected

    def _first_round(self, runs: Ledger, request: Request) -> Rows:
        X, is_open, rng = self._points(runs, 2 * request.q, request.fixed)
        modeller, weights = self._modeller(X), is_open.astype(float)
        weights[: len(request.allowed)] *= request.allowed
        prior, at = modeller.prior, Streamed(X, modeller.coordinates)
        covariance = _given(Covariance(prior.kernel), prior, at[runs.rows[runs.pending]])
        if self._single_round:
            everywhere = matrix_of(X, modeller.coordinates)
            return self._rows(X, _pick(prior, covariance, everywhere, weights, request))
        # Over a whole numeric pool, maximum variance would sit in the corners. A region's sample
        # is already spread evenly, and any choice among it would only push runs outwards.
        size = request.q * (1 if self._catalogue.region else _FIRST_ROUND_CHOICE)
        if self._catalogue.shuffled or np.count_nonzero(weights == 1) < size:
            drawn = np.argsort(-weights, kind="stable")[:size]
        else:
            drawn = rng.choice(np.flatnonzero(weights == 1), size, replace=False)
        return self._rows(X, drawn[_pick(prior, covariance, at[drawn], weights[drawn], request)])

    def _rows(self, X: Source, picks: Rows) -> Rows:
        return self._catalogue.enter(X[picks]) if self._catalogue.region else picks


def _given(covariance: Covariance, prior: Prior, started: Tensor) -> Covariance:
    return covariance.given(
        prior.kernel.embed(started), started.new_full((len(started),), prior.noise)
    )


def _pick(
    prior: Prior,
    covariance: Covariance,
    at: Matrix,
    weights: Floats | Held[Slice],
    request: Request,
    variance: Floats | None = None,
) -> Rows:
    return select(
        covariance,
        Candidates.with_noise(at, prior.kernel, prior.noise),
        request.q,
        weights,
        unique=request.unique,
        variance=variance,
        exact_limit=EXACT_BATCH,
        at_most=True,
        report=request.report,
    )
