"""Move points to where rules can hold that chance would never meet: on zeros and single values."""

from collections.abc import Sequence

import numpy as np

from ..numerics.picks import Floats
from .polytope import Polytope
from .rules import Mask, Rule

_FULL = 0.7  # The share of the points that use as many ingredients as they may.
_TRIES = 3


class Repair:
    """The repairs for some rules in a box.

    Attributes:
        sparse: The columns of which only some may be nonzero.
    """

    def __init__(
        self, rules: Sequence[Rule], low: Floats, high: Floats, polytope: Polytope
    ) -> None:
        self._low, self._high, self._polytope = low, high, polytope
        self._sparsities = [each for rule in rules for each in rule.sparsities()]
        self.sparse = sorted({column for columns, *_ in self._sparsities for column in columns})
        self._pinned = [
            (rule, pins)
            for rule in rules
            if not any(rule.linear()) and not rule.sparsities()
            if (pins := [(c, v) for c, v in rule.pins() if low[c] <= v <= high[c]])
        ]

    def __call__(self, X: Floats, rng: np.random.Generator, fresh: bool) -> tuple[Floats, Mask]:
        """Return the points, and which entries are now set. ``fresh`` points have no favourites."""
        X, held = X.copy(), np.zeros(X.shape, bool)
        for columns, fewest, most in self._sparsities:
            part, needed = X[:, columns], (self._low[columns] > 0) | (self._high[columns] < 0)
            size = (
                (part != 0)
                if fresh
                else np.abs(part) / (self._high - self._low).clip(1e-300)[columns]
            )
            claims = np.where(needed, np.inf, size / rng.exponential(size=part.shape))
            fewer = rng.integers(min(max(fewest, 1), most), most + 1, len(X))
            kept = np.where(rng.random(len(X)) < (_FULL if fresh else 0.9), most, fewer)
            held[:, columns] |= (np.argsort(np.argsort(-claims, 1), 1) >= kept[:, None]) | (
                part == 0
            )
            X[:, columns] = np.where(held[:, columns], 0.0, part)
        for rule, pins in self._pinned * _TRIES:
            for column, value in (pins[i] for i in rng.permutation(len(pins))):
                broken = np.flatnonzero(~rule.holds(X))
                moved = X[broken]
                moved[:, column] = value
                mended = broken[rule.holds(moved) | (rng.random(len(broken)) < 0.3)]
                X[mended, column], held[mended, column] = value, True
        if len(self._polytope.in_equalities) and held.any():
            named, rows = self._polytope.columns, np.flatnonzero(held.any(1))[:, None]
            X[rows, named] = self._polytope.rescaled(X[rows, named], ~held[rows, named])
        return X, held
