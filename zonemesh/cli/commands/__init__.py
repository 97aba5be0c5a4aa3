"""The commands, and the arguments and ways of printing that they share."""

import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from zonemesh.review.words import printable

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The environment's folder, such as stacks/dev.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
ExitCode = Annotated[bool, typer.Option("--exit-code", help="Exit with 2 when there are changes.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")]


class Changes(Exception):
    """Ends a command with status 2, under `--exit-code`."""


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2 if sys.stdout.isatty() else None, ensure_ascii=False))


def print_styled(text: str) -> None:
    """A pipe gets no colours."""
    typer.echo(text, color=False if os.environ.get("NO_COLOR") else None)


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """A line for each row. A column that is empty throughout takes no room. No cell can steer the terminal."""
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(c.ljust(w) for c, w in zip(row, widths, strict=True) if w).rstrip() for row in rows]
