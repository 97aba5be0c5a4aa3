"""What a stack has deployed, read through the Pulumi CLI. Secrets stay encrypted."""

import json
import subprocess
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from zonemesh.errors import Failure

Resource = Mapping[str, Any]
"""An entry of Pulumi's deployment format: `urn`, `type`, `id`, `inputs`, `outputs`, `provider` and more."""


def name_of(resource: Resource) -> str:
    return str(resource["urn"].split("::", 3)[3])


@dataclass(frozen=True)
class State:
    deployment: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def read(cls, project: Path, stack: str) -> "State":
        command = ["pulumi", "stack", "export", "--non-interactive", "--stack", stack]
        done = subprocess.run(command, cwd=project, capture_output=True, text=True, check=False)
        if done.returncode:
            raise Failure(f"cannot read stack {stack}: {done.stderr.strip()}")
        return cls(json.loads(done.stdout).get("deployment") or {})

    @property
    def resources(self) -> list[Resource]:
        return self.deployment.get("resources") or []

    @property
    def half_made(self) -> list[Resource]:
        """Resources that a killed run was creating. They may or may not exist on their server."""
        operations = self.deployment.get("pending_operations") or []
        return [operation["resource"] for operation in operations if operation["type"] == "creating"]

    @property
    def outputs(self) -> Mapping[str, Any]:
        return next((stack.get("outputs") or {} for stack in self.of_type("pulumi:pulumi:Stack")), {})

    def of_type(self, token: str) -> Iterator[Resource]:
        return (resource for resource in self.resources if resource["type"] == token)

    def get(self, token: str, name: str) -> Resource | None:
        return self._by_name.get((token, name))

    @cached_property
    def _by_name(self) -> dict[tuple[str, str], Resource]:
        return {(r["type"], name_of(r)): r for r in self.resources if not r.get("delete")}
