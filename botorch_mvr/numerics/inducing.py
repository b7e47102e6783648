"""Choose inducing points by a pivoted Cholesky factorisation with random priorities."""

import numpy as np

from .candidates import Candidates
from .covariance import Covariance
from .exact_pool import ExactPool
from .greedy import collect, greedy
from .picks import Floats, Rows
from .streamed import Matrix, rows_of

_CONSIDERED = 2**17
_EXHAUSTED = 1e-9  # A residual this far below the prior variance belongs to a copy of a pivot.


def choose_inducing(
    start: Covariance,
    X: Matrix,
    limit: int,
    tolerance: float,
    rng: np.random.Generator,
    importance: Floats | None = None,
) -> Rows:
    """Return at most ``limit`` rows of X, stopping once no residual k - q exceeds ``tolerance``.

    This is the greedy loop without noise. Plain pivoting chases outliers; giving each row the
    weight 1 / uniform makes a pivot about as likely as its share of the residual trace.

    Args:
        start: The prior, given any inducing points that are already in place.
        X: The rows to choose from; of very many, a random 131,072 are considered.
        limit: The most rows to return.
        tolerance: A variance.
        rng: The source of the priorities.
        importance: A factor on each row's weight.
    """
    few = len(X) <= _CONSIDERED
    rows = rng.permutation(len(X)) if few else rng.choice(len(X), _CONSIDERED, replace=False)
    weights = (1 if importance is None else importance[rows]) / (1 - rng.random(len(rows)))
    pool = ExactPool(start, Candidates.with_noise(rows_of(X, rows), start.kernel, 0.0))
    spent = max(tolerance, _EXHAUSTED * float(pool.variance.max()))
    return rows[collect(greedy(pool, limit, weights, unique=True, spent=spent))]
