import pytest
from tests.providers.engine import SECRET, SETTLE, Engine, empty_kong
from zonemesh.operate import drift_kong
from zonemesh.operate.state import State
from zonemesh.operate.sweep import orphans

from tests.entities import scenarios as s
from zonemesh.desired.stacks import stack_of

ORDERS = s.built(s.route(traffic={"rateLimit": {"limits": {"second": 5}}}), s.consumer(), s.consume())


@pytest.fixture
def engine(monkeypatch):
    with empty_kong() as kong:
        engine = Engine.on(kong, monkeypatch)
        engine.up(ORDERS)
        engine.rest()
        yield engine


def look(engine):
    return list(drift_kong.by_hand(engine.admin(), engine.resources()))


def told(found):
    return {(finding.change, finding.kind, finding.name): finding.details for finding, _ in found}


def path_of(engine, name):
    return f"/plugins/{engine.state['first', 'plugins', f'orders//{name}'].id}"


def test_changes_are_told_without_secrets_and_mended_in_a_safe_order(engine):
    kong, before = engine.kong, engine.kong.snapshot()
    assert look(engine) == []
    kong.call("PATCH", path_of(engine, "jwt-keycloak"), {"config": {"allowed_iss": [s.ISSUER, "https://evil.test"]}})
    kong.call("PATCH", path_of(engine, "rate-limiting-merged"), {"config": {"redis_password": "another"}})
    kong.call("DELETE", path_of(engine, "acl"))
    kong.call("DELETE", "/consumers/shop")
    kong.call("PATCH", "/routes/orders", {"hosts": None})
    found = look(engine)
    assert told(found) == {
        ("changed", "plugin", "orders//jwt-keycloak"): ('config.allowed_iss: +"https://evil.test"',),
        ("changed", "plugin", "orders//rate-limiting-merged"): ("config.redis_password differs",),
        ("changed", "route", "orders"): ('hosts: ["api.example.com"] -> null',),
        ("removed", "plugin", "orders//acl"): (),
        ("removed", "consumer", "shop"): (),
        ("removed", "acl", "shop/shop"): (),
    }
    engine.start()
    for _, mend in found:
        mend()
    assert engine.times("PUT")["routes"] == {SETTLE}
    assert kong.snapshot() == before
    engine.up()
    assert not any(kong.snapshot().values())


def test_additions_to_ours_are_found_and_others_are_left_alone(engine):
    kong = engine.kong
    kong.call("PUT", "/services/theirs", {"url": "https://theirs.example.com"})
    kong.call("POST", "/plugins", {"name": "request-size-limiting"})
    kong.call("PUT", "/consumers/guest", {})
    kong.call("POST", "/consumers/guest/acls", {"group": "shop"})
    before = kong.snapshot()
    kong.call("POST", "/routes/orders/plugins", {"name": "acl", "config": {"deny": ["nobody"]}})
    kong.call("POST", "/services/orders/routes", {"name": "back-door", "paths": ["/door"]})
    kong.call("POST", "/consumers/shop/acls", {"group": "rover"})
    found = look(engine)
    assert {name for _, _, name in told(found)} == {"orders//acl", "back-door", "shop/rover", "guest/shop"}
    assert {change for change, _, _ in told(found)} == {"added"}
    for mend in filter(None, (mend for _, mend in found)):
        mend()
    assert kong.snapshot() == before


def test_what_is_only_not_deployed_is_pending(engine):
    def pending(estate):
        state = State({"resources": engine.resources()})
        found = drift_kong.pending(estate, stack_of(estate, None), state, lambda secret: SECRET)
        return {(finding.kind, finding.name): finding.details[0] for finding in found}

    assert pending(ORDERS) == {}
    assert pending(s.built(s.route(), s.consumer(), s.consumer("new"))) == {
        ("consumer", "new"): "to be created",
        ("acl", "new/new"): "to be created",
        ("plugin", "orders//acl"): "to be changed: config.allow",
        ("plugin", "orders//rate-limiting-merged"): "to be deleted",
    }


def test_a_sweep_takes_only_our_unrecorded_entities_and_opens_no_route(engine):
    def swept(leaving=False):
        owners = {entry.outputs["owner"] for entry in engine.state.values()}
        admin = engine.admin()
        return {(live.kind, admin.holdings().name(live)) for live in orphans(admin, owners, leaving)}

    engine.kong.call("PUT", "/consumers/theirs", {"tags": ["zonemesh:dev:south", "zonemesh-owner:1"]})
    assert swept() == set()
    del engine.state["first", "plugins", "orders//acl"]
    assert swept() == {("plugins", "orders//acl")}
    assert swept(leaving=True) == {("plugins", "orders//acl"), ("routes", "orders")}
    del engine.state["first", "services", "orders"]
    engine.kong.call("POST", "/services/orders/routes", {"name": "theirs", "paths": ["/theirs"]})
    assert swept() == {("routes", "orders")}
