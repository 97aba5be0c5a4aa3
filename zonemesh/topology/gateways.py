"""The gateway domain: declared Gateways, Routes, Consumers and ConsumeRoutes, among the derived ones."""

import re
from collections import defaultdict
from dataclasses import replace

from zonemesh import manifests as m
from zonemesh.manifests.scalars import decoded
from zonemesh.topology import addresses
from zonemesh.topology.draft import Draft, label
from zonemesh.topology.values import GatewayRoute, ResolvedConsumer, ResolvedConsumeRoute, ResolvedGateway
from zonemesh.topology.zones import add_gateway


def derive(draft: Draft) -> None:
    """Comes last, since a ConsumeRoute may name any route and any consumer."""
    for gateway in draft.manifests.of(m.Gateway):
        add_gateway(
            draft, ResolvedGateway(gateway.name, None, gateway.spec, gateway), "metadata.name", "spec.admin.url"
        )
        draft.check_encrypted(gateway, "spec.admin.issuerUrl", gateway.spec.admin.issuer_url)
        draft.report(gateway, None, {})
    for consumer in draft.manifests.of(m.Consumer):
        if on := _gateway(draft, consumer, "spec.gateway", consumer.spec.gateway):
            draft.consumers.append(ResolvedConsumer(consumer.name, on.name, consumer.spec, consumer))
            draft.report(consumer, on.zone, {})
    declared = [
        GatewayRoute(route.name, on.name, route.spec, route)
        for route in draft.manifests.of(m.Route)
        if (on := _gateway(draft, route, "spec.gatewayRef", route.spec.gateway_ref))
    ]
    draft.routes += declared
    if declared:
        _check_issuers(draft, declared)
    if declared or draft.manifests.of(m.ConsumeRoute):
        _admit_consumers(draft)


def _gateway(draft: Draft, one: m.Manifest, path: str, reference: m.ObjectRef) -> ResolvedGateway | None:
    gateway = draft.gateways.get(reference.name)
    if not gateway or not draft.is_in(reference, _namespace(draft, gateway, gateway.origin) or reference.namespace):
        draft.missing(one, path, "gateway", reference, draft.gateways)
        return None
    return gateway if draft.speaks_for(one, path, gateway.zone) else None


def _check_issuers(draft: Draft, routes: list[GatewayRoute]) -> None:
    """Kong compares issuers exactly, so one that nearly equals one of the environment's would match no token."""
    known = {realm.issuer for realm in draft.realms.values()}
    known |= {preset.links.gateway_lms_issuer for zone in draft.zones.values() for preset in zone.presets}
    near = {_roughly(issuer): issuer for issuer in sorted(known)}
    for route in routes:
        trusted = route.spec.security.trusted_issuers if route.spec.security else ()
        for index, issuer in enumerate(trusted):
            # Whoever lists both knows the difference, as while Keycloak moves to another base path.
            if issuer not in known and (meant := near.get(_roughly(issuer))) and meant not in trusted:
                message = "nearly equals an issuer of this environment, and would match no token"
                draft.error(route.origin, f"spec.security.trustedIssuers[{index}]", message, f"write {meant!r}")


def _roughly(issuer: str) -> str:
    return re.sub(r"^https?:|:(443|80)(?=/)|(/spacegate)?(/auth)?(/admin)?(?=/realms/)", "", issuer.lower())


def _namespace(draft: Draft, gateway: ResolvedGateway, origin: m.Manifest) -> str | None:
    if gateway.zone and not isinstance(origin, m.Route):
        return draft.zones[gateway.zone].namespace
    return origin.metadata.namespace


def _admit_consumers(draft: Draft) -> None:
    consumers = {(consumer.gateway, consumer.spec.name) for consumer in draft.consumers}
    named: dict[str, list[GatewayRoute]] = defaultdict(list)
    for route in draft.routes:
        named[route.name].append(route)
    added: dict[int, list[ResolvedConsumeRoute]] = defaultdict(list)
    for one in draft.manifests.of(m.ConsumeRoute):
        if consumed := _consumed(draft, one, named.get(one.spec.route.name, [])):
            if (consumed.gateway, one.spec.consumer_name) not in consumers:
                message = f"gateway {consumed.gateway} has no consumer {one.spec.consumer_name!r}"
                draft.error(one, "spec.consumerName", message, "declare a Consumer with that spec.name on it")
            added[id(consumed)].append(ResolvedConsumeRoute(one.name, consumed.gateway, one.spec, one))
            draft.report(one, draft.gateways[consumed.gateway].zone, {})
    draft.routes = [route for routes in named.values() for route in _link(draft, routes, added)]
    for route in draft.routes:
        if isinstance(route.origin, m.Route):
            for index, name in enumerate(route.spec.security.default_consumers if route.spec.security else ()):
                if (route.gateway, name) not in consumers:
                    message = f"gateway {route.gateway} has no consumer {name!r}, so this admits nobody"
                    draft.warn(route.origin, f"spec.security.defaultConsumers[{index}]", message, "declare a Consumer")
            names = [one.spec.consumer_name for one in route.direct]
            draft.report(route.origin, draft.gateways[route.gateway].zone, {"consumers": names})


def _consumed(draft: Draft, one: m.ConsumeRoute, routes: list[GatewayRoute]) -> GatewayRoute | None:
    """The route that a ConsumeRoute names: in the namespace given, else the only one, else its neighbour."""
    reference = one.spec.route
    spaces = [(route, _namespace(draft, draft.gateways[route.gateway], route.origin)) for route in routes]
    fitting = [route for route, space in spaces if space == (reference.namespace or one.metadata.namespace)]
    fitting = fitting or [route for route, space in spaces if not (space and reference.namespace)]
    fitting = [route for route in fitting if bool(route.origin.remote) == bool(one.remote)] or fitting
    if len(fitting) == 1:
        return fitting[0] if draft.speaks_for(one, "spec.route", draft.gateways[fitting[0].gateway].zone) else None
    if fitting:
        fix = "add the namespace of the one that you mean: " + ", ".join(sorted({s for _, s in spaces if s}))
        draft.error(one, "spec.route", f"several Routes are named {reference.name!r}", fix)
    else:
        draft.missing(one, "spec.route", "Route", reference)
    return None


def _link(draft: Draft, routes: list[GatewayRoute], added: dict[int, list[ResolvedConsumeRoute]]) -> list[GatewayRoute]:
    """Give the routes of one name their declared ConsumeRoutes."""
    if not any(id(route) in added for route in routes):
        return routes
    linked = []
    for route in routes:
        own = added.get(id(route), [])
        direct = _once(draft, [*route.direct, *own], alike=False)
        passed = [one for other in routes if _reaches(other, route) for one in added.get(id(other), ())]
        same_name = _once(draft, [*route.same_name, *own, *passed], alike=True)
        linked.append(replace(route, direct=direct, same_name=same_name))
        if route.spec.type == "proxy" and not any(_reaches(route, other) for other in routes):
            for one in own:
                if one.spec.security and one.spec.security.m2m:
                    message = "has no effect, since its proxy route forwards to no declared Route of the same name"
                    draft.warn(one.origin, "spec.security", message, "set it where the primary route is declared")
    return linked


def _reaches(sender: GatewayRoute, receiver: GatewayRoute) -> bool:
    """Whether calls to one route can end at the other. A shared name alone must not hand over credentials."""
    if sender is receiver or sender.spec.type == "primary" or receiver.spec.type == "proxy":
        return False
    failover, spec = sender.spec.traffic.failover, receiver.spec
    hops = (*sender.spec.backend.upstreams, *(failover.targets if failover and sender.spec.type == "proxy" else ()))
    return any(
        (not spec.hostnames or hop.hostname in spec.hostnames)
        and any(addresses.is_below(decoded(hop.path), path) for path in spec.paths)
        for hop in hops
    )


def _once(draft: Draft, consume_routes: list[ResolvedConsumeRoute], alike: bool) -> tuple[ResolvedConsumeRoute, ...]:
    """Sorted, with one for each consumer. With `alike`, more are allowed as long as they agree."""
    ordered = sorted(consume_routes, key=lambda one: (one.spec.consumer_name, bool(one.origin.remote), one.gateway))
    firsts: dict[str, ResolvedConsumeRoute] = {}
    for one in ordered:
        first = firsts.setdefault(one.spec.consumer_name, one)
        message = f"{label(first.origin)} already admits {one.spec.consumer_name!r} to this route"
        if first is not one and not alike:
            draft.error(one.origin, "spec.consumerName", message, "remove one of them")
        elif first.gateway != one.gateway and _credentials(first) != _credentials(one):
            draft.error(one.origin, "spec.security", f"{message}, with other credentials or scopes", "make them equal")
    return tuple(ordered)


def _credentials(one: ResolvedConsumeRoute) -> object:
    return one.spec.security and one.spec.security.document()
