"""How a campaign stands, as data and in words."""

from __future__ import annotations

import html
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .words import FACTOR, in_words, number_format

if TYPE_CHECKING:
    from .campaign import Campaign

LEADERS = 10


def facts(campaign: Campaign, by: float = 0.0) -> dict[str, Any]:
    """Return the counts, the recommendation and the outlook; what is not known yet is None."""
    loop, ledger = campaign.loop, campaign.loop.ledger
    best = campaign.best() if loop.informed else None
    answer = (
        "mean",
        "lower",
        "upper",
        "level",
        "regret_bound",
        "basis",
        "note",
        "probability",
        "estimates",
        "scales",
    )
    offsets = {name: campaign.plate_offsets(name).to_dict() for name in campaign.measured}
    return {
        "target": campaign.target,
        "minimize": loop.view.minimize,
        "round": ledger.round,
        "rounds": len(loop.sizes),
        "budget": loop.budget,
        "asked": int(ledger.asked.sum()),
        "added": int((ledger.own_rounds == 0).sum()),
        "measured": len(ledger.measured),
        "failed": len(ledger.failed),
        "skipped": int(np.delete(ledger.skipped & ledger.asked, ledger.back).sum()),
        "cancelled": int(ledger.cancelled.sum()),
        "exclusions": loop.view.exclusions,
        "pending": len(ledger.pending),
        "done": campaign.done,
        "best_candidate": best and best.index,
        "best": best and best.row.to_dict(),
        **{name: getattr(best, name, None) for name in answer},
        "survivors": best and loop.surviving(),
        "front": best and (1 if loop.view.aims.plain else len(loop.front()[0])),
        "passing": len(loop.passing().X) if best and loop.view.aims.limited else None,
        "outlook": vars(campaign.outlook(by)) if best and not loop.view.proved else None,
        "importance": best and campaign.importance().rename(str).to_dict(),
        "related": campaign.related().to_dict("records"),
        "suspects": campaign.suspects().to_dict("records"),
        "plate_offsets": {name: found for name, found in offsets.items() if found},
    }


def written(table: pd.DataFrame, campaign: Campaign) -> pd.DataFrame:
    """Return the leaders with their numbers as text. An estimate and its ends share a format."""
    result, first = table.copy(), sum(name in table for name in campaign.encoding.columns)
    first += 1 + len(campaign.labels)
    for position, (_, column) in enumerate(table.items()):
        if column.dtype.kind == "f":
            three = table.iloc[:1, position - (position - first) % 3 :].iloc[:, :3]
            form = (
                FACTOR
                if position < first
                else number_format(three)
                if three.shape[1] == 3
                else ".0%"
            )
            result.isetitem(position, [f"{value:{form}}" for value in column])
    return result


def sentences(campaign: Campaign, by: float = 0.0) -> list[str]:
    """Return the facts in words."""
    return in_words(facts(campaign, by), campaign)


def leaders(campaign: Campaign) -> pd.DataFrame:
    """Return the best estimates or some of the front, without the factors that never vary."""
    top = campaign.front() if len(campaign.loop.view.aims.goals) > 1 else pd.DataFrame()
    spread = np.unique(np.linspace(0, len(top) - 1, LEADERS).round())
    top = top.iloc[spread.astype(int)] if len(top) else campaign.top(LEADERS)
    constant = set(compress(campaign.encoding.columns, campaign.loop.view.constant_columns()))
    return top.iloc[:, [name not in constant for name in top]]


def as_html(campaign: Campaign) -> str:
    """Return the sentences and a table of the leaders, with the user's text escaped."""
    text = "".join(f"<p>{html.escape(line)}</p>" for line in sentences(campaign))
    if not campaign.loop.informed:
        return text
    return text + written(leaders(campaign), campaign).to_html(index=False, border=0)
