"""One file to start a campaign from: TOML, or a workbook with a sheet for each part."""

import tomllib
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import Any

import pandas as pd

from .cells import folded, read_cells, sheet_names
from .delimited import decoded
from .sheet import Sheet
from .typed import sheet_of
from .writing import workbook

_NUMBERS = {
    "budget": int,
    "batch_size": int,
    "rounds": int,
    "seed": int,
    "top_k": int,
    "tolerance": float,
}
_LISTS = ("outcomes", "rules", "descriptors", "shared")
_FILES = ("candidates", "earlier")
_KEYS = (*_NUMBERS, "unique", "wells", *_LISTS, *_FILES)
_YES, _NO = ("yes", "true", "1"), ("no", "false", "0")
_LARGEST = 2**24
_GUIDE = (
    "Fill in each sheet, and start with: botorch-mvr init campaign.db --from this_file.xlsx",
    "settings: a row for each. The budget counts runs, without the controls.",
    "shared: the most values of a factor on one plate. Leave out wells and shared for no plates.",
    "factors: a column for each, with its levels or one range.",
    "candidates: in place of factors, a row for each.",
    "outcomes: max, min, near 7, at least 80, at most 0.5, range 0 to 100, known or record.",
    "rules: conditions that every run meets. Put levels in quotes.",
    "controls: a row for each. An empty shared factor follows the plate.",
    "descriptors: factor, level, and numbers or SMILES. Further sheets: descriptors 2, ...",
    "Delete any sheet that you do not need, but for settings, factors and outcomes.",
)


@dataclass
class Start:
    """What a file says.

    Attributes:
        options: By the names of the command's own.
        space: The sheet of factors, or of candidates.
        tables: Sheets of descriptors.
    """

    options: dict[str, Any] = field(default_factory=dict)
    space: Sheet | None = None
    are_factors: bool = True
    controls: list[dict[str, str]] = field(default_factory=list)
    tables: list[Sheet] = field(default_factory=list)

    def set(self, path: Path, key: str, value: Any) -> None:
        """Take one setting. Files are named from the folder of the file at ``path``."""
        key, text = folded(key).replace(" ", "_").replace("-", "_"), str(value).strip()
        if key not in _KEYS:
            raise ValueError(f"{path.name} has {key!r}, which is none of {list(_KEYS)}.")
        if key in _LISTS:
            texts = map(str, value if isinstance(value, list) else [value])
            found = [_beside(path, each) if key == "descriptors" else each for each in texts]
            self.options[key] = [*self.options.get(key, ()), *found]
        elif key in self.options:
            raise ValueError(f"{path.name} has {key} twice.")
        elif key in _NUMBERS:
            try:
                self.options[key] = _NUMBERS[key](text.replace(",", "."))
            except ValueError:
                kind = "a whole number" if _NUMBERS[key] is int else "a number"
                raise ValueError(f'{path.name}: {key} is "{text}", but must be {kind}.') from None
        elif key == "unique":
            if text.lower() not in _YES + _NO:
                raise ValueError(f'{path.name}: unique is "{text}", but must be yes or no.')
            self.options[key] = text.lower() in _YES
        else:
            self.options[key] = path.parent / text if key in _FILES else text


def _beside(path: Path, text: str) -> str:
    """Return FILE or FACTOR=FILE with the file's folder."""
    factor, sign, name = text.rpartition("=")
    file = path.parent / name.strip()
    return f"{factor}{sign}{file}" if file.is_file() else text


def read_start(path: Path) -> Start:
    """Return what a TOML file or a workbook says."""
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        return _from_workbook(path)
    with path.open("rb") as file:
        return _from_toml(path, decoded(path.name, file.read(_LARGEST)))


def _from_toml(path: Path, text: str) -> Start:
    try:
        stated, start = tomllib.loads(text), Start()
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"{path.name} is not valid TOML: {error}.") from None
    factors, plate = stated.pop("factors", {}), stated.pop("plate", {})
    if not isinstance(factors, dict) or not isinstance(plate, dict):
        raise ValueError(f"{path.name}: factors and plate are sections, as in [factors].")
    for name in (name for name in factors if name in _KEYS):
        raise ValueError(f"{path.name} has {name} among the factors; put it above [factors].")
    controls, shared = plate.pop("controls", []), plate.pop("shared", {})
    if (
        not isinstance(shared, dict)
        or not isinstance(controls, list)
        or not all(isinstance(each, dict) for each in controls)
    ):
        raise ValueError(
            f"{path.name}: write shared = {{ name = 2 }} and controls = [{{ name = 1 }}]."
        )
    for key, value in (
        *stated.items(),
        *plate.items(),
        ("shared", [f"{k}={v}" for k, v in shared.items()]),
    ):
        start.set(path, key, value)
    columns = {name: own if isinstance(own, list) else [own] for name, own in factors.items()}
    start.space = sheet_of(path.name, columns) if columns else None
    start.controls = [{name: str(cell) for name, cell in each.items()} for each in controls]
    return start


def _from_workbook(path: Path) -> Start:
    start = Start()
    for title in sheet_names(path):
        kind = folded(title)
        if kind == "read me" or len(cells := read_cells(path, title, None)) < 2:
            continue
        rows = cells.iloc[1:].to_numpy(object).tolist()
        if kind in ("factors", "candidates"):
            if start.space is not None:
                raise ValueError(f"{path.name} has both factors and candidates; keep one.")
            start.are_factors = kind == "factors"
            start.space = Sheet.read(
                path, "", title, kind="factors" if start.are_factors else "candidates"
            )
        elif kind.startswith("descriptors"):
            start.tables.append(Sheet.read(path, "", title, kind="candidates"))
        elif kind == "controls":
            start.controls = [dict(zip(cells.iloc[0], row, strict=True)) for row in rows]
        elif kind in ("settings", "outcomes", "rules"):
            if folded(head := cells.iloc[0, 0]) not in (kind, kind[:-1], "name"):
                raise ValueError(
                    f'{path.name} (sheet {title}) starts with "{head!s}"; put the header '
                    f'"{kind[:-1]}" above that.'
                )
            for first, *rest in rows:
                wish = ": ".join(filter(None, [first, *rest[:1]]))
                key, value = {"rules": (kind, first), "outcomes": (kind, wish)}.get(
                    kind, (first, "".join(rest[:1]))
                )
                if value:
                    start.set(path, key, value)
        else:
            raise ValueError(
                f"{path.name} has the sheet {title!r}. Those that are read are settings, factors, "
                "candidates, outcomes, rules, controls and descriptors. Call a sheet of remarks "
                '"read me".'
            )
    return start


def template(name: str) -> bytes:
    """Return a commented example, in the format that a file's name ends in."""
    text = files(__package__).joinpath("template.toml").read_text("utf-8")
    if name.lower().endswith(".toml"):
        return text.encode()
    if not name.lower().endswith(".xlsx"):
        raise ValueError(f"Cannot write {name}; its name must end in .toml or .xlsx.")
    start = _from_toml(Path(name), text)
    options = start.options
    settings = [(key, options[key]) for key in ("budget", "wells")] + [
        ("shared", each) for each in options["shared"]
    ]
    assert start.space is not None
    return workbook(
        {
            "read me": pd.DataFrame({"How to use this workbook": _GUIDE}),
            "settings": pd.DataFrame(settings, columns=["setting", "value"]),
            "factors": start.space.cells,
            "outcomes": pd.DataFrame(
                [each.split(": ") for each in options["outcomes"]], columns=["outcome", "wanted"]
            ),
            "rules": pd.DataFrame({"rule": options["rules"]}),
            "controls": pd.DataFrame(start.controls),
            "descriptors": pd.DataFrame(columns=["factor", "level", "smiles"]),
        }
    )
