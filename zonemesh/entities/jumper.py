"""The features of a Route that Jumper carries out, told through headers that Kong sets on each call."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any

from zonemesh import manifests as m
from zonemesh.entities import grammar
from zonemesh.entities.draft import RouteDraft, problem
from zonemesh.entities.values import Encoded, as_json
from zonemesh.hosts import in_url
from zonemesh.topology import ResolvedConsumeRoute

CONTROL_HEADERS = frozenset(
    {
        "access_token_forwarding",
        "api_base_path",
        "client_id",
        "client_secret",
        "consumer-token",
        "environment",
        "issuer",
        "jumper_config",
        "realm",
        "remote_api_url",
        "routing_config",
        "scopes",
        "token_endpoint",
        "x-failover-skip-zone",
    }
)
"""What Jumper obeys."""

_STEERING = ("issuer", "jumper_config", "remote_api_url", "routing_config", "token_endpoint", "x-failover-skip-zone")
REMOVED = CONTROL_HEADERS | {name.replace("_", "-") for name in _STEERING}

EVENT_HEADERS = ("x-pubsub-publisher-id", "x-pubsub-subscriber-id")
"""Horizon sends them with a callback. Jumper signs them into the provider's token, the second as its audience too."""
TOKEN_HEADERS = ("x-spacegate-token", "x-token-exchange")
"""From an internet-facing zone, the first brings the caller's own token. In one, the second replaces the backend's."""

HEADER_BUDGET = 28 * 1024
"""Jumper takes 32 KiB of headers, and the caller's token and other headers need some of that."""

_PROVIDER = "default"
_TOKEN_REQUEST = {"client_secret_basic": "header", "client_secret_post": "body"}
_NO_LUA_NAME = re.compile(
    "[0-9].*|.*-.*|and|break|do|else|elseif|end|false|for|function|goto|if|in|local|nil|not|or|repeat|return|then|true"
    "|until|while"
)
_MESH = Encoded("jumper_config", {"mesh": True})
_PLAIN = Encoded("jumper_config", {})


def url(upstream: m.Upstreams) -> str:
    return f"{upstream.scheme}://{in_url(upstream.hostname)}:{upstream.port}{upstream.path}"


def _filled(**members: Any) -> dict[str, Any]:
    return {
        key: value for key, value in members.items() if value and (not isinstance(value, m.Secret) or value.written)
    }


def provider_of(draft: RouteDraft) -> tuple[str, m.RouteM2M | None]:
    """How the backend wants to be called, and where that is written. A proxy route never calls the backend."""
    spec = draft.spec
    if spec.type == "proxy":
        return "", None
    if failover := spec.traffic.failover:
        return "spec.traffic.failover.security.m2m", failover.security.m2m if failover.security else None
    return "spec.security.m2m", spec.security.m2m if spec.security else None


def calls_backend(spec: m.RouteSpec) -> bool:
    return spec.type == "primary" or (spec.type == "secondary" and spec.traffic.failover is not None)


def consumers_of(draft: RouteDraft) -> Iterator[tuple[ResolvedConsumeRoute, m.M2M]]:
    for consume in draft.route.same_name if draft.spec.type != "proxy" else ():
        if consume.spec.security and consume.spec.security.m2m:
            yield consume, consume.spec.security.m2m


def _keep(draft: RouteDraft, key: str, provider: dict[str, Any], entry: Callable[[m.M2M], dict[str, Any]]) -> None:
    """Write the provider's and each consumer's entry under `key`. Jumper takes one entry whole and never merges."""
    entries = {_PROVIDER: provider} if provider else {}
    entries |= {one.spec.consumer_name: members for one, m2m in consumers_of(draft) if (members := entry(m2m))}
    if entries:
        draft.jumper[key] = dict(sorted(entries.items()))


def _unused(draft: RouteDraft, consume: ResolvedConsumeRoute, field: str, why: str, fix: str) -> None:
    if draft.spec.type == "primary":
        draft.problems.append(problem(consume, f"spec.security.m2m.{field}", f"has no effect {why}", fix, "warning"))


def external_idp(draft: RouteDraft) -> None:
    path, provider = provider_of(draft)
    if not provider or not (idp := provider.external_idp) or not calls_backend(draft.spec):
        for consume, m2m in consumers_of(draft):
            if m2m.client:
                _unused(draft, consume, "client", "unless the provider has an externalIDP", "remove it")
        return

    def entry(holder: m.ExternalIDP | m.M2M, scopes: Sequence[str]) -> dict[str, Any]:
        shared = {"scopes": " ".join(scopes)}
        if client := holder.client:
            proof = _filled(clientKey=client.client_key) or _filled(clientSecret=client.client_secret)
            shared |= {"tokenRequest": _TOKEN_REQUEST[idp.token_request], "grantType": idp.grant_type}
            return _filled(clientId=client.client_id, **proof, refreshToken=client.refresh_token, **shared)
        if basic := holder.basic:
            return _filled(username=basic.username, password=basic.password, **shared, grantType=idp.grant_type)
        return {}

    grammar.CONTROL_VALUE.check(draft, f"{path}.externalIDP.tokenEndpoint", idp.token_endpoint)
    draft.append["token_endpoint"] = idp.token_endpoint
    _keep(draft, "oauth", entry(idp, provider.scopes), lambda m2m: entry(m2m, m2m.scopes))
    for consume, m2m in consumers_of(draft):
        if "oauth" in draft.jumper and not m2m.client and not m2m.basic:
            _unused(draft, consume, "scopes", "at an external IdP without the consumer's own client", "add a client")


def scopes(draft: RouteDraft) -> None:
    if "oauth" not in draft.jumper and draft.spec.type != "proxy":
        own = draft.spec.security and draft.spec.security.m2m
        default = next((m2m.scopes for m2m in (provider_of(draft)[1], own) if m2m and m2m.scopes), ())
        _keep(draft, "oauth", _filled(scopes=" ".join(default)), lambda m2m: _filled(scopes=" ".join(m2m.scopes)))


def basic_auth(draft: RouteDraft) -> None:
    def entry(m2m: m.RouteM2M | m.M2M | None) -> dict[str, Any]:
        return {"username": m2m.basic.username, "password": m2m.basic.password} if m2m and m2m.basic else {}

    # With an external IdP a consumer's password is meant for that IdP, and must not reach the backend.
    if calls_backend(draft.spec) and "token_endpoint" not in draft.append:
        _keep(draft, "basicAuth", entry(provider_of(draft)[1]), entry)


def audience(draft: RouteDraft) -> None:
    _, provider = provider_of(draft)
    if provider and provider.claims:
        claims = [_filled(key=claim.key, value=claim.value, valueFrom=claim.value_from) for claim in provider.claims]
        draft.jumper["claims"] = {_PROVIDER: claims}


def _balanced(upstreams: Sequence[m.Upstreams]) -> dict[str, Any]:
    return {"servers": [{"upstream": url(item), "weight": item.weight or 1} for item in upstreams]}


def load_balancing(draft: RouteDraft) -> None:
    upstreams = draft.spec.backend.upstreams
    if len(upstreams) > 1 and not draft.spec.traffic.failover:
        draft.jumper["loadBalancing"] = _balanced(upstreams)


def last_mile(draft: RouteDraft) -> None:
    """Name the next hop, and have Jumper sign a token for it: the provider's on a primary route, else the mesh's."""
    spec, first = draft.spec, draft.spec.backend.upstreams[0]
    realm = spec.security.realm_name if spec.security else ""
    draft.force.append(f"realm:{realm}")  # under failover too: Jumper ignores the realm of a routing entry
    if spec.traffic.failover:
        return
    draft.force.append(f"environment:{draft.environment}")
    if spec.type != "primary" or "loadBalancing" not in draft.jumper:
        draft.append["remote_api_url"] = url(first).removesuffix(first.path) + first.path.replace("//", "/")
    if spec.type == "primary":
        config = Encoded("jumper_config", draft.jumper) if draft.jumper else _PLAIN
        draft.append |= {"api_base_path": first.path, "access_token_forwarding": "false", "jumper_config": config}
    else:
        config = Encoded("jumper_config", draft.jumper | {"mesh": True}) if draft.jumper else _MESH
        draft.append |= {"issuer": "mock-issuer", "jumper_config": config}


def dynamic_upstream(draft: RouteDraft) -> None:
    spec, path = draft.spec, "spec.traffic.dynamicUpstream"
    if not (setting := spec.traffic.dynamic_upstream):
        return
    if spec.type != "primary" or [item.hostname for item in spec.backend.upstreams] != ["localhost"]:
        draft.ignored(path, "except on a primary route whose one upstream is localhost")
        return
    name = draft.remove_query = setting.query_parameter
    lookup = f"['{name}']" if _NO_LUA_NAME.fullmatch(name) else f".{name}"
    draft.append["remote_api_url"] = f"$(query_params{lookup})"


def failover(draft: RouteDraft) -> None:
    spec, path = draft.spec, "spec.traffic.failover"
    if not (setting := spec.traffic.failover):
        return
    realm = spec.security.realm_name if spec.security else ""
    later_realm = (setting.security and setting.security.realm_name) or realm

    def hop(to: m.Upstreams, realm: str, zone: str | None = None, mesh: bool = False) -> dict[str, Any]:
        where = _filled(remoteApiUrl=url(to), apiBasePath=to.path)
        return where | _filled(realm=realm, environment=draft.environment, targetZoneName=zone, mesh=mesh)

    entries = [hop(spec.backend.upstreams[0], realm, setting.target_zone_name, mesh=True)]
    if spec.type == "secondary":
        last = draft.jumper | hop(setting.targets[0], later_realm)
        if len(setting.targets) > 1:
            last = {key: value for key, value in last.items() if key not in ("remoteApiUrl", "apiBasePath")}
            last["loadBalancing"] = _balanced(setting.targets)
        endpoint = draft.append.pop("token_endpoint", None)  # the operator writes one key, and Jumper reads the other
        entries.append(last | _filled(tokenEndpoint=endpoint, externalTokenEndpoint=endpoint))
    else:
        entries += [hop(target, later_realm, target.zone_name, mesh=True) for target in setting.targets]
    draft.append["routing_config"] = Encoded("routing_config", entries)
    if security := setting.security:
        for field, unused in (
            ("realmName", later_realm != realm),
            ("trustedIssuers", security.trusted_issuers),
            ("defaultConsumers", security.default_consumers),
            ("disableAccessControl", security.disable_access_control),
            ("m2m", security.m2m and spec.type != "secondary"),
        ):
            if unused:
                draft.ignored(f"{path}.security.{field}", "under failover here")


def control_headers(draft: RouteDraft) -> None:
    """Keep callers from steering Jumper.

    Kong's `remove` sees only a call's first 100 headers, but an `append` without a value clears a header wherever it
    stands. Capitals set those entries apart from the ones that carry something. Kong would fill them from a caller's
    `routing-config`, so the spellings with dashes are removed too.

    Only a callback, whose target is dynamic, may name a publisher and a subscriber for the backend's token.
    """
    draft.guarded = not draft.spec.traffic.health_probe
    removed, cleared = _dropped(calls_backend(draft.spec), bool(draft.remove_query), draft.route.passed_headers)
    draft.remove = draft.remove | removed if draft.remove else removed
    draft.append |= {name.upper(): "" for name in cleared if name not in draft.append}


@cache
def _dropped(last_hop: bool, callback: bool, passed: frozenset[str]) -> tuple[frozenset[str], tuple[str, ...]]:
    """The headers to remove, and those to clear as well."""
    more = [name for name in TOKEN_HEADERS + (() if callback else EVENT_HEADERS) if last_hop and name not in passed]
    return REMOVED.union(more), (*_STEERING, *more)


def _guess(secret: m.Secret) -> str:
    """As long as the value will be. That of a reference is known only to a deployment."""
    return secret.written if secret.form == "clear" else "x" * (2048 if secret.path.endswith("clientKey") else 64)


def _size(value: str | Encoded) -> int:
    return len(as_json(value, _guess))


def header_limit(draft: RouteDraft) -> None:
    """Every consumer's credentials and scopes travel with every call."""
    sent = [
        *draft.force,
        *(value for value in draft.append.values() if value and value is not _MESH and value is not _PLAIN),
    ]
    if (size := sum(map(_size, sent))) <= HEADER_BUDGET:
        return
    message = f"route {draft.route.name!r} would send Jumper about {size} bytes of headers; {HEADER_BUDGET} fit"
    fix = "give fewer consumers credentials or scopes of their own, or split the route"
    own = draft.route.origin
    guests = [item for item, _ in consumers_of(draft) if item.origin.remote or item.origin.team not in (None, own.team)]
    if guests and not own.remote:
        largest = max(guests, key=lambda item: (bool(item.origin.remote), len(str(item.origin.document()))))
        draft.problems.append(problem(largest, "spec.security", message, fix))
    else:
        draft.error("spec.security", message, fix)
