"""EventType, EventExposure and EventSubscription: the SSE routes, and what Horizon is told."""

from collections import defaultdict
from datetime import datetime
from typing import Any, cast

from zonemesh import manifests as m
from zonemesh.manifests.base import Faults
from zonemesh.topology import addresses, horizon
from zonemesh.topology.access import Gate, Use, at_home, can_call, make_offer
from zonemesh.topology.approvals import Offer
from zonemesh.topology.draft import MESH_CONSUMER, Blocked, Draft, label
from zonemesh.topology.mesh import PUBLISH, Members, add_route, callback_ingress
from zonemesh.topology.triggers import Topic
from zonemesh.topology.values import Subscription

EventUse = Use[m.EventSubscriptionSpec]


def derive(draft: Draft, mesh: Members, now: datetime) -> None:
    events = _Events(draft, mesh)
    for event_type in draft.manifests.of(m.EventType):
        events.add_type(event_type)
    for exposure in draft.manifests.of(m.EventExposure):
        events.add_exposure(exposure)
    gate = Gate(
        draft, m.EventSubscription, "spec.eventType", events.offers, events.faults, events.absence, events.obstacle
    )
    for outcome in gate.admit(now):
        events.check_filters(outcome.declared)
        outcome.report(draft, events.register(outcome.running) if outcome.running else {})
    for name in events.served:
        events.serve(name)


def _slug(event_type: str) -> str:
    return event_type.replace(".", "-")


def _sse_name(event_type: str) -> str:
    return addresses.route_name(f"sse--{_slug(event_type)}")


def _sse_path(event_type: str) -> str:
    return f"/horizon/sse/v1/{event_type}"


def _spec(offer: Offer) -> m.EventExposureSpec:
    return cast(m.EventExposureSpec, offer.exposure.spec)


class _Events:
    def __init__(self, draft: Draft, mesh: Members) -> None:
        self.draft, self.mesh = draft, mesh
        self.types: dict[tuple[str, str | None], m.EventType] = {}
        """By type and by the contract that it came from: each repository declares what it exposes."""
        self.offers: dict[str, Offer] = {}
        self.topics: dict[str, Topic] = {}
        self.served: dict[str, m.EventType] = {}
        """The types whose exposure is ready."""
        self.readers: dict[str, set[str]] = defaultdict(set)
        """The zones with an SSE subscription, by type."""

    def _claim(self, key: object, one: m.Manifest, path: str, name: str) -> bool:
        fix = "keep one; types that differ only in '.' and '-' count as the same, since they share a route"
        return self.draft.claim((key, _slug(name)), one, path, f"the event type {name}", fix)

    def add_type(self, event_type: m.EventType) -> None:
        if self._claim(("type", event_type.remote), event_type, "spec.type", event_type.spec.type):
            self.types[event_type.spec.type, event_type.remote] = event_type
            self.draft.report(event_type, event_type.remote, {"active": True})

    def add_exposure(self, exposure: m.EventExposure) -> None:
        draft, name = self.draft, exposure.spec.event_type
        offer = make_offer(draft, exposure, "spec.provider", exposure.spec.provider)
        if not self._claim("exposure", exposure, "spec.eventType", name) or not offer:
            return
        self.offers[name], zone = offer, offer.zone.name
        draft.refuse(exposure, at_home(offer.zone, offer.provider))
        self._check_can_call(exposure, "spec.provider", offer.provider)
        event_type = self.types.get((name, exposure.remote)) or self.types.get((name, None))
        if event_type and event_type.team and exposure.team not in (None, event_type.team):
            message = f"{label(event_type)} belongs to team {event_type.team}"
            draft.error(exposure, "spec.eventType", message, "expose a type of your own, or one of the platform's")
        file = event_type and event_type.spec.specification
        self.topics[name] = Topic(draft, exposure, draft.manifests.file(file) if file else None)
        if not event_type:
            why = Blocked("PreconditionNotMet", "spec.eventType", f"no EventType has the type {name}", "declare one")
        elif zone not in self.mesh:
            why = _without_events(zone)
        else:
            self.served[name] = event_type
            return
        draft.report(exposure, zone, {"active": False}, offer.provider, why)

    def _check_can_call(self, one: m.Manifest, path: str, application: m.Application) -> None:
        for fault in can_call(path, application):
            self.draft.warn(one, *fault)

    def faults(self, use: EventUse) -> Faults:
        if callback := use.spec.delivery.callback:
            yield from self.draft.target_faults(use.subscription, "spec.delivery.callback", callback)

    def check_filters(self, use: EventUse) -> None:
        topic = self.topics.get(use.spec.event_type) or Topic(self.draft)
        topic.check(cast(m.EventSubscription, use.subscription))

    def absence(self, use: EventUse) -> Blocked | None:
        if (name := use.spec.event_type) in self.served:
            return None
        if offer := self.offers.get(name):
            message, fix = f"{label(offer.exposure)} is not ready", f"ask team {offer.provider.spec.team} to mend it"
        else:
            message, fix = f"nobody exposes {name}", "check the type, or ask its provider for an EventExposure"
        return Blocked("PreconditionNotMet", "spec.eventType", message, fix)

    def obstacle(self, use: EventUse, offer: Offer) -> Blocked | None:
        exposure, zone = _spec(offer), use.zone.name
        known = dict.fromkeys(scope.name for scope in exposure.scopes)
        for index, scope in enumerate(use.spec.scopes):
            if scope not in known:
                fix = m.suggest(scope, known) if known else "remove it"
                return Blocked("AccessDenied", f"spec.scopes[{index}]", f"the exposure has no scope {scope!r}", fix)
        if blocked := self.topics[exposure.event_type].obstacle(use.spec):
            return blocked
        source = self.mesh[offer.zone.name]
        for sender in (source, self.mesh[source.backend]) if use.spec.delivery.callback else (source,):
            if not sender.allows(zone):
                message = f"the mesh of zone {sender.name} does not allow zone {zone}"
                fix = f"add {zone} to mesh.zoneNames of {label(sender.config)}"
                return Blocked("PreconditionNotMet", "spec.zone", message, fix)
        return None if zone in self.mesh else _without_events(zone)

    def register(self, use: EventUse) -> dict[str, Any]:
        """Make Horizon's subscription, and give the status."""
        draft, name, one = self.draft, use.spec.event_type, cast(m.EventSubscription, use.subscription)
        offer, subscriber, topic = self.offers[name], self.mesh[use.zone.name], self.topics[name]
        exposure, source = _spec(offer), self.mesh[offer.zone.name]
        self._doubt_scopes(use, exposure)
        ingress = None
        if use.spec.delivery.callback:
            ingress, route = callback_ingress(self.mesh, source, subscriber.name), f"callback--{subscriber.name}"
        else:
            route = _sse_name(name)
            self.readers[name].add(subscriber.name)
            self._check_can_call(one, "spec.requestor", use.requestor)
        payload = horizon.payload(
            source.environment, use.spec, use.requestor.client_id, exposure, offer.provider.client_id, ingress, topic
        )
        id = payload["metadata"]["name"]
        routes = tuple((at.preset.gateway, route) for at in dict.fromkeys((self.mesh[source.backend], subscriber)))
        draft.subscriptions.append(Subscription(id, source.backend, subscriber.name, payload, routes, one))
        url = None if ingress else f"{subscriber.url(_sse_path(name))}/{id}"
        return {
            "subscriptionID": id,
            "subscriber": dict(payload["metadata"]),
            "url": url,
            "activeScopes": list(use.spec.scopes),
        }

    def _doubt_scopes(self, use: EventUse, exposure: m.EventExposureSpec) -> None:
        one, scopes = use.subscription, use.spec.scopes
        if exposure.scopes and not scopes:
            message = "without a scope, it gets every event and every field"
            self.draft.warn(one, "spec.scopes", message, f"name some of {', '.join(s.name for s in exposure.scopes)}")

    def serve(self, name: str) -> None:
        """Make a type's SSE routes: the primary at its backend, and a proxy in each other zone that needs one."""
        draft, offer, path = self.draft, self.offers[name], _sse_path(name)
        source = self.mesh[offer.zone.name]
        backend = self.mesh[source.backend]
        assert backend.config.spec.local
        proxy_zones = [self.mesh[zone] for zone in sorted({source.name, *self.readers[name]} - {backend.name})]
        stream: dict[str, Any] = {
            "name": _sse_name(name),
            "paths": [path],
            "origin": offer.exposure,
            "buffering": m.Buffering.model_construct(disable_response_buffering=True),
        }
        upstream, consumers = backend.config.spec.local.server_send_event_url, (MESH_CONSUMER,) if proxy_zones else ()
        fields = {
            "active": True,
            "publisher": draft.ref(name, source.name),
            "route": add_route(draft, backend, upstream=upstream, senders=proxy_zones, consumers=consumers, **stream),
            "proxyRoutes": [
                add_route(draft, at, upstream=backend.url(path), type="proxy", **stream) for at in proxy_zones
            ],
            "sseUrls": {at.name: at.url(path) for at in (backend, *proxy_zones)},
            "publishURL": source.url(PUBLISH),
            "callbackURL": callback_ingress(self.mesh, source, source.name),
        }
        draft.report(offer.exposure, source.name, fields, offer.provider)


def _without_events(zone: str) -> Blocked:
    fix = "ask the platform team for one"
    return Blocked("PreconditionNotMet", "spec.zone", f"zone {zone} has no ready EventConfig", fix)
