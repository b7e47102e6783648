"""What was known before any run: descriptors of levels, and related campaigns."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..runs.related import FEWEST_RESULTS, MOST_RELATED, Related
from ..space.descriptors import Descriptors


@dataclass(frozen=True)
class Knowledge:
    """The ``descriptors`` of some columns by their numbers, and the ``related`` campaigns."""

    descriptors: Mapping[int, Descriptors] = field(default_factory=dict)
    related: Sequence[Related] = ()

    def learning(self, more: Sequence[Related]) -> "Knowledge":
        """Return this with more campaigns. One that is here already is passed over."""
        related = list(self.related)
        for new in more:
            if not new.informative:
                raise ValueError(
                    f"Nothing can be learned from {new.name}: it needs at least {FEWEST_RESULTS} "
                    "results, and some that differ."
                )
            if not any(map(new.same_results, related)):
                copies = sum(old.name.partition(" #")[0] == new.name for old in related)
                related.append(replace(new, name=new.name + f" #{copies + 1}" * bool(copies)))
        if len(related) > MOST_RELATED:
            raise ValueError(f"The limit is {MOST_RELATED} related campaigns, not {len(related)}.")
        return replace(self, related=related)

    def as_bytes(self) -> bytes:
        """Return a NumPy archive without pickles, or nothing if nothing is known."""
        arrays: dict[str, Any] = {}
        for column, each in self.descriptors.items():
            arrays |= {f"{k} {column}": v for k, v in vars(each).items() if v is not None}
        for place, other in enumerate(self.related):
            arrays |= {f"{k} {place}": v for k, v in vars(other).items()}
        np.savez(data := io.BytesIO(), **arrays)
        return data.getvalue() if arrays else b""

    @classmethod
    def from_bytes(cls, data: bytes) -> "Knowledge":
        """Invert `as_bytes`."""
        arrays = np.load(io.BytesIO(data), allow_pickle=False) if data else {}
        keys = [key.split() for key in arrays]
        return cls(
            {
                int(i): Descriptors(arrays[f"table {i}"], arrays.get(f"sites {i}"))
                for kind, i in keys
                if kind == "table"
            },
            [
                Related(str(arrays[f"name {i}"]), arrays[f"X {i}"], arrays[f"Y {i}"])
                for kind, i in keys
                if kind == "name"
            ],
        )
