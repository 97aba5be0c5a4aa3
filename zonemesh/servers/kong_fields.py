"""The fields of Kong's entities: which tell one from another, what Kong fills in, and how two differ.

In a body, a parent (`service`, `consumer`, ...) is a plain string: an ID, or a name.
"""

from collections.abc import Mapping
from typing import Any

from zonemesh.servers.reconcile import Difference, compared

type Body = Mapping[str, Any]

PARENTS = ("service", "route", "consumer", "upstream")
NATURAL_KEY = {
    "consumers": ("username",),
    "upstreams": ("name",),
    "targets": ("upstream", "target"),
    "services": ("name",),
    "plugins": ("service", "route", "consumer", "name"),
    "acls": ("consumer", "group"),
    "jwts": ("consumer", "key"),
    "routes": ("name",),
}
CREDENTIAL_FREE = ("acl", "ip-restriction", "jwt", "jwt-keycloak")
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


# Each field with what a PUT without it leaves in Kong.
_DEFAULTS = {
    "consumers": _unset("username custom_id tags"),
    "upstreams": _unset("name tags host_header hash_on_header hash_on_cookie hash_fallback_header healthchecks")
    | _unset("client_certificate hash_on_query_arg hash_on_uri_capture")
    | _unset("hash_fallback_query_arg hash_fallback_uri_capture")
    | {"slots": 10000, "hash_on": "none", "hash_fallback": "none", "hash_on_cookie_path": "/"}
    | {"algorithm": "round-robin", "use_srv_name": False},
    "targets": _unset("upstream target weight tags"),
    "services": _unset("name protocol host port path tags tls_verify tls_verify_depth")
    | _unset("client_certificate ca_certificates")
    | {"enabled": True, "retries": 5, "connect_timeout": 60000, "read_timeout": 60000, "write_timeout": 60000},
    "plugins": _unset("name service route consumer config tags instance_name")
    | {"enabled": True, "protocols": ["http"]},
    "acls": _unset("consumer group tags"),
    "jwts": _unset("consumer key algorithm rsa_public_key tags"),
    "routes": _unset("name service protocols hosts paths methods headers snis preserve_host tags sources destinations")
    | {"strip_path": True, "path_handling": "v0", "regex_priority": 0, "https_redirect_status_code": 426}
    | {"request_buffering": True, "response_buffering": True},
}


def key_of(kind: str, body: Body) -> tuple[str | None, ...]:
    return (kind, *(body.get(field) for field in NATURAL_KEY[kind]))


def is_barrier(kind: str, body: Body) -> bool:
    """A plugin that stands between all callers and a service. One that is bound to a consumer only limits it."""
    return kind == "plugins" and bool(body.get("service")) and not body.get("consumer")


def differences(kind: str, wanted: Body, live: Body) -> list[Difference]:
    found: list[Difference] = []
    for field, default in _DEFAULTS[kind].items():
        ours, theirs = wanted.get(field, default), live.get(field, default)
        if ours == theirs or (kind == "plugins" and field == "protocols" and "http" in ours and "http" in theirs):
            continue  # Kong picks plugins by subsystem, so `http` stands for all of its protocols.
        if field == "healthchecks":
            ours, theirs = _merged(_HEALTHCHECKS, ours or {}), _merged(_HEALTHCHECKS, theirs or {})
        if field == "config" and live.get("name") == "rate-limiting":  # It repeats `redis` under older names.
            theirs = {key: value for key, value in theirs.items() if key in ours or not key.startswith("redis_")}
        found += compared(field, ours, theirs)
    return found


def described(kind: str, body: Body, found: list[Difference]) -> tuple[str, ...]:
    """A line for each field, with values only where they cannot be secrets."""
    if kind == "jwts":
        return tuple(f"{one.path} is not that of the caller's realm" for one in found)
    hidden = kind == "plugins" and body["name"] not in CREDENTIAL_FREE
    return tuple(f"{one.path} differs" if hidden and one.path.startswith("config") else str(one) for one in found)


def _merged(defaults: Body, given: Body) -> dict[str, Any]:
    nested = {k: _merged(v, given.get(k) or {}) for k, v in defaults.items() if isinstance(v, dict)}
    return {**defaults, **{key: value for key, value in given.items() if value is not None}, **nested}
