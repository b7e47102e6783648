"""A space that is searched and never listed: factors, under linear constraints."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from ..numerics.picks import Floats
from .factors import Factor, Levels, Range
from .polytope import Constraint, Polytope

_AS_TYPED = 1e-6  # How far a point from elsewhere may miss a constraint, relatively.
_DISPENSED = 500  # A continuous factor keeps at least this many values.
_ROUNDINGS = 12
_SHORTEST, _LONGEST = 1e-3, 0.5  # Steps, as shares of a factor's range.


class Region:
    """All combinations of the factors' values that meet the constraints.

    Attributes:
        size: The number of combinations, constraints aside.
    """

    def __init__(
        self,
        factors: Sequence[Factor],
        cat_dims: Sequence[int],
        inequalities: Sequence[Constraint],
        equalities: Sequence[Constraint],
    ) -> None:
        self.factors, self._cat_dims = factors, list(cat_dims)
        self._constraints = inequalities, equalities
        self.size = math.prod(float(factor.count) for factor in factors)
        low, high = np.array([(factor.low, factor.high) for factor in factors], float).T
        rounding = np.array([factor.rounding for factor in factors])
        self._polytope = Polytope(low, high, inequalities, equalities, rounding)
        self._steps = 0.0

    def dispense(self, budget: int) -> None:
        """From now on draw points whose continuous factors have as few digits as a lab can use."""
        self._steps = max(_DISPENSED, 10 * budget ** (1 / len(self.factors)))

    def fixing(self, fixed: Mapping[int, float]) -> "Region":
        """Return the part with these values in these columns."""
        factors = [Levels([fixed[i]]) if i in fixed else f for i, f in enumerate(self.factors)]
        part = Region(factors, self._cat_dims, *self._constraints) if fixed else self
        part._steps = self._steps
        return part

    def _each(self, method: str, X: Floats) -> Floats:
        columns = zip(self.factors, X.T, strict=True)
        return np.column_stack([getattr(factor, method)(x) for factor, x in columns])

    def contains(self, X: Floats) -> NDArray[np.bool_]:
        """Tell which points belong to the region."""
        return np.asarray(
            (self._each("nearest", X) == X).all(1)
            & self._polytope.contains(X[:, self._polytope.columns], _AS_TYPED)
        )

    def _allows(self, X: Floats) -> NDArray[np.bool_]:
        return self._polytope.contains(X[:, self._polytope.columns])

    def _feasible(self, X: Floats, rng: np.random.Generator) -> Floats:
        X, named = self._each("nearest", X), self._polytope.columns
        free = np.array([self.factors[c].count == math.inf for c in named.tolist()], bool)
        if len(self._polytope.in_equalities) and free.any() and not free.all():
            X[:, named] = self._polytope.completed(X[:, named], free)  # After rounding to steps.
            X = self._each("nearest", X)
        X = X[self._allows(X)]
        return self._rounded(X, rng) if self._steps else X

    def _rounded(self, X: Floats, rng: np.random.Generator) -> Floats:
        """Round up or down until the constraints hold again, unless round numbers seldom can."""
        powers = {
            c: factor.dispensable(X[:, c], self._steps)
            for c, factor in enumerate(self.factors)
            if isinstance(factor, Range) and factor.count == math.inf
        }
        # The terms of a sum need the same last digit to add up.
        summed = [c for c in self._polytope.in_equalities.tolist() if c in powers]
        powers |= dict.fromkeys(
            summed, np.min([powers[c] for c in summed or powers], 0, initial=99)
        )
        result, left = X.copy(), np.arange(len(X))
        for attempt in range(_ROUNDINGS):
            for c, power in powers.items():
                up, down = 10.0 ** np.maximum(-power[left], 0), 10.0 ** np.maximum(power[left], 0)
                shake = rng.uniform(-0.5, 0.5, len(left)) if attempt else 0.0
                rounded = np.round(X[left, c] * up / down + shake) * down / up + 0.0
                result[left, c] = self.factors[c].nearest(rounded)
            left = left[~self._allows(result[left])]
        if 2 * len(left) > len(X):
            result[:, self._polytope.columns] = X[:, self._polytope.columns]
            return result
        return np.delete(result, left, 0)

    def _dithered(self, X: Floats, rng: np.random.Generator) -> Floats:
        """Shake points so that rounding them to levels keeps their sums, on average."""
        gaps = [
            self.factors[c].gap(x) + 0 * x
            for c, x in zip(self._polytope.columns.tolist(), X.T, strict=True)
        ]
        return X + np.column_stack(gaps) * rng.uniform(-0.5, 0.5, X.shape)

    def listed(self, limit: int) -> Floats | None:
        """Return every point, or None if they or the ways to reach them are over ``limit``."""
        if self.size == math.inf or (self.size > limit and not len(self._polytope.columns)):
            return None
        X = np.empty((1, 0))
        for factor in self.factors:
            if len(X) * factor.count > 8 * limit:
                return None
            X = np.column_stack([X.repeat(int(factor.count), 0), np.tile(factor.values(), len(X))])
            X = _some(X[self._polytope.could_contain(X)])
        return X if len(X) <= limit else None

    def sample(self, n: int, rng: np.random.Generator) -> Floats:
        """Return up to about n points, spread evenly."""
        from scipy.stats import qmc  # Slow to import, and only regions need it.

        shares = qmc.Sobol(len(self.factors), seed=rng).random_base2(math.ceil(math.log2(n)))
        drawn = self._each("at", shares)
        X = self._feasible(drawn, rng)
        if 2 * len(X) < n:
            drawn[:, self._polytope.columns] = self._dithered(
                self._polytope.sample(len(drawn), rng), rng
            )
            X = np.vstack([X, self._feasible(drawn, rng)])
        return _some(X)

    def near(self, X: Floats, rng: np.random.Generator) -> Floats:
        """Return points near these, with steps of all sizes in few factors or in all."""
        n, d = X.shape
        moved = rng.random((n, d)) < d ** -rng.random((n, 1))
        moved[np.arange(n), rng.integers(d, size=n)] = True
        length = _SHORTEST * (_LONGEST / _SHORTEST) ** rng.random((n, 1))
        # A step must be able to reach the next level.
        length = np.maximum(length, [0.7 / factor.count for factor in self.factors])
        shares = (self._each("share", X) + length * rng.standard_normal((n, d))).clip(0, 1)
        shares[:, self._cat_dims] = rng.random((n, len(self._cat_dims)))
        Y = np.where(moved, self._each("at", shares), X)
        outside = np.flatnonzero(~self._allows(Y))[:, None], self._polytope.columns
        if Y[outside].size:
            Y[outside] = self._dithered(self._polytope.pull_in(Y[outside]), rng)
        return self._feasible(Y, rng)


def _some(X: Floats) -> Floats:
    if not len(X):
        raise ValueError("No combination of the factors' values was found to meet the constraints.")
    return X
