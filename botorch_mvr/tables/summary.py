"""How a campaign stands, as data and in words."""

from __future__ import annotations

import html
import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from ..loop import Suspect
    from .campaign import Campaign

LEADERS = 10
_FACTOR = ".10g"
_LIKELY, _UNLIKELY = 0.6, 0.25
_MATTERS = 0.05
_NAMED, _LISTED = 5, 12


def facts(campaign: Campaign, by: float = 0.0) -> dict[str, Any]:
    """Return the counts, the recommendation and the outlook; what is not known yet is None."""
    loop, ledger = campaign.loop, campaign.loop.ledger
    best = campaign.best() if len(ledger.measured) else None
    answer = ("mean", "lower", "upper", "level", "regret_bound", "basis", "note")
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
        "outlook": vars(campaign.outlook(by)) if best and not loop.view.proved else None,
        "importance": best and campaign.importance().rename(str).to_dict(),
        "suspects": list(map(vars, loop.suspects())),
        "plate_offsets": loop.plate_offsets(),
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


def sentences(campaign: Campaign, by: float = 0.0) -> list[str]:
    """Return the same in words."""
    now = facts(campaign, by)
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
    return [
        *lines,
        *_how_sure(now, campaign.loop.view.ends),
        *_unsettled(now),
        *_worth_another(now, campaign),
        _what_matters(now["importance"]),
        *(named(campaign.loop.suspects()) or ["No reading looks wrong."]),
        *_plates(now["plate_offsets"]),
        now["note"],
    ]


def _how_sure(now: dict[str, Any], possible: tuple[float, float]) -> list[str]:
    ends = [now[name] for name in ("mean", "lower", "upper")]
    mean, lower, upper = (f"{value:{number_format(ends)}}" for value in ends)
    if now["level"] is None:
        return [f"Its estimate is {mean}. There is no ground for an interval yet."]
    lines = [f"Its estimate is {mean}, from {lower} to {upper} ({100 * now['level']:g}% interval)."]
    if now["regret_bound"] < possible[1] - possible[0]:
        lines.append(
            f"Regret bound: nothing beats it by more than {now['regret_bound']:.4g}. "
            f"Candidates still in contention: {now['survivors']:,}."
        )
    return lines


def _unsettled(now: dict[str, Any]) -> list[str]:
    """Say if the bound is held open by a reading that is probably wrong."""
    sign = -1 if now["minimize"] else 1
    return [
        f"That allows for run {each['run_id']} being right, until it is corrected or run again."
        for each in now["suspects"]
        if not each["used"]
        and 0 < sign * (each["value"] - now["mean"]) <= now["regret_bound"] < math.inf
    ][:1]


def _worth_another(now: dict[str, Any], campaign: Campaign) -> list[str]:
    if not (outlook := now["outlook"]):
        return []
    if not outlook["runs"]:
        return ["Another round would bring nothing: no candidate is left to run."]
    chance, by = outlook["chance"], outlook["by"]
    odds = "likely" if chance >= _LIKELY else "not likely" if chance < _UNLIKELY else "possible"
    which = "The {} runs that are out" if now["pending"] else "Another round of {} runs"
    lines = [
        f"{which.format(outlook['runs'])}: an improvement{f' of over {by:g}' * bool(by)} is {odds} "
        f"({chance:.0%}), and the gain to expect is {_rounded(outlook['gain'])}."
    ]
    past = campaign.loop.past
    if past and past[-1].chance is not None and not now["pending"]:
        changed = past[-1].index is None or past[-1].index != now["best_candidate"]
        lines.append(
            f"The last round was given {past[-1].chance:.0%}, and it "
            f"{'changed' if changed else 'did not change'} the recommendation."
        )
    return lines


def _rounded(value: float, sign: bool = False) -> str:
    return np.format_float_positional(value, 2, fractional=False, trim="-", sign=sign)


def _what_matters(shares: dict[str, float]) -> str:
    clear = [f"{name} ({share:.0%})" for name, share in shares.items() if share >= _MATTERS]
    if not clear:
        return "No factor stands out by itself so far."
    return f"The factors that explain most of the variation: {', '.join(clear[:_NAMED])}."


def named(suspects: Sequence[Suspect]) -> list[str]:
    """Return a sentence on each of the first suspects, and on what to do."""
    lines, alike = [], defaultdict(list)
    for suspect in suspects:
        alike[suspect.why, suspect.used].append(suspect)
    for (why, used), (first, *others) in list(alike.items())[:_NAMED]:
        also = ", ".join(str(other.run_id) for other in others[:_NAMED])
        also += f" and {len(others) - _NAMED} more" * (len(others) > _NAMED)
        lines.append(
            f"Check run {first.run_id}: its {first.value:.6g} {why}. "
            + ("It is still used." if used else "It is left out for now.")
            + f" Likewise run{'s' * (len(others) > 1)} {also}." * bool(others)
        )
    rest = [str(each.run_id) for group in list(alike.values())[_NAMED:] for each in group]
    more = f" and {len(rest) - _LISTED} more" * (len(rest) > _LISTED)
    lines += [f"Also check these runs: {', '.join(rest[:_LISTED])}{more}."] * bool(rest)
    advice = "If a number is wrong, tell the right one as a correction; if not, run it again."
    return lines + [advice] * bool(lines)


def _plates(offsets: dict[int, float]) -> list[str]:
    if not offsets:
        return []
    largest = sorted(sorted(offsets, key=lambda plate: -abs(offsets[plate]))[:_LISTED])
    listed = (
        f"{f'round {p}' if p else 'added runs'} {_rounded(offsets[p], True)}" for p in largest
    )
    steps = np.diff(list(offsets.values()))
    drift = len(steps) > 1 and abs(np.sign(steps).sum()) == len(steps)
    return [
        f"The plates {'drift' if drift else 'differ'}: {', '.join(listed)}. That has been removed, "
        "so estimates are for an average plate."
    ]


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
