"""Keep a loop's ledger in step with an experiment's trials."""

import warnings
from typing import Any

import numpy as np
from ax.core.experiment import Experiment
from ax.core.trial_status import TrialStatus

from ..loop import SBPE, state
from ..numerics.picks import Floats
from ..runs.table import RunTable
from .space import Translation

RUN_ID = "sbpe_run_id"
_NOWHERE = -1  # In place of the id of a run that a changed space has no point for.


def _readings(experiment: Experiment, metrics: list[str]) -> dict[str, Floats]:
    """Return the ``2 x t`` means and variances of each "trial index/arm name" that has some."""
    table, result = experiment.lookup_data().df, dict[str, Floats]()
    table = table[table["metric_name"].isin(metrics) & np.isfinite(table["mean"].astype(float))]
    keys = table["trial_index"].astype(str) + "/" + table["arm_name"]
    columns = keys, table["metric_name"], table["mean"], table["sem"].astype(float)
    for key, name, mean, sem in zip(*columns, strict=True):
        result.setdefault(key, np.full((2, len(metrics)), np.nan))[:, metrics.index(name)] = (
            mean,
            sem**2,
        )
    return result


class Follower:
    """Tells a loop what became of its runs, and adds the trials that it did not ask for.

    Attributes:
        first_trial: Trials before this one are earlier data, even if another loop asked for them.
        runs: The run id of each arm of each trial that the loop knows, by "trial index/arm name".
    """

    def __init__(self, loop: SBPE, first_trial: int, runs: dict[str, int]) -> None:
        self.loop, self.first_trial, self.runs = loop, first_trial, runs

    def follow(self, experiment: Experiment, translation: Translation) -> None:
        """Bring the loop up to date. Only completed trials give values."""
        readings = _readings(experiment, translation.metrics)
        failed = np.full((2, len(translation.metrics)), np.nan)
        told, lost, new, valued = {}, [], {}, set(self.loop.ledger.measured.tolist())
        owned, unknown = set(self.runs.values()), []
        for index, trial in sorted(experiment.trials.items()):
            asked = self._run_id(trial)
            for arm in trial.arms:
                key = f"{index}/{arm.name}"
                # A copy of a trial is a new run.
                if asked is not None and asked not in owned and key not in self.runs:
                    self.runs[key] = asked
                    owned.add(asked)
                if (run := self.runs.get(key)) == _NOWHERE:
                    unknown += [index] * trial.status.is_completed
                    continue
                result = readings.get(key) if trial.status.is_completed else None
                if result is None and (trial.status is TrialStatus.FAILED or run in valued):
                    result = failed
                if run is not None and result is not None:
                    told[run] = result
                elif run is not None and trial.status.is_terminal:
                    lost.append(run)
                elif result is not None and translation.knows(values := translation.of(arm)):
                    new[key] = translation.point(values), *result
                elif result is not None:
                    unknown.append(index)
        if unknown:
            warnings.warn(
                f"{len(unknown)} completed trials, from trial {unknown[0]} on, are not used: they "
                "lack a parameter or have a choice that is not listed. Ax's JSON files do not keep "
                "backfill values.",
                stacklevel=1,
            )
        results = np.reshape(list(told.values()), (-1, *failed.shape)).swapaxes(0, 1)
        self.loop.tell(list(told), *results, correct=True)
        self.loop.close_round(lost)
        if new:
            ids = self.loop.add(*map(np.array, zip(*new.values(), strict=True)))
            self.runs.update(zip(new, ids.tolist(), strict=True))

    def carry_over(
        self,
        experiment: Experiment,
        translation: Translation,
        progress: dict[str, Any],
        runs: RunTable,
    ) -> None:
        """Bring a new loop, in a changed space, to where the old one was.

        Each run goes where its trial's parameters say. Runs that no trial has yet are cancelled.
        """
        points = {}
        for index, trial in sorted(experiment.trials.items()):
            for arm in trial.arms:
                key, asked = f"{index}/{arm.name}", self._run_id(trial)
                if asked is not None and key not in self.runs and asked not in self.runs.values():
                    self.runs[key] = asked
                if self.runs.get(key, _NOWHERE) == _NOWHERE:
                    continue
                if translation.knows(values := translation.of(arm)):
                    points[self.runs[key]] = translation.point(values)
                else:
                    self.runs[key] = _NOWHERE
        waiting = np.setdiff1d(runs.pending, list(points))
        state.carry_over(self.loop, progress, runs, points, waiting)

    def _run_id(self, trial: Any) -> int | None:
        marks = [(run.gen_metadata or {}).get(RUN_ID) for run in trial.generator_runs]
        return marks[0] if marks and trial.index >= self.first_trial else None

    def trial_of(self, candidate: int | None) -> int | None:
        """Return the index of the first trial that measured a candidate."""
        ledger = self.loop.ledger
        wanted = set(ledger.measured[ledger.rows[ledger.measured] == candidate].tolist())
        trials = (int(key.partition("/")[0]) for key, run in self.runs.items() if run in wanted)
        return min(trials, default=None)
