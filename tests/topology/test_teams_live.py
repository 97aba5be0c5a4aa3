"""What a team cannot do to others, seen with Keycloak's real tokens at the gateway's front door."""

import httpx

from tests import estates as e
from tests.one_zone import OneZone, up
from tests.servers import PLAIN

API = "/depot/stock/v3"
TOKEN_HEADERS = {"x-token-exchange": "Bearer mine", "x-spacegate-token": "mine"}


def test_a_team_can_neither_hold_up_nor_escape_its_suspension(rig, monkeypatch):
    OneZone.on(rig, monkeypatch)
    ledger = e.application("ledger", "depot", "north")
    offer = e.api_exposure(ledger, API, visibility="World", approval={"trustedTeams": ["shop"]})
    rig.write("teams/depot/ledger.yaml", [ledger, offer])

    def subscribe(name):
        application = e.application(name, "shop", "north")
        rig.write(f"teams/shop/{name}.yaml", [application, e.api_subscription(application, API)])

    def call(name):
        token = rig.keycloak("north").token("dev", f"shop--{name}")
        headers = {"host": "main.north.example.com", "authorization": f"Bearer {token}", **TOKEN_HEADERS}
        return httpx.get(rig.kong("north-main").front_url + API, headers=headers, **PLAIN)

    subscribe("till")
    subscribe("kiosk")
    up(rig)
    admitted = call("till")
    assert admitted.status_code == 200
    assert not any(admitted.json()["headers"].get(name) for name in TOKEN_HEADERS)

    rig.zonemesh(
        "approve", rig.folder, "till--depot-stock-v3", "--suspend", "--name", "Ann", "--email", "a@example.com"
    )
    subscribe("copy")
    rig.write("teams/shop/unset.yaml", e.application("unset", "shop", "north", secret="$<env:TEAM_SHOP__UNSET>"))
    done = up(rig, check=False)
    assert done.returncode and "TEAM_SHOP__UNSET" in done.output
    assert [call(name).status_code for name in ("till", "copy", "kiosk")] == [403, 403, 200]
    assert not rig.keycloak("north").client("dev", "shop--unset")
