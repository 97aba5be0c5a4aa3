"""`zonemesh init`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

lazy from zonemesh import scaffold


def register(app: typer.Typer) -> None:
    app.command()(init)


def init(
    folder: Annotated[Path, typer.Argument(metavar="[FOLDER]", help="The project's folder, made if need be.")] = Path(),
) -> None:
    """Start a project, with a small environment in stacks/dev. No file is overwritten.

    Example: zonemesh init platform
    """
    count = scaffold.write(folder)
    enter = "" if folder == Path() else f"  cd {shlex.quote(str(folder))}\n"
    print(f"Wrote {count} files to {folder.absolute()}. Next:\n{enter}  zonemesh validate stacks/dev")
    print("  zonemesh sandbox up stacks/dev    # rehearses it on this computer")
    if "file://" in scaffold.requirement():
        print("requirements.txt installs zonemesh from this computer. For CI, point it at a git URL or a wheel.")
