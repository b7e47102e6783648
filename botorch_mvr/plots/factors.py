"""Pictures of how the outcome depends on the factors."""

import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import FigureBase
from scipy.spatial import KDTree

from ..numerics.picks import Floats
from ..tables import Campaign
from .style import BEST, ESTIMATE, READING, believed, of_target, picture, remark, short

_PANELS, _COLUMNS, _LEVELS, _POINTS = 12, 3, 24, 50
_SAMPLED = 2**16


def varying(campaign: Campaign) -> dict[Any, pd.Series]:
    """Return the values to draw for each factor that has more than one."""
    view, encoding, result = campaign.loop.view, campaign.encoding, {}
    for name, factor in zip(encoding.columns, view.factors(), strict=True):
        drawn = np.linspace(0, 1, 20 * _POINTS)
        values = factor.values() if view.listed else np.unique(factor.at(drawn))
        if name in encoding.levels:
            column = pd.Series(encoding.levels[name], dtype=object).take(values.astype(int))
        else:
            column = pd.Series(
                np.unique(np.quantile(values, np.linspace(0, 1, _POINTS), method="nearest"))
            )
        if len(column) > 1:
            result[name] = column.reset_index(drop=True)
    return result


def rows_of_effects(factors: int) -> int:
    """Return the number of rows of panels for so many factors."""
    return max(1, math.ceil(min(factors, _PANELS) / _COLUMNS))


def _moved(campaign: Campaign, best: pd.Series, changes: pd.DataFrame) -> Floats:
    """Return the best's point with some factors changed."""
    others = {name: value for name, value in best.items() if name not in changes}
    table = pd.concat([changes, pd.DataFrame(others, changes.index)], axis=1)
    return campaign.encoding.encode(table).astype(float)


def along(campaign: Campaign, best: pd.Series, name: Any, values: pd.Series) -> pd.DataFrame:
    """Return for each value of a factor the candidate that is most like the best, and its estimate.

    That is the best with only this factor changed, unless there is no such candidate, as in a
    mixture. The factor's own value is in the column ``value``.
    """
    view, encoding = campaign.loop.view, campaign.encoding
    points, column = (
        _moved(campaign, best, pd.DataFrame({name: values})),
        encoding.columns.index(name),
    )
    if not (exists := view.contains(points)).all():
        sample = view.sample(_SAMPLED if view.listed else _SAMPLED // 16)
        centre = _moved(campaign, best, pd.DataFrame(index=[0]))
        sample = np.vstack([centre, sample])
        apart = np.abs(sample - centre) / np.ptp(sample, axis=0).clip(1e-300)
        apart[:, encoding.cat_dims] = apart[:, encoding.cat_dims] > 0
        nearest = np.argsort(np.delete(apart, column, 1).sum(1), kind="stable")
        homes = KDTree(points[:, [column]]).query(sample[nearest][:, [column]])[1]
        found, first = np.unique(homes, return_index=True)
        points[found[~exists[found]]] = sample[nearest[first[~exists[found]]]]
        exists[found] = True
    table = encoding.decode(points[exists])
    return of_target(campaign, campaign.predict(table)).assign(value=table[name].astype(object))


def _occupied(campaign: Campaign, grid: Floats, names: list[Any]) -> Any:
    """Tell which points of a grid over some factors have a candidate in or near their cell."""
    view, columns = campaign.loop.view, list(map(campaign.encoding.columns.index, names))
    both = np.vstack([grid, view.sample(_SAMPLED if view.listed else _SAMPLED // 16)])[:, columns]
    for name, axis in zip(names, both.T, strict=True):
        ticks = np.unique(axis[: len(grid)])
        coarse = 8 if len(ticks) >= _POINTS and name not in campaign.encoding.levels else 1
        axis[:] = np.interp(axis, ticks, np.arange(len(ticks))) / coarse
    near = KDTree(both[len(grid) :]).query(both[: len(grid)], p=np.inf)[0] <= 0.5
    return view.contains(grid) | near & view.listed


def _scale(values: pd.Series) -> str:
    return (
        "log"
        if 0 < 100 * values.min() <= values.max() and values.median() < 0.15 * values.max()
        else "linear"
    )


@picture(9, 6.4)
def effects(campaign: Campaign, figure: FigureBase) -> None:
    """Draw the estimates of candidates like the best, by each factor, over all readings."""
    runs, best, factors = believed(campaign), campaign.best(), list(varying(campaign).items())
    more = f" (the first {_PANELS} factors)" * (len(factors) > _PANELS)
    figure.suptitle(
        f"Effects: the candidates most like the best (orange); grey dots are all readings{more}",
        fontsize=11,
    )
    for place, (name, values) in enumerate(factors[:_PANELS], 1):
        axes = figure.add_subplot(rows_of_effects(len(factors)), min(len(factors), _COLUMNS), place)
        estimates = along(campaign, best.row, name, values)
        values, is_levels = estimates["value"], name in campaign.encoding.levels
        cut = f" (the best {_LEVELS} of {len(values)})" * (is_levels and len(values) > _LEVELS)
        axes.set_title(short(name, 30) + cut, fontsize=9)
        if is_levels:
            ranked = estimates.sort_values("mean", ascending=campaign.loop.view.minimize)
            shown = ranked[:_LEVELS][::-1]
            levels, ranks = pd.Index(values[shown.index]), np.arange(len(shown))
            seen = levels.get_indexer(runs[name].astype(object))
            colours = np.where(levels == best.row[name], BEST, ESTIMATE).tolist()
            axes.plot(
                runs[campaign.target][seen >= 0],
                seen[seen >= 0] - 0.25,
                ".",
                color=READING,
                alpha=0.4,
                markersize=3,
            )
            axes.hlines(ranks, shown["lower"], shown["upper"], colours, alpha=0.5)
            axes.scatter(shown["mean"], ranks, 16, colours, zorder=3)
            axes.set_yticks(ranks, [short(level, 18) for level in levels], fontsize=7)
            axes.set_xlabel(short(campaign.target, 30))
        else:
            values = values.astype(float)
            axes.plot(
                runs[name].astype(float),
                runs[campaign.target],
                ".",
                color=READING,
                alpha=0.4,
                markersize=3,
            )
            axes.fill_between(
                values,
                estimates["lower"],
                estimates["upper"],
                color=ESTIMATE,
                alpha=0.15,
                linewidth=0,
            )
            axes.plot(values, estimates["mean"], color=ESTIMATE)
            axes.plot(float(best.row[name]), best.estimates[campaign.target][0], "o", color=BEST)
            axes.set(xscale=_scale(values), ylabel=short(campaign.target, 24))


@picture(9, 4.5)
def space_map(campaign: Campaign, figure: FigureBase) -> None:
    """Draw the estimate over a space of one or two factors, with the runs."""
    factors = varying(campaign)
    if len(factors) == 1:
        effects(campaign, figure)
        return
    axes, runs, best = figure.subplots(), believed(campaign), campaign.best()
    if len(factors) != 2:
        remark(axes, "A map needs one or two factors.")
        return
    factors = {name: values[: _POINTS + 1] for name, values in factors.items()}
    grid = pd.MultiIndex.from_product(list(factors.values()), names=list(factors)).to_frame(
        index=False
    )
    at = _moved(campaign, best.row, grid)
    mean = np.where(
        _occupied(campaign, at, list(factors)),
        of_target(campaign, campaign.predict(campaign.encoding.decode(at)))["mean"],
        np.nan,
    )
    mean = mean.reshape([len(v) for v in factors.values()])
    ticks, points = [], []
    for (name, values), axis, side in zip(
        factors.items(), (axes.xaxis, axes.yaxis), "xy", strict=True
    ):
        seen = pd.Series([*runs[name], best.row[name]], dtype=object)
        if name in campaign.encoding.levels:
            ticks.append(np.arange(len(values)))
            points.append(seen.map(dict(zip(values, ticks[-1], strict=True))).astype(float))
            axis.set_ticks(ticks[-1], list(map(short, values)), rotation=45 * (side == "x"))
        else:
            ticks.append(values.to_numpy())
            points.append(seen.astype(float))
            axes.set(**{f"{side}scale": _scale(values)})
        axis.set_label_text(short(name, 40))
    colours = "viridis_r" if campaign.loop.view.minimize else "viridis"
    mesh = axes.pcolormesh(*ticks, mean.T, shading="nearest", cmap=colours, rasterized=True)
    figure.colorbar(mesh, label=f"estimated {short(campaign.target, 30)}")
    axes.plot(
        points[0][:-1],
        points[1][:-1],
        ".",
        color="white",
        markeredgecolor="black",
        markeredgewidth=0.4,
    )
    axes.plot(
        points[0][-1:], points[1][-1:], "*", color=BEST, markeredgecolor="white", markersize=15
    )
    axes.set_title("Map, with the runs and the best (star)")
