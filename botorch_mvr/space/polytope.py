"""Linear constraints on a box: test points, draw them, and bring them back inside."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..checks import column
from ..numerics.picks import Floats

Constraint = tuple[Any, Any, float]
"""BoTorch's form: columns, coefficients and a right-hand side."""

_ROUNDING = 1e-12  # Of the size of a constraint's terms.
_PROJECTIONS = 8


class Polytope:
    """The points from ``low`` to ``high`` with A x ≥ b and C x = e.

    Its points have only the ``columns`` that the constraints name. Scaled to the unit cube, they
    are ``centre`` + ``moves`` @ t. ``rounding`` is the relative error of each column's values.
    """

    def __init__(
        self,
        low: Floats,
        high: Floats,
        inequalities: Sequence[Constraint],
        equalities: Sequence[Constraint],
        rounding: Floats,
    ) -> None:
        (A, self._b), (C, self._e) = _matrix(inequalities, len(low)), _matrix(equalities, len(low))
        self.columns = np.flatnonzero(np.vstack([A, C]).any(0))
        self.in_equalities = np.flatnonzero(C.any(0))
        self._A, self._C = A[:, self.columns], C[:, self.columns]
        self._both = np.vstack([self._A, self._C, -self._C])  # An equality is two inequalities.
        self._limits = np.concatenate([self._b, self._e, -self._e])
        self._low, self._sides = low[self.columns], (high - low)[self.columns]
        self._rounding = rounding[self.columns]

    def contains(self, X: Floats, rounding: float = _ROUNDING) -> NDArray[np.bool_]:
        """Tell which points meet the constraints, up to rounding."""
        return np.asarray((X @ self._both.T - self._limits >= -self._slack(rounding)).all(1))

    def could_contain(self, X: Floats) -> NDArray[np.bool_]:
        """Tell which starts of points, with all of the box's first columns, could be completed."""
        known, A = self.columns < X.shape[1], self._both
        most = np.maximum(A * self._low, A * (self._low + self._sides))[:, ~known].sum(1)
        sums = X[:, self.columns[known]] @ A[:, known].T + most
        return np.asarray((sums - self._limits >= -self._slack(_ROUNDING)).all(1))

    def _slack(self, rounding: float) -> Floats:
        sizes = (np.abs(self._low) + self._sides) * np.maximum(rounding, self._rounding)
        return np.asarray(np.abs(self._both) @ sizes)

    def completed(self, X: Floats, free: NDArray[np.bool_]) -> Floats:
        """Move the points' ``free`` columns by the least that meets the equalities."""
        sides = self._sides * free
        moved = (
            X
            + (
                np.linalg.pinv(self._C * sides[..., None, :]) @ (self._e - X @ self._C.T)[..., None]
            )[..., 0]
            * sides
        )
        # Without its last digits, a point that the other columns fix is always the same point.
        digits = 10.0 ** np.floor(14 - np.log10(np.abs(self._low) + self._sides + 1e-100))
        return np.where(free, np.round(moved * digits) / digits, X)

    def rescaled(self, X: Floats, free: NDArray[np.bool_]) -> Floats:
        """Meet the equalities by scaling each point's ``free`` entries above their lower ends."""
        high = self._low + self._sides
        for _ in range(_PROJECTIONS):
            excess = X @ self._C.T - self._e
            # An entry at its upper end stays there unless the others cannot do it.
            weights = free * (X - self._low) * np.where(high <= X, 1e-6, 1)
            steps = self._C * weights[:, None]
            factors = np.linalg.pinv(steps @ self._C.T) @ excess[..., None]
            X = (X - (factors * steps).sum(1)).clip(self._low, high)
        return X

    @cached_property
    def _inside(self) -> tuple[Floats, Floats, Floats, Floats]:
        """Return the centre, the moves that keep the equalities, and G and h with G t ≤ h."""
        from scipy import linalg, optimize  # Slow to import, and only constraints need it.

        d, fixed = len(self._low), self._sides == 0
        C = np.vstack([self._C * self._sides, np.eye(d)[fixed]])
        e = np.append(self._e - self._C @ self._low, np.zeros(fixed.sum()))
        G = np.vstack([-self._A * self._sides, np.eye(d), -np.eye(d)])
        h = np.concatenate([self._A @ self._low - self._b, np.ones(d), np.zeros(d)])
        (C, e), (G, h) = _normalised(C, e), _normalised(G, h)
        while True:
            moves = linalg.null_space(C) if len(C) else np.eye(d)
            lengths = np.linalg.norm(G @ moves, axis=1)
            lengths *= lengths > 1e-9 * np.linalg.norm(G, axis=1)
            # The centre of the largest ball that fits.
            ball, plane = np.column_stack([G, lengths]), np.column_stack([C, np.zeros(len(C))])
            best = optimize.linprog(
                np.append(np.zeros(d), -1), ball, h, plane, e, [(None, None)] * d + [(0, 1)]
            )
            if not best.success:
                raise ValueError("The constraints leave no room within the bounds.")
            if best.x[-1] > 1e-9:
                break
            tight = (
                best.ineqlin.marginals < 0
            )  # Inequalities that can only just hold are equalities.
            C, e = np.vstack([C, G[tight]]), np.append(e, h[tight])
        centre = best.x[:-1] - np.linalg.lstsq(C, C @ best.x[:-1] - e, rcond=None)[0]
        kept = lengths > 0
        return (
            centre,
            moves,
            G[kept] @ moves / lengths[kept, None],
            (h - G @ centre)[kept] / lengths[kept],
        )

    def _points(self, t: Floats) -> Floats:
        centre, moves, *_ = self._inside
        return self._low + self._sides * (centre + t @ moves.T)

    def sample(self, n: int, rng: np.random.Generator) -> Floats:
        """Return the ends of n hit-and-run walks, which are close to uniform."""
        _, moves, G, h = self._inside
        t = np.zeros((n, moves.shape[1]))
        for _ in range(20 + 10 * t.shape[1] if len(h) else 0):
            direction = rng.standard_normal(t.shape)
            rate = direction @ G.T / np.maximum(h - t @ G.T, 1e-300)
            t += direction * rng.uniform(1 / rate.min(1), 1 / rate.max(1))[:, None]
        return self._points(t)

    def pull_in(self, X: Floats) -> Floats:
        """Return a feasible point near each; one that was outside lands just inside a face."""
        centre, moves, G, h = self._inside
        t = ((X - self._low) / np.where(self._sides > 0, self._sides, 1) - centre) @ moves
        for _ in range(_PROJECTIONS if len(h) else 0):
            excess = t @ G.T - h
            t -= np.maximum(excess.max(1), 0)[:, None] * G[excess.argmax(1)]
        return self._points(t / (t @ G.T / h + _ROUNDING).max(1, initial=1)[:, None])


def _normalised(A: Floats, b: Floats) -> tuple[Floats, Floats]:
    """Return the same constraints with rows of unit size, whatever the ranges' units."""
    sizes = np.abs(A).max(1, initial=0)
    sizes[sizes == 0] = 1
    return A / sizes[:, None], b / sizes


def _matrix(constraints: Sequence[Constraint], d: int) -> tuple[Floats, Floats]:
    A, b = np.zeros((len(constraints), d)), np.zeros(len(constraints))
    for i, (indices, coefficients, b[i]) in enumerate(constraints):
        where, values = column("indices", indices), column("coefficients", coefficients)
        known = np.isin(where, np.arange(-d, d)).all() and len(where) == len(values)
        if not known or not np.isfinite([*values, b[i]]).all():
            raise ValueError(
                f"Constraint {i} needs columns below {d}, a finite coefficient for each, and a "
                "finite right-hand side."
            )
        np.add.at(A[i], where.astype(int), values)
    return A, b
