import re

import pytest

from tests.entities.scenarios import bodies, built, route


def guards(*routes):
    kong = bodies(built(*routes))
    return {key: body for (kind, key), body in kong.items() if kind == "routes" and body["service"] == "zonemesh-guard"}


def test_a_guard_repeats_exactly_the_addresses_that_lead_to_jumper():
    found = guards(route("a"), route("b"), route("c", hostnames=[]), route("open", passThrough=True))
    assert {(tuple(body["hosts"] or ()), tuple(body["paths"])) for body in found.values()} == {
        (("api.example.com",), ("/a/", "/b/", "~/a$", "~/b$")),
        ((), ("/c/", "~/c$")),
    }


def test_a_gateway_without_such_routes_has_no_guard():
    assert not [key for _, key in bodies(built(route(passThrough=True))) if "guard" in key]


@pytest.mark.parametrize(
    ("connection", "refused"),
    [("keep-alive", False), ("upgrade", False), ("close, te", False), ("close, jumper_config", True), ("realm", True)],
)
def test_a_guard_matches_a_connection_header_that_names_a_control_header(connection, refused):
    (guard,) = guards(route()).values()
    (condition,) = guard["headers"]["connection"]
    assert bool(re.search(condition.removeprefix("~*"), connection)) == refused


def test_one_more_route_changes_one_small_guard():
    routes = [route(f"api-{number}") for number in range(200)]
    before, after = guards(*routes), guards(*routes, route("new"))
    assert len([name for name in before if before[name] != after.get(name)]) == 1
    assert len(after) <= 8 and max(len(body["paths"]) for body in after.values()) <= 128
    assert sum(len(body["paths"]) for body in after.values()) == 402
