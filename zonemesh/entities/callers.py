"""Who may call which route where the caller's own token travels from zone to zone."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from zonemesh import manifests as m
from zonemesh.entities.features import serving
from zonemesh.entities.jumper import calls_backend
from zonemesh.manifests.scalars import decoded
from zonemesh.topology import MESH_CONSUMER, Client, GatewayRoute, ResolvedConsumer, ResolvedConsumeRoute, Topology


def caller_name(client_id: str, zone: str) -> str:
    """Of its consumer in every Kong."""
    return f"{client_id}@{zone}"


class Grant(NamedTuple):
    """One client of one zone's realm on one route."""

    client: Client
    consumer: ResolvedConsumer
    """On the gateway by which it enters."""
    consume: ResolvedConsumeRoute | None = None

    @property
    def name(self) -> str:
        return caller_name(self.client.client_id, self.client.zone)


def next_hops(spec: m.RouteSpec) -> tuple[m.Upstreams, ...]:
    """A secondary cannot choose between a gateway and a backend, so it always calls the backend."""
    upstreams, failover = serving(spec.backend.upstreams), spec.traffic.failover
    targets = serving(failover.targets) if failover else ()
    if spec.type == "primary":
        return upstreams
    return targets if targets and spec.type == "secondary" else (upstreams[0], *targets)


def forwards(spec: m.RouteSpec) -> bool:
    return not spec.pass_through and not calls_backend(spec)


class Callers:
    def __init__(self, topology: Topology, realm: str) -> None:
        self._topology = topology
        self.zones = {zone.api.links.gateway_issuer: name for name, zone in topology.zones.items()}
        """By the issuer of their applications' realm."""
        self.clients: dict[str, dict[str, Client]] = defaultdict(dict)
        """By client ID and zone."""
        self.consumers: dict[str, dict[str, ResolvedConsumer]] = defaultdict(dict)
        """By gateway and name."""
        for client in topology.clients:
            if client.realm == realm:
                self.clients[client.client_id][client.zone] = client
        for consumer in topology.consumers:
            if consumer.spec.name != MESH_CONSUMER:
                self.consumers[consumer.gateway][consumer.spec.name] = consumer
        self._suspended: dict[int, list[str]] = defaultdict(list)
        for request in topology.requests:
            if request.state == "Suspended":
                self._suspended[id(request.exposure)].append(request.requestor.client_id)
        self._served = {
            (host, path.rstrip("/")): route
            for route in topology.routes
            for host in route.spec.hostnames
            for path in route.spec.paths
            if route.spec.security and route.spec.security.trusted_issuers and not forwards(route.spec)
        }
        self._senders: dict[int, list[GatewayRoute]] = defaultdict(list)
        for route in topology.routes:
            for hop in next_hops(route.spec) if forwards(route.spec) else ():
                self._senders[id(self.receiver(hop))].append(route)

    def receiver(self, hop: m.Upstreams) -> GatewayRoute | None:
        """The protected route that takes such calls to a backend."""
        path = decoded(hop.path).rstrip("/")
        while path and (hop.hostname, path) not in self._served:
            path = path.rpartition("/")[0]
        return self._served.get((hop.hostname, path))

    def of(self, route: GatewayRoute) -> Iterator[Grant]:
        """A route that admits another zone's gateway admits those whom that gateway's route admits."""
        yield from self._entering(route)
        security = route.spec.security
        if security and (security.disable_access_control or MESH_CONSUMER in _admitted(route)):
            for sender in self._senders.get(id(route), ()):
                zone = self._topology.zones.get(self._topology.gateways[sender.gateway].zone or "")
                if zone and any(one.links.gateway_lms_issuer in security.trusted_issuers for one in zone.presets):
                    yield from (one for one in self._entering(sender) if one.client.client_id not in route.barred)

    def refused(self, route: GatewayRoute) -> Iterable[str]:
        """The clients that have lost their access, and whose calls another zone's gateway may still forward."""
        return () if forwards(route.spec) else (*route.barred, *self._suspended.get(id(route.origin), ()))

    def _entering(self, route: GatewayRoute) -> Iterator[Grant]:
        if not (security := route.spec.security):
            return
        consumers, admitted = self.consumers[route.gateway], _admitted(route)
        trusted = {self.zones.get(issuer) for issuer in security.trusted_issuers}
        for name in consumers if security.disable_access_control else admitted:
            for zone, client in self.clients[name].items():
                if zone in trusted and name in consumers:
                    yield Grant(client, consumers[name], admitted.get(name))


def _admitted(route: GatewayRoute) -> dict[str, ResolvedConsumeRoute | None]:
    listed = dict.fromkeys(route.spec.security.default_consumers if route.spec.security else ())
    return listed | {one.spec.consumer_name: one for one in (() if route.spec.pass_through else route.direct)}
