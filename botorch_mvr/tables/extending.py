"""A campaign's state with more candidates, factors or outcomes. Candidate numbers all stay."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..loop import Range, View, state
from ..numerics.picks import Floats
from ..runs.outcome import Aims, Outcome
from ..space.factors import Levels
from ..space.region import LISTED_COMBINATIONS, Region
from ..space.rule_text import read_rule
from ..space.rules import all_hold
from .encoding import Encoding
from .store import Saved

_DECLARED = ("factors", "inequality_constraints", "equality_constraints")
_MOST_ROWS = 2 * 10**7


def extended(
    saved: Saved, numbered: pd.DataFrame, view: View, more: Any, so_far: Mapping[Any, Any]
) -> Saved:
    """Return the state with more rows or values; ``numbered`` has every numbered point's row."""
    if not isinstance(more, pd.DataFrame | Mapping):
        raise TypeError("extend takes a table of rows, or a dict of levels and ranges.")
    numbers = np.arange(len(numbered))
    outside = (numbers >= len(saved.table)) & view.is_outside(numbers)
    outside[saved.progress.get("outside", [])] = True
    declared = saved.progress.get("declared") or {name: saved.settings[name] for name in _DECLARED}
    saved = replace(saved, table=numbered, progress=saved.progress | {"declared": declared})
    for name in (name for name in so_far if name not in more or name in numbered):
        raise ValueError(f"so_far is for factors that are new, and {name!r} is none.")
    for name in (name for name in more if name not in numbered):
        if name not in so_far:
            raise ValueError(
                f"{name!r} is none of the factors {saved.encoding.columns}. If it is a new one, "
                f"say with so_far which value it has had until now."
            )
        saved = _with_factor(saved, name, more[name], so_far[name])
    if isinstance(more, pd.DataFrame):
        if not view.listed:
            raise ValueError("This space is not a list of rows; extend it by levels or ranges.")
        return _with_rows(replace(saved, encoding=saved.encoding.knowing(more)), more, outside)
    for name in (name for name in more if name not in saved.encoding.columns):
        raise ValueError(f"{name!r} is a label, and no factor.")
    encoding, coded = _coded(saved.encoding, more)
    saved = replace(saved, encoding=encoding)
    if declared["factors"] is None:
        return _with_rows(saved, _crossed(saved, outside, coded), outside)
    return _with_values(saved, coded, outside)


def _with_factor(saved: Saved, name: Any, values: Any, value: Any) -> Saved:
    """Return the state with one more factor, which has had one value throughout."""
    if saved.settings["covar_module"] or saved.settings.get("model"):
        raise ValueError(f"This campaign's own kernel or model has no place for {name}.")
    old, own = (
        saved.encoding,
        Encoding.of_factors(
            {name: values if isinstance(values, Range | range) else [value, *values]}
        )[0],
    )
    code = float(own.encode(pd.DataFrame({name: [value]}))[0, 0])
    encoding = Encoding([*old.columns, name], old.levels | own.levels, old.whole + own.whole)
    settings: dict[str, Any]
    settings, declared = (
        saved.settings | {"cat_dims": encoding.cat_dims},
        dict(saved.progress["declared"]),
    )
    declared["factors"] = declared["factors"] and [*declared["factors"], [code]]
    if layout := saved.settings.get("layout"):
        settings["layout"] = layout | {"controls": [[*each, code] for each in layout["controls"]]}
    related = [
        replace(each, X=np.pad(each.X, ((0, 0), (0, 1)), constant_values=code))
        for each in saved.knowledge.related
    ]
    table = saved.table.copy()
    table[name] = [value] * len(table)
    progress = saved.progress | {"declared": declared}
    return Saved(
        table, encoding, settings, progress, saved.ledger, replace(saved.knowledge, related=related)
    )


def _coded(encoding: Encoding, more: Mapping[Any, Any]) -> tuple[Encoding, dict[Any, Any]]:
    """Return the encoding with the new levels, and each factor's new codes, numbers or `Range`."""
    coded = {}
    for name, values in more.items():
        own, (factor,) = Encoding.of_factors({name: values})
        if name in encoding.levels:
            if isinstance(factor, Range):
                raise ValueError(f"{name} has levels, so extend it by a list of those.")
            column = pd.DataFrame({name: list(values)}, dtype=object)
            encoding = encoding.knowing(column, partly=True)
            factor = encoding.only([name]).encode(column)[:, 0].tolist()
        elif own.levels:
            raise ValueError(f"{name} is a number, so it cannot take the levels {list(values)}.")
        elif not own.whole:
            encoding = replace(encoding, whole=[each for each in encoding.whole if each != name])
        coded[name] = factor
    return encoding, coded


def _crossed(saved: Saved, outside: Any, coded: Mapping[Any, Any]) -> pd.DataFrame:
    """Return a table's rows, and each combination of its other factors with each new value."""
    encoding = saved.encoding
    known = [
        encoding.columns[each["name"]]
        for each in saved.settings.get("outcomes", ())
        if each["known"]
    ]
    X = pd.DataFrame(encoding.encode(saved.table[~outside]), columns=encoding.columns)
    for name, factor in coded.items():
        if isinstance(factor, Range) and factor.count == math.inf:
            raise ValueError(f"The candidates are a table, so {name} needs a step or a list.")
        values = np.setdiff1d(factor.values() if isinstance(factor, Range) else factor, X[name])
        others = X.drop(columns=name).assign(**{"\0": 0}).drop_duplicates().drop(columns="\0")
        for outcome in (each for each in known if len(values) and _depends(X, each, name, known)):
            raise ValueError(
                f"{outcome} is not known for a new {name}; extend by rows that have it."
            )
        if len(X) + len(others) * len(values) > _MOST_ROWS:
            raise ValueError(f"That would make over {_MOST_ROWS:,} rows, which is the limit.")
        X = pd.concat([X, others.merge(pd.DataFrame({name: values}), how="cross")])
    return encoding.decode(X.to_numpy())


def _depends(X: pd.DataFrame, outcome: Any, factor: Any, known: list[Any]) -> bool:
    """Tell whether the other factors leave a known outcome open."""
    rest = [name for name in X.columns if name != factor and name not in known]
    return len(X[[*rest, outcome]].drop_duplicates()) > max(
        len(X[rest].drop_duplicates()) * bool(rest), 1
    )


def _wider(old: Any, new: Any) -> Any:
    """Return a factor with the values of both."""
    one, other = (f if isinstance(f, Range | Levels) else Levels(f) for f in (old, new))
    ends = min(one.low, other.low), max(one.high, other.high)
    if math.inf in (one.count, other.count):
        log = any(isinstance(f, Range) and f.log for f in (one, other)) and ends[0] > 0
        return Range(*map(float, ends), log=log)
    every = np.union1d(one.values(), other.values())
    for like in (f for f in (other, one) if isinstance(f, Range) and f.step):
        steps = (every - ends[0]) / like.step
        if np.allclose(steps, np.arange(len(every))):
            return replace(like, low=ends[0], high=ends[1], log=like.log and ends[0] > 0)
    return every.tolist()


def _with_values(saved: Saved, coded: Mapping[Any, Any], outside: Any) -> Saved:
    """Return a space of factors with more values: as a table if it can be listed."""
    encoding, declared = saved.encoding, saved.progress["declared"]
    pairs = zip(encoding.columns, map(state.factor_of, declared["factors"]), strict=True)
    factors = [_wider(old, coded[name]) if name in coded else old for name, old in pairs]
    declared = declared | {"factors": state.plain(factors)}
    saved = _recompiled(replace(saved, progress=saved.progress | {"declared": declared}))
    region = Region(
        [f if isinstance(f, Range | Levels) else Levels(f) for f in factors],
        encoding.cat_dims,
        declared["inequality_constraints"],
        declared["equality_constraints"],
        state.rules_of(saved.settings),
    )
    if (listed := region.listed(LISTED_COMBINATIONS)) is not None:
        return _with_rows(saved, encoding.decode(listed), outside)
    points = encoding.encode(saved.table).tolist()
    progress: dict[str, Any] = saved.progress | {"declared": {}, "outside": [], "points": points}
    return replace(
        saved, table=saved.table[:0], settings=saved.settings | declared, progress=progress
    )


def _recompiled(saved: Saved) -> Saved:
    """Return the state with its rules read again: one that compares two factors has new cases."""

    def again(rules: Any) -> Any:
        encoding = saved.encoding
        return [
            state.plain(read_rule(rule["text"], encoding.columns, encoding.levels))
            for rule in rules
        ]

    settings, progress = (
        part | ({key: again(part[key])} if key in part else {})
        for part, key in ((saved.settings, "rules"), (saved.progress, "exclusions"))
    )
    return replace(saved, settings=settings, progress=progress)


def _with_rows(saved: Saved, rows: pd.DataFrame, outside: Any) -> Saved:
    """Return the state as a table that has these rows too. A row that is there keeps its number."""
    saved, old = _recompiled(saved), saved.table
    encoding = saved.encoding
    rows = rows.reindex(columns=old.columns).astype(
        dict.fromkeys(old.select_dtypes("float32"), "float32")
    )
    X = encoding.encode(rows)
    kept = all_hold(state.rules_of(saved.settings), X) & ~pd.DataFrame(X).duplicated().to_numpy()
    found = _first_equal(encoding.encode(old), X[kept])
    rows, count = rows[kept], len(old)
    order, opened = np.arange(count), found[found >= 0][outside[found[found >= 0]]]
    order[opened] = count + np.flatnonzero(np.isin(found, opened))
    order = np.append(order, count + np.flatnonzero(found < 0))
    table = pd.concat([old, rows] if count else [rows]).iloc[order]
    table = table.astype(dict.fromkeys(old.select_dtypes("category"), "category")).reset_index(
        drop=True
    )
    still = np.setdiff1d(np.flatnonzero(outside), opened).tolist()
    declared = saved.progress["declared"]
    progress: dict[str, Any] = saved.progress | {
        "points": [],
        "outside": still,
        "declared": declared["factors"] and declared,
    }
    listed: dict[str, Any] = {
        "factors": None,
        "inequality_constraints": [],
        "equality_constraints": [],
    }
    return replace(saved, table=table, settings=saved.settings | listed, progress=progress)


def _first_equal(known: Floats, points: Floats) -> Any:
    """Return the first known row that equals each point, or -1."""
    table = pd.DataFrame(np.vstack([known, points]).round(12) + 0.0)
    group = table.groupby(list(table), sort=False).ngroup().to_numpy()
    first = np.unique(group, return_index=True)[1][group[len(known) :]]
    return np.where(first < len(known), first, -1)


def with_outcome(saved: Saved, old: list[Outcome], new: Outcome) -> Saved:
    """Return the state with one more outcome, or with one of that name replaced."""
    before = {each.name: each for each in old}
    if before.get(new.name, new).known != new.known:
        raise ValueError(f"{new.name} cannot change between known and measured.")
    outcomes = list(Aims.of(list((before | {new.name: new}).values())).outcomes)
    ledger, knowledge = saved.ledger, saved.knowledge
    if new.name not in before and not new.known:
        wider = [
            replace(each, Y=np.pad(each.Y, ((0, 0), (0, 1)), constant_values=np.nan))
            for each in knowledge.related
        ]
        ledger, knowledge = ledger.with_outcome(), replace(knowledge, related=wider)
    names = [each.name for each in outcomes]
    coded = state.plain(list(map(saved.encoding.numbered, outcomes)))
    settings = saved.settings | {
        "outcomes": coded,
        "minimize": False,
        "target": names if len(names) > 1 else names[0],
    }
    return replace(saved, settings=settings, ledger=ledger, knowledge=knowledge)
