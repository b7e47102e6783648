"""The acquisition function. Importing it registers its input constructor with BoTorch."""

from . import input_constructor as input_constructor
from .max_variance_reduction import MaxVarianceReduction

__all__ = ["MaxVarianceReduction"]
