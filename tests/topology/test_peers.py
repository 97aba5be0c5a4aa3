"""Two repositories, each with one zone and a ZoneReference to the other's."""

import json

import pytest

from tests import estates as e
from tests.topology.scene import API, TYPE, Scene, edit, issuers_of, lms, normal
from zonemesh import manifests as m

NAME = "depot-stock-v3"


def tell(listener, speaker, zone, *forged):
    documents = [*m.contract_documents(speaker.load(), zone), *forged]
    contract = {"format": 1, "environment": "dev", "zone": zone, "manifests": documents}
    listener.others[f"contracts/{zone}.json"] = json.dumps(contract)


def repository(zone, *peers, failover=False):
    scene = Scene()
    scene.zone(zone, failover=failover)
    scene.config(zone)
    for peer in peers:
        scene.add(e.manifest("ZoneReference", peer, stack=f"acme/{peer}/dev"))
    return scene


@pytest.fixture
def north():
    scene = repository("north", "west")
    scene.ledger = scene.application("ledger", "depot", "north")
    scene.add(e.event_type(TYPE))
    scene.exposures = [scene.of(scene.ledger, e.api_exposure, API), scene.of(scene.ledger, e.event_exposure, TYPE)]
    return scene


@pytest.fixture
def west():
    scene = repository("west", "north")
    scene.till = scene.application("till", "shop", "west")
    scene.subscriptions = [
        scene.of(scene.till, e.api_subscription, API),
        scene.of(scene.till, e.event_subscription, TYPE),
    ]
    return scene


def both(north, west):
    tell(north, west, "west")
    tell(west, north, "north")
    return north.build(), west.build()


def reasons(built, west):
    return {built.status(one).reason for one in west.subscriptions}


def test_both_repositories_derive_what_one_would(north, west):
    one = Scene()
    for scene in north, west:
        for held in scene.files.values():
            if held[0]["kind"] not in ("Environment", "Settings", "ZoneReference"):
                one.add(held[0])
    for built in both(north, west):
        assert (built.deployment(), built.warnings) == (one.build().deployment(), ())


def test_an_approval_counts_only_from_the_exposures_side(north, west):
    for exposure in north.exposures:
        edit(exposure, {"approval": {}})
    approvals = [e.approval(one) for one in west.subscriptions]
    for approval in approvals:
        west.add(approval)
    ours, theirs = both(north, west)
    assert reasons(ours, west) == reasons(theirs, west) == {"ApprovalPending"}
    assert "only the provider" in theirs.warned("spec.decisions[0]")
    tell(north, west, "west", *approvals)
    assert reasons(north.build(), west) == {"ApprovalPending"}

    west.remove(*approvals)
    for approval in approvals:
        north.add(approval, "depot")
    ours, theirs = both(north, west)
    assert reasons(ours, west) == reasons(theirs, west) == {"Provisioned"}
    assert issuers_of(ours.routes("north")[NAME]) == {lms("west")}


def test_a_peers_team_does_not_pass_for_the_providers_own(north, west):
    edit(north.exposures[0], {"approval": {}})
    west.remove(west.till, *west.subscriptions)
    subscription = west.of(west.application("till", "depot", "west"), e.api_subscription, API)
    assert {built.status(subscription).reason for built in both(north, west)} == {"ApprovalPending"}


def forged(make, *more, changes=None, name="forged"):
    document = edit(make(e.application("till", "shop", "west"), *more), changes or {})
    document["metadata"]["name"] = name
    return document


@pytest.mark.parametrize(
    "document",
    [
        forged(e.api_exposure, "/depot/stock-v3"),
        forged(e.api_exposure, "/auth/realms/dev"),
        forged(e.event_exposure, "com.acme.parcel-shipped.v2"),
        forged(e.api_subscription, API, name="twice"),
        forged(e.api_subscription, "/other", changes={"traffic.failover.enabled": True}),
        forged(e.event_subscription, "other.v1", changes={"delivery.callback": "https://a.example.com/a,b"}),
        e.application("b--c", "a", "west"),
    ],
    ids=lambda document: document["kind"],
)
def test_a_faulty_object_of_a_peer_blocks_only_itself(north, west, document):
    north.application("c", "a--b", "north")
    before, _ = both(north, west)
    tell(north, west, "west", document)
    built = north.build()
    assert built.deployment() == before.deployment()
    assert {(one.severity, one.file) for one in built.warnings} == {("warning", "contracts/west.json")}
    assert all("left out" in one.message for one in built.warnings)


def test_no_credentials_cross_a_zone_reference(north, west):
    edit(west.subscriptions[0], {"security.m2m.basic": {"username": "till", "password": "$<env:TEAM_SHOP__TILL>"}})
    for built in both(north, west):
        assert "no secret crosses" in built.status(west.subscriptions[0]).message
        assert (built.zones_with(NAME), issuers_of(built.routes("north")[NAME])) == ({"north"}, {normal("north")})


def test_an_api_is_served_without_a_failover_zone_of_another_repository(north, west):
    edit(north.exposures[0], {"traffic.failover.zones": [{"name": "west"}]})
    ours, theirs = both(north, west)
    assert ours.status(north.exposures[0]).reason == "PreconditionNotMet"
    assert [built.routes("west")[NAME].spec.type for built in (ours, theirs)] == ["proxy", "proxy"]


@pytest.mark.parametrize(
    ("stacks", "zones"),
    [(["acme/a/dev", "acme/b/dev"], ["west"]), (["acme/a/dev.west", "acme/a/dev.east"], ["east", "west"])],
)
def test_a_peers_application_fails_over_only_within_its_repository(stacks, zones):
    north = repository("north", failover=True)
    for zone, stack in zip(("west", "east"), stacks, strict=True):
        north.add(e.manifest("ZoneReference", zone, stack=stack))
        peer = repository(zone, failover=True)
        peer.application(zone, "shop", zone, failover={"enabled": True})
        tell(north, peer, zone)
    assert [one.zone for one in north.build().topology.clients if one.client_id == "shop--west"] == zones


def test_a_proxy_zone_waits_for_a_target_in_another_repository(north, west):
    config = west.config("west", "north")
    assert west.build().status(config).reason == "PreconditionNotMet"
    ours, theirs = both(north, west)
    assert theirs.status(config).ready and lms("west") in issuers_of(ours.routes("north")["publish"])


def test_nothing_can_be_declared_in_a_peers_zone(north, west):
    tell(north, west, "west")
    north.refuses(north.application("spy", "depot", "west"), "spec.zone", "belongs to another repository")
