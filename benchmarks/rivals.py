"""Run the rivals on the suite, and add each campaign to the stored results as it ends.

They are told what we have to learn: that a table has no noise, and so should not be measured
twice, and that columns span decades.
"""

import argparse
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from botorch.acquisition import qLogNoisyExpectedImprovement
from botorch.fit import fit_gpytorch_mll
from botorch.models import SingleTaskGP
from botorch.optim import optimize_acqf_discrete
from botorch.sampling.pathwise import draw_matheron_paths
from botorch.utils.safe_math import fatplus
from gpytorch import ExactMarginalLogLikelihood

from . import problems, stored
from .harness import timed

SAMPLES, SHORTLIST = 512, 1000


def unit_cube(table, logged=False):
    X = torch.tensor(pd.get_dummies(table.candidates).to_numpy(float))
    X = X.log() if logged else X
    low, high = X.aminmax(dim=0)
    return (X - low) / (high - low)


def fitted(X, y):
    model = SingleTaskGP(X, torch.tensor(y)[:, None])
    fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
    return model


@torch.no_grad()
def thompson(model, X, rows, q, unique, stock=False):
    paths = draw_matheron_paths(model, torch.Size([q])) if stock else sample_paths(model, q)
    return best_of_each(torch.cat([paths(part) for part in X.split(2048)], -1), rows, unique)


def best_of_each(draws, rows, unique):
    if not unique:
        return draws.argmax(-1).numpy()
    draws[:, rows], picks = -torch.inf, []
    for draw in draws:
        picks.append(int(draw.argmax()))
        draws[:, picks[-1]] = -torch.inf
    return np.array(picks)


def sample_paths(model, count):
    """Return Matheron paths that are evaluated by two matrix products, and not one for each."""
    paths = draw_matheron_paths(model, torch.Size([count]))
    parts = [paths["prior_paths"], paths["update_paths"]]

    def at(X):
        white = sum(part.weight @ part.feature_map(X).to_dense().T for part in parts)
        return paths.output_transform(white + model.mean_module.constant)

    return at


@torch.no_grad()
def qlognei(model, X, rows, q, unique):
    """Sequential qLogNEI's own utility, on one set of sample paths for the whole pool.

    The stock optimiser takes minutes for a round, as it builds a posterior for each candidate.
    """
    paths, scale = sample_paths(model, SAMPLES), model.outcome_transform.stdvs.item()
    level = paths(X[rows]).amax(-1, keepdim=True)
    alone = torch.cat([(paths(part) - level).topk(32, 0).values for part in X.split(2048)], -1)
    alone = fatplus(alone / scale, tau=1e-6).sum(0)
    alone[rows] *= not unique
    few = alone.topk(min(SHORTLIST, int(alone.count_nonzero()))).indices
    draws, picks = paths(X[few]), []
    gains = fatplus((draws - level) / scale, tau=1e-6)
    for _ in range(q):
        scores = gains.sum(0)
        scores[picks] = -1
        picks.append(int(scores.argmax()))
        raised = draws[:, picks[-1]] > level[:, 0]
        level[raised] = draws[raised, picks[-1], None]
        gains[raised] = fatplus((draws[raised] - level[raised]) / scale, tau=1e-6)
    return few[picks].numpy()


def qlognei_stock(model, X, rows, q, unique):
    choices = X[np.setdiff1d(np.arange(len(X)), rows)] if unique else X
    points, _ = optimize_acqf_discrete(qLogNoisyExpectedImprovement(model, X[rows]), q, choices)
    return (points[:, None] == X).all(-1).int().argmax(-1).numpy()


def botorch_campaign(rule, problem, instance, rng):
    """Return the rows run, their readings, and the final prediction for each row of the pool."""
    X, q, unique = unit_cube(instance.table, instance.logged), problem.batch_size, instance.exact
    rows = rng.choice(len(X), q, replace=False)
    y = instance.measure(rows, rng)
    for _ in range(problem.rounds - 1):
        picks = rule(fitted(X[rows], y), X, rows, q, unique)
        rows, y = np.append(rows, picks), np.append(y, instance.measure(picks, rng))
    model = fitted(X[rows], y)
    with torch.no_grad():
        mean = torch.cat([model.posterior(part).mean[:, 0] for part in X.split(256)]).numpy()
    return rows, y, mean


def random_search(problem, instance, rng):
    size = len(instance.table.truth)
    rows = rng.choice(size, problem.batch_size * problem.rounds, replace=False)
    y, mean = instance.measure(rows, rng), np.full(size, -np.inf)
    mean[rows] = y
    return rows, y, mean


def extra_trees(problem, instance, rng):
    """Take the highest mean plus one standard deviation of 100 extremely randomised trees."""
    from sklearn.ensemble import ExtraTreesRegressor

    X, q = unit_cube(instance.table, instance.logged).float().numpy(), problem.batch_size
    rows = rng.choice(len(X), q, replace=False)
    y = instance.measure(rows, rng)
    for left in reversed(range(problem.rounds)):
        forest = ExtraTreesRegressor(random_state=rng.integers(2**31)).fit(X[rows], y)
        each = np.array([tree.predict(X, check_input=False) for tree in forest])
        if left:
            hope = each.mean(0) + each.std(0)
            hope[rows] = -np.inf
            picks = np.argsort(-hope)[:q]
            rows, y = np.append(rows, picks), np.append(y, instance.measure(picks, rng))
    return rows, y, each.mean(0)


def substances(structures):
    """Return BayBE's parameters with its default, Mordred descriptors. "None" becomes hydrogen."""
    from baybe.parameters import SubstanceParameter
    from rdkit import Chem

    def smiles(text):
        return Chem.MolToSmiles(Chem.MolFromInchi(text)) if text.startswith("InChI") else text

    return [
        SubstanceParameter(name, each.replace("none", "[H][H]").map(smiles).to_dict())
        for name, each in structures.items()
    ]


def baybe(problem, instance, rng, structures=None):
    from baybe import Campaign
    from baybe.searchspace import SearchSpace, SubspaceDiscrete
    from baybe.targets import NumericalTarget

    table = instance.table.candidates
    table = table.astype({k: str if c.dtype == "category" else float for k, c in table.items()})
    own = {k: each[table[k].unique()] for k, each in (structures or {}).items()}
    space = SearchSpace(SubspaceDiscrete.from_dataframe(table, substances(own) if own else None))
    rows = np.empty(0, int)
    y = np.empty(0)
    np.random.seed(rng.integers(2**31))
    campaign = Campaign(space, NumericalTarget("y"))
    for _ in range(problem.rounds):
        plate = campaign.recommend(problem.batch_size)
        picks = pd.MultiIndex.from_frame(table).get_indexer(
            pd.MultiIndex.from_frame(plate[list(table)])
        )
        rows, y = np.append(rows, picks), np.append(y, instance.measure(picks, rng))
        campaign.add_measurements(plate.assign(y=y[-len(picks) :]))
    return rows, y, campaign.posterior_stats(table, stats=["mean"]).to_numpy()[:, 0]


RIVALS = {
    "random": random_search,
    "thompson": partial(botorch_campaign, thompson),
    "qlognei": partial(botorch_campaign, qlognei),
    "qlognei_stock": partial(botorch_campaign, qlognei_stock),
    "baybe": baybe,
    "baybe_mordred": baybe,
    "extra_trees": extra_trees,
}


def main():
    known = problems.SUITE | problems.DESCRIBED
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with the real tables")
    parser.add_argument("rivals", nargs="+", choices=RIVALS)
    parser.add_argument("--problems", nargs="+", choices=known, default=problems.SUITE)
    parser.add_argument("--seeds", type=int, default=10)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    for seed in range(stored.FIRST_SEED, stored.FIRST_SEED + args.seeds):
        for name in args.problems:
            problem = known[name]
            instance = problem.instance(args.data, seed)
            for rival in stored.missing(name, args.rivals, seed):
                rng = np.random.default_rng([seed, 1])
                torch.manual_seed(seed)
                play = partial(RIVALS[rival], problem, instance, rng)
                if rival == "baybe_mordred":
                    play = partial(play, problems.structures(args.data, problem.source))
                seconds, (rows, y, mean) = timed(play)
                reading = pd.Series(y).groupby(rows).mean().idxmax()
                found = rows, mean.argmax(), rows[mean[rows].argmax()], reading
                stored.add(name, rival, seed, *map(instance.regret, found), seconds)


if __name__ == "__main__":
    main()
