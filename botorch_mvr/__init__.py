"""Noisy optimisation in a few large batches, for BoTorch."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .acquisition import GapWeightedVariance, MaxVarianceReduction
    from .bounds import Assumptions, confidence_bounds
    from .loop import SBPE, Range
    from .loop.certified.planning import runs_needed
    from .models import ScreeningGP, SparseGP
    from .optim import select_batch
    from .pools import DiskPool
    from .runs.outcome import Outcome
    from .tables import Campaign, Checkpoint, Plate

__all__ = [
    "SBPE",
    "Assumptions",
    "Campaign",
    "Checkpoint",
    "DiskPool",
    "GapWeightedVariance",
    "MaxVarianceReduction",
    "Outcome",
    "Plate",
    "Range",
    "ScreeningGP",
    "SparseGP",
    "confidence_bounds",
    "runs_needed",
    "select_batch",
]

# Imported on first use, so that the command line starts without torch.
_HOMES = {
    "Assumptions": "bounds",
    "Campaign": "tables",
    "Checkpoint": "tables",
    "DiskPool": "pools",
    "GapWeightedVariance": "acquisition",
    "MaxVarianceReduction": "acquisition",
    "Outcome": "runs.outcome",
    "Plate": "tables",
    "Range": "loop",
    "SBPE": "loop",
    "ScreeningGP": "models",
    "SparseGP": "models",
    "confidence_bounds": "bounds",
    "runs_needed": "loop.certified.planning",
    "select_batch": "optim",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES.values():
        return import_module(f".{name}", __name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
