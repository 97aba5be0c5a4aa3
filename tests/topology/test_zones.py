import pytest

from tests import estates as e
from tests.topology.scene import GONE, Scene, edit, issuers_of, upstream_of
from zonemesh.manifests.contracts import contract_documents
from zonemesh.topology.zones import is_own_route

TEAM_API = {"name": "team-api", "path": "/team/api/v1", "url": "https://team.example.com/api/v1", "type": "TeamAPI"}
PROXY = {"name": "health-proxy", "path": "/health", "url": "http://health.example.com/", "type": "Proxy"}
IDP, ADMIN = "identityProviders[0]", "identityProviders[0].admin.url"
FAILOVER = {"name": "ConsumerFailover", "enabled": True}
ROTATION = {
    "enabled": True,
    "expirationPeriod": "720h",
    "gracePeriod": "24h",
    "notificationThresholds": [{"before": "1h"}],
}
AI = {
    "gateways[1]": {"name": "ai", "admin": {"identityProviderRef": "primary", "url": "https://ai-admin.example.com"}},
    "presets[2]": e.preset("ai", "AI", "ai.north.example.com", gatewayRef="ai"),
}


def north(changes, **environment):
    scene = Scene()
    scene.environment["spec"] = environment
    edit(scene.zone("north"), changes)
    return scene


def status(changes, **environment):
    scene = north(changes, **environment)
    return scene.build().status(scene.zones["north"]).fields


def ref(name):
    return {"name": name, "namespace": "dev--north"}


def test_the_status_names_all_that_a_zone_makes():
    fields = status(AI | {"managedRoutes.routes": [PROXY, TEAM_API]})
    presets = fields.pop("presets")
    assert [(one["name"], one["gatewayRef"], one["identityProviderRef"]) for one in presets] == [
        ("ai", ref("north-ai"), ref("north-primary")),
        ("default", ref("north-standard"), ref("north-primary")),
        ("events", ref("north-standard"), ref("north-primary")),
    ]
    assert fields == {
        "namespace": "dev--north",
        "realmName": "dev",
        "identityProvider": ref("north-primary"),
        "identityRealm": ref("dev"),
        "internalIdentityRealm": ref("rover"),
        "teamApiIdentityRealm": ref("team-dev"),
        "gateways": [
            {
                "name": name,
                "gateway": ref(f"north-{name}"),
                "adminClient": ref("rover-north-primary"),
                "consumer": ref(f"gateway-{name}"),
                "types": types,
            }
            for name, types in (("standard", ["API", "Event"]), ("ai", ["AI"]))
        ],
        "managedRoutes": [ref("north-standard--team-api"), ref("north-standard--health-proxy")],
        "features": [
            {"name": "Permissions", "enabled": False},
            {"name": "RateLimiting", "enabled": True},
            {"name": "SecretRotation", "enabled": False},
        ],
    }


LINKS = {
    "gatewayUrl": "https://api.north.example.com/",
    "gatewayIssuer": "https://idp.north.example.com/auth/realms/dev",
    "gatewayLmsIssuer": "https://api.north.example.com/auth/realms/dev",
    "internalIssuer": "https://idp.north.example.com/auth/realms/rover",
    "tokenUrl": "https://idp.north.example.com/auth/realms/dev/protocol/openid-connect/token",
}
URL = {"hostname": "b.example.com", "scheme": "http", "port": 443, "basePath": "/env1/"}


@pytest.mark.parametrize(
    ("changes", "different"),
    [
        ({}, {}),
        ({"visibility": "World"}, {"gatewayLmsIssuer": "https://api.north.example.com/spacegate/auth/realms/dev"}),
        (
            {"presets[0].urls": [{"hostname": "a.example.com", "hidden": True}, URL]},
            {
                "gatewayUrl": "http://b.example.com:443/env1/",
                "gatewayLmsIssuer": "http://b.example.com:443/env1/auth/realms/dev",
            },
        ),
        (
            {ADMIN: "https://admin.example.com:8443/kc/admin/realms/"},
            {
                "gatewayIssuer": "https://idp.north.example.com/kc/realms/dev",
                "internalIssuer": "https://admin.example.com:8443/kc/realms/rover",
                "tokenUrl": "https://idp.north.example.com/kc/realms/dev/protocol/openid-connect/token",
            },
        ),
        (
            {ADMIN: "https://idp.north.example.com/admin/realms"},
            {
                "gatewayIssuer": "https://idp.north.example.com/realms/dev",
                "internalIssuer": "https://idp.north.example.com/realms/rover",
                "tokenUrl": "https://idp.north.example.com/realms/dev/protocol/openid-connect/token",
            },
        ),
        (
            {ADMIN: "https://kc.example.com:8443/admin/realms", f"{IDP}.issuerHostname": GONE},
            {
                "gatewayIssuer": "https://kc.example.com:8443/realms/dev",
                "internalIssuer": "https://kc.example.com:8443/realms/rover",
                "tokenUrl": "https://kc.example.com:8443/realms/dev/protocol/openid-connect/token",
            },
        ),
        ({f"{IDP}.tokenUrl": "https://a.example.com/t"}, {"tokenUrl": "https://a.example.com/t"}),
        (
            {f"{IDP}.tokenUrl": "https://a.example.com/t", "presets[0].tokenUrl": "https://b.example.com/t"},
            {"tokenUrl": "https://b.example.com/t"},
        ),
        ({"permissions.apiBasePath": "/rights/"}, {"permissionsUrl": "https://api.north.example.com/rights/"}),
        ({"managedRoutes.routes": [TEAM_API]}, {"teamApiIssuer": "https://idp.north.example.com/auth/realms/team-dev"}),
        ({"managedRoutes.routes": [PROXY]}, {}),
    ],
)
def test_links_follow_the_preset_and_the_identity_provider(changes, different):
    assert status(changes)["presets"][0]["links"] == LINKS | different


def test_a_zone_may_leave_out_what_can_have_only_one_value():
    obvious = ("gateways[0].admin.identityProviderRef", "presets[0].identityProviderRef", "presets[0].gatewayRef")
    one_preset = {"presets": [e.preset("default", "API", "api.north.example.com")]}
    long = north(one_preset).build()
    short = north(one_preset | dict.fromkeys((*obvious, "presets[0].type"), GONE)).build()
    assert short.deployment() == long.deployment()
    assert contract_documents(short.estate.manifests, "north") == contract_documents(long.estate.manifests, "north")


@pytest.mark.parametrize("key", ["gatewayRef", "type"])
def test_a_zone_may_not_leave_out_a_choice(key):
    scene = north(AI | {f"presets[1].{key}": GONE})
    scene.refuses(scene.zones["north"], f"spec.presets[1].{key}", "is required, since the zone has several")


def test_the_realm_name_replaces_the_environments_in_realms_but_not_in_the_namespace():
    fields = status({}, realmName="default")
    assert (fields["realmName"], fields["namespace"]) == ("default", "dev--north")
    assert fields["presets"][0]["links"]["gatewayIssuer"] == "https://idp.north.example.com/auth/realms/default"


@pytest.mark.parametrize(("default", "chosen"), [(False, "default"), (True, "later")])
def test_the_default_preset_of_a_type_is_chosen_or_else_its_first(default, chosen):
    later = e.preset("later", "API", "later.example.com", default=default)
    zone = north({"presets[1].default": True, "presets[2]": later}).build().topology.zones["north"]
    assert (zone.api.spec.name, zone.preset("Event").spec.name, zone.preset("AI")) == (chosen, "events", None)


@pytest.mark.parametrize(
    ("of_zone", "of_preset", "enabled"),
    [
        ([], [], False),
        ([FAILOVER], [], True),
        ([FAILOVER], [FAILOVER | {"enabled": False}], False),
        ([FAILOVER | {"enabled": False}], [{"name": "consumerfailover", "enabled": True}], True),
    ],
)
def test_a_preset_inherits_the_zones_features_and_may_override_them(of_zone, of_preset, enabled):
    zone = north({"features": of_zone, "presets[0].features": of_preset}).build().topology.zones["north"]
    assert (zone.failover is zone.api) == enabled


def test_status_features_follow_the_settings():
    changes = {"redis": GONE, "permissions.apiBasePath": "/p", f"{IDP}.secretRotation": ROTATION}
    features = {one["name"]: one["enabled"] for one in status(changes)["features"]}
    assert features == {"Permissions": True, "RateLimiting": False, "SecretRotation": True}


@pytest.mark.parametrize(("visibility", "url"), [("World", "https://idp.north.example.com/auth"), ("Enterprise", None)])
def test_only_the_public_realms_of_a_world_zone_get_a_frontend_url(visibility, url):
    realms = north({"visibility": visibility, "managedRoutes.routes": [TEAM_API]}).build().topology.realms
    assert {realm.name: realm.frontend_url for realm in realms} == {"dev": url, "team-dev": url, "rover": None}


def test_every_realm_has_the_claims_and_only_the_default_one_rotates():
    realms = north({f"{IDP}.secretRotation": ROTATION, "managedRoutes.routes": [TEAM_API]}).build().topology.realms
    claims = {"originZone": "north", "originStargate": "https://api.north.example.com/"}
    assert [realm.claims for realm in realms] == [claims] * 3
    assert [realm.name for realm in realms if realm.rotation] == ["dev"]


def test_web_origins_reach_only_the_default_realms_clients():
    scene = north({f"{IDP}.allowedOrigins": ["https://app.example.com"]})
    scene.application("till", "shop", "north")
    assert {key: client.web_origins for key, client in scene.build().clients("north").items()} == {
        ("dev", "shop--till"): ("https://app.example.com",),
        ("rover", "rover"): (),
    }


def test_all_gateways_share_one_rover_client_and_the_redis():
    built = north(AI).build()
    (rover,) = built.clients("north").values()
    assert (rover.realm, rover.client_id, rover.secret.path) == (
        "rover",
        "rover",
        "zones/north/admin/rover/clientSecret",
    )
    assert list(built.topology.gateways) == ["north-ai", "north-standard"]
    for name, gateway in built.topology.gateways.items():
        admin = gateway.spec.admin
        assert (admin.client_id, admin.client_secret, admin.issuer_url) == (
            "rover",
            rover.secret,
            LINKS["internalIssuer"],
        )
        assert (gateway.spec.redis.host, list(built.consumers(name))) == ("redis.north.example.com", ["gateway"])


@pytest.mark.parametrize(("visibility", "prefix"), [("World", "/spacegate"), ("Enterprise", "")])
def test_identity_and_health_routes_cover_every_host_and_base_path_of_their_gateway(visibility, prefix):
    hidden = {"hostname": "a.example.com", "basePath": "/env1//", "hidden": True}
    changes = {"visibility": visibility, "presets[1].urls[1]": hidden, "managedRoutes.routes": [TEAM_API]}
    routes = north(changes).build().routes("north")
    del routes["north-standard--team-api"]
    expected = {"zone-health": ("/zone-health", "zone-health")}
    for realm in ("dev", "rover", "team-dev"):
        for role, path in (
            ("issuer", ""),
            ("certs", "/protocol/openid-connect/certs"),
            ("discovery", "/.well-known/openid-configuration"),
        ):
            expected[f"{realm}--{role}"] = f"{prefix}/auth/realms/{realm}{path}", f"{role}/{realm}"
    assert {name: (set(route.spec.paths), upstream_of(route)) for name, route in routes.items()} == {
        f"north-standard--{name}": ({path, f"/env1{path}"}, f"http://localhost:8081/api/v1/{upstream}")
        for name, (path, upstream) in expected.items()
    }
    for name, route in routes.items():
        assert route.spec.hostnames == ("a.example.com", "api.north.example.com")
        assert route.spec.pass_through and not issuers_of(route)
        assert route.spec.traffic.health_probe == name.endswith("zone-health")


def test_each_gateway_has_routes_for_its_own_presets_only():
    routes = [route for route in north(AI).build().topology.routes if route.gateway == "north-ai"]
    assert (len(routes), {route.spec.hostnames for route in routes}) == (7, {("ai.north.example.com",)})
    assert "north-ai--zone-health" in {route.name for route in routes}


def test_managed_routes_live_on_the_default_api_preset():
    later = e.preset("later", "API", "later.example.com", default=True)
    later["urls"][0]["basePath"] = "/env1"
    changes = {"visibility": "World", "presets[2]": later, "managedRoutes.routes": [TEAM_API, PROXY]}
    routes = north(changes).build().routes("north")
    team, proxy = routes["north-standard--team-api"], routes["north-standard--health-proxy"]
    assert team.spec.hostnames == proxy.spec.hostnames == ("later.example.com",)
    assert (team.spec.paths, upstream_of(team)) == (("/env1/team/api/v1",), "https://team.example.com/api/v1")
    assert (team.spec.pass_through, team.spec.security.disable_access_control) == (False, True)
    assert issuers_of(team) == {"https://idp.north.example.com/auth/realms/team-dev"}
    assert (proxy.spec.paths, upstream_of(proxy)) == (("/env1/health",), "http://health.example.com:80/")
    assert proxy.spec.pass_through and not issuers_of(proxy)


@pytest.mark.parametrize("url", ["http://localhost/api", "http://localhost:8081/api/v1"])
def test_a_managed_route_to_the_gateways_own_host_is_none_of_its_open_routes(url):
    routes = north({"managedRoutes.routes": [TEAM_API | {"url": url}]}).build().routes("north")
    own = {name for name, route in routes.items() if is_own_route(route)}
    assert "north-standard--team-api" in routes.keys() - own
    assert {"north-standard--zone-health", "north-standard--dev--certs"} <= own


@pytest.mark.parametrize(
    ("changes", "path", "words"),
    [
        ({ADMIN: "https://IDP.north.example.com:443/auth/admin/realms"}, ADMIN, "this Keycloak is taken"),
        (
            {ADMIN: "https://kc.example.com/auth/admin/realms", f"{IDP}.issuerHostname": "idp.north.example.com"},
            f"{IDP}.issuerHostname",
            "is taken",
        ),
        (
            {"gateways[0].admin.url": "https://gateway-admin.north.example.com/admin-api/"},
            "gateways[0].admin.url",
            "this Kong is taken",
        ),
        ({"presets[0].urls[0].hostname": "api.north.example.com"}, "presets[0].urls", "is taken"),
        ({ADMIN: "http://kc.example.com/admin/realms"}, ADMIN, "without TLS"),
        ({"gateways[0].admin.url": "http://kong.example.com"}, "gateways[0].admin.url", "without TLS"),
        ({"presets[0].tokenUrl": "http://kc.example.com/token"}, "presets[0].tokenUrl", "without TLS"),
        *(
            ({"managedRoutes.routes": [PROXY | {"path": path}]}, "managedRoutes.routes[0].path", "platform's own")
            for path in ("/auth/realms/other", "/spacegate/auth/realms/other", "/zone-health/x")
        ),
    ],
)
def test_a_zone_that_clashes_or_leaks_is_refused(changes, path, words):
    scene = north({})
    scene.refuses(edit(scene.zone("south"), changes), f"spec.{path}", words)


@pytest.mark.parametrize(("host", "allowed"), [("localhost", []), ("[::1]", []), ("kong.kong.svc", ["*.svc"])])
def test_an_admin_url_may_be_http_on_loopback_and_on_allowed_hosts(host, allowed):
    scene = north({"gateways[0].admin.url": f"http://{host}:8001"})
    scene.settings["spec"]["allowedHosts"] = allowed
    assert scene.build().topology.gateways["north-standard"].spec.admin.url == f"http://{host}:8001"


def test_a_namespace_longer_than_kubernetes_allows_is_refused():
    scene = Scene()
    scene.refuses(scene.zone("n" * 59), "metadata.name", "longer than 63")


def test_settings_for_an_unknown_zone_are_refused():
    scene = north({})
    scene.refuses(edit(scene.settings, {"zones": [{"name": "nroth"}]}), "spec.zones[0].name", "north")


def test_a_remote_organization_gets_only_a_namespace_of_its_own():
    scene = north({})
    before = scene.build().deployment()
    spec = {"clientId": "us", "issuerUrl": "https://partner.example.com/auth/realms/master", "zone": {"name": "north"}}
    organization = scene.add(e.manifest("RemoteOrganization", "partner", **spec))
    built = scene.build()
    assert (built.status(organization).fields, built.deployment()) == ({"namespace": "dev--partner"}, before)
    scene.refuses(edit(organization, {"id": "north"}), "spec.id", "is taken")
