"""A campaign's settings, and the candidates, rounds and mode that follow from them."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import checks
from ..numerics.picks import Floats
from ..pools import as_source
from ..pools.sources import InMemory, Source
from ..runs.censoring import Codes
from ..runs.outcome import Aims, Outcome
from ..space.factors import Factor, Levels, Range
from ..space.index import OUTSIDE, CandidateIndex
from ..space.polytope import Constraint
from ..space.region import LISTED_COMBINATIONS, Region
from ..space.rules import Rule, to_blame
from .kernel_specs import Stored, built
from .knowledge import Knowledge
from .layout import Layout
from .modes import Mode
from .schedule import even_rounds, growing_rounds

if TYPE_CHECKING:
    from gpytorch.kernels import Kernel

    from ..bounds import Assumptions

MAX_CANDIDATES = 2**28
MAX_BUDGET = 10**7
_PROBE = 4096


@dataclass(frozen=True)
class Setup:
    """The arguments of `SBPE`, but for ``choices``."""

    bounds: Floats | None
    factors: Sequence[Range | Sequence[float]] | None
    inequality_constraints: Sequence[Constraint]
    equality_constraints: Sequence[Constraint]
    budget: int
    batch_size: int | None
    rounds: int | None
    seed: int
    minimize: bool
    unique: bool
    cat_dims: Sequence[int]
    covar_module: Kernel | Stored | None
    tolerance: float | None
    assumptions: Assumptions | Stored | None
    top_k: int
    device: Any
    model: Callable[..., Any] | None = None
    outcomes: tuple[Outcome, ...] | None = None
    rules: Sequence[Rule] = ()
    layout: Layout | None = None

    def space(self, choices: Any) -> CandidateIndex:
        """Check the settings, and return the candidates."""
        if self.covar_module is not None and self.assumptions is not None:
            raise ValueError("Give the kernel in assumptions or as covar_module, not both.")
        if self.model is not None and (self.covar_module, self.assumptions) != (None, None):
            raise ValueError(
                "model takes the place of covar_module and assumptions; give only one."
            )
        if self.model is not None and (not callable(self.model) or hasattr(self.model, "training")):
            raise TypeError("model must be a function from train_X and train_Y to a fitted model.")
        if self.tolerance is not None and not 0 <= self.tolerance < math.inf:
            raise ValueError(f"tolerance must be finite and not negative, but is {self.tolerance}.")
        checks.count("budget", self.budget)
        if checks.count("top_k", self.top_k) > 1 and self.assumptions is not None:
            raise ValueError("top_k goes with the default mode; the proof is about the one best.")
        choices, region = self._space(choices)
        if choices.crew and str(self.device) != "cpu":
            raise ValueError("The workers of a RayPool compute on CPUs, so device must be the CPU.")
        if len(choices) > MAX_CANDIDATES:
            raise ValueError(f"The limit is {MAX_CANDIDATES:,} candidates, not {len(choices):,}.")
        checks.columns("cat_dims", self.cat_dims, choices.shape[1])
        self._check_aims(choices.shape[1])
        space = CandidateIndex(choices, region, self.seed, self._factors())
        if self.rules and region is None:
            if not (kept := space.meeting(self.rules)).any():
                raise to_blame(self.rules, lambda rules: bool(space.meeting(rules).any()))
            space.closed[~kept] = OUTSIDE
        if self.layout and self.assumptions is not None:
            raise ValueError("With assumptions the proof fixes the design, so it takes no plate.")
        self.check_budget(self.budget, space)
        self._check_kernel(space)
        return space

    def _check_aims(self, columns: int) -> None:
        aims = self.aims
        if not aims.plain and (self.assumptions is not None or self.top_k > 1):
            option = "top_k" if self.assumptions is None else "assumptions"
            raise ValueError(
                f"{option} goes with one outcome to maximise or minimise, and not with several "
                "outcomes, limits or a value to come close to."
            )
        if self.tolerance is not None and not aims.goals:
            raise ValueError("tolerance needs a goal; with limits alone there is no regret.")
        for outcome in (each for each in aims.outcomes if each.known):
            if outcome.name not in range(columns) or outcome.name in self.cat_dims:
                raise ValueError(
                    f"{outcome.name!r} is known, so its name must be a numeric column's number."
                )

    def _check_kernel(self, space: CandidateIndex) -> None:
        """Refuse an unfit kernel before any run. A stored one is not built yet, to spare torch."""
        if not isinstance(self.assumptions, Stored | None):
            self.mode(space, Knowledge())
        elif not isinstance(self.covar_module, Stored | None):
            from ..models.kernels import check_columns

            check_columns(self.covar_module, space.X.shape[1])

    def sizes(self) -> list[int]:
        """Return the size of each round."""
        if self.assumptions is not None and self.batch_size is None:
            sizes = growing_rounds(self.budget, self.rounds)
        else:
            sizes = even_rounds(self.budget, self.batch_size, self.rounds)
        self.check_rounds(len(sizes))
        return sizes

    def mode(self, space: CandidateIndex, knowledge: Knowledge) -> Mode:
        """Return the mode. This is the first step that needs torch and BoTorch."""
        rounds = len(self.sizes())
        if space.listed and not isinstance(space.pool, InMemory):
            _ = space.pool.limits
        if self.assumptions is None:
            from ..models.modeller import ModelChoice
            from .planner import Planner

            levels = checks.columns("cat_dims", self.cat_dims, space.X.shape[1])
            model = ModelChoice(
                levels, built(self.covar_module), self.model, self.device, knowledge.descriptors
            )
            return Planner(space, self.aims, model, rounds == 1, self.top_k, knowledge.related)
        from .certified.mode import CertifiedMode

        stated, off_grid = built(self.assumptions), 0.0 if self.bounds is None else self._grid()[1]
        signed = replace(stated, prior_mean=self.aims.lead.sign * stated.prior_mean)
        return CertifiedMode(space, signed, rounds, off_grid, self.device, self.aims.lead)

    def _grid(self) -> tuple[Floats, float]:
        from .certified.grid import covering_grid

        assert self.bounds is not None
        return covering_grid(self.bounds, built(self.assumptions), self.budget, self.tolerance)

    @cached_property
    def aims(self) -> Aims:
        """The outcomes."""
        return Aims.of(self.outcomes or "y", self.minimize)

    @property
    def signs(self) -> list[float]:
        """The factor that makes larger better, for each outcome that is measured."""
        return [outcome.sign for outcome in self.aims.measured]

    def check_knowledge(self, what: str) -> None:
        """Refuse knowledge that only the default model can use."""
        for name in ("covar_module", "model", "assumptions"):
            if getattr(self, name) is not None:
                raise ValueError(f"{what} goes with the default model, and not with {name}.")

    def check_budget(self, budget: int, space: CandidateIndex) -> None:
        """Refuse a budget that cannot be spent."""
        if budget > MAX_BUDGET:
            raise ValueError(f"The limit is {MAX_BUDGET:,} runs, not {budget:,}.")
        if self.unique and space.region is None and budget > space.listed:
            raise ValueError(
                f"unique=True cannot spend a budget of {budget} on {space.listed} candidates."
            )

    def check_censoring(self, codes: Codes) -> None:
        """Refuse readings that the proof cannot use."""
        if self.assumptions is not None and codes.any():
            raise ValueError(
                "With assumptions each result must be a number; the proof has no use for a limit "
                'such as "<0.1". Nothing was recorded.'
            )

    def check_rounds(self, rounds: int) -> None:
        """Refuse rounds that the proved mode cannot fill."""
        if self.unique and self.assumptions is not None and rounds > 1:
            raise ValueError(
                "With assumptions each round measures its survivors anew, so unique=True needs "
                "rounds=1."
            )

    def _factors(self) -> list[Factor]:
        return [f if isinstance(f, Range | Levels) else Levels(f) for f in self.factors or ()]

    def _space(self, choices: Any) -> tuple[Source, Region | None]:
        """Return the pool, or an empty one and a region."""
        if sum(given is not None for given in (choices, self.bounds, self.factors)) != 1:
            raise ValueError("Give one of choices, bounds and factors.")
        constraints = self.inequality_constraints, self.equality_constraints
        if choices is not None:
            if any(constraints):
                raise ValueError(
                    "Constraints go with bounds or factors. From choices, leave out the rows that "
                    "break them."
                )
            return as_source(choices), None
        if self.bounds is None:
            factors = self._factors()
        else:
            bounds = self.bounds
            if len(bounds) != 2 or (bounds[0] > bounds[1]).any():
                raise ValueError(
                    "bounds must be 2 x d, with the lower ends first and the upper ends second."
                )
            if self.assumptions is not None and not any(constraints) and not self.rules:
                return InMemory(self._grid()[0]), None
            factors = [Range(*ends) for ends in bounds.T.tolist()]
        if not factors:
            raise ValueError("There must be at least one factor.")
        if any(
            factors[c].count == math.inf for c in self.cat_dims if -len(factors) <= c < len(factors)
        ):
            raise ValueError("A column in cat_dims needs levels; give them in factors.")
        region = Region(factors, self.cat_dims, *constraints, self.rules)
        if (listed := region.listed(LISTED_COMBINATIONS)) is not None:
            return InMemory(listed), None
        if self.assumptions is not None:
            raise ValueError(
                "With assumptions the space must be a pool, a box without constraints, or at most "
                f"{LISTED_COMBINATIONS:,} combinations of levels."
            )
        if any(constraints) or self.rules:
            region.sample(_PROBE, np.random.default_rng(0))  # Raises if they cannot be met.
        return InMemory(np.empty((0, len(factors)))), region
