import pytest

from tests import estates as e
from tests.topology.scene import API, GONE, Scene, address, edit, gateway, issuers_of, lms, normal, renamed, upstream_of

NAME, TILL, BACKEND = "depot-stock-v3", "shop--pay--till", "https://ledger.example.com/rest"
ON, OFF = {"enabled": True}, {"enabled": False}
LIMITS = {"provider": {"limits": {"second": 50}}, "subscriberRateLimit": {"default": {"limits": {"second": 5}}}}
IDP = {"tokenEndpoint": "https://login.example.com/t", "tokenRequest": "client_secret_post", "grantType": "password"}


@pytest.fixture
def scene():
    """Ledger exposes in north and fails over to south. Till subscribes in west, and may fail over to south."""
    scene = Scene()
    for name in ("north", "south", "west"):
        scene.zone(name, failover=name != "north")
    scene.provider = scene.application("ledger", "depot--stock", "north")
    traffic = {"failover": {"zones": [{"name": "south"}]}, "rateLimit": LIMITS}
    scene.exposure = scene.of(scene.provider, e.api_exposure, API)
    edit(scene.exposure, {"traffic": traffic, "security.m2m.claims.aud.valueFrom": "ProviderClientId"})
    scene.till = scene.application("till", "shop--pay", "west", failover=dict(ON))
    scene.subscription = scene.of(scene.till, e.api_subscription, API, traffic={"failover": dict(ON)})
    scene.subscription["metadata"]["name"] = "till-stock"
    return scene


@pytest.fixture
def plain(scene):
    """The same without any failover."""
    edit(scene.exposure, {"traffic.failover": GONE})
    edit(scene.till, {"failover": OFF})
    edit(scene.subscription, {"traffic.failover": OFF})
    return scene


def move(scene, zone):
    for document in scene.till, scene.subscription:
        edit(document, {"zone.name": zone})


def routes(built):
    return {zone: built.routes(zone)[NAME] for zone in built.zones_with(NAME)}


def admitted(route):
    limits = {one.name: one.spec.traffic and one.spec.traffic.rate_limit.limits.windows for one in route.direct}
    return [*route.spec.security.default_consumers, *limits.items()]


def ref(name, zone):
    return {"name": name, "namespace": f"dev--{zone}"}


def test_the_worked_example_has_a_primary_a_secondary_and_a_proxy_route(scene):
    found = routes(scene.build())
    anywhere = "any.south.example.com", "any.west.example.com"
    assert {
        z: (r.spec.type, r.spec.hostnames, upstream_of(r), issuers_of(r), admitted(r)) for z, r in found.items()
    } == {
        "north": ("primary", ("api.north.example.com",), BACKEND, {lms("south"), lms("west")}, ["gateway"]),
        "south": (
            "secondary",
            (*anywhere, "api.south.example.com"),
            gateway("north") + API,
            {normal("south"), normal("west"), lms("west")},
            ["gateway", ("south--till-stock", {"second": 5})],
        ),
        "west": (
            "proxy",
            (*anywhere, "api.west.example.com"),
            gateway("north") + API,
            {normal("south"), normal("west")},
            [("west--till-stock", {"second": 5})],
        ),
    }
    for route in found.values():
        assert (route.spec.paths, route.spec.additional_tags) == ((API,), ("variant--default",))
        assert not route.spec.security.disable_access_control and not route.spec.pass_through


def test_the_worked_example_fails_over_and_limits_at_the_primary(scene):
    built = scene.build()
    north, south, west = (built.routes(zone)[NAME].spec.traffic for zone in ("north", "south", "west"))
    assert (north.failover, north.rate_limit.limits.second, south.rate_limit, west.rate_limit) == (None, 50, None, None)
    assert south.failover.target_zone_name == west.failover.target_zone_name == "north"
    assert [(address(one), one.zone_name) for one in south.failover.targets] == [(BACKEND, None)]
    assert [(address(one), one.zone_name) for one in west.failover.targets] == [(gateway("south") + API, "south")]
    assert "does not apply while zone south" in built.warned("spec.traffic.rateLimit.provider")


def test_the_worked_examples_status_and_identities(scene):
    built = scene.build()
    assert built.status(scene.exposure).fields == {
        "active": True,
        "route": ref(NAME, "north"),
        "proxyRoutes": [ref(NAME, "west")],
        "failoverRoutes": [ref(NAME, "south")],
    }
    assert built.status(scene.subscription).fields == {
        "gatewayUrl": f"https://any.west.example.com{API}",
        "idpIssuer": normal("west"),
        "route": ref(NAME, "west"),
        "consumeRoute": ref("west--till-stock", "west"),
        "failoverRoutes": [ref(NAME, "south")],
        "failoverConsumeRoutes": [ref("south--till-stock", "south")],
    }
    for zone, client in ("north", "depot--stock--ledger"), ("south", TILL), ("west", TILL):
        assert built.clients(zone).keys() == {("rover", "rover"), ("dev", client)}
        assert built.consumers(f"{zone}-standard").keys() == {"gateway", client}


@pytest.mark.parametrize(
    ("entry", "down", "through"),
    [
        ("west", (), ["west", "north"]),
        ("west", ("north",), ["west", "south"]),
        ("south", (), ["south", "north"]),
        ("south", ("north",), ["south"]),
    ],
)
def test_a_call_reaches_the_backend_whichever_zone_is_down(scene, entry, down, through):
    journey = scene.build().call(f"https://any.{entry}.example.com{API}/x", TILL, normal("west"), down)
    assert [hop.gateway for hop in journey.hops] == [f"{zone}-standard" for zone in through]
    assert journey.destination.url == "https://ledger.example.com:443/rest/x"


@pytest.mark.parametrize(
    ("aud", "claim"),
    [
        ({"value": "stock"}, {"value": "stock"}),
        ({"valueFrom": "ProviderClientId"}, {"value": "depot--stock--ledger"}),
        ({"valueFrom": "BasePath"}, {"value": API}),
        ({"valueFrom": "ConsumerClientId"}, {"valueFrom": "ConsumerClientId"}),
    ],
)
def test_the_audience_is_resolved_where_it_is_known_and_travels_to_the_secondary(scene, aud, claim):
    edit(scene.exposure, {"security.m2m.claims.aud": aud})
    found = routes(scene.build())
    for security in found["north"].spec.security, found["south"].spec.traffic.failover.security:
        assert [one.document() for one in security.m2m.claims] == [{"key": "aud", **claim}]
    assert found["west"].spec.security.m2m is found["west"].spec.traffic.failover.security is None


def test_an_api_without_subscribers_admits_nobody(plain):
    plain.remove(plain.subscription)
    built = plain.build()
    assert {zone: (issuers_of(r), admitted(r)) for zone, r in routes(built).items()} == {
        "north": ({normal("north")}, [])
    }
    assert built.call(gateway("north") + API, "depot--stock--ledger", normal("north")).answer.status == 403


def test_a_subscriber_in_the_providers_zone_needs_no_proxy_route(plain):
    move(plain, "north")
    assert {zone: (issuers_of(r), admitted(r)) for zone, r in routes(plain.build()).items()} == {
        "north": ({normal("north")}, [("north--till-stock", {"second": 5})])
    }


def test_the_primary_trusts_a_secondary_that_has_no_subscriber(scene):
    scene.remove(scene.subscription)
    found = routes(scene.build())
    assert (found.keys(), issuers_of(found["north"]), admitted(found["north"])) == (
        {"north", "south"},
        {lms("south")},
        ["gateway"],
    )


def test_a_subscriber_in_the_providers_zone_can_fail_over_through_others(scene):
    edit(scene.zones["north"], {"presets[2]": e.zone("north", failover=True)["spec"]["presets"][2]})
    edit(scene.exposure, {"traffic.failover": GONE})
    move(scene, "north")
    journey = scene.build().call(f"https://any.west.example.com{API}", TILL, normal("north"))
    assert ([hop.gateway for hop in journey.hops], journey.answer) == (["west-standard", "north-standard"], None)


def test_consumer_failover_stays_out_of_zones_that_cannot_see_the_api(scene):
    scene.zone("outer", "World", failover=True)
    assert scene.build().zones_with(NAME) == {"north", "south", "west"}
    edit(scene.exposure, {"visibility": "World"})
    assert "outer" in scene.build().zones_with(NAME)


def test_only_the_subscription_with_failover_is_admitted_elsewhere(scene):
    scene.of(scene.application("kiosk", "shop", "west"), e.api_subscription, API)
    found = routes(scene.build())
    assert [one.spec.consumer_name for one in found["south"].direct] == [TILL]
    assert {one.spec.consumer_name for one in found["west"].direct} == {TILL, "shop--kiosk"}


@pytest.mark.parametrize("kind", ["api", "event"])
@pytest.mark.parametrize(
    ("visibility", "of_home", "allowed"),
    [
        ("World", "Enterprise", {"home", "inner", "outer"}),
        ("World", "World", {"home", "inner", "outer"}),
        ("Enterprise", "Enterprise", {"home", "inner"}),
        ("Enterprise", "World", {"inner"}),
        ("Zone", "Enterprise", {"home"}),
        ("Zone", "World", {"home"}),
    ],
)
def test_visibility_decides_which_zones_may_subscribe(kind, visibility, of_home, allowed):
    scene, made = Scene(), {}
    resource, expose, use = {
        "api": (API, e.api_exposure, e.api_subscription),
        "event": ("a.v1", e.event_exposure, e.event_subscription),
    }[kind]
    scene.add(e.event_type("a.v1"))
    for zone, seen_by in ("home", of_home), ("inner", "Enterprise"), ("outer", "World"):
        scene.zone(zone, seen_by)
        scene.config(zone, None if zone == "inner" else "inner")
        made[zone] = scene.of(scene.application(zone, "shop", zone), use, resource)
    scene.of(scene.application("ledger", "depot", "home"), expose, resource, visibility=visibility)
    built = scene.build()
    reasons = {zone: built.status(subscription).reason for zone, subscription in made.items()}
    assert reasons == {zone: "Provisioned" if zone in allowed else "AccessDenied" for zone in made}


def test_an_override_replaces_the_default_limit_as_a_whole(plain):
    overrides = [{"subscriber": TILL, "limits": {"minute": 9}}, {"subscriber": "nobody", "limits": {"hour": 1}}]
    edit(plain.exposure, {"traffic.rateLimit.subscriberRateLimit.overrides": overrides})
    built = plain.build()
    assert admitted(routes(built)["west"]) == [("west--till-stock", {"minute": 9})]
    assert "no Application" in built.warned("spec.traffic.rateLimit.subscriberRateLimit.overrides[1].subscriber")


def test_a_remote_subscribers_credentials_reach_the_primary_and_the_secondary(scene):
    edit(scene.subscription, {"security.m2m.basic": {"username": "till", "password": "$<env:TEAM_SHOP__PAY__TILL>"}})
    found = routes(scene.build())
    for zone in "north", "south":
        assert {one.spec.security.m2m.basic.username for one in found[zone].same_name} == {"till"}
    assert found["north"].direct == ()


def test_the_primary_gets_the_upstreams_the_breaker_and_the_removed_headers(plain):
    upstreams = [{"url": "https://b.example.com", "weight": 3}, {"url": "http://a.example.com/x/"}]
    changes = {
        "upstreams": upstreams,
        "traffic.circuitBreaker": ON,
        "transformation.request.headers.remove": ["Cookie"],
    }
    edit(plain.exposure, changes)
    primary, proxy = (routes(plain.build())[zone].spec for zone in ("north", "west"))
    sent = [(address(one), one.weight) for one in primary.backend.upstreams]
    assert sent == [("https://b.example.com", 3), ("http://a.example.com:80/x/", 1)]
    assert (primary.traffic.circuit_breaker.enabled, primary.transformation.request.headers.remove) == (
        True,
        ("Cookie",),
    )
    assert proxy.traffic.circuit_breaker is proxy.transformation is None


def test_a_base_path_names_the_route_and_keeps_its_slash_only_upstream(plain):
    for document in plain.exposure, plain.subscription:
        edit(document, {"apiBasePath": "/Depot/stock_level/v3/"})
    edit(plain.zones["north"], {"presets[0].urls[0].basePath": "/env1"})
    built = plain.build()
    primary, proxy = (built.routes(zone)["depot-stock-level-v3"] for zone in ("north", "west"))
    assert primary.spec.paths == ("/env1/Depot/stock_level/v3",)
    assert upstream_of(proxy) == f"{gateway('north')}/env1/Depot/stock_level/v3/"


@pytest.mark.parametrize("changes", [{"apiBasePath": API.upper()}, {"organization": "partner"}])
def test_a_subscription_to_something_else_derives_nothing(scene, changes):
    edit(scene.subscription, changes)
    built = scene.build()
    assert built.status(scene.subscription).reason == "PreconditionNotMet"
    scene.remove(scene.subscription)
    assert built.deployment() == scene.build().deployment()


@pytest.mark.parametrize(
    ("changes", "path", "words"),
    [
        *(
            ({"apiBasePath": path}, "apiBasePath", "platform's own")
            for path in ("/auth/realms/x", "/zone-health/x", "/horizon/sse/v1/a.v1", "/horizon-west/callback/v1")
        ),
        ({"apiBasePath": "/"}, "apiBasePath", "no name"),
        ({"upstreams[0].url": "http://localhost:8001"}, "upstreams[0].url", "allowedHosts"),
        (
            {"security.m2m": {"externalIDP": IDP | {"tokenEndpoint": "https://a.b.svc/t"}}},
            "security.m2m.externalIDP.tokenEndpoint",
            "allowedHosts",
        ),
        (
            {"security.m2m": {"externalIDP": IDP | {"tokenEndpoint": "http://a.example.com"}}},
            "security.m2m.externalIDP.tokenEndpoint",
            "without TLS",
        ),
        ({"traffic.failover.zones": [{"name": "east"}]}, "traffic.failover.zones[0]", "no Zone 'east'"),
        ({"traffic.failover.zones": [{"name": "north"}]}, "traffic.failover.zones[0]", "its own zone"),
    ],
)
def test_a_faulty_exposure_is_refused(scene, changes, path, words):
    scene.refuses(edit(scene.exposure, changes), f"spec.{path}", words)


@pytest.mark.parametrize("path", [API, "/depot/stock-v3", "/Depot/stock_v3"])
def test_two_apis_of_one_route_name_are_refused(scene, path):
    second = scene.add(edit(renamed(scene.exposure, "second"), {"apiBasePath": path}), "depot--stock")
    scene.refuses(second, "spec.apiBasePath", "is taken by")


def test_a_second_subscription_of_one_application_is_refused(scene):
    scene.refuses(scene.add(renamed(scene.subscription, "twice"), "shop--pay"), "spec.apiBasePath", "is taken by")


@pytest.mark.parametrize(
    ("changes", "path", "words"),
    [
        ({"failover": OFF}, "traffic.failover.enabled", "no clients in other zones"),
        ({"needsClient": False}, "requestor", "both a client and a consumer"),
        ({"needsConsumer": False}, "requestor", "both a client and a consumer"),
        ({"zone.name": "south"}, "zone", "lives in zone south"),
    ],
)
def test_a_subscription_that_does_not_fit_its_application_is_refused(scene, changes, path, words):
    edit(scene.till, changes)
    scene.refuses(scene.subscription, f"spec.{path}", words)


def test_failover_needs_a_failover_preset_at_home(scene):
    move(scene, "north")
    scene.refuses(scene.subscription, "spec.traffic.failover.enabled", "no failover preset")


def test_a_failover_preset_on_another_gateway_is_refused(scene):
    other = {"name": "other", "admin": {"identityProviderRef": "primary", "url": "https://other.example.com"}}
    zone = edit(scene.zones["south"], {"gateways[1]": other, "presets[2].gatewayRef": "other"})
    scene.refuses(zone, "spec.presets[2].gatewayRef", "must use the gateway of the default API preset")


def test_a_limit_without_redis_is_an_error_at_home_and_blocks_only_a_subscriber_elsewhere(plain):
    edit(plain.zones["west"], {"redis": GONE})
    assert "needs Redis, and zone west" in plain.build().status(plain.subscription).message
    edit(plain.zones["north"], {"redis": GONE})
    plain.refuses(plain.exposure, "spec.traffic.rateLimit", "needs Redis")
