import json

import pytest

from tests.manifests.samples import TEXT, dump, edited, errors, parse
from zonemesh import manifests as m
from zonemesh.errors import Invalid

REFERENCE = dump(
    {"apiVersion": "zonemesh/v1", "kind": "ZoneReference", "metadata": {"name": "north"}, "spec": {"stack": "a"}}
)
SOUTH = {"spec.zone.name": "south"}
OURS = REFERENCE + "---\n" + dump(edited("Zone", {"metadata.name": "south"}), edited("EventConfig", SOUTH))


def contract(*extra, text=TEXT):
    """That of zone north, with numbers as a stack output gives them."""
    theirs = parse(text.replace("1.10.0", "1.10.0\n  specification: a.json"), {"a.json": '{"type": "object"}'})
    documents = json.dumps([*m.contract_documents(theirs, "north"), *extra], default=str)
    return {"format": 1.0, "environment": "dev", "zone": "north", "manifests": json.loads(documents, parse_int=float)}


def joined(theirs, *ours):
    return m.join(parse("---\n".join([OURS, *map(dump, ours)])), {"north": theirs})


def remote(manifests):
    return {(one.kind, one.name) for one in manifests.all if one.remote}


def test_a_zone_travels_with_what_it_needs_and_nothing_else():
    elsewhere = dump(
        edited("Application", SOUTH | {"metadata.name": "till"}), edited("Zone", {"metadata.name": "south"})
    )
    manifests = joined(contract(text=f"{TEXT}---\n{elsewhere}"))
    assert manifests.warnings == ()
    assert remote(manifests) == {
        *[("Zone", "north"), ("EventConfig", "events"), ("Application", "ledger")],
        *[(kind, "booked") for kind in ("EventType", "EventExposure", "EventSubscription")],
        *[(kind, "stock") for kind in ("ApiExposure", "ApiSubscription", "Approval")],
    }
    assert [zone.name for zone in manifests.of(m.Zone)] == ["south", "north"]
    assert manifests.file(manifests.of(m.EventType)[0].spec.specification) == '{"type": "object"}'
    assert json.dumps(manifests.of(m.EventExposure)[0].document()) == json.dumps(
        parse(TEXT).of(m.EventExposure)[0].document()
    )


def test_no_secret_or_reference_leaves():
    exported = json.dumps(contract(text=TEXT.replace("$<env:NORTH_PASSWORD>", "hunter2")))
    assert "hunter2" not in exported
    assert "$<" not in exported


def test_no_secret_or_reference_arrives():
    theirs = json.loads(json.dumps(contract()).replace(m.MASK, "$<env:OUR_PASSWORD>"))
    secrets = [secret for one in joined(theirs).all if one.remote for _, secret in one.secrets()]
    assert {(secret.written, secret.generated) for secret in secrets} == {("", False)}


@pytest.mark.parametrize(
    ("document", "words"),
    [
        (edited("Zone", {"metadata.name": "west"}), "speaks only for itself"),
        (edited("Zone", {"metadata.name": "south"}), "speaks only for itself"),
        (edited("EventConfig", SOUTH), "speaks only for itself"),
        (edited("Application", SOUTH | {"metadata.name": "b"}), "speaks only for itself"),
        (edited("EventType", {"metadata.name": "b", "spec.type": "other.v1"}), "speaks only for itself"),
        (edited("Approval", {"metadata.name": "b", "spec.decisions[0].spec.apiBasePath": "/ours"}), "own exposures"),
        (
            edited("ApiSubscription", {"metadata.name": "b", "spec.requestor.application.name": "till"}),
            "'till' of its own",
        ),
        (edited("Application", {"metadata.name": "till"}), "collides with Application till of this repository"),
        (edited("ApiExposure", {"metadata.name": "b", "spec.apiBasePath": "/ours"}), "collides with ApiExposure ours"),
        (edited("EventType", {"spec.specification": "../../a.json"}), "its schema is not valid JSON"),
        (edited("Application", {"spec.team": ""}), "is required"),
        (edited("Application", {"apiVersion": "example.com/v1"}), "is unknown"),
        (edited("ConsumeRoute"), "no zone may declare"),
        (edited("Settings"), "no zone may declare"),
        ("text", "no zone may declare"),
    ],
)
def test_an_object_that_oversteps_or_is_faulty_is_left_out(document, words):
    labels = {"metadata.labels": {m.APPLICATION_LABEL: "till"}}
    ours = (
        edited("Application", SOUTH | {"metadata.name": "till"}),
        edited("ApiExposure", SOUTH | labels | {"metadata.name": "ours", "spec.apiBasePath": "/ours"}),
    )
    manifests = joined(contract(document), *ours)
    assert manifests.all == joined(contract(), *ours).all
    assert [words in warning.message for warning in manifests.warnings] == [True]


def test_only_the_decisions_on_its_own_exposures_count():
    theirs = contract()
    decisions = next(one for one in theirs["manifests"] if one["kind"] == "Approval")["spec"]["decisions"]
    decisions.append(decisions[0] | {"spec": decisions[0]["spec"] | {"apiBasePath": "/ours"}})
    (approval,) = joined(theirs).of(m.Approval)
    assert [decision.spec.api_base_path for decision in approval.spec.decisions] == ["/depot/stock/v3"]


def test_both_sides_may_declare_an_event_type():
    manifests = joined(contract(), edited("EventType"))
    assert [one.remote for one in manifests.of(m.EventType)] == [None, "north"]
    assert manifests.find(m.EventType, "booked").remote is None


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"format": 2}, "upgrade zonemesh"),
        ({"zone": "west"}, "not that of zone north"),
        ({"environment": "prod"}, "not that of zone north"),
        ({"manifests": None}, "no list of manifests"),
        ({"manifests": []}, "must hold Zone north"),
        ({"manifests": [edited("Zone", {"spec.presets": []})]}, "its Zone is faulty"),
        ({"manifests": [edited("Zone"), edited("EventConfig", {"spec.local": None})]}, "its EventConfig is faulty"),
        ({"manifests": [edited("Zone"), edited("Environment", {"spec": {}})]}, "one realmName"),
    ],
)
def test_an_unusable_contract_is_an_error_and_never_an_empty_peer(change, words):
    with pytest.raises(Invalid, match=words):
        joined(contract() | change)


def test_a_snapshot_is_loaded_and_a_newer_contract_replaces_it_with_its_warnings():
    manifests = parse(OURS, {"contracts/north.json": json.dumps(contract(edited("Route")))})
    assert (len(remote(manifests)), len(manifests.warnings)) == (9, 1)
    assert m.join(manifests, {}).all == manifests.all
    newer = m.join(manifests, {"north": contract() | {"manifests": [edited("Zone")]}})
    assert (remote(newer), newer.warnings) == ({("Zone", "north")}, ())


def test_a_reference_and_its_snapshot_each_miss_the_other():
    assert "run zonemesh contracts" in parse(OURS).warnings[0].message
    stray = parse("", {"contracts/north.json": json.dumps(contract())})
    assert (remote(stray), "no ZoneReference" in stray.warnings[0].message) == (set(), True)
    assert "not valid JSON" in errors(OURS, {"contracts/north.json": "{"})[0].message
