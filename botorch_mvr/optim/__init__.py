"""Batch selection over a finite pool."""

from .select import select_batch

__all__ = ["select_batch"]
