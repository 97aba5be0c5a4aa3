"""The gateway domain: what Routes, Consumers and ConsumeRoutes become in Kong."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from zonemesh.entities import clashes, clients, features, grammar, jumper, plugins
from zonemesh.entities.barred import bars
from zonemesh.entities.draft import Draft
from zonemesh.entities.guard import guards
from zonemesh.entities.values import GUARD, KINDS, Encoded, Entity, Estate, Kind, as_json, secrets_in
from zonemesh.errors import Problem, warnings_of
from zonemesh.manifests import Manifests
from zonemesh.topology import Consumer, Gateway, GatewayRoute, Topology

__all__ = ["GUARD", "KINDS", "Encoded", "Entity", "Estate", "Kind", "as_json", "build", "secrets_in"]

# In this order: a later feature may build on what an earlier one left in the draft.
_EVERY_ROUTE = (
    grammar.spelling,
    features.drained,
    features.pass_through,
    features.health_probe,
    features.buffering,
    features.additional_tags,
    features.access_control,
    features.rate_limits,
    features.header_transformation,
    features.circuit_breaker,
)
_THROUGH_JUMPER = (
    *_EVERY_ROUTE,
    jumper.external_idp,
    jumper.scopes,
    jumper.basic_auth,
    jumper.audience,
    jumper.load_balancing,
    jumper.last_mile,
    jumper.dynamic_upstream,
    jumper.failover,
    jumper.control_headers,
    jumper.header_limit,
)


def build(manifests: Manifests, topology: Topology) -> Estate:
    """Raises Invalid with every problem of every gateway."""
    routes: dict[str, list[GatewayRoute]] = defaultdict(list)
    consumers: dict[str, list[Consumer]] = defaultdict(list)
    for route in topology.routes:
        routes[route.gateway].append(route)
    for consumer in topology.consumers:
        consumers[consumer.gateway].append(consumer)
    problems = [*manifests.warnings, *topology.warnings, *clients.refusals(manifests, topology)]
    kong = {
        name: _kong(topology.environment, gateway, routes[name], consumers[name], problems)
        for name, gateway in topology.gateways.items()
    }
    return Estate(manifests, topology, kong, warnings_of(problems))


def _kong(
    environment: str,
    gateway: Gateway,
    routes: Sequence[GatewayRoute],
    consumers: Sequence[Consumer],
    problems: list[Problem],
) -> tuple[Entity, ...]:
    drafts = [Draft.of(environment, gateway, route, problems) for route in routes]
    entities = [entity for consumer in consumers for entity in _consumer(environment, consumer)]
    guarded = []
    for draft in drafts:
        for feature in _EVERY_ROUTE if draft.spec.pass_through else _THROUGH_JUMPER:
            feature(draft)
        entities += draft.finish()
        if not draft.spec.pass_through and not draft.spec.traffic.health_probe:
            guarded.append(entities[-1])
    entities += [*guards(environment, gateway, guarded), *bars(environment, gateway, drafts)]
    problems += clashes.consumer_names(gateway, consumers)
    for rule in (clashes.route_names, clashes.route_addresses, clashes.captured_paths):
        problems += rule(gateway, drafts)
    rank = {kind: index for index, kind in enumerate(KINDS)}
    return tuple(sorted(entities, key=lambda entity: (rank[entity.kind], entity.key)))


def _consumer(environment: str, consumer: Consumer) -> Iterator[Entity]:
    name, origin, security = consumer.spec.name, consumer.origin, consumer.spec.security
    tags = [f"consumer--{name}", f"env--{environment}"]
    yield Entity("consumers", name, {"username": name, "custom_id": name, "tags": tags}, origin)
    yield Entity("acls", f"{name}/{name}", {"consumer": name, "group": name, "tags": []}, origin)
    if security and (addresses := security.ip_restrictions):
        config = plugins.ip_restriction(addresses.allow, addresses.deny)
        yield plugins.plugin(environment, "ip-restriction", config, origin, consumer=name)
