"""Kong's entities and Horizon's subscriptions, as a stack's work wants them and as a state holds them."""

from zonemesh.entities import Entity, as_json
from zonemesh.operate.stacks import Stack
from zonemesh.operate.state import Resource, State, name_of
from zonemesh.operate.work import Work
from zonemesh.providers import horizon
from zonemesh.providers.kong_mapping import KINDS, PARENTS, TYPES, name_for, properties_of
from zonemesh.topology import Subscription


def wanted_by(work: Work) -> dict[tuple[str, str], Entity | Subscription]:
    """By type and Pulumi name."""
    gateways = ((name, work.estate.kong[name]) for name in work.stack.gateways)
    entities = {(TYPES[one.kind], name_for(name, one.key)): one for name, wanted in gateways for one in wanted}
    return {**entities, **{(horizon.SUBSCRIPTION, name): one for name, one in work.subscriptions.items()}}


def held_in(state: State) -> list[Resource]:
    tokens = {*KINDS, horizon.SUBSCRIPTION}
    return [resource for resource in state.resources if resource["type"] in tokens and not resource.get("delete")]


def steps(work: Work, state: State) -> int:
    """About how many a run writes, deletes or records anew."""
    wanted, held = wanted_by(work), {(r["type"], name_of(r)): r for r in held_in(state)}
    changed = (_differs(wanted[key], held[key], work.stack) for key in wanted.keys() & held.keys())
    return len(wanted.keys() ^ held.keys()) + sum(changed)


def servers_stay(work: Work, state: State) -> bool:
    """Whether the work still has a provider for each Kong and Horizon that holds some, at the same address."""
    topology, kong = work.estate.topology, work.estate.kong
    kongs = {(name, topology.gateways[name].spec.admin.url.rstrip("/")) for name in work.stack.gateways if kong[name]}
    horizons = {(s.backend, topology.backends[s.backend].url.rstrip("/")) for s in work.subscriptions.values()}
    return all(
        (r["provider"].split("::")[3], r["outputs"].get("kong")) in kongs
        or (r["provider"].split("::")[3], r["outputs"].get("horizon")) in horizons
        for r in held_in(state)
    )


def _differs(one: Entity | Subscription, resource: Resource, stack: Stack) -> bool:
    """IDs and secrets are not compared."""
    if isinstance(one, Entity):
        new = properties_of(one.kind, {k: value for k, value in as_json(one.body, str).items() if k not in PARENTS})
    elif len(resource.get("dependencies", ())) == sum(gateway in stack.gateways for gateway, _ in one.routes):
        new = horizon.properties_of(one.payload)
    else:  # After `move`, more of its routes are in its own stack.
        return True
    return any(type(old := resource["inputs"].get(name)) is type(value) and old != value for name, value in new.items())
