"""A second device for machines without a GPU.

It computes on the CPU but keeps CUDA's rules: its tensors mix with none of the host's, and NumPy
cannot read them. So it finds misplaced tensors and counts copies to the host. It times nothing.
Registering it changes torch for good, so it runs as a program of its own.
"""

import sys
import traceback

import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

from tests.devices import scenarios

_setup_privateuseone_for_python_backend("away")
torch.__future__.set_overwrite_module_params_on_conversion(True)
DEVICE = torch.device("away", 0)
_ops = torch.ops.aten
_COPIES = (_ops._to_copy, _ops.copy_, _ops.to)
_INDEXING = (_ops.index, _ops.index_put, _ops.index_put_, _ops._index_put_impl_)


class Away(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, held):
        layout = held.shape, held.stride(), held.storage_offset()
        tensor = torch.Tensor._make_wrapper_subclass(cls, *layout, dtype=held.dtype, device=DEVICE)
        tensor.held = held
        return tensor

    def tolist(self):
        return self.cpu().tolist()

    def __deepcopy__(self, memo):
        copy = self.detach().clone().requires_grad_(self.requires_grad)
        copy._is_param = getattr(self, "_is_param", False)
        return copy

    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        return _run(func, args, kwargs or {})


def _run(func, args, kwargs):
    checked = (args[0], *args[2:]) if func.overloadpacket in _INDEXING else (args, kwargs)
    tensors = [t for t in tree_leaves(checked) if isinstance(t, torch.Tensor)]
    away = any(isinstance(t, Away) for t in tree_leaves((args, kwargs)))
    at_home = any(t.ndim and not isinstance(t, Away) for t in tensors)
    if away and at_home and func.overloadpacket not in _COPIES:
        raise RuntimeError(f"{func} got tensors on two devices.")
    if kwargs.get("device") is not None:
        away = kwargs["device"].type == DEVICE.type
    plain_args, plain = tree_map_only(Away, lambda t: t.held, (args, kwargs))
    result = func(
        *plain_args, **plain | ({"device": torch.device("cpu")} if "device" in plain else {})
    )
    if not away:
        return result
    return return_and_correct_aliasing(
        func, args, kwargs, tree_map_only(torch.Tensor, Away, result)
    )


class SecondDevice(TorchDispatchMode):
    """Within this, `DEVICE` works."""

    round_trips = 0

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = _run(func, args, kwargs or {})
        if args and isinstance(args[0], Away):
            self.round_trips += not any(isinstance(part, Away) for part in tree_leaves(result))
        return result


class FromPython(TorchFunctionMode):
    """Tensors that are made from lists or arrays pass by the dispatcher, so move them here."""

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), getattr(func, "__name__", "")
        if name == "new_tensor":
            return torch.tensor(args[1], dtype=args[0].dtype).to(args[0].device)
        if name in ("tensor", "as_tensor") and kwargs.get("device") is not None:
            device = kwargs.pop("device")
            return func(*args, **kwargs).to(device)
        if name in ("__getitem__", "__setitem__") and isinstance(args[0], Away):
            index = args[1] if isinstance(args[1], tuple) else (args[1],)
            index = [torch.tensor(np.array(i)).long() if isinstance(i, list) else i for i in index]
            index = tuple(tree_map_only(np.ndarray, torch.tensor, index))
            value = [v if torch.is_tensor(v) else torch.tensor(v).to(args[0]) for v in args[2:]]
            args = (args[0], index, *value)
        return func(*args, **kwargs)


if __name__ == "__main__":
    failed = False
    for scenario in scenarios.ALL:
        try:
            with FromPython(), SecondDevice():
                found = scenario(DEVICE)
            torch.testing.assert_close(found, scenario("cpu"), **scenarios.CLOSE)
        except Exception as error:
            failed = True
            print(scenario.__name__, "".join(traceback.format_exception(error)[-14:])[:3000])
    with FromPython(), SecondDevice() as counted:
        scenarios.many_picks(DEVICE)
    print(counted.round_trips)
    sys.exit(failed)
