"""Turn a trained variational GP into a `SparseGP`."""

from copy import deepcopy

from botorch.exceptions import UnsupportedError
from botorch.models.approximate_gp import ApproximateGPyTorchModel
from gpytorch.likelihoods import GaussianLikelihood
from gpytorch.models import ApproximateGP
from torch import Tensor

from .latent import as_model, prior_module
from .sparse_gp import SparseGP


def to_sparse_gp(
    model: ApproximateGPyTorchModel | ApproximateGP, train_X: Tensor, train_Y: Tensor
) -> SparseGP:
    """Return a `SparseGP` with copies of a variational GP's prior, noise and inducing points.

    Its posterior is the one that the variational GP's training approaches, and it can be
    conditioned and fantasised.

    Args:
        model: A ``SingleTaskVariationalGP``, or another single-output GP with inducing points.
        train_X: The ``n x d`` inputs, before any transform.
        train_Y: The ``n x 1`` outcomes, before any transform.
    """
    wrapped = as_model(model)
    gp = getattr(wrapped, "model", None)
    Z = getattr(getattr(gp, "variational_strategy", None), "inducing_points", None)
    kernel = None if Z is None or Z.ndim != 2 else prior_module(gp, Z)
    if gp is None or Z is None or kernel is None or not hasattr(gp, "mean_module"):
        raise UnsupportedError(
            "to_sparse_gp needs a single-output variational GP with inducing points and a "
            "mean_module, whose forward method calls one kernel on its inputs."
        )
    if not isinstance(wrapped.likelihood, GaussianLikelihood):
        raise UnsupportedError(
            f"SparseGP needs Gaussian noise, not a {type(wrapped.likelihood).__name__}."
        )
    transforms = {
        name: deepcopy(getattr(wrapped.eval(), name, None))
        for name in ("input_transform", "outcome_transform")
    }
    Z = Z.detach()
    if transforms["input_transform"] is not None:
        Z = transforms["input_transform"].untransform(Z)
    sparse = SparseGP(
        train_X,
        train_Y,
        likelihood=deepcopy(wrapped.likelihood),
        covar_module=deepcopy(kernel),
        mean_module=deepcopy(gp.mean_module),
        inducing_points=Z,
        **transforms,
    )
    # The constructor standardises anew, but the kernel was learned in the old units.
    old = {k: v for k, v in wrapped.state_dict().items() if k.startswith("outcome_transform.")}
    sparse.load_state_dict(sparse.state_dict() | old)
    return sparse.eval()
