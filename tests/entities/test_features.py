import json
import re

import pytest

from tests.entities.scenarios import (
    RECORDED,
    SCENARIOS,
    bodies,
    built,
    consume,
    consumer,
    recorded,
    route,
    security,
    to_jumper,
    upstream,
)

BASIC = {"username": "user", "password": "$<env:PASSWORD>"}
CLIENT = {"clientId": "crm", "clientSecret": "$<env:CRM>", "refreshToken": "$<env:REFRESH>"}
IDP = {
    "tokenEndpoint": "https://login.example.com/token",
    "tokenRequest": "client_secret_post",
    "grantType": "password",
}
LIMIT = {"rateLimit": {"limits": {"second": 5}}}
LOCAL = [upstream("localhost")]
TRANSFORMER = "orders//request-transformer"


def failover(**more):
    return {"failover": {"targetZoneName": "south", "targets": [upstream("west.example.com")], **more}}


# What each feature sets, and the only entities that it may touch.
FEATURES = {
    "health probe": ({"traffic": {"healthProbe": True}}, {"routes/orders", "plugins/orders//request-termination"}),
    "buffering": ({"buffering": {"disableRequestBuffering": True}}, {"routes/orders"}),
    "tags": ({"additionalTags": ["variant--mcp"]}, {"routes/orders"}),
    "no access control": ({"security": security(disableAccessControl=True)}, {"plugins/orders//acl"}),
    "rate limit": ({"traffic": LIMIT}, {"plugins/orders//rate-limiting-merged"}),
    "circuit breaker": (
        {"traffic": {"circuitBreaker": {"enabled": True}}},
        {"services/orders", "upstreams/orders", "targets/orders/localhost:8080"},
    ),
    "pass-through": (
        {"passThrough": True},
        {"services/orders", "routes/orders", "plugins/orders//acl", f"plugins/{TRANSFORMER}"},
    ),
} | {
    name: (fields, {f"plugins/{TRANSFORMER}"})
    for name, fields in {
        "load balancing": {"upstreams": [upstream(), upstream("b.example.com")]},
        "proxy": {"type": "proxy"},
        "proxy failover": {"type": "proxy", "traffic": failover()},
        "secondary": {"type": "secondary", "traffic": failover()},
        "external IdP": {"security": security(m2m={"externalIDP": IDP | {"client": CLIENT}})},
        "basic auth": {"security": security(m2m={"basic": BASIC})},
        "scopes": {"security": security(m2m={"scopes": ["read"]})},
        "audience": {"security": security(m2m={"claims": [{"key": "aud", "value": "orders"}]})},
        "headers": {"transformation": {"request": {"headers": {"add": ["X-Tier:gold"], "remove": ["Cookie"]}}}},
        "dynamic upstream": {"upstreams": LOCAL, "traffic": {"dynamicUpstream": {"queryParameter": "to"}}},
    }.items()
}


def orders(**fields):
    return built(route(**fields), consumer(), consume())


@pytest.mark.parametrize("feature", FEATURES)
def test_a_feature_touches_only_its_entities_and_leaves_nothing_when_off(feature):
    fields, touched = FEATURES[feature]
    before, during, after = bodies(orders()), bodies(orders(**fields)), bodies(orders())
    changed = {"/".join(key) for key in before | during if before.get(key) != during.get(key)}
    assert {name for name in changed if "zonemesh-guard" not in name} == touched
    assert after == before


def test_a_feature_that_is_written_but_off_equals_none():
    traffic = {"healthProbe": False, "circuitBreaker": {"enabled": False}}
    off = orders(traffic=traffic, buffering={}, additionalTags=[], transformation={"request": {}}, passThrough=False)
    assert bodies(off) == bodies(orders())


def conforms(value, schema, complete):
    """Kong's schema language, as far as the recorded schemas use it."""
    if value is None:
        assert not schema.get("required") and schema.get("default") is None
        return
    kind = schema["type"]
    if kind == "record":
        fields = {name: field for entry in schema["fields"] for name, field in entry.items()}
        assert value.keys() == fields.keys() if complete else value.keys() <= fields.keys()
        for name, member in value.items():
            conforms(member, fields[name], complete)
        for check in schema.get("entity_checks", ()):
            assert any(value[name] for name in check["at_least_one_of"])
    elif kind in ("array", "set"):
        assert isinstance(value, list) and (kind == "array" or len(set(value)) == len(value))
        for element in value:
            conforms(element, schema["elements"], complete)
    elif kind == "map":
        assert len(value) >= schema.get("len_min", 0)
        for key, member in value.items():
            conforms(key, schema["keys"], complete)
            conforms(member, schema["values"], complete)
    else:
        assert type(value) is {"string": str, "foreign": str, "boolean": bool, "integer": int, "number": int}[kind]
        assert value != "" and value in schema.get("one_of", [value])
        low, high = schema.get("between", (value, value))
        assert low <= value <= high and ("gt" not in schema or value > schema["gt"])
        assert "match" not in schema or re.search(schema["match"].replace("%u", "[A-Z]"), value)


@pytest.mark.parametrize("case", [*SCENARIOS, *FEATURES])
def test_every_body_is_valid_and_every_config_complete_under_kongs_schemas(case):
    def schema(name):
        return json.loads((RECORDED / "kong/schemas" / f"{name}.json").read_text())

    for (kind, _), body in bodies(orders(**FEATURES[case][0]) if case in FEATURES else recorded(case)).items():
        if kind == "plugins":
            plugin = schema(f"plugins/{body['name']}")
            config = body.pop("config")
            conforms(config, plugin["fields"][-1]["config"], complete=True)
            if body["name"] in ("acl", "ip-restriction"):
                assert config["allow"] or config["deny"]
        conforms(body, {"type": "record", "fields": schema(kind)["fields"]}, complete=False)


def test_a_health_probe_answers_head_itself():
    kong = bodies(orders(passThrough=True, security=None, traffic={"healthProbe": True}))
    assert kong["routes", "orders"]["methods"] == ["HEAD"]
    assert [key for kind, key in kong if kind == "plugins"] == ["orders//request-termination"]
    assert kong["plugins", "orders//request-termination"]["config"]["status_code"] == 200


def test_additional_tags_go_on_the_route_alone():
    kong = bodies(orders(additionalTags=["variant--mcp"]))
    assert kong["routes", "orders"]["tags"] == ["env--dev", "route--orders", "variant--mcp"]
    assert kong["services", "orders"]["tags"] == ["env--dev", "route--orders"]


@pytest.mark.parametrize(
    ("path", "written"),
    [("/", ["/"]), ("/a/", ["/a/"]), ("/a.v1", ["/a.v1/", r"~/a\.v1$"]), ("/a+(b)", ["/a+(b)/", r"~/a\+\(b\)$"])],
)
def test_a_path_matches_whole_segments(path, written):
    assert bodies(orders(paths=[path]))["routes", "orders"]["paths"] == written


def test_a_pass_through_upstream_without_a_path_gets_the_root():
    assert bodies(orders(passThrough=True, upstreams=[upstream(path="")]))["services", "orders"]["path"] == "/"


def test_an_added_header_replaces_the_callers():
    config = bodies(orders(transformation={"request": {"headers": {"add": ["X-Tier: a:b"]}}}))["plugins", TRANSFORMER]
    assert "X-Tier:a:b" in config["config"]["add"]["headers"]
    assert "X-Tier:a:b" in config["config"]["replace"]["headers"]


def test_an_upstream_without_a_weight_counts_once():
    sent = to_jumper(orders(upstreams=[upstream(weight=3), upstream("::1", "")]))
    assert sent["jumper_config"]["loadBalancing"]["servers"] == [
        {"upstream": "https://backend.example.com:443/api", "weight": 3},
        {"upstream": "https://[::1]:443", "weight": 1},
    ]


def test_a_consumers_password_for_the_idp_does_not_go_to_the_backend():
    provider = route(security=security(m2m={"externalIDP": IDP | {"client": CLIENT}}))
    sent = to_jumper(built(provider, consumer(), consume(security={"m2m": {"basic": BASIC}})))
    assert sent["jumper_config"] == {
        "oauth": {
            "default": CLIENT | {"tokenRequest": "body", "grantType": "password"},
            "shop": BASIC | {"grantType": "password"},
        }
    }


def test_a_secondary_keeps_the_providers_scopes_and_a_consumers_password():
    secondary = route(type="secondary", traffic=failover(security={"realmName": "dev", "m2m": {"scopes": ["a", "b"]}}))
    last = to_jumper(built(secondary, consumer(), consume(security={"m2m": {"basic": BASIC}})))["routing_config"][-1]
    assert (last["oauth"], last["basicAuth"]) == ({"default": {"scopes": "a b"}}, {"shop": BASIC})


def test_a_proxy_route_carries_no_credentials():
    sent = to_jumper(built(route(type="proxy"), consumer(), consume(security={"m2m": {"basic": BASIC}})))
    assert sent["jumper_config"] == {"mesh": True}


@pytest.mark.parametrize("name", ["call-back", "end", "2nd"])
def test_a_query_parameter_that_is_no_lua_name_is_quoted(name):
    sent = to_jumper(orders(upstreams=LOCAL, traffic={"dynamicUpstream": {"queryParameter": name}}))
    assert sent["remote_api_url"] == f"$(query_params['{name}'])"


def test_a_limit_that_is_not_fault_tolerant_says_so_to_kong():
    kong = bodies(orders(traffic={"rateLimit": LIMIT["rateLimit"] | {"options": {"faultTolerant": False}}}))
    assert kong["plugins", "orders//rate-limiting-merged"]["config"]["fault_tolerant"] is False


def test_a_consumers_limit_belongs_to_its_consume_route():
    estate = built(route(), consumer(), consume(traffic=LIMIT))
    origins = {one.key: one.origin.kind for one in estate.kong["edge"] if one.kind == "plugins"}
    assert (origins["orders/shop/rate-limiting-merged"], origins["orders//acl"]) == ("ConsumeRoute", "Route")


def test_parents_come_before_their_children_and_routes_last():
    seen = set()
    for one in recorded("05-circuit-breaker").kong["edge"]:
        assert all((f"{up}s", one.body[up]) in seen for up in ("service", "consumer", "upstream") if one.body.get(up))
        assert one.kind == "routes" or all(kind != "routes" for kind, _ in seen)
        seen.add((one.kind, one.key))
