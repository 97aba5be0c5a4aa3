"""The second stage: from checked manifests to zones, identities, routes and subscriptions, with the rules between them.

It is a pure function, and the order of its input never changes its result.
"""

# All that is imported here is exported.
# mypy: implicit-reexport
# ruff: noqa: F401

from collections.abc import Set
from dataclasses import replace
from datetime import UTC, datetime
from operator import attrgetter

from zonemesh import manifests as m
from zonemesh.errors import warnings_of
from zonemesh.topology import apis, applications, events, gateways, lags, mesh, notices, teams, zones
from zonemesh.topology.draft import MESH_CONSUMER, Draft
from zonemesh.topology.lags import granted
from zonemesh.topology.values import (
    AccessRequest,
    Backend,
    Client,
    GatewayRoute,
    KeycloakAdmin,
    Lag,
    Links,
    Preset,
    Realm,
    ResolvedConsumer,
    ResolvedConsumeRoute,
    ResolvedGateway,
    ResolvedZone,
    Status,
    Subscription,
    Topology,
)


def build(manifests: m.Manifests, now: datetime | None = None) -> Topology:
    """Raises Invalid with every broken rule. `now` only decides which approvals are warned about as expired."""
    draft = Draft(manifests)
    zones.derive(draft)
    members = mesh.derive(draft)
    applications.derive(draft)
    teams.keep_apart(draft)
    now = now or datetime.now(UTC)
    events.derive(draft, members, now)
    apis.derive(draft, now)
    notices.derive(draft)
    gateways.derive(draft)
    if manifests.settings.has_jumper:
        zones.check_signers(draft)
    _check_settings(draft)
    _pass_headers(draft)
    draft.report(manifests.environment, None, {})
    behind = lags.derive(draft)
    derived = Topology(
        environment=draft.environment,
        zones=dict(sorted(draft.zones.items())),
        realms=tuple(realm for _, realm in sorted(draft.realms.items())),
        clients=tuple(sorted(draft.clients, key=attrgetter("zone", "realm", "client_id"))),
        gateways=dict(sorted(draft.gateways.items())),
        consumers=tuple(sorted(draft.consumers, key=attrgetter("gateway", "spec.name"))),
        routes=tuple(draft.routes),
        backends=dict(sorted(draft.backends.items())),
        subscriptions=tuple(draft.subscriptions),
        statuses=tuple(draft.statuses),
        warnings=warnings_of(draft.problems),
        requests=tuple(draft.requests),
        lags=behind,
    )
    return _in_order(derived, manifests)


def extended(ours: Topology, other: Topology, origins: Set[int], manifests: m.Manifests) -> Topology:
    """`ours`, plus all that `other` derived from the manifests whose `id` is in `origins`."""
    merged = replace(
        ours,
        routes=(*ours.routes, *(one for one in other.routes if id(one.origin) in origins)),
        subscriptions=(*ours.subscriptions, *(one for one in other.subscriptions if id(one.origin) in origins)),
        statuses=(*ours.statuses, *(one for one in other.statuses if id(one.origin) in origins)),
        requests=(*ours.requests, *(one for one in other.requests if id(one.subscription) in origins)),
    )
    return _in_order(merged, manifests)


def _in_order(derived: Topology, manifests: m.Manifests) -> Topology:
    rank = {id(one): index for index, one in enumerate(manifests.all)}
    return replace(
        derived,
        routes=tuple(sorted(derived.routes, key=attrgetter("gateway", "name"))),
        subscriptions=tuple(sorted(derived.subscriptions, key=attrgetter("backend", "id"))),
        statuses=tuple(sorted(derived.statuses, key=lambda one: rank[id(one.origin)])),
        requests=tuple(sorted(derived.requests, key=lambda one: rank[id(one.subscription)])),
    )


def _check_settings(draft: Draft) -> None:
    own_zones = [name for name, zone in draft.zones.items() if not zone.origin.remote]
    own_gateways = [name for name, gateway in draft.gateways.items() if not gateway.origin.remote]
    for settings in draft.manifests.of(m.Settings):
        for key, kind, known in ("zones", "Zone", own_zones), ("gateways", "gateway", own_gateways):
            for index, entry in enumerate(getattr(settings.spec, key)):
                if entry.name not in known:
                    draft.missing(settings, f"spec.{key}[{index}].name", kind, m.ObjectRef(name=entry.name), known)


def _pass_headers(draft: Draft) -> None:
    for settings in draft.manifests.of(m.Settings):
        for key, header, names in (
            ("tokenExchange", "x-token-exchange", settings.spec.token_exchange),
            ("callerToken", "x-spacegate-token", settings.spec.caller_token),
        ):
            unused = set(names)
            for index, route in enumerate(draft.routes if names else ()):
                one = route.origin
                name = one.spec.api_base_path if isinstance(one, m.ApiExposure) else route.name
                if name in names and not one.remote:
                    draft.routes[index] = replace(route, passed_headers=route.passed_headers | {header})
                    unused.discard(name)
            for name in unused:  # only a warning, or Settings would keep a team from removing its API
                path = f"spec.{key}[{names.index(name)}]"
                draft.warn(settings, path, f"has no effect, since no API or Route here is {name!r}", "remove it")
