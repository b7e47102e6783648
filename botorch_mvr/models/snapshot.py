"""Notice that a model has changed since something was computed from it."""

from collections.abc import Iterable

import torch
from gpytorch.likelihoods.noise_models import FixedGaussianNoise
from torch import Tensor


def hyperparameters(model: torch.nn.Module) -> list[Tensor]:
    """Return the parameters and any known noise, which GPyTorch keeps as a plain attribute."""
    known = [part.noise for part in model.modules() if isinstance(part, FixedGaussianNoise)]
    return [*model.parameters(), *known]


class Snapshot:
    """Copies of some tensors. GPyTorch writes through ``.data``, so only values tell."""

    def __init__(self, tensors: Iterable[Tensor] = ()) -> None:
        self._values = [tensor.detach().clone() for tensor in tensors]

    def matches(self, tensors: list[Tensor]) -> bool:
        """Tell whether these are the same."""
        return len(tensors) == len(self._values) and all(
            new.device == old.device and torch.equal(new, old)
            for new, old in zip(tensors, self._values, strict=True)
        )
