"""Recall of the 500 best-docking of 49,706 molecules, after measuring 6% in 6 rounds.

This needs RDKit. All methods see the same 2,048-bit Morgan fingerprints of radius 2.
"""

import argparse
from functools import partial
from pathlib import Path

import gpytorch
import numpy as np
import pandas as pd
import torch
from botorch.fit import fit_gpytorch_mll
from botorch.models import SingleTaskGP
from rdkit import Chem
from rdkit.Chem.rdFingerprintGenerator import GetMorganGenerator
from scipy import sparse
from sklearn.ensemble import RandomForestRegressor

from botorch_mvr import SBPE

from .harness import header, mean_and_error, row, timed
from .rivals import best_of_each

HITS, ROUNDS, SHARE, DRAWN = 500, 6, 0.06, 6000


class Tanimoto(gpytorch.kernels.Kernel):
    def forward(self, A, B, diag=False, **_):
        if diag:
            return A.new_ones(A.shape[:-1])
        both = A @ B.mT
        return both / (A.sum(-1)[..., None] + B.sum(-1)[..., None, :] - both)


def kernel():
    return gpytorch.kernels.ScaleKernel(Tanimoto()).double()


def ours(X, y, q, seed, top_k):
    options = {"unique": True, "covar_module": kernel(), "top_k": top_k}
    loop = SBPE(X, budget=q * ROUNDS, batch_size=q, seed=seed, **options)
    while not loop.done:
        batch = loop.ask()
        loop.tell(batch.ids, y[batch.index])
    return loop.ledger.rows


def in_rounds(propose, X, y, q, seed):
    torch.manual_seed(seed)
    rows = np.random.default_rng(seed).choice(len(X), q, replace=False)
    for _ in range(ROUNDS - 1):
        rows = np.append(rows, propose(X, y, rows, q))
    return rows


def best_unseen(scores, rows, count):
    return np.argsort(-np.where(np.isin(np.arange(len(scores)), rows), -np.inf, scores))[:count]


def at_random(X, y, rows, q):
    return best_unseen(torch.rand(len(X)).numpy(), rows, q)


def forest(X, y, rows, q, **options):
    model = RandomForestRegressor(100, n_jobs=-1, random_state=0, **options)
    return best_unseen(model.fit(sparse.csr_array(X[rows]), y[rows]).predict(X), rows, q)


def thompson(X, y, rows, q):
    """Exact joint draws over the highest intervals; Tanimoto has no random features."""
    model = SingleTaskGP(
        torch.tensor(X[rows]).double(), torch.tensor(y[rows, None]), covar_module=kernel()
    )
    fit_gpytorch_mll(gpytorch.ExactMarginalLogLikelihood(model.likelihood, model))
    with torch.no_grad():
        parts = (model.posterior(part.double()) for part in torch.tensor(X).split(1000))
        reach = torch.cat([p.mean + 3 * p.variance.sqrt() for p in parts])[:, 0].numpy()
        few = best_unseen(reach, rows, DRAWN)
        draws = model.posterior(torch.tensor(X[few]).double()).rsample(torch.Size([q]))[..., 0]
    return few[best_of_each(draws, np.empty(0, int), True)]


METHODS = {
    "ours": partial(ours, top_k=1),
    "ours, top_k": partial(ours, top_k=HITS),
    "random": partial(in_rounds, at_random),
    "forest, depth 8": partial(in_rounds, partial(forest, max_depth=8)),
    "forest": partial(in_rounds, partial(forest, max_features=0.3, min_samples_leaf=2)),
    "thompson": partial(in_rounds, thompson),
}


def load(folder):
    """Return the fingerprints, and the scores with larger better."""
    table, morgan = pd.read_csv(folder / "enamine50k_docking.csv.gz"), GetMorganGenerator(2)
    prints = [morgan.GetFingerprintAsNumPy(Chem.MolFromSmiles(s)) for s in table.iloc[:, 0]]
    return np.stack(prints), -table["docking_score"].to_numpy()


def recall(y, rows):
    """Return the share of the top scores that were found; of tied molecules, any will do."""
    cut = np.sort(y)[-HITS]
    tied = min((y[rows] == cut).sum(), HITS - (y > cut).sum())
    return float((y[rows] > cut).sum() + tied) / HITS


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with the real tables")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    X, y = load(args.data)
    q = round(SHARE * len(X) / ROUNDS)
    header("Method", "Recall", "Time for a campaign")
    for name in args.methods:
        runs = [timed(partial(METHODS[name], X, y, q, 100 + seed)) for seed in range(args.seeds)]
        found = mean_and_error(recall(y, rows) for _, rows in runs)
        row(name, found, f"{np.mean([seconds for seconds, _ in runs]):.0f} s")


if __name__ == "__main__":
    main()
