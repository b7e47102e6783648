"""The posterior at every candidate, kept beside the pool's slices. Larger values are better."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ...numerics.picks import Floats, Rows
from ...numerics.shards import Slice
from ...numerics.streamed import Matrix
from ...pools.held import Held, Here
from .success import Success
from .surrogate import Surrogate

_OPTIMISM, _LAST_OPTIMISM = 2.0, 1.5  # What the last round finds, no later one can confirm.
_LEAST_GAP = 0.05  # In standard deviations. With top_k, a mean can be above the level.

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Field:
    """Some points as the kernel knows them, and the posterior at each on the warped scale.

    Attributes:
        open: Which of them may be run and recommended.
        viable: Which of those are about as likely to succeed as most are.
        success: The chance that a run there gives a value.
    """

    at: Matrix
    open: Mask
    viable: Mask
    mean: Floats
    variance: Floats
    success: Floats

    @classmethod
    def of(cls, surrogate: Surrogate, success: Success, at: Matrix, closed: Rows) -> "Field":
        """Return the field at points of which some are closed."""
        is_open, chance = np.ones(len(at), bool), success(at)
        is_open[closed] = False
        return cls(at, is_open, is_open & (chance >= success.usual), *surrogate.predict(at), chance)

    def __add__(self, other: "Field") -> "Field":
        """Return these points and then the others."""
        parts: list[Any] = [
            np.concatenate(pair) if isinstance(pair[0], np.ndarray) else torch.cat(pair)
            for pair in zip(vars(self).values(), vars(other).values(), strict=True)
        ]
        return Field(*parts)

    def reach(self, sds: float, viable: bool = False) -> Floats:
        """Return the mean plus some standard deviations; -inf where not open, or not viable."""
        reach = self.mean + sds * np.sqrt(self.variance)
        return np.where(self.viable if viable else self.open, reach, -np.inf)

    def weights(self, level: "Level") -> Floats:
        """Return 1 / gap², the gap being how far each mean is below the level."""
        least = np.where(self.viable, _LEAST_GAP, level.optimism) * np.sqrt(self.variance)
        gap = np.maximum(level.height - self.mean, least)
        return np.where(self.open, np.square(self.success**2 / gap), 0.0)


@dataclass(frozen=True)
class Level:
    """An optimistic best: some standard deviations above a mean."""

    height: float
    optimism: float


@dataclass(frozen=True)
class Survey:
    """The fields of all slices. Its answers are small, or at most a bit for each candidate."""

    fields: Held[Field]
    spans: list[slice]

    @classmethod
    def of_one(cls, field: Field) -> "Survey":
        """Return the survey of a single field."""
        return cls(Here([field]), [slice(0, len(field.at))])

    def leading(self, k: int, sds: float = 0.0, viable: bool = False) -> tuple[Rows, Floats]:
        """Return up to k rows of the highest `Field.reach`, and that, in descending order."""
        firsts = [span.start for span in self.spans]
        found = self.fields.each(partial(_leading, k, sds, viable), firsts)
        rows, reach = map(np.concatenate, zip(*found, strict=True))
        order = np.lexsort([rows, -reach])[:k]
        return rows[order], reach[order]

    def level(self, later: int, top_k: int) -> Level:
        """Return the level for a round that has ``later`` ones after it."""
        optimism = _OPTIMISM if later else _LAST_OPTIMISM
        return Level(float(self.leading(top_k, optimism, viable=True)[1][-1]), optimism)

    def reaching(self, floor: float, sds: float) -> Rows:
        """Return the open rows whose reach is at least ``floor``."""
        masks = self.fields.each(lambda f: np.packbits(f.open & (f.reach(sds) >= floor)))
        return np.concatenate(
            [
                span.start + np.flatnonzero(np.unpackbits(mask))
                for mask, span in zip(masks, self.spans, strict=True)
            ]
        )

    def moments(self, rows: Rows) -> tuple[Floats, Floats]:
        """Return the mean and variance at some rows."""
        places = [np.flatnonzero((rows >= s.start) & (rows < s.stop)) for s in self.spans]
        own = [rows[place] - span.start for place, span in zip(places, self.spans, strict=True)]
        found = self.fields.each(lambda f, at: (f.mean[at], f.variance[at]), own)
        mean, variance = np.empty((2, len(rows)))
        for place, moments in zip(places, found, strict=True):
            mean[place], variance[place] = moments
        return mean, variance

    def slices(self, level: Level, allowed: Floats, with_variance: bool) -> Held[Slice]:
        """Return the slices to select from; ``allowed`` is a factor on the first rows' weights."""
        odd = [np.flatnonzero(allowed[span] != 1) for span in self.spans]
        factors = [allowed[span][rows] for span, rows in zip(self.spans, odd, strict=True)]

        def weighed(field: Field, first: int, rows: Rows, factors: Floats) -> Slice:
            weights = field.weights(level)
            weights[rows] *= factors
            return Slice(field.at, first, weights, field.variance if with_variance else None)

        return self.fields.derive(weighed, [span.start for span in self.spans], odd, factors)


def _leading(k: int, sds: float, viable: bool, field: Field, first: int) -> tuple[Rows, Floats]:
    reach = field.reach(sds, viable)
    cut = np.partition(reach, -k)[-k] if len(reach) > k else -np.inf
    above, tied = np.flatnonzero(reach > cut), np.flatnonzero((reach == cut) & (cut > -np.inf))
    rows = np.append(above, tied[: k - len(above)])
    return first + rows, reach[rows]
