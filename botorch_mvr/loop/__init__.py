"""The batch-elimination loop on tensors."""

from ..space.factors import Range
from .results import Batch, Best, Outlook, Prediction
from .sbpe import SBPE
from .suspects import Suspect
from .view import View

__all__ = ["SBPE", "Batch", "Best", "Outlook", "Prediction", "Range", "Suspect", "View"]
