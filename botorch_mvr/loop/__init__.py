"""The batch-elimination loop on tensors."""

from ..space.factors import Range
from .results import Batch, Best, Outlook, Passing, Prediction
from .sbpe import SBPE
from .suspects import Suspect
from .view import View

__all__ = ["SBPE", "Batch", "Best", "Outlook", "Passing", "Prediction", "Range", "Suspect", "View"]
