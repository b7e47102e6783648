"""A quick guard on the default's quality. The limits are two to three times its regret."""

import numpy as np
import pytest
import torch
from botorch.test_functions import Hartmann

from botorch_mvr import SBPE
from botorch_mvr.runs.outcome import Aims
from botorch_mvr.tables.replay import replay
from botorch_mvr.tables.simulated import reaction_screen
from tests import zoo


def reaction(seed):
    table = reaction_screen()
    *_, last = replay(table, Aims.of("yield"), budget=96, batch_size=24, seed=seed)
    return (table.truth.max() - last.value) / np.ptp(table.truth)


def hartmann(seed):
    pool, f = zoo.rand(3000, 6, seed=seed), Hartmann(negate=True)
    torch.manual_seed(seed)
    best = SBPE(pool, budget=128, seed=seed).run(lambda X: f(X) + 0.1 * torch.randn(len(X)))
    return float(1 - f(best.X) / f(pool).max())


@pytest.mark.parametrize(("regret", "limit"), [(reaction, 0.03), (hartmann, 0.06)])
def test_the_mean_regret_of_some_campaigns_stays_low(regret, limit):
    assert np.mean(list(map(regret, range(8)))) < limit
