"""The kernel between many points and a few anchors, a strip of rows at a time.

In a factorial pool each column takes few values. The default kernel's squared distance and its
effects are both sums over columns, so each is then a sum of rows from one small table.
"""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from .additive import WithEffects
from .kernels import Kernel
from .linalg import chunks

_FEWEST_ROWS = 4096
_GLANCE = 256  # Rows that show whether a column has many values.


def strips(
    kernel: Kernel, X: Tensor, anchors: Tensor, dtype: torch.dtype = torch.float64
) -> Iterator[tuple[Tensor, Tensor]]:
    """Yield k(x, anchors) and k(x, x) for rows of X. The default kernel can work in float32."""
    if dtype == torch.float64 or not isinstance(kernel, WithEffects):
        for chunk in chunks(len(X), max(len(anchors), getattr(kernel, "width", 0))):
            features = kernel.embed(X[chunk])
            yield kernel.cross(features, anchors, dtype), kernel.diagonal(features)
    elif kernel.separable and (values := _values(X, anchors[:, -1])) is not None:
        yield from _tabulated(kernel, *values, anchors)
    else:
        theirs = tuple(part.float().contiguous() for part in kernel.parts(anchors))
        for chunk in chunks(len(X), max(len(anchors) // 2, kernel.width)):
            parts = kernel.embed_parts(X[chunk], dtype)
            K = kernel.combined(*kernel.sums(parts, theirs, dtype))
            yield K, kernel.prior_variance(parts[0])


def _values(X: Tensor, names: Tensor) -> tuple[Tensor, Tensor] | None:
    """Return the first row with each value of each column in turn, and where X's values are.

    The last column names the candidate, and only the anchors' ``names`` need telling apart.
    Returns None if the values are many.
    """
    if len(X) < _FEWEST_ROWS or any(len(c.unique()) > _GLANCE // 2 for c in X[:_GLANCE, :-1].T):
        return None
    own = X[:, -1].where(torch.isin(X[:, -1], names), -1.0)
    probes, places, start = [], [], 0
    for j, column in enumerate([*X[:, :-1].T, own]):
        values, place = column.unique(return_inverse=True)
        probes.append(X[:1].repeat(len(values), 1))
        probes[-1][:, j] = values
        places.append(start + place)
        start += len(values)
    return (torch.cat(probes), torch.stack(places, 1)) if start < len(X) // 4 else None


def _tabulated(
    kernel: WithEffects, probes: Tensor, places: Tensor, anchors: Tensor
) -> Iterator[tuple[Tensor, Tensor]]:
    features, columns = kernel.embed(probes), places.shape[1]
    sums = (
        *kernel.sums(kernel.parts(features), kernel.parts(anchors)),
        kernel.diagonal(features)[:, None],
    )
    # A probe has all but one column of the first point, which must be counted only once.
    tables = [(part - part[places[0, 0]] * (1 - 1 / columns)).float() for part in sums]
    for chunk in chunks(len(places), len(anchors) // 2):
        squared, effects, prior = (embedding_bag(places[chunk], t, mode="sum") for t in tables)
        yield kernel.combined(squared, effects), prior[:, 0]
