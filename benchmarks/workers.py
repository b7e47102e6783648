"""Rounds against `run(workers=6)`, when run times vary tenfold.

How busy the workers are is measured on threads that really sleep. Regret is measured on a
simulated clock, for many seeds: each way gets the time that the rounds take.
"""

import argparse
import heapq
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from botorch_mvr import SBPE
from botorch_mvr.tables.encoding import Encoding

from . import problems
from .harness import header, mean_and_error, row, timed

WORKERS, BUDGET = 6, 96
NAMES = ["buchwald_hartwig_noisy", "suzuki_miyaura", "crossed_barrel", "hartmann6"]


def duration(rng):
    return 10 ** rng.uniform(-1, 0)


def loop_on(instance, seed, **schedule):
    encoding = Encoding.of_table(instance.table.candidates)
    choices = encoding.encode(instance.table.candidates)
    return SBPE(choices, cat_dims=encoding.cat_dims, seed=seed, **schedule)


def busy_share(instance, longest, **how):
    """Return the share of the workers' time spent in runs, until the last run starts."""
    rng, spans = np.random.default_rng(0), []

    def objective(x):
        start = time.perf_counter()
        time.sleep(longest * duration(rng))
        spans.append((start, time.perf_counter()))
        return (x - 0.4).square().sum().neg() + 0.1 * rng.normal()

    loop = loop_on(instance, 0, budget=BUDGET, batch_size=None if how else WORKERS)
    with ThreadPoolExecutor(WORKERS) as executor:
        seconds, _ = timed(lambda: loop.run(objective, executor=executor, **how))
    starts, ends = np.array(spans).T
    until = (ends.clip(max=starts.max()) - starts).sum() / (WORKERS * np.ptp(starts))
    return f"{until:.0%}", f"{(ends - starts).sum() / (WORKERS * seconds):.0%}", f"{seconds:.0f} s"


def simulated(instance, seed):
    """Return the regret of rounds of six, and that of asking one by one for as long."""
    rng, clock = np.random.default_rng([seed, 2]), 0.0
    rounds = loop_on(instance, seed, budget=BUDGET // 2, batch_size=WORKERS)
    while not rounds.done:
        batch = rounds.ask()
        rounds.tell(batch.ids, instance.measure(batch.index.numpy(), rng))
        clock += max(duration(rng) for _ in batch.ids)
    flowing, running, now = loop_on(instance, seed, budget=BUDGET + WORKERS), [], 0.0
    while True:
        batch = flowing.ask(WORKERS - len(running))
        for run in zip(batch.ids.tolist(), batch.index.tolist(), strict=True):
            heapq.heappush(running, (now + duration(rng), *run))
        if not running or running[0][0] > clock:
            return [instance.regret([loop.best().index]) for loop in (rounds, flowing)]
        now, run, index = heapq.heappop(running)
        flowing.tell([run], instance.measure(np.array([index]), rng))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with the real tables")
    parser.add_argument("parts", nargs="+", choices=["busy", "regret"])
    parser.add_argument("--longest", type=float, default=4.0, help="seconds for the longest run")
    parser.add_argument("--seeds", type=int, default=10)
    args = parser.parse_args()
    if "busy" in args.parts:
        instance = problems.SUITE["hartmann6"].instance(args.data, 0)
        loop_on(instance, 0, budget=4).run(lambda X: X[:, 0])  # Imports are not counted.
        header("How", "Busy until the last run starts", "Busy in all", "Time")
        row("rounds of 6", *busy_share(instance, args.longest))
        row("`workers=6`", *busy_share(instance, args.longest, workers=WORKERS))
    if "regret" in args.parts:
        header("Problem", "8 rounds of 6", "One by one, in the same time")
        for name in NAMES:
            runs = [
                simulated(problems.SUITE[name].instance(args.data, s), s) for s in range(args.seeds)
            ]
            row(name, *map(mean_and_error, zip(*runs, strict=True)))


if __name__ == "__main__":
    main()
