"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

State = Annotated[Path, typer.Argument(dir_okay=False, help="The campaign's file.")]
Table = Annotated[
    Path, typer.Argument(exists=True, dir_okay=False, help="CSV, TSV, xlsx or Parquet.")
]
Target = Annotated[str, typer.Option(help="The outcome's column.")]
Budget = Annotated[int, typer.Option(min=1, help="Runs in all.")]
BatchSize = Annotated[
    int | None, typer.Option(min=1, help="Runs in each round. [default: a quarter]")
]
Minimize = Annotated[bool, typer.Option("--minimize", help="Smaller is better.")]
Range = Annotated[
    tuple[float, float] | None,
    typer.Option("--range", metavar="LOW HIGH", help="The possible outcomes; an end may be inf."),
]
Seed = Annotated[int, typer.Option(min=0, help="Fixes every random choice.")]
SheetName = Annotated[str | None, typer.Option("--sheet", help="The workbook's sheet to read.")]
Noise = Annotated[
    str | None, typer.Option("--sd", help="A column with each result's standard deviation.")
]
Ignore = Annotated[list[str] | None, typer.Option(help="A column to leave out; may be repeated.")]
Numbers = Annotated[
    list[str] | None, typer.Option(help="A column that is a numeric factor; may be repeated.")
]
Levels = Annotated[
    list[str] | None,
    typer.Option(help="A column whose values are unordered levels; may be repeated."),
]
Out = Annotated[
    Path | None, typer.Option(help="A .csv, .tsv, .xlsx or .parquet file. [default: CSV on stdout]")
]


def say(*lines: str) -> None:
    """Print messages."""
    typer.echo("\n".join(lines), err=True)


def counted(number: int, thing: str) -> str:
    """Return "1 run" or "2 runs"."""
    return f"{number:,} {thing}{'s' * bool(number != 1)}"
