"""A space that is searched and never listed: factors, under constraints and rules."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..numerics.picks import Floats
from .factors import Factor, Levels, Range
from .polytope import Constraint, Polytope
from .repair import Repair
from .rules import Rule, all_hold, to_blame

LISTED_COMBINATIONS = 2**17
"""Factors with at most this many combinations become a pool."""

_AS_TYPED = 1e-6  # How far a point from elsewhere may miss a constraint, relatively.
_DISPENSED = 500  # A continuous factor keeps at least this many values.
_ROUNDINGS = 12
_BATCHES = 64  # Of points that are drawn, at most, where rules turn most of them down.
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
        rules: Sequence[Rule] = (),
    ) -> None:
        self.factors, self._cat_dims, self.rules = factors, list(cat_dims), rules
        self._constraints = inequalities, equalities
        for more, equal in (rule.linear() for rule in rules):
            inequalities, equalities = [*inequalities, *more], [*equalities, *equal]
        self.size = math.prod(float(factor.count) for factor in factors)
        low, high = np.array([(factor.low, factor.high) for factor in factors], float).T
        rounding = np.array([factor.rounding for factor in factors])
        self._polytope = Polytope(low, high, inequalities, equalities, rounding)
        self._repair, self._steps = Repair(rules, low, high, self._polytope), 0.0

    def dispense(self, budget: int) -> None:
        """From now on draw points whose continuous factors have as few digits as a lab can use."""
        self._steps = max(_DISPENSED, 10 * budget ** (1 / len(self.factors)))

    def fixing(self, fixed: Mapping[int, Any], rules: Sequence[Rule] = ()) -> "Region":
        """Return the part with one of these values in each of these columns, under more rules."""
        factors = [
            Levels(np.ravel(fixed[i])) if i in fixed else f for i, f in enumerate(self.factors)
        ]
        arguments = self._cat_dims, *self._constraints, [*self.rules, *rules]
        part = Region(factors, *arguments) if fixed or rules else self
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
            & all_hold(self.rules, X)
        )

    def _allows(self, X: Floats) -> NDArray[np.bool_]:
        return self._polytope.contains(X[:, self._polytope.columns]) & all_hold(self.rules, X)

    def _mended(self, X: Floats, rng: np.random.Generator, fresh: bool) -> Floats:
        """Return points on the factors' values, and where possible on the equalities and rules."""
        (X, held), named = (
            self._repair(self._each("nearest", X), rng, fresh),
            self._polytope.columns,
        )
        free = np.array([self.factors[c].count == math.inf for c in named.tolist()], bool)
        if held.any() and len(self._polytope.in_equalities):
            moved = np.where(held[:, named], X[:, named], self._dithered(X[:, named], rng))
            X[:, named] = np.where(held.any(1, keepdims=True), moved, X[:, named])
        X = self._each("nearest", X)
        if len(self._polytope.in_equalities) and free.any() and not free.all():
            free = free & ~held[:, named] if held.any() else free
            X[:, named] = self._polytope.completed(X[:, named], free)  # After rounding to steps.
            X = self._each("nearest", X)
        return X

    def _feasible(self, X: Floats, rng: np.random.Generator) -> Floats:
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
        free = not len(self._polytope.columns) and not self.rules
        if self.size == math.inf or (self.size > limit and free):
            return None
        X = np.empty((1, 0))
        for d, factor in enumerate(self.factors, 1):
            if len(X) * factor.count > 8 * limit:
                return None
            X = np.column_stack([X.repeat(int(factor.count), 0), np.tile(factor.values(), len(X))])
            due = [rule for rule in self.rules if max(rule.columns, default=0) == d - 1]
            kept = self._polytope.could_contain(X) & all_hold(due, X)
            for columns, _, most in (each for rule in self.rules for each in rule.sparsities()):
                kept &= np.count_nonzero(X[:, [c for c in columns if c < d]], axis=1) <= most
            X = self._some(X[kept])
        return X if len(X) <= limit else None

    def _some(self, X: Floats) -> Floats:
        """Return the points, or if there are none say which rules are to blame."""
        if len(X):
            return X
        if not self.rules:
            raise ValueError(
                "No combination of the factors' values was found to meet the constraints."
            )

        def leave_some(rules: list[Rule]) -> bool:
            region = Region(self.factors, self._cat_dims, *self._constraints, rules)
            return bool(len(region._drawn(1024, np.random.default_rng(0), 4)))

        raise to_blame(self.rules, leave_some)

    def sample(self, n: int, rng: np.random.Generator) -> Floats:
        """Return up to about n points, spread evenly."""
        return self._some(self._drawn(n, rng, _BATCHES if self.rules else 1))

    def _drawn(self, n: int, rng: np.random.Generator, batches: int) -> Floats:
        from scipy.stats import qmc  # Slow to import, and only regions need it.

        parts, named = list[Floats](), self._polytope.columns
        while batches and 2 * sum(map(len, parts)) < n:
            shares = qmc.Sobol(len(self.factors), seed=rng).random_base2(math.ceil(math.log2(n)))
            drawn, batches = self._each("at", shares), batches - 1
            parts.append(self._feasible(self._mended(drawn, rng, True), rng))
            if 2 * len(parts[-1]) < n and len(named):
                try:
                    drawn[:, named] = self._dithered(self._polytope.sample(len(drawn), rng), rng)
                except ValueError:
                    if not self.rules:
                        raise
                    break
                parts.append(self._feasible(self._mended(drawn, rng, True), rng))
                batches //= 2  # These are slow to draw.
        return np.vstack(parts)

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
        named = self._polytope.columns
        outside = np.flatnonzero(~self._polytope.contains(Y[:, named]))[:, None], named
        if Y[outside].size:
            pulled = self._dithered(self._polytope.pull_in(Y[outside]), rng)
            absent = np.isin(named, self._repair.sparse) & (Y[outside] == 0)
            Y[outside] = np.where(absent, 0.0, pulled)
        return self._feasible(self._mended(Y, rng, False), rng)
