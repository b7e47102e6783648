"""The marginal likelihood of an exact GP, with its gradient in closed form."""

import math
from typing import Any

import torch
from torch import Tensor

from .linalg import cholesky, whiten


class _LogMarginalLikelihood(torch.autograd.Function):
    """With α = K⁻¹y, the gradients are (ααᵀ - K⁻¹) / 2 by K and -α by y."""

    @staticmethod
    def forward(ctx: Any, K: Tensor, y: Tensor) -> Tensor:
        root = cholesky(K)
        white = whiten(y.unsqueeze(-2), root)
        ctx.save_for_backward(root, white)
        log_det = 2 * root.diagonal(dim1=-2, dim2=-1).log().sum(-1)
        return -0.5 * (white.square().sum((-2, -1)) + log_det + y.shape[-1] * math.log(2 * math.pi))

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        root, white = ctx.saved_tensors
        alpha = torch.linalg.solve_triangular(root.mT, white.mT, upper=True)
        by_K = torch.cholesky_inverse(root).mT.expand(*alpha.shape[:-1], -1)
        by_K = torch.addcmul(by_K, alpha, alpha.mT, value=-1)
        return by_K.mul_(-0.5 * gradient[..., None, None]), -gradient[..., None] * alpha[..., 0]


def log_marginal_likelihood(K: Tensor, y: Tensor) -> Tensor:
    """Return log N(y; 0, K), differentiable without going back through the factorisation."""
    value: Tensor = _LogMarginalLikelihood.apply(K, y)
    return value
