"""What is known of a factor's levels, as a few numbers for each."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..numerics.picks import Floats

COMPONENTS = 64
"""The most numbers that describe a level."""

NAMED = 16
"""Up to so many descriptors are kept apart, so that the model can learn which of them matter."""

SAMPLE = 2048
"""The levels that set the ranks and the principal components."""


@dataclass(frozen=True)
class Descriptors:
    """The description of one column of level codes.

    Attributes:
        table: Row i describes the code i; the rows have mean 0 and mean squared length 1. A code
            without a row counts as average.
        sites: If the levels are sequences, each one's ``L x s`` letter codes. Each site is then a
            factor of its own, and ``table`` describes the letters.
    """

    table: NDArray[Any]
    sites: NDArray[np.uint8] | None = None

    @classmethod
    def of(cls, values: Any) -> "Descriptors":
        """Describe levels by ``L x k`` numbers in any units, of which any may be NaN."""
        table = np.array(values.detach().cpu() if hasattr(values, "detach") else values, float)
        if table.ndim != 2 or not table.size:
            raise ValueError(
                f"Descriptors need a row for each level, but have the shape {table.shape}."
            )
        sample = evenly(len(table))
        shares = ranks(table, table[sample])
        shares = shares[:, _distinct(shares[sample])]
        if shares.shape[1] > NAMED:
            shares = Components.of(shares[sample]).scores(shares)
        return cls(standardised(shares))


def evenly(size: int) -> NDArray[np.intp]:
    """Return the rows of a fixed sample."""
    return np.sort(np.random.default_rng(0).permutation(size)[:SAMPLE])


def ranks(values: Floats, among: Floats) -> Floats:
    """Return each value's rank in its column of ``among``, from -½ to ½; 0 if it is not finite.

    Ranks have no units, and one extreme value cannot dwarf the others.
    """
    result = np.zeros(values.shape)
    for column, (own, others) in enumerate(zip(values.T, among.T, strict=True)):
        if len(known := np.sort(others[np.isfinite(others)])):
            below = known.searchsorted(own, "left") + known.searchsorted(own, "right")
            result[:, column] = np.where(np.isfinite(own), below / len(known) / 2 - 0.5, 0.0)
    return result


def _distinct(shares: Floats) -> NDArray[np.intp]:
    """Return the columns that vary, but none that orders the levels as an earlier one does."""
    first = shares[(shares != 0).argmax(0), np.arange(shares.shape[1])]
    columns = np.unique((shares * np.sign(first)).round(9) + 0.0, axis=1, return_index=True)[1]
    return np.sort(columns[first[columns] != 0])


@dataclass(frozen=True)
class Components:
    """The leading principal ``axes`` of some rows, about their ``centre``."""

    centre: Floats
    axes: Floats

    @classmethod
    def of(cls, rows: Floats) -> "Components":
        """Return at most `COMPONENTS` axes, each with its largest entry positive."""
        centred, wide = rows - rows.mean(0), rows.shape[1] > len(rows)
        values, vectors = np.linalg.eigh(centred @ centred.T if wide else centred.T @ centred)
        kept = np.flatnonzero(values > 1e-10 * values[-1].clip(1e-10))[::-1][:COMPONENTS]
        axes = centred.T @ vectors[:, kept] / np.sqrt(values[kept]) if wide else vectors[:, kept]
        return cls(rows.mean(0), axes * np.sign(axes[np.abs(axes).argmax(0), range(len(kept))]))

    def scores(self, rows: Floats) -> Floats:
        """Return the rows' coordinates on the axes."""
        return np.asarray((rows - self.centre) @ self.axes)


def standardised(table: Floats, among: Floats | None = None) -> Floats:
    """Shift and scale rows as gives those ``among`` mean 0 and mean squared length 1."""
    among = table if among is None else among
    return np.asarray((table - among.mean(0)) / (np.sqrt(among.var(0).sum()) or 1.0))
