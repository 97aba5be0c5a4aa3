"""The component that holds all others."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

import pulumi

from zonemesh.errors import Failure
from zonemesh.manifests import Manifest
from zonemesh.operate import guards
from zonemesh.operate.names import ENVIRONMENT, component_type
from zonemesh.operate.stacks import label_of
from zonemesh.operate.tagged import servers_stay
from zonemesh.operate.work import Work
from zonemesh.review.render import status_of

from .frozen import freeze
from .parts import PARTS, EventConfig, Part, PartArgs, Zone
from .servers import Servers


@dataclass(frozen=True)
class EnvironmentArgs:
    work: Work
    secrets: Mapping[str, pulumi.Input[str]] = field(default_factory=dict)
    """Values by secret path, in place of what the manifests say."""
    foundation_only: bool = False
    """Leave Kong's entities and Horizon's subscriptions as the state has them."""


@contextmanager
def _without_call_stacks() -> Iterator[None]:
    """The SDK sends the call stack with each resource, which is slow.

    The engine also keeps its last line, and would rewrite the state for each resource whenever our code has moved.
    """
    before = getattr(sys, "tracebacklimit", None)
    sys.tracebacklimit = 1
    try:
        yield
    finally:
        sys.tracebacklimit = before


class Environment(pulumi.ComponentResource):
    """All that one stack owns of an environment."""

    zones: Mapping[str, Zone]
    event_configs: Mapping[str, EventConfig]
    """By zone."""
    parts: Mapping[tuple[str, str], Part]
    """By kind and Pulumi name, such as `("Application", "dataplane1/shop")`."""

    @_without_call_stacks()
    def __init__(self, name: str, args: EnvironmentArgs, opts: pulumi.ResourceOptions | None = None) -> None:
        work = args.work
        # Whatever can refuse the run does so here, before the first resource.
        guards.check_realm(work.estate, work.state)
        if args.foundation_only and not servers_stay(work, work.state):
            raise Failure("the manifests have changed since this command began; run it again")
        servers = Servers(work, args.secrets, self)
        made: dict[tuple[str, str], pulumi.Resource] = {}
        noting = pulumi.ResourceOptions(
            transformations=[lambda new: made.update({(new.type_, new.name): new.resource})]
        )
        opts = pulumi.ResourceOptions.merge(opts, noting)
        super().__init__(ENVIRONMENT, name, {"realmName": work.estate.manifests.environment.realm_name}, opts)

        shares = _shares(work, servers, args.foundation_only)
        self.parts = {
            (kind.__name__, name): kind(name, share, pulumi.ResourceOptions(parent=self))
            for kind in PARTS
            for name, share in sorted(shares.get(kind.__name__, {}).items())
        }
        self.zones = {name: part for (_, name), part in self.parts.items() if isinstance(part, Zone)}
        self.event_configs = {name: part for (_, name), part in self.parts.items() if isinstance(part, EventConfig)}
        for zone in sorted({subscription.backend for subscription in work.subscriptions.values()}):
            names = [] if args.foundation_only else [n for n, s in work.subscriptions.items() if s.backend == zone]
            Horizon(zone, HorizonArgs(servers, work, names), pulumi.ResourceOptions(parent=self))
        if args.foundation_only:
            servers.keep_all_secrets()
            freeze(work.state, made)


@dataclass(frozen=True)
class HorizonArgs:
    servers: Servers
    work: Work
    subscriptions: list[str]


class Horizon(pulumi.ComponentResource):
    """The subscriptions of one backend zone, each written after the routes that carry it."""

    def __init__(self, name: str, args: HorizonArgs, opts: pulumi.ResourceOptions | None = None) -> None:
        super().__init__(component_type("Horizon"), name, {"zone": name}, opts)
        writer = args.servers.horizon(name, self)
        for key in args.subscriptions:
            subscription = args.work.subscriptions[key]
            writer.subscription(subscription, args.servers.carriers(subscription), frozen=key in args.work.waiting)


def _shares(work: Work, servers: Servers, foundation_only: bool) -> dict[str, dict[str, PartArgs]]:
    """What each part provisions, by kind and Pulumi name."""
    topology, stack = work.estate.topology, work.stack
    statuses = {id(status.origin): status for status in topology.statuses}
    shares: dict[str, dict[str, PartArgs]] = {}

    def share(origin: Manifest, zone: str | None) -> PartArgs:
        label = label_of(origin, topology.environment)
        name = zone if zone and origin.kind in ("Zone", "EventConfig") else f"{zone}/{label}" if zone else label
        of_kind = shares.setdefault(origin.kind, {})
        if name not in of_kind:
            of_kind[name] = PartArgs(servers, origin, zone, status_of(statuses[id(origin)]))
        return of_kind[name]

    for realm in topology.realms:
        if stack.owns(realm.zone):
            share(realm.origin, realm.zone).realms.append(realm)
    for client in topology.clients:
        if stack.owns(client.zone):
            share(client.origin, client.zone).clients.append(client)
    for organization in work.organizations:
        share(organization, organization.spec.zone.name)
    for name in stack.gateways:
        gateway, entities = topology.gateways[name], work.estate.kong[name]
        if entities:
            share(gateway.origin, gateway.zone).gateways.append(gateway)
        for entity in () if foundation_only else entities:
            share(entity.origin, gateway.zone).entities.setdefault(name, []).append(entity)
    return shares
