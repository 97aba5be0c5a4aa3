"""The clients that Keycloak or Kubernetes would refuse. The lengths are those of Keycloak's database columns."""

import re
from collections.abc import Iterator

from zonemesh import manifests as m
from zonemesh.entities.draft import blame
from zonemesh.errors import Problem
from zonemesh.topology import Client, Topology

_LONGEST_ID = 255 - len("service-account-")
"""Each client gets a user of that name, in lower case."""
_BUILT_IN = ("account", "account-console", "admin-cli", "broker", "realm-management", "security-admin-console")
_SECRET_NAME = re.compile(r"(?!.{254})[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*")
_NAMESPACE = re.compile(r"[a-z0-9-]{,62}[a-z0-9]")


def refusals(manifests: m.Manifests, topology: Topology) -> Iterator[Problem]:
    clusters = {zone.name for zone in manifests.settings.zones if zone.kubernetes}
    users: dict[tuple[str, str, str], Client] = {}
    for client in sorted(topology.clients, key=lambda client: blame(client.origin)):
        name, origin = client.client_id, client.origin
        first = users.setdefault((client.zone, client.realm, name.lower()), client)
        if origin.remote:
            continue
        if first is not client:
            message = f"Keycloak cannot tell the client {name!r} from {first.client_id!r}, which differs only in case"
            yield origin.error(_field_of(client), message, "rename one of them")
        elif len(name) > _LONGEST_ID:
            message = f"the client ID has {len(name)} characters, and Keycloak takes {_LONGEST_ID}"
            yield origin.error(_field_of(client), message, "shorten it")
        elif name in _BUILT_IN:
            yield origin.error(_field_of(client), f"{name!r} is one of Keycloak's own clients", "choose another ID")
        elif client.zone in clusters and not _SECRET_NAME.fullmatch(client.name):
            message = f"Kubernetes takes no Secret named {client.name!r}, which would hold this client's credentials"
            yield origin.error(_field_of(client), message, "use lower-case letters, digits and '-', 253 at most")
        elif client.zone in clusters and isinstance(origin, m.Application) and not client.public_key:
            space = f"{topology.zones[client.zone].namespace}--{origin.spec.team}"
            if not _NAMESPACE.fullmatch(space):
                message = f"Kubernetes takes no namespace named {space!r}, which would hold this team's Secrets"
                yield origin.error("spec.team", message, "rename the team, to fit 63 letters, digits and '-'")


def _field_of(client: Client) -> str:
    origin = client.origin
    if isinstance(origin, m.EventConfig):
        calls_back = client.secret == origin.spec.mesh.client.client_secret
        return "spec.mesh.client.clientId" if calls_back else "spec.local.admin.client.clientId"
    plain_team = not isinstance(origin, m.Application) or _SECRET_NAME.fullmatch(origin.spec.team)
    return "metadata.name" if plain_team else "spec.team"
