"""The calls that a subscription, a publisher or a URL stands for, each followed through the gateways."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

from zonemesh import manifests as m
from zonemesh.entities import Estate
from zonemesh.errors import Failure, Problem
from zonemesh.review.evaluate import unsigned
from zonemesh.review.router import Call
from zonemesh.review.trace.galaxy import Fate, fate_of
from zonemesh.review.trace.hops import Hop, Journey, Network
from zonemesh.review.trace.mend import Mender
from zonemesh.stock_kong import CALLER_CLAIM
from zonemesh.topology import Status, Subscription
from zonemesh.topology.addresses import join_url
from zonemesh.topology.horizon import callback_url

_TRACEABLE = (m.EventSubscription, m.ApiSubscription, m.EventExposure, m.ApiExposure, m.Application)


@dataclass(frozen=True, slots=True)
class TokenHolder:
    client: str
    issuer: str


@dataclass(frozen=True, slots=True)
class Leg:
    """One call, from its caller to where it ends."""

    kind: str
    title: str
    journey: Journey
    check: str = ""
    """The one that fails, if one does."""
    reason: str = ""
    mend: Problem | None = None
    notes: tuple[str, ...] = ()
    fate: Fate | None = None
    """Of the sample event, on a leg that would deliver it."""

    def document(self) -> dict[str, Any]:
        end, mend, fate = self.journey.destination, self.mend, self.fate
        line = mend and {"file": mend.file, "line": mend.line, "path": mend.path, "message": mend.message}
        return {
            "kind": self.kind,
            "title": self.title,
            "hops": [_document(hop) for hop in self.journey.hops],
            "destination": end and {"url": end.url, "credential": self.journey.credential},
            "refusal": {"check": self.check, "reason": self.reason, "mend": line} if self.check else None,
            "notes": list(self.notes),
            "event": fate and {"delivered": not fate.dropped_by, "droppedBy": fate.dropped_by, "data": fate.data},
        }


def _document(hop: Hop) -> dict[str, Any]:
    verdict, answer = hop.verdict, hop.verdict.answer
    return {
        "gateway": hop.gateway,
        "method": hop.call.method,
        "url": hop.call.url,
        "route": verdict.route and verdict.route["name"],
        "issuer": verdict.claims.get("iss"),
        "consumer": verdict.consumer and verdict.consumer["username"],
        "verdict": "admitted" if not answer else "refused" if answer.status >= 400 else "answered",
        "status": answer and answer.status,
    }


class Tracer:
    def __init__(self, estate: Estate, down: Collection[str] = (), event: Mapping[str, Any] | None = None) -> None:
        """`down` names the zones that gateways take as unhealthy. `event` is a sample, with `data` and maybe `type`."""
        self._estate, self._zones, self._event = estate, estate.topology.zones, event
        for zone in set(down) - self._zones.keys():
            raise Failure(f"there is no zone {zone!r}; {m.suggest(zone, self._zones)}")
        self._network = Network(estate, down)
        self._mender = Mender(self._network)
        self._statuses = {id(status.origin): status for status in estate.topology.statuses}

    def find(self, name: str) -> list[m.Manifest]:
        """What `[kind/][namespace/]name`, an event type, a base path or a client ID names."""
        known: dict[str, list[m.Manifest]] = defaultdict(list)
        for kind in _TRACEABLE:
            for one in self._estate.manifests.of(kind):
                namespace = one.metadata.namespace
                own = [one.name, f"{namespace}/{one.name}"] if namespace else [one.name]
                for each in {*own, *(f"{one.kind}/{n}" for n in own), _other_name(one)}:
                    known[each].append(one)
        if name not in known:
            raise Failure(f"no subscription, exposure or application is called {name!r}; {m.suggest(name, known)}")
        return known[name]

    def of(self, one: m.Manifest, as_client: str | None = None, voyager: bool = False) -> Iterator[Leg]:
        """`as_client` takes the place of whoever makes the call that `one` is about."""
        if isinstance(one, m.EventSubscription):
            if exposure := self._mender.exposures.get(one.spec.event_type):
                yield self._publish(exposure)
            yield from self._delivery(one, as_client, voyager)
        elif isinstance(one, m.ApiSubscription):
            yield self._api(one, as_client)
        elif isinstance(one, m.EventExposure):
            yield self._publish(one, as_client)
            for subscription in self._estate.manifests.of(m.EventSubscription):
                if subscription.spec.event_type == one.spec.event_type:
                    yield from self._delivery(subscription, None, voyager)
        elif isinstance(one, m.ApiExposure):
            uses = self._estate.manifests.of(m.ApiSubscription)
            yield from (self._api(use, as_client) for use in uses if use.spec.api_base_path == one.spec.api_base_path)
        else:
            for status in self._statuses.values():
                if status.application is not one:
                    continue
                if isinstance(status.origin, m.EventExposure):
                    yield self._publish(status.origin, as_client)
                elif isinstance(status.origin, m.EventSubscription):
                    yield from self._delivery(status.origin, as_client, voyager)
                elif isinstance(status.origin, m.ApiSubscription):
                    yield self._api(status.origin, as_client)

    def of_url(self, call: Call, as_client: str | None, issuer: str | None = None, gateway: str | None = None) -> Leg:
        gateways = self._estate.topology.gateways
        if gateway and gateway not in gateways:
            raise Failure(f"there is no gateway {gateway!r}; {m.suggest(gateway, gateways)}")
        if not (gateway := gateway or self._network.gateway_of(call)):
            raise Failure(f"no preset or Route has the hostname {call.hostname!r}; check it, or give --gateway")
        caller = None
        if as_client:
            caller = TokenHolder(as_client, issuer) if issuer else self._caller(as_client, gateways[gateway].zone)
        return self._leg(
            "call", f"{caller.client if caller else 'a caller without a token'} calls", call, caller, gateway
        )

    def _caller(self, name: str, near: str | None) -> TokenHolder:
        """From `[zone/]client`, where the client is its ID or its Application's name. `near` settles a tie."""
        zone, _, client = (
            name.partition("/") if name.partition("/")[0] in self._zones and "/" in name else ("", "", name)
        )
        fitting = [
            one
            for one in self._estate.topology.clients
            if zone in ("", one.zone)
            and (one.client_id == client or (isinstance(one.origin, m.Application) and one.origin.name == client))
        ]
        if len(ids := sorted({one.client_id for one in fitting})) > 1:
            raise Failure(f"{name!r} could be {' or '.join(ids)}; give the client ID")
        if not fitting and not zone:
            raise Failure(f"there is no client {name!r}; for one that is not ours, write ZONE/CLIENT or give --issuer")
        if not fitting:
            return TokenHolder(client, self._zones[zone].api.links.gateway_issuer)
        found = min(fitting, key=lambda one: one.zone != near)
        realms = {realm.name: realm.issuer for realm in self._estate.topology.realms if realm.zone == found.zone}
        return TokenHolder(found.client_id, realms.get(found.realm) or found.token_url.partition("/protocol/")[0])

    def _acting(self, client: str, zone: str, instead: str | None) -> TokenHolder:
        return (
            self._caller(instead, zone) if instead else TokenHolder(client, self._zones[zone].api.links.gateway_issuer)
        )

    def _leg(self, kind: str, title: str, call: Call, caller: TokenHolder | None, gateway: str | None = None) -> Leg:
        if caller:
            claims = {"iss": caller.issuer, "azp": caller.client, "clientId": caller.client}
            name = self._estate.runtime.caller(caller.client, caller.issuer)
            token = unsigned(claims | ({CALLER_CLAIM: f"{name}#RS256"} if name else {}))
            call = replace(call, headers=(("authorization", f"Bearer {token}"), *call.headers))
        journey = self._network.follow(call, gateway)
        leg = Leg(kind, title, journey, notes=tuple(_notes(journey)))
        if not (answer := journey.answer) or answer.status < 400:
            return leg
        return replace(
            leg, check=answer.check, reason=f"{answer.status} {answer.message}", mend=self._mender.refused(journey)
        )

    def _held_up(self, kind: str, status: Status) -> Leg:
        """For what has no address to call."""
        title = f"{status.origin.kind} {status.origin.name}"
        return Leg(kind, title, Journey(), "manifests", status.message, self._mender.blocked(status))

    def _event_url(self, zone: str, path: str) -> str | None:
        preset = self._zones[zone].preset("Event") if zone in self._mender.configs else None
        return join_url(preset.links.gateway_url, path) if preset else None

    @cached_property
    def _registered(self) -> dict[int, Subscription]:
        return {id(subscription.origin): subscription for subscription in self._estate.topology.subscriptions}

    def _publish(self, exposure: m.EventExposure, as_client: str | None = None) -> Leg:
        status, name, zone = self._statuses[id(exposure)], exposure.spec.event_type, exposure.spec.zone.name
        if not status.ready or not status.application:
            return self._held_up("publish", status)
        caller = self._acting(status.application.client_id, zone, as_client)
        url = status.fields["publishURL"]
        leg = self._leg("publish", f"{caller.client} publishes {name}", call_to(url, "POST"), caller)
        if leg.check:
            return leg
        if caller.client not in (status.application.client_id, *exposure.spec.additional_publisher_ids):
            mend = exposure.error(
                "spec.additionalPublisherIds", f"{caller.client} may not publish {name}", "add it here"
            )
            return replace(leg, check="horizon", reason="Horizon refuses this publisher", mend=mend)
        if name not in self._subscribed:
            return replace(leg, notes=(*leg.notes, "Horizon discards the event, since nobody subscribes to its type"))
        return leg

    @cached_property
    def _subscribed(self) -> set[str]:
        return {one.payload["spec"]["subscription"]["type"] for one in self._estate.topology.subscriptions}

    def _delivery(self, one: m.EventSubscription, as_client: str | None, voyager: bool) -> Iterator[Leg]:
        """What Horizon was told is followed. For a blocked subscription it is what Horizon would be told."""
        status, registered = self._statuses[id(one)], self._registered.get(id(one))
        told = registered.payload["spec"]["subscription"] if registered else {}
        by_callback = "callback" in told if registered else bool(one.spec.delivery.callback)
        kind, zone = "callback" if by_callback else "sse", registered.zone if registered else one.spec.zone.name
        exposure = self._mender.exposures.get(name := told.get("type", one.spec.event_type))
        stream = self._event_url(zone, f"/horizon/sse/v1/{name}/{registered.id if registered else 'ID'}")
        if not exposure or not self._statuses[id(exposure)].ready or not stream or not status.application:
            yield self._held_up(kind, status)
            return
        backend = self._mender.backend_of(exposure.spec.zone.name)
        subscriber = told.get("subscriberId", status.application.client_id)
        if by_callback:
            ingress = self._event_url(backend, f"/horizon-{zone}/callback/v1")
            url = told.get("callback") or callback_url(str(ingress), str(one.spec.delivery.callback))
            caller = self._caller(
                as_client or f"{backend}/{self._mender.configs[backend].spec.mesh.client.client_id}", backend
            )
            leg = self._leg(kind, f"Horizon in {backend} calls {subscriber} back", call_to(url, "POST"), caller)
        else:
            caller = self._acting(subscriber, zone, as_client)
            leg = self._leg(kind, f"{caller.client} opens the stream of {name}", call_to(stream), caller)
        if not registered:
            reason = leg.reason or f"Horizon in {backend} has no such subscription"
            leg = replace(leg, check=leg.check or "horizon", reason=reason, mend=self._mender.blocked(status))
        elif not status.ready:
            leg = replace(leg, notes=(*leg.notes, f"this is the approved version; {status.message}"))
        if self._event and not leg.check and self._event.get("type", name) == name:
            leg = replace(leg, fate=fate_of(self._event.get("data"), told))
        yield leg
        if voyager:
            own = self._mender.backend_of(zone) == backend
            url = self._event_url(zone, "/horizon/voyager/v1" if own else f"/horizon-{backend}/voyager/v1")
            yield self._leg(
                "voyager", f"{subscriber} asks for past events", call_to(str(url)), self._acting(subscriber, zone, None)
            )

    def _api(self, one: m.ApiSubscription, as_client: str | None) -> Leg:
        status, path, zone = self._statuses[id(one)], one.spec.api_base_path, one.spec.zone.name
        assert status.application
        url = status.fields.get("gatewayUrl") or join_url(self._zones[zone].api.links.gateway_url, path)
        caller = self._acting(status.application.client_id, zone, as_client)
        leg = self._leg("api", f"{caller.client} calls {path}", call_to(url), caller)
        if status.ready:
            return leg
        if leg.check:
            return replace(leg, mend=self._mender.blocked(status))
        return replace(leg, notes=(*leg.notes, f"an earlier approval lets it pass; {status.message}"))


def call_to(url: str, method: str = "GET", headers: Sequence[tuple[str, str]] = (), address: str | None = None) -> Call:
    parts = urlsplit(url)
    return Call(method, f"{parts.scheme}://{parts.netloc}", parts.path or "/", parts.query, tuple(headers), address)


def _other_name(one: m.Manifest) -> str:
    if isinstance(one, m.EventExposure):
        return one.spec.event_type
    if isinstance(one, m.ApiExposure):
        return one.spec.api_base_path
    return one.client_id if isinstance(one, m.Application) else one.name


def _notes(journey: Journey) -> Iterator[str]:
    for hop in journey.hops:
        if {"rate-limiting", "rate-limiting-merged"} & hop.verdict.plugins.keys():
            yield f"{hop.gateway} limits the rate of such calls"
        if "ip-restriction" in hop.verdict.plugins and not journey.hops[0].call.address:
            yield f"{hop.gateway} admits this consumer only from some addresses; trace its URL with --from"
    if journey.destination and journey.others:
        yield f"a share of the calls goes to {', '.join(journey.others)}"
