"""Pools and runs on Ray. This needs the ``ray`` extra."""

from .executor import RayExecutor
from .pool import RayPool

__all__ = ["RayExecutor", "RayPool"]
