"""Numbers that come with a point and may say something of it; the data decide how much."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import torch
from torch import Tensor


@dataclass(frozen=True)
class Hints:
    """Descriptors of a point's levels, and what related campaigns found there.

    Points have p numbers, then g estimates from related campaigns, and then their codes.

    Attributes:
        tables: For some columns of codes, counted back from the last as -1, a row for each code.
        mixing: ``g x (1 + T)``: it gives the consensus of T of the campaigns, and each one's own.
    """

    tables: Mapping[int, Tensor] = field(default_factory=dict)
    mixing: Tensor | None = None

    @property
    def related(self) -> int:
        """The number of values that come from related campaigns."""
        return 0 if self.mixing is None else self.mixing.shape[1]

    def at(self, X: Tensor, p: int) -> Tensor:
        """Return the descriptors of each point, and then the mixed estimates."""
        parts = []
        for column, table in self.tables.items():
            codes = X[..., column].long()
            known = (codes >= 0) & (codes < len(table))
            parts.append(table[codes * known].to(X.dtype) * known[..., None])
        if self.mixing is not None:
            parts.append(X[..., p : p + len(self.mixing)] @ self.mixing)
        return torch.cat(parts, -1)
