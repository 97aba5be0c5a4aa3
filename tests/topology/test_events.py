from hashlib import sha1

import pytest

from tests.topology.scene import TYPE, dataplanes, edit, gateway, issuers_of, lms, normal, renamed, subscribe

G1, G2, G3 = map(gateway, ("dp1", "dp2", "dp3"))
SSE, STREAM = "sse--com-acme-parcel-shipped-v2", f"/horizon/sse/v1/{TYPE}"
NOTIFIER, HOOK = "shop--notifier", "https://notifier.example.com/events"


@pytest.fixture
def scene():
    return dataplanes()


def scopes(**triggers):
    return {"scopes": [{"name": name, "trigger": trigger} for name, trigger in triggers.items()]}


def selecting(**attributes):
    return {"selectionFilter": {"attributes": attributes}}


def showing(*paths, mode="Include"):
    return {"responseFilter": {"paths": list(paths), "mode": mode}}


def eq(field, value):
    return {"eq": {"field": field, "value": value}}


def test_the_status_of_an_exposure_in_a_proxy_zone(scene):
    subscribe(scene, "dp3", stream=True)
    built = scene.build()
    assert built.status(scene.type).fields == {"active": True}
    assert built.status(scene.exposure).fields == {
        "active": True,
        "publisher": {"name": TYPE, "namespace": "dev--dp2"},
        "route": {"name": SSE, "namespace": "dev--dp1"},
        "proxyRoutes": [{"name": SSE, "namespace": "dev--dp2"}, {"name": SSE, "namespace": "dev--dp3"}],
        "sseUrls": {"dp1": G1 + STREAM, "dp2": G2 + STREAM, "dp3": G3 + STREAM},
        "publishURL": f"{G2}/horizon/events/v1",
        "callbackURL": f"{G1}/horizon-dp2/callback/v1",
    }


def test_a_stream_has_an_id_and_a_url_in_its_own_zone(scene):
    subscription = subscribe(scene, "dp3", team="logistics--tracking", stream=True)
    id = "116198c7f28b74e279a49176665cbb55c292959b"
    assert scene.build().status(subscription).fields == {
        "subscriptionID": id,
        "subscriber": {"name": id, "namespace": "default"},
        "url": f"{G3}{STREAM}/{id}",
    }


@pytest.mark.parametrize(
    ("zone", "stream", "proxy_zones"),
    [("dp1", True, {"dp2"}), ("dp2", True, {"dp2"}), ("dp3", True, {"dp2", "dp3"}), ("dp3", False, {"dp2"})],
)
def test_sse_proxies_are_in_the_exposures_zone_and_where_a_stream_is_read(scene, zone, stream, proxy_zones):
    subscribe(scene, zone, stream=stream)
    built = scene.build()
    assert built.zones_with(SSE) == {"dp1", *proxy_zones}
    assert issuers_of(built.routes("dp1")[SSE]) == {normal("dp1"), *map(lms, proxy_zones)}


def test_an_exposure_in_a_local_zone_needs_no_proxy_route(scene):
    scene.config("dp2")
    built = scene.build()
    security = built.routes("dp2")[SSE].spec.security
    assert (built.zones_with(SSE), built.topology.subscriptions) == ({"dp2"}, ())
    assert (security.trusted_issuers, security.default_consumers) == ((normal("dp2"),), ())


@pytest.mark.parametrize("own_ids", [False, True], ids=["eventstore", "differing client IDs"])
@pytest.mark.parametrize(
    ("zone", "local", "gateways"),
    [
        ("dp3", False, ["dp1", "dp3"]),
        ("dp3", True, ["dp1", "dp3"]),
        ("dp2", False, ["dp1", "dp2"]),
        ("dp1", True, ["dp1"]),
    ],
)
def test_a_callback_starts_at_the_backends_gateway_as_the_backends_client(scene, zone, local, gateways, own_ids):
    scene.config(zone, None if local else "dp1")
    for name, config in scene.configs.items() if own_ids else ():
        edit(config, {"mesh.client.clientId": f"horizon-{name}"})
    subscribe(scene, zone)
    built, client = scene.build(), "horizon-dp1" if own_ids else "eventstore"
    url = built.registered()[NOTIFIER]["callback"]
    assert url == f"{G1}/horizon-{zone}/callback/v1?callback={HOOK}"
    assert [one.backend for one in built.topology.subscriptions] == ["dp1"]

    journey = built.call(url, client, normal("dp1"))
    hops = [(hop.gateway, hop.verdict.claims["iss"], hop.verdict.consumer["username"]) for hop in journey.hops]
    later = [(f"{name}-standard", lms("dp1"), "gateway") for name in gateways[1:]]
    assert (hops, journey.destination.url) == ([("dp1-standard", normal("dp1"), client), *later], HOOK)
    assert built.call(url, "horizon-dp2", normal("dp1")).answer.status == 403
    assert built.call(url, client, normal("dp2")).answer.status == 401


def test_a_subscriber_cannot_use_a_callback_route(scene):
    subscribe(scene, "dp3")
    journey = scene.build().call(f"{G3}/horizon-dp3/callback/v1?callback={HOOK}", NOTIFIER, normal("dp3"))
    assert (journey.answer.check, journey.answer.status) == ("acl", 403)


@pytest.mark.parametrize(
    ("zone", "meshes", "callback", "stream"),
    [
        ("dp3", {"dp2": ["dp1"]}, False, False),
        ("dp3", {"dp1": ["dp2"]}, False, True),
        ("dp3", {"dp1": ["dp3"], "dp2": ["dp3"], "dp3": []}, True, True),
        ("dp2", {"dp1": ["dp3"]}, False, True),
        ("dp2", {"dp2": []}, True, True),
        ("dp1", {"dp1": []}, True, True),
        ("dp1", {"dp2": ["dp3"]}, False, False),
    ],
)
def test_a_stream_needs_the_exposures_mesh_and_a_callback_the_backends_too(scene, zone, meshes, callback, stream):
    for name, mesh in meshes.items():
        scene.config(name, None if name == "dp1" else "dp1", mesh)
    made = {NOTIFIER: subscribe(scene, zone), "shop--reader": subscribe(scene, zone, "reader", stream=True)}
    built = scene.build()
    for (client, subscription), runs in zip(made.items(), (callback, stream), strict=True):
        assert built.status(subscription).reason == ("Provisioned" if runs else "PreconditionNotMet")
        assert (client in built.registered()) == runs


@pytest.mark.parametrize(
    ("change", "reason", "words"),
    [
        (lambda scene: scene.remove(scene.exposure), "PreconditionNotMet", "nobody exposes"),
        (lambda scene: scene.remove(scene.type), "PreconditionNotMet", "is not ready"),
        (lambda scene: scene.remove(scene.configs["dp2"]), "PreconditionNotMet", "is not ready"),
        (lambda scene: scene.remove(scene.configs["dp3"]), "PreconditionNotMet", "no ready EventConfig"),
        (lambda scene: edit(scene.exposure, {"visibility": "Zone"}), "AccessDenied", "visibility Zone"),
        (lambda scene: edit(scene.exposure, scopes(All={})), "AccessDenied", "no scope 'all'"),
        (lambda scene: scene.config("dp2", "dp1", ["dp1"]), "PreconditionNotMet", "does not allow zone dp3"),
        (lambda scene: edit(scene.exposure, {"approval": {}}), "ApprovalPending", "team logistics"),
    ],
)
def test_a_blocked_subscription_loses_its_registration_its_proxy_route_and_its_trust(scene, change, reason, words):
    edit(scene.exposure, scopes(all={}))
    subscription = subscribe(scene, "dp3", stream=True, scopes=["all"])
    assert scene.build().status(subscription).fields["activeScopes"] == ["all"]
    change(scene)
    built = scene.build()
    status = built.status(subscription)
    assert (status.ready, status.reason, status.fields) == (False, reason, {})
    assert words in status.message and status.remedy
    assert scene.file_of(subscription) in {warning.file for warning in built.warnings}
    scene.remove(subscription)
    assert built.deployment() == scene.build().deployment()


def test_the_payload_has_every_delivery_option_and_the_schema(scene):
    options = {
        "eventRetentionTime": "3d",
        "circuitBreakerOptOut": True,
        "enforceGetHttpRequestMethodForHealthCheck": True,
        "retryableStatusCodes": [503, 429],
        "redeliveriesPerSecond": 0,
    }
    edit(scene.exposure, scopes(a={}, b={}) | {"additionalPublisherIds": ["z", "y"]})
    edit(scene.type, {"specification": "schema.json"})
    edit(scene.configs["dp2"], {"overwriteEnvironmentName": "Default"})
    subscribe(scene, "dp3", scopes=["b", "a"], delivery={"callback": HOOK, "payload": "DataRef", **options})
    scene.others["schema.json"] = '{"type": "object"}'
    (subscription,) = scene.build().topology.subscriptions
    id = sha1(f"Default--{TYPE}--{NOTIFIER}".encode()).hexdigest()
    assert subscription.payload == {
        "apiVersion": "subscriber.horizon.telekom.de/v1",
        "kind": "Subscription",
        "metadata": {"name": id, "namespace": "default"},
        "spec": {
            "environment": "Default",
            "subscription": {
                "subscriptionId": id,
                "subscriberId": NOTIFIER,
                "publisherId": "logistics--dispatch",
                "additionalPublisherIds": ["z", "y"],
                "type": TYPE,
                "deliveryType": "callback",
                "payloadType": "data_ref",
                "callback": f"{G1}/horizon-dp3/callback/v1?callback={HOOK}",
                "appliedScopes": ["b", "a"],
                "jsonSchema": '{"type": "object"}',
                **options,
            },
        },
    }


def test_the_payload_leaves_out_what_is_not_set(scene):
    subscribe(scene, "dp3", stream=True)
    sent = scene.build().registered()[NOTIFIER]
    assert (sent.pop("deliveryType"), sent.pop("payloadType")) == ("server_sent_event", "data")
    assert sent.keys() == {"subscriptionId", "subscriberId", "publisherId", "type"}


def test_only_what_would_alter_the_callback_parameter_is_escaped(scene):
    subscribe(scene, "dp3", delivery={"callback": f"{HOOK}?a=1&b=x+y%20z#c"})
    assert scene.build().registered()[NOTIFIER]["callback"].endswith(f"={HOOK}?a=1%26b=x%2By%2520z%23c")


LATE = {"ge": {"field": "day", "value": "2027-01-05"}}


@pytest.mark.parametrize(
    ("trigger", "sent"),
    [
        ({}, {}),
        (showing("a", mode="Exclude"), {"responseFilter": ["a"], "responseFilterMode": "EXCLUDE"}),
        (selecting(a="1"), {"selectionFilter": {"a": "1"}}),
        ({"selectionFilter": {"expression": LATE}}, {"advancedSelectionFilter": LATE}),
    ],
)
def test_a_subscribers_trigger_is_mapped_field_by_field(scene, trigger, sent):
    subscribe(scene, "dp3", trigger=trigger)
    registered = scene.build().registered()[NOTIFIER]
    assert (registered["trigger"], registered.get("publisherTrigger")) == (sent, None)


@pytest.mark.parametrize(
    ("requested", "sent", "warning"),
    [
        ([], None, "every event"),
        (["all"], None, ""),
        (["one"], {"advancedSelectionFilter": eq("a", "x")}, ""),
        (["two"], {"advancedSelectionFilter": {"and": [eq("a", "x"), eq("b", "y")]}}, ""),
        (["late", "one"], {"advancedSelectionFilter": {"or": [eq("a", "x"), LATE]}}, ""),
        (["yz", "xy"], {"responseFilter": ["x", "y", "z"], "responseFilterMode": "INCLUDE"}, ""),
        (["all", "one"], {"advancedSelectionFilter": eq("a", "x")}, "adds nothing"),
        (["all", "xy"], {"responseFilter": ["x", "y"], "responseFilterMode": "INCLUDE"}, "adds nothing"),
    ],
)
def test_the_requested_scopes_merge_into_the_publisher_trigger(scene, requested, sent, warning):
    late = {"selectionFilter": {"expression": LATE, "attributes": {"ignored": "1"}}}
    filters = {
        "one": selecting(a="x"),
        "two": selecting(b="y", a="x"),
        "xy": showing("x", "y"),
        "yz": showing("y", "z"),
    }
    edit(scene.exposure, scopes(all={}, **filters, late=late))
    subscribe(scene, "dp3", scopes=requested)
    built = scene.build()
    assert built.registered()[NOTIFIER].get("publisherTrigger") == sent
    assert warning in built.warned("spec.scopes") and bool(warning) == bool(built.warned("spec.scopes"))


@pytest.mark.parametrize(
    "host",
    [
        *("localhost", "LocalHost.", "a.localhost", "a.b.svc", "a.svc.example.com", "a.cluster.local", "intranet"),
        *("127.0.0.2", "127.1", "0x7f.0.0.1", "0.0.0.0", "169.254.0.7", "[::1]", "[::ffff:127.0.0.1]", "[fe80::1]"),
    ],
)
def test_a_callback_inside_the_gateways_machine_or_cluster_is_refused(scene, host):
    subscription = subscribe(scene, "dp3", delivery={"callback": f"http://{host}/events"})
    scene.refuses(subscription, "spec.delivery.callback", "allowedHosts")


@pytest.mark.parametrize("host", ["[2001:db8::1]", "svc.example.com", "notifier.shop.svc"])
def test_a_callback_may_be_public_or_allowed_by_the_platform(scene, host):
    scene.settings["spec"]["allowedHosts"] = ["*.shop.svc"]
    subscribe(scene, "dp3", delivery={"callback": f"http://{host}/events"})
    assert NOTIFIER in scene.build().registered()


@pytest.mark.parametrize(
    ("changes", "path", "words"),
    [
        ({"trigger.selectionFilter.expression": {"like": {}}}, "trigger.selectionFilter.expression", "not an operator"),
        ({"delivery.eventRetentionTime": "2d"}, "delivery.eventRetentionTime", "7d"),
        ({"delivery.callback": "https://a.example.com/,http://b"}, "delivery.callback", "comma"),
        ({"delivery.callback": "https://a.example.com/?filter={all}"}, "delivery.callback", "%7B"),
        ({"delivery.callback": "https://a.example.com/a[0]"}, "delivery.callback", "%5B"),
        ({"delivery.callback": "https://me@a.example.com"}, "delivery.callback", "user information"),
        ({"zone.name": "dp2"}, "zone", "lives in zone dp3"),
        ({"zone.name": "dp9"}, "zone", "no Zone 'dp9'"),
        ({"requestor.name": "nobody"}, "requestor", "no Application 'nobody'"),
    ],
)
def test_a_faulty_subscription_is_refused(scene, changes, path, words):
    scene.refuses(edit(subscribe(scene, "dp3"), changes), f"spec.{path}", words)


def test_an_exposure_outside_its_applications_zone_is_refused(scene):
    scene.refuses(edit(scene.exposure, {"zone.name": "dp1"}), "spec.zone", "lives in zone dp2")


@pytest.mark.parametrize(
    ("what", "changes", "path"),
    [
        ("type", {}, "type"),
        ("type", {"type": "com.acme.parcel-shipped.v2"}, "type"),
        ("exposure", {}, "eventType"),
        ("exposure", {"eventType": "com-acme.parcel.shipped.v2"}, "eventType"),
        ("subscription", {"delivery": {"type": "ServerSentEvent"}}, "eventType"),
    ],
)
def test_a_duplicate_or_a_colliding_slug_is_refused(scene, what, changes, path):
    scene.subscription = subscribe(scene, "dp3")
    second = scene.add(
        edit(renamed(getattr(scene, what), "second"), changes), "shop" if what == "subscription" else "logistics"
    )
    scene.refuses(second, f"spec.{path}", "is taken by")


def test_an_application_that_cannot_call_is_warned_about(scene):
    edit(scene.provider, {"needsConsumer": False})
    assert "both a client and a consumer" in scene.build().warned("spec.provider")
