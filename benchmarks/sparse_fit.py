"""How long the peers take to reach SparseGP's held-out accuracy, at 512 inducing points.

All models get the same kernel and data, in float64, and learn their inducing points. A
peer's clock stops while it is scored.
"""

import argparse
import time
from pathlib import Path

import gpytorch
import pandas as pd
import torch
from botorch.fit import fit_gpytorch_mll
from botorch.models import SingleTaskGP, SingleTaskVariationalGP
from botorch.models.utils.gpytorch_modules import (
    get_covar_module_with_dim_scaled_prior,
)

from botorch_mvr import SparseGP

from .harness import header, row, timed

M, TRAINING_ROWS, HELD_OUT = 512, 40_000, 4000
KERNELS = {
    "default": get_covar_module_with_dim_scaled_prior,
    "matern32": lambda d: gpytorch.kernels.ScaleKernel(
        gpytorch.kernels.MaternKernel(1.5, ard_num_dims=d)
    ),
}


def split(folder, name, seed):
    table = (
        pd.read_csv(folder / f"{name}.csv.gz").drop_duplicates().sample(frac=1, random_state=seed)
    )
    X = torch.tensor(pd.get_dummies(table.iloc[:, :-1]).to_numpy(float))
    Y = torch.tensor(table.iloc[:, -1:].to_numpy())
    train, test = slice(TRAINING_ROWS), slice(TRAINING_ROWS, TRAINING_ROWS + HELD_OUT)
    low, high = X[train].aminmax(dim=0)
    X, Y = (X - low) / (high - low), (Y - Y[train].mean()) / Y[train].std()
    return X[train], Y[train], X[test], Y[test]


@torch.no_grad()
def score(model, X, Y):
    posterior = model.posterior(X, observation_noise=True)
    density = torch.distributions.Normal(posterior.mean, posterior.variance.sqrt()).log_prob(Y)
    return (posterior.mean - Y).square().mean().sqrt().item(), density.mean().item()


def ours(X, Y, kernel):
    model = SparseGP(X, Y, covar_module=KERNELS[kernel](X.shape[1]), inducing_points=M)
    fit_gpytorch_mll(gpytorch.ExactMarginalLogLikelihood(model.likelihood, model))
    model.posterior(X[:1])  # The pass over all rows is part of the fit.
    return model


def plain_noise():
    """BoTorch's default starts near zero, where the first huge gradients stall Adam."""
    return gpytorch.likelihoods.GaussianLikelihood().double()


def variational(X, Y, kernel):
    # The default allocator would build an n x n matrix.
    model = SingleTaskVariationalGP(
        X, Y, plain_noise(), covar_module=kernel, inducing_points=X[:M].clone()
    )
    mll = gpytorch.mlls.VariationalELBO(model.likelihood, model.model, len(X))

    def loss():
        rows = torch.randint(len(X), (1024,))
        return -mll(model(X[rows]), Y[rows, 0])

    return model, loss


def inducing_point_kernel(X, Y, kernel):
    likelihood = plain_noise()
    sparse = gpytorch.kernels.InducingPointKernel(kernel, X[:M].clone(), likelihood)
    model = SingleTaskGP(X, Y, likelihood=likelihood, covar_module=sparse, outcome_transform=None)
    mll = gpytorch.ExactMarginalLogLikelihood(likelihood, model)

    def loss():
        # BoTorch turns this off, and the low-rank covariance would then be made dense.
        with gpytorch.settings.fast_computations(log_prob=True):
            return -mll(model(X), Y[:, 0])

    return model, loss


def train(peer, rate, data, kernel, seconds, target):
    """Return when the peer first matched both target scores, or None, and its best scores."""
    torch.manual_seed(0)
    X, Y, *test = data
    spent, (model, loss) = timed(lambda: peer(X, Y, KERNELS[kernel](X.shape[1])))
    points = [p for name, p in model.named_parameters() if "inducing_points" in name]
    others = [p for name, p in model.named_parameters() if "inducing_points" not in name]
    groups = [{"params": others, "lr": rate[0]}, {"params": points, "lr": rate[1]}]
    optimiser, scores = torch.optim.Adam(groups), []
    together = gpytorch.Module()  # The variational model is not one itself.
    together.model = model
    while spent < seconds:
        model.train()
        start = time.perf_counter()
        while time.perf_counter() - start < seconds / 24:
            optimiser.zero_grad()
            loss().backward()
            optimiser.step()
            for _, value, constraint in together.named_parameters_and_constraints():
                if constraint is not None and not constraint.enforced:
                    value.data.clamp_(min=constraint.lower_bound)
        spent += time.perf_counter() - start
        scores.append(score(model, *test))
        if scores[-1][0] <= target[0] and scores[-1][1] >= target[1]:
            return spent, *scores[-1]
    return None, min(s[0] for s in scores), max(s[1] for s in scores)


def compare(data, kernel, multiple, rates):
    ours(data[0][:50], data[1][:50], kernel)  # The first fit imports the optimisers for everyone.
    torch.optim.Adam([torch.zeros(1)])
    seconds, model = timed(lambda: ours(*data[:2], kernel))
    target = score(model, *data[2:])
    header("Model", "Adam's rates", "Time to our scores", "RMSE", "Log-likelihood")
    row("`SparseGP`", "", f"{seconds:.1f} s", *(f"{value:.3f}" for value in target))
    for peer, tried in rates.items():
        for rate in tried:
            reached, *scores = train(peer, rate, data, kernel, multiple * seconds, target)
            took = f"not in {multiple * seconds:.0f} s" if reached is None else f"{reached:.0f} s"
            row(peer.__name__, rate, took, *(f"{value:.3f}" for value in scores))


def main():
    def pair(text):
        return tuple(map(float, text.split(",")))

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with the real tables")
    parser.add_argument("table", choices=["protein_casp", "gb1"])
    parser.add_argument("--kernel", choices=KERNELS, default="matern32")
    parser.add_argument("--multiple", type=float, default=10, help="a peer's time, in ours")
    parser.add_argument("--splits", type=int, nargs="+", default=[0])
    rates = {"type": pair, "nargs": "*", "default": [], "metavar": "RATE,POINT_RATE"}
    parser.add_argument("--variational", **rates)
    parser.add_argument("--inducing-point-kernel", **rates)
    args = parser.parse_args()
    peers = {variational: args.variational, inducing_point_kernel: args.inducing_point_kernel}
    for seed in args.splits:
        compare(split(args.data, args.table, seed), args.kernel, args.multiple, peers)


if __name__ == "__main__":
    main()
