"""Keep Ax's random trials within constraints that name a stepped parameter."""

from typing import Any

import numpy as np
from ax.adapter.transforms.base import Transform
from ax.core.observation import ObservationFeatures
from ax.core.parameter import ChoiceParameter, ParameterType, RangeParameter
from ax.core.search_space import SearchSpace
from ax.storage.transform_registry import register_transform

from ..space.factors import Levels


class SteppedToRange(Transform):
    """Turns a constrained list of numbers into a range, and rounds to the list on the way back.

    Ax's own transform replaces the numbers by their positions and leaves the constraints as they
    are, so that these compare positions. Its sampler tests the constraints after this rounding.
    """

    no_op_for_experiment_data = True

    def __init__(self, search_space: SearchSpace, **options: Any) -> None:
        super().__init__(search_space=search_space, **options)
        named = {name for c in search_space.parameter_constraints for name in c.constraint_dict}
        self._stepped = {
            name: p.clone()
            for name, p in search_space.parameters.items()
            if name in named and isinstance(p, ChoiceParameter)
        }

    def transform_search_space(self, search_space: SearchSpace) -> SearchSpace:
        """Return the space with ranges, which reach half a step past the first and last value."""
        for name in self._stepped:
            values = np.sort(self._stepped[name].values).tolist()
            low, high = 1.5 * values[0] - values[1] / 2, 1.5 * values[-1] - values[-2] / 2
            search_space.parameters[name] = RangeParameter(name, ParameterType.FLOAT, low, high)
        return search_space

    def transform_observation_features(
        self, observation_features: list[ObservationFeatures]
    ) -> list[ObservationFeatures]:
        """Return the points with those numbers as floats."""
        for values in (features.parameters for features in observation_features):
            values.update({name: float(values[name]) for name in self._stepped if name in values})
        return observation_features

    def untransform_observation_features(
        self, observation_features: list[ObservationFeatures]
    ) -> list[ObservationFeatures]:
        """Return the points with the nearest listed values."""
        for values in (features.parameters for features in observation_features):
            for name, p in self._stepped.items():
                if name in values:
                    values[name] = p.cast(Levels(p.values).nearest(values[name]))
        return observation_features


register_transform(SteppedToRange)
