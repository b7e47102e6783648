"""Points in the coordinates that the default kernel works in."""

from collections.abc import Sequence

import numpy as np
import torch
from botorch.models.transforms.input import InputTransform
from torch import Tensor

from ...space.scales import Scales

_MIX = -7046029254386353131  # 2⁶⁴ over the golden ratio, as a signed number.


def mixed(bits: Tensor) -> Tensor:
    """Return 64-bit integers scrambled, so that each input bit moves all others."""
    for _ in range(2):
        bits = (bits ^ (bits >> 32 & 0xFFFFFFFF)) * _MIX
    return bits


def bits_of(X: Tensor) -> Tensor:
    """Return the bits of numbers, the same for 0.0 and -0.0."""
    return (X.detach().double() + 0.0).view(torch.int64)


def code_of(numbers: Tensor) -> Tensor:
    """Return a distinct, ordinary float32 for each whole number below 2³⁰."""
    return (numbers + 2**29).int().view(torch.float32)


class Scaling(InputTransform):
    """Maps ``... x d`` points to p numbers in [0, 1], c level codes, and a code for the point.

    A logarithmic column goes on linearly below its least positive value, which puts a dose of 0
    one factor of e below that. Codes are compared in float32, so each is exact in that type.

    Args:
        scales: The ends and logarithms of all d columns.
        numeric: The p columns of numbers.
        categorical: The c columns of levels. Columns in neither list are dropped.
    """

    transform_on_train = transform_on_eval = transform_on_fantasize = True
    log_from: Tensor
    low: Tensor
    range: Tensor
    _blend: Tensor

    def __init__(self, scales: Scales, numeric: Sequence[int], categorical: Sequence[int]) -> None:
        super().__init__()
        self.numeric, self.categorical = list(numeric), list(categorical)
        low, high, log_from = (torch.tensor(part[self.numeric]) for part in vars(scales).values())
        self.register_buffer("log_from", log_from)
        self.register_buffer("low", self._straight(low))
        sides = self._straight(high) - self.low
        self.register_buffer("range", sides.where(sides > 0, 1.0))
        blend = np.random.default_rng(0).integers(2**63, size=len(scales.low)) | 1
        self.register_buffer("_blend", torch.tensor(blend), persistent=False)

    def _straight(self, x: Tensor) -> Tensor:
        logged = self.log_from > 0
        if not logged.any():
            return x
        least = self.log_from.where(logged, 1.0)
        return torch.where(logged, x.maximum(least).log() + (x / least - 1).clamp_max(0), x)

    def transform(self, X: Tensor, identity: Tensor | None = None) -> Tensor:
        """Return the coordinates. Without ``identity`` codes, equal points are one candidate."""
        x = X if self.numeric == list(range(X.shape[-1])) else X[..., self.numeric]
        numbers = (self._straight(x) - self.low) / self.range
        codes = X[..., self.categorical].detach()
        if not (exact := codes == codes.float()).all():
            codes = codes.where(exact, code_of(mixed(bits_of(codes)) >> 34 & 2**30 - 1))
        if identity is None:
            identity = code_of(mixed((mixed(bits_of(X)) * self._blend).sum(-1)) >> 34 & 2**30 - 1)
        return torch.cat([numbers, codes.to(numbers), identity[..., None].to(numbers)], -1)
