"""Automatic inducing points: spent where an optimiser looks, and where the data ask for them."""

import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ..numerics.focus import importance
from ..numerics.picks import Floats
from ..numerics.sparse import Observations, SparsePosterior
from . import inducing
from .inducing import InducingChooser
from .kernels import as_kernel

_STAGES = (0.2, 0.4, 0.65, 1.0)  # Shares of the other points.
_EVEN = 0.2  # The share that is spread over all rows alike.
_LEAST_EVEN = 224
_CONSIDERED = 6  # Rows for each point.
_WORK = 11 * 10**10  # The most rows times m².


def most_points(rows: int) -> int:
    """Return the cap for so many rows, so that one pass over them stays quick."""
    return min(inducing.CAP, max(inducing.KEEP_ALL, math.isqrt(_WORK // max(rows, 1))))


def tolerance(noise: Tensor) -> float:
    """Return the residual k - q below which a row needs no point of its own."""
    return inducing.RESIDUAL_SHARE * float(noise.median())


def choose(
    chooser: InducingChooser, raw: Tensor, data: Observations, from_outcomes: bool
) -> Tensor:
    """Return rows of ``raw``, the inputs of ``data`` before their transform.

    The first are spread evenly, and the rest added in stages. With r = k - q and v = noise + r from
    the points so far, making a row inducing gains about (r / v) (1 + (y - mean)² / v) nats. Pivots
    follow that gain times the row's `importance`, so rows that are rougher than the kernel expects
    get points too. Without ``from_outcomes``, all are spread evenly.
    """
    n, Z = raw.shape[-2], raw.new_empty(0, raw.shape[-1])
    most, least = most_points(n), tolerance(data.noise)
    even = max(round(_EVEN * most), min(most * 2 // 3, _LEAST_EVEN)) if from_outcomes else most
    Z = chooser.extend(Z, raw, even, inducing.KEEP_ALL, least)
    if not from_outcomes or inducing.covers(Z, raw):
        return Z
    weights = importance(data.X, data.y)
    if n > _CONSIDERED * most:
        chance = weights / np.random.default_rng(0).exponential(size=n)
        rows = np.argpartition(-chance, _CONSIDERED * most)[: _CONSIDERED * most]
        # A row that was drawn against the odds stands for those that were not.
        weights, index = np.maximum(weights[rows], chance[rows].min()), torch.from_numpy(rows)
        raw, data = raw[..., index.to(raw.device), :], data[index.to(raw.device)]
    for share in _STAGES:
        limit = even + round(share * (most - even))
        Z = chooser.extend(Z, raw, limit, 0, least, weights * _gain(chooser, Z, data))
        if len(Z) < limit:
            break
    return Z


def _gain(chooser: InducingChooser, Z: Tensor, data: Observations) -> Floats:
    """Return each row's gain over its residual r; the largest, for a batch of models."""
    kernel = as_kernel(chooser.module)
    prior = SparsePosterior.prior(kernel, kernel.embed(chooser.transform(Z)))
    posterior = replace(prior, residual_noise=True).given(data)
    loads = torch.cholesky_solve(posterior.b.unsqueeze(-1), posterior.inner)
    gains = []
    for part in data.slabs(len(Z)):
        features = kernel.embed(part.X)
        phi = posterior.basis(features)
        v = posterior.noise_of(part, features, phi)
        gains.append((1 + (part.y - (phi @ loads)[..., 0]).square() / v) / v)
    gain = torch.cat(gains, -1)
    return np.asarray(gain.reshape(-1, gain.shape[-1]).amax(0).cpu().numpy())
