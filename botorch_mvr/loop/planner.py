"""The default planner: fit, predict, score and select. No candidate is dropped for good."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import torch

from ..goals import repeats, sharing
from ..goals.assessment import Assessment
from ..goals.optimum import beta_for
from ..goals.several import rule
from ..goals.several.verdict import TradeOffs
from ..models.modeller import ModelChoice
from ..numerics.candidates import Candidates
from ..numerics.linalg import chunks
from ..numerics.picks import Floats, Rows, firsts
from ..pools.sources import Source
from ..runs import forecasts
from ..runs.findings import Findings
from ..runs.outcome import Aims
from ..runs.related import Related
from ..runs.table import RunTable
from ..space.index import CandidateIndex
from .analysis import Analyst, guided
from .design import CHOICE, Designer, pick
from .modes import Proposal, Request, Verdict

_SHARED_AMONG = 2**18  # The most candidates that the choice of shared values looks at.
_NONE = np.empty(0, np.intp)
_SCATTERED_BETA = 0.5  # Among scattered hits, exploring would only push runs outwards.
_DOUBTFUL_SHARE = 4  # At most one run in so many goes to a doubtful reading.
_VERIFIED_SHARES = (4, 12)  # The same for doubt about a limit: in the last round, and before.


class Planner:
    """Turns the runs so far into an assessment and the next runs. Larger values are better.

    Args:
        space: The candidates.
        aims: The outcomes.
        model: The user's settings for the model.
        single_round: Whether this is plain MVR: one round over the whole pool.
        top_k: The number of best candidates to look for.
        related: Other campaigns in this space.
    """

    @torch.no_grad()
    def __init__(
        self,
        space: CandidateIndex,
        aims: Aims,
        model: ModelChoice,
        single_round: bool,
        top_k: int,
        related: Sequence[Related],
    ) -> None:
        model = guided(model, space, aims, related)
        self._space, self._cat_dims, self._top_k = space, model.cat_dims, top_k
        self._designer = Designer(space, aims, model, single_round)
        self._analyst = Analyst(space, aims, model, single_round)

    @torch.no_grad()
    def inspect(self, runs: RunTable, outcome: int) -> Findings:
        """Return what is found in the readings of one outcome."""
        return self._analyst.inspect(runs, outcome)

    @torch.no_grad()
    def weights(self, runs: RunTable, outcome: int) -> dict[str, float]:
        """Return how much each related campaign counts in the estimates of one outcome."""
        return self._analyst.weights(runs, outcome)

    @torch.no_grad()
    def analyse(self, runs: RunTable) -> Assessment | TradeOffs:
        """Return the verdict on all runs."""
        return self._analyst.analyse(runs, {})

    @torch.no_grad()
    def propose(self, runs: RunTable, verdict: Verdict | None, request: Request) -> Proposal:
        """Return the next runs, with their forecasts; without a verdict, a space-filling design."""
        if not isinstance(verdict, Assessment | TradeOffs):
            return self._design(runs, request)
        if request.fixed or (self._space.region and (request.within or self._renumbered(verdict))):
            verdict = self._analyst.analyse(runs, request.fixed, request.within)
        models = [verdict] if isinstance(verdict, Assessment) else list(verdict.models.values())
        if all(model.evidence.blank for model in models):
            return self._design(runs, request)
        pending = runs.rows[runs.pending]
        doubted = np.concatenate([repeats.to_confirm(model.evidence) for model in models])
        if isinstance(verdict, TradeOffs) and verdict.aims.limited:
            share = _VERIFIED_SHARES[bool(request.later)]
            doubted = np.append(doubted, verdict.to_verify()[: math.ceil(request.q / share)])
        doubted = doubted[firsts(doubted)]
        doubted, links = (
            rows[(request.allowed[rows] > 0) & ~np.isin(rows, pending)]
            for rows in (doubted, repeats.links(verdict.evidence, verdict.merit))
        )
        picks = doubted[: math.ceil(request.q / _DOUBTFUL_SHARE)]
        if len(picks) < request.q:
            new = self._guided(runs, verdict, _without_futile(request, verdict, pending, picks))
            picks = repeats.linked(np.append(picks, new), links, verdict.evidence)
        return replace(self._proposal(verdict.X, picks), forecasts=_forecasts(verdict, picks))

    def _renumbered(self, verdict: Assessment | TradeOffs) -> bool:
        """Tell whether points got numbers after a verdict, whose own then took those rows."""
        known = self._space.X[:]
        return not np.array_equal(verdict.X[: len(known)], known)

    @torch.no_grad()
    def share(
        self, runs: RunTable, verdict: Verdict | None, request: Request, limits: Mapping[int, int]
    ) -> dict[int, Floats]:
        """Return the values of some columns, so many of each, for the plate of a request."""
        columns, most, space = list(limits), list(limits.values()), self._space
        rng, pending = np.random.default_rng([space.seed, len(runs.rows)]), runs.rows[runs.pending]
        if not isinstance(verdict, Assessment | TradeOffs):
            X, weights = self._designer.weighed(request)
            rows, values = self._values(X, weights, columns, rng)
            noise = 1 + 1e-6 * rng.random(len(rows))  # Among equals, not always the first level.
            used, unordered = space.X[runs.rows[runs.asked]], [c in self._cat_dims for c in columns]
            groups = sharing.spread_out(
                values, weights[rows] * noise, used[:, columns], most, unordered
            )
        else:
            stale = space.region and self._renumbered(verdict)
            now = self._analyst.analyse(runs, {}) if stale else verdict
            allowed = _without_futile(request, now, pending, _NONE).allowed
            weights = np.pad(allowed, (0, len(now.X) - len(allowed)), constant_values=1)
            rows, values = self._values(now.X, weights, columns, rng)
            out = space.X[pending].astype(float)
            groups = sharing.most_promising(now, rows, values, out, most, request.q, request.later)
        return {column: np.unique(own) for column, own in zip(columns, groups.T, strict=True)}

    def _values(
        self, X: Source, weights: Floats, columns: list[int], rng: np.random.Generator
    ) -> tuple[Rows, Floats]:
        """Return the rows that have weight, or a sample, and their values in some columns."""
        if len(rows := np.flatnonzero(weights)) > _SHARED_AMONG:
            rows = np.sort(rng.choice(rows, _SHARED_AMONG, replace=False))
        slabs = [X[rows[part]][:, columns] for part in chunks(len(rows), X.shape[1])]
        values = np.concatenate(slabs).astype(float)
        return rows, sharing.binned(values) if self._space.region else values

    def _guided(self, runs: RunTable, verdict: Assessment | TradeOffs, request: Request) -> Rows:
        """Return the picks of the rule."""
        pending = runs.rows[runs.pending]
        if isinstance(verdict, TradeOffs):
            return rule.select(
                verdict.rule(request.later, len(runs.rows)),
                verdict.posterior,
                {j: model.surrogate for j, model in verdict.models.items()},
                next(iter(verdict.models.values())).features,
                pending,
                request.allowed,
                request.q,
                request.unique,
                request.report,
            )
        posterior, surrogate, at = verdict.posterior, verdict.surrogate, verdict.features
        level = posterior.level(beta_for(request.later), self._top_k)
        if verdict.evidence.scattered and not self._space.region:
            request, level = (
                self._at_random(request, len(runs.rows)),
                posterior.level(_SCATTERED_BETA, 1),
            )
        slices = posterior.slices(level, request.allowed, with_variance=not len(pending))
        candidates = Candidates(at, surrogate.covariance.kernel, surrogate.noise_at)
        return pick(surrogate.covariance, at[pending], candidates, slices, request)

    def _at_random(self, request: Request, seed: int) -> Request:
        """Return the request with a few random candidates for each run, as a first round has."""
        rng, allowed = (
            np.random.default_rng([self._space.seed, seed]),
            np.zeros_like(request.allowed),
        )
        drawn = self._space.draw(
            request.allowed * rng.random(len(allowed)), CHOICE * request.q, rng
        )
        allowed[drawn] = request.allowed[drawn]
        return replace(request, allowed=allowed)

    def _design(self, runs: RunTable, request: Request) -> Proposal:
        return self._proposal(*self._designer.picks(runs, request))

    def _proposal(self, X: Source, picks: Rows) -> Proposal:
        return Proposal.without_forecasts(picks, X[picks] if self._space.region else None)


def _forecasts(verdict: Assessment | TradeOffs, picks: Rows) -> Floats:
    """Return what is expected of runs at these rows, as `RunTable.forecasts` has it."""
    if isinstance(verdict, Assessment):
        surrogate = verdict.surrogate
        features = surrogate.covariance.kernel.embed(verdict.features[picks])
        noise, moments = (
            surrogate.noise_at(features).cpu().numpy(),
            verdict.posterior.moments(picks),
        )
        return forecasts.from_gaussians(*moments, noise, surrogate.to_outcomes)
    result = np.full((len(picks), len(verdict.aims.measured), forecasts.WIDTH), np.nan)
    for column, model in verdict.by_column.items():
        result[:, column] = _forecasts(model, picks)
    return result[:, 0] if result.shape[1] == 1 else result


def _without_futile(
    request: Request, verdict: Assessment | TradeOffs, pending: Rows, chosen: Rows
) -> Request:
    """Return the request for the runs beside those ``chosen``; without noise, for new ones."""
    q, allowed, evidence = request.q - len(chosen), request.allowed, verdict.evidence
    taken = np.unique(
        np.concatenate([evidence.runs.rows[evidence.found.believed], pending, chosen])
    )
    room = len(verdict.X) - np.count_nonzero(allowed == 0) - np.count_nonzero(allowed[taken])
    if not evidence.exact or room < q:
        # Until some replicate has shown noise, no candidate is worth several wells of one plate.
        wary = not evidence.noisy and room > CHOICE * q
        return replace(request, q=q, unique=request.unique or bool(wary))
    allowed = allowed.copy()
    allowed[taken] = 0
    return replace(request, q=q, allowed=allowed, unique=True)
