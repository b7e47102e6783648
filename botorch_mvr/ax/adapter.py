"""The loop's model for Ax's predictions, cross-validation and analyses."""

from typing import Any

import numpy as np
from ax.adapter.data_utils import DataLoaderConfig
from ax.adapter.torch import TorchAdapter
from ax.adapter.transforms.choice_encode import ChoiceToNumericChoice
from ax.adapter.transforms.log import Log
from ax.adapter.transforms.map_key_to_float import MapKeyToFloat
from ax.adapter.transforms.remove_fixed import RemoveFixed
from ax.core.experiment import Experiment
from ax.core.observation import ObservationData, ObservationFeatures
from ax.generators.torch.botorch_modular.generator import BoTorchGenerator
from ax.generators.torch.botorch_modular.surrogate import SurrogateSpec
from ax.generators.torch.botorch_modular.utils import ModelConfig

from ..loop import SBPE
from ..models import ScreeningGP
from .space import Translation


def variance_of(lower: Any, upper: Any) -> Any:
    """Return the variance for which one of the loop's intervals is a Gaussian's of 95%."""
    return ((upper - lower) / 3.92) ** 2


class LoopAdapter(TorchAdapter):
    """Ax's adapter on a `ScreeningGP`. Predictions are the loop's own, as in `best_parameters`."""

    def __init__(self, experiment: Experiment, loop: SBPE, translation: Translation) -> None:
        self._loop, self._translation, self._unfitted = loop, translation, experiment

    def __getattr__(self, name: str) -> Any:
        """Fit on first use: whenever Ax saves a strategy, it looks whether there is an adapter."""
        if name.startswith("__") or (experiment := self.__dict__.pop("_unfitted", None)) is None:
            raise AttributeError(name)
        surrogate = SurrogateSpec(model_configs=[ModelConfig(botorch_model_class=ScreeningGP)])
        super().__init__(
            experiment=experiment,
            generator=BoTorchGenerator(surrogate_spec=surrogate),
            transforms=[MapKeyToFloat, RemoveFixed, ChoiceToNumericChoice, Log],
            data_loader_config=DataLoaderConfig(fit_abandoned=False),
        )
        return getattr(self, name)

    def _predict_observation_data(
        self,
        observation_features: list[ObservationFeatures],
        use_posterior_predictive: bool = False,
        untransform: bool = True,
    ) -> list[ObservationData]:
        data: list[ObservationData] = super()._predict_observation_data(
            observation_features, use_posterior_predictive, untransform
        )
        if use_posterior_predictive or not data:
            return data
        translation = self._translation
        backfill = translation.space.backfill_values()
        points = [translation.point(backfill | point.parameters) for point in observation_features]
        ours = self._loop.predict(np.array(points))
        shape = len(points), -1
        means, variances = ours.mean.view(shape), variance_of(ours.lower, ours.upper).view(shape)
        for each, *row in zip(data, means.tolist(), variances.tolist(), strict=True):
            for signature, mean, variance in zip(translation.signatures, *row, strict=True):
                if signature in each.metric_signatures and np.isfinite(mean):
                    column = each.metric_signatures.index(signature)
                    each.means[column] = mean
                    if np.isfinite(variance):
                        each.covariance[column, column] = variance
        return data
