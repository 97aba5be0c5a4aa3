"""The report of `plan`, from the steps of Pulumi's real preview."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any
from urllib.parse import unquote

from zonemesh import manifests as m
from zonemesh.entities import Estate
from zonemesh.operate import keycloak
from zonemesh.providers import horizon, kong_mapping
from zonemesh.providers.resource import UNKNOWN
from zonemesh.providers.zonemesh import REALM_SETTINGS, SECRET
from zonemesh.review import concerns, graph
from zonemesh.review.changes import Change, Key, Op, inventory
from zonemesh.review.report import Report
from zonemesh.review.words import quoted

Step = Mapping[str, Any]

_OPS: Mapping[str, Op] = {
    "create": "create",
    "import": "create",
    "update": "change",
    "replace": "change",
    "delete": "remove",
}
_MAIN = (*kong_mapping.KINDS, horizon.SUBSCRIPTION, keycloak.CLIENT, REALM_SETTINGS)


def report(steps: Iterable[Step], estate: Estate, notes: Sequence[str] = ()) -> Report:
    """A step has `stack`, `op`, `type`, `name`, and the inputs `old` and `new` with their secrets masked."""
    groups: dict[Key, list[Step]] = defaultdict(list)
    others: list[tuple[Op, str, str]] = []
    rotations = []
    steps = [step for step in steps if step["op"] in _OPS]
    zones = {*estate.topology.zones, *(s["name"].partition("/")[0] for s in steps if s["type"] == keycloak.CLIENT)}
    for step in steps:
        if key := _key(step, estate, zones):
            groups[key].append(step)
        elif step["type"].startswith(("kubernetes:", "pulumi:providers:")) or step["type"] == SECRET:
            others.append((_OPS[step["op"]], step["type"], step["name"]))
            if step["type"] == SECRET and step["op"] == "update" and (verb := _fate(step["old"], step["new"])):
                rotations.append(concerns.Concern("secret", f"{quoted(unquote(step['name']))} {verb}"))
    origins = {key: origin for key, (_, origin) in inventory(estate).items() if key in groups}
    changes = [_change(key, groups[key], origins.get(key)) for key in sorted(groups)]
    found = [*concerns.of_entities(changes, estate), *rotations, *concerns.blocked(None, estate)]
    stacks = sorted({step["stack"] for step in steps})
    environment = estate.topology.environment
    return Report(
        "Preview", environment, stacks, changes, found, graph.mesh(estate), others=sorted(others), notes=notes
    )


def _fate(old: Step, new: Step) -> str | None:
    if set(new.get("labels") or ()) - set(old.get("labels") or ()):
        return "rotates"
    return "gets another value" if "given" in new and old.get("policies") == new.get("policies") else None


def _key(step: Step, estate: Estate, zones: set[str]) -> Key | None:
    token, parts = step["type"], [unquote(part) for part in step["name"].split("/")]
    if token in kong_mapping.KINDS:
        name, key = kong_mapping.place_of(step["name"])
        if gateway := estate.topology.gateways.get(name):
            zone = gateway.zone or ""
        else:  # a zone's gateway that is gone still has the zone in its name
            zone = max((zone for zone in zones if name.startswith(f"{zone}-")), key=len, default="")
        return Key(zone, name, kong_mapping.KINDS[token], key)
    if token == horizon.SUBSCRIPTION:
        return Key(parts[0], "", "subscriptions", parts[1])
    if token == keycloak.CLIENT or (token == keycloak.NOTE_CLAIM and "clientId" in (step["new"] or step["old"])):
        return Key(parts[0], "", "clients", "/".join(parts[1:]))
    return Key(parts[0], "", "realms", parts[1]) if token.startswith("keycloak:") or token == REALM_SETTINGS else None


def _change(key: Key, steps: list[Step], origin: m.Manifest | None) -> Change:
    """One entity may be several resources, or be deleted under one parent and made under another."""
    main = [step for step in steps if step["type"] in _MAIN]
    if not main:
        return Change(key, {}, {"parts": sorted({step["type"] for step in steps})}, origin)
    before = next((_body(key, step["old"]) for step in main if _OPS[step["op"]] != "create"), None)
    after = next((_body(key, step["new"]) for step in main if _OPS[step["op"]] != "remove"), None)
    return Change(key, before, after, origin)


def _body(key: Key, inputs: Step) -> dict[str, Any]:
    if key.kind == "clients":
        return {
            name: value for name, value in inputs.items() if name not in ("clientSecret", "extraConfig", "__defaults")
        }
    if key.kind not in kong_mapping.TYPES:
        return {name: value for name, value in inputs.items() if name not in ("login", "scope")}
    body = {
        name: value
        for name, value in kong_mapping.body_of(key.kind, inputs).items()
        if name not in kong_mapping.PARENTS
    }
    if body.get("config") == UNKNOWN:  # it waits for a secret
        body["config"] = m.MASK
    return body
