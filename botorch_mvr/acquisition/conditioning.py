"""The covariance of candidate points given pending runs, and the noise of a run at each."""

import torch
from botorch.acquisition.objective import PosteriorTransform, ScalarizedPosteriorTransform
from botorch.exceptions import UnsupportedError
from botorch.models.model import Model
from torch import Tensor

from ..models.gaussian import joint_covariance
from ..models.latent import Latent, read_latent
from ..models.snapshot import Snapshot, hyperparameters
from ..numerics.covariance import Covariance, floor_noise
from ..numerics.fantasies import concatenate
from ..numerics.linalg import cholesky, plus_diagonal, whiten


class DirectRoute:
    """Keeps a plain GP's factors between calls, until the model or the pending points change."""

    def __init__(self) -> None:
        self._state = Snapshot()
        self._data: tuple[Tensor, ...] = ()
        self._versions: list[int] = []
        self._latent: Latent | None = None
        self._pending: Tensor | None = None
        self._covariance: Covariance | None = None

    def moments(
        self, model: Model, X: Tensor, X_pending: Tensor | None
    ) -> tuple[Tensor, Tensor] | None:
        """Return the covariance and noise, or None if the model is not a plain GP."""
        latent = self._read(model)
        if latent is None:
            return None
        covariance = self._given(latent, X_pending)
        features = covariance.kernel.embed(X.flatten(end_dim=-2))
        noise = latent.noise(features)
        if X.shape[-2] == 1 and not features.requires_grad:
            joint = covariance.variance(features).reshape(*X.shape[:-1], 1) + latent.jitter
        else:
            joint = covariance.joint(features.unflatten(0, X.shape[:-1]))
            joint = plus_diagonal(joint, latent.jitter)
            noise = floor_noise(noise, covariance.kernel.diagonal(features).detach())
        return joint * latent.scale, noise.reshape(X.shape[:-1]) * latent.scale

    def _read(self, model: Model) -> Latent | None:
        if model.training:
            model.eval()
        data = vars(model).get("train_inputs") or ()
        versions = [X._version for X in data]
        same = data is self._data and versions == self._versions
        if not (same and self._state.matches([*hyperparameters(model), *model.buffers()])):
            self._latent, self._covariance = read_latent(model), None
            self._state = Snapshot([*hyperparameters(model), *model.buffers()])
            self._data, self._versions = vars(model).get("train_inputs") or (), versions
        return self._latent

    @torch.no_grad()
    def _given(self, latent: Latent, X_pending: Tensor | None) -> Covariance:
        if self._covariance is None or X_pending is not self._pending:
            known, old = self._covariance, self._pending
            # Sequential optimisers add one point at a time, so most of the factor stands.
            if (
                known is not None
                and old is not None
                and X_pending is not None
                and torch.equal(X_pending[: len(old)], old)
            ):
                self._covariance = Latent(known, latent.noise).given(X_pending[len(old) :])
            else:
                self._covariance = latent.given(X_pending)
            self._pending = X_pending
        return self._covariance


def through_posterior(
    model: Model, X: Tensor, X_pending: Tensor | None, transform: PosteriorTransform | None
) -> tuple[Tensor, Tensor]:
    """Return the covariance and noise for any model, by a Schur complement on its posterior.

    A pending run measures every output, so outputs are combined only after conditioning.
    """
    q, weights = X.shape[-2], X.new_ones(1)
    if transform is not None and type(transform) is ScalarizedPosteriorTransform:
        weights, transform = transform.weights, None
    if X_pending is not None:
        X = concatenate([X, X_pending.to(X)], -2)
    latent = joint_covariance(model, X, transform=transform)
    t = latent.shape[-1]
    if t != len(weights):
        raise UnsupportedError(
            f"The posterior has {t} outputs, but posterior_transform combines {len(weights)}."
        )
    noisy = (
        latent if X.shape[-2] == 1 else joint_covariance(model, X, noisy=True, transform=transform)
    )
    latent, noisy = (part.flatten(-4, -3).flatten(-2) for part in (latent, noisy))
    least = 10 * torch.finfo(X.dtype).eps * latent.diagonal(dim1=-2, dim2=-1).detach() + 1e-150
    noise = plus_diagonal(noisy - latent, least)
    new, old = slice(0, q * t), slice(q * t, None)
    root = cholesky((latent + noise)[..., old, old], cancelled=True)
    explained = whiten(latent[..., new, old], root)
    combine = torch.kron(torch.eye(q).to(latent), weights.to(latent)[None].contiguous())
    covariance = combine @ (latent[..., new, new] - explained @ explained.mT) @ combine.T
    return covariance, (combine @ noise[..., new, new] @ combine.T).diagonal(dim1=-2, dim2=-1)
