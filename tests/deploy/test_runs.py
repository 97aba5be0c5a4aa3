"""Stacks, and zones of other repositories. Zone z1 has the API and the Horizon, and z2 a subscriber of both."""

import json
import shutil
from dataclasses import replace

from tests.example import ran, routes, subscriptions, up
from tests.one_zone import works
from tests.review.edits import Sketch
from zonemesh.audit.drift import Drift
from zonemesh.cli.workspace import workspace_of
from zonemesh.deploy.environment import Stacks

ZONES = ("z1", "z2")
BOTH = {"shop--cart", "shop--till"}


def sketched(layout="perZone"):
    sketch = Sketch.of(zones=2).offers().subscriber("cart", "z1").subscriber("till", "z2")
    sketch["Settings", "dev"] = {"layout": layout}
    return sketch


def kongs(rig):
    return {zone: rig.kong(f"{zone}-main").snapshot() for zone in ZONES}


def writes(rig):
    servers = rig.horizon("z1"), *(rig.kong(f"{zone}-main") for zone in ZONES)
    return [(r.method, r.path) for server in servers for r in server.requests if r.method != "GET"]


def callers(rig, zone):
    plugins = kongs(rig)[zone]["plugins"]
    return {c for p in plugins if (p["name"], p["service"]) == ("acl", "stock-v1") for c in p["config"]["allow"]}


def plain(rig, stack, **options):
    return rig.pulumi("up", "--yes", "--skip-preview", stack=stack, **options)


def test_both_layouts_deploy_the_same_and_the_state_moves_between_them(rig):
    def installed():
        secret = rig.keycloak("z2").client("dev", "shop--till")["secret"]
        return kongs(rig), subscriptions(rig, "z1"), writes(rig), secret, rig.outputs()

    sketched().write(rig.folder)
    rig.pulumi("config", "set", label := "applications/shop--till/clientSecret.rotation", "rotate:1", stack="dev.z2")
    assert {stack: one["runs"] for stack, one in up(rig).items()} == {"dev.z1": 1, "dev.z2": 1, "dev": 1}
    assert subscriptions(rig, "z1").keys() == BOTH
    split = installed()
    assert split[-1].keys() == {"zones", "eventConfigs"}
    assert split[-1]["zones"]["z2"]["gatewayIssuer"] == f"{rig.keycloak('z2').url}/realms/dev"

    for layout in ("single", "perZone"):
        sketched(layout).write(rig.folder)
        assert "zonemesh move" in rig.zonemesh("up", rig.folder, "--yes", check=False).output
        if layout == "single":
            assert all("zonemesh move" in plain(rig, stack, check=False).output for stack in ("dev", "dev.z2"))
            assert rig.outputs() == split[-1]
        rig.zonemesh("move", rig.folder, "--yes")
        assert not any(outcome["changes"] for outcome in up(rig).values())
        assert installed() == split
    assert rig.pulumi("config", "get", label).stdout == "rotate:1\n"

    rig.zonemesh("destroy", rig.folder, "--yes")
    assert not any(rows for kong in kongs(rig).values() for rows in kong.values())
    assert subscriptions(rig, "z1") == {}


def test_a_silent_peer_costs_nothing_and_holds_up_no_withdrawal(rig):
    (sketch := sketched()).write(rig.folder)
    assert "wait until zone z2" in plain(rig, "dev.z1").output
    assert subscriptions(rig, "z1").keys() == {"shop--cart"}
    plain(rig, "dev.z2")
    plain(rig, "dev")
    assert rig.outputs()["lagging"] == ["z1"]
    assert ran(up(rig, "--zone", "z1")) == {"dev.z1"}
    assert subscriptions(rig, "z1").keys() == BOTH

    # Only a new subscription needs the contract of its subscriber's zone.
    checkpoint = next((rig.home / "state").rglob("stacks/*/dev.z2.json"))
    intact, before = checkpoint.read_bytes(), kongs(rig)["z2"]
    checkpoint.write_text("{")
    sketch.subscriber("kiosk", "z2").without("cart").write(rig.folder)
    assert "--without z2" in up(rig, "--zone", "z1", check=False)["dev.z1"]["error"]
    assert "zone z2 was not read" in rig.zonemesh("up", rig.folder, "--yes", "--zone", "z1", "--without", "z2").stderr
    assert (subscriptions(rig, "z1").keys(), kongs(rig)["z2"]) == ({"shop--till"}, before)
    checkpoint.write_bytes(intact)

    rig.keycloak("z2").stop()
    sketch.without("till", "kiosk").write(rig.folder)
    done = rig.zonemesh("up", rig.folder, "--yes", "--json", check=False)
    assert [one["stack"] for one in json.loads(done.stdout)["stacks"] if one["error"]] == ["dev.z2"]
    assert subscriptions(rig, "z1") == {}
    assert "not yet in force" in done.output and "deploy stack dev.z2" in done.output

    # z2 leaves the manifests, and a zone that has no stack or server yet is about to join.
    sketch.without("z2").zone("z3", "z1").write(rig.folder)
    rig.autostart = False
    assert "callback--z3" in rig.zonemesh("preview", rig.folder, "--markdown").stdout
    assert not list(checkpoint.parent.glob("dev.z3*"))
    sketch.without("z3").write(rig.folder)
    assert "--zone z2" in rig.zonemesh("up", rig.folder, "--yes").stderr
    assert "publish" in routes(rig, "z2", "main")
    assert rig.zonemesh("destroy", rig.folder, "--zone", "z2", "--yes", check=False).returncode
    rig.zonemesh("forget", rig.folder, "z2", "--yes")
    assert "resources" not in json.loads(rig.pulumi("stack", "export", stack="dev.z2").stdout)["deployment"]


def test_in_one_stack_a_secret_follows_its_application_and_a_dead_zone_holds_up_no_withdrawal(rig):
    (sketch := sketched("single").application("mover", "z2", "old")).write(rig.folder)
    up(rig)
    secret = rig.keycloak("z2").client("dev", "old--mover")["secret"]
    sketch["Settings", "dev"]["teams"] = [{"name": "new", "formerly": ["old"]}]
    sketch.application("mover", "z1", "new").write(rig.folder)
    up(rig)
    assert works(rig.keycloak("z1"), "dev", "new--mover", secret)
    assert rig.keycloak("z2").client("dev", "old--mover") is None

    rig.keycloak("z2").stop()
    rig.autostart = False  # The new zone has no servers.
    sketch.without("cart").subscriber("kiosk", "z2").zone("z3", "z1").write(rig.folder)
    error = up(rig, check=False)["dev"]["error"]
    assert "Keycloak of zone z2" in error and "Keycloak of zone z3" in error and "urn:" not in error
    assert subscriptions(rig, "z1").keys() == {"shop--till"}
    assert "shop--cart" not in callers(rig, "z1")
    assert rig.keycloak("z1").client("dev", "shop--cart") is None

    sketch.without("z2", "z3", "till", "kiosk").write(rig.folder)
    for zone in ("z2", "z3"):
        rig.zonemesh("forget", rig.folder, zone, "--yes")
    up(rig)
    assert (rig.outputs()["zones"].keys(), subscriptions(rig, "z1")) == ({"z1"}, {})


def test_two_repositories_mesh_and_a_suspension_is_not_in_force_before_the_partner_deploys(rig):
    def decide(*options):
        who = "--name", "Owner", "--email", "owner@example.com"
        rig.zonemesh("approve", rig.folder, "till", *who, *options)

    # We publish from z2, through the partner's Horizon in z1.
    whole = Sketch.of(zones=2).offers("z2").subscriber("till", "z1", team="partner")
    del whole["ApiSubscription", "till"]
    whole.write(rig.folder)
    rig.provide()
    rig.autostart = False
    other = rig.program((rig.project / "__main__.py").read_text(), "other")
    ours, theirs = whole.fork().without("z1", "till"), whole.fork().without("z2", "ledger", "stock", "shipped")
    ours["ZoneReference", "z1"] = {"stack": "organization/other/dev"}
    theirs["ZoneReference", "z2"] = {"stack": "organization/zonemesh/dev"}
    ours.write(rig.folder)
    partner = {"cwd": other, "env": {"ZONEMESH_MANIFESTS": str(theirs.write(other / "stacks/dev"))}}

    plain(rig, "dev", **partner)
    rig.zonemesh("contracts", rig.folder)
    decide()
    up(rig)
    plain(rig, "dev", **partner)
    assert subscriptions(rig, "z1").keys() == {"partner--till"}

    decide("--suspend")
    shutil.rmtree(rig.folder / "contracts")
    done = rig.zonemesh("up", rig.folder, "--yes", check=False)
    assert done.returncode == 1
    assert "until the owners of zone z1 deploy stack organization/other/dev" in done.stderr
    their_drift = Drift(Stacks(replace(workspace_of(other / "stacks/dev"), project=other), decrypt=True))
    (failure,) = their_drift.failures
    assert "not yet in force: Horizon of zone z1 still has subscription of partner--till" in failure
    plain(rig, "dev", **partner)
    assert subscriptions(rig, "z1") == {}
    up(rig)

    rig.pulumi("destroy", "--yes", "--skip-preview", **partner)
    assert rig.changes() == {}
