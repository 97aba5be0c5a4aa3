"""Read-only probes of a deployed environment. They send GET and HEAD, and ask Keycloak for the platform's tokens."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from urllib.parse import quote, urlsplit

from zonemesh import manifests as m
from zonemesh.deploy.secrets import Stores
from zonemesh.deploy.workspace import Workspace
from zonemesh.desired.stacks import own_zones, stack_of
from zonemesh.entities import Estate
from zonemesh.errors import Failure
from zonemesh.hosts import in_url
from zonemesh.review.evaluate import Answer, decode, unsigned
from zonemesh.servers.http import Reply, Server, Token
from zonemesh.topology import Client, GatewayRoute, ResolvedZone
from zonemesh.topology.addresses import HEALTH_PATH, join, join_url
from zonemesh.topology.horizon import callback_url

_DISCOVERY = "/.well-known/openid-configuration"
_CALLBACK = "callback--"
_CERTS = "/protocol/openid-connect/certs"
_THREADS = 16
_JUMPERS = "calls across zones need Jumper 4.12.0 to 4.12.2, or 5: no release between them signs a token for a gateway"
_LOADING = 11
"""The seconds that a Kong with its default timers needs to serve a new route."""


@dataclass(frozen=True, slots=True)
class Result:
    zone: str
    """Or the name of a gateway that is in no zone."""
    check: str
    subject: str
    verdict: str = "passed"
    """Or `failed`, or `skipped`."""
    cause: str = ""
    remedy: str = ""


class _Failed(Exception):
    def __init__(self, cause: str, remedy: str, verdict: str = "failed") -> None:
        self.cause, self.remedy, self.verdict = cause, remedy, verdict


_Probe = tuple[Result, Callable[[], None]]


def verify(workspace: Workspace, estate: Estate, zones: Collection[str] = (), *, thorough: bool = True) -> list[Result]:
    """Probe these zones, or else all of ours and the gateways outside them. Only a thorough run needs secrets."""
    return _Prober(workspace, estate, timeout=5).run(zones, thorough)


def quick(workspace: Workspace, estate: Estate, zones: Collection[str]) -> list[str]:
    """Warnings about zones that were deployed a moment ago, whose routes Kong may still be loading."""
    settle_time = estate.manifests.settings.settle_time
    prober = _Prober(workspace, estate, timeout=2, patience=settle_time.seconds if settle_time else _LOADING)
    return [
        f"zone {result.zone}: {result.check} of {result.subject}: {result.cause}; {result.remedy}"
        for result in grouped(prober.run(zones, thorough=False))
    ]


def grouped(results: Sequence[Result]) -> list[Result]:
    """What did not pass, with one entry for all subjects that share a cause."""
    subjects: dict[Result, list[str]] = defaultdict(list)
    for result in results:
        if result.verdict != "passed":
            subjects[replace(result, subject="")].append(result.subject)
    return [
        replace(result, subject=", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else ""))
        for result, names in subjects.items()
    ]


class _Prober:
    def __init__(self, workspace: Workspace, estate: Estate, timeout: float, patience: float = 0) -> None:
        self.workspace, self.estate, self.topology, self.timeout = workspace, estate, estate.topology, timeout
        self.deadline = time.monotonic() + patience
        self.restore = f"`zonemesh drift {workspace.folder}` shows what differs, and `zonemesh up` restores it"
        self.servers: dict[str, Server] = {}
        self.unreachable: dict[str, _Failed] = {}
        self.tokens: dict[tuple[str, str], tuple[str, str]] = {}
        """By issuer and client ID, the zone and the token."""
        self.locks: dict[str, threading.Lock] = defaultdict(threading.Lock)

    def run(self, names: Collection[str], thorough: bool) -> list[Result]:
        zones = [self.topology.zones[name] for name in names or own_zones(self.estate)]
        first = [probe for zone in zones for probe in self.of_zone(zone)]
        second = []
        if thorough:
            first += self.of_clients({zone.name for zone in zones})
            places = {zone.name for zone in zones} | (set() if names else {None})
            second = [probe for route in self.topology.routes for probe in self.of_route(route, places)]
        with ThreadPoolExecutor(_THREADS) as pool:  # The second round uses the tokens of the first.
            results = [result for probes in (first, second) for result in pool.map(_outcome, probes)]
        return sorted(results, key=lambda result: result.zone)

    def call(self, url: str, method: str = "GET", token: str = "") -> Reply:
        parts = urlsplit(url)
        origin = f"{parts.scheme}://{parts.netloc}"
        target = quote(url.removeprefix(origin), "/%:@!$&'()*+,;=?")
        made = Server("the server", origin, ca_bundle=self.estate.manifests.ca_bundle, timeout=self.timeout)
        server, headers = self.servers.setdefault(origin, made), {"Authorization": f"Bearer {token}"} if token else {}
        while origin not in self.unreachable:
            try:
                reply = server.request(method, target, headers=headers, accept=range(600))
            except Failure as failure:
                fix = "check that it runs, and that this computer can resolve and reach it"
                self.unreachable[origin] = _Failed(str(failure), fix)
                break
            if reply.status != 404 or time.monotonic() >= self.deadline:
                return reply
            time.sleep(0.5)
        raise self.unreachable[origin]

    def document(self, url: str) -> dict[str, object]:
        reply = self.call(url)
        if reply.status != 200 or not isinstance(reply.json, dict):
            raise _Failed(f"GET {url} gave {_said(reply)} and not the document", self.restore)
        return reply.json

    def of_zone(self, zone: ResolvedZone) -> Iterator[_Probe]:
        urls = (url for preset in zone.presets for url in preset.spec.urls)
        for url in sorted({_origin(url) + join(url.base_path, HEALTH_PATH) for url in urls}):
            yield Result(zone.name, "health", url), partial(self.health, url)
        for realm in self.topology.realms:
            if realm.zone == zone.name:
                yield Result(zone.name, "discovery", f"realm {realm.name}"), partial(self.discovery, zone, realm.issuer)
        for issuer in sorted({p.links.gateway_lms_issuer for p in zone.presets if self.estate.runtime.signs}):
            yield Result(zone.name, "LMS issuer", issuer), partial(self.lms_issuer, issuer)

    def health(self, url: str) -> None:
        if (reply := self.call(url, "HEAD")).status != 200:
            fix = f"check that the hostname leads to this zone's Kong; {self.restore}"
            raise _Failed(f"HEAD gave {reply.status}", fix)

    def discovery(self, zone: ResolvedZone, issuer: str) -> None:
        found = self.document(issuer + _DISCOVERY)
        presets = [preset for preset in zone.presets if preset.links.gateway_issuer == issuer]
        fix = f"mend issuerHostname, Keycloak's hostname or the realm's frontendUrl; {self.restore}"
        if str(found.get("issuer")).rstrip("/") != issuer.rstrip("/"):
            whose = f" for preset {', '.join(preset.spec.name for preset in presets)}" if presets else ""
            raise _Failed(
                f"OIDCIssuerMismatch: {issuer} is configured{whose}, but {found.get('issuer')!r} is advertised", fix
            )
        for preset in presets:
            chosen = preset.spec.token_url or zone.origin.spec.identity_providers[0].token_url
            if not chosen and found.get("token_endpoint") != preset.links.token_url:
                cause = f"tokenUrl is {preset.links.token_url}, but {found.get('token_endpoint')!r} is advertised"
                raise _Failed(cause, f"set tokenUrl on the identity provider, or {fix}")

    def lms_issuer(self, issuer: str) -> None:
        found = self.document(issuer + _DISCOVERY)
        if not self.document(issuer + _CERTS).get("keys"):
            raise _Failed("it publishes no key", "give the issuer service the keys with which Jumper signs")
        if (str(found.get("issuer")).rstrip("/"), found.get("jwks_uri")) != (issuer, issuer + _CERTS):
            prefix = urlsplit(issuer).path.rpartition("/auth/realms/")[0]
            cause = f"it advertises issuer {found.get('issuer')!r} with keys at {found.get('jwks_uri')!r}"
            raise _Failed(cause, f"the issuer service needs PATH_PREFIX={prefix!r}, and https on port 443")

    def of_clients(self, zones: Collection[str]) -> Iterator[_Probe]:
        reveal = Stores(self.workspace, self.estate).value
        for client in self.topology.clients:
            if client.zone in zones and isinstance(client.origin, m.Zone | m.EventConfig):
                lock = self.locks[stack_of(self.estate, client.zone).name]  # so that each state is decrypted once
                subject = f"{client.realm}/{client.client_id}"
                yield Result(client.zone, "token", subject), partial(self.token, client, reveal, lock)

    def token(self, client: Client, reveal: Callable[[m.Secret], str], lock: threading.Lock) -> None:
        try:
            with lock:
                secret = reveal(client.secret)
        except Failure as failure:
            raise _Failed(str(failure), "deploy first, log in to Pulumi's backend, or use --quick") from None
        try:
            ca_bundle = self.estate.manifests.ca_bundle
            token = Token.of_client("Keycloak", client.token_url, client.client_id, secret, ca_bundle).get()
            claims = decode(token)[1]
        except (Failure, Answer) as failure:
            cause = failure.message if isinstance(failure, Answer) else str(failure)
            raise _Failed(cause, f"check that Keycloak runs; {self.restore}") from None
        realm = next((r for r in self.topology.realms if (r.zone, r.name) == (client.zone, client.realm)), None)
        expected = {"clientId": client.client_id, **(realm.claims if realm else {})}
        if wrong := [
            f"{n} is {claims.get(n)!r}, not {value!r}" for n, value in expected.items() if claims.get(n) != value
        ]:
            raise _Failed("claim " + "; ".join(wrong), self.restore)
        self.tokens[str(claims.get("iss")), client.client_id] = client.zone, token

    def of_route(self, route: GatewayRoute, places: Collection[str | None]) -> Iterator[_Probe]:
        zone, spec = self.topology.gateways[route.gateway].zone, route.spec
        if zone in places and spec.security and spec.security.trusted_issuers and not spec.traffic.health_probe:
            yield (
                Result(zone or route.gateway, "protection", route.name),
                partial(self.protection, route, spec.security),
            )
            if spec.security.m2m and spec.security.m2m.claims:
                yield Result(zone or route.gateway, "audience", route.name), _audience
            if route.name.startswith(_CALLBACK) and isinstance(route.origin, m.EventConfig) and spec.type == "proxy":
                yield Result(zone or "", "mesh", route.name), partial(self.mesh, route, spec.security)

    def mesh_url(self, route: GatewayRoute) -> str:
        """A callback to the other zone's health route passes both Jumpers, and reaches no backend."""
        peer = self.topology.zones[route.name.removeprefix(_CALLBACK)]
        return callback_url(self.address(route), join_url(peer.api.links.gateway_url, HEALTH_PATH))

    def mesh(self, route: GatewayRoute, security: m.RouteSecurity) -> None:
        if not (held := self.tokens.get((security.trusted_issuers[0], security.default_consumers[0]))):
            raise _Failed("Horizon's client has no token for it", "mend that first", "skipped")
        if (reply := self.call(self.mesh_url(route), "HEAD", held[1])).status != 200:
            fix = f"{_JUMPERS}. Check also that both Jumpers can reach that zone's gateway"
            raise _Failed(f"a callback to the other zone's health route gave {reply.status}", fix)

    def protection(self, route: GatewayRoute, security: m.RouteSecurity) -> None:
        """Each call is sent only once the one before was refused, so an open route gets no token."""
        url, zone, runtime = self.address(route), self.topology.gateways[route.gateway].zone, self.estate.runtime
        if (reply := self.call(url)).status != 401:
            missing = reply.status == 404 and "no Route matched" in _said(reply)
            what = "Kong has no such route" if missing else "a call without a token is not refused"
            raise _Failed(f"{what} ({_said(reply)})", self.restore)
        # The rover realm's real tokens open Kong's Admin API, so none may risk reaching a backend. Kong looks at the
        # issuer before the signature, and says which of them it refuses.
        own = [self.topology.zones[zone].api.links.internal_issuer] if zone else []
        stranger = next(i for i in (*own, "https://untrusted.invalid") if i not in security.trusted_issuers)
        reply = self.call(url, token=unsigned({"iss": stranger, "azp": "zonemesh-verify"}))
        if _said(reply) != f"401 {runtime.stranger}":
            cause = f"{runtime.token_plugin} is gone or trusts {stranger}: a token in its name gave {_said(reply)}"
            raise _Failed(cause, self.restore)
        allowed = {*security.default_consumers, *(consume.spec.consumer_name for consume in route.direct)}
        for (issuer, client), (home, token) in () if security.disable_access_control else self.tokens.items():
            if (
                home == zone
                and issuer in security.trusted_issuers
                and client not in allowed
                and not route.spec.pass_through
            ):
                if (reply := self.call(url, token=token)).status != 403:
                    raise _Failed(f"the ACL does not refuse {client} ({_said(reply)})", self.restore)
                break

    def address(self, route: GatewayRoute) -> str:
        """A preset's own address if the route has one, since a failover hostname may lead to another zone."""
        zone, hosts = self.topology.gateways[route.gateway].zone, route.spec.hostnames
        presets = [p for p in self.topology.zones[zone].presets if p.gateway == route.gateway] if zone else []
        presets.sort(key=lambda preset: "ConsumerFailover" in preset.features)
        origins = [_origin(url) for p in presets for url in p.spec.urls if not hosts or url.hostname in hosts]
        for host in hosts:
            if "*" not in host and not origins:
                origins.append(self.workspace.surroundings.origin(route.gateway, host))
        paths = [path for path in route.spec.paths if not path.startswith("~")]
        if not origins or not paths:
            raise _Failed("the manifests give it no plain hostname and path", "add one, or call it yourself", "skipped")
        return origins[0] + paths[0]


def _audience() -> None:
    cause = "only its backend sees the token, and a Jumper before 4.14.0 leaves a declared audience out of it"
    raise _Failed(cause, f"run 4.14.0 or later; {_JUMPERS}", "skipped")


def _outcome(probe: _Probe) -> Result:
    try:
        probe[1]()
    except _Failed as failed:
        return replace(probe[0], verdict=failed.verdict, cause=failed.cause, remedy=failed.remedy)
    return probe[0]


def _said(reply: Reply) -> str:
    """The status, and Kong's own words for a refusal. Any other body may be a backend's data."""
    message = reply.json.get("message") if isinstance(reply.json, dict) and reply.status in (401, 403, 404) else None
    return f"{reply.status} {message[:80]}" if isinstance(message, str) and message.isprintable() else str(reply.status)


def _origin(url: m.Urls) -> str:
    return f"{url.scheme}://{in_url(url.hostname)}" + f":{url.port}" * bool(url.port)
