"""Pulumi's engine on one stack, through the Automation API."""

import json
import re
import socket
from collections import Counter
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from zonemesh.errors import Failure
from zonemesh.operate.state import State, environment_for_pulumi, name_of, pulumi

if TYPE_CHECKING:
    from pulumi.automation import PulumiCommand

MANIFESTS = "ZONEMESH_MANIFESTS"
MODE = "ZONEMESH_MODE"
FOUNDATION, UNRECORDED, RECOVERY = "foundation", "unrecorded", "recovery"
"""The runs that may go ahead on a dirty stack: one that leaves Kong and Horizon alone and marks the stack dirty, one
without checkpoints, and one that mends a dirty stack and leaves the mark."""

_STEP = re.compile(r"\s*[-+~=]{1,2}\s+(\S+) .* (created|updated|deleted|replaced|imported)(\[retain\])? \(")
_COUNTED = re.compile(r"(?!pulumi:|zonemesh:)|zonemesh:index:(Secret|RealmSettings)$")
_LOCK = re.compile(r"created by \S+@(\S+) \(pid (\d+)\)")


@cache
def _command() -> Future[PulumiCommand]:
    """In the background, since it takes as long as creating or marking a stack."""

    def load() -> PulumiCommand:
        from pulumi.automation import PulumiCommand

        class OnPath(PulumiCommand):
            def __init__(self) -> None:  # without the call of `pulumi version`
                self.command, self.version = "pulumi", None

        return OnPath()

    return ThreadPoolExecutor(1).submit(load)


@dataclass
class Engine:
    """Not `automation.Stack`: that changes the user's selected stack, and decrypts all outputs after each run."""

    project: Path
    folder: Path
    stack: str
    env: Mapping[str, str] = field(default_factory=dict)
    changes: Counter[str] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        _command()

    def state(self) -> State:
        return State.read(self.project, self.stack)

    def create(self, secrets_provider: str | None = None) -> None:
        options = ["--secrets-provider", secrets_provider] if secrets_provider else []
        pulumi(self.project, "stack", "init", "--no-select", *options, "--", self.stack)

    def write(self, state: State) -> None:
        self._unlocked(lambda: state.write(self.project, self.stack))

    def preview(self, refresh: bool = False) -> list[Mapping[str, Any]]:
        """Its steps. Checkpoints are off since newer CLIs prepare them even here."""
        output = self._run(["preview", "--json", f"--refresh={refresh}"], _without_checkpoints())
        return [
            {
                "stack": self.stack,
                "op": step["op"],
                "type": (step.get("newState") or step["oldState"])["type"],
                "name": name_of(step),
                "old": step.get("oldState", {}).get("inputs") or {},
                "new": step.get("newState", {}).get("inputs") or {},
            }
            for step in json.loads(output).get("steps", [])
        ]

    def up(self, mode: str = "", checkpoints: bool = True) -> None:
        self._change(["up"], {MODE: mode} | ({} if checkpoints else _without_checkpoints()))

    def refresh(self) -> None:
        # A refresh writes to no server, so one that is cut short loses nothing.
        self._change(["refresh", "--skip-pending-creates"], _without_checkpoints(), counted=False)

    def destroy(self, checkpoints: bool = True) -> None:
        self._change(["destroy"], {} if checkpoints else _without_checkpoints())

    def _change(self, arguments: list[str], env: Mapping[str, str], counted: bool = True) -> None:
        def count(line: str) -> None:
            if counted and (step := _STEP.match(line)) and _COUNTED.match(step[1]):
                self.changes[step[2]] += 1

        self._run([*arguments, "--yes", "--skip-preview", "--suppress-outputs"], env, count)

    def _run(self, arguments: list[str], env: Mapping[str, str], on_line: Callable[[str], None] | None = None) -> str:
        command = _command().result()
        from pulumi.automation import CommandError

        lines: list[str] = []
        env = {**environment_for_pulumi(), MANIFESTS: str(self.folder.resolve()), **self.env, **env}

        def on_output(line: str) -> None:
            lines.append(line)
            if on_line:
                on_line(line)

        def run() -> None:
            errors: list[str] = []
            lines.clear()
            try:
                command.run(
                    [*arguments, "--color=never", "--stack", self.stack],
                    str(self.project),
                    env,
                    on_output,
                    errors.append,
                )
            except CommandError:
                raise Failure(_diagnosis(lines, errors)) from None

        self._unlocked(lambda: _despite_writers(run))
        return "\n".join(lines)

    def _unlocked(self, action: Callable[[], None]) -> None:
        """A lock whose process ran on this computer and is gone is released. Any other may be a live run's."""
        try:
            action()
        except Failure as failure:
            holders = _LOCK.findall(str(failure))
            if not holders and "Another update is currently in progress" not in str(failure):
                raise
            if not holders or not all(_is_gone(host, int(pid)) for host, pid in holders):
                raise Failure(f"{failure}\nIf that run has ended: pulumi cancel --stack {self.stack}") from None
            pulumi(self.project, "cancel", "--yes", "--stack", self.stack)
            action()


def _despite_writers(run: Callable[[], None]) -> None:
    """On a file backend, a peer is unreadable for a moment at each checkpoint. A run reads its peers first."""
    for _ in range(3):
        try:
            return run()
        except Failure as failure:
            if not re.search("failed to load checkpoint: .*EOF", str(failure)):
                raise
    return run()


def _without_checkpoints() -> dict[str, str]:
    return {"PULUMI_SKIP_CHECKPOINTS": "true", "PULUMI_EXPERIMENTAL": "true"}


def _is_gone(host: str, pid: int) -> bool:
    import psutil

    try:
        return host == socket.gethostname() and psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def _diagnosis(output: list[str], errors: list[str]) -> str:
    """The error messages of a failed run, each once."""
    text = "\n".join(output)
    if text.startswith("{"):
        found = [d["message"] for d in json.loads(text).get("diagnostics", []) if d["severity"] == "error"]
    else:
        diagnostics = text.partition("\nDiagnostics:\n")[2].partition("\nResources:")[0]
        blocks = re.split(r"^    (?=error: |warning: )|^  \S.*:$", diagnostics, flags=re.MULTILINE)
        found = [block for block in blocks if block.startswith("error: ")]
    messages = (
        re.sub(r"\n\s+", "\n", message).strip().removeprefix("error: ") for message in (*found, "\n".join(errors))
    )
    noise = re.compile(r"(update|preview) failed|(an unhandled error occurred: Program exited|Resource monitor has).*|")
    return "\n".join(dict.fromkeys(m for m in messages if not noise.fullmatch(m))) or "Pulumi ended without a message"
