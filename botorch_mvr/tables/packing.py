"""Tables and settings as bytes and text, with their types kept."""

import json
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa


def hashable(value: Any) -> Any:
    """Return a value from JSON with its lists as the tuples that they were."""
    return tuple(map(hashable, value)) if isinstance(value, list) else value


def as_json(value: Any) -> str:
    """Return JSON, with NumPy's scalars as plain numbers."""

    def plain(item: Any) -> Any:
        if isinstance(item, np.generic):
            return item.item()
        raise ValueError(f"{item!r} cannot be saved; names and levels must be text or numbers.")

    return json.dumps(value, default=plain)


def packed(table: pd.DataFrame) -> tuple[bytes, dict[str, Any]]:
    """Return a table as an Arrow stream, with its names. Columns of mixed types go as JSON."""
    plain = table.set_axis(list(map(str, range(table.shape[1]))), axis=1)
    mixed = [
        name
        for name, column in plain.items()
        if getattr(column.dtype, "categories", column).dtype == object
    ]
    categorical = [name for name in mixed if plain[name].dtype != object]
    for name in mixed:
        codes, distinct = pd.factorize(plain[name], use_na_sentinel=False)
        plain[name] = np.array(list(map(as_json, distinct)), object)[codes]
    if plain.index.dtype == object and plain.index.nlevels == 1:
        plain.index = plain.index.map(str)
    arrow, sink = pa.Table.from_pandas(plain), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, arrow.schema) as stream:
        stream.write_table(arrow)
    return sink.getvalue().to_pybytes(), {
        "names": table.columns.tolist(),
        "mixed": mixed,
        "categorical": categorical,
    }


def unpacked(data: bytes, columns: dict[str, Any]) -> pd.DataFrame:
    """Invert `packed`."""
    table: pd.DataFrame = pa.ipc.open_stream(data).read_pandas()
    for name in columns["mixed"]:
        codes, distinct = pd.factorize(table[name])
        values = pd.Series([hashable(json.loads(text)) for text in distinct], dtype=object)
        table[name] = values.take(codes).set_axis(table.index)
    table = table.astype(dict.fromkeys(columns["categorical"], "category"))
    return table.set_axis(columns["names"], axis=1)
