"""Maximum variance reduction (Vakili et al., 2021) as a BoTorch acquisition function."""

from typing import Any

from botorch.acquisition import AcquisitionFunction
from botorch.acquisition.objective import PosteriorTransform, ScalarizedPosteriorTransform
from botorch.exceptions import UnsupportedError
from botorch.models.model import Model
from botorch.utils.transforms import average_over_ensemble_models, t_batch_mode_transform
from torch import Tensor

from .. import checks
from ..models.latent import as_model, input_columns
from ..numerics.linalg import cholesky, plus_diagonal
from .conditioning import DirectRoute, through_posterior


class MaxVarianceReduction(AcquisitionFunction):
    """The log of the posterior variance, given the runs that are still pending.

    For q > 1 the value is log(τ² (det(I + Σ/τ²)^(1/q) - 1)), with Σ the points' covariance and τ²
    the noise: the variance that q unrelated points would each need to be as informative. It does
    not depend on their order, and is the log variance at q = 1.

    Example:
        >>> acqf = MaxVarianceReduction(model)
        >>> X, _ = optimize_acqf(acqf, bounds, 8, num_restarts=8, raw_samples=256, sequential=True)
    """

    _log = True

    def __init__(
        self,
        model: Model,
        X_pending: Tensor | None = None,
        posterior_transform: PosteriorTransform | None = None,
    ) -> None:
        """Set up the acquisition function.

        Args:
            model: A model with a Gaussian posterior. Behind a non-linear outcome transform, such
                as ``Log``, the variance is that of the GP underneath.
            X_pending: ``p x d`` points that will be measured, with a row for each replicate.
            posterior_transform: Needed for a model with several outputs.
        """
        super().__init__(as_model(model))
        if posterior_transform is None and self.model.num_outputs != 1:
            raise UnsupportedError(
                f"The model has {self.model.num_outputs} outputs. Combine them with "
                "posterior_transform=ScalarizedPosteriorTransform(weights)."
            )
        self.posterior_transform = posterior_transform
        self._columns = input_columns(self.model)
        self._route = DirectRoute()
        self.set_X_pending(X_pending)

    def __getstate__(self) -> dict[str, Any]:
        """Leave the cached factors out of copies and pickles."""
        return {**super().__getstate__(), "_route": DirectRoute()}

    def set_X_pending(self, X_pending: Tensor | None = None) -> None:
        """Replace the pending points."""
        if X_pending is not None:
            checks.points("X_pending", X_pending, self._columns, may_be_empty=True)
        super().set_X_pending(X_pending)

    @t_batch_mode_transform()
    @average_over_ensemble_models
    def forward(self, X: Tensor) -> Tensor:
        """Return a value for each of the ``batch_shape x q x d`` sets of points."""
        return self.log_variance(X)

    def log_variance(self, X: Tensor) -> Tensor:
        """Do as `forward`, but keep the members of an ensemble apart."""
        value = _log_equivalent_variance(*self.covariance(X))
        return value.to(X.dtype) if X.is_floating_point() else value

    def covariance(self, X: Tensor) -> tuple[Tensor, Tensor]:
        """Return the ``... x q x q`` covariance given the pending runs, and each point's noise."""
        checks.points("X", X.flatten(end_dim=-2), self._columns, may_be_empty=True)
        transform, weight = self._single_output()
        moments = None if transform else self._route.moments(self.model, X, self.X_pending)
        covariance, noise = moments or through_posterior(self.model, X, self.X_pending, transform)
        square = max(weight**2, 1e-200)
        return covariance * square, noise * square

    def _single_output(self) -> tuple[PosteriorTransform | None, float]:
        """Return the posterior transform; or, if that only scales one output, its weight."""
        transform: Any = self.posterior_transform
        if type(transform) is ScalarizedPosteriorTransform and len(transform.weights) == 1:
            return None, float(transform.weights)
        return transform, 1.0


def _log_equivalent_variance(covariance: Tensor, noise: Tensor) -> Tensor:
    if covariance.shape[-1] == 1:
        return covariance[..., 0, 0].clamp_min(1e-300).log()
    precision = noise.rsqrt()
    signal = covariance * precision.unsqueeze(-1) * precision.unsqueeze(-2)
    # Each pivot less one, taken from the row beside it so that a faint signal keeps its digits.
    below = cholesky(plus_diagonal(signal, 1.0), cancelled=True).tril(-1)
    gains = signal.diagonal(dim1=-2, dim2=-1) - below.square().sum(-1)
    return gains.clamp_min(1e-300).log1p().mean(-1).expm1().log() + noise.log().mean(-1)
