"""Fit the default mode's model to runs: coordinates, a warp, a prior and a posterior."""

from copy import deepcopy
from dataclasses import replace

import gpytorch
import numpy as np
import torch
from torch import Tensor

from ...numerics.picks import Floats, Rows
from ...numerics.streamed import Matrix
from ...pools.sources import Source
from ..readings import Readings
from .coordinates import Coordinates
from .default_prior import DefaultFamily
from .priors import ModuleFamily, Prior, PriorFamily
from .surrogate import Surrogate

_FITTED_CANDIDATES = 640
_BITS_OF_ONE = 0x3F800000


class Modeller:
    """Models outcomes at points like X, with the default kernel or the user's.

    Args:
        X: Points that span the space.
        cat_dims: Their columns of level codes.
        covar_module: The user's kernel, if any.
        own_effects: Let each candidate differ from its neighbours, however close they are.
        device: Where to compute.
    """

    def __init__(
        self,
        X: Source,
        cat_dims: list[int],
        covar_module: gpytorch.kernels.Kernel | None,
        own_effects: bool,
        device: torch.device,
    ) -> None:
        self._own_effects, self._device = own_effects, device
        self._space: Coordinates | None = None
        self._family: PriorFamily
        if covar_module is None:
            space = self._space = Coordinates(X, cat_dims, device)
            self._family = DefaultFamily(len(space.numeric), len(space.categorical), device)
        else:
            self._family = ModuleFamily(deepcopy(covar_module).to(device).double())

    @property
    def prior(self) -> Prior:
        """The prior before any outcome."""
        return self._family.prior

    def coordinates(self, X: Floats, rows: Rows) -> Tensor:
        """Return points as the kernel takes them; ``rows`` says which candidate each one is."""
        points = torch.tensor(X, device=self._device)
        if self._space is None:
            return points.double()
        # Codes are compared in float32, where whole numbers past 2**24 would run together.
        codes = (rows * self._own_effects + _BITS_OF_ONE).astype(np.int32).view(np.float32)
        return self._space(points, torch.tensor(codes, device=self._device))

    def fit(self, X: Matrix, rows: Rows, y: Floats, noise: Floats | None = None) -> Surrogate:
        """Return the posterior after runs at some rows of the coordinates X."""
        readings = Readings.merge(rows, y, noise)
        some = readings[_worth_fitting(readings.runs)]
        prior = self._family.fitted(X[some.rows], some)
        if not readings.learned.any():  # Later runs will be about as noisy as these.
            prior = replace(prior, noise=float(np.median(readings.known * readings.runs)))
        return Surrogate.given(prior, X[readings.rows], readings)


def _worth_fitting(runs: Rows) -> Rows:
    """Choose the most replicated candidates, and as many others at random."""
    shuffled = np.random.default_rng(0).permutation(len(runs))
    ranked = shuffled[np.argsort(-runs[shuffled], kind="stable")]
    half = _FITTED_CANDIDATES // 2
    others = shuffled[~np.isin(shuffled, ranked[:half])]
    return np.sort(np.concatenate([ranked[:half], others[:half]]))
