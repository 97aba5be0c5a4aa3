"""The commands, and the arguments that they share."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The environment's folder, such as stacks/dev.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
ExitCode = Annotated[bool, typer.Option("--exit-code", help="Exit with 2 when there are changes.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")]


class Changes(Exception):
    """Ends a command with status 2, under `--exit-code`."""


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2 if sys.stdout.isatty() else None, ensure_ascii=False))
