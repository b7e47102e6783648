"""The models. Importing them registers their sample paths with BoTorch."""

from . import pathwise as pathwise
from .screening.model import ScreeningGP
from .sparse_gp import ApproximationError, SparseGP
from .variational import to_sparse_gp

__all__ = ["ApproximationError", "ScreeningGP", "SparseGP", "to_sparse_gp"]
