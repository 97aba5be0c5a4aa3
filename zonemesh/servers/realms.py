"""How a realm departs from what is wanted: its `frontendUrl`, its rotation policy, and the claims of all its clients.

Its other settings stay as they are.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, Literal, NamedTuple

from zonemesh.desired.names import SCOPE, mapper_name
from zonemesh.errors import Failure
from zonemesh.servers.keycloak import OWNER, Admin, Body, differing, id_for
from zonemesh.servers.secrets import OPT_IN

_OUR_FRONTEND = "zonemesh.frontendUrl"
"""Tells a `frontendUrl` that we set, and so must clear, from one that the realm brought along."""
_PROFILE = "controlplane-secret-rotation"


class Fault(NamedTuple):
    change: Literal["changed", "removed", "added"]
    what: str
    mend: Callable[[], object]


def create(admin: Admin, wanted: Body) -> None:
    body = {"id": id_for(wanted["realm"]), "realm": wanted["realm"], "enabled": True}
    admin.send("POST", body={**body, "attributes": _attributes(admin, wanted)})
    admin.token.expire()  # A token knows only the realms that existed before it.


def mend(admin: Admin, wanted: Body) -> None:
    if not (live := admin.realm(wanted["realm"])):
        raise Failure(f"{admin.server} does not show realm {wanted['realm']}")
    for fault in faults(admin, wanted, live):
        try:
            fault.mend()
        except Failure as failure:
            hint = "; secretRotation needs Keycloak's feature client-secret-rotation" * (_PROFILE in fault.what)
            raise Failure(f"cannot write {fault.what}: {failure}{hint}") from None


def faults(admin: Admin, wanted: Body, live: Body) -> Iterator[Fault]:
    """It reads as it goes, so mending each fault in turn brings up those that depend on it."""
    name, attributes = wanted["realm"], dict(live.get("attributes") or {})
    if (ours := attributes.pop(_OUR_FRONTEND, None)) and ours == attributes.get("frontendUrl"):
        del attributes["frontendUrl"]
    attributes |= _attributes(admin, wanted)
    keys = differing(attributes, live.get("attributes") or {}, ("frontendUrl", OWNER))
    if keys := keys + ([] if live.get("enabled") else ["enabled"]):
        # The whole realm goes back: older servers reset some of what a partial update leaves out.
        body = {**live, "enabled": True, "attributes": attributes}
        yield Fault("changed", ", ".join(keys), partial(admin.send, "PUT", name, body=body))
    yield from _policy_faults(admin, name, wanted.get("rotation"))
    if not (scope := admin.scope(name)):
        body = {"id": id_for(name, SCOPE), "name": SCOPE, "protocol": "openid-connect"}
        body["description"] = "Managed by controlplane: claims for all clients"
        body["protocolMappers"] = list(mappers((name,), wanted["claims"]))
        yield Fault("removed", f"scope {SCOPE}", partial(admin.send, "POST", name, "client-scopes", body=body))
    if scope := scope or admin.scope(name):
        holder = name, "client-scopes", scope["id"]
        yield from mapper_faults(admin, holder, mappers((name,), wanted["claims"]), scope, only=True)
        yield from _attachment_faults(admin, name, scope["id"])


def mappers(place: tuple[str, ...], claims: Mapping[str, str]) -> Iterator[dict[str, Any]]:
    """One for each fixed claim, and one for `clientId`."""
    kinds = [(claim, "oidc-hardcoded-claim-mapper", {"claim.value": value}) for claim, value in claims.items()]
    kinds.append(("clientId", "oidc-usersessionmodel-note-mapper", {"user.session.note": "clientId"}))
    for claim, kind, own in kinds:
        config = {"claim.name": claim, "jsonType.label": "String", "userinfo.token.claim": "false", **own}
        config |= {"id.token.claim": "true", "access.token.claim": "true"}
        identity = {"id": id_for(*place, "mapper", claim), "name": mapper_name(claim)}
        yield {**identity, "protocol": "openid-connect", "protocolMapper": kind, "config": config}


def mapper_faults(
    admin: Admin, holder: tuple[str, ...], wanted: Iterator[dict[str, Any]], live: Body, *, only: bool
) -> Iterator[Fault]:
    """`holder` is the path of a scope or a client. With `only`, it may have no other mapper."""
    models = (*holder, "protocol-mappers", "models")
    found = {mapper["name"]: mapper for mapper in live.get("protocolMappers") or ()}
    for mapper in wanted:
        what, there = f"mapper {mapper['name']}", found.pop(mapper["name"], None)
        if there is None:
            yield Fault("removed", what, partial(admin.send, "POST", *models, body=mapper))
        elif keys := differing(mapper["config"], there["config"], mapper["config"]):
            body = {**there, "config": there["config"] | mapper["config"]}
            put = partial(admin.send, "PUT", *models, there["id"], body=body)
            yield Fault("changed", f"{', '.join(keys)} of {what}", put)
    for name, there in found.items() if only else ():
        yield Fault("added", f"mapper {name} in scope {SCOPE}", partial(admin.send, "DELETE", *models, there["id"]))


def _attributes(admin: Admin, wanted: Body) -> dict[str, str]:
    url = wanted.get("frontendUrl")
    return {OWNER: admin.namespace} | ({"frontendUrl": url, _OUR_FRONTEND: url} if url else {})


def _attachment_faults(admin: Admin, realm: str, scope: str) -> Iterator[Fault]:
    """A realm's default scopes reach only the clients that are made afterwards."""

    def attach(owner: tuple[str, ...], prefix: str) -> None:
        admin.send("DELETE", realm, *owner, f"{prefix}optional-client-scopes", scope)  # it cannot be both
        admin.send("PUT", realm, *owner, f"{prefix}default-client-scopes", scope)

    if all(default["id"] != scope for default in admin.get(realm, "default-default-client-scopes")):
        yield Fault("removed", f"default scope {SCOPE}", partial(attach, (), "default-"))
    for name, client in admin.clients(realm).items():
        gets_tokens = client.get("protocol") != "saml" and not client.get("bearerOnly")
        if gets_tokens and SCOPE not in (client.get("defaultClientScopes") or ()):
            yield Fault("removed", f"scope {SCOPE} of client {name}", partial(attach, ("clients", client["id"]), ""))


def _policy_faults(admin: Admin, realm: str, rotation: Body | None) -> Iterator[Fault]:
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
    steps: list[tuple[str, Body]] = [("profiles", profile), ("policies", policy)]
    for kind, entry in steps if rotation else reversed(steps):  # a policy must not name a missing profile
        entries = admin.get(realm, "client-policies", kind).get(kind) or []
        live = next((item for item in entries if item["name"] == entry["name"]), None)
        if (live and {key: live.get(key) for key in entry}) != (entry if rotation else None):
            body = {kind: [item for item in entries if item is not live] + ([entry] if rotation else [])}
            mend = partial(admin.send, "PUT", realm, "client-policies", kind, body=body)
            yield Fault("removed" if not live else "changed" if rotation else "added", str(entry["name"]), mend)
