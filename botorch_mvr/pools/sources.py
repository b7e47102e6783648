"""A matrix of points wherever it is stored, and views of one."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import checks
from .sharded import Crew, Here, Sharded

Array = NDArray[Any]
Rows = NDArray[np.intp]

SLICE = 2**20
"""The most rows that are worked on as one; temporary arrays grow no larger."""

_COPIED_BYTES = 2**27
_SLAB_ENTRIES = 2**20


def spans(rows: int, workers: int = 1) -> list[slice]:
    """Cut rows into equal slices, the same number for each worker."""
    count = max(1, min(rows, workers * math.ceil(rows / workers / SLICE)))
    return [slice(*ends) for ends in pairwise(rows * i // count for i in range(count + 1))]


def shared_out(rows: Rows, slices: list[slice]) -> tuple[list[Rows], Rows]:
    """Return the places of some rows within each slice, and what puts those back in order."""
    places = [np.flatnonzero((rows >= s.start) & (rows < s.stop)) for s in slices]
    own = [rows[place] - s.start for place, s in zip(places, slices, strict=True)]
    return own, np.argsort(np.concatenate(places), kind="stable")


class Source(ABC):
    """Rows of numbers. Indexing with a slice or with row numbers gives a copy, in the stored type.

    Attributes:
        crew: The workers that keep its slices, if not this process.
    """

    shape: tuple[int, int]
    dtype: np.dtype[Any]
    crew: Crew | None = None

    @abstractmethod
    def read(self, rows: Rows) -> Array:
        """Return these rows."""

    def __len__(self) -> int:
        """Return the number of rows."""
        return self.shape[0]

    def __getitem__(self, rows: slice | Rows) -> Array:
        """Return some rows."""
        return self.read(np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else rows)

    @property
    def stored(self) -> "Source":
        """The source without any workers."""
        return self

    def part(self, span: slice) -> "Source":
        """Return adjacent rows, as a source that carries no others to a worker."""
        return View(self, range(len(self))[span])

    def take(self, rows: Rows) -> "Source":
        """Return some rows, without reading them."""
        return View(self, rows, self.crew)

    def plus(self, points: Array) -> "Source":
        """Return these rows and then some more."""
        return Stack([self, InMemory(points)], self.crew)

    def slabs(self) -> Iterator[tuple[int, Array]]:
        """Yield all rows, a few at a time, with the number of the first."""
        step = max(1, _SLAB_ENTRIES // self.shape[1])
        return ((i, self[i : i + step]) for i in range(0, max(len(self), 1), step))

    def sample(self, size: int) -> Rows:
        """Return evenly spaced rows, about ``size`` of them or all."""
        return np.arange(0, len(self), max(1, len(self) // size) | 1)

    @property
    def spans(self) -> list[slice]:
        """The rows of each slice."""
        return spans(len(self), len(self.crew) if self.crew else 1)

    @cached_property
    def slices(self) -> Sharded["Source"]:
        """The slices, where they are worked on."""
        parts = list(map(self.part, self.spans))
        return self.crew.hold(parts) if self.crew else Here(parts)

    @cached_property
    def limits(self) -> tuple[Array, Array]:
        """Each column's least and greatest value. A value that is not finite is refused."""
        ends = np.vstack(self.slices.each(_limits, [span.start for span in self.spans]))
        return ends.min(0), ends.max(0)


def _limits(source: Source, offset: int) -> Array:
    ends = []
    for first, slab in source.slabs():
        checks.finite("choices", slab, offset + first)
        # NumPy reduces long rows many times faster than short ones.
        wide = slab.reshape(-1, math.gcd(len(slab), 64) * slab.shape[1])
        ends += [end.reshape(-1, slab.shape[1]) for end in (wide.min(0), wide.max(0))]
    every = np.vstack(ends)
    return np.stack([every.min(0), every.max(0)]).astype(np.float64)


def gathered(array: Array, rows: Rows) -> Array:
    """Return rows of an array that may be far too large to copy, in this machine's byte order."""
    # `take` is quicker, but would first copy an array of any other layout.
    quick = array.flags.c_contiguous and array.flags.aligned
    taken = array.take(rows, 0) if quick else array[rows]
    return np.ascontiguousarray(taken, array.dtype.newbyteorder("="))


class InMemory(Source):
    """An array, which is not copied."""

    def __init__(self, array: Array) -> None:
        self.array, self.shape = array, (len(array), array.shape[1])
        self.dtype = array.dtype.newbyteorder("=")

    def read(self, rows: Rows) -> Array:
        """Return these rows."""
        return gathered(self.array, rows)

    def part(self, span: slice) -> Source:
        """Return adjacent rows."""
        return InMemory(self.array[span])

    def take(self, rows: Rows) -> Source:
        """Return some rows, as a copy if that is small."""
        small = len(rows) * self.array[:1].nbytes <= _COPIED_BYTES
        return InMemory(self.read(rows)) if small else super().take(rows)

    def plus(self, points: Array) -> Source:
        """Return these rows and then some more, as a copy if that is small."""
        small = self.array.nbytes <= _COPIED_BYTES
        return InMemory(np.vstack([self.array, points])) if small else super().plus(points)


class View(Source):
    """Some rows of another source."""

    def __init__(self, source: Source, rows: Rows | range, crew: Crew | None = None) -> None:
        self._source, self._rows, self.crew = source, rows, crew
        self.shape, self.dtype = (len(rows), source.shape[1]), source.dtype

    def read(self, rows: Rows) -> Array:
        """Return these rows."""
        own = self._rows
        return self._source.read(own.start + rows if isinstance(own, range) else own[rows])

    def part(self, span: slice) -> Source:
        """Return adjacent rows, with only that stretch of the source that they lie in."""
        rows = self._rows[span]
        if isinstance(rows, range):
            return View(self._source, rows)
        first = int(rows.min())
        return View(self._source.part(slice(first, int(rows.max()) + 1)), rows - first)


class Stack(Source):
    """The rows of several sources, one after another."""

    def __init__(self, sources: Sequence[Source], crew: Crew | None = None) -> None:
        self._sources, self.crew = sources, crew
        self._edges = np.cumsum([0, *map(len, sources)])
        self.shape = int(self._edges[-1]), sources[0].shape[1]
        self.dtype = np.result_type(*(source.dtype for source in sources))

    def read(self, rows: Rows) -> Array:
        """Return these rows."""
        result = np.empty((len(rows), self.shape[1]), self.dtype)
        owners = self._edges.searchsorted(rows, "right") - 1
        for owner in np.flatnonzero(np.bincount(owners)).tolist():
            mine = owners == owner
            if mine.all():
                found = self._sources[owner].read(rows - self._edges[owner])
                return found.astype(self.dtype, copy=False)
            result[mine] = self._sources[owner].read(rows[mine] - self._edges[owner])
        return result

    def part(self, span: slice) -> Source:
        """Return adjacent rows, from the sources that have any."""
        parts = [
            source.part(slice(max(span.start - first, 0), span.stop - first))
            for source, first in zip(self._sources, self._edges.tolist(), strict=False)
            if span.start < first + len(source) and first < span.stop
        ]
        return parts[0] if len(parts) == 1 else Stack(parts)
