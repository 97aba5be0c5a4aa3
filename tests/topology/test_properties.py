"""What holds in every environment, tried on seeded irregular ones. Calls are judged from the Kong entities alone."""

import random
from collections import Counter
from functools import cache
from itertools import product

import pytest

from tests import estates as e
from tests.topology.scene import Built, address

SEEDS = range(20)
seeded = pytest.mark.parametrize("seed", SEEDS)


@cache
def environment(seed):
    return Built(e.load(e.documents("random", seed)))


def statuses(built, kind, ready=True):
    return [one for one in built.topology.statuses if one.origin.kind == kind and one.ready == ready]


def issuer(built, zone):
    return built.topology.zones[zone].api.links.gateway_issuer


def exposure_of(built, subscription):
    kind, key = ("ApiExposure", "api_base_path") if subscription.kind[0] == "A" else ("EventExposure", "event_type")
    return next(s for s in statuses(built, kind) if getattr(s.origin.spec, key) == getattr(subscription.spec, key))


def test_the_seeds_cover_every_kind_of_route_and_outcome():
    topologies = [environment(seed).topology for seed in SEEDS]
    assert {route.spec.type for one in topologies for route in one.routes} == {"primary", "proxy", "secondary"}
    states = {request.state for one in topologies for request in one.requests}
    assert states == {"Granted", "Pending", "Semigranted", "Rejected", "Suspended"}
    assert any("failoverRoutes" in s.fields for seed in SEEDS for s in statuses(environment(seed), "ApiSubscription"))


@seeded
def test_no_protected_route_is_without_a_trusted_issuer(seed):
    for entities in environment(seed).estate.kong.values():
        plugins = {
            (one.body["service"], one.body["name"]): one.body["config"] for one in entities if one.kind == "plugins"
        }
        for service in (one.key for one in entities if one.kind == "services" and one.body["path"] == "/proxy"):
            assert (service, "request-termination") in plugins or plugins[service, "jwt-keycloak"]["allowed_iss"]


@seeded
def test_no_two_routes_collide_on_one_kong(seed):
    for entities in environment(seed).estate.kong.values():
        routes = [one.body for one in entities if one.kind == "routes"]
        taken = Counter((at, bool(one["headers"])) for one in routes for at in product(one["hosts"], one["paths"]))
        assert max(taken.values()) == 1 and len({one["name"] for one in routes}) == len(routes)


@seeded
def test_every_next_hop_exists_and_admits_the_gateway_before_it(seed):
    built = environment(seed)
    warned = {one.subject.spec.zone.name for one in built.warnings if "omits its target" in one.message}
    for route in (one for one in built.topology.routes if one.spec.type != "primary"):
        zone = built.topology.zones[built.topology.gateways[route.gateway].zone]
        if zone.name in warned and route.name == f"voyager--{zone.name}":
            continue
        failover = route.spec.traffic.failover if route.spec.type == "proxy" else None
        for hop in route.spec.backend.upstreams[0], *(failover.targets if failover else ()):
            url = f"{address(hop)}?callback=https://subscriber.example.com"
            journey = built.call(url, "gateway", zone.api.links.gateway_lms_issuer)
            assert journey.hops and journey.answer is None, (route.gateway, route.name)


@seeded
def test_an_api_admits_exactly_its_running_subscriptions(seed):
    built = environment(seed)
    running = {(s.application.client_id, s.origin.spec.api_base_path): s for s in statuses(built, "ApiSubscription")}
    for exposure, caller in product(statuses(built, "ApiExposure"), statuses(built, "Application")):
        path, client = exposure.origin.spec.api_base_path, caller.application.client_id
        subscription = running.get((client, path))
        entries = [subscription.fields["route"], *subscription.fields.get("failoverRoutes", ())] if subscription else []
        for zone in built.topology.zones.values():
            journey = built.call(zone.api.links.gateway_url.rstrip("/") + path, client, issuer(built, caller.zone))
            assert (journey.answer is None) == (zone.namespace in {entry["namespace"] for entry in entries})
        if subscription and "failoverRoutes" in exposure.fields and caller.zone != exposure.zone:
            journey = built.call(
                subscription.fields["gatewayUrl"], client, issuer(built, caller.zone), (exposure.zone,)
            )
            assert journey.answer is None and f"{exposure.zone}-standard" not in {hop.gateway for hop in journey.hops}


@seeded
def test_events_get_from_the_publisher_to_every_ready_subscriber(seed):
    built = environment(seed)
    horizon = {s.zone: s.origin.spec.mesh.client.client_id for s in statuses(built, "EventConfig")}
    registered = {id(one.origin): one for one in built.topology.subscriptions}
    assert registered.keys() == {id(status.origin) for status in statuses(built, "EventSubscription")}
    for status in statuses(built, "EventSubscription"):
        exposure, subscription = exposure_of(built, status.origin), registered[id(status.origin)]
        backend, sent = subscription.backend, subscription.payload["spec"]["subscription"]
        publish = built.call(exposure.fields["publishURL"], sent["publisherId"], issuer(built, exposure.zone))
        assert (publish.hops[-1].gateway, publish.destination.hostname) == (
            f"{backend}-standard",
            "starlight.horizon.svc",
        )
        if "callback" in sent:
            journey = built.call(sent["callback"], horizon[backend], issuer(built, backend))
            zones, end = [backend, status.zone], status.origin.spec.delivery.callback
        else:
            journey = built.call(status.fields["url"], sent["subscriberId"], issuer(built, status.zone))
            zones, end = [status.zone, backend], f"http://pulsar.horizon.svc:8080/v1/dev/sse/{subscription.id}"
        assert [hop.gateway for hop in journey.hops] == [f"{zone}-standard" for zone in dict.fromkeys(zones)]
        assert journey.destination.url == end


@seeded
def test_a_blocked_subscription_changes_nothing_in_any_zone(seed):
    built = environment(seed)
    blocked = {id(s.origin) for kind in ("ApiSubscription", "EventSubscription") for s in statuses(built, kind, False)}
    manifests = built.estate.manifests
    assert blocked
    assert (
        Built(manifests.replace(one for one in manifests.all if id(one) not in blocked)).deployment()
        == built.deployment()
    )


def shuffled(value, rng):
    if isinstance(value, dict):
        return {key: shuffled(value[key], rng) for key in rng.sample(list(value), len(value))}
    return [shuffled(item, rng) for item in value] if isinstance(value, list) else value


@pytest.mark.parametrize("seed", SEEDS[:8])
def test_the_order_of_files_documents_zones_and_keys_changes_nothing(seed):
    rng, files = random.Random(seed), {}
    for name, held in e.documents("random", seed).items():
        for document in shuffled(held, rng):
            rng.shuffle(document["spec"].get("mesh", {}).get("zoneNames", []))
            files.setdefault(f"{name.rpartition('/')[0] or 'a'}/{rng.randrange(3)}.yaml", []).append(document)
    one, other = environment(seed), Built(e.load({name: rng.sample(held, len(held)) for name, held in files.items()}))
    assert repr(one.deployment()) == repr(other.deployment())
    assert [(s.reason, repr(s.fields)) for s in one.topology.statuses] == [
        (s.reason, repr(s.fields)) for s in other.topology.statuses
    ]
