"""The default kernel, with named hyperparameters and their priors."""

import math
from typing import Any

import numpy as np
import torch
from gpytorch.constraints import Interval
from gpytorch.kernels import Kernel
from gpytorch.priors import Prior
from torch import Tensor
from torch.nn.functional import pad

from ...numerics.additive import WithEffects, frequencies
from ...numerics.kernels import Matern, stretch
from ...space.descriptors import NAMED
from .hints import Hints

NU = 2.5
_COSINES, _ALL_COSINES = 16, 256  # For each numeric column, and for all together.
_FEW_LEVELS = 32  # Among many more, a level is little but its descriptors.


class GroupedNormalPrior(Prior):
    """Groups of values around their centres, up to a constant in the density.

    Each group is (centres, own sd, shared sd). Through the deviation that its values share,
    columns learn from each other.
    """

    centre: Tensor
    own: Tensor
    pooling: Tensor

    def __init__(self, groups: list[tuple[list[float], float, float]]) -> None:
        torch.nn.Module.__init__(self)
        centres, own, shared = zip(*groups, strict=True)
        sizes = np.array(list(map(len, centres)))
        weights = np.array(shared) / np.hypot(own, sizes**0.5 * shared)
        for name, value in (
            ("centre", np.concatenate(centres)),
            ("own", np.repeat(own, sizes)),
            ("pooling", np.repeat(np.diag(weights), sizes, 1)),
        ):
            self.register_buffer(name, torch.tensor(value), persistent=False)

    def log_prob(self, x: Tensor) -> Tensor:
        """Return the log density of all values together, by the Sherman-Morrison formula."""
        z = (x - self.centre) / self.own
        pooled = self.pooling @ z
        return (pooled @ pooled - z @ z) / 2

    def sample(self, sample_shape: Any = ()) -> Tensor:
        """Return a draw without the shared deviations, to restart a fit from."""
        return self.centre + self.own * torch.randn_like(self.own)

    def __repr__(self) -> str:
        """Return the class's name."""
        return "GroupedNormalPrior()"


def _together(kernel: Kernel) -> Tensor:
    return torch.cat(list(kernel._parameters.values()))


def _assign(kernel: Kernel, values: Tensor) -> None:
    torch.nn.utils.vector_to_parameters(values, kernel.parameters())


class ScreeningKernel(Kernel):
    """Matérn-5/2 with a length scale for each column, plus an effect of each column alone.

    It works on the output of `Scaling`, whose last column names the candidate. That column's length
    scale sets how much of a value is the candidate's own, which replicates reveal and neighbours
    don't; so exact look-ups are not mistaken for noisy ones.

    Attributes:
        log_lengthscale: For each of the d = ``numeric`` + ``categorical`` columns.
        log_own_lengthscale: For the candidate's own part.
        log_outputscale: The variance of the Matérn part.
        log_effect_variance: For each of the d columns.
        log_effect_lengthscale: Shared by the numeric columns' effects, which are Matérn-3/2.
        log_descriptor_lengthscale: For each column that has descriptors; likewise
            ``log_descriptor_variance``, of their linear effect.
        log_descriptor_weight: A factor on each descriptor, where a column has few.
        log_related_lengthscale: For the consensus of related campaigns.
        log_related_variance: Of the linear effect of that consensus, and of each campaign.
    """

    def __init__(self, numeric: int, categorical: int, hints: Hints | None = None) -> None:
        super().__init__()
        self.numeric, self.hints, d = numeric, hints or Hints(), numeric + categorical
        reach = math.sqrt(max(d, 1))  # Length scales grow as distances do.
        tables, related = self.hints.tables, self.hints.related
        # The share of a level that is its own, and of the variance that no campaign explains.
        alone, new = np.ones(d + 1), 0.5 if related else 1.0
        for column, table in tables.items():
            alone[column] = 0.5 * min(
                max(_FEW_LEVELS / int(table.any(1).sum().clamp_min(1)), 0.05), 1
            )
        described, alone, effect = 1 - alone[list(tables)], alone[:d], 0.1 * new / reach**2
        lengths = np.repeat([0.3, 1.0], [numeric, categorical]) * reach / np.sqrt(alone)
        few = sum(table.shape[1] for table in tables.values() if table.shape[1] <= NAMED)
        hinted = (
            ("log_descriptor_lengthscale", reach * np.sqrt(2 / described), 0.5, 0.7, 5),
            ("log_descriptor_variance", effect * described, 1.0, 1.5, 7),
            ("log_descriptor_weight", [1.0] * few, 0.4, 0.0, 5),
            ("log_related_lengthscale", [2.2] * bool(related), 1.0, 0.0, 5),
            ("log_related_variance", [0.2] * related, 1.0, 1.5, 7),
        )
        groups = []
        for name, typical, own, shared, headroom in (
            ("log_lengthscale", lengths, 0.5, 0.7, 5),
            ("log_own_lengthscale", [4.0], 1.0, 0.0, 5),
            ("log_effect_variance", effect * alone, 1.0, 1.5, 7),
            ("log_effect_lengthscale", [0.3], 1.0, 0.0, 5),
            ("log_outputscale", [new], 1.0, 0.0, 5),
            *(group for group in hinted if len(group[1])),
        ):
            centre = list(map(math.log, typical))
            groups.append((centre, own, shared))
            start = torch.tensor(centre, dtype=torch.float64)
            self.register_parameter(name, torch.nn.Parameter(start))
            ends = min(centre, default=0) - 5, max(centre, default=0) + headroom
            self.register_constraint(name, Interval(*ends, transform=None))
        self.register_prior("prior", GroupedNormalPrior(groups), _together, _assign)

    def fused(self) -> WithEffects:
        """Return the kernel at its present hyperparameters, in the form that the numerics use."""
        p = self.numeric
        lengths = torch.cat([self.log_lengthscale, self.log_own_lengthscale]).double().exp()
        effects = self.log_effect_variance.double().exp()
        more, slopes = self._of_hints() if self.hints.tables or self.hints.related else (None, None)
        every = lengths[:p] if more is None else torch.cat([lengths[:p], more])
        joint = Matern(NU, every[None], self.log_outputscale.double().exp()[0])
        waves = effects.new_empty(0, 0)
        if p:
            omega = frequencies(min(_COSINES, _ALL_COSINES // p), effects)
            spectrum = (3 + (omega * self.log_effect_lengthscale.exp()).square()) ** -2
            waves = effects[:p].outer(spectrum / spectrum.sum())
        steps, hints = (stretch(NU) / lengths[p:]).square(), None if more is None else self.hints.at
        return WithEffects(
            joint, steps, waves, pad(effects[p:], (0, 1)), hints, slopes, not self.hints.related
        )

    def _of_hints(self) -> tuple[Tensor, Tensor]:
        """Return each hint's length scale, and the standard deviation of its slope."""
        lengths, variances = [], []
        if self.hints.tables:
            sizes = self.log_outputscale.new_tensor(
                [t.shape[1] for t in self.hints.tables.values()]
            ).long()
            weights = self.log_outputscale.new_zeros(int(sizes.sum()))
            if (few := (sizes <= NAMED).repeat_interleave(sizes)).any():
                weights = weights.masked_scatter(few, self.log_descriptor_weight)
            lengths.append(self.log_descriptor_lengthscale.repeat_interleave(sizes) - weights)
            variances.append(self.log_descriptor_variance.repeat_interleave(sizes) + 2 * weights)
        if related := self.hints.related:
            # Each campaign by itself has only its linear effect.
            lengths.append(pad(self.log_related_lengthscale, (0, related - 1), value=20.0))
            variances.append(self.log_related_variance)
        return torch.cat(lengths).exp(), (torch.cat(variances) / 2).exp()

    def forward(self, x1: Tensor, x2: Tensor, diag: bool = False, **params: Any) -> Tensor:
        """Return the ``... x a x b`` covariances, or with ``diag`` the ``... x a`` of pairs."""
        kernel = self.fused()
        A = kernel.embed(x1)
        B = A if x2 is x1 else kernel.embed(x2)
        K = (
            kernel.cross(A[..., None, :], B[..., None, :])[..., 0, 0]
            if diag
            else kernel.cross(A, B)
        )
        return K.to(x1.dtype)
