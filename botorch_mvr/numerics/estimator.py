"""Kernel ridge regression as a linear estimator, and the worst that its error can be.

The estimate of f(x) is Vᵀy with weights V that never see outcomes. Its error is a bias, at most
the RKHS norm times a length that depends on the design alone, plus the noise term Vᵀε. In the
eigenbasis of A = Σ φφᵀ every regulariser τ² costs the same few passes, so it can be chosen to fit
the design. docs/guarantee.md has the proofs.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from .kernels import Kernel
from .linalg import chunks
from .sparse import Observations, SparsePosterior
from .streamed import Matrix

SPLIT_ROWS = 4096
"""Up to this many distinct points the bias is exact; beyond, λmax bounds a part of it."""

_ROUNDING = 1e-12  # Of the prior variance; added to residuals, so that rounding cannot narrow them.


@dataclass(frozen=True)
class ErrorParts:
    """Squared lengths that make up an estimate's error, for each point or pair.

    Attributes:
        projection: r = k - q, which the inducing points miss.
        prediction: e², the worst noise-free error within their span at unit norm.
        noise: ‖V‖², the variance that noise of variance 1 would cause.
        bias: a², the worst noise-free error at unit norm, or an upper bound on it.
    """

    projection: Tensor
    prediction: Tensor
    noise: Tensor
    bias: Tensor


@dataclass(frozen=True)
class Points:
    """Points as an estimator sees them: features, φ in the eigenbasis, and Σ φ(xᵢ) r(xᵢ, x)."""

    features: Tensor
    phi: Tensor
    coupling: Tensor


@dataclass(frozen=True)
class Estimator:
    """The estimator of one design. Only ``loads`` depends on outcomes.

    Attributes:
        spectrum: The eigenvalues of A, with ``vectors`` its eigenvectors.
        loads: Σ φ y in that basis.
        lambda_max: An upper bound on the top eigenvalue of K - Q over all runs.
        design: For the exact bias of a sparse estimator: the features of the distinct points,
            their φ times their runs, and the sum over pairs of runs of φ r φᵀ.
    """

    prior: SparsePosterior
    spectrum: Tensor
    vectors: Tensor
    loads: Tensor
    lambda_max: float
    exact: bool
    regulariser: float
    design: tuple[Tensor, Tensor, Tensor] | None = None

    @classmethod
    def fit(
        cls,
        kernel: Kernel,
        X: Tensor,
        runs: Tensor,
        y: Tensor,
        regulariser: float,
        Z: Tensor | None,
    ) -> "Estimator":
        """Fit ``runs`` runs with mean y at each row of X; exactly if Z is None."""
        features = kernel.embed(X)
        prior = SparsePosterior.prior(kernel, features if Z is None else kernel.embed(Z))
        sums = prior.given(Observations(X, y, 1 / runs))
        spectrum, vectors = torch.linalg.eigh(sums.A)
        total = runs @ kernel.diagonal(features)
        missed = (total - sums.A.trace()).abs() if Z is None else prior.residual_error(X, runs)[1]
        top = float(missed + 1e-15 * total)
        result = cls(
            prior, spectrum.clamp_min(0), vectors, sums.b @ vectors, top, Z is None, regulariser
        )
        if Z is None or len(X) > SPLIT_ROWS:
            return result
        weighted = result.locate(X).phi * runs[:, None]
        coupled = replace(result, design=(features, weighted, sums.A))
        return replace(result, design=(features, weighted, weighted.T @ coupled.locate(X).coupling))

    def locate(self, X: Tensor) -> Points:
        """Return what the other methods need to know of some points."""
        features = self.prior.kernel.embed(X)
        phi = self.prior.basis(features) @ self.vectors
        if self.design is None:
            return Points(features, phi, phi[:, :0])
        seen, weighted, _ = self.design
        parts = [
            self.prior.kernel.cross(features[c], seen) @ weighted for c in chunks(len(X), len(seen))
        ]
        return Points(features, phi, torch.cat(parts) - phi * self.spectrum)

    def over(self, X: Matrix, compute: Callable[[Points], Tensor]) -> Tensor:
        """Apply ``compute``, which puts points last, to any number of points a slab at a time."""
        slabs = chunks(len(X), len(self.spectrum))
        return torch.cat([compute(self.locate(X[slab])) for slab in slabs], -1)

    def mean(self, at: Points) -> Tensor:
        """Return the estimate at each point."""
        return at.phi @ (self.loads / (self.spectrum + self.regulariser))

    def errors(self, at: Points, minus: Points | None = None) -> ErrorParts:
        """Return the parts for each f(x); or for each f(x) - f(x'), with a row for each x'."""
        kernel, shrink = self.prior.kernel, 1 / (self.spectrum + self.regulariser)

        def form(
            left: Callable[[Points], Tensor], right: Callable[[Points], Tensor] | None = None
        ) -> Tensor:
            u = left(at)
            v = u if right is None else right(at)
            own = torch.linalg.vecdot(u, v)
            if minus is None:
                return own
            s = left(minus)
            t = s if right is None else right(minus)
            mixed = 2 * s @ v.T if right is None else s @ v.T + t @ u.T
            return own + torch.linalg.vecdot(s, t)[:, None] - mixed

        size = prior = kernel.diagonal(at.features)
        if minus is not None:
            size = size + kernel.diagonal(minus.features)[:, None]
            prior = size - 2 * kernel.cross(minus.features, at.features)
        projection = (prior - form(lambda p: p.phi)).clamp_min(0) + _ROUNDING * size
        prediction = form(lambda p: p.phi * (self.regulariser * shrink)).clamp_min(0)
        noise = form(lambda p: p.phi * (self.spectrum.sqrt() * shrink)).clamp_min(0)
        missed = (projection.sqrt() + (self.lambda_max * noise).sqrt()).square()
        if self.design is not None:
            G = self.design[2]
            change = form(lambda p: p.phi * shrink, lambda p: p.phi * shrink @ G - 2 * p.coupling)
            missed = torch.minimum(missed, (projection + change).clamp_min(0) + _ROUNDING * size)
        # A tiny regulariser magnifies the eigenvalues' rounding errors.
        slack = 1 + 1e-14 * float(self.spectrum[-1]) / self.regulariser
        return ErrorParts(projection, prediction, noise, (prediction + missed) * slack)
