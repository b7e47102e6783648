"""Runs that are chosen before there are results: they spread out, or follow related campaigns."""

import math
from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor

from ..goals.optimum import Level, gap
from ..models.modeller import ModelChoice
from ..numerics.candidates import Candidates
from ..numerics.covariance import Covariance
from ..numerics.linalg import chunks
from ..numerics.picks import Floats, Rows
from ..numerics.selection import select
from ..numerics.shards import Slice
from ..numerics.streamed import Matrix, Streamed
from ..pools.sharded import Sharded
from ..pools.sources import Source
from ..runs.outcome import Aims
from ..runs.table import RunTable
from ..space.index import CandidateIndex
from .analysis import Scene
from .modes import Request

EXACT_BATCH = 2048
"""Larger batches are selected at fixed rank."""

CHOICE = 4
"""The candidates that are drawn for each run of a first round."""

_GUIDED = 0.75  # The share of a first round that related campaigns choose.
_GUIDED_GAP = 1.0  # How far above their best the level is, in standard deviations.
_HOPEFUL = 200


@dataclass(frozen=True)
class Designer:
    """Chooses from the prior; with ``single_round``, by plain MVR over the whole pool."""

    space: CandidateIndex
    aims: Aims
    model: ModelChoice
    single_round: bool

    def picks(self, runs: RunTable, request: Request) -> tuple[Source, Rows]:
        """Return some points, and the rows among them to run beside all that were asked for."""
        earlier, space = runs.rows[runs.asked], self.space
        least = 2 * (request.q + len(earlier))
        scene = Scene.of(space, self.model, 0, least, request.fixed, request.within)
        X, weights, prior = scene.X, _open_weights(scene, request), scene.modeller.prior
        at, first = Streamed(X, scene.modeller.features), np.empty(0, np.intp)

        def spread(points: Matrix, weights: Floats, q: int, after: Rows) -> Rows:
            candidates = Candidates.with_noise(points, prior.kernel, prior.noise)
            part = replace(request, q=q, unique=request.unique or q < request.q)
            started = at[np.append(earlier, after)]
            return pick(Covariance(prior.kernel), started, candidates, weights, part)

        if self.single_round:
            return X, spread(scene.features, weights, request.q, first)
        if not len(runs.measured) and (promise := self._promise(scene, weights)) is not None:
            hopeful = np.argsort(-promise, kind="stable")[: _HOPEFUL + CHOICE * request.q]
            count = min(math.ceil(_GUIDED * request.q), int(np.count_nonzero(promise)))
            first = hopeful[spread(at[hopeful], promise[hopeful], count, first)]
            weights[first] *= np.count_nonzero(weights) < request.q
        if not (q := request.q - len(first)):
            return X, first
        if space.region and len(X) - len(space.X) >= request.q:
            # Its sample is spread evenly, and any choice among it would only push runs outwards.
            return X, np.append(first, np.setdiff1d(len(space.X) + np.arange(request.q), first)[:q])
        # Over a whole numeric pool, maximum variance would sit in the corners.
        drawn = space.draw(weights, CHOICE * (q + len(earlier)), scene.rng)
        return X, np.append(first, drawn[spread(at[drawn], weights[drawn], q, first)])

    def weighed(self, request: Request) -> tuple[Source, Floats]:
        """Return points of the whole space, and how much each matters before any result."""
        scene = Scene.of(self.space, self.model, 0, 0, {})
        weights = _open_weights(scene, request)
        promise = self._promise(scene, weights)
        return scene.X, weights if promise is None else promise**2

    def _promise(self, scene: Scene, weights: Floats) -> Floats | None:
        """Return the rule's weights if the related campaigns' consensus were the mean."""
        if (guides := self.model.guides) is None or not self.aims.goals:
            return None
        at, outcomes = scene.features, self.aims.measured
        parts = [guides.consensus(at[slab], outcomes) for slab in chunks(len(at), at.shape[1])]
        if parts[0] is None or not weights.any():
            return None
        mean: Floats = np.concatenate(parts)  # type: ignore[arg-type]
        level = Level(mean[weights > 0].max() + _GUIDED_GAP, 1.0)
        return weights / gap(level, mean, np.ones(1)) ** 2


def _open_weights(scene: Scene, request: Request) -> Floats:
    weights = scene.is_open.astype(float)
    weights[: len(request.allowed)] *= request.allowed
    return weights


def pick(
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
