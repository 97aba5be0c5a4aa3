"""What a file in a team's folder cannot do to others."""

import shutil

import pytest

from tests import estates as e
from tests.topology.project import API, ENVIRONMENTS, STOREFRONT, TRACKER, TYPE, Project

SIDE = "teams/shop/side.yaml"
PASSWORD, UPSTREAM, AUDIENCE = (
    "spec.security.m2m.basic.password",
    "spec.upstreams[0].url",
    "spec.security.m2m.claims.aud.value",
)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def side(project, url="https://shop.example.com", path="/shop/side/v1", **m2m):
    more = {"security": {"m2m": m2m}} if m2m else {}
    return project.write(SIDE, e.api_exposure(STOREFRONT, path, upstreams=[{"url": url}], **more))


def sending(project, reference):
    return side(project, basic={"username": "u", "password": reference})


@pytest.mark.parametrize(
    ("case", "team", "paths"),
    [
        ("env-leak", "shop", [PASSWORD]),
        ("foreign-backend", "shop", ["spec.zone", UPSTREAM, AUDIENCE]),
        ("nested-path", "logistics", ["spec.apiBasePath"]),
    ],
)
def test_a_harmful_file_is_refused_and_its_victim_is_not(project, case, team, paths):
    shutil.copy(ENVIRONMENTS / "team-files" / f"{case}.yaml", project.folder / "teams" / team)
    assert [(one["file"], one["path"]) for one in project.problems()] == [
        (f"teams/{team}/{case}.yaml", path) for path in paths
    ]


@pytest.mark.parametrize(
    "reference",
    [
        *("env:HOME", "env:TEAM_DEPOT__KEY", "env:TEAM_SHOP__PAY__KEY", "env:TEAM_SHOP_KEY", "env:team_shop__key"),
        *("config:dataplane1KeycloakPassword", "config:aws:secretKey", "config:teams/shopping/key"),
        *("config:applications/depot--ledger/clientSecret", "config:apiexposures/storefront--shop-side-v1/x"),
        *("k8s:kube-system/root/key", "k8s:dev--dataplane2/rover/clientSecret", "k8s:dev--dataplane2--depot/a/b"),
        *("k8s:prod--dataplane2--shop/a/b", "k8s:dev--dataplane2--shop--pay/a/b"),
    ],
)
def test_a_secret_outside_the_teams_space_needs_a_grant(project, reference):
    project.settings(teams=[{"name": "depot", "secrets": [f"$<{reference}>"]}])
    project.refuses(sending(project, f"$<{reference}>"), PASSWORD, "not among the secrets of team shop")
    project.settings(teams=[{"name": "shop", "secrets": [f"$<{reference[:-1]}*>"]}])
    assert project.problems() == []


@pytest.mark.parametrize("reference", ["env:TEAM_SHOP__A_KEY", "config:teams/shop/a", "k8s:dev--dataplane2--shop/a/b"])
def test_the_plan_names_each_new_reference(project, reference):
    sending(project, f"$<{reference}>")
    assert f"$<{reference}>" in project.careful()
    project.commit()
    sending(project, "$<config:teams/shop/next>")
    assert "$<config:teams/shop/next>" in project.careful()


@pytest.mark.parametrize(
    "url",
    [
        *(f"https://ledger.depot.example.com{path}" for path in ("", "/rest/", "/rest/admin", "/events", "//REST")),
        *(f"https://ledger.depot.example.com{path}" for path in ("/%72est", "/x/../rest", "/x/..;/rest", "/rest;a=b")),
        *("https://LEDGER.depot.example.com.:443/rest", "http://ledger.depot.example.com/x/%252e%252e/rest"),
    ],
)
def test_another_teams_backend_is_refused_in_any_spelling(project, url):
    project.refuses(side(project, url), UPSTREAM, "of team depot")
    project.write(SIDE, e.event_subscription(STOREFRONT, "other.v1", delivery={"callback": f"{url}?a=b"}))
    project.refuses(SIDE, "spec.delivery.callback", "of team depot")


@pytest.mark.parametrize(
    "url", ["https://ledger.depot.example.com/restaurant", "https://notifier.shop.example.com", "https://a.b.solutions"]
)
def test_a_backend_of_ones_own_is_accepted(project, url):
    side(project, url)
    assert project.problems() == []


def test_settings_share_a_backend_among_the_teams_that_list_it(project):
    url = "https://ledger.depot.example.com/rest"
    project.settings(teams=[{"name": name, "backends": [url]} for name in ("depot", "shop")])
    side(project, url)
    assert project.problems() == []
    assert "spec.teams[shop].backends" in project.careful()
    third = project.write("teams/logistics/x.yaml", e.api_exposure(TRACKER, "/x", upstreams=[{"url": url}]))
    project.refuses(third, UPSTREAM, "Settings keep")


def test_settings_keep_what_a_team_does_not_use_yet(project):
    kept = {"backends": ["*.depot.example.com"], "paths": ["/depot"], "eventTypes": ["com.acme.stock"]}
    project.settings(teams=[{"name": "depot", **kept}])
    assert project.problems() == []
    project.refuses(side(project, "https://admin.depot.example.com"), UPSTREAM, "for team depot")
    project.refuses(side(project, path="/depot/stock/v4"), "spec.apiBasePath", "for team depot")
    project.refuses(project.write(SIDE, e.event_type("com.acme.stock.sold.v1")), "spec.type", "for team depot")


def test_where_nothing_tells_whose_a_backend_is_both_teams_hear_of_it(project):
    other = e.api_exposure(TRACKER, "/x", upstreams=[{"url": "https://a.example.com"}])
    files = {side(project, "https://a.example.com"), project.write("teams/logistics/x.yaml", other)}
    assert {one["file"] for one in project.problems()} == files


@pytest.mark.parametrize(
    "url",
    [
        *("https://gateway-admin.dataplane1.example.com:8444", "https://idp.dataplane2.example.com/auth/admin"),
        *("https://api.dataplane1.example.com/depot/stock/v3", "https://horizon-config.dataplane1.example.com"),
        *("http://starlight.horizon.svc:8080/v1/dev/events", "http://pulsar.horizon:8080"),
    ],
)
def test_the_platforms_servers_are_refused_even_among_allowed_hosts(project, url):
    project.settings(allowedHosts=["*.svc", "*.horizon"])
    project.refuses(side(project, url), UPSTREAM, "of the platform")


@pytest.mark.parametrize(
    ("host", "allowed"),
    [
        *(("10.1.2.3", "10.0.0.0/8"), ("192.168.0.7", "192.168.0.7"), ("100.64.0.1", "100.64.0.0/10")),
        *(("[fd00::1]", "fd00::/8"), ("[::ffff:10.1.2.3]", "10.1.0.0/16"), ("[64:ff9b::a01:203]", "64:ff9b::/96")),
        *(("till.shop", "*.shop"), ("db-0.db.shop", "*.shop"), ("a.b.internal", "*.internal")),
        ("10-1-2-3.shop.pod", "*.pod"),
        *((f"till.{namespace}", f"*.{namespace}") for namespace in ("dev", "test", "qa", "app", "db")),
    ],
)
def test_a_private_host_needs_settings(project, host, allowed):
    project.refuses(side(project, f"http://{host}"), UPSTREAM, "private address")
    project.settings(allowedHosts=[allowed])
    assert project.problems() == []


def test_a_private_host_can_be_given_to_one_team(project):
    project.settings(teams=[{"name": "shop", "backends": ["*.shop.svc"]}])
    side(project, "http://till.shop.svc.cluster.local")
    assert project.problems() == []


@pytest.mark.parametrize(
    "audience",
    [
        *("depot--ledger", "Depot--Ledger", "depot--future", "rover", API, f"{API}/items"),
        *("https://ledger.depot.example.com/rest", f"https://api.dataplane1.example.com{API}"),
    ],
)
def test_another_teams_audience_is_refused(project, audience):
    project.refuses(side(project, claims={"aud": {"value": audience}}), AUDIENCE, audience)


@pytest.mark.parametrize("audience", ["shop--notifier", "side", "https://api.dataplane2.example.com/shop/side/v1"])
def test_an_audience_of_ones_own_is_accepted(project, audience):
    side(project, claims={"aud": {"value": audience}})
    assert project.problems() == []


@pytest.mark.parametrize("path", ["/depot", "/depot/stock/v3/shop", "/Depot/Stock/v3/x", API, "/depot/stock-v3"])
def test_a_path_that_overlaps_another_teams_is_the_takers_error_in_any_zone(project, path):
    (project.folder / "teams/shop/storefront.yaml").unlink()
    project.write(SIDE, STOREFRONT, e.api_exposure(STOREFRONT, path))
    project.refuses(SIDE, "spec.apiBasePath", "teams/depot/ledger.yaml")


@pytest.mark.parametrize(
    ("hostnames", "path", "refused"),
    [
        (["api.dataplane3.example.com"], "/legacy/v1/admin", True),
        (["api.dataplane3.example.com"], "/legacy", False),
        ([], "/legacy", True),
        (["other.example.com"], "/legacy/v1/admin", False),
    ],
)
def test_a_team_takes_no_calls_from_the_platforms_routes(project, hostnames, path, refused):
    backend = {"upstreams": [{"scheme": "https", "hostname": "old.example.com", "port": 443}]}
    spec = {"hostnames": hostnames, "paths": ["/legacy/v1"], "backend": backend, "passThrough": True}
    project.write("route.yaml", e.manifest("Route", "old", gatewayRef={"name": "dataplane3-standard"}, **spec))
    side(project, path=path)
    assert [one["file"] for one in project.problems()] == [SIDE] * refused
    project.refuses(side(project, "https://old.example.com/x"), UPSTREAM, "of the platform")


def idp(endpoint="https://login.example.com/token", user="depot"):
    login = {"username": user, "password": "plain"}
    return {"tokenEndpoint": endpoint, "tokenRequest": "client_secret_basic", "grantType": "password", "basic": login}


def test_a_team_cannot_draw_another_teams_token_from_the_gateways_cache(project):
    ledger = e.application("ledger", "depot", "dataplane1")
    project.write("teams/depot/x.yaml", e.api_exposure(ledger, "/x", security={"m2m": {"externalIDP": idp()}}))
    project.refuses(side(project, externalIDP=idp()), "spec.security.m2m.externalIDP", "the account 'depot'")
    side(project, externalIDP=idp(user="shop"))
    assert project.problems() == []


@pytest.mark.parametrize(("realm", "refused"), [("partners", False), ("master", True), ("x/../master", True)])
def test_a_token_endpoint_is_none_of_the_platforms_own(project, realm, refused):
    side(
        project,
        externalIDP=idp(f"https://idp.dataplane1.example.com/auth/realms/{realm}/protocol/openid-connect/token"),
    )
    assert [one["file"] for one in project.problems()] == [SIDE] * refused


def test_one_subscriber_cannot_fill_the_header_that_all_share(project):
    use = e.api_subscription(TRACKER, API, security={"m2m": {"scopes": ["x" * 3000]}})
    project.refuses(project.write("teams/logistics/x.yaml", use), "spec.security", "one header")


def test_a_provider_cannot_send_a_subscribers_events_to_a_third_teams_backend(project):
    project.edit("teams/logistics/dispatch.yaml", "[depot, shop]", "[depot]")
    project.approve("notifier--parcel-shipped")
    project.edit("teams/logistics/approvals/*", "notifier.shop.example.com/events", "ledger.depot.example.com/rest")
    assert "keeps running" not in project.status()["notifier--parcel-shipped"]["message"]
    assert "callback=https://ledger.depot.example.com/rest" not in project.run("render").stdout


def test_a_former_providers_approvals_hold_up_nobody_and_grant_nothing(project):
    project.write("teams/logistics/x.yaml", e.api_subscription(TRACKER, "/shared/v1"))
    project.write("teams/depot/x.yaml", e.api_exposure(e.application("ledger", "depot", "dataplane1"), "/shared/v1"))
    project.approve("tracker--shared-v1")
    project.commit()
    (project.folder / "teams/depot/x.yaml").unlink()
    project.write(SIDE, e.api_exposure(STOREFRONT, "/shared/v1", approval={}))
    assert project.stopped() == {"tracker--shared-v1": "ApprovalPending"}
    assert "pass from team depot to shop" in project.careful()


def test_the_plan_says_when_a_subscriber_gets_every_event_and_field(project):
    project.edit("teams/shop/notifier.yaml", "  scopes: [express]\n", "")
    assert f"shop--notifier to {TYPE} gets every event and every field" in project.careful()


@pytest.mark.parametrize(
    ("file", "old", "new", "words"),
    [
        ("shop/notifier", "[express]", "[all]", "every event and every field"),
        ("logistics/dispatch", "[parcelId, shippedAt]", "[parcelId]", "gets other events or fields"),
        ("depot/ledger", "strategy: Simple", "strategy: Auto", "Simple → Auto"),
        ("depot/ledger", "[shop]", "[shop, logistics]", "spec.approval.trustedTeams"),
    ],
)
def test_the_plan_says_when_access_widens(project, file, old, new, words):
    project.edit(f"teams/{file}.yaml", old, new)
    assert words in project.careful()


def test_a_provider_cannot_send_events_to_its_subscribers_api(project):
    side(project, "https://shop.example.com/rest")
    project.edit("teams/logistics/dispatch.yaml", "[depot, shop]", "[depot]")
    project.approve("notifier--parcel-shipped")
    project.edit("teams/logistics/approvals/*", "notifier.shop.example.com/events", "shop.example.com/rest/admin")
    assert "callback=https://shop.example.com/rest" not in project.run("render").stdout


def test_a_third_team_cannot_displace_the_version_that_a_provider_approved(project):
    use = e.api_subscription(TRACKER, API)
    project.write("teams/logistics/x.yaml", use)
    project.approve(name := use["metadata"]["name"])
    project.write("teams/logistics/x.yaml", e.api_subscription(TRACKER, API, security={"m2m": {"scopes": ["write"]}}))
    forged = e.decision(e.api_subscription(TRACKER, "/shop/x")) | {"timestamp": "2999-01-01T00:00:00Z"}
    approval = e.approval(use, forged) | {"metadata": {"name": "forged"}}
    project.write(SIDE, e.api_exposure(STOREFRONT, "/shop/x", approval={}), approval)
    assert project.status()[name]["urls"]["api"].endswith(API)


def test_a_token_endpoint_is_no_other_teams_backend(project):
    url = "https://ledger.depot.example.com/rest/token"
    project.refuses(side(project, externalIDP=idp(url)), "spec.security.m2m.externalIDP.tokenEndpoint", "team depot")
    project.settings(teams=[{"name": name, "backends": ["ledger.depot.example.com"]} for name in ("depot", "shop")])
    assert project.problems() == []
    project.settings(teams=[{"name": "depot", "backends": ["*.depot.example.com"]}])
    side(project, externalIDP=idp("https://admin.depot.example.com/token"))
    project.refuses(SIDE, "spec.security.m2m.externalIDP.tokenEndpoint", "team depot")


def test_a_team_cannot_stand_in_for_an_application_that_the_platform_names(project):
    def placed(document, namespace):
        return document | {"metadata": document["metadata"] | {"namespace": namespace}}

    billing = e.application("billing", "finance", "dataplane2")
    project.write("billing.yaml", placed(billing, "apps"), placed(e.api_subscription(billing, API), "uses"))
    project.write(SIDE, placed(e.application("billing", "shop", "dataplane2"), "uses"))
    project.refuses("billing.yaml", "spec.requestor", "several Applications are named 'billing'")


@pytest.mark.parametrize("link", [False, True])
def test_a_team_reads_no_hidden_file(project, link):
    (project.folder / ".credentials.json").write_text('{"password": "hunter2"}')
    if link:
        (project.folder / "teams/shop/schema.json").symlink_to("../../.credentials.json")
    event_type = e.event_type("com.acme.sold.v1")
    event_type["spec"]["specification"] = "schema.json" if link else "../../.credentials.json"
    project.write(SIDE, event_type)
    (problem,) = project.problems()
    assert problem["file"].startswith("teams/shop/") and "hidden" in problem["message"]


def rover(**spec):
    spec = {"zone": "dataplane2"} | spec
    return {"apiVersion": "tcp.ei.telekom.de/v1", "kind": "Rover", "metadata": {"name": "kiosk"}, "spec": spec}


def exposing(**fields):
    return rover(exposures=[{"basePath": "/shop/kiosk/v1", "upstream": "https://kiosk.example.com"} | fields])


LEDGER, LEAK = "https://ledger.depot.example.com/rest", "$<env:HOME>"


@pytest.mark.parametrize(
    ("document", "path", "words"),
    [
        (rover(clientSecret=LEAK), "spec.clientSecret", "not among the secrets"),
        (exposing(upstream=LEDGER), "spec.exposures[0].upstream", "of team depot"),
        (exposing(upstream="http://10.1.2.3"), "spec.exposures[0].upstream", "private address"),
        (exposing(basePath=f"{API}/shop"), "spec.exposures[0].basePath", "of team depot"),
        (
            exposing(
                upstream="", loadBalancing={"servers": [{"upstream": "https://a.example.com"}, {"upstream": LEDGER}]}
            ),
            "spec.exposures[0].loadBalancing.servers[1].upstream",
            "of team depot",
        ),
        (
            exposing(security={"basicAuth": {"username": "u", "password": LEAK}}),
            "spec.exposures[0].security.basicAuth.password",
            "not among the secrets",
        ),
        (
            exposing(security={"tokenEndpoint": LEDGER}),
            "spec.exposures[0].security.tokenEndpoint",
            "team depot",
        ),
        (
            exposing(security={"claims": {"aud": {"value": "depot--ledger"}}}),
            "spec.exposures[0].security.claims.aud.value",
            "client of team depot",
        ),
        (
            rover(subscriptions=[{"basePath": API, "security": {"clientId": "a", "clientKey": LEAK}}]),
            "spec.subscriptions[0].security.clientKey",
            "not among the secrets",
        ),
        (
            rover(subscriptions=[{"eventType": TYPE, "callback": LEDGER}]),
            "spec.subscriptions[0].callback",
            "of team depot",
        ),
    ],
)
def test_the_short_form_has_the_same_limits(project, document, path, words):
    project.refuses(project.write(SIDE, document), path, words)


def test_a_rovers_namespace_does_not_name_its_team(project):
    document = rover(subscriptions=[{"basePath": API}])
    document["metadata"]["namespace"] = "dev--depot"
    project.write(SIDE, document)
    assert project.status()["kiosk"]["clientId"] == "shop--kiosk"
