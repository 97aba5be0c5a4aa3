"""Who may call or receive what, through which zones, and on whose approval."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from zonemesh import manifests as m
from zonemesh.entities import Estate
from zonemesh.manifests.parties import requestor_of, resource_of
from zonemesh.review.status import must_exist
from zonemesh.topology import AccessRequest, Topology
from zonemesh.topology.approvals import terms_of


class AccessRow(NamedTuple):
    client: str
    team: str | None
    kind: str
    resource: str
    state: str
    """`granted` for what is in force."""
    reason: str
    application: str | None = None
    provider: str | None = None
    """Its client ID."""
    scopes: tuple[str, ...] = ()
    zones: tuple[str, ...] = ()
    """In the order in which a call or an event passes them."""
    failover: tuple[str, ...] = ()
    """The zones that stand in for the provider's."""
    approvers: tuple[str, ...] = ()


def accesses(estate: Estate) -> list[AccessRow]:
    """A subscription whose change waits is there twice: as approved, and as it waits."""
    found = [*_Subscriptions(estate).all(), *_routes(estate.topology)]
    return sorted(found, key=lambda one: (one.kind, one.resource, one.client, one.state != "granted"))


def concerning(estate: Estate, rows: list[AccessRow], api: str | None, event: str | None) -> list[AccessRow]:
    used, of = [row.resource for row in rows], estate.manifests.of
    must_exist("API", api, [*used, *(one.spec.api_base_path for one in of(m.ApiExposure))])
    must_exist("event type", event, [*used, *(one.spec.event_type for one in of(m.EventExposure))])
    return [row for row in rows if row.resource in (api, event)]


class _Subscriptions:
    def __init__(self, estate: Estate) -> None:
        self.topology = estate.topology
        self.backends = {id(one.origin): one.backend for one in self.topology.subscriptions}
        self.decisions: dict[object, list[m.Decision]] = defaultdict(list)
        for approval in estate.manifests.of(m.Approval):
            for one in approval.spec.decisions:
                self.decisions[terms_of(one.spec), requestor_of(one.spec).name, approval.remote].append(one)

    def all(self) -> Iterator[AccessRow]:
        requests: dict[int, list[AccessRequest]] = defaultdict(list)
        for request in self.topology.requests:
            requests[id(request.subscription)].append(request)
        for status in self.topology.statuses:
            one, application = status.origin, status.application
            if isinstance(one, m.AnySubscription) and application:
                yield from (self._granted(request) for request in requests[id(one)] if request.state == "Granted")
                if not status.ready:
                    state = next((r.state for r in requests[id(one)] if r.spec is one.spec), "Blocked")
                    if state != "Granted":
                        who = application.client_id, application.spec.team
                        row = AccessRow(*who, one.kind, resource_of(one.spec), state.lower(), status.message)
                        yield row._replace(application=application.name, scopes=terms_of(one.spec).scopes)

    def _granted(self, request: AccessRequest) -> AccessRow:
        terms, requestor, exposure = terms_of(request.spec), request.requestor, request.exposure
        home, standbys = exposure.spec.zone.name, tuple[m.ObjectRef, ...]()
        if isinstance(exposure, m.ApiExposure):
            zones = [terms.zone, home]
            standbys = exposure.spec.traffic.failover.zones if exposure.spec.traffic.failover else ()
        else:
            zones = [home, self.backends[id(request.subscription)], terms.zone]
        people: dict[str, None] = {}
        decisions = self.decisions.get((terms, requestor.name, exposure.remote), [])
        for one in sorted(decisions, key=lambda one: one.timestamp):
            if one.client_id in (None, requestor.client_id) and one.action in ("Allow", "Deny"):
                people = people | {one.email: None} if one.action == "Allow" else {}
        rule, team = exposure.spec.approval, requestor.spec.team
        if people:
            reason = f"approved by {' and '.join(people)}"
        elif rule.strategy == "Auto":
            reason = "the exposure needs no approval"
        else:
            reason = "the provider's own team" if team == request.provider.spec.team else "a trusted team"
        return AccessRow(
            *(requestor.client_id, team, request.subscription.kind, terms.resource, "granted", reason),
            application=requestor.name,
            provider=request.provider.client_id,
            scopes=terms.scopes,
            zones=tuple(zone for index, zone in enumerate(zones) if not index or zone != zones[index - 1]),
            failover=tuple(zone.name for zone in standbys),
            approvers=tuple(people),
        )


def _routes(topology: Topology) -> Iterator[AccessRow]:
    """The platform's declared Routes, and its ConsumeRoutes on any route. The client `*` is everyone."""
    applications = {s.origin.client_id: s.origin for s in topology.statuses if isinstance(s.origin, m.Application)}
    for route in topology.routes:
        declared = (one for one in route.direct if isinstance(one.origin, m.ConsumeRoute))
        admitted = {one.spec.consumer_name: f"ConsumeRoute {one.name}" for one in declared}
        if isinstance(route.origin, m.Route):
            security = route.spec.security
            admitted = dict.fromkeys(security.default_consumers if security else (), "a default consumer") | admitted
            if not security or not security.trusted_issuers:
                admitted = {"*": "open to anyone, without a token"}
            elif security.disable_access_control:
                admitted = {"*": "open to every consumer with a trusted token"}
        zone = topology.gateways[route.gateway].zone
        for client, reason in admitted.items():
            team, name = (one.spec.team, one.name) if (one := applications.get(client)) else (None, None)
            yield AccessRow(client, team, "Route", route.name, "granted", reason, name, zones=(zone,) if zone else ())
