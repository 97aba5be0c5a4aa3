"""An estate's declared and derived objects, in manifest shape."""

from collections.abc import Iterator
from typing import Any

from zonemesh import manifests as m
from zonemesh.topology import Client, Realm, Status, Topology

_IDENTITY = "identity.cp.ei.telekom.de/v1"
Document = dict[str, Any]


def render(manifests: m.Manifests, topology: Topology) -> Iterator[Document]:
    """As they stand once every stack is deployed. Secrets in clear text are masked."""
    statuses = {id(status.origin): status for status in topology.statuses}
    for one in manifests.all:
        yield one.document() | {"status": (statuses.get(id(one)) or Status(one, None, {})).document()}
    yield from _derived(topology)
    for subscription in topology.subscriptions:
        yield dict(subscription.payload)


def _derived(topology: Topology) -> Iterator[Document]:
    def document(kind: str, name: str, zone: str, origin: m.Manifest, spec: Document, **fields: Any) -> Document:
        labels = {
            m.ENVIRONMENT_LABEL: topology.environment,
            "cp.ei.telekom.de/zone": zone,
            "cp.ei.telekom.de/domain": origin.api_version.partition(".")[0],
        }
        return {
            "apiVersion": _IDENTITY if kind in ("Realm", "Client") else m.Route.api_version,
            "kind": kind,
            "metadata": {"name": name, "namespace": topology.zones[zone].namespace, "labels": labels},
            "spec": spec,
            "status": Status(origin, zone, fields).document(),
        }

    for realm in topology.realms:
        yield document("Realm", realm.name, realm.zone, realm.origin, _realm(topology, realm), issuerUrl=realm.issuer)
    for client in topology.clients:
        spec = _client(topology, client)
        yield document("Client", client.name, client.zone, client.origin, spec, tokenUrl=client.token_url)
    consume_routes = [one for route in topology.routes for one in route.direct]
    for values in topology.gateways.values(), topology.consumers, topology.routes, consume_routes:
        for value in values:
            zone = topology.gateways[getattr(value, "gateway", value.name)].zone
            if zone and value.origin.kind != value.kind:
                admitted = [one.spec.consumer_name for one in getattr(value, "direct", ())]
                fields = {"consumers": admitted} if admitted else {}
                yield document(value.kind, value.name, zone, value.origin, value.spec.document(), **fields)


def _realm(topology: Topology, realm: Realm) -> Document:
    zone = topology.zones[realm.zone]
    provider = zone.origin.spec.identity_providers[0]
    claims = [{"name": name, "type": "HardcodedClaim", "value": value} for name, value in realm.claims.items()]
    optional = {
        "attributes": realm.frontend_url and {"frontendUrl": realm.frontend_url},
        "secretRotation": realm.rotation and realm.rotation.document(),
    }
    return {
        "identityProvider": {"name": f"{zone.name}-{provider.name}", "namespace": zone.namespace},
        "claims": [*claims, {"name": "clientId", "type": "SessionNote"}],
        **{key: value for key, value in optional.items() if value},
    }


def _client(topology: Topology, client: Client) -> Document:
    return {
        "realm": {"name": client.realm, "namespace": topology.zones[client.zone].namespace},
        "clientId": client.client_id,
        "clientSecret": str(client.secret),
        "webOrigins": list(client.web_origins),
    }
