"""`plan` against Pulumi's real preview."""

import json
import shutil

from tests.review.edits import Sketch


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
    """A guard route is named after its host, which is another in the sandbox."""
    changes = (c for c in report["changes"] if not c["key"].startswith("zonemesh-guard-"))
    return {(c["op"], c["kind"], f"{c['gateway'] or c['zone']}/{c['key']}") for c in changes}


def test_a_plan_names_exactly_what_pulumi_previews(rig, tmp_path):
    deployed().write(rig.folder)
    rig.zonemesh("up", rig.folder, "--yes")
    base = shutil.copytree(rig.folder, tmp_path / "base")
    rig.autostart = False  # a new zone is previewed without its servers

    for edits in ([additions, alterations], [removals], [renames]):
        sketch = deployed()
        for edit in edits:
            edit(sketch)
        sketch.write(rig.folder)
        plan = json.loads(rig.zonemesh("plan", rig.folder, "--base", base, "--json").stdout)
        preview = json.loads(rig.zonemesh("preview", rig.folder, "--json").stdout)
        assert named(preview) == named(plan), edits
        assert bool(named(plan)) == (renames not in edits)
        if alterations in edits:
            assert {one["category"] for one in preview["careful"]} >= {"open", "trust", "secret", "destination"}
