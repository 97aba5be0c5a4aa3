"""Realms, clients, Kong's entities and subscriptions as the items of orders, and the ways into their servers."""

import json
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import quote

lazy from cryptography.hazmat.primitives.serialization import load_pem_public_key
lazy from jwt.algorithms import ECAlgorithm, RSAAlgorithm

from zonemesh import manifests as m
from zonemesh.desired.order import Access, encoded, route_of, secret_at
from zonemesh.entities import Encoded, Entity, Estate, Runtime
from zonemesh.topology import Backend, Client, Realm, ResolvedGateway, ResolvedZone, Subscription

_TRIGGERS = ("trigger", "publisherTrigger")


def source_of(origin: m.Manifest) -> str:
    return f"{origin.kind} {origin.name}" + (f" in {origin.source.file}" if origin.source.file else "")


def keycloak_access(estate: Estate, zone: ResolvedZone) -> Access:
    admin = zone.keycloak
    access = _access(estate, "Keycloak", zone.name, admin.base_url, "password", admin.password)
    return {**access, "clientId": admin.client_id, "user": admin.user_name}


def kong_access(estate: Estate, gateway: ResolvedGateway) -> Access:
    admin, settings = gateway.spec.admin, estate.manifests.settings
    access = _access(estate, "Kong", gateway.zone or "", admin.url, "client", admin.client_secret)
    access["gateway"] = gateway.name
    entities, zones = estate.kong[gateway.name], estate.topology.zones.values()
    used = {entity.body["name"] for entity in entities if entity.kind == "plugins"}
    used |= {"jwt" for entity in entities if entity.kind == "jwts"}
    access["plugins"] = sorted(used | (estate.runtime.needs(gateway) if gateway.zone else set()))
    # Asked for before the first subscription needs it, so that no team's change can hold up a Kong.
    peers = (zone.api.links.gateway_url for zone in zones if gateway.zone not in (None, zone.name))
    expected = not estate.runtime.signs and any(url.startswith("https:") for url in peers)
    if expected or any(entity.body.get("tls_verify") for entity in entities):
        access["verifies"] = True
    if settings.settle_time:
        access["settleTime"] = settings.settle_time.seconds
    match next((entry for entry in settings.gateways if entry.name == gateway.name), None):
        case None:
            token_url = f"{admin.issuer_url.rstrip('/')}/protocol/openid-connect/token"
            return {**access, "clientId": admin.client_id, "tokenUrl": token_url}
        case static if static.basic:
            return {**access, "login": "basic", "user": static.basic.username, "secret": static.basic.password.path}
        case static if static.api_key.written:
            return {**access, "login": "apikey", "secret": static.api_key.path}
        case static:
            return {**access, "login": "kong-admin-token", "secret": static.admin_token.path}


def horizon_access(estate: Estate, backend: Backend) -> Access:
    access = _access(estate, "Horizon", backend.zone, backend.url, "client", backend.admin.secret)
    return {**access, "clientId": backend.admin.client_id, "tokenUrl": backend.admin.token_url}


def _access(estate: Estate, kind: Any, zone: str, url: str, login: Any, secret: m.Secret) -> Access:
    environment = estate.topology.environment
    access = Access(kind=kind, environment=environment, zone=zone, url=url.rstrip("/"), login=login, secret=secret.path)
    if ca_bundle := estate.manifests.ca_bundle:
        access["caBundle"] = ca_bundle
    return access


def periods_of(rotation: m.SecretRotation) -> dict[str, int]:
    return {"lifetime": int(rotation.expiration_period.seconds), "grace": int(rotation.grace_period.seconds)}


def policy_of(client: Client, realms: Iterable[Realm]) -> dict[str, int] | None:
    """Only applications' secrets expire. The platform's own clients get the grace period alone."""
    rotation = next((r.rotation for r in realms if (r.zone, r.name) == (client.zone, client.realm)), None)
    if not rotation:
        return None
    return periods_of(rotation) | ({} if client.origin.kind == "Application" else {"lifetime": 0})


def wanted_realm(realm: Realm, runtime: Runtime) -> dict[str, Any]:
    wanted = {
        "realm": realm.name,
        "claims": dict(realm.claims),
        "frontendUrl": realm.frontend_url,
        "rotation": realm.rotation and periods_of(realm.rotation),
        "twoKeys": bool(runtime.caller("", realm.issuer)),
    }
    return {key: value for key, value in wanted.items() if value}


def client_item(client: Client) -> str:
    return f"client {client.realm}/{client.client_id}"


def client_name(zone: str, wanted: Mapping[str, Any]) -> str:
    """Of its Pulumi resource, where it has one."""
    return "/".join([zone, quote(wanted["realm"], safe=""), quote(wanted["clientId"], safe="")])


def wanted_client(client: Client, realms: Iterable[Realm], runtime: Runtime) -> dict[str, Any]:
    """All in which one client differs from another."""
    realm = next((realm for realm in realms if realm.name == client.realm), None)
    wanted = {
        "realm": client.realm,
        "clientId": client.client_id,
        "secret": not client.public_key and secret_at(client.secret.path),
        "key": client.public_key and _as_jwk(client.public_key),
        "webOrigins": sorted(client.web_origins),
        # A realm that is not ours has no claims scope, and Horizon needs the claim `clientId`.
        "ownClaim": not realm,
        "caller": realm and runtime.caller(client.client_id, realm.issuer),
    }
    return {key: value for key, value in wanted.items() if value}


def _as_jwk(pem: str) -> dict[str, Any]:
    key: Any = load_pem_public_key(pem.encode())
    fields = (ECAlgorithm if hasattr(key, "curve") else RSAAlgorithm).to_jwk(key, as_dict=True)
    return {name: value for name, value in fields.items() if name != "key_ops"} | {"use": "sig"}


def subscription_item(subscription: Subscription) -> str:
    terms = subscription.payload["spec"]["subscription"]
    return f"subscription of {terms['subscriberId']} to {terms['type']}"


def properties_of(spec: Mapping[str, Any]) -> dict[str, Any]:
    """A subscription's fields side by side, with each trigger as one text."""
    fields = {"environment": spec["environment"], **spec["subscription"]}
    return {key: json.dumps(value, sort_keys=True) if key in _TRIGGERS else value for key, value in fields.items()}


def entity_item(entity: Entity) -> str:
    """A route has its service, plugins and upstream with it, and a consumer its group, keys and plugins."""
    first = entity.key.partition("/")[0]
    if entity.kind in ("consumers", "acls", "jwts") or not first:
        return f"consumer {entity.body.get('consumer') or entity.key}"
    return f"route {entity.body.get('service') or (route_of(first) if entity.kind != 'services' else entity.key)}"


def with_placeholders(value: Any, found: dict[str, m.Secret]) -> Any:
    """An entity's body as JSON. Notes each secret in `found`."""
    match value:
        case str() | None:
            return value
        case Mapping():
            return {key: with_placeholders(member, found) if member else member for key, member in value.items()}
        case list() | tuple():
            return [with_placeholders(member, found) for member in value]
        case Encoded():
            return encoded(value.header, with_placeholders(value.value, found))
        case m.Secret():
            found[value.path] = value
            return secret_at(value.path)
    return value
