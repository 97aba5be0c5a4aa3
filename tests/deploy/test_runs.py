"""A stack for each zone, and zones of other repositories."""

import json
import shutil

from zonemesh.operate import engine

from tests.example import PER_ZONE, SUBSCRIBERS, ZONES, clients, issuers, kongs, ran, routes, specs, subscriptions, up

STACKS = {"dev", *(f"dev.{zone}" for zone in ZONES)}


def installation(rig):
    return kongs(rig), subscriptions(rig), {zone: clients(rig, zone) for zone in ZONES}


def writes(rig):
    servers = rig.horizon("dataplane1"), *(rig.kong(f"{zone}-standard") for zone in ZONES)
    return [(r.method, r.path) for server in servers for r in server.requests if r.method != "GET"]


def test_per_zone_equals_single_and_state_moves_between_them(rig):
    rig.copy()
    rig.write("settings.yaml", PER_ZONE)
    first = up(rig)
    assert {stack: outcome["runs"] for stack, outcome in first.items()} == dict.fromkeys(STACKS, 1)
    assert subscriptions(rig).keys() == SUBSCRIBERS
    assert rig.outputs()["mesh"].keys() == set(ZONES)
    assert "lagging" not in rig.outputs()
    assert ran(up(rig)) == set()
    split, written = installation(rig), writes(rig)
    secret = rig.keycloak("dataplane3").client("dev", "shop--notifier")["secret"]

    (rig.folder / "settings.yaml").unlink()
    assert "zonemesh move" in rig.pulumi("up", "--yes", "--skip-preview", check=False).output
    assert "zonemesh move" in rig.pulumi("up", "--yes", "--skip-preview", stack="dev.dataplane2", check=False).output
    rig.zonemesh("move", rig.folder, "--yes")
    assert up(rig)["dev"]["changes"] == {}
    assert (installation(rig), writes(rig)) == (split, written)

    rig.write("settings.yaml", PER_ZONE)
    assert "zonemesh move" in rig.zonemesh("up", rig.folder, "--yes", check=False).output
    rig.zonemesh("move", rig.folder, "--yes")
    outcomes = up(rig)
    assert [outcomes[f"dev.{zone}"]["changes"] for zone in ZONES] == [{}, {}, {}]
    assert (installation(rig), writes(rig)) == (split, written)
    assert rig.keycloak("dataplane3").client("dev", "shop--notifier")["secret"] == secret

    # dataplane3 gets a new hostname, and dataplane2 a managed route.
    rig.edit("zones/dataplane3.yaml", "api.dataplane3.example.com", "shop.dataplane3.example.com")
    with specs(rig, "zones/dataplane2.yaml") as spec:
        spec["Zone"]["managedRoutes"] = {
            "routes": [{"name": "up", "path": "/up", "url": "https://up.example.com", "type": "Proxy"}]
        }
    assert ran(up(rig, "--zone", "dataplane2")) == {"dev.dataplane2"}
    rig.pulumi("up", "--yes", "--skip-preview")
    assert rig.outputs()["lagging"] == ["dataplane1", "dataplane3"]
    assert ran(up(rig)) == STACKS - {"dev.dataplane2"}
    assert any("//shop.dataplane3." in issuer for issuer in issuers(rig, "dataplane1", "depot-stock-v3"))

    rig.zonemesh("destroy", rig.folder, "--yes")
    assert not any(rows for kong in kongs(rig).values() for rows in kong.values())
    assert subscriptions(rig) == {}


def test_a_silent_peer_costs_no_route_issuer_or_subscription(rig, monkeypatch):
    def plain(zone, **options):
        return rig.pulumi("up", "--yes", "--skip-preview", stack=f"dev.{zone}", **options)

    rig.copy()
    rig.write("settings.yaml", PER_ZONE)
    assert "wait until zone dataplane3" in plain("dataplane1").output
    assert subscriptions(rig).keys() == {"depot--ledger"}
    plain("dataplane2")
    rig.keycloak("dataplane3").stop()
    outcomes = up(rig, check=False)
    assert {stack for stack, outcome in outcomes.items() if outcome["error"]} == {"dev.dataplane3"}
    assert subscriptions(rig).keys() == {"depot--ledger", "logistics--tracker"}
    rig.keycloak("dataplane3").start()
    plain("dataplane3")
    plain("dataplane1")
    assert subscriptions(rig).keys() == SUBSCRIBERS
    rig.pulumi("preview", "--expect-no-changes", stack="dev.dataplane1")
    assert rig.changes(stack="dev.dataplane1") == {}
    others = kongs(rig, ZONES[:2]), subscriptions(rig)

    # The peer's update fails half-way, and its manifests go back to what they were.
    rig.edit("zones/dataplane3.yaml", "api.dataplane3.example.com", "bus.dataplane3.example.com")
    kong, before = rig.kong("dataplane3-standard"), kongs(rig)
    kong.intercept = lambda request: (400, {}) if b'"name": "publish"' in request.body else None
    assert plain("dataplane3", check=False).returncode
    kong.intercept = lambda request: None
    rig.copy()
    assert ran(up(rig)) == {"dev.dataplane3", "dev"}
    assert kongs(rig) == before

    checkpoint = next((rig.home / "state").rglob("stacks/*/dev.dataplane3.json"))
    intact = checkpoint.read_bytes()
    checkpoint.write_text("{")
    plain("dataplane1")
    # Only a new or changed subscription needs the subscriber's contract.
    rig.edit("teams/shop/notifier.yaml", "    callback: ", "    eventRetentionTime: 1h\n    callback: ")
    refused = plain("dataplane1", check=False)
    assert refused.returncode
    assert "dev.dataplane3" in refused.output
    assert "--without dataplane3" in up(rig, check=False)["dev.dataplane1"]["error"]
    assert "dev.dataplane1" in ran(up(rig, "--without", "dataplane3"))
    assert (kongs(rig, ZONES[:2]), subscriptions(rig)) == others
    checkpoint.write_bytes(intact)

    # The peer is in the middle of a checkpoint, until the first attempt to read it has failed.
    attributes, diagnosis = checkpoint.with_suffix(".json.attrs"), engine._diagnosis
    written = attributes.read_bytes()
    attributes.write_bytes(b"")
    monkeypatch.setattr(engine, "_diagnosis", lambda *told: attributes.write_bytes(written) and diagnosis(*told))
    engine.Engine(rig.project, rig.folder, "dev.dataplane1").up()
    assert attributes.read_bytes() == written
    assert subscriptions(rig)["shop--notifier"]["eventRetentionTime"]

    # dataplane3 leaves the manifests, and a zone that has no stack or server yet joins.
    shutil.rmtree(rig.folder / "teams/shop")
    joining = (rig.folder / "zones/dataplane3.yaml").read_text().replace("dataplane3", "dataplane4")
    (rig.folder / "zones/dataplane3.yaml").unlink()
    rig.write("zones/dataplane4.yaml", joining)
    rig.autostart = False
    preview = rig.zonemesh("preview", rig.folder, "--markdown").stdout
    assert "callback--dataplane4" in preview
    assert "api.dataplane4.example.com" in preview
    (rig.folder / "zones/dataplane4.yaml").unlink()
    for _ in range(2):  # the second has nothing to do
        assert "--zone dataplane3" in rig.zonemesh("up", rig.folder, "--yes").stderr
    assert "publish" in routes(rig, "dataplane3")
    kong.stop()
    assert rig.zonemesh("destroy", rig.folder, "--zone", "dataplane3", "--yes", check=False).returncode
    rig.zonemesh("forget", rig.folder, "dataplane3", "--yes")
    assert json.loads(rig.zonemesh("up", rig.folder, "--yes", "--json").stdout)["warnings"] == []


def test_two_repositories_mesh_and_carry_an_approved_subscription(rig):
    rig.copy()
    shutil.rmtree(rig.folder / "teams/depot")
    for file in ("zones/dataplane2.yaml", "teams/logistics/tracker.yaml", "teams/shop/storefront.yaml"):
        (rig.folder / file).unlink()
    rig.edit("teams/logistics/dispatch.yaml", "name: dataplane2", "name: dataplane1")
    rig.edit("teams/logistics/dispatch.yaml", "[depot, shop]", "[]")
    rig.provide()
    rig.autostart = False

    other = rig.program((rig.project / "__main__.py").read_text(), "other")
    theirs = other / "stacks" / "dev"
    for path in ("zones/dataplane3.yaml", "teams/shop"):
        (theirs / path).parent.mkdir(parents=True)
        shutil.move(rig.folder / path, theirs / path)
    shutil.copy(rig.folder / "environment.yaml", theirs)
    reference = (
        "{apiVersion: zonemesh/v1, kind: ZoneReference, metadata: {name: %s}, spec: {stack: organization/%s/dev}}"
    )
    rig.write("peer.yaml", reference % ("dataplane3", "other"))
    (theirs / "peer.yaml").write_text(reference % ("dataplane1", "zonemesh"))

    def their_up():
        rig.pulumi("up", "--yes", "--skip-preview", cwd=other, env={"ZONEMESH_MANIFESTS": str(theirs)})

    up(rig)
    their_up()
    up(rig)
    assert "callback--dataplane3" in routes(rig, "dataplane1")
    assert any("api.dataplane1." in issuer for issuer in issuers(rig, "dataplane3", "callback--dataplane3"))
    assert subscriptions(rig) == {}, "nobody has approved it"

    rig.zonemesh("contracts", rig.folder)
    rig.zonemesh("approve", rig.folder, "notifier--parcel-shipped", "--name", "Owner", "--email", "o@example.com")
    up(rig)
    assert (
        "/horizon-dataplane3/callback/v1?callback=https://notifier" in subscriptions(rig)["shop--notifier"]["callback"]
    )
    assert ran(up(rig)) == set()

    shutil.rmtree(rig.folder / "contracts")
    before = kongs(rig, ["dataplane1"]), subscriptions(rig)
    rig.pulumi("destroy", "--yes", "--skip-preview", cwd=other)
    rig.pulumi("up", "--yes", "--skip-preview")
    assert (kongs(rig, ["dataplane1"]), subscriptions(rig)) == before
