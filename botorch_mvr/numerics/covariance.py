"""A posterior covariance that can be conditioned further, and read a few rows at a time."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import torch
from numpy.linalg import norm
from torch import Tensor

from .kernels import Kernel
from .linalg import cholesky, chunks, inner_products, invert, plus_diagonal, squared_norms
from .picks import Floats
from .strips import strips

_PANEL_HEIGHT = 128
_NOISE_FLOOR = 1e-10  # Of the prior variance. Below it, a replicate's pivot is rounding error.


@dataclass(frozen=True)
class Panel:
    """Some rows of W, without the zero columns on their right."""

    weights: Tensor
    sign: float = 1.0

    @cached_property
    def single(self) -> Tensor:
        """The rows in float32, less the entries that would only make subnormal products."""
        negligible = self.weights.abs() < 1e-12 * self.weights.abs().max()
        return self.weights.masked_fill(negligible, 0).float()

    @cached_property
    def gain(self) -> Floats:
        """For each row, the most that it can amplify an error in the kernel values."""
        return self.weights.abs().sum(-1).cpu().numpy()


@dataclass(frozen=True)
class Covariance:
    """The covariance k(x, x') - φ(x)ᵀ S φ(x'), where φ(x) = W k(anchors, x).

    Exact, sparse and variational posteriors all have this form, and conditioning only appends
    rows to the block-triangular W. So a variance known after the first j rows is an upper bound,
    and later rows bring it up to date with nothing else stored. The signs S are +1, except on
    leading panels where a variational posterior is wider than its prior.
    """

    kernel: Kernel
    anchors: Tensor | None = None
    panels: tuple[Panel, ...] = ()

    @classmethod
    def from_inducing(cls, kernel: Kernel, Z: Tensor, root: Tensor, S: Tensor) -> "Covariance":
        """Return the covariance when root⁻¹ f(Z), whose prior is white, has covariance S."""
        values, vectors = torch.linalg.eigh(plus_diagonal(-S, 1.0))
        W = (vectors * values.abs().sqrt()).T @ invert(root)
        signed = (Panel(W[values < -1e-14], -1.0), Panel(W[values > 1e-14].flip(0)))
        return cls(kernel, Z, tuple(panel for panel in signed if len(panel.weights)))

    @cached_property
    def rank(self) -> int:
        """The number of rows of W."""
        return sum(len(panel.weights) for panel in self.panels)

    @property
    def widening_rank(self) -> int:
        """The number of leading rows that add variance."""
        return sum(len(panel.weights) for panel in self.panels if panel.sign < 0)

    def signs(self, like: Tensor) -> Tensor:
        """Return the diagonal of S, on the device of ``like``."""
        signs = like.new_ones(self.rank)
        signs[: self.widening_rank] = -1
        return signs

    def _spans(self, start: int, stop: int) -> Iterator[tuple[Panel, slice]]:
        for panel in self.panels:
            if start < len(panel.weights) and stop > max(start, 0):
                yield panel, slice(max(start, 0), stop)
            start, stop = start - len(panel.weights), stop - len(panel.weights)

    def rows(self, start: int) -> Tensor:
        """Return W from row ``start`` on, as one matrix with a column for each anchor."""
        assert self.anchors is not None
        width = len(self.anchors)
        parts = [_pad(panel.weights[span], width) for panel, span in self._spans(start, self.rank)]
        return torch.cat([self.anchors.new_zeros(0, width), *parts])

    def factor(self, features: Tensor) -> Tensor:
        """Return φ at each point, as a ``... x a x rank`` tensor."""
        if self.anchors is None or not self.panels:
            return features[..., :0]
        K = self.kernel.cross(features.flatten(end_dim=-2), self.anchors)
        parts = [K[:, : panel.weights.shape[1]] @ panel.weights.T for panel in self.panels]
        return torch.cat(parts, -1).reshape(*features.shape[:-1], self.rank)

    def explained(
        self, features: Tensor, start: int, stop: int, dtype: torch.dtype = torch.float64
    ) -> Tensor:
        """Return the variance that rows ``start`` to ``stop`` remove at each of ``a`` points."""
        spans = list(self._spans(start, stop))
        if self.anchors is None or not spans:
            return features.new_zeros(len(features))
        anchors = self.anchors[: max(panel.weights.shape[1] for panel, _ in spans)]
        return torch.cat(
            [
                _explained(self.kernel.cross(features[chunk], anchors, dtype), spans)
                for chunk in chunks(len(features), len(anchors))
            ]
        )

    def gain(self, start: int, stop: int) -> float:
        """Return the most that √`explained` moves if each kernel value moves by at most 1."""
        return math.hypot(*(norm(panel.gain[span]) for panel, span in self._spans(start, stop)))

    def variance(self, features: Tensor) -> Tensor:
        """Return the variance at each of ``a`` points."""
        return self.kernel.diagonal(features) - self.explained(features, 0, self.rank)

    def moments(self, X: Tensor, coefficients: Tensor) -> Tensor:
        """Return k(x, anchors) @ coefficients and the variance, computed in the former's type."""
        assert self.anchors is not None
        spans = list(self._spans(0, self.rank))
        found = [
            torch.stack([K @ coefficients, prior - _explained(K, spans)])
            for K, prior in strips(self.kernel, X, self.anchors, coefficients.dtype)
        ]
        return torch.cat(found, 1)

    def joint(self, features: Tensor) -> Tensor:
        """Return the ``... x a x a`` covariance matrix."""
        return self._joint(features, self.factor(features))

    def _joint(self, features: Tensor, factor: Tensor) -> Tensor:
        return self.kernel.cross(features, features) - factor * self.signs(factor) @ factor.mT

    def given(self, features: Tensor, noise: Tensor) -> "Covariance":
        """Return the covariance after one noisy observation at each of ``a`` points."""
        result = self
        noise = floor_noise(noise, self.kernel.diagonal(features))
        for start in range(0, len(features), _PANEL_HEIGHT):
            block = slice(start, start + _PANEL_HEIGHT)
            result = result._given_block(features[block], noise[block])
        return result

    def _given_block(self, features: Tensor, noise: Tensor) -> "Covariance":
        factor = self.factor(features)
        joint = plus_diagonal(self._joint(features, factor), noise)
        inverse = invert(cholesky(joint, cancelled=True))
        anchors = features if self.anchors is None else torch.cat([self.anchors, features])
        W = features.new_zeros(len(features), len(anchors))
        W[:, -len(features) :] = inverse
        loads = (inverse @ factor).split([len(panel.weights) for panel in self.panels], -1)
        for panel, load in zip(self.panels, loads, strict=False):
            W[:, : panel.weights.shape[1]].addmm_(load, panel.weights, alpha=-panel.sign)
        panels = self.panels
        if panels and panels[-1].sign > 0 and len(panels[-1].weights) + len(W) <= _PANEL_HEIGHT:
            panels, W = panels[:-1], torch.cat([_pad(panels[-1].weights, len(anchors)), W])
        return Covariance(self.kernel, anchors, (*panels, Panel(W)))


def floor_noise(noise: Tensor, prior_variance: Tensor) -> Tensor:
    """Return a noise for each point, large enough that replicates keep a matrix regular."""
    return torch.maximum(noise, _NOISE_FLOOR * prior_variance).clamp_min(1e-150)


def _pad(weights: Tensor, width: int) -> Tensor:
    return torch.nn.functional.pad(weights, (0, width - weights.shape[1]))


def _explained(K: Tensor, spans: list[tuple[Panel, slice]]) -> Tensor:
    total = K.new_zeros(len(K), dtype=torch.float64)
    for panel, span in spans:
        W = (panel.weights if K.dtype == torch.float64 else panel.single)[span]
        total.add_(squared_norms(inner_products(K[:, : W.shape[1]], W)), alpha=panel.sign)
    return total
