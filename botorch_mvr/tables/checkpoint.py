"""Keep an `SBPE` loop in a campaign file, so that an interrupted run can go on."""

from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from ..loop import SBPE, state
from ..pools import DiskPool
from . import store
from .encoding import Encoding
from .listing import OnDisk


class Checkpoint:
    """The file for ``SBPE.run(objective, save=Checkpoint(path))``.

    It is a campaign file, with the target ``y`` if that name is free; `Campaign.load` opens it.
    """

    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = Path(path)

    def resume(self, loop: SBPE) -> None:
        """Bring a loop up to the file, if that holds a later state of the same campaign."""
        if self.path.is_file():
            with store.opened(self.path, "read") as file:
                saved = None if file.empty else file.read()
            mine = _saved(loop)
            if saved and saved.same_campaign(mine) and saved.includes(mine):
                loop.knowledge = saved.knowledge
                state.resume(loop, saved.progress, saved.ledger)

    def save(self, loop: SBPE) -> None:
        """Write the loop. A file that holds anything which the loop lacks is refused."""
        with store.opened(self.path, "create") as file:
            file.write(_saved(loop), "earlier")


def _saved(loop: SBPE) -> store.Saved:
    pool, settings = loop.view.pool, state.settings_of(loop)
    if isinstance(pool.stored, DiskPool):
        listing = OnDisk(pool)
        names, table, settings = listing.pool.names, listing.table, settings | listing.settings
    else:
        names = [f"x{column}" for column in range(pool.shape[1])]
        listed = settings["bounds"] is None and settings["factors"] is None
        table = pd.DataFrame(pool[: len(pool) * listed], columns=names)
    settings["target"] = "y"
    while settings["target"] in table.columns:
        settings["target"] += "_"
    if not loop.view.aims.plain:
        outcomes = [names[o.name] if o.known else o.name for o in loop.view.aims.outcomes]
        settings["target"] = outcomes if len(outcomes) > 1 else outcomes[0]
    progress: dict[str, Any] = dict(state.progress_of(loop), units=[])
    return store.Saved(
        table, Encoding(list(names), {}, []), settings, progress, loop.ledger, loop.knowledge
    )
