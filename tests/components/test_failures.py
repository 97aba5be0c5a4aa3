"""One zone under plain `pulumi`, with servers that fail in mid-run."""

import itertools

import jwt

from tests.one_zone import OneZone, held, up

TEAM_API = {"name": "team", "path": "/team", "url": "https://team.example.com", "type": "TeamAPI"}


def test_a_token_that_expires_in_mid_run_is_renewed(rig, monkeypatch):
    OneZone.on(rig, monkeypatch)
    rig.provide()
    kong, writes, tokens = rig.kong("north-main"), itertools.count(1), []
    admit = kong.admit

    def expire_the_first_token(request):
        token = request.headers["authorization"]
        if request.method == "PUT" and next(writes) == 4:
            tokens.append(token)
        return 401 if token in tokens else None

    kong.intercept = expire_the_first_token
    up(rig)
    last = kong.requests[-1].headers
    assert tokens and last["authorization"] not in tokens and admit(last)
    assert jwt.decode(last["authorization"].split()[1], options={"verify_signature": False})["azp"] == "rover"
    assert rig.changes() == {}


def test_a_failed_write_opens_no_route_and_a_failed_refresh_costs_no_state(rig, monkeypatch):
    zone, kong = OneZone.on(rig, monkeypatch), rig.kong("north-main")
    up(rig)
    before, published = kong.snapshot(), rig.outputs()

    zone.zone["managedRoutes"] = {"routes": [TEAM_API]}
    zone.write()
    kong.intercept = lambda request: 500 if b'"jwt-keycloak"' in request.body else None
    failed = up(rig, check=False)
    assert failed.returncode and "Kong north-main of zone north" in failed.output
    assert "north-main--team" not in {route["name"] for route in kong.entities("routes")}
    assert rig.outputs() == published, "nothing is called ready that has failed"

    kong.intercept = lambda request: None
    up(rig)
    assert "north-main--team" in {route["name"] for route in kong.entities("routes")}

    state = held(rig)
    for status in (404, 502):
        kong.intercept = lambda request, status=status: status
        failed = rig.pulumi("refresh", "--yes", "--skip-preview", check=False)
        assert failed.returncode and kong.url in failed.output
        assert held(rig) == state

    kong.intercept = lambda request: None
    del zone.zone["managedRoutes"]
    zone.write()
    up(rig)
    assert kong.snapshot() == before
