"""Read the runs of format 1, whose forecasts held the default model's warp."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..numerics.picks import Floats
from . import forecasts


def from_format_1(
    lists: Mapping[str, Any], progress: Mapping[str, Any], minimize: bool
) -> dict[str, Any]:
    """Return today's `RunTable.as_lists` for that of format 1 and the progress saved with it."""
    old = np.array(lists["forecasts"], float).reshape(-1, 8)
    centre, spread, power, shift, scale = old[:, 3:].T[..., None]

    def unwarped(z: Floats) -> Floats:
        bent = z * scale + shift
        exponent = np.maximum(np.where(bent >= 0, power, 2 - power), 1e-100)
        with np.errstate(over="ignore"):
            size = np.expm1(np.log1p(exponent * np.abs(bent)) / exponent)
        return np.asarray(centre + spread * np.copysign(size, bent))

    new = forecasts.from_gaussians(old[:, 0], old[:, 1], old[:, 2], unwarped)
    changes = {name: progress.get(name, []) for name in ("corrections", "moves")}
    return {**lists, **changes, "forecasts": forecasts.negated(new) if minimize else new}
