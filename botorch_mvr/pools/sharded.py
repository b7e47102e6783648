"""Objects that stay beside the slices of a pool, in this process or with workers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, Protocol, TypeVar

T = TypeVar("T")
U = TypeVar("U")


class Sharded(ABC, Generic[T]):
    """A list of objects, in row order, that steps are sent to.

    A worker that is lost makes its objects again. So a step that changes one must bring along all
    that is needed to catch up. Each of the ``extras`` has an entry for each object.
    """

    @abstractmethod
    def each(self, step: Callable[..., U], *extras: Sequence[Any]) -> list[U]:
        """Return what ``step`` gives for each object and its extras."""

    @abstractmethod
    def regroup(self, step: Callable[..., list[U]], *extras: Sequence[Any]) -> "Sharded[U]":
        """Have each worker make a new list from its objects and their extras."""

    def derive(self, step: Callable[..., U], *extras: Sequence[Any]) -> "Sharded[U]":
        """Do as `each`, but leave the results where they are made."""
        return self.regroup(partial(mapped, step), *extras)


@dataclass(frozen=True)
class Here(Sharded[T]):
    """Objects in this process."""

    items: list[T]

    def each(self, step: Callable[..., U], *extras: Sequence[Any]) -> list[U]:
        """Return what ``step`` gives for each object and its extras."""
        return mapped(step, self.items, *extras)

    def regroup(self, step: Callable[..., list[U]], *extras: Sequence[Any]) -> "Here[U]":
        """Make a new list from the objects and their extras."""
        return Here(step(self.items, *extras))


class Crew(Protocol):
    """Workers that can hold objects."""

    def __len__(self) -> int:
        """Return the number of workers."""

    def hold(self, items: list[T]) -> Sharded[T]:
        """Share objects out evenly, in order."""


def mapped(step: Callable[..., U], *columns: Sequence[Any]) -> list[U]:
    """Apply a step to each row of some columns."""
    return [step(*row) for row in zip(*columns, strict=True)]
