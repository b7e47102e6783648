"""Ray actors that keep objects, and are replaced when they are lost."""

import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain, count, pairwise
from typing import Any, TypeVar

import ray
from ray import cloudpickle
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ..pools.sharded import Sharded, mapped

T = TypeVar("T")
U = TypeVar("U")

_ATTEMPTS = 4
_LOST = (
    ray.exceptions.RayActorError,
    ray.exceptions.ActorUnschedulableError,
    ray.exceptions.OutOfMemoryError,
    ray.exceptions.ObjectLostError,
    ray.exceptions.NodeDiedError,
)


def places(threads: int) -> list[str]:
    """Return a node for each worker that there are CPUs for, taking the nodes in turn."""
    cpus = {n["NodeID"]: n["Resources"].get("CPU", 0) for n in ray.nodes() if n["Alive"]}
    turns = range(threads, int(max(cpus.values())) + 1, threads)
    return [node for needed in turns for node in sorted(cpus) if cpus[node] >= needed]


@dataclass
class Traffic:
    """The messages between this process and the workers, both ways, and their bytes."""

    messages: int = 0
    bytes: int = 0


class _Worker:
    """Keeps lists of objects by key. Messages come ready pickled, so that they can be counted."""

    def __init__(self, threads: int) -> None:
        import torch

        torch.set_num_threads(threads)
        self._lists: dict[int, list[Any]] = {}
        self._no_grad = torch.no_grad

    def work(self, message: bytes) -> bytes:
        key, step, extras, keep, released = cloudpickle.loads(message)
        for old in released:
            self._lists.pop(old, None)
        with self._no_grad():
            result = step(self._lists[key] if key else [], *extras)
        if keep:
            self._lists[keep], result = result, len(result)
        return bytes(cloudpickle.dumps(result))


class Actors:
    """Ray actors. One that is lost is replaced, and makes its objects again from their recipes."""

    def __init__(self, workers: int, threads: int) -> None:
        self._threads = threads
        self.actors = list(map(self._start, places(threads)[:workers]))
        self.traffic, self.keys = Traffic(), count(1)
        self._known = [set[int]() for _ in range(workers)]
        self.alive = set[int]()

    def _start(self, node: str) -> Any:
        # A worker reserves no CPU: it idles while runs are evaluated, and those must find room.
        place = NodeAffinitySchedulingStrategy(node, soft=False)
        return ray.remote(num_cpus=0, scheduling_strategy=place)(_Worker).remote(self._threads)

    def __len__(self) -> int:
        """Return the number of workers."""
        return len(self.actors)

    def hold(self, items: list[T]) -> Sharded[T]:
        """Share objects out evenly, in order."""
        edges = [len(items) * i // len(self) for i in range(len(self) + 1)]
        return _Remote(self, None, _identity, [items], [b - a for a, b in pairwise(edges)])

    def run(self, call: "_Call") -> list[Any]:
        """Return each busy worker's answer to a call."""
        sent = {i: self._send(i, call) for i, size in enumerate(call.sizes) if size}
        return [self._answer(i, call, references) for i, references in sent.items()]

    def _send(self, worker: int, call: "_Call") -> list[Any]:
        known, sent = self._known[worker], []
        if call.on is not None and call.on.recipe.keep not in known:
            sent = self._send(worker, call.on.recipe)
        first = sum(call.sizes[:worker])
        extras = [list(extra[first : first + call.sizes[worker]]) for extra in call.extras]
        released, key = known - self.alive, call.on and call.on.recipe.keep
        known.difference_update(released)
        known.add(call.keep)
        message = cloudpickle.dumps((key, call.step, extras, call.keep, released))
        return [*sent, self.actors[worker].work.remote(self._counted(message))]

    def _answer(self, worker: int, call: "_Call", references: list[Any]) -> Any:
        for attempt in count(1):
            try:
                return cloudpickle.loads([self._counted(a) for a in ray.get(references)][-1])
            except _LOST:
                if attempt == _ATTEMPTS:
                    raise
                ray.kill(self.actors[worker])
                nodes = places(self._threads)
                self.actors[worker] = self._start(nodes[worker % len(nodes)])
                self._known[worker] = set()
                references = self._send(worker, call)
            except ray.exceptions.RayTaskError as error:
                raise error.cause from error

    def _counted(self, message: bytes) -> bytes:
        self.traffic.messages += 1
        self.traffic.bytes += len(message)
        return message


@dataclass(frozen=True)
class _Call:
    """A step on each worker's list, which has ``sizes`` items. A result is kept if it has a key."""

    on: "_Remote[Any] | None"
    step: Callable[..., Any]
    extras: Sequence[Sequence[Any]]
    sizes: list[int]
    keep: int = 0


class _Remote(Sharded[T]):
    def __init__(
        self,
        crew: Actors,
        on: "_Remote[Any] | None",
        step: Callable[..., list[T]],
        extras: Sequence[Sequence[Any]],
        sizes: list[int],
    ) -> None:
        self._crew, self.recipe = crew, _Call(on, step, extras, sizes, next(crew.keys))
        crew.alive.add(self.recipe.keep)
        weakref.finalize(self, crew.alive.discard, self.recipe.keep)
        made = iter(crew.run(self.recipe))
        self._sizes = [size and next(made) for size in sizes]

    def each(self, step: Callable[..., U], *extras: Sequence[Any]) -> list[U]:
        call = _Call(self, lambda *columns: mapped(step, *columns), extras, self._sizes)
        return list(chain.from_iterable(self._crew.run(call)))

    def regroup(self, step: Callable[..., list[U]], *extras: Sequence[Any]) -> Sharded[U]:
        return _Remote(self._crew, self, step, extras, self._sizes)


def _identity(_: list[Any], items: list[T]) -> list[T]:
    return items
