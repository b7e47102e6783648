"""What a user must be willing to state for a bound to be a theorem, and the widths that follow."""

import math
from copy import deepcopy
from dataclasses import KW_ONLY, dataclass
from typing import Literal

import gpytorch
import torch
from torch import Tensor

from ..models.kernels import as_kernel, check_columns, check_covariance
from ..numerics.estimator import Estimator, Points
from ..numerics.kernels import Kernel


@dataclass(frozen=True)
class Assumptions:
    """Facts about the objective f and its noise, in the coordinates and units that are given.

    The noise has mean zero and is independent between runs.

    Attributes:
        kernel: A kernel chosen without seeing the outcomes. A copy is kept, and never fitted.
        rkhs_norm: B, a bound on the norm of f - ``prior_mean`` in the kernel's RKHS.
        noise_scale: R, with E exp(h ε) ≤ exp(h² R² / 2): the standard deviation of Gaussian
            noise, half the range of bounded noise, or 0 for none.
        delta: The probability with which the bounds may fail.
        prior_mean: The constant that f varies about.
        light_tail: h₀, if that inequality holds only for |h| ≤ h₀. Laplace noise of scale b has
            ``noise_scale=2 * b`` and ``light_tail=0.7 / b``.
        widths: ``"published"`` reproduces the papers' intervals, which are wider.
        regulariser: τ² for `SBPE`. By default R² for the published widths, and otherwise the
            value that makes the widths least.
    """

    kernel: gpytorch.kernels.Kernel
    rkhs_norm: float
    noise_scale: float
    delta: float = 0.05
    _: KW_ONLY
    prior_mean: float = 0.0
    light_tail: float | None = None
    widths: Literal["tight", "published"] = "tight"
    regulariser: float | None = None

    def __post_init__(self) -> None:
        """Check the values, and freeze a copy of the kernel."""
        if not isinstance(self.kernel, gpytorch.kernels.Kernel) or self.kernel.batch_shape:
            raise TypeError("kernel must be one GPyTorch kernel, without a batch shape.")
        for name, valid, what in (
            ("rkhs_norm", 0 < self.rkhs_norm < math.inf, "positive and finite"),
            ("noise_scale", 0 <= self.noise_scale < math.inf, "finite and not negative"),
            ("delta", 0 < self.delta < 1, "between 0 and 1"),
            ("prior_mean", math.isfinite(self.prior_mean), "finite"),
            ("light_tail", self.light_tail is None or self.light_tail > 0, "positive"),
            ("widths", self.widths in ("tight", "published"), '"tight" or "published"'),
            (
                "regulariser",
                self.regulariser is None or 0 < self.regulariser < math.inf,
                "positive",
            ),
        ):
            if not valid:
                raise ValueError(f"{name} must be {what}, but is {getattr(self, name)!r}.")
        object.__setattr__(self, "kernel", deepcopy(self.kernel).requires_grad_(False).eval())

    def kernel_on(self, device: torch.device) -> Kernel:
        """Return the kernel in the form that the numerics use."""
        return as_kernel(deepcopy(self.kernel).to(device))

    def kernel_for(self, X: Tensor) -> Kernel:
        """Do as `kernel_on`, but refuse a kernel that is no covariance on points like X."""
        check_columns(self.kernel, X.shape[1])
        kernel = self.kernel_on(X.device)
        check_covariance(kernel, X)
        return kernel

    def noise_quantile(self, risk: float, choice: float = 0.0) -> float:
        """Return c: for fixed weights V, Vᵀε exceeds c‖V‖ with probability at most ``risk``.

        If V was chosen after seeing the noise, the risk is divided by exp(``choice``).
        """
        L = choice - math.log(risk)
        variance = self.noise_scale**2
        if self.light_tail is not None:
            variance = max(variance, 2 * L / self.light_tail**2)
        return math.sqrt(2 * variance * L)

    def width(
        self,
        estimator: Estimator,
        at: Points,
        risk: float,
        minus: Points | None = None,
        choice: float = 0.0,
    ) -> Tensor:
        """Return what each estimate's error exceeds, on one side, with probability ``risk``."""
        B, c, parts = self.rkhs_norm, self.noise_quantile(risk, choice), estimator.errors(at, minus)
        if self.widths == "tight":
            return B * parts.bias.sqrt() + c * parts.noise.sqrt()
        tau = math.sqrt(estimator.regulariser)
        sd = (parts.projection + parts.prediction + tau**2 * parts.noise).sqrt()
        factor = 1 if estimator.exact else 2 + math.sqrt(estimator.lambda_max) / tau
        return (factor * B + c / tau) * sd
