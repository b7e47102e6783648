"""Dense building blocks that the posteriors share."""

import math
from collections.abc import Iterator
from functools import cache

import torch
from torch import Tensor

CHUNK = 2**20
"""Entries in one slab of kernel values: few enough to stay in the processor's cache."""


@cache
def _keep_freed_slabs() -> None:
    """Have glibc keep freed slabs, which would otherwise be faulted in anew each time.

    It keeps freed memory up to twice the largest block that it has seen freed (mallopt(3)).
    """
    torch.empty(31 * 2**20, dtype=torch.uint8, device="cpu")


def chunks(rows: int, width: int) -> Iterator[slice]:
    """Cut ``rows`` rows of ``width`` entries into slabs that matrix products run fast on."""
    _keep_freed_slabs()
    step = max(256, CHUNK // max(width, 32) // 64 * 64)
    return (slice(start, start + step) for start in range(0, max(rows, 1), step))


def inner_products(A: Tensor, B: Tensor) -> Tensor:
    """Return ``A @ B.mT``, with A's rows shared out among the threads.

    Elementwise passes share out rows too, so each core then finds its part in its own cache.
    """
    if A.ndim > 2 or B.ndim > 2 or len(A) < 256 or A.requires_grad or B.requires_grad:
        return A @ B.mT
    if A.dtype == torch.float32 and A.is_cpu and len(A) >= 512 and not len(A) % 16 and B.numel():
        # As 16 images this goes to oneDNN, which is twice as quick as MKL on AMD's processors.
        images = A.contiguous().view(16, -1, 1, A.shape[1]).permute(0, 3, 1, 2)
        return torch.conv2d(images, B[:, :, None, None]).permute(0, 2, 3, 1).reshape(len(A), -1)
    if (parts := math.gcd(len(A), torch.get_num_threads())) == 1:
        return A @ B.mT
    return torch.bmm(A.unflatten(0, (parts, -1)), B.T.expand(parts, -1, -1)).flatten(end_dim=1)


def float32_is_ieee(device: torch.device) -> bool:
    """Tell whether float32 products keep their digits: TF32, bfloat16 and autocast don't."""
    probe = torch.full((512, 64), 1 + 2.0**-14, dtype=torch.float32, device=device)
    return all(float(inner_products(A, probe[:64])[0, 0]) > 64 for A in (probe, probe[:64]))


def plus_diagonal(matrix: Tensor, diagonal: Tensor | float) -> Tensor:
    """Return ``matrix + diag(diagonal)``, broadcasting over batches."""
    if isinstance(diagonal, Tensor) and diagonal.ndim > 1:
        batch = torch.broadcast_shapes(matrix.shape[:-2], diagonal.shape[:-1])
        matrix = matrix.expand(*batch, *matrix.shape[-2:])
    result = matrix.clone()
    result.diagonal(dim1=-2, dim2=-1).add_(diagonal)
    return result


def cholesky(matrix: Tensor, *, cancelled: bool = False) -> Tensor:
    """Return the lower factor, adding jitter relative to the diagonal only if rounding needs it.

    A matrix that needs over 0.01% is no covariance, and is refused. That does not go for one that
    is ``cancelled``: a small difference of large covariances, such as a posterior's.
    """
    factor, failed = torch.linalg.cholesky_ex(matrix)
    for exponent in range(-12, 2 if cancelled else -3):
        if not failed.any():
            return factor
        size = matrix.detach().diagonal(dim1=-2, dim2=-1).abs().amax(-1, keepdim=True)
        matrix = plus_diagonal(matrix, size * 10.0**exponent * (failed > 0).unsqueeze(-1))
        factor, failed = torch.linalg.cholesky_ex(matrix)
    if not failed.any():
        return factor
    fault = "is not positive semi-definite" if matrix.isfinite().all() else "has NaN or infinity"
    raise ValueError(f"The covariance matrix {fault}; check the kernel.")


def whiten(rows: Tensor, factor: Tensor) -> Tensor:
    """Return ``rows @ inverse(factor).T`` for a lower-triangular factor."""
    if factor.ndim == 2 < rows.ndim:  # One large solve, and no copy of the factor for each batch.
        return whiten(rows.flatten(end_dim=-2), factor).reshape(rows.shape)
    return torch.linalg.solve_triangular(factor, rows.mT, upper=False).mT


def invert(factor: Tensor) -> Tensor:
    """Return the inverse of a lower-triangular factor."""
    identity = torch.eye(factor.shape[-1], dtype=factor.dtype, device=factor.device)
    return torch.linalg.solve_triangular(factor, identity, upper=False)


def squared_norms(rows: Tensor) -> Tensor:
    """Return each row's sum of squares."""
    if rows.requires_grad or rows.stride(-1) != 1:
        return rows.square().sum(-1)
    return torch.linalg.vector_norm(rows, dim=-1).square_()
