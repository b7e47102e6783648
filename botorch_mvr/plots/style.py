"""What all pictures share."""

import functools
import textwrap
from collections.abc import Callable
from typing import Any

import matplotlib
import pandas as pd
from matplotlib.figure import Figure, FigureBase

from ..tables import Campaign

ESTIMATE, READING, BEST = "#1f6fb4", "#8a8a8a", "#d9541e"
SETTINGS: Any = {
    "text.parse_math": False,  # A user's $ is not the start of a formula.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 11,
    "font.size": 9,
    "legend.frameon": False,
}

Drawing = Callable[[Campaign, FigureBase], None]


def picture(width: float, height: float) -> Callable[[Drawing], Callable[..., Figure]]:
    """Let a drawing make a figure of its own, in inches, unless it is given part of one."""

    def decorate(draw: Drawing) -> Callable[..., Figure]:
        @functools.wraps(draw)
        def drawn(campaign: Campaign, figure: Any = None) -> Any:
            if not campaign.loop.informed:
                raise ValueError("No run has a result yet, so there is nothing to draw.")
            with matplotlib.rc_context(SETTINGS):
                figure = figure or Picture((width, height), layout="constrained")
                draw(campaign, figure)
            return figure

        return drawn

    return decorate


def believed(campaign: Campaign) -> pd.DataFrame:
    """Return the history without the readings that are left out, which would squash the rest."""
    runs = campaign.history
    for suspect in campaign.suspects().query("used == False").to_dict("records"):
        runs.loc[suspect["run_id"], suspect["outcome"]] = float("nan")
    return runs


def of_target(campaign: Campaign, estimates: pd.DataFrame) -> pd.DataFrame:
    """Return the mean, lower and upper of the campaign's target, from a table of its estimates."""
    names = [f"{campaign.target}{end}" for end in ("", "_lower", "_upper")]
    three = estimates.iloc[:, -3:] if campaign.loop.view.aims.plain else estimates[names]
    return three.set_axis(["mean", "lower", "upper"], axis=1)


class Picture(Figure):
    """A figure that shows in a notebook without pyplot."""

    def _repr_png_(self) -> bytes:
        return rendered(self, "png")


def rendered(figure: Figure, kind: str, **options: Any) -> bytes:
    """Return a figure as the contents of a file."""
    import io

    with matplotlib.rc_context(SETTINGS), io.BytesIO() as data:
        figure.savefig(data, format=kind, dpi=110, **options)
        return data.getvalue()


def short(label: Any, width: int = 22) -> str:
    """Return a label that fits beside an axis."""
    text = f"{label:.7g}" if isinstance(label, float) else " ".join(str(label).split())
    return text if len(text) <= width else text[: width // 2] + "…" + text[-(width // 2) :]


def remark(axes: Any, text: str) -> None:
    """Say why a panel is empty."""
    axes.text(0.5, 0.5, textwrap.fill(text, 40), ha="center", va="center", transform=axes.transAxes)
    axes.set_axis_off()
