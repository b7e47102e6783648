"""Translate an Ax experiment's space and objective for the loop."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from ax.core.arm import Arm
from ax.core.experiment import Experiment
from ax.core.parameter import (
    ChoiceParameter,
    DerivedParameter,
    FixedParameter,
    ParameterType,
    RangeParameter,
)
from ax.core.types import ComparisonOp
from ax.exceptions.core import UnsupportedError, UserInputError
from ax.exceptions.generation_strategy import OptimizationConfigRequired

from ..loop import Range
from ..numerics.picks import Floats
from ..runs.outcome import Outcome
from ..space.factors import Levels, snapped


def check_supported(experiment: Experiment, several: bool = False) -> None:
    """Refuse by name what would otherwise be ignored; unless allowed, ``several`` outcomes too.

    Whoever takes several outcomes also takes parameters that depend on others.
    """
    config, space = experiment.optimization_config, experiment.search_space
    if config is None:
        raise OptimizationConfigRequired("Call configure_optimization first.")
    parameters = space.parameters.values()
    for present, what in (
        (config.is_moo_problem and not several, "several objectives"),
        (config.outcome_constraints and not several, "outcome constraints"),
        (config.objective.is_scalarized_objective, "a weighted sum of several objectives"),
        (any(len(c.metric_names) > 1 for c in config.all_constraints), "limits on weighted sums"),
        (any(c.relative for c in config.all_constraints), "limits relative to a baseline"),
        (space.is_hierarchical and not several, "hierarchical search spaces"),
        (any(p.is_fidelity for p in parameters), "fidelity parameters"),
        (any(getattr(p, "is_task", False) for p in parameters), "task parameters"),
    ):
        if present:
            raise UnsupportedError(f"botorch_mvr does not support {what}.")


def outcomes_of(experiment: Experiment, ranges: Mapping[str, Any]) -> list[Outcome]:
    """Return an outcome for each objective and constraint. A threshold counts as a limit."""
    config = experiment.optimization_config
    weights = zip(config.objective.metric_names, config.objective.metric_weights, strict=True)
    parts: dict[str, dict[str, Any]] = {
        name: {"goal": "max" if weight > 0 else "min"} for name, (_, weight) in weights
    }
    for constraint in config.all_constraints:
        ((_, weight),) = constraint.metric_weights
        side = "at_least" if (constraint.op is ComparisonOp.GEQ) == (weight > 0) else "at_most"
        parts.setdefault(constraint.metric_names[0], {})[side] = constraint.bound / weight
    for name in ranges.keys() - parts.keys():
        raise UserInputError(f"ranges names {name!r}, which is no objective and has no constraint.")
    return [Outcome(name, **part, range=ranges.get(name)) for name, part in parts.items()]


class Translation:
    """A column for each tunable parameter: its value, or its position in a list of choices."""

    def __init__(self, experiment: Experiment, ranges: Mapping[str, Any] | None = None) -> None:
        check_supported(experiment, several=True)
        self.space, self.outcomes = experiment.search_space, outcomes_of(experiment, ranges or {})
        self.metrics = [outcome.name for outcome in self.outcomes]
        self.metric, self.minimize = self.metrics[0], self.outcomes[0].goal == "min"
        self.signatures = [experiment.metrics[name].signature for name in self.metrics]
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
        self._parents = {
            child: (name, [value for value, children in p.dependents.items() if child in children])
            for name, p in self.space.parameters.items()
            if p.is_hierarchical
            for children in p.dependents.values()
            for child in children
        }

    def _active(self, name: str, values: Mapping[str, Any]) -> bool:
        if name not in self._parents:
            return True
        parent, enabling = self._parents[name]
        value = values.get(parent, getattr(self.space[parent], "value", None))
        return value in enabling and self._active(parent, values)

    def _idle(self, name: str) -> float:
        """Return the number that stands for a parameter while it has no effect: its middle."""
        factor = self._factor(name)
        return float((factor if isinstance(factor, Range) else Levels(factor)).at(np.array(0.5)))

    def _rule(self, name: str) -> str:
        """Return the rule that a dependent parameter is idle unless it is active."""
        conditions, child = [], name
        while child in self._parents:
            child, enabling = self._parents[child]
            if child in self.names:
                conditions.append(
                    f"x{self.names.index(child)} in {[self.number(child, v) for v in enabling]}"
                )
        idle = f"x{self.names.index(name)} == {self._idle(name)!r}"
        return f"({' and '.join(conditions) or '0 == 0'}) or {idle}"

    def _filled(self, parameters: Mapping[str, Any]) -> dict[str, Any]:
        """Return parameters with each that has no effect at its idle value."""
        idle = (name for name in self.names if not self._active(name, parameters))
        return {**parameters, **{name: self._value(name, self._idle(name)) for name in idle}}

    def _value(self, name: str, x: float) -> Any:
        return self._coded[name][int(x)] if name in self._coded else self._tunable[name].cast(x)

    def arguments(self, candidates: dict[str, list[Any]] | None, proved: bool) -> dict[str, Any]:
        """Return the arguments of `SBPE` that describe the space and the objective."""
        unordered = [
            i
            for i, name in enumerate(self.names)
            if name in self._coded and not self._tunable[name].is_ordered
        ]
        common: dict[str, Any] = {"target": self.outcomes, "cat_dims": unordered}
        if candidates is not None:
            return common | {"choices": self._pool(candidates)}
        factors = list(map(self._factor, self.names))
        common["rules"] = [self._rule(name) for name in self.names if name in self._parents]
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
        step = None if p.digits is None else 10.0**-p.digits
        step = 1 if p.parameter_type is ParameterType.INT else step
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

    def _pool(self, candidates: dict[str, list[Any]]) -> Floats:
        """Return the points. Ax checks one row at a time, so it sees only the likeliest faults."""
        if self._parents:
            rows = pd.DataFrame(candidates).astype(object).to_dict("records")
            candidates = pd.DataFrame(map(self._filled, rows)).to_dict("list")  # type: ignore[arg-type, assignment]
        candidates = {name: self._listed(name, values) for name, values in candidates.items()}
        table = pd.DataFrame(candidates).reindex(columns=self.names)
        points = np.column_stack([self._numbers(name, table[name]) for name in self.names])
        for number in self._extremes(points) if len(points) else ():
            row = {name: column[number] for name, column in candidates.items()}
            try:
                as_given = {
                    k: row.get(k)
                    for k in self.names
                    if k not in self._coded and self._active(k, row)
                }
                point = self.parameters(self.point(row))
                self.space.check_membership(point | as_given, raise_error=True)
            except (ValueError, UserInputError) as error:
                raise UserInputError(
                    f"Row {number} of candidates is not in the search space: {error}"
                ) from None
        return points

    def _listed(self, name: str, values: list[Any]) -> list[Any]:
        """Return values as Ax lists them: with steps of 0.1 it has 0.30000000000000004."""
        p = self._tunable.get(name)
        if not isinstance(p, ChoiceParameter) or p.parameter_type is not ParameterType.FLOAT:
            return values
        numbers = pd.to_numeric(pd.Series(values), errors="coerce").to_numpy(float, na_value=np.nan)
        return values if np.isnan(numbers).any() else snapped(numbers, Levels(p.values)).tolist()

    def _numbers(self, name: str, column: pd.Series) -> Floats:
        """Do as `number` for a column, with NaN where that fails."""
        if name not in self._coded:
            return pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
        codes = {value: code for code, value in enumerate(self._coded[name])}
        return column.astype(object).map(codes).to_numpy(float)

    def _extremes(self, points: Floats) -> list[int]:
        """Return rows such that all are in the space if these are. NaN counts as extreme."""
        measures, rows = list(points.T), set[int]()
        for name, column in zip(self.names, points.T, strict=True):
            if isinstance(self._tunable[name], ChoiceParameter):
                rows.update(np.unique(column, return_index=True)[1].tolist())
            elif self._tunable[name].parameter_type is ParameterType.INT:
                measures.append(column % 1)
        for columns, weights, _ in map(self._constraint, self.space.parameter_constraints):
            measures.append(points[:, columns] @ weights)
        return sorted(rows | {int(end(m)) for m in measures for end in (np.argmin, np.argmax)})

    def number(self, name: str, value: Any) -> float:
        """Return a parameter's value as the loop sees it."""
        if name not in self._coded:
            return float(value)
        if value not in self._coded[name]:
            raise ValueError(f"{value!r} is no value of {name}.")
        return float(self._coded[name].index(value))

    def of(self, arm: Arm) -> dict[str, Any]:
        """Return an arm's parameters, with the backfill value of each that was added since."""
        given = {name: value for name, value in arm.parameters.items() if value is not None}
        return {**self.space.backfill_values(), **given}

    def knows(self, parameters: Mapping[str, Any]) -> bool:
        """Tell whether every parameter has a value, and every coded choice a listed one."""
        parameters = self._filled(parameters)
        given = all(parameters.get(name) is not None for name in self.names)
        return given and all(parameters[name] in values for name, values in self._coded.items())

    def point(self, parameters: Mapping[str, Any]) -> Floats:
        """Return parameters as a point."""
        parameters = self._filled(parameters)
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
            values[name] = self._value(name, x)
        for name, p in self.space.parameters.items():
            if isinstance(p, DerivedParameter):
                values[name] = p.compute(values)
        return {name: values[name] for name in self.space.parameters if self._active(name, values)}

    def fixed(self, parameters: Mapping[str, Any]) -> dict[int, float]:
        """Return ``fixed_parameters``, and the values of disabled parameters, by column."""
        held = {name: p.default_value for name, p in self._tunable.items() if p.is_disabled}
        parameters = {k: self._listed(k, [v])[0] for k, v in {**held, **parameters}.items()}
        for name, value in parameters.items():
            p = self.space.parameters.get(name)
            if p is None or isinstance(p, DerivedParameter) or not p.validate(value):
                raise UserInputError(
                    f"fixed_parameters sets {name} to {value!r}, outside the search space."
                )
        return {
            self.names.index(k): self.number(k, v) for k, v in parameters.items() if k in self.names
        }
