"""What a stack concludes from its state and from its peers' contracts."""

import json

import pytest

from tests.review.edits import EVENT, Sketch
from zonemesh.desired import refusals
from zonemesh.desired.contract import contract_in
from zonemesh.desired.names import ENVIRONMENT, UNKNOWN, ZONE
from zonemesh.desired.order import BODY
from zonemesh.desired.pending import pending, still_open
from zonemesh.desired.plans import Mesh
from zonemesh.desired.stack_plan import StackPlan, peers_of
from zonemesh.desired.stacks import stack_named
from zonemesh.desired.state import ROOT, State
from zonemesh.errors import Failure


def sketched(layout="perZone"):
    sketch = Sketch.of().offers().subscriber("till", "z2")
    sketch["Settings", "dev"] = {"layout": layout}
    return sketch


def plan(sketch, name, state=None, **contracts):
    estate = sketch.estate()
    return StackPlan(Mesh(estate), stack_named(estate, name), state or State(), contracts)


def deployed(plan):
    """The state after a run that succeeded."""
    resources = [{"type": ROOT, "outputs": plan.outputs()}, {"type": ENVIRONMENT, "inputs": {"realmName": "dev"}}]
    resources += ({"type": ZONE, "inputs": {"zone": zone}} for zone in plan.stack.zones)
    resources += ({"type": one.type, "inputs": {"server": one.server, BODY: one.body}} for one in plan.orders)
    return State({"resources": resources})


def contract(sketch, zone, **contracts):
    return contract_in(plan(sketch, f"dev.{zone}", **contracts).outputs(), zone)


def test_a_subscription_waits_until_the_subscribers_zone_serves_its_side():
    before, moved = sketched(), sketched()
    moved["EventSubscription", "till"]["delivery"] = {"type": "ServerSentEvent"}
    assert len(plan(before, "dev.z1").waiting) == 1
    running = plan(before, "dev.z1", z2=contract(before, "z2"))
    assert running.waiting == []
    assert peers_of(running.estate, running.stack, deployed(running)) == []
    assert len(plan(moved, "dev.z1", deployed(running), z2=contract(before, "z2")).waiting) == 1
    assert plan(moved, "dev.z1", deployed(running), z2=contract(moved, "z2")).waiting == []


def test_both_layouts_export_the_same_and_no_placeholder():
    sketch = sketched().subscriber("waits", "z3", team="other")
    contracts = {zone: contract(sketch, zone) for zone in ("z2", "z3")}
    contracts["z1"] = contract(sketch, "z1", **contracts)
    split = plan(sketch, "dev", **contracts).outputs()
    assert "$<" not in json.dumps([split, contracts])
    assert plan(sketch, "dev", **contracts | {"z3": None}).outputs()["lagging"] == ["z3"]
    sketch["Settings", "dev"] = {}
    assert plan(sketch, "dev").outputs() == split
    assert split["zones"]["z2"]["gatewayIssuer"] == "https://idp.z2.example.com/auth/realms/dev"
    assert split["blocked"].keys() == {"ApiSubscription/waits", "EventSubscription/waits"}


def test_a_failed_update_keeps_its_contract_and_admits_to_all_that_it_may_have_granted():
    state = deployed(plan(sketched(), "dev.z1"))
    old = contract_in(state.outputs, "z1")
    assert old["granted"] == [f"{EVENT} shop--till"]
    failed = plan(sketched().without("till").subscriber("kiosk", "z2"), "dev.z1", state).outputs_after_failure()
    assert contract_in(failed, "z1") == old | {"granted": [f"{EVENT} shop--kiosk", f"{EVENT} shop--till"]}


def test_a_contract_with_an_unknown_is_none_and_one_of_another_format_is_refused():
    known = contract(sketched(), "z2")
    assert contract_in({"contracts": {"z2": known | {"ready": UNKNOWN}}}, "z2") is None
    with pytest.raises(Failure, match="upgrade zonemesh"):
        contract_in({"contracts": {"z2": known | {"format": 2}}}, "z2")


def test_a_stack_that_lags_still_gives_what_the_manifests_take_away():
    orders = plan(sketched(), "dev.z2").orders
    lines = list(still_open("dev.z2", pending(orders, plan(sketched().without("till"), "dev.z2").orders)))
    assert "not yet in force: Keycloak of zone z2 still has client dev/shop--till; deploy stack dev.z2" in lines
    assert list(still_open("dev.z2", pending(orders, plan(sketched().subscriber("more", "z2"), "dev.z2").orders))) == []


def test_a_zone_a_large_share_and_the_realm_do_not_go_unasked():
    sketch, names = sketched("single"), [f"app{number}" for number in range(10)]
    for name in names:
        sketch.subscriber(name, "z1")
    state = deployed(plan(sketch, "dev"))
    assert refusals.removal(plan(sketch.fork().without("z3"), "dev", state)) == "this run removes zone z3"
    assert refusals.removal(plan(sketch.fork().without(*names[:9]), "dev", state)) is None
    assert "10 of 11 subscriptions" in refusals.removal(plan(sketch.fork().without(*names), "dev", state))
    sketch["Environment", "dev"] = {"realmName": "other"}
    with pytest.raises(Failure, match="cannot change from dev to other"):
        refusals.check_realm(plan(sketch, "dev", state))
