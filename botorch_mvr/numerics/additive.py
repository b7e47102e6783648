"""A Matérn kernel plus a separate effect of each column.

A run then tells of every candidate that shares one of its values, however different the rest are.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from .kernels import Matern, profile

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
