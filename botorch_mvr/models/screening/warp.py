"""A monotone map that makes outcomes look Gaussian."""

import numpy as np
import torch
from botorch.models.transforms.outcome import OutcomeTransform
from botorch.posteriors import GPyTorchPosterior
from scipy import optimize
from torch import Tensor

from .posterior import WarpedPosterior

# Within 0 and 2 the map is onto, so every bound maps back. Near 0 it is a logarithm.
_POWERS, _GENTLE_POWERS = (0.05, 2.0), (0.25, 2.0)
_LEAST_SPREAD = 0.02  # Of the standard deviation.
_VAGUE = 5.0  # A reading whose sd is this many times the others' spread says nothing of the scale.


class YeoJohnson(OutcomeTransform):
    """z = (ψ((y - centre) / spread; power) - shift) / scale, with ψ the Yeo-Johnson transform.

    In training mode it learns the five numbers from ``n x 1`` outcomes, by maximum likelihood.
    The spread is their standard deviation, or less if a few stand far out from the rest: the
    logarithm then sets in early enough to tell weak hits from dead candidates.
    """

    centre: Tensor
    spread: Tensor
    power: Tensor
    shift: Tensor
    scale: Tensor

    def __init__(self) -> None:
        super().__init__()
        for name in ("centre", "spread", "power", "shift", "scale"):
            start = float(name not in ("centre", "shift"))
            self.register_buffer(name, torch.tensor(start, dtype=torch.float64))

    @torch.no_grad()
    def fit(self, y: Tensor, noise: Tensor | None = None, gentle: bool = False) -> "YeoJohnson":
        """Learn the map from n outcomes and their noise variances, which may be NaN.

        A ``gentle`` map keeps well short of a logarithm, under which no value looks extreme.
        """
        y = y.double()
        y = y if noise is None else y[~_is_vague(y, noise)]
        size = float(y.abs().max()) or 1.0
        spread = size * float((y / size).std(correction=0))
        low, middle, high = np.quantile(y.cpu().numpy(), [0.25, 0.5, 0.75])
        self.centre, varied = y.new_tensor(middle), spread > 1e-14 * size
        spread = float(
            np.clip(1.5 * (high - low), (1 if gentle else _LEAST_SPREAD) * spread, spread)
        )
        self.power, self.shift, self.scale = (y.new_tensor(v) for v in (1.0, 0.0, 1.0))
        self.spread = y.new_tensor(spread if varied else size)
        if varied:

            def misfit(power: float) -> float:
                self.power.fill_(power)
                log_slopes = (spread * self.slope(y)).log().mean()
                return float(self.warp(y).std(correction=0).log() - log_slopes)

            powers = _GENTLE_POWERS if gentle else _POWERS
            best = optimize.minimize_scalar(misfit, bounds=powers, options={"xatol": 0.01})
            self.power.fill_(round(float(best.x), 2))
            self.scale, self.shift = torch.std_mean(self.warp(y), correction=0)
        return self.eval()

    def _sides(self, z: Tensor) -> tuple[Tensor, Tensor]:
        """Return the sign of each value, and the exponent on its side."""
        sign = (z >= 0).to(z.dtype) * 2 - 1
        return sign, (1 + sign * (self.power - 1)).clamp_min(1e-12)

    def warp(self, y: Tensor) -> Tensor:
        """Map outcomes to the model's scale."""
        z = (y - self.centre) / self.spread
        sign, exponent = self._sides(z)
        return (sign * ((sign * z).log1p() * exponent).expm1() / exponent - self.shift) / self.scale

    def slope(self, y: Tensor) -> Tensor:
        """Return the map's derivative."""
        z = (y - self.centre) / self.spread
        return (1 + z.abs()) ** (self._sides(z)[1] - 1) / (self.spread * self.scale)

    def unwarp(self, z: Tensor) -> Tensor:
        """Map values on the model's scale back to outcomes."""
        bent = z * self.scale + self.shift
        sign, exponent = self._sides(bent)
        size = ((exponent * sign * bent).log1p() / exponent).expm1()
        return self.centre + self.spread * sign * size

    def forward(
        self, Y: Tensor, Yvar: Tensor | None = None, X: Tensor | None = None
    ) -> tuple[Tensor, Tensor | None]:
        """Return warped outcomes, and their noise by the delta method."""
        if self.training:
            self.fit(Y.flatten(), None if Yvar is None else Yvar.flatten())
        return self.warp(Y), None if Yvar is None else Yvar * self._noise_slope(Y, Yvar).square()

    def _noise_slope(self, Y: Tensor, Yvar: Tensor) -> Tensor:
        """Return the slope; noise that reaches back to the centre also meets the slope there."""
        far = (Yvar > (_VAGUE * self.spread).square()).to(Y.dtype)
        return self.slope(Y).maximum(far / (self.spread * self.scale))

    def untransform(
        self, Y: Tensor, Yvar: Tensor | None = None, X: Tensor | None = None
    ) -> tuple[Tensor, Tensor | None]:
        """Invert `forward`."""
        outcomes = self.unwarp(Y)
        return outcomes, None if Yvar is None else Yvar / self.slope(outcomes).square()

    def untransform_posterior(
        self, posterior: GPyTorchPosterior, X: Tensor | None = None
    ) -> WarpedPosterior:
        """Return the posterior in the user's units."""
        return WarpedPosterior(posterior, self.unwarp)


def _is_vague(y: Tensor, noise: Tensor) -> Tensor:
    """Tell which readings have a noise that dwarfs the spread of the more precise half."""
    noise = noise.nan_to_num(0.0)
    typical = noise.median()
    spread = y[noise <= typical].var(correction=0) + typical
    return (noise > _VAGUE**2 * spread) & (spread > 0)
