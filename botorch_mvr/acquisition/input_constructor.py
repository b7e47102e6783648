"""How BoTorch and Ax build the arguments of `MaxVarianceReduction`."""

from typing import Any

from botorch.acquisition.input_constructors import acqf_input_constructor
from botorch.acquisition.objective import IdentityMCObjective, PosteriorTransform
from botorch.exceptions import UnsupportedError
from botorch.models.model import Model
from torch import Tensor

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
                f"MaxVarianceReduction does not support `{name}`: it reduces the variance of one "
                "unconstrained outcome. To combine outputs, pass a ScalarizedPosteriorTransform."
            )
    return {"model": model, "X_pending": X_pending, "posterior_transform": posterior_transform}
