import pytest
from ax.api.client import Client
from ax.api.configs import ChoiceParameterConfig, RangeParameterConfig
from ax.core.parameter import ParameterType, RangeParameter

from botorch_mvr.ax import sbpe_strategy


def real(name, low, high):
    return RangeParameterConfig(name=name, bounds=(low, high), parameter_type="float")


def client_of(parameters, **options):
    client = Client()
    client.configure_experiment(parameters=parameters)
    client.configure_optimization(objective="y")
    client.set_generation_strategy(sbpe_strategy(**options))
    return client


def played(client, count, measure):
    trials = client.get_next_trials(count)
    for index, values in trials.items():
        client.complete_trial(index, {"y": float(measure(values))})
    return list(trials.values())


def test_dependent_parameters_appear_only_where_they_act_and_are_optimised():
    def choice(name, values, dependents):
        return ChoiceParameterConfig(
            name=name,
            values=values,
            parameter_type="str",
            is_ordered=False,
            dependent_parameters=dependents,
        )

    def score(p):
        return -((p["c"] - 0.3) ** 2) + (
            1 - (p["degree"] - 4) ** 2 / 4 if "degree" in p else p.get("width", 0) / 2
        )

    degree = RangeParameterConfig(name="degree", bounds=(1, 6), parameter_type="int")
    kernel = choice("kernel", ["linear", "poly", "rbf"], {"poly": ["degree"], "rbf": ["tuned"]})
    tuned = choice("tuned", ["no", "yes"], {"yes": ["width"]})
    client = client_of(
        [kernel, degree, tuned, real("width", 0, 1), real("c", 0, 1)], budget=48, rounds=3
    )
    for p in (p for _ in range(3) for p in played(client, 16, score)):
        acting = {
            "degree": p["kernel"] == "poly",
            "tuned": p["kernel"] == "rbf",
            "width": p.get("tuned") == "yes",
        }
        assert {name: name in p for name in acting} == acting
    assert score(client.get_best_parameterization()[0]) > 0.95


@pytest.mark.parametrize("saved", [False, True])
def test_a_changed_space_goes_on_with_its_results_and_its_budget(saved, tmp_path):
    def score(p):
        return p["x"] - (p.get("z", 0.0) - 0.8) ** 2

    client = client_of([real("x", 0, 1)], budget=40, batch_size=10)
    played(client, 10, score), played(client, 4, score)
    if saved:
        client.save_to_json_file(str(tmp_path / "c.json"))
        client = Client.load_from_json_file(str(tmp_path / "c.json"))
    client._experiment.search_space["x"].update_range(upper=2.0)
    more = RangeParameter("z", ParameterType.FLOAT, 0, 1, backfill_value=0.0)
    client._experiment.add_parameters_to_search_space([more])
    assert [len(played(client, 10, score)) for _ in range(3)] == [6, 10, 10]
    loop = client._generation_strategy._nodes[0].follower(client._experiment).loop
    assert (loop.done, len(loop.ledger.measured)) == (True, 40)
    assert score(client.get_best_parameterization()[0]) > 1.9
