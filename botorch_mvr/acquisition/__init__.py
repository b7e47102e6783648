"""The acquisition functions. Importing them registers their input constructors with BoTorch."""

from . import input_constructor as input_constructor
from .gap_weighted_variance import GapWeightedVariance
from .max_variance_reduction import MaxVarianceReduction

__all__ = ["GapWeightedVariance", "MaxVarianceReduction"]
