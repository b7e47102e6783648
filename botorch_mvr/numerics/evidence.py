"""The marginal likelihood of an exact GP, with its gradient in closed form."""

import math
from typing import Any

import torch
from torch import Tensor

from .linalg import cholesky, whiten


def evidence_and_slopes(K: Tensor, y: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return log N(y; 0, K) and its derivatives by K and by y."""
    root = cholesky(K)
    inverse, alpha = torch.cholesky_inverse(root), torch.cholesky_solve(y.unsqueeze(-1), root)
    log_det = 2 * root.diagonal(dim1=-2, dim2=-1).log().sum(-1)
    fit = whiten(y.unsqueeze(-2), root).square().sum((-2, -1))
    value = -0.5 * (fit + log_det + y.shape[-1] * math.log(2 * math.pi))
    return value, (alpha * alpha.mT).sub_(inverse).mul_(0.5), -alpha.squeeze(-1)


class _Evidence(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, K: Tensor, y: Tensor) -> Tensor:
        value, *slopes = evidence_and_slopes(K, y)
        ctx.save_for_backward(*slopes)
        return value

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        by_K, by_y = ctx.saved_tensors
        return gradient[..., None, None] * by_K, gradient[..., None] * by_y


def evidence(K: Tensor, y: Tensor) -> Tensor:
    """Return log N(y; 0, K), differentiable without going back through the factorisation."""
    value: Tensor = _Evidence.apply(K, y)
    return value
