"""The difference between two estates, entity by entity and field by field."""

import base64
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

from zonemesh import manifests as m
from zonemesh.desired.items import policy_of, properties_of, wanted_realm
from zonemesh.desired.stacks import label_of
from zonemesh.entities import KINDS, Encoded, Estate
from zonemesh.manifests.base import key_of

Op = Literal["create", "change", "remove"]
Body = Mapping[str, Any]

SYSTEMS = dict.fromkeys(KINDS, "kong") | {"realms": "keycloak", "clients": "keycloak", "subscriptions": "horizon"}
_CONFIGS = ("jumper_config", "routing_config")
_CREDENTIALS = ("password", "redis_password", "clientSecret", "clientKey", "refreshToken")


class Key(NamedTuple):
    zone: str
    """Empty for a gateway outside any zone."""
    gateway: str
    """Empty for what is not in a Kong."""
    kind: str
    name: str


class FieldChange(NamedTuple):
    """Secrets are masked."""

    path: str
    before: Any
    after: Any


@dataclass(frozen=True)
class Change:
    """Of an entity, or of a manifest, whose kind is then the key's."""

    key: Key
    before: Body | None
    after: Body | None
    origin: m.Manifest | None = None

    @property
    def op(self) -> Op:
        return "create" if self.before is None else "remove" if self.after is None else "change"

    @cached_property
    def old(self) -> dict[str, Any]:
        return dict(_leaves("", self.before or {}))

    @cached_property
    def new(self) -> dict[str, Any]:
        return dict(_leaves("", self.after or {}))

    @cached_property
    def fields(self) -> list[FieldChange]:
        if self.op != "change":
            return []
        pairs = ((path, self.old.get(path), self.new.get(path)) for path in self.old | self.new)
        return [
            FieldChange(path, _shown(path, old), _shown(path, new)) for path, old, new in pairs if _differ(old, new)
        ]


def _leaves(path: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Each value that is set, under its path. Header entries and Jumper's configs are opened."""
    if isinstance(value, m.Model):
        value = {key_of(name): member for name, member in value if name != "uid"}
    elif path == "config.append.headers" or (path == "config.add.headers" and Encoded in map(type, value or ())):
        value = dict(map(_header, value))
    if isinstance(value, Mapping):
        for key, member in value.items():
            yield from _leaves(f"{path}.{key}" if path else key, member)
    elif isinstance(value, list | tuple) and any(isinstance(item, Mapping | m.Model) for item in value):
        names = [item.get("name") if isinstance(item, Mapping) else getattr(item, "name", None) for item in value]
        by_name = all(isinstance(name, str) for name in names) and len(set(names)) == len(names)
        for index, item in enumerate(value):
            yield from _leaves(f"{path}[{names[index] if by_name else index}]", item)
    elif value not in (None, (), []):
        yield path, list(value) if isinstance(value, tuple) else value


def _header(entry: str | Encoded) -> tuple[str, Any]:
    if isinstance(entry, Encoded):
        return entry.header, entry.value
    name, _, text = entry.partition(":")
    try:
        return name, json.loads(base64.b64decode(text)) if name in _CONFIGS else text or None
    except ValueError:  # written by hand, and found by a refresh
        return name, m.MASK


def _differ(old: Any, new: Any) -> bool:
    if isinstance(new, m.Secret):  # an emptied field keeps its stored value
        return bool(new.written) and new.written != getattr(old, "written", None)
    return bool(old.written if isinstance(old, m.Secret) else old != new)


def _shown(path: str, value: Any) -> Any:
    if isinstance(value, m.Secret):
        return str(value) or None
    if value is not None and path.endswith(_CREDENTIALS):
        return m.MASK
    return value if isinstance(value, bool | int | float | list | None) else str(value)


Inventory = dict[Key, tuple[Body, m.Manifest]]


def inventory(estate: Estate, but: Estate | None = None) -> Inventory:
    """All that this repository's stacks write to Kong, Keycloak and Horizon, less what it shares with `but`."""
    topology, found = estate.topology, Inventory()
    shared = {*map(id, but.kong.values()), *map(id, but.topology.subscriptions)} if but else ()
    for gateway in topology.gateways.values():
        for entity in () if id(held := estate.kong[gateway.name]) in shared else held:
            found[Key(gateway.zone or "", gateway.name, entity.kind, entity.key)] = entity.body, entity.origin
    for realm in topology.realms:
        found[Key(realm.zone, "", "realms", realm.name)] = wanted_realm(realm, estate.runtime), realm.origin
    rotating = [realm for realm in topology.realms if realm.rotation]
    for client in topology.clients:
        body = {
            "webOrigins": sorted(client.web_origins),
            "secret": client.secret,
            "publicKey": client.public_key,
            "expiry": policy_of(client, rotating),
        }
        found[Key(client.zone, "", "clients", f"{client.realm}/{client.client_id}")] = body, client.origin
    for one in (one for one in topology.subscriptions if id(one) not in shared):
        found[Key(one.backend, "", "subscriptions", one.id)] = properties_of(one.payload["spec"]), one.origin
    theirs = {name for name, zone in topology.zones.items() if zone.origin.remote}
    return {key: held for key, held in found.items() if key.zone not in theirs} if theirs else found


def declared(estate: Estate, but: Estate | None = None) -> Inventory:
    """The manifests. Labels other than the one that names an API's provider have no effect, and are left out."""
    environment, shared = estate.topology.environment, set(map(id, but.manifests.all if but else ()))
    return {
        Key("", "", one.kind, label_of(one, environment)): (
            {"spec": one.spec, "application": one.metadata.labels.get(m.APPLICATION_LABEL)},
            one,
        )
        for one in estate.manifests.all
        if id(one) not in shared
    }


def between(base: Inventory, head: Inventory) -> list[Change]:
    changes = [Change(key, body, None, origin) for key, (body, origin) in base.items() if key not in head]
    for key, (body, origin) in head.items():
        before = base[key][0] if key in base else None
        if body != before and ((change := Change(key, before, body, origin)).op == "create" or change.fields):
            changes.append(change)
    return sorted(changes, key=lambda change: change.key)
