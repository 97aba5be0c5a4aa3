"""The specification's three zones in one stack, under plain `pulumi`."""

import hashlib
import shutil

import yaml

from tests.example import SUBSCRIBERS, ZONES, issuers, kongs, routes, specs, subscriptions
from zonemesh.sandbox.serving import Outage

SSE = "sse--com-acme-parcel-shipped-v2"
BACKEND = {
    "admin": {"url": "https://horizon-config.dataplane3.example.com"},
    "publishEventUrl": "http://starlight.horizon.svc.cluster.local/v1/default/events",
    "serverSendEventUrl": "http://pulsar.horizon.svc.cluster.local/v1/dev/sse",
    "voyagerApiUrl": "http://voyager.horizon.svc.cluster.local",
}


def reverse_files_and_keys(rig):
    documents = [d for file in sorted((rig.folder / "zones").iterdir()) for d in yaml.safe_load_all(file.read_text())]
    shutil.rmtree(rig.folder / "zones")
    for document in documents:
        document["spec"].get("presets", []).reverse()
    rig.write("a.yaml", yaml.safe_dump_all(reversed(documents), sort_keys=True))


def test_zones_come_change_and_go(rig):
    rig.copy()
    rig.autostart = False
    assert {"dataplane1-standard", "dataplane3/dev"} <= set(rig.changes()["create"]), "no server runs yet"
    rig.autostart = True
    rig.pulumi("up", "--yes", "--skip-preview")
    fresh, registered = kongs(rig), subscriptions(rig)
    assert registered.keys() == SUBSCRIBERS
    assert rig.outputs()["eventConfigs"]["dataplane2"]["callbackUrl"].endswith("/horizon-dataplane2/callback/v1")

    reverse_files_and_keys(rig)
    rig.pulumi("up", "--yes", "--skip-preview", "--refresh", "--expect-no-changes")
    (rig.folder / "a.yaml").unlink()
    rig.copy()

    # A gateway and a managed route are added; dataplane3 gets a Horizon, and the exposure's zone moves over to it.
    with specs(rig, "zones/dataplane2.yaml") as spec:
        zone = spec["Zone"]
        zone["gateways"].append(
            {"name": "ai", "admin": {"identityProviderRef": "primary", "url": "https://ai.example.com"}}
        )
        zone["presets"].append(
            {
                **zone["presets"][0],
                "name": "ai",
                "type": "AI",
                "gatewayRef": "ai",
                "urls": [{"hostname": "ai.example.com"}],
            }
        )
        zone["managedRoutes"] = {
            "routes": [{"name": "team", "path": "/team", "url": "https://team.example.com", "type": "TeamAPI"}]
        }
        spec["EventConfig"]["proxy"]["targetZone"]["name"] = "dataplane3"
    with specs(rig, "zones/dataplane3.yaml") as spec:
        del spec["EventConfig"]["proxy"]
        spec["EventConfig"]["local"] = BACKEND
        spec["EventConfig"]["overwriteEnvironmentName"] = "default"
    rig.pulumi("up", "--yes", "--skip-preview")
    assert "dataplane2-ai--zone-health" in routes(rig, "dataplane2", "ai")
    assert {"dataplane2-standard--team", "dataplane2-standard--team-dev--certs"} <= routes(rig, "dataplane2")
    assert {"callback--dataplane1", "callback--dataplane2"} <= routes(rig, "dataplane3")
    assert (subscriptions(rig), subscriptions(rig, "dataplane3").keys()) == ({}, SUBSCRIBERS)

    rig.copy()
    rig.pulumi("up", "--yes", "--skip-preview", env={"ZONEMESH_CONFIRM_REMOVAL": "dev"})
    assert kongs(rig) == fresh
    assert not any(rig.kong("dataplane2-ai").snapshot().values())
    assert (subscriptions(rig), subscriptions(rig, "dataplane3")) == (registered, {})

    rig.edit("environment.yaml", "realmName: dev", "realmName: other")
    refused = rig.pulumi("up", "--yes", "--skip-preview", check=False)
    assert "realmName cannot change from dev to other" in refused.output
    rig.copy()
    shutil.rmtree(rig.folder / "teams/shop")
    (rig.folder / "zones/dataplane3.yaml").unlink()
    refused = rig.pulumi("up", "--yes", "--skip-preview", check=False)
    assert "removes zone dataplane3" in refused.output
    assert "Traceback" not in refused.output
    assert kongs(rig) == fresh
    assert rig.outputs()["zones"].keys() == set(ZONES)

    rig.pulumi("destroy", "--yes", "--skip-preview")
    assert not any(rows for kong in kongs(rig).values() for rows in kong.values())
    assert subscriptions(rig) == {}
    assert {"dev", "rover"} <= set(rig.keycloak("dataplane3").realms())


def test_subscriptions_follow_approvals(rig):
    def up(*decision, **options):
        if decision:
            rig.zonemesh("approve", rig.folder, *decision, "--name", "Owner", "--email", "owner@example.com")
        return rig.pulumi("up", "--yes", "--skip-preview", **options)

    rig.copy()
    rig.edit("teams/logistics/dispatch.yaml", "[depot, shop]", "[depot]")
    rig.provide()
    rig.horizon("dataplane1").stop()
    failed = up("notifier--parcel-shipped", check=False)
    assert failed.returncode and f"Horizon of zone dataplane1 at {rig.horizon('dataplane1').url}" in failed.output
    rig.horizon("dataplane1").start()
    up()
    pending = subscriptions(rig)
    assert subscriptions(rig).keys() == SUBSCRIBERS - {"shop--storefront"}
    assert SSE not in routes(rig, "dataplane3")
    trusted = issuers(rig, "dataplane1", SSE)

    # Horizon takes the subscription, and its answer is lost.
    rig.horizon("dataplane1").faults = [Outage("PUT", 504, applied=True)]
    failed = up("storefront--parcel-shipped", check=False)
    assert failed.returncode and "EventSubscription storefront--parcel-shipped in teams/shop/" in failed.output
    rig.horizon("dataplane1").faults = []
    expected = hashlib.sha1(b"dev--com.acme.parcel.shipped.v2--shop--storefront").hexdigest()
    assert subscriptions(rig)["shop--storefront"]["subscriptionId"] == expected
    assert SSE in routes(rig, "dataplane3")
    assert len(issuers(rig, "dataplane1", SSE)) == len(trusted) + 1

    up("storefront--parcel-shipped", "--suspend")
    assert subscriptions(rig) == pending
    assert SSE not in routes(rig, "dataplane3")
    assert issuers(rig, "dataplane1", SSE) == trusted
