"""From a space and runs to a `Surrogate`: the default model, with any kernel, or a user's model."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import partial

import gpytorch
import numpy as np
import torch
from botorch.models.model import Model
from torch import Tensor

from ..numerics.picks import Floats, Rows
from ..numerics.streamed import Matrix
from ..runs.findings import Findings, first_look
from ..runs.outcome import Outcome
from ..runs.readings import Readings
from ..runs.table import RunTable
from ..space.descriptors import Descriptors
from ..space.scales import Scales
from . import fitter
from .guides import Guides
from .inspection.inspector import Inspector
from .kernels import Transformed, as_kernel
from .screening.hints import Hints
from .screening.kernel import ScreeningKernel
from .screening.scaling import Scaling, code_of
from .screening.sites import Sites
from .surrogate import KernelSurrogate, Prior, Surrogate
from .user_model import ModelSurrogate


@dataclass(frozen=True)
class ModelChoice:
    """What the user said of the model.

    Attributes:
        cat_dims: The columns of level codes.
        covar_module: A kernel in place of the default one.
        model: A function from training data to a fitted BoTorch model, in place of both.
        descriptors: Those of some columns of codes.
        guides: The related campaigns, if there are any.
    """

    cat_dims: list[int]
    covar_module: gpytorch.kernels.Kernel | None
    model: Callable[..., Model] | None
    device: torch.device
    descriptors: Mapping[int, Descriptors] = field(default_factory=dict)
    guides: Guides | None = None


class Modeller:
    """Fits surrogates in one space.

    Args:
        choice: The user's settings.
        scales: The space's columns.
        own_effects: Let each candidate differ from its neighbours, however close they are.
    """

    def __init__(self, choice: ModelChoice, scales: Scales, own_effects: bool) -> None:
        self._choice, self._own_effects = choice, own_effects
        varying = np.flatnonzero(scales.high > scales.low).tolist()
        levels = [column for column in varying if column in choice.cat_dims]
        numeric = sorted(set(varying) - set(levels))
        self._sites = sites = Sites(choice.descriptors, levels, len(scales.low))
        levels = [column for column in levels if column not in sites.replaced] + sites.columns
        scales = Scales(*(np.pad(part, (0, len(sites.columns))) for part in vars(scales).values()))
        self._scaling, self.numeric = (
            Scaling(scales, numeric, levels).to(choice.device),
            len(numeric),
        )
        self._tables = {
            place - len(levels) - 1: torch.from_numpy(sites.tables[column]).to(choice.device)
            for place, column in enumerate(levels)
            if column in sites.tables
        }

    def features(self, X: Floats, rows: Rows | None = None) -> Tensor:
        """Return points as the surrogates take them; ``rows`` says which candidate each one is."""
        choice, p = self._choice, self.numeric
        points = torch.tensor(self._sites(X), device=choice.device).double()
        if choice.covar_module is not None or choice.model is not None:
            return points
        names = (
            None if rows is None else torch.tensor(rows * self._own_effects, device=choice.device)
        )
        scaled = self._scaling.transform(points, None if names is None else code_of(names))
        if choice.guides is None:
            return scaled
        return torch.cat([scaled[:, :p], choice.guides(X), scaled[:, p:]], 1)

    def _new_kernel(self, outcome: Outcome | None = None) -> gpytorch.kernels.Kernel:
        given, guides, scaling = self._choice.covar_module, self._choice.guides, self._scaling
        if given is None:
            hints = Hints(self._tables, guides.mixing(outcome) if guides else None)
            module = ScreeningKernel(self.numeric, len(scaling.categorical), hints)
            return module.to(self._choice.device)
        return deepcopy(given).to(self._choice.device).double()

    @torch.no_grad()
    def _prior(self, module: gpytorch.kernels.Kernel, mean: float, noise: float) -> Prior:
        kernel = as_kernel(module)
        # Beside a user's model the features are the raw points, so the default kernel scales them.
        return Prior(
            Transformed(kernel, self._scaling) if self._choice.model else kernel, mean, noise
        )

    @property
    def prior(self) -> Prior:
        """The prior before any outcome."""
        return self._prior(self._new_kernel(), 0.0, fitter.NOISE)

    def fit(self, features: Matrix, runs: RunTable, outcome: Outcome) -> tuple[Surrogate, Findings]:
        """Return the surrogate of runs that have values, and what was found in their readings."""
        choice = self._choice
        if choice.model is None:
            fit = partial(self._fitted, self._new_kernel(outcome), features)
            return Inspector(features, runs, outcome, fit).result()
        found = first_look(runs, outcome)
        runs = replace(runs, values=found.values)[found.believed]
        surrogate, errors = ModelSurrogate.fit(
            choice.model, features[runs.rows.copy()], runs, outcome.sign
        )
        left_out = found.errors.copy()
        left_out[found.believed] = errors
        return surrogate, replace(found, errors=left_out)

    def regress(
        self, features: Matrix, readings: Readings, most: int | None = None
    ) -> KernelSurrogate:
        """Return the posterior after readings on a unit scale, of which ``most`` set the prior."""
        prior = self._fitted(self._new_kernel(), features, readings, most)
        return KernelSurrogate.given(prior, features[readings.rows], readings)

    def _fitted(
        self,
        module: gpytorch.kernels.Kernel,
        features: Matrix,
        readings: Readings,
        most: int | None = None,
    ) -> Prior:
        X = features[readings.rows]
        mean, noise = fitter.fit(
            module, self._scaling(X) if self._choice.model else X, readings, most
        )
        if not readings.learned.any():  # Later runs will be about as noisy as these.
            noise = float(np.median(readings.known * readings.runs))
        return self._prior(module, mean, noise)
