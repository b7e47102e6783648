"""A pool whose slices stay with Ray workers."""

import ray

from .. import checks
from ..pools import Pool, as_source
from ..pools.sources import Array, Rows, Source
from .actors import Actors, Traffic, places
from .connection import connect


class RayPool(Source):
    """A pool whose slices stay with Ray workers, for `select_batch`, `SBPE` and `Campaign`.

    The picks are those of the pool itself. The workers end with `close`, or a ``with`` block.

    Args:
        choices: Any pool. Files must be at the same path for all workers; an array is sent once.
        workers: By default as many as there are CPUs for.
        threads: The CPUs of each worker.
        address: A cluster to join. By default a running Ray is used, or that in ``RAY_ADDRESS``, or
            else one is started on loopback.
    """

    def __init__(
        self,
        choices: Pool,
        *,
        workers: int | None = None,
        threads: int = 1,
        address: str | None = None,
    ) -> None:
        self._source, threads = as_source(choices), checks.count("threads", threads)
        self.shape, self.dtype = self._source.shape, self._source.dtype
        connect(address)
        room = len(places(threads))
        workers = max(room, 1) if workers is None else checks.count("workers", workers)
        if workers > room:
            raise ValueError(f"Ray has CPUs for {room} workers of {threads}, not {workers}.")
        self.crew: Actors = Actors(workers, threads)

    @property
    def stored(self) -> Source:
        """The pool without its workers."""
        return self._source.stored

    @property
    def traffic(self) -> Traffic:
        """What has travelled so far."""
        return Traffic(**vars(self.crew.traffic))

    def read(self, rows: Rows) -> Array:
        """Return these rows, read by this process."""
        return self._source.read(rows)

    def part(self, span: slice) -> Source:
        """Return adjacent rows."""
        return self._source.part(span)

    def close(self) -> None:
        """End the workers. Any later use starts new ones."""
        for actor in self.crew.actors:
            ray.kill(actor)

    def __enter__(self) -> "RayPool":
        """Return the pool."""
        return self

    def __exit__(self, *_: object) -> None:
        """End the workers."""
        self.close()
