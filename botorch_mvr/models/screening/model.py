"""The loop's default model as a BoTorch model."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from botorch.exceptions import UnsupportedError
from botorch.fit import _fit_fallback
from botorch.models import SingleTaskGP
from botorch.models.transforms import Normalize
from botorch.utils.datasets import SupervisedDataset
from gpytorch.constraints import Interval
from gpytorch.likelihoods import GaussianLikelihood
from gpytorch.means import ConstantMean
from gpytorch.mlls import MarginalLogLikelihood
from gpytorch.priors import LogNormalPrior, NormalPrior
from torch import Tensor

from ... import checks
from ...runs.readings import Readings
from ...space.index import first_copies
from ...space.scales import Scales
from .. import fitter
from . import paths as paths
from .kernel import ScreeningKernel
from .scaling import Scaling
from .warp import YeoJohnson


class ScreeningGP(SingleTaskGP):
    """The loop's default model: an exact GP for tables of numbers and levels.

    Inputs are scaled, by their logarithm where they span decades, and outcomes get a Yeo-Johnson
    warp. The kernel is a Matérn-5/2, plus an effect of each column alone and a part that is each
    candidate's own. ``posterior`` is in the user's units.

    Example:
        >>> model = ScreeningGP(train_X, train_Y, cat_dims=[0, 1])
        >>> fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
        >>> model.posterior(test_X).mean
    """

    _supports_batched_models = False

    def __init__(
        self,
        train_X: Tensor,
        train_Y: Tensor,
        train_Yvar: Tensor | None = None,
        input_transform: Normalize | None = None,
        *,
        cat_dims: Sequence[int] | None = None,
        bounds: Tensor | None = None,
    ) -> None:
        """Build the model.

        Args:
            train_X: ``n x d`` inputs, in any units.
            train_Y: ``n x 1`` outcomes, of which larger is better: the warp never flattens those.
            train_Yvar: ``n x 1`` known noise variances.
            input_transform: A ``Normalize``, as Ax passes to every model. Only its bounds are used.
            cat_dims: The columns that hold codes of unordered levels.
            bounds: ``2 x d`` ends of the space; by default those of ``train_X``.
        """
        X = checks.points("train_X", train_X).double().cpu().numpy()
        n, d = X.shape
        checks.finite("train_Y", train_Y)
        if train_Y.shape not in ((n,), (n, 1)):
            raise ValueError(
                f"train_Y has shape {tuple(train_Y.shape)}, but must be {n} x 1. For several "
                "outcomes, put a ScreeningGP for each in a ModelListGP."
            )
        levels = checks.columns("cat_dims", cat_dims or (), d)
        low, high = _ends(X, bounds, input_transform)
        numeric = [column for column in range(d) if column not in levels]
        scales = Scales.of(low, high, X[first_copies(X) == np.arange(n)])
        prior = LogNormalPrior(math.log(fitter.NOISE), fitter.NOISE_SPREAD)
        limits = Interval(*fitter.NOISE_LIMITS, transform=None, initial_value=fitter.NOISE)
        super().__init__(
            train_X,
            train_Y.reshape(n, 1),
            None if train_Yvar is None else train_Yvar.reshape(n, 1),
            likelihood=GaussianLikelihood(prior, limits) if train_Yvar is None else None,
            covar_module=ScreeningKernel(len(numeric), len(levels)),
            mean_module=ConstantMean(NormalPrior(0.0, 1.0)),
            outcome_transform=YeoJohnson().to(train_X.device),
            input_transform=Scaling(scales, numeric, levels),
        )

    @classmethod
    def construct_inputs(
        cls,
        training_data: SupervisedDataset,
        categorical_features: Sequence[int] | None = None,
        **options: Any,
    ) -> dict[str, Any]:
        """Return the constructor's arguments for a data set, with any options passed through."""
        return {
            **super().construct_inputs(training_data),
            "cat_dims": categorical_features,
            **options,
        }

    def custom_fit(self, mll: MarginalLogLikelihood, **options: Any) -> MarginalLogLikelihood:
        """Fit as the loop does, or with options as BoTorch does, for ``fit_gpytorch_mll``."""
        if any(options.values()) or self.train_targets.ndim > 1:
            return _fit_fallback(mll, **options)
        mll.train()
        X, learned = self.train_inputs[0], isinstance(self.likelihood, GaussianLikelihood)
        known = None if learned else self.likelihood.noise.double().cpu().numpy()
        rows = first_copies(X.detach().cpu().numpy())
        readings = Readings.merge(rows, self.train_targets.double().cpu().numpy(), known)
        mean, noise = fitter.fit(
            self.covar_module, self.transform_inputs(X.detach())[readings.rows], readings
        )
        self.mean_module.constant = X.new_tensor(mean)
        if learned:
            self.likelihood.raw_noise.data.fill_(noise)
        return mll.eval()


def _ends(X: np.ndarray, bounds: Tensor | None, transform: Normalize | None) -> np.ndarray:
    """Return the ``2 x d`` ends of the space."""
    ends = np.stack([X.min(0), X.max(0)])
    if bounds is not None:
        ends = checks.matrix("bounds", bounds, X.shape[1]).astype(float)
        if len(ends) != 2 or (ends[0] > ends[1]).any():
            raise ValueError("bounds must be 2 x d, with the lower ends first.")
    elif isinstance(transform, Normalize):
        if not transform.learn_bounds:
            ends[:, getattr(transform, "indices", torch.arange(X.shape[1])).cpu()] = (
                transform.bounds.cpu()
            )
    elif transform is not None:
        raise UnsupportedError("ScreeningGP scales its own inputs, so it takes no input_transform.")
    return ends
