"""The batch-elimination loop on tensors."""

from .results import Batch, Best, Prediction
from .sbpe import SBPE

__all__ = ["SBPE", "Batch", "Best", "Prediction"]
