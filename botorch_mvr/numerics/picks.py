"""The rule for one pick, and when a shortlist may apply it without looking outside.

The pick is the lowest row whose score is within `TIE`, relatively, of the largest. Scores are
positive; zero marks a row that may not be picked.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Rows = NDArray[np.intp]

TIE = 1e-9


def leader(scores: Floats) -> int:
    """Return the pick."""
    return int((scores >= (1 - TIE) * scores.max()).argmax())


def normalised(weights: Floats, heaviest: float) -> Floats:
    """Return weights of at most 1, of which none is so small that a score underflows."""
    return np.where(weights > 0, np.maximum(weights / heaviest, 1e-150), 0.0)


def kth_largest(scores: Floats, k: int) -> float:
    """Return the k-th largest score, or 0 if there are fewer."""
    return float(np.partition(scores, -k)[-k]) if len(scores) >= k else 0.0


def shortlist(scores: Floats, size: int) -> Rows:
    """Return about ``size`` top rows in ascending order, the pick and the largest among them."""
    cut = kth_largest(scores, size)
    chosen = scores > cut * (1 + TIE)
    if cut > 0:
        tied = np.flatnonzero(~chosen & (scores >= cut * (1 - TIE)))
        chosen[tied[: size - np.count_nonzero(chosen)]] = True
    chosen[[leader(scores), int(scores.argmax())]] = True
    return np.flatnonzero(chosen)


@dataclass(frozen=True)
class Rivals:
    """Upper bounds on the scores outside a shortlist.

    Attributes:
        best: The largest of all.
        earlier: For each member, the largest in a lower row: that one would win a tie.
    """

    best: float
    earlier: Floats

    @classmethod
    def outside(cls, members: Rows, scores: Floats) -> "Rivals":
        """Return the rivals of ``members`` among the other ``scores``."""
        others = scores.copy()
        others[members] = 0
        gaps = np.maximum.reduceat(others, np.concatenate([[0], members]))
        return cls(float(gaps.max()), np.maximum.accumulate(gaps[:-1]))

    def joined(self, members: Rows, beyond: "Rivals") -> "Rivals":
        """Add the rivals of the larger list that these ``members`` were taken from."""
        earlier = np.maximum(self.earlier, beyond.earlier[members])
        return Rivals(max(self.best, beyond.best), earlier)

    def winner(self, scores: Floats) -> int | None:
        """Return the members' leader if it is sure to be the whole pool's pick."""
        threshold = (1 - TIE) * scores.max()
        pick = int((scores >= threshold).argmax())
        sure = scores[pick] >= (1 - TIE) * self.best and self.earlier[pick] < threshold
        return pick if sure else None


def mask_of(rows: Rows, size: int) -> NDArray[np.bool_]:
    """Tell which of so many rows are among these."""
    mask = np.zeros(size, bool)
    mask[rows] = True
    return mask


def firsts(values: Rows) -> Rows:
    """Return the place where each value first appears, in order."""
    return np.sort(np.unique(values, return_index=True)[1])
