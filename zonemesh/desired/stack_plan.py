"""What one stack should hold now, given what it and its peers have deployed."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from zonemesh import manifests as m
from zonemesh.desired.contract import Contract, Serving
from zonemesh.desired.items import entity_item, subscription_item
from zonemesh.desired.names import CLIENTS, SUBSCRIPTIONS
from zonemesh.desired.order import Order
from zonemesh.desired.plans import Mesh
from zonemesh.desired.secrets import SecretsPlan
from zonemesh.desired.stacks import Stack, is_split, own_zones
from zonemesh.desired.state import State, name_of
from zonemesh.desired.upgrade import Leftover
from zonemesh.entities import Estate
from zonemesh.topology import Subscription, granted

_LINKS = ("gatewayUrl", "gatewayIssuer", "gatewayLmsIssuer", "tokenUrl")
_EVENT_URLS = ("publishUrl", "callbackUrl", "voyagerUrl")


class Caller(NamedTuple):
    """A client of another zone, whose realm's keys a Kong needs."""

    id: str
    zone: str


def peers_of(estate: Estate, stack: Stack, state: State) -> list[str]:
    """The zones of this repository's other stacks whose contracts this one needs. Each costs a whole state to read."""
    others = [zone for zone in own_zones(estate) if not stack.owns(zone)]
    if stack.is_root:
        return others
    subscribers = {subscription.zone for subscription in _coming(estate, stack, state)}
    return [zone for zone in others if zone in subscribers]


def _coming(estate: Estate, stack: Stack, state: State) -> Iterator[Subscription | Caller]:
    """The stack's subscriptions of subscribers in other stacks that are new, or that go another way than before."""
    known = {item for order in state.orders for item in order.items if item not in order.waiting}
    gateways = (name for name, gateway in estate.topology.gateways.items() if stack.owns(gateway.zone))
    callers = {entity_item(one) for name in gateways for one in estate.kong[name] if one.kind == "jwts"}
    yield from (Caller(item, zone) for item in sorted(callers - known) if not stack.owns(zone := item.split("@")[-1]))
    deployed = {
        (order.server["zone"], item): spec["subscription"].get("callback")
        for order in state.orders
        if order.type == SUBSCRIPTIONS
        for item, spec in order.items.items()
        if item not in order.waiting
    }
    for one in estate.topology.subscriptions:
        way = one.payload["spec"]["subscription"].get("callback")
        crosses = stack.owns(one.backend) and not stack.owns(one.zone)
        if crosses and deployed.get((one.backend, subscription_item(one)), "none") != way:
            yield one


@dataclass(frozen=True)
class StackPlan:
    whole: Mesh
    """As the manifests have it."""
    stack: Stack
    state: State
    contracts: Mapping[str, Contract | None]
    """Of `peers_of` and of the ZoneReferences."""

    @property
    def estate(self) -> Estate:
        return self.whole.estate

    @cached_property
    def serving(self) -> Serving:
        return Serving(self.estate)

    @cached_property
    def waiting(self) -> list[Subscription | Caller]:
        """The subscriptions whose subscriber's zone does not serve its side yet."""
        coming = _coming(self.estate, self.stack, self.state)
        return [one for one in coming if not self._is_served(one, self.contracts.get(one.zone))]

    def _is_served(self, one: Subscription | Caller, contract: Contract | None) -> bool:
        return contract is not None if isinstance(one, Caller) else self.serving.can_deliver(one, contract)

    @cached_property
    def mesh(self) -> Mesh:
        return replace(
            self.whole,
            waiting={one.id for one in self.waiting},
            recorded={f"{name_of(r)} {r.get('id')}" for r in self.state.resources if r["type"].startswith("keycloak:")},
            owners={(order.server["zone"], order.owner) for order in self.state.orders if order.type == CLIENTS},
        )

    @cached_property
    def orders(self) -> list[Order]:
        return list(self.mesh.orders(self.stack.places))

    def notes(self) -> Iterator[str]:
        """What the user should know besides the manifests' warnings."""
        for zone, count in sorted(Counter(one.zone for one in self.waiting).items()):
            yield f"{count} subscriptions of {self.stack.name} wait until zone {zone} has deployed its side"

    def outputs(self) -> dict[str, Any]:
        """Few, since every `pulumi up` prints them all."""
        statuses: Mapping[str, Any] = {zone: self._statuses(zone) for zone in self.stack.zones}
        outputs: dict[str, Any] = {"zones": {}, "eventConfigs": {}, "blocked": self.mesh.blocked(self.stack.places)}
        if self.stack.is_root and is_split(self.estate):
            deployed = {zone: self.contracts.get(zone) for zone in own_zones(self.estate)}
            statuses = {zone: contract["mesh"] for zone, contract in deployed.items() if contract}
            for key in ("zones", "eventConfigs"):  # A silent zone stays as it was last known.
                outputs[key] = {zone: old for zone, old in self.state.outputs.get(key, {}).items() if zone in deployed}
            outputs["blocked"] = self.mesh.blocked([None, *deployed])
            outputs["lagging"] = [
                zone for zone, contract in deployed.items() if not contract or contract["basis"] != self._basis(zone)
            ]
        for zone, status in statuses.items():
            presets = {preset["name"]: preset["links"] for preset in status["zone"]["presets"]}
            links = presets.get(self.estate.topology.zones[zone].api.spec.name) or next(iter(presets.values()))
            outputs["zones"][zone] = {key: links[key] for key in _LINKS}
            if events := status["eventConfig"]:
                outputs["eventConfigs"][zone] = {key: events[key] for key in _EVENT_URLS if key in events}
            else:
                outputs["eventConfigs"].pop(zone, None)
        return {key: value for key, value in (outputs | self._told_to_peers()).items() if value}

    def outputs_after_failure(self) -> dict[str, Any]:
        """As they were, but a run that got half-way may have granted more."""
        contracts = dict(self.state.outputs.get("contracts", {}))
        for zone in self.stack.zones:
            if "granted" in (old := contracts.get(zone, {})):
                contracts[zone] = old | {"granted": sorted({*old["granted"], *granted(self.estate.topology, zone)})}
        return {**self.state.outputs, **({"contracts": contracts} if contracts else {})}

    def _statuses(self, zone: str) -> dict[str, Any]:
        events = self.mesh.events(zone).status if self.mesh.has_events(zone) else {}
        return {"zone": self.mesh.zone(zone).status, "eventConfig": events}

    def _told_to_peers(self) -> dict[str, Any]:
        references = self.estate.manifests.of(m.ZoneReference)
        if not references and not is_split(self.estate):
            return {}
        contracts = {
            zone: {
                **self.serving.contract(zone),
                "basis": "waiting" if self.waiting else self._basis(zone),
                "mesh": self._statuses(zone),
            }
            for zone in self.stack.zones
        }
        known = {r.name: contract for r in references if (contract := self.contracts.get(r.name))}
        return {"contracts": contracts, "lastKnown": known}

    def _basis(self, zone: str) -> str:
        """A digest of what the manifests want of a zone. It tells who lags, and never lets a run be skipped."""
        wanted = [order.items for order in self.whole.orders([zone])]
        return hashlib.sha256(json.dumps(wanted, sort_keys=True).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Prepared:
    """All that a run knows before its first resource."""

    stack: StackPlan
    mesh: Mesh
    secrets: SecretsPlan
    given: Mapping[str, str]
    """By path, the admin passwords of unfinished rotations."""
    leftovers: Sequence[Leftover]
    faults: Sequence[str]
    """What fails the run and holds up nothing else."""
    from_folder: bool = False
    """The manifests are a folder's, so the commands can tell what is pending."""
