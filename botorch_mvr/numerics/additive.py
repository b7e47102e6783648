"""A Matérn kernel on numbers and levels, plus a separate effect of each column.

A run then tells of every candidate that shares one of its values, however different the rest are.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from .kernels import Matern
from .linalg import inner_products, squared_norms

_TABULATED = 14
_MARGIN = 0.15  # Cosines are flat at their ends, so these lie outside the unit interval.

Parts = tuple[Tensor, ...]


def frequencies(count: int, like: Tensor) -> Tensor:
    """Return the frequencies of the cosines that make up a numeric column's effect."""
    return torch.arange(1, count + 1).to(like) * (math.pi / (1 + 2 * _MARGIN))


@dataclass(frozen=True)
class WithEffects:
    """k(x, x') = Matérn(r) + Σ effects, for points with p numbers in [0, 1] and then c codes.

    r² adds the numbers' squared distance and a step for each code that differs. A number's effect
    is a sum of cosines, and a code's is a constant where the codes agree. Everything broadcasts
    over batches of points, and is differentiable.

    Attributes:
        joint: The Matérn kernel on the numbers.
        steps: c squared distances between different codes, stretched as ``joint`` does.
        waves: ``p x cosines`` variances.
        levels: c variances of a level's effect.
        hints: Gives e more numbers for each point. They follow the p numbers in ``joint``, and each
            has a linear effect, whose standard deviation is in ``slopes``.
        separable: Whether each hint depends on one column alone.
    """

    joint: Matern
    steps: Tensor
    waves: Tensor
    levels: Tensor
    hints: Callable[[Tensor, int], Tensor] | None = None
    slopes: Tensor | None = None
    separable: bool = True

    @property
    def _effects(self) -> int:
        return self.waves.numel() + (0 if self.slopes is None else len(self.slopes))

    @property
    def width(self) -> int:
        """About the number of features."""
        return 2 * self._effects - self.waves.numel() + len(self.waves) + len(self.steps)

    def embed(self, X: Tensor) -> Tensor:
        """Return `embed_parts` side by side."""
        return torch.cat(self.embed_parts(X), -1)

    def embed_parts(self, X: Tensor, dtype: torch.dtype = torch.float64) -> Parts:
        """Return the effects' features, the Matérn kernel's features, and the codes."""
        X, (p, count) = X.double(), self.waves.shape
        # Past the margin a cosine would turn back, and make far points look near.
        x = (X[..., : p * bool(count)] + _MARGIN).clamp(0, 1 + 2 * _MARGIN).to(dtype)
        phases = x @ torch.eye(x.shape[-1], dtype=dtype, device=x.device).kron(
            frequencies(count, x)[None]
        )
        waves = phases.cos() if phases.requires_grad else phases.cos_()
        waves, numbers = waves.mul_((2 * self.waves).sqrt().flatten().to(dtype)), X[..., :p]
        if self.hints is not None and self.slopes is not None:
            more = self.hints(X, p)
            waves = torch.cat([waves, (more * self.slopes).to(dtype)], -1)
            numbers = torch.cat([numbers, more], -1)
        return waves, self.joint.embed(numbers).to(dtype), X[..., -len(self.steps) :].detach()

    def parts(self, A: Tensor) -> Parts:
        """Split features into those three."""
        return A.tensor_split([self._effects, -len(self.steps)], -1)

    def cross(self, A: Tensor, B: Tensor, dtype: torch.dtype = torch.float64) -> Tensor:
        """Return the covariances."""
        if self._effects or len(self.steps) > _TABULATED:
            return self.combined(*self.sums(self.parts(A), self.parts(B), dtype))
        # With levels alone, a covariance depends only on which columns differ.
        pattern = A.new_zeros(_pairs(A, B), dtype=torch.float32)
        for bit, differ in enumerate(_differences(self.parts(A)[2], self.parts(B)[2], pattern)):
            pattern.add_(differ, alpha=2**bit)
        index = pattern.flatten().to(torch.int64 if self.steps.requires_grad else torch.int32)
        return self._table.to(dtype).index_select(0, index).view_as(pattern)

    @cached_property
    def _table(self) -> Tensor:
        bits = torch.arange(len(self.steps), device=self.steps.device)
        differ = (torch.arange(2 ** len(bits), device=bits.device)[:, None] >> bits & 1).double()
        return self.joint.at((differ @ self.steps)[None])[0] + (1 - differ) @ self.levels

    def combined(self, squared: Tensor, effects: Tensor) -> Tensor:
        """Return the covariances, given the `sums`, which it overwrites."""
        return self.joint.at(squared).add_(effects)

    def sums(self, A: Parts, B: Parts, dtype: torch.dtype = torch.float64) -> Parts:
        """Return r² and the sum of the effects."""
        (waves, x, codes), (other_waves, other_x, other_codes) = A, B
        squared = self.joint.squared_distances(x, other_x, dtype)
        effects = inner_products(waves.to(dtype), other_waves.to(dtype))
        if len(self.levels) > 1:  # The last column names the candidate, and has no effect.
            effects.add_(self.levels.sum())
        squared, effects = _WhereCodesDiffer.apply(
            squared, effects, self.steps, -self.levels, codes.detach(), other_codes.detach()
        )
        return squared, effects

    def diagonal(self, A: Tensor) -> Tensor:
        """Return the prior variance at each point."""
        return self.prior_variance(self.parts(A)[0])

    def prior_variance(self, waves: Tensor) -> Tensor:
        """Return the same from the effects' features alone."""
        return self.joint.diagonal(waves) + self.levels.sum() + squared_norms(waves)

    def cancellation(self, A: Tensor) -> Tensor:
        """Return the Matérn kernel's, and the roundings of the sums."""
        sums = math.sqrt(self._effects) + len(self.levels)
        return self.joint.cancellation(self.parts(A)[1]) + sums


def _pairs(A: Tensor, B: Tensor) -> tuple[int, ...]:
    batch = torch.broadcast_shapes(A.shape[:-2], B.shape[:-2]) if A.ndim + B.ndim > 4 else ()
    return (*batch, A.shape[-2], B.shape[-2])


def _differences(A: Tensor, B: Tensor, like: Tensor) -> Iterator[Tensor]:
    """For each column of codes, yield a reused mask of the pairs that differ."""
    differ = torch.empty_like(like)
    columns = (side.detach().movedim(-1, 0).to(like.dtype).contiguous() for side in (A, B))
    for a, b in zip(*columns, strict=True):
        yield torch.ne(a[..., :, None], b[..., None, :], out=differ)


class _WhereCodesDiffer(torch.autograd.Function):
    """Adds a weight for each differing column to two matrices, in place and keeping no mask."""

    @staticmethod
    def forward(
        ctx: Any, one: Tensor, two: Tensor, steps: Tensor, levels: Tensor, A: Tensor, B: Tensor
    ) -> tuple[Tensor, Tensor]:
        ctx.save_for_backward(A, B)
        ctx.mark_dirty(one, two)
        weights = zip(steps.tolist(), levels.tolist(), strict=True)
        for differ, (first, second) in zip(_differences(A, B, one), weights, strict=True):
            one.add_(differ, alpha=first)
            if second:
                two.add_(differ, alpha=second)
        return one, two

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, one: Tensor, two: Tensor) -> tuple[Tensor | None, ...]:
        if not any(ctx.needs_input_grad[2:4]):
            return one, two, None, None, None, None
        A, B = ctx.saved_tensors
        both, like = torch.stack([one.flatten(), two.flatten()]), one.new_empty(one.shape)
        sums = [both @ differ.flatten() for differ in _differences(A, B, like)]
        return one, two, *torch.stack(sums, 1).double(), None, None
