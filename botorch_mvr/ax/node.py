"""The S-BPE loop as a generation node."""

import json
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from ax.core.arm import Arm
from ax.core.experiment import Experiment
from ax.core.generator_run import GeneratorRun
from ax.exceptions.core import AxError, DataRequiredError, UnsupportedError, UserInputError
from ax.exceptions.generation_strategy import GenerationStrategyCompleted
from ax.generation_strategy.external_generation_node import ExternalGenerationNode
from ax.generation_strategy.generation_strategy import GenerationStrategy
from ax.storage.json_store.registry import CORE_DECODER_REGISTRY, CORE_ENCODER_REGISTRY

from ..loop import SBPE, state
from ..loop.modes import Proposal
from ..numerics.picks import Rows
from ..runs.migration import from_format_1
from ..runs.outcome import Outcome
from ..runs.table import RunTable
from .adapter import LoopAdapter
from .space import Translation
from .trials import RUN_ID, Follower

if TYPE_CHECKING:
    from gpytorch.kernels import Kernel

    from ..bounds import Assumptions

FORMAT = 2
_PLANNED = 32  # Ax asks for one trial at a time, without saying how many will follow.


def sbpe_strategy(
    *,
    budget: int,
    batch_size: int | None = None,
    rounds: int | None = None,
    seed: int = 0,
    unique: bool = False,
    tolerance: float | None = None,
    candidates: pd.DataFrame | None = None,
    covar_module: "Kernel | None" = None,
    assumptions: "Assumptions | None" = None,
    ranges: Mapping[str, tuple[float | None, float | None]] | None = None,
) -> GenerationStrategy:
    """Return a strategy for ``Client.set_generation_strategy`` that runs `SBPE`.

    The arguments are those of `SBPE`. Without ``batch_size``, ``rounds`` and ``assumptions`` it
    hands out as many trials as are asked for, whatever is running, until the budget ends.

    ``ranges`` has the possible values of some metrics, as in `Outcome`. ``candidates`` is a table
    with a column for each tunable parameter; trials are then drawn from its rows alone. A kernel
    sees those parameters in order, with a choice that is not an ordered number as its position in
    the list.
    """
    options = {
        "budget": budget,
        "batch_size": batch_size,
        "rounds": rounds,
        "seed": seed,
        "unique": unique,
        "tolerance": tolerance,
        "covar_module": covar_module,
        "assumptions": assumptions,
        "ranges": {name: Outcome(name, range=ends).range for name, ends in (ranges or {}).items()},
    }
    rows = None if candidates is None else candidates.to_dict("list")
    return GenerationStrategy(nodes=[SBPENode(options, rows)], name="S-BPE")


class SBPENode(ExternalGenerationNode):
    """Hands out the runs of one `SBPE`, a trial for each. Make it with `sbpe_strategy`."""

    def __init__(
        self, options: dict[str, Any], candidates: Any, saved: dict[str, Any] | None = None
    ) -> None:
        super().__init__(name="S-BPE", should_deduplicate=False)
        self._options, self._candidates, self._saved = options, candidates, saved
        self._follower: Follower | None = None
        self._space = saved["space"] if saved else None
        self._fixed = saved["fixed"] if saved else []
        self.fit_time_since_gen: float = 0.0
        self._given: list[int] = []  # Ax makes trials only once a whole call has been answered.
        self._plan: Proposal | None = None
        self._adapter: tuple[RunTable, LoopAdapter] | None = None
        self.in_rounds = any(
            options[name] is not None for name in ("batch_size", "rounds", "assumptions")
        )

    @property
    def _fitted_adapter(self) -> LoopAdapter | None:
        """The adapter for Ax's predictions and analyses, on all results so far."""
        experiment = getattr(self._generation_strategy, "_experiment", None)
        if experiment is None:
            return None
        try:
            loop = self.follower(experiment).loop
        except AxError:  # A strategy that no longer suits its experiment can still be saved.
            return None
        now = loop.ledger
        if not len(now.measured):
            return None
        if self._adapter is None or not np.array_equal(self._adapter[0].values, now.values, True):
            self._adapter = now, LoopAdapter(experiment, loop, self._translation)
        return self._adapter[1]

    def follower(self, experiment: Experiment) -> Follower:
        """Return the loop's follower, up to date with the experiment."""
        options = dict(self._options)
        self._translation = translation = Translation(experiment, options.pop("ranges", None))
        space = (
            repr(sorted(map(repr, translation.space.parameters.values()))),
            translation.metric,
            translation.minimize,
            *(
                (o.name, o.goal, *o.limits)
                for o in translation.outcomes
                if len(translation.outcomes) > 1
            ),
        )
        described = json.dumps(
            [
                space,
                sorted(
                    [
                        c.is_equality,
                        float(c.bound),
                        sorted((k, float(v)) for k, v in c.constraint_dict.items()),
                    ]
                    for c in translation.space.parameter_constraints
                ),
            ]
        )
        if self._space not in (None, described):
            self._saved, self._follower = self._state(), None
            # What follows the parameters describes the objective.
            if (
                json.loads(self._space)[0][1:] != json.loads(described)[0][1:]
                or options["assumptions"]
            ):
                raise UserInputError(
                    "The objective has changed, or the search space of a proof. Set a new "
                    "sbpe_strategy; it will use all trials so far as earlier data."
                )
        if self._follower is None:
            self._follower = self._new_follower(experiment, options, self._space != described)
            self._space, self._plan, self._adapter = described, None, None
        self._follower.follow(experiment, translation)
        return self._follower

    def _new_follower(
        self, experiment: Experiment, options: dict[str, Any], changed: bool
    ) -> Follower:
        translation, saved = self._translation, self._saved
        proved = options["assumptions"] is not None
        loop = SBPE(**translation.arguments(self._candidates, proved), **options)
        if not saved:
            return Follower(loop, len(experiment.trials), {})
        progress, lists = saved["progress"], saved["ledger"]
        if "moves" not in lists:
            lists = from_format_1(lists, progress, translation.minimize)
        ledger = RunTable.from_lists(lists, len(translation.metrics))
        follower = Follower(loop, saved["first_trial"], dict(saved["runs"]))
        if changed:
            follower.carry_over(experiment, translation, progress, ledger)
        else:
            state.resume(loop, progress, ledger)
        return follower

    def new_trial_limit(self, raise_generation_errors: bool = False) -> int:
        """Return what the round has left; -1 at the end, so that Ax asks and is told so."""
        follower = self.follower(self.experiment)
        loop = follower.loop
        if not self.in_rounds and not loop.done:
            return len(self._waiting(loop.ledger.pending, [])) + loop.runs_left()
        if len(loop.ledger.pending):
            return len(self._waiting(loop.ledger.pending, []))
        return -1 if loop.done else loop.next_size()

    def _waiting(self, pending: Rows, given: list[int]) -> Rows:
        assert self._follower is not None
        return np.setdiff1d(pending, [*self._follower.runs.values(), *given])

    def update_generator_state(self, experiment: Experiment, data: Any) -> None:
        """Start a call for trials."""
        self.follower(experiment)
        self._given, self._plan = [], None

    def _gen(
        self,
        experiment: Experiment,
        data: Any = None,
        n: int | None = None,
        pending_observations: Any = None,
        **options: Any,
    ) -> GeneratorRun:
        if n not in (None, 1):
            raise UnsupportedError(
                "botorch_mvr does not support batch trials, which merge replicates. Ask for "
                "several trials."
            )
        assert self._follower is not None
        start, loop, features = time.monotonic(), self._follower.loop, options.get("fixed_features")
        fixed = self._translation.fixed(features.parameters if features else {})
        if loop.done:
            raise GenerationStrategyCompleted("The S-BPE campaign is done; see best_parameters.")
        waiting = self._waiting(loop.ledger.pending, self._given)
        listed = sorted(map(list, fixed.items()))
        if len(waiting) and listed != self._fixed:
            loop.redraw(waiting, fixed)
        if not self.in_rounds and not len(waiting):
            self._plan = self._plan or loop.plan(_PLANNED, fixed)
            loop.issue(self._plan[:1])
            self._plan = self._plan[1:]
        waiting, self._fixed = self._waiting(loop.outstanding(fixed), self._given), listed
        if not len(waiting):
            raise DataRequiredError(
                f"All trials of {'this round' if self.in_rounds else 'the budget'} are out. "
                "Complete, fail or abandon them to go on."
            )
        self._given.append(int(waiting[0]))
        run = GeneratorRun(
            arms=[Arm(self.get_next_candidate([]))],
            fit_time=self.fit_time_since_gen,
            gen_time=time.monotonic() - start,
            generator_key=self.name,
            gen_metadata={RUN_ID: self._given[-1]},
        )
        self.fit_time_since_gen = 0.0
        return run

    def get_next_candidate(self, pending_parameters: Any) -> dict[str, Any]:
        """Return the parameters of the run that is being handed out."""
        assert self._follower is not None
        loop = self._follower.loop
        return self._translation.parameters(loop.view.points(loop.ledger.rows[self._given[-1:]])[0])

    def _state(self) -> dict[str, Any] | None:
        if (follower := self._follower) is None:
            return self._saved
        return {
            "space": self._space,
            "fixed": self._fixed,
            "first_trial": follower.first_trial,
            "runs": follower.runs,
            "progress": state.progress_of(follower.loop),
            "ledger": follower.loop.ledger.as_lists(),
        }

    def encoded(self) -> dict[str, Any]:
        """Return the node for Ax's storage, as one string that Ax will not reinterpret."""
        whole = {
            "format": FORMAT,
            "options": state.common_kernels_as_data(self._options),
            "candidates": self._candidates,
            "saved": self._state(),
        }
        return {
            "__type": type(self).__name__,
            "state": json.dumps(
                whole, default=lambda v: v.item() if hasattr(v, "item") else str(v)
            ),
        }

    @classmethod
    def deserialize_init_args(cls, args: dict[str, Any], **registries: Any) -> dict[str, Any]:
        """Invert `encoded`."""
        whole = json.loads(args["state"])
        if whole.pop("format") > FORMAT:
            raise UnsupportedError(
                "This strategy was saved by a newer botorch_mvr; upgrade the package."
            )
        return whole | {"options": state.with_kernels(whole["options"])}


CORE_ENCODER_REGISTRY[SBPENode] = SBPENode.encoded
CORE_DECODER_REGISTRY[SBPENode.__name__] = SBPENode
