"""The default planner: fit, predict, score and select. No candidate is dropped for good."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from ..goals import repeats
from ..goals.assessment import Assessment
from ..goals.calibration import Calibration, overview
from ..goals.evidence import Evidence
from ..goals.evolution import evolve_candidates, unseen
from ..goals.posterior import PoolPosterior, PosteriorChunk
from ..models.feasibility import FeasibilityModel
from ..models.modeller import ModelChoice, Modeller
from ..models.surrogate import Surrogate
from ..numerics.candidates import Candidates
from ..numerics.covariance import Covariance
from ..numerics.picks import Floats, Rows
from ..numerics.selection import select
from ..numerics.shards import Slice
from ..numerics.streamed import Matrix, Streamed, matrix_of, slices_of, spans_of
from ..pools.sharded import Sharded
from ..pools.sources import InMemory, Source
from ..runs import forecasts
from ..runs.findings import Findings, first_look
from ..runs.table import RunTable
from ..space.index import CandidateIndex
from .modes import Proposal, Request, Verdict

EXACT_BATCH = 2048
"""Larger batches are selected at fixed rank."""

_FIRST_ROUND_CHOICE = 4  # Candidates drawn for each run of a first round.
_SAMPLE = 4096
_CONTENDERS = 64
_DOUBTFUL_SHARE = 4  # At most one run in so many goes to a doubtful reading.
_DISTINCT = 1e5  # The points that a region counts as, when all must be covered at once.
_SCOPE = " The bound covers the whole space, as far as a search for the highest interval reached."


class Planner:
    """Turns the runs so far into an assessment and the next runs. Larger values are better.

    Args:
        space: The candidates.
        model: The user's settings for the model.
        single_round: Whether this is plain MVR: one round over the whole pool.
        top_k: The number of best candidates to look for.
    """

    def __init__(
        self, space: CandidateIndex, model: ModelChoice, single_round: bool, top_k: int
    ) -> None:
        self._space, self._model = space, model
        self._single_round, self._top_k = single_round, top_k
        self._fitted: tuple[object, tuple[Surrogate, Findings]] | None = None

    def _points(
        self, seed: int, least: int, fixed: Mapping[int, float]
    ) -> tuple[Source, np.ndarray, Modeller, np.random.Generator]:
        """Return the numbered points and a sample of any region, which are open, and a modeller."""
        space, region = self._space, self._space.region
        X, typical, rng = space.X, space.pool, np.random.default_rng([space.seed, seed])
        if region is not None:
            typical = InMemory(region.fixing(fixed).sample(max(_SAMPLE, least), rng))
            X = X.plus(unseen(typical[:], X[:]))
        is_open = space.open & space.matching(fixed)
        is_open = np.pad(is_open, (0, len(X) - len(is_open)), constant_values=True)
        finite = region is None or region.size < math.inf
        return X, is_open, Modeller(self._model, space.scales(typical, X), finite), rng

    def _fit(
        self, runs: RunTable, modeller: Modeller, at: Matrix, fixed: Mapping[int, float]
    ) -> tuple[Surrogate, Findings]:
        """Return the last fit if nothing that it depends on has changed."""
        results = np.stack([runs.rows, runs.told, runs.values, runs.noise, runs.censoring])
        key = results.tobytes(), len(self._space.X), dict(fixed)
        if self._fitted is None or self._fitted[0] != key:
            self._fitted = key, modeller.fit(at, runs[runs.measured])
        return self._fitted[1]

    @torch.no_grad()
    def inspect(self, runs: RunTable) -> Findings:
        """Return the findings of `analyse`, without a pass over the pool."""
        if self._model.model is not None:
            return first_look(runs[runs.measured], self._model.ends)
        X, _, modeller, _ = self._points(int(runs.told.sum()), len(runs.rows), {})
        return self._fit(runs, modeller, Streamed(X, modeller.features), {})[1]

    @torch.no_grad()
    def analyse(self, runs: RunTable, fixed: Mapping[int, float] | None = None) -> Assessment:
        """Return the assessment of all runs; in a region, among points with ``fixed`` columns."""
        region, measured, fixed = self._space.region, runs[runs.measured], fixed or {}
        X, is_open, modeller, rng = self._points(int(runs.told.sum()), len(runs.rows), fixed)
        at = Streamed(X, modeller.features)[:] if region else matrix_of(X, modeller.features)
        (surrogate, found), feasibility = self._fit(runs, modeller, at, fixed), FeasibilityModel()
        evidence = Evidence(measured, found, self._model.ends, len(runs.failed))
        worked = ~np.isnan(runs.values)
        worked[runs.measured[found.penalty]] = False
        rows, told = np.flatnonzero(is_open), runs.told
        sample = rows[:: len(rows) // _SAMPLE + 1].copy()
        safe = worked[told].all()
        if evidence.scattered:
            feasibility = FeasibilityModel(rate=worked[told].mean())
        elif not safe:
            feasibility = FeasibilityModel.fit(modeller, at, runs.rows[told], worked[told], sample)
        chunk_of, spans = partial(PosteriorChunk.of, surrogate, feasibility), spans_of(at)
        seen = np.unique(measured.rows[is_open[measured.rows] & found.modelled])
        unmeasured = (
            _DISTINCT
            if region
            else len(rows) - is_open[np.unique(measured.rows[found.believed])].sum()
        )
        average, unexplained = overview(surrogate, at, sample)
        calibration = Calibration.of(measured, found, unmeasured, unexplained)
        if region:

            def chunk_at(X: Floats, first: int) -> PosteriorChunk:
                return chunk_of(modeller.features(X, first + np.arange(len(X))), seen[:0])

            start = X[:], chunk_of(at, np.flatnonzero(~is_open))
            points, chunk = evolve_candidates(
                region.fixing(fixed), *start, chunk_at, surrogate, calibration.width, rng
            )
            X, at, posterior = InMemory(points), chunk.features, PoolPosterior.of_one(chunk)
        else:
            closed = [np.flatnonzero(~is_open[span]) for span in spans]
            posterior = PoolPosterior(slices_of(at).derive(chunk_of, closed), spans)
        anywhere = self._single_round or not len(seen) or (region and safe)
        eligible = np.sort(posterior.leading(_CONTENDERS, viable=True)[0]) if anywhere else seen

        def locate(points: Floats) -> tuple[Tensor, Rows]:
            rows = self._space.find(points)
            return modeller.features(points, rows), rows

        scope = _SCOPE if region else ""
        return Assessment(
            surrogate,
            feasibility,
            evidence,
            X,
            at,
            posterior,
            eligible,
            calibration,
            average,
            locate,
            scope,
        )

    @torch.no_grad()
    def propose(self, runs: RunTable, verdict: Verdict | None, request: Request) -> Proposal:
        """Return the next runs, with their forecasts; without a verdict, a space-filling design."""
        if not isinstance(verdict, Assessment) or verdict.evidence.blank:
            return self._design(runs, request)
        if request.fixed:
            verdict = self.analyse(runs, request.fixed)
        posterior, surrogate, at = verdict.posterior, verdict.surrogate, verdict.features
        level, pending = posterior.level(request.later, self._top_k), runs.rows[runs.pending]
        candidates = Candidates(at, surrogate.covariance.kernel, surrogate.noise_at)
        evidence, allowed = verdict.evidence, request.allowed
        doubtful, links = (
            rows[(allowed[rows] > 0) & ~np.isin(rows, pending)]
            for rows in (repeats.to_confirm(evidence), repeats.links(evidence, posterior))
        )
        picks = doubtful[: math.ceil(request.q / _DOUBTFUL_SHARE)]
        if len(picks) < request.q:
            rest = _without_futile(request, verdict, pending, picks)
            if evidence.scattered and not self._space.region:
                rest = self._at_random(rest, len(runs.rows))
            slices = posterior.slices(level, rest.allowed, with_variance=not len(pending))
            new = _pick(surrogate.covariance, at[pending], candidates, slices, rest)
            picks = repeats.linked(np.append(picks, new), links, evidence)
        noise = surrogate.noise_at(candidates.kernel.embed(at[picks])).cpu().numpy()
        expected = forecasts.from_gaussians(*posterior.moments(picks), noise, surrogate.to_outcomes)
        return replace(self._proposal(verdict.X, picks), forecasts=expected)

    def _at_random(self, request: Request, seed: int) -> Request:
        """Return the request with a few random candidates for each run, as a first round has."""
        rng, allowed = np.random.default_rng([self._space.seed, seed]), 0 * request.allowed
        drawn = self._space.draw(
            request.allowed * rng.random(len(allowed)), _FIRST_ROUND_CHOICE * request.q, rng
        )
        allowed[drawn] = request.allowed[drawn]
        return replace(request, allowed=allowed)

    def _design(self, runs: RunTable, request: Request) -> Proposal:
        """Return runs that spread out, beside all that were asked for."""
        earlier, space = runs.rows[runs.asked], self._space
        X, is_open, modeller, rng = self._points(0, 2 * (request.q + len(earlier)), request.fixed)
        weights, prior = is_open.astype(float), modeller.prior
        weights[: len(request.allowed)] *= request.allowed
        at = Streamed(X, modeller.features)

        def spread(points: Matrix, weights: Floats) -> Rows:
            candidates = Candidates.with_noise(points, prior.kernel, prior.noise)
            return _pick(Covariance(prior.kernel), at[earlier], candidates, weights, request)

        if self._single_round:
            return self._proposal(X, spread(matrix_of(X, modeller.features), weights))
        if space.region and len(X) - len(space.X) >= request.q:
            # Its sample is spread evenly, and any choice among it would only push runs outwards.
            return self._proposal(X, len(space.X) + np.arange(request.q))
        # Over a whole numeric pool, maximum variance would sit in the corners.
        drawn = space.draw(weights, _FIRST_ROUND_CHOICE * (request.q + len(earlier)), rng)
        return self._proposal(X, drawn[spread(at[drawn], weights[drawn])])

    def _proposal(self, X: Source, picks: Rows) -> Proposal:
        return Proposal.without_forecasts(picks, X[picks] if self._space.region else None)


def _without_futile(request: Request, verdict: Assessment, pending: Rows, chosen: Rows) -> Request:
    """Return the request for the runs beside those ``chosen``; without noise, for new ones."""
    q, allowed, evidence = request.q - len(chosen), request.allowed, verdict.evidence
    taken = np.unique(
        np.concatenate([evidence.runs.rows[evidence.found.believed], pending, chosen])
    )
    room = len(verdict.X) - np.count_nonzero(allowed == 0) - np.count_nonzero(allowed[taken])
    if not evidence.exact or room < q:
        # Until some replicate has shown noise, no candidate is worth several wells of one plate.
        wary = not evidence.noisy and room > _FIRST_ROUND_CHOICE * q
        return replace(request, q=q, unique=request.unique or bool(wary))
    allowed = allowed.copy()
    allowed[taken] = 0
    return replace(request, q=q, allowed=allowed, unique=True)


def _pick(
    covariance: Covariance,
    started: Tensor,
    candidates: Candidates,
    weights: Floats | Sharded[Slice],
    request: Request,
) -> Rows:
    """Return the picks of maximum weighted variance, given the runs that have ``started``."""
    features = covariance.kernel.embed(started)
    return select(
        covariance.given(features, candidates.noise_at(features)) if len(started) else covariance,
        candidates,
        request.q,
        weights,
        unique=request.unique,
        exact_limit=EXACT_BATCH,
        at_most=True,
        report=request.report,
    )
