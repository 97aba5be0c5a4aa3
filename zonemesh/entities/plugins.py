"""Complete plugin configs: every key, with Kong's defaults written out and lists sorted.

So a config equals what Kong reads back, and a PATCH, which merges, leaves nothing of an earlier one.
"""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from sys import intern
from typing import Any

from zonemesh import manifests as m
from zonemesh.entities.values import Encoded, Entity
from zonemesh.stock_kong import CALLER_CLAIM
from zonemesh.terms import DENY_ALL
from zonemesh.topology import MESH_CONSUMER

Config = dict[str, Any]


# Entities share these and the cached configs, so nobody may change a body.
_NOTHING: list[str] = []
_HTTP = ["http"]
_UNTOUCHED = {"body": _NOTHING, "headers": _NOTHING, "querystring": _NOTHING}


def plugin(env: str, name: str, config: Config, origin: m.Manifest, *, service: str = "", consumer: str = "") -> Entity:
    """A plugin sits on the Service, not on the Route, so that it can exist before the Route does and outlast it."""
    tags = [f"consumer--{consumer}" if consumer else "consumer--none", *_tags(env, name)]
    if service:
        tags.append(f"route--{service}")
    body = {
        "name": name,
        "service": service or None,
        "consumer": consumer or None,
        "enabled": True,
        "protocols": _HTTP,
        "tags": tags,
        "config": config,
    }
    return Entity("plugins", f"{service}/{consumer}/{name}", body, origin)


@lru_cache
def _tags(env: str, name: str) -> tuple[str, str]:
    return f"env--{env}", f"plugin--{name}"


@lru_cache(maxsize=1024)
def jwt_keycloak(issuers: tuple[str, ...]) -> Config:
    return {
        "algorithm": "RS256",
        "allowed_iss": sorted(set(issuers)),
        "anonymous": None,
        "cafile": None,
        "claims_to_verify": ["exp"],
        "client_roles": None,
        "consumer_match": True,
        "consumer_match_claim": "azp",
        "consumer_match_claim_custom_id": True,
        "consumer_match_ignore_not_found": False,
        "cookie_names": _NOTHING,
        "header_names": ["authorization"],
        "iss_key_grace_period": 10,
        "maximum_expiration": 0,
        "realm_roles": None,
        "roles": None,
        "run_on_preflight": True,
        "scope": None,
        "uri_param_names": _NOTHING,  # with `?jwt=`, Kong would verify one token and Jumper trust another
        "well_known_template": "%s/.well-known/openid-configuration",
    }


JWT: Config = {
    "anonymous": None,
    "claims_to_verify": ["exp"],  # Left to itself, Kong passes an expired token.
    "cookie_names": _NOTHING,
    "header_names": ["authorization"],
    "key_claim_name": CALLER_CLAIM,
    "maximum_expiration": 0,
    "realm": None,
    "run_on_preflight": True,
    "secret_is_base64": False,
    "uri_param_names": _NOTHING,
}


def acl(consumers: Iterable[str]) -> Config:
    return {
        "allow": sorted(set(consumers)) or [DENY_ALL],
        "always_use_authenticated_groups": False,
        "deny": _NOTHING,
        "hide_groups_header": False,
    }


def ip_restriction(allow: Iterable[str], deny: Iterable[str]) -> Config:
    return {"allow": sorted(set(allow)), "deny": sorted(set(deny)), "message": None, "status": None}


def request_termination(status: int) -> Config:
    return {"body": None, "content_type": None, "echo": False, "message": None, "status_code": status, "trigger": None}


def rate_limiting(redis: m.Redis, limits: Mapping[str, m.Limits], options: m.Options | None) -> Config:
    return {
        "fault_tolerant": options.fault_tolerant if options else True,
        "hide_client_headers": options.hide_client_headers if options else False,
        "limits": {
            scope: {"hour": limit.hour or None, "minute": limit.minute or None, "second": limit.second or None}
            for scope, limit in limits.items()
        },
        "omit_consumer": MESH_CONSUMER,
        "policy": "redis",
        "redis_database": 0,
        "redis_host": redis.host,
        "redis_password": redis.password,
        "redis_port": redis.port,
        "redis_server_name": None,
        "redis_ssl": redis.enable_tls,
        "redis_ssl_verify": False,
        "redis_timeout": 2000,
        "redis_username": None,
        "sync_rate": -1,
    }


def stock_rate_limiting(redis: m.Redis | None, by: str, limits: m.Limits, options: m.Options) -> Config:
    """Without Redis it counts in Kong's database."""
    server: Config = {"database": 0, "host": None, "password": None, "port": 6379, "ssl": False, "timeout": 2000}
    if redis:
        server |= {"host": redis.host, "password": redis.password, "port": redis.port, "ssl": redis.enable_tls}
    return {
        "error_code": 429,
        "error_message": "API rate limit exceeded",
        "fault_tolerant": options.fault_tolerant,
        "hide_client_headers": options.hide_client_headers,
        "limit_by": by,
        "policy": "redis" if redis else "cluster",
        "redis": server,
        "sync_rate": -1,
        **{period: getattr(limits, period) or None for period in ("second", "minute", "hour")},
    }


def request_transformer(
    remove: frozenset[str], remove_query: str, force: Iterable[str], append: Mapping[str, str | Encoded]
) -> Config:
    """`force` holds `name:value` entries that apply whether or not the caller sent that header."""
    entries = [
        value if isinstance(value, Encoded) else intern(f"{name}:{value}") for name, value in sorted(append.items())
    ]
    return {**_fixed_part(remove, remove_query, frozenset(force)), "append": {**_UNTOUCHED, "headers": entries}}


@lru_cache(maxsize=1024)
def _fixed_part(remove: frozenset[str], remove_query: str, force: frozenset[str]) -> Config:
    forced = {**_UNTOUCHED, "headers": sorted(force)}
    return {
        "add": forced,
        "http_method": None,
        "remove": {"body": _NOTHING, "headers": sorted(remove), "querystring": [remove_query] if remove_query else []},
        "rename": _UNTOUCHED,
        "replace": {**forced, "uri": None},
    }
