"""A grid on a box that is fine enough for a certificate on it to cover the whole box."""

import math

import torch
from torch import Tensor

from ...bounds import Assumptions
from ...numerics.kernels import Matern
from ...numerics.picks import Floats

MAX_GRID = 2**17
_COARSEST = 0.1  # Without a tolerance, the largest useful error as a share of f's possible size.


def covering_grid(
    bounds: Floats, assumptions: Assumptions, budget: int, tolerance: float | None
) -> tuple[Floats, float]:
    """Return the centres of a grid's cells, and the most that f can change within half a cell.

    That is B·ρ, with ρ the largest RKHS distance between a point and its cell's centre.
    """
    kernel = assumptions.kernel_for(torch.tensor(bounds))
    if not isinstance(kernel, Matern):
        raise ValueError(
            "A certificate on a box needs a Matérn or RBF kernel, whose distance to a grid is "
            "known. With another kernel, pass a pool as choices."
        )
    low, sides = torch.tensor(bounds[0]), torch.tensor(bounds[1] - bounds[0])
    size = assumptions.rkhs_norm * math.sqrt(float(kernel.scale))

    def error(cells: Tensor) -> float:
        ends = kernel.embed(torch.stack([low, low + sides / (2 * cells)]))
        K = kernel.cross(ends, ends)
        return assumptions.rkhs_norm * math.sqrt(max(2 * float(kernel.scale - K[0, 1]), 0.0))

    most = _COARSEST * size if tolerance is None else tolerance / 2
    # Finer than the noise that the whole budget would leave at one point gains nothing.
    aim = min(most, max(assumptions.noise_scale / math.sqrt(budget), 1e-3 * size))
    cells, steps = torch.ones_like(low), torch.eye(len(low)).to(low)
    while error(cells) > aim:
        finer = min((cells + step * (cells / 8).ceil() for step in steps[sides > 0]), key=error)
        if finer.prod() > MAX_GRID:
            break
        cells = finer
    if error(cells) > most:
        raise ValueError(
            f"No grid of up to {MAX_GRID:,} points is fine enough for this box: between its points "
            f"f could rise by {error(cells):.3g}, and at most {most:.3g} is useful. Shrink the "
            "box, set a larger tolerance, or pass a pool as choices."
        )
    axes = [(torch.arange(int(n)).to(low) + 0.5) / n for n in cells]
    return (low + sides * torch.cartesian_prod(*axes).reshape(-1, len(low))).numpy(), error(cells)
