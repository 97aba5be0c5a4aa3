"""One API's primary, proxy and secondary routes, and who is admitted to each."""

from collections import defaultdict
from typing import Any, cast

from zonemesh import manifests as m
from zonemesh.manifests.route import MOST_HOSTS, MOST_PATHS
from zonemesh.topology import addresses
from zonemesh.topology.access import Use, is_visible
from zonemesh.topology.approvals import Offer
from zonemesh.topology.draft import MESH_CONSUMER, Blocked, Draft, Ref
from zonemesh.topology.values import Preset, ResolvedConsumeRoute, ResolvedZone

ApiUse = Use[m.ApiSubscriptionSpec]


def limit_of(exposure: m.ApiExposureSpec, client_id: str) -> m.RateLimit | None:
    limits = exposure.traffic.rate_limit and exposure.traffic.rate_limit.subscriber_rate_limit
    return next((one for one in limits.overrides if one.subscriber == client_id), limits.default) if limits else None


def failover_zones(draft: Draft, use: ApiUse, offer: Offer) -> list[ResolvedZone]:
    zones = (zone for _, zone in sorted(draft.zones.items()) if zone.failover and is_visible(offer, zone))
    return [zone for zone in zones if draft.together(zone.name, use.zone.name)]


class Api:
    """Only subscriptions that run count here, so one that is not approved changes nothing in any zone."""

    def __init__(self, draft: Draft, offer: Offer, uses: list[ApiUse]) -> None:
        self.draft, self.offer, self.home = draft, offer, offer.zone
        self.exposure = cast(m.ApiExposure, offer.exposure)
        self.spec = self.exposure.spec
        self.name = addresses.route_name(self.spec.api_base_path)
        self.uses = sorted(uses, key=lambda use: use.requestor.client_id)
        self.left_out: Blocked | None = None
        self.standbys = self._standbys()
        """The zones that stand in for the provider's."""
        self.ring = self._ring()
        """For each zone through which consumers fail over, all such zones of its repository."""
        entered = {use.zone.name for use in uses} | self.ring.keys()
        self.senders = [draft.zones[name] for name in sorted(entered - {self.home.name})]
        self.direct: dict[str, list[ResolvedConsumeRoute]] = defaultdict(list)
        self.barred: set[str] = set()

    def may_lag(self, use: ApiUse, revoked: bool) -> bool:
        """Whether a blocked subscription's calls could still come through a zone that another stack deploys."""
        draft, zone = self.draft, use.zone.name
        if self.exposure.remote or any(one.requestor is use.requestor for one in self.uses):
            return False
        if draft.together(zone, self.home.name) and not (revoked and draft.manifests.settings.layout == "perZone"):
            return False
        entered = {zone} | ({one.name for one in failover_zones(draft, use, self.offer)} if self.ring else set())
        return any(sender.name in entered for sender in (*self.senders, *self.standbys))

    def _standbys(self) -> list[ResolvedZone]:
        draft, zones = self.draft, []
        for index, reference in enumerate(self.spec.traffic.failover.zones if self.spec.traffic.failover else ()):
            path, name = f"spec.traffic.failover.zones[{index}]", reference.name
            if self.exposure.remote:
                zone = draft.zones.get(name) if draft.together(name, self.home.name) else None
            elif name in draft.referenced:
                message = f"it is served without failover to {name}, since no backend crosses a ZoneReference"
                zone, self.left_out = None, Blocked("PreconditionNotMet", path, message, "name a zone of your own")
            else:
                zone = draft.zone(self.exposure, path, reference)
            zones += [zone] if zone else []
        return zones

    def _ring(self) -> dict[str, list[ResolvedZone]]:
        ring: dict[str, list[ResolvedZone]] = {}
        for use in self.uses:
            if use.spec.traffic.failover.enabled and use.zone.name not in ring:
                zones = failover_zones(self.draft, use, self.offer)
                ring |= {zone.name: zones for zone in zones}
        return ring

    def _detours(self, use: ApiUse) -> list[ResolvedZone]:
        ring = self.ring[use.zone.name] if use.spec.traffic.failover.enabled else []
        return [zone for zone in ring if zone is not use.zone]

    def _url(self, zone: ResolvedZone) -> str:
        return addresses.join_url(zone.api.links.gateway_url, self.spec.api_base_path)

    def derive(self) -> None:
        for use in self.uses:
            self._admit(use)
        everyone = tuple(one for zone in sorted(self.direct) for one in self.direct[zone])
        m2m, standbys = self._m2m(), {zone.name for zone in self.standbys}
        fields = {
            "active": True,
            "route": self._primary(everyone, m2m),
            "proxyRoutes": [self._proxy(zone) for zone in self.senders if zone.name not in standbys],
            "failoverRoutes": [self._secondary(zone, everyone, m2m) for zone in self.standbys],
        }
        self.draft.report(self.exposure, self.home.name, fields, self.offer.provider, self.left_out)
        self._warn_of_what_secondaries_lack()

    def _admit(self, use: ApiUse) -> None:
        """A subscriber's limit holds in every zone that it may call, or it could be evaded."""
        client_id, traffic = use.requestor.client_id, None
        if limit := limit_of(self.spec, client_id):
            traffic = m.Traffic.model_construct(rate_limit=m.RateLimit.model_construct(limits=limit.limits))
        for zone in use.zone, *self._detours(use):
            gateway = zone.api.gateway
            route = self.draft.object_ref(self.name, gateway)
            spec = m.ConsumeRouteSpec.model_construct(
                route=route, consumer_name=client_id, security=use.spec.security, traffic=traffic
            )
            self.direct[zone.name].append(
                ResolvedConsumeRoute(_consume_name(use, zone), gateway, spec, use.subscription)
            )

    def _m2m(self) -> m.RouteM2M | None:
        if not (m2m := self.spec.m2m):
            return None
        claims: tuple[m.Claims, ...] = ()
        if m2m.claims:
            known = {"ProviderClientId": self.offer.provider.client_id, "BasePath": self.spec.api_base_path}
            value = m2m.claims.aud.value or known.get(m2m.claims.aud.value_from or "")
            claims = (
                m.Claims.model_construct(key="aud", value=value, value_from=None if value else "ConsumerClientId"),
            )
        return m.RouteM2M.model_construct(
            external_idp=m2m.external_idp, basic=m2m.basic, scopes=m2m.scopes, claims=claims
        )

    def _backends(self) -> tuple[m.Target, ...]:
        return tuple(addresses.target(upstream.url, upstream.weight) for upstream in self.spec.upstreams)

    def _provider_limit(self) -> m.RouteRateLimit | None:
        return self.spec.traffic.rate_limit.provider if self.spec.traffic.rate_limit else None

    def _primary(self, everyone: tuple[ResolvedConsumeRoute, ...], m2m: m.RouteM2M | None) -> Ref:
        senders = [*self.senders, *self.standbys]
        traffic = m.RouteTraffic.model_construct(
            rate_limit=self._provider_limit(), circuit_breaker=self.spec.traffic.circuit_breaker
        )
        transformation = None
        if self.spec.transformation and (remove := self.spec.transformation.request.headers.remove):
            request = m.RequestChanges.model_construct(headers=m.Headers.model_construct(remove=remove))
            transformation = m.Transformation.model_construct(request=request)
        return self._route(
            self.home,
            # A route without an issuer is open, so with no caller at all it trusts its own zone and admits nobody.
            local=self.home.name in self.direct or not senders,
            senders=senders,
            from_gateways=bool(senders),
            m2m=m2m,
            same_name=everyone,
            backend=m.RouteBackend.model_construct(upstreams=self._backends()),
            traffic=traffic,
            transformation=transformation,
        )

    def _proxy(self, zone: ResolvedZone) -> Ref:
        if self.standbys:
            targets = tuple(addresses.target(self._url(standby), None, standby.name) for standby in self.standbys)
            failover = m.Failover.model_construct(target_zone_name=self.home.name, targets=targets)
            traffic = m.RouteTraffic.model_construct(failover=failover)
        else:
            traffic = m.RouteTraffic.model_construct(rate_limit=self._provider_limit())
        return self._route(zone, type="proxy", backend=addresses.backend(self._url(self.home)), traffic=traffic)

    def _secondary(self, zone: ResolvedZone, everyone: tuple[ResolvedConsumeRoute, ...], m2m: m.RouteM2M | None) -> Ref:
        failover = m.Failover.model_construct(
            target_zone_name=self.home.name, targets=self._backends(), security=self.draft.security(m2m=m2m)
        )
        return self._route(
            zone,
            senders=[sender for sender in self.senders if sender is not zone],
            from_gateways=True,
            same_name=everyone,
            type="secondary",
            backend=addresses.backend(self._url(self.home)),
            traffic=m.RouteTraffic.model_construct(failover=failover),
        )

    def _route(
        self,
        zone: ResolvedZone,
        *,
        local: bool = True,
        senders: list[ResolvedZone] | None = None,
        from_gateways: bool = False,
        m2m: m.RouteM2M | None = None,
        same_name: tuple[ResolvedConsumeRoute, ...] = (),
        **spec: Any,
    ) -> Ref:
        draft, preset, ring = self.draft, zone.api, self.ring.get(zone.name, [])
        presets = [preset.spec, *(cast(Preset, other.failover).spec for other in ring)]
        hosts, paths = addresses.hosts_of(presets), addresses.paths_of(presets, self.spec.api_base_path)
        if ring and not zone.origin.remote:
            self._check_ring(zone, len(hosts), len(paths))
        issuers = [other.api.links.gateway_issuer for other in ([zone, *ring] if local else ring)]
        issuers += [sender.api.links.gateway_lms_issuer for sender in senders or ()]
        direct = tuple(self.direct.get(zone.name, ()))
        draft.add_route(
            self.name,
            preset.gateway,
            self.exposure,
            direct,
            same_name or direct,
            tuple(sorted(self.barred)) if from_gateways else (),
            hostnames=hosts,
            paths=paths,
            security=draft.security(issuers, default_consumers=(MESH_CONSUMER,) if from_gateways else (), m2m=m2m),
            additional_tags=("variant--default",),
            **spec,
        )
        return draft.ref(self.name, zone.name)

    def _check_ring(self, zone: ResolvedZone, hosts: int, paths: int) -> None:
        failover = cast(Preset, zone.failover)
        path = f"spec.presets[{zone.presets.index(failover)}]"
        if failover.gateway != zone.api.gateway:
            message = "a failover preset must use the gateway of the default API preset, which holds the API routes"
            self.draft.error(zone.origin, f"{path}.gatewayRef", message, f"write {zone.api.spec.gateway_ref!r}")
        if hosts > MOST_HOSTS or paths > MOST_PATHS:
            message = (
                f"with the failover presets of all zones, an API's route gets {hosts} hostnames and {paths} paths, "
                f"and takes at most {MOST_HOSTS} and {MOST_PATHS}"
            )
            self.draft.error(zone.origin, f"{path}.urls", message, "use fewer failover URLs, or share them")

    def _warn_of_what_secondaries_lack(self) -> None:
        traffic, transformation = self.spec.traffic, self.spec.transformation
        for path, used in (
            ("spec.traffic.rateLimit.provider", self._provider_limit()),
            ("spec.traffic.circuitBreaker", traffic.circuit_breaker and traffic.circuit_breaker.enabled),
            ("spec.transformation", transformation and transformation.request.headers.remove),
        ):
            if used and self.standbys and self.draft.manifests.settings.has_jumper:
                message = f"does not apply while zone {self.standbys[0].name} stands in for {self.home.name}"
                self.draft.warn(self.exposure, path, message, "make sure that the backend copes without it")

    def status_of(self, use: ApiUse) -> dict[str, Any]:
        ref, zone, detours = self.draft.ref, use.zone, self._detours(use)
        preset = (use.spec.traffic.failover.enabled and zone.failover) or zone.api
        return {
            "gatewayUrl": addresses.join_url(preset.links.gateway_url, self.spec.api_base_path),
            "idpIssuer": zone.api.links.gateway_issuer,
            "route": ref(self.name, zone.name),
            "consumeRoute": ref(_consume_name(use, zone), zone.name),
            "failoverRoutes": [ref(self.name, other.name) for other in detours],
            "failoverConsumeRoutes": [ref(_consume_name(use, other), other.name) for other in detours],
        }


def _consume_name(use: ApiUse, zone: ResolvedZone) -> str:
    return f"{zone.name}--{use.subscription.name}"
