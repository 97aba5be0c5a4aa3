"""Routes on a Kong with bundled plugins only. Each gateway checks the caller's own token, and none signs one."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from urllib.parse import urlsplit

from zonemesh import manifests as m
from zonemesh.entities import features, grammar, jumper, plugins
from zonemesh.entities.callers import Callers, Grant, caller_name, forwards, next_hops
from zonemesh.entities.draft import RouteDraft, problem
from zonemesh.entities.runtime import Feature, Runtime
from zonemesh.entities.values import Encoded, Entity
from zonemesh.errors import Problem
from zonemesh.hosts import is_loopback
from zonemesh.stock_kong import ALGORITHMS, CALLER_CLAIM, UPSTREAM_SUFFIX
from zonemesh.topology import GatewayRoute, ResolvedGateway, Topology
from zonemesh.topology.addresses import HEALTH_PATH, host_of
from zonemesh.topology.territory import Key, backend_key, host_key
from zonemesh.topology.zones import is_own_route

_JUMPER = "remove it, or set runtime: jumper in Settings"
_CALLER = "caller"
_ADMIN_PORTS = ("8001", "8444")
_NO_TOKEN = "stock Kong fetches and signs no token for a backend"
_IN_CLEAR = "callers' tokens would travel here from other gateways without TLS"


class StockKong(Runtime):
    token_plugin, signs, hop_by_hop = "jwt", False, "x-|caller|authorization"
    stranger = f"No mandatory '{CALLER_CLAIM}' in claims"

    def __init__(self, manifests: m.Manifests, topology: Topology, problems: list[Problem]) -> None:
        super().__init__(manifests, topology, problems)
        self._callers = Callers(topology, manifests.environment.realm_name)
        self._gateways = {one.links.gateway_lms_issuer for zone in topology.zones.values() for one in zone.presets}
        admin_urls = [gateway.spec.admin.url for gateway in topology.gateways.values()]
        hosts = ["localhost", *map(host_of, admin_urls)]
        self._admin_apis = {*map(backend_key, admin_urls), *((*host_key(h), p) for h in hosts for p in _ADMIN_PORTS)}
        for one in manifests.all:
            if isinstance(one, m.EventConfig | m.EventExposure | m.EventSubscription):
                problems.append(one.error("spec", "stock Kong carries no events", _JUMPER))
        for zone in topology.zones.values() if len(topology.zones) > 1 else ():
            if fix := self._without_tls(zone.api.links.gateway_url):
                problems.append(zone.origin.error(f"spec.presets[{zone.presets.index(zone.api)}].urls", _IN_CLEAR, fix))
        for settings in manifests.of(m.Settings):
            for key in _written(settings.spec) & {"tokenExchange", "callerToken"}:
                problems.append(settings.error(f"spec.{key}", "on stock Kong no backend gets a token", _JUMPER))

    def caller(self, client_id: str, issuer: str) -> str | None:
        zone = self._callers.zones.get(issuer)
        return zone and caller_name(client_id, zone)

    def needs(self, gateway: ResolvedGateway) -> set[str]:
        return super().needs(gateway) | {"rate-limiting"}

    def features(self, route: GatewayRoute) -> Sequence[Feature]:
        if is_own_route(route):  # Nothing runs behind the identity routes, since only Keycloak signs.
            return (*features.PLAIN, _checked_by_peers) if route.spec.traffic.health_probe else ()
        if isinstance(route.origin, m.EventConfig | m.EventExposure):
            return ()
        return self._standby, *features.PLAIN, self._destination, self._access, _unsupported

    def _standby(self, draft: RouteDraft) -> None:
        """Any subscriber can call it at any time, so it must do all that the provider's route does."""
        primary = draft.spec.type == "secondary" and self._callers.receiver(draft.spec.backend.upstreams[0])
        if primary and primary.origin is draft.route.origin:
            draft.spec = primary.spec.model_copy(update={"paths": draft.spec.paths})

    def _destination(self, draft: RouteDraft) -> None:
        spec, failover = draft.spec, draft.spec.traffic.failover
        first, *others = hops = next_hops(spec)
        at = "spec.traffic.failover.targets" if failover else "spec.backend.upstreams"
        grammar.SERVICE_PATH.check(draft, at, first.path)
        if any((one.scheme, one.path.rstrip("/")) != (first.scheme, first.path.rstrip("/")) for one in others):
            fix = "give the backends, or the base paths of the zones' presets, one scheme and one path"
            draft.error(at, "on stock Kong all targets of a route share their scheme and path", fix)
        for hop in hops:
            if fault := self._fault_of(draft, hop):
                draft.error(at, *fault)
        draft.address = first.scheme, first.hostname, first.port, first.path or "/"
        if first.scheme == "https" and forwards(spec):  # Left to itself, Kong accepts any certificate.
            draft.service |= {"tls_verify": True, "tls_verify_depth": 5}
        if failover and forwards(spec):
            zone = self.topology.zones.get(failover.target_zone_name)
            base = urlsplit(zone.api.links.gateway_url).path.rstrip("/") if zone else ""
            checks = _health_checks(first.scheme, base + HEALTH_PATH)
            weights = [(first, 65535), *((one, 1) for one in others)]
            features.balance(draft, UPSTREAM_SUFFIX, _weighed(weights), checks, "least-connections")
        elif (breaks := features.breaks_circuit(draft)) or others:
            shares = _weighed([(one, one.weight or 1) for one in hops])
            if max(shares.values()) > 65535:
                draft.error(at, "Kong takes no weight above 65535", "make the weights smaller")
            features.balance(draft, UPSTREAM_SUFFIX, shares, features.BREAKER if breaks else None)

    def _fault_of(self, draft: RouteDraft, hop: m.Upstreams) -> tuple[str, str] | None:
        url, declared = jumper.url(hop), isinstance(draft.route.origin, m.Route)
        if hop.hostname.rstrip(".").endswith(UPSTREAM_SUFFIX):
            return f"{hop.hostname} would lead to another route's backends", "name a real host"
        if forwards(draft.spec):
            if not self._callers.receiver(hop):
                message = f"{url} would get the caller's token, and is no protected route to a backend"
                return message, "name a primary route by its hostname and path, or make this one a primary"
            return (_IN_CLEAR, fix) if declared and (fix := self._without_tls(url)) else None
        key = backend_key(url)  # The Admin API asks for no token, and `allowedHosts` often covers its host.
        if isinstance(draft.route.origin, m.ApiExposure) and any(_overlap(key, one) for one in self._admin_apis):
            return f"{url} leads to a Kong's Admin API", "name a backend of your own"
        return None

    def _without_tls(self, url: str) -> str:
        """How to mend that, if it is so."""
        host = host_of(url)
        allowed = url.startswith("https:") or is_loopback(host) or self.manifests.settings.allows(host)
        return "" if allowed else f"use https, or add {host} to allowedHosts in Settings"

    def _access(self, draft: RouteDraft) -> None:
        spec, grants = draft.spec, {one.name: one for one in reversed([*self._callers.of(draft.route)])}
        if any(one.lower().startswith((f"{_CALLER}:", "x-consumer-")) for one in (*draft.remove, *draft.force)):
            draft.error("spec.transformation", "the gateway names the caller in such a header", "leave it alone")
        if not spec.security or not spec.security.trusted_issuers:
            draft.remove |= {_CALLER}
            draft.append[_CALLER.upper()] = ""
            return
        for issuer in set(spec.security.trusted_issuers) - self._callers.zones.keys() - self._gateways:
            message = f"stock Kong knows only the applications' realms of the zones, and {issuer} is none"
            draft.error("spec.security.trustedIssuers", message, _JUMPER)
        draft.plug("jwt", plugins.JWT)
        draft.plug("acl", plugins.acl(grants))  # `jwt` alone admits every credential in the Kong.
        draft.guarded = not spec.traffic.health_probe
        if not spec.pass_through:
            _limits(draft, grants)
        if not forwards(spec):
            _last_hop(draft, grants)

    def shared(self, gateway: ResolvedGateway, drafts: Sequence[RouteDraft]) -> Iterator[Entity]:
        """A caller that no route admits is known all the same, so that it is told 403."""
        grants = [grant for draft in drafts for grant in self._callers.of(draft.route)]
        for name, consumer in self._callers.consumers[gateway.name].items():
            if not (clients := self._callers.clients[name]):
                message = f"stock Kong knows only the clients that zonemesh makes, and {name!r} is none"
                self.problems.append(problem(consumer, "spec.name", message, "let an Application have this client"))
            grants += [Grant(client, consumer) for zone, client in clients.items() if zone == gateway.zone]
        ways: dict[str, list[Grant]] = defaultdict(list)
        for grant in grants:
            ways[grant.name].append(grant)
        refused = {name for draft in drafts for name in self._callers.refused(draft.route)}
        known = {caller_name(name, zone): one for name in refused for zone, one in self._callers.clients[name].items()}
        for name, client in (known | {grant.name: grant.client for grant in grants}).items():
            yield from self.consumer(name, client.origin, self._addresses(gateway, ways[name]))
            keys = f"{self.topology.zones[client.zone].api.links.gateway_issuer}/protocol/openid-connect/certs"
            for algorithm in ALGORITHMS:
                body = {"consumer": name, "key": f"{name}#{algorithm}", "algorithm": algorithm, "rsa_public_key": keys}
                yield Entity("jwts", f"{name}/{body['key']}", body | {"tags": []}, client.origin)

    def _addresses(self, gateway: ResolvedGateway, ways: Sequence[Grant]) -> plugins.Config | None:
        """Of a forwarded call Kong sees only the other gateway's address, so it must admit that and no other."""
        consumers = {grant.consumer.gateway: grant.consumer for grant in ways}
        lists = {name: one.spec.security and one.spec.security.ip_restrictions for name, one in consumers.items()}
        if not any(lists.values()):
            return None
        own = lists.get(gateway.name)
        allow = list(own.allow if own else ())
        for name in consumers.keys() - {gateway.name} if allow or not own else ():
            zone = self.topology.gateways[name].zone or name
            allow += (egress := self.manifests.settings.egress.get(zone, ()))
            if not egress:
                message = f"on stock Kong a call straight to gateway {gateway.name} would escape this list"
                fix = f"ask the platform team to list the addresses of zone {zone}'s gateways under egress in Settings"
                self.problems.append(replace(problem(consumers[name], "spec.security", message, fix), confined=True))
        return plugins.ip_restriction(allow, own.deny if own else () if allow else ("0.0.0.0/0", "::/0"))


def _overlap(one: Key, other: Key) -> bool:
    return one[: len(other)] == other[: len(one)]


def _written(model: m.Model) -> set[str]:
    return {key for key, value in model.document().items() if value}


def _checked_by_peers(draft: RouteDraft) -> None:
    draft.body["methods"] = ["GET", "HEAD"]


def _health_checks(scheme: str, path: str) -> plugins.Config:
    failures = {"http_failures": 2, "tcp_failures": 2, "timeouts": 2, "http_statuses": [404, 500, 502, 503, 504]}
    active = {"type": scheme, "http_path": path, "timeout": 2, "unhealthy": {"interval": 2, **failures}}
    active["https_verify_certificate"] = False  # A check carries no secret, and Kong has other authorities for it.
    return {"active": active | {"healthy": {"interval": 2, "successes": 2, "http_statuses": [200]}}}


def _weighed(hops: Sequence[tuple[m.Upstreams, int]]) -> dict[str, int]:
    weights: dict[str, int] = defaultdict(int)
    for hop, weight in hops:
        weights[urlsplit(jumper.url(hop)).netloc] += weight
    return weights


def _limits(draft: RouteDraft, grants: dict[str, Grant]) -> None:
    """A subscriber's limit holds on the provider's gateway too, which it may call directly."""
    redis, own = draft.gateway.spec.redis, draft.spec.traffic.rate_limit
    options = own.options if own else m.Options()
    if total := own and draft.spec.type == "primary" and own.limits:
        draft.plug("rate-limiting", plugins.stock_rate_limiting(redis, "service", total, options))
    for name, (_, _, consume) in grants.items():
        if consume and consume.spec.traffic and (limit := consume.spec.traffic.rate_limit):
            config = plugins.stock_rate_limiting(redis, "consumer", limit.limits, options)
            if forwards(draft.spec):  # Or each header arrives twice, and a Redis that zones share counts twice.
                config |= {"hide_client_headers": True, "limit_by": "credential"}
            draft.plug("rate-limiting", config, consume, name)
            if total:
                message = "on stock Kong a consumer with a limit of its own escapes the route's"
                draft.error("spec.traffic.rateLimit", message, "keep either the total or the consumers' limits")


def _last_hop(draft: RouteDraft, grants: dict[str, Grant]) -> None:
    """The backend gets the caller's name in place of its token, with which it could act as the caller."""
    draft.remove |= {"authorization", _CALLER}
    # Kong's `remove` sees only a call's first 100 headers. An `append` without a value clears one wherever it stands.
    forced = {entry.partition(":")[0].lower() for entry in draft.force}
    draft.append |= {name.upper(): "" for name in draft.remove if name.lower() not in {"authorization", *forced}}
    plain = draft.transformer()
    draft.remove, draft.force = frozenset(), []

    def transformer(m2m: m.RouteM2M | m.M2M | None) -> plugins.Config:
        basic = m2m and not draft.spec.pass_through and m2m.basic
        login = [Encoded("Authorization", {"username": basic.username, "password": basic.password})] if basic else []
        rename = plain["rename"] | {"headers": [f"x-consumer-custom-id:{_CALLER}"]}
        return plain | {"rename": rename, "add": plain["add"] | {"headers": [*plain["add"]["headers"], *login]}}

    draft.plug("request-transformer", transformer(jumper.provider_of(draft)[1]))
    for name, (_, _, consume) in grants.items():
        if consume and consume.spec.security and (m2m := consume.spec.security.m2m):
            if m2m.client or m2m.scopes:
                fault = problem(consume, "spec.security.m2m", _NO_TOKEN, "keep only basic")
                draft.problems.append(replace(fault, confined=True))
            elif m2m.basic:
                draft.plug("request-transformer", transformer(m2m), consume, name)


def _unsupported(draft: RouteDraft) -> None:
    path, m2m = jumper.provider_of(draft)
    for key in _written(m2m) - {"basic"} if m2m and not draft.spec.pass_through else ():
        draft.error(f"{path}.{key}", f"{_NO_TOKEN}, so it has no {key}", _JUMPER)
    if draft.spec.traffic.dynamic_upstream:
        draft.error("spec.traffic.dynamicUpstream", "no bundled plugin of Kong changes a call's target", _JUMPER)
