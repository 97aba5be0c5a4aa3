"""Stock Kong without servers. What it does with calls is in tests/servers/test_stock.py."""

import pytest

from tests import estates as e
from tests.entities import scenarios as s
from zonemesh import manifests as m
from zonemesh.desired.contract import Serving, opened
from zonemesh.errors import Invalid
from zonemesh.estate import derive
from zonemesh.review.deck import deck
from zonemesh.review.plan import compare, plan
from zonemesh.review.trace import Tracer, call_to
from zonemesh.sandbox.relocation import Addresses

API, CALLER = "/orders/v1", "billing--invoicing@west"
ISSUER = "https://idp.north.example.com/auth/realms/dev"
CHECKOUT, INVOICING = e.application("checkout", "orders", "north"), e.application("invoicing", "billing", "west")
LISTED = {"security": {"ipRestrictions": {"allow": ["192.0.2.0/24"]}}}
HOURLY = {"limits": {"hour": 5}}
ZONES = "north", "west", "south"
NONE = frozendict()


def files(*more, exposure=NONE, subscription=NONE, application=NONE, **settings):
    invoicing = INVOICING | {"spec": {**INVOICING["spec"], **application}}
    subscribed = [] if subscription is None else [e.api_subscription(invoicing, API, **subscription)]
    platform = [e.manifest("Environment", "dev"), e.manifest("Settings", "dev", **{"runtime": "stockKong"} | settings)]
    zones = {name: e.zone(name) for name in ZONES}
    zones |= {one["metadata"]["name"]: one for one in more if one["kind"] == "Zone"}
    return {
        "platform.yaml": [*platform, *zones.values(), *(one for one in more if one["kind"] != "Zone")],
        "orders.yaml": [CHECKOUT, e.api_exposure(CHECKOUT, API, **exposure)],
        "billing.yaml": [invoicing, *subscribed],
    }


def built(*more, **edits):
    return derive(e.load(files(*more, **edits)))


def errors(*more, **edits):
    try:
        problems = built(*more, **edits).warnings
    except Invalid as invalid:
        problems = invalid.problems
    return [(one.file, one.path, one.message) for one in problems if one.severity == "error"]


def route(**spec):
    usual = {"gatewayRef": {"name": "north-standard"}, "security": s.security(trustedIssuers=[ISSUER])}
    return s.route("own", **usual | spec)


def over_http(name):
    zone = e.zone(name)
    zone["spec"]["presets"][0]["urls"][0]["scheme"] = "http"
    return zone


def upstreams(*urls, **more):
    return {"upstreams": [{"url": url, "weight": 1, **more} for url in urls]}


def m2m(**members):
    return {"security": {"m2m": members}}


IDP = {"tokenEndpoint": "https://login.example.com/token", "tokenRequest": "client_secret_post"}
IDP |= {"grantType": "client_credentials", "client": {"clientId": "a", "clientSecret": "$<env:A>"}}
BOTH_LIMITS = {"traffic": {"rateLimit": {"provider": HOURLY, "subscriberRateLimit": {"default": HOURLY}}}}
DYNAMIC = {"traffic": {"dynamicUpstream": {"queryParameter": "to"}}}
NAMES_CALLER = {"transformation": {"request": {"headers": {"add": ["Caller:admin"]}}}}
A, B = "https://a.example.com/x", "https://b.example.com/x"
ADMIN = "https://gateway-admin.west.example.com/admin-api"
REFUSED = {
    "a token from elsewhere": ([], {"exposure": m2m(externalIDP=IDP)}, "spec.security", "has no externalIDP"),
    "scopes": ([], {"exposure": m2m(scopes=["read"])}, "spec.security", "has no scopes"),
    "an audience": ([], {"exposure": m2m(claims={"aud": {"value": "a"}})}, "spec.security", "has no claims"),
    "a subscriber's scopes": ([], {"subscription": m2m(scopes=["read"])}, "spec.security", "signs no token"),
    "both limits": ([], {"exposure": BOTH_LIMITS}, "spec.traffic.rateLimit", "escapes the route's"),
    "two paths": ([], {"exposure": upstreams(A, f"{B}/y")}, "spec.upstreams", "share their scheme and path"),
    "two schemes": ([], {"exposure": upstreams(A, B.replace("s:", ":"))}, "spec.upstreams", "share their scheme"),
    "another's upstream": ([], {"exposure": upstreams("https://a-v1.zonemesh.invalid")}, "spec.upstreams", "another"),
    "the Admin API": ([], {"exposure": upstreams(ADMIN)}, "spec.upstreams", "Admin API"),
    "a way to it": ([], {"exposure": upstreams(ADMIN.removesuffix("/admin-api"))}, "spec.upstreams", "Admin API"),
    "its own port": ([], {"exposure": upstreams(ADMIN.replace("/admin-api", ":8444"))}, "spec.upstreams", "Admin API"),
    "an IP list across zones": ([], {"application": LISTED}, "spec.security", "under egress in Settings"),
    "events": ([e.event_config("north")], {}, "spec", "carries no events"),
    "a zone without TLS": ([over_http("north")], {}, "spec.presets[0].urls", "without TLS"),
    "a passed token": ([], {"callerToken": [API]}, "spec.callerToken", "no backend gets a token"),
    "a dynamic upstream": ([route(**DYNAMIC)], {}, "spec.traffic.dynamicUpstream", "changes a call's target"),
    "a foreign issuer": ([route(security=s.security())], {}, "spec.security.trustedIssuers", s.ISSUER),
    "a proxy to a backend": ([route(type="proxy")], {}, "spec.backend.upstreams", "would get the caller's token"),
    "a fixed caller": ([route(**NAMES_CALLER)], {}, "spec.transformation", "names the caller"),
    "a consumer without a client": (
        [e.manifest("Consumer", "a", gateway={"name": "north-standard"}, name="a")],
        {},
        "spec.name",
        "zonemesh makes",
    ),
}


@pytest.mark.parametrize("case", REFUSED)
def test_refuses_with_the_reason(case):
    more, edits, path, words = REFUSED[case]
    ((_, at, message),) = errors(*more, **edits)
    assert at == path and words in message


def test_the_same_manifests_run_on_either_runtime():
    for runtime, plugin in ("jumper", "jwt-keycloak"), ("stockKong", "jwt"):
        kong = s.bodies(built(route(), runtime=runtime), "north-standard")
        assert {key for _, key in kong if "jwt" in key} == {f"orders-v1//{plugin}", f"own//{plugin}"}


@pytest.mark.parametrize("seed", range(4))
def test_exactly_the_granted_subscriptions_pass_and_no_backend_gets_a_token(seed):
    estate_files = e.documents("random", seed)
    for name, held in estate_files.items():
        estate_files[name] = held = [one for one in held if "Event" not in one["kind"] and one["kind"] != "Approval"]
        for one in held:
            if one["kind"] == "Settings":
                one["spec"]["runtime"] = "stockKong"
            elif one["kind"].startswith("Api"):
                one["spec"].pop("security", None)
                one["spec"].get("traffic", {}).get("rateLimit", {}).pop("provider", None)
                one["spec"].get("traffic", {}).pop("rateLimit", None)
            for preset in one["spec"].get("presets", ()) if one["kind"] == "Zone" else ():
                for url in preset["urls"]:
                    url.pop("basePath", None)
    estate = derive(e.load({name: held for name, held in estate_files.items() if held}))
    tracer, statuses = Tracer(estate), [one for one in estate.topology.statuses if one.origin.kind == "ApiSubscription"]
    assert statuses and not estate.runtime.signs
    for status in statuses:
        (leg,) = tracer.of(status.origin)
        assert bool(leg.check) != status.ready, leg
        if status.ready:
            assert not leg.journey.destination.values("authorization")
            assert leg.journey.destination.values("caller") == [f"{status.application.client_id}@{status.zone}"]


def test_an_ip_list_closes_the_providers_gateway_to_all_but_the_subscribers_own():
    def verdict(estate, zone, address):
        call = call_to(f"https://api.{zone}.example.com{API}", address=address)
        return Tracer(estate).of_url(call, "billing--invoicing").check

    estate = built(application=LISTED, egress={"west": ["198.51.100.7"]})
    assert [verdict(estate, "west", one) for one in ("192.0.2.1", "203.0.113.1")] == ["", "address"]
    assert [verdict(estate, "north", one) for one in ("192.0.2.1", "198.51.100.7")] == ["address", ""]
    assert verdict(built(application=LISTED), "north", "203.0.113.1") == "address"


def test_a_suspended_subscriber_is_refused_by_the_provider_before_its_own_zone_deploys():
    subscription = e.api_subscription(INVOICING, API)
    suspension = e.approval(subscription, e.decision(subscription), e.decision(subscription, "Suspend"))
    estate = built(suspension, layout="perZone")
    leg = Tracer(estate).of_url(call_to(f"https://api.north.example.com{API}"), "billing--invoicing")
    assert leg.reason == "403 You cannot consume this service"


def test_trace_follows_the_health_checks_to_the_standby():
    estate = built(exposure={"traffic": {"failover": {"zones": [{"name": "south"}]}}})
    for down, gateways in ((), ["west", "north"]), (["north"], ["west", "south"]), (["north", "south"], ["west"]):
        (leg,) = Tracer(estate, down).of(estate.manifests.of(m.ApiSubscription)[0])
        assert [hop.gateway.removesuffix("-standard") for hop in leg.journey.hops] == gateways
        assert leg.reason == ("503 failure to get a peer from the ring-balancer" if len(down) == 2 else "")


def test_a_call_straight_to_the_standby_escapes_nothing_that_the_providers_route_does():
    traffic = {"failover": {"zones": [{"name": "south"}]}, "circuitBreaker": {"enabled": True}}
    exposure = {"traffic": traffic | {"rateLimit": {"provider": HOURLY}}}
    estate = built(exposure=exposure | {"transformation": {"request": {"headers": {"remove": ["X-Secret"]}}}})
    north, south = (s.bodies(estate, f"{zone}-standard") for zone in ("north", "south"))
    assert south["plugins", "orders-v1//rate-limiting"]["config"]["hour"] == 5
    assert "X-Secret" in south["plugins", "orders-v1//request-transformer"]["config"]["remove"]["headers"]
    assert south[breaker := ("upstreams", "orders-v1.zonemesh.invalid")] == north[breaker]


def test_plan_tells_of_a_new_backend_and_shows_no_password():
    login = m2m(basic={"username": "gateway", "password": "hunter2-hunter2"})
    report = compare(built(exposure=upstreams(A, B)), built(exposure=upstreams(A, B.replace("b.", "c.")) | login))
    assert "b.example.com:443 → c.example.com:443 for route orders-v1" in report.text()
    assert "Authorization.username" in report.text() and "hunter2" not in f"{report.text()} {report.json()}"


def test_a_deck_file_nests_the_keys():
    consumer = next(one for one in deck(built(), "north-standard")["consumers"] if one["username"] == CALLER)
    assert [one["key"] for one in consumer["jwt_secrets"]] == [f"{CALLER}#RS256", f"{CALLER}#RS512"]


@pytest.mark.parametrize(("ours", "theirs"), [("jumper", "stockKong"), ("stockKong", "jumper")])
def test_a_mesh_of_the_other_kind_is_refused(ours, theirs):
    def joined(runtime):
        own = [e.manifest("Environment", "dev"), e.manifest("Settings", "dev", runtime=ours), e.zone("east")]
        declared = e.load({"all.yaml": [*own, e.manifest("ZoneReference", "north", stack="dev.north")]})
        return derive(m.join(declared, {"north": opened(Serving(built(runtime=runtime)).contract("north"))}))

    assert "north" in joined(ours).topology.zones
    with pytest.raises(Invalid, match=f"its runtime is not {ours}"):
        joined(theirs)


@pytest.mark.parametrize("runtime", ["jumper", "stockKong"])
def test_timeouts_and_plugins_go_by_gateway_and_by_api_and_the_later_entry_wins(runtime):
    everywhere = {"timeouts": {"read": "5s", "connect": "250ms"}, "plugins": {"cors": {"origins": ["*"]}}}
    narrow = {"gateway": "north-standard", "api": API, "timeouts": {"read": "2m"}, "plugins": {"cors": {"max_age": 9}}}
    estate = built(route(), runtime=runtime, routes=[everywhere, narrow])
    north, west = (s.bodies(estate, f"{zone}-standard") for zone in ("north", "west"))

    def given(kong, name):
        service, cors = kong["services", name], kong["plugins", f"{name}//cors"]["config"]
        return [service[f"{key}_timeout"] for key in ("connect", "read", "write")], cors["origins"], cors["max_age"]

    assert given(north, "orders-v1") == ([250, 120000, 60000], None, 9)
    assert given(north, "own") == given(west, "orders-v1") == ([250, 5000, 60000], ["*"], None)
    assert ("plugins", "north-standard--zone-health//cors") not in north


def test_a_log_gets_none_of_the_credentials_that_travel_to_jumper():
    estate = built(runtime="jumper", routes=[{"plugins": {"file-log": {"path": "/dev/stdout"}}}])
    hidden = s.bodies(estate, "north-standard")["plugins", "orders-v1//file-log"]["config"]["custom_fields_by_lua"]
    names = "jumper_config", "routing_config", "x-spacegate-token", "x-token-exchange"
    assert hidden == {f"request.headers.{name}": "return nil" for name in names}


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        *(({"plugins": {name: {}}}, "cors") for name in ("jwt", "acl", "key-auth", "pre-function", "proxy-cache")),
        ({"plugins": {"cors": {"origin": ["*"]}}}, "origins"),
        ({"plugins": {"http-log": {"queue": {"max_entry": 1}}}}, "max_entries"),
        ({"plugins": {"http-log": {"custom_fields_by_lua": {"a": "return 1"}}}}, "runs code"),
        ({"plugins": {"http-log": {"headers": {"key": "$<env:KEY>"}}}}, "no secret reference"),
        ({"gateway": "north"}, "north-standard"),
        ({"timeouts": {"read": "0s"}}, "between 1ms"),
    ],
)
def test_refuses_a_further_plugin_that_could_weaken_a_route_and_bad_settings(entry, words):
    ((_, path, message),) = errors(routes=[entry])
    assert path.startswith("spec.routes[0]") and words in message


def test_plan_sees_the_providers_kong_change_with_a_subscriber_in_another_zone(tmp_path):
    ledger = e.application("ledger", "depot", "west")
    other = {"ledger.yaml": [ledger, e.api_subscription(ledger, API)]}
    before, after = e.save(tmp_path / "a", files(subscription=None) | other), e.save(tmp_path / "b", files() | other)
    assert f"{CALLER} may call route orders-v1 in zones north, west" in plan(after, str(before)).text()


@pytest.mark.parametrize("moved", [False, True], ids=["as written", "in the sandbox"])
def test_a_declared_proxy_passes_its_callers_on_to_a_route_that_admits_its_gateway(moved):
    def declared(admits):
        west, gateway = ISSUER.replace("north", "west"), "https://api.west.example.com/auth/realms/dev"
        primary = route(security=s.security(trustedIssuers=[gateway], defaultConsumers=admits))
        proxy = s.route("to-own", [s.upstream("api.example.com", "/own")], type="proxy", hostnames=["edge.example.com"])
        proxy["spec"]["gatewayRef"]["name"] = "west-standard"
        proxy["spec"]["security"] = s.security(trustedIssuers=[west], defaultConsumers=["billing--invoicing"])
        written = e.load(files(primary, proxy))
        addresses = Addresses(keycloaks={zone: f"http://127.0.0.1:{port}/auth" for port, zone in enumerate(ZONES, 2)})
        return s.bodies(derive(addresses.relocate(written) if moved else written), "north-standard")

    assert declared(["gateway"])["plugins", "own//acl"]["config"]["allow"] == [CALLER]
    assert declared([])["plugins", "own//acl"]["config"]["allow"] == ["__deny_all__"]
