"""What counts is what Horizon delivers, which Quasar's list need not show."""

import copy
import json

import pytest

from tests.topology.scene import TYPE, dataplanes, edit, subscribe
from tests.topology.test_events import selecting
from zonemesh.errors import Failure
from zonemesh.sandbox.horizon import COLLECTION, HorizonStandIn
from zonemesh.sandbox.serving import Outage

any_key = pytest.mark.parametrize("key", [None, "metadata.name", ".spec.subscription.subscriptionId"])


class Mesh:
    """Three subscribers, `a`, `b` and `c`, on the Horizon of dp1."""

    def __init__(self, engine):
        self.engine, self.scene, self.quasar = engine, dataplanes(), engine.horizon("dp1")
        self.of = {name: subscribe(self.scene, "dp1", name, trigger=selecting(size="S")) for name in "abc"}

    def up(self):
        self.engine.rest()
        self.quasar.requests.clear()
        self.engine.up(self.scene.build().estate)

    def resize(self, name, size):
        edit(self.of[name], {"trigger": selecting(size=size)})

    def delivered(self):
        """By subscriber, the size that its filter selects."""
        held = (one["spec"]["subscription"] for one in self.quasar.delivered.values())
        return {one["subscriberId"][-1]: one["trigger"]["selectionFilter"]["size"] for one in held}

    def writes(self):
        return [request.method for request in self.quasar.requests if request.method != "GET"]

    def payload(self, name, **metadata):
        (found,) = (one for one in self.scene.build().topology.subscriptions if one.origin.name.startswith(name))
        return copy.deepcopy(found.payload) | {"metadata": found.payload["metadata"] | metadata}

    def put(self, payload):
        assert self.quasar.call("PUT", f"{COLLECTION}/{payload['metadata']['name']}", payload)[0] == 200

    def listed(self, name):
        (found,) = (one for one in self.quasar.subscriptions.items() if f"shop--{name}" in json.dumps(one))
        return found


@pytest.fixture
def mesh(engine):
    return Mesh(engine)


@any_key
def test_each_subscription_has_a_key_of_its_own_from_creation_to_removal(mesh, key):
    mesh.quasar.mongo_id = key
    mesh.up()
    assert mesh.quasar.subscriptions == mesh.quasar.delivered and mesh.delivered() == dict.fromkeys("abc", "S")
    mesh.up()
    assert mesh.writes() == []

    mesh.resize("a", "L")
    mesh.scene.remove(mesh.of["b"])
    mesh.up()
    assert (mesh.writes(), mesh.delivered()) == (["DELETE", "PUT"], {"a": "L", "c": "S"})

    mesh.engine.up()
    assert mesh.quasar.subscriptions == mesh.quasar.delivered == {}


def test_subscriptions_that_overwrote_each_other_get_their_keys_without_a_gap(mesh):
    mesh.quasar.mongo_id = None
    for name in "abc":
        mesh.put(mesh.payload(name, annotations={"zonemesh/mark": "dev:dp1", "zonemesh/owner": "0f3a"}))
    counts = set()
    mesh.engine.intercept = lambda server, request: counts.add(len(mesh.quasar.delivered))
    mesh.up()
    assert (mesh.quasar.subscriptions, counts) == (mesh.quasar.delivered, {3})


@any_key
@pytest.mark.parametrize("mishap", ["unlisted", "unmarked"])
def test_a_removal_reaches_quasar_whatever_its_list_shows(mesh, key, mishap):
    mesh.quasar.mongo_id = key
    mesh.up()
    id, listed = mesh.listed("b")
    if mishap == "unlisted":
        del mesh.quasar.subscriptions[id]
    else:
        del listed["metadata"]["annotations"]
    mesh.scene.remove(mesh.of["b"])
    mesh.up()
    assert mesh.delivered().keys() == {"a", "c"}


def test_another_environment_name_leaves_no_subscription_under_the_old_id(mesh):
    mesh.up()
    old = set(mesh.quasar.delivered)
    del mesh.quasar.subscriptions[mesh.listed("b")[0]]
    for config in mesh.scene.configs.values():
        edit(config, {"overwriteEnvironmentName": "default"})
    mesh.up()
    assert len(mesh.quasar.delivered) == 3 and not old & mesh.quasar.delivered.keys()


def test_a_key_that_subscriptions_share_fails_the_run(mesh):
    mesh.quasar.mongo_id = "spec.subscription.type"
    with pytest.raises(Failure, match="does not show it; check that Quasar's mongoId is") as raised:
        mesh.up()
    assert str(raised.value).count(f"to {TYPE} (EventSubscription") == 2


@pytest.mark.parametrize("change", ["add", "change", "remove"])
def test_a_write_that_is_answered_200_and_not_kept_fails_the_run_until_it_is(mesh, change):
    mesh.up()
    make(mesh, change)
    mesh.engine.intercept = lambda server, request: server is mesh.quasar and request.method != "GET" and (200, None)
    for _ in range(2):
        with pytest.raises(Failure, match="took the write and does not show it"):
            mesh.up()
    mesh.engine.intercept = None
    mesh.up()
    assert mesh.quasar.delivered == mesh.engine.fresh(mesh.scene.build().estate)["dp1"]


def make(mesh, change):
    """Gives what takes the change back."""
    if change == "add":
        added = subscribe(mesh.scene, "dp1", "d", trigger=selecting(size="S"))
        return lambda: mesh.scene.remove(added)
    if change == "change":
        mesh.resize("a", "L")
        return lambda: mesh.resize("a", "S")
    mesh.scene.remove(mesh.of["a"])
    return lambda: mesh.scene.add(mesh.of["a"], "shop")


@pytest.mark.parametrize("change", ["add", "change", "remove"])
@pytest.mark.parametrize("status", [504, 500])
def test_a_write_that_fails_yet_takes_effect_is_undone_by_a_revert(mesh, change, status):
    """A proxy answers 504 though both stores took it. Quasar answers 500 though Hazelcast did."""
    mesh.up()
    undo = make(mesh, change)
    if status == 504:
        mesh.quasar.faults = [Outage("^(PUT|DELETE)", 504, applied=True)]
    else:
        mesh.quasar.mongo_id = "no.such.field"
    with pytest.raises(Failure, match=f"with {status}"):
        mesh.up()
    mesh.quasar.faults, mesh.quasar.mongo_id = [], "metadata.name"
    undo()
    mesh.up()
    assert mesh.delivered() == dict.fromkeys("abc", "S")


def test_one_that_fails_holds_up_no_other(mesh):
    mesh.quasar.faults = [Outage("^PUT .*shop--b", 400)]
    with pytest.raises(Failure, match=r"^subscription of shop--b to .*with 400: made to fail$"):
        mesh.up()
    assert mesh.delivered().keys() == {"a", "c"}


def test_a_change_by_hand_is_named_and_undone(mesh):
    mesh.up()
    changed = copy.deepcopy(mesh.listed("a")[1])
    changed["spec"]["subscription"]["trigger"]["selectionFilter"]["size"] = "XL"
    mesh.put(changed)
    mesh.up()
    assert 'trigger.selectionFilter.size: "S" -> "XL"' in mesh.engine.warnings[0]
    assert (mesh.writes(), mesh.delivered()["a"]) == (["PUT"], "S")


def test_a_number_that_quasar_spells_otherwise_is_no_change(mesh):
    edit(mesh.of["a"], {"trigger": {"selectionFilter": {"expression": {"ge": {"field": "total", "value": 100.0}}}}})
    mesh.up()
    mesh.up()
    assert mesh.writes() == []


@pytest.mark.parametrize(
    ("metadata", "words"),
    [
        ({"uid": "the-operators"}, "was not made by zonemesh"),
        ({}, "was not made by zonemesh"),
        ({"uid": "u", "annotations": {"zonemesh/mark": "prod:dp1"}}, "belongs to environment prod"),
    ],
)
def test_only_adoption_takes_anothers_subscription_and_leaves_no_second_copy(mesh, monkeypatch, metadata, words):
    mesh.quasar.mongo_id = None
    mesh.put(theirs := mesh.payload("a", **metadata))
    for _ in range(2):
        with pytest.raises(Failure, match=f"{words}; `zonemesh adopt DIR`"):
            mesh.up()
    assert mesh.listed("a")[1] == theirs
    monkeypatch.setenv("ZONEMESH_ADOPT", "1")
    mesh.up()
    assert mesh.listed("a")[1]["metadata"]["annotations"]["zonemesh/mark"] == "dev:dp1"


def test_what_others_have_there_outlives_a_destroy(mesh):
    theirs = [mesh.payload("a"), mesh.payload("b", annotations={"zonemesh/mark": "dev:south"})]
    for name, payload in zip("ab", theirs, strict=True):
        mesh.put(payload)
        mesh.scene.remove(mesh.of[name])
    mesh.up()
    mesh.engine.up()
    assert list(mesh.quasar.delivered.values()) == theirs


def test_a_new_url_gets_the_subscriptions(mesh):
    mesh.up()
    with mesh.quasar, HorizonStandIn() as other:
        mesh.engine.servers["dp1"] = other
        mesh.up()
        assert other.delivered == mesh.quasar.delivered


@pytest.mark.parametrize("answer", [(404, {}), (200, b"<html>"), (200, {"status": "ok"})])
def test_a_wrong_address_never_reads_as_empty(mesh, answer):
    mesh.up()
    mesh.engine.intercept = lambda server, request: server is mesh.quasar and answer
    with pytest.raises(Failure, match=r"Horizon of zone dp1 at .* does not answer as a configuration API"):
        mesh.up()
    assert mesh.writes() == []
