"""Each test runs for an API and for an event type, since one set of rules serves both."""

import pytest

from tests import estates as e
from tests.topology.scene import API, TYPE, dataplanes, edit, subscribe

PENDING, DENIED, RUNS = "ApprovalPending", "AccessDenied", "Provisioned"


class Case:
    """Team shop subscribes with scope `a` to what team logistics exposes."""

    def __init__(self, kind):
        self.scene = scene = dataplanes()
        self.is_api = kind == "api"
        self.scopes = "security.m2m.scopes" if self.is_api else "scopes"
        if self.is_api:
            self.exposure = scene.of(scene.provider, e.api_exposure, API)
        else:
            self.exposure = edit(scene.exposure, {"scopes": [{"name": name, "trigger": {}} for name in "abc"]})
        self.approvals = {}
        self.application, self.subscription = self.subscribe("notifier")
        self.strategy("Simple")

    def subscribe(self, name, team="shop"):
        application = self.scene.application(name, team, "dp3")
        make, resource = (e.api_subscription, API) if self.is_api else (e.event_subscription, TYPE)
        return application, edit(self.scene.of(application, make, resource), {self.scopes: ["a"]})

    def strategy(self, strategy, *trusted):
        edit(self.exposure, {"approval": {"strategy": strategy, "trustedTeams": list(trusted)}})

    def decide(self, steps, subscription=None, **more):
        """`Allow:ann Deny:bob` records two decisions on the subscription as it is now."""
        subscription = subscription or self.subscription
        name = subscription["metadata"]["name"]
        for step in steps.split():
            decision = e.decision(subscription, *step.split(":")) | more
            if name in self.approvals:
                self.approvals[name]["spec"]["decisions"].append(decision)
            else:
                self.approvals[name] = self.scene.add(e.approval(subscription, decision), "logistics")

    def ask_for(self, *scopes):
        edit(self.subscription, {self.scopes: list(scopes)})

    def outcome(self):
        """The subscription's reason, and the scopes of each client that is let through."""
        built = self.scene.build()
        running = {client: one["appliedScopes"] for client, one in built.registered().items()}
        admitted = (one.spec for route in built.topology.routes for one in route.direct)
        running |= {one.consumer_name: list(one.security.m2m.scopes) for one in admitted}
        return built.status(self.subscription).reason, running


@pytest.fixture(params=["api", "event"])
def case(request):
    return Case(request.param)


def with_scopes(*scopes):
    return {"shop--notifier": list(scopes)}


@pytest.mark.parametrize(
    ("strategy", "steps", "reason"),
    [
        ("Auto", "", RUNS),
        ("Auto", "Deny", DENIED),
        ("Auto", "Deny Allow", RUNS),
        ("Auto", "Suspend", DENIED),
        ("Auto", "Suspend Resume", RUNS),
        ("Simple", "", PENDING),
        ("Simple", "Allow", RUNS),
        ("Simple", "Deny", DENIED),
        ("Simple", "Deny Allow", RUNS),
        ("Simple", "Allow Deny", DENIED),
        ("Simple", "Allow Suspend", DENIED),
        ("Simple", "Allow Suspend Allow", DENIED),
        ("Simple", "Allow Suspend Resume", RUNS),
        ("Simple", "Resume", PENDING),
        ("FourEyes", "Allow:ann", PENDING),
        ("FourEyes", "Allow:ann Allow:ANN", PENDING),
        ("FourEyes", "Allow:ann Allow:bob", RUNS),
        ("FourEyes", "Allow:ann Deny:bob", DENIED),
        ("FourEyes", "Allow:ann Deny:bob Allow:bob", PENDING),
        ("FourEyes", "Allow:ann Allow:bob Deny:ann Allow:bob", PENDING),
        ("FourEyes", "Allow:ann Allow:bob Suspend:ann Resume:ann", DENIED),
        ("FourEyes", "Allow:ann Allow:bob Suspend:ann Resume:bob", RUNS),
    ],
)
def test_decisions_lead_to_a_state(case, strategy, steps, reason):
    case.strategy(strategy)
    case.decide(steps)
    assert case.outcome() == (reason, with_scopes("a") if reason == RUNS else {})


def test_one_person_must_agree_unless_the_exposure_says_otherwise(case):
    edit(case.exposure, {"approval": {}})
    assert case.outcome() == (PENDING, {})


def test_trusted_teams_and_the_providers_own_need_no_decision(case):
    case.strategy("FourEyes", "SHOP", "nobody")
    case.subscribe("own", "logistics")
    case.subscribe("other", "billing")
    assert case.outcome()[1].keys() == {"shop--notifier", "logistics--own"}
    assert "no Application" in case.scene.build().warned("spec.approval.trustedTeams[1]")


def test_two_people_must_agree_to_the_same_terms(case):
    case.strategy("FourEyes")
    case.decide("Allow:ann")
    case.ask_for("b")
    case.decide("Allow:bob")
    assert case.outcome() == (PENDING, {})


def test_an_expired_approval_keeps_running_with_a_warning_until_it_is_renewed(case):
    case.decide("Allow", timestamp="2020-01-01T00:00:00Z")
    assert case.outcome() == (RUNS, with_scopes("a"))
    assert "expired on 2020-12-26" in case.scene.build().warned("spec.decisions[0].timestamp")
    case.decide("Allow")
    assert case.scene.build().warnings == ()


@pytest.mark.parametrize(
    ("steps", "outcome"),
    [
        ("", (PENDING, with_scopes("a"))),
        ("Deny", (DENIED, with_scopes("a"))),
        ("Allow", (RUNS, with_scopes("a", "b"))),
        ("Suspend", (DENIED, {})),
        ("Allow Deny", (DENIED, {})),
    ],
)
def test_the_approved_version_runs_until_changed_terms_are_allowed(case, steps, outcome):
    case.decide("Allow")
    case.ask_for("a", "b")
    case.decide(steps)
    assert case.outcome() == outcome


def test_the_approved_version_must_still_pass_every_check(case):
    case.decide("Allow")
    case.ask_for("b")
    edit(case.exposure, {"visibility": "Zone"})
    assert case.outcome() == (DENIED, {})


def test_a_new_requestor_needs_a_decision_while_the_old_one_keeps_running(case):
    case.decide("Allow")
    case.scene.application("successor", "shop", "dp3")
    edit(case.subscription, {"requestor.application.name" if case.is_api else "requestor.name": "successor"})
    assert case.outcome() == (PENDING, with_scopes("a"))


def test_a_new_zone_needs_a_decision_and_only_a_callback_can_stay_behind(case):
    case.decide("Allow")
    before = case.scene.build().registered()
    for document in case.application, case.subscription:
        edit(document, {"zone.name": "dp1"})
    assert case.outcome() == (PENDING, {} if case.is_api else with_scopes("a"))
    assert case.scene.build().registered() == before


@pytest.mark.parametrize(
    "changes",
    [
        {"delivery.callback": "https://elsewhere.example.com"},
        {"delivery": {"type": "ServerSentEvent"}},
        {"eventType": "other.v1"},
        {"scopes": ["b"]},
    ],
)
def test_changed_event_terms_change_nothing_that_is_deployed(changes):
    case = Case("event")
    case.scene.add(e.event_type("other.v1"))
    case.scene.of(
        case.scene.provider, e.event_exposure, "other.v1", approval={}, scopes=case.exposure["spec"]["scopes"]
    )
    case.decide("Allow")
    before = case.scene.build().deployment()
    edit(case.subscription, changes)
    built = case.scene.build()
    status = built.status(case.subscription)
    assert (status.reason, status.fields["activeScopes"], built.deployment()) == (PENDING, ["a"], before)


def test_reordered_scopes_and_a_new_name_need_no_decision(case):
    case.ask_for("a", "b")
    case.decide("Allow")
    case.ask_for("b", "a")
    case.subscription["metadata"]["name"] = "renamed"
    assert case.outcome() == (RUNS, with_scopes("b", "a"))


def test_delivery_options_and_triggers_need_no_decision():
    case = Case("event")
    case.decide("Allow")
    edit(case.subscription, {"delivery.payload": "DataRef", "trigger.responseFilter.paths": ["id"]})
    assert case.scene.build().registered()["shop--notifier"]["payloadType"] == "data_ref"


@pytest.mark.parametrize("bar", ["Suspend", "Deny"])
@pytest.mark.parametrize("change", ["scopes", "name", "requestor", "faulty scopes"])
def test_editing_never_lifts_a_suspension_or_a_denial(case, bar, change):
    case.strategy("Auto")
    case.decide(f"Allow {bar}")
    if change == "name":
        case.subscription["metadata"]["name"] = "renamed"
    if change == "requestor":
        case.scene.application("successor", "shop", "dp3")
        edit(case.subscription, {"requestor.application.name" if case.is_api else "requestor.name": "successor"})
    case.ask_for("unknown" if change == "faulty scopes" else "b")
    assert case.outcome() == (DENIED, {})


@pytest.mark.parametrize(("bar", "lift"), [("Suspend", "Resume"), ("Deny", "Allow")])
def test_taking_the_name_of_one_that_was_let_back_in_lifts_nothing(case, bar, lift):
    case.strategy("Auto")
    _, other = case.subscribe("other")
    case.decide(bar, timestamp="2099-01-01T00:00:00Z")
    case.decide(f"{bar} {lift}", other, timestamp="2099-01-02T00:00:00Z")
    case.subscription["metadata"]["name"], other["metadata"]["name"] = other["metadata"]["name"], "renamed"
    case.ask_for("b")
    assert case.outcome() == (DENIED, {"shop--other": ["a"]})


def test_a_grant_does_not_pass_to_another_team(case):
    case.decide("Allow", clientId="shop--notifier")
    case.scene.remove(case.application, case.subscription)
    _, case.subscription = case.subscribe("notifier", "billing")
    assert case.outcome() == (PENDING, {})


def test_a_grant_does_not_pass_to_another_application_with_the_same_client_id(case):
    case.scene.remove(case.application, case.subscription)
    application, subscription = case.subscribe("c", "a--b")
    case.decide("Allow", subscription, clientId="a--b--c")
    case.scene.remove(application, subscription)
    _, case.subscription = case.subscribe("b--c", "a")
    if not case.is_api:
        edit(case.subscription, {"delivery": subscription["spec"]["delivery"]})
    assert case.outcome() == (PENDING, {})


@pytest.mark.parametrize("recorded", ["[secret]", "$<config:teams/shop/other>", "$<env:ESTATE_KEYCLOAK>"])
def test_a_recorded_spec_cannot_have_other_secrets_sent_to_the_provider(recorded):
    case, declared = Case("api"), "$<config:teams/shop/stock>"
    edit(case.subscription, {"security.m2m.client": {"clientId": "shop", "clientSecret": recorded}})
    case.decide("Allow")
    edit(case.subscription, {"security.m2m.client.clientSecret": declared, case.scopes: ["b"]})
    (running,) = case.scene.build().routes("dp2")["depot-stock-v3"].same_name
    m2m = running.spec.security.m2m
    assert (m2m.client.client_secret.written, m2m.scopes) == (declared, ("a",))


def test_an_approval_that_fits_nothing_is_warned_about_unless_it_bars(case):
    case.decide("Allow")
    case.scene.remove(case.subscription)
    assert "has no effect" in case.scene.build().warned("spec.subscription")
    case.decide("Suspend")
    assert case.scene.build().warnings == ()


def test_a_decision_by_the_requesting_teams_address_is_warned_about():
    scene = dataplanes()
    edit(scene.exposure, {"approval": {}})
    subscription = subscribe(scene, "dp3")
    scene.add(e.approval(subscription, e.decision(subscription, "Allow", "shop")), "logistics")
    assert "requesting team" in scene.build().warned("spec.decisions[0].email")
