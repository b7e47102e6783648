"""How a `SparseGP`'s inducing points go into a ``state_dict`` or a pickle, and come back."""

from typing import Any

import torch
from botorch.models import SingleTaskGP
from torch import Tensor

from . import inducing
from .inducing import AUTOMATIC, GIVEN
from .snapshot import Snapshot


class WithInducingPoints(SingleTaskGP):
    """The part of `SparseGP` that is saved.

    A rule is `AUTOMATIC`, `GIVEN` or a count. ``_own_rule`` is the constructor's, and ``_rule``
    that of the present points: those of a loaded state follow its rule until the next training.
    """

    _inducing_points: Tensor
    _given_points: Tensor | None
    _own_rule: int
    _rule: int
    _blocks: Any

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Unpickle; release 0.1 kept the rule in a buffer."""
        super().__setstate__(state)
        if "_inducing_rule" in self._buffers:
            self._own_rule = self._rule = int(self._buffers.pop("_inducing_rule"))
            del self._buffers["_inducing_checksum"]
            if self._allocator is not None:
                self._own_rule = self._rule = self._rule or inducing.ALLOCATED
            self._chosen_for, self._blocks, self._built_from = -1, None, Snapshot()
            given = self._inducing_points if self._rule == GIVEN else None
            self.register_buffer("_given_points", given, persistent=False)
            self._non_persistent_buffers_set.add("_inducing_points")

    def _save_to_state_dict(self, state: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(state, prefix, keep_vars)
        if (
            self._rule == AUTOMATIC
        ):  # The points follow from the rest, so SingleTaskGP can load this.
            getattr(state, "_metadata", {}).get(prefix[:-1], {})["automatic"] = True
            return
        # BoTorch's rollback writes into a state in place, so its shape must not change.
        Z = self._inducing_points
        room = min(self._rule, self.raw_inputs.shape[:-1].numel()) - len(Z)
        state[prefix + "_inducing_points"] = torch.nn.functional.pad(Z, (0, 0, 0, max(room, 0)))
        state[prefix + "_inducing_used"] = torch.tensor(len(Z))
        state[prefix + "_inducing_rule"] = torch.tensor(self._rule)

    def _load_from_state_dict(
        self, state: dict[str, Any], prefix: str, metadata: dict[str, Any], *args: Any
    ) -> None:
        Z, used, rule, _ = (
            state.pop(f"{prefix}_inducing_{name}", None)
            for name in ("points", "used", "rule", "checksum")
        )
        if Z is not None:  # Automatic points that were saved are chosen anew.
            self._rule, self._chosen_for = int(rule), -1
            self._inducing_points = Z[:used].to(self.raw_inputs, copy=True)
        else:  # From a model with automatic points, or from a SingleTaskGP.
            self._rule = AUTOMATIC if metadata.get("automatic") else self._own_rule
            self._inducing_points = self._inducing_points[:0]
        super()._load_from_state_dict(state, prefix, metadata, *args)
        self._revert_to_original_inputs()  # The input transform's parameters change too.
        self._clear_cache()
