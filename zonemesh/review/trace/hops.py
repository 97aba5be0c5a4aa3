"""Follows one call from gateway to gateway. The Kong entities decide; the topology only says who has which address."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from urllib.parse import urlsplit

from zonemesh.entities import Estate, as_json
from zonemesh.manifests import MASK, Manifest
from zonemesh.review.evaluate import Answer, KongModel, Verdict
from zonemesh.review.router import Call, Row
from zonemesh.review.trace import jumper
from zonemesh.topology import Preset

_MOST_HOPS = 8


@dataclass(frozen=True, slots=True)
class Hop:
    gateway: str
    call: Call
    verdict: Verdict


@dataclass(slots=True)
class Journey:
    """It ends in an `answer` by a gateway, or else at a `destination`."""

    hops: list[Hop] = field(default_factory=list)
    answer: Answer | None = None
    destination: Call | None = None
    credential: str = "the caller's own headers"
    others: tuple[str, ...] = ()


class Network:
    def __init__(self, estate: Estate, down: Collection[str] = ()) -> None:
        self.estate, self._down = estate, down
        self._kongs: dict[str, KongModel] = {}
        self._presets: dict[str, list[tuple[str, int | None, Preset]]] = defaultdict(list)
        for zone in estate.topology.zones.values():
            for preset in zone.presets:
                for url in preset.spec.urls:
                    self._presets[url.hostname.lower()].append((url.base_path.rstrip("/") + "/", url.port, preset))
        declared = (route for route in estate.topology.routes if route.origin.kind == "Route")
        self._hosts = {host.lower(): route.gateway for route in declared for host in route.spec.hostnames}

    def gateway_of(self, call: Call) -> str | None:
        preset = self._preset_of(call)
        return preset.gateway if preset else self._hosts.get(call.hostname)

    def origin_of(self, gateway: str, kind: str, key: str) -> Manifest:
        return next(e.origin for e in self.estate.kong[gateway] if e.kind == kind and e.key == key)

    def follow(self, call: Call, first: str | None = None) -> Journey:
        journey, gateway = Journey(), first or self.gateway_of(call)
        try:
            while gateway:
                if len(journey.hops) == _MOST_HOPS:
                    raise Answer("config", 508, "the call goes round in a circle")
                verdict = self._kong(gateway).evaluate(call)
                journey.hops.append(Hop(gateway, call, verdict))
                if verdict.answer:
                    raise verdict.answer
                assert verdict.forwarded
                if jumper.is_for_jumper(verdict.forwarded):
                    onward = jumper.forward(verdict.forwarded, self._realms_url(gateway, call), self._down)
                    call, journey.credential, journey.others = onward.call, onward.credential, onward.others
                else:
                    call, journey.others = self._onward(verdict.forwarded, verdict.others), verdict.others
                    if "jwt" in verdict.plugins:
                        basic = " and basic authentication" * bool(call.values("authorization"))
                        journey.credential = f"the header Caller: {''.join(call.values('caller'))}{basic}"
                gateway = self.gateway_of(replace(call, headers=()))
            journey.destination = call
        except Answer as answer:
            journey.answer = answer
        return journey

    def _onward(self, call: Call, others: Collection[str]) -> Call:
        """Kong's health checks take the gateways of a zone that is down out of an upstream."""
        headers = tuple(header for header in call.headers if header[0] != "host")
        for one in (call, *(replace(call, origin=origin, headers=headers) for origin in others)):
            gateway = self.gateway_of(one) if others else None
            if not gateway or self.estate.topology.gateways[gateway].zone not in self._down:
                return one
        raise Answer("config", 503, "failure to get a peer from the ring-balancer")

    def _preset_of(self, call: Call) -> Preset | None:
        """Presets can share a hostname, and then differ in port or base path."""

        def fit(candidate: tuple[str, int | None, Preset]) -> tuple[bool, int]:
            base, port, _ = candidate
            return (urlsplit(call.origin).port or 443) == (port or 443), len(base) * f"{call.path}/".startswith(base)

        candidates = self._presets.get(call.hostname)
        return max(candidates, key=fit)[2] if candidates else None

    def _realms_url(self, gateway: str, call: Call) -> str:
        """No manifest holds JUMPER_ISSUER_URL, so this is the value under which Jumper signs as its peers expect."""
        zone, preset = self.estate.topology.gateways[gateway].zone, self._preset_of(call)
        if not zone:
            return f"https://{call.hostname}/auth/realms"
        home = self.estate.topology.zones[zone]
        fitting = home.preset(preset.spec.type) if preset else None, preset, *home.presets
        return next(p for p in fitting if p and p.gateway == gateway).links.gateway_lms_issuer.rpartition("/")[0]

    def _kong(self, gateway: str) -> KongModel:
        if gateway not in self._kongs:
            rows: dict[str, list[Row]] = defaultdict(list)
            for entity in self.estate.kong[gateway]:
                rows[entity.kind].append(entity.body)
            self._kongs[gateway] = KongModel(
                rows, lambda token, issuer: None, lambda entry: as_json(entry, lambda _: MASK)
            )
        return self._kongs[gateway]
