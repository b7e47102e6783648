"""Dense formulas, written straight from the papers, that the fast paths are tested against."""

import torch


def dense(kernel, A, B=None):
    with torch.no_grad():
        return kernel(A, A if B is None else B).to_dense()


def exact_posterior(kernel, X, y, noise, at):
    K = dense(kernel, X) + torch.diag(noise.expand(len(X)))
    z = torch.linalg.solve(K, dense(kernel, X, at))
    return z.T @ y, dense(kernel, at) - dense(kernel, at, X) @ z


def sparse_posterior(kernel, Z, X, y, noise, at):
    Kzz, Kzx, kz = dense(kernel, Z), dense(kernel, Z, X), dense(kernel, Z, at)
    middle = Kzz + Kzx / noise @ Kzx.T
    mean = kz.T @ torch.linalg.solve(middle, Kzx / noise @ y)
    projected = kz.T @ torch.linalg.solve(Kzz, kz)
    return mean, dense(kernel, at) - projected + kz.T @ torch.linalg.solve(middle, kz)


def nystrom(kernel, Z, X):
    return dense(kernel, X, Z) @ torch.linalg.solve(dense(kernel, Z), dense(kernel, Z, X))


def observe(C, row, noise):
    return C - torch.outer(C[row], C[row]) / (C[row, row] + noise)


def greedy(C, noise, q, weights=None, unique=False):
    """Pick the lowest row within 1e-9 of the largest weight * variance, q times."""
    weights = torch.ones(len(C)).double() if weights is None else weights.clone()
    noise, picks = torch.as_tensor(noise, dtype=C.dtype).expand(len(C)), []
    factor, variance = C.new_zeros(q, len(C)), C.diagonal().clone()
    for j in range(q):
        scores = weights * variance
        row = int((scores >= scores.max() * (1 - 1e-9)).nonzero()[0])
        factor[j] = (C[row] - factor[:j, row] @ factor[:j]) / (variance[row] + noise[row]).sqrt()
        variance -= factor[j] ** 2
        picks.append(row)
        if unique:
            weights[row] = 0
    return picks


def model_moments(model, X, X_pending=None):
    """Return the covariance given pending runs, and the noise, from the model's own posterior."""
    both = X if X_pending is None else torch.cat([X, X_pending])
    with torch.no_grad():
        C = model.posterior(both).distribution.covariance_matrix
        noisy = model.posterior(both, observation_noise=True).distribution.covariance_matrix
    noise = (noisy - C).diagonal()
    for row in range(len(X), len(both)):
        C = observe(C, row, noise[row])
    return C[: len(X), : len(X)], noise[: len(X)]
