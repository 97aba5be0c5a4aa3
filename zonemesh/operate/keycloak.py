"""What a zone wants of its Keycloak, and what is there already."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from zonemesh import manifests as m
from zonemesh.errors import Failure
from zonemesh.operate.secrets import NEXT, Store, config_key, name_of_secret
from zonemesh.providers.http import segment
from zonemesh.providers.keycloak import OWNER, Admin, mark_of
from zonemesh.providers.resource import Values
from zonemesh.topology import Client, Realm, ResolvedZone

REALM = "keycloak:index/realm:Realm"
CLIENT_SCOPE = "keycloak:openid/clientScope:ClientScope"
FIXED_CLAIM = "keycloak:openid/hardcodedClaimProtocolMapper:HardcodedClaimProtocolMapper"
NOTE_CLAIM = "keycloak:openid/userSessionNoteProtocolMapper:UserSessionNoteProtocolMapper"
CLIENT = "keycloak:openid/client:Client"
ROVER = "rover"
_NO_REDIRECT = "https://unused.invalid/"


def realm_name(realm: Realm) -> str:
    return f"{realm.zone}/{realm.name}"


def client_name(client: Client) -> str:
    return f"{client.zone}/{segment(client.realm)}/{segment(client.client_id)}"


def mapper_names(realm: str, claims: Iterable[str]) -> dict[str, tuple[str, str]]:
    """By claim, the type and name of its mapper resource. `realm` is the realm's resource name."""
    types = dict.fromkeys(claims, FIXED_CLAIM) | {"clientId": NOTE_CLAIM}
    return {claim: (token, f"{realm}/{claim}") for claim, token in types.items()}


def is_rover(client: Client) -> bool:
    return client.realm == client.client_id == ROVER


def login_of(zone: ResolvedZone, password: Any, ca_bundle: str | None) -> dict[str, Any]:
    server = zone.keycloak
    login = {"zone": zone.name, "url": server.base_url, "clientId": server.client_id, "userName": server.user_name}
    return login | {"password": password} | ({"caBundle": ca_bundle} if ca_bundle else {})


def incoming_password(zone: ResolvedZone, store: Store) -> str | None:
    """The new password of an unfinished rotation, if the server has it already."""
    key = config_key(zone.keycloak.password)
    if key and (password := store.config(key + NEXT)):
        with suppress(Failure):
            admin_of(zone, store, password).token.get()
            return password
    return None


def admin_of(zone: ResolvedZone, store: Store, password: str | None = None) -> Admin:
    password = password or incoming_password(zone, store) or store.value(zone.keycloak.password)
    return Admin(login_of(zone, password, store.estate.manifests.ca_bundle))


def periods_of(rotation: m.SecretRotation) -> dict[str, int]:
    return {"lifetime": int(rotation.expiration_period.seconds), "grace": int(rotation.grace_period.seconds)}


def policy_of(client: Client, realms: Iterable[Realm]) -> dict[str, int] | None:
    """Only applications' secrets expire. The platform's own clients get the grace period alone."""
    rotation = next((r.rotation for r in realms if (r.zone, r.name) == (client.zone, client.realm)), None)
    if not rotation:
        return None
    return periods_of(rotation) | ({} if client.origin.kind == "Application" else {"lifetime": 0})


def wanted_realm(zone: ResolvedZone, realm: Realm) -> dict[str, Any]:
    wanted = {
        "realm": realm.name,
        "owner": zone.namespace,
        "claims": dict(realm.claims),
        "frontendUrl": realm.frontend_url,
        "rotation": realm.rotation and periods_of(realm.rotation),
    }
    return {key: value for key, value in wanted.items() if value}


def wanted_client(client: Client) -> dict[str, Any]:
    """All in which one client differs from another."""
    names = {"realm": client.realm, "clientId": client.client_id, "secret": name_of_secret(client.secret)}
    return names | {"webOrigins": sorted(client.web_origins)}


def representation(zone: ResolvedZone, wanted: Values) -> dict[str, Any]:
    """A wanted client in Keycloak's own terms, without its secret."""
    origins = wanted["webOrigins"]
    return {
        "clientId": wanted["clientId"],
        "name": wanted["clientId"],
        "description": mark_of(zone.namespace),
        "protocol": "openid-connect",
        "clientAuthenticatorType": "client-secret",
        "enabled": True,
        "serviceAccountsEnabled": True,
        "publicClient": False,
        "bearerOnly": False,
        "fullScopeAllowed": False,
        "implicitFlowEnabled": False,
        "directAccessGrantsEnabled": False,
        # The official plugin refuses web origins on a client without a browser flow. This one leads nowhere.
        "standardFlowEnabled": bool(origins),
        "redirectUris": [_NO_REDIRECT] if origins else [],
        "webOrigins": origins,
    }


@dataclass
class Survey:
    """What exists in a Keycloak of the realms and clients that were asked about."""

    realms: dict[str, Values] = field(default_factory=dict)
    scopes: dict[str, Values] = field(default_factory=dict)
    """By realm, the claims scope."""
    clients: dict[tuple[str, str], Values] = field(default_factory=dict)
    """By realm and client ID."""
    strays: list[tuple[str, str]] = field(default_factory=list)
    """Realm and UUID of the clients that a killed run made and nobody wants now."""
    foreign: list[str] = field(default_factory=list)
    """What needs the user's consent to be taken over."""


def survey(
    admin: Admin,
    zone: ResolvedZone,
    realms: Sequence[Realm],
    clients: Sequence[Client],
    half_made: Iterable[tuple[str, str]] = (),
) -> Survey:
    """What bears the zone's mark is its own, and so is `rover`, which Keycloak's Helm chart creates."""
    found, mark, unwanted = Survey(), mark_of(zone.namespace), set(half_made)
    names = {realm.name for realm in realms}
    existing: dict[str, Mapping[str, Values]] = {}
    for name in sorted(names | {client.realm for client in clients} | {realm for realm, _ in unwanted}):
        if not (live := admin.realm(name)):
            continue
        existing[name] = admin.clients(name)
        if name in names:
            found.realms[name] = live
            if scope := admin.scope(name):
                found.scopes[name] = scope
            owner = (live.get("attributes") or {}).get(OWNER)
            if owner != zone.namespace and (owner or name != ROVER):
                found.foreign.append(f"realm {name}" + (f" (of {owner})" if owner else ""))
    for client in clients:
        if client.realm not in existing and client.realm not in names:
            raise Failure(
                f"{admin.server} has no realm {client.realm} for client {client.client_id}: "
                "create it, or run `up --refresh` if it is one of the zone's own"
            )
        if live := existing.get(client.realm, {}).get(client.client_id):
            found.clients[client.realm, client.client_id] = live
            if live.get("description") != mark and not is_rover(client):
                found.foreign.append(f"client {client.client_id} in realm {client.realm}")
    for name, client_id in sorted(unwanted):
        if (live := existing.get(name, {}).get(client_id)) and live.get("description") == mark:
            found.strays.append((name, live["id"]))
    return found
