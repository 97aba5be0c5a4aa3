import pytest

from tests import estates as e
from tests.topology.scene import (
    GONE,
    TYPE,
    dataplanes,
    edit,
    gateway,
    issuers_of,
    lms,
    normal,
    renamed,
    subscribe,
    upstream_of,
)

G1, G2, G3 = map(gateway, ("dp1", "dp2", "dp3"))
N1, N2, N3 = map(normal, ("dp1", "dp2", "dp3"))
L1, L2, L3 = map(lms, ("dp1", "dp2", "dp3"))
C1, C2, C3 = (f"/horizon-dp{n}/callback/v1" for n in (1, 2, 3))
V1, V2, V3 = (f"/horizon-dp{n}/voyager/v1" for n in (1, 2, 3))
EVENTS, VOYAGER = "/horizon/events/v1", "/horizon/voyager/v1"
PUBLISH = [EVENTS, "/horizon/publish/v1"]
SSE, STREAM = "sse--com-acme-parcel-shipped-v2", f"/horizon/sse/v1/{TYPE}"
DYNAMIC, OFF, ON = "http://localhost:8080/proxy", "ACL off", "ACL on"
STARLIGHT = "http://starlight.horizon.svc:8080/v1/dev/events"
PULSAR, REPLAY = "http://pulsar.horizon.svc:8080/v1/dev/sse", "http://voyager.horizon.svc:8080"

ROUTES = {
    ("dp1", "publish"): ("primary", PUBLISH, STARLIGHT, {N1, L2, L3}, OFF),
    ("dp1", "callback--dp1"): ("primary", [C1], DYNAMIC, {N1, L2, L3}, ON, "gateway", "eventstore"),
    ("dp1", "callback--dp2"): ("proxy", [C2], G2 + C2, {N1}, ON, "eventstore"),
    ("dp1", "callback--dp3"): ("proxy", [C3], G3 + C3, {N1}, ON, "eventstore"),
    ("dp1", "voyager--dp1"): ("primary", [VOYAGER, V1], REPLAY, {N1, L2, L3}, OFF, "gateway"),
    ("dp1", SSE): ("primary", [STREAM], PULSAR, {N1, L2, L3}, OFF, "gateway"),
    ("dp2", "publish"): ("proxy", PUBLISH, G1 + EVENTS, {N2}, OFF),
    ("dp2", "callback--dp2"): ("primary", [C2], DYNAMIC, {N2, L1, L3}, ON, "gateway", "eventstore"),
    ("dp2", "voyager--dp2"): ("proxy", [VOYAGER, V2], G1 + V1, {N2}, OFF),
    ("dp2", "voyager--dp1"): ("proxy", [V1], G1 + V1, {N2}, OFF),
    ("dp2", SSE): ("proxy", [STREAM], G1 + STREAM, {N2}, OFF),
    ("dp3", "publish"): ("proxy", PUBLISH, G1 + EVENTS, {N3}, OFF),
    ("dp3", "callback--dp3"): ("primary", [C3], DYNAMIC, {N3, L1, L2}, ON, "gateway", "eventstore"),
    ("dp3", "voyager--dp3"): ("proxy", [VOYAGER, V3], G1 + V1, {N3}, OFF),
    ("dp3", "voyager--dp1"): ("proxy", [V1], G1 + V1, {N3}, OFF),
    ("dp3", SSE): ("proxy", [STREAM], G1 + STREAM, {N3}, OFF),
}


@pytest.fixture
def scene():
    scene = dataplanes()
    scene.callback = subscribe(scene, "dp3")
    scene.stream = subscribe(scene, "dp3", "storefront", stream=True)
    return scene


def table(built):
    return {
        (zone, name): (
            route.spec.type,
            list(route.spec.paths),
            upstream_of(route),
            issuers_of(route),
            OFF if route.spec.security.disable_access_control else ON,
            *route.spec.security.default_consumers,
        )
        for zone in built.topology.zones
        for name, route in built.routes(zone).items()
        if route.origin.kind != "Zone"
    }


def ref(name, zone):
    return {"name": name, "namespace": f"dev--{zone}"}


def test_the_scenario_has_exactly_these_routes(scene):
    built = scene.build()
    assert (table(built), built.warnings) == (ROUTES, ())


def test_only_callback_primaries_are_dynamic_and_only_streams_unbuffered(scene):
    built = scene.build()
    for zone, name in ROUTES:
        spec = built.routes(zone)[name].spec
        parameter = spec.traffic.dynamic_upstream and spec.traffic.dynamic_upstream.query_parameter
        assert parameter == ("callback" if name == f"callback--{zone}" else None)
        assert (spec.buffering.disable_request_buffering, spec.buffering.disable_response_buffering) == (
            False,
            name == SSE,
        )
        assert (spec.hostnames, spec.pass_through, spec.security.realm_name) == (
            (f"api.{zone}.example.com",),
            False,
            "dev",
        )


def test_a_subscriber_zone_with_a_backend_of_its_own_changes_no_path_of_this_event(scene):
    before = scene.build().registered()
    scene.config("dp3")
    built = scene.build()
    assert built.registered() == before
    assert table(built) == ROUTES | {
        ("dp1", "publish"): ("primary", PUBLISH, STARLIGHT, {N1, L2}, OFF),
        ("dp1", "voyager--dp3"): ("proxy", [V3], G3 + V3, {N1}, OFF),
        ("dp2", "voyager--dp3"): ("proxy", [V3], G3 + V3, {N2}, OFF),
        ("dp3", "publish"): ("primary", PUBLISH, STARLIGHT, {N3}, OFF),
        ("dp3", "voyager--dp3"): ("primary", [VOYAGER, V3], REPLAY, {N3, L1, L2}, OFF, "gateway"),
        ("dp3", "callback--dp1"): ("proxy", [C1], G1 + C1, {N3}, ON, "eventstore"),
        ("dp3", "callback--dp2"): ("proxy", [C2], G2 + C2, {N3}, ON, "eventstore"),
    }


def test_the_status_of_a_local_zone(scene):
    assert scene.build().status(scene.configs["dp1"]).fields == {
        "adminClient": ref("horizon-quasar", "dp1") | {"observedGeneration": 1},
        "meshClient": ref("eventstore", "dp1") | {"observedGeneration": 1},
        "eventStore": ref("dp1", "dp1"),
        "publishRoute": ref("publish", "dp1"),
        "publishUrl": G1 + EVENTS,
        "callbackRoute": ref("callback--dp1", "dp1"),
        "callbackUrl": G1 + C1,
        "proxyCallbackRoutes": [ref("callback--dp2", "dp1"), ref("callback--dp3", "dp1")],
        "proxyCallbackUrls": {"dp2": G1 + C2, "dp3": G1 + C3},
        "voyagerRoute": ref("voyager--dp1", "dp1"),
        "voyagerUrl": G1 + VOYAGER,
    }


def test_a_proxy_zone_projects_its_backends_callback_urls_and_owns_no_outbound_callback(scene):
    assert scene.build().status(scene.configs["dp2"]).fields == {
        "meshClient": ref("eventstore", "dp2") | {"observedGeneration": 1},
        "eventStore": ref("dp2", "dp2"),
        "publishRoute": ref("publish", "dp2"),
        "publishUrl": G2 + EVENTS,
        "callbackRoute": ref("callback--dp2", "dp2"),
        "callbackUrl": G1 + C2,
        "proxyCallbackUrls": {"dp1": G1 + C1, "dp3": G1 + C3},
        "voyagerRoute": ref("voyager--dp2", "dp2"),
        "voyagerUrl": G2 + VOYAGER,
        "proxyVoyagerRoutes": [ref("voyager--dp1", "dp2")],
        "proxyVoyagerUrls": {"dp1": G2 + V1},
    }


@pytest.mark.parametrize(
    ("of_backend", "of_proxy_zone", "own", "others"),
    [
        (["dp3"], None, None, {"dp1": G1 + C1, "dp3": G1 + C3}),
        (["dp2"], None, G1 + C2, {"dp1": G1 + C1}),
        (None, ["dp3"], G1 + C2, {"dp3": G1 + C3}),
        ([], [], None, None),
    ],
)
def test_a_projected_callback_url_needs_both_meshes(scene, of_backend, of_proxy_zone, own, others):
    scene.config("dp1", mesh=of_backend)
    config = scene.config("dp2", "dp1", of_proxy_zone)
    fields = scene.build().status(config).fields
    assert (fields.get("callbackUrl"), fields.get("proxyCallbackUrls")) == (own, others)


def test_inbound_trust_follows_the_senders_mesh_alone(scene):
    scene.config("dp1", mesh=["dp3"])
    scene.config("dp2", "dp1", [])
    scene.config("dp3", "dp1", [])
    routes = table(scene.build())
    assert {key: row[3:] for key, row in routes.items() if key[1].startswith("callback")} == {
        ("dp1", "callback--dp1"): ({N1}, ON, "eventstore"),
        ("dp1", "callback--dp3"): ({N1}, ON, "eventstore"),
        ("dp2", "callback--dp2"): ({N2}, ON, "eventstore"),
        ("dp3", "callback--dp3"): ({N3, L1}, ON, "gateway", "eventstore"),
    }
    assert routes["dp1", "publish"] == ROUTES["dp1", "publish"]


def test_voyager_follows_the_readers_mesh(scene):
    scene.config("dp1", mesh=[])
    scene.config("dp3", "dp1", ["dp2"])
    built = scene.build()
    assert issuers_of(built.routes("dp1")["voyager--dp1"]) == {N1, L2}
    assert built.zones_with("voyager--dp1") == {"dp1", "dp2"}
    assert "omits its target dp1" in built.warned("spec.mesh.zoneNames")


@pytest.mark.parametrize(
    ("without", "routes"),
    [
        ("dp1", {("dp3", "voyager--dp3")}),
        ("dp3", {("dp1", "voyager--dp1"), ("dp2", "voyager--dp1"), ("dp2", "voyager--dp2")}),
    ],
)
def test_no_voyager_route_leads_to_or_from_a_backend_without_it(scene, without, routes):
    scene.config("dp3")
    scene.config(without, voyager=False)
    assert {key for key in table(scene.build()) if key[1].startswith("voyager")} == routes


def test_a_zone_without_an_event_config_is_in_no_mesh(scene):
    scene.zone("dp4")
    assert table(scene.build()) == ROUTES
    scene.config("dp1", mesh=["dp2", "dp3", "dp4"])
    assert "no EventConfig" in scene.build().warned("spec.mesh.zoneNames[2]")


def test_event_routes_use_the_event_presets_gateway_and_its_first_visible_url(scene):
    urls = [
        {"hostname": "old.example.com", "hidden": True},
        {"hostname": "e.example.com", "port": 8443, "basePath": "/e"},
    ]
    admin = {"identityProviderRef": "primary", "url": "https://events-admin.example.com"}
    changes = {"gateways[1]": {"name": "e", "admin": admin}, "presets[1].gatewayRef": "e", "presets[1].urls": urls}
    edit(scene.zones["dp3"], changes | {"visibility": "World"})
    built = scene.build()
    publish, base = built.routes("dp3")["publish"], "https://e.example.com:8443/e"
    assert (publish.gateway, publish.spec.hostnames) == ("dp3-e", ("e.example.com", "old.example.com"))
    assert publish.spec.paths == (f"/e{EVENTS}", EVENTS, "/e/horizon/publish/v1", "/horizon/publish/v1")
    assert built.status(scene.configs["dp3"]).fields["publishUrl"] == base + EVENTS
    assert upstream_of(built.routes("dp1")["callback--dp3"]) == base + C3
    assert f"{base}/spacegate/auth/realms/dev" in issuers_of(built.routes("dp1")["publish"])
    assert built.consumers("dp3-e").keys() == {"gateway", "eventstore", "shop--notifier", "shop--storefront"}


def test_only_a_local_zone_has_an_admin_client_and_every_zone_a_callback_client(scene):
    built = scene.build()
    made = {
        (c.zone, c.realm, c.client_id): c.secret.path for c in built.topology.clients if c.origin.kind == "EventConfig"
    }
    assert made == {
        ("dp1", "rover", "horizon-quasar"): "zones/dp1/event/admin/clientSecret",
        **{(zone, "dev", "eventstore"): f"zones/{zone}/event/mesh/clientSecret" for zone in ("dp1", "dp2", "dp3")},
    }
    (backend,) = built.topology.backends.values()
    assert backend.url == "https://horizon.dp1.example.com/api/v1/resources"
    assert backend.admin.token_url == "https://idp.dp1.example.com/auth/realms/rover/protocol/openid-connect/token"


def test_a_client_may_have_another_id_and_an_existing_realm(scene):
    realm = {"name": "my-realm", "namespace": "dev"}
    admin, mesh = {"clientId": "my-admin", "realm": realm}, {"clientId": "my-mesh", "realm": realm}
    edit(scene.configs["dp1"], {"local.admin.client": admin, "mesh.client": mesh})
    built = scene.build()
    assert built.clients("dp1").keys() == {("rover", "rover"), ("my-realm", "my-admin"), ("my-realm", "my-mesh")}
    assert "my-realm" not in {one.name for one in built.topology.realms}
    assert "/auth/realms/my-realm/" in built.topology.backends["dp1"].admin.token_url
    assert "refuse this client's tokens" in built.warned("spec.mesh.client.realm")


def test_a_proxy_zone_does_not_inherit_the_overwritten_environment_and_is_warned(scene):
    edit(scene.zones["dp1"], {"visibility": "World"})
    e.in_default_environment(scene.configs["dp1"])
    built = scene.build()
    assert {one.payload["spec"]["environment"] for one in built.topology.subscriptions} == {"dev"}
    assert "set overwriteEnvironmentName: default" in built.warned("spec.overwriteEnvironmentName")


@pytest.mark.parametrize(
    ("zone", "environment"),
    [
        ({"visibility": "World"}, {}),
        ({"presets[1].urls[0].port": 8443}, {}),
        ({"presets[1].urls[0].basePath": "/dev"}, {}),
        ({}, {"realmName": "pre-prod"}),
    ],
)
def test_where_starlight_cannot_read_the_realm_only_the_environment_default_is_accepted(scene, zone, environment):
    edit(scene.zones["dp1"], zone)
    edit(scene.environment, environment)
    advice = "end it in /v1/default/events, and set overwriteEnvironmentName: default"
    scene.refuses(scene.configs["dp1"], "spec.local.publishEventUrl", advice)

    for config in scene.configs.values():
        edit(config, {"overwriteEnvironmentName": "default"})
    scene.refuses(scene.configs["dp1"], "spec.local.publishEventUrl", "every publish would get 401")

    e.in_default_environment(scene.configs["dp1"])
    built = scene.build()
    assert {one.payload["spec"]["environment"] for one in built.topology.subscriptions} == {"default"}
    assert not built.warned("spec.overwriteEnvironmentName")


def test_the_publish_url_must_name_the_realm_and_not_the_environment(scene):
    edit(scene.environment, {"realmName": "other"})
    scene.refuses(scene.configs["dp1"], "spec.local.publishEventUrl", "end it in /v1/other/events")


def test_a_publish_url_that_is_not_starlights_own_is_only_warned_about(scene):
    edit(scene.zones["dp1"], {"visibility": "World"})
    edit(scene.configs["dp1"], {"local.publishEventUrl": "http://event-backend.dev.svc.cluster.local/publish"})
    assert "Starlight's /v1/default/events" in scene.build().warned("spec.overwriteEnvironmentName")


def test_one_gateway_that_peers_know_as_two_issuers_is_warned_about(scene):
    edit(scene.zones["dp3"], {"presets[1].urls[0].hostname": "events.dp3.example.com"})
    assert scene.build().warnings == ()
    scene.of(scene.provider, e.api_exposure, "/a", traffic={"failover": {"zones": [{"name": "dp3"}]}})
    assert "signs as one" in scene.build().warned("spec.presets[1].urls")


def test_a_gateway_that_peers_trust_needs_tls_on_its_port(scene):
    """A real Kong got the keys from port 8443 with https, and answered 403 for port 8000 with http."""
    edit(scene.zones["dp3"], {"presets[1].urls[0].port": 8443})
    assert scene.build().warnings == ()
    edit(scene.zones["dp3"], {"presets[1].urls[0].port": 8000, "presets[1].urls[0].scheme": "http"})
    assert "keys with TLS" in scene.build().warned("spec.presets[1].urls")


@pytest.mark.parametrize(
    ("zone", "changes", "path", "words"),
    [
        ("dp3", {"proxy.targetZone.name": "dp2"}, "proxy.targetZone", "is a proxy zone itself"),
        ("dp3", {"proxy.targetZone.name": "bare"}, "proxy.targetZone", "has no EventConfig"),
        ("dp3", {"proxy.targetZone.name": "dp9"}, "proxy.targetZone", "no Zone 'dp9'"),
        ("dp3", {"proxy.targetZone.namespace": "prod"}, "proxy.targetZone", "in namespace 'prod'"),
        ("dp3", {"zone.name": "dp9"}, "zone", "no Zone 'dp9'"),
        ("dp3", {"zone.name": "bare"}, "zone", "no preset of type Event"),
        ("dp3", {"mesh": {"fullMesh": False, "zoneNames": ["dp9"]}}, "mesh.zoneNames[0]", "no Zone 'dp9'"),
        ("dp3", {"mesh.zoneNames": ["dp1"]}, "mesh.zoneNames", "full mesh"),
        ("dp1", {"local.admin.url": "http://horizon.example.com"}, "local.admin.url", "without TLS"),
        ("dp1", {"local.admin.client.clientId": "rover"}, "local.admin.client.clientId", "is taken"),
        ("dp1", {"local.admin.client.clientId": "EventStore"}, "local.admin.client.clientId", "is taken"),
        ("dp1", {"local.admin.client.clientId": "gateway"}, "local.admin.client.clientId", "another zone's gateway"),
    ],
)
def test_an_event_config_that_cannot_work_is_refused(scene, zone, changes, path, words):
    edit(scene.zone("bare"), {"presets[1]": GONE})
    scene.refuses(edit(scene.configs[zone], changes), f"spec.{path}", words)


def test_a_zone_has_one_event_config(scene):
    scene.refuses(scene.add(renamed(scene.configs["dp3"], "second")), "spec.zone", "is taken by EventConfig 'dp3'")
