"""Points that become tensors only a few rows at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from ..pools import sources
from ..pools.sharded import Here, Sharded
from ..pools.sources import Array, Source
from .picks import Rows

_KEPT_ENTRIES = 2**24

Convert = Callable[[Array, Rows], Tensor]
"""Makes a tensor of some stored points, given their row numbers."""


@dataclass(frozen=True)
class Streamed:
    """A source that is indexed like a tensor; ``first`` is the number of its first row."""

    source: Source
    convert: Convert
    first: int = 0

    @property
    def shape(self) -> tuple[int, int]:
        """The number of points, and of their stored columns."""
        return self.source.shape

    def __len__(self) -> int:
        """Return the number of points."""
        return len(self.source)

    def __getitem__(self, rows: slice | Rows) -> Tensor:
        """Return some points."""
        rows = np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else rows
        return self.convert(self.source.read(rows), self.first + rows)


Matrix = Tensor | Streamed


def moved_to(device: torch.device) -> Convert:
    """Return the conversion that keeps points as they are stored."""
    return lambda points, _: torch.from_numpy(points).to(device)


def matrix_of(source: Source, convert: Convert) -> Matrix:
    """Return the points as one tensor if that is small and no workers keep them."""
    X = Streamed(source, convert)
    small = len(X) <= sources.SLICE and len(X) * X.shape[1] <= _KEPT_ENTRIES
    return X[:] if small and not source.crew else X


def is_whole(X: Matrix) -> bool:
    """Tell whether the points are a single slice in this process."""
    return len(spans_of(X)) == 1 and (isinstance(X, Tensor) or not X.source.crew)


def spans_of(X: Matrix) -> list[slice]:
    """Return the rows of each slice."""
    return sources.spans(len(X)) if isinstance(X, Tensor) else X.source.spans


def slices_of(X: Matrix) -> Sharded[Matrix]:
    """Return the slices, where they are worked on."""
    if isinstance(X, Tensor):
        return Here([X[span] for span in spans_of(X)])
    firsts = [span.start for span in spans_of(X)]
    return X.source.slices.derive(partial(_slice, X.convert), firsts)


def _slice(convert: Convert, source: Source, first: int) -> Matrix:
    return Streamed(source, convert, first)


def some_of(X: Matrix, rows: Rows) -> Matrix:
    """Return some points, of a stream without reading them."""
    if isinstance(X, Tensor):
        return rows_of(X, rows)
    numbers = X.first + rows
    return Streamed(sources.View(X.source, rows), lambda slab, own: X.convert(slab, numbers[own]))


def rows_of(X: Matrix, rows: Rows) -> Tensor:
    """Return some points; for a tensor this is quicker than indexing."""
    if isinstance(X, Tensor):
        return X.index_select(0, torch.from_numpy(rows).to(X.device))
    return X[rows]
