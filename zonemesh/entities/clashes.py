"""Rules about what one Kong holds. Kong's names know no namespace, and it accepts two routes for one address."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from urllib.parse import urlsplit

from zonemesh import manifests as m
from zonemesh.entities import grammar
from zonemesh.entities.draft import RouteDraft, blame, problem
from zonemesh.entities.values import GUARD
from zonemesh.errors import Problem
from zonemesh.stock_kong import UPSTREAM_SUFFIX
from zonemesh.terms import DENY_ALL
from zonemesh.topology import MESH_CONSUMER, GatewayRoute, ResolvedConsumer, ResolvedGateway
from zonemesh.topology.addresses import ADMIN_PATH, JUMPER

_RESERVED_CONSUMERS = {
    "default": "Jumper keeps the provider's own credentials under it",
    "none": "the tags of a plugin without a consumer use it",
    "rover": "it is the consumer that may call the Admin API",
    "stargate": "every token that a backend receives would pass as this consumer",
    DENY_ALL: "it would pass every empty access list",
}


def _named(item: GatewayRoute | ResolvedConsumer) -> str:
    return f"{item.origin.kind} {item.origin.name!r}"


def _repeats[K, T: GatewayRoute | ResolvedConsumer](keyed: Iterable[tuple[K, T]]) -> Iterator[tuple[T, T, K]]:
    """For each key with several claimants: one that must give way, the one that keeps it, and the key."""
    first: dict[K, T] = {}
    rivals: dict[K, list[T]] = defaultdict(list)
    for key, item in keyed:
        if first.setdefault(key, item) is not item:
            rivals[key].append(item)
    for key, later in rivals.items():
        kept, *others = sorted([first[key], *later], key=lambda item: blame(item.origin))
        yield from ((other, kept, key) for other in others)


def consumer_names(gateway: ResolvedGateway, consumers: Sequence[ResolvedConsumer]) -> Iterator[Problem]:
    for consumer in consumers:
        name, rule = consumer.spec.name, grammar.CONSUMER
        if not rule.allows(name):
            yield problem(consumer, "spec.name", f"{name!r} cannot be {rule.what}", rule.fix)
        elif name in _RESERVED_CONSUMERS:
            yield problem(consumer, "spec.name", f"{name!r} is reserved: {_RESERVED_CONSUMERS[name]}", "rename it")
        elif name == MESH_CONSUMER and gateway.zone and not isinstance(consumer.origin, m.Zone):
            yield problem(consumer, "spec.name", f"{name!r} is reserved: the zone makes it for the mesh", "remove it")
    for consumer, kept, taken in _repeats((consumer.spec.name, consumer) for consumer in consumers):
        if taken != MESH_CONSUMER or not gateway.zone:
            message = f"{_named(kept)} already makes a consumer {taken!r} on gateway {gateway.name!r}"
            yield problem(consumer, "spec.name", message, "rename one of them")


def route_names(gateway: ResolvedGateway, drafts: Sequence[RouteDraft]) -> Iterator[Problem]:
    called = {JUMPER[1]} | {draft.address[1] for draft in drafts if draft.spec.pass_through}
    for draft in drafts:
        name = draft.route.name
        if name == ADMIN_PATH[1:] or name.startswith(GUARD) or name.endswith(UPSTREAM_SUFFIX):
            yield problem(draft.route, "metadata.name", f"the name {name!r} is reserved in Kong", "rename it")
        if name.lower() in called and any(
            (entity.kind, entity.key) == ("upstreams", name) for entity in draft.entities
        ):
            message = f"its circuit breaker would take the calls that other routes send to the host {name!r}"
            yield problem(draft.route, "metadata.name", message, "rename it")
    for route, kept, taken in _repeats((draft.route.name, draft.route) for draft in drafts):
        message = f"{_named(kept)} already makes a route {taken!r} on gateway {gateway.name!r}"
        yield problem(route, "metadata.name", message, "rename one of them")


def _addresses(draft: RouteDraft) -> Iterator[tuple[str, str]]:
    """Host and prefix. `/a` and `/a/` serve the same calls below them, so they count as one."""
    paths = {path.rstrip("/") for path in draft.spec.paths}
    return ((host, path) for host in draft.body["hosts"] or ("",) for path in paths)


def route_addresses(gateway: ResolvedGateway, drafts: Sequence[RouteDraft]) -> Iterator[Problem]:
    # A probe answers HEAD alone and outranks a route on the same address, so the two can share it.
    claims = (((*at, draft.spec.traffic.health_probe), draft.route) for draft in drafts for at in _addresses(draft))
    for route, kept, (host, path, _) in _repeats(claims):
        message = f"route {kept.name!r} of {_named(kept)} already serves {host}{path or '/'} on {gateway.name!r}"
        yield problem(route, "spec.paths", message, "change a host or a path")


def captured_paths(gateway: ResolvedGateway, drafts: Sequence[RouteDraft]) -> Iterator[Problem]:
    """The longest prefix wins, so a route below another's path takes some of its calls, tokens included."""
    admin = urlsplit(gateway.spec.admin.url)
    served = {at: draft.route for draft in drafts for at in _addresses(draft)}
    for (host, path), route in served.items():
        outer = path
        while outer:
            if outer == ADMIN_PATH or (host in ("", admin.hostname) and outer == admin.path.rstrip("/")):
                yield problem(route, "spec.paths", f"{outer} is reserved for Kong's Admin API", "choose another path")
            owner = served.get((host, outer))
            if owner and owner.origin is not route.origin and isinstance(route.origin, m.ApiExposure):
                message = f"{path} takes calls from {outer}, which {_named(owner)} serves"
                if not isinstance(owner.origin, m.ApiExposure | m.Route):
                    yield problem(route, "spec.paths", message, "choose another path")
                elif route.spec.type == "primary" and _application(owner) != _application(route):
                    yield problem(route, "spec.paths", message, "agree on it, or choose another path", "warning")
            outer = outer.rpartition("/")[0]


def _application(route: GatewayRoute) -> tuple[object, object]:
    return route.origin.team, route.origin.metadata.labels.get(m.APPLICATION_LABEL)
