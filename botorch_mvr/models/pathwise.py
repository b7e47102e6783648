"""Sample paths of a `SparseGP`. As a subclass of an exact GP it would get an exact GP's paths."""

from typing import Any

import torch
from botorch.exceptions import UnsupportedError
from botorch.sampling.pathwise import GeneralizedLinearPath, KernelEvaluationMap, MatheronPath
from botorch.sampling.pathwise.posterior_samplers import DrawMatheronPaths
from botorch.sampling.pathwise.utils import get_input_transform, get_output_transform
from botorch.utils.context_managers import delattr_ctx

from ..numerics.linalg import whiten
from .sparse_gp import SparseGP


@DrawMatheronPaths.register(SparseGP)
def _draw_matheron_paths(
    model: SparseGP, *, sample_shape: torch.Size, prior_sampler: Any, update_strategy: Any
) -> MatheronPath:
    """Correct each prior path f by the posterior mean of (data - f's own simulated data).

    Those simulated data enter only through their sum b, which is N(A L⁻¹f(Z), A).
    """
    sparse = model.sparse_posterior
    if model._fantasies is not None:
        raise UnsupportedError(
            "Sample paths of a batch of SparseGP fantasies are not supported; condition on one "
            "set of outcomes at a time."
        )
    with delattr_ctx(model, "outcome_transform"):
        prior_paths = prior_sampler(model=model, sample_shape=sample_shape)
    with torch.no_grad():
        Z = model.as_trained(model.inducing_points)
        at_Z = (prior_paths.forward(Z) - model.mean_module(Z)).double()
        white = whiten(at_Z.unsqueeze(-2), sparse.root)
        values, vectors = torch.linalg.eigh(sparse.A)
        noise = (torch.randn_like(white) * values.clamp_min(0).sqrt().unsqueeze(-2)) @ vectors.mT
        weight = sparse.coefficients(sparse.b - (white @ sparse.A + noise).squeeze(-2))
    update_paths = GeneralizedLinearPath(
        feature_map=KernelEvaluationMap(model.covar_module, Z, get_input_transform(model)),
        weight=weight.to(Z.dtype),
    )
    return MatheronPath(prior_paths, update_paths, output_transform=get_output_transform(model))
