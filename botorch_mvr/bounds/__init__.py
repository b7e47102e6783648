"""Confidence bounds for functions of bounded RKHS norm, and the quantities behind them."""

from .assumptions import Assumptions
from .confidence import VarianceParts, confidence_bounds, variance_parts
from .information import (
    adaptive_multiplier,
    information_gain,
    max_information_gain,
    simple_regret_bound,
)

__all__ = [
    "Assumptions",
    "VarianceParts",
    "adaptive_multiplier",
    "confidence_bounds",
    "information_gain",
    "max_information_gain",
    "simple_regret_bound",
    "variance_parts",
]
