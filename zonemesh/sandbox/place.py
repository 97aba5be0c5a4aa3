"""Where a project's sandbox lives."""

import hashlib
import json
import os
from pathlib import Path

from zonemesh.sandbox import SANDBOX, processes, project, tools

_FILE = "origin.json"


def folder_for(source: Path) -> Path:
    """One sandbox for each project, always in the same place, so a shell's exports outlast `down` and `up`."""
    if os.environ.get(SANDBOX):
        return Path(os.environ[SANDBOX])
    return tools.cache().resolve() / "sandboxes" / hashlib.sha256(bytes(source)).hexdigest()[:12]


def record(folder: Path, source: Path, environment: str) -> None:
    (folder / _FILE).write_text(
        json.dumps({"project": str(source), "cwd": str(Path.cwd()), "environment": environment})
    )


def origin(folder: Path) -> dict[str, str]:
    """The `project`, `cwd` and `environment` that it was started with. Nothing where there is no sandbox."""
    return dict(json.loads((folder / _FILE).read_bytes())) if (folder / _FILE).exists() else {}


def current() -> Path | None:
    """This shell's sandbox, else that of the nearest project, else the one that was started from here."""
    if os.environ.get(SANDBOX):
        return folder if origin(folder := Path(os.environ[SANDBOX])) else None
    here = Path.cwd()
    of_projects = (folder_for(candidate) for candidate in (here, *here.parents))
    from_here = (f for f in tools.cache().resolve().glob("sandboxes/*/") if origin(f).get("cwd") == str(here))
    return next((folder for folder in (*of_projects, *from_here) if origin(folder)), None)


def is_running(folder: Path) -> bool:
    return any(server.process for server in processes.servers_in(folder))


def exports(folder: Path) -> dict[str, str]:
    return {SANDBOX: str(folder), **project.environment(folder)}
