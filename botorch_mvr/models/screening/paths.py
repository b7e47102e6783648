"""Random features of the default kernel, from which BoTorch draws sample paths."""

import math

import torch
from botorch.sampling.pathwise.features import FeatureMap
from botorch.sampling.pathwise.features.generators import GenKernelFeatures
from torch import Tensor

from ...numerics.kernels import stretch
from .kernel import NU, ScreeningKernel
from .scaling import bits_of, mixed


class _Features(FeatureMap):
    """Fourier features of the Matérn part, the numbers' cosines, and the levels' effects.

    A code's random vector is a hash of the code, so levels that were never seen have one too.
    """

    def __init__(self, module: ScreeningKernel, pairs: int) -> None:
        super().__init__()
        with torch.no_grad():
            self._kernel = kernel = module.fused()
        like, self._pairs = kernel.steps, pairs
        gamma = torch.distributions.Gamma(like.new_tensor(NU), like.new_tensor(NU))
        self._tails = gamma.sample(torch.Size([pairs])).rsqrt() / stretch(NU)
        self._directions = torch.randn(module.numeric, pairs).to(like)
        self._keys = torch.randint(2**62, (len(like), 2 * pairs)).to(like.device)
        self.num_outputs = kernel.waves.numel() + 3 * pairs
        self.batch_shape, self.input_transform, self.output_transform = torch.Size(), None, None

    def forward(self, X: Tensor) -> Tensor:
        kernel, pairs = self._kernel, self._pairs
        waves, x, codes = kernel.parts(kernel.embed(X))
        phases = x[..., :-2] @ self._directions
        effects = torch.zeros_like(phases)
        for column, keys in enumerate(self._keys):
            distinct, places = bits_of(codes[..., column]).unique(return_inverse=True)
            uniform = (mixed(mixed(distinct)[:, None] + keys) >> 12).double() / 2**52 + 0.5
            normal = torch.special.ndtri(uniform + 2.0**-53)
            phases = phases + (normal[:, :pairs] * (kernel.steps[column] / 2).sqrt())[places]
            effects = effects + (normal[:, pairs:] * kernel.levels[column].sqrt())[places]
        phases, size = phases * self._tails, kernel.joint.scale.sqrt()
        random = torch.cat([size * phases.cos(), size * phases.sin(), effects], -1)
        return torch.cat([waves, random / math.sqrt(pairs)], -1).to(X.dtype)


@GenKernelFeatures.register(ScreeningKernel)
def _features(kernel: ScreeningKernel, *, num_inputs: int, num_outputs: int) -> FeatureMap:
    return _Features(kernel, num_outputs // 2)
