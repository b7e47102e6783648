"""Pictures of several outcomes: the front, and the part of the space that passes."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import FigureBase

from ..tables import Campaign
from .style import BEST, ESTIMATE, READING, believed, picture, remark, short

_PANELS, _COLUMNS = 6, 3
_SAMPLED = 2**14
_BINS = 24


def _columns(table: pd.DataFrame, name: str) -> tuple[pd.Series, ...]:
    """Return an outcome's estimates and their ends; a known one has no width."""
    return (
        table[name],
        table.get(f"{name}_lower", table[name]),
        table.get(f"{name}_upper", table[name]),
    )


@picture(9, 4.2)
def front(campaign: Campaign, figure: FigureBase) -> None:
    """Draw the readings and the front for each pair of outcomes, with their limits."""
    outcomes = sorted((o for o in campaign.outcomes if o.matters), key=lambda o: o.goal is None)
    pairs = list(combinations(outcomes, 2))[:_PANELS]
    if not pairs:
        remark(figure.subplots(), "A front needs two outcomes with a goal or a limit.")
        return
    runs, found, best = believed(campaign), campaign.front(), campaign.best()
    figure.suptitle(
        "Front: estimates with intervals, and the recommendation (orange)"
        if len(found)
        else "Readings: none is yet known to meet the limits",
        fontsize=11,
    )
    colours = np.where(found["candidate"] == best.index, BEST, ESTIMATE).tolist()
    for place, (across, up) in enumerate(pairs, 1):
        axes = figure.add_subplot(-(-len(pairs) // _COLUMNS), min(len(pairs), _COLUMNS), place)
        axes.plot(runs[across.name], runs[up.name], ".", color=READING, alpha=0.4, markersize=4)
        (x, left, right), (y, bottom, top) = (_columns(found, o.name) for o in (across, up))
        axes.hlines(y, left, right, colours, alpha=0.5)
        axes.vlines(x, bottom, top, colours, alpha=0.5)
        axes.scatter(x, y, 22, colours or None, zorder=3)
        for outcome, draw in ((across, axes.axvline), (up, axes.axhline)):
            for value, style in (
                (outcome.at_least, "--"),
                (outcome.at_most, "--"),
                (outcome.near, ":"),
            ):
                if value is not None:
                    draw(value, color="black", linestyle=style, linewidth=0.8)
        axes.set(xlabel=short(across.name, 30), ylabel=short(up.name, 30))


@picture(9, 4.2)
def passing(campaign: Campaign, figure: FigureBase) -> None:
    """Draw where the limits are met, over the two factors that decide most."""
    axes, loop, encoding = figure.subplots(), campaign.loop, campaign.encoding
    if not loop.view.aims.limited:
        remark(axes, "No outcome has a limit.")
        return
    points = loop.view.sample(_SAMPLED)
    table = encoding.decode(points)
    chance = pd.Series(np.asarray(loop.predict(points).probability), table.index)
    bins = {
        name: column.astype(str)
        if name in encoding.levels
        else column
        if column.nunique() <= _BINS
        else column.groupby(
            pd.qcut(column, _BINS // 2, duplicates="drop"), observed=True
        ).transform("median")
        for name, column in table.items()
    }
    names = list[Any]()
    while len(names) < min(len(bins), 2):
        chosen = [bins[name] for name in names]
        told = {
            n: chance.groupby([*chosen, bins[n]]).transform("mean").var()
            for n in bins
            if n not in names
        }
        names.append(max(told, key=told.__getitem__))
    second = bins[names[1]] if len(names) > 1 else pd.Series("", table.index)
    grid = chance.groupby([second.to_numpy(), bins[names[0]].to_numpy()]).mean().unstack()
    for _ in range(2):  # Of many levels on either side, keep those that pass most.
        grid = grid.loc[grid.index.isin(grid.mean(axis=1).nlargest(_BINS).index)].T
    mesh = axes.pcolormesh(grid.to_numpy(), vmin=0, vmax=1, cmap="viridis")
    figure.colorbar(mesh, label="share of candidates that pass")
    for axis, values, turn in ((axes.xaxis, grid.columns, 45), (axes.yaxis, grid.index, 0)):
        labels = [f"{v:.3g}" if isinstance(v, float) else short(v, 16) for v in values]
        axis.set_ticks(np.arange(len(values)) + 0.5, labels, rotation=turn, fontsize=7, ha="right")
    axes.set(title="Where the limits are met", xlabel=short(names[0], 40))
    axes.set_ylabel(short(names[1], 40) if len(names) > 1 else "")
