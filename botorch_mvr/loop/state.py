"""A loop as plain data, and back. A pool's rows are left to the caller."""

from dataclasses import asdict, fields
from typing import TYPE_CHECKING, Any

import numpy as np

from .kernel_specs import Stored, from_spec, to_spec
from .ledger import Ledger
from .results import Standing
from .sbpe import SBPE
from .spaces.catalogue import NEVER
from .spaces.factors import Range

if TYPE_CHECKING:
    from gpytorch.kernels import Kernel

_KERNELS = ("covar_module", "assumptions")


def settings_of(loop: SBPE) -> dict[str, Any]:
    """Return the arguments that the loop was made with, as JSON can hold them."""
    setup = loop.setup
    settings = {name: _plain(value) for name, value in vars(setup).items() if name != "device"}
    if setup.top_k == 1:
        del settings["top_k"]
    for name in _KERNELS:
        if settings[name] is not None:
            settings[name] = to_spec(settings[name], _probe(loop.catalogue.X.shape[1]))
    return settings


def progress_of(loop: SBPE) -> dict[str, Any]:
    """Return all that has changed since, but for the ledger."""
    catalogue = loop.catalogue
    excluded = np.flatnonzero((catalogue.closed >= 0) & (catalogue.closed < NEVER))
    return {
        "sizes": list(map(int, loop.sizes)),
        "points": catalogue.X[catalogue.listed :].tolist(),
        "excluded": np.column_stack(
            [catalogue.order[excluded], catalogue.closed[excluded]]
        ).tolist(),
        "standings": [asdict(standing) for standing in loop.past],
    }


def arguments(settings: dict[str, Any], columns: int, kernel: "Kernel | None") -> dict[str, Any]:
    """Invert `settings_of`; ``kernel`` is the custom one, if there is one."""
    result = dict(settings)
    if settings["factors"] is not None:
        result["factors"] = [Range(**f) if isinstance(f, dict) else f for f in settings["factors"]]
    used = [name for name in _KERNELS if settings[name] is not None]
    if kernel is not None and not used:
        raise ValueError("it uses the default kernel, so none can be passed")
    return result | {name: from_spec(settings[name], kernel, _probe(columns)) for name in used}


def resume(loop: SBPE, progress: dict[str, Any], ledger: Ledger) -> None:
    """Bring a new loop to where one with the same settings was."""
    catalogue = loop.catalogue
    if progress["points"]:
        catalogue.enter(np.array(progress["points"]))
    for number, rounds in progress["excluded"]:
        catalogue.closed[catalogue.place[number]] = rounds
    loop.sizes = list(progress["sizes"])
    loop.past = [Standing(**standing) for standing in progress["standings"]]
    loop.ledger = ledger


def common_kernels_as_data(options: dict[str, Any]) -> dict[str, Any]:
    """Return some of `SBPE`'s arguments with any kernel described; a custom one is refused."""
    specs = {name: to_spec(options[name], None) for name in _KERNELS if options[name] is not None}
    return options | specs


def with_kernels(options: dict[str, Any]) -> dict[str, Any]:
    """Invert `common_kernels_as_data`."""
    return options | {name: Stored(options[name]) for name in _KERNELS if options[name] is not None}


def _probe(columns: int) -> np.ndarray:
    """Return fixed points at several scales, to compare two kernels on."""
    bits = (np.arange(1, 7)[:, None] * np.arange(3, columns + 3) % 7 % 2).astype(float)
    return (bits + np.eye(6, columns)) * np.array([1, 1, 1, 0.1, 0.01, 30])[:, None]


def _plain(value: Any) -> Any:
    if isinstance(value, Range):
        return {field.name: _plain(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, list | tuple | range):
        return list(map(_plain, value))
    return value.tolist() if hasattr(value, "tolist") else value
