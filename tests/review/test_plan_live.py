"""`plan` against Pulumi's real preview."""

import json
import shutil
from urllib.parse import unquote

from tests.review.edits import Sketch

KINDS = {
    "kong:index/consumer:Consumer": "consumers",
    "kong:index/consumerAcl:ConsumerAcl": "acls",
    "kong:index/service:Service": "services",
    "kong:index/route:Route": "routes",
    "kong:index/plugin:Plugin": "plugins",
    "kong:index/upstream:Upstream": "upstreams",
    "kong:index/target:Target": "targets",
    "keycloak:openid/client:Client": "clients",
    "zonemesh:index:RealmSettings": "realms",
    "horizon:index:Subscription": "subscriptions",
}
OPS = {"create": "create", "update": "change", "replace": "change", "delete": "remove"}


def deployed():
    sketch = Sketch.of(zones=2).offers().subscriber("till", "z2").subscriber("cart", "z1")
    return sketch.route().route("old", passThrough=True, security=None)


def additions(sketch):
    sketch.zone("z3", "z1").subscriber("kiosk", "z3").subscriber("waits", "z2", team="other")
    sketch["ApiExposure", "stock"]["traffic"] = {
        "circuitBreaker": {"enabled": True},
        "failover": {"zones": [{"name": "z3"}]},
        "rateLimit": {"subscriberRateLimit": {"default": {"limits": {"second": 5}}}},
    }
    sketch["Application", "till"]["security"] = {"ipRestrictions": {"allow": ["192.0.2.0/24"]}}


def alterations(sketch):
    sketch["ApiExposure", "stock"]["upstreams"] = [{"url": "https://new.example.com/rest"}]
    sketch["ApiSubscription", "till"]["security"] = {"m2m": {"basic": {"username": "till", "password": "$<env:TILL>"}}}
    sketch["EventSubscription", "till"]["delivery"]["callback"] = "https://new.example.com/events"
    sketch["EventSubscription", "cart"]["delivery"] = {"type": "ServerSentEvent"}
    sketch["Application", "cart"]["secret"] = "rotate"
    sketch["Zone", "z2"]["visibility"] = "World"
    sketch.route(paths=["/health"], passThrough=True, security=None, traffic={"healthProbe": True})


def removals(sketch):
    sketch.without("till", "old")
    sketch["EventConfig", "z1"]["mesh"] = {"fullMesh": False}


def renames(sketch):
    sketch["ApiExposure", "renamed"] = sketch.pop(("ApiExposure", "stock"))
    sketch["EventSubscription", "renamed"] = sketch.pop(("EventSubscription", "till"))


def named(report):
    return {(c["op"], c["kind"], f"{c['gateway'] or c['zone']}/{c['key']}") for c in report["changes"]}


def test_a_plan_names_exactly_what_pulumi_previews(rig, tmp_path):
    deployed().write(rig.folder)
    rig.zonemesh("up", rig.folder, "--yes")
    base = shutil.copytree(rig.folder, tmp_path / "base")
    rig.autostart = False  # a new zone is previewed without its servers

    for edit in (additions, alterations, removals, renames):
        sketch = deployed()
        edit(sketch)
        sketch.write(rig.folder)
        plan = json.loads(rig.zonemesh("plan", rig.folder, "--base", base, "--json").stdout)
        steps = json.loads(rig.pulumi("preview", "--json", env={"ZONEMESH_CONFIRM_REMOVAL": "dev"}).stdout)["steps"]
        urns = ((step["op"], *step["urn"].split("::", 3)[2:]) for step in steps if step["op"] in OPS)
        previewed = {(OPS[op], KINDS.get(types.split("$")[-1]), unquote(name)) for op, types, name in urns}
        assert named(plan) == {step for step in previewed if step[1]}, edit.__name__

        if edit is alterations:
            preview = json.loads(rig.zonemesh("preview", rig.folder, "--json").stdout)
            assert named(preview) == named(plan)
            for category in ("open", "trust", "secret", "destination"):
                assert any(one["category"] == category for one in preview["careful"]), category
