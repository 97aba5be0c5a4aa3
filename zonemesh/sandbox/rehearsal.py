"""Hands a sandbox's addresses and made-up secrets to the commands and to the user's Pulumi program."""

import os
import runpy
import sys
from pathlib import Path

from zonemesh.deploy.workspace import Workspace
from zonemesh.desired.surroundings import SURROUNDINGS, Surroundings
from zonemesh.errors import Failure
from zonemesh.sandbox import SANDBOX
from zonemesh.sandbox.relocation import ADDRESSES, Addresses


def workspace(home: Path, folder: Path) -> Workspace:
    return Workspace(folder, home / "project", _surroundings(home))


def run(main: str) -> None:
    """Runs the project's own program."""
    if home := os.environ.get(SANDBOX):
        SURROUNDINGS.set(_surroundings(Path(home)))
    program = Path(main).absolute()
    sys.path.insert(0, str(program if program.is_dir() else program.parent))
    runpy.run_path(str(program / "__main__.py" if program.is_dir() else program), run_name="__main__")


def _surroundings(home: Path) -> Surroundings:
    if not (home / ADDRESSES).exists():
        raise Failure("this shell's sandbox is down: run `zonemesh sandbox up DIR`, or open a new shell")
    addresses = Addresses.read(home)
    return Surroundings(
        addresses.relocate,
        lambda secret: addresses.value_of(secret) if secret.reference else None,
        lambda gateway, host: f"http://{host}:{addresses.front(gateway)}",
    )
