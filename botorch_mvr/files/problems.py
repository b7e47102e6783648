"""Gather a file's faults, so that they can all be mended at once."""

from collections.abc import Iterator
from contextlib import contextmanager

_SHOWN = 20


class Problems:
    """The messages of steps that do not depend on each other."""

    def __init__(self) -> None:
        self._messages: dict[str, None] = {}

    @contextmanager
    def noted(self, advice: str = "") -> Iterator[None]:
        """Keep the block's ValueError for later."""
        try:
            yield
        except ValueError as error:
            self._messages[f"{error} {advice}".strip()] = None

    def refuse(self, *advice: str) -> None:
        """Raise if there were any, with a line for each."""
        lines = list(self._messages)
        if lines:
            more = [f"There are {len(lines) - _SHOWN} more."] * (len(lines) > _SHOWN)
            raise ValueError("\n".join([*lines[:_SHOWN], *more, *advice]))
