"""The loop on tables."""

from .campaign import BestRow, Campaign

__all__ = ["BestRow", "Campaign"]
