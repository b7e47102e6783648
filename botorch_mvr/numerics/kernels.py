"""What the numerics need of a kernel, and a fused form of the usual ones."""

import math
from collections.abc import Callable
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
        prepare: Applied to points first: an input transform, or a choice of columns.
    """

    def __init__(
        self,
        nu: float,
        lengthscale: Tensor,
        scale: Tensor,
        *,
        prepare: Callable[[Tensor], Tensor] | None = None,
    ) -> None:
        self.nu, self.scale, self._prepare = nu, scale, prepare
        self._rate = stretch(nu) / lengthscale
        self._origin: Tensor | None = None

    def embed(self, X: Tensor) -> Tensor:
        """Return rows of (x, |x|², 1), x being centred and stretched."""
        X = (X if self._prepare is None else self._prepare(X)).double()
        if self._origin is None and X.numel():
            # Any fixed origin gives the same kernel; one among the data loses the fewest digits.
            self._origin = X.detach().flatten(end_dim=-2).mean(0)
        x = (X if self._origin is None else X - self._origin) * self._rate
        norm = torch.linalg.vecdot(x, x).unsqueeze(-1)
        if self.nu == 0.5:
            # At the cusp a rounding error enters by its root, so make it fall below zero.
            norm = norm * (1 - 1e-14)
        return torch.cat([x, norm, torch.ones_like(norm)], -1)

    def squared_distances(self, A: Tensor, B: Tensor, dtype: torch.dtype = torch.float64) -> Tensor:
        """Return the stretched squared distances, computed in the precision of A."""
        dual = torch.cat([-2 * B[..., :-2], B[..., -1:], B[..., -2:-1]], -1)
        return inner_products(A, dual.to(A.dtype)).to(dtype)

    def cross(self, A: Tensor, B: Tensor, dtype: torch.dtype = torch.float64) -> Tensor:
        """Return the covariances."""
        return self.at(self.squared_distances(A, B, dtype))

    def at(self, squared: Tensor) -> Tensor:
        """Return the covariances at stretched squared distances, which it may overwrite."""
        if squared.requires_grad or self.scale.requires_grad or self.scale.ndim:
            return _Profile.apply(squared, self.nu) * self.scale.to(squared.dtype)[..., None, None]
        return profile(squared, self.nu, float(self.scale))

    def diagonal(self, A: Tensor) -> Tensor:
        """Return the prior variance at each point."""
        return self.scale[..., None] * A.new_ones(A.shape[:-1])

    def cancellation(self, A: Tensor) -> Tensor:
        """Return |x|² times the kernel's steepest slope: distances are differences of |x|²."""
        if self.nu == 0.5:
            return A.new_full(A.shape[:-1], math.inf)
        return A[..., -2] * -slope(A.new_zeros(()), self.nu)
