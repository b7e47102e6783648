"""The batch-elimination loop on tensors."""

from .results import Batch, Best, Prediction
from .sbpe import SBPE
from .spaces.factors import Range

__all__ = ["SBPE", "Batch", "Best", "Prediction", "Range"]
