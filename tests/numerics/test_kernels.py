import math

import pytest
import torch

from botorch_mvr.models.kernels import as_kernel
from botorch_mvr.numerics.additive import WithEffects
from botorch_mvr.numerics.kernels import Matern, stretch
from botorch_mvr.numerics.linalg import inner_products
from botorch_mvr.numerics.marginal_likelihood import log_marginal_likelihood
from tests import oracle, zoo

NUS = [0.5, 1.5, 2.5, None]


@pytest.mark.parametrize("nu", NUS)
@pytest.mark.parametrize("offset", [0.0, 1e6])
def test_fused_kernel_equals_gpytorch(nu, offset):
    module = zoo.matern([0.2, 0.5, 3.0], nu, 2.5, ard_num_dims=3)
    A, B = zoo.rand(300, 3) + offset, zoo.rand(7, 3, seed=1) + offset
    with torch.no_grad():
        kernel = as_kernel(module)
        K = kernel.cross(kernel.embed(A), kernel.embed(B))
    assert isinstance(kernel, Matern)
    torch.testing.assert_close(K, oracle.dense(module, A - offset, B - offset), atol=1e-11, rtol=0)


@pytest.mark.parametrize("nu", NUS)
def test_a_point_has_the_prior_variance_with_itself(nu):
    with torch.no_grad():
        kernel = as_kernel(zoo.matern(0.1, nu, 3.0))
        features = kernel.embed(zoo.rand(200, 6))
        diagonal = kernel.cross(features, features).diagonal()
    torch.testing.assert_close(diagonal, kernel.diagonal(features), atol=1e-11, rtol=0)


@pytest.mark.parametrize("nu", [0.5, 1.5, 2.5, math.inf])
def test_gradients_match_finite_differences(nu):
    def values(A, lengthscale, scale):
        kernel = Matern(nu, lengthscale, scale)
        return kernel.cross(kernel.embed(A), kernel.embed(zoo.rand(4, 2, seed=1)))

    inputs = zoo.rand(3, 2), zoo.rand(1, 2) + 0.3, torch.tensor(1.7).double()
    assert torch.autograd.gradcheck(values, [x.requires_grad_() for x in inputs])


def test_level_codes_equal_one_hot_columns():
    codes = torch.randint(5, (30, 1))
    X = torch.cat([zoo.rand(30, 1), codes], -1)
    joint, step = Matern(2.5, X.new_tensor([[0.3]]), X.new_ones(())), (stretch(2.5) / 0.8) ** 2
    kernel = WithEffects(joint, X.new_tensor([step]), X.new_zeros(1, 1), X.new_zeros(1))
    one_hot = torch.cat([X[:, :1], torch.eye(5).double()[codes[:, 0]] / 2**0.5], -1)
    expected = oracle.dense(zoo.matern([0.3] + [0.8] * 5, ard_num_dims=6), one_hot)
    torch.testing.assert_close(kernel.cross(kernel.embed(X), kernel.embed(X)), expected)


def test_evidence_and_its_gradient_equal_the_gaussian_density():
    root, y = zoo.rand(6, 6).requires_grad_(), zoo.rand(6).requires_grad_()
    K = root @ root.T + torch.eye(6)
    ours = log_marginal_likelihood(K, y)
    theirs = torch.distributions.MultivariateNormal(torch.zeros(6).double(), K).log_prob(y)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(
        torch.autograd.grad(ours, (root, y), retain_graph=True),
        torch.autograd.grad(theirs, (root, y)),
    )


def test_products_are_the_same_when_rows_are_shared_among_threads(monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 4)
    A, B = torch.rand(512, 5).double(), torch.rand(7, 5).double()
    torch.testing.assert_close(inner_products(A, B), A @ B.T)
