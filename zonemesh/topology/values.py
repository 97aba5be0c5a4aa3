"""What the admin, event and API domains derive from the manifests.

Each value names its `origin`: the manifest that asked for it. Problems point there, and the origin's component
deploys it.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple

from zonemesh import manifests as m
from zonemesh.errors import Problem

State = Literal["Granted", "Pending", "Semigranted", "Rejected", "Suspended"]


@dataclass(frozen=True, slots=True)
class KeycloakAdmin:
    base_url: str
    """`admin.url` cut before `/admin`, such as `https://idp.example.com/auth`."""
    client_id: str
    user_name: str
    password: m.Secret


@dataclass(frozen=True, slots=True)
class Links:
    gateway_url: str
    gateway_issuer: str
    gateway_lms_issuer: str
    internal_issuer: str
    token_url: str
    team_api_issuer: str | None
    permissions_url: str | None


@dataclass(frozen=True, slots=True)
class Preset:
    spec: m.ZonePreset
    gateway: str
    features: frozenset[str]
    links: Links

    @property
    def is_for_failover(self) -> bool:
        return self.spec.type == "API" and "ConsumerFailover" in self.features


@dataclass(frozen=True)
class ResolvedZone:
    name: str
    namespace: str
    keycloak: KeycloakAdmin
    presets: tuple[Preset, ...]
    """In the order written, which decides among those of a type that has no default."""
    origin: m.Zone

    def preset(self, type: str) -> Preset | None:
        return _preferred(one for one in self.presets if one.spec.type == type)

    @cached_property
    def api(self) -> Preset:
        """The default API preset, which every zone has."""
        preset = self.preset("API")
        assert preset
        return preset

    @cached_property
    def failover(self) -> Preset | None:
        return _preferred(one for one in self.presets if one.is_for_failover)


def _preferred(presets: Iterable[Preset]) -> Preset | None:
    """The default one, else the first."""
    return min(presets, key=lambda one: not one.spec.default, default=None)


@dataclass(frozen=True, slots=True)
class Realm:
    zone: str
    name: str
    issuer: str
    frontend_url: str | None
    claims: Mapping[str, str]
    """The fixed claims, `originZone` and `originStargate`."""
    rotation: m.SecretRotation | None
    """Set only where rotation is enabled."""
    origin: m.Manifest


@dataclass(frozen=True, slots=True)
class Client:
    name: str
    zone: str
    realm: str
    """One of the zone's Realms, or else an existing realm that we use and never change."""
    client_id: str
    secret: m.Secret
    token_url: str
    web_origins: tuple[str, ...]
    origin: m.Manifest

    @property
    def public_key(self) -> str | None:
        """PEM, `BEGIN PUBLIC KEY`. A client that has one logs in with a signed JWT, and its secret is never used."""
        return self.origin.spec.public_key if isinstance(self.origin, m.Application) else None


@dataclass(frozen=True, slots=True)
class ResolvedGateway:
    kind: ClassVar = "Gateway"
    name: str
    """Unique in the environment; `<zone>-<name>` for a zone's."""
    zone: str | None
    spec: m.GatewaySpec
    origin: m.Manifest


@dataclass(frozen=True, slots=True)
class ResolvedConsumer:
    kind: ClassVar = "Consumer"
    name: str
    gateway: str
    spec: m.ConsumerSpec
    origin: m.Manifest


@dataclass(frozen=True, slots=True)
class ResolvedConsumeRoute:
    kind: ClassVar = "ConsumeRoute"
    name: str
    gateway: str
    spec: m.ConsumeRouteSpec
    origin: m.Manifest


@dataclass(frozen=True, slots=True)
class GatewayRoute:
    kind: ClassVar = "Route"
    name: str
    gateway: str
    spec: m.RouteSpec
    origin: m.Manifest
    direct: tuple[ResolvedConsumeRoute, ...] = ()
    """The ConsumeRoutes of exactly this Route: they feed its ACL and its consumers' rate limits."""
    same_name: tuple[ResolvedConsumeRoute, ...] = ()
    """Those and the ones of this Route's proxies in other zones: they feed its credentials and scopes."""
    passed_headers: frozenset[str] = frozenset()
    """Those of Jumper's token headers that Settings let through."""
    barred: tuple[str, ...] = ()
    """Client IDs whose calls it refuses, even if another zone's gateway still admits them."""


@dataclass(frozen=True, slots=True)
class Backend:
    """The Horizon of a local zone."""

    zone: str
    url: str
    admin: Client
    origin: m.EventConfig


class Subscription(NamedTuple):
    """An event subscription as Horizon gets it."""

    id: str
    backend: str
    zone: str
    """The subscriber's."""
    payload: Mapping[str, Any]
    routes: tuple[tuple[str, str], ...]
    """Gateway and name of each Route that carries its events to the subscriber."""
    origin: m.EventSubscription


@dataclass(frozen=True, slots=True)
class Lag:
    """Access that is taken away here, and that only a deployment of another repository's zone can end."""

    zone: str
    stack: str
    resource: str
    client_id: str

    @property
    def message(self) -> str:
        return (
            f"not yet in force: {self.client_id} may keep {self.resource} "
            f"until the owners of zone {self.zone} deploy stack {self.stack}"
        )


class Status(NamedTuple):
    """How a declared object stands once every stack is deployed."""

    origin: m.Manifest
    zone: str | None
    fields: Mapping[str, Any]
    """The specification's status fields, in camelCase, without `conditions` and without secrets."""
    ready: bool = True
    reason: str = "Provisioned"
    message: str = ""
    remedy: str = ""
    application: m.Application | None = None
    """The Application that it is, or that provides or requests it."""

    def document(self) -> dict[str, Any]:
        """The specification's status. Its condition has no time, so that equal manifests give equal output."""
        message = "; ".join(filter(None, (self.message, self.remedy)))
        condition = {"type": "Ready", "status": str(self.ready), "reason": self.reason, "message": message}
        return {**self.fields, "conditions": [condition]}


class AccessRequest(NamedTuple):
    """A version of a subscription that nothing but its provider's decisions can hold back."""

    subscription: m.AnySubscription
    spec: m.SubscriptionSpec
    """The subscription's, or the approved one that runs while a change waits."""
    requestor: m.Application
    exposure: m.AnyExposure
    provider: m.Application
    state: State
    approval: m.Approval | None
    """The one that holds the latest decision."""


@dataclass(frozen=True, slots=True)
class Topology:
    """A whole environment, zones of other repositories included. Every collection is sorted."""

    environment: str
    zones: Mapping[str, ResolvedZone]
    realms: tuple[Realm, ...]
    clients: tuple[Client, ...]
    gateways: Mapping[str, ResolvedGateway]
    consumers: tuple[ResolvedConsumer, ...]
    routes: tuple[GatewayRoute, ...]
    backends: Mapping[str, Backend]
    subscriptions: tuple[Subscription, ...]
    statuses: tuple[Status, ...]
    warnings: tuple[Problem, ...]
    requests: tuple[AccessRequest, ...] = ()
    lags: tuple[Lag, ...] = ()
