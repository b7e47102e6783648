"""A campaign's settings, and the candidates, rounds and mode that follow from them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import checks
from ..numerics.picks import Floats
from ..pools import as_source
from ..pools.sources import InMemory, Source
from .kernel_specs import Stored, built
from .modes import Mode
from .schedule import even_rounds, growing_rounds
from .spaces.catalogue import Catalogue
from .spaces.factors import Levels, Range
from .spaces.polytope import Constraint
from .spaces.region import Region

if TYPE_CHECKING:
    from gpytorch.kernels import Kernel

    from ..bounds import Assumptions

MAX_CANDIDATES = 2**28
MAX_BUDGET = 10**7
_PROBE = 4096
LISTED_COMBINATIONS = 2**17
"""Factors with at most this many combinations become a pool."""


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

    def catalogue(self, choices: Any) -> Catalogue:
        """Check the settings, and return the candidates."""
        if self.covar_module is not None and self.assumptions is not None:
            raise ValueError("Give the kernel in assumptions or as covar_module, not both.")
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
        d = choices.shape[1]
        for column in self.cat_dims:
            if checks.count("Each of cat_dims", column, least=-d) >= d:
                raise ValueError(f"cat_dims names column {column}, but the space has only {d}.")
        catalogue = Catalogue(choices, region, self.seed)
        self.check_budget(self.budget, catalogue)
        self._check_kernel(catalogue)
        return catalogue

    def _check_kernel(self, catalogue: Catalogue) -> None:
        """Refuse an unfit kernel before any run. A stored one is not built yet, to spare torch."""
        if not isinstance(self.assumptions, Stored | None):
            self.mode(catalogue)
        elif not isinstance(self.covar_module, Stored | None):
            from ..models.kernels import check_columns

            check_columns(self.covar_module, catalogue.X.shape[1])

    def sizes(self) -> list[int]:
        """Return the size of each round."""
        if self.assumptions is not None and self.batch_size is None:
            sizes = growing_rounds(self.budget, self.rounds)
        else:
            sizes = even_rounds(self.budget, self.batch_size, self.rounds)
        self.check_rounds(len(sizes))
        return sizes

    def mode(self, catalogue: Catalogue) -> Mode:
        """Return the mode. This is the first step that needs torch and BoTorch."""
        rounds = len(self.sizes())
        if catalogue.listed and not isinstance(catalogue.pool, InMemory):
            _ = catalogue.pool.limits
        if self.assumptions is None:
            from .learned.mode import LearnedMode

            settings = list(self.cat_dims), built(self.covar_module), rounds == 1, self.top_k
            return LearnedMode(catalogue, *settings, self.device)
        from .certified.mode import CertifiedMode

        stated, off_grid = built(self.assumptions), 0.0 if self.bounds is None else self._grid()[1]
        signed = replace(stated, prior_mean=self.sign * stated.prior_mean)
        return CertifiedMode(catalogue, signed, rounds, off_grid, self.device)

    def _grid(self) -> tuple[Floats, float]:
        from .certified.grid import covering_grid

        assert self.bounds is not None
        return covering_grid(self.bounds, built(self.assumptions), self.budget, self.tolerance)

    @property
    def lists_choices(self) -> bool:
        """Whether the space was given as a pool."""
        return self.bounds is None and self.factors is None

    @property
    def sign(self) -> float:
        """The factor on outcomes that makes larger better."""
        return -1.0 if self.minimize else 1.0

    def check_budget(self, budget: int, catalogue: Catalogue) -> None:
        """Refuse a budget that cannot be spent."""
        if budget > MAX_BUDGET:
            raise ValueError(f"The limit is {MAX_BUDGET:,} runs, not {budget:,}.")
        if self.unique and catalogue.region is None and budget > catalogue.listed:
            raise ValueError(
                f"unique=True cannot spend a budget of {budget} on {catalogue.listed} candidates."
            )

    def check_rounds(self, rounds: int) -> None:
        """Refuse rounds that the proved mode cannot fill."""
        if self.unique and self.assumptions is not None and rounds > 1:
            raise ValueError(
                "With assumptions each round measures its survivors anew, so unique=True needs "
                "rounds=1."
            )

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
            factors = [f if isinstance(f, Range) else Levels(f) for f in self.factors or ()]
        else:
            bounds = self.bounds
            if len(bounds) != 2 or (bounds[0] > bounds[1]).any():
                raise ValueError(
                    "bounds must be 2 x d, with the lower ends first and the upper ends second."
                )
            if self.assumptions is not None and not any(constraints):
                return InMemory(self._grid()[0]), None
            factors = [Range(*ends) for ends in bounds.T.tolist()]
        if not factors:
            raise ValueError("There must be at least one factor.")
        if any(
            factors[c].count == math.inf for c in self.cat_dims if -len(factors) <= c < len(factors)
        ):
            raise ValueError("A column in cat_dims needs levels; give them in factors.")
        region = Region(factors, self.cat_dims, *constraints)
        if (listed := region.listed(LISTED_COMBINATIONS)) is not None:
            return InMemory(listed), None
        if self.assumptions is not None:
            raise ValueError(
                "With assumptions the space must be a pool, a box without constraints, or at most "
                f"{LISTED_COMBINATIONS:,} combinations of levels."
            )
        if any(constraints):
            region.sample(_PROBE, np.random.default_rng(0))  # Raises if they cannot be met.
        return InMemory(np.empty((0, len(factors)))), region
