"""What a run would do to the Kong entities of a state."""

import pytest

from tests import estates
from zonemesh.estate import derive
from zonemesh.operate.contract import Mesh
from zonemesh.operate.stacks import stack_of
from zonemesh.operate.state import State
from zonemesh.operate.tagged import Tagged
from zonemesh.operate.work import Work

CONSUMER = "kong:index/consumer:Consumer"
PART = "urn:pulumi:dev::zonemesh::zonemesh:index:Environment$zonemesh:index:Consumer"


def tagged(name, parent, **more):
    estate = derive(estates.load(estates.documents("gateway")))
    urn = f"{PART}${CONSUMER}::edge/{name}"
    state = State({"resources": [{"urn": urn, "type": CONSUMER, "parent": f"{PART}::{parent}", "inputs": {}, **more}]})
    return Tagged(Work(estate, Mesh(estate), stack_of(estate, None), state, {}), state)


def test_steps_are_what_comes_goes_or_changes():
    every = len(tagged("consumer1", "consumer1").wanted)
    assert tagged("consumer1", "consumer1", inputs={"username": "consumer1"}).steps() == every - 1
    assert tagged("consumer1", "consumer1", inputs={"username": "other"}).steps() == every
    assert tagged("gone", "gone").steps() == every + 1


@pytest.mark.parametrize(
    ("name", "parent", "more", "stays"),
    [
        ("consumer1", "consumer1", {}, True),
        ("gone", "gone", {}, False),
        ("consumer1", "renamed", {}, False),
        ("consumer1", "consumer1", {"delete": True}, False),
    ],
)
def test_an_entity_can_be_left_alone_only_if_it_keeps_its_urn(name, parent, more, stays):
    assert tagged(name, parent, **more).all_stay() is stays
