import numpy as np
import pytest
from ax.api.client import Client

from botorch_mvr.ax import best_parameters, outlook, sbpe_strategy, suspects
from tests.ax import client_for


def both(p):
    return {"y": float(1 - (p["a"] - 0.8) ** 2 - (p["b"] - 0.5) ** 2), "cost": float(p["a"] ** 2)}


def played(objective, constraints, rounds=3, change=lambda index, data: data, **options):
    client = client_for(sbpe_strategy(budget=48, batch_size=12, **options))
    client.configure_optimization(objective, constraints)
    for _ in range(rounds):
        for index, parameters in client.get_next_trials(12).items():
            client.complete_trial(index, change(index, both(parameters)))
    return client


def test_the_pareto_frontier_is_the_loops_and_is_saved(tmp_path):
    client = played("y, -cost", ["cost <= 0.5"])
    front = client.get_pareto_frontier()
    assert len(front) > 8
    for parameters, estimates, _, _ in front:
        assert both(parameters)["cost"] <= 0.5
        assert estimates["y"][0] == pytest.approx(both(parameters)["y"], abs=0.01)
    assert np.median([abs(p["b"] - 0.5) for p, *_ in front]) < 0.05
    assert client.predict([front[0][0]])[0]["cost"][0] == pytest.approx(front[0][1]["cost"][0])
    client.save_to_json_file(str(tmp_path / "e.json"))
    again = Client.load_from_json_file(str(tmp_path / "e.json"))
    assert again.get_next_trials(12) == client.get_next_trials(12)


def test_the_best_meets_an_outcome_constraint():
    client = played("y", ["cost <= 0.25"])
    best = best_parameters(client)
    assert client.get_best_parameterization()[0] == dict(best)
    assert 0.48 < best["a"] <= 0.5
    assert best.probability >= 0.8
    assert 0 < outlook(client).chance < 1


def test_a_slip_is_named_by_its_trial_and_a_range_is_kept():
    def slip(index, data):
        return data | {"y": 9.0} if index == 5 else data

    client = played("y, -cost", [], 1, slip, ranges={"y": (None, 1)})
    assert [(index, found.outcome) for index, found in suspects(client)] == [(5, "y")]
    assert best_parameters(client).upper <= 1
