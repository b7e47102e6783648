"""Spaces that were changed on the way, and stepped parameters."""

import pandas as pd
import pytest
from ax.api.client import Client
from ax.api.configs import ChoiceParameterConfig, RangeParameterConfig
from ax.core.parameter import ParameterType, RangeParameter
from ax.exceptions.core import UserInputError

from botorch_mvr.ax import best_parameters, mvr_strategy, sbpe_strategy
from tests.ax import client_for, hill, play


def test_trials_from_before_a_parameter_was_added_count_with_its_backfill_value(tmp_path):
    client = client_for(sbpe_strategy(budget=16, rounds=1))
    trials = play(client, 16)
    added = RangeParameter("c", ParameterType.FLOAT, 0.0, 1.0, backfill_value=0.25)
    client._experiment.add_parameters_to_search_space([added])
    client.save_to_json_file(str(tmp_path / "e.json"))
    without = Client.load_from_json_file(str(tmp_path / "e.json"))
    without.set_generation_strategy(sbpe_strategy(budget=8, rounds=1))
    with pytest.warns(UserWarning, match="16 completed trials.*backfill"):
        without.get_next_trials(1)
    client.set_generation_strategy(sbpe_strategy(budget=8, rounds=1))
    assert best_parameters(client) == max(trials.values(), key=hill) | {"c": 0.25}
    play(client, 8)
    node = client._generation_strategy.current_node
    assert len(node.follower(client._experiment).loop.ledger.measured) == 24


@pytest.mark.parametrize("before", [0, 3, 8])
@pytest.mark.parametrize("make", [lambda: sbpe_strategy(budget=24, batch_size=8), mvr_strategy])
def test_a_disabled_parameter_is_held(make, before):
    client = client_for(make())
    if before:
        play(client, before)
    client._experiment.disable_parameters_in_search_space({"b": 0.5})
    trials = play(client, 4) | play(client, 4)
    assert {p["b"] for p in trials.values()} == {0.5}
    assert len({p["a"] for p in trials.values()}) > 2


@pytest.mark.parametrize(
    "hi",
    [
        RangeParameterConfig("hi", (0.0, 1.0), "float", step_size=0.1),
        ChoiceParameterConfig("hi", [0.1, 0.2, 0.3, 0.9], "float", is_ordered=True),
    ],
)
def test_a_constraint_on_a_stepped_parameter_holds_from_the_first_trial(hi, tmp_path):
    parameters = [RangeParameterConfig("lo", (0.0, 1.0), "float"), hi]
    client = client_for(mvr_strategy(initial_trials=16, seed=0), parameters, ["lo <= hi"])
    trials = play(client, 8, lambda p, _: p["lo"])
    client.save_to_json_file(str(tmp_path / "e.json"))
    client = Client.load_from_json_file(str(tmp_path / "e.json"))
    trials |= play(client, 8, lambda p, _: p["lo"]) | play(client, 4, lambda p, _: p["lo"])
    assert len(trials) == 20
    for p in trials.values():
        assert client._experiment.search_space.check_membership(p)


def test_a_value_that_ax_holds_with_a_rounding_error_is_taken_and_another_is_not():
    stepped = [RangeParameterConfig(name, (0.0, 1.0), "float", step_size=0.1) for name in "ab"]
    table = pd.DataFrame({"a": [0.3, 0.6, 0.7], "b": [0.7, 0.3, 0.3]})
    client = client_for(sbpe_strategy(budget=6, rounds=2, candidates=table), stepped)
    trials = play(client, 3) | play(client, 3, fixed_parameters={"b": 0.3})
    assert [round(p["b"], 9) for p in trials.values()][3:] == [0.3] * 3
    assert all(map(client._experiment.search_space.check_membership, trials.values()))
    client = client_for(sbpe_strategy(budget=6, candidates=table.assign(a=0.31)), stepped)
    with pytest.raises(UserInputError, match="Row 0"):
        client.get_next_trials(1)
