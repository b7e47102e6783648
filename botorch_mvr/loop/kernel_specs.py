"""Kernels and assumptions as plain data, and back. Importing this does not import torch."""

from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from gpytorch.kernels import Kernel

    from ..bounds import Assumptions

Spec = dict[str, Any]

_KERNELS = (
    "Scale",
    "Matern",
    "RBF",
    "RQ",
    "Linear",
    "Polynomial",
    "Periodic",
    "Additive",
    "Product",
)
_PRIORS = {
    "GammaPrior": ("concentration", "rate"),
    "LogNormalPrior": ("loc", "scale"),
    "NormalPrior": ("loc", "scale"),
    "UniformPrior": ("low", "high"),
}
_CONSTRAINTS = {
    "Interval": ("lower_bound", "upper_bound"),
    "GreaterThan": ("lower_bound",),
    "LessThan": ("upper_bound",),
    "Positive": (),
}
_OPTIONS = ("nu", "power", "ard_num_dims")


@dataclass(frozen=True)
class Stored:
    """A common kernel, or assumptions that hold one, not yet built."""

    spec: Spec


def to_spec(value: "Kernel | Assumptions | Stored", probe: np.ndarray | None) -> Spec:
    """Describe a kernel or assumptions. A custom kernel is known by its values at ``probe``."""
    if isinstance(value, Stored):
        return value.spec
    from ..bounds import Assumptions

    kernel, spec = value, {}
    if isinstance(value, Assumptions):
        stated = {field.name: getattr(value, field.name) for field in fields(value)}
        kernel = stated.pop("kernel")
        spec["assumptions"] = {
            k: v if v is None or isinstance(v, str) else float(v) for k, v in stated.items()
        }
    spec["kernel"] = described = _describe(kernel)
    if not _is_common(described) or _describe(_build(described)) != described:
        if probe is None:
            raise ValueError(f"A custom kernel, {type(kernel).__name__}, cannot be saved this way.")
        spec["custom"] = _values(kernel, probe).tolist()
    return spec


def from_spec(
    spec: Spec, kernel: "Kernel | None", probe: np.ndarray
) -> "Kernel | Assumptions | Stored":
    """Return what a description stands for; ``kernel`` must be the one described."""
    name = spec["kernel"]["class"].rpartition(".")[2]
    if kernel is None:
        if "custom" in spec:
            raise ValueError(f"it uses a custom {name}; pass that again as load(path, kernel=...)")
        return Stored(spec)
    same = _essence(_describe(kernel)) == _essence(spec["kernel"])
    if not same or (
        "custom" in spec and not np.allclose(_values(kernel, probe), spec["custom"], 1e-6, 0)
    ):
        raise ValueError(f"the kernel given differs from the {name} that it was saved with")
    return _holding(spec, kernel)


def built(value: Any) -> Any:
    """Build a stored kernel or assumptions; return anything else as it is."""
    return (
        _holding(value.spec, _build(value.spec["kernel"])) if isinstance(value, Stored) else value
    )


def _holding(spec: Spec, kernel: "Kernel") -> "Kernel | Assumptions":
    from ..bounds import Assumptions

    return Assumptions(kernel, **spec["assumptions"]) if "assumptions" in spec else kernel


def _describe(module: Any) -> Spec:
    kind = type(module)
    name = kind.__name__
    options = {
        key: getattr(module, key)
        for key in _OPTIONS
        if isinstance(getattr(module, key, None), int | float)
    }
    if name in _PRIORS:
        options = {key: getattr(module, key).tolist() for key in _PRIORS[name]}
    if name in _CONSTRAINTS:
        transform = module._transform
        options = {
            "transform": getattr(transform, "__name__", transform and type(transform).__name__)
        }
    tensors = dict(module.named_buffers(recurse=False)) | dict(
        module.named_parameters(recurse=False)
    )
    return {
        "class": f"{kind.__module__.partition('.')[0]}.{name}",
        "options": options,
        "tensors": {
            key: {
                "values": t.tolist(),
                "dtype": str(t.dtype).removeprefix("torch."),
                "learned": t.requires_grad,
            }
            for key, t in tensors.items()
        },
        "parts": {key: _describe(part) for key, part in module.named_children()},
    }


def _essence(spec: Spec) -> Any:
    """Leave out what may differ between two copies of one kernel, such as where it is defined."""
    tensors = {key: tensor["values"] for key, tensor in spec["tensors"].items()}
    parts = {key: _essence(part) for key, part in spec["parts"].items()}
    return spec["class"].rpartition(".")[2], spec["options"], tensors, parts


def _is_common(spec: Spec) -> bool:
    names = [*(f"{name}Kernel" for name in _KERNELS), *_PRIORS, *_CONSTRAINTS]
    known = spec["class"] in (
        "torch.ModuleList",
        "torch.Softplus",
        *(f"gpytorch.{name}" for name in names),
    )
    return known and all(map(_is_common, spec["parts"].values()))


def _build(spec: Spec) -> Any:
    import gpytorch
    import torch

    name, options = spec["class"].rpartition(".")[2], spec["options"]
    tensors = {
        key: torch.tensor(t["values"], dtype=getattr(torch, t["dtype"]))
        for key, t in spec["tensors"].items()
    }
    if name in _PRIORS:
        dtype = next(iter(tensors.values()), torch.empty(0)).dtype
        module = getattr(gpytorch.priors, name)(
            *(torch.tensor(options[key], dtype=dtype) for key in _PRIORS[name])
        )
    elif name in _CONSTRAINTS:
        plain = {} if options["transform"] else {"transform": None}
        module = getattr(gpytorch.constraints, name)(
            *(tensors[key] for key in _CONSTRAINTS[name]), **plain
        )
    elif "kernels" in spec["parts"]:
        module = getattr(gpytorch.kernels, name)(
            *map(_build, spec["parts"]["kernels"]["parts"].values())
        )
    else:
        parts = {key.removeprefix("raw_"): _build(part) for key, part in spec["parts"].items()}
        module = getattr(gpytorch.kernels, name)(**options, **parts)
    for key, tensor in tensors.items():
        if key.startswith("raw_"):
            tensor = torch.nn.Parameter(tensor, spec["tensors"][key]["learned"])
        setattr(module, key, tensor)
    return module


def _values(kernel: Any, probe: np.ndarray) -> np.ndarray:
    from copy import deepcopy

    import torch

    return np.asarray(
        deepcopy(kernel).cpu().double()(torch.tensor(probe).double()).to_dense().detach()
    )
