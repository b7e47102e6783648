"""How often the default mode's regret bound is true, how wide it is, and the regret itself.

Regret and bound are shares of (best - pool mean).
"""

import argparse
from pathlib import Path

import numpy as np

from botorch_mvr.tables.replay import replay

from . import problems


def measure(tables, batch_size):
    results = []
    for seed, table in tables:
        best, span = table.truth.max(), table.truth.max() - table.truth.mean()
        rounds = list(
            replay(table, budget=4 * batch_size, batch_size=batch_size, minimize=False, seed=seed)
        )
        last = rounds[-1]
        results.append(
            [
                (best - last.value) / span,
                (best - last.random_value) / span,
                all(best - r.value <= r.best.regret_bound for r in rounds),
                last.best.lower <= last.value <= last.best.upper,
                last.best.regret_bound / span,
            ]
        )
    return np.array(results)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with the real tables")
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--batch-size", type=int, default=48)
    args = parser.parse_args()
    seeds = range(args.first_seed, args.first_seed + args.seeds)
    print("| Pool | Regret | Random search | Bound always true | Interval true | Median bound |")
    print("|---|---|---|---|---|---|")
    for name in [*problems.REAL, *problems.SYNTHETIC]:
        table = problems.real(args.data, name) if name in problems.REAL else None
        r = measure(((s, table or problems.synthetic(name, s)) for s in seeds), args.batch_size)
        error = r[:, 0].std(ddof=1) / len(r) ** 0.5
        print(
            f"| {name} | {r[:, 0].mean():.3f} ± {error:.3f} | {r[:, 1].mean():.3f} "
            f"| {r[:, 2].mean():.0%} | {r[:, 3].mean():.0%} | {np.median(r[:, 4]):.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
