"""The marginal likelihood of an exact GP, estimated from blocks at a cost that n does not raise.

With a random set G of rows, and the others in blocks B of near neighbours,

    log p(y) ≈ log p(y_G) + Σ log p(y_B | y_G).

G carries the long scales and the blocks the short ones. No inducing point enters, so the
hyperparameters are not bent towards what a few points can represent.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ..numerics.focus import focused_sample, neighbourhoods
from ..numerics.kernels import Kernel
from ..numerics.linalg import cholesky, plus_diagonal
from ..numerics.marginal_likelihood import log_marginal_likelihood
from ..numerics.sparse import Observations

EXACT_ROWS = 1024
"""Up to this many rows, the likelihood is the exact one."""

_ROWS = 4096
_SHARED = 128
_BLOCK = 384


@dataclass(frozen=True)
class Blocks:
    """The rows that are used, G first, and the sizes of G and of each block."""

    rows: Tensor
    sizes: list[int]

    @classmethod
    def of(cls, X: Tensor, y: Tensor) -> "Blocks":
        """Return the blocks for ``... x n x d`` inputs and ``... x n`` outcomes."""
        if y.shape[-1] <= EXACT_ROWS:
            return cls(torch.arange(y.shape[-1], device=X.device), [y.shape[-1]])
        rows = focused_sample(X, y, _ROWS, np.random.default_rng(0))
        groups = [rows[:_SHARED], *neighbourhoods(X, rows[_SHARED:], _BLOCK)]
        return cls(torch.from_numpy(np.concatenate(groups)).to(X.device), list(map(len, groups)))

    def _with_shared(self, data: Observations) -> list[Observations]:
        """Return G alone, and then G with each block."""
        used = data[self.rows]
        shared, *blocks = torch.arange(len(self.rows), device=self.rows.device).split(self.sizes)
        return [used[shared], *(used[torch.cat([shared, rows])] for rows in blocks)]

    def log_likelihood(self, kernel: Kernel, data: Observations) -> Tensor:
        """Return the estimate, scaled up to all rows of ``data``."""
        shared, *joint = (log_likelihood(kernel, part) for part in self._with_shared(data))
        total = sum((value - shared for value in joint), shared)
        return total * (data.y.shape[-1] / len(self.rows)) if joint else total

    def leave_one_out(self, kernel: Kernel, data: Observations) -> tuple[Tensor, Tensor]:
        """Return each used row's error and its variance, given the rest of its block and G.

        Beside blocks, G's own rows have no near neighbours, so they count as predicted exactly.
        """
        errors, variances = [], []
        for part, size in zip(self._with_shared(data), self.sizes, strict=True):
            inverse = torch.cholesky_inverse(cholesky(_covariance(kernel, part)))
            variance = 1 / inverse.diagonal(dim1=-2, dim2=-1)
            error = (inverse @ part.y.double()[..., None])[..., 0] * variance
            errors.append(error[..., -size:])
            variances.append(variance.expand_as(error)[..., -size:])
        errors[0] = errors[0] * (len(errors) == 1)
        return torch.cat(errors, -1), torch.cat(variances, -1)


def _covariance(kernel: Kernel, data: Observations) -> Tensor:
    features = kernel.embed(data.X)
    return plus_diagonal(kernel.cross(features, features), data.noise.double())


def log_likelihood(kernel: Kernel, data: Observations) -> Tensor:
    """Return log N(y; 0, K + noise)."""
    return log_marginal_likelihood(_covariance(kernel, data), data.y.double())
