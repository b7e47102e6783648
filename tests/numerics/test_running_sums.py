import pytest
import torch

from botorch_mvr.numerics import running_sums
from botorch_mvr.numerics.kernels import Matern
from botorch_mvr.numerics.sparse import Observations, SparsePosterior
from tests import zoo


@pytest.mark.parametrize(("single", "tolerance"), [(0, 1e-9), (1e9, 1e-3)])
def test_the_closed_form_gradient_is_autograds(monkeypatch, single, tolerance):
    monkeypatch.setattr(running_sums, "_SINGLE", single)
    inputs = [
        t.requires_grad_() for t in (zoo.rand(1, 2) + 0.1, zoo.rand(1)[0] + 1, zoo.rand(9, 2))
    ]
    data = Observations(zoo.rand(60, 2, seed=1), zoo.rand(60, seed=2), zoo.rand(60, seed=3) + 0.1)
    kernel = Matern(1.5, *inputs[:2])
    prior, features = SparsePosterior.prior(kernel, kernel.embed(inputs[2])), kernel.embed(data.X)
    phi, whole = prior.basis(features), prior.given(data)
    mean = torch.linalg.solve(whole.A + torch.eye(9), whole.b).detach()
    expected = (data.y - phi @ mean).square() + kernel.diagonal(features) - phi.square().sum(-1)
    misfit, through_kernel = running_sums.RunningSums(1, 1).step(prior, data)
    losses = (misfit / data.noise).mean() / 2 + through_kernel, (expected / data.noise).mean() / 2
    gradients = [torch.autograd.grad(loss, inputs, retain_graph=True) for loss in losses]
    torch.testing.assert_close(misfit, expected, atol=tolerance, rtol=tolerance)
    torch.testing.assert_close(*gradients, atol=tolerance, rtol=tolerance)
