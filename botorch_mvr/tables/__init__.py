"""The loop on tables."""

from .campaign import BestRow, Campaign
from .checkpoint import Checkpoint

__all__ = ["BestRow", "Campaign", "Checkpoint"]
