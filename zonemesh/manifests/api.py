"""The application and API domains: Application, ApiExposure and ApiSubscription."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from zonemesh.manifests.base import (
    APPLICATION_LABEL,
    Checked,
    Faults,
    Manifest,
    Model,
    ObjectRef,
    exactly_one,
    repeated,
)
from zonemesh.manifests.event import ApprovalConfig, Visibility
from zonemesh.manifests.gateway import (
    M2M,
    Basic,
    ConsumeRouteSecurity,
    Limits,
    RateLimit,
    Scope,
    Security,
    m2m_rules,
)
from zonemesh.manifests.keys import PublicKey
from zonemesh.manifests.route import Audience, CircuitBreaker, ExternalIDP, RouteRateLimit, Transformation
from zonemesh.manifests.scalars import Deprecated, Email, RoutePath, Team, Text, Url
from zonemesh.manifests.secret import Secret
from zonemesh.manifests.source import Location

GROUP = "api.cp.ei.telekom.de/v1"


def _names_a_route(path: str) -> str:
    if not path.strip("/_-"):
        raise ValueError("gives the API's route no name; write a path such as /orders/v1")
    return path


ApiBasePath = Annotated[RoutePath, AfterValidator(_names_a_route)]


class ConsumerFailover(Model):
    """Calling through other zones while one's own is down."""

    enabled: bool = False
    """Whether it is on."""


class ExternalId(Model):
    """An application's ID in another system."""

    scheme: Annotated[Text, Field(max_length=32)]
    """The system, as in a Zone's `externalIdPolicies`."""
    id: Text
    """The ID."""


class ApplicationSpec(Checked):
    team: Team
    """Its owner, which `teams/<team>/` supplies. The client ID is `<team>--<name>`."""
    team_email: Annotated[Email, Field(max_length=64)] | None = None
    """How to reach the team. Left out, the address of its Team, if there is one."""
    zone: ObjectRef
    """Its home Zone."""
    secret: Secret = Secret()
    """The client secret. Left out, one is generated and kept."""
    public_key: PublicKey | None = None
    """An RSA or EC key, as a PEM file beside the manifest. It then logs in with a signed JWT, and has no secret."""
    needs_client: bool = True
    """Whether it gets a Keycloak client."""
    needs_consumer: bool = True
    """Whether it gets Kong consumers."""
    failover: ConsumerFailover = ConsumerFailover.model_construct()
    """Enabled, it also lives in every zone that has a failover preset."""
    security: Security | None = None
    """Up to 10 addresses in each list. Left out, it may call from anywhere."""
    external_ids: Annotated[tuple[ExternalId, ...], Field(max_length=16)] = ()
    """Checked against the zone's `externalIdPolicies`."""
    rotated_secret: object = Field(default=None, exclude=True, repr=False)
    """Ignored. The operators write it during a rotation."""

    def rules(self) -> Faults:
        yield from repeated("externalIds[{}].scheme", (external.scheme for external in self.external_ids))
        if self.public_key and (self.secret.written or not self.needs_client):
            yield "publicKey", "needs a client without a secret", "remove the secret, and leave needsClient on"
        for key, addresses in (self.security and self.security.ip_restrictions) or ():
            if len(addresses) > 10:
                yield f"security.ipRestrictions.{key}", "takes at most 10 entries", "merge them into ranges"


class Application(Manifest):
    """A team's program that publishes, subscribes or calls."""

    api_version = "application.cp.ei.telekom.de/v1"
    spec: ApplicationSpec

    @property
    def client_id(self) -> str:
        return f"{self.spec.team}--{self.name}"

    def doubts(self) -> Faults:
        if self.spec.rotated_secret:
            yield "spec.rotatedSecret", "has no effect", "remove it, and write secret: rotate to rotate"
        if self.spec.secret.written and not self.spec.needs_client:
            yield "spec.secret", "has no effect without a client", "remove it, or set needsClient: true"
        if self.spec.security and self.spec.security.ip_restrictions and not self.spec.needs_consumer:
            yield "spec.security", "has no effect without a consumer", "remove it, or set needsConsumer: true"

    def _place(self, location: Location, secret: Secret) -> Secret:
        return Secret(secret.written, f"applications/{self.client_id}/clientSecret", generated=True)


class ApiUpstream(Model):
    """One backend of an API."""

    url: Url
    """A private host must be allowed in Settings, and no other team may use it."""
    weight: Annotated[int, Field(ge=1, le=100)] = 1
    """Its share among several."""


class ProviderFailover(Model):
    """The zones that stand in for the provider's."""

    zones: tuple[ObjectRef, ...] = ()
    """Other Zones, in order of preference."""


class RateLimitOverride(RateLimit):
    """The limit of one subscriber."""

    subscriber: Text
    """Its client ID."""


class SubscriberRateLimit(Model):
    """Limits for each subscriber."""

    default: RateLimit | None = None
    """Left out, only the overrides are limited."""
    overrides: Annotated[tuple[RateLimitOverride, ...], Field(max_length=10)] = ()
    """Each replaces the default as a whole."""


class ApiRateLimit(Checked):
    """An API's limits. A longer window must allow more calls than a shorter one."""

    provider: RouteRateLimit | None = None
    """For all callers together. Left out, none."""
    subscriber_rate_limit: SubscriberRateLimit | None = None
    """For each subscriber. Left out, none."""

    def rules(self) -> Faults:
        limits: dict[str, Limits] = {"provider": self.provider.limits} if self.provider else {}
        if each := self.subscriber_rate_limit:
            yield from repeated("subscriberRateLimit.overrides[{}].subscriber", (o.subscriber for o in each.overrides))
            limits |= {f"subscriberRateLimit.overrides[{i}]": one.limits for i, one in enumerate(each.overrides)}
            limits |= {"subscriberRateLimit.default": each.default.limits} if each.default else {}
        for path, limit in limits.items():
            if len(set(limit.windows.values())) < len(limit.windows):
                yield f"{path}.limits", "a longer window must allow more calls than a shorter one", "remove the shorter"


class ApiTraffic(Model):
    """How an API handles load and failure."""

    failover: ProviderFailover | None = None
    """Left out, none."""
    circuit_breaker: CircuitBreaker | None = None
    """Left out, off."""
    rate_limit: ApiRateLimit | None = None
    """Needs Redis in the zones concerned. Left out, no limit."""


class AudienceClaim(Checked):
    """The `aud` of the token that the backend gets, with exactly one of `value` and `valueFrom`."""

    value: Audience | None = None
    """A fixed value."""
    value_from: Literal["ProviderClientId", "BasePath", "ConsumerClientId"] | None = None
    """Where to take it from."""

    def rules(self) -> Faults:
        return exactly_one(value=self.value, value_from=self.value_from)


class ApiClaims(Model):
    """Claims of the token that the backend gets."""

    aud: AudienceClaim
    """The audience."""


class ApiM2M(Checked):
    """How the gateway authenticates to the API's backend. It needs at least one member."""

    external_idp: ExternalIDP | None = None
    """Left out, the backend gets a token that the gateway signs."""
    basic: Basic | None = None
    """Sent in place of a token. Excludes the other members."""
    scopes: Annotated[tuple[Scope, ...], Field(max_length=10)] = ()
    """The token's scopes, for subscribers that name none."""
    claims: ApiClaims | None = None
    """Not with `externalIDP`. Left out, the caller's audience is kept."""

    def rules(self) -> Faults:
        return m2m_rules(externalIDP=self.external_idp, basic=self.basic, scopes=self.scopes, claims=self.claims)


class ApiSecurity(Model):
    """How the gateway authenticates to the API's backend."""

    m2m: ApiM2M | None = None
    """Left out, with a token that it signs."""


class ApiDescription(Model):
    """What an OpenAPI document says about an API."""

    title: Text | None = None
    """Shown by `zonemesh status`."""
    version: Text | None = None
    """Shown by `zonemesh status`."""
    scopes: tuple[Text, ...] = ()
    """The only scopes that the exposure and its subscribers may name."""


class ApiExposureSpec(Checked):
    api_base_path: ApiBasePath
    """The API's path in every zone. A path has one exposure."""
    zone: ObjectRef
    """The provider's Zone."""
    upstreams: Annotated[tuple[ApiUpstream, ...], Field(min_length=1, max_length=10)]
    """Several are balanced by weight."""
    visibility: Visibility = "Enterprise"
    """Who may subscribe: all zones, Enterprise zones, or this zone."""
    approval: ApprovalConfig = ApprovalConfig.model_construct()
    """Left out, one person must agree."""
    traffic: ApiTraffic = ApiTraffic.model_construct()
    """Left out, no limits and no failover."""
    security: ApiSecurity | None = None
    """Left out, the backend gets a token that the gateway signs."""
    transformation: Transformation | None = None
    """Only `headers.remove` has an effect. Left out, no header changes."""
    deprecated: Deprecated | None = None
    """The day on which it may end. Its subscribers are warned, and nothing is switched off."""
    described: ApiDescription | None = None
    """Filled in from the team's OpenAPI document of this base path. Without one, any scope may be named."""

    @property
    def m2m(self) -> ApiM2M | None:
        return self.security.m2m if self.security else None

    def rules(self) -> Faults:
        zones = [zone.name for zone in self.traffic.failover.zones] if self.traffic.failover else []
        yield from repeated("traffic.failover.zones[{}]", zones)
        if self.zone.name in zones:
            path = f"traffic.failover.zones[{zones.index(self.zone.name)}]"
            yield path, "an API cannot fail over to its own zone", "name another zone"
        if self.transformation:
            yield from self.transformation.keeps_authorization()


class _WithCredentials(Manifest):
    def _place(self, location: Location, secret: Secret) -> Secret:
        """Another team may take an object's name, and must not find its secrets under it."""
        placed = super()._place(location, secret)
        return Secret(secret.written, f"teams/{self.team}/{placed.path}") if self.team else placed


class ApiExposure(_WithCredentials):
    """Offers an API. The label `cp.ei.telekom.de/application` names the Application that provides it."""

    api_version = GROUP
    spec: ApiExposureSpec

    @property
    def provider(self) -> ObjectRef:
        return ObjectRef.model_construct(
            name=self.metadata.labels[APPLICATION_LABEL], namespace=self.metadata.namespace
        )

    def rules(self) -> Faults:
        if not self.metadata.labels.get(APPLICATION_LABEL):
            yield "metadata.labels", "no label names the provider", f"add {APPLICATION_LABEL}: <an Application's name>"

    def doubts(self) -> Faults:
        if self.spec.transformation and self.spec.transformation.request.headers.add:
            yield "spec.transformation.request.headers.add", "has no effect on an ApiExposure", "remove it"


class Requestor(Model):
    """Who subscribes to an API."""

    application: ObjectRef
    """The Application."""


class SubscriberTraffic(Model):
    """How a subscriber handles failure."""

    failover: ConsumerFailover = ConsumerFailover.model_construct()
    """Enabled, it may call through every zone that has a failover preset. The Application needs it too."""


class ApiSubscriptionSpec(Checked):
    api_base_path: ApiBasePath
    """Exactly as in the exposure."""
    zone: ObjectRef
    """The subscriber's Zone."""
    requestor: Requestor
    """Who subscribes."""
    traffic: SubscriberTraffic = SubscriberTraffic.model_construct()
    """Left out, no failover."""
    security: ConsumeRouteSecurity | None = None
    """Up to 10 scopes. Left out, the provider's credentials and scopes apply."""
    organization: Text | None = None
    """Another control plane. That is not supported: nothing is deployed for such a subscription."""

    @property
    def m2m(self) -> M2M | None:
        return self.security.m2m if self.security else None

    def rules(self) -> Faults:
        if self.m2m and len(self.m2m.scopes) > 10:
            yield "security.m2m.scopes", "takes at most 10 entries", "remove some"


class ApiSubscription(_WithCredentials):
    """Asks for access to an API."""

    api_version = GROUP
    spec: ApiSubscriptionSpec
