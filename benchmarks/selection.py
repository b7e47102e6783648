"""1,000 picks from 100,000 candidates, against one pass over the factor for each pick."""

import argparse

import gpytorch
import torch
from botorch.models import SingleTaskGP

from botorch_mvr import select_batch

from .harness import header, median_time, row, timed

NOISE = 0.01
CASES = [(6, 0.5), (6, 0.25), (20, 1.5), (20, 0.7), (2, 0.05)]


def prior_model(d, lengthscale):
    kernel = gpytorch.kernels.MaternKernel(2.5).double()
    kernel.lengthscale = torch.tensor(lengthscale, dtype=torch.float64)
    X = torch.empty(0, d, dtype=torch.float64)
    model = SingleTaskGP(X, X[:, :1], covar_module=kernel, outcome_transform=None)
    model.likelihood.noise = torch.tensor(NOISE, dtype=torch.float64)
    return model


def one_pass_per_pick(X, lengthscale, q):
    """Pivoted Cholesky with a preallocated, row-major factor and no work that could be hoisted."""
    X = (X - X.mean(0)) * (5**0.5 / lengthscale)
    norms, factor = X.square().sum(-1), X.new_empty(q, len(X))
    variance, picks = torch.ones_like(norms), []
    for j in range(q):
        pick = int((variance >= variance.max() * (1 - 1e-9)).byte().argmax())
        squared = torch.addmv(norms + norms[pick], X, X[pick], alpha=-2).clamp_min_(0)
        r = squared.sqrt()
        column = squared.div_(3).add_(r).add_(1).mul_(r.neg_().exp_())
        column.addmv_(factor[:j].T, factor[:j, pick].contiguous(), alpha=-1)
        torch.div(column, (variance[pick] + NOISE).sqrt(), out=factor[j])
        variance.addcmul_(factor[j], factor[j], value=-1)
        picks.append(pick)
    return picks


def compare(d, lengthscale, size, q, flops):
    X, model = torch.rand(size, d, dtype=torch.float64), prior_model(d, lengthscale)
    theirs, expected = timed(lambda: one_pass_per_pick(X, lengthscale, q))
    ours, picks = median_time(lambda: select_batch(model, X, q), 5)
    limit = size * q**2 / flops
    row(
        d,
        lengthscale,
        f"{theirs:.1f} s",
        f"{ours:.2f} s",
        f"{theirs / ours:.1f}×",
        f"{ours / limit:.2f}×",
        "yes" if picks.tolist() == expected else "NO",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pool", type=int, default=100_000)
    parser.add_argument("--picks", type=int, default=1000)
    args = parser.parse_args()
    torch.manual_seed(0)
    A = torch.rand(2000, 2000, dtype=torch.float64)
    flops = 2 * len(A) ** 3 / min(timed(lambda: A @ A)[0] for _ in range(8))
    print(f"{torch.get_num_threads()} threads; float64 products reach {flops / 1e9:.0f} GFLOP/s.")
    print(f"The limit, M q² operations at that rate: {args.pool * args.picks**2 / flops:.2f} s.")
    header("d", "Length scale", "One pass", "Ours", "Speed-up", "Time over limit", "Same picks")
    for d, lengthscale in CASES:
        compare(d, lengthscale, args.pool, args.picks, flops)


if __name__ == "__main__":
    main()
