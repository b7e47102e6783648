import json
import math
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from ax.api.client import Client
from ax.api.configs import (
    ChoiceParameterConfig,
    DerivedParameterConfig,
    RangeParameterConfig,
    StorageConfig,
)
from ax.api.protocols.metric import IMetric
from ax.api.protocols.runner import IRunner
from ax.core.parameter import ParameterType, RangeParameter
from ax.core.trial_status import TrialStatus
from ax.exceptions.core import (
    DataRequiredError,
    OptimizationComplete,
    UnsupportedError,
    UserInputError,
)
from ax.orchestration.orchestrator import Orchestrator, OrchestratorOptions
from ax.storage.sqa_store.db import create_all_tables, get_engine, init_engine_and_session_factory

from botorch_mvr import SBPE, Assumptions
from botorch_mvr.ax import RegretBoundStopping, best_parameters, mvr_strategy, sbpe_strategy
from tests import zoo
from tests.ax import FOUR, SQUARE, attach, client_for, hill, play


def strategy(**options):
    return sbpe_strategy(**{"budget": 36, "batch_size": 12} | options)


def loop_of(client):
    return client._generation_strategy.current_node.follower(client._experiment).loop


def test_it_is_the_same_loop_and_ends_as_ax_expects():
    client, loop = client_for(strategy()), SBPE(bounds=[[0, 0], [1, 1]], budget=36, batch_size=12)
    while not loop.done:
        batch, trials = loop.ask(), play(client, 5) | play(client, 100)
        assert [list(p.values()) for p in trials.values()] == batch.X.tolist()
        loop.tell(batch.ids, [hill(p, index) for index, p in trials.items()])
    with pytest.raises(OptimizationComplete):
        client.get_next_trials(1)
    best = best_parameters(client)
    assert best == pytest.approx({"a": 0.3, "b": 0.7}, abs=0.06)
    assert best.regret_bound == loop.best(measured=True).regret_bound < 0.2
    parameters, outcome, index, _ = client.get_best_parameterization()
    assert (parameters, outcome["y"][0], index) == (best, best.mean, best.trial_index)


def test_every_kind_of_parameter_stays_inside_the_space_and_the_minimum_is_found():
    parameters = [
        RangeParameterConfig("rate", (1e-5, 1.0), "float", scaling="log"),
        RangeParameterConfig("n", (1, 20), "int"),
        RangeParameterConfig("x", (0.0, 10.0), "float"),
        RangeParameterConfig("step", (0.0, 1.0), "float", step_size=0.25),
        ChoiceParameterConfig("size", ["small", "medium", "large"], "str", is_ordered=True),
        ChoiceParameterConfig("kind", [5, 1, 9], "int", is_ordered=False),
        ChoiceParameterConfig("flag", [True, False], "bool"),
        ChoiceParameterConfig("one", ["only"], "str"),
        DerivedParameterConfig("twice", "2 * x", "float"),
    ]
    client = client_for(strategy(budget=96, batch_size=24), parameters, ["n + 2 * x <= 18"], "-y")

    def loss(p, _):
        client._experiment.search_space.check_membership(p, raise_error=True)
        return (
            (math.log10(p["rate"]) + 3) ** 2 / 4
            + (p["n"] - 8) ** 2 / 50
            + (p["size"] != "large")
            + (p["kind"] != 1)
            + p["flag"]
        )

    for _ in range(4):
        assert len(play(client, 24, loss)) == 24
    assert loss(best_parameters(client), 0) < 0.15


def test_rounded_parameters_obey_a_tight_constraint():
    client = client_for(strategy(), constraints=["a + b <= 0.25"])
    for name in "ab":
        client._experiment.search_space.update_parameter(
            RangeParameter(name, ParameterType.FLOAT, 0, 1, digits=1)
        )
    points = {tuple(p.values()) for p in play(client, 12).values()}
    assert points == {(a / 10, b / 10) for a in range(3) for b in range(3 - a)}


def test_replicates_are_kept_and_a_table_of_candidates_is_obeyed():
    table = pd.DataFrame({"a": [0.1, 0.3, 0.9], "b": [0.1, 0.7, 0.2]})
    client = client_for(strategy(candidates=table))
    assert pd.DataFrame(play(client, 12).values()).value_counts().tolist() == [4, 4, 4]
    assert best_parameters(client) == {"a": 0.3, "b": 0.7}
    with pytest.raises(UserInputError, match="Row 2 of candidates"):
        client_for(strategy(candidates=table * 1.2)).get_next_trials(1)


def test_fixed_parameters_hold_for_one_call_even_in_mid_round():
    client = client_for(strategy(), constraints=["a + b <= 1.2"])
    for _ in range(2):
        fixed, free = play(client, 4, fixed_parameters={"a": 0.9}), play(client, 4)
        other = play(client, 4, fixed_parameters={"b": 0.5})
        assert {p["a"] for p in fixed.values()} == {0.9}
        assert max(p["b"] for p in fixed.values()) <= 0.3 + 1e-9
        assert len({p["a"] for p in free.values()}) > 1
        assert {p["b"] for p in other.values()} == {0.5}
    with pytest.raises(UserInputError, match="outside the search space"):
        client.get_next_trials(1, fixed_parameters={"a": 2.0})


def test_running_failed_abandoned_and_attached_trials():
    client = client_for(strategy(batch_size=4))
    attach(client, {"a": 0.5, "b": 0.5}, (1.0, 0.1))
    first, second, third, fourth = client.get_next_trials(4)
    for index in (second, third, fourth):
        client.attach_data(index, {"y": 99.0})
    client.complete_trial(first, {"y": 0.5})
    client.mark_trial_failed(second)
    client.mark_trial_abandoned(third)
    with pytest.raises(DataRequiredError, match="round"):
        client.get_next_trials(2)
    ledger = loop_of(client).ledger
    assert (ledger.measured.tolist(), ledger.failed.tolist(), ledger.pending.tolist()) == (
        [0, 1],
        [2],
        [4],
    )
    assert ledger.noise[0] == pytest.approx(0.01)
    client.complete_trial(fourth, {"y": 0.7})
    assert len(client.get_next_trials(9)) == 4


@pytest.mark.parametrize("make", [strategy, mvr_strategy])
def test_the_best_is_not_the_luckiest_reading_and_is_never_late(make):
    client = client_for(make(), FOUR)
    attach(client, {"k": "p"}, 10.0, -10.0, -10.0)
    attach(client, {"k": "q"}, 5.0, 5.0, 5.0)
    assert client.get_best_parameterization()[0] == best_parameters(client) == {"k": "q"}
    client.get_next_trials(1)
    attach(client, {"k": "r"}, *[9.0] * 6)
    assert client.get_best_parameterization()[0] == {"k": "r"}


def test_other_strategies_keep_axs_own_answer():
    client = client_for(None, FOUR)
    attach(client, {"k": "p"}, 10.0, -10.0, -10.0)
    attach(client, {"k": "q"}, 5.0, 5.0, 5.0)
    assert (client.get_best_parameterization()[0], best_parameters(client)) == (
        {"k": "p"},
        {"k": "q"},
    )


@pytest.mark.parametrize(
    ("make", "what"),
    [
        *(
            (mvr_strategy, what)
            for what in ("several objectives", "outcome constraints", "hierarchical")
        ),
        *((make, "weighted sum") for make in (strategy, mvr_strategy)),
    ],
)
def test_what_is_not_supported_is_refused_by_name_before_any_trial(make, what):
    tree = [ChoiceParameterConfig("k", ["p", "q"], "str", False, {"p": ["a"], "q": ["b"]}), *SQUARE]
    client = client_for(make(), tree if what == "hierarchical" else SQUARE)
    client.configure_optimization(
        {"several objectives": "y, z", "weighted sum": "y + z"}.get(what, "y"),
        ["z >= 0"] * (what == "outcome constraints"),
    )
    with pytest.raises(UnsupportedError, match=what):
        client.get_next_trials(3)


def test_a_new_strategy_takes_the_old_ones_trials_as_earlier_data():
    client = client_for(strategy(budget=12))
    play(client, 12)
    client.configure_optimization("-y")
    with pytest.raises(UserInputError, match="has changed"):
        client.get_next_trials(1)
    client.set_generation_strategy(strategy())
    assert len(play(client, 20)) == 12
    assert len(loop_of(client).ledger.measured) == 24


class Runner(IRunner):
    def run_trial(self, trial_index, parameterization):
        return dict(parameterization)

    def poll_trial(self, trial_index, trial_metadata):
        return TrialStatus.COMPLETED


class Hill(IMetric):
    def fetch(self, trial_index, trial_metadata):
        return 0, hill(trial_metadata, trial_index)


def automatic(plan):
    client = client_for(plan)
    client.configure_runner(Runner())
    client.configure_metrics([Hill("y")])
    return client


def test_run_trials_stops_at_the_budget():
    client = automatic(strategy(budget=14, batch_size=6))
    client.run_trials(50, parallelism=4, initial_seconds_between_polls=0)
    assert np.bincount(loop_of(client).ledger.rounds).tolist() == [0, 6, 6, 2]
    assert len(client._experiment.trials) == len(loop_of(client).ledger.measured) == 14


def test_the_regret_bound_stops_an_orchestrator():
    plan = strategy(budget=120, batch_size=8)
    client = automatic(plan)
    options = OrchestratorOptions(
        max_pending_trials=12,
        init_seconds_between_polls=0,
        global_stopping_strategy=RegretBoundStopping(plan, 0.1),
    )
    Orchestrator(client._experiment, plan, options).run_n_trials(120)
    assert len(client._experiment.trials) in (24, 32, 40)
    assert best_parameters(client).regret_bound <= 0.1


def go_on(client):
    for index, trial in client._experiment.trials.items():
        if trial.status.is_running:
            client.complete_trial(index, {"y": hill(trial.arm.parameters, index)})
    trials = [*play(client, 12).values(), *play(client, 12).values()]
    return [trials, best_parameters(client), best_parameters(client).basis]


@pytest.mark.parametrize(
    ("storage", "options"),
    [
        ("json", {}),
        ("sql", {}),
        ("json", {"assumptions": Assumptions(zoo.matern(1.0), 3, 0.05), "tolerance": 0.2}),
    ],
)
def test_a_fresh_process_goes_on_in_mid_round_as_if_uninterrupted(tmp_path, storage, options):
    url, file, clients = f"sqlite:///{tmp_path / 'e.db'}", str(tmp_path / "e.json"), []
    if storage == "sql":
        init_engine_and_session_factory(url=url, force_init=True)
        create_all_tables(get_engine())
    for config in (None, StorageConfig(url=url) if storage == "sql" else None):
        clients.append(client_for(strategy(**options), storage_config=config))
        attach(clients[-1], {"a": 0.5, "b": 0.5}, -0.08)
        play(clients[-1], 12), play(clients[-1], 3), clients[-1].get_next_trials(4)
    clients[1].save_to_json_file(file)
    load = (
        f"load_from_json_file({file!r})"
        if storage == "json"
        else f"load_from_database('e', StorageConfig(url={url!r}))"
    )
    code = f"from tests.ax.test_node import *; print(json.dumps(go_on(Client.{load})))"
    done = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, cwd=Path(__file__).parents[2]
    )
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == go_on(clients[0])
    assert len(Client.load_from_json_file(file)._experiment.trials) == 20


def test_a_repeated_trial_is_a_new_run_and_an_unlisted_choice_is_passed_over():
    client = client_for(strategy(batch_size=4), FOUR)
    play(client, 4, lambda *_: 1.0)
    again = client._experiment.new_trial(client._experiment.trials[0].generator_run.clone())
    client.complete_trial(again.mark_running(no_runner_required=True).index, {"y": 9.0})
    attach(client, {"k": "unlisted"}, 5.0)
    assert loop_of(client).ledger.values.tolist() == [1, 1, 1, 1, 9]


@pytest.mark.parametrize(
    "fault",
    [
        {"a": 1.5},
        {"a": None},
        {"a": "x"},
        {"n": 2.5},
        {"dose": 3},
        {"kind": "z"},
        {"a": 0.9, "n": 9},
    ],
)
def test_one_bad_row_among_many_candidates_is_named(fault):
    rows = [
        {"a": i / 400, "n": 1 + i % 8, "dose": 4 ** (i % 3), "kind": "xy"[i % 2]}
        for i in range(200)
    ]
    rows[77] |= fault
    client = Client()
    client.configure_experiment(
        [
            RangeParameterConfig("a", (0.0, 1.0), "float"),
            RangeParameterConfig("n", (1, 30), "int"),
            ChoiceParameterConfig("dose", [1, 4, 16], "int", is_ordered=True),
            ChoiceParameterConfig("kind", ["x", "y"], "str", is_ordered=False),
        ],
        parameter_constraints=["a + n <= 9.5"],
    )
    client.configure_optimization("y")
    client.set_generation_strategy(sbpe_strategy(budget=8, candidates=pd.DataFrame(rows)))
    with pytest.raises(UserInputError, match="Row 77"):
        client.get_next_trials(2)
