"""Taking access away while the stack of the subscriber's zone has not deployed, and Jumper's token headers."""

import json
from dataclasses import replace

import pytest

from tests import estates as e
from tests.topology.project import Project
from tests.topology.scene import API, TYPE, Built, edit, gateway, normal
from tests.topology.test_peers import both, north, tell, west  # noqa: F401
from zonemesh import topology


def suspend(north, subscription):  # noqa: F811
    north.add(e.approval(subscription, e.decision(subscription, "Suspend")), "depot")


def lagging(provider, partner):
    """The provider's gateway as it is now, and the partner's as it was."""
    mixed = Built(provider.estate.manifests)
    mixed.estate = replace(
        mixed.estate, kong=dict(mixed.estate.kong) | {"west-standard": partner.estate.kong["west-standard"]}
    )
    return mixed


def on_disk(scene, tmp_path, granted=None):
    project = Project(tmp_path, e.save(tmp_path / "source", scene.files))
    contract = json.loads(scene.others["contracts/west.json"]) | ({} if granted is None else {"granted": granted})
    (project.folder / "contracts").mkdir()
    (project.folder / "contracts/west.json").write_text(json.dumps(contract))
    return project


@pytest.mark.parametrize("other", ["till-2", "till2", "til", "xtill"])
def test_the_provider_refuses_a_suspended_client_that_the_partner_still_admits(north, west, other):  # noqa: F811
    west.of(west.application(other, "shop", "west"), e.api_subscription, API)
    _, before = both(north, west)
    suspend(north, west.subscriptions[0])
    now = lagging(north.build(), before)
    refused = now.call(gateway("west") + API, "shop--till", normal("west"))
    assert (refused.hops[-1].gateway, refused.answer.status) == ("north-standard", 403)
    assert now.call(gateway("west") + API, f"shop--{other}", normal("west")).destination
    assert now.topology.lags == ()


def test_the_provider_stops_trusting_a_partner_whose_last_subscriber_is_suspended(north, west):  # noqa: F811
    _, before = both(north, west)
    suspend(north, west.subscriptions[0])
    now = lagging(north.build(), before)
    assert (now.call(gateway("west") + API, "shop--till", normal("west")).answer.status, now.topology.lags) == (401, ())


def test_the_provider_refuses_a_suspended_client_of_a_zone_stack_that_lags(north):  # noqa: F811
    north.files = {name: held for name, held in north.files.items() if held[0]["kind"] != "ZoneReference"}
    north.others, north.files["west.yaml"] = {}, [e.zone("west")]
    edit(north.settings, {"layout": "perZone"})
    uses = {name: (app := e.application(name, "shop", "west"), e.api_subscription(app, API)) for name in ("a", "b")}
    north.files["teams/shop/all.yaml"] = [one for pair in uses.values() for one in pair]
    before = north.build()
    suspend(north, uses["a"][1])
    now = lagging(north.build(), before)
    assert now.call(gateway("west") + API, "shop--a", normal("west")).answer.status == 403
    assert now.call(gateway("west") + API, "shop--b", normal("west")).destination


@pytest.mark.parametrize("says", [True, False], ids=["contract with grants", "contract of 0.1.0"])
@pytest.mark.parametrize("resource", [TYPE, API])
def test_what_only_the_partner_can_end_is_not_yet_in_force(north, west, tmp_path, resource, says):  # noqa: F811
    north.config("north", "west")
    north.of(north.ledger, e.api_exposure, f"{API}/below")
    west.of(west.application("kiosk", "shop", "west"), e.api_subscription, API)
    _, before = both(north, west)
    subscription = west.subscriptions[resource == TYPE]
    suspend(north, subscription)
    name, words = subscription["metadata"]["name"], "until the owners of zone west deploy stack acme/west/dev"
    project = on_disk(north, tmp_path / "a", topology.granted(before.topology, "west") if says else None)
    assert f"not yet in force: shop--till may keep {resource} {words}" in project.status()[name]["message"]
    assert words in project.run("trace", name).stdout
    tell(west, north, "north")
    project = on_disk(north, tmp_path / "b", topology.granted(west.build().topology, "west"))
    assert project.status()[name]["message"] == "team depot suspended it"


def credential(project, zone, *options):
    url = f"https://api.{zone}.example.com{API}"
    (leg,) = project.json("trace", url, "--as", "shop--storefront", *options)["legs"]
    return leg["destination"]["credential"]


def test_a_backend_gets_the_callers_token_only_where_settings_say_so(tmp_path):
    project = Project(tmp_path)
    project.edit("zones/dataplane2.yaml", "visibility: Enterprise", "visibility: World")
    assert "X-Spacegate-Token" not in credential(project, "dataplane2")
    project.settings(callerToken=[API, "/gone"])
    assert "X-Spacegate-Token" in credential(project, "dataplane2")
    assert "spec.callerToken" in project.careful()
    assert "spec.callerToken[1]" in [one["path"] for one in project.problems("warning")]


def test_a_caller_chooses_the_backends_authorization_only_where_settings_say_so(tmp_path):
    project, header = Project(tmp_path), ("--header", "X-Token-Exchange: Bearer mine")
    project.settings(tokenExchange=[API])
    assert credential(project, "dataplane2", *header).startswith("a provider token")
    project.edit("zones/dataplane1.yaml", "visibility: Enterprise", "visibility: World")
    project.edit("zones/dataplane1.yaml", "/v1/dev/", "/v1/default/")
    for zone in "dataplane1", "dataplane2", "dataplane3":
        project.edit(f"zones/{zone}.yaml", "spec:\n  zone:", "spec:\n  overwriteEnvironmentName: default\n  zone:")
    assert "X-Token-Exchange" in credential(project, "dataplane2", *header)
    project.settings()
    assert credential(project, "dataplane2", *header).startswith("a provider token")
