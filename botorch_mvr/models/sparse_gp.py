"""A sparse variational GP with the interface of ``SingleTaskGP``."""

import zlib
from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from typing import Any, NamedTuple, Self

import torch
from botorch.exceptions import UnsupportedError
from botorch.models.transforms.input import InputTransform
from botorch.models.transforms.outcome import OutcomeTransform
from botorch.models.utils import multioutput_to_batch_mode_transform
from botorch.models.utils.inducing_point_allocators import InducingPointAllocator
from botorch.utils.datasets import SupervisedDataset
from botorch.utils.types import DEFAULT, _DefaultType
from gpytorch import settings
from gpytorch.distributions import MultivariateNormal
from gpytorch.kernels import Kernel
from gpytorch.likelihoods import Likelihood
from gpytorch.means import Mean
from gpytorch.mlls import MarginalLogLikelihood
from gpytorch.models.exact_prediction_strategies import DefaultPredictionStrategy
from torch import Tensor

from .. import checks
from ..numerics.covariance import Covariance
from ..numerics.fantasies import Fantasies
from ..numerics.sparse import Observations, SparsePosterior
from . import automatic, inducing
from .composite import EXACT_ROWS, Blocks, log_likelihood
from .deferred import Deferred, append_rows, raw_inputs, stored_tensors
from .distributions import predictive, scored_by
from .inducing import AUTOMATIC, GIVEN
from .kernels import as_kernel
from .snapshot import Snapshot, hyperparameters
from .sparse_fit import fit_sparse
from .sparse_state import WithInducingPoints

_DENSE_ROWS = 8192


def _checksum(*tensors: Tensor) -> int:
    total = 0
    for tensor in tensors:
        total = zlib.crc32(tensor.detach().cpu().contiguous().numpy().data, total)
    return total


class ApproximationError(NamedTuple):
    """The size of K - Q on the training inputs, in the kernel's (standardised) units.

    Attributes:
        trace: Its trace.
        lambda_max: Its top eigenvalue up to 1,024 rows, and an upper bound on that beyond.
    """

    trace: Tensor
    lambda_max: Tensor


class SparseGP(WithInducingPoints):
    """A GP that sees n rows through m inducing points, in O(n m²) time and O(m²) memory.

    By default it stands in for the exact GP: it has that GP's hyperparameters, and inducing points
    that favour the best and worst rows. With given or counted points it is the variational GP of
    Titsias (2009), in closed form. With every row inducing, both equal ``SingleTaskGP``.

    Example:
        >>> model = SparseGP(train_X, train_Y)
        >>> fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
        >>> model.posterior(test_X).mean
    """

    _supports_batched_models = False
    train_inputs = Deferred()
    _train_targets = Deferred()
    _original_train_inputs = Deferred()
    _blocks: tuple[int, Blocks] | None
    _sparse: SparsePosterior | None
    _fantasies: Fantasies | None
    _covered: bool | None

    def __init__(
        self,
        train_X: Tensor,
        train_Y: Tensor,
        train_Yvar: Tensor | None = None,
        likelihood: Likelihood | None = None,
        covar_module: Kernel | None = None,
        mean_module: Mean | None = None,
        outcome_transform: OutcomeTransform | _DefaultType | None = DEFAULT,
        input_transform: InputTransform | None = None,
        inducing_points: Tensor | int | None = None,
        inducing_point_allocator: InducingPointAllocator | None = None,
    ) -> None:
        """Build the model. The first eight arguments are those of ``SingleTaskGP``.

        Args:
            train_X: ``batch_shape x n x d`` inputs.
            train_Y: ``batch_shape x n x t`` outcomes.
            train_Yvar: Known noise variances, shaped like ``train_Y``.
            likelihood: A Gaussian likelihood.
            covar_module: Any kernel.
            mean_module: The prior mean.
            outcome_transform: By default ``Standardize``.
            input_transform: Applied to inducing points as it is to ``train_X``.
            inducing_points: An ``m x d`` tensor in the units of ``train_X``; or the most rows to
                choose; or None, to choose rows until the residual is small beside the noise, up
                to 2,048.
            inducing_point_allocator: One of BoTorch's allocators, to choose the rows instead.
        """
        checks.finite("train_X", train_X)
        checks.finite("train_Y", train_Y)
        if train_Y.shape == train_X.shape[:-1]:
            train_Y = train_Y.unsqueeze(-1)
            train_Yvar = None if train_Yvar is None else train_Yvar.reshape(train_Y.shape)
        if train_Y.shape[:-1] != train_X.shape[:-1]:
            raise ValueError(
                f"train_X has shape {tuple(train_X.shape)} and train_Y {tuple(train_Y.shape)}; "
                "they need a row for each observation."
            )
        super().__init__(
            train_X,
            train_Y,
            train_Yvar,
            likelihood,
            covar_module,
            mean_module,
            outcome_transform,
            input_transform,
        )
        given, rule = None, AUTOMATIC if inducing_point_allocator is None else inducing.ALLOCATED
        if isinstance(inducing_points, Tensor):
            if inducing_point_allocator is not None:
                raise ValueError("Give a tensor of inducing_points or an allocator, not both.")
            given = checks.points("inducing_points", inducing_points, train_X.shape[-1])
            given, rule = given.to(train_X, copy=True), GIVEN
        elif inducing_points is not None:
            rule = checks.count("inducing_points", inducing_points)
        self._allocator = inducing_point_allocator
        self._own_rule = self._rule = rule
        self._chosen_for, self._blocks, self._built_from = -1, None, Snapshot()
        Z = train_X.new_empty(0, train_X.shape[-1]) if given is None else given
        self.register_buffer("_given_points", given, persistent=False)
        self.register_buffer("_inducing_points", Z, persistent=False)
        self._clear_cache()

    @classmethod
    def construct_inputs(cls, training_data: SupervisedDataset, **options: Any) -> dict[str, Any]:
        """Return the constructor's arguments for a data set, with any options passed through."""
        return {**super().construct_inputs(training_data), **options}

    @property
    def inducing_points(self) -> Tensor:
        """The ``m x d`` inducing points, in the units of ``train_X``.

        They are chosen on first use and by each fit. Automatic ones also follow any other change
        of the data or the hyperparameters.
        """
        follows = self._rule == AUTOMATIC and self._sparse is None
        if not len(self._inducing_points) or (follows and self._chosen_for != self._checksum()):
            with torch.no_grad():
                self.keep_inducing_points(self._choice(from_outcomes=True))
        return self._inducing_points

    @torch.no_grad()
    def choose_inducing_points(self) -> None:
        """Choose the inducing points for the present hyperparameters, unless they were given."""
        self._rule = self._own_rule
        self.keep_inducing_points(self._choice(from_outcomes=True))

    @torch.no_grad()
    def inducing_points_without_outcomes(self) -> Tensor:
        """Return inducing points that the outcomes had no part in, as the theorems need."""
        return self._choice(from_outcomes=False) if self.is_automatic else self.inducing_points

    def _choice(self, from_outcomes: bool) -> Tensor:
        X = self.raw_inputs
        chooser = inducing.InducingChooser(self.covar_module, self.as_trained)
        none = X.new_empty(0, X.shape[-1])
        if self._rule == GIVEN:
            assert self._given_points is not None
            Z = self._given_points
        elif not X.numel():
            Z = X.new_zeros(1, X.shape[-1])
        elif self._allocator is not None:
            Z = chooser.allocate(self._allocator, X, self._rule)
        elif self._rule == AUTOMATIC:
            data = self.training_observations()
            Z = automatic.choose(chooser, X, data, from_outcomes)
        else:
            Z = chooser.extend(none, X, self._rule, self._rule, 0.0)
        return Z

    @property
    def is_automatic(self) -> bool:
        """Whether the model stands in for the exact GP, with inducing points of its own number."""
        return self._rule == AUTOMATIC

    @property
    def chooses_inducing_points(self) -> bool:
        """Whether the inducing points are the model's own choice, which a fit may improve on."""
        return self._rule != GIVEN and self._allocator is None

    def keep_inducing_points(self, Z: Tensor) -> None:
        """Use Z as the choice for the present data and hyperparameters."""
        self._inducing_points, self._chosen_for = Z, self._checksum()
        self._clear_cache()

    def counted(self, count: int) -> Self:
        """Return a copy with counted inducing points in place of automatic ones."""
        other = deepcopy(self, {id(v): v for v in (self._blocks, *stored_tensors(self))})
        other._own_rule = other._rule = count
        other._inducing_points = other._inducing_points[:0]
        return other

    def hold_inducing_points(self, Z: Tensor) -> None:
        """Use Z from now on, as if it had been given."""
        self._own_rule = self._rule = GIVEN
        self._given_points = self._inducing_points = Z
        self._clear_cache()

    @torch.no_grad()
    def approximation_error(self) -> ApproximationError:
        """Return how much of the prior covariance of the data the inducing points miss."""
        return ApproximationError(*self.sparse_posterior.residual_error(self.train_inputs[0]))

    def custom_fit(self, mll: MarginalLogLikelihood, **options: Any) -> MarginalLogLikelihood:
        """Fit the hyperparameters; ``fit_gpytorch_mll`` calls this."""
        self._rule, self._inducing_points = self._own_rule, self._inducing_points[:0]
        return fit_sparse(self, mll, options)

    def __call__(self, X: Tensor) -> MultivariateNormal:
        """Return the posterior; in training, a prior whose ``log_prob`` is the fit's objective."""
        X = X.unsqueeze(-1) if X.ndim == 1 else X
        if self.training:
            X = self.as_trained(X)
            prior = MultivariateNormal(self.mean_module(X), self.covar_module(X))
            return scored_by(prior, lambda targets: self._objective(X, targets).to(targets.dtype))
        if settings.prior_mode.on():
            return self.forward(X)
        return predictive(self.sparse_posterior, self._fantasies, self.forward(X), X)

    def condition_on_observations(
        self, X: Tensor, Y: Tensor, noise: Tensor | None = None, **kwargs: Any
    ) -> Self:
        """Return the model after more observations, without reading the old ones.

        The result equals rebuilding with the same hyperparameters and inducing points. If those
        are automatic, or include every row so far, the new rows join them as far as needed.

        Args:
            X: ``batch_shape x n' x d`` inputs.
            Y: ``batch_shape x n' x t`` outcomes, in the user's units.
            noise: Their known variances, in standardised units as for ``SingleTaskGP``.
            kwargs: Ignored.
        """
        self.eval()
        if hasattr(self, "outcome_transform"):
            Y, _ = self.outcome_transform(Y, X=X)
        if Y.shape[-2:] != (X.shape[-2], self.num_outputs):
            raise ValueError(
                f"Y has shape {tuple(Y.shape)}, but X has {X.shape[-2]} rows and the model "
                f"{self.num_outputs} outputs."
            )
        if self.num_outputs > 1:
            X, Y, noise = multioutput_to_batch_mode_transform(X, Y, self.num_outputs, noise)
            return self.get_fantasy_model(X, Y, noise=noise)
        return self.get_fantasy_model(X, Y[..., 0], noise=None if noise is None else noise[..., 0])

    def get_fantasy_model(
        self, inputs: Tensor, targets: Tensor, noise: Tensor | None = None
    ) -> Self:
        """Condition on raw inputs and transformed targets, as ``ModelListGP`` passes them."""
        checks.finite("X", inputs)
        checks.finite("Y", targets)
        sparse, known = self.sparse_posterior, {} if noise is None else {"noise": noise}
        likelihood = self.likelihood.get_fantasy_likelihood(**known)
        X = self.transform_inputs(inputs)
        data = self.observations(X, targets, **known)
        shared = [sparse, self._fantasies, self._allocator, self._blocks, self._built_from]
        shared += stored_tensors(self)
        new = deepcopy(self, {id(self.likelihood): likelihood} | {id(v): v for v in shared})
        append_rows(new, inputs, X, targets)
        new._built_from = Snapshot(hyperparameters(new))
        new._aug_batch_shape = torch.broadcast_shapes(self._aug_batch_shape, targets.shape[:-1])
        new._input_batch_shape = new._aug_batch_shape[: -1 if self.num_outputs > 1 else None]
        if self._fantasies is not None:
            new._fantasies = self._fantasies.given(data)
        elif new._aug_batch_shape != self._aug_batch_shape or inputs.requires_grad:
            new._fantasies = Fantasies(sparse, data, inducing=self.is_automatic or self.is_exact)
        else:
            with torch.no_grad():
                if self.is_automatic or self.is_exact:
                    sparse = new._join(sparse, inputs)
                new._sparse = sparse.given(data)
        return new

    def subset_output(self, idcs: list[int]) -> Self:
        """Return a model of some of the outputs."""
        subset: Self = super().subset_output(idcs)
        subset._clear_cache()
        return subset

    def set_train_data(self, *args: Any, **kwargs: Any) -> None:
        """Replace the training data."""
        super().set_train_data(*args, **kwargs)
        self._clear_cache()

    @property
    def raw_inputs(self) -> Tensor:
        """The training inputs before the input transform."""
        return raw_inputs(self)

    def as_trained(self, X: Tensor) -> Tensor:
        """Transform points as training inputs are, without learning anything from them."""
        transform = getattr(self, "input_transform", None)
        return X if transform is None else transform.preprocess_transform(X)

    def sparse_prior(self, covar_module: Kernel | None = None) -> SparsePosterior:
        """Return the closed form before any data, on the present inducing points."""
        kernel = as_kernel(self.covar_module if covar_module is None else covar_module)
        return SparsePosterior.prior(kernel, kernel.embed(self.as_trained(self._inducing_points)))

    @property
    def sparse_posterior(self) -> SparsePosterior:
        """The posterior's closed form, apart from batched fantasies. Built on first use."""
        if self.training or self._sparse is None:
            self.eval()
        if self._sparse is None or not self._built_from.matches(hyperparameters(self)):
            self._clear_cache()
            self._built_from = Snapshot(hyperparameters(self))
            with torch.no_grad():
                self._inducing_points = self.inducing_points
                # A copy, so that conditioned models keep their kernel if this one is refitted.
                prior = self.sparse_prior(deepcopy(self.covar_module).requires_grad_(False))
                self._covered = self.is_exact
                data = self.observations(self.train_inputs[0], self.train_targets)
                self._sparse = replace(prior, residual_noise=self.is_automatic).given(data)
        return self._sparse

    def latent_covariance(self) -> Covariance | None:
        """Return the predictive covariance on transformed points, unless the model is batched."""
        sparse = self.sparse_posterior
        return None if self._fantasies or self._aug_batch_shape else sparse.covariance

    @property
    def is_exact(self) -> bool:
        """Whether every training row is known to be an inducing point."""
        if self._covered is None:
            self._covered = inducing.covers(self._inducing_points, self.raw_inputs)
        return self._covered

    @property
    def prediction_strategy(self) -> DefaultPredictionStrategy | None:
        """The exact GP's n x n caches, which Ax's ``posterior_derivative`` reads."""
        if self.training:
            return None
        X = self.train_inputs[0]
        if X.shape[-2] > _DENSE_ROWS or not (self.is_automatic or self.is_exact):
            raise UnsupportedError(
                "This needs an exact GP's n x n matrices, which SparseGP builds only with "
                f"automatic inducing points and at most {_DENSE_ROWS:,} rows. For derivatives, "
                "use torch.autograd on model.posterior(X).mean."
            )
        return DefaultPredictionStrategy([X], self.forward(X), self.train_targets, self.likelihood)

    @prediction_strategy.setter
    def prediction_strategy(self, _: None) -> None:
        pass

    def _join(self, sparse: SparsePosterior, X: Tensor) -> SparsePosterior:
        old = self._inducing_points
        most = max(inducing.ALLOCATED, len(old) + inducing.KEEP_ALL)
        least = automatic.tolerance(self.likelihood.noise)
        limits = (most, inducing.KEEP_ALL, least) if self.is_automatic else (most, most, 0.0)
        Z = inducing.InducingChooser(self.covar_module, self.as_trained).extend(old, X, *limits)
        self._inducing_points, self._covered = Z, self.is_exact and inducing.covers(Z, X)
        if len(Z) == len(old):
            return sparse
        return sparse.joined_by(sparse.kernel.embed(self.as_trained(Z[len(old) :])))

    def observations(self, X: Tensor, targets: Tensor, **known: Tensor) -> Observations:
        """Return transformed inputs with their targets less the prior mean, and their noise."""
        y = targets - self.mean_module(X)
        zeros = y.new_zeros(X.shape[:-1])
        noise = self.likelihood.forward(zeros, X, **known).variance
        return Observations(X, y, noise if self.training else noise.detach())

    def training_observations(self) -> Observations:
        """Return the training data as `observations` does."""
        return self.observations(self.as_trained(self.raw_inputs), self.train_targets)

    def blocks(self, X: Tensor, targets: Tensor) -> Blocks:
        """Return the blocks that the likelihood of these data is estimated from."""
        key = _checksum(self.raw_inputs[..., :EXACT_ROWS, :], targets)
        if self._blocks is None or self._blocks[0] != key:
            self._blocks = key, Blocks.of(X, targets)
        return self._blocks[1]

    def _objective(self, X: Tensor, targets: Tensor) -> Tensor:
        """Return the exact likelihood or its estimate by blocks; or else the collapsed bound."""
        data, kernel = self.observations(X, targets), as_kernel(self.covar_module)
        if self._own_rule == AUTOMATIC:
            self._rule = AUTOMATIC
            return self.blocks(X, targets).log_likelihood(kernel, data)
        # Fewer points than the count were enough only for the kernel that chose them.
        short = len(self._inducing_points) < self._rule and not self.is_exact
        outgrown = short and self.chooses_inducing_points and self._chosen_for != self._checksum()
        if outgrown or self._rule != self._own_rule or not len(self._inducing_points):
            self.choose_inducing_points()
        if X.shape[-2] <= EXACT_ROWS and self.is_exact:  # The same value, for a third of the work.
            return log_likelihood(kernel, data)
        return self.sparse_prior().collapsed_bound(data)

    def _checksum(self) -> int:
        return _checksum(self.raw_inputs, self.train_targets, *hyperparameters(self))

    def _clear_cache(self) -> None:
        super()._clear_cache()
        self._sparse = self._fantasies = self._covered = None

    def _apply(self, fn: Callable[[Tensor], Tensor]) -> Self:
        before = self._buffers.get("_inducing_points")
        super()._apply(fn)
        if before is not self._buffers.get("_inducing_points"):
            self._clear_cache()
        return self
