"""Tables of other campaigns' results, as `Related`."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..runs.related import MOST_RELATED, Related
from ..runs.results import Results
from .encoding import Encoding
from .outcomes import results_in

if TYPE_CHECKING:
    from .campaign import Campaign


def related_in(
    campaign: Campaign, given: Any, by: Hashable | None
) -> tuple[list[Related], Encoding]:
    """Return what `Campaign.learn_from` was given, and the encoding with its levels."""
    if by in campaign.encoding.columns:
        raise ValueError(f"{by} is a factor here, so record these results with add.")
    listed = given if isinstance(given, list | tuple) else [given]
    named = given.items() if isinstance(given, Mapping) else ((None, each) for each in listed)
    encoding, found, kind = campaign.encoding, [], type(campaign)
    typical = np.quantile(campaign.loop.view.sample(256), 0.5, axis=0, method="lower")
    for name, source in named:
        if isinstance(source, str | PathLike):
            name, source = name or Path(source).stem, kind.load(source)
        if isinstance(source, kind):
            tasks = _tasks_in(_history(source, campaign), None, str(name or "related"))
        elif isinstance(source, pd.DataFrame):
            tasks = _tasks_in(source.reset_index(drop=True), by, str(name or "related"))
        else:
            raise TypeError(f"learn_from takes tables and campaigns, not {source!r}.")
        for task, runs in tasks:
            one, encoding = _related(task, runs, encoding, campaign.measured, typical)
            found.append(one)
    return found, encoding


def _history(other: Campaign, ours: Campaign) -> pd.DataFrame:
    """Return another campaign's history. If each has one outcome, their names may differ."""
    history = other.history
    if len(ours.measured) == len(other.measured) == 1 and ours.target != other.target:
        sign = ours.loop.view.aims.measured[0].sign * other.loop.view.aims.measured[0].sign
        history[ours.target] = sign * history[other.target]
    return history


def weights(campaign: Campaign) -> pd.DataFrame:
    """Return the table of `Campaign.related`."""
    rows = []
    for j, outcome in enumerate(campaign.measured):
        found = campaign.loop.related_weights(j)
        total = sum(map(abs, found.values())) or 1.0
        for each in (each for each in campaign.loop.knowledge.related if j in each.informative):
            weight, results = found.get(each.name, np.nan), int(np.isfinite(each.Y[:, j]).sum())
            rows.append((each.name, outcome, results, weight, abs(weight) / total))
    return pd.DataFrame(rows, columns=["campaign", "outcome", "results", "weight", "share"])


def _tasks_in(table: pd.DataFrame, by: Any, name: str) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield the name and the rows of each campaign in a table."""
    if by is None:
        yield name, table
        return
    if by not in table:
        raise ValueError(f"{name} has no column {by!r}; it has {list(table)}.")
    if table[by].isna().any():
        raise ValueError(f"{name}, row {table[by].isna().argmax()}: {by} is empty.")
    if (count := table[by].nunique()) > MOST_RELATED:
        raise ValueError(f"The limit is {MOST_RELATED} related campaigns, but {by} has {count}.")
    for value, rows in table.groupby(by, sort=False, observed=True):
        yield str(value), rows


def _related(
    name: str,
    table: pd.DataFrame,
    encoding: Encoding,
    measured: Sequence[Hashable],
    typical: np.ndarray,
) -> tuple[Related, Encoding]:
    """Return a campaign's results, and the encoding with its levels.

    A factor that it lacks is taken at the ``typical`` point's value, so it says nothing of that.
    """
    if not table.columns.isin(measured).any():
        raise ValueError(
            f"{name} has no column {measured[0]!r}; it has {list(table)}. Rename its outcome."
        )
    shared = [column for column in encoding.columns if column in table]
    if not shared:
        raise ValueError(f"{name} has none of the factors {encoding.columns}.")
    table = table.reindex(columns=[*shared, *measured])
    places = [f"{name}, row {row}" for row in table.index]
    filled, cells, _ = results_in(table, measured, None, places)
    Y = Results.of(np.flatnonzero(filled), cells, None, "rows", len(measured)).values
    valued = ~np.isnan(Y).all(1)
    table = table.iloc[np.flatnonzero(filled)[valued]]
    encoding = encoding.knowing(table, partly=True)
    X = np.tile(typical, (len(table), 1))
    try:
        X[:, list(map(encoding.columns.index, shared))] = encoding.only(shared).encode(table)
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None
    return Related(name, X, Y[valued]), encoding
