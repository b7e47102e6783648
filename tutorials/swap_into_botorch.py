"""Swap SparseGP and MVR into an ordinary BoTorch loop, to map a simulated noisy function."""

import torch
from botorch.fit import fit_gpytorch_mll
from botorch.test_functions import Hartmann
from gpytorch.mlls import ExactMarginalLogLikelihood

from botorch_mvr import SparseGP, select_batch

torch.manual_seed(0)
objective = Hartmann(dim=3, noise_std=0.1, negate=True)
choices = torch.rand(20_000, 3, dtype=torch.float64)
truth = objective(choices, noise=False)

X = choices[:48]
Y = objective(X).unsqueeze(-1)
for _ in range(4):
    model = SparseGP(X, Y)  # In place of SingleTaskGP(X, Y).
    fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
    error = (model.posterior(choices).mean.squeeze(-1) - truth).abs().max()
    print(f"{len(X)} runs: the largest error anywhere is {error:.2f}")

    batch = choices[select_batch(model, choices, 96)]  # In place of optimize_acqf_discrete.
    X, Y = torch.cat([X, batch]), torch.cat([Y, objective(batch).unsqueeze(-1)])
