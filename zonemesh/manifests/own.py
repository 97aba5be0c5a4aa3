"""The kinds that the Control Plane lacks: Settings, ZoneReference and Approval."""

from collections.abc import Sequence
from datetime import UTC, datetime
from ipaddress import ip_network
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Discriminator, Field, Tag, TypeAdapter

from zonemesh.hosts import ip_of
from zonemesh.manifests.api import ApiSubscriptionSpec
from zonemesh.manifests.base import Checked, Faults, Manifest, Model, ObjectRef, exactly_one, repeated
from zonemesh.manifests.event import EventSubscriptionSpec, TypeName
from zonemesh.manifests.gateway import COLON_IN_USER, Basic, Credential
from zonemesh.manifests.route_settings import RouteSettings
from zonemesh.manifests.scalars import (
    Duration,
    Email,
    Name,
    Network,
    ObjectName,
    RoutePath,
    Team,
    Text,
    Url,
    matching,
)
from zonemesh.manifests.secret import Secret
from zonemesh.manifests.source import Location

GROUP = "zonemesh/v1"

_HOST = r"(\*\.)?[A-Za-z0-9_.:-]+"
HostPattern = Annotated[
    str,
    matching(f"{_HOST}(/[0-9]+)?", "a hostname, '*.suffix', an IP address or a CIDR range"),
    AfterValidator(lambda text: str(ip_network(text, strict=False)) if "/" in text else text.lower()),
]
BackendPattern = Annotated[
    str,
    matching(rf"({_HOST}|https?://\S+)", "a URL, a hostname or '*.suffix'"),
    AfterValidator(lambda text: TypeAdapter(Url).validate_python(text) if "/" in text else text.lower()),
]
SecretPattern = Annotated[
    str, matching(r"\$<(env|config|k8s):[^<>*]+\*?>", "a reference such as $<env:NAME>, whose name may end in '*'")
]


class GatewaySettings(Checked):
    """Static credentials for a Kong's Admin API: exactly one of `basic`, `apiKey` and `adminToken`."""

    name: ObjectName
    """A Gateway, or a zone's gateway as `<zone>-<name>`."""
    basic: Basic | None = None
    """For HTTP basic authentication."""
    api_key: Credential = Secret()
    """Sent in the header `apikey`."""
    admin_token: Credential = Secret()
    """Sent in the header `Kong-Admin-Token`."""

    def rules(self) -> Faults:
        if self.basic and ":" in self.basic.username:
            yield "basic.username", *COLON_IN_USER
        yield from exactly_one(basic=self.basic, api_key=self.api_key.written, admin_token=self.admin_token.written)


class Kubernetes(Model):
    """A zone's cluster."""

    context: Text
    """Its context in the kubeconfig."""


class ZoneSettings(Model):
    """What a Zone has no field for."""

    name: Name
    """The Zone."""
    kubernetes: Kubernetes | None = None
    """The cluster that gets the zone's namespace and its teams' secrets. Left out, none is used."""
    formerly: tuple[Name, ...] = ()
    """Its earlier names. Decisions that were made under them keep holding."""


class TeamSettings(Model):
    """What the platform gives to one team. What several teams list, they share, and no other team may use it."""

    name: Team
    """The team."""
    formerly: tuple[Team, ...] = ()
    """Its earlier names, oldest first. It keeps their secrets, approvals, suspensions and trust."""
    secrets: tuple[SecretPattern, ...] = ()
    """References that it may name, beside those in its own space."""
    backends: tuple[BackendPattern, ...] = ()
    """URLs with all below them, hostnames or `*.suffix`, for its upstreams and callbacks. They may be private."""
    paths: tuple[RoutePath, ...] = ()
    """Base paths, with all below them."""
    event_types: tuple[TypeName, ...] = ()
    """Beginnings of event types, such as `com.acme.parcel`."""
    audiences: tuple[Text, ...] = ()
    """Values of `aud`."""

    def grants(self, secret: Secret) -> bool:
        name = secret.written
        return any(name.startswith(one[:-2]) if one.endswith("*>") else name == one for one in self.secrets)


class SettingsSpec(Checked):
    layout: Literal["single", "perZone"] = "single"
    """One Pulumi stack for the environment, or one for each zone."""
    runtime: Literal["jumper", "stockKong"] = "jumper"
    """Telekom's Kong image with Jumper and the issuer service, or Kong with its bundled plugins alone."""
    egress: dict[Name, tuple[Network, ...]] = Field(default_factory=dict)
    """By zone, the addresses from which its gateways call other zones. IP lists across zones need it on stock Kong."""
    routes: tuple[RouteSettings, ...] = ()
    """Left out, routes have Kong's timeouts and no further plugins."""
    ca_bundle: Text | None = None
    """A PEM file in the environment's folder that servers are verified against. Left out, the usual public roots."""
    settle_time: Duration | None = None
    """How long a new route waits for its plugins. Left out, as long as the timers that its Kong reports call for."""
    allowed_hosts: tuple[HostPattern, ...] = ()
    """Names, `*.suffix` or CIDR ranges: the private hosts allowed as upstreams, callbacks and `http` admin URLs."""
    gateways: tuple[GatewaySettings, ...] = ()
    """A gateway without an entry is called with a token."""
    zones: tuple[ZoneSettings, ...] = ()
    """A zone without an entry uses no cluster."""
    teams: tuple[TeamSettings, ...] = ()
    """A team without an entry has its own space of secrets, and whatever no other team uses."""
    token_exchange: tuple[Text, ...] = ()
    """Base paths and Route names where a caller's `X-Token-Exchange` may replace the backend's `Authorization`."""
    caller_token: tuple[Text, ...] = ()
    """Base paths and Route names whose backends get `X-Spacegate-Token`, with which they can act as the caller."""
    include: tuple[Text, ...] = ()
    """Other folders of the project whose manifests belong to this environment too, such as `../common`."""
    values: dict[str, str] = Field(default_factory=dict)
    """What `${NAME}` stands for in the manifests."""

    @property
    def has_jumper(self) -> bool:
        return self.runtime == "jumper"

    def allows(self, host: str) -> bool:
        host = host.lower().removesuffix(".")
        if (address := ip_of(host)) and any(address in ip_network(one) for one in self.allowed_hosts if "/" in one):
            return True
        return any(host.endswith(one[1:]) if one[0] == "*" else host == one for one in self.allowed_hosts)

    def rules(self) -> Faults:
        yield from repeated("gateways[{}].name", (gateway.name for gateway in self.gateways))
        named: dict[str, Sequence[ZoneSettings | TeamSettings]] = {"zones": self.zones, "teams": self.teams}
        for key, entries in named.items():
            yield from repeated(key + "[{}].name", (entry.name for entry in entries))
            names = [name for entry in entries for name in (entry.name, *entry.formerly)]
            for index, entry in enumerate(entries):
                if taken := next((name for name in entry.formerly if names.count(name) > 1), None):
                    yield f"{key}[{index}].formerly", f"{taken!r} is listed twice", "remove one"


class Settings(Manifest):
    """What the Control Plane has no field for. A folder has at most one."""

    api_version = GROUP
    spec: SettingsSpec = SettingsSpec.model_construct()

    def _place(self, location: Location, secret: Secret) -> Secret:
        gateway = self.spec.gateways[int(location[1])]
        return Secret(secret.written, f"gateways/{gateway.name}/static/{location[-1]}")


class ZoneReferenceSpec(Model):
    stack: Annotated[
        str, matching(r"[A-Za-z0-9_][\w.-]*(/[\w.-]+){0,2}", "a stack name, alone or after organization/project/")
    ]
    """The Pulumi stack that deploys the zone, such as `organization/project/prod.west`."""


class ZoneReference(Manifest):
    """A peer whose manifests live in another repository. Its name is the zone's."""

    api_version = GROUP
    spec: ZoneReferenceSpec


class SubscriptionRef(ObjectRef):
    """A reference to a subscription."""

    kind: Literal["EventSubscription", "ApiSubscription"]
    """Its kind."""


def _subscription_kind(spec: Any) -> str:
    api = spec.keys() & {"apiBasePath", "api_base_path"} if isinstance(spec, dict) else False
    return "ApiSubscription" if api or isinstance(spec, ApiSubscriptionSpec) else "EventSubscription"


class Decision(Model):
    """What one person decided."""

    action: Literal["Allow", "Deny", "Suspend", "Resume"]
    """The decision."""
    name: Text
    """Who made it."""
    email: Email
    """`FourEyes` needs two different ones."""
    comment: str = ""
    """Why."""
    timestamp: Annotated[datetime, AfterValidator(lambda time: time if time.tzinfo else time.replace(tzinfo=UTC))]
    """When. Without an offset, in UTC."""
    client_id: Text | None = None
    """The requestor's client ID at the time. Left out, the decision holds whichever team owns the application."""
    spares: tuple[Text, ...] | None = None
    """For `Suspend` and `Deny`: the team's other client IDs that still need no decision. Left out, all do, for as
    long as the requestor exists."""
    spec: Annotated[
        Annotated[EventSubscriptionSpec, Tag("EventSubscription")]
        | Annotated[ApiSubscriptionSpec, Tag("ApiSubscription")],
        Discriminator(_subscription_kind),
    ]
    """The subscription's spec that was decided on, with secrets as references."""


class ApprovalSpec(Checked):
    subscription: SubscriptionRef
    """The subscription."""
    decisions: Annotated[tuple[Decision, ...], Field(min_length=1)]
    """Oldest first."""

    def rules(self) -> Faults:
        kind = self.subscription.kind
        for index, decision in enumerate(self.decisions):
            if _subscription_kind(decision.spec) != kind:
                yield f"decisions[{index}].spec", f"is not the spec of an {kind}", "let zonemesh approve write it"


class Approval(Manifest):
    """The provider's decisions on one subscription. `zonemesh approve` writes it."""

    api_version = GROUP
    spec: ApprovalSpec
