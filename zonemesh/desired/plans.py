"""Each component's share of an environment, in plain values that decide what exists."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from zonemesh import estate as estates
from zonemesh import manifests as m
from zonemesh.desired import items
from zonemesh.desired.cluster import ClusterPlan
from zonemesh.desired.names import CLIENTS, REALMS, ROUTES, SUBSCRIPTIONS, Owner
from zonemesh.desired.order import Order
from zonemesh.desired.secrets import SecretsPlan
from zonemesh.desired.stacks import label_of, own_zones
from zonemesh.desired.surroundings import SURROUNDINGS
from zonemesh.entities import Entity, Estate
from zonemesh.errors import Failure
from zonemesh.topology import Client, Links, Realm, ResolvedGateway, Status
from zonemesh.topology.zones import is_own_route

_OWNERS: Mapping[str, Owner] = {"Zone": "zone", "EventConfig": "events"}
_PLATFORM: tuple[Owner, ...] = ("zone", "events", "horizon")


@dataclass(frozen=True)
class KongShare:
    """One component's part of one Kong."""

    singles: tuple[Entity, ...]
    """The few open routes and the consumers that are resources of their own, parents first."""
    rest: Order


@dataclass(frozen=True)
class ZonePlan:
    name: str
    links: Links
    status: Mapping[str, Any]
    keycloak: Order
    """The realms and `rover`."""
    fixed_issuer: bool
    """The manifest has `issuerHostname`, so nothing but the way in follows from Keycloak's address."""
    rover: Client
    gateways: Mapping[str, KongShare]
    """By the gateway's name in the Zone."""
    secrets: SecretsPlan
    """Of the zone's three components."""
    shared: tuple[str, ...]
    """The paths of the generated secrets that other zones need too."""
    cluster: ClusterPlan | None
    recorded: Collection[str]


@dataclass(frozen=True)
class EventsPlan:
    zone: str
    status: Mapping[str, Any]
    keycloak: Order
    horizon_login: Order | None
    """Only in a zone that runs Horizon. It is a resource of its own, so that it goes only once Horizon is empty."""
    clients: tuple[Client, ...]
    gateways: Mapping[str, KongShare]


@dataclass(frozen=True)
class WorkloadsPlan:
    zone: str
    keycloak: Order
    clients: tuple[Client, ...]
    """Those that have a secret."""
    gateways: Mapping[str, KongShare]
    horizon: Order | None
    """Only in a zone that runs Horizon."""
    blocked: Mapping[str, str]
    """By `<kind>/<name>`, why an object is not deployed."""


@dataclass(frozen=True)
class Mesh:
    """An environment, computed from all of its manifests. `prepare` adds what only the stacks can tell."""

    estate: Estate
    waiting: Collection[str] = ()
    """The IDs of the subscriptions, and the items of the callers, whose zone does not serve its side yet."""
    recorded: Collection[str] = ()
    """Each Keycloak object that the state holds, as `<name> <ID>`."""
    owners: Collection[tuple[str, Owner]] | None = None
    """Each zone and owner of the clients that the state holds, where it has been read."""
    clusters: Mapping[str, ClusterPlan] = field(default_factory=dict)
    """By zone, the plan after a look at its cluster."""
    _shares: dict[str, dict[Owner, KongShare]] = field(default_factory=dict, repr=False, compare=False)
    _seen: dict[str, m.Secret] = field(default_factory=dict, repr=False, compare=False)

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        """Raises `Failure` with every problem of the manifests."""
        return cls.of(m.load(Path(folder)))

    @classmethod
    def of(cls, models: m.Manifests | Iterable[m.Manifest]) -> Self:
        declared = models if isinstance(models, m.Manifests) else m.Manifests.from_objects(models)
        return cls(estates.derive(SURROUNDINGS.get().adapt(declared)))

    @property
    def zones(self) -> tuple[str, ...]:
        """Without those of other repositories."""
        return own_zones(self.estate)

    def has_events(self, zone: str) -> bool:
        return bool(self._statuses["EventConfig", zone])

    def zone(self, name: str) -> ZonePlan:
        zone = self.estate.topology.zones[self._known(name)]
        return ZonePlan(
            name,
            zone.api.links,
            self._statuses["Zone", name][0].document(),
            self._keycloak(name, "zone"),
            bool(zone.origin.spec.identity_providers[0].issuer_hostname),
            self._clients[name, "zone"][0],
            self._gateways(name, "zone"),
            self.secrets([name]),
            tuple(c.secret.path for c in self._clients[name, "workloads"] if c.secret in self._shared),
            self.cluster(name),
            self.recorded,
        )

    def cluster(self, zone: str) -> ClusterPlan | None:
        settings = next((one for one in self.estate.manifests.settings.zones if one.name == zone), None)
        if not settings or not settings.kubernetes:
            return None
        organizations = tuple(status.fields["namespace"] for status in self._statuses["RemoteOrganization", zone])
        environment = self.estate.topology.environment
        return self.clusters.get(zone) or ClusterPlan(settings.kubernetes.context, environment, zone, organizations)

    def events(self, zone: str) -> EventsPlan:
        if not self.has_events(self._known(zone)):
            raise Failure(f"zone {zone} has no EventConfig")
        status, gateways = self._statuses["EventConfig", zone][0].document(), self._gateways(zone, "events")
        login = self._keycloak(zone, "horizon") if self._clients[zone, "horizon"] else None
        clients = (*self._clients[zone, "events"], *self._clients[zone, "horizon"])
        return EventsPlan(zone, status, self._keycloak(zone, "events"), login, clients, gateways)

    def workloads(self, zone: str) -> WorkloadsPlan:
        clients = tuple(one for one in self._clients[self._known(zone), "workloads"] if not one.public_key)
        keycloak, gateways = self._keycloak(zone, "workloads"), self._gateways(zone, "workloads")
        return WorkloadsPlan(zone, keycloak, clients, gateways, self._horizon(zone), self.blocked([zone]))

    def orders(self, zones: Collection[str | None]) -> Iterator[Order]:
        """Keycloak's first. None among the zones stands for what is outside them all."""
        for zone in filter(None, zones):
            owners = [owner for owner in _PLATFORM if self._clients[zone, owner]]
            yield from (self._keycloak(zone, owner) for owner in (*owners, "workloads"))
            yield from filter(None, [self._horizon(zone)])
        for gateway in self._gateways_in(zones):
            yield from (share.rest for share in self._kong(gateway).values())

    def secrets(self, zones: Collection[str | None]) -> SecretsPlan:
        """All that these zones resolve or keep."""
        topology, paths = self.estate.topology, {path for order in self.orders(zones) for path in order.secrets}
        clients = [client for client in topology.clients if client.zone in zones and not client.public_key]
        known = self._seen | {secret.path: secret for secret in self._logins()}
        organizations = [o for o in self.estate.manifests.of(m.RemoteOrganization) if o.spec.zone.name in zones]
        secrets = {*(known[path] for path in paths), *(o.spec.client_secret for o in organizations)}
        keycloaks = {zone: items.keycloak_access(self.estate, topology.zones[zone]) for zone in zones if zone}
        policies = [(client, items.policy_of(client, self._realms(client.zone))) for client in clients]
        return SecretsPlan(sorted(secrets, key=lambda secret: secret.path), keycloaks, policies)

    def blocked(self, zones: Collection[str | None]) -> dict[str, str]:
        environment = self.estate.topology.environment
        found = (status for status in self.estate.topology.statuses if status.zone in zones and not status.ready)
        return {f"{status.origin.kind}/{label_of(status.origin, environment)}": status.reason for status in found}

    def _known(self, zone: str) -> str:
        if zone not in self.zones:
            raise Failure(f"there is no zone {zone}; the zones are {', '.join(self.zones)}")
        return zone

    def _owners(self, zone: str | None) -> tuple[Owner, ...]:
        if not zone:
            return ("workloads",)
        return ("zone", "events", "workloads") if self.has_events(zone) else ("zone", "workloads")

    def _realms(self, zone: str) -> tuple[Realm, ...]:
        return tuple(realm for realm in self.estate.topology.realms if realm.zone == zone)

    def _logins(self) -> Iterator[m.Secret]:
        topology = self.estate.topology
        yield from (client.secret for client in topology.clients)
        yield from (zone.keycloak.password for zone in topology.zones.values())
        yield from (gateway.spec.admin.client_secret for gateway in topology.gateways.values())
        yield from (secret for settings in self.estate.manifests.of(m.Settings) for _, secret in settings.secrets())

    def _keycloak(self, zone: str, owner: Owner) -> Order:
        realms, clients, runtime = self._realms(zone), self._clients[zone, owner], self.estate.runtime
        held = {f"realm {realm.name}": items.wanted_realm(realm, runtime) for realm in realms if owner == "zone"}
        sources = dict.fromkeys(held, items.source_of(self.estate.topology.zones[zone].origin))
        held |= {items.client_item(client): items.wanted_client(client, realms, runtime) for client in clients}
        sources |= {items.client_item(client): items.source_of(client.origin) for client in clients}
        others = [items.client_item(c) for other in _PLATFORM if other != owner for c in self._clients[zone, other]]
        others += [f"realm {realm.name}" for realm in realms if owner != "zone"]  # They are searched for stray clients.
        # What leaves the state removes its own clients, at the end of the run.
        beside = [o for o in _PLATFORM if self._clients[zone, o] or self.owners is None or (zone, o) in self.owners]
        server = items.keycloak_access(self.estate, self.estate.topology.zones[zone])
        token = REALMS if owner == "zone" else CLIENTS
        return Order(token, server, owner, held, sources, {}, others, beside if owner == "workloads" else None)

    def _horizon(self, zone: str) -> Order | None:
        topology = self.estate.topology
        if zone not in topology.backends:
            return None
        ours = {items.subscription_item(one): one for one in topology.subscriptions if one.backend == zone}
        return Order(
            SUBSCRIPTIONS,
            items.horizon_access(self.estate, topology.backends[zone]),
            "workloads",
            {item: one.payload["spec"] for item, one in ours.items()},
            {item: items.source_of(one.origin) for item, one in ours.items()},
            beside=(),
            waiting={
                item: f"until zone {one.zone} has deployed its side"
                for item, one in ours.items()
                if one.id in self.waiting
            },
            needs={item: [f"{gateway}/route {route}" for gateway, route in one.routes] for item, one in ours.items()},
        )

    def _gateways_in(self, zones: Collection[str | None]) -> list[ResolvedGateway]:
        """One outside any zone is left alone while nothing is declared on it."""
        gateways = self.estate.topology.gateways.values()
        return [gateway for gateway in gateways if gateway.zone in zones and self.estate.kong[gateway.name]]

    def _gateways(self, zone: str, owner: Owner) -> dict[str, KongShare]:
        return {one.name.removeprefix(f"{zone}-"): self._kong(one)[owner] for one in self._gateways_in([zone])}

    def _kong(self, gateway: ResolvedGateway) -> Mapping[Owner, KongShare]:
        if gateway.name not in self._shares:
            self._shares[gateway.name] = self._divided(gateway)
        return self._shares[gateway.name]

    def _divided(self, gateway: ResolvedGateway) -> dict[Owner, KongShare]:
        entities, owners = self.estate.kong[gateway.name], self._owners(gateway.zone)
        heads = {items.entity_item(one): one for one in entities if one.kind in ("services", "consumers")}
        owner_of = {item: _OWNERS.get(head.origin.kind, "workloads") for item, head in heads.items()}
        single = {
            f"route {r.name}" for r in self.estate.topology.routes if r.gateway == gateway.name and is_own_route(r)
        }
        single |= {item for item, head in heads.items() if head.kind == "consumers" and owner_of[item] != "workloads"}
        parts: dict[tuple[Owner, bool], list[Entity]] = defaultdict(list)
        for entity in entities:
            parts[owner_of[item := items.entity_item(entity)], item in single].append(entity)
        server, shares = items.kong_access(self.estate, gateway), {}
        for owner in owners:
            held, sources = self._items(parts[owner, False])
            singles, elsewhere = self._items(parts[owner, True])[0], [item for item in heads if item not in held]
            waiting = {item: "for the keys of its zone" for item in held if item in self.waiting}
            beside = owners if owner == "workloads" else None
            rest = Order(ROUTES, server, owner, held, sources, singles, elsewhere, beside, waiting)
            shares[owner] = KongShare(tuple(parts[owner, True]), rest)
        return shares

    def _items(self, entities: Iterable[Entity]) -> tuple[dict[str, Any], dict[str, str]]:
        held: dict[str, dict[str, list[Any]]] = {}
        sources: dict[str, str] = {}
        for entity in entities:
            body = items.with_placeholders(entity.body, self._seen)
            held.setdefault(item := items.entity_item(entity), {}).setdefault(entity.kind, []).append(body)
            if entity.kind in ("services", "consumers"):
                sources[item] = items.source_of(entity.origin)
        return held, sources

    @cached_property
    def _shared(self) -> set[m.Secret]:
        uses = Counter(client.secret for client in self.estate.topology.clients if not client.public_key)
        return {secret for secret, count in uses.items() if count > 1 and secret.form in ("empty", "rotate")}

    @cached_property
    def _clients(self) -> Mapping[tuple[str, Owner], list[Client]]:
        found: dict[tuple[str, Owner], list[Client]] = defaultdict(list)
        logins = [backend.admin for backend in self.estate.topology.backends.values()]
        for client in self.estate.topology.clients:
            owner: Owner = _OWNERS.get(client.origin.kind, "workloads")
            found[client.zone, "horizon" if owner == "events" and client in logins else owner].append(client)
        return found

    @cached_property
    def _statuses(self) -> Mapping[tuple[str, str | None], list[Status]]:
        found: dict[tuple[str, str | None], list[Status]] = defaultdict(list)
        for status in self.estate.topology.statuses:
            found[status.origin.kind, status.zone].append(status)
        return found
