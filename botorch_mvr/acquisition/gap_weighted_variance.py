"""The loop's rule as a BoTorch acquisition function."""

import math
from typing import Any

import torch
from botorch.acquisition.objective import PosteriorTransform
from botorch.models.model import Model
from botorch.utils.transforms import average_over_ensemble_models, t_batch_mode_transform
from torch import Tensor

from .. import checks
from ..goals import optimum
from ..models.gaussian import latent_mean
from .max_variance_reduction import MaxVarianceReduction

_CHUNK = 1024


class GapWeightedVariance(MaxVarianceReduction):
    """log(σ² / (level - μ)²): the log variance given pending runs, weighted by the gap to the best.

    The level is max(μ + βσ) over ``X_baseline``. For q > 1, σ² is the equivalent variance of
    `MaxVarianceReduction`, and the weights enter by their geometric mean.

    Example:
        >>> acqf = GapWeightedVariance(model, X_baseline=choices)
        >>> X, _ = optimize_acqf_discrete(acqf, q=8, choices=choices, unique=False)
    """

    def __init__(
        self,
        model: Model,
        X_baseline: Tensor,
        beta: float = optimum.BETA,
        X_pending: Tensor | None = None,
        posterior_transform: PosteriorTransform | None = None,
    ) -> None:
        """Set up the acquisition function, which maximises.

        Args:
            model: A model with a Gaussian posterior. Behind a non-linear outcome transform, μ and σ
                are those of the GP underneath.
            X_baseline: ``M x d`` points that stand for the space: the candidates, or a sample of a
                box with the points that were run.
            beta: The optimism β of the level. The loop uses 2, and 1.5 in its last round.
            X_pending: ``p x d`` points that will be measured, with a row for each replicate.
            posterior_transform: To combine outputs, or to minimise with a weight of -1.
        """
        super().__init__(model, X_pending, posterior_transform)
        if not 0 <= beta < math.inf:
            raise ValueError(f"beta must be finite and not negative, but is {beta}.")
        self._alone = MaxVarianceReduction(self.model, None, posterior_transform)
        baseline = checks.points("X_baseline", X_baseline, self._columns)
        with torch.no_grad():
            bounds = [optimum.ucb(*self._moments(X[:, None]), beta) for X in baseline.split(_CHUNK)]
        heights = torch.cat(bounds).amax(0)  # One for each member of an ensemble.
        self.level = optimum.Level(heights, beta)

    def _moments(self, X: Tensor) -> tuple[Tensor, Tensor]:
        """Return μ and σ² at ``b x q x d`` points, without the pending runs."""
        transform, weight = self._single_output()
        mean = weight * latent_mean(self.model, X, transform)
        variance: Any = self._alone.covariance(X)[0].diagonal(dim1=-2, dim2=-1)
        return mean, variance.clamp_min(1e-300)

    @t_batch_mode_transform()
    @average_over_ensemble_models
    def forward(self, X: Tensor) -> Tensor:
        """Return a value for each of the ``batch_shape x q x d`` sets of points."""
        value = self.log_variance(X)
        return value - 2 * optimum.gap(self.level, *self._moments(X)).log().mean(-1).to(value)
