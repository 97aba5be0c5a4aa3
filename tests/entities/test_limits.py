"""Inputs on which `validate` and the servers must agree."""

import contextlib
import random

import pytest

from tests import estates as e
from tests.entities.scenarios import bodies, built, consume, consumer, route, to_jumper, upstream
from tests.topology.scene import Scene, edit, gateway, lms, normal
from zonemesh.errors import Invalid
from zonemesh.manifests import Route
from zonemesh.sandbox.kong.schema import filled, schema_of, violations

UUID = "3f2b8c1e-1111-4222-8333-444455556666"
BLUE, GREEN, RED = (upstream(f"{name}.example.com", f"/{name}") for name in ("blue", "green", "red"))
DRAINED = BLUE | {"weight": 0}


def test_an_upstream_of_weight_zero_gets_no_calls():
    assert bodies(built(route(upstreams=[DRAINED, GREEN]))) == bodies(built(route(upstreams=[GREEN])))
    sent = to_jumper(built(route(upstreams=[DRAINED, GREEN, RED | {"weight": 3}])))
    assert sent["jumper_config"]["loadBalancing"]["servers"] == [
        {"upstream": "https://green.example.com:443/green", "weight": 1},
        {"upstream": "https://red.example.com:443/red", "weight": 3},
    ]


def failing_over(type, *targets):
    return route(type=type, traffic={"failover": {"targetZoneName": "north", "targets": list(targets)}})


@pytest.mark.parametrize("type", ["proxy", "secondary"])
def test_a_failover_target_of_weight_zero_gets_no_calls(type):
    assert bodies(built(failing_over(type, DRAINED, GREEN))) == bodies(built(failing_over(type, GREEN)))


@pytest.mark.parametrize(
    "drained", [route(upstreams=[DRAINED]), failing_over("secondary", DRAINED, RED | {"weight": 0})]
)
def test_weights_that_are_all_zero_are_refused(drained):
    with pytest.raises(Invalid, match="every weight is 0"):
        built(drained)


def test_a_client_id_that_is_a_uuid_is_admitted():
    held = bodies(built(route(), consumer(called=UUID), consume(UUID)))
    assert held["consumers", UUID]["custom_id"] == UUID
    assert held["plugins", "orders//acl"]["config"]["allow"] == [UUID] == [held["acls", f"{UUID}/{UUID}"]["group"]]


def refused_by_kong(estate, gateway="edge"):
    for (kind, key), body in bodies(estate, gateway).items():
        parents = {name: {"id": UUID} for name in ("service", "consumer", "upstream") if body.get(name)}
        if faults := violations(kind, filled(schema_of(kind, body), body | parents)):
            yield key, faults


def test_kong_takes_whatever_is_valid():
    rng, valid = random.Random(0), 0
    pieces = [*"ab1/.-_~%:@+,;=!$&'()\"` äß€", "%2f", "%2E", "%20", "%C3%A4", "%25", "%ff", ".."]

    def odd():
        return "".join(rng.choices(pieces, k=rng.randint(1, 3)))

    for _ in range(100):
        for document in (
            route(paths=[f"/{odd()}"]),
            route(upstreams=[upstream(path=f"/{odd()}")], passThrough=True),
            route(upstreams=[upstream(f"a{odd()}b")], passThrough=True, traffic={"healthProbe": True}),
            route(additionalTags=[odd()], transformation={"request": {"headers": {"add": [f"{odd()}:{odd()}"]}}}),
            consumer(called=odd()),
        ):
            with contextlib.suppress(Invalid):
                assert list(refused_by_kong(built(document))) == []
                valid += 1
    assert valid > 150


def zones(*names):
    scene = Scene()
    for name in names:
        scene.zone(name)
    return scene


@pytest.mark.parametrize(
    ("exposed", "subscribed", "sent"),
    [
        ("/käse/v1", "/käse/v1", "/k%C3%A4se/v1"),
        ("/k%C3%A4se/v1", "/käse/v1", "/k%C3%A4se/v1"),
        ("/price list/v1", "/price%20list/v1", "/price%20list/v1"),
        ("/€/v1", "/€/v1", "/%E2%82%AC/v1"),
    ],
)
def test_a_path_that_needs_escapes_is_served_across_zones(exposed, subscribed, sent):
    scene = zones("north", "south")
    exposure = scene.of(scene.application("shop", "retail", "north"), e.api_exposure, "/stock")
    subscription = scene.of(scene.application("buyer", "sales", "south"), e.api_subscription, "/stock")
    edit(exposure, {"apiBasePath": exposed, "approval.strategy": "Auto", "traffic.circuitBreaker.enabled": True})
    edit(subscription, {"apiBasePath": subscribed})
    estate = scene.build()
    url = estate.status(subscription).fields["gatewayUrl"]
    assert (url, estate.warnings) == (gateway("south") + sent, ())
    assert estate.call(f"{url}/items", "sales--buyer", normal("south")).destination.path.endswith("/items")
    assert list(refused_by_kong(estate.estate, "north-standard")) == []


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("https://idp.north.example.com/realms/dev", normal("north")),
        ("http://idp.north.example.com/auth/realms/dev", normal("north")),
        ("https://idp.north.example.com:443/auth/realms/dev", normal("north")),
        ("https://idp.north.example.com/auth/realms/Dev", normal("north")),
        ("https://idp.north.example.com/auth/admin/realms/dev", normal("north")),
        ("https://api.north.example.com/spacegate/auth/realms/dev", lms("north")),
    ],
)
def test_an_issuer_that_nearly_equals_one_of_the_environment_is_refused(written, meant):
    scene = zones("north")
    own = scene.add(route(gatewayRef={"name": "north-standard"}))
    scene.refuses(
        edit(own, {"security.trustedIssuers": [written]}), "spec.security.trustedIssuers[0]", f"write {meant!r}"
    )
    for mended in [meant], [meant, written]:
        edit(own, {"security.trustedIssuers": mended})
        assert scene.build().estate.manifests.of(Route)


@pytest.mark.parametrize(
    ("field", "written", "words"), [("url", "https://a.example.com//b", "//"), ("path", "/docs", "serves")]
)
def test_a_fault_of_a_managed_route_names_its_field(field, written, words):
    scene, docs = zones("north"), {"name": "docs", "type": "Proxy", "path": "/docs", "url": "https://a.example.com"}
    edit(scene.zones["north"], {"managedRoutes.routes": [docs, docs | {"name": "more", "path": "/b", field: written}]})
    scene.refuses(scene.zones["north"], f"spec.managedRoutes.routes[1].{field}", words)


def test_client_ids_that_differ_only_in_case_are_refused():
    scene = zones("north")
    edit(scene.config("north"), {"mesh.client.clientId": "Ops--shop"})
    scene.refuses(scene.application("shop", "ops", "north"), "metadata.name", "differs only in case")


def test_a_client_id_leaves_room_for_its_service_account():
    scene = zones("north")
    application = scene.application("a" * 235, "ops", "north")
    scene.refuses(application, "metadata.name", "Keycloak takes 239")
    application["metadata"]["name"] = "a" * 234
    assert ("dev", "ops--" + "a" * 234) in scene.build().clients("north")


@pytest.mark.parametrize("client", ["mesh.client.clientId", "local.admin.client.clientId"])
def test_keycloaks_own_clients_are_not_taken_over(client):
    scene = zones("north")
    scene.refuses(edit(scene.config("north"), {client: "admin-cli"}), f"spec.{client}", "Keycloak's own")


@pytest.mark.parametrize("team", ["Ops", "ops_eu", "ops.eu", "ops-", "o" * 52])
def test_only_a_zone_with_a_cluster_needs_names_that_kubernetes_takes(team):
    scene = zones("north")
    application = scene.application("shop", team, "north")
    assert ("dev", f"{team}--shop") in scene.build().clients("north")
    edit(scene.settings, {"zones": [{"name": "north", "kubernetes": {"context": "north"}}]})
    scene.refuses(application, "spec.team", "Kubernetes takes no ")
