"""Progress bars that appear only on a terminal, and only once the work has proved long."""

from typing import NoReturn

from tqdm import tqdm


def progress(what: str, total: int) -> "tqdm[NoReturn]":
    """Return a bar on standard error, to be used as a context manager."""
    return tqdm(desc=what, total=total, delay=1.0, leave=False, disable=None)
