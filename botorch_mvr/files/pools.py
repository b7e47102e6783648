"""Open a pool that stays on disk, and work out which of its columns are factors."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from ..pools import DiskPool
from ..pools.parquet import ParquetFiles
from .candidates import Choices, ParsedCandidates, judged
from .cells import MAX_BYTES, MAX_CELLS
from .sheet import Sheet

_JUDGED_ROWS = 10_000


def stays_on_disk(path: Path, ignore: Sequence[str] = ()) -> bool:
    """Tell whether a file or folder of candidates cannot be read as a table."""
    if path.is_dir() or path.suffix == ".npy":
        return True
    if path.suffix != ".parquet":
        return False
    files = ParquetFiles([path])
    large = path.stat().st_size > MAX_BYTES or files.rows * len(files.types) > MAX_CELLS
    return large or any(files.wide(name) for name in files.types if name not in ignore)


def read_pool(path: Path, target: str, choices: Choices, bits: bool) -> ParsedCandidates:
    """Return the pool. The roles of Parquet columns are judged by their first rows."""
    if choices.levels:
        raise ValueError("A pool on disk has numeric factors only, so --levels cannot be used.")
    verdicts: dict[str, str] = {}
    if path.suffix == ".npy":
        if choices.ignore:
            raise ValueError(f"{path.name} has no named columns to ignore.")
        pool = DiskPool(path, bits=bits)
    else:
        files = ParquetFiles(DiskPool.files(path))
        sheet = _head(path.name, files)
        wide = [name for name in files.types if files.wide(name) and name not in choices.ignore]
        named = choices.within(sheet, target).numbers
        choices = Choices(choices.ignore, [*choices.numbers, *wide], (), choices.outcomes).within(
            sheet, target
        )
        verdicts, roles = judged(sheet, target, choices)
        factors = [name for name in files.types if name not in verdicts]
        files.refuse_doubtful(factors, "--numbers", "--ignore", named)
        for name in (name for name in factors if not files.numeric(name)):
            raise ValueError(
                f"{path.name}: {name} is not numeric, as the factors of a pool on disk must be. "
                "Code it as numbers, or use --ignore."
            )
        pool = DiskPool(path, columns=factors, labels=list(roles.labels), bits=bits)
    (low, high), first = pool.limits, 0
    for name, width in pool.widths.items():
        kind, span = "a number" if width == 1 else f"{width:,} numbers", slice(first, first + width)
        verdicts[name] = f"{kind} from {low[span].min():g} to {high[span].max():g}"
        first += width
    lines = [f"{name}: {verdict}" for name, verdict in verdicts.items()]
    return ParsedCandidates(pool, [*lines, "It stays on disk, and must not change."], {})


def _head(name: str, files: ParquetFiles) -> Sheet:
    """Return the first rows as text; a column of lists or bytes has a stand-in that varies."""
    rows = np.arange(min(files.rows, _JUDGED_ROWS))
    table = files.cells(rows, [column for column in files.types if not files.wide(column)])
    cells = {
        column: rows % 2 if files.wide(column) else table[column].cast(pa.string()).to_pandas()
        for column in files.types
    }
    return Sheet(name, pd.DataFrame(cells).astype("string").fillna(""))
