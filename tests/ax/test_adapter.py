"""Ax's own predictions and analyses on the loop, trials on demand, and our components in Ax."""

from pathlib import Path

import numpy as np
import pytest
from ax.adapter.cross_validation import cross_validate
from ax.api.client import Client
from ax.api.configs import ChoiceParameterConfig, RangeParameterConfig
from ax.exceptions.core import DataRequiredError, OptimizationComplete
from ax.generators.torch.botorch_modular.surrogate import SurrogateSpec
from ax.generators.torch.botorch_modular.utils import ModelConfig

from botorch_mvr import GapWeightedVariance, ScreeningGP, SparseGP
from botorch_mvr.ax import RegretBoundStopping, best_parameters, sbpe_strategy, sparse_gp_strategy
from tests.ax import SQUARE, client_for, hill, play
from tests.ax.test_modular import plain

MIXED = [
    *SQUARE,
    RangeParameterConfig("c", (1e-3, 10.0), "float", scaling="log"),
    ChoiceParameterConfig("k", list("pqr"), "str", is_ordered=False),
]


def loss(p, index=0):
    return 5 - 10 * hill(p, index) + (p["k"] != "q") + 0.1 * np.log10(p["c"]) ** 2


def test_predictions_cross_validation_and_analyses_agree_with_the_best_parameters():
    client = client_for(sbpe_strategy(budget=36, batch_size=12), MIXED, objective="-y")
    for _ in range(3):
        play(client, 12, loss)
        best = best_parameters(client)
        assert client.predict([best])[0]["y"][0] == pytest.approx(best.mean, rel=1e-9)
    results = cross_validate(client._generation_strategy.adapter)
    seen, expected = np.array([(r.observed.data.means[0], r.predicted.means[0]) for r in results]).T
    assert np.corrcoef(seen, expected)[0, 1] > 0.8
    cards = [card for group in client.compute_analyses(display=False) for card in group.flatten()]
    assert [card.subtitle for card in cards if "Error" in type(card).__name__] == []
    assert {"CrossValidationPlot", "SensitivityAnalysisPlot"} <= {card.name for card in cards}


def test_without_rounds_trials_come_as_they_are_asked_for_until_the_budget_ends():
    client = client_for(sbpe_strategy(budget=30))
    running = client.get_next_trials(11)
    sizes = [len(play(client, count)) for count in (1, 9, 100)]
    assert (len(running), sizes) == (11, [1, 9, 9])
    with pytest.raises(DataRequiredError):
        client.get_next_trials(1)
    for index, p in running.items():
        client.complete_trial(index, {"y": hill(p, index)})
    assert hill(best_parameters(client)) > -0.02
    with pytest.raises(OptimizationComplete):
        client.get_next_trials(1)


def test_without_rounds_the_stopping_rule_does_not_wait_for_running_trials():
    strategy = sbpe_strategy(budget=60)
    client = client_for(strategy)
    play(client, 15), play(client, 20), client.get_next_trials(1)
    assert RegretBoundStopping(strategy, 0.5).should_stop_optimization(client._experiment)[0]


def test_an_experiment_of_format_1_goes_on_in_mid_round():
    client = Client.load_from_json_file(str(Path(__file__).with_name("mid-round-v1.json")))
    planned = [[1.0, 1.0], [0.20041845165020847, 1.0], [0.3430866260288955, 0.6920265268157744]]
    assert [list(p.values()) for p in play(client, 3).values()] == planned
    assert len(play(client, 100)) == 12
    assert hill(best_parameters(client)) > -0.01


@pytest.mark.parametrize("rule", [{}, {"botorch_acqf_class": GapWeightedVariance}])
def test_screening_gp_works_on_axs_modular_route(rule, tmp_path):
    config = ModelConfig(botorch_model_class=ScreeningGP)
    client = plain(surrogate_spec=SurrogateSpec(model_configs=[config]), **rule)
    assert max(map(hill, play(client, 3).values())) > -0.05
    assert client.predict([{"a": 0.3, "b": 0.7}])[0]["y"][0] == pytest.approx(0, abs=0.05)
    client.save_to_json_file(str(tmp_path / "e.json"))
    assert len(play(Client.load_from_json_file(str(tmp_path / "e.json")), 1)) == 1


def test_the_sparse_strategy_optimises_with_axs_own_acquisition():
    client = client_for(sparse_gp_strategy(initial_trials=10, seed=0))
    play(client, 10)
    assert max(map(hill, play(client, 2).values())) > -0.02
    assert isinstance(client._generation_strategy.adapter.generator.surrogate.model, SparseGP)
