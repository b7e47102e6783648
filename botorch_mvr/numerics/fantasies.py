"""A sparse posterior after a few more observations that may be batched and differentiable.

The m x m sums stay shared between all batches; each batch solves only a system of its own few
observations.
"""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from .covariance import floor_noise
from .linalg import cholesky, plus_diagonal, whiten
from .sparse import Observations, SparsePosterior


def concatenate(parts: list[Tensor], dim: int) -> Tensor:
    """Concatenate along a negative ``dim``, broadcasting the dimensions before it."""
    batch = torch.broadcast_shapes(*(part.shape[:dim] for part in parts))
    return torch.cat([part.expand(*batch, *part.shape[dim:]) for part in parts], dim)


@dataclass(frozen=True)
class Fantasies:
    """Observations on top of ``base``.

    Attributes:
        inducing: Whether their points act as inducing points too. If not, the result equals
            rebuilding ``base`` with the same inducing points.
    """

    base: SparsePosterior
    data: Observations
    inducing: bool

    def given(self, more: Observations) -> "Fantasies":
        """Return the posterior after still more observations."""
        data = Observations(
            concatenate([self.data.X, more.X], -2),
            concatenate([self.data.y, more.y], -1),
            concatenate([self.data.noise, more.noise], -1),
        )
        return Fantasies(self.base, data, self.inducing)

    @cached_property
    def _observed(self) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        features = self.base.kernel.embed(self.data.X)
        return features, *self.base.predict(features)

    def _cross(self, features: Tensor, phi: Tensor, psi: Tensor) -> Tensor:
        own_features, _, own_phi, own_psi = self._observed
        shared = psi @ own_psi.mT
        if not self.inducing:
            return shared
        return shared + self.base.kernel.cross(features, own_features) - phi @ own_phi.mT

    def update(self, features: Tensor, phi: Tensor, psi: Tensor) -> tuple[Tensor, Tensor]:
        """Given the base's factors at some points, return the mean's shift and a factor χ.

        The covariance there falls by χχᵀ.
        """
        own_features, mean, own_phi, own_psi = self._observed
        noise = floor_noise(self.data.noise.double(), self.base.kernel.diagonal(own_features))
        own = self._cross(own_features, own_phi, own_psi)
        root = cholesky(plus_diagonal(own, noise), cancelled=True)
        chi = whiten(self._cross(features, phi, psi), root)
        surprise = whiten((self.data.y - mean).unsqueeze(-2), root)
        return (chi @ surprise.mT).squeeze(-1), chi
