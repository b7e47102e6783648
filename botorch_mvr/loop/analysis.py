"""From runs to a verdict: fit each outcome, predict every candidate, and check the forecasts."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from torch import Tensor

from ..goals.assessment import Assessment
from ..goals.calibration import Calibration, overview
from ..goals.evidence import Evidence
from ..goals.evolution import evolve_candidates, hopeful_for_one, unseen
from ..goals.posterior import PoolPosterior, PosteriorChunk
from ..goals.several.joint import JointChunk, JointPosterior, Points
from ..goals.several.verdict import TradeOffs
from ..models.feasibility import FeasibilityModel
from ..models.guides import Guides
from ..models.modeller import ModelChoice, Modeller
from ..models.rough import Rough
from ..models.surrogate import KernelSurrogate, Surrogate
from ..numerics.picks import Floats, Rows
from ..numerics.streamed import Matrix, Streamed, matrix_of, slices_of, spans_of
from ..pools.sharded import Here
from ..pools.sources import InMemory, Source
from ..runs.findings import Findings, first_look
from ..runs.outcome import Aims
from ..runs.plausibility import Mask
from ..runs.related import Related
from ..runs.table import RunTable
from ..space.index import CandidateIndex
from ..space.region import Region
from ..space.scales import Scales

ROUGH_FROM = 2**15
"""Pools of this size are screened in float32."""

_PROBED = 384
_SAMPLE = 4096
_CONTENDERS = 64
_PARENTS = 48
_WEIGHED = 256
_DISTINCT = 1e5  # The points that a region counts as, when all must be covered at once.
_SCOPE = " The bound covers the whole space, as far as a search for the highest interval reached."
_NONE = np.empty(0, np.intp)


@dataclass(frozen=True)
class Scene:
    """The numbered points and a sample of any region, which of them are open, and a modeller."""

    space: CandidateIndex
    region: Region | None
    X: Source
    is_open: Mask
    scales: Scales
    modeller: Modeller
    rng: np.random.Generator

    @classmethod
    def of(
        cls,
        space: CandidateIndex,
        model: ModelChoice,
        seed: int,
        least: int,
        fixed: Mapping[int, float],
        within: Mapping[int, Floats] | None = None,
    ) -> "Scene":
        """Return the scene with some columns ``fixed``, and at ``least`` so many points.

        ``within`` also confines the new points, but closes none that has a number.
        """
        X, typical, rng = space.X, space.pool, np.random.default_rng([space.seed, seed])
        region, size = None, max(_SAMPLE, least)
        if space.region is not None:
            region, sample = (
                space.searched({**(within or {}), **fixed}),
                space.region.sample(size, rng),
            )
            typical = InMemory(sample)
            X = X.plus(unseen(sample if region is space.region else region.sample(size, rng), X[:]))
        is_open = space.open & space.matching(fixed)
        is_open = np.pad(is_open, (0, len(X) - len(is_open)), constant_values=True)
        finite, scales = (
            space.region is None or space.region.size < math.inf,
            space.scales(typical, X),
        )
        return cls(space, region, X, is_open, scales, Modeller(model, scales, finite), rng)

    @cached_property
    def features(self) -> Matrix:
        """The points, as surrogates take them."""
        convert = self.modeller.features
        return Streamed(self.X, convert)[:] if self.space.region else matrix_of(self.X, convert)

    @cached_property
    def sample(self) -> Rows:
        """Some open rows, evenly spread."""
        rows = np.flatnonzero(self.is_open)
        return rows[:: len(rows) // _SAMPLE + 1].copy()

    @property
    def closed(self) -> list[Rows]:
        """The places in each slice that are not open."""
        return [np.flatnonzero(~self.is_open[span]) for span in spans_of(self.features)]

    def measured(self, rows: Rows) -> Rows:
        """Return those of these rows that are open, once each."""
        return np.unique(rows[self.is_open[rows]])

    def evolved(self, chunk: Any, chunk_of: Any, parents: Any) -> tuple[Source, Any]:
        """Search the region from these points; ``chunk_of`` takes new points and their features."""
        assert self.region is not None

        def chunk_at(X: Floats, first: int) -> Any:
            return chunk_of(X, self.modeller.features(X, first + np.arange(len(X))))

        points, chunk = evolve_candidates(
            self.region, self.X[:], chunk, chunk_at, parents, self.rng
        )
        return InMemory(points), chunk

    def locate(self, points: Floats) -> tuple[Tensor, Rows]:
        """Return the user's points as surrogates take them, and their rows or -1."""
        rows = self.space.find(points)
        return self.modeller.features(points, rows), rows


def guided(
    model: ModelChoice, space: CandidateIndex, aims: Aims, related: Sequence[Related]
) -> ModelChoice:
    """Return the settings with the related campaigns fitted, whatever has been run since."""
    if not related:
        return model
    region, rng = space.region, np.random.default_rng(space.seed)
    typical = InMemory(region.sample(_SAMPLE, rng)) if region else space.pool
    scales = space.scales(typical, typical.plus(np.vstack([each.X for each in related])))
    sample = typical[typical.sample(_SAMPLE // 4)]
    return replace(
        model, guides=Guides.of(related, aims.measured, Modeller(model, scales, True), sample)
    )


@dataclass(frozen=True)
class _Fitted:
    """All that is known of one outcome before the pool is predicted."""

    surrogate: Surrogate
    feasibility: FeasibilityModel
    evidence: Evidence
    calibration: Calibration
    average: float
    safe: bool

    @property
    def chunk_of(self) -> Callable[[Matrix, Rows], PosteriorChunk]:
        return partial(PosteriorChunk.of, self.surrogate, self.feasibility)

    def screen(self, scene: Scene) -> Callable[[Matrix, Rows], PosteriorChunk]:
        """Return `chunk_of` for a whole pool: of a large one, the chunks are rough."""
        at, surrogate = scene.features, self.surrogate
        measured = np.unique(self.evidence.runs.rows)
        # What is measured is looked at again and again, and each time computed exactly.
        if len(at) < max(ROUGH_FROM, 8 * len(measured)) or not isinstance(
            surrogate, KernelSurrogate
        ):
            return self.chunk_of
        samples = (
            at[rows[:: len(rows) // _PROBED + 1].copy()] for rows in (scene.sample, measured)
        )
        return partial(PosteriorChunk.of, Rough.of(surrogate, *samples), self.feasibility)

    def assessment(
        self, scene: Scene, X: Source, at: Matrix, posterior: PoolPosterior, eligible: Rows
    ) -> Assessment:
        models = self.surrogate, self.feasibility, self.evidence
        scope = _SCOPE if scene.space.region else ""
        return Assessment(
            *models, X, at, posterior, eligible, self.calibration, self.average, scene.locate, scope
        )


class Analyst:
    """Analyses the runs of one campaign. Values are times their outcome's sign.

    Args:
        space: The candidates.
        aims: The outcomes.
        model: The user's settings for the model.
        single_round: Whether this is plain MVR, which may recommend what it has not run.
    """

    def __init__(
        self, space: CandidateIndex, aims: Aims, model: ModelChoice, single_round: bool
    ) -> None:
        self._space, self._aims, self._model, self._single_round = space, aims, model, single_round
        self._fits: dict[int, tuple[object, tuple[Surrogate, Findings]]] = {}

    def _scene(self, runs: RunTable, fixed: Mapping[int, float], within: Any = None) -> Scene:
        return Scene.of(self._space, self._model, len(runs.back), len(runs.rows), fixed, within)

    def _fit(self, runs: RunTable, j: int, scene: Scene, at: Matrix) -> tuple[Surrogate, Findings]:
        """Return an outcome's last fit if nothing that it depends on has changed."""
        one = runs.outcome(j)
        results = np.stack([one.rows, one.values, one.noise, one.censoring])[:, one.measured]
        key = (
            results.tobytes(),
            one.measured.tobytes(),
            np.stack([*vars(scene.scales).values()]).tobytes(),
        )
        if j not in self._fits or self._fits[j][0] != key:
            self._fits[j] = key, scene.modeller.fit(at, one[one.measured], self._aims.measured[j])
        return self._fits[j][1]

    def inspect(self, runs: RunTable, j: int) -> Findings:
        """Return the findings on one outcome, without a pass over the pool."""
        if self._model.model is not None:
            one = runs.outcome(j)
            return first_look(one[one.measured], self._aims.measured[j])
        scene = self._scene(runs, {})
        return self._fit(runs, j, scene, Streamed(scene.X, scene.modeller.features))[1]

    def weights(self, runs: RunTable, j: int) -> dict[str, float]:
        """Return `Guides.weights` for one outcome."""
        assert self._model.guides is not None
        scene = self._scene(runs, {})
        at = Streamed(scene.X, scene.modeller.features)
        few = at[scene.sample[:: len(scene.sample) // _WEIGHED + 1]]
        return self._model.guides.weights(
            self._fit(runs, j, scene, at)[0], few, self._aims.measured[j]
        )

    def _fitted(self, runs: RunTable, j: int, scene: Scene) -> _Fitted:
        at, one, outcome = scene.features, runs.outcome(j), self._aims.measured[j]
        (surrogate, found), measured = self._fit(runs, j, scene, at), one[one.measured]
        evidence = Evidence(measured, found, outcome.signed(outcome.ends), len(one.failed))
        worked = ~np.isnan(one.values)
        worked[one.measured[found.penalty]] = False
        rows, worked, feasibility = one.rows[one.told], worked[one.told], FeasibilityModel()
        if evidence.scattered:
            feasibility = FeasibilityModel(rate=worked.mean())
        elif not worked.all():
            feasibility = FeasibilityModel.fit(scene.modeller, at, rows, worked, scene.sample)
        unmeasured = np.count_nonzero(scene.is_open) - len(
            scene.measured(measured.rows[found.believed])
        )
        average, unexplained = overview(surrogate, at, scene.sample)
        calibration = Calibration.of(
            measured, found, _DISTINCT if self._space.region else int(unmeasured), unexplained
        )
        return _Fitted(surrogate, feasibility, evidence, calibration, average, bool(worked.all()))

    def analyse(
        self, runs: RunTable, fixed: Mapping[int, float], within: Mapping[int, Floats] | None = None
    ) -> Assessment | TradeOffs:
        """Return the verdict on all runs; in a region, among points with ``fixed`` columns."""
        return (self._one if self._aims.plain else self._several)(
            runs, self._scene(runs, fixed, within)
        )

    def _one(self, runs: RunTable, scene: Scene) -> Assessment:
        fitted, X, at, region = (
            self._fitted(runs, 0, scene),
            scene.X,
            scene.features,
            self._space.region,
        )
        if region:
            X, chunk = scene.evolved(
                fitted.chunk_of(at, np.flatnonzero(~scene.is_open)),
                lambda _, features: fitted.chunk_of(features, _NONE),
                partial(hopeful_for_one, fitted.surrogate, fitted.calibration.width, scene.rng),
            )
            at, posterior = chunk.features, PoolPosterior.of_one(chunk)
        else:
            chunks = slices_of(at).derive(fitted.screen(scene), scene.closed)
            posterior = PoolPosterior(chunks, spans_of(at))
        eligible = scene.measured(fitted.evidence.runs.rows[fitted.evidence.found.modelled])
        if self._single_round or not len(eligible) or (region and fitted.safe):
            eligible = np.sort(posterior.leading(_CONTENDERS, viable=True)[0])
        return fitted.assessment(scene, X, at, posterior, eligible)

    def _several(self, runs: RunTable, scene: Scene) -> TradeOffs:
        aims, places, fits = self._aims, list[int](), dict[int, _Fitted]()
        for place, outcome in enumerate(aims.outcomes):
            if outcome.matters and not outcome.known:
                if not len(runs.outcome(j := aims.measured.index(outcome)).measured):
                    continue
                fits[len(places)] = self._fitted(runs, j, scene)
            places += [place] * outcome.matters
        known = [aims.outcomes[place] for j, place in enumerate(places) if j not in fits]
        columns, signs = [each.name for each in known], [each.sign for each in known]
        joint_of = partial(
            _joint, [fits[j].chunk_of if j in fits else None for j in range(len(places))]
        )
        seen = [fit.evidence.runs.rows[fit.evidence.found.modelled] for fit in fits.values()]
        eligible = scene.measured(np.concatenate(seen))

        def chunk_at(X: Floats, features: Matrix, closed: Rows = _NONE) -> JointChunk:
            return joint_of(features, closed, X[:, columns] * signs)

        def joint_at(X: Floats) -> Points:
            features, rows = scene.locate(X)
            return replace(chunk_at(X, features).at(np.arange(len(X))), rows=rows)

        def verdict(X: Source, at: Matrix, posterior: JointPosterior) -> TradeOffs:
            rows = eligible if len(eligible) else scene.sample
            models = {
                j: f.assessment(scene, X, at, posterior.part(j), rows) for j, f in fits.items()
            }
            return TradeOffs(aims, places, models, posterior, X, rows, joint_at)

        def of_one(X: Source, chunk: JointChunk) -> TradeOffs:
            return verdict(X, chunk.features, JointPosterior(Here([chunk]), [slice(0, len(X))]))

        at, spans = scene.features, spans_of(scene.features)
        if not self._space.region:
            slabs = [slab[:, columns] for _, slab in scene.X.slabs()] if known else []
            values = np.concatenate(slabs) * signs if known else np.empty((len(scene.X), 0))
            chunks = slices_of(at).derive(joint_of, scene.closed, [values[span] for span in spans])
            return verdict(scene.X, at, JointPosterior(chunks, spans))
        start = chunk_at(scene.X[:], at, np.flatnonzero(~scene.is_open))
        rule = of_one(scene.X, start).rule(1, 0)

        def parents(chunk: JointChunk) -> Rows:
            posterior = JointPosterior(Here([chunk]), [slice(0, len(chunk.features))])
            return rule.hopeful(posterior, _PARENTS, scene.rng)

        return of_one(*scene.evolved(start, chunk_at, parents))


def _joint(makers: list[Any], at: Matrix, closed: Rows, known: Floats) -> JointChunk:
    """Return the chunk of each axis that has a maker, and for the others a ``known`` column."""
    columns = iter(known.T.astype(float))
    return JointChunk([make(at, closed) if make else next(columns) for make in makers])
