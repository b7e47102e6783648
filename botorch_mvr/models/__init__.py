"""The sparse GP. Importing it registers its sample paths with BoTorch."""

from . import pathwise as pathwise
from .sparse_gp import ApproximationError, SparseGP
from .variational import to_sparse_gp

__all__ = ["ApproximationError", "SparseGP", "to_sparse_gp"]
