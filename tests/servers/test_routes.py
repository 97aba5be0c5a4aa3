import json

import pytest

from tests.entities import scenarios as s
from tests.servers.engine import SECRET, SETTLE, Engine, load_recording
from zonemesh.errors import Failure
from zonemesh.sandbox.serving import Outage
from zonemesh.servers import kong as client

LIMITED = {"rateLimit": {"limits": {"second": 5}}}
ORDERS = s.built(s.route(), s.consumer(), s.consume())
TWO = s.built(s.route(), s.route("stock"), s.consumer(), s.consume())
OPEN = s.built(s.route(passThrough=True, security=None, paths=["/public"]), s.consumer())


@pytest.fixture
def kong(engine):
    return engine.kong()


def plugin_named(kong, name, route="orders"):
    return next(row for row in kong.entities("plugins") if row["name"] == name and f"route--{route}" in row["tags"])


def test_each_scenario_follows_the_last_and_reads_back_unchanged(engine):
    for name in s.SCENARIOS:
        estate = s.recorded(name)
        engine.up(estate)
        assert engine.held() == engine.fresh(estate), name
        engine.up(estate)
        assert (engine.writes, engine.warnings) == ([], []), name
    engine.up()
    assert engine.held() == {}


def test_reads_grow_with_pages_and_not_with_entities(engine, kong, monkeypatch):
    engine.up(TWO)
    assert len([request for request in kong.requests if request.method == "GET" and request.path != "/"]) <= 8
    monkeypatch.setattr(client, "_PAGE", 2)
    engine.up(TWO)
    assert engine.writes == []


def test_routes_come_and_go_one_settle_time_apart_from_their_plugins(engine):
    engine.up(TWO)
    assert engine.times("PUT") == {"consumers": {0}, "acls": {0}, "services": {0}, "plugins": {0}, "routes": {SETTLE}}
    engine.rest()
    engine.up()
    assert (engine.times("DELETE")["routes"], engine.times("DELETE")["plugins"]) == ({0}, {SETTLE})


@pytest.mark.parametrize(
    ("timers", "settings", "wait"), [((10, 0, 10), {}, 21), ((5, 2, 5), {}, 13), ((10, 0, 10), {"settleTime": 3}, 3)]
)
def test_the_settle_time_follows_kongs_timers_unless_settings_give_one(engine, kong, timers, settings, wait):
    names = "db_update_frequency", "db_update_propagation", "worker_state_update_frequency"
    kong.timers = dict(zip(names, timers, strict=True))
    engine.up(ORDERS, **settings)
    assert engine.times("PUT")["routes"] == {wait}


def test_a_change_that_can_open_nothing_does_not_wait(engine):
    engine.up(ORDERS)
    engine.rest()
    engine.up(s.built(s.route(paths=["/moved"]), s.consumer(), s.consume()))
    assert engine.times("PUT") == {"routes": {0}}
    engine.up(s.built(s.route(paths=["/moved"])))
    assert {when for when, _, _ in engine.writes} == {0}


def test_the_run_after_an_interrupted_one_still_waits(engine, kong):
    def dies_at(match, estate):
        """A run that is killed has not waited."""
        with Engine(engine.clock, engine.servers, dict(engine.state)) as killed, pytest.raises(Failure, match="edge"):
            kong.faults, timers = [Outage(match, 500)], dict(kong.timers)
            kong.timers = dict.fromkeys(timers, 0)
            killed.up(estate)
        kong.start()
        kong.faults, kong.timers = [], timers

    engine.up(s.built(s.consumer()))
    dies_at("PUT /routes", ORDERS)
    engine.up(ORDERS)
    assert engine.times("PUT") == {"routes": {SETTLE}}

    engine.rest()
    dies_at("DELETE /plugins", None)
    assert not kong.entities("routes")
    engine.up()
    assert engine.times("DELETE")["plugins"] == {SETTLE}


def test_plugins_outlast_the_protected_form_of_a_route_that_stays(engine):
    engine.up(ORDERS)
    engine.rest()
    engine.up(OPEN)
    assert (engine.times("PUT")["routes"], engine.times("DELETE")["plugins"]) == ({0}, {SETTLE})


def test_a_grant_that_was_answered_504_and_then_reverted_is_taken_back(engine, kong):
    engine.up(suspended := s.built(s.route(), s.consumer()))
    kong.faults = [Outage("PUT /plugins", 504, applied=True)]
    with pytest.raises(Failure, match="504"):
        engine.up(ORDERS)
    assert plugin_named(kong, "acl")["config"]["allow"] == ["shop"]
    kong.faults = []
    engine.up(suspended)
    assert plugin_named(kong, "acl")["config"]["allow"] == ["__deny_all__"]


def test_access_is_taken_away_first_and_a_refused_item_holds_up_no_other(engine, kong):
    engine.up(ORDERS)
    engine.rest()
    kong.faults = [Outage("PUT /services.*stock", 400)]
    with pytest.raises(Failure, match=r"^route stock \(Route stock in gateway.yaml\): Kong edge .* with 400"):
        engine.up(s.built(s.route(), s.route("stock"), s.route("new"), s.consumer()))
    assert engine.writes[0] == (0, "PUT", "plugins")
    assert plugin_named(kong, "acl")["config"]["allow"] == ["__deny_all__"]
    assert {"orders", "new"} <= {route["name"] for route in kong.entities("routes")}


def test_a_run_whose_state_was_lost_is_mended_by_the_next(engine, kong):
    engine.up(TWO)
    engine.state.clear()
    engine.up(ORDERS)
    assert engine.held() == engine.fresh(ORDERS)


def test_resources_that_are_deleted_side_by_side_share_one_reading(engine, kong):
    engine.up(ORDERS)
    kong.requests.clear()
    engine.up()
    assert [request.path for request in kong.requests].count("/routes") == 1


def test_a_foreign_route_keeps_our_service_and_its_plugins(engine, kong):
    engine.up(ORDERS)
    kong.call("POST", "/services/orders/routes", {"name": "theirs", "paths": ["/theirs"]})
    with pytest.raises(Failure, match=r"route theirs .* is not ours"):
        engine.up()
    assert plugin_named(kong, "jwt-keycloak")


def test_a_consumer_that_is_made_again_gets_its_group_and_limits_back(engine, kong):
    engine.up(estate := s.recorded("06-rate-limits"))
    before = kong.snapshot()
    kong.call("DELETE", "/consumers/shop")
    engine.up(estate)
    assert kong.snapshot() == before


def test_hand_edits_are_told_without_secrets_and_undone(engine, kong):
    engine.up(ORDERS)
    before = kong.snapshot()
    kong.call("PATCH", "/services/orders", {"enabled": False})
    kong.call("PATCH", "/routes/orders", {"hosts": None, "methods": ["GET"]})
    kong.call("PATCH", "/consumers/shop", {"tags": None})
    for name, edit in {
        "acl": {"protocols": ["tcp"], "enabled": False},
        "jwt-keycloak": {"config": {"anonymous": "shop"}},
        "request-transformer": {"config": {"add": {"headers": ["Authorization:Basic abc"]}}},
    }.items():
        kong.call("PATCH", f"/plugins/{plugin_named(kong, name)['id']}", edit)
    engine.up(ORDERS)
    assert kong.snapshot() == before
    (told,) = engine.warnings
    assert 'config.anonymous: null -> "shop"' in told and "abc" not in told


@pytest.mark.parametrize(
    ("answer", "told"),
    [
        (404, "as a Kong Admin API"),
        ((200, b"<html>"), "as a Kong Admin API"),
        ((200, {"data": []}), "as a Kong Admin API"),
        (401, "refused our credentials"),
        (500, "with 500"),
    ],
)
def test_an_answer_that_is_not_kongs_fails_an_idle_run_and_a_delete(engine, answer, told):
    engine.up(ORDERS)
    held = engine.state.keys() | ()
    engine.intercept = lambda *_: answer
    for estate in (ORDERS, None):
        with pytest.raises(Failure, match=told):
            engine.up(estate)
    assert engine.state.keys() == held


def test_someone_elses_consumer_is_refused_again_and_again(engine, kong):
    engine.up(s.built(s.route()))
    theirs = kong.call("PUT", "/consumers/shop", {"custom_id": "theirs"})
    for _ in range(2):
        with pytest.raises(Failure, match=r"consumer shop .* was not made by zonemesh"):
            engine.up(ORDERS)
    engine.up()
    assert kong.call("GET", "/consumers/shop") == theirs


def test_a_new_admin_url_gets_everything(engine, kong):
    engine.up(ORDERS)
    other = engine.kong("other")
    other.call("PUT", "/consumers/shop", {})
    with pytest.raises(Failure, match="zonemesh adopt"):
        engine.up(ORDERS, url=other.url)
    other.call("DELETE", "/consumers/shop")
    engine.up(ORDERS, url=other.url)
    assert other.snapshot() == kong.snapshot()


def test_a_kong_serves_one_environment_and_a_name_one_zone(engine, monkeypatch):
    engine.up(ORDERS)
    engine.state = {}
    with pytest.raises(Failure, match="deployed for another zone"):
        engine.up(ORDERS, zone="south")
    monkeypatch.setenv("ZONEMESH_ADOPT", "1")
    with pytest.raises(Failure, match="serves environment dev"):
        engine.up(s.built(s.route("other")), environment="prod")


def test_a_refused_secret_config_is_not_quoted(engine):
    echo = {"message": f"bad {SECRET}", "fields": {"config": {"redis_password": SECRET}}}
    engine.intercept = lambda _, request: SECRET.encode() in request.body and (400, echo)
    with pytest.raises(Failure, match=r"config\.redis_password") as failure:
        engine.up(s.built(s.route(traffic=LIMITED)))
    assert SECRET not in str(failure.value)


@pytest.mark.parametrize("name", s.SCENARIOS)
def test_what_the_operator_wrote_is_adopted_in_place(engine, kong, monkeypatch, name):
    recording, estate = json.loads((s.RECORDED / "operator" / name / "kong.json").read_text()), s.recorded(name)
    ids = load_recording(kong, recording)
    before = kong.snapshot()
    for _ in range(2):
        with pytest.raises(Failure, match="`zonemesh adopt DIR`"):
            engine.up(estate)
    assert all(row in kong.snapshot()[kind] for kind, rows in before.items() for row in rows)

    monkeypatch.setenv("ZONEMESH_ADOPT", "1")
    engine.rest()
    engine.up(estate)
    on_routes = [row for row in recording["plugins"] if row["route"]]
    assert engine.times("DELETE") == ({"plugins": {SETTLE}} if on_routes else {})
    assert engine.held() == engine.fresh(estate)
    assert all(kong.call("GET", f"/{kind}/{name}")[1]["id"] == id for (kind, name), id in ids.items())


def test_adoption_keeps_a_plugin_that_we_lack(engine, kong, monkeypatch):
    kong.call("PUT", "/services/orders", {"url": "https://backend.example.com"})
    kong.call("POST", "/services/orders/routes", {"name": "orders", "paths": ["/orders"]})
    kong.call("POST", "/routes/orders/plugins", {"name": "acl", "config": {"allow": ["shop"]}})
    monkeypatch.setenv("ZONEMESH_ADOPT", "1")
    engine.up(OPEN)
    assert [row["name"] for row in kong.entities("plugins")] == ["acl"]
