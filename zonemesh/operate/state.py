"""What a stack has deployed, read and written through the Pulumi CLI."""

import json
import os
import re
import shutil
import subprocess
from collections.abc import Collection, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from zonemesh.errors import Failure

Resource = Mapping[str, Any]
"""An entry of Pulumi's deployment format: `urn`, `type`, `id`, `inputs`, `outputs`, `provider` and more."""

ROOT = "pulumi:pulumi:Stack"
REFERENCE = "pulumi:pulumi:StackReference"


class NoSuchStack(Failure):
    pass


def environment_for_pulumi() -> dict[str, str]:
    """With its default setting, Go's collector takes a fifth of the CLI's processor time."""
    return {"GOGC": "300", **os.environ, "PULUMI_SKIP_UPDATE_CHECK": "true"}


def pulumi(project: Path, *arguments: str, stdin: str = "") -> str:
    """One short command. Not the Automation API, whose import alone takes longer than most of these.

    It runs under `nice`, since several may run beside our one thread that needs their answers only at its end.
    """
    if not shutil.which("pulumi"):
        raise Failure("the Pulumi CLI is not on PATH; install it, or rehearse with `zonemesh sandbox up`")
    done = subprocess.run(
        ["nice", "-n", "7", "pulumi", "--non-interactive", *arguments],
        cwd=project,
        env=environment_for_pulumi(),
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        check=False,
    )
    if done.returncode:
        fault = NoSuchStack if re.search("no stack named|unknown stack", done.stderr) else Failure
        raise fault(f"`pulumi {' '.join(arguments)}` failed: {done.stderr.strip().removeprefix('error: ')}")
    return done.stdout


def stacks_in_use(project: Path) -> set[str]:
    """The project's stacks that hold resources."""
    return {
        stack["name"] for stack in json.loads(pulumi(project, "stack", "ls", "--json")) if stack.get("resourceCount")
    }


class Reader:
    """Reads each stack once, in the background, until it is told that the stack has changed."""

    def __init__(self, project: Path, *, decrypt: bool = False) -> None:
        self.project, self._decrypt = project, decrypt
        self._pool = ThreadPoolExecutor(8)
        self._states: dict[str, Future[State | None]] = {}

    def start(self, stacks: Iterable[str]) -> None:
        for stack in stacks:
            if stack not in self._states:
                self._states[stack] = self._pool.submit(State.find, self.project, stack, decrypt=self._decrypt)

    def state(self, stack: str) -> State | None:
        """None where the stack does not exist."""
        self.start([stack])
        return self._states[stack].result()

    def states(self, stacks: Collection[str]) -> dict[str, State]:
        """One that does not exist yet is empty."""
        self.start(stacks)
        return {stack: self.state(stack) or State() for stack in stacks}

    def outdate(self, stack: str) -> None:
        del self._states[stack]


def name_of(resource: Resource) -> str:
    return str(resource["urn"].split("::", 3)[3])


def provider_of(resource: Resource) -> str:
    """The URN of its provider, or nothing for a component."""
    return str(resource.get("provider", "").rpartition("::")[0])


@dataclass(frozen=True)
class State:
    deployment: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def read(cls, project: Path, stack: str, *, decrypt: bool = False) -> State:
        """Secrets stay encrypted unless asked for. A decrypted state must never be logged or saved."""
        exported = pulumi(project, "stack", "export", "--stack", stack, *(["--show-secrets"] if decrypt else []))
        return cls(json.loads(exported).get("deployment") or {})

    @classmethod
    def find(cls, project: Path, stack: str, *, decrypt: bool = False) -> State | None:
        try:
            return cls.read(project, stack, decrypt=decrypt)
        except NoSuchStack:
            return None

    def write(self, project: Path, stack: str) -> None:
        pulumi(
            project,
            "stack",
            "import",
            "--stack",
            stack,
            stdin=json.dumps({"version": 3, "deployment": self.deployment}),
        )

    def holding(self, resources: list[Resource]) -> State:
        return State({**self.deployment, "resources": resources})

    @property
    def resources(self) -> list[Resource]:
        return self.deployment.get("resources") or []

    @property
    def pending(self) -> list[Mapping[str, Any]]:
        """The operations that a killed run left open."""
        return self.deployment.get("pending_operations") or []

    @property
    def half_made(self) -> list[Resource]:
        """Resources that a killed run was creating. They may or may not exist on their server."""
        return [operation["resource"] for operation in self.pending if operation["type"] == "creating"]

    @property
    def outputs(self) -> Mapping[str, Any]:
        return next((stack.get("outputs") or {} for stack in self.of_type(ROOT)), {})

    def of_type(self, token: str) -> Iterator[Resource]:
        return (resource for resource in self.resources if resource["type"] == token)

    def get(self, token: str, name: str) -> Resource | None:
        return self._by_name.get((token, name))

    @cached_property
    def _by_name(self) -> dict[tuple[str, str], Resource]:
        return {(r["type"], name_of(r)): r for r in self.resources if not r.get("delete")}
