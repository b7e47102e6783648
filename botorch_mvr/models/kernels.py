"""GPyTorch kernels in the form that the numerics use: fused where possible, as they are if not."""

import math
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

import gpytorch
import torch
from gpytorch.kernels import CosineKernel, MaternKernel, RBFKernel, ScaleKernel
from linear_operator import to_dense
from torch import Tensor
from torch.overrides import TorchFunctionMode

from ..numerics.kernels import Kernel, Matern
from .screening.kernel import ScreeningKernel

_BROADCAST_ENTRIES = 2**24  # Some kernels build an a x b x d tensor.
_NARROW = 8
_TESTED_POINTS = 512
_PROBE = [13, 17]  # Primes, so that a tensor over all pairs is known by its size.


def as_kernel(module: gpytorch.kernels.Kernel) -> Kernel:
    """Return the kernel at its present hyperparameters, with gradients if they are enabled."""
    if type(module) is ScreeningKernel and module.active_dims is None:
        return module.fused()
    base = module
    scales: list[Tensor] = []
    while type(base) is ScaleKernel:
        base, scales = base.base_kernel, [*scales, base.outputscale.double()]
    if type(base) not in (RBFKernel, MaternKernel):
        return _ModuleKernel(module)
    lengthscale = base.lengthscale.double()
    # A ScaleKernel takes over its base's active_dims, and only the outermost ones are applied.
    columns = module.active_dims
    return Matern(
        base.nu if type(base) is MaternKernel else math.inf,
        lengthscale,
        math.prod(scales, start=lengthscale.new_ones(())),
        prepare=None if columns is None else partial(torch.index_select, dim=-1, index=columns),
    )


def check_columns(module: gpytorch.kernels.Kernel, columns: int) -> None:
    """Refuse a kernel that was made for another number of columns; GPyTorch would broadcast it."""
    name, chosen = type(module).__name__, module.active_dims
    if chosen is not None:
        if not all(-columns <= column < columns for column in chosen.tolist()):
            raise ValueError(f"{name} has active_dims={chosen.tolist()}, but {columns} columns.")
        columns = len(chosen)
    if type(module).__module__.partition(".")[0] != "gpytorch":
        return  # A user's kernel may hand its parts any features.
    if module.has_lengthscale and module.ard_num_dims not in (None, 1, columns):
        raise ValueError(f"{name} has ard_num_dims={module.ard_num_dims}, but {columns} columns.")
    if isinstance(module, CosineKernel) and columns > 1:
        raise ValueError(f"CosineKernel is a valid covariance on one column, not on {columns}.")
    if type(module) is ScaleKernel:  # It has applied its base's active_dims already.
        base = copy(module.base_kernel)
        base._buffers = base._buffers | {"active_dims": None}
        check_columns(base, columns)
    for part in getattr(module, "kernels", ()):
        check_columns(part, columns)


@torch.no_grad()
def check_covariance(kernel: Kernel, X: Tensor) -> None:
    """Refuse a kernel whose matrix on an even sample of X is no covariance."""
    if isinstance(kernel, Matern):
        return
    features = kernel.embed(X[:: math.ceil(len(X) / _TESTED_POINTS)])
    K = kernel.cross(features, features)
    slack = 1e-6 * float(K.diagonal().abs().max())
    symmetric = bool(K.isfinite().all()) and float((K - K.T).abs().max()) <= slack
    if not symmetric or float(torch.linalg.eigvalsh(K)[0]) < -slack * math.sqrt(len(K)):
        raise ValueError(
            "The kernel's matrix on the candidates is not symmetric and positive semi-definite, "
            "so it has no RKHS and nothing can be proved with it."
        )


class TiledKernel:
    """A kernel known only through two functions on points, which are called on small tiles."""

    def pairs(self, A: Tensor, B: Tensor) -> Tensor:
        """Return the covariances on one tile."""
        raise NotImplementedError

    def singles(self, A: Tensor) -> Tensor:
        """Return the variances at a few points."""
        raise NotImplementedError

    def entries_for_a_pair(self, A: Tensor) -> int:
        """Return the numbers that `pairs` may hold for each pair of such points."""
        return A.shape[-1]

    def tile(self, A: Tensor, B: Tensor) -> tuple[int, int]:
        """Return the most rows of A and of B in one tile."""
        entries = _BROADCAST_ENTRIES // self.entries_for_a_pair(A)
        columns = max(1, min(B.shape[-2], math.isqrt(entries)))
        return max(1, entries // columns), columns

    def embed(self, X: Tensor) -> Tensor:
        """Return the points themselves."""
        return X.double()

    def cross(self, A: Tensor, B: Tensor, dtype: torch.dtype = torch.float64) -> Tensor:
        """Return the covariances."""
        rows, columns = self.tile(A, B)
        strips = [
            torch.cat([self.pairs(a, b) for b in B.split(columns, -2)], -1)
            for a in A.split(rows, -2)
        ]
        K = (strips[0] if len(strips) == 1 else torch.cat(strips, -2)).to(dtype)
        # Subnormal numbers would slow the products that follow many times over.
        return K if dtype == torch.float64 else torch.hardshrink(K, 1e-24)

    def diagonal(self, A: Tensor) -> Tensor:
        """Return the variances."""
        return torch.cat([self.singles(a) for a in A.split(1024, -2)], -1).double()

    def cancellation(self, A: Tensor) -> Tensor:
        """Return inf: nothing is known of this kernel's arithmetic."""
        return A.new_full(A.shape[:-1], math.inf)


class _PairWatcher(TorchFunctionMode):
    """Notes the most numbers that a tensor holds for each of the probe's pairs."""

    entries = _NARROW

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if isinstance(result, Tensor) and result.numel() % math.prod(_PROBE) == 0:
            self.entries = max(self.entries, result.numel() // math.prod(_PROBE))
        return result


@dataclass
class _ModuleKernel(TiledKernel):
    module: gpytorch.kernels.Kernel
    _for_a_pair: int = 0

    def entries_for_a_pair(self, A: Tensor) -> int:
        """Watch the kernel once: most work by matrix products, and can take far larger tiles."""
        if A.shape[-1] <= _NARROW or A.ndim > 2 or len(A) < sum(_PROBE):
            return A.shape[-1]
        if not self._for_a_pair:
            with torch.no_grad(), _PairWatcher() as watcher:
                self.pairs(*A[: sum(_PROBE)].split(_PROBE))
            self._for_a_pair = watcher.entries
        return self._for_a_pair

    def _call(self, *points: Tensor, diag: bool = False) -> Tensor:
        tensors = chain(self.module.named_parameters(), self.module.named_buffers())
        doubled = {name: value.double() for name, value in tensors if value.dtype == torch.float32}
        with gpytorch.settings.lazily_evaluate_kernels(False):
            result = torch.func.functional_call(self.module, doubled, points, {"diag": diag})
            dense: Tensor = to_dense(result)
        return dense

    def pairs(self, A: Tensor, B: Tensor) -> Tensor:
        batch = torch.broadcast_shapes(A.shape[:-2], B.shape[:-2])
        return self._call(A.expand(*batch, -1, -1), B.expand(*batch, -1, -1))

    def singles(self, A: Tensor) -> Tensor:
        return self._call(A, diag=True)


class Transformed:
    """A kernel whose points go through ``transform`` first."""

    def __init__(self, kernel: Kernel, transform: Callable[[Tensor], Tensor]) -> None:
        self._kernel, self._transform = kernel, transform
        self.cross, self.diagonal = kernel.cross, kernel.diagonal
        self.cancellation = kernel.cancellation

    def embed(self, X: Tensor) -> Tensor:
        """Return the features of the transformed points."""
        return self._kernel.embed(self._transform(X))
