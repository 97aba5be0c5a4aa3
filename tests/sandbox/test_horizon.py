import pytest

from zonemesh.sandbox.horizon import HorizonStandIn

PATH = "/subscriber.horizon.telekom.de/v1/subscriptions/abc"
PAYLOAD = {"apiVersion": "subscriber.horizon.telekom.de/v1", "kind": "Subscription", "metadata": {"name": "abc"}}


def test_keeps_a_subscription_until_it_is_deleted_with_its_payload():
    horizon = HorizonStandIn()
    assert horizon.call("PUT", PATH, PAYLOAD)[0] == 200
    assert horizon.call("DELETE", PATH)[0] == 400
    assert horizon.call("GET", PATH) == (200, PAYLOAD)
    assert horizon.call("GET", PATH.removesuffix("/abc")) == (200, {"items": [PAYLOAD], "count": 1})
    assert horizon.call("DELETE", PATH, PAYLOAD)[0] == 204
    assert horizon.call("GET", PATH)[0] == 404


@pytest.mark.parametrize("change", [{"kind": "Publisher"}, {"apiVersion": "v1"}, {"metadata": {"name": "other"}}])
def test_refuses_a_body_that_does_not_fit_the_url(change):
    horizon = HorizonStandIn()
    assert horizon.call("PUT", PATH, PAYLOAD | change)[0] == 400
    assert horizon.subscriptions == {}
