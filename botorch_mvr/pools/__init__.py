"""Pools of candidates that are read a few rows at a time, and kept in slices."""

from .disk import DiskPool, Pool, as_source

__all__ = ["DiskPool", "Pool", "as_source"]
