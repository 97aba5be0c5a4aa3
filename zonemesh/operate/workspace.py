"""Where Pulumi runs, and what changes when it runs in a sandbox."""

import os
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from zonemesh.errors import Failure

if TYPE_CHECKING:
    from zonemesh.manifests import Manifests, Secret
    from zonemesh.operate.state import Reader
    from zonemesh.sandbox.relocation import Addresses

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


@cache
def project_settings(project: Path) -> Mapping[str, Any]:
    with suppress(yaml.YAMLError):
        if isinstance(settings := yaml.load((project / "Pulumi.yaml").read_bytes(), yaml.CSafeLoader), dict):
            return settings
    raise Failure(f"{project / 'Pulumi.yaml'} is not a Pulumi project file")


def config_file(project: Path, stack: str) -> Path:
    return Path(project, project_settings(project).get("stackConfigDir") or "", f"Pulumi.{stack}.yaml")


def configured(project: Path, environment: str) -> set[str]:
    """Those of an environment's stacks that have a config file. Most have one, and this needs no call of Pulumi."""
    files = config_file(project, environment).parent.glob("Pulumi.*.yaml")
    stacks = (file.stem.removeprefix("Pulumi.") for file in files)
    return {stack for stack in stacks if stack.partition(".")[0] == environment}


def head_start(folder: Path, *, decrypt: bool = False) -> Reader:
    """Begins to read the stacks that a folder probably has. Call it before the slow imports."""
    from zonemesh.operate.state import Reader

    reader = Reader(project_of(folder), decrypt=decrypt)
    reader.start(configured(reader.project, folder.name))
    return reader


def relocate(manifests: Manifests) -> Manifests:
    """In a sandbox, the manifests with its addresses in place of the servers' own."""
    addresses = _addresses()
    return addresses.relocate(manifests) if addresses else manifests


def throwaway(secret: Secret) -> str | None:
    """In a sandbox, the made-up value that stands for a reference. The real one must not be looked up."""
    addresses = _addresses()
    return addresses.value_of(secret) if addresses and secret.reference else None


def _addresses() -> Addresses | None:
    if not in_sandbox():
        return None
    from zonemesh.sandbox.relocation import Addresses

    return Addresses.read(_sandbox())


def _sandbox() -> Path:
    if not (folder := Path(os.environ[SANDBOX])).joinpath(ADDRESSES).exists():
        raise Failure("this shell's sandbox is down: run `zonemesh sandbox up DIR`, or open a new shell")
    return folder
