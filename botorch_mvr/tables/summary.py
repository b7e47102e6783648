"""How a campaign stands, as data and in words."""

from __future__ import annotations

import html
import math
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from .campaign import Campaign

LEADERS = 10
_FACTOR = ".10g"


def facts(campaign: Campaign) -> dict[str, Any]:
    """Return the counts and the recommendation; what is not known yet is None."""
    loop, ledger = campaign.loop, campaign.loop.ledger
    best = campaign.best() if len(ledger.measured) else None
    answer = ("mean", "lower", "upper", "regret_bound", "basis", "note")
    return {
        "target": campaign.target,
        "minimize": loop.view.minimize,
        "round": ledger.round,
        "rounds": len(loop.sizes),
        "budget": loop.budget,
        "asked": int(ledger.asked.sum()),
        "added": int((~ledger.asked).sum()),
        "measured": len(ledger.measured),
        "failed": len(ledger.failed),
        "skipped": int(np.count_nonzero(ledger.skipped & ~ledger.told)),
        "pending": len(ledger.pending),
        "done": campaign.done,
        "best_candidate": best and best.index,
        "best": best and best.row.to_dict(),
        **{name: getattr(best, name, None) for name in answer},
        "survivors": best and len(loop.survivors()),
    }


def number_format(values: Any) -> str:
    """Return a format with four digits, or as many more as show where these values differ."""
    finite = np.asarray(values, float)
    finite = finite[np.isfinite(finite)]
    spread = np.ptp(finite) if len(finite) else 0.0
    digits = math.ceil(math.log10(np.abs(finite).max() / spread)) + 2 if spread else 4
    return f".{min(max(digits, 4), 15)}g"


def written(table: pd.DataFrame) -> pd.DataFrame:
    """Return the leaders with their numbers as text. The estimate and its ends share a format."""
    result, shared = table.copy(), number_format(table.iloc[0, -3:])
    for position, (_, column) in enumerate(table.items()):
        if column.dtype.kind == "f":
            form = shared if position >= table.shape[1] - 3 else _FACTOR
            result.isetitem(position, [f"{value:{form}}" for value in column])
    return result


def described(row: Any) -> str:
    """Return a candidate as ``name = value, ...``."""
    return ", ".join(
        f"{k} = {f'{v:{_FACTOR}}' if isinstance(v, float) else v}" for k, v in row.items()
    )


def sentences(campaign: Campaign) -> list[str]:
    """Return the same in words."""
    now = facts(campaign)
    kinds = ("measured", "pending", "failed", "skipped")
    counts = ", ".join(f"{now[kind]} {kind}" for kind in kinds if now[kind] or kind in kinds[:2])
    lines = [
        f"{'Minimising' if now['minimize'] else 'Maximising'} {now['target']}: round "
        f"{now['round']} of {now['rounds']}, {now['asked']} of {now['budget']} runs asked for"
        + (f" and {now['added']} added" if now["added"] else "")
        + f"; {counts}."
        + " The campaign is done." * now["done"]
    ]
    if now["best"] is None:
        return lines
    ledger, index = campaign.loop.ledger, now["best_candidate"]
    facets = [f"candidate {index}"] * (index is not None)
    number = ", ".join(
        facets + ["not run yet"] * (index not in ledger.rows[ledger.measured].tolist())
    )
    lines.append(f"Best so far ({number}): {described(now['best'])}")
    ends = [now[name] for name in ("mean", "lower", "upper")]
    lines.append(
        "Its estimate is {}, from {} to {}.".format(*(f"{v:{number_format(ends)}}" for v in ends))
    )
    if now["regret_bound"] < math.inf:
        lines.append(
            f"Regret bound: nothing beats it by more than {now['regret_bound']:.4g}. "
            f"Candidates still in contention: {now['survivors']:,}."
        )
    return [*lines, now["note"]]


def leaders(campaign: Campaign) -> pd.DataFrame:
    """Return the best estimates, without the factors that never vary."""
    top = campaign.top(LEADERS)
    constant = set(compress(campaign.encoding.columns, campaign.loop.view.constant_columns()))
    return top.iloc[:, [name not in constant for name in top]]


def as_html(campaign: Campaign) -> str:
    """Return the sentences and a table of the leaders, with the user's text escaped."""
    text = "".join(f"<p>{html.escape(line)}</p>" for line in sentences(campaign))
    if not len(campaign.loop.ledger.measured):
        return text
    return text + written(leaders(campaign)).to_html(index=False, border=0)
