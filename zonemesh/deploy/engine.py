"""Pulumi's engine on one stack."""

import json
import socket
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

lazy import psutil

from zonemesh.deploy.workspace import HEEDS_ERRORS, MANIFESTS, Workspace, project_settings
from zonemesh.desired.names import RECONCILED
from zonemesh.desired.order import is_item
from zonemesh.desired.state import ROOT, name_of
from zonemesh.errors import Failure

_PARALLEL = "--parallel=256"
"""Most steps only wait for a server, and Kong's settle times should pass together."""


@dataclass
class Engine:
    workspace: Workspace
    stack: str
    env: Mapping[str, str] = field(default_factory=dict)
    changes: Counter[str] = field(default_factory=Counter)
    """How many items were created, updated and deleted, and on how many servers something was put back."""
    warnings: list[str] = field(default_factory=list)
    """What the plugins found on the servers."""

    def preview(self, refresh: bool) -> list[Mapping[str, Any]]:
        """Its steps, with the inputs `old` and `new`, in which secrets are masked."""
        (digest,) = self._run("preview", f"--refresh={refresh}")
        return [
            {
                "stack": self.stack,
                "op": step["op"],
                "name": name_of(step),
                "paths": list(step.get("detailedDiff") or ()),
            }
            | {"type": (step.get("newState") or step["oldState"])["type"]}
            | {side: step.get(f"{side}State", {}).get("inputs") or {} for side in ("old", "new")}
            for step in digest.get("steps", [])
        ]

    def up(self, refresh: bool) -> None:
        """A resource that fails holds up only what depends on it."""
        self._run("up", "--yes", "--skip-preview", "--continue-on-error", f"--refresh={refresh}")

    def destroy(self) -> None:
        self._run("destroy", "--yes", "--skip-preview")

    def _run(self, *arguments: str) -> list[Any]:
        cli, env = self.workspace.cli, {MANIFESTS: str(self.workspace.folder.resolve()), HEEDS_ERRORS: "1", **self.env}
        command = *arguments, "--json", _PARALLEL, "--stack", cli.full(self.stack)
        done = cli.run(*command, env=env)
        if done.returncode and self._released_lock():
            done = cli.run(*command, env=env)
        said = list(_documents(done.stdout))
        diagnostics = [
            one for event in said for one in event.get("diagnostics") or [event.get("diagnosticEvent")] if one
        ]
        errors = []
        for one in diagnostics:
            message = one["message"].strip().removeprefix(f"{one['severity']}: ")
            if one["severity"] == "error":
                errors.append(message)
            elif one["severity"] == "warning" and f"::{ROOT}::" not in one.get("urn", f"::{ROOT}::"):
                self.warnings.append(message)
        for event in said:
            self._count((event.get("resOutputsEvent") or {}).get("metadata") or {})
        if done.returncode or errors:
            stated = errors or [done.stderr.strip().removeprefix("error: ") or "Pulumi ended without a message"]
            raise Failure("\n".join(dict.fromkeys(stated)))
        return said

    def _count(self, step: Mapping[str, Any]) -> None:
        if step.get("type") in RECONCILED and step["op"] in ("create", "update", "delete"):
            old, new = ((step.get(side) or {}).get("inputs") or {} for side in ("old", "new"))
            new = {} if step["op"] == "delete" else new
            differing = [item for item in filter(is_item, old.keys() | new.keys()) if old.get(item) != new.get(item)]
            done = ["deleted" if item not in new else "updated" if item in old else "created" for item in differing]
            self.changes.update(done or ["mended"] * (step["op"] == "update"))

    def _released_lock(self) -> bool:
        """On a file backend, releases a lock whose process ran on this computer and is gone."""
        cli = self.workspace.cli
        backend = urlsplit(json.loads(cli.run("whoami", "--json").stdout or "{}").get("url", ""))
        if backend.scheme != "file":
            return False
        home = cli.project / Path(backend.netloc + backend.path).expanduser()
        locks = home / ".pulumi/locks/organization" / project_settings(cli.project)["name"] / self.stack
        holders = [json.loads(file.read_bytes()) for file in locks.glob("*.json")]
        if not holders or not all(one["hostname"] == socket.gethostname() and _is_gone(one["pid"]) for one in holders):
            return False
        cli.output("cancel", "--yes", "--stack", self.stack)
        return True


def _documents(text: str) -> Iterator[Any]:
    """A preview prints one JSON document, and an update one for each event."""
    decoder, at = json.JSONDecoder(), text.find("{")
    while at >= 0:
        document, end = decoder.raw_decode(text, at)
        yield document
        at = text.find("{", end)


def _is_gone(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
