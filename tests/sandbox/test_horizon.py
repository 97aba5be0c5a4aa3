import json
from itertools import groupby
from pathlib import Path

import pytest
import urllib3

from zonemesh.sandbox.horizon import HorizonStandIn

RECORDED = json.loads((Path(__file__).parents[1] / "recorded/horizon/exchanges.json").read_text())
PATH = "/subscriber.horizon.telekom.de/v1/subscriptions"


def payload(name, **metadata):
    return {
        "apiVersion": "subscriber.horizon.telekom.de/v1",
        "kind": "Subscription",
        "metadata": {"name": name, **metadata},
    }


def content(text):
    """Numbers stay text, so that `100.0` is not `100`."""
    return json.loads(text, parse_float=str) if text.startswith("{") else text


@pytest.mark.parametrize(
    ("settings", "exchanges"),
    [pytest.param(key, list(run), id=key) for key, run in groupby(RECORDED, lambda exchange: exchange["quasar"])],
)
def test_answers_as_quasar_did(settings, exchanges):
    key = "metadata.name" if "mongoId=metadata.name" in settings else None
    with HorizonStandIn(base="/api/v1/resources", mongo_id=key) as horizon:
        for exchange in exchanges:
            request, response = exchange["request"], exchange["response"]
            trusted = exchange["name"] not in ("no token", "token of the default realm", "client not trusted")
            horizon.admit = lambda headers, trusted=trusted: trusted
            url = f"http://127.0.0.1:{horizon.port}{request['path']}"
            answer = urllib3.request(request["method"], url, body=request["body"], headers=request["headers"])
            assert answer.status == response["status"], exchange["name"]
            if exchange["name"] != "client not trusted":  # The stand-in has one text for every token that it refuses.
                assert content(answer.data.decode()) == content(response["body"]), exchange["name"]


def test_without_a_key_what_was_overwritten_is_still_delivered_until_it_is_deleted():
    horizon = HorizonStandIn(mongo_id=None)
    for name in "abc":
        assert horizon.call("PUT", f"{PATH}/{name}", payload(name))[0] == 200
    assert horizon.subscriptions == {"": payload("c")}
    assert list(horizon.delivered) == ["a", "b", "c"]

    assert horizon.call("DELETE", f"{PATH}/a", payload("a", uid="a"))[0] == 204
    assert horizon.subscriptions == {"": payload("c")}
    assert list(horizon.delivered) == ["b", "c"]


def test_a_body_without_the_field_that_is_the_key_reaches_only_hazelcast():
    horizon = HorizonStandIn(mongo_id="spec.subscription.subscriptionId")
    assert horizon.call("PUT", f"{PATH}/a", payload("a"))[0] == 500
    assert (horizon.subscriptions, list(horizon.delivered)) == ({}, ["a"])


@pytest.mark.parametrize("change", [{"kind": "Publisher"}, {"apiVersion": "v1"}, {"metadata": {"name": "other"}}])
def test_refuses_a_body_that_does_not_fit_the_url(change):
    horizon = HorizonStandIn()
    assert horizon.call("PUT", f"{PATH}/a", payload("a") | change)[0] == 400
    assert horizon.subscriptions == horizon.delivered == {}
