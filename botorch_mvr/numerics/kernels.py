"""What the numerics need of a kernel, and a fused form of the usual ones."""

import math
from collections.abc import Callable, Iterator
from typing import Any, Protocol

import torch
from torch import Tensor

from .linalg import inner_products

_LN2 = math.log(2.0)
# Distances are cut where the kernel is 2**-80 of its peak: subnormal numbers are very slow.
_FARTHEST = 80.0


class Kernel(Protocol):
    """A covariance function whose work on single points is split from its work on pairs."""

    def embed(self, X: Tensor) -> Tensor:
        """Turn ``... x a x d`` points into ``... x a x f`` features."""

    def cross(self, A: Tensor, B: Tensor, dtype: torch.dtype = torch.float64) -> Tensor:
        """Return the ``... x a x b`` covariances between two sets of features."""

    def diagonal(self, A: Tensor) -> Tensor:
        """Return the ``... x a`` variances."""

    def cancellation(self, A: Tensor) -> Tensor:
        """For each point, the roundings of k(x, x) that `cross` loses if A is float32, or inf."""


def stretch(nu: float) -> float:
    """Return the factor on distances that lets `profile` decay in powers of two."""
    return math.sqrt(0.5 / _LN2) if nu == math.inf else math.sqrt(2 * nu) / _LN2


def profile(squared: Tensor, nu: float, scale: float = 1.0) -> Tensor:
    """Return the Matérn-nu kernel at stretched squared distances, which it overwrites."""
    peak = squared.new_full((), math.log2(scale))
    if nu == math.inf:
        return torch.sub(peak, squared.clamp_(0, _FARTHEST), out=squared).exp2_()
    distance = squared.clamp_(1e-36, _FARTHEST**2).rsqrt().mul_(squared)  # Quicker than sqrt.
    if nu == 2.5:
        squared.add_(distance, alpha=3 / _LN2)
        decay = torch.sub(peak, distance, out=distance).exp2_()
        return decay.addcmul_(decay, squared, value=_LN2**2 / 3)
    decay = torch.sub(peak, distance, out=squared).exp2_()
    return decay.addcmul_(decay, distance, value=_LN2) if nu == 1.5 else decay


def slope(squared: Tensor, nu: float) -> Tensor:
    """Return the derivative of `profile`, at scale 1, by the stretched squared distance."""
    if nu == math.inf:
        return profile(squared.clone(), nu).mul_(-_LN2)
    if nu > 1:
        return profile(squared.clone(), nu - 1).mul_(-(_LN2**2) / (4 * nu - 4))
    cusp = profile(squared.clone(), nu).mul_(squared.rsqrt()).mul_(-_LN2 / 2)
    return cusp.where(squared > 0, 0.0)


class _Profile(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, squared: Tensor, nu: float) -> Tensor:
        ctx.save_for_backward(squared)
        ctx.nu = nu
        return profile(squared.clone(), nu)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return slope(ctx.saved_tensors[0], ctx.nu).mul_(gradient), None


class Matern:
    """A Matérn kernel, evaluated by one matrix product and a few passes in place.

    Args:
        nu: 0.5, 1.5, 2.5, or ``math.inf`` for the squared exponential.
        lengthscale: ``... x 1 x d``, or ``... x 1 x 1`` if all columns share one.
        scale: The prior variance, of shape ``...``.
        categorical: How many of the last columns hold level codes. Two different
            levels are one unit apart, before the column's length scale divides that.
        prepare: Applied to points first: an input transform, or a choice of columns.
    """

    def __init__(
        self,
        nu: float,
        lengthscale: Tensor,
        scale: Tensor,
        *,
        categorical: int = 0,
        prepare: Callable[[Tensor], Tensor] | None = None,
    ) -> None:
        self.nu, self.scale, self._prepare = nu, scale, prepare
        rate = stretch(nu) / lengthscale
        split = rate.shape[-1] - categorical
        self._rate = rate[..., :split]
        self._steps: list[float] = rate[..., split:].square().flatten().tolist()
        self._origin: Tensor | None = None

    def embed(self, X: Tensor) -> Tensor:
        """Return rows of (x, |x|², 1, level codes), x being centred and stretched."""
        X = (X if self._prepare is None else self._prepare(X)).double()
        split = X.shape[-1] - len(self._steps)
        numbers, codes = X[..., :split], X[..., split:]
        if self._origin is None and X.numel():
            # Any fixed origin gives the same kernel; one among the data loses the fewest digits.
            self._origin = numbers.detach().flatten(end_dim=-2).mean(0)
        x = (numbers if self._origin is None else numbers - self._origin) * self._rate
        norm = torch.linalg.vecdot(x, x).unsqueeze(-1)
        if self.nu == 0.5:
            # At the cusp a rounding error enters by its root, so make it fall below zero.
            norm = norm * (1 - 1e-14)
        return torch.cat([x, norm, torch.ones_like(norm), codes.expand(*x.shape[:-1], -1)], -1)

    def numeric_distances(self, A: Tensor, B: Tensor, dtype: torch.dtype = torch.float64) -> Tensor:
        """Return the stretched squared distances in the numeric columns, in the precision of A."""
        d = A.shape[-1] - len(self._steps) - 2
        if not d:
            return A.new_zeros(len(A), len(B), dtype=dtype)
        dual = torch.cat([-2 * B[..., :d], B[..., d + 1 : d + 2], B[..., d : d + 1]], -1)
        return inner_products(A[..., : d + 2], dual.to(A.dtype)).to(dtype)

    def differences(self, A: Tensor, B: Tensor, like: Tensor) -> Iterator[tuple[float, Tensor]]:
        """For each column of codes, yield its squared step and a reused mask of differences."""
        if self._steps:
            differ = torch.empty_like(like)
            codes = (side[:, -len(self._steps) :].T.to(like.dtype).contiguous() for side in (A, B))
            for step, a, b in zip(self._steps, *codes, strict=True):
                yield step, torch.ne(a[:, None], b, out=differ)

    def lengthscale_slopes(self, A: Tensor, by_squared: Tensor) -> Tensor:
        """Turn symmetric derivatives by A's squared distances into ones by log length scale."""
        x = A[:, : A.shape[-1] - len(self._steps) - 2]
        numeric = 2 * (by_squared.sum(0) @ x.square() - (by_squared @ x * x).sum(0))
        differences = self.differences(A, A, by_squared)
        levels = [step * differ.mul_(by_squared).sum() for step, differ in differences]
        return -2 * torch.hstack([numeric, *levels])

    def cross(self, A: Tensor, B: Tensor, dtype: torch.dtype = torch.float64) -> Tensor:
        """Return the covariances."""
        squared = self.numeric_distances(A, B, dtype)
        for step, differ in self.differences(A, B, squared):
            squared.add_(differ, alpha=step)
        if squared.requires_grad or self.scale.requires_grad or self.scale.ndim:
            return _Profile.apply(squared, self.nu) * self.scale.to(dtype)[..., None, None]
        return profile(squared, self.nu, float(self.scale))

    def diagonal(self, A: Tensor) -> Tensor:
        """Return the prior variance at each point."""
        return self.scale[..., None] * A.new_ones(A.shape[:-1])

    def cancellation(self, A: Tensor) -> Tensor:
        """Return |x|² times the kernel's steepest slope: distances are differences of |x|²."""
        if self.nu == 0.5:
            return A.new_full(A.shape[:-1], math.inf)
        return A[..., -len(self._steps) - 2] * -slope(A.new_zeros(()), self.nu)
