import json
import re
from pathlib import Path

import httpx
import pytest

from zonemesh.sandbox.kong import KongStandIn
from zonemesh.sandbox.serving import Outage, header_of

EXCHANGES = json.loads((Path(__file__).parents[1] / "recorded/kong/exchanges.json").read_text())
NOT_SERVED = {"http.unknown-plugin-schema", "route.read.its-service", "tags.one"}
WORDED_DIFFERENTLY = {"route.400.path-bad-regex", "route.400.protocols-empty"}


def bind(expected, actual, ids):
    """The recorded value, with what Kong chose replaced by what the stand-in chose."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        return {key: bind(item, actual.get(key), ids) for key, item in expected.items()}
    if isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
        return [bind(item, other, ids) for item, other in zip(expected, actual, strict=True)]
    if expected == "<time>" and isinstance(actual, int):
        return actual
    if isinstance(expected, str) and re.fullmatch(r"<id-\d+>", expected):
        return ids.setdefault(expected, actual)
    return substitute(expected, ids) if isinstance(expected, str) else expected


def substitute(text, ids):
    return re.sub(r"<id-\d+>", lambda name: ids[name[0]], text)


def test_replays_what_a_real_kong_answered():
    ids = {}
    with KongStandIn(base="/admin-api") as kong, httpx.Client(headers={"Content-Type": "application/json"}) as client:
        for exchange in EXCHANGES:
            name, request = exchange["name"], exchange["request"]
            body = request.get("text") or (None if request.get("body") is None else json.dumps(request["body"]))
            url = kong.url + substitute(request["path"], ids)
            response = client.request(request["method"], url, content=body and substitute(body, ids))
            assert response.status_code == (404 if name in NOT_SERVED else exchange["status"]), (name, response.text)
            if name not in NOT_SERVED | WORDED_DIFFERENTLY:
                actual = response.json() if response.content else None
                expected = bind(exchange["response"], actual, ids)
                if response.is_error and "\n" in expected["message"]:  # Kong prints deep faults as Lua tables.
                    del expected["message"], actual["message"]
                assert actual == expected, name


def test_admits_only_its_credentials_under_its_base_path():
    with KongStandIn(header_of("apikey", "right"), "/admin-api") as kong:
        assert httpx.put(f"{kong.url}/consumers/shop", json={}, headers={"apikey": "wrong"}).status_code == 401
        assert kong.entities("consumers") == []
        assert httpx.get(kong.url, headers={"apikey": "right"}).json()["tagline"] == "Welcome to kong"
        assert httpx.get(f"{kong.url}x/services", headers={"apikey": "right"}).status_code == 404


def test_data_and_ports_survive_a_restart():
    with KongStandIn() as kong:
        url = kong.url
        made = httpx.put(f"{url}/consumers/shop", json={}).json()
        kong.stop()
        kong.start()
        assert httpx.get(f"{url}/consumers/shop").json() == made


def test_a_test_can_fail_chosen_requests_and_see_all():
    with KongStandIn() as kong:
        kong.intercept = lambda request: 502 if request.method == "PUT" else None
        httpx.put(f"{kong.url}/consumers/shop", json={})
        httpx.get(f"{kong.url}/consumers/shop")
    assert [(request.method, request.status) for request in kong.requests] == [("PUT", 502), ("GET", 404)]


@pytest.mark.parametrize(("applied", "kept"), [(False, {"depot"}), (True, {"depot", "shop", "till"})])
def test_a_fault_fails_the_requests_that_match_by_path_or_body(applied, kept):
    with KongStandIn() as kong:
        kong.faults = [Outage("^PUT .*shop", 504, applied)]
        bodies = {"shop": {}, "till": {"tags": ["shop"]}, "depot": {}}
        statuses = [httpx.put(f"{kong.url}/consumers/{name}", json=body).status_code for name, body in bodies.items()]
        assert statuses == [504, 504, 200]
        assert {consumer["username"] for consumer in kong.entities("consumers")} == kept


def test_a_stand_in_that_is_down_gives_no_answer():
    with KongStandIn() as kong:
        kong.faults = [Outage()]
        with pytest.raises(httpx.TransportError):
            httpx.get(kong.url)
        kong.faults = []
        assert httpx.get(kong.url).is_success


def test_reports_its_timers():
    with KongStandIn() as kong:
        kong.timers["db_update_frequency"] = 10
        reported = httpx.get(kong.url).json()["configuration"]
    assert reported["worker_consistency"] == "eventual"
    names = ("db_update_frequency", "db_update_propagation", "worker_state_update_frequency")
    assert [reported[name] for name in names] == [10, 0, 0]
