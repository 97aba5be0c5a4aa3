"""The `rig` fixture: a sandbox for one test, on the real Pulumi CLI and real Keycloak. Using it marks a test `live`.

    def test_a_zone_deploys(rig):
        rig.copy()                                        # or rig.write("zone.yaml", text or documents)
        rig.pulumi("up", "--yes")                         # on stack `rig.stack`, made if need be
        rig.edit("zones.yaml", "World", "Enterprise")
        rig.zonemesh("up", rig.folder, "--yes")
        assert rig.changes() == {}                        # a preview's resource names by operation
        assert rig.keycloak("dataplane1").token("rover", "rover")
        assert rig.kong("dataplane1-standard").snapshot()["routes"]

Commands return a `CompletedProcess` with one more attribute, `output` (both streams), and must succeed unless
`check=False`. Before each, the rig starts the servers that the manifests lack; `rig.autostart = False` stops that. The
test's own process acts on the rig too, so it may call `rig.provide()` and then `deploy(rig.folder)`. Set a variable for
both with `monkeypatch.setenv`, or for one command with `env={...}`. `rig.spawn(...)` gives a `Popen` in a process group
of its own, to be killed in mid-run. `rig.program(source)` makes a second project for `rig.pulumi(..., cwd=...)`.

Servers, each with `.url`, `.stop()` and `.start()`, are made when first asked for:

- `rig.keycloak(zone)`, with only `master` at first: `.admin` and `.http` (httpx clients), `.token(realm, client_id)`,
  `.client(realm, client_id)`, `.realms()`, `.add_realm`, `.add_client`, `.admin_url`, `.user`, `.password`.
- `rig.kong(gateway)`: `.call(method, path, body)`, `.entities(kind)`, `.snapshot()`, `.front_url`, `.requests`, and the
  hooks `.intercept` and `.admit`. It admits anyone until the manifests say whom.
- `rig.horizon(zone)`: `.subscriptions`, `.requests`, `.intercept`, `.admit`.
- `rig.cluster(*contexts)`: an httpx client for `/api/v1/` of the Kubernetes API in KUBECONFIG, and no more.

The manifests are relocated as in `zonemesh sandbox up`. After `rig.relocate = False` they are taken as written: they
must name the rig's URLs, their references are resolved, and `settleTime` counts. `rig.addresses.settle = True` keeps
only the last.

| Variable | Effect |
|---|---|
| `ZONEMESH_TEST_KEYCLOAKS` | Use and wipe those of `eval "$(python -m tests.servers start 3)"`, until `stop` |
| `ZONEMESH_TEST_KONG` | A command for real Kongs: `start NAME` prints `{"admin": URL, "proxy": URL}`; `stop NAME` |
| `ZONEMESH_TEST_PLUGINS` | The official plugins: a folder of `pulumi-resource-<name>` programs, or `download` |
| `ZONEMESH_PULUMI` | Another Pulumi CLI |
"""

import json
import os
import shutil
import signal
import subprocess
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from textwrap import dedent
from typing import Any, Self

import httpx
import pytest
import yaml

from tests.servers import Keycloak, Kong, Pool, RealKong, cluster_client
from zonemesh import manifests, topology
from zonemesh.cli.workspace import SANDBOX
from zonemesh.errors import Failure
from zonemesh.sandbox import cluster, project
from zonemesh.sandbox.horizon import HorizonStandIn
from zonemesh.sandbox.needs import Needs
from zonemesh.sandbox.processes import free_port, temporary
from zonemesh.sandbox.relocation import Addresses
from zonemesh.sandbox.serving import Admit, StandIn, anyone
from zonemesh.sandbox.stand_ins import Admission, admit

ROOT = Path(__file__).resolve().parents[1]


class Rig:
    def __init__(self, home: Path, pool: Pool, monkeypatch: pytest.MonkeyPatch) -> None:
        plugins, self._real_kong = os.environ.get("ZONEMESH_TEST_PLUGINS"), os.environ.get("ZONEMESH_TEST_KONG")
        self.home, self.project = home, home / "project"
        self.stack = "dev"
        """Becomes the environment's name once the manifests load."""
        self.folder = self.project / "stacks" / "dev"
        self.addresses = Addresses(settle=bool(self._real_kong))
        self.autostart = True
        self._pool, self._monkeypatch, self._cleanup = pool, monkeypatch, ExitStack()
        self._keycloaks: dict[str, Keycloak] = {}
        self._kongs: dict[str, Kong] = {}
        self._horizons: dict[str, HorizonStandIn] = {}
        self._admitted: dict[StandIn, Admit] = {}
        self._contexts: set[str] = set()
        self.folder.mkdir(parents=True)
        project.create(home, ROOT, plugins)
        self.addresses.write(home)
        for name, value in {**project.environment(home), "ZONEMESH_MANIFESTS": str(self.folder)}.items():
            monkeypatch.setenv(name, value)
        self.relocate = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    @property
    def relocate(self) -> bool:
        return bool(os.environ.get(SANDBOX))

    @relocate.setter
    def relocate(self, wanted: bool) -> None:
        self._monkeypatch.setenv(SANDBOX, str(self.home) if wanted else "")

    def copy(self, source: str | Path = "tests/environments/three-zones") -> None:
        """A folder of manifests, relative to the repository."""
        shutil.copytree(ROOT / source, self.folder, dirs_exist_ok=True)

    def write(self, name: str, content: str | Mapping[str, Any] | Iterable[Mapping[str, Any]]) -> None:
        documents = [content] if isinstance(content, Mapping) else content
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(dedent(content) if isinstance(content, str) else yaml.safe_dump_all(documents))

    def edit(self, name: str, old: str, new: str) -> None:
        text = (self.folder / name).read_text()
        assert old in text, f"{name} has no {old!r}"
        (self.folder / name).write_text(text.replace(old, new))

    def program(self, source: str, name: str = "program") -> Path:
        """A project with this `__main__.py`. It can import `components`, and has our plugins."""
        folder = self.home / name
        (folder / "stacks").mkdir(parents=True, exist_ok=True)
        for entry in ("components", "plugins", project.MAIN):
            project.link(folder / entry, self.project / entry)
        settings = yaml.safe_load((self.project / "Pulumi.yaml").read_text())
        (folder / "Pulumi.yaml").write_text(yaml.safe_dump(settings | {"name": name}))
        (folder / "__main__.py").write_text(dedent(source))
        return folder

    def pulumi(self, *arguments: object, stack: str | None = None, cwd: Path | None = None, **options: Any) -> Any:
        return self._run(self._pulumi(arguments, stack, cwd), cwd, **options)

    def zonemesh(self, *arguments: object, **options: Any) -> Any:
        self._prepare()
        return self._run(["zonemesh", *map(str, arguments)], None, **options)

    def spawn(
        self, program: str, *arguments: object, env: Mapping[str, str] = {}, **where: Any
    ) -> subprocess.Popen[str]:
        """`program` is `pulumi` or `zonemesh`. End it with `os.killpg(process.pid, ...)`."""
        self._prepare()
        command = self._pulumi(arguments, **where) if program == "pulumi" else [program, *map(str, arguments)]
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        cwd = where.get("cwd") or self.project
        process = subprocess.Popen(command, cwd=cwd, env=os.environ | env, text=True, start_new_session=True, **streams)
        self._cleanup.enter_context(process)
        self._cleanup.callback(lambda: process.poll() is None and os.killpg(process.pid, signal.SIGKILL))
        return process

    def changes(self, *arguments: object, **options: Any) -> dict[str, list[str]]:
        """The names of the resources that `pulumi preview` would change, by operation."""
        found: dict[str, list[str]] = {}
        for step in json.loads(self.pulumi("preview", "--json", *arguments, **options).stdout).get("steps", []):
            if step["op"] not in ("same", "read", "refresh", "discard"):
                found.setdefault(step["op"], []).append(step["urn"].split("::", 3)[3])
        return {operation: sorted(names) for operation, names in found.items()}

    def outputs(self, **options: Any) -> dict[str, Any]:
        return json.loads(self.pulumi("stack", "output", "--json", **options).stdout)

    def keycloak(self, zone: str) -> Keycloak:
        if zone not in self._keycloaks:
            self._keycloaks[zone] = Keycloak(self._pool.first(len(self._keycloaks) + 1)[-1], self.addresses.password)
            self._cleanup.callback(self._keycloaks[zone].stop)
            self.addresses.keycloaks[zone] = self._keycloaks[zone].url
            self.addresses.write(self.home)
        return self._keycloaks[zone]

    def kong(self, gateway: str) -> Kong:
        if gateway not in self._kongs:
            kong = self._kongs[gateway] = RealKong(self._real_kong) if self._real_kong else Kong()
            self._cleanup.callback(kong.close)
            kong.start(free_port(), free_port())
            self.addresses.kongs[gateway], self.addresses.fronts[gateway] = kong.url, kong.front_port
            self.addresses.write(self.home)
        return self._kongs[gateway]

    def horizon(self, zone: str) -> HorizonStandIn:
        if zone not in self._horizons:
            self._horizons[zone] = self._cleanup.enter_context(HorizonStandIn().start(free_port()))
            self.addresses.horizons[zone] = self._horizons[zone].url
            self.addresses.write(self.home)
        return self._horizons[zone]

    def cluster(self, *contexts: str) -> httpx.Client:
        folder = self.home / "cluster"
        if not folder.exists():
            self._cleanup.enter_context(temporary(folder))
            project.link(self.home / "kubeconfig", folder / "kubeconfig")
        self._contexts.update(contexts)
        cluster.start(folder, sorted(self._contexts))
        return self._cleanup.enter_context(cluster_client(folder / "kubeconfig"))

    def provide(self, folder: Path | None = None) -> None:
        """Start the servers that these manifests lack, and tell each whom to admit."""
        declared = manifests.load(folder or self.folder)
        needs = Needs(declared, topology.build(declared))
        self.stack = needs.topology.environment
        if self.relocate:
            self._pool.first(len({*self._keycloaks, *needs.keycloaks}))
            for zone in needs.keycloaks:
                self.keycloak(zone)
            if needs.contexts:
                self.cluster(*needs.contexts)
            with suppress(Failure):  # the test has stopped that Keycloak
                needs.furnish(self.addresses)
        kinds = (needs.kongs, self.kong, self._kongs), (needs.horizons, self.horizon, self._horizons)
        for admissions, server_of, running in kinds:
            for name, admission in admissions(self.addresses).items():
                ours = admission[0] == "token" and admission[1].startswith(tuple(self.addresses.keycloaks.values()))
                if self.relocate or (name in running and ours):
                    self._admit(server_of(name), admission)

    def _admit(self, server: StandIn, admission: Admission) -> None:
        """A hook that the test has set stays."""
        if (server.admit is anyone and server not in self._admitted) or server.admit is self._admitted.get(server):
            self._admitted[server] = server.admit = admit(*admission)

    def _prepare(self) -> None:
        if self.autostart and any(self.folder.iterdir()):
            with suppress(Failure):  # the command reports bad manifests itself
                self.provide()
        self.addresses.write(self.home)

    def _pulumi(self, arguments: Iterable[object], stack: str | None = None, cwd: Path | None = None) -> list[str]:
        self._prepare()
        cwd, stack = cwd or self.project, stack or self.stack
        if not (cwd / "stacks" / f"Pulumi.{stack}.yaml").exists():
            self._run(["pulumi", "stack", "init", "--no-select", stack], cwd)
        return ["pulumi", "--non-interactive", "--color=never", *map(str, arguments), "--stack", stack]

    def _run(
        self, command: list[str], cwd: Path | None, check: bool = True, env: Mapping[str, str] = {}, input: str = ""
    ) -> Any:
        done: Any = subprocess.run(
            command, cwd=cwd or self.project, env=os.environ | env, input=input, capture_output=True, text=True
        )
        done.output = done.stdout + done.stderr
        assert not (check and done.returncode), f"{' '.join(command)} ended with {done.returncode}:\n{done.output}"
        return done
