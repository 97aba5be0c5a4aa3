"""Access that these manifests take away, and that another repository's zone still gives."""

from collections.abc import Iterator

from zonemesh import manifests as m
from zonemesh.manifests.parties import resource_of
from zonemesh.topology.draft import Draft
from zonemesh.topology.values import AccessRequest, Lag, Topology


def granted(topology: Topology | Draft, zone: str) -> list[str]:
    """What a zone's stack lets run, for its contract: each as a base path or an event type, and a client ID."""
    told = (one.payload["spec"]["subscription"] for one in topology.subscriptions if one.backend == zone)
    return sorted(
        {f"{one['type']} {one['subscriberId']}" for one in told}
        | {
            f"{route.origin.spec.api_base_path} {one.spec.consumer_name}"
            for route in topology.routes
            if isinstance(route.origin, m.ApiExposure) and topology.gateways[route.gateway].zone == zone
            for one in route.direct
        }
    )


def derive(draft: Draft) -> tuple[Lag, ...]:
    """Also adds each lag to its subscription's status, and warns of it."""
    lags = tuple(lag for reference in draft.manifests.of(m.ZoneReference) for lag in _lags(draft, reference))
    by_use = {(lag.resource, lag.client_id): lag for lag in lags}
    for index, status in enumerate(draft.statuses if lags else ()):
        one, client_id = status.origin, status.application.client_id if status.application else ""
        if isinstance(one, m.AnySubscription) and (lag := by_use.get((resource_of(one.spec), client_id))):
            message = f"{status.message}; {lag.message}".removeprefix("; ")
            draft.statuses[index] = status._replace(message=message)
            draft.problems.append(one.warning("spec", message, "ask them to"))
    return lags


def _lags(draft: Draft, reference: m.ZoneReference) -> Iterator[Lag]:
    if not (zone := draft.zones.get(reference.name)):
        return
    claimed = draft.manifests.contracts.get(zone.name, {}).get("granted")
    if not isinstance(claimed, list):  # a contract of version 0.1.0 does not say, so assume the worst
        revoked = (one for one in draft.requests if one.state in ("Suspended", "Rejected"))
        claimed = [
            f"{resource_of(one.spec)} {one.requestor.client_id}" for one in revoked if _gate(draft, one) == zone.name
        ]
    events = {one.spec.event_type for one in draft.manifests.of(m.EventExposure) if not one.remote}
    trusting = {
        route.origin.spec.api_base_path: route.barred
        for route in draft.routes
        if isinstance(route.origin, m.ApiExposure) and not route.origin.remote and route.spec.type == "primary"
        if route.spec.security and zone.api.links.gateway_lms_issuer in route.spec.security.trusted_issuers
    }
    for entry in sorted(set(map(str, claimed)).difference(granted(draft, zone.name))):
        resource, _, client_id = entry.rpartition(" ")
        if resource in events or client_id not in trusting.get(resource, (client_id,)):
            yield Lag(zone.name, reference.spec.stack, resource, client_id)


def _gate(draft: Draft, request: AccessRequest) -> str:
    """The zone that admits a subscription: the subscriber's for an API, and the one with the Horizon for events."""
    if isinstance(request.spec, m.ApiSubscriptionSpec):
        return request.spec.zone.name
    source = request.exposure.spec.zone.name
    proxy = next(one.spec.proxy for one in draft.manifests.of(m.EventConfig) if one.spec.zone.name == source)
    return proxy.target_zone.name if proxy else source
