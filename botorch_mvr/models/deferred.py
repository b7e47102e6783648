"""Training data that is joined up only when somebody reads it.

Look-ahead acquisition functions make thousands of fantasy models and never read their data.
Copying n rows into each would cost far more than the fantasies themselves.
"""

from typing import Any

from torch import Tensor

from ..numerics.fantasies import concatenate


def raw_inputs(model: Any) -> Tensor:
    """Return an exact GP's training inputs before its input transform."""
    X: Tensor = (
        model._original_train_inputs if model._has_transformed_inputs else model.train_inputs[0]
    )
    return X


class Deferred:
    """A training-data attribute of an ``ExactGP`` that first takes in the appended rows."""

    def __set_name__(self, owner: type, name: str) -> None:
        """Keep the value in the instance under the attribute's own name."""
        self._name = name

    def __get__(self, model: Any, owner: type | None = None) -> Any:
        """Return the whole data."""
        return None if model is None else _gathered(model).get(self._name)

    def __set__(self, model: Any, value: Any) -> None:
        """Replace the whole data."""
        _gathered(model)[self._name] = value


def append_rows(model: Any, raw: Tensor, X: Tensor, targets: Tensor) -> None:
    """Note new rows: their inputs before and after the input transform, and their targets."""
    state = vars(model)
    state["_appended"] = (*state.get("_appended", ()), (raw, X, targets))


def stored_tensors(model: Any) -> list[Any]:
    """Return what the model holds of its data, without joining anything."""
    names = ("train_inputs", "_train_targets", "_original_train_inputs", "_appended")
    return [vars(model).get(name) for name in names]


def _gathered(model: Any) -> dict[str, Any]:
    state: dict[str, Any] = vars(model)
    appended = state.pop("_appended", ())
    if appended:
        raw, X, targets = zip(*appended, strict=True)
        y = state["_train_targets"] = concatenate([state["_train_targets"], *targets], -1)
        inputs = concatenate([state["train_inputs"][0], *X], -2)
        state["train_inputs"] = (inputs.expand(*y.shape, -1),)
        if state.get("_original_train_inputs") is not None:
            original = concatenate([state["_original_train_inputs"], *raw], -2)
            state["_original_train_inputs"] = original.detach()
    return state
