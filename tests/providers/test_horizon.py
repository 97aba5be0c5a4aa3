import json

import pytest

from zonemesh.errors import Failure
from zonemesh.providers.horizon import Horizon, properties_of
from zonemesh.providers.resource import Props
from zonemesh.sandbox.horizon import HorizonStandIn

ID = "116198c7f28b74e279a49176665cbb55c292959b"
SPEC = {
    "environment": "dev",
    "subscription": {
        "subscriptionId": ID,
        "subscriberId": "logistics--tracking--notifier",
        "type": "com.acme.parcel.shipped.v2",
        "redeliveriesPerSecond": 0,
        "trigger": {"advancedSelectionFilter": {"eq": {"field": "id", "value": None}, "gt": 2**60 + 1}},
    },
}
PAYLOAD = {
    "apiVersion": "subscriber.horizon.telekom.de/v1",
    "kind": "Subscription",
    "metadata": {"name": ID, "namespace": "default"},
    "spec": SPEC,
}
NEWS = Props(properties_of(PAYLOAD))


@pytest.fixture
def server():
    with HorizonStandIn(lambda headers: headers.get("authorization") == "Bearer t") as server:
        server.intercept = lambda request: request.path == "/token" and (200, {"access_token": "t"})
        yield server


def run(server, **inputs):
    usual = {"environment": "dev", "zone": "north", "url": server.url, "tokenUrl": f"{server.url}/token"}
    return Horizon(usual | {"clientId": "admin", "clientSecret": "s"} | inputs)


def test_a_subscription_is_written_read_back_and_removed(server):
    id, outputs = run(server).create(NEWS)
    assert (id, server.subscriptions[ID]["spec"]) == (ID, SPEC)
    assert run(server).read(id, Props(outputs), NEWS) == (outputs, NEWS)

    server.subscriptions[ID]["spec"]["subscription"]["callback"] = "https://elsewhere.example.com"
    outputs, inputs = map(Props, run(server).read(id, Props(outputs), NEWS))
    assert list(run(server).diff(outputs, inputs, NEWS)) == ["callback"]
    outputs = Props(run(server).update(id, outputs, NEWS))
    assert server.subscriptions[ID]["spec"] == SPEC

    run(server).delete(id, outputs)
    assert json.loads(server.requests[-1].body)["spec"] == SPEC
    assert run(server).read(id, outputs, NEWS) is None


def test_two_backends_on_one_horizon_hand_a_subscription_over(server):
    _, old = run(server).create(NEWS)
    run(server, zone="south").create(NEWS)
    run(server).delete(ID, Props(old))
    assert ID in server.subscriptions


def test_a_new_url_gets_the_subscription(server):
    _, outputs = run(server).create(NEWS)
    with HorizonStandIn() as other:
        moved = run(server, url=other.url)
        assert list(moved.diff(Props(outputs), NEWS, NEWS)) == ["horizon"]
        moved.update(ID, Props(outputs), NEWS)
        assert other.subscriptions[ID]["spec"] == SPEC


def test_only_adoption_takes_the_operators_subscription_and_nothing_another_environments(server, monkeypatch):
    server.subscriptions[ID] = PAYLOAD
    with pytest.raises(Failure, match="zonemesh adopt"):
        run(server).create(NEWS)
    monkeypatch.setenv("ZONEMESH_ADOPT", "1")
    run(server).create(NEWS)
    with pytest.raises(Failure, match="belongs to environment dev"):
        run(server, environment="prod").create(NEWS)


def test_a_wrong_address_never_reads_as_gone(server):
    with pytest.raises(Failure, match=r"Horizon of zone north at .*/wrong does not answer as a configuration API"):
        run(server, url=f"{server.url}/wrong").read(ID, NEWS, NEWS)
