"""Translate an Ax experiment's space and objective for the loop."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from ax.core.experiment import Experiment
from ax.core.parameter import (
    ChoiceParameter,
    DerivedParameter,
    FixedParameter,
    ParameterType,
    RangeParameter,
)
from ax.exceptions.core import UnsupportedError, UserInputError
from ax.exceptions.generation_strategy import OptimizationConfigRequired

from ..loop import Range
from ..numerics.picks import Floats


def check_supported(experiment: Experiment) -> None:
    """Refuse by name what would otherwise be ignored."""
    config, space = experiment.optimization_config, experiment.search_space
    if config is None:
        raise OptimizationConfigRequired("Call configure_optimization first.")
    parameters = space.parameters.values()
    for present, what in (
        (config.is_moo_problem or len(config.objective.metric_names) > 1, "several objectives"),
        (config.outcome_constraints, "outcome constraints"),
        (space.is_hierarchical, "hierarchical search spaces"),
        (any(p.is_fidelity for p in parameters), "fidelity parameters"),
        (any(getattr(p, "is_task", False) for p in parameters), "task parameters"),
    ):
        if present:
            raise UnsupportedError(f"botorch_mvr does not support {what}.")


class Translation:
    """A column for each tunable parameter: its value, or its position in a list of choices."""

    def __init__(self, experiment: Experiment) -> None:
        check_supported(experiment)
        objective, self.space = experiment.optimization_config.objective, experiment.search_space
        self.metric, self.minimize = objective.metric_names[0], objective.minimize
        self._tunable = {
            name: p
            for name, p in self.space.parameters.items()
            if isinstance(p, RangeParameter | ChoiceParameter)
        }
        self.names = list(self._tunable)
        self._coded = {
            name: list(p.values)
            for name, p in self._tunable.items()
            if isinstance(p, ChoiceParameter) and not (p.is_ordered and p.is_numeric)
        }

    def arguments(self, candidates: list[dict[str, Any]] | None, proved: bool) -> dict[str, Any]:
        """Return the arguments of `SBPE` that describe the space and the objective."""
        unordered = [
            i
            for i, name in enumerate(self.names)
            if name in self._coded and not self._tunable[name].is_ordered
        ]
        common = {"minimize": self.minimize, "cat_dims": unordered}
        if candidates is not None:
            return common | {"choices": self._pool(candidates)}
        factors = list(map(self._factor, self.names))
        for kind in ("inequality", "equality"):
            chosen = [
                c for c in self.space.parameter_constraints if c.is_equality == (kind == "equality")
            ]
            common[f"{kind}_constraints"] = list(map(self._constraint, chosen))
        if proved and all(isinstance(f, Range) and f.step is None for f in factors):
            return common | {"bounds": [[f.low for f in factors], [f.high for f in factors]]}
        return common | {"factors": factors}

    def _factor(self, name: str) -> Any:
        p = self._tunable[name]
        if isinstance(p, ChoiceParameter):
            return list(range(len(p.values))) if name in self._coded else list(map(float, p.values))
        step = (
            1
            if p.parameter_type is ParameterType.INT
            else None
            if p.digits is None
            else 10.0**-p.digits
        )
        return Range(p.lower, p.upper, step=step, log=p.log_scale)

    def _constraint(self, constraint: Any) -> tuple[list[int], list[float], float]:
        """Turn Ax's sum ≤ bound into BoTorch's sum ≥ rhs."""
        terms, bound = dict(constraint.constraint_dict), float(constraint.bound)
        for name in set(terms) - set(self.names):
            bound -= terms.pop(name) * self.space[name].value
        return (
            list(map(self.names.index, terms)),
            [-float(weight) for weight in terms.values()],
            -bound,
        )

    def _pool(self, candidates: list[dict[str, Any]]) -> Floats:
        points = []
        for number, row in enumerate(candidates):
            try:
                points.append(self.point(row))
                self.space.check_membership(
                    self.parameters(points[-1])
                    | {k: row[k] for k in self.names if k not in self._coded},
                    raise_error=True,
                )
            except (ValueError, UserInputError) as error:
                raise UserInputError(
                    f"Row {number} of candidates is not in the search space: {error}"
                ) from None
        return np.array(points).reshape(-1, len(self.names))

    def number(self, name: str, value: Any) -> float:
        """Return a parameter's value as the loop sees it."""
        if name not in self._coded:
            return float(value)
        if value not in self._coded[name]:
            raise ValueError(f"{value!r} is no value of {name}.")
        return float(self._coded[name].index(value))

    def knows(self, parameters: Mapping[str, Any]) -> bool:
        """Tell whether every parameter has a value, and every coded choice a listed one."""
        given = all(parameters.get(name) is not None for name in self.names)
        return given and all(parameters[name] in values for name, values in self._coded.items())

    def point(self, parameters: Mapping[str, Any]) -> Floats:
        """Return parameters as a point."""
        missing = [name for name in self.names if parameters.get(name) is None]
        if missing:
            raise ValueError(f"it has no value of {missing[0]}.")
        return np.array([self.number(name, parameters[name]) for name in self.names])

    def parameters(self, point: Floats) -> dict[str, Any]:
        """Return a point as values of all parameters, fixed and derived ones included."""
        values = {
            name: p.value
            for name, p in self.space.parameters.items()
            if isinstance(p, FixedParameter)
        }
        for name, x in zip(self.names, point.tolist(), strict=True):
            values[name] = (
                self._coded[name][int(x)] if name in self._coded else self._tunable[name].cast(x)
            )
        for name, p in self.space.parameters.items():
            if isinstance(p, DerivedParameter):
                values[name] = p.compute(values)
        return {name: values[name] for name in self.space.parameters}

    def fixed(self, parameters: Mapping[str, Any]) -> dict[int, float]:
        """Return ``fixed_parameters`` by column."""
        for name, value in parameters.items():
            p = self.space.parameters.get(name)
            if p is None or isinstance(p, DerivedParameter) or not p.validate(value):
                raise UserInputError(
                    f"fixed_parameters sets {name} to {value!r}, outside the search space."
                )
        return {
            self.names.index(k): self.number(k, v) for k, v in parameters.items() if k in self.names
        }
