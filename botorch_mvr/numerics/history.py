"""The covariance after the picks so far."""

import numpy as np
import torch
from torch import Tensor

from .covariance import Covariance
from .picks import Rows
from .working_set import ROOM


class History:
    """Appends picks to W, and merges replicates once they have made it much too large.

    Attributes:
        merges: How often W has been rebuilt, which voids every place in it.
        peak: The largest prior variance at an anchor; likewise the kernel's ``cancellation``.
    """

    def __init__(self, start: Covariance) -> None:
        self.covariance = self._start = start
        self.merges, self.peak, self.cancellation = 0, 0.0, 0.0
        if start.anchors is not None:
            self.peak = float(start.kernel.diagonal(start.anchors).max())
            self.cancellation = float(start.kernel.cancellation(start.anchors).max())
        self._blocks: list[tuple[Rows, Tensor, Tensor]] = []

    def add(self, rows: Rows, features: Tensor, noise: Tensor) -> None:
        """Condition on a run at each of these rows."""
        kernel, start = self._start.kernel, self._start
        self.peak = max(self.peak, float(kernel.diagonal(features).max()))
        self.cancellation = max(self.cancellation, float(kernel.cancellation(features).max()))
        self._blocks.append((rows, features, noise))
        all_rows, all_features, noises = zip(*self._blocks, strict=True)
        distinct, first, group = np.unique(np.concatenate(all_rows), True, True)
        spare = self.covariance.rank + len(rows) - start.rank - len(distinct)
        if spare <= max(ROOM, min(len(distinct), 2 * ROOM)):
            self.covariance = self.covariance.given(features, noise)
            return
        index = torch.from_numpy(group).to(noise.device)
        noise = 1 / noise.new_zeros(len(distinct)).index_add_(0, index, 1 / torch.cat(noises))
        features = torch.cat(all_features)[first]
        self._blocks, self.merges = [(distinct, features, noise)], self.merges + 1
        self.covariance = start  # Frees memory for the next line.
        self.covariance = start.given(features, noise)
