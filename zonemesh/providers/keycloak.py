"""Keycloak's Admin API, and how a realm or a client differs from what is wanted.

Each difference carries its own remedy, so deployment, refresh, adoption and drift repair all judge alike.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any, Literal

from zonemesh.errors import Failure
from zonemesh.providers.http import Server, Token, segment
from zonemesh.providers.resource import Values

SCOPE = "controlplane-claims"
SCOPE_DESCRIPTION = "Managed by controlplane: claims for all clients"
OWNER = "zonemesh.owner"
"""A realm's attribute: the namespace of the zone that made or adopted it."""
OPT_IN = "controlplane.secret-rotation"
_OUR_FRONTEND = "zonemesh.frontendUrl"
"""Tells a `frontendUrl` that we set, and so must clear, from one that the realm brought along."""
_PROFILE = "controlplane-secret-rotation"
_PAGE = 500


@dataclass(frozen=True)
class Fault:
    kind: Literal["changed", "removed", "added"]
    what: str
    mend: Callable[[], object]


class Admin:
    """`login` holds `zone`, `url`, `clientId`, `userName`, `password` and perhaps `caBundle`."""

    def __init__(self, login: Values) -> None:
        what, url, ca_bundle = f"Keycloak of zone {login['zone']}", login["url"], login.get("caBundle")
        grant = {"client_id": login["clientId"], "username": login["userName"], "password": login["password"]}
        endpoint = f"{url}/realms/master/protocol/openid-connect/token"
        self.token = Token(what, endpoint, {"grant_type": "password", **grant}, ca_bundle)
        self.server = Server(what, f"{url}/admin/realms", ca_bundle=ca_bundle, token=self.token)

    def get(self, *steps: str, **params: Any) -> Any:
        return self.server.get(_path(steps), **params)

    def send(self, method: str, *steps: str, body: Any = None) -> None:
        self.server.request(method, _path(steps), json=body, accept=(404,) if method == "DELETE" else ())

    def realm(self, name: str) -> Values | None:
        reply = self.server.request("GET", _path((name,)), accept=(404,))
        if reply.status == 404 and not isinstance(self.get(briefRepresentation="true"), list):
            raise Failure(f"{self.server} does not answer like Keycloak's Admin API: check admin.url")
        return None if reply.status == 404 else dict(reply.json)

    def scope(self, realm: str) -> Values | None:
        return next((scope for scope in self.get(realm, "client-scopes") if scope["name"] == SCOPE), None)

    def clients(self, realm: str) -> dict[str, Values]:
        found: dict[str, Values] = {}
        for first in count(0, _PAGE):
            page = self.get(realm, "clients", first=first, max=_PAGE)
            found.update((client["clientId"], client) for client in page)
            if len(page) < _PAGE:
                break
        return found

    def client(self, realm: str, client_id: str) -> Values | None:
        return next(iter(self.get(realm, "clients", clientId=client_id)), None)


def _path(steps: tuple[str, ...]) -> str:
    return "".join(f"/{segment(step)}" for step in steps)


def mark_of(owner: str) -> str:
    """The description of the clients that a zone made or adopted."""
    return f"Managed by zonemesh for {owner}"


def mapper_name(claim: str) -> str:
    return f"controlplane-claim-{claim}"


def attributes_of(realm: Values) -> dict[str, str]:
    url = realm.get("frontendUrl")
    return {OWNER: realm["owner"]} | ({"frontendUrl": url, _OUR_FRONTEND: url} if url else {})


def realm_faults(admin: Admin, wanted: Values, live: Values, clients: Mapping[str, Values]) -> Iterator[Fault]:
    """`wanted` holds `realm`, `owner`, `claims`, and perhaps `frontendUrl`, `rotation` and the state's `mapperIds`."""
    name, attributes = wanted["realm"], dict(live.get("attributes") or {})
    if (ours := attributes.pop(_OUR_FRONTEND, None)) and ours == attributes.get("frontendUrl"):
        del attributes["frontendUrl"]
    attributes |= attributes_of(wanted)
    differing = _differing(attributes, live.get("attributes") or {}, ("frontendUrl", OWNER))
    if differing := differing + ([] if live.get("enabled") else ["enabled"]):
        # The whole realm goes back: older servers reset some of what a partial update leaves out.
        body = {**live, "enabled": True, "attributes": attributes}
        yield Fault("changed", ", ".join(differing), partial(admin.send, "PUT", name, body=body))
    yield from _policy_faults(admin, name, wanted.get("rotation"))
    if scope := admin.scope(name):
        yield from _mapper_faults(admin, wanted, scope)
        yield from _attachment_faults(admin, name, scope["id"], clients)


def _differing(wanted: Values, live: Values, keys: Any) -> list[str]:
    def plain(value: Any) -> Any:
        return (sorted(value) if isinstance(value, list) else value) or None

    return [key for key in keys if plain(wanted.get(key)) != plain(live.get(key))]


def _mappers(claims: Mapping[str, str]) -> Iterator[dict[str, Any]]:
    kinds = [(claim, "oidc-hardcoded-claim-mapper", {"claim.value": value}) for claim, value in claims.items()]
    kinds.append(("clientId", "oidc-usersessionmodel-note-mapper", {"user.session.note": "clientId"}))
    for claim, kind, own in kinds:
        config = {"claim.name": claim, "jsonType.label": "String", "userinfo.token.claim": "false", **own}
        config |= {"id.token.claim": "true", "access.token.claim": "true"}
        yield {"name": mapper_name(claim), "protocol": "openid-connect", "protocolMapper": kind, "config": config}


def _mapper_faults(admin: Admin, wanted: Values, scope: Values) -> Iterator[Fault]:
    models = (wanted["realm"], "client-scopes", scope["id"], "protocol-mappers", "models")
    found = {mapper["name"]: mapper for mapper in scope.get("protocolMappers") or ()}
    for mapper in _mappers(wanted["claims"]):
        what, live = f"mapper {mapper['name']}", found.pop(mapper["name"], None)
        if live is None:
            body = {**mapper, "id": wanted.get("mapperIds", {}).get(mapper["name"])}
            yield Fault("removed", what, partial(admin.send, "POST", *models, body=body))
        elif keys := _differing(mapper["config"], live["config"], mapper["config"]):
            body = {**live, "config": live["config"] | mapper["config"]}
            mend = partial(admin.send, "PUT", *models, live["id"], body=body)
            yield Fault("changed", f"{', '.join(keys)} of {what}", mend)
    for name, live in found.items():
        yield Fault("added", f"mapper {name} in scope {SCOPE}", partial(admin.send, "DELETE", *models, live["id"]))


def _attachment_faults(admin: Admin, realm: str, scope: str, clients: Mapping[str, Values]) -> Iterator[Fault]:
    """A realm's default scopes reach only the clients that are made afterwards."""

    def attach(owner: tuple[str, ...], prefix: str) -> None:
        admin.send("DELETE", realm, *owner, f"{prefix}optional-client-scopes", scope)  # it cannot be both
        admin.send("PUT", realm, *owner, f"{prefix}default-client-scopes", scope)

    if all(default["id"] != scope for default in admin.get(realm, "default-default-client-scopes")):
        yield Fault("removed", f"default scope {SCOPE}", partial(attach, (), "default-"))
    for name, client in clients.items():
        gets_tokens = client.get("protocol") != "saml" and not client.get("bearerOnly")
        if gets_tokens and SCOPE not in (client.get("defaultClientScopes") or ()):
            yield Fault("removed", f"scope {SCOPE} of client {name}", partial(attach, ("clients", client["id"]), ""))


def _policy_faults(admin: Admin, realm: str, rotation: Values | None) -> Iterator[Fault]:
    """The official plugin can neither import nor refresh these, and its failed create costs the existing profile."""
    periods = rotation or {"lifetime": 0, "grace": 0}
    seconds = {"expiration-period": periods["lifetime"], "rotated-expiration-period": periods["grace"]}
    seconds["remaining-rotation-period"] = periods["lifetime"]
    profile = {
        "name": _PROFILE,
        "description": "Managed by controlplane: enables graceful client-secret rotation",
        "executors": [{"executor": "secret-rotation", "configuration": seconds}],
    }
    condition = {"is.negative.logic": False, "attributes": f'[{{"key":"{OPT_IN}","value":"true"}}]'}
    policy = {
        "name": f"{_PROFILE}-policy",
        "description": "Managed by controlplane: applies secret-rotation profile to opted-in clients",
        "enabled": True,
        "conditions": [{"condition": "client-attributes", "configuration": condition}],
        "profiles": [_PROFILE],
    }
    steps: list[tuple[str, Values]] = [("profiles", profile), ("policies", policy)]
    for kind, entry in steps if rotation else reversed(steps):  # a policy must not name a missing profile
        entries = admin.get(realm, "client-policies", kind).get(kind) or []
        live = next((item for item in entries if item["name"] == entry["name"]), None)
        if (live and {key: live.get(key) for key in entry}) != (entry if rotation else None):
            body = {kind: [item for item in entries if item is not live] + ([entry] if rotation else [])}
            mend = partial(admin.send, "PUT", realm, "client-policies", kind, body=body)
            yield Fault("removed" if not live else "changed" if rotation else "added", str(entry["name"]), mend)


def client_faults(admin: Admin, realm: str, wanted: Values, live: Values | None) -> Iterator[Fault]:
    """`wanted` is a client's representation, with only the fields and attributes that we manage."""
    if live is None:
        yield Fault("removed", "", partial(admin.send, "POST", realm, "clients", body=wanted))
        return
    attributes = wanted.get("attributes") or {}
    keys = _differing(wanted, live, sorted(wanted.keys() - {"id", "attributes"}))
    if keys := keys + _differing(attributes, live.get("attributes") or {}, attributes):
        kept = {key: value for key, value in live.items() if not key.endswith(("ClientScopes", "Mappers"))}
        body = {**kept, **wanted, "id": live["id"], "attributes": {**(live.get("attributes") or {}), **attributes}}
        yield Fault("changed", ", ".join(keys), partial(admin.send, "PUT", realm, "clients", live["id"], body=body))
