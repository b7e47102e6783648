"""The optimal variational posterior of Titsias (2009), from sums that stream over the data.

With K_ZZ = L Lᵀ and φ(x) = L⁻¹ k(Z, x), the data enter only through A = Σ φφᵀ / noise and
b = Σ φ y / noise. The mean is φᵀ(I + A)⁻¹b and the covariance k - φᵀφ + φᵀ(I + A)⁻¹φ, which are
the formulas of Vakili et al. (2022) in whitened form. Everything broadcasts over batches.

Those formulas trust a row fully even where the inducing points cannot represent it. With
``residual_noise``, each row's residual k - φᵀφ is added to its noise, which gives the FITC
posterior of Snelson and Ghahramani (2006).
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import torch
from torch import Tensor
from torch.nn.functional import pad
from torch.utils.checkpoint import checkpoint

from .covariance import Covariance
from .kernels import Kernel
from .linalg import cholesky, chunks, plus_diagonal, squared_norms, whiten

_JITTER = 1e-12  # Of each inducing point's prior variance.
_EIGEN_BLOCK = 1024
_PANEL = 128
_GRAPH_ENTRIES = 2**22  # Past this many kernel values, the backward pass recomputes them.


@dataclass(frozen=True)
class Observations:
    """Points ``... x n x d``, outcomes less the prior mean ``... x n``, and their noise."""

    X: Tensor
    y: Tensor
    noise: Tensor

    def __getitem__(self, rows: slice | Tensor) -> "Observations":
        """Return some of the rows."""
        return Observations(self.X[..., rows, :], self.y[..., rows], self.noise[..., rows])

    def slabs(self, width: int) -> Iterator["Observations"]:
        """Yield the rows in float64, few enough at a time for ``width`` kernel values each."""
        for chunk in chunks(self.y.shape[-1], width):
            part = self[chunk]
            yield Observations(part.X, part.y.double(), part.noise.double())


@dataclass(frozen=True)
class SparsePosterior:
    """The inducing points as features ``Z``, the factor ``root`` = L, and the sums A and b."""

    kernel: Kernel
    Z: Tensor
    root: Tensor
    A: Tensor
    b: Tensor
    residual_noise: bool = False

    @classmethod
    def prior(cls, kernel: Kernel, Z: Tensor) -> "SparsePosterior":
        """Return the posterior given no data, for inducing points given as features."""
        root = cholesky(plus_diagonal(kernel.cross(Z, Z), _JITTER * kernel.diagonal(Z) + 1e-150))
        return cls(kernel, Z, root, torch.zeros_like(root), torch.zeros_like(root[..., 0]))

    def joined_by(self, features: Tensor) -> "SparsePosterior":
        """Return the same posterior with more inducing points, which only later data will use."""
        more = features.shape[-2]
        wider = self.prior(self.kernel, torch.cat([self.Z, features], -2))
        A, b = pad(self.A, (0, more, 0, more)), pad(self.b, (0, more))
        return replace(self, Z=wider.Z, root=wider.root, A=A, b=b)

    def basis(self, features: Tensor) -> Tensor:
        """Return φ at each point."""
        return whiten(self.kernel.cross(features, self.Z), self.root)

    def noise_of(self, data: Observations, features: Tensor, phi: Tensor) -> Tensor:
        """Return the noise that rows count with, given their features and φ."""
        if not self.residual_noise:
            return data.noise
        return data.noise + (self.kernel.diagonal(features) - squared_norms(phi)).clamp_min(0)

    def _terms(self, data: Observations) -> tuple[Tensor, Tensor, Tensor]:
        """Return φ / √noise for each row, and the rows' parts of b and of the bound."""
        features = self.kernel.embed(data.X)
        phi = self.basis(features)
        noise = self.noise_of(data, features, phi)
        precision = noise.rsqrt()
        scaled = phi * precision.unsqueeze(-1)
        b = ((data.y * precision).unsqueeze(-2) @ scaled).squeeze(-2)
        plain = (data.y.square() + self.kernel.diagonal(features)) / noise + noise.log()
        return scaled, b, plain.sum(-1)

    def _sums(self, data: Observations) -> tuple[Tensor, Tensor, Tensor]:
        scaled, b, plain = self._terms(data)
        return scaled.mT @ scaled, b, plain

    def _stream(self, data: Observations) -> tuple["SparsePosterior", Tensor]:
        m, tracked = self.Z.shape[-2], torch.is_grad_enabled()
        in_place = not tracked and self.A.ndim == data.X.ndim == 2 and data.noise.ndim == 1
        recompute = tracked and data.y.numel() * m > _GRAPH_ENTRIES
        A, b, plain = self.A.clone(), self.b, self.b.new_zeros(())
        for part in data.slabs(m):
            if in_place:
                scaled, *sums = self._terms(part)
                _add_lower_gram(A, scaled)
            else:
                keep = partial(checkpoint, self._sums, use_reentrant=False)
                gram, *sums = keep(part) if recompute else self._sums(part)
                A = A + gram
            b, plain = b + sums[0], plain + sums[1]
        return replace(self, A=A.tril() + A.tril(-1).mT if in_place else A, b=b), plain

    def given(self, data: Observations) -> "SparsePosterior":
        """Return the posterior after more data, in O(n m²) time and O(m²) memory."""
        return self._stream(data)[0]

    def collapsed_bound(self, data: Observations) -> Tensor:
        """From a prior, return log N(y; 0, Q + noise) - Σ (k - q) / (2 noise)."""
        fitted, plain = self._stream(data)
        log_det = 2 * fitted.inner.diagonal(dim1=-2, dim2=-1).log().sum(-1)
        explained = fitted.loads.square().sum(-1) + fitted.A.diagonal(dim1=-2, dim2=-1).sum(-1)
        return -0.5 * (data.y.shape[-1] * math.log(2 * math.pi) + plain + log_det - explained)

    @cached_property
    def inner(self) -> Tensor:
        """The Cholesky factor of I + A."""
        return cholesky(plus_diagonal(self.A, 1.0))

    @cached_property
    def loads(self) -> Tensor:
        """The vector inner⁻¹ b."""
        return whiten(self.b.unsqueeze(-2), self.inner).squeeze(-2)

    def coefficients(self, b: Tensor) -> Tensor:
        """Return the weights on k(Z, x) that give the mean φᵀ(I + A)⁻¹b."""
        white = torch.cholesky_solve(b.unsqueeze(-1), self.inner)
        return torch.linalg.solve_triangular(self.root.mT, white, upper=True).squeeze(-1)

    def predict(self, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the mean, and factors φ and ψ of the covariance k - φφᵀ + ψψᵀ."""
        phi = self.basis(features)
        psi = whiten(phi, self.inner)
        return (psi @ self.loads.unsqueeze(-1)).squeeze(-1), phi, psi

    def leave_one_out(self, data: Observations) -> Tensor:
        """Return the error at each of some rows that were seen, had that row alone not been."""
        features = self.kernel.embed(data.X)
        mean, phi, psi = self.predict(features)
        leverage = squared_norms(psi) / self.noise_of(data, features, phi)
        return (data.y - mean) / (1 - leverage).clamp_min(1e-12)

    @cached_property
    def covariance(self) -> Covariance:
        """The full predictive covariance, in the form that selection conditions further."""
        S = torch.cholesky_inverse(self.inner)
        return Covariance.from_inducing(self.kernel, self.Z, self.root, S)

    def residual_error(self, X: Tensor, runs: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Return the trace of K - Q, and an upper bound on its top eigenvalue.

        The matrices are those of X, with each row repeated ``runs`` times.

        The top eigenvalue of a positive matrix is at most the sum of those of its diagonal
        blocks. That is exact for one block, and takes time linear in the number of rows.
        """
        trace = top = self.b.new_zeros(())
        blocks = math.ceil(X.shape[-2] / _EIGEN_BLOCK)
        for first in range(blocks):
            features = self.kernel.embed(X[..., first::blocks, :])
            phi = self.basis(features)
            residual = self.kernel.cross(features, features) - phi @ phi.mT
            if runs is not None:
                residual *= runs[first::blocks].outer(runs[first::blocks]).sqrt()
            trace = trace + residual.diagonal(dim1=-2, dim2=-1).clamp_min(0).sum(-1)
            top = top + torch.linalg.eigvalsh(residual)[..., -1].clamp_min(0)
        return trace, torch.minimum(top, trace)


def _add_lower_gram(A: Tensor, rows: Tensor) -> None:
    """Add rowsᵀ rows to the lower triangle of A, for half the work of the whole."""
    for start in range(0, len(A), _PANEL):
        stop = start + _PANEL
        A[start:stop, :stop].addmm_(rows[:, start:stop].T, rows[:, :stop])
