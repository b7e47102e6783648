"""A Matérn kernel plus a separate effect of each column.

A run then tells of every candidate that shares one of its values, however different the rest are.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from .kernels import Matern, profile

_TABULATED = 14
_MARGIN = 0.15  # Cosines are flat at their ends, so these lie outside the unit interval.


def frequencies(count: int, like: Tensor) -> Tensor:
    """Return the frequencies of the cosines that make up a numeric column's effect."""
    return torch.arange(1, count + 1).to(like) * (math.pi / (1 + 2 * _MARGIN))


def cosines(X: Tensor, count: int) -> Tensor:
    """Return ``count`` cosines, of mean square 1, for each column of points in the unit cube."""
    return ((X[:, :, None] + _MARGIN) * frequencies(count, X)).cos_().flatten(1).mul_(math.sqrt(2))


@dataclass(frozen=True)
class WithEffects:
    """The kernel ``joint`` + Σ effects, for points with numeric columns first and level codes last.

    Attributes:
        waves: For each numeric column, the variance of each cosine.
        levels: For each column of codes, the variance of a level's effect.
    """

    joint: Matern
    waves: Tensor
    levels: list[float]

    def embed(self, X: Tensor) -> Tensor:
        """Return the scaled cosines, then the Matérn kernel's features."""
        columns, count = self.waves.shape
        scaled = cosines(X[:, :columns].double(), count).mul_(self.waves.flatten().sqrt())
        return torch.cat([scaled, self.joint.embed(X)], -1)

    def cross(self, A: Tensor, B: Tensor, dtype: torch.dtype = torch.float64) -> Tensor:
        """Return the covariances."""
        if len(self.waves) or len(self.levels) > _TABULATED:
            return self._computed(A, B, dtype)
        # With levels alone, a covariance depends only on which columns differ.
        pattern = A.new_zeros(len(A), len(B), dtype=torch.float32)
        for bit, (_, differ) in enumerate(self.joint.differences(A, B, pattern)):
            pattern.add_(differ, alpha=2**bit)
        return self._table.to(dtype).index_select(0, pattern.flatten().int()).view_as(pattern)

    @cached_property
    def _table(self) -> Tensor:
        bits = torch.arange(len(self.levels), device=self.waves.device)
        patterns = self.embed(torch.arange(2 ** len(bits), device=bits.device)[:, None] >> bits & 1)
        return self._computed(patterns, patterns[:1], torch.float64)[:, 0]

    def _computed(self, A: Tensor, B: Tensor, dtype: torch.dtype) -> Tensor:
        split = self.waves.numel()
        squared = self.joint.numeric_distances(A[:, split:], B[:, split:], dtype)
        shared = squared.new_full((), sum(self.levels))
        effects = torch.addmm(shared, A[:, :split].to(dtype), B[:, :split].T.to(dtype))
        differences = self.joint.differences(A[:, split:], B[:, split:], squared)
        for (step, differ), variance in zip(differences, self.levels, strict=True):
            squared.add_(differ, alpha=step)
            if variance:
                effects.sub_(differ, alpha=variance)
        return effects.add_(profile(squared, self.joint.nu, float(self.joint.scale)))

    def diagonal(self, A: Tensor) -> Tensor:
        """Return the prior variance at each point."""
        scaled = A[:, : self.waves.numel()]
        return self.joint.diagonal(A) + sum(self.levels) + torch.linalg.vecdot(scaled, scaled)

    def cancellation(self, A: Tensor) -> Tensor:
        """Return the Matérn kernel's, and the roundings of the sums."""
        sums = math.sqrt(self.waves.numel()) + len(self.levels)
        return self.joint.cancellation(A[:, self.waves.numel() :]) + sums
