"""Between the Admin API's bodies and the properties of `pulumi_kong`, both ways. Free of Pulumi.

In a body, a parent (`service`, `consumer`, ...) is a plain string: an ID, or a name.
"""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple
from urllib.parse import unquote

from zonemesh.providers.resource import UNKNOWN, Values

PROVIDER = "pulumi:providers:kong"
TYPES = {  # Parents come first, and routes last.
    "consumers": "kong:index/consumer:Consumer",
    "upstreams": "kong:index/upstream:Upstream",
    "targets": "kong:index/target:Target",
    "services": "kong:index/service:Service",
    "plugins": "kong:index/plugin:Plugin",
    "acls": "kong:index/consumerAcl:ConsumerAcl",
    "routes": "kong:index/route:Route",
}
KINDS = {token: kind for kind, token in TYPES.items()}
PARENTS = ("service", "route", "consumer", "upstream")
NATURAL_KEY = {
    "consumers": ("username",),
    "upstreams": ("name",),
    "targets": ("upstream", "target"),
    "services": ("name",),
    "plugins": ("service", "route", "consumer", "name"),
    "acls": ("consumer", "group"),
    "routes": ("name",),
}
CREDENTIAL_FREE = ("acl", "ip-restriction", "jwt-keycloak")
"""Plugins whose config cannot hold a secret, whoever wrote it."""

_QUIET = {"http_failures": 0, "tcp_failures": 0, "timeouts": 0}
_HEALTHCHECKS = {
    "threshold": 0,
    "active": {
        "type": "http",
        "concurrency": 10,
        "timeout": 1,
        "http_path": "/",
        "https_verify_certificate": True,
        "healthy": {"http_statuses": [200, 302], "interval": 0, "successes": 0},
        "unhealthy": {"http_statuses": [404, 429, *range(500, 506)], "interval": 0, **_QUIET},
    },
    "passive": {
        "type": "http",
        "healthy": {"http_statuses": [*range(200, 209), 226, *range(300, 309)], "successes": 0},
        "unhealthy": {"http_statuses": [429, 500, 503], **_QUIET},
    },
}


def _unset(names: str) -> dict[str, Any]:
    return dict.fromkeys(names.split())


# Each field with what a PUT without it leaves in Kong. First those that `pulumi_kong` can set, then the others.
_SETTABLE = {
    "consumers": _unset("username custom_id tags"),
    "upstreams": _unset("name tags host_header hash_on_header hash_on_cookie hash_fallback_header healthchecks")
    | {"slots": 10000, "hash_on": "none", "hash_fallback": "none", "hash_on_cookie_path": "/"},
    "targets": _unset("upstream target weight tags"),
    "services": _unset("name protocol host port path tags tls_verify tls_verify_depth")
    | {"retries": 5, "connect_timeout": 60000, "read_timeout": 60000, "write_timeout": 60000},
    "plugins": _unset("name service route consumer config tags") | {"enabled": True},
    "acls": _unset("consumer group tags"),
    "routes": _unset("name service protocols hosts paths methods headers snis preserve_host tags")
    | {"strip_path": True, "path_handling": "v0", "regex_priority": 0, "https_redirect_status_code": 426}
    | {"request_buffering": True, "response_buffering": True},
}
_FIXED = {
    "upstreams": _unset("client_certificate hash_on_query_arg hash_on_uri_capture")
    | _unset("hash_fallback_query_arg hash_fallback_uri_capture")
    | {"algorithm": "round-robin", "use_srv_name": False},
    "services": _unset("client_certificate ca_certificates") | {"enabled": True},
    "plugins": _unset("instance_name") | {"protocols": ["http"]},
    "routes": _unset("sources destinations"),
}
_DEFAULTS = {kind: fields | _FIXED.get(kind, {}) for kind, fields in _SETTABLE.items()}
_EMPTY: tuple[Any, ...] = (None, [], {})


def _camel(name: str) -> str:
    return re.sub(r"_(.)", lambda match: match[1].upper(), name)


@cache
def snake(name: str) -> str:
    return re.sub(r"[A-Z]", lambda match: f"_{match[0].lower()}", name)


PROPERTY = {field: _camel(field) for fields in _SETTABLE.values() for field in fields}
PROPERTY |= {parent: f"{parent}Id" for parent in PARENTS} | {"config": "configJson"}


RANK = {kind: rank for rank, kind in enumerate(TYPES)}
"""Parents before their children."""


class Difference(NamedTuple):
    path: str
    wanted: Any
    live: Any


def name_for(gateway: str, key: str) -> str:
    """An entity's Pulumi name. A URN has no way to hold `::`."""
    return f"{gateway}/{key}".replace("%", "%25").replace(":", "%3A")


def place_of(name: str) -> tuple[str, str]:
    """The gateway and the key."""
    gateway, _, key = unquote(name).partition("/")
    return gateway, key


def id_for(kind: str, entity: Values) -> str:
    """Pulumi's ID of an entity, spelled as by the official plugin."""
    if kind == "acls":
        return f"{entity['id']}|{entity['consumer']}"
    return f"{entity['upstream']}/{entity['id']}" if kind == "targets" else str(entity["id"])


def uuid_in(id: str) -> str:
    return id.partition("|")[0].rpartition("/")[2]


def is_guard(kind: str, body: Values) -> bool:
    """A plugin that stands between all callers and a service. One that is bound to a consumer only limits it."""
    return kind == "plugins" and bool(body.get("service")) and not body.get("consumer")


def properties_of(kind: str, body: Values) -> dict[str, Any]:
    """Without Kong's defaults. What no property can express goes under `unmanaged`, where it shows as a change."""
    props = {
        PROPERTY[field]: value
        for field, default in _SETTABLE[kind].items()
        if (value := body.get(field, default)) != default and value not in _EMPTY
    }
    fixed = _FIXED.get(kind, {})
    unmanaged = {field: body[field] for field in fixed if body.get(field, fixed[field]) != fixed[field]}
    if "configJson" in props:
        props["configJson"] = json.dumps(props["configJson"], sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    if "headers" in props:
        props["headers"] = [{"name": name, "values": values} for name, values in sorted(props["headers"].items())]
    if "healthchecks" in props:
        checks = props["healthchecks"] = _renamed(_merged(_HEALTHCHECKS, props["healthchecks"]), _camel)
        if threshold := checks.pop("threshold"):
            unmanaged["threshold"] = threshold
    return {**props, "unmanaged": unmanaged} if unmanaged else props


def body_of(kind: str, props: Values) -> dict[str, Any]:
    """With every field. A config that is unknown or hidden stays as it is."""
    body = {field: props.get(PROPERTY[field], default) for field, default in _SETTABLE[kind].items()}
    if isinstance(config := body.get("config"), str) and config != UNKNOWN and config.startswith("{"):
        body["config"] = json.loads(config)
    if isinstance(body.get("headers"), list):
        body["headers"] = {header["name"]: header["values"] for header in body["headers"]} or None
    body |= _FIXED.get(kind, {}) | dict(props.get("unmanaged") or {})
    if kind == "upstreams":
        checks = _renamed(body["healthchecks"] or {}, snake) | {"threshold": body.pop("threshold", 0)}
        body["healthchecks"] = _merged(_HEALTHCHECKS, checks)
    return body


def differences(kind: str, wanted: Values, live: Values) -> list[Difference]:
    """Order in a list means nothing to Kong, and neither does the way in which a field is empty."""
    found: list[Difference] = []
    for field, default in _DEFAULTS[kind].items():
        ours, theirs = wanted.get(field, default), live.get(field, default)
        if ours == theirs or (kind == "plugins" and field == "protocols" and "http" in ours and "http" in theirs):
            continue  # Kong picks plugins by subsystem, so `http` stands for all of its protocols.
        if field == "healthchecks":
            ours, theirs = _merged(_HEALTHCHECKS, ours or {}), _merged(_HEALTHCHECKS, theirs or {})
        found += compared(field, ours, theirs)
    return found


def compared(path: str, wanted: Any, live: Any) -> Iterator[Difference]:
    if wanted == live or (wanted in _EMPTY and live in _EMPTY):
        return
    if isinstance(wanted, dict) and isinstance(live, dict):
        for key in sorted(wanted.keys() | live.keys()):
            if key in wanted or live[key]:  # A newer plugin has more keys, switched off.
                yield from compared(f"{path}.{key}", wanted.get(key), live.get(key))
    elif not (isinstance(wanted, list) and isinstance(live, list) and sorted(wanted, key=str) == sorted(live, key=str)):
        yield Difference(path, wanted, live)


def _merged(defaults: Values, given: Values) -> dict[str, Any]:
    nested = {k: _merged(v, given.get(k) or {}) for k, v in defaults.items() if isinstance(v, dict)}
    return {**defaults, **{key: value for key, value in given.items() if value is not None}, **nested}


def _renamed(value: Values, rename: Callable[[str], str]) -> dict[str, Any]:
    return {rename(key): _renamed(item, rename) if isinstance(item, Mapping) else item for key, item in value.items()}
