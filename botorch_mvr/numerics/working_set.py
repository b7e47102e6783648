"""Exact greedy picks among the best few thousand candidates, a block at a time."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from .kernels import Kernel
from .linalg import cholesky, plus_diagonal, squared_norms, whiten
from .picks import Floats, Rivals, Rows, shortlist

ROOM = 384
"""Picks that one working set can take."""

_DENSE = 256


def scores_of(weights: Floats, variance: Floats) -> Floats:
    """Return weight * variance, positive wherever the weight is, whatever rounding did."""
    return weights * np.maximum(variance, 1e-150)


@dataclass
class WorkingSet:
    """Candidates with covariance kernel(a, b) - factor[a] · signs · factor[b].

    Attributes:
        factor: ``size x (rank + ROOM)``. Each pick fills one more column.
        signs: One for each column of ``factor`` in use at the start.
        spent: A member whose variance falls to this is picked no more.
    """

    kernel: Kernel
    features: Tensor
    factor: Tensor
    signs: Tensor
    noise: Tensor
    variance: Floats
    spent: float = -math.inf

    def take(self, q: int, weights: Floats, rivals: Rivals, unique: bool) -> list[int]:
        """Pick up to q members, for as long as no rival could be the pick.

        Updates ``variance``, and with ``unique`` sets the picks' ``weights`` to zero.
        """
        picks: list[int] = []
        q = min(q, ROOM)
        start = len(self.signs)
        self.signs = torch.cat([self.signs, self.signs.new_ones(q)])
        noise = self.noise.cpu().numpy()
        while len(picks) < q:
            weights[self.variance <= self.spent] = 0
            scores = scores_of(weights, self.variance)
            if rivals.winner(scores) is None:
                break
            rank = start + len(picks)
            few = shortlist(scores, _DENSE)
            features, factor = self.features[few], self.factor[few, :rank]
            signed = factor * self.signs[:rank]
            joint = self.kernel.cross(features, features).addmm_(signed, factor.T, alpha=-1)
            block = _dense_greedy(
                joint.cpu().numpy(),
                self.variance[few],
                noise[few],
                weights[few],
                Rivals.outside(few, scores).joined(few, rivals),
                q - len(picks),
                unique,
                self.spent,
            )
            self._observe(few[block], signed[block], rank)
            if unique:
                weights[few[block]] = 0
            picks += few[block].tolist()
        return picks

    def _observe(self, block: Rows, signed: Tensor, rank: int) -> None:
        cross = self.kernel.cross(self.features, self.features[block])
        cross.addmm_(self.factor[:, :rank], signed.T, alpha=-1)
        root = cholesky(plus_diagonal(cross[block], self.noise[block]), cancelled=True)
        columns = whiten(cross, root)
        self.factor[:, rank : rank + len(block)] = columns
        self.variance -= squared_norms(columns).cpu().numpy()


def _dense_greedy(
    joint: Floats,
    variance: Floats,
    noise: Floats,
    weights: Floats,
    rivals: Rivals,
    q: int,
    unique: bool,
    spent: float,
) -> Rows:
    """Run the greedy loop itself: a Cholesky factorisation pivoted on weight * variance."""
    columns = np.empty((q, len(joint)))
    picks: list[int] = []
    for j in range(q):
        pick = rivals.winner(scores_of(weights, variance))
        if pick is None:
            break
        column = joint[pick] - columns[:j, pick] @ columns[:j]
        columns[j] = column / (max(variance[pick], 0.0) + noise[pick]) ** 0.5
        variance -= columns[j] ** 2
        if spent >= 0:
            weights[variance <= spent] = 0
        if unique:
            weights[pick] = 0
        picks.append(pick)
    return np.array(picks)
