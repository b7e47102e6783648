"""Play our default on a problem, keep a record of each round, and store many such campaigns."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
import torch

from botorch_mvr import Campaign, Outcome

from . import stored
from .faults import clean

KEY = ["problem", "method", "seed"]


def campaign(problem, instance, seed, fault=clean, possible=None):
    """Return a row for each round. Regret and bounds are shares of (best - pool mean)."""
    size, truth, rng = problem.batch_size, instance.table.truth, np.random.default_rng([seed, 2])
    lab = Campaign(
        instance.table.candidates,
        Outcome("y", "max", range=possible),
        budget=size * problem.rounds,
        batch_size=size,
        seed=seed,
    )
    recorded = fault(instance.table, np.random.default_rng([seed, 3]))
    span, rounds = truth.max() - truth.mean(), []
    while not lab.done:
        plate = lab.ask()
        if rounds:
            outlook = lab.outlook()
            rounds[-1] |= {"chance": outlook.chance, "gain": outlook.gain / span}
        rows = plate["candidate"].to_numpy()
        lab.tell(plate.assign(y=recorded(instance.measure(rows, rng), rows, len(rounds))))
        best, everyone = lab.best(), lab.loop.predict()
        rounds.append(
            {
                "round": len(rounds) + 1,
                "runs": len(lab.loop.ledger.rows),
                "regret": instance.regret([best.index]),
                "bound": best.regret_bound / span,
                "span": span,
                "cumulative": instance.regret(lab.loop.ledger.rows),
                "survived": truth[lab.loop.survivors()].max() == truth.max(),
                "covered": best.lower <= truth[best.index] <= best.upper,
                "coverage": np.mean(
                    (everyone.lower.numpy() <= truth) & (truth <= everyone.upper.numpy())
                ),
                "named": len(lab.suspects()),
                "shifted": len(lab.plate_offsets()) > 0,
            }
        )
    return rounds


def measure(folder, file, jobs, first_seed=stored.FIRST_SEED):
    """Run the jobs that the file lacks on all cores, and return it.

    A job is a problem's name, the problem, a method's name, the method and a number of seeds.
    """
    done = set(pd.read_json(file, lines=True)[KEY].itertuples(False)) if file.exists() else set()
    todo = [
        (folder, name, problem, label, method, seed)
        for name, problem, label, method, seeds in jobs
        for seed in range(first_seed, first_seed + seeds)
        if (name, label, seed) not in done
    ]
    spawning = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(os.cpu_count(), spawning, torch.set_num_threads, (1,)) as pool:
        for rounds in pool.map(_played, todo):
            rounds.to_json(file, orient="records", lines=True, mode="a", double_precision=15)
    return pd.read_json(file, lines=True)


def _played(job):
    folder, name, problem, label, method, seed = job
    rounds = method(problem, problem.instance(folder, seed), seed)
    return pd.DataFrame(rounds).assign(problem=name, method=label, seed=seed)


def finals(rounds):
    """Return each campaign's last round, and whether the bound ``held`` after all of them."""
    rounds = rounds.assign(held=rounds["regret"] <= rounds["bound"].fillna(np.inf) + 1e-12)
    each = rounds.groupby(KEY, sort=False)
    last = each.tail(1).set_index(KEY).assign(**each[["held", "survived"]].all())
    return last.assign(bound=last["bound"].fillna(np.inf)).reset_index()
