"""A sandbox's table of addresses, and manifests that use it in place of their own servers."""

import hmac
import json
import re
import secrets
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from urllib.parse import urljoin, urlsplit

from zonemesh import manifests as m
from zonemesh.hosts import LOOPBACK
from zonemesh.manifests.scalars import Duration

ADDRESSES = "addresses.json"
GATEWAYS = "_gateways"
"""In place of a zone's name: the Keycloak that stands for the issuers of Gateways outside any zone."""

_GIVEN = "$<env:SANDBOX>"
_DEAD_PORT = 1


def _local(hostname: str) -> str:
    """Every name under `localhost` is loopback. A name that ends in a wildcard can only be matched, never called."""
    return hostname if f".{hostname}".endswith((".localhost", "*")) else f"{hostname.replace(':', '-')}.localhost"


def _hops[U: m.Upstreams](gateways: tuple[U, ...]) -> tuple[U, ...]:
    """A proxy's upstreams are other gateways, whose routes now have local hostnames."""
    return tuple(one.but(hostname=_local(one.hostname)) for one in gateways)


def _given(secret: m.Secret) -> m.Secret:
    return replace(secret, written=_GIVEN)


def _with_password(redis: m.Redis | None) -> m.Redis | None:
    unknown = redis and redis.password.form in ("empty", "rotate")
    return redis.but(password=_given(redis.password)) if redis and unknown else redis


@dataclass
class Addresses:
    """A server that is missing here gets a dead address, so previews work and nothing reaches the original."""

    seed: str = field(default_factory=secrets.token_hex, repr=False)
    keycloaks: dict[str, str] = field(default_factory=dict)
    """By zone, the URL that ends in the base path of the manifests' Keycloak."""
    kongs: dict[str, str] = field(default_factory=dict)
    """By gateway, the Admin API's URL."""
    fronts: dict[str, int] = field(default_factory=dict)
    """By gateway, the port that takes traffic."""
    real_kongs: list[str] = field(default_factory=list)
    horizons: dict[str, str] = field(default_factory=dict)
    settle: bool = False
    """Keep the manifests' settle time, which only a real Kong needs."""

    @classmethod
    def read(cls, folder: Path) -> Addresses:
        return cls(**json.loads((folder / ADDRESSES).read_bytes()))

    def write(self, folder: Path) -> None:
        (draft := folder / f"{ADDRESSES}.new").write_text(json.dumps(asdict(self), indent=2))
        draft.replace(folder / ADDRESSES)

    @property
    def password(self) -> str:
        """What the sandbox's servers were given."""
        return self.value_of(m.Secret(_GIVEN))

    def value_of(self, secret: m.Secret) -> str:
        """The same for the same reference, wherever it is used. Clear text stays."""
        if not secret.reference:
            return secret.written
        return "sandbox" + hmac.new(self.seed.encode(), secret.written.encode(), "sha256").hexdigest()[:24]

    def keycloak(self, zone: str) -> str:
        return self.keycloaks.get(zone) or f"{_dead('keycloak', zone)}/auth"

    def front(self, gateway: str) -> int:
        return self.fronts.get(gateway, _DEAD_PORT)

    def gateway_issuer(self, gateway: str) -> str:
        return f"{self.keycloak(GATEWAYS)}/realms/gateway-{gateway}"

    def relocate(self, manifests: m.Manifests) -> m.Manifests:
        """Doing it twice changes nothing more: a peer's contract comes relocated."""
        issuers = {
            host: self.keycloak(zone.name)
            for zone in manifests.of(m.Zone)
            for provider in zone.spec.identity_providers
            for host in (provider.issuer_hostname, urlsplit(provider.admin.url or "").hostname)
            if host and host != LOOPBACK
        }
        for zone in manifests.of(m.Zone):  # A gateway is an issuer too.
            for preset in zone.spec.presets:
                port = self.front(f"{zone.name}-{preset.gateway_ref}")
                issuers = {url.hostname: f"http://{_local(url.hostname)}:{port}" for url in preset.urls} | issuers
        objects = [self._moved(manifest, issuers) for manifest in manifests.all]
        if not self.settle and not manifests.of(m.Settings):
            objects.append(self._moved(m.Settings.model_construct(metadata=manifests.environment.metadata), issuers))
        return manifests.replace(objects)

    def _moved(self, manifest: m.Manifest, issuers: dict[str, str]) -> m.Manifest:
        match manifest:
            case m.Zone():
                return manifest.but(spec=self._zone(manifest.name, manifest.spec))
            case m.Gateway(name=name, spec=gateway):
                url, secret = self._kong(name), _given(gateway.admin.client_secret)
                admin = gateway.admin.but(url=url, issuer_url=self.gateway_issuer(name), client_secret=secret)
                return manifest.with_spec(admin=admin, redis=_with_password(gateway.redis))
            case m.EventConfig(spec=config) if config.local:
                url = self.horizons.get(config.zone.name) or _dead("horizon", config.zone.name)
                return manifest.with_spec(local=config.local.but(admin=config.local.admin.but(url=url)))
            case m.Route(spec=route):
                if security := route.security:
                    trusted = tuple(_issuer(issuer, issuers) for issuer in security.trusted_issuers)
                    security = security.but(trusted_issuers=trusted)
                if route.type != "primary" and not route.pass_through:
                    route = route.but(backend=route.backend.but(upstreams=_hops(route.backend.upstreams)))
                if route.type == "proxy" and (failover := route.traffic.failover):
                    failover = failover.but(targets=_hops(failover.targets))
                    route = route.but(traffic=route.traffic.but(failover=failover))
                hostnames = tuple(map(_local, route.hostnames))
                return manifest.but(spec=route.but(hostnames=hostnames, security=security))
            case m.Settings() if not self.settle:
                return manifest.with_spec(settle_time=Duration("0s"))
        return manifest

    def _zone(self, zone: str, spec: m.ZoneSpec) -> m.ZoneSpec:
        login = {"url": f"{self.keycloak(zone)}/admin/realms", "client_id": "admin-cli", "user_name": "admin"}
        (provider,) = spec.identity_providers
        admin = provider.admin.but(password=_given(provider.admin.password), **login)
        providers = (provider.but(issuer_hostname=None, token_url=None, admin=admin),)
        gateways = tuple(g.but(admin=g.admin.but(url=self._kong(f"{zone}-{g.name}"))) for g in spec.gateways)
        presets = tuple(self._preset(p, self.front(f"{zone}-{p.gateway_ref}")) for p in spec.presets)
        redis = _with_password(spec.redis)
        return spec.but(identity_providers=providers, gateways=gateways, presets=presets, redis=redis)

    def _preset(self, preset: m.ZonePreset, port: int) -> m.ZonePreset:
        urls = tuple(url.but(scheme="http", hostname=_local(url.hostname), port=port) for url in preset.urls)
        return preset.but(urls=urls, token_url=None)

    def _kong(self, gateway: str) -> str:
        return self.kongs.get(gateway) or _dead("kong", gateway)


def _dead(kind: str, name: str) -> str:
    """The path shows in the error of whoever calls it."""
    return f"http://{LOOPBACK}:{_DEAD_PORT}/run-sandbox-up-again/{kind}-{name}"


def _issuer(url: str, keycloaks: dict[str, str]) -> str:
    """A Route that trusts a zone's Keycloak trusts the one that takes its place, under the path as written."""
    found = re.fullmatch(r"https?://([^/:]+)[^/]*(.*/realms/[^/]+)", url)
    return urljoin(keycloaks[found[1]], found[2]) if found and found[1] in keycloaks else url
