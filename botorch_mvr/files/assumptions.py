"""Read `Assumptions` from a small TOML file."""

import tomllib
from pathlib import Path

import torch
from gpytorch.kernels import MaternKernel, RBFKernel, ScaleKernel

from ..bounds import Assumptions
from .cells import folded
from .delimited import decoded

_SMOOTHNESS = {"matern12": 0.5, "matern32": 1.5, "matern52": 2.5, "rbf": None}
_LARGEST = 2**20


def read_assumptions(path: Path, factors: list[str]) -> Assumptions:
    """Return the assumptions in a file; a length scale is one number, or one for each factor."""
    with path.open("rb") as file:
        text = decoded(path.name, file.read(_LARGEST))
    try:
        stated = tomllib.loads(text)
        if stated.get("kernel") not in _SMOOTHNESS or "lengthscale" not in stated:
            raise ValueError(f"it needs a lengthscale, and a kernel out of {list(_SMOOTHNESS)}")
        nu, lengths = _SMOOTHNESS[stated.pop("kernel")], stated.pop("lengthscale")
        if isinstance(lengths, dict):
            by_name = {folded(name): length for name, length in lengths.items()}
            if set(by_name) != set(map(folded, factors)):
                raise ValueError(f"lengthscale must name exactly the factors {factors}")
            lengths = [by_name[folded(name)] for name in factors]
        sizes = [
            torch.tensor(v, dtype=torch.float64) for v in (lengths, stated.pop("outputscale", 1.0))
        ]
        if not all(((size > 0) & size.isfinite()).all() for size in sizes):
            raise ValueError("lengthscale and outputscale must be positive")
        d = len(factors)
        kernel = ScaleKernel(
            MaternKernel(nu, ard_num_dims=d) if nu else RBFKernel(ard_num_dims=d)
        ).double()
        kernel.base_kernel.lengthscale, kernel.outputscale = sizes[0].expand(d), sizes[1]
        return Assumptions(kernel, **stated)
    except (TypeError, ValueError, RuntimeError) as error:
        raise ValueError(f"{path.name} does not state assumptions: {error}") from None
