"""`drift` and `adopt` from the command line, on Kong and Horizon."""

import json

from tests.entities.scenarios import ENVIRONMENT, RECORDED
from tests.estates import (
    api_exposure,
    application,
    event_config,
    event_exposure,
    event_subscription,
    event_type,
    in_default_environment,
)
from tests.example import subscriptions
from tests.one_zone import OneZone
from tests.servers.engine import load_recording

HEALTH, PUBLISH = "north-main--zone-health", "publish"
SOLD = "com.example.sold.v1"


def test_what_was_done_by_hand_is_reported_and_repaired(rig, monkeypatch):
    def drift(*options):
        done = rig.zonemesh("drift", rig.folder, "--json", "--exit-code", *options, check=False)
        found = json.loads(done.stdout)
        assert found["errors"] == []
        return done.returncode, {(f["change"], f["kind"], f["name"]) for f in found["drift"]}, found

    kong, horizon, till = rig.kong("north-main"), rig.horizon("north"), application("till", "shop", "north")
    in_default_environment(events := event_config("north"))
    events["spec"]["local"]["admin"]["url"] = horizon.url
    sold = event_type(SOLD), event_exposure(till, SOLD, visibility="World"), event_subscription(till, SOLD)
    OneZone.on(rig, monkeypatch, more=[events, till, *sold, api_exposure(till, "/stock/v1")])
    rig.zonemesh("up", rig.folder, "--yes")
    kong.call("POST", "/services", {"name": "theirs", "host": "theirs.example.com"})
    deployed, registered = kong.snapshot(), subscriptions(rig, "north")
    assert drift()[:2] == (0, set())

    plugins = kong.call("GET", f"/services/{PUBLISH}/plugins")[1]["data"]
    check = next(plugin for plugin in plugins if plugin["name"] == "jwt-keycloak")
    issuers = [*check["config"]["allowed_iss"], "https://other.example.com/auth/realms/dev"]
    changes = [
        ("PATCH", f"/plugins/{check['id']}", {"config": {"allowed_iss": issuers}}),
        ("PATCH", f"/routes/{PUBLISH}", {"hosts": None}),
        ("PATCH", f"/routes/{HEALTH}", {"methods": ["GET", "HEAD"]}),
        ("POST", f"/routes/{PUBLISH}/plugins", {"name": "request-termination"}),
    ]
    assert all(kong.call(*change)[0] in (200, 201) for change in changes)
    del horizon.subscriptions[registered["shop--till"]["subscriptionId"]]
    rig.edit("dev.yaml", "example.com/rest", "example.com/v2")

    added = ("added", "plugin", f"{PUBLISH}//request-termination")
    status, by_hand, report = drift()
    assert (status, by_hand) == (
        2,
        {
            ("changed", "plugin", f"{PUBLISH}//jwt-keycloak"),
            ("changed", "route", PUBLISH),
            ("changed", "route", HEALTH),
            ("removed", "subscription", f"of shop--till to {SOLD}"),
            added,
        },
    )
    assert "other.example.com" in json.dumps(report["drift"])
    assert {finding["name"] for finding in report["pending"]} == {"stock-v1"}

    assert drift("--fix")[:2] == (2, {added})
    assert drift("--fix", "--prune")[:2] == (0, set())
    assert (kong.snapshot(), subscriptions(rig, "north")) == (deployed, registered), "nothing pending went out"


def test_the_operators_kong_is_adopted_and_then_previews_clean(rig):
    scenario = RECORDED / "operator" / "03-access-control"
    rig.write("environment.yaml", ENVIRONMENT.decode())
    rig.write("manifests.yaml", (scenario / "manifests.yaml").read_text())
    kong = rig.kong("edge")
    ids = load_recording(kong, json.loads((scenario / "kong.json").read_text()))
    theirs = kong.snapshot()

    refused = rig.pulumi("up", "--yes", "--skip-preview", check=False)
    assert refused.returncode and "zonemesh adopt" in refused.output
    assert "To take over" in rig.zonemesh("adopt", rig.folder, "--dry-run").stdout
    assert {
        k: [row for row in rows if "zonemesh-guard" not in str(row)] for k, rows in kong.snapshot().items()
    } == theirs

    rig.zonemesh("adopt", rig.folder, "--yes")
    assert rig.changes("--refresh") == {}
    assert all(kong.call("GET", f"/{kind}/{name}")[1]["id"] == id for (kind, name), id in ids.items())
    assert not any(r.method == "DELETE" and not r.path.startswith("/plugins/") for r in kong.requests)
    assert rig.zonemesh("drift", rig.folder, "--exit-code").stdout.strip() == "No drift."
