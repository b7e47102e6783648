"""Which training rows a `SparseGP` takes as inducing points."""

from collections.abc import Callable
from dataclasses import dataclass

import gpytorch
import numpy as np
import torch
from botorch.models.utils.inducing_point_allocators import InducingPointAllocator
from torch import Tensor

from ..numerics.covariance import Covariance
from ..numerics.inducing import choose_inducing
from ..numerics.kernels import Kernel
from ..numerics.picks import Floats
from .kernels import Transformed, as_kernel

AUTOMATIC, GIVEN = 0, -1
"""Rules for the points. Any other rule is a count."""

CAP = 2048
"""The most inducing points that are chosen automatically."""

ALLOCATED = 1024
"""The points that an allocator is asked for, unless a count is given."""

KEEP_ALL = 256
"""Up to this many distinct rows, all are inducing points and the model is an exact GP."""

RESIDUAL_SHARE = 1e-3
"""Automatic growth ends when no row's residual k - q exceeds this share of the noise."""

_ALLOCATOR_ROWS = 4096  # BoTorch's allocators build a square matrix of the rows that they get.
_SORTED_ROWS = 8192  # Past this, finding the distinct rows costs more than pivoting does.


@dataclass(frozen=True)
class InducingChooser:
    """Chooses rows, in the user's units, for a kernel that acts behind ``transform``."""

    module: gpytorch.kernels.Kernel
    transform: Callable[[Tensor], Tensor]

    def _first_transform(self, X: Tensor) -> Tensor:
        result = self.transform(X)
        return result.reshape(-1, *result.shape[-2:])[0]

    def _kernel(self) -> Kernel:
        kernel = as_kernel(self.module)
        shared = _BatchMean(kernel) if self.module.batch_shape else kernel
        return Transformed(shared, self._first_transform)

    def extend(
        self,
        Z: Tensor,
        X: Tensor,
        limit: int,
        keep_all: int,
        tolerance: float,
        importance: Floats | None = None,
    ) -> Tensor:
        """Return Z followed by rows of X: all if that makes at most ``keep_all``, else pivots.

        Pivots favour the rows of high ``importance``, which has an entry for each of n rows.
        """
        X = X.detach().flatten(end_dim=-2)
        if len(X) <= max(_SORTED_ROWS, keep_all):
            new = missing_from(Z, X)
            if len(Z) + len(new) <= keep_all:
                return torch.cat([Z, new])
            X = new if importance is None else X
        if len(Z) >= limit or not len(X):
            return Z
        start = Covariance(self._kernel())
        if len(Z):
            start = start.given(start.kernel.embed(Z), Z.new_zeros(len(Z)).double())
        weights = None if importance is None else np.resize(importance, len(X))
        rng = np.random.default_rng(0)
        rows = choose_inducing(start, X, limit - len(Z), tolerance, rng, weights)
        return torch.cat([Z, X[rows]]) if len(Z) + len(rows) else X[:1].clone()

    def allocate(self, allocator: InducingPointAllocator, X: Tensor, count: int) -> Tensor:
        """Return the rows that one of BoTorch's allocators picks."""
        X = X.detach().flatten(end_dim=-2)
        if len(X) > _ALLOCATOR_ROWS:
            X = X[np.random.default_rng(0).permutation(len(X))[: max(_ALLOCATOR_ROWS, count)]]
        seen = self._first_transform(X)
        chosen = allocator.allocate_inducing_points(
            seen, self.module, min(count, len(X)), torch.Size()
        )
        if torch.equal(seen, X):
            return chosen.detach()
        return X[torch.cdist(chosen, seen, p=1).argmin(-1)]


def missing_from(Z: Tensor, X: Tensor) -> Tensor:
    """Return the distinct rows of X that Z lacks, in their order of appearance."""
    both = torch.cat([Z, X.flatten(end_dim=-2)])
    first = np.unique(both.detach().cpu().numpy() + 0.0, axis=0, return_index=True)[1]
    return both[np.sort(first[first >= len(Z)])]


def covers(Z: Tensor, X: Tensor) -> bool:
    """Tell whether every row of X is known to be an inducing point."""
    return X.shape[-2] <= max(_SORTED_ROWS, len(Z)) and not len(missing_from(Z, X))


@dataclass(frozen=True)
class _BatchMean:
    """The mean of a batch of kernels: points that suit it suit each of them."""

    kernel: Kernel

    def embed(self, X: Tensor) -> Tensor:
        return X.double()

    def cross(self, A: Tensor, B: Tensor, dtype: torch.dtype = torch.float64) -> Tensor:
        K = self.kernel.cross(self.kernel.embed(A), self.kernel.embed(B))
        return K.flatten(end_dim=-3).mean(0).to(dtype)

    def diagonal(self, A: Tensor) -> Tensor:
        return self.kernel.diagonal(self.kernel.embed(A)).flatten(end_dim=-2).mean(0)

    def cancellation(self, A: Tensor) -> Tensor:
        return A.new_full(A.shape[:-1], torch.inf)
