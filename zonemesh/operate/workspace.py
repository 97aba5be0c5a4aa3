"""Where Pulumi runs, and what changes when it runs in a sandbox."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from zonemesh.errors import Failure

if TYPE_CHECKING:
    from zonemesh.manifests import Manifests, Secret
    from zonemesh.operate.relocation import Addresses

SANDBOX = "ZONEMESH_SANDBOX"
ADDRESSES = "addresses.json"


def in_sandbox() -> bool:
    return bool(os.environ.get(SANDBOX))


def users_project(folder: Path) -> Path:
    """The nearest folder with a Pulumi.yaml, above this one or else above the current one."""
    for start in (folder.absolute(), Path.cwd()):
        for candidate in (start, *start.parents):
            if (candidate / "Pulumi.yaml").is_file():
                return candidate.resolve()
    raise Failure(f"no Pulumi.yaml above {folder} or the current folder; `zonemesh init` makes a project")


def project_of(folder: Path) -> Path:
    """Where to run `pulumi` for these manifests."""
    return _sandbox() / "project" if in_sandbox() else users_project(folder)


def relocate(manifests: "Manifests") -> "Manifests":
    """In a sandbox, the manifests with its addresses in place of the servers' own."""
    addresses = _addresses()
    return addresses.relocate(manifests) if addresses else manifests


def throwaway(secret: "Secret") -> str | None:
    """In a sandbox, the made-up value that stands for a reference. The real one must not be looked up."""
    addresses = _addresses()
    return addresses.value_of(secret) if addresses and secret.reference else None


def _addresses() -> "Addresses | None":
    if not in_sandbox():
        return None
    from zonemesh.operate.relocation import Addresses

    return Addresses.read(_sandbox())


def _sandbox() -> Path:
    if not (folder := Path(os.environ[SANDBOX])).joinpath(ADDRESSES).exists():
        raise Failure("this shell's sandbox is down: run `zonemesh sandbox up DIR`, or open a new shell")
    return folder
