"""384 picks from pools of up to 100 million points: in memory, from disk, and on Ray."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from botorch_mvr import SBPE, select_batch
from botorch_mvr.numerics.shards import offered_share

from .cluster import loopback_cluster
from .harness import header, in_fresh_process, row, timed, with_peak_memory
from .selection import prior_model

PICKS, D, LENGTHSCALE, STEP = 384, 8, 0.7, 10**6


def write_pool(folder, size):
    file = folder / f"{size}.npy"
    array = np.lib.format.open_memmap(file, "w+", np.float32, (size, D))
    for start in range(0, size, STEP):
        array[start : start + STEP] = np.random.default_rng(start).random((STEP, D), np.float32)
    array.flush()
    return file


def pick(pool):
    return select_batch(prior_model(D, LENGTHSCALE), pool, PICKS).tolist()


def campaign(pool):
    def noisy_bowl(X):
        return -(X - 0.3).square().sum(-1) + 0.1 * torch.randn(len(X))

    torch.manual_seed(0)
    loop = SBPE(pool, budget=PICKS, rounds=4)
    loop.run(noisy_bowl)
    return loop.ledger.rows.tolist()


NAMES = {pick: "`select_batch`", campaign: "`SBPE`, 4 rounds"}


def measured(work, file, in_memory):
    pool = np.load(file) if in_memory else file
    work(np.random.default_rng(0).random((500, D)))  # Imports.
    return with_peak_memory(lambda: work(pool))


def sizes(folder, powers):
    header("Work", "Pool", "From", "Time", "For each candidate", "Memory", "Same picks")
    for size in (10**power for power in powers):
        file = write_pool(folder, size)
        cases = [(pick, ".npy", file)]
        if size <= 10**7:
            table = file.with_suffix(".parquet")
            pd.DataFrame(np.load(file)).rename(columns=str).to_parquet(table)
            cases += [(pick, "memory", file), (pick, "Parquet", table)]
        cases += [(campaign, ".npy", file)]
        for work, form, path in cases:
            seconds, memory, picks = in_fresh_process(measured, work, path, form == "memory")
            if form == ".npy":
                expected, same = picks, ""
            else:
                same = "yes" if picks == expected else "NO"
            cost = f"{seconds:.1f} s", f"{1e6 * seconds / size:.2f} µs", f"{memory:.0f} MiB"
            row(NAMES[work], f"{size:,}", form, *cost, same)


def workers(folder, size, works):
    from botorch_mvr.ray import RayPool

    file = write_pool(folder, size)
    expected = {work: work(file) for work in works}
    torch.set_num_threads(1)
    costs = {}
    header("Work", "Workers", "Time", "Messages", "Bytes", "Same picks")
    with loopback_cluster(2) as cluster:
        for count in (1, 2):
            with RayPool(file, workers=count, address=cluster.address) as pool:
                _ = pool.limits  # The workers start, and check their slices.
                for work in expected:
                    before = pool.traffic
                    seconds, picks = timed(lambda work=work, pool=pool: work(pool))
                    messages = pool.traffic.messages - before.messages
                    sent = f"{(pool.traffic.bytes - before.bytes) / 1e6:.1f} MB"
                    same = "yes" if picks == expected[work] else "NO"
                    row(NAMES[work], count, f"{seconds:.1f} s", messages, sent, same)
                    if work is pick:
                        costs[count] = seconds, messages, pool.traffic.bytes - before.bytes
    estimate(size, *costs[1])


def estimate(size, seconds, messages, sent, larger=10**9, count=100):
    """Scale one worker's round up, if it takes as many exchanges and no core is slower."""
    growth = larger * offered_share(larger, D) / (size * offered_share(size, D))
    print(
        f"\nAn estimate, not a measurement, for {larger:,} candidates on {count} workers: "
        f"{seconds * larger / count / size:.0f} s of work each, {messages * count:,} messages "
        f"and {sent * growth / 1e6:.0f} MB."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["sizes", "workers"])
    parser.add_argument("--powers", type=int, nargs="+", help="of ten, for the pool's size")
    parser.add_argument("--loop", action="store_true", help="also run SBPE on the workers")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if args.part == "sizes":
            sizes(Path(folder), args.powers or [6, 7, 8])
        else:
            works = list(NAMES) if args.loop else [pick]
            workers(Path(folder), 10 ** (args.powers or [7])[0], works)


if __name__ == "__main__":
    main()
