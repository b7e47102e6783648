"""ScreeningGP against SingleTaskGP in a plain BoTorch qLogNEI loop, on real tables.

SingleTaskGP gets one-hot levels and numbers in the unit cube, by their logarithm where they span
decades. Both start from the same random runs, run no candidate twice, and recommend the measured
candidate with the best posterior mean. Results are saved as they come.
"""

import argparse
import json
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from botorch.acquisition import qLogNoisyExpectedImprovement
from botorch.fit import fit_gpytorch_mll
from botorch.models import SingleTaskGP
from botorch.optim import optimize_acqf_discrete
from botorch.sampling import SobolQMCNormalSampler
from gpytorch import ExactMarginalLogLikelihood

from botorch_mvr import ScreeningGP
from botorch_mvr.space.scales import Scales
from botorch_mvr.tables.encoding import Encoding
from botorch_mvr.tables.replay import MeasuredTable

from .harness import header, mean_and_error, row

TABLES = {  # The sign makes larger better.
    "buchwald_hartwig": 1,
    "suzuki_miyaura": 1,
    "crossed_barrel": 1,
    "amidation": 1,
    "ni_borylation": 1,
    "oer_3496": -1,
    "opv_pce10": -1,
    "trpb3i": 1,
}
BATCH, ROUNDS, SHORTLIST, FLOOR = 12, 4, 64, 0.001


def load(folder, name):
    table = pd.read_csv(folder / f"{name}.csv", keep_default_na=False)
    return MeasuredTable(table.iloc[:, :-1].assign(y=TABLES[name] * table.iloc[:, -1]), "y")


def ours(candidates):
    encoding = Encoding.of_table(candidates)
    X = torch.tensor(encoding.encode(candidates))
    options = {"cat_dims": encoding.cat_dims, "bounds": torch.stack(X.aminmax(dim=0))}
    return X, lambda X, Y: ScreeningGP(X, Y, **options)


def stock(candidates):
    X = pd.get_dummies(candidates).to_numpy(float)
    logged = (Scales.of(X.min(0), X.max(0), X).log_from > 0) & (X.min(0) > 0)
    X[:, logged] = np.log(X[:, logged])
    return torch.tensor((X - X.min(0)) / np.ptp(X, axis=0)), SingleTaskGP


def campaign(table, setup, seed):
    torch.manual_seed(seed)
    (X, build), rng, fitting = setup(table.candidates), np.random.default_rng(seed), 0.0
    rows = rng.choice(len(X), BATCH, replace=False)
    y = table.measure(rows, rng)
    while True:
        start = time.process_time()
        model = build(X[rows], torch.tensor(y)[:, None])
        fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
        fitting += time.process_time() - start
        if len(rows) == BATCH * ROUNDS:
            break
        acqf = qLogNoisyExpectedImprovement(
            model, X[rows], SobolQMCNormalSampler(torch.Size([128]))
        )
        left = np.setdiff1d(np.arange(len(X)), rows)
        with torch.no_grad():  # The batch comes from the best single candidates, to save hours.
            alone = torch.cat([acqf(part[:, None]) for part in X[left].split(512)])
            few = left[alone.topk(SHORTLIST).indices]
            points, _ = optimize_acqf_discrete(acqf, BATCH, X[few])
        picks = few[(points[:, None] == X[few]).all(-1).int().argmax(-1)]
        rows, y = np.append(rows, picks), np.append(y, table.measure(picks, rng))
    chosen, truth = rows[model.posterior(X[rows]).mean.argmax()], table.truth
    return {"regret": (truth.max() - truth[chosen]) / (truth.max() - truth.mean()), "fit": fitting}


def report(results):
    header("Table", "`SingleTaskGP`", "`ScreeningGP`", "Regret ratio", "Fits sooner by")
    ratios = []
    for name, runs in pd.DataFrame(results).groupby("table", sort=False):
        theirs, mine = (runs[runs["model"] == model] for model in ("stock", "ours"))
        regret = (mine["regret"].mean() + FLOOR) / (theirs["regret"].mean() + FLOOR)
        ratios.append((regret, theirs["fit"].sum() / mine["fit"].sum()))
        shown = (mean_and_error(part["regret"]) for part in (theirs, mine))
        row(name, *shown, f"{regret:.2f}×", f"{ratios[-1][1]:.1f}×")
    regret, speed = np.exp(np.log(ratios).mean(0))
    row("Geometric mean", "", "", f"{regret:.2f}×", f"{speed:.1f}×")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with the real tables")
    parser.add_argument("results", type=Path, help="a file of JSON lines to add to")
    parser.add_argument("--seeds", type=int, default=10)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    args.results.touch()
    results = list(map(json.loads, args.results.read_text().splitlines()))
    tables = {name: load(args.data, name) for name in TABLES}
    for seed in range(args.seeds):
        for name, setup in ((name, setup) for name in tables for setup in (stock, ours)):
            case = {"table": name, "model": setup.__name__, "seed": seed}
            if not any(case.items() <= result.items() for result in results):
                results.append(case | campaign(tables[name], setup, seed))
                with args.results.open("a") as file:
                    print(json.dumps(results[-1]), file=file)
    report(results)


if __name__ == "__main__":
    main()
