import subprocess
import sys
from pathlib import Path

import pytest
import torch

from tests.devices import scenarios


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
@pytest.mark.parametrize("scenario", scenarios.ALL)
def test_cuda_gives_the_cpus_numbers(scenario):
    torch.testing.assert_close(scenario("cuda"), scenario("cpu"), **scenarios.CLOSE)


def test_work_follows_a_second_device_without_a_round_trip_for_each_pick():
    command = [sys.executable, "-m", "tests.devices.stand_in"]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert 0 < int(done.stdout) < scenarios.PICKS / 2
