"""What a run would do to the Kong entities of a state."""

import pytest

from tests import estates
from zonemesh.estate import derive
from zonemesh.operate import tagged
from zonemesh.operate.contract import Mesh
from zonemesh.operate.stacks import stack_of
from zonemesh.operate.state import State
from zonemesh.operate.work import Work

CONSUMER = "kong:index/consumer:Consumer"
URL = "https://admin.edge.example.com/admin-api"


@pytest.fixture(scope="module")
def work():
    estate = derive(estates.load(estates.documents("gateway")))
    return Work(estate, Mesh(estate), stack_of(estate, None), State(), {})


def holding(name, username, gateway="edge", url=URL):
    resource = {
        "urn": f"urn:pulumi:dev::zonemesh::{CONSUMER}::{gateway}/{name}",
        "type": CONSUMER,
        "provider": f"urn:pulumi:dev::zonemesh::pulumi:providers:kong::{gateway}::id",
        "inputs": {"username": username},
        "outputs": {"kong": url},
    }
    return State({"resources": [resource]})


def test_steps_are_what_comes_goes_or_changes(work):
    every = len(work.estate.kong["edge"])
    assert tagged.steps(work, State()) == every
    assert tagged.steps(work, holding("consumer1", "consumer1")) == every - 1
    assert tagged.steps(work, holding("consumer1", "other")) == every
    assert tagged.steps(work, holding("gone", "gone")) == every + 1


def test_entities_can_be_left_alone_only_on_a_kong_that_stays(work):
    assert tagged.servers_stay(work, holding("gone", "gone"))
    assert not tagged.servers_stay(work, holding("consumer1", "consumer1", gateway="removed"))
    assert not tagged.servers_stay(work, holding("consumer1", "consumer1", url="https://old.example.com"))
