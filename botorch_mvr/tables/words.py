"""A campaign's facts in sentences that someone can act on."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..loop import Range, Suspect
from ..runs.outcome import Outcome

if TYPE_CHECKING:
    from .campaign import Campaign

FACTOR = ".10g"
_LIKELY, _UNLIKELY = 0.6, 0.25
_MATTERS = 0.05
_NAMED, _LISTED = 5, 12


def number_format(values: Any) -> str:
    """Return a format with four digits, or as many more as show where these values differ."""
    finite = np.asarray(values, float)
    finite = finite[np.isfinite(finite)]
    spread = np.ptp(finite) if len(finite) else 0.0
    digits = math.ceil(math.log10(np.abs(finite).max() / spread)) + 2 if spread else 4
    return f".{min(max(digits, 4), 15)}g"


def described(row: Any) -> str:
    """Return a candidate as ``name = value, ...``."""
    return ", ".join(
        f"{k} = {f'{v:{FACTOR}}' if isinstance(v, float) else v}" for k, v in row.items()
    )


def which(numbers: Any, where: str | None, what: str = "candidates") -> str:
    """Return some numbers, and a rule."""
    given = np.ravel(numbers).tolist()
    listed = ", ".join(f"{number:.15g}" for number in np.array(given[:_LISTED], float))
    listed += f" and {len(given) - _LISTED:,} more" * (len(given) > _LISTED)
    return " and ".join([f"{what} {listed}"] * bool(given) + [f"where {where}"] * bool(where))


def extension(more: Any, so_far: Any) -> str:
    """Return what a space is extended by."""

    def values(factor: Any) -> str:
        if isinstance(factor, Range):
            return f"{factor.low:g} to {factor.high:g}" + (
                f" step {factor.step:g}" if factor.step else ""
            )
        return ", ".join(map(str, list(factor)[:_LISTED])) + ", ..." * (len(factor) > _LISTED)

    parts = (
        [f"{len(more):,} rows"]
        if hasattr(more, "columns")
        else [f"{k} = {values(v)}" for k, v in more.items()]
    )
    return "; ".join([*parts, *(f"{name} was {value} so far" for name, value in so_far.items())])


def wanted(outcomes: Sequence[Outcome]) -> str:
    """Return the goals and limits, as in ``highest yield; impurity at most 0.5``."""
    parts = []
    for each in outcomes:
        goal = {"max": "highest ", "min": "lowest "}.get(str(each.goal), "")
        ends = zip(
            ("near", "at least", "at most"), (each.near, each.at_least, each.at_most), strict=True
        )
        limits = " and".join(f" {word} {value:g}" for word, value in ends if value is not None)
        parts.append(f"{goal}{each.name}{limits}" + " only recorded" * (not each.matters))
    return "; ".join(parts)


def in_words(now: dict[str, Any], campaign: Campaign) -> list[str]:
    """Return the sentences for the facts of `summary.facts`."""
    aims, kinds = campaign.loop.view.aims, ("measured", "pending", "failed", "skipped", "cancelled")
    counts = ", ".join(f"{now[kind]} {kind}" for kind in kinds if now[kind] or kind in kinds[:2])
    aim = f"{'Minimising' if now['minimize'] else 'Maximising'} {now['target']}"
    lines = [
        f"{aim if aims.plain else f'Looking for {wanted(campaign.outcomes)}'}: round "
        f"{now['round']} of {now['rounds']}, {now['asked']} of {now['budget']} runs asked for"
        + (f" and {now['added']} added" if now["added"] else "")
        + f"; {counts}."
        + " The campaign is done." * now["done"]
    ]
    lines += [f"Excluded: wherever {rule}." for rule in now["exclusions"]]
    if now["best"] is None:
        return lines + _related(now["related"], aims.plain)
    ledger, index = campaign.loop.ledger, now["best_candidate"]
    facets = [f"candidate {index}"] * (index is not None)
    facets += ["not run yet"] * (index not in ledger.rows[ledger.measured].tolist())
    title = "Best balance so far" if len(aims.goals) > 1 else "Best so far"
    if not now["front"]:
        lines.append(
            "Nothing that was run is yet known to meet the limits, so that is sought first."
        )
        title = "Closest so far"
    lines.append(f"{title} ({', '.join(facets)}): {described(now['best'])}")
    suspects = [Suspect(**each) for each in now["suspects"]]
    return [
        *lines,
        *(
            _how_sure(now, aims.lead.ends) + _unsettled(now)
            if aims.plain
            else _several(now, campaign)
        ),
        *_worth_another(now, campaign),
        _what_matters(now["importance"], "" if aims.plain else f" in {campaign.target}"),
        *_related(now["related"], aims.plain),
        *(named(suspects, len(campaign.measured) > 1) or ["No reading looks wrong."]),
        *(
            _plates(
                offsets,
                "" if aims.plain else f" in {name}",
                "plate" if campaign.loop.view.layout else "round",
            )
            for name, offsets in now["plate_offsets"].items()
        ),
        now["note"],
    ]


def _interval(ends: Sequence[float]) -> str:
    mean, lower, upper = (f"{value:{number_format(ends)}}" for value in ends)
    return f"{mean}, from {lower} to {upper}" if math.isfinite(ends[2] - ends[1]) else mean


def _several(now: dict[str, Any], campaign: Campaign) -> list[str]:
    aims, bound = campaign.loop.view.aims, now["regret_bound"]
    estimates = [f"{k} {_interval(v)}" for k, v in now["estimates"].items() if not math.isnan(v[0])]
    level = (
        f" ({100 * now['level']:g}% intervals)."
        if now["level"]
        else ". There is no ground for intervals yet."
    )
    lines = [f"Its estimates: {'; '.join(estimates)}{level}"]
    if aims.limited:
        lines.append(
            f"It meets the limits with a chance of {min(now['probability'], 0.99):.0%}. "
            f"Candidates that probably do: {now['passing']:,}"
            + ("." if campaign.loop.view.listed else " of a sample.")
        )
    if len(aims.goals) > 1:
        lines.append(f"Trade-offs on the front: {now['front']:,}.")
    if bound < math.inf:
        goals = [each for each in campaign.outcomes if each.goal is not None]
        scales = zip(goals, now["scales"] or [1], strict=True)
        amounts = " or ".join(
            f"{min(bound * scale, np.ptp(goal.ends)):.4g} in {goal.name}" for goal, scale in scales
        )
        rivals = "nothing that meets the limits" if aims.limited else "nothing"
        beaten = "every trade-off on the front" if len(goals) > 1 else "it"
        lines.append(
            f"Regret bound: {rivals} beats {beaten} by more than {amounts}. "
            f"Candidates still in contention: {now['survivors']:,}."
        )
    return lines


def _how_sure(now: dict[str, Any], possible: tuple[float, float]) -> list[str]:
    ends = [now[name] for name in ("mean", "lower", "upper")]
    if now["level"] is None:
        return [f"Its estimate is {ends[0]:.4g}. There is no ground for an interval yet."]
    lines = [f"Its estimate is {_interval(ends)} ({100 * now['level']:g}% interval)."]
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
    which, gain, past = which.format(outlook["runs"]), outlook["gain"], campaign.loop.past
    if not (goals := len(campaign.loop.view.aims.goals)):
        return [f"{which} should confirm about {gain:.0f} more that pass."]
    size = f"{gain:.0%} of the front's hypervolume" if goals > 1 else _rounded(gain)
    lines = [
        f"{which}: an improvement{f' of over {by:g}' * bool(by)} is {odds} ({chance:.0%}), and the "
        f"gain to expect is {size}."
    ]
    if goals == 1 and past and past[-1].chance is not None and not now["pending"]:
        changed = past[-1].index is None or past[-1].index != now["best_candidate"]
        lines.append(
            f"The last round was given {past[-1].chance:.0%}, and it "
            f"{'changed' if changed else 'did not change'} the recommendation."
        )
    return lines


def _rounded(value: float, sign: bool = False) -> str:
    return np.format_float_positional(value, 2, fractional=False, trim="-", sign=sign)


def _what_matters(shares: dict[str, float], where: str) -> str:
    clear = [f"{name} ({share:.0%})" for name, share in shares.items() if share >= _MATTERS]
    if not clear:
        return f"No factor stands out by itself{where} so far."
    return f"The factors that explain most of the variation{where}: {', '.join(clear[:_NAMED])}."


def _related(rows: list[dict[str, Any]], plain: bool) -> list[str]:
    lines = []
    for outcome in dict.fromkeys(row["outcome"] for row in rows):
        own, where = [r for r in rows if r["outcome"] == outcome], f" of {outcome}" * (not plain)
        start = f"Related campaigns{where}"
        if math.isnan(own[0]["weight"]):
            lines.append(f"{start}: {len(own)}. They guide the first plate.")
            continue
        own.sort(key=lambda row: -row["share"])
        listed = ", ".join(f"{row['campaign']} {row['weight']:+.2f}" for row in own[:_LISTED])
        rest = own[_LISTED:]
        lines.append(
            f"{start} count with these weights (+1 for the same pattern, 0 for none, -1 for the "
            f"reverse): {listed}"
            + (
                f"; {len(rest)} more have {sum(r['share'] for r in rest):.0%} of the weight."
                if rest
                else "."
            )
        )
    return lines


def named(suspects: Sequence[Suspect], several: bool) -> list[str]:
    """Return a sentence on each of the first suspects, and on what to do."""
    lines, alike = [], defaultdict(list)
    for suspect in suspects:
        alike[suspect.why, suspect.used, suspect.outcome].append(suspect)
    for (why, used, name), (first, *others) in list(alike.items())[:_NAMED]:
        also = ", ".join(str(other.run_id) for other in others[:_NAMED])
        also += f" and {len(others) - _NAMED} more" * (len(others) > _NAMED)
        lines.append(
            f"Check run {first.run_id}: its {f'{name} of ' * several}{first.value:.6g} {why}. "
            + ("It is still used." if used else "It is left out for now.")
            + f" Likewise run{'s' * (len(others) > 1)} {also}." * bool(others)
        )
    rest = [str(each.run_id) for group in list(alike.values())[_NAMED:] for each in group]
    more = f" and {len(rest) - _LISTED} more" * (len(rest) > _LISTED)
    lines += [f"Also check these runs: {', '.join(rest[:_LISTED])}{more}."] * bool(rest)
    advice = "If a number is wrong, tell the right one as a correction; if not, run it again."
    return lines + [advice] * bool(lines)


def _plates(offsets: dict[int, float], where: str, kind: str) -> str:
    largest = sorted(sorted(offsets, key=lambda plate: -abs(offsets[plate]))[:_LISTED])
    listed = (
        f"{f'{kind} {p}' if p else 'added runs'} {_rounded(offsets[p], True)}" for p in largest
    )
    steps = np.diff(list(offsets.values()))
    drift = len(steps) > 1 and abs(np.sign(steps).sum()) == len(steps)
    return (
        f"The plates {'drift' if drift else 'differ'}{where}: {', '.join(listed)}. That has been "
        "removed, so estimates are for an average plate."
    )
