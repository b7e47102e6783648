"""Run BoTorch's rules for several outcomes on stock models, and store each campaign.

Their utilities are computed on shared sample paths, and hypervolumes as a mean over 128 directions,
since BoTorch's own optimiser takes minutes a round. Rivals
are told the reference point of the score, and which tables have no noise.
"""

import argparse
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import torch
from botorch.sampling.pathwise import draw_matheron_paths
from botorch.utils.multi_objective import is_non_dominated
from botorch.utils.safe_math import fatplus
from botorch.utils.sampling import sample_hypersphere, sample_simplex

from .campaigns import measure
from .rivals import fitted, sample_paths, unit_cube
from .several_problems import SUITE

FILE = Path(__file__).with_name("several_rivals.jsonl")
SAMPLES, DIRECTIONS, SHORTLIST = 128, 128, 400


def draws(models, X, count, stock=False):
    """Return ``count x M x t`` sample paths."""
    paths = [
        draw_matheron_paths(m, torch.Size([count])) if stock else sample_paths(m, count)
        for m in models
    ]
    return torch.stack(
        [torch.cat([f(part) for part in X.split(2048)], -1) for f in paths], -1
    ).float()


def volumes(gains, towards):
    """Return each point's reach along each direction, to the power of the number of goals."""
    reach = gains[..., :1] / towards[:, 0]
    for j in range(1, towards.shape[1]):
        reach = reach.minimum(gains[..., j, None] / towards[:, j])
    return fatplus(reach, tau=1e-4) ** towards.shape[1]


def scaled(F, rows, truth):
    """Return draws as gains on the reference point, and directions for their hypervolume."""
    gains = F - torch.tensor(truth.reference).float()
    gains /= (gains[:, rows].mean(0).amax(0)).maximum(0.1 * gains.std((0, 1)))
    return gains, sample_hypersphere(F.shape[-1], DIRECTIONS, qmc=True).abs().float().clamp_min(
        1e-3
    )


def greedy_improvement(worth, rows, q, unique, screen=None):
    """Return sequential picks by expected improvement in ``worth(rows)``, samples x rows x K."""
    level = torch.stack([worth(part).amax(1) for part in torch.tensor(rows).split(64)]).amax(0)
    screen[rows] -= 1e9 * unique
    few = screen.topk(min(SHORTLIST, len(screen) - len(rows) * unique)).indices
    values, picks = worth(few), []
    for _ in range(q):
        scores = (values - level[:, None]).clamp_min_(0).sum((0, 2)) + 1e-9 * screen[few]
        scores[picks] = -torch.inf
        picks.append(int(scores.argmax()))
        level = level.maximum(values[:, picks[-1]])
    return few[picks].numpy()


def closeness(values, level):
    """Return expected improvement, with a tail that orders the candidates which have none."""
    return fatplus(values - level, tau=1e-3).sum(0)


def nehvi(models, X, rows, q, unique, truth):
    gains, towards = scaled(draws(models, X, SAMPLES), rows, truth)
    level = volumes(gains[:, rows], towards[:16]).amax(1, keepdim=True)
    screen = torch.cat(
        [closeness(volumes(g, towards[:16]), level).sum(-1) for g in gains.split(512, 1)]
    )
    return greedy_improvement(lambda r: volumes(gains[:, r], towards), rows, q, unique, screen)


def nparego(models, X, rows, q, unique, truth):
    F = draws(models, X, SAMPLES)
    low, high = F[:, rows].mean(0).aminmax(dim=0)
    F, taken = (F - high) / (high - low).clamp_min(1e-9), list(rows)
    for weights in sample_simplex(F.shape[-1], q).float():
        values = (F * weights).amin(-1) + 0.05 * F @ weights
        scores = closeness(values, values[:, taken].amax(1, keepdim=True))
        scores[taken[0 if unique else len(rows) :]] = -1
        taken.append(int(scores.argmax()))
    return np.array(taken[len(rows) :])


def thompson(models, X, rows, q, unique, truth, stock=False):
    (gains, towards), taken = scaled(draws(models, X, q, stock), rows, truth), list(rows)
    for draw in gains:
        hopeful = draw.clone()
        hopeful[taken[0 if unique else len(rows) :]] = -1e3
        few = volumes(hopeful, towards[:16]).topk(16, 0).indices.unique()
        apart = volumes(hopeful[few], towards) - volumes(draw[taken], towards).amax(0)
        taken.append(int(few[fatplus(apart, tau=1e-4).sum(-1).argmax()]))
    return np.array(taken[len(rows) :])


def constrained_nei(models, X, rows, q, unique, truth):
    F = draws(models, X, 4 * SAMPLES)
    F = (F - F.new_tensor([F[..., 0].min(), truth.aims.limited[0].at_least])) / F.std((0, 1))
    worth = F[..., 0] * (F[..., 1] > 0)
    chance = (F[..., 1] > 0).float().mean(0) + 1e-3 * F[..., 1].mean(0).sigmoid()
    screen = closeness(worth, worth[:, rows].amax(1, keepdim=True)) * chance.sqrt()
    return greedy_improvement(lambda r: worth[:, r, None], rows, q, unique, screen)


def recommended(truth, rows, values):
    """Return the rows that pass and that no other beats, going by these values."""
    passing = truth.passes(values)
    return rows[passing][is_non_dominated(torch.tensor(truth.utilities(values[passing]))).numpy()]


@torch.no_grad()
def played(rule, problem, instance, seed):
    """Return the share that is missed, going by the final posterior means and by the readings."""
    warnings.simplefilter("ignore")
    torch.manual_seed(seed)
    rng, q, X = np.random.default_rng([seed, 1]), problem.batch_size, unit_cube(instance)
    rows, truth = rng.choice(len(X), q, replace=False), instance.truth
    Y = instance.measure(rows, rng)
    for _ in range(problem.rounds - 1):
        models = [torch.enable_grad()(fitted)(X[rows], y) for y in Y.T]
        picks = rule(models, X, rows, q, not problem.noise, truth)
        rows, Y = np.append(rows, picks), np.vstack([Y, instance.measure(picks, rng)])
    answers = {"reading": Y}
    if problem.noise:
        models = [torch.enable_grad()(fitted)(X[rows], y) for y in Y.T]
        answers["mean"] = torch.cat([model.posterior(X[rows]).mean for model in models], 1).numpy()
    return [
        {
            name: round(1 - truth.share(recommended(truth, rows, v)), 5)
            for name, v in answers.items()
        }
    ]


RIVALS = {
    "front": {"qLogNEHVI": nehvi, "qLogNParEGO": nparego, "Thompson": thompson},
    "limit": {"qLogNEI": constrained_nei},
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with the real tables")
    parser.add_argument("--seeds", type=int, default=4)
    args = parser.parse_args()
    jobs = [
        (name, problem, label, partial(played, rule), args.seeds)
        for name, problem in SUITE.items()
        for label, rule in RIVALS.get(problem.task, {}).items()
    ]
    measure(args.data, FILE, jobs)


if __name__ == "__main__":
    main()
