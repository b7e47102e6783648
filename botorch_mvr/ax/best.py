"""The best trial by the posterior mean, and a stopping rule on its regret bound."""

import math
from typing import Any

from ax.api.client import Client
from ax.core.experiment import Experiment
from ax.exceptions.core import DataRequiredError, UserInputError
from ax.generation_strategy.generation_strategy import GenerationStrategy
from ax.global_stopping.strategies.base import BaseGlobalStoppingStrategy
from ax.service.utils.best_point_mixin import BestPointMixin

from ..loop import SBPE, Best, Outlook, Suspect
from .adapter import variance_of
from .modular import SupportedMinTrials
from .node import SBPENode
from .space import Translation
from .trials import Follower


class BestParameters(dict[str, Any]):
    """The winner's parameters, with `Best`'s figures and a trial that measured it as attributes."""

    def __init__(self, parameters: dict[str, Any], best: Best, trial_index: int | None) -> None:
        super().__init__(parameters)
        self.mean, self.lower, self.upper = best.mean, best.lower, best.upper
        self.regret_bound, self.basis, self.note = best.regret_bound, best.basis, best.note
        self.level, self.trial_index = best.level, trial_index
        self.probability, self.estimates = best.probability, best.estimates


def best_parameters(client: Client) -> BestParameters:
    """Return the parameters with the best posterior mean, given all completed trials.

    It works under any strategy.
    """
    return _best(client._experiment, client._maybe_generation_strategy)


def outlook(client: Client, by: float = 0.0) -> Outlook:
    """Return what one more round of `sbpe_strategy` would bring."""
    return _follower(client).loop.outlook(by)


def suspects(client: Client) -> list[tuple[int, Suspect]]:
    """Return the results that look wrong to `sbpe_strategy`, each with its trial's index."""
    follower = _follower(client)
    trials = {run: int(key.partition("/")[0]) for key, run in follower.runs.items()}
    return [(trials[suspect.run_id], suspect) for suspect in follower.loop.suspects()]


def _follower(client: Client) -> Follower:
    if (node := _node(client._maybe_generation_strategy)) is None:
        raise UserInputError("This needs a strategy from sbpe_strategy.")
    follower = node.follower(client._experiment)
    if not len(follower.loop.ledger.measured):
        raise DataRequiredError("No completed trial has a result yet.")
    return follower


def _node(strategy: GenerationStrategy | None) -> SBPENode | None:
    nodes = strategy.nodes_by_name.values() if strategy else ()
    return next((node for node in nodes if isinstance(node, SBPENode)), None)


def _best(experiment: Experiment, strategy: GenerationStrategy | None) -> BestParameters:
    node, translation = _node(strategy), Translation(experiment)
    if node is None:
        loop = SBPE(**translation.arguments(None, False), budget=2)
        follower = Follower(loop, max(experiment.trials, default=0) + 1, {})
        follower.follow(experiment, translation)
    else:
        follower = node.follower(experiment)
    if not len(follower.loop.ledger.measured):
        raise DataRequiredError("No completed trial has a result yet.")
    best = follower.loop.best(measured=True)
    trial = follower.trial_of(best.index)
    return BestParameters(translation.parameters(best.X.numpy()), best, trial)


class RegretBoundStopping(BaseGlobalStoppingStrategy):
    """Stops an ``Orchestrator`` once the regret bound is within a tolerance, between any rounds."""

    def __init__(self, strategy: GenerationStrategy, tolerance: float) -> None:
        if (node := _node(strategy)) is None:
            raise UserInputError("RegretBoundStopping needs a strategy from sbpe_strategy.")
        super().__init__(min_trials=1, inactive_when_pending_trials=node.in_rounds)
        self._strategy, self.tolerance = strategy, tolerance

    def _should_stop_optimization(self, experiment: Experiment) -> tuple[bool, str]:
        node = _node(self._strategy)
        assert node is not None
        loop = node.follower(experiment).loop
        ready = len(loop.ledger.measured) and not (node.in_rounds and len(loop.ledger.pending))
        bound = loop.best(measured=True).regret_bound if ready else math.inf
        return bound <= self.tolerance, f"The regret bound is {bound:.4g}."


_ax_best_trial = BestPointMixin._get_best_trial


def _best_trial(
    experiment: Experiment,
    generation_strategy: GenerationStrategy,
    optimization_config: Any = None,
    trial_indices: Any = None,
    use_model_predictions: bool = True,
) -> Any:
    """Answer for our strategies, and leave all else to Ax.

    Ax has no hook for this. It uses the model of the last generation, which has not seen the
    newest results, or else the luckiest single reading.
    """
    criteria = [
        c for node in generation_strategy.nodes_by_name.values() for c in node.transition_criteria
    ]
    ours = _node(generation_strategy) or any(isinstance(c, SupportedMinTrials) for c in criteria)
    plain = optimization_config in (None, experiment.optimization_config) and trial_indices is None
    if not (ours and plain and use_model_predictions):
        return _ax_best_trial(
            experiment,
            generation_strategy,
            optimization_config,
            trial_indices,
            use_model_predictions,
        )
    try:
        best = _best(experiment, generation_strategy)
    except DataRequiredError:
        return None
    if best.trial_index is None:
        return None
    return best.trial_index, dict(best), _as_prediction(best.estimates)


def _as_prediction(estimates: dict[str, Any]) -> Any:
    """Return Ax's means and covariances, from each metric's estimate and interval."""
    means = {name: mean for name, (mean, _, _) in estimates.items()}
    return means, {
        name: dict.fromkeys(estimates, 0.0) | {name: variance_of(lower, upper)}
        for name, (_, lower, upper) in estimates.items()
    }


_ax_front = BestPointMixin._get_pareto_optimal_parameters


def _front(
    experiment: Experiment,
    generation_strategy: GenerationStrategy,
    optimization_config: Any = None,
    trial_indices: Any = None,
    use_model_predictions: bool = True,
) -> Any:
    """Give the loop's front under `sbpe_strategy`, and leave all else to Ax."""
    node = _node(generation_strategy)
    plain = optimization_config in (None, experiment.optimization_config) and trial_indices is None
    if not (node and plain and use_model_predictions and experiment.is_moo_problem):
        options = optimization_config, trial_indices, use_model_predictions
        return _ax_front(experiment, generation_strategy, *options)
    follower, metrics, result = (
        node.follower(experiment),
        Translation(experiment).metrics,
        dict[int, Any](),
    )
    if not follower.loop.informed:
        return result
    numbers, found = follower.loop.front()
    for number, *ends in zip(
        *(p.tolist() for p in (numbers, found.mean, found.lower, found.upper)), strict=True
    ):
        if (trial := follower.trial_of(number)) is not None:
            estimates = dict(zip(metrics, zip(*ends, strict=True), strict=True))
            result[trial] = (
                dict(experiment.trials[trial].arms[0].parameters),
                _as_prediction(estimates),
            )
    return result


BestPointMixin._get_best_trial = staticmethod(_best_trial)
BestPointMixin._get_pareto_optimal_parameters = staticmethod(_front)
