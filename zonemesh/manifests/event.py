"""The event domain: EventConfig, EventType, EventExposure and EventSubscription."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from zonemesh.manifests.base import Checked, Faults, Manifest, Model, ObjectRef, exactly_one, repeated
from zonemesh.manifests.scalars import (
    BaseUrl,
    CallbackUrl,
    ClientId,
    Count,
    Deprecated,
    Identifier,
    JsonObject,
    Name,
    Team,
    Text,
    Url,
    Verbatim,
    matching,
)
from zonemesh.manifests.secret import Secret
from zonemesh.manifests.source import Location

GROUP = "event.cp.ei.telekom.de/v1"
_COMPARISONS = ("eq", "ne", "gt", "ge", "lt", "le", "in", "nin", "ct", "nct", "rx")

TypeName = Annotated[
    str, matching("[a-z0-9]+([.-][a-z0-9]+)*", "lower-case letters and digits with single '.' or '-' between", 253)
]
Visibility = Literal["World", "Enterprise", "Zone"]
Retention = Literal[
    "7d", "5d", "3d", "1d", "1h", "TTL_7_DAYS", "TTL_5_DAYS", "TTL_3_DAYS", "TTL_1_DAY", "TTL_1_HOUR", "DEFAULT"
]


def _unless_blank(reference: Any) -> Any:
    """The operators export a reference that is not set with an empty name and namespace."""
    return None if isinstance(reference, dict) and not any(reference.values()) else reference


class EventClient(Model):
    """The Keycloak client with which Horizon is configured."""

    client_id: Identifier = "horizon-quasar"
    """Its ID."""
    client_secret: Secret = Secret()
    """Left out, one is generated and kept."""
    realm: Annotated[ObjectRef | None, BeforeValidator(_unless_blank)] = None
    """Left out, `rover`. A realm that is not the zone's own must exist, and is never changed."""


class MeshClient(EventClient):
    """The Keycloak client with which Horizon delivers callbacks."""

    client_id: Identifier = "eventstore"
    """Its ID, and the name of its consumer."""
    realm: Annotated[ObjectRef | None, BeforeValidator(_unless_blank)] = None
    """Left out, the default realm. A realm that is not the zone's own must exist, and is never changed."""


class EventAdmin(Model):
    """Horizon's configuration API."""

    url: BaseUrl
    """Its base. `http` only on loopback and on the hosts that Settings allow."""
    client: EventClient = EventClient.model_construct()
    """Left out, `horizon-quasar` in realm `rover`."""


class Local(Model):
    """The Horizon that a zone runs itself."""

    admin: EventAdmin
    """Where subscriptions are registered."""
    publish_event_url: Url
    """The upstream of the publish route."""
    server_send_event_url: Url
    """The upstream of the SSE routes."""
    voyager_api_url: Url | None = None
    """The upstream of the Voyager route. Left out, there is no redelivery."""


class Proxy(Model):
    """The use of another zone's Horizon."""

    target_zone: ObjectRef
    """Another Zone, whose EventConfig is `local`."""


class MeshConfig(Checked):
    """The zones that this zone's events may reach."""

    full_mesh: bool = True
    """Every zone."""
    zone_names: tuple[Name, ...] = ()
    """Only these. Needs `fullMesh: false`."""
    client: MeshClient = MeshClient.model_construct()
    """Left out, `eventstore` in the default realm."""

    def rules(self) -> Faults:
        yield from repeated("zoneNames[{}]", self.zone_names)
        if self.full_mesh and self.zone_names:
            yield "zoneNames", "restricts nothing in a full mesh", "set fullMesh: false, or remove the list"


class EventConfigSpec(Checked):
    zone: ObjectRef
    """The Zone. It needs a preset of type `Event`."""
    local: Local | None = None
    """Exactly one of `local` and `proxy` is set."""
    proxy: Proxy | None = None
    """Exactly one of `local` and `proxy` is set."""
    mesh: MeshConfig = MeshConfig.model_construct()
    """Left out, a full mesh."""
    overwrite_environment_name: Verbatim | None = None
    """The environment that Horizon is told for this zone's exposures. Left out, the Environment's name.

    It must be the realm that Horizon reads from a publisher's token, and the one in `publishEventUrl`.
    """

    def rules(self) -> Faults:
        yield from exactly_one(local=self.local, proxy=self.proxy)
        if self.proxy and self.proxy.target_zone.name == self.zone.name:
            yield "proxy.targetZone.name", "a zone cannot be its own target", "name a zone that runs Horizon"


class EventConfig(Manifest):
    """Switches events on for one zone."""

    api_version = GROUP
    spec: EventConfigSpec

    def _place(self, location: Location, secret: Secret) -> Secret:
        client = "mesh" if location[0] == "mesh" else "admin"
        return Secret(secret.written, f"zones/{self.spec.zone.name}/event/{client}/clientSecret", generated=True)


class EventTypeSpec(Checked):
    type: TypeName
    """Unique in the environment. Ends in `.v` and the major version."""
    version: Annotated[str, matching("[0-9].*", "a version that starts with a digit")]
    """Such as `1.10.0`."""
    category: Annotated[str, matching("[a-z]+", "lower-case letters")] = "other"
    """Only recorded."""
    description: str | None = None
    """Only recorded."""
    specification: Text | None = None
    """A JSON Schema file, relative to this manifest or to the environment's folder. Left out, no schema applies."""

    def rules(self) -> Faults:
        if not self.type.endswith(suffix := f".v{self.version.partition('.')[0]}"):
            yield "version", f"version {self.version!r} needs a type that ends in {suffix!r}", "change one of them"


class EventType(Manifest):
    """A type of event that may be exposed."""

    api_version = GROUP
    spec: EventTypeSpec


class ResponseFilter(Model):
    """Which fields of an event are delivered."""

    mode: Literal["Include", "Exclude"] = "Include"
    """Whether the paths are kept or cut."""
    paths: tuple[Text, ...] = ()
    """Dotted paths through the objects of the event's data, such as `customer.iban`. `Include` needs one."""


def _expression(node: Any, path: str) -> Faults:
    if not isinstance(node, dict) or len(node) != 1:
        yield path, "an expression has exactly one operator", "combine several under 'and' or 'or'"
        return
    ((operator, operand),) = node.items()
    if operator in ("and", "or"):
        if not isinstance(operand, list) or not operand:
            yield f"{path}.{operator}", "needs a list of expressions", "list at least one"
            return
        for index, part in enumerate(operand):
            yield from _expression(part, f"{path}.{operator}[{index}]")
    elif operator not in _COMPARISONS:
        yield path, f"{operator!r} is not an operator", f"use one of and, or, {', '.join(_COMPARISONS)}"
    elif not isinstance(operand, dict) or operand.keys() != {"field", "value"} or not isinstance(operand["field"], str):
        yield f"{path}.{operator}", "a comparison has a field and a value", "write {field: <path>, value: <value>}"


class SelectionFilter(Checked):
    """Which events are delivered."""

    attributes: dict[str, str] = Field(default_factory=dict)
    """Fields of the event's data, and the values that they must all have."""
    expression: JsonObject | None = None
    """Such as `{ge: {field: total, value: 100}}`, or a list of those under `and` or `or`. Wins over `attributes`."""

    def rules(self) -> Faults:
        if self.expression is not None:
            yield from _expression(self.expression, "expression")


class Trigger(Model):
    """A filter on events."""

    response_filter: ResponseFilter | None = None
    """Left out, every field is delivered."""
    selection_filter: SelectionFilter | None = None
    """Left out, every event is delivered."""

    def doubts(self, path: str) -> Faults:
        if (selection := self.selection_filter) and selection.expression and selection.attributes:
            yield f"{path}.selectionFilter.attributes", "has no effect beside an expression", "move it in there"


class Scopes(Model):
    """A part of the events that subscribers may ask for."""

    name: Text
    """Unique in the exposure."""
    trigger: Trigger
    """The filter, which may be `{}`."""


class ApprovalConfig(Model):
    """Who must agree to a subscription."""

    strategy: Literal["Auto", "Simple", "FourEyes"] = "Simple"
    """Nobody, one person, or two."""
    trusted_teams: Annotated[tuple[Team, ...], Field(max_length=10)] = ()
    """Teams that need no decision. The provider's own never does."""


class Provider(ObjectRef):
    """A reference to an Application."""

    kind: Literal["Application"] | None = None
    """May be left out."""
    api_version: str | None = None
    """Ignored."""


class EventExposureSpec(Checked):
    event_type: TypeName
    """The `type` of an EventType. A type has one exposure."""
    zone: ObjectRef
    """The provider's Zone."""
    provider: Provider
    """The Application that publishes."""
    visibility: Visibility = "Enterprise"
    """Who may subscribe: all zones, Enterprise zones, or this zone."""
    approval: ApprovalConfig
    """Who must agree. `{}` means one person."""
    scopes: tuple[Scopes, ...] = ()
    """A subscription that names none gets every event."""
    additional_publisher_ids: tuple[ClientId, ...] = ()
    """Other client IDs that may publish."""
    deprecated: Deprecated | None = None
    """The day on which it may end. Its subscribers are warned, and nothing is switched off."""

    def rules(self) -> Faults:
        return repeated("scopes[{}].name", (scope.name for scope in self.scopes))


class EventExposure(Manifest):
    """Says that an application publishes a type of event."""

    api_version = GROUP
    spec: EventExposureSpec

    def doubts(self) -> Faults:
        for index, scope in enumerate(self.spec.scopes):
            yield from scope.trigger.doubts(f"spec.scopes[{index}].trigger")


class Delivery(Checked):
    """How events reach a subscriber."""

    type: Literal["Callback", "ServerSentEvent"] = "Callback"
    """Horizon calls the subscriber, or the subscriber opens a stream."""
    callback: CallbackUrl | None = None
    """Required for `Callback`, and only for it. An in-cluster host must be allowed in Settings."""
    payload: Literal["Data", "DataRef"] = "Data"
    """Only recorded: Horizon delivers the event's data either way."""
    event_retention_time: Retention | None = None
    """How long undelivered events are kept. Left out, 7 days."""
    circuit_breaker_opt_out: bool = False
    """Keep calling a callback that fails."""
    enforce_get_http_request_method_for_health_check: bool = False
    """Probe the callback with GET, not HEAD."""
    redeliveries_per_second: Count | None = None
    """Left out, Horizon's default."""
    retryable_status_codes: tuple[Annotated[int, Field(ge=100, le=599)], ...] = ()
    """The callback's answers that are tried again. Left out, Horizon's default."""

    def rules(self) -> Faults:
        if self.type == "Callback" and not self.callback:
            yield "callback", "is required for delivery by Callback", "add it, or choose ServerSentEvent"
        if self.type == "ServerSentEvent" and self.callback:
            yield "callback", "is not allowed for delivery by ServerSentEvent", "remove it, or choose Callback"


class EventSubscriptionSpec(Checked):
    event_type: TypeName
    """The `type` of an EventType."""
    zone: ObjectRef
    """The subscriber's Zone."""
    requestor: Provider
    """The Application that subscribes."""
    delivery: Delivery
    """How it gets the events."""
    scopes: tuple[Text, ...] = ()
    """Names of the exposure's scopes. Left out, every event."""
    trigger: Trigger | None = None
    """Applied after the scopes. Left out, no filter of its own."""

    def rules(self) -> Faults:
        return repeated("scopes[{}]", self.scopes)


class EventSubscription(Manifest):
    """Asks for the events of one type."""

    api_version = GROUP
    spec: EventSubscriptionSpec

    def doubts(self) -> Faults:
        if self.spec.trigger:
            yield from self.spec.trigger.doubts("spec.trigger")
        if (delivery := self.spec.delivery).payload == "DataRef":
            message = "has no effect, since Horizon delivers the data in full"
            yield "spec.delivery.payload", message, "remove it, and keep only an ID with a responseFilter"
        if delivery.type == "ServerSentEvent":
            for key, used in (
                ("circuitBreakerOptOut", delivery.circuit_breaker_opt_out),
                (
                    "enforceGetHttpRequestMethodForHealthCheck",
                    delivery.enforce_get_http_request_method_for_health_check,
                ),
                ("retryableStatusCodes", delivery.retryable_status_codes),
            ):
                if used:
                    yield f"spec.delivery.{key}", "has an effect only on callbacks", "remove it"
