"""A component for each kind of manifest that provisions something. One that reaches several zones has one in each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pulumi

from zonemesh import manifests as m
from zonemesh import topology
from zonemesh.entities import Entity
from zonemesh.operate.names import component_type

from .servers import Servers


@dataclass(frozen=True)
class PartArgs:
    servers: Servers
    manifest: m.Manifest
    zone: str | None
    status: Mapping[str, Any]
    gateways: list[topology.Gateway] = field(default_factory=list)
    realms: list[topology.Realm] = field(default_factory=list)
    clients: list[topology.Client] = field(default_factory=list)
    entities: dict[str, list[Entity]] = field(default_factory=dict)
    """By gateway."""


class Part(pulumi.ComponentResource):
    """The realms, clients and Kong entities that one manifest asks for in one zone."""

    status: Mapping[str, Any]
    """The specification's status fields."""
    client_secrets: Mapping[str, pulumi.Output[str]]
    """By client ID."""

    def __init__(self, name: str, args: PartArgs, opts: pulumi.ResourceOptions | None = None) -> None:
        super().__init__(component_type(type(self).__name__), name, {"zone": args.zone}, opts)
        self.status = args.status
        self._provision(args)
        # No register_outputs: the engine rewrites the whole state for each such call, even when nothing changed.

    def _provision(self, args: PartArgs) -> None:
        servers = args.servers
        for realm in args.realms:
            servers.realm(realm, self)
        self.client_secrets = {client.client_id: servers.client(client, self) for client in args.clients}
        for gateway in args.gateways:
            servers.connect(gateway, self)
        for name, entities in args.entities.items():
            servers.write(name, entities, self)


class Zone(Part):
    """Realms, the `rover` client, and each gateway's consumer and identity, health and managed routes."""

    def _provision(self, args: PartArgs) -> None:
        args.servers.open_cluster(args.manifest.name, self)
        super()._provision(args)


class EventConfig(Part):
    """Horizon's clients, the callback consumer, and the publish, callback and Voyager routes of the mesh."""


class Gateway(Part):
    """The connection to a Kong outside any zone."""


class RemoteOrganization(Part):
    """Its namespace and its protected secret."""

    def _provision(self, args: PartArgs) -> None:
        assert isinstance(args.manifest, m.RemoteOrganization)
        args.servers.remote_organization(args.manifest, args.status["namespace"], self)


class Application(Part):
    """A Keycloak client and Kong consumers."""


class Consumer(Part):
    """A Kong consumer."""


class Route(Part):
    """A Kong service, its plugins and its route."""


class ApiExposure(Part):
    """An API's primary, proxy or secondary route."""


class EventExposure(Part):
    """An event type's SSE route."""


class ConsumeRoute(Part):
    """A consumer's rate limit on a route."""


class ApiSubscription(Part):
    """A subscriber's rate limit on an API."""


PARTS: Sequence[type[Part]] = Part.__subclasses__()
"""In an order in which each finds what it refers to."""
