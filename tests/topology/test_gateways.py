"""Declared Routes, Consumers and ConsumeRoutes among the derived ones."""

import pytest

from tests import estates as e
from tests.topology.scene import Scene, edit, gateway, normal

BASIC = {"m2m": {"basic": {"username": "shop", "password": "$<env:SHOP>"}}}


def route(zone, upstream, **spec):
    document = e.manifest(
        "Route",
        "orders",
        gatewayRef={"name": f"{zone}-standard"},
        hostnames=[f"api.{zone}.example.com"],
        paths=["/orders"],
        backend={"upstreams": [{"scheme": "https", "hostname": upstream, "port": 443, "path": "/orders"}]},
        security={"realmName": "dev", "trustedIssuers": [normal(zone)]},
        **spec,
    )
    document["metadata"]["namespace"] = f"dev--{zone}"
    return document


@pytest.fixture
def scene():
    scene = Scene()
    scene.zone("north")
    scene.zone("west")
    scene.primary = scene.add(route("north", "orders.example.com"))
    scene.proxy = scene.add(route("west", "api.north.example.com", type="proxy"))
    scene.consumer = scene.add(e.manifest("Consumer", "shop", gateway={"name": "west-standard"}, name="shop"))
    reference = {"name": "orders", "namespace": "dev--west"}
    scene.consume = scene.add(e.manifest("ConsumeRoute", "a", route=reference, consumerName="shop", security=BASIC))
    return scene


def names(consume_routes):
    return [one.spec.consumer_name for one in consume_routes]


def test_a_consume_route_admits_at_its_route_and_brings_credentials_to_the_primary(scene):
    built = scene.build()
    primary, proxy = (built.routes(zone)["orders"] for zone in ("north", "west"))
    assert (names(proxy.direct), names(primary.direct), names(primary.same_name)) == (["shop"], [], ["shop"])
    statuses = [one.fields for one in built.topology.statuses if one.origin.kind == "Route"]
    assert statuses == [{}, {"consumers": ["shop"]}]


def test_a_shared_name_alone_hands_over_no_credentials(scene):
    edit(scene.proxy, {"backend.upstreams[0].hostname": "elsewhere.example.com"})
    built = scene.build()
    assert built.routes("north")["orders"].same_name == ()
    assert "has no effect" in built.warned("spec.security")


def test_the_platform_can_admit_a_consumer_to_a_derived_route(scene):
    scene.of(scene.application("ledger", "depot", "west"), e.api_exposure, "/stock")
    edit(scene.consume, {"route.name": "stock"})
    assert scene.build().call(f"{gateway('west')}/stock", "shop", normal("west")).answer is None


def test_a_default_consumer_that_does_not_exist_is_warned_about(scene):
    edit(scene.primary, {"security.defaultConsumers": ["gateway", "shop"]})
    assert [one.path for one in scene.build().warnings] == ["spec.security.defaultConsumers[1]"]


@pytest.mark.parametrize(
    ("what", "changes", "path", "words"),
    [
        ("primary", {"gatewayRef.name": "north"}, "gatewayRef", "north-standard"),
        ("primary", {"gatewayRef.namespace": "dev--west"}, "gatewayRef", "in namespace"),
        ("consume", {"route.name": "other"}, "route", "no Route 'other'"),
        ("consume", {"route": {"name": "orders"}}, "route", "dev--north, dev--west"),
        ("consume", {"consumerName": "nobody"}, "consumerName", "no consumer 'nobody'"),
        ("consume", {"route.namespace": "dev--north"}, "consumerName", "no consumer 'shop'"),
    ],
)
def test_a_reference_to_something_missing_is_refused(scene, what, changes, path, words):
    scene.refuses(edit(getattr(scene, what), changes), f"spec.{path}", words)


def test_one_consumer_is_admitted_to_a_route_once(scene):
    second = scene.add(e.manifest("ConsumeRoute", "b", **scene.consume["spec"]))
    scene.refuses(second, "spec.consumerName", "already admits")


def test_a_zones_gateway_consumer_cannot_be_declared(scene):
    consumer = scene.add(e.manifest("Consumer", "mesh", gateway={"name": "west-standard"}, name="gateway"))
    scene.refuses(consumer, "spec.name", "reserved")
