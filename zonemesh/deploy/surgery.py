"""Moves a zone's resources between states, or drops them from one. No server is called."""

import json
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from zonemesh.deploy.environment import Stacks
from zonemesh.deploy.secrets import Store
from zonemesh.desired import upgrade
from zonemesh.desired.names import SECRETS
from zonemesh.desired.plans import Mesh
from zonemesh.desired.secrets import LABEL, NEXT, config_key
from zonemesh.desired.stacks import is_split, own_zones
from zonemesh.desired.state import REFERENCE, ROOT, Resource, State, provider_of
from zonemesh.errors import Failure
from zonemesh.manifests import Secret


def moves(stacks: Stacks) -> dict[str, tuple[str, str]]:
    """By zone, the stack that owns it and the stack that should."""
    env, found = stacks.environment, {}
    for zone in own_zones(stacks.estate):
        source, target = (env, f"{env}.{zone}") if is_split(stacks.estate) else (f"{env}.{zone}", env)
        if zone in (state := stacks.reader.state(source) or State()).zones:
            if upgrade.is_old(state):
                raise Failure(f"stack {source} is of an older zonemesh: restore the layout and run `zonemesh up` first")
            found[zone] = source, target
    return found


def move(stacks: Stacks, secrets_provider: str | None) -> None:
    """Whatever can refuse comes before the first write to a state."""
    found, cli, mesh = moves(stacks), stacks.workspace.cli, Mesh(stacks.estate)
    for target in {target for _, target in found.values() if stacks.reader.state(target) is None}:
        cli.create(target, secrets_provider)
    for zone, names in found.items():
        _copy_config(mesh.secrets([zone]).secrets, *(Store(stacks.workspace, stacks.estate, name) for name in names))
    for zone, (source, target) in found.items():
        # The target comes first: if that is all that happens, neither stack runs until this has run again.
        theirs, ours = (cli.state(name, decrypt=True) or State() for name in (source, target))
        if zone not in ours.zones:
            paths = {secret.path for secret in mesh.secrets([zone]).secrets}
            records = {path: record for path, record in theirs.records.items() if path in paths} | ours.records
            merged = _merged(ours.resources, _renamed(_with_needs(theirs, zone), source, target))
            # The import encrypts with the provider that the state names; the next run changes over to the stack's own.
            cli.write(target, (ours if ours.resources else theirs).holding([_keeping(r, records) for r in merged]))
        cli.write(source, _without(theirs, zone))


def forget(stacks: Stacks, zone: str) -> None:
    for name in (f"{stacks.environment}.{zone}", stacks.environment):
        if zone in (state := stacks.reader.state(name) or State()).zones:
            return stacks.workspace.cli.write(name, _without(state, zone))
    raise Failure(f"no stack of {stacks.environment} holds a zone {zone}")


def _copy_config(secrets: Collection[Secret], giver: Store, taker: Store) -> None:
    names = {config_key(secret) or secret.path for secret in secrets}
    for key in sorted(name + ending for name in names for ending in ("", LABEL, NEXT)):
        if (value := giver.config(key)) is None or value == taker.config(key):
            continue
        if taker.config(key) is not None:
            raise Failure(
                f"config key {key} differs between stacks {giver.stack} and {taker.stack}: give each zone its own"
            )
        taker.set(key, value, secret=not key.endswith(LABEL))


def _keeping(resource: Resource, records: Mapping[str, Any]) -> Resource:
    if resource["type"] != SECRETS:
        return resource
    dates = {path: {key: record[key] for key in ("made", "terms")} for path, record in records.items()}
    sealed = {**resource["outputs"]["records"], "plaintext": json.dumps(json.dumps(records, sort_keys=True))}
    return {**resource, "outputs": {"records": sealed, "__dates": json.dumps(dates, sort_keys=True)}}


def _zone_by_urn(state: State) -> dict[str, str | None]:
    """Each component names its zone, and parents come before their children."""
    zones: dict[str, str | None] = {}
    for resource in state.resources:
        own = None if resource.get("custom") else resource.get("inputs", {}).get("zone")
        zones[resource["urn"]] = own or zones.get(resource.get("parent", ""))
    return zones


def _without(state: State, zone: str) -> State:
    zones = _zone_by_urn(state)
    rest = [r for r in state.resources if zones[r["urn"]] != zone]
    whole_stack = rest[0]["urn"].partition("::")[0].endswith(f".{zone}")
    return State({**state.deployment, "pending_operations": []}).holding([] if whole_stack else _consistent(rest))


def _with_needs(state: State, zone: str) -> list[Resource]:
    """A zone's resources, and those outside any zone that they need."""
    zones = _zone_by_urn(state)
    taken = {urn for urn, owner in zones.items() if owner == zone}
    for resource in reversed(state.resources):
        if resource["urn"] in taken:
            needs = resource.get("parent"), provider_of(resource), *resource.get("dependencies", ())
            taken.update(urn for urn in needs if urn and not zones[urn])
    return _consistent([r for r in state.resources if r["urn"] in taken])


def _consistent(resources: Iterable[Resource]) -> list[Resource]:
    """Without what describes the stack as it was, and without dependencies on what has left."""
    kept = [r for r in resources if r["type"] != REFERENCE]
    urns = {r["urn"] for r in kept}

    def mended(resource: Resource) -> Resource:
        by_property: Mapping[str, list[str] | None] = resource.get("propertyDependencies", {})
        outputs = resource.get("outputs", {})
        return {
            **resource,
            "dependencies": [urn for urn in resource.get("dependencies", ()) if urn in urns],
            "propertyDependencies": {key: [u for u in deps or () if u in urns] for key, deps in by_property.items()},
            "outputs": {k: v for k, v in outputs.items() if k == "lastKnown"} if resource["type"] == ROOT else outputs,
        }

    return [mended(resource) for resource in kept]


def _merged(ours: list[Resource], arriving: list[Resource]) -> list[Resource]:
    """What both hold stays ours, so the newcomers must use our instance of a shared provider."""
    ids = {r["urn"]: r.get("id") for r in (*arriving, *ours)}
    held = {r["urn"] for r in ours}
    return ours + [
        {**r, "provider": f"{provider}::{ids[provider]}"} if (provider := provider_of(r)) else r
        for r in arriving
        if r["urn"] not in held
    ]


def _renamed(resources: list[Resource], source: str, target: str) -> list[Resource]:
    root = resources[0]["urn"]
    text = json.dumps(resources).replace(f'"{root}"', f'"{root.removesuffix(source)}{target}"')
    renamed: list[Resource] = json.loads(text.replace(f'"urn:pulumi:{source}::', f'"urn:pulumi:{target}::'))
    return renamed
