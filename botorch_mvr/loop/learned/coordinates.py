"""The pool in the coordinates that the default kernel works in."""

from functools import partial

import torch
from torch import Tensor

from ...pools.sources import Source

_SAMPLED_ROWS = 4096


class Coordinates:
    """Maps numeric columns to [0, 1], by their logarithm if they span decades.

    Columns that never vary are dropped, and categorical ones move to the end.

    Attributes:
        numeric: The numeric columns that vary.
        categorical: The columns of level codes that vary.
    """

    def __init__(self, choices: Source, cat_dims: list[int], device: torch.device) -> None:
        d = choices.shape[1]
        levels = {column % d for column in cat_dims}
        doubles = partial(torch.tensor, dtype=torch.float64, device=device)
        low, high = map(doubles, choices.limits)
        varying = (high > low).nonzero().flatten().tolist()
        self.numeric = [column for column in varying if column not in levels]
        self.categorical = [column for column in varying if column in levels]
        self._levels = [doubles(choices.levels(column)) for column in self.categorical]
        low, high = low[self.numeric], high[self.numeric]
        middle = doubles(choices[choices.sample(_SAMPLED_ROWS)][:, self.numeric]).median(0).values
        self._logged = (low > 0) & (high >= 100 * low) & (middle - low < 0.15 * (high - low))
        self._low = self._straighten(low)
        self._range = self._straighten(high) - self._low

    def _straighten(self, numbers: Tensor) -> Tensor:
        if not self._logged.any():
            return numbers
        return torch.where(self._logged, numbers.clamp_min(1e-300).log(), numbers)

    def __call__(self, X: Tensor, identity: Tensor) -> Tensor:
        """Return the coordinates of points, with a code for which candidate each is."""
        numbers = (self._straighten(X[:, self.numeric].double()) - self._low) / self._range
        codes = []
        for column, levels in zip(self.categorical, self._levels, strict=True):
            values = X[:, column].double().contiguous()
            code = torch.searchsorted(levels, values).clamp_max(len(levels) - 1)
            codes.append(code.where(levels[code] == values, -1))
        return torch.cat([numbers, torch.stack([*codes, identity], -1).double()], -1)
