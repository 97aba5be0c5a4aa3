"""What the reconciler behind `drift` finds in Kong, and in which order it mends that."""

import pytest

from tests.entities import scenarios as s
from tests.servers import Kong
from zonemesh.desired.pending import pending, still_open
from zonemesh.desired.plans import Mesh
from zonemesh.servers.sessions import Sessions

SECRET = "a-secret-value"
DOCUMENTS = s.route(traffic={"rateLimit": {"limits": {"second": 5}}}), s.consumer(), s.consume()


def orders(*documents):
    return list(Mesh(s.built(*documents)).orders([None]))


@pytest.fixture
def kong():
    with Kong() as kong:
        reconciler = reconciler_of(kong)
        reconciler.apply(reconciler.steps())
        yield kong


def reconciler_of(kong):
    (order,) = orders(*DOCUMENTS)
    order.server.update(url=kong.url, login="apikey", settleTime=0)
    return Sessions().reconciler(order, {path: {"value": SECRET} for path in order.secrets}, order)


def look(kong):
    """What differs, and a function that mends it."""
    reconciler = reconciler_of(kong)
    steps = [*reconciler.steps(), *reconciler.strays()]
    return {(step.change, step.kind, step.name): step.details for step in steps}, lambda: reconciler.apply(steps)


def path_of(kong, name):
    plugins = kong.call("GET", "/services/orders/plugins")[1]["data"]
    return next(f"/plugins/{plugin['id']}" for plugin in plugins if plugin["name"] == name)


def test_changes_are_told_without_secrets_and_mended_in_a_safe_order(kong):
    before = kong.snapshot()
    assert look(kong)[0] == {}
    kong.call("PATCH", path_of(kong, "jwt-keycloak"), {"config": {"allowed_iss": [s.ISSUER, "https://evil.test"]}})
    kong.call("PATCH", path_of(kong, "rate-limiting-merged"), {"config": {"redis_password": "another"}})
    kong.call("DELETE", path_of(kong, "acl"))
    kong.call("DELETE", "/consumers/shop")
    kong.call("PATCH", "/routes/orders", {"hosts": None})
    found, mend = look(kong)
    assert found == {
        ("changed", "plugin", "orders//jwt-keycloak"): ('config.allowed_iss: +"https://evil.test"',),
        ("changed", "plugin", "orders//rate-limiting-merged"): ("config.redis_password differs",),
        ("changed", "route", "orders"): ('hosts: ["api.example.com"] -> null',),
        ("removed", "plugin", "orders//acl"): (),
        ("removed", "consumer", "shop"): (),
        ("removed", "acl", "shop/shop"): (),
    }
    mend()
    assert kong.requests[-1].path.startswith("/routes/")
    assert kong.snapshot() == before


def test_additions_to_ours_are_found_and_others_are_left_alone(kong):
    kong.call("PUT", "/services/theirs", {"url": "https://theirs.example.com"})
    kong.call("POST", "/plugins", {"name": "request-size-limiting"})
    kong.call("PUT", "/consumers/guest", {})
    kong.call("POST", "/consumers/guest/acls", {"group": "shop"})
    before = kong.snapshot()
    kong.call("POST", "/routes/orders/plugins", {"name": "request-termination"})
    kong.call("POST", "/services/orders/routes", {"name": "back-door", "paths": ["/door"]})
    kong.call("POST", "/consumers/shop/acls", {"group": "rover"})
    found, mend = look(kong)
    assert {name for _, _, name in found} == {"orders//request-termination", "back-door", "shop/rover", "guest/shop"}
    assert {change for change, _, _ in found} == {"added"}
    mend()
    assert kong.snapshot() == before


def test_what_is_not_deployed_is_pending_and_only_withdrawn_access_is_a_failure():
    assert list(pending(orders(*DOCUMENTS), orders(*DOCUMENTS))) == []
    found = list(pending(orders(*DOCUMENTS), orders(s.route(), s.consumer(), s.consumer("new"))))
    assert {one.item: one.step for one in found} == {"consumer new": "to be created", "route orders": "to be changed"}
    assert list(still_open("dev", found)) == [
        "not yet in force: Kong edge still has shop on route orders; deploy stack dev"
    ]
