"""What teams write for the Control Plane, Rover and EventSpecification, as the kinds that zonemesh deploys."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from typing import Any

from pydantic import TypeAdapter

from zonemesh.errors import Problem
from zonemesh.manifests.base import APPLICATION_LABEL
from zonemesh.manifests.reader import json_object
from zonemesh.manifests.scalars import OBJECT_NAME, OBJECT_NAME_IN_WORDS, JsonObject
from zonemesh.manifests.shapes import Shape, Table, To, Unused, below, same
from zonemesh.manifests.source import Source
from zonemesh.manifests.spelling import suggest

WRITTEN, EXPORTED = "tcp.ei.telekom.de/v1", "rover.cp.ei.telekom.de/v1"
type Document = dict[str, Any]
type Expanded = Iterator[tuple[Document, Source] | Problem]


@cache
def slug(text: str) -> str:
    """A base path, an event type or a team as part of an object's name."""
    return re.sub("[^a-z0-9]+", "-", text.lower()).strip("-")


def _each(change: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda items: [change(item) for item in items] if isinstance(items, list) else items


def team_name(entry: Any) -> Any:
    """`{team: a--b}` as written, `{group: a, team: b}` as exported, or the name alone."""
    if isinstance(entry, dict) and entry.keys() - {"group"} == {"team"} and all(map(_is_text, entry.values())):
        return "--".join(entry[key] for key in ("group", "team") if key in entry)
    return entry


def _is_text(value: Any) -> bool:
    return isinstance(value, str)


def _word(**spellings: str) -> Callable[[Any], Any]:
    return lambda word: spellings.get(slug(word).replace("-", ""), word) if _is_text(word) else word


_IDS = {"psiid": "psi", "icto": "icto"}
_BOTH_METHODS = Unused("a client may send its secret in either way")
_PERMISSIONS = Unused("zonemesh does not deploy permissions, so nothing enforces these")
_APPLICATION: Table = {
    "zone": "zone.name",
    "exposures": None,
    "subscriptions": None,
    "clientSecret": "secret",
    "publicKey": "publicKey",
    "ipRestrictions.allow": "security.ipRestrictions.allow",
    "ipRestrictions.deny": "security.ipRestrictions.deny",
    "externalIds": "externalIds",
}
_OFFER: Table = {
    **same("visibility", "deprecated"),
    "approval": "approval.strategy",
    "trustedTeams": To("approval.trustedTeams", _each(team_name)),
}
_EXPORTED_OFFER: Table = {
    **same("visibility", "deprecated", "approval.strategy"),
    "approval.trustedTeams": To("approval.trustedTeams", _each(team_name)),
}
_API: Table = {"name": None, "type": None, "basePath": "apiBasePath"}
_EVENT: Table = {"name": None, "type": None, "eventType": "eventType"}
_ZONES = To("traffic.failover.zones", _each(lambda name: {"name": name}))
_OPTIONS = "faultTolerant", "hideClientHeaders"
_LIMITS = below("", "limits.", same("second", "minute", "hour"))
_CONSUMER_LIMITS = _LIMITS | dict.fromkeys(_OPTIONS, Unused("only the provider's limit has this option"))
_EACH = "traffic.rateLimit.subscriberRateLimit."
_TRIGGER: Table = {
    "responseFilter": "responseFilter.paths",
    "responseFilterMode": "responseFilter.mode",
    "selectionFilter": "selectionFilter.attributes",
    "advancedSelectionFilter": "selectionFilter.expression",
}
_CLIENT = below("", "client.", same("clientId", "clientSecret", "clientKey", "refreshToken"))
_BASIC = below("", "basic.", same("username", "password"))
_REQUEST = _word(header="client_secret_basic", basic="client_secret_basic", body="client_secret_post")
_PROVIDERS = {
    "scopes": "scopes",
    "claims": "claims",
    **below("", "externalIDP.", {**same("tokenEndpoint", "grantType"), **_CLIENT}),
    "tokenRequest": To("externalIDP.tokenRequest", _REQUEST),
}
_CONSUMERS: Table = {
    "scopes": "scopes",
    **_CLIENT,
    **_BASIC,
    **dict.fromkeys(("tokenEndpoint", "grantType", "tokenRequest"), Unused("the provider's exposure decides this")),
}


def _security(table: Table) -> Table:
    """Its fields stand beside `type`, or below a key that names the type."""
    places = "security.", "security.oauth2.", "security.basicAuth."
    return {"security.type": None} | {k: v for at in places for k, v in below(at, "security.m2m.", table).items()}


_API_EXPOSURE: Table = {
    **_API,
    "upstream": "upstreams[0].url",
    **_OFFER,
    "loadBalancing.servers[].upstream": "upstreams[].url",
    "loadBalancing.servers[].weight": "upstreams[].weight",
    "loadBalancing.health": Unused("gateways do not probe backends"),
    "failover.zones": _ZONES,
    "circuitBreaker.enabled": "traffic.circuitBreaker.enabled",
    "removeHeaders": "transformation.request.headers.remove",
    **below("rateLimit.provider.", "traffic.rateLimit.provider.", _LIMITS | below("", "options.", same(*_OPTIONS))),
    **below("rateLimit.consumerDefault.", f"{_EACH}default.", _CONSUMER_LIMITS),
    **below("rateLimit.consumers[].", f"{_EACH}overrides[].", {"id": "subscriber", **_CONSUMER_LIMITS}),
}
_WITH_TOKEN_ENDPOINT = Shape(
    "ApiExposure", {**_API_EXPOSURE, **_security({**_PROVIDERS, **below("", "externalIDP.", _BASIC)})}
)
_DELIVERY = (
    *("callback", "eventRetentionTime", "circuitBreakerOptOut", "retryableStatusCodes", "redeliveriesPerSecond"),
    "enforceGetHttpRequestMethodForHealthCheck",
)

APPLICATIONS = {
    WRITTEN: Shape(
        "Application",
        {
            **_APPLICATION,
            "failoverEnabled": "failover.enabled",
            "icto": None,
            "psiid": None,
            "authentication": _BOTH_METHODS,
            "authorization": _PERMISSIONS,
        },
    ),
    EXPORTED: Shape("Application", {**_APPLICATION, "authentication": _BOTH_METHODS, "permissions": _PERMISSIONS}),
}
_TABLES: dict[tuple[str, str, str], Table] = {
    (WRITTEN, "exposures", "api"): {**_API_EXPOSURE, **_security({**_PROVIDERS, **_BASIC})},
    (WRITTEN, "exposures", "event"): {
        **_EVENT,
        **_OFFER,
        **same("additionalPublisherIds", "scopes[].name"),
        **below("scopes[].trigger.", "scopes[].trigger.", _TRIGGER),
        "eventCategory": Unused("the EventSpecification has the category"),
    },
    (WRITTEN, "subscriptions", "api"): {
        **_API,
        "failover.enabled": "traffic.failover.enabled",
        "failover.zones": Unused("failover.enabled lets a subscriber call through every failover zone"),
        **_security(_CONSUMERS),
    },
    (WRITTEN, "subscriptions", "event"): {
        **_EVENT,
        "scopes": "scopes",
        "deliveryType": To(
            "delivery.type", _word(callback="Callback", sse="ServerSentEvent", serversentevent="ServerSentEvent")
        ),
        "payloadType": To("delivery.payload", _word(data="Data", dataref="DataRef")),
        **below("", "delivery.", same(*_DELIVERY)),
        **below("trigger.", "trigger.", _TRIGGER),
    },
    (EXPORTED, "exposures", "api"): {
        "basePath": "apiBasePath",
        **_EXPORTED_OFFER,
        **same("upstreams", "security", "transformation", "traffic.circuitBreaker", "traffic.rateLimit.provider"),
        "traffic.failover.zones": _ZONES,
        "traffic.loadBalancing": Unused("gateways balance by weight alone"),
        "traffic.rateLimit.consumers.default": f"{_EACH}default",
        "traffic.rateLimit.consumers.overrides[].consumer": f"{_EACH}overrides[].subscriber",
        "traffic.rateLimit.consumers.overrides[].limits": f"{_EACH}overrides[].limits",
    },
    (EXPORTED, "exposures", "event"): {**_EXPORTED_OFFER, **same("eventType", "scopes", "additionalPublisherIds")},
    (EXPORTED, "subscriptions", "api"): {
        "basePath": "apiBasePath",
        **same("organization", "security", "traffic.failover.enabled"),
        "transformation": Unused("only an exposure changes headers"),
    },
    (EXPORTED, "subscriptions", "event"): same("eventType", "delivery", "scopes", "trigger"),
}
ENTRIES = {key: Shape(key[2].title() + key[1][:-1].title(), table) for key, table in _TABLES.items()}
"""By `apiVersion`, the Rover's list, and the type of the entry."""


def rover(document: Document, source: Source) -> Expanded:
    """Its Application, exposures and subscriptions. They are named as the Control Plane names them."""
    version, written, metadata = document["apiVersion"], document.get("spec") or {}, document.get("metadata")
    shape = APPLICATIONS[version]
    spec, problems = shape.read(written, source, "spec")
    yield from problems
    if not isinstance(written, dict):
        return
    if not isinstance(metadata, dict) or not _is_text(metadata.get("name")):
        yield source.error("metadata.name", "is required; add the application's name")
        return
    if not re.fullmatch(OBJECT_NAME, metadata["name"]):  # or each entry would be blamed for the name that it gets
        yield source.error("metadata.name", f"must be {OBJECT_NAME_IN_WORDS}")
        return
    spec["team"] = source.team or str(metadata.get("namespace") or "").partition("--")[2]
    if not spec["team"]:
        yield source.error("kind", "the folder of a Rover names its team; move this file into teams/<team>/")
        return
    calls = "secret" in spec or "publicKey" in spec
    everywhere = _is_on(spec)
    for section in ("exposures", "subscriptions"):
        if not isinstance(entries := written.get(section) or [], list):
            yield source.error(f"spec.{section}", "must be a list, with '- ' before each entry")
            continue
        for index, entry in enumerate(entries):
            for found in _entry(version, section, entry, source, f"spec.{section}[{index}]", metadata):
                if not isinstance(found, Problem):
                    kind, part = found[0]["kind"], found[0]["spec"]
                    part["zone"], calls = spec.get("zone"), calls or kind != "ApiExposure"
                    if kind == "ApiSubscription" and everywhere:
                        part.setdefault("traffic", {"failover": {"enabled": True}})
                    elif kind == "ApiSubscription" and _is_on(part.get("traffic", {})):
                        spec["failover"] = {"enabled": True}
                yield found
    scalars = [{"scheme": scheme, "id": written[key]} for key, scheme in _IDS.items() if written.get(key)]
    if scalars and isinstance(listed := spec.get("externalIds", []), list):
        spec["externalIds"] = [*listed, *scalars]
    if not calls and spec.pop("security", None):
        yield source.warning("spec.ipRestrictions", "has no effect until the application subscribes to something")
    spec["needsClient"] = spec["needsConsumer"] = calls
    yield document | {"kind": "Application", "spec": spec}, shape.source(source, "spec")


def _is_on(spec: Document) -> bool:
    enabled = spec.get("failover", {}).get("enabled")
    return _is_text(enabled) and enabled.lower() in ("true", "yes", "on", "t", "y", "1")


def _entry(version: str, section: str, entry: Any, source: Source, at: str, owner: Document) -> Expanded:
    if not isinstance(entry, dict) or (version == EXPORTED and len(entry) != 1):
        holds = "exactly one of the keys api and event" if version == EXPORTED else "a basePath or an eventType"
        yield source.error(at, f"must be a mapping with {holds}")
        return
    if version == EXPORTED:
        ((type, entry),) = entry.items()
        at = where = f"{at}.{slug(type)[:64]}"
    else:
        type, where = str(entry.get("type") or ("event" if "eventType" in entry else "api")).lower(), f"{at}.type"
    if type in ("ai", "agentic"):
        yield source.warning(where, f"has no effect: zonemesh does not deploy agentic {section}; remove it")
        return
    if not (shape := ENTRIES.get((version, section, type))):
        yield source.error(where, f"there is no such type; {suggest(type, ('api', 'event'))}")
        return
    spec, problems = shape.read(entry, source, at)
    if version == WRITTEN and shape.kind == "ApiExposure" and "externalIDP" in spec.get("security", {}).get("m2m", {}):
        shape = _WITH_TOKEN_ENDPOINT  # a user name is then meant for that endpoint
        spec, problems = shape.read(entry, source, at)
        provider = spec["security"]["m2m"]["externalIDP"]
        provider.setdefault("tokenRequest", "client_secret_basic")
        provider.setdefault("grantType", "password" if "basic" in provider else "client_credentials")
    yield from problems
    if not isinstance(entry, dict):
        return
    reference = {"name": owner["name"], "namespace": owner.get("namespace")}
    name = f"{owner['name']}--{slug(str(spec.get('apiBasePath') or spec.get('eventType')))}"
    if "organization" in spec:
        name = f"{slug(str(spec['organization']))}--{name}"
    metadata = reference | {"name": entry.get("name") or name[:253].rstrip("-")}
    match shape.kind:
        case "ApiExposure":
            metadata["labels"] = {APPLICATION_LABEL: owner["name"]}
        case "ApiSubscription":
            spec["requestor"] = {"application": reference}
        case "EventExposure":
            spec = {"approval": {}, "provider": reference} | spec
            for scope in spec.get("scopes", ()) if version == WRITTEN else ():
                scope.setdefault("trigger", {})
        case _:
            spec = {"delivery": {}, "requestor": reference} | spec
    yield {"kind": shape.kind, "metadata": metadata, "spec": spec}, shape.source(source, at)


def event_specification(document: Document, source: Source) -> Expanded:
    """Its EventType. The schema is written in place, as JSON or YAML, or it is a file's name or `$ref`."""
    if isinstance(spec := document.get("spec"), dict):
        spec = dict(spec)
        try:
            text = schema = spec.pop("specification", None)
            if _is_text(schema) and schema.lstrip().startswith("{"):
                schema = json_object(schema)
            elif isinstance(schema, dict):
                text = json.dumps(TypeAdapter(JsonObject).validate_python(schema), separators=(",", ":"))
            if isinstance(schema, dict) and str(schema.get("$ref")).startswith("file://"):
                spec["specification"] = schema["$ref"].removeprefix("file://")
            elif isinstance(schema, dict):
                source = replace(source, schema=text)
            elif document["apiVersion"] == EXPORTED and _is_text(schema) and not schema.endswith(".json"):
                message = "has no effect: it names a file in the Control Plane; put the schema here, or in a .json file"
                yield source.warning("spec.specification", message)
            else:
                spec["specification"] = schema
        except ValueError:
            yield source.error("spec.specification", "is not valid JSON; correct it")
        if _is_text(spec.get("category")):
            spec["category"] = spec["category"].lower()
    yield document | {"kind": "EventType", "spec": spec}, source
