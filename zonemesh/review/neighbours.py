"""The environments of one project, which must not share a Kong."""

import os
from collections.abc import Iterator
from pathlib import Path

from zonemesh import manifests as m
from zonemesh.errors import Invalid, Problem
from zonemesh.manifests.folder import Folder
from zonemesh.topology.addresses import server_of


def shared_kongs(folder: Path, ours: m.Manifests) -> Iterator[Problem]:
    """Each would take the other's routes for strays. Only folders that look like a project's are searched."""
    folder = Path(os.path.realpath(folder))
    in_stacks, mine = folder.parent.name == "stacks", {_server(url): (one, path) for one, path, url in _kongs(ours)}
    for other in sorted(folder.parent.iterdir()) if in_stacks or folder.name == ours.environment.name else ():
        if other != folder and (in_stacks or any(other.glob("*.y*ml"))) and (theirs := _platform(other)):
            name = theirs.environment.name
            if name != ours.environment.name and (in_stacks or other.name == name):
                for _, _, url in _kongs(theirs):
                    if (found := mine.get(_server(url))) is not None:
                        message = f"environment {name}, in ../{other.name}, points at this Kong too"
                        yield found[0].error(found[1], message, "give each environment a Kong of its own")


def _platform(folder: Path) -> m.Manifests | None:
    """Another environment without its teams' files. Its faults are reported when it is validated itself."""
    try:
        return m.parse(Folder(folder, teams=False))
    except m.Incomplete as incomplete:
        return incomplete.rest
    except Invalid:
        return None


def _kongs(manifests: m.Manifests) -> Iterator[tuple[m.Manifest, str, str]]:
    for zone in manifests.of(m.Zone):
        for index, gateway in enumerate(() if zone.remote else zone.spec.gateways):
            yield zone, f"spec.gateways[{index}].admin.url", gateway.admin.url
    for one in manifests.of(m.Gateway):
        yield one, "spec.admin.url", one.spec.admin.url


def _server(url: str) -> object:
    """One Kong tends to answer on the usual ports of both http and https."""
    host, port, path = server_of(url)
    return host, 443 if port == 80 else port, path
