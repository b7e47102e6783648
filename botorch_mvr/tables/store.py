"""A campaign's file: SQLite, changed only in whole transactions. docs/files.md has the format."""

import hashlib
import json
import logging
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from ..loop.knowledge import Knowledge
from ..loop.state import settings_from_format_1
from ..runs.forecasts import WIDTH
from ..runs.migration import from_format_1
from ..runs.table import RunTable, differ
from .encoding import Encoding, levels_in
from .packing import as_json, hashable, packed, unpacked

FORMAT = 2
APPLICATION_ID = int.from_bytes(b"bMVR")
PATIENCE = 600.0
"""Seconds to wait for another writer."""

Replace = Literal["nothing", "earlier", "any"]

_RUNS = {"candidate": "rows", "round": "rounds", "asked": "asked", "skipped": "skipped"}
_RESULTS = {"told": "told", "value": "values", "noise_variance": "noise", "forecast": "forecasts"}
_FORMAT_1 = ("rows", "rounds", "asked", "told", "skipped", "values", "noise", "forecasts")
_SCHEMA = (
    "CREATE TABLE IF NOT EXISTS parts (name TEXT PRIMARY KEY, content NOT NULL)",
    "DROP TABLE IF EXISTS runs",
    "CREATE TABLE runs (run_id INTEGER PRIMARY KEY, candidate INTEGER, round INTEGER, "
    "asked INTEGER, skipped INTEGER, plate INTEGER, well INTEGER)",
    "CREATE TABLE results (run_id INTEGER, outcome INTEGER, told INTEGER, value REAL, "
    "noise_variance REAL, forecast BLOB, censoring INTEGER, "
    "PRIMARY KEY (run_id, outcome)) WITHOUT ROWID",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT}",
)
_CANCELLED = 2  # In the column skipped.
_GLANCE = 0.2  # Seconds of waiting within SQLite, where Ctrl-C is not seen.
_BLOB = 2**29  # SQLite takes no value of over 10⁹ bytes.
_PLACES = "SELECT run_id, plate, well FROM runs WHERE coalesce(plate, well) IS NOT NULL ORDER BY 1"
_PARTS = ("candidates", "columns", "settings", "progress")
_LARGE = ("candidates", "knowledge")


@dataclass(frozen=True)
class Saved:
    """All that a file holds. ``settings`` and ``table`` change only with an entry in the log."""

    table: pd.DataFrame
    encoding: Encoding
    settings: dict[str, Any]
    progress: dict[str, Any]
    ledger: RunTable
    knowledge: Knowledge

    @property
    def fingerprint(self) -> str:
        """A digest of the candidates and settings."""
        cells = pd.util.hash_pandas_object(self.table.astype(str), index=False).to_numpy()
        return hashlib.sha256(cells.tobytes() + _wherever(self.settings).encode()).hexdigest()

    def _since(self, old: "Saved") -> list[dict[str, Any]]:
        """Return the entries of the log that an earlier state lacks."""
        return list(self.progress.get("changes", [])[len(old.progress.get("changes", ())) :])

    def same_campaign(self, old: "Saved") -> bool:
        """Tell whether this has the same candidates and settings as another, or once had."""
        if former := [change["before"] for change in self._since(old) if "before" in change]:
            return bool(former[0] == old.fingerprint)
        same = _wherever(self.settings) == _wherever(old.settings)
        return same and _same_cells(self.table, old.table)

    def includes(self, old: "Saved") -> bool:
        """Tell whether this state of a campaign has every result and change of another."""
        for _ in range(self.ledger.outcomes - old.ledger.outcomes):
            old = replace(old, ledger=old.ledger.with_outcome())
        n, now, then = len(old.ledger.rows), self.progress, old.progress
        log, notes = then.get("changes", []), then.get("notes", [])
        runs, corrections, moves = self.ledger[:n], self.ledger.corrections, self.ledger.moves
        earlier, mended = old.ledger.moves, old.ledger.corrections
        rows = runs.rows.copy()
        for run, candidate in reversed(moves[len(earlier) :]):
            rows[run : run + 1] = candidate
        if not (
            np.array_equal(rows, old.ledger.rows)
            and as_json(moves[: len(earlier)]) == as_json(earlier)
            and as_json(corrections[: len(mended)]) == as_json(mended)
            and now.get("changes", [])[: len(log)] == log
            and {tuple(note[:2]) for note in notes} <= {tuple(n[:2]) for n in now.get("notes", ())}
            and sum(now["sizes"]) >= sum(then["sizes"])
            and (self._since(old) or self._keeps_the_space_of(old))
        ):
            return False
        replaced = np.zeros(runs.told.shape, bool)
        for run, _, *outcome in corrections[len(mended) :]:
            replaced[run : run + 1, *outcome] = True
        agree = runs.told & ~differ(runs.values, old.ledger.values)
        agree &= runs.censoring == old.ledger.censoring
        noted = np.isnan(old.ledger.noise) | ~np.isnan(runs.noise)
        return bool(
            ((~old.ledger.told | agree | replaced) & noted).all()
            and (runs.skipped >= old.ledger.skipped).all()
        )

    def _keeps_the_space_of(self, old: "Saved") -> bool:
        now, then, related = self.progress, old.progress, self.knowledge.related
        return (
            now["points"][: len(then["points"])] == then["points"]
            and set(map(tuple, then["excluded"])) <= set(map(tuple, now["excluded"]))
            and all(each in now.get("exclusions", ()) for each in then.get("exclusions", ()))
            and all(any(map(each.same_results, related)) for each in old.knowledge.related)
        )


def is_campaign(path: Path) -> bool:
    """Tell whether a file starts as a campaign's does."""
    with path.open("rb") as file:
        return file.read(16) == b"SQLite format 3\0"


@contextmanager
def opened(
    path: str | PathLike[str], purpose: Literal["read", "write", "create"]
) -> Iterator["File"]:
    """Hold one transaction on a file, and commit it if the block ends without an error."""
    path = Path(path)
    if purpose != "create" and not path.is_file():
        raise FileNotFoundError(f"There is no campaign file {path}.")
    try:
        with closing(sqlite3.connect(path.absolute(), _GLANCE, isolation_level=None)) as database:
            _patiently(database, "PRAGMA synchronous = EXTRA", path)
            database.execute("PRAGMA fullfsync = ON")  # On macOS, fsync stops at the disk's cache.
            _patiently(database, "BEGIN" if purpose == "read" else "BEGIN IMMEDIATE", path)
            _patiently(database, "PRAGMA schema_version", path)  # A reader gets its lock here.
            yield File(path, database)
            _patiently(database, "COMMIT", path)
    except sqlite3.Error as error:
        kind = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
        if kind == sqlite3.SQLITE_NOTADB:
            raise ValueError(f"{path} is not a campaign file, or its start is damaged.") from None
        if kind in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_ERROR):
            raise ValueError(f"{path} is damaged ({error}); use a backup.") from None
        raise OSError(f"{path} could not be used ({error}). Nothing in it was changed.") from None


def _patiently(database: sqlite3.Connection, statement: str, path: Path) -> None:
    """Run a statement that may have to wait for another process, and say so if it does."""
    start, said = time.monotonic(), False
    while True:
        try:
            database.execute(statement).fetchall()
            return
        except sqlite3.OperationalError as error:
            waited = time.monotonic() - start
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or waited > PATIENCE:
                raise
        if waited > 1 and not said:
            said = True
            message = (
                "Waiting for another program that is using %s. Ctrl-C stops, changing nothing."
            )
            logging.getLogger(__name__).warning(message, path)


@dataclass(frozen=True)
class _Kept:
    """A table that was read in this transaction, as `packed` describes it, and its digest."""

    table: pd.DataFrame
    columns: dict[str, Any]
    digest: Any


class File:
    """An open campaign file. A database without tables is what a killed first save leaves."""

    def __init__(self, path: Path, database: sqlite3.Connection) -> None:
        self.path, self._run, self._run_many = path, database.execute, database.executemany
        owner, version = (
            self._run(f"PRAGMA {name}").fetchone()[0] for name in ("application_id", "user_version")
        )
        pages = self._run("PRAGMA page_count").fetchone()[0]
        self.empty = not owner and pages <= 1 and path.stat().st_size == 0
        if not self.empty and owner != APPLICATION_ID:
            raise ValueError(f"{path} is not a campaign file.")
        self._version = version
        self._kept: _Kept | None = None
        if version > FORMAT:
            raise ValueError(
                f"{path} has format version {version}, from a newer botorch_mvr; this one reads "
                f"up to version {FORMAT}. Upgrade the package."
            )

    def _contents(
        self, without: str = ""
    ) -> tuple[dict[str, Any], list[Any], list[Any], list[Any]]:
        """Return the parts, a row for each result, any outcome or censoring, and any wells."""
        parts = dict(self._run("SELECT name, content FROM parts WHERE name NOT GLOB ?", (without,)))
        for whole in _LARGE:
            if more := sorted(name for name in parts if str(name).startswith(f"{whole} ")):
                parts[whole] = b"".join(map(parts.pop, [whole, *more]))
        if self._version == 1:
            return parts, self._run("SELECT * FROM runs ORDER BY run_id").fetchall(), [], []
        names = ", ".join([*_RUNS, *_RESULTS, "outcome", "censoring"])
        query = (
            f"SELECT run_id, {names} FROM runs JOIN results USING (run_id) ORDER BY run_id, outcome"
        )
        rows = self._run(query).fetchall()
        unusual = [(place, *row[-2:]) for place, row in enumerate(rows) if any(row[-2:])]
        return parts, [row[:-2] for row in rows], unusual, self._run(_PLACES).fetchall()

    def _checked(self) -> tuple[dict[str, Any], dict[str, Any], Any]:
        if self.empty:
            raise ValueError(f"{self.path} is empty, so it is not a campaign file.")
        parts, runs, unusual, places = self._contents()
        if set(parts) - {*_PARTS, *_LARGE, "checksum"} and set(parts) >= set(_PARTS):
            raise ValueError(
                f"{self.path} has more tables, which "
                "this botorch_mvr cannot use. Upgrade the package."
            )
        digest = _digest(hashlib.sha256(), parts.get("candidates"))
        if parts.get("checksum") != _checksum(digest, parts, runs, unusual, places):
            raise ValueError(
                f"{self.path} is damaged, or was edited: its checksum is wrong. Use a backup."
            )
        _, *columns, blobs = zip(*runs, strict=True) if runs else [()] * 9
        forecasts = np.frombuffer(b"".join(blobs), "<f8")
        fields = _FORMAT_1 if self._version == 1 else (_RUNS | _RESULTS).values()
        codes = {place: code for place, _, code in unusual if code}
        lists = dict(zip(fields, [*columns, forecasts], strict=True))
        placed = {run: (plate, int(well)) for run, plate, well in places}
        lists["plates"], lists["wells"] = (
            [placed.get(run[0], (0, 0))[i] for run in runs] for i in (0, 1)
        )
        lists["cancelled"] = [state == _CANCELLED for state in lists["skipped"]]
        return (
            parts,
            lists | {"censoring": [codes.get(place, 0) for place in range(len(runs))]},
            digest,
        )

    def read(self) -> Saved:
        """Return the campaign."""
        parts, lists, digest = self._checked()
        columns, settings, progress = (json.loads(parts[name]) for name in _PARTS[1:])
        if self._version == 1:
            lists = from_format_1(lists, progress, settings["minimize"])
            settings = settings_from_format_1(settings)
        count = sum(not outcome["known"] for outcome in settings.get("outcomes", ())) or 1
        lists |= {
            name: lists[name][::count] for name in (*_RUNS.values(), "plates", "wells", "cancelled")
        }
        ledger = RunTable.from_lists(progress | lists, count)
        table = unpacked(parts["candidates"], columns)
        self._kept = _Kept(
            table, {k: columns[k] for k in ("names", "mixed", "categorical")}, digest
        )
        complete = columns.get("complete", ())
        levels = {
            name: levels_in(table[name]) * (name not in complete) + list(map(hashable, more))
            for name, more in columns["levels"]
        }
        encoding = Encoding(columns["factors"], levels, columns["whole"])
        knowledge = Knowledge.from_bytes(parts.get("knowledge", b""))
        return Saved(table, encoding, settings, progress, ledger, knowledge)

    def write(self, saved: Saved, replace: Replace) -> None:
        """Store a campaign, if it may replace the one that is there."""
        large = {"knowledge": saved.knowledge.as_bytes()}
        if (kept := self._kept) and kept.table is saved.table:  # It stays in the file as it is.
            columns, digest = dict(kept.columns), kept.digest
        else:
            large["candidates"], columns = packed(saved.table)
            digest = hashlib.sha256(large["candidates"])
        encoding, ledger = saved.encoding, saved.ledger
        progress = saved.progress | {"corrections": ledger.corrections, "moves": ledger.moves}
        listed = {name: levels_in(saved.table[name]) for name in encoding.levels}
        # Only the levels that the table lacks need saving, unless it has them in another order.
        complete = [k for k, own in listed.items() if encoding.levels[k][: len(own)] != own]
        columns |= ({"complete": complete} if complete else {}) | {
            "factors": encoding.columns,
            "levels": [
                (name, all_[len(listed[name]) * (name not in complete) :])
                for name, all_ in encoding.levels.items()
            ],
            "whole": encoding.whole,
        }
        parts = dict(
            zip(_PARTS[1:], map(as_json, (columns, saved.settings, progress)), strict=True)
        )
        if not self.empty and replace == "nothing":
            raise FileExistsError(f"{self.path} already holds a campaign; choose another name.")
        if not self.empty and replace != "any":
            self._refuse_loss(saved)
        for statement in _SCHEMA if self._version < FORMAT else ():
            self._run(statement)
        self._version = FORMAT
        self._write_runs(saved.ledger)
        put = (
            "INSERT INTO parts VALUES (?1, ?2) "
            "ON CONFLICT (name) DO UPDATE SET content = ?2 WHERE content != ?2"
        )
        pieces: dict[str, Any] = {}
        for whole, data in large.items():
            own = {
                whole + f" {piece:04}" * bool(piece): memoryview(data)[at : at + _BLOB]
                for piece, at in enumerate(range(0, len(data), _BLOB))
            }
            last = max(own, default="")
            self._run("DELETE FROM parts WHERE name GLOB ? AND name > ?", (f"{whole}*", last))
            pieces |= own
        self._run_many(put, (parts | pieces).items())
        self._run(put, ("checksum", _checksum(digest, *self._contents("candidates*"))))
        self._kept = None

    def _write_runs(self, runs: RunTable) -> None:
        ids, outcomes = np.indices((len(runs.rows), runs.outcomes)).reshape(2, -1).tolist()
        results = {
            name: getattr(runs, part).ravel().tolist()
            for name, part in _RESULTS.items()
            if part != "forecasts"
        }
        results["forecast"] = list(map(bytes, runs.forecasts.astype("<f8").reshape(-1, WIDTH)))
        results["censoring"] = [code or None for code in runs.censoring.ravel().tolist()]
        own = {name: getattr(runs, part).tolist() for name, part in _RUNS.items()}
        own["skipped"] = np.where(runs.cancelled, _CANCELLED, runs.skipped).tolist()
        for name, part in (("plate", runs.plates), ("well", runs.wells)):
            own[name] = np.where(runs.plates > 0, part.astype(object), None).tolist()  # type: ignore[call-overload]
        for table, columns in (
            ("runs", own | {"run_id": range(len(runs.rows))}),
            ("results", results | {"run_id": ids, "outcome": outcomes}),
        ):
            self._run(f"DELETE FROM {table}")
            names, marks = ", ".join(columns), ", ".join("?" * len(columns))
            rows = zip(*columns.values(), strict=True)
            self._run_many(f"INSERT INTO {table} ({names}) VALUES ({marks})", rows)

    def _refuse_loss(self, new: Saved) -> None:
        old = self.read()
        if not new.same_campaign(old) and not old.same_campaign(new):
            raise FileExistsError(f"{self.path} holds another campaign; save under a new name.")
        if not new.same_campaign(old) or not new.includes(old):
            raise FileExistsError(
                f"{self.path} holds results or changes that this campaign lacks. Load it and tell "
                "again, or save under a new name."
            )


def _wherever(settings: dict[str, Any]) -> str:
    """Return the settings without the place of a pool on disk, which may move."""
    return as_json(settings | {"pool": settings.get("pool", {}) | {"paths": None}})


def _same_cells(one: pd.DataFrame, other: pd.DataFrame) -> bool:
    return one.equals(other) or (
        one.astype(object)
        .reset_index(drop=True)
        .equals(other.astype(object).reset_index(drop=True))
    )


def _digest(digest: Any, *contents: Any) -> Any:
    for content in contents:
        digest.update(content if isinstance(content, bytes) else ascii(content).encode())
    return digest


def _checksum(of_candidates: Any, parts: dict[str, Any], *tables: list[Any]) -> str:
    """Return the SHA-256 of all contents, going on from that of the first part."""
    rest = *map(parts.get, _PARTS[1:]), parts.get("knowledge", b""), *chain(*tables)
    return str(_digest(of_candidates.copy(), *rest).hexdigest())
