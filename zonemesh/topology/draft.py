"""The topology while it grows, and the steps that every domain takes in the same way."""

import re
from collections.abc import Hashable, Iterable
from dataclasses import replace
from functools import lru_cache
from typing import Any, Literal, NamedTuple
from urllib.parse import quote

from zonemesh import manifests as m
from zonemesh.errors import Problem
from zonemesh.hosts import is_loopback
from zonemesh.manifests.base import Faults
from zonemesh.topology import addresses
from zonemesh.topology.territory import Territory, backend_key, is_private
from zonemesh.topology.values import (
    AccessRequest,
    Backend,
    Client,
    GatewayRoute,
    Realm,
    ResolvedConsumer,
    ResolvedConsumeRoute,
    ResolvedGateway,
    ResolvedZone,
    Status,
    Subscription,
)

Ref = dict[str, str]
MESH_CONSUMER = "gateway"
"""Every call from another zone's gateway arrives as this consumer."""


class Blocked(NamedTuple):
    """Why a valid object is not deployed."""

    reason: Literal["PreconditionNotMet", "AccessDenied", "ApprovalPending", "ValidationFailed"]
    path: str
    message: str
    fix: str


def label(one: m.Manifest) -> str:
    """An object and its place, for a message about another one."""
    place = f"zone {one.remote}'s contract" if one.remote else one.source.file
    return f"{one.kind} {one.name!r}" + (f" in {place}" if place else "")


def at_fault(text: str, *teams: str | None) -> list[int]:
    """The indexes of those of two teams that must give up a name or a path that both claim.

    Files do not tell who came first. So it is both, unless a word of `text` is in the name of only one, which keeps it.
    """
    for word in re.findall("[a-z0-9]+", text.lower()):
        others = [index for index, team in enumerate(teams) if word not in re.findall("[a-z0-9]+", str(team).lower())]
        if len(others) == 1:
            return others
    return [0, 1]


class Draft:
    def __init__(self, manifests: m.Manifests) -> None:
        self.manifests = manifests
        self.environment = manifests.environment.name
        self.realm = manifests.environment.realm_name
        self.zones: dict[str, ResolvedZone] = {}
        self.realms: dict[tuple[str, str], Realm] = {}
        self.clients: list[Client] = []
        self.gateways: dict[str, ResolvedGateway] = {}
        self.consumers: list[ResolvedConsumer] = []
        self.routes: list[GatewayRoute] = []
        self.backends: dict[str, Backend] = {}
        self.subscriptions: list[Subscription] = []
        self.requests: list[AccessRequest] = []
        self.statuses: list[Status] = []
        self.problems: list[Problem] = []
        self.referenced = {
            one.name: one.spec.stack.removesuffix(f".{one.name}") for one in manifests.of(m.ZoneReference)
        }
        """Other repositories' zones. The value, a stack's name without the zone, is equal within one repository."""
        self.territory = Territory(manifests.settings)
        self._claims: dict[Hashable, tuple[m.Manifest, str]] = {}

    def error(self, one: m.Manifest, path: str, message: str, fix: str, confined: bool = False) -> None:
        problem = one.error(path, message, fix)
        self.problems.append(replace(problem, confined=True) if confined else problem)

    def warn(self, one: m.Manifest, path: str, message: str, fix: str) -> None:
        """Another repository hears of its own objects from its own runs."""
        if not one.remote:
            self.problems.append(one.warning(path, message, fix))

    def claim(self, key: Hashable, one: m.Manifest, path: str, what: str, fix: str, by_team: bool = False) -> bool:
        """Whether `one` gets a key that only one object, or with `by_team` one team, may have. The loser gets an error.

        Another repository's object loses against ours, and a team's against the platform's.
        """
        claim = (one, path)
        first = self._claims.setdefault(key, claim)
        if first is claim or (by_team and first[0].team == one.team):
            return True
        pair, teams = (first, claim), (first[0].team, one.team)
        ranks = [(bool(each.remote), bool(each.team)) for each, _ in pair]
        losers = at_fault(what, *teams) if all(teams) and teams[0] != teams[1] else [int(ranks[0] <= ranks[1])]
        for index in losers:
            self.error(*pair[index], f"{what} is taken by {label(pair[1 - index][0])}", fix)
        self._claims[key] = pair[1 - losers[-1]]
        return self._claims[key] is claim

    def zone(self, one: m.Manifest, path: str, reference: m.ObjectRef) -> ResolvedZone | None:
        """The zone in which an object lives. A repository, like a contract, speaks only for its own."""
        name = reference.name
        zone = self.zones.get(name)
        if not self.speaks_for(one, path, name):
            return None
        if zone and self.is_in(reference, zone.origin.metadata.namespace or self.environment, zone.namespace):
            return zone
        self.missing(one, path, "Zone", reference, self.zones)
        return None

    def speaks_for(self, one: m.Manifest, path: str, zone: str | None) -> bool:
        if one.remote and zone != one.remote:
            self.error(one, path, f"the contract of zone {one.remote} speaks only for that zone", "remove it there")
        elif not one.remote and zone in self.referenced:
            self.error(one, path, f"zone {zone} belongs to another repository", "declare this object there")
        else:
            return True
        return False

    def is_in(self, reference: m.ObjectRef, *namespaces: str | None) -> bool:
        return reference.namespace in (None, self.environment, *namespaces)

    def missing(self, one: m.Manifest, path: str, kind: str, reference: m.ObjectRef, known: Iterable[str] = ()) -> None:
        where = f" in namespace {reference.namespace!r}" if reference.namespace else ""
        others = sorted(set(known) - {reference.name})
        fix = m.suggest(reference.name, others) if others else "declare it, or correct the reference"
        self.error(one, path, f"there is no {kind} {reference.name!r}{where}", fix)

    def together(self, zone: str | None, other: str | None) -> bool:
        """Whether one repository deploys both zones, so that they can share a secret. None is any of ours."""
        return self.referenced.get(zone or "") == self.referenced.get(other or "")

    def can_limit(self, zone: ResolvedZone) -> bool:
        """Stock Kong can count calls in its database."""
        return bool(zone.origin.spec.redis) or not self.manifests.settings.has_jumper

    def ref(self, name: str, zone: str) -> Ref:
        """The reference to a derived object."""
        return {"name": name, "namespace": self.zones[zone].namespace}

    def report(
        self,
        one: m.Manifest,
        zone: str | None,
        fields: dict[str, Any],
        application: m.Application | None = None,
        blocked: Blocked | None = None,
    ) -> None:
        """Give an object its status, of the fields that are set."""
        fields = {key: value for key, value in fields.items() if value or value is False}
        if not blocked:
            self.statuses.append(Status(one, zone, fields, application=application))
            return
        reason, path, message, fix = blocked
        self.statuses.append(Status(one, zone, fields, False, reason, message, fix, application))
        self.warn(one, path, f"{reason}: {message}", fix)

    def add_route(
        self,
        name: str,
        gateway: str,
        origin: m.Manifest,
        direct: tuple[ResolvedConsumeRoute, ...] = (),
        same_name: tuple[ResolvedConsumeRoute, ...] = (),
        barred: tuple[str, ...] = (),
        **spec: Any,
    ) -> GatewayRoute:
        built = m.RouteSpec.model_construct(gateway_ref=self.object_ref(gateway, gateway), **spec)
        route = GatewayRoute(name, gateway, built, origin, direct, same_name, barred=barred)
        self.routes.append(route)
        return route

    def object_ref(self, name: str, gateway: str) -> m.ObjectRef:
        """The reference to a derived object on one of a zone's gateways."""
        return _object_ref(name, self.zones[self.gateways[gateway].zone or ""].namespace)

    def security(self, issuers: Iterable[str] = (), **rest: Any) -> m.RouteSecurity:
        trusted = tuple(sorted(set(issuers)))
        return m.RouteSecurity.model_construct(realm_name=self.realm, trusted_issuers=trusted, **rest)

    def add_consumer(
        self, name: str, gateway: str, username: str, origin: m.Manifest, security: m.Security | None = None
    ) -> None:
        spec = m.ConsumerSpec.model_construct(
            gateway=self.object_ref(gateway, gateway), name=username, security=security
        )
        self.consumers.append(ResolvedConsumer(name, gateway, spec, origin))

    def add_client(
        self, name: str, zone: ResolvedZone, realm: str, client_id: str, secret: m.Secret, origin: m.Manifest, path: str
    ) -> Client:
        own = self.realms.get((zone.name, realm))
        issuer = own.issuer if own else f"{zone.keycloak.base_url}/realms/{realm}"
        origins = zone.origin.spec.identity_providers[0].web_origins if realm == self.realm else ()
        token_url = f"{issuer}/protocol/openid-connect/token"
        client = Client(name, zone.name, realm, client_id, secret, token_url, tuple(sorted(origins)), origin)
        what = f"client {client_id!r} in realm {realm} of zone {zone.name}"
        if client_id == MESH_CONSUMER:
            self.error(origin, path, f"{what} would pass for another zone's gateway", "choose another client ID")
        elif self.claim(("client", zone.name, realm, client_id), origin, path, what, "choose another client ID"):
            self.clients.append(client)
        return client

    def check_encrypted(self, one: m.Manifest, path: str, url: str | None) -> None:
        """Credentials go to this URL."""
        if url and url.startswith("http:") and not one.remote:
            host = addresses.host_of(url)
            if not is_loopback(host) and not self.manifests.settings.allows(host):
                fix = f"use https, or add {host} to allowedHosts in Settings"
                self.error(one, path, "credentials would be sent without TLS", fix)

    def target_faults(self, one: m.Manifest, path: str, url: str) -> Faults:
        """A URL at which a team points a gateway. For a remote object, its own repository's Settings count."""
        host = addresses.host_of(url)
        trusted = one.remote or self.manifests.settings.allows(host)
        if is_private(host) and not trusted and one.team not in self.territory.given_to(backend_key(url)):
            fix = f"use a public name, or ask the platform team to add {host} to allowedHosts in Settings"
            yield path, f"{host} is a private address, or a name inside the gateway's cluster", fix
        if "," in url:  # Jumper would call what follows the last one, which nothing has checked
            yield path, "gateways split a URL at a comma", "write it as %2C"
        if character := addresses.uncallable(url):
            yield path, f"gateways cannot call a URL that has {character!r} there", f"write it as {quote(character)}"

    def refuse(self, one: m.Manifest, faults: Faults) -> bool:
        before = len(self.problems)
        for fault in faults:
            self.error(one, *fault)
        return len(self.problems) > before


@lru_cache(maxsize=4096)
def _object_ref(name: str, namespace: str) -> m.ObjectRef:
    return m.ObjectRef.model_construct(name=name, namespace=namespace)
