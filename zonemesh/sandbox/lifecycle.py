"""`sandbox up`: start the servers that an environment lacks, and deploy it to them."""

import json
import os
import signal
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path

import psutil
from filelock import FileLock, Timeout

from zonemesh import entities, manifests, topology
from zonemesh.deploy.workspace import project_of
from zonemesh.errors import Failure
from zonemesh.hosts import LOOPBACK
from zonemesh.sandbox import cluster, keycloak, place, processes, project, rehearsal, stand_ins
from zonemesh.sandbox.needs import Needs
from zonemesh.sandbox.processes import Daemon, free_port, free_url, listens, port_of
from zonemesh.sandbox.relocation import Addresses
from zonemesh.sandbox.tools import say
lazy from zonemesh.deploy.runs import deploy

RealKongs = Mapping[str, tuple[str, int]]
"""By gateway, the Admin API's URL and the port that takes traffic."""


def up(source: Path, kongs: RealKongs, plugins: str | None = None, *, deploying: bool = True) -> Addresses:
    """This process acts on the sandbox afterwards. A first start that fails leaves nothing behind."""
    declared = manifests.load(source)
    needs = Needs(declared, entities.build(declared, topology.build(declared)).topology)
    if unknown := kongs.keys() - needs.topology.gateways.keys():
        raise Failure(f"--kong: no gateway {min(unknown)}; there are {', '.join(needs.topology.gateways)}")
    root, environment = project_of(source), needs.topology.environment
    folder = place.folder_for(root)
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        with FileLock(f"{folder}.lock", timeout=0):
            if not (running := place.is_running(folder)) and place.origin(folder):
                processes.remove(folder)
            elif not running and folder.exists() and any(folder.iterdir()):
                raise Failure(f"{folder} is not a sandbox; unset ZONEMESH_SANDBOX, or remove that folder")
            elif running and (other := place.origin(folder).get("environment")) != environment:
                raise Failure(f"the sandbox holds environment {other}; run `zonemesh sandbox down` first")
            with nullcontext() if running else processes.temporary(folder, keep=True):
                folder.mkdir(mode=0o700, exist_ok=True)
                place.record(folder, root, environment)
                project.create(folder, root, plugins)
                project.link(folder / "project" / "stacks" / environment, source.resolve())
                os.environ.update(place.exports(folder))
                addresses = Addresses.read(folder) if running else Addresses()
                with _ending_children():
                    _start(folder, source, needs, addresses, kongs)
                    if deploying:
                        say("Deploying with Pulumi")
                        deploy(rehearsal.workspace(folder, source))
                return addresses
    except Timeout:
        raise Failure("another `zonemesh sandbox up` is at work on this project") from None


@contextmanager
def _ending_children() -> Iterator[None]:
    """After an interruption, Pulumi would go on with its run."""
    ours = set(psutil.Process().children(recursive=True))
    try:
        yield
    except BaseException:
        for process in set(psutil.Process().children(recursive=True)) - ours:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        raise


def _start(folder: Path, source: Path, needs: Needs, addresses: Addresses, kongs: RealKongs) -> None:
    began, starting = time.monotonic(), _start_keycloaks(folder, needs, addresses)
    _start_stand_ins(folder, needs, addresses, kongs)
    addresses.write(folder)
    rehearsal.workspace(folder, source).cli.output("stack", "select", "--create", "--", needs.topology.environment)
    if needs.contexts:
        say("Starting the Kubernetes API")
        cluster.start(folder, needs.contexts)
    for server, url in starting.items():
        started = keycloak.LocalKeycloak(url)
        server.wait_until(started.answers)
        started.set_password(addresses.password)
    needs.furnish(addresses)
    say(f"Servers ready after {time.monotonic() - began:.1f} s")


def _start_keycloaks(folder: Path, needs: Needs, addresses: Addresses) -> dict[Daemon, str]:
    starting = {}
    for zone, base_path in needs.keycloaks.items():
        server, old = Daemon(folder / "servers" / f"keycloak-{zone}"), addresses.keycloaks.get(zone)
        url = addresses.keycloaks[zone] = f"http://{LOOPBACK}:{port_of(old or free_url())}{base_path}"
        if url != old or not server.process:
            server.stop(signal.SIGTERM)
            keycloak.start(server, url)
            starting[server] = url
            say(f"Starting Keycloak {keycloak.VERSION} for {zone}")
    return starting


def _start_stand_ins(folder: Path, needs: Needs, addresses: Addresses, kongs: RealKongs) -> None:
    started: dict[Daemon, int] = {}

    def serve(kind: str, name: str, admission: stand_ins.Admission, url: str, *more: int) -> None:
        server = Daemon(folder / "servers" / f"{kind}-{name}")
        server.folder.mkdir(parents=True, exist_ok=True)
        (server.folder / stand_ins.ADMISSION).write_text(json.dumps(admission))
        if not server.process:
            command = [sys.executable, "-P", "-m", stand_ins.__name__, kind, *map(str, (port_of(url), *more))]
            server.start(command)
            started[server] = port_of(url)

    for name, (url, port) in kongs.items():
        Daemon(folder / "servers" / f"kong-{name}").stop()
        addresses.kongs[name], addresses.fronts[name] = url, port
        addresses.real_kongs = sorted({*addresses.real_kongs, name})
    for name, admission in needs.kongs(addresses).items():
        if name not in addresses.real_kongs:
            url = addresses.kongs.setdefault(name, free_url())
            serve("kong", name, admission, url, addresses.fronts.setdefault(name, free_port()))
    for zone, admission in needs.horizons(addresses).items():
        serve("horizon", zone, admission, addresses.horizons.setdefault(zone, free_url()))
    for server, port in started.items():
        server.wait_until(partial(listens, port))
    addresses.settle = bool(addresses.real_kongs)
