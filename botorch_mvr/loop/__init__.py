"""The batch-elimination loop on tensors."""

from ..space.factors import Range
from .results import Batch, Best, Prediction
from .sbpe import SBPE
from .view import View

__all__ = ["SBPE", "Batch", "Best", "Prediction", "Range", "View"]
