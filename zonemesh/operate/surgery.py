"""Moves resources between states, or drops them from one. No server is called."""

import json
from collections.abc import Collection, Iterable, Mapping

from zonemesh.errors import Failure
from zonemesh.operate.engine import Engine
from zonemesh.operate.fleet import Fleet
from zonemesh.operate.guards import zones_in
from zonemesh.operate.names import REVISION
from zonemesh.operate.revision import needs_recovery
from zonemesh.operate.secrets import LABEL, NEXT, SECRET, Store, config_key, name_of_secret
from zonemesh.operate.stacks import is_split, own_zones, stack_of
from zonemesh.operate.state import REFERENCE, ROOT, Resource, State, name_of, provider_of


def moves(fleet: Fleet) -> dict[str, tuple[str, str]]:
    """By zone, the stack that owns it and the stack that should."""
    env, found = fleet.environment, {}
    for zone in own_zones(fleet.estate):
        source, target = (env, f"{env}.{zone}") if is_split(fleet.estate) else (f"{env}.{zone}", env)
        if zone in zones_in(fleet.state(source) or State()):
            found[zone] = source, target
    return found


def move(fleet: Fleet, secrets_provider: str | None) -> None:
    """Whatever can refuse comes before the first write to a state."""
    found = moves(fleet)
    for source, _ in found.values():
        if needs_recovery(fleet.state(source) or State()):
            raise Failure(f"a run on stack {source} was cut short; restore the old layout and run `zonemesh up` first")
    for target in {target for _, target in found.values() if fleet.state(target) is None}:
        Engine(fleet.project, fleet.folder, target).create(secrets_provider)
    for zone, (source, _) in found.items():
        _copy_config(fleet, zone, source)
    for zone, (source, target) in found.items():
        _move_state(fleet, zone, source, target)


def _copy_config(fleet: Fleet, zone: str, source: str) -> None:
    stack = stack_of(fleet.estate, zone)
    giver, taker = (Store(fleet.estate, fleet.project, name) for name in (source, stack.name))
    names = {config_key(secret) or secret.path for secret in fleet.work(stack).secrets}
    for key in sorted(name + ending for name in names for ending in ("", LABEL, NEXT)):
        if (value := giver.config(key)) is None or value == taker.config(key):
            continue
        if taker.config(key) is not None:
            raise Failure(f"config key {key} differs between stacks {source} and {stack.name}: give each zone its own")
        taker.set(key, value, secret=not key.endswith(LABEL))


def _move_state(fleet: Fleet, zone: str, source: str, target: str) -> None:
    """Writes the target first: if that is all that happens, neither stack runs until this has run again."""
    giver, taker = (Engine(fleet.project, fleet.folder, name) for name in (source, target))
    theirs, ours = (State.read(fleet.project, name, decrypt=True) for name in (source, target))
    if zone not in zones_in(ours):
        secrets = {name_of_secret(secret) for secret in fleet.work(stack_of(fleet.estate, zone)).secrets}
        arriving = _renamed(_with_needs(theirs, zone, secrets), source, target)
        # The import encrypts with the provider that the state names; the next run changes over to the stack's own.
        taker.write((ours if ours.resources else theirs).holding(_merged(ours.resources, arriving)))
    giver.write(_without(theirs, zone))


def forget(fleet: Fleet, zone: str) -> None:
    stacks = [
        n for n in (f"{fleet.environment}.{zone}", fleet.environment) if zone in zones_in(fleet.state(n) or State())
    ]
    if not stacks:
        raise Failure(f"no stack of {fleet.environment} holds a zone {zone}")
    engine = Engine(fleet.project, fleet.folder, stacks[0])
    engine.write(_without(engine.state(), zone))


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
    pending = [op for op in state.pending if zones.get(op["resource"].get("parent", "")) != zone]
    whole_stack = _stack_name(rest[0]).endswith(f".{zone}")
    return State({**state.deployment, "pending_operations": pending}).holding([] if whole_stack else _consistent(rest))


def _with_needs(state: State, zone: str, secrets: Collection[str]) -> list[Resource]:
    """A zone's resources and secrets, and those outside any zone that they need."""
    zones = _zone_by_urn(state)
    taken = {urn for urn, owner in zones.items() if owner == zone}
    taken.update(secret["urn"] for secret in state.of_type(SECRET) if name_of(secret) in secrets)
    for resource in reversed(state.resources):
        if resource["urn"] in taken:
            needs = resource.get("parent"), provider_of(resource), *resource.get("dependencies", ())
            taken.update(urn for urn in needs if urn and not zones[urn])
    return _consistent([r for r in state.resources if r["urn"] in taken])


def _consistent(resources: Iterable[Resource]) -> list[Resource]:
    """Without what describes the stack as it was, and without dependencies on what has left."""
    kept = [r for r in resources if r["type"] not in (REVISION, REFERENCE)]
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


def _stack_name(resource: Resource) -> str:
    return str(resource["urn"].removeprefix("urn:pulumi:").partition("::")[0])
