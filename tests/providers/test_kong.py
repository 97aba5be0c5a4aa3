import json
from dataclasses import replace

import pytest

from tests.entities import scenarios as s
from tests.providers.engine import SECRET, SETTLE, Engine, empty_kong, load_recording
from zonemesh.errors import Failure
from zonemesh.operate.adopt import in_kong
from zonemesh.providers import kong as plugin
from zonemesh.providers import kong_admin

LIMITED = {"rateLimit": {"limits": {"second": 5}}}
ORDERS = s.built(s.route(), s.consumer(), s.consume())
TWO = s.built(s.route(), s.route("stock"), s.consumer(), s.consume())
OPEN = s.built(s.route(passThrough=True, security=None, paths=["/public"]), s.consumer())


@pytest.fixture
def kong():
    with empty_kong() as kong:
        yield kong


@pytest.fixture
def engine(kong, monkeypatch):
    return Engine.on(kong, monkeypatch)


def fresh(estate, engine):
    with empty_kong() as kong:
        Engine(kong, replace(engine.access, url=kong.url), engine.clock).up(estate)
        return kong.snapshot()


def plugin_named(kong, name):
    return next(row for row in kong.entities("plugins") if row["name"] == name and "route--orders" in row["tags"])


def test_each_scenario_follows_the_last_and_reads_back_unchanged(engine, kong):
    for name in s.SCENARIOS:
        estate = s.recorded(name)
        engine.up(estate)
        assert kong.snapshot() == fresh(estate, engine), name
        engine.refresh()
        engine.up(estate)
        assert engine.writes == [], name
    engine.up()
    assert not any(kong.snapshot().values())


def test_reads_grow_with_pages_and_not_with_entities(engine, kong, monkeypatch):
    engine.up(TWO)
    assert sum(request.method == "GET" for request in kong.requests) == 6
    monkeypatch.setattr(kong_admin, "_PAGE", 2)
    engine.refresh()
    assert len(engine.state) == len(TWO.kong["edge"])


def test_routes_come_and_go_one_settle_time_apart_from_their_plugins(engine):
    engine.up(TWO)
    assert engine.times("PUT") == {"consumers": {0}, "acls": {0}, "services": {0}, "plugins": {0}, "routes": {SETTLE}}
    engine.rest()
    engine.up()
    assert (engine.times("DELETE")["routes"], engine.times("DELETE")["plugins"]) == ({0}, {SETTLE})


def test_a_change_that_can_open_nothing_does_not_wait(engine):
    engine.up(ORDERS)
    engine.rest()
    engine.up(s.built(s.route(paths=["/moved"]), s.consumer(), s.consume()))
    assert engine.times("PUT") == {"routes": {0}}
    engine.up(s.built(s.route(paths=["/moved"])))
    assert {when for when, _, _ in engine.writes} == {0}


def test_the_run_after_an_interrupted_one_still_waits(engine, kong):
    engine.fail = lambda request: request.method != "GET" and "/routes/" in request.path and 500
    with pytest.raises(Failure, match="Kong edge of zone north at http"):
        engine.up(ORDERS)
    engine.fail = None
    engine.up(ORDERS)
    assert min(engine.times("PUT")["routes"]) >= SETTLE - 2  # less the real time that has passed

    engine.rest()
    engine.fail = lambda request: request.method == "DELETE" and "/plugins/" in request.path and 500
    with pytest.raises(Failure):
        engine.up()
    assert not kong.entities("routes")
    engine.fail = None
    engine.up()
    assert engine.times("DELETE")["plugins"] == {SETTLE}


def test_plugins_outlast_the_protected_form_of_a_route_that_stays(engine):
    engine.up(ORDERS)
    engine.rest()
    engine.up(OPEN)
    assert (engine.times("PUT")["routes"], engine.times("DELETE")["plugins"]) == ({0}, {SETTLE})


def test_entities_that_move_to_another_pulumi_parent_are_never_deleted(engine, kong):
    engine.up(ORDERS)
    before = kong.snapshot()
    engine.rest()
    engine.up(ORDERS, parent="second")
    assert kong.snapshot() == before
    assert {(when, method) for when, method, _ in engine.writes} == {(0, "PUT")}
    engine.up()
    assert not any(kong.snapshot().values())


@pytest.mark.parametrize("refreshed", [False, True])
@pytest.mark.parametrize("next_parent", ["first", "second"])
def test_a_move_that_stopped_halfway_can_be_finished_or_taken_back(engine, kong, refreshed, next_parent):
    moved = s.built(s.route(paths=["/moved"]), s.consumer(), s.consume())
    engine.up(ORDERS)
    engine.up(moved, parent="second", delete=False)
    if refreshed:
        engine.refresh()
    wanted = ORDERS if next_parent == "first" else moved
    engine.up(wanted, parent=next_parent)
    assert not engine.times("DELETE")
    assert kong.snapshot() == fresh(wanted, engine)
    engine.up()
    assert not any(kong.snapshot().values())


def test_a_run_whose_state_was_lost_is_mended_by_the_next(engine, kong):
    engine.up(ORDERS)
    before = {kind: {row["id"] for row in kong.entities(kind)} for kind in kong.snapshot()}
    engine.state.clear()
    engine.up(ORDERS)
    assert {kind: {row["id"] for row in kong.entities(kind)} for kind in before} == before


def test_a_route_that_the_state_lacks_never_loses_its_plugins(engine, kong):
    engine.up(ORDERS)
    del engine.state["first", "routes", "orders"]
    seen = []
    engine.fail = lambda request: seen.append(
        "orders" not in {row["name"] for row in kong.entities("routes")} or bool(plugin_named(kong, "jwt-keycloak"))
    )
    engine.up()
    assert all(seen)
    assert not any(kong.snapshot().values())


def test_a_foreign_route_keeps_our_service_and_its_plugins(engine, kong):
    engine.up(ORDERS)
    kong.call("POST", "/services/orders/routes", {"name": "theirs", "paths": ["/theirs"]})
    with pytest.raises(Failure, match=r"route theirs .* is not ours"):
        engine.up()
    assert plugin_named(kong, "jwt-keycloak")


def test_a_consumer_that_is_made_again_gets_its_group_and_limits_back(engine, kong):
    estate = s.recorded("06-rate-limits")
    engine.up(estate)
    before = kong.snapshot()
    kong.call("DELETE", "/consumers/shop")
    engine.refresh()
    engine.up(estate)
    assert kong.snapshot() == before


def test_refresh_sees_what_no_property_can_express(engine, kong):
    engine.up(ORDERS)
    before = kong.snapshot()
    kong.call("PATCH", "/services/orders", {"enabled": False})
    kong.call("PATCH", "/routes/orders", {"hosts": None, "methods": ["GET"]})
    kong.call("PATCH", "/consumers/shop", {"tags": None})
    kong.call("PATCH", f"/plugins/{plugin_named(kong, 'acl')['id']}", {"protocols": ["tcp"], "enabled": False})
    kong.call("PATCH", f"/plugins/{plugin_named(kong, 'jwt-keycloak')['id']}", {"config": {"anonymous": "shop"}})
    engine.refresh()
    engine.up(ORDERS)
    assert kong.snapshot() == before


def test_a_header_added_by_hand_is_read_as_a_secret(engine, kong):
    engine.up(ORDERS)
    path = f"/plugins/{plugin_named(kong, 'request-transformer')['id']}"
    kong.call("PATCH", path, {"config": {"add": {"headers": ["Authorization:Basic abc"]}}})
    engine.refresh()
    entry = engine.state["first", "plugins", "orders//request-transformer"]
    assert "Basic abc" in entry.inputs["configJson"]
    assert entry.inputs.secret == entry.outputs.secret == {"configJson"}


@pytest.mark.parametrize(
    ("answer", "told"),
    [
        (404, "as a Kong Admin API"),
        ((200, b"<html>"), "as a Kong Admin API"),
        ((200, {"data": []}), "as a Kong Admin API"),
        (401, "refused our credentials"),
        (502, "with 502"),
    ],
)
def test_an_answer_that_is_not_kongs_fails_a_refresh_and_a_delete(engine, answer, told):
    engine.up(ORDERS)
    engine.fail = lambda request: answer
    for run in (engine.refresh, engine.up):
        with pytest.raises(Failure, match=told):
            run()
    assert len(engine.state) == len(ORDERS.kong["edge"])


def test_a_new_admin_url_gets_everything(engine, kong):
    engine.up(ORDERS)
    with empty_kong() as other:
        engine.kong, engine.access = other, replace(engine.access, url=other.url)
        other.call("PUT", "/consumers/shop", {})
        with pytest.raises(Failure, match="zonemesh adopt"):
            engine.up(ORDERS)
        other.call("DELETE", "/consumers/shop")
        engine.up(ORDERS)
        assert other.snapshot() == kong.snapshot()
        assert engine.times("PUT")["routes"] == {SETTLE}


def test_a_kong_serves_one_environment_and_a_name_one_zone(engine, kong, monkeypatch):
    engine.up(ORDERS)
    with pytest.raises(Failure, match="deployed for another zone"):
        Engine(kong, replace(engine.access, zone="south")).up(ORDERS)
    monkeypatch.setenv("ZONEMESH_ADOPT", "1")
    with pytest.raises(Failure, match="serves environment dev"):
        Engine(kong, replace(engine.access, environment="prod")).up(s.built(s.route("other")))


def test_a_refused_secret_config_is_not_quoted(engine):
    echo = {"message": f"bad {SECRET}", "fields": {"config": {"redis_password": SECRET}}}
    engine.fail = lambda request: SECRET.encode() in request.body and (400, echo)
    with pytest.raises(Failure, match=r"config\.redis_password") as failure:
        engine.up(s.built(s.route(traffic=LIMITED)))
    assert SECRET not in str(failure.value)


def test_inputs_for_the_official_plugin_are_refused():
    with pytest.raises(Failure, match="official Kong plugin"):
        plugin.configure({"kongAdminUri": "https://admin.example.com"})


@pytest.mark.parametrize("name", s.SCENARIOS)
def test_what_the_operator_wrote_is_adopted_in_place(engine, kong, monkeypatch, name):
    recording, estate = json.loads((s.RECORDED / "operator" / name / "kong.json").read_text()), s.recorded(name)
    ids = load_recording(kong, recording)
    before = kong.snapshot()
    with pytest.raises(Failure, match="`zonemesh adopt DIR`"):
        engine.up(estate)
    assert kong.snapshot() == before

    plan = list(in_kong(engine.admin(), estate.kong["edge"], lambda secret: SECRET))
    on_routes = [row for row in recording["plugins"] if row["route"]]
    assert sum(finding.change == "replace" for finding in plan) == len(on_routes)
    assert sum(finding.change == "adopt" for finding in plan) == sum(map(len, recording.values())) - len(on_routes)

    monkeypatch.setenv("ZONEMESH_ADOPT", "1")
    engine.rest()
    engine.up(estate)
    assert engine.times("DELETE") == ({"plugins": {SETTLE}} if on_routes else {})
    assert kong.snapshot() == fresh(estate, engine)
    assert all(kong.call("GET", f"/{kind}/{name}")[1]["id"] == id for (kind, name), id in ids.items())


def test_adoption_neither_drops_a_plugin_that_we_lack_nor_protects_an_open_route(engine, kong, monkeypatch):
    kong.call("PUT", "/services/orders", {"url": "https://backend.example.com"})
    kong.call("POST", "/services/orders/routes", {"name": "orders", "paths": ["/orders"]})
    with pytest.raises(Failure, match="adopt it as it is"):
        list(in_kong(engine.admin(), ORDERS.kong["edge"], str))
    kong.call("POST", "/routes/orders/plugins", {"name": "acl", "config": {"allow": ["shop"]}})
    assert ("keep", "orders//acl") in {(f.change, f.name) for f in in_kong(engine.admin(), OPEN.kong["edge"], str)}
    monkeypatch.setenv("ZONEMESH_ADOPT", "1")
    engine.up(OPEN)
    assert [row["name"] for row in kong.entities("plugins")] == ["acl"]
