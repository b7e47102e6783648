"""Functions of known RKHS norm, and noise that meets stated assumptions."""

import torch

from tests import oracle, zoo

NOISES = {
    "gaussian": (lambda rng, n: 0.1 * rng.standard_normal(n), {"noise_scale": 0.1}),
    "bounded": (lambda rng, n: rng.choice([-0.1, 0.1], n), {"noise_scale": 0.1}),
    "laplace": (lambda rng, n: rng.laplace(0, 0.05, n), {"noise_scale": 0.1, "light_tail": 14.0}),
}


def function(kernel, norm, d=2, seed=0):
    centres, weights = zoo.rand(15, d, seed=seed), zoo.rand(15, seed=seed + 10**6) - 0.5
    weights = weights * norm / (weights @ oracle.dense(kernel, centres) @ weights).sqrt()
    return lambda X: oracle.dense(kernel, X, centres) @ weights


def with_noise(f, draw, rng):
    return lambda X: f(X) + torch.tensor(draw(rng, len(X)))
