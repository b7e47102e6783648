"""Pictures of a campaign. Each function takes a `Campaign` and returns a matplotlib figure."""

from .factors import effects, space_map
from .outcomes import front, passing
from .report import overview
from .rounds import forecasts, leaders, progress, survivors

__all__ = [
    "effects",
    "forecasts",
    "front",
    "leaders",
    "overview",
    "passing",
    "progress",
    "space_map",
    "survivors",
]
