"""All pictures in one: an image, or an HTML page that needs no other file."""

import base64
import html
from pathlib import Path

from matplotlib.figure import Figure

from ..tables import Campaign, summary
from .factors import effects, rows_of_effects, space_map, varying
from .outcomes import front, passing
from .rounds import forecasts, leaders, progress, survivors
from .style import Picture, rendered

_MARK = "botorch-mvr report"
_METADATA = {"png": "Software", "svg": "Creator", "pdf": "Creator"}
_PAGE = """<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="generator" content="{mark}">
<meta name="viewport" content="width=device-width, initial-scale=1"><title>{title}</title>
<style>
body {{ font: 15px/1.45 system-ui, sans-serif;
  max-width: 1000px; margin: 2em auto; padding: 0 1em }}
table {{ border-collapse: collapse; display: block; overflow-x: auto; font-size: 13px }}
th, td {{ padding: 3px 10px; text-align: right; border-bottom: 1px solid #ddd }}
img {{ max-width: 100%; margin-top: 2em }}
</style></head><body><h1>{title}</h1>{body}</body></html>
"""


def overview(campaign: Campaign) -> Figure:
    """Draw every picture that applies."""
    factors = len(varying(campaign))
    aims = campaign.loop.view.aims
    wanted = sum(outcome.matters for outcome in aims.outcomes)
    rows = [([front], 3.6 if wanted < 4 else 6.4)] * (wanted > 1) + [([passing], 4.2)] * bool(
        aims.limited
    )
    rows += [([progress], 3.2), ([leaders], 3.2), ([survivors, forecasts], 3.2)]
    rows += [([effects], 0.4 + 3 * rows_of_effects(factors))] + [([space_map], 4.5)] * (
        factors == 2
    )
    heights = [height for _, height in rows]
    figure = Picture((9, sum(heights)), layout="constrained")
    parts = figure.subfigures(len(heights), squeeze=False, height_ratios=heights)[:, 0]
    for (drawings, _), row in zip(rows, parts, strict=True):
        for draw, part in zip(
            drawings, row.subfigures(1, len(drawings), squeeze=False)[0], strict=True
        ):
            draw(campaign, part)
    return figure


def as_bytes(campaign: Campaign, name: str) -> bytes:
    """Return the report in the format that a file's name ends in."""
    kind = Path(name).suffix.lower().removeprefix(".")
    if kind in _METADATA:
        return rendered(overview(campaign), kind, metadata={_METADATA[kind]: _MARK})
    if kind not in ("html", "htm"):
        raise ValueError(f"Cannot write {name}; its name must end in .html, .png, .svg or .pdf.")
    body = summary.as_html(campaign)
    if campaign.loop.informed:
        image = base64.b64encode(rendered(overview(campaign), "png")).decode()
        body += f'<img alt="The campaign in pictures" src="data:image/png;base64,{image}">'
    return _PAGE.format(
        mark=_MARK, title=html.escape(f"Campaign on {campaign.target}"), body=body
    ).encode()


def is_report(path: Path) -> bool:
    """Tell whether a file is one of our reports. A PDF has its metadata at the end."""
    with path.open("rb") as file:
        start = file.read(2048)
        file.seek(max(0, path.stat().st_size - 2**16))
        return _MARK.encode() in start + file.read() and not start.startswith(b"SQLite")
