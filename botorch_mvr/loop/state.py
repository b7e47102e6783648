"""A loop as plain data, and back. A pool's rows are left to the caller."""

import math
import warnings
from dataclasses import asdict, fields
from typing import TYPE_CHECKING, Any

import numpy as np

from ..numerics.picks import Rows
from ..runs.outcome import Outcome
from ..runs.table import RunTable
from ..space.factors import Levels, Range
from ..space.index import NEVER
from ..space.rules import Rule
from .kernel_specs import Stored, from_spec, to_spec
from .layout import Layout
from .results import Standing
from .sbpe import SBPE

if TYPE_CHECKING:
    from gpytorch.kernels import Kernel

_KERNELS = ("covar_module", "assumptions")


def settings_of(loop: SBPE) -> dict[str, Any]:
    """Return the arguments that the loop was made with, as JSON can hold them."""
    setup = loop.setup
    settings = {field.name: plain(getattr(setup, field.name)) for field in fields(setup)}
    del settings["device"]
    if settings.pop("model") is not None:
        settings["model"] = True
    for name, default in (("top_k", 1), ("outcomes", None), ("rules", []), ("layout", None)):
        if settings[name] == default:
            del settings[name]
    for name in _KERNELS:
        if settings[name] is not None:
            settings[name] = to_spec(settings[name], _probe(loop.space.X.shape[1]))
    return settings


def progress_of(loop: SBPE) -> dict[str, Any]:
    """Return all that has changed since, but for the ledger."""
    space = loop.space
    excluded = np.flatnonzero((space.closed >= 0) & (space.closed < NEVER))
    more = {"exclusions": plain(space.exclusions), "vacated": list(loop.vacated)}
    return {name: part for name, part in more.items() if part} | {
        "sizes": list(map(int, loop.sizes)),
        "points": space.X[space.listed :].tolist(),
        "excluded": np.column_stack([space.order[excluded], space.closed[excluded]]).tolist(),
        "standings": [asdict(standing) for standing in loop.past],
    }


def _missing_model(*_: Any) -> Any:
    raise ValueError(
        "This campaign uses a model of its own. Pass that again, as Campaign.load(path, model=...)."
    )


def arguments(
    settings: dict[str, Any], columns: int, kernel: "Kernel | None", model: Any = None
) -> dict[str, Any]:
    """Invert `settings_of`; ``kernel`` and ``model`` are the user's own, if there are such."""
    result = dict(settings)
    if outcomes := result.pop("outcomes", None):
        result["target"] = [Outcome(**each) for each in outcomes]
    result["rules"] = rules_of(settings)
    result["layout"] = settings.get("layout") and Layout(**settings["layout"])
    if settings.get("model"):
        result["model"] = model or _missing_model
    elif model is not None:
        raise ValueError("it uses the default model, so none can be passed")
    if settings["factors"] is not None:
        result["factors"] = list(map(factor_of, settings["factors"]))
    used = [name for name in _KERNELS if settings[name] is not None]
    if kernel is not None and not used:
        raise ValueError("it uses the default kernel, so none can be passed")
    return result | {name: from_spec(settings[name], kernel, _probe(columns)) for name in used}


def rules_of(settings: dict[str, Any]) -> list[Rule]:
    """Return the rules in saved settings."""
    return [Rule(**each) for each in settings.get("rules", ())]


def resume(loop: SBPE, progress: dict[str, Any], ledger: RunTable) -> None:
    """Bring a new loop to where one with the same settings was."""
    space = loop.space
    if progress["points"]:
        space.enter(np.array(progress["points"]))
    for number, rounds in progress["excluded"]:
        space.closed[space.place[number]] = rounds
    space.exclusions = tuple(Rule(**each) for each in progress.get("exclusions", ()))
    loop.sizes, loop.vacated = list(progress["sizes"]), list(progress.get("vacated", ()))
    loop.past = [Standing(**standing) for standing in progress["standings"]]
    loop.ledger = ledger


def carry_over(
    loop: SBPE, progress: dict[str, Any], runs: RunTable, points: dict[int, Any], unmade: Rows
) -> None:
    """Do as `resume` in another space, where some runs are at these ``points``.

    The ``unmade`` runs are cancelled. Any others that have no point keep only their budget.
    """
    space, ids = loop.space, np.array(list(points), np.intp)
    known = np.array(list(points.values())) if points else loop.view.sample(1)[:1]
    rows = space.enter(space.snapped(known))
    lost = np.setdiff1d(np.arange(len(runs.rows)), ids)
    runs = runs.changed(
        lost, rows=space.order[rows[0]], told=False, skipped=True, values=np.nan, censoring=0
    )
    runs = runs.changed(ids, rows=space.order[rows[: len(ids)]])
    standings = [each | {"index": None} for each in progress["standings"]]
    resume(loop, progress | {"points": [], "excluded": [], "standings": standings}, runs)
    if len(unmade):
        loop.cancel(unmade)


def common_kernels_as_data(options: dict[str, Any]) -> dict[str, Any]:
    """Return some of `SBPE`'s arguments with any kernel described; a custom one is refused."""
    specs = {name: to_spec(options[name], None) for name in _KERNELS if options[name] is not None}
    return options | specs


def with_kernels(options: dict[str, Any]) -> dict[str, Any]:
    """Invert `common_kernels_as_data`."""
    return options | {name: Stored(options[name]) for name in _KERNELS if options[name] is not None}


def factor_of(saved: Any) -> Any:
    """Invert `plain` for a factor."""
    if not isinstance(saved, dict):
        return saved
    with warnings.catch_warnings(action="ignore"):  # The user was warned when it was made.
        return Levels(saved["exact"], exact=True) if "exact" in saved else Range(**saved)


def settings_from_format_1(settings: dict[str, Any]) -> dict[str, Any]:
    """Return settings that list the same candidates as format 1 did, so that numbers stay.

    It could lose the last step of a range far from 0, and took float32 levels for exact in sums.
    """

    def same(saved: Any) -> Any:
        factor = factor_of(saved)
        if not isinstance(factor, Range):
            return {"exact": saved} if constrained and Levels(saved).rounding else saved
        steps = math.floor((factor.high - factor.low) / (factor.step or math.inf) + 1e-9)
        lost = factor.step is not None and factor.count > steps + 1
        return saved | {"high": factor.high - saved["step"] / 2} if lost else saved

    constrained = settings["inequality_constraints"] or settings["equality_constraints"]
    return settings | {"factors": settings["factors"] and list(map(same, settings["factors"]))}


def _probe(columns: int) -> np.ndarray:
    """Return fixed points at several scales, to compare two kernels on."""
    bits = (np.arange(1, 7)[:, None] * np.arange(3, columns + 3) % 7 % 2).astype(float)
    return (bits + np.eye(6, columns)) * np.array([1, 1, 1, 0.1, 0.01, 30])[:, None]


def plain(value: Any) -> Any:
    """Return a setting as JSON can hold it."""
    if isinstance(value, Range | Outcome | Rule | Layout):
        return {field.name: plain(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, Levels):
        return {"exact": value.values().tolist()}
    if isinstance(value, list | tuple | range):
        return list(map(plain, value))
    return value.tolist() if hasattr(value, "tolist") else value
