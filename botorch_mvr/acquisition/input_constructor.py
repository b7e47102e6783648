"""How BoTorch and Ax build the arguments of our acquisition functions."""

from typing import Any

import torch
from botorch.acquisition.input_constructors import acqf_input_constructor
from botorch.acquisition.objective import IdentityMCObjective, PosteriorTransform
from botorch.exceptions import UnsupportedError
from botorch.models.model import Model
from botorch.utils.datasets import SupervisedDataset
from torch import Tensor

from ..goals.optimum import BETA
from .gap_weighted_variance import GapWeightedVariance
from .max_variance_reduction import MaxVarianceReduction


@acqf_input_constructor(MaxVarianceReduction)
def construct_inputs(
    model: Model,
    X_pending: Tensor | None = None,
    posterior_transform: PosteriorTransform | None = None,
    objective: object = None,
    constraints: list[Any] | None = None,
    constraints_tuple: object = None,
    objective_thresholds: object = None,
    ref_point: object = None,
) -> dict[str, Any]:
    """Return the constructor's arguments. BoTorch would drop the refused ones without a word."""
    refused = {
        "objective": None if isinstance(objective, IdentityMCObjective) else objective,
        "constraints": constraints or None,
        "constraints_tuple": constraints_tuple,
        "objective_thresholds": objective_thresholds,
        "ref_point": ref_point,
    }
    for name, value in refused.items():
        if value is not None:
            raise UnsupportedError(
                f"Variance reduction does not support `{name}`: it is for one unconstrained "
                "outcome. To combine outputs, pass a ScalarizedPosteriorTransform."
            )
    return {"model": model, "X_pending": X_pending, "posterior_transform": posterior_transform}


@acqf_input_constructor(GapWeightedVariance)
def construct_gap_inputs(
    model: Model,
    training_data: SupervisedDataset | dict[Any, SupervisedDataset] | None = None,
    X_baseline: Tensor | None = None,
    beta: float = BETA,
    X_pending: Tensor | None = None,
    posterior_transform: PosteriorTransform | None = None,
    objective: object = None,
    constraints: list[Any] | None = None,
    constraints_tuple: object = None,
    objective_thresholds: object = None,
    ref_point: object = None,
) -> dict[str, Any]:
    """Do the same. Without ``X_baseline``, the level is over the training inputs."""
    refused = objective, constraints, constraints_tuple, objective_thresholds, ref_point
    inputs = construct_inputs(model, X_pending, posterior_transform, *refused)
    if X_baseline is None:
        if training_data is None:
            raise ValueError("GapWeightedVariance needs X_baseline or training_data.")
        sets = training_data.values() if isinstance(training_data, dict) else [training_data]
        X_baseline = torch.cat([dataset.X for dataset in sets])
    return inputs | {"X_baseline": X_baseline, "beta": beta}
