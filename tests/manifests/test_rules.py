"""A rejected example for each rule about a single object."""

import re

import pytest

from tests.manifests.samples import DOCUMENTS, GONE, dump, edited, errors, parse

IDP = "spec.identityProviders[0]"
ROTATION = f"{IDP}.secretRotation"
URL = "spec.presets[0].urls[0]"
MANAGED = "spec.managedRoutes.routes"
EXPRESSION = "spec.scopes[0].trigger.selectionFilter.expression"
M2M = "spec.security.m2m"
UPSTREAM = "spec.backend.upstreams[0]"
HEADERS = "spec.transformation.request.headers"

PRESET = DOCUMENTS["Zone"]["spec"]["presets"][0] | {"default": False}
GATEWAY = DOCUMENTS["Zone"]["spec"]["gateways"][0]
FAILOVER = {"name": "ConsumerFailover", "enabled": True}
POLICY = {"scheme": "psi", "pattern": "^PSI-"}
BASIC = {"username": "user", "password": "$<env:PASSWORD>"}
CLIENT = {"clientId": "id", "clientSecret": "$<env:SECRET>"}
EXTERNAL = {"tokenEndpoint": "https://a.example.com/t", "tokenRequest": "client_secret_post", "grantType": "password"}
TARGET = {"scheme": "https", "hostname": "b.example.com", "port": 443}
TARGETS = {"targetZoneName": "south", "targets": [TARGET]}
AUDIENCE = {"key": "aud", "value": "backend"}


def presets(urls: list[dict]) -> list[dict]:
    return [PRESET | {"name": f"p{start}", "urls": urls[start : start + 5]} for start in range(0, len(urls), 5)]


def hosts(count: int) -> list[dict]:
    return presets([{"hostname": f"h{n}.example.com"} for n in range(count)])


def paths(*base_paths: str) -> list[dict]:
    return presets([{"hostname": "api.example.com", "basePath": path} for path in base_paths])


# The path to set, its value, what the message says, and where it is reported if that is elsewhere.
REJECTED = {
    "Environment": [
        ("metadata.name", "dev.eu", "single '-' between"),
        ("metadata.namespace", "prod", "must equal the Environment's name"),
        ("spec.realmName", "Dev", "lower-case"),
        ("spec.realmName", "a" * 64, "at most 63"),
        ("spec.realmName", "master", "reserved"),
        ("spec.realmName", "rover", "reserved"),
        ("spec.realmName", "team-prod", "reserved"),
    ],
    "Zone": [
        ("metadata.name", "north--east", "single '-' between"),
        ("metadata.name", "North", "lower-case"),
        ("metadata.name", "a" * 60 + "!", "lower-case"),
        ("metadata.lables", {}, "did you mean 'labels'"),
        ("spec.visibility", GONE, "is required"),
        ("spec.visibility", "Wrold", "did you mean 'World'?"),
        ("spec.visibility", "Zone", "use one of World, Enterprise"),
        ("spec.identity_providers", [], "did you mean 'identityProviders'"),
        ("spec.gateways", [], "at least 1"),
        ("spec.gateways", GATEWAY, "must be a list"),
        ("spec.gateways", [GATEWAY] * 11, "at most 10"),
        ("spec.gateways[1]", GATEWAY, "listed twice", "spec.gateways[1].name"),
        ("spec.gateways[1]", GATEWAY | {"name": "ai"}, "no preset uses gateway 'ai'", "spec.gateways[1].name"),
        ("spec.gateways[0].admin.clientSecret", "x", "unknown field"),
        ("spec.gateways[0].admin.identityProviderRef", "other", "no identity provider is named 'other'"),
        ("spec.gateways[0].admin.url", "kong.example.com", "absolute"),
        ("spec.gateways[0].admin.url", "ftp://kong.example.com", "http or https"),
        ("spec.gateways[0].admin.url", "https://a:b@kong.example.com", "user information"),
        ("spec.gateways[0].admin.url", "https://kong.example.com/#", "fragment"),
        ("spec.gateways[0].admin.url", "https://kong.example.com/%zz", "'%' escape"),
        ("spec.gateways[0].admin.url", "https://kong.example.com/\ta", "control character"),
        ("spec.gateways[0].admin.url", "https://kong.example.com:0", "1 to 65535"),
        ("spec.gateways[0].admin.url", "https://kong.example.com:65536", "1 to 65535"),
        ("spec.gateways[0].admin.url", "https://*.example.com", "neither a hostname"),
        ("spec.identityProviders", [], "at least 1"),
        ("spec.identityProviders", DOCUMENTS["Zone"]["spec"]["identityProviders"] * 2, "at most 1"),
        (f"{IDP}.admin.url", GONE, "required when admin.url is left out", f"{IDP}.issuerHostname"),
        (f"{IDP}.admin.userName", GONE, "is required"),
        (f"{IDP}.admin.password", "$<vault:x>", "$<env:NAME>"),
        (f"{IDP}.admin.password", "$<k8s:only/two>", "$<k8s:namespace/name/key>"),
        (f"{IDP}.admin.password", {"a": "b"}, "must be text"),
        (f"{IDP}.issuerHostname", "https://idp.example.com", "without scheme"),
        (f"{IDP}.tokenUrl", "https://idp.example.com/token?a=b", "query"),
        (f"{IDP}.allowedOrigins", ["https://a.example.com/"], "trailing slash", f"{IDP}.allowedOrigins[0]"),
        (f"{IDP}.allowedOrigins", ["https://u@a.example.com"], "scheme://host", f"{IDP}.allowedOrigins[0]"),
        (f"{IDP}.allowedOrigins", ["https://a.example.com:70000"], "65535", f"{IDP}.allowedOrigins[0]"),
        (f"{IDP}.allowedOrigins", ["*", "*"], "listed twice", f"{IDP}.allowedOrigins[1]"),
        (f"{ROTATION}.expirationPeriod", "30d", "no days"),
        (f"{ROTATION}.gracePeriod", "0s", "one second or longer"),
        (f"{ROTATION}.gracePeriod", "-1h", "must be a duration"),
        (f"{ROTATION}.gracePeriod", "721h", "longer than expirationPeriod"),
        (f"{ROTATION}.notificationThresholds", [], "at least 1"),
        ("spec.presets", [PRESET] * 11, "at most 10"),
        ("spec.presets[0].type", "AI", "no preset has type API", "spec.presets"),
        ("spec.presets[1].name", "default", "listed twice"),
        (
            "spec.presets[2]",
            PRESET | {"name": "b", "default": True},
            "already has a default",
            "spec.presets[2].default",
        ),
        ("spec.presets[1].gatewayRef", "ai", "no gateway is named 'ai'"),
        ("spec.presets[1].identityProviderRef", "other", "write 'primary'"),
        ("spec.presets[0].urls", [], "at least 1"),
        ("spec.presets[0].urls", PRESET["urls"] * 6, "at most 5"),
        (f"{URL}.hidden", True, "every URL is hidden", "spec.presets[0].urls"),
        (f"{URL}.hidden", "maybe", "true or false"),
        (f"{URL}.hostname", "*.example.com", "wildcard"),
        (f"{URL}.hostname", "api.example.com:443", "port"),
        (f"{URL}.hostname", "a_b.example.com", "DNS name"),
        (f"{URL}.port", 0, "1 or more"),
        (f"{URL}.port", 65536, "65535 or less"),
        (f"{URL}.port", "https", "whole number"),
        (f"{URL}.scheme", "ws", "http, https"),
        (f"{URL}.basePath", "env1", "start with '/'"),
        (f"{URL}.basePath", "/a?b", "without '?'"),
        ("spec.presets", hosts(21), "21 distinct hostnames", "spec.gateways[0].name"),
        ("spec.presets", paths(*(f"/{n}" for n in range(11))), "11 distinct base paths", "spec.gateways[0].name"),
        ("spec.features", [FAILOVER, FAILOVER | {"name": "consumerfailover"}], "twice", "spec.features[1].name"),
        ("spec.presets[0].features", [FAILOVER] * 2, "twice", "spec.presets[0].features[1].name"),
        (
            "spec.presets",
            [PRESET | {"name": n, "features": [FAILOVER], "tokenUrl": f"https://{n}.example.com"} for n in "ab"],
            "share a token URL",
            "spec.presets[1].tokenUrl",
        ),
        (f"{MANAGED}[0].name", "zone-health", "reserved"),
        (f"{MANAGED}[1]", DOCUMENTS["Zone"]["spec"]["managedRoutes"]["routes"][0], "twice", f"{MANAGED}[1].name"),
        (f"{MANAGED}[0].path", "/a/../admin-api", "'..'"),
        (f"{MANAGED}[0].path", "/a/%2E%2e/admin-api", "'..'"),
        (f"{MANAGED}[0].url", "https://teams.example.com/?a=b", "query"),
        (f"{MANAGED}[0].url", "https://teams.example.com/$(x)", "template"),
        ("spec.permissions.apiBasePath", "permissions", "start with '/'"),
        ("spec.externalIdPolicies", [POLICY] * 17, "at most 16"),
        ("spec.externalIdPolicies", [POLICY] * 2, "twice", "spec.externalIdPolicies[1].scheme"),
        ("spec.externalIdPolicies", [POLICY | {"scheme": "1a"}], "a letter", "spec.externalIdPolicies[0].scheme"),
        ("spec.externalIdPolicies", [POLICY | {"pattern": "(?=a)"}], "RE2", "spec.externalIdPolicies[0].pattern"),
        ("spec.redis.host", GONE, "is required"),
        ("spec", {"visibility": "World", "gateway": {}, "identityProvider": {}}, "older shape; to convert it", ""),
    ],
    "RemoteOrganization": [("spec.issuerUrl", GONE, "is required"), ("spec.zone", "north", "mapping")],
    "EventConfig": [
        ("spec.local", GONE, "exactly one of local and proxy; add one", "spec"),
        ("spec.proxy.targetZone.name", "south", "exactly one of local and proxy; keep only one", "spec"),
        ("spec", {"zone": {"name": "a"}, "proxy": {"targetZone": {"name": "a"}}}, "own", "spec.proxy.targetZone.name"),
        ("spec.local.publishEventUrl", "", "is required"),
        ("spec.local.admin.url", "horizon", "absolute"),
        ("spec.mesh.zoneNames", ["south"], "set fullMesh: false"),
        ("spec.mesh.client.realm.namespace", "dev", "is required", "spec.mesh.client.realm.name"),
    ],
    "EventType": [
        ("spec.type", "com..example.v1", "single '.' or '-'"),
        ("spec.type", "a" * 251 + ".v1", "at most 253"),
        ("spec.version", "v1", "starts with a digit"),
        ("spec.version", "2.0", "ends in '.v2'"),
        ("spec.version", "01.0", "ends in '.v01'"),
        ("spec.version", "1-rc1", "ends in '.v1-rc1'"),
        ("spec.category", "Other", "lower-case"),
    ],
    "EventExposure": [
        ("spec.approval", GONE, "is required"),
        ("spec.approval.strategy", "TwoEyes", "FourEyes"),
        ("spec.approval.trustedTeams", list("abcdefghijk"), "at most 10"),
        ("spec.scopes[0].trigger", GONE, "is required"),
        ("spec.scopes[1]", {"name": "large", "trigger": {}}, "listed twice", "spec.scopes[1].name"),
        ("spec.scopes[0].trigger.responseFilter.mode", "Drop", "Include, Exclude"),
        (EXPRESSION, "total > 100", "mapping"),
        (EXPRESSION, {}, "exactly one operator"),
        (EXPRESSION, {"equals": {}}, "'equals' is not an operator"),
        (EXPRESSION, {"and": []}, "list of expressions", f"{EXPRESSION}.and"),
        (EXPRESSION, {"or": [{"eq": {"field": "a"}}]}, "a field and a value", f"{EXPRESSION}.or[0].eq"),
    ],
    "EventSubscription": [
        ("spec.eventType", "Com.Example.v1", "lower-case"),
        ("spec.requestor.kind", "Team", "Application"),
        ("spec.scopes[1]", "large", "listed twice"),
        ("spec.delivery.callback", GONE, "required for delivery by Callback"),
        ("spec.delivery.type", "ServerSentEvent", "not allowed", "spec.delivery.callback"),
        ("spec.delivery.callback", "https://user:pw@example.com", "user information"),
        ("spec.delivery.callback", "file:///etc/hosts", "http or https"),
        ("spec.delivery.payload", "Ref", "DataRef"),
        ("spec.delivery.eventRetentionTime", "48h", "7d, 5d, 3d, 1d, 1h"),
        ("spec.delivery.redeliveriesPerSecond", -1, "0 or more"),
        ("spec.delivery.retryableStatusCodes", [5000], "599 or less", "spec.delivery.retryableStatusCodes[0]"),
    ],
    "Application": [
        ("spec.team", "t" * 65, "at most 64"),
        ("spec.team", "a/b", "letters, digits"),
        ("spec.teamEmail", "depot", "email address"),
        ("spec.externalIds", [{"scheme": "a", "id": "1"}] * 2, "twice", "spec.externalIds[1].scheme"),
        ("spec.security.ipRestrictions.allow", [f"192.0.2.{n}" for n in range(11)], "at most 10"),
    ],
    "ApiExposure": [
        ("metadata.labels", {}, "cp.ei.telekom.de/application"),
        ("spec.apiBasePath", "depot", "start with '/'"),
        ("spec.apiBasePath", "/", "no name"),
        ("spec.upstreams", [], "at least 1"),
        ("spec.upstreams[0].weight", 101, "100 or less"),
        ("spec.traffic.failover.zones", [{"name": "north"}], "its own zone", "spec.traffic.failover.zones[0]"),
        ("spec.traffic.rateLimit.provider.limits", {"second": 5, "minute": 5}, "must allow more"),
        (
            "spec.traffic.rateLimit.subscriberRateLimit.overrides",
            [{"subscriber": "a", "limits": {"hour": 1}}] * 2,
            "listed twice",
            "spec.traffic.rateLimit.subscriberRateLimit.overrides[1].subscriber",
        ),
        (f"{HEADERS}.remove", ["authorization"], "Jumper needs", f"{HEADERS}.remove[0]"),
        (M2M, {}, "is empty"),
        (f"{M2M}.scopes", ["read"], "cannot be combined with scopes", f"{M2M}.basic"),
        (M2M, {"claims": {"aud": {}}}, "exactly one of value and valueFrom", f"{M2M}.claims.aud"),
        (M2M, {"claims": {"aud": {"value": "a"}}, "externalIDP": EXTERNAL}, "externalIDP", f"{M2M}.claims"),
    ],
    "ApiSubscription": [
        ("spec.requestor.application", GONE, "is required"),
        (f"{M2M}.scopes", list("abcdefghijk"), "at most 10"),
    ],
    "Gateway": [("spec.admin.issuerUrl", GONE, "is required")],
    "Consumer": [
        ("spec.name", "a,b", "without ','"),
        ("spec.security.ipRestrictions", {}, "restricts nothing"),
        ("spec.security.ipRestrictions.deny", ["192.0.2.0/33"], "CIDR", "spec.security.ipRestrictions.deny[0]"),
    ],
    "ConsumeRoute": [
        (M2M, {}, "is empty"),
        (M2M, {"basic": BASIC, "client": CLIENT}, "cannot be combined with client", f"{M2M}.basic"),
        (f"{M2M}.client", {"clientId": "id"}, "exactly one of clientSecret and clientKey"),
        (f"{M2M}.client", CLIENT | {"clientKey": "$<env:KEY>"}, "keep only one"),
        (f"{M2M}.basic", BASIC | {"password": ""}, "is required", f"{M2M}.basic.password"),
        (f"{M2M}.basic", BASIC | {"password": "rotate"}, "cannot be rotated", f"{M2M}.basic.password"),
        (f"{M2M}.scopes", ["read write"], "without spaces", f"{M2M}.scopes[0]"),
        ("spec.traffic.rateLimit.limits", {"second": 0}, "limits nothing"),
        ("spec.traffic.rateLimit.limits", {"second": 9, "hour": 8}, "fewer", "spec.traffic.rateLimit.limits.hour"),
    ],
    "Route": [
        ("spec.security", GONE, "open to anyone", "spec.security.trustedIssuers"),
        ("spec.security.trustedIssuers", [], "open to anyone"),
        ("spec.security.realmName", "$(x)", "letters, digits"),
        ("spec.hostnames", [f"h{n}" for n in range(21)], "at most 20"),
        ("spec.paths", [], "at least 1"),
        ("spec.paths", [f"/{n}" for n in range(11)], "at most 10"),
        ("spec.paths[0]", "/a//b", "'//'"),
        ("spec.additionalTags", ["a/b"], "Kong tag", "spec.additionalTags[0]"),
        ("spec.backend.upstreams", [TARGET] * 11, "at most 10"),
        (f"{UPSTREAM}.path", "/$(x)", "template"),
        (f"{UPSTREAM}.port", GONE, "is required"),
        ("spec.traffic.failover", TARGETS, "a primary route cannot fail over"),
        ("spec.traffic.failover", TARGETS | {"targets": []}, "at least 1", "spec.traffic.failover.targets"),
        ("spec.traffic.dynamicUpstream.queryParameter", "a.b", "letters, digits"),
        (f"{HEADERS}.add", ["X-Key"], "Name:value", f"{HEADERS}.add[0]"),
        (f"{HEADERS}.remove", list("abcdef"), "at most 5"),
        (f"{HEADERS}.remove", ["Authorization"], "Jumper needs", f"{HEADERS}.remove[0]"),
        (M2M, {"basic": BASIC, "externalIDP": EXTERNAL}, "externalIDP", f"{M2M}.basic"),
        (M2M, {"claims": [AUDIENCE], "externalIDP": EXTERNAL}, "externalIDP", f"{M2M}.claims"),
        (f"{M2M}.externalIDP", EXTERNAL | {"basic": BASIC, "client": CLIENT}, "client", f"{M2M}.externalIDP.basic"),
        (f"{M2M}.claims", [AUDIENCE | {"valueFrom": "ConsumerClientId"}], "exactly one", f"{M2M}.claims[0]"),
        (f"{M2M}.claims", [AUDIENCE | {"key": "sub"}], "aud", f"{M2M}.claims[0].key"),
        (f"{M2M}.claims", [AUDIENCE | {"value": "a" * 257}], "at most 256", f"{M2M}.claims[0].value"),
    ],
    "Settings": [
        ("spec.layout", "perZon", "did you mean 'perZone'"),
        ("spec.settleTime", 11, "must be a duration"),
        ("spec.allowedHosts[0]", "*", "'*.suffix'"),
        ("spec.gateways[0].basic", BASIC, "exactly one", "spec.gateways[0]"),
        ("spec.zones", [{"name": "a"}] * 2, "twice", "spec.zones[1].name"),
    ],
    "Approval": [
        ("spec.decisions", [], "at least 1"),
        ("spec.decisions[0].timestamp", "yesterday", "a time such as"),
        ("spec.decisions[0].spec.zoen", {}, "did you mean 'zone'"),
        ("spec.subscription.kind", "EventSubscription", "not the spec of", "spec.decisions[0].spec"),
    ],
}
CASES = [
    pytest.param(kind, {path: value}, elsewhere[0] if elsewhere else path, words, id=f"{kind} {path} {words}")
    for kind, rows in REJECTED.items()
    for path, value, words, *elsewhere in rows
]
CASES += [
    ("Route", {"spec.passThrough": True} | edits, path, words)
    for edits, path, words in [
        ({"spec.backend.upstreams[1]": TARGET}, "spec.backend.upstreams", "one upstream"),
        ({"spec.type": "proxy", "spec.traffic.failover": TARGETS}, "spec.traffic.failover", "no failover"),
        ({"spec.traffic.circuitBreaker.enabled": True}, "spec.traffic.circuitBreaker", "no circuit breaker"),
        ({"spec.security": {"realmName": "a", "defaultConsumers": ["b"]}}, "spec.security.trustedIssuers", "open"),
        ({"spec.traffic.dynamicUpstream.queryParameter": "to"}, "spec.traffic.dynamicUpstream", "access control"),
    ]
]


@pytest.mark.parametrize(("kind", "edits", "path", "words"), CASES)
def test_rejected(kind, edits, path, words):
    text = dump(edited(kind, edits))
    (problem,) = errors(text)
    assert (problem.file, problem.path) == ("sample.yaml", path)
    assert words in problem.message
    assert 1 <= problem.line <= text.count("\n")


def test_a_value_that_a_message_suggests_mends_the_fault():
    applied = 0
    for kind, rows in REJECTED.items():
        for path, value, *_ in rows:
            (problem,) = errors(dump(edited(kind, {path: value})))
            found = re.search(r"(?:write|did you mean) '(.*?)'", problem.message)
            if found and isinstance(value, str):
                assert parse(dump(edited(kind, {problem.path: found[1]})))
                applied += 1
    assert applied >= 5


@pytest.mark.parametrize(
    ("kind", "edits"),
    [
        ("Zone", {"spec.presets": hosts(20)}),
        ("Zone", {"spec.presets": paths(*(f"/{n}" for n in range(10)), "/1/", "//2", "/x/../3")}),
        ("Zone", {f"{IDP}.allowedOrigins": ["*", "app://local", "https://[2001:db8::1]:443", "http://192.0.2.1"]}),
        ("Zone", {f"{URL}.hostname": "192.0.2.1", "spec.gateways[0].admin.url": "https://kong.example.com/?a=b"}),
        ("Route", {"spec.passThrough": True, "spec.security": GONE, f"{UPSTREAM}.path": ""}),
        ("EventConfig", {"spec.mesh.fullMesh": False}),
    ],
)
def test_accepted_at_the_edge(kind, edits):
    assert parse(dump(edited(kind, edits))).warnings == ()


@pytest.mark.parametrize(
    ("kind", "edits", "path"),
    [
        ("Zone", {"spec.features": [FAILOVER]}, "spec.presets[1].features"),
        ("Zone", {"spec.features": [FAILOVER | {"name": "RateLimiting"}]}, "spec.features[0].name"),
        ("Zone", {"spec.presets[0].features": [FAILOVER | {"name": "AiGateway"}]}, "spec.presets[0].features[0].name"),
        ("Gateway", {"spec.features": ["RateLimit"]}, "spec.features"),
        ("Application", {"spec.rotatedSecret": "$<anything>"}, "spec.rotatedSecret"),
        ("Application", {"spec.secret": "rotate", "spec.needsClient": False}, "spec.secret"),
        ("ApiExposure", {f"{HEADERS}.add": ["X-A:b"]}, f"{HEADERS}.add"),
        (
            "EventExposure",
            {"spec.scopes[0].trigger.selectionFilter.attributes.a": "b"},
            "spec.scopes[0].trigger.selectionFilter.attributes",
        ),
        (
            "EventSubscription",
            {"spec.delivery": {"type": "ServerSentEvent", "circuitBreakerOptOut": True}},
            "spec.delivery.circuitBreakerOptOut",
        ),
    ],
)
def test_a_setting_without_effect_warns(kind, edits, path):
    (warning,) = parse(dump(edited(kind, edits))).warnings
    assert (warning.severity, warning.path) == ("warning", path)
    assert "effect" in warning.message
