"""The gateway domain: Gateway, Consumer and ConsumeRoute."""

from itertools import pairwise
from typing import Annotated

from pydantic import AfterValidator, Field

from zonemesh.manifests.base import Checked, Faults, Manifest, Model, ObjectRef, exactly_one
from zonemesh.manifests.mistakes import one_client, unless_on_record, verbatim
from zonemesh.manifests.scalars import (
    ISSUER,
    AdminUrl,
    BaseUrl,
    Count,
    Host,
    Network,
    Port,
    Verbatim,
    matching,
)
from zonemesh.manifests.secret import Secret

GROUP = "gateway.cp.ei.telekom.de/v1"

Scope = Annotated[str, matching(r"[!#-\[\]-~]+", "an OAuth2 scope, without spaces, quotes or backslashes")]
Tag = Annotated[
    str, matching(r"[^,/\x00-\x1f\x7f]+", "a Kong tag, without ',' or '/'", 1000), unless_on_record(verbatim)
]
ConsumerName = Annotated[Tag, unless_on_record(one_client)]


def _of_a_server(secret: Secret) -> Secret:
    if secret.form == "rotate":
        raise ValueError("belongs to another server, so it cannot be rotated here; give a reference to the new value")
    return secret


def _written(secret: Secret) -> Secret:
    if secret.form == "empty":
        raise ValueError("is required; give a reference such as $<env:NAME>")
    return secret


Credential = Annotated[Secret, AfterValidator(_of_a_server)]


class Redis(Model):
    """The Redis that counts calls for rate limits."""

    host: Host
    """Its hostname or IP address."""
    port: Port = 6379
    """Its port."""
    password: Secret = Secret()
    """Left out, the stored password is used."""
    enable_tls: bool = False
    """Whether to connect with TLS."""


class GatewayAdmin(Model):
    """The way into a Kong's Admin API."""

    url: AdminUrl
    """The Admin API."""
    issuer_url: Annotated[BaseUrl, ISSUER]
    """The realm that issues the tokens for it."""
    client_id: Verbatim
    """The client that asks for them."""
    client_secret: Secret = Secret()
    """Left out, the stored secret is used."""


class GatewaySpec(Model):
    admin: GatewayAdmin
    """How to reach it."""
    redis: Redis | None = None
    """Left out, its routes cannot have rate limits."""
    features: tuple[str, ...] = ()
    """Has no effect: each Route chooses its features."""


class Gateway(Manifest):
    """A Kong outside any zone. A zone's own gateways are listed in its Zone."""

    api_version = GROUP
    spec: GatewaySpec

    def doubts(self) -> Faults:
        if self.spec.features:
            yield "spec.features", "has no effect, since each Route chooses its features", "remove it"


class IpRestrictions(Checked):
    """The addresses that a consumer may call from."""

    allow: tuple[Network, ...] = ()
    """Left out, every address that is not denied."""
    deny: tuple[Network, ...] = ()
    """Checked first."""

    def rules(self) -> Faults:
        if not self.allow and not self.deny:
            yield "", "restricts nothing", "list addresses under allow or deny, or remove it"


class Security(Model):
    """What limits a consumer."""

    ip_restrictions: IpRestrictions | None = None
    """Left out, it may call from anywhere."""


class ConsumerSpec(Model):
    gateway: ObjectRef
    """A Gateway, or a zone's gateway as `<zone>-<name>`."""
    name: ConsumerName
    """The Kong username. Tokens carry it in `azp`."""
    security: Security | None = None
    """Left out, it may call from anywhere."""


class Consumer(Manifest):
    """A caller that a gateway knows."""

    api_version = GROUP
    spec: ConsumerSpec


COLON_IN_USER = "has a colon, at which HTTP basic authentication ends a user name", "name a user without one"


class Basic(Model):
    """A user name and a password."""

    username: Verbatim
    """The user."""
    password: Annotated[Credential, AfterValidator(_written)]
    """The password."""


class ExternalClient(Checked):
    """An OAuth2 client at an external identity provider, with exactly one of `clientSecret` and `clientKey`."""

    client_id: Verbatim
    """Its ID."""
    client_secret: Credential = Secret()
    """Its secret."""
    client_key: Credential = Secret()
    """Its private key."""
    refresh_token: Credential = Secret()
    """For the grant type `refresh_token`."""

    def rules(self) -> Faults:
        return exactly_one(client_secret=self.client_secret.written, client_key=self.client_key.written)


def m2m_rules(**members: object) -> Faults:
    """The rules of every `m2m` block, whichever of the members it has."""
    given = [key for key, member in members.items() if member]
    if not given:
        yield "", "is empty", f"set one of {', '.join(members)}, or remove it"
    if "basic" in given and len(given) > 1:
        yield "basic", f"cannot be combined with {' or '.join(key for key in given if key != 'basic')}", "keep only one"
    if "claims" in given and "externalIDP" in given:
        yield "claims", "cannot be combined with externalIDP, which issues the token itself", "keep only one"


class Limits(Checked):
    """Calls per window. At least one is set, and a longer window allows no fewer calls than a shorter one."""

    second: Count = 0
    """0 is no limit."""
    minute: Count = 0
    """0 is no limit."""
    hour: Count = 0
    """0 is no limit."""

    @property
    def windows(self) -> dict[str, int]:
        """Those that are limited, shortest first."""
        return {window: calls for window, calls in self if calls}

    def rules(self) -> Faults:
        if not self.windows:
            yield "", "limits nothing", "set second, minute or hour above 0"
        for (shorter, fewer), (longer, more) in pairwise(self.windows.items()):
            if more < fewer:
                yield longer, f"allows fewer calls per {longer} than per {shorter}", f"raise it above {fewer}"


class RateLimit(Model):
    """A limit for one consumer."""

    limits: Limits
    """Its calls per window."""


class M2M(Checked):
    """How the gateway authenticates to the backend for one consumer. It needs at least one member."""

    client: ExternalClient | None = None
    """Its client at the route's external identity provider. Left out, the provider's."""
    basic: Basic | None = None
    """Its user and password. Excludes the other members."""
    scopes: Annotated[tuple[Scope, ...], Field(max_length=100)] = ()
    """The token's scopes."""

    def rules(self) -> Faults:
        return m2m_rules(client=self.client, basic=self.basic, scopes=self.scopes)


class ConsumeRouteSecurity(Model):
    """A consumer's own credentials and scopes."""

    m2m: M2M | None = None
    """Left out, the provider's apply."""


class Traffic(Model):
    """A consumer's own limits."""

    rate_limit: RateLimit | None = None
    """Needs Redis on the gateway. Left out, no limit of its own."""


class ConsumeRouteSpec(Model):
    route: ObjectRef
    """The Route."""
    consumer_name: ConsumerName
    """The `spec.name` of a Consumer on that Route's gateway."""
    security: ConsumeRouteSecurity | None = None
    """Left out, the provider's credentials and scopes apply."""
    traffic: Traffic | None = None
    """Left out, no limit of its own."""


class ConsumeRoute(Manifest):
    """Admits one consumer to one route."""

    api_version = GROUP
    spec: ConsumeRouteSpec
