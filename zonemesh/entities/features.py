"""The features of a Route that Kong itself carries out. Each checks its own settings and adds to the draft."""

import re
from collections.abc import Iterable, Mapping

from zonemesh import manifests as m
from zonemesh.entities import grammar, plugins
from zonemesh.entities.draft import RouteDraft, problem
from zonemesh.entities.jumper import EVENT_HEADERS, REMOVED, consumers_of, provider_of
from zonemesh.entities.values import Entity
from zonemesh.manifests.gateway import COLON_IN_USER

_NOT_ADDED = REMOVED | {"authorization", *EVENT_HEADERS}
_FRAMING = frozenset({"connection", "content-length", "host", "transfer-encoding", "upgrade"})
_ADDED_VALUE = re.compile(r"(?!.*\$[(<])[!-9;-~][ -~]*")

BREAKER = {
    "passive": {
        "healthy": {"http_statuses": [*range(200, 209), 226, *range(300, 309)], "successes": 30},
        "unhealthy": {"http_failures": 10, "http_statuses": [429, 500, 503], "tcp_failures": 10, "timeouts": 10},
    },
}


def drained(draft: RouteDraft) -> None:
    """An upstream of weight 0 gets no calls, so no later feature sees it."""
    spec, failover = draft.spec, draft.spec.traffic.failover
    if any(one.weight == 0 for one in (*spec.backend.upstreams, *(failover.targets if failover else ()))):
        backend = spec.backend.model_copy(update={"upstreams": serving(spec.backend.upstreams)})
        failover = failover and failover.model_copy(update={"targets": serving(failover.targets)})
        traffic = spec.traffic.model_copy(update={"failover": failover})
        draft.spec = spec.model_copy(update={"backend": backend, "traffic": traffic})


def serving(upstreams: Iterable[m.Upstreams]) -> tuple[m.Upstreams, ...]:
    return tuple(one for one in upstreams if one.weight != 0)


def pass_through(draft: RouteDraft) -> None:
    spec = draft.spec
    if not spec.pass_through:
        return
    upstream = spec.backend.upstreams[0]
    draft.address = upstream.scheme, upstream.hostname, upstream.port, upstream.path or "/"
    draft.body["preserve_host"] = True
    for path, setting in (
        ("spec.traffic.rateLimit", spec.traffic.rate_limit),
        ("spec.security.m2m", spec.security and spec.security.m2m),
    ):
        if setting:
            draft.ignored(path, "on a pass-through route")
    for consume in draft.route.direct:
        message = f"has no effect, since {draft.route.name!r} is a pass-through route"
        fix = "list the consumer in the route's security.defaultConsumers"
        draft.problems.append(problem(consume, "spec.route", message, fix, "warning"))


def only_for_primaries(draft: RouteDraft) -> None:
    spec, traffic = draft.spec, draft.spec.traffic
    if spec.type == "primary":
        return
    m2m = not spec.pass_through and spec.security and spec.security.m2m
    limit = not spec.pass_through and traffic.rate_limit
    where = f"on a {spec.type} route"
    if spec.transformation:
        draft.ignored("spec.transformation", where)
    if traffic.circuit_breaker and traffic.circuit_breaker.enabled:
        draft.ignored("spec.traffic.circuitBreaker", where)
    if limit and limit.options == m.Options():
        draft.ignored("spec.traffic.rateLimit", f"{where}, where only its options count")
    if len(spec.backend.upstreams) > 1:
        draft.ignored("spec.backend.upstreams[1]", f"{where}, which calls the first upstream")
    if m2m and (spec.type == "proxy" or m2m.basic or m2m.external_idp or (m2m.claims and traffic.failover)):
        draft.ignored("spec.security.m2m", "on a route that calls another gateway")


def health_probe(draft: RouteDraft) -> None:
    if draft.spec.traffic.health_probe:
        draft.body["methods"] = ["HEAD"]
        draft.plug("request-termination", plugins.request_termination(200))


def buffering(draft: RouteDraft) -> None:
    draft.body["request_buffering"] = not draft.spec.buffering.disable_request_buffering
    draft.body["response_buffering"] = not draft.spec.buffering.disable_response_buffering


def additional_tags(draft: RouteDraft) -> None:
    for index, tag in enumerate(draft.spec.additional_tags):
        if tag.startswith("zonemesh"):
            message = f"{tag!r} is reserved: such tags say who owns an entity"
            draft.error(f"spec.additionalTags[{index}]", message, "choose another tag")
    if draft.spec.additional_tags:
        draft.body["tags"] = sorted({*draft.tags, *draft.spec.additional_tags})


def never_open(draft: RouteDraft) -> None:
    """A declared Route has been held to this already, and a derived one has not."""
    if not draft.spec.pass_through and not (draft.spec.security and draft.spec.security.trusted_issuers):
        draft.error("spec.security.trustedIssuers", "no trusted issuer, so it would be open to anyone", "list one")


def access_control(draft: RouteDraft) -> None:
    if not (security := draft.spec.security) or not security.trusted_issuers:
        return
    draft.plug("jwt-keycloak", plugins.jwt_keycloak(security.trusted_issuers))
    if not security.disable_access_control:
        direct = () if draft.spec.pass_through else draft.route.direct
        draft.plug("acl", plugins.acl([*security.default_consumers, *(item.spec.consumer_name for item in direct)]))


def rate_limits(draft: RouteDraft) -> None:
    if draft.spec.pass_through:
        return
    redis, own = draft.gateway.spec.redis, draft.spec.traffic.rate_limit
    options = own.options if own else None
    limits = {"service": own.limits} if own and draft.spec.type == "primary" else {}
    no_redis = f"a rate limit needs Redis, and gateway {draft.gateway.name!r} has none", "configure redis there"
    if limits and redis:
        draft.plug("rate-limiting-merged", plugins.rate_limiting(redis, limits, options))
    elif limits:
        draft.error("spec.traffic.rateLimit", *no_redis)
    for consume in draft.route.direct:
        if not consume.spec.traffic or not (limit := consume.spec.traffic.rate_limit):
            continue
        if redis:  # Kong runs only the most specific instance, so this one repeats the route's limit
            config = plugins.rate_limiting(redis, {"consumer": limit.limits, **limits}, options)
            draft.plug("rate-limiting-merged", config, consume)
        elif isinstance(consume.origin, m.ApiSubscription) and not consume.origin.remote:
            draft.error("spec.traffic.rateLimit", *no_redis)  # the provider set it, not the subscriber
        else:
            draft.problems.append(problem(consume, "spec.traffic.rateLimit", *no_redis))


def header_transformation(draft: RouteDraft) -> None:
    if not draft.spec.transformation or draft.spec.type != "primary":
        return
    headers = draft.spec.transformation.request.headers
    for index, name in enumerate(headers.remove):
        grammar.HEADER_NAME.check(draft, f"spec.transformation.request.headers.remove[{index}]", name)
    draft.remove = draft.remove.union(headers.remove)
    added = set(_FRAMING if draft.spec.pass_through else _FRAMING | _NOT_ADDED)
    for index, entry in enumerate(headers.add):
        path = f"spec.transformation.request.headers.add[{index}]"
        name, _, value = (part.strip() for part in entry.partition(":"))
        if not grammar.HEADER_NAME.allows(name) or not _ADDED_VALUE.fullmatch(value):  # a value may be a credential
            fix = "write `name:value` in printable ASCII, without $(, which Kong runs as code, or a $< reference"
            draft.error(path, "this is not a header that can be added", fix)
        elif name.lower() in added:
            draft.error(path, f"header {name!r} is the gateway's own, or is added twice", "remove this entry")
        added.add(name.lower())
        draft.force.append(f"{name}:{value}")


def breaks_circuit(draft: RouteDraft) -> bool:
    setting = draft.spec.traffic.circuit_breaker
    return bool(setting and setting.enabled and draft.spec.type == "primary")


def circuit_breaker(draft: RouteDraft) -> None:
    if breaks_circuit(draft):
        balance(draft, "", {"{1}:{2}".format(*draft.address): 100}, BREAKER)


def balance(
    draft: RouteDraft,
    suffix: str,
    weights: Mapping[str, int],
    checks: plugins.Config | None,
    algorithm: str = "round-robin",
) -> None:
    """Put an upstream with these targets in place of the service's host. Its name is the route's and `suffix`."""
    name, origin = draft.route.name, draft.route.origin
    if not name.isascii():  # Kong wants a hostname here. No route's own name has a `_`
        name = f"xn_{name.encode('punycode').decode()}"
    grammar.UPSTREAM_NAME.check(draft, "metadata.name", name := name + suffix)
    draft.address = draft.address[0], name, *draft.address[2:]
    upstream = {"name": name, "algorithm": algorithm, "healthchecks": checks}
    draft.entities.append(Entity("upstreams", name, upstream | {"tags": [*draft.tags, f"upstream--{name}"]}, origin))
    for target, weight in weights.items():
        body = {"upstream": name, "target": target, "weight": weight, "tags": [*draft.tags, f"targets--{name}"]}
        draft.entities.append(Entity("targets", f"{name}/{target}", body, origin))


def basic_users(draft: RouteDraft) -> None:
    """At an external IdP a consumer's user name is a form's field, and may hold a colon."""
    path, provider = provider_of(draft)
    if provider and provider.basic and ":" in provider.basic.username:
        draft.error(f"{path}.basic.username", *COLON_IN_USER)
    for consume, m2m in () if provider and provider.external_idp else consumers_of(draft):
        if m2m.basic and ":" in m2m.basic.username:
            draft.problems.append(problem(consume, "spec.security.m2m.basic.username", *COLON_IN_USER))


PLAIN = (
    grammar.name,
    never_open,
    basic_users,
    drained,
    pass_through,
    only_for_primaries,
    health_probe,
    buffering,
    additional_tags,
    header_transformation,
)
"""What every runtime does alike."""
