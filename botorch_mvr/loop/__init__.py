"""The batch-elimination loop on tensors."""

from .planning import runs_needed
from .results import Batch, Best, Prediction
from .sbpe import SBPE

__all__ = ["SBPE", "Batch", "Best", "Prediction", "runs_needed"]
