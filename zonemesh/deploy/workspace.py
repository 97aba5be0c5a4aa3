"""An environment's folder, and the Pulumi project that deploys it."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml

from zonemesh import estate as estates
from zonemesh import manifests as m
from zonemesh.deploy.cli import Cli
from zonemesh.desired.surroundings import Surroundings
from zonemesh.entities import Estate
from zonemesh.errors import Failure

MANIFESTS = "ZONEMESH_MANIFESTS"
"""Tells the program of a folder other than `stacks/<env>`."""
HEEDS_ERRORS = "ZONEMESH_HEEDS_ERRORS"
"""Tells it that a logged error fails the run. Plain `pulumi` exits 0 unless it raises, and then deletes nothing."""


@dataclass(frozen=True)
class Workspace:
    folder: Path
    project: Path | None = None
    """Left out, the one that the folder is in."""
    surroundings: Surroundings = field(default_factory=Surroundings)
    organization: str | None = None

    @cached_property
    def cli(self) -> Cli:
        return Cli(self.project or project_of(self.folder), self.organization)

    def derive(self, declared: m.Manifests) -> Estate:
        return estates.derive(self.surroundings.adapt(declared))

    def estate(self) -> Estate:
        return self.derive(m.load(self.folder))


def project_of(folder: Path) -> Path:
    """The nearest folder with a Pulumi.yaml, above this one or else above the current one."""
    for start in (folder.absolute(), Path.cwd()):
        for candidate in (start, *start.parents):
            if (candidate / "Pulumi.yaml").is_file():
                return candidate.resolve()
    raise Failure(f"no Pulumi.yaml above {folder} or the current folder; `zonemesh init` makes a project")


def project_settings(project: Path) -> Mapping[str, Any]:
    with suppress(yaml.YAMLError):
        if isinstance(settings := yaml.load((project / "Pulumi.yaml").read_bytes(), yaml.CSafeLoader), dict):
            return settings
    raise Failure(f"{project / 'Pulumi.yaml'} is not a Pulumi project file")
