"""A Route on its way to Kong: what the features fill in, and the entities that come of it."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from zonemesh import manifests as m
from zonemesh.entities import plugins
from zonemesh.entities.values import Encoded, Entity
from zonemesh.errors import Problem
from zonemesh.topology import GatewayRoute, ResolvedConsumer, ResolvedConsumeRoute, ResolvedGateway
from zonemesh.topology.addresses import JUMPER

Address = tuple[str, str, int, str]
"""A Service's protocol, host, port and path."""

_PROTOCOLS = ["http", "https"]
_REGEX_SIGNS = re.compile(r"[\\.+*?()|\[\]{}^$]")

# Where a field of a derived gateway object is written in the manifest that asked for it. The first match counts.
_WRITTEN_AS = {
    "ApiExposure": {
        "metadata.name": "spec.apiBasePath",
        "spec.paths": "spec.apiBasePath",
        "spec.backend": "spec.upstreams",
        "spec.traffic.failover.targets": "spec.upstreams",
        "spec.traffic.failover.security": "spec.security",
        "spec.traffic.rateLimit": "spec.traffic.rateLimit",
        "spec.traffic.circuitBreaker": "spec.traffic.circuitBreaker",
        "spec.security": "spec.security",
        "spec.transformation": "spec.transformation",
    },
    "ApiSubscription": {"spec.security": "spec.security"},
    "Application": {"spec.name": "metadata.name", "spec.security": "spec.security"},
    "EventExposure": {"metadata.name": "spec.eventType", "spec.paths": "spec.eventType"},
}


def _managed_as(zone: m.Zone, route: str) -> dict[str, str]:
    names = [one.name for one in zone.spec.managed_routes.routes] if zone.spec.managed_routes else []
    if (name := route.partition("--")[2]) not in names:
        return {"spec.paths": "spec.presets"}
    at = f"spec.managedRoutes.routes[{names.index(name)}]"
    return {"metadata.name": f"{at}.name", "spec.paths": f"{at}.path", "spec.backend": f"{at}.url"}


def problem(
    at: ResolvedGateway | GatewayRoute | ResolvedConsumer | ResolvedConsumeRoute,
    path: str,
    message: str,
    fix: str,
    severity: Literal["error", "warning"] = "error",
) -> Problem:
    """A problem with the field `path` of a gateway object, placed in the manifest that the object comes from."""
    origin, kind = at.origin, at.kind
    if origin.kind != kind:
        known = _managed_as(origin, at.name) if isinstance(origin, m.Zone) else _WRITTEN_AS.get(origin.kind, {})
        path = next((written for derived, written in known.items() if path.startswith(derived)), "spec")
        message = f"{kind} {at.name!r}: {message}"
    return (origin.error if severity == "error" else origin.warning)(path, message, fix)


def blame(origin: m.Manifest) -> tuple[bool, bool, bool]:
    """Sorts last the party to a clash that must give way: another repository's, then a team's, then the platform's."""
    return origin.remote is not None, origin.team is not None, not isinstance(origin, m.Zone | m.EventConfig)


def kong_paths(path: str) -> tuple[str, ...]:
    """Kong's prefixes ignore segment boundaries: `/a.v1` alone would also serve `/a.v11`."""
    if path.endswith("/"):
        return (path,)
    return f"{path}/", "~" + _REGEX_SIGNS.sub(r"\\\g<0>", path) + "$"


def service(
    name: str, address: Address, tags: list[str], origin: m.Manifest, more: Mapping[str, Any] = frozendict()
) -> Entity:
    body = {
        "name": name,
        "protocol": address[0],
        "host": address[1],
        "port": address[2],
        "path": address[3],
        "enabled": True,
        "retries": 5,
        "connect_timeout": 60000,
        "read_timeout": 60000,
        "write_timeout": 60000,
        "tags": tags,
    }
    return Entity("services", name, {**body, **more}, origin)


def route_body(name: str, hosts: list[str], paths: list[str], tags: list[str]) -> dict[str, Any]:
    return {
        "name": name,
        "service": name,
        "protocols": _PROTOCOLS,
        "hosts": hosts or None,
        "paths": paths,
        "methods": None,
        "headers": None,
        "strip_path": True,
        "preserve_host": False,
        "path_handling": "v0",
        "regex_priority": 0,
        "https_redirect_status_code": 426,
        "request_buffering": True,
        "response_buffering": True,
        "tags": tags,
    }


@dataclass(slots=True)
class RouteDraft:
    environment: str
    gateway: ResolvedGateway
    route: GatewayRoute
    spec: m.RouteSpec
    problems: list[Problem]
    tags: list[str]
    body: dict[str, Any]
    """Of the Kong route."""
    address: Address = JUMPER
    service: dict[str, Any] = field(default_factory=dict)
    """Further fields of the Kong service."""
    guarded: bool = False
    """It sets headers that a caller must not have dropped."""
    entities: list[Entity] = field(default_factory=list)
    remove: frozenset[str] = frozenset()
    """Headers of the caller that go no further."""
    remove_query: str = ""
    force: list[str] = field(default_factory=list)
    """`name:value` headers that are set, whatever the caller sent."""
    append: dict[str, str | Encoded] = field(default_factory=dict)
    """Headers that tell Jumper what to do."""
    jumper: dict[str, Any] = field(default_factory=dict)
    """Jumper's config for the last hop: credentials, claims, load balancing."""

    @classmethod
    def of(cls, environment: str, gateway: ResolvedGateway, route: GatewayRoute, problems: list[Problem]) -> RouteDraft:
        spec, tags = route.spec, [f"env--{environment}", f"route--{route.name}"]
        hosts = sorted(set(spec.hostnames))
        paths = sorted({form for path in spec.paths for form in kong_paths(path)})
        return cls(environment, gateway, route, spec, problems, tags, route_body(route.name, hosts, paths, tags))

    def error(self, path: str, message: str, fix: str) -> None:
        self.problems.append(problem(self.route, path, message, fix))

    def ignored(self, path: str, why: str) -> None:
        """Derived routes carry copies that have no effect in some zones; only what a person wrote is worth a word."""
        if isinstance(self.route.origin, m.Route):
            self.problems.append(problem(self.route, path, f"has no effect {why}", "remove it", "warning"))

    def plug(
        self, name: str, config: plugins.Config, consume: ResolvedConsumeRoute | None = None, of: str = ""
    ) -> None:
        """`of` is the name of that ConsumeRoute's consumer in Kong, where it has another."""
        origin, consumer = (consume.origin, of or consume.spec.consumer_name) if consume else (self.route.origin, "")
        self.entities.append(
            plugins.plugin(self.environment, name, config, origin, service=self.route.name, consumer=consumer)
        )

    def transformer(self) -> plugins.Config:
        return plugins.request_transformer(self.remove, self.remove_query, self.force, self.append)

    def finish(self) -> Iterator[Entity]:
        if self.remove or self.force:
            self.plug("request-transformer", self.transformer())
        yield service(self.route.name, self.address, self.tags, self.route.origin, self.service)
        yield from self.entities
        yield Entity("routes", self.route.name, self.body, self.route.origin)
