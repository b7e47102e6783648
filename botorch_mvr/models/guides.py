"""Related campaigns as features: each one's estimate at every point, on a unit scale.

The kernel takes them as `Hints`, with weights of either sign, so a campaign that is unrelated or
inverted misleads nothing but a part of the first plate.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import torch
from scipy import special
from torch import Tensor

from ..numerics.picks import Floats
from ..runs.outcome import Outcome
from ..runs.readings import Readings
from ..runs.related import Related
from ..space.descriptors import ranks
from ..space.index import first_copies
from .surrogate import KernelSurrogate, Surrogate

if TYPE_CHECKING:
    from .modeller import Modeller

_FITTED = 256  # Candidates that set each campaign's hyperparameters.
_KEPT = 1024  # Of a larger campaign, the best half of this and as many others are used.
_CONSENSUS = 1.3  # Its standard deviation, where all campaigns agree.
_NUDGE = 0.1


@dataclass(frozen=True)
class Guides:
    """A surrogate for each of g pairs of a related campaign and an outcome. Larger is better.

    Attributes:
        modeller: What they were fitted by, which knows of no related campaign.
        names: The name of each one's campaign, and ``outcomes`` that of its outcome.
        typical: Their estimates at some candidates.
    """

    modeller: "Modeller"
    surrogates: list[KernelSurrogate]
    names: list[str]
    outcomes: list[object]
    typical: Tensor

    @classmethod
    def of(
        cls,
        related: Sequence[Related],
        outcomes: Sequence[Outcome],
        modeller: "Modeller",
        sample: Floats,
    ) -> "Guides":
        """Fit each campaign by itself; ``sample`` are some candidates."""
        pairs = [(each, j) for each in related for j in each.informative]
        surrogates = [
            _fitted(each.X, each.Y[:, j] * outcomes[j].sign, modeller) for each, j in pairs
        ]
        names, of = [each.name for each, _ in pairs], [outcomes[j].name for _, j in pairs]
        return cls(modeller, surrogates, names, of, _means(surrogates, modeller.features(sample)))

    def __call__(self, X: Floats) -> Tensor:
        """Return the ``n x g`` estimates, less their means over the candidates."""
        return _means(self.surrogates, self.modeller.features(X)) - self.typical.mean(0)

    def _own(self, outcome: Outcome | None) -> list[int]:
        return [i for i, name in enumerate(self.outcomes) if outcome and name == outcome.name]

    def mixing(self, outcome: Outcome | None) -> Tensor | None:
        """Return `Hints.mixing` for an outcome. The less they agree, the flatter the consensus."""
        if not (own := self._own(outcome)):
            return None
        spread = self.typical[:, own].var(0, correction=0).sum().sqrt().clamp_min(0.05)
        each = torch.eye(len(self.names)).to(spread)[:, own] / spread
        return torch.cat([each.sum(1, keepdim=True) * _CONSENSUS / len(own) ** 0.5, each], 1)

    def consensus(self, at: Tensor, outcomes: Sequence[Outcome]) -> Floats | None:
        """Return how good the campaigns make points with these features look, on a unit scale."""
        sided = (each for each in outcomes if each.near is None and each.matters)
        parts = [mixing[:, 0] for mixing in map(self.mixing, sided) if mixing is not None]
        if not parts:
            return None
        estimates = at[:, self.modeller.numeric :][:, : len(self.names)]
        return (estimates @ torch.stack(parts).sum(0) / len(parts) ** 0.5).cpu().numpy()

    def weights(self, surrogate: Surrogate, at: Tensor, outcome: Outcome) -> dict[str, float]:
        """Return the mean slope of the estimates at these points by each campaign's, in sds."""
        before, result = surrogate.predict(at)[0], {}
        for place in self._own(outcome):
            moved = at.clone()
            moved[:, self.modeller.numeric + place] += _NUDGE * self.typical[:, place].std(
                correction=0
            )
            result[self.names[place]] = float(
                np.mean(surrogate.predict(moved)[0] - before) / _NUDGE
            )
        return result


def _fitted(X: Floats, y: Floats, modeller: "Modeller") -> KernelSurrogate:
    X, y = X[~np.isnan(y)], y[~np.isnan(y)]
    # Normal scores: no scale, offset or slip of the other campaign matters.
    z = special.ndtri(ranks(y[:, None], y[:, None])[:, 0] + 0.5)
    z = (z - z.mean()) / z.std()
    readings = Readings.merge(first_copies(X), z)
    best, rest = np.split(np.argsort(-readings.mean, kind="stable"), [_KEPT // 2])
    kept = np.append(best, np.random.default_rng(0).permutation(rest)[: _KEPT // 2])
    return modeller.regress(modeller.features(X), readings[np.sort(kept)], _FITTED)


def _means(surrogates: Sequence[KernelSurrogate], at: Tensor) -> Tensor:
    return torch.stack([surrogate.mean(at) for surrogate in surrogates], 1)
