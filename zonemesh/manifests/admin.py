"""The admin domain: Environment, Zone and RemoteOrganization."""

import posixpath
import re
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator
lazy import re2

from zonemesh.manifests.base import Checked, Faults, Manifest, Model, ObjectRef, repeated
from zonemesh.manifests.gateway import Redis
from zonemesh.manifests.mistakes import keycloak_admin, unless_on_record
from zonemesh.manifests.route import MOST_HOSTS, MOST_PATHS
from zonemesh.manifests.scalars import (
    ISSUER,
    LONGEST_NAME,
    NAME,
    NAME_IN_WORDS,
    TOKEN_ENDPOINT,
    AdminUrl,
    BasePath,
    BaseUrl,
    Hostname,
    Name,
    Origin,
    Period,
    Port,
    QueryUrl,
    RoutePath,
    Text,
    Url,
    Verbatim,
    matching,
)
from zonemesh.manifests.secret import Secret
from zonemesh.manifests.source import Location

GROUP = "admin.cp.ei.telekom.de/v1"
_DERIVED = {"SecretRotation": "secretRotation", "RateLimiting": "redis", "Permissions": "permissions"}
"""The features that follow from a field."""
_FEATURES = {name.lower(): name for name in ("BasicAuth", "ConsumerFailover", *_DERIVED)}
IdScheme = Annotated[str, matching("[a-z][a-z0-9]*", "lower-case letters and digits, starting with a letter", 32)]


def _simple_name(manifest: Manifest) -> Faults:
    if not re.fullmatch(NAME, manifest.name) or len(manifest.name) > LONGEST_NAME:
        yield "metadata.name", f"{manifest.name!r} must be up to {LONGEST_NAME} {NAME_IN_WORDS}", "rename it"


class EnvironmentSpec(Model):
    realm_name: Name | None = None
    """The default realm of every zone. Left out, the Environment's name. It cannot change once deployed."""


class Environment(Manifest):
    """Names the environment. A folder has exactly one."""

    api_version = GROUP
    spec: EnvironmentSpec = EnvironmentSpec.model_construct()

    @property
    def realm_name(self) -> str:
        return self.spec.realm_name or self.name

    def rules(self) -> Faults:
        yield from _simple_name(self)
        if self.metadata.namespace not in (None, self.name):
            yield "metadata.namespace", "must equal the Environment's name", f"write {self.name!r}, or leave it out"
        if self.realm_name in ("master", "rover") or self.realm_name.startswith("team-"):
            message = f"the realm name {self.realm_name!r} is reserved, like master, rover and all team-*"
            yield "spec.realmName", message, "set another realmName"


class Feature(Model):
    """A capability of a zone or a preset."""

    name: Annotated[Text, AfterValidator(lambda name: _FEATURES.get(name.lower(), name))]
    """`ConsumerFailover` marks the API presets that consumers fail over to. Any other is only reported."""
    enabled: bool
    """Whether it is on."""


def _compiles(pattern: str) -> str:
    options = re2.Options()
    options.log_errors = False
    try:
        re2.compile(pattern, options)
    except re2.error:
        raise ValueError("must be a regular expression in RE2 syntax: no look-around, no back references") from None
    return pattern


class ExternalIdPolicy(Model):
    """A demand on the `externalIds` of the zone's Applications."""

    scheme: IdScheme
    """The scheme that it governs."""
    pattern: Annotated[Text, AfterValidator(_compiles)]
    """An RE2 expression that must be found in the ID."""
    required: bool = False
    """Whether every Application needs such an ID."""


class GatewayAdminConfig(Model):
    """The way into a Kong's Admin API. The zone's `rover` client is used, and cannot be configured."""

    url: AdminUrl
    """The Admin API. `http` only on loopback and on the hosts that Settings allow."""
    identity_provider_ref: Text = ""
    """The name of the zone's identity provider. May be left out."""


class ZoneGateway(Model):
    """One Kong of a zone."""

    name: Name
    """Other objects refer to it as `<zone>-<name>`."""
    admin: GatewayAdminConfig
    """How to reach it."""


class IdentityProviderAdmin(Model):
    """The login to Keycloak's realm `master`."""

    url: Annotated[AdminUrl, unless_on_record(keycloak_admin)] | None = None
    """Ends in `/admin/realms`; issuers keep the path before that. Left out, under `https://<issuerHostname>/auth`."""
    client_id: Verbatim
    """The client to log in with, usually `admin-cli`."""
    user_name: Verbatim
    """The administrator."""
    password: Secret = Secret()
    """Left out, the stored password is used."""


class NotificationThresholds(Model):
    """When to remind of a secret's expiry."""

    before: Period
    """How long before it."""
    repeat: Period | None = None
    """How often from then on. Left out, once."""


class SecretRotation(Model):
    """Expiry of client secrets in the default realm."""

    enabled: bool
    """Whether secrets expire."""
    expiration_period: Period
    """How long a secret lasts."""
    grace_period: Period
    """How long the old secret works after a rotation. At most `expirationPeriod`."""
    notification_thresholds: Annotated[tuple[NotificationThresholds, ...], Field(min_length=1)]
    """When to remind."""


class IdentityProvider(Model):
    """A zone's Keycloak. No two zones share one."""

    name: Name
    """Gateways and presets refer to it."""
    admin: IdentityProviderAdmin
    """How to log in."""
    issuer_hostname: Hostname | None = None
    """The public host in issuers. Left out, issuers follow `admin.url`."""
    token_url: Annotated[Url, TOKEN_ENDPOINT] | None = None
    """The token endpoint to publish. Left out, the default realm's."""
    allowed_origins: tuple[Origin, ...] = ()
    """The web origins of the default realm's clients, each `scheme://host[:port]` or `*`."""
    secret_rotation: SecretRotation | None = None
    """Left out, secrets never expire."""

    @property
    def web_origins(self) -> tuple[str, ...]:
        """As browsers send them, without their scheme's usual port, since Keycloak compares them exactly."""
        bare = (one.removesuffix(":443" if one.startswith("https:") else ":80") for one in self.allowed_origins)
        return tuple(dict.fromkeys(bare))


class ManagedRoute(Model):
    """A route on the default API preset."""

    name: Name
    """Unique in the zone, and not `zone-health`."""
    type: Literal["TeamAPI", "Proxy"]
    """`TeamAPI` admits tokens of the team realm. `Proxy` passes every call through."""
    path: RoutePath
    """Joined to the preset's base paths."""
    url: Url
    """The upstream."""


class ManagedRoutesConfig(Model):
    """The platform's own routes."""

    routes: tuple[ManagedRoute, ...] = ()
    """The routes."""


class Permissions(Model):
    """The permission service."""

    api_base_path: BasePath
    """Joined to each preset's URL to give `permissionsUrl`. No route is made."""
    console_url: QueryUrl | None = None
    """Only recorded."""


class Urls(Model):
    """One public address of a gateway."""

    hostname: Hostname
    """The host."""
    base_path: BasePath = "/"
    """Put before every route's path."""
    scheme: Literal["http", "https"] = "https"
    """The scheme in published URLs."""
    port: Port | None = None
    """The port in published URLs. Left out, none is written."""
    hidden: bool = False
    """Routed, but never published."""


class ZonePreset(Model):
    """The addresses under which one gateway serves one type of traffic."""

    name: Name
    """Unique in the zone."""
    type: Literal["API", "AI", "Event"] = "API"
    """The traffic that it serves. Required where the zone has several presets."""
    default: bool = False
    """Preferred among those of its type. With no default, the first is."""
    gateway_ref: Text = ""
    """The name of one of the zone's gateways. May be left out where there is only one."""
    identity_provider_ref: Text = ""
    """The name of the zone's identity provider. May be left out."""
    urls: Annotated[tuple[Urls, ...], Field(min_length=1, max_length=5)]
    """The first that is not hidden is published."""
    token_url: Annotated[Url, TOKEN_ENDPOINT] | None = None
    """The token endpoint to publish. Left out, the identity provider's."""
    features: tuple[Feature, ...] = ()
    """Each overrides the zone's entry of that name."""


class ZoneSpec(Checked):
    visibility: Literal["World", "Enterprise"]
    """`World` faces the internet, `Enterprise` only the organisation's network."""
    gateways: Annotated[tuple[ZoneGateway, ...], Field(min_length=1, max_length=10)]
    """Each is used by a preset, and has at most 20 hostnames and 10 base paths in all."""
    identity_providers: Annotated[tuple[IdentityProvider, ...], Field(min_length=1, max_length=1)]
    """Exactly one."""
    presets: Annotated[tuple[ZonePreset, ...], Field(min_length=1, max_length=10)]
    """At least one of type `API`, and one of type `Event` if the zone has an EventConfig."""
    redis: Redis | None = None
    """Left out, the zone's routes cannot have rate limits."""
    features: tuple[Feature, ...] = ()
    """Inherited by every preset. A feature without an entry is off."""
    managed_routes: ManagedRoutesConfig | None = None
    """Left out, none."""
    permissions: Permissions | None = None
    """Left out, no `permissionsUrl` is published."""
    external_id_policies: Annotated[tuple[ExternalIdPolicy, ...], Field(max_length=16)] = ()
    """A scheme without a policy is not checked."""

    def model_post_init(self, _: object) -> None:
        """Fill in the references that can have only one value, so that all that follows sees the long form."""

        def filled[T: Model](model: T, **only: str) -> T:
            return model.but(**{key: getattr(model, key) or value for key, value in only.items()})

        provider = {"identity_provider_ref": self.identity_providers[0].name}
        gateway = self.gateways[0].name if len(self.gateways) == 1 else ""
        self.__dict__.update(
            gateways=tuple(one.but(admin=filled(one.admin, **provider)) for one in self.gateways),
            presets=tuple(filled(one, gateway_ref=gateway, **provider) for one in self.presets),
        )

    @property
    def routes(self) -> tuple[ManagedRoute, ...]:
        return self.managed_routes.routes if self.managed_routes else ()

    def features_of(self, preset: ZonePreset) -> frozenset[str]:
        """The features in effect on a preset."""
        enabled = {feature.name: feature.enabled for feature in (*self.features, *preset.features)}
        return frozenset(name for name in enabled if enabled[name])

    def rules(self) -> Faults:
        yield from repeated("features[{}].name", (feature.name for feature in self.features))
        yield from repeated("externalIdPolicies[{}].scheme", (policy.scheme for policy in self.external_id_policies))
        for rule in (_identity_provider, _gateways, _presets, _failover_token_url, _managed_routes):
            yield from rule(self)


def _identity_provider(zone: ZoneSpec) -> Faults:
    provider, at = zone.identity_providers[0], "identityProviders[0]"
    yield from repeated(at + ".allowedOrigins[{}]", provider.allowed_origins)
    if not provider.issuer_hostname and not provider.admin.url:
        yield f"{at}.issuerHostname", "is required when admin.url is left out", "set one of them"
    rotation = provider.secret_rotation
    if rotation and rotation.grace_period.seconds > rotation.expiration_period.seconds:
        yield f"{at}.secretRotation.gracePeriod", "is longer than expirationPeriod", "shorten it"
    references = {f"gateways[{i}].admin": one.admin.identity_provider_ref for i, one in enumerate(zone.gateways)}
    references |= {f"presets[{i}]": preset.identity_provider_ref for i, preset in enumerate(zone.presets)}
    for path, name in references.items():
        if name != provider.name:
            yield f"{path}.identityProviderRef", f"no identity provider is named {name!r}", f"write {provider.name!r}"


def _gateways(zone: ZoneSpec) -> Faults:
    yield from repeated("gateways[{}].name", (gateway.name for gateway in zone.gateways))
    for index, gateway in enumerate(zone.gateways):
        path = f"gateways[{index}].name"
        urls = [url for preset in zone.presets if preset.gateway_ref == gateway.name for url in preset.urls]
        if not urls:
            yield path, f"no preset uses gateway {gateway.name!r}", "point a preset's gatewayRef at it, or remove it"
        for what, values, most in (
            ("hostnames", {url.hostname for url in urls}, MOST_HOSTS),
            ("base paths", {posixpath.normpath("/" + url.base_path.lstrip("/")) for url in urls}, MOST_PATHS),
        ):
            if len(values) > most:
                message = f"its presets have {len(values)} distinct {what}, and a route takes at most {most}"
                yield path, message, "remove some, or move a preset to another gateway"


def _presets(zone: ZoneSpec) -> Faults:
    yield from repeated("presets[{}].name", (preset.name for preset in zone.presets))
    if all(preset.type != "API" for preset in zone.presets):
        yield "presets", "no preset has type API", "add one"
    gateways = [gateway.name for gateway in zone.gateways]
    for index, preset in enumerate(zone.presets):
        at = f"presets[{index}]"
        yield from repeated(at + ".features[{}].name", (feature.name for feature in preset.features))
        if "type" not in preset.model_fields_set and len(zone.presets) > 1:
            yield f"{at}.type", "is required, since the zone has several presets", "write API, AI or Event"
        if (named := preset.gateway_ref) not in gateways:
            message = f"no gateway is named {named!r}" if named else "is required, since the zone has several gateways"
            yield f"{at}.gatewayRef", message, f"use {' or '.join(gateways)}"
        if preset.default and any(other.default and other.type == preset.type for other in zone.presets[:index]):
            yield f"{at}.default", f"type {preset.type} already has a default preset", "keep only one"
        if all(url.hidden for url in preset.urls):
            yield f"{at}.urls", "every URL is hidden, so none can be published", "add one that is not"


def _failover_token_url(zone: ZoneSpec) -> Faults:
    first = None
    for index, preset in enumerate(zone.presets):
        url = preset.token_url or zone.identity_providers[0].token_url
        if url and "ConsumerFailover" in zone.features_of(preset) and url != (first := first or url):
            yield f"presets[{index}].tokenUrl", "presets with ConsumerFailover must share a token URL", f"write {first}"


def _managed_routes(zone: ZoneSpec) -> Faults:
    names = [route.name for route in zone.routes]
    yield from repeated("managedRoutes.routes[{}].name", names)
    if "zone-health" in names:
        path = f"managedRoutes.routes[{names.index('zone-health')}].name"
        yield path, "'zone-health' is reserved for the health probe", "choose another name"


class Zone(Manifest):
    """A place to deploy to: one Keycloak and one or more Kongs."""

    api_version = GROUP
    spec: ZoneSpec

    @model_validator(mode="before")
    @classmethod
    def _refuse_the_older_shape(cls, document: Any) -> Any:
        spec = document.get("spec") if isinstance(document, dict) else None
        if isinstance(spec, dict) and spec.keys() & {"gateway", "identityProvider"} and "presets" not in spec:
            raise ValueError(
                "this Zone has the Control Plane's older shape; to convert it, run zonemesh import FILE DIR"
            )
        return document

    def rules(self) -> Faults:
        return _simple_name(self)

    def doubts(self) -> Faults:
        owners: dict[str, ZoneSpec | ZonePreset] = {"spec": self.spec}
        owners |= {f"spec.presets[{i}]": preset for i, preset in enumerate(self.spec.presets)}
        for at, owner in owners.items():
            for index, name in enumerate(feature.name for feature in owner.features):
                if name not in ("BasicAuth", "ConsumerFailover"):
                    fix = f"it follows from {_DERIVED[name]}" if name in _DERIVED else "only ConsumerFailover has one"
                    yield f"{at}.features[{index}].name", f"the feature {name[:64]!r} has no effect", fix
        for index, preset in enumerate(self.spec.presets):
            if preset.type != "API" and "ConsumerFailover" in self.spec.features_of(preset):
                message = f"ConsumerFailover has no effect on a preset of type {preset.type}"
                yield f"spec.presets[{index}].features", message, "enable it on API presets only"

    def _place(self, location: Location, secret: Secret) -> Secret:
        server = "redis" if location[0] == "redis" else "identityProvider"
        return Secret(secret.written, f"zones/{self.name}/admin/{server}/password")


class RemoteOrganizationSpec(Model):
    zone: ObjectRef
    """The Zone through which it is reached."""
    issuer_url: Annotated[BaseUrl, ISSUER]
    """Its token issuer."""
    client_id: Verbatim
    """Our client there."""
    client_secret: Secret = Secret()
    """That client's secret."""
    id: Name = ""
    """Not a zone's name. Left out, the object's name."""
    url: BaseUrl = ""
    """Its address. Left out, the origin of `issuerUrl`."""


class RemoteOrganization(Manifest):
    """Another control plane. Federation is only planned, so nothing goes to Keycloak or Kong."""

    api_version = GROUP
    spec: RemoteOrganizationSpec

    @model_validator(mode="after")
    def _fill_in(self) -> Self:
        spec, issuer = self.spec, urlsplit(self.spec.issuer_url)
        self.__dict__["spec"] = spec.but(id=spec.id or self.name, url=spec.url or f"{issuer.scheme}://{issuer.netloc}")
        return self
