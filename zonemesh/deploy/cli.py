"""The Pulumi CLI, for one project. What it says is read from its JSON, never from its prose."""

import json
import os
import shutil
import subprocess
from collections.abc import Collection, Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from zonemesh.desired.state import State
from zonemesh.errors import Failure

ORGANIZATION = "ZONEMESH_ORGANIZATION"
_NO_ORGANIZATION = (None, "", "organization")
"""The last is what a backend without organizations reports."""


@dataclass(frozen=True)
class Cli:
    project: Path
    organization: str | None = None
    """Of stacks that are named without one. Left out, Pulumi's default."""

    def run(
        self, *arguments: str, stdin: str = "", env: Mapping[str, str] = frozendict()
    ) -> subprocess.CompletedProcess[str]:
        if not shutil.which("pulumi"):
            raise Failure("the Pulumi CLI is not on PATH; install it, or rehearse with `zonemesh sandbox up`")
        # With its default setting, Go's collector takes a fifth of the CLI's processor time.
        settings = {"GOGC": "300", **os.environ, "PULUMI_SKIP_UPDATE_CHECK": "true", **env}
        command = ["pulumi", "--non-interactive", "--color=never", *arguments]
        return subprocess.run(
            command, cwd=self.project, env=settings, input=stdin, capture_output=True, encoding="utf-8"
        )

    def output(self, *arguments: str, stdin: str = "") -> str:
        if (done := self.run(*arguments, stdin=stdin)).returncode:
            raise Failure(f"`pulumi {' '.join(arguments)}` failed: {done.stderr.strip().removeprefix('error: ')}")
        return done.stdout

    def full(self, stack: str) -> str:
        return stack if "/" in stack or self.organization in _NO_ORGANIZATION else f"{self.organization}/{stack}"

    def reference_to(self, stack: str, project: str) -> str:
        """The name that a StackReference needs."""
        return stack if self.full(stack) == stack else f"{self.organization}/{project}/{stack}"

    def stacks(self, *, in_use: bool = False) -> set[str]:
        """The project's stacks, or those that hold resources."""
        chosen = [] if self.organization in _NO_ORGANIZATION else [f"--organization={self.organization}"]
        listed = json.loads(self.output("stack", "ls", "--json", *chosen))
        names = (stack["name"] for stack in listed if stack.get("resourceCount") or not in_use)
        return {name.removeprefix(f"{self.organization}/") for name in names}

    def exists(self, stack: str) -> bool:
        """One of another project may be named in full."""
        if not self.run("stack", "history", "--json", "--page-size=1", "--stack", self.full(stack)).returncode:
            return True
        *qualifiers, name = self.full(stack).split("/")
        filters = (f"--{flag}={value}" for flag, value in zip(("organization", "project"), qualifiers, strict=False))
        listed = (one["name"] for one in json.loads(self.output("stack", "ls", "--json", *filters)))
        found = [one for one in listed if one.rpartition("/")[2] == name]
        if found and not qualifiers and name not in found:
            other = found[0].partition("/")[0]
            raise Failure(
                f"stack {name} is in organization {other}, which is not Pulumi's default: "
                f"set {ORGANIZATION}={other}, or run `pulumi org set-default {other}`"
            )
        return bool(found)

    def create(self, stack: str, secrets_provider: str | None = None) -> None:
        options = ["--secrets-provider", secrets_provider] if secrets_provider else []
        self.output("stack", "init", "--no-select", *options, "--", self.full(stack))

    def state(self, stack: str, *, decrypt: bool = False) -> State | None:
        """None where the stack does not exist. A decrypted state must never be logged or saved."""
        try:
            exported = self.output("stack", "export", "--stack", self.full(stack), *["--show-secrets"] * decrypt)
        except Failure:
            if self.exists(stack):
                raise
            return None
        return State(json.loads(exported).get("deployment") or {})

    def write(self, stack: str, state: State) -> None:
        document = json.dumps({"version": 3, "deployment": state.deployment})
        self.output("stack", "import", "--stack", self.full(stack), stdin=document)


class Reader:
    """Reads each stack once, in the background, until it is told that the stack has changed."""

    def __init__(self, cli: Cli, *, decrypt: bool = False) -> None:
        self._cli, self._decrypt = cli, decrypt
        self._pool = ThreadPoolExecutor(8)
        self._states: dict[str, Future[State | None]] = {}

    def start(self, stacks: Iterable[str]) -> None:
        for stack in stacks:
            if stack not in self._states:
                self._states[stack] = self._pool.submit(self._cli.state, stack, decrypt=self._decrypt)

    def state(self, stack: str) -> State | None:
        """None where the stack does not exist."""
        self.start([stack])
        return self._states[stack].result()

    def states(self, stacks: Collection[str]) -> dict[str, State]:
        """One that does not exist yet is empty."""
        self.start(stacks)
        return {stack: self.state(stack) or State() for stack in stacks}

    def outdate(self, stack: str) -> None:
        self._states.pop(stack, None)
