"""The loop with DataFrames in and out."""

from .campaign import BestRow, Campaign
from .checkpoint import Checkpoint
from .plates import Plate
from .telling import TellSummary

__all__ = ["BestRow", "Campaign", "Checkpoint", "Plate", "TellSummary"]
