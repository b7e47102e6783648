"""What was known before any run: descriptors of levels, and related campaigns."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .. import checks
from ..runs.related import FEWEST_RESULTS, MOST_RELATED, Related
from ..space.descriptors import Descriptors
from ..space.index import CandidateIndex


@dataclass(frozen=True)
class Knowledge:
    """The ``descriptors`` of some columns by their numbers, and the ``related`` campaigns."""

    descriptors: Mapping[int, Descriptors] = field(default_factory=dict)
    related: Sequence[Related] = ()

    @classmethod
    def of(
        cls, matrices: Mapping[int, Any], space: CandidateIndex, cat_dims: Sequence[int]
    ) -> "Knowledge":
        """Return the descriptors of some columns, each with a row for every code in the space."""
        result = {}
        for column, given in matrices.items():
            if column not in checks.columns("cat_dims", cat_dims, space.X.shape[1]):
                raise ValueError(f"descriptors names column {column}, which is not in cat_dims.")
            result[column], codes = Descriptors.of(given), space.factors()[column].values()
            if not (known := checks.in_range(codes, len(given))).all():
                raise ValueError(
                    f"Column {column} has the code {codes[~known][0]:g}, but its descriptors have "
                    f"rows for 0 to {len(given) - 1}."
                )
        return cls(result)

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
