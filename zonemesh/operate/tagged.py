"""Kong entities and Horizon subscriptions, as a stack's work wants them and as a state holds them."""

from zonemesh.entities import Entity, as_json
from zonemesh.operate.names import component_type
from zonemesh.operate.stacks import part_name
from zonemesh.operate.state import Resource, State, name_of
from zonemesh.operate.work import Work
from zonemesh.providers import horizon
from zonemesh.providers.kong_mapping import KINDS, PARENTS, TYPES, name_for, place_of, properties_of
from zonemesh.providers.resource import Values
from zonemesh.topology import Subscription

Key = tuple[str, str]
"""The type and the Pulumi name."""


class Tagged:
    def __init__(self, work: Work, state: State) -> None:
        self._topology = work.estate.topology
        self.wanted: dict[Key, Entity | Subscription] = {
            (TYPES[entity.kind], name_for(gateway, entity.key)): entity
            for gateway in work.stack.gateways
            for entity in work.estate.kong[gateway]
        }
        self.wanted.update({(horizon.SUBSCRIPTION, name): one for name, one in work.subscriptions.items()})
        tokens = {*KINDS, horizon.SUBSCRIPTION}
        self.held = [((r["type"], name_of(r)), r) for r in state.resources if r["type"] in tokens]

    def steps(self) -> int:
        """About how many a run writes or deletes. IDs and secrets are not compared."""
        kept = [(self.wanted[key], resource["inputs"]) for key, resource in self.held if key in self.wanted]
        changed = (
            any(type(old := inputs.get(name)) is type(new) and old != new for name, new in _inputs(one).items())
            for one, inputs in kept
        )
        return len(self.wanted) + len(self.held) - 2 * len(kept) + sum(changed)

    def all_stay(self) -> bool:
        """Whether each one that is held keeps its URN, so that a run can leave them all as they are."""
        return all(self._stays(key, resource) for key, resource in self.held)

    def _stays(self, key: Key, resource: Resource) -> bool:
        one = None if resource.get("delete") else self.wanted.get(key)
        if not isinstance(one, Entity):
            return one is not None
        zone = self._topology.gateways[place_of(key[1])[0]].zone
        name = part_name(one.origin, zone, self._topology.environment)
        return str(resource["parent"]).endswith(f"${component_type(one.origin.kind)}::{name}")


def _inputs(one: Entity | Subscription) -> Values:
    if isinstance(one, Subscription):
        return horizon.properties_of(one.payload)
    return properties_of(one.kind, {key: value for key, value in as_json(one.body, str).items() if key not in PARENTS})
