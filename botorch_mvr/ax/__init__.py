"""MVR, `SparseGP` and S-BPE for ``ax.api.Client``. Importing this registers them with Ax."""

from .best import BestParameters, RegretBoundStopping, best_parameters, outlook, suspects
from .modular import MVRAcquisition, mvr_strategy, sparse_gp_strategy
from .node import SBPENode, sbpe_strategy

__all__ = [
    "BestParameters",
    "MVRAcquisition",
    "RegretBoundStopping",
    "SBPENode",
    "best_parameters",
    "mvr_strategy",
    "outlook",
    "sbpe_strategy",
    "sparse_gp_strategy",
    "suspects",
]
