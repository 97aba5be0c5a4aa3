"""An order as a reviewer reads it in Pulumi's diff: for each item, a line for each fact that is not routine.

Members of a set are keys of their own, so that one more consumer or issuer is one more line.
"""

import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from zonemesh.desired.items import properties_of
from zonemesh.desired.order import Order
from zonemesh.entities import GUARD
from zonemesh.entities.jumper import EVENT_HEADERS, REMOVED
from zonemesh.stock_kong import UPSTREAM_SUFFIX
from zonemesh.terms import DENY_ALL
from zonemesh.topology.addresses import JUMPER

type Facts = Iterator[tuple[str, Any]]

_ROUTINE = ("environment:", "realm:", "access_token_forwarding:", "api_base_path:")
_HEADERS = {"remote_api_url": "upstream", "jumper_config": "", "routing_config": "failover"}
_SCHEMA = "jsonSchema"


def view(order: Order) -> dict[str, dict[str, Any]]:
    facts: dict[str, Callable[[Any], Facts]] = {"route": _route, "consumer": _plugins, "subscription": _subscription}
    found = {item: dict(facts.get(item.partition(" ")[0], _identity)(body)) for item, body in order.items.items()}
    for item, reason in order.waiting.items():
        found[item]["waits"] = reason
    return found


def _identity(wanted: Any) -> Facts:
    yield from _leaves(
        "", {key: value for key, value in wanted.items() if key not in ("realm", "clientId", "secret", "key")}
    )
    if key := wanted.get("key"):
        yield "logs in with", f"a JWT, signed with the {key['kty']} key that ends in {(key.get('n') or key['y'])[-8:]}"


def _subscription(spec: Mapping[str, Any]) -> Facts:
    for key, value in properties_of(spec).items():
        if key == _SCHEMA:
            yield key, f"{len(value):,} characters"
        elif key.endswith("rigger"):
            yield from _leaves(key, json.loads(value))
        elif key not in ("environment", "subscriptionId", "subscriberId", "type"):
            yield from _leaves(key, value)


def _route(entities: Mapping[str, list[Any]]) -> Facts:
    (service,) = entities["services"]
    is_guard = service["name"].startswith(GUARD)
    for route in entities["routes"]:
        plain = [path for path in route["paths"] if not path.startswith("~")] or route["paths"]
        for address in (host + path for host in route["hosts"] or ["*"] for path in plain):
            if service["name"] == GUARD or not is_guard:
                yield address, "guarded" if is_guard else " ".join(["served", *(route["methods"] or ())])
            else:
                yield address, "barred to suspended subscribers"
        yield from ((key, False) for key in ("request_buffering", "response_buffering") if not route[key])
    if is_guard:
        return
    if (address := tuple(service[key] for key in ("protocol", "host", "port", "path"))) != JUMPER:
        yield "service", "{}://{}:{}{}".format(*(part or "" for part in address))
    yield from ((key, f"{ms} ms") for key, ms in service.items() if key.endswith("_timeout") and ms != 60000)
    for upstream in entities.get("upstreams", ()):
        if "passive" in (upstream["healthchecks"] or ()):
            yield "circuit breaker", True
        if upstream["name"].endswith(UPSTREAM_SUFFIX):
            yield from ((f"target {one['target']}", f"weight {one['weight']}") for one in entities["targets"])
    names = {plugin["name"] for plugin in entities.get("plugins", ())}
    if "acl" not in names:
        yield "open to", "every trusted token" if "jwt-keycloak" in names else "anyone, without a token"
    yield from _plugins(entities)


def _plugins(entities: Mapping[str, list[Any]]) -> Facts:
    for plugin in entities.get("plugins", ()):
        config = plugin["config"]
        match plugin["name"]:
            case "jwt-keycloak":
                yield from ((f"issuer {issuer}", "trusted") for issuer in config["allowed_iss"])
            case "acl":
                yield from ((f"consumer {name}", "may call") for name in config["allow"] if name != DENY_ALL)
            case "request-transformer":
                whose = f" for {plugin['consumer']}" if plugin["consumer"] else ""
                yield from ((name + whose, fact) for name, fact in _headers(config))
            case "rate-limiting-merged":
                chosen = {key: config[key] for key in ("limits", "fault_tolerant", "hide_client_headers")}
                chosen["redis"] = f"{config['redis_host']}:{config['redis_port']}" + " with TLS" * config["redis_ssl"]
                yield from _leaves(f"rate limit of {plugin['consumer'] or 'all'}", chosen)
            case "rate-limiting":
                chosen = {key: config[key] for key in ("second", "minute", "hour", "policy")}
                yield from _leaves(f"rate limit of {plugin['consumer'] or 'all'}", chosen)
            case "jwt":
                yield "token", "checked"
            case name:
                yield from _leaves(name, config)


def _headers(config: Mapping[str, Any]) -> Facts:
    for name in set(config["remove"]["headers"]).difference(REMOVED, EVENT_HEADERS):
        yield f"header {name}", "removed"
    yield from ((f"query {name}", "removed") for name in config["remove"]["querystring"])
    for entry in (*config["add"]["headers"], *config["append"]["headers"]):
        if isinstance(entry, list):
            yield from _leaves(_HEADERS.get(entry[1], str(entry[1])), entry[2])
        elif not entry.startswith(_ROUTINE) and not entry.endswith(":"):
            name, _, value = entry.partition(":")
            yield _HEADERS.get(name, f"header {name}"), value


def _leaves(path: str, value: Any) -> Facts:
    match value:
        case [None, str(secret)]:
            yield path, f"the secret {secret}"
        case {"key": str(key), "value": claim}:
            yield f"{path}.{key}", claim
        case dict():
            for key, member in value.items():
                yield from _leaves(f"{path}.{key}" if path else key, member)
        case list() if any(isinstance(member, dict | list) for member in value):
            for index, member in enumerate(value):
                yield from _leaves(f"{path}.{index}" if len(value) > 1 else path, member)
        case [_, *_]:
            yield path, ", ".join(map(str, value))
        case str() | int() | float():
            yield path, value
