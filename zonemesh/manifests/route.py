"""The gateway domain: Route."""

from typing import Annotated, Literal

from pydantic import Field

from zonemesh.manifests.base import Checked, Faults, Manifest, Model, ObjectRef, exactly_one
from zonemesh.manifests.gateway import GROUP, Basic, ConsumerName, ExternalClient, Limits, Scope, Tag, m2m_rules
from zonemesh.manifests.mistakes import unless_on_record, verbatim
from zonemesh.manifests.scalars import (
    ISSUER,
    TOKEN_ENDPOINT,
    Count,
    Host,
    Identifier,
    Port,
    QueryUrl,
    RoutePath,
    Text,
    UpstreamPath,
    Url,
    matching,
)

MOST_HOSTS, MOST_PATHS = 20, 10
"""Of one route."""
_TOKEN = "[A-Za-z0-9!#$%&'*+.^_`|~-]+"
_VALUE = unless_on_record(lambda header: verbatim(header.partition(":")[2].strip()))
Audience = Annotated[Text, Field(max_length=256), unless_on_record(verbatim)]
HeaderName = Annotated[str, matching(_TOKEN, "a header name")]
Header = Annotated[str, matching(rf"{_TOKEN}:[^\x00-\x1f\x7f]*", "a header, written as Name:value"), _VALUE]


class ExternalIDP(Checked):
    """The identity provider whose tokens the backend wants."""

    token_endpoint: Annotated[QueryUrl, TOKEN_ENDPOINT]
    """Where to get a token."""
    token_request: Literal["client_secret_basic", "client_secret_post"]
    """Whether the credentials go in a header or in the body."""
    grant_type: Literal["client_credentials", "authorization_code", "password", "refresh_token"]
    """The OAuth2 grant."""
    client: ExternalClient | None = None
    """For consumers that bring no credentials. Not with `basic`."""
    basic: Basic | None = None
    """For consumers that bring no credentials. Not with `client`."""

    def rules(self) -> Faults:
        if self.client and self.basic:
            yield "basic", "cannot be combined with client", "keep only one"


class Claims(Checked):
    """A claim in the token that the backend gets, with exactly one of `value` and `valueFrom`."""

    key: Literal["aud"]
    """The claim's name."""
    value: Audience | None = None
    """A fixed value."""
    value_from: Literal["ConsumerClientId"] | None = None
    """A value filled in for each request."""

    def rules(self) -> Faults:
        return exactly_one(value=self.value, value_from=self.value_from)


class RouteM2M(Checked):
    """How the gateway authenticates to the backend. It needs at least one member."""

    external_idp: ExternalIDP | None = None
    """Left out, the backend gets a token that the gateway signs."""
    basic: Basic | None = None
    """Sent in place of a token. Excludes the other members."""
    scopes: Annotated[tuple[Scope, ...], Field(max_length=100)] = ()
    """The token's scopes, for consumers that name none."""
    claims: tuple[Claims, ...] = ()
    """For all consumers. Not with `externalIDP`."""

    def rules(self) -> Faults:
        return m2m_rules(externalIDP=self.external_idp, basic=self.basic, scopes=self.scopes, claims=self.claims)


class RouteSecurity(Model):
    """Who may call a route, and how it authenticates to its backend."""

    realm_name: Identifier
    """The realm in the issuer of the tokens that the gateway signs."""
    trusted_issuers: tuple[Annotated[Url, ISSUER], ...] = ()
    """Compared exactly with a token's `iss`. Only a pass-through route may have none."""
    default_consumers: tuple[ConsumerName, ...] = ()
    """Admitted without a ConsumeRoute."""
    disable_access_control: bool = False
    """Admit every consumer that has a trusted token."""
    m2m: RouteM2M | None = None
    """Left out, the backend gets a token that the gateway signs."""


class Upstreams(Model):
    """One address that a route forwards to."""

    scheme: Literal["http", "https"]
    """The protocol."""
    hostname: Host
    """The hostname or IP address."""
    port: Port
    """The port."""
    path: UpstreamPath = ""
    """Put before the rest of the request's path."""
    weight: Count | None = None
    """Its share among several. With 0 it gets no calls. Left out, 1."""


class Target(Upstreams):
    """One address that a route fails over to."""

    zone_name: Identifier | None = None
    """The zone that must be healthy for it to be used. Left out, it always counts as healthy."""


class RouteBackend(Model):
    """Where a route forwards to."""

    upstreams: Annotated[tuple[Upstreams, ...], Field(min_length=1, max_length=10)]
    """Several are balanced by weight."""


class Buffering(Model):
    """Whether Kong holds whole bodies."""

    disable_request_buffering: bool = False
    """Stream requests."""
    disable_response_buffering: bool = False
    """Stream responses."""


class Options(Model):
    """How a rate limit behaves."""

    fault_tolerant: bool = True
    """Let calls pass while Redis is down."""
    hide_client_headers: bool = False
    """Leave the `RateLimit-*` headers out of responses."""


class RouteRateLimit(Model):
    """A limit for all callers together."""

    limits: Limits
    """Their calls per window."""
    options: Options = Options.model_construct()
    """They also govern the consumers' limits."""


class CircuitBreaker(Model):
    """Stops calling a backend after ten failures."""

    enabled: bool = False
    """Whether it is on."""


class DynamicUpstream(Model):
    """Takes the backend's address from each request."""

    query_parameter: Annotated[str, matching("[a-zA-Z0-9_-]+", "letters, digits, '_' and '-'")]
    """The parameter that holds the address."""


class Failover(Model):
    """Where calls go while a zone is unhealthy."""

    target_zone_name: Identifier
    """The zone of the route's upstream."""
    targets: Annotated[tuple[Target, ...], Field(min_length=1)]
    """On a proxy, other zones' gateways in order. On a secondary, the backends."""
    security: RouteSecurity | None = None
    """How a secondary authenticates to the backends. Left out, with a token that the gateway signs."""


class RouteTraffic(Model):
    """How a route handles load and failure."""

    circuit_breaker: CircuitBreaker | None = None
    """For a primary. Left out, off."""
    dynamic_upstream: DynamicUpstream | None = None
    """For a primary whose one upstream is `localhost`. Left out, the upstream is fixed."""
    failover: Failover | None = None
    """For a proxy or a secondary. Left out, none."""
    health_probe: bool = False
    """Match only HEAD, and answer 200 without calling the upstream."""
    rate_limit: RouteRateLimit | None = None
    """Needs Redis on the gateway. Left out, no limit."""


class Headers(Model):
    """Changes to a request's headers."""

    add: Annotated[tuple[Header, ...], Field(max_length=5)] = ()
    """Each as `Name:value`."""
    remove: Annotated[tuple[HeaderName, ...], Field(max_length=5)] = ()
    """Their names."""


class RequestChanges(Model):
    """Changes to a request."""

    headers: Headers = Headers.model_construct()
    """Left out, none change."""


class Transformation(Model):
    """Changes on the way to the backend."""

    request: RequestChanges = RequestChanges.model_construct()
    """Left out, nothing changes."""

    def keeps_authorization(self) -> Faults:
        for index, name in enumerate(self.request.headers.remove):
            if name.lower() == "authorization":
                path = f"transformation.request.headers.remove[{index}]"
                yield path, "Jumper needs the Authorization header on every call", "take it off the list"


class RouteSpec(Checked):
    gateway_ref: ObjectRef
    """A Gateway, or a zone's gateway as `<zone>-<name>`."""
    type: Literal["primary", "secondary", "proxy"] = "primary"
    """A primary calls the backend, a proxy calls another zone's gateway, a secondary stands in for a primary."""
    hostnames: Annotated[tuple[Host, ...], Field(max_length=MOST_HOSTS)] = ()
    """Left out, every host matches."""
    paths: Annotated[tuple[RoutePath, ...], Field(min_length=1, max_length=MOST_PATHS)] = ("/",)
    """The prefixes that match. The one that matched is cut off."""
    backend: RouteBackend
    """Where it forwards to."""
    pass_through: bool = False
    """Call the upstream directly, not through Jumper, and keep the `Host` header."""
    security: RouteSecurity | None = None
    """Only a pass-through route may leave it out, and is then open to all."""
    traffic: RouteTraffic = RouteTraffic.model_construct()
    """Left out, no limits and no failover."""
    transformation: Transformation | None = None
    """For a primary. Left out, no header changes."""
    buffering: Buffering = Buffering.model_construct()
    """Left out, requests and responses are buffered."""
    additional_tags: tuple[Tag, ...] = ()
    """Added to the Kong route's tags."""

    def rules(self) -> Faults:
        security, traffic = self.security, self.traffic
        issuers = security and security.trusted_issuers
        if not issuers and (not self.pass_through or (security and security.default_consumers)):
            yield "security.trustedIssuers", "a route without trusted issuers is open to anyone", "list at least one"
        targets = traffic.failover.targets if traffic.failover else ()
        for path, upstreams in ("backend.upstreams", self.backend.upstreams), ("traffic.failover.targets", targets):
            if {upstream.weight for upstream in upstreams} == {0}:
                yield path, "every weight is 0, so calls have nowhere to go", "give one a weight above 0"
        if traffic.failover and self.type == "primary":
            yield "traffic.failover", "a primary route cannot fail over", "put it on the proxy and secondary routes"
        if traffic.dynamic_upstream and (not security or security.disable_access_control or self.pass_through):
            message = "forwards to any address that a caller names, so it needs access control"
            yield "traffic.dynamicUpstream", message, "switch disableAccessControl and passThrough off"
        if self.pass_through:
            for path, used in (
                ("backend.upstreams", len(self.backend.upstreams) > 1),
                ("traffic.failover", traffic.failover),
                ("traffic.circuitBreaker", traffic.circuit_breaker and traffic.circuit_breaker.enabled),
            ):
                if used:
                    message = "a pass-through route has one upstream, no failover and no circuit breaker"
                    yield path, message, "remove this or switch passThrough off"
        elif self.transformation:
            yield from self.transformation.keeps_authorization()


class Route(Manifest):
    """An address on a gateway, and what happens to the calls that it gets."""

    api_version = GROUP
    spec: RouteSpec
