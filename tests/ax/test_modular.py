from collections import Counter

import numpy as np
import pytest
from ax.adapter.cross_validation import cross_validate
from ax.adapter.registry import Generators
from ax.analysis.plotly.cross_validation import CrossValidationPlot
from ax.analysis.plotly.surface.slice import SlicePlot
from ax.api.client import Client
from ax.api.configs import RangeParameterConfig
from ax.generation_strategy.generation_node import GenerationNode
from ax.generation_strategy.generation_strategy import GenerationStrategy
from ax.generation_strategy.generator_spec import GeneratorSpec
from ax.generators.torch.botorch_modular.surrogate import SurrogateSpec
from ax.generators.torch.botorch_modular.utils import ModelConfig
from scipy.spatial.distance import pdist

from botorch_mvr import MaxVarianceReduction, SparseGP
from botorch_mvr.ax import mvr_strategy
from tests.ax import FOUR, SQUARE, attach, client_for, hill, play


def plain(**settings):
    node = GenerationNode(
        "model", [GeneratorSpec(Generators.BOTORCH_MODULAR, generator_kwargs=settings)]
    )
    client = client_for(GenerationStrategy(nodes=[node]))
    for index, (a, b) in enumerate(np.random.default_rng(0).random((20, 2)).tolist()):
        attach(client, {"a": a, "b": b}, hill({"a": a, "b": b}, index))
    return client


@pytest.mark.parametrize("model", [None, SparseGP])
def test_trials_spread_out_and_the_strategy_survives_storage(tmp_path, model):
    client = client_for(mvr_strategy(model=model, seed=0))
    play(client, 6)
    trials = play(client, 5)
    assert client._generation_strategy.current_node_name == "MVR"
    assert pdist([list(p.values()) for p in trials.values()]).min() > 0.15
    client.save_to_json_file(str(tmp_path / "e.json"))
    loaded = Client.load_from_json_file(str(tmp_path / "e.json"))
    assert len(play(loaded, 2)) == 2
    surrogate = loaded._generation_strategy.adapter.generator.surrogate
    assert isinstance(surrogate.model, SparseGP) == (model is SparseGP)


def test_pending_replicates_are_counted_within_a_call_and_across_calls():
    client = client_for(mvr_strategy(), FOUR)
    for level in "pqrs":
        attach(client, {"k": level}, (1.0, 0.5), (2.0, 0.5))
    for _ in range(2):
        counts = Counter(p["k"] for p in client.get_next_trials(8).values())
        assert sorted(counts.values()) == [2, 2, 2, 2]


def test_a_mixed_space_with_a_constraint_and_a_fixed_parameter():
    parameters = [*SQUARE, *FOUR, RangeParameterConfig("n", (1, 30), "int")]
    client = client_for(mvr_strategy(seed=0), parameters, ["a + b <= 1"])
    play(client, 6)
    for p in play(client, 2, fixed_parameters={"n": 7}).values():
        assert client._experiment.search_space.check_membership(p)
        assert p["n"] == 7


def test_the_acquisition_function_works_alone():
    points = [
        list(p.values())
        for p in plain(botorch_acqf_class=MaxVarianceReduction).get_next_trials(3).values()
    ]
    assert pdist(points).min() > 0.3


def test_sparse_gp_works_under_axs_acquisition_cross_validation_and_analyses():
    config = ModelConfig(botorch_model_class=SparseGP, model_options={"inducing_points": 15})
    client = plain(surrogate_spec=SurrogateSpec(model_configs=[config]))
    assert hill(next(iter(play(client, 1).values()))) > -0.05
    folds = cross_validate(client._generation_strategy.adapter)
    assert np.median([abs(f.observed.data.means[0] - f.predicted.means[0]) for f in folds]) < 0.03
    cards = client.compute_analyses([CrossValidationPlot(), SlicePlot("a", "y")], display=False)
    assert {type(card).__name__ for group in cards for card in group.flatten()} == {
        "PlotlyAnalysisCard"
    }
