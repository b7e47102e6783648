"""`MaxVarianceReduction` and `SparseGP` on Ax's modular BoTorch route."""

from collections import defaultdict
from typing import Any

import numpy as np
import torch
from ax.adapter.registry import Cont_X_trans, Generators
from ax.adapter.transforms.one_hot import OH_PARAM_INFIX
from ax.core.experiment import Experiment
from ax.core.trial_status import TrialStatus
from ax.generation_strategy.generation_node import GenerationNode
from ax.generation_strategy.generation_strategy import GenerationStrategy
from ax.generation_strategy.generator_spec import GeneratorSpec
from ax.generation_strategy.transition_criterion import MinTrials
from ax.generators.torch.botorch_modular.acquisition import Acquisition
from ax.generators.torch.botorch_modular.surrogate import SurrogateSpec
from ax.generators.torch.botorch_modular.utils import ModelConfig
from ax.storage.botorch_modular_registry import (
    register_acquisition,
    register_acquisition_function,
    register_model,
)
from ax.storage.json_store.registry import CORE_DECODER_REGISTRY, CORE_ENCODER_REGISTRY
from torch import Tensor

from .. import checks
from ..acquisition import GapWeightedVariance, MaxVarianceReduction
from ..models import ScreeningGP, SparseGP
from ..numerics.picks import Floats
from ..space.factors import Levels, Range
from ..space.region import Region
from .space import check_supported
from .stepped import SteppedToRange

NAME = "MVR"
_SAMPLE, _PARENTS, _CHILDREN, _GENERATIONS = 256, 8, 32, 2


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

    @torch.no_grad()
    def optimize(
        self, n: int, search_space_digest: Any, **options: Any
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return the next points from a short search, as any of variance's many peaks will do.

        Ax's optimisers take longer, and rounding their one-hot columns often gives a worse level.
        """
        space, fixed = search_space_digest, options.get("fixed_features") or {}
        factors = [
            Levels(space.discrete_choices[i]) if i in space.discrete_choices else Range(*ends)
            for i, ends in enumerate(space.bounds)
        ]
        constraints = (
            options.get(f"{kind}_constraints") or () for kind in ("inequality", "equality")
        )
        region = Region(factors, space.categorical_features, *constraints).fixing(fixed)
        rng = np.random.default_rng(int(torch.randint(2**31, ())))
        groups = _one_hot_groups(space.feature_names)

        def leading(X: Floats) -> tuple[Tensor, Tensor]:
            for group in groups:
                X[:, group] = np.eye(len(group))[X[:, group].argmax(1)]
            points = torch.tensor(X, dtype=self.dtype, device=self.device)
            values, order = self.acqf(points[:, None]).topk(min(_PARENTS, len(X)))
            return points[order], values

        picks = []
        for _ in range(n):
            points, values = leading(region.sample(_SAMPLE, rng))
            for _ in range(_GENERATIONS):
                parents = points.cpu().numpy()
                points, values = leading(
                    np.vstack([parents, region.near(parents.repeat(_CHILDREN, 0), rng)])
                )
            picks.append((points[0], values[0]))
            if len(picks) < n:
                self.acqf.set_X_pending(
                    torch.cat([self._pending.to(points), torch.stack([p for p, _ in picks])])
                )
        points, values = map(torch.stack, zip(*picks, strict=True))
        return points, values, torch.ones_like(values)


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
    settings = {"acquisition_class": MVRAcquisition, "botorch_acqf_class": MaxVarianceReduction}
    return _after_sobol(NAME, SupportedMinTrials, model, initial_trials, seed, settings)


def sparse_gp_strategy(*, initial_trials: int = 5, seed: int | None = None) -> GenerationStrategy:
    """Return a strategy with `SparseGP` under Ax's own acquisition, for thousands of trials.

    The arguments are those of `mvr_strategy`.
    """
    return _after_sobol("SparseGP", MinTrials, SparseGP, initial_trials, seed, {})


def _after_sobol(
    name: str,
    criterion: type[MinTrials],
    model: type | None,
    initial_trials: int,
    seed: int | None,
    settings: dict[str, Any],
) -> GenerationStrategy:
    enough = criterion(
        threshold=checks.count("initial_trials", initial_trials),
        transition_to=name,
        only_in_statuses=[TrialStatus.COMPLETED],
        use_all_trials_in_exp=True,
        count_only_trials_with_data=True,
    )
    sobol = {"seed": seed, "deduplicate": False, "transforms": [SteppedToRange, *Cont_X_trans]}
    start = GeneratorSpec(Generators.SOBOL, generator_kwargs=sobol)
    settings["surrogate_spec"] = SurrogateSpec(
        model_configs=[ModelConfig(botorch_model_class=model)]
    )
    nodes = [
        GenerationNode("Sobol", [start], transition_criteria=[enough]),
        GenerationNode(
            name, [GeneratorSpec(Generators.BOTORCH_MODULAR, generator_kwargs=settings)]
        ),
    ]
    return GenerationStrategy(nodes=nodes, name=name)


register_model(ScreeningGP)
register_model(SparseGP)
register_acquisition_function(GapWeightedVariance)
register_acquisition_function(MaxVarianceReduction)
register_acquisition(MVRAcquisition)
CORE_ENCODER_REGISTRY[SupportedMinTrials] = CORE_ENCODER_REGISTRY[MinTrials]
CORE_DECODER_REGISTRY[SupportedMinTrials.__name__] = SupportedMinTrials
