"""`MaxVarianceReduction` and `SparseGP` on Ax's modular BoTorch route."""

from collections import defaultdict
from typing import Any

import torch
from ax.adapter.registry import Generators
from ax.adapter.transforms.one_hot import OH_PARAM_INFIX
from ax.core.experiment import Experiment
from ax.core.trial_status import TrialStatus
from ax.generation_strategy.generation_node import GenerationNode
from ax.generation_strategy.generation_strategy import GenerationStrategy
from ax.generation_strategy.generator_spec import GeneratorSpec
from ax.generation_strategy.transition_criterion import MinTrials
from ax.generators.torch.botorch_modular.acquisition import Acquisition, determine_optimizer
from ax.generators.torch.botorch_modular.surrogate import SurrogateSpec
from ax.generators.torch.botorch_modular.utils import ModelConfig
from ax.generators.utils import mk_discrete_choices
from ax.storage.botorch_modular_registry import (
    register_acquisition,
    register_acquisition_function,
    register_model,
)
from ax.storage.json_store.registry import CORE_DECODER_REGISTRY, CORE_ENCODER_REGISTRY

from .. import checks
from ..acquisition import MaxVarianceReduction
from ..models import SparseGP
from .space import check_supported

NAME = "MVR"
# Variance is smooth, and any of its many near-equal peaks will do.
_OPTIONS: dict[str, dict[str, Any]] = {
    "optimize_acqf_discrete": {"unique": False},
    "optimize_acqf_discrete_local_search": {"num_restarts": 2, "raw_samples": 512},
}
_GRADIENT_OPTIONS = {"num_restarts": 2, "raw_samples": 512}


class MVRAcquisition(Acquisition):
    """Ax's acquisition, but with every pending replicate counted, and replicates allowed."""

    def __init__(
        self, surrogate: Any, search_space_digest: Any, torch_opt_config: Any, **options: Any
    ) -> None:
        self._pending = max(
            torch_opt_config.pending_observations or [], key=len, default=torch.empty(0)
        )
        super().__init__(surrogate, search_space_digest, torch_opt_config, **options)

    def _instantiate_acquisition(self) -> None:
        self.X_pending = self._pending if len(self._pending) else None
        super()._instantiate_acquisition()

    def optimize(self, n: int, search_space_digest: Any, **options: Any) -> Any:
        """Return the next points, with options that suit the optimiser that Ax will choose."""
        choices = mk_discrete_choices(search_space_digest, options.get("fixed_features"))
        ours = _OPTIONS.get(
            determine_optimizer(search_space_digest, self.acqf, choices), _GRADIENT_OPTIONS
        )
        options["optimizer_options"] = ours | (options.get("optimizer_options") or {})
        points, values, weights = super().optimize(n, search_space_digest, **options)
        if n > 1:
            return points, values, weights
        fixed = options.get("fixed_features") or {}
        for group in _one_hot_groups(search_space_digest.feature_names):
            # Ax searches between the levels and then rounds, which often lands on a worse one.
            if not fixed.keys() & group:
                tried = points.repeat(len(group), 1)
                tried[:, group] = torch.eye(len(group)).to(tried)
                with torch.no_grad():
                    values, best = self.acqf(tried[:, None]).max(0)
                points = tried[best, None]
        return points, values, weights


def _one_hot_groups(names: list[str]) -> list[list[int]]:
    groups = defaultdict(list)
    for column, name in enumerate(names):
        groups[name.partition(OH_PARAM_INFIX)[0]].append(column)
    return [columns for columns in groups.values() if len(columns) > 1]


class SupportedMinTrials(MinTrials):
    """Ends the random start. It is consulted before any trial, so it also does the refusing."""

    def is_met(self, experiment: Experiment, curr_node: GenerationNode) -> bool:
        """Tell whether enough trials have results."""
        check_supported(experiment)
        return bool(super().is_met(experiment, curr_node))


def mvr_strategy(
    *, model: type | None = None, initial_trials: int = 5, seed: int | None = None
) -> GenerationStrategy:
    """Return a strategy for ``Client.set_generation_strategy`` that measures where least is known.

    Args:
        model: `SparseGP`, or another BoTorch model class; by default Ax's choice.
        initial_trials: Trials are quasi-random until this many have results.
        seed: Fixes those trials.
    """
    enough = SupportedMinTrials(
        threshold=checks.count("initial_trials", initial_trials),
        transition_to=NAME,
        only_in_statuses=[TrialStatus.COMPLETED],
        use_all_trials_in_exp=True,
        count_only_trials_with_data=True,
    )
    start = GeneratorSpec(Generators.SOBOL, generator_kwargs={"seed": seed, "deduplicate": False})
    settings = {
        "acquisition_class": MVRAcquisition,
        "botorch_acqf_class": MaxVarianceReduction,
        "surrogate_spec": SurrogateSpec(model_configs=[ModelConfig(botorch_model_class=model)]),
    }
    nodes = [
        GenerationNode("Sobol", [start], transition_criteria=[enough]),
        GenerationNode(
            NAME, [GeneratorSpec(Generators.BOTORCH_MODULAR, generator_kwargs=settings)]
        ),
    ]
    return GenerationStrategy(nodes=nodes, name=NAME)


register_model(SparseGP)
register_acquisition_function(MaxVarianceReduction)
register_acquisition(MVRAcquisition)
CORE_ENCODER_REGISTRY[SupportedMinTrials] = CORE_ENCODER_REGISTRY[MinTrials]
CORE_DECODER_REGISTRY[SupportedMinTrials.__name__] = SupportedMinTrials
