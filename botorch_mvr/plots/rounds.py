"""Pictures of how a campaign has gone."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import FigureBase
from matplotlib.ticker import MaxNLocator, NullFormatter, StrMethodFormatter

from ..runs.forecasts import quantile
from ..tables import Campaign
from ..tables.summary import LEADERS
from .style import BEST, ESTIMATE, READING, believed, of_target, picture, remark, short

_NAMING = 5


def _standings(campaign: Campaign) -> pd.DataFrame:
    return pd.DataFrame(map(vars, campaign.loop.standings()), dtype=float).replace(
        [np.inf, -np.inf], np.nan
    )


@picture(9, 3.4)
def progress(campaign: Campaign, figure: FigureBase) -> None:
    """Draw the readings, the best estimate and the regret bound, by round."""
    past = _standings(campaign)
    runs, aims = believed(campaign), campaign.loop.view.aims
    name = campaign.outcomes[aims.outcomes.index(aims.lead)].name
    values, bounds = figure.subplots(1, 2, sharex=True)
    spread = np.random.default_rng(0).uniform(-0.2, 0.2, len(runs))
    values.plot(
        campaign.loop.ledger.own_rounds + spread,
        runs[name],
        ".",
        color=READING,
        alpha=0.5,
        label="readings",
    )
    values.plot(
        past["round"], past["mean"], "o-", color=BEST, label="best estimate, with its interval"
    )
    values.vlines(past["round"], past["lower"], past["upper"], color=BEST)
    values.set(title="Best value", xlabel="round", ylabel=short(name, 40))
    values.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    values.legend(
        loc="lower right",
        bbox_to_anchor=(1, 0.98),
        ncols=2,
        fontsize=7,
        columnspacing=0.5,
        handletextpad=0.3,
    )
    bounds.plot(past["round"], past["regret_bound"], "o-", color=BEST, clip_on=False)
    bounds.set(title="Regret bound", xlabel="round", ylabel="most that any other can gain")
    bounds.set_ylim(bottom=0)
    for number in past["round"][past["regret_bound"].isna()].unique():
        bounds.text(
            number,
            0.5,
            "no bound yet",
            rotation=90,
            ha="center",
            va="center",
            color=READING,
            transform=bounds.get_xaxis_transform(),
        )


@picture(4.5, 3.4)
def survivors(campaign: Campaign, figure: FigureBase) -> None:
    """Draw how many candidates could still be the best, by round."""
    past, axes = _standings(campaign).drop_duplicates("round", keep="last"), figure.subplots()
    axes.bar_label(axes.bar(past["round"], past["survivors"], color=ESTIMATE), fmt="{:,.0f}")
    among = "" if campaign.loop.view.listed else " among those proposed"
    axes.set(title=f"Survivors{among}", xlabel="round", ylabel="candidates")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.yaxis.set_minor_formatter(NullFormatter())


def _telling(campaign: Campaign, top: pd.DataFrame) -> list[Any]:
    """Return a few columns that vary among these candidates, first those that tell them apart."""
    columns = [*campaign.encoding.columns, *campaign.labels]
    left, chosen = [name for name in columns if top[name].nunique() > 1], list[Any]()
    while left and len(chosen) < _NAMING:
        factors = [name for name in left if name not in campaign.labels]
        told = {name: len(top[[*chosen, name]].drop_duplicates()) for name in factors or left}
        chosen.append(left.pop(left.index(max(told, key=told.__getitem__))))
    return [name for name in columns if name in chosen]


@picture(9, 3.4)
def leaders(campaign: Campaign, figure: FigureBase) -> None:
    """Draw the best estimates with their intervals and readings."""
    top, runs, axes = campaign.top(LEADERS), believed(campaign), figure.subplots()
    ranks = np.arange(len(top))
    numbers, (mean, lower, upper) = top["candidate"], of_target(campaign, top).to_numpy().T
    colours = np.where(numbers == campaign.best().index, BEST, ESTIMATE).tolist()
    axes.hlines(ranks, lower, upper, colours)
    axes.scatter(mean, ranks, color=colours, zorder=3)
    runs = runs[runs["candidate"].isin(numbers)]
    axes.plot(
        runs[campaign.target],
        pd.Index(numbers).get_indexer(runs["candidate"]),
        "|",
        color="black",
        zorder=4,
    )
    names = [
        " · ".join(short(v, 16) for v in row)
        for row in top[_telling(campaign, top)].astype(object).to_numpy()
    ]
    axes.set_yticks(
        ranks, [f"{name}  #{number}" for name, number in zip(names, numbers, strict=True)]
    )
    axes.invert_yaxis()
    axes.set(
        title="Leaders: estimates, intervals and readings (|)", xlabel=short(campaign.target, 60)
    )


@picture(4.5, 3.4)
def forecasts(campaign: Campaign, figure: FigureBase) -> None:
    """Draw each run's outcome against what was expected before it ran."""
    aims, axes = campaign.loop.view.aims, figure.subplots()
    runs = campaign.loop.ledger.outcome(aims.shown)
    axes.set(title="Forecasts against outcomes", xlabel="forecast", ylabel="outcome")
    runs = runs[~np.isnan(believed(campaign)[campaign.target].to_numpy() + runs.forecasts[:, 0])]
    if not len(runs.rows):
        remark(
            axes,
            "No forecast has been checked."
            + " The proved mode makes none." * campaign.loop.view.proved,
        )
        return
    centre, one, other = (quantile(runs.forecasts, score) for score in (0, -2, 2))
    inside = (runs.values - one) * (runs.values - other) <= 0
    centre = centre.clip(*aims.measured[aims.shown].ends)
    for which, colour, words in ((inside, ESTIMATE, "within"), (~inside, BEST, "beyond")):
        axes.plot(
            centre[which],
            runs.values[which],
            ".",
            color=colour,
            label=f"{which.sum()} {words} 2 sd",
        )
    axes.axline((centre[0], centre[0]), slope=1, color=READING, linewidth=1)
    axes.legend()
