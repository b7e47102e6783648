import logging

import numpy as np
from ax.api.client import Client
from ax.api.configs import ChoiceParameterConfig, RangeParameterConfig
from ax.utils.common.logger import set_ax_logger_levels

set_ax_logger_levels(logging.ERROR)
SQUARE = [RangeParameterConfig(name, (0.0, 1.0), "float") for name in "ab"]
FOUR = [ChoiceParameterConfig("k", list("pqrs"), "str", is_ordered=False)]


def client_for(strategy, parameters=SQUARE, constraints=None, objective="y", **options):
    client = Client(random_seed=0, **options)
    client.configure_experiment(parameters, constraints, name="e")
    client.configure_optimization(objective)
    if strategy is not None:
        client.set_generation_strategy(strategy)
    return client


def hill(p, index=0):
    return float(-((p["a"] - 0.3) ** 2) - (p["b"] - 0.7) ** 2 + 0.003 * np.sin(5 * index))


def play(client, count, f=hill, **options):
    trials = client.get_next_trials(count, **options)
    for index, parameters in trials.items():
        client.complete_trial(index, {"y": f(parameters, index)})
    return trials


def attach(client, parameters, *readings):
    for reading in readings:
        client.complete_trial(client.attach_trial(parameters), {"y": reading})
