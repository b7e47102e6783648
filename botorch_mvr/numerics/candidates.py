"""A pool of points, read a slab at a time so that it is never copied whole."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from torch import Tensor

from .covariance import floor_noise
from .kernels import Kernel
from .linalg import chunks
from .picks import Floats, Rows
from .streamed import Matrix, rows_of

_CACHED_ENTRIES = 2**23
_SAMPLED = 256


@dataclass(frozen=True)
class Candidates:
    """Points ``X`` as a kernel sees them, and the noise of a run at given features.

    Attributes:
        cached: Keep all the features, if they are few.
    """

    X: Matrix
    kernel: Kernel
    noise_at: Callable[[Tensor], Tensor]
    cached: bool = True

    @classmethod
    def with_noise(cls, X: Matrix, kernel: Kernel, noise: float) -> "Candidates":
        """Return candidates whose runs all have the same noise."""
        return cls(X, kernel, lambda features: features.new_full((len(features),), noise))

    @cached_property
    def _embedded(self) -> Tensor | None:
        small = self.cached and len(self.X) * self._width <= _CACHED_ENTRIES
        return self.kernel.embed(self.X[:]) if small else None

    @cached_property
    def _width(self) -> int:
        return max(self.kernel.embed(self.X[:_SAMPLED]).shape[-1], self.X.shape[-1])

    def features(self, rows: Rows) -> Tensor:
        """Return the features of a few rows."""
        if self._embedded is None:
            return self.kernel.embed(rows_of(self.X, rows))
        return rows_of(self._embedded, rows)

    def noise(self, features: Tensor) -> Tensor:
        """Return the noise of a run at each point."""
        return floor_noise(self.noise_at(features), self.kernel.diagonal(features))

    def slabs(self, rows: Rows) -> Iterator[tuple[slice, Tensor]]:
        """Yield positions within ``rows``, and the features there."""
        for chunk in chunks(len(rows), self._width):
            if len(rows[chunk]):
                yield chunk, self.features(rows[chunk])

    def map(self, function: Callable[[Tensor], Tensor], rows: Rows) -> Floats:
        """Return one number for each row, computed from its features."""
        result = np.empty(len(rows))
        for chunk, features in self.slabs(rows):
            result[chunk] = function(features).cpu().numpy()
        return result
