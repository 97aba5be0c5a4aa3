"""What a zone's stack tells its peers, and what they conclude from it."""

import json
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, NotRequired, TypedDict, cast

from zonemesh import manifests as m
from zonemesh.desired.names import UNKNOWN
from zonemesh.entities import Estate
from zonemesh.errors import Failure
from zonemesh.topology import GatewayRoute, Subscription, granted

CONSUMERS = "consumers"

type Facts = Mapping[str, list[str]]
"""By `<gateway>/<route>`, the addresses, upstreams and trusted issuers of a protected route; and a zone's consumers."""


class Contract(TypedDict, closed=True):
    format: int
    environment: str
    zone: str
    manifests: Any
    """One JSON text as a stack exports it, which Pulumi stores many times faster, and a list once it is `opened`."""
    runtime: NotRequired[str]
    """Left out, `jumper`."""
    ready: Facts
    granted: NotRequired[list[str]]
    """The access that the zone's servers may give."""
    basis: NotRequired[str]
    mesh: NotRequired[Mapping[str, Any]]
    """The statuses of the Zone and its EventConfig."""


def contract_in(outputs: Mapping[str, Any], zone: str) -> Contract | None:
    """None where the stack has never deployed that zone, or its last update did not say."""
    contracts = outputs.get("contracts")
    contract = contracts.get(zone) if isinstance(contracts, dict) else None
    if not isinstance(contract, dict) or UNKNOWN in contract.values():
        return None
    if contract.get("format") != m.CONTRACT_FORMAT:
        raise Failure(f"the contract of zone {zone} has format {contract.get('format')}; upgrade zonemesh to read it")
    return cast(Contract, contract)


def opened(contract: Contract) -> Contract:
    try:
        return {**contract, "manifests": json.loads(contract["manifests"])}
    except KeyError, TypeError, ValueError, RecursionError:
        raise Failure(f"the contract of zone {contract.get('zone')} holds no manifests in JSON") from None


def _addresses(route: GatewayRoute) -> list[str]:
    return [host + path for host in route.spec.hostnames for path in route.spec.paths]


def _issuers(route: GatewayRoute) -> tuple[str, ...]:
    return route.spec.security.trusted_issuers if route.spec.security else ()


def _facts(route: GatewayRoute) -> list[str]:
    upstreams = (f"{u.scheme}://{u.hostname}:{u.port}{u.path}" for u in route.spec.backend.upstreams)
    return sorted({*_addresses(route), *_issuers(route), *(upstreams if route.spec.type == "proxy" else ())})


class Serving:
    """What each zone serves once it is deployed, and what other zones need of that."""

    def __init__(self, estate: Estate) -> None:
        self._estate = estate
        self._topology = estate.topology
        self._routes = {(route.gateway, route.name): route for route in estate.topology.routes}
        self._lms_issuers = {
            name: {preset.links.gateway_lms_issuer for preset in zone.presets}
            for name, zone in estate.topology.zones.items()
        }
        self._all_lms_issuers = {issuer for issuers in self._lms_issuers.values() for issuer in issuers}

    def contract(self, zone: str) -> Contract:
        return {
            "format": m.CONTRACT_FORMAT,
            "environment": self._topology.environment,
            "zone": zone,
            "manifests": json.dumps(m.contract_documents(self._estate.manifests, zone), separators=(",", ":")),
            "runtime": self._estate.manifests.settings.runtime,
            "ready": self.served(zone),
            "granted": granted(self._topology, zone),
        }

    def served(self, zone: str) -> Facts:
        routes = (r for r in self._topology.routes if self._zone_of(r.gateway) == zone and _issuers(r))
        return {f"{r.gateway}/{r.name}": _facts(r) for r in routes} | {CONSUMERS: sorted(self._consumers.get(zone, ()))}

    def can_deliver(self, subscription: Subscription, contract: Contract | None) -> bool:
        """Whether the subscriber's zone, by its contract, serves its side of the subscription."""
        if contract is None:
            return False
        routes = (self._routes[key] for key in subscription.routes if self._zone_of(key[0]) == subscription.zone)
        if not all(self._serves(route, subscription.backend, contract) for route in routes):
            return False
        terms = subscription.payload["spec"]["subscription"]
        calls_in = "callback" not in terms and terms["subscriberId"] in self._consumers.get(subscription.zone, ())
        return not calls_in or terms["subscriberId"] in contract["ready"].get(CONSUMERS, ())

    def unready_receivers(self, sender: str, contracts: Mapping[str, Contract | None]) -> set[str]:
        """Those of the given zones that do not yet admit a proxy route of the sender."""
        return {
            zone
            for route in self._next_hops(sender)
            if (zone := self._zone_of(route.gateway)) and zone != sender and zone in contracts
            if not self._serves(route, sender, contracts[zone])
        }

    def _serves(self, route: GatewayRoute, sender: str, contract: Contract | None) -> bool:
        """Trust in third zones does not count: the two sides may know different ones."""
        deployed = contract["ready"].get(f"{route.gateway}/{route.name}", ()) if contract else ()
        return set(_facts(route)).difference(deployed) <= self._all_lms_issuers - self._lms_issuers[sender]

    def _next_hops(self, sender: str) -> Iterator[GatewayRoute]:
        for route in self._topology.routes:
            if route.spec.type != "primary" and self._zone_of(route.gateway) == sender:
                failover = route.spec.traffic.failover
                for target in (*route.spec.backend.upstreams, *(failover.targets if failover else ())):
                    if hop := self._by_address.get(target.hostname + target.path.rstrip("/")):
                        yield hop

    def _zone_of(self, gateway: str) -> str | None:
        return self._topology.gateways[gateway].zone

    @cached_property
    def _by_address(self) -> dict[str, GatewayRoute]:
        return {address: route for route in self._topology.routes if _issuers(route) for address in _addresses(route)}

    @cached_property
    def _consumers(self) -> dict[str | None, set[str]]:
        by_zone: dict[str | None, set[str]] = {}
        for consumer in self._topology.consumers:
            by_zone.setdefault(self._zone_of(consumer.gateway), set()).add(consumer.spec.name)
        return by_zone
