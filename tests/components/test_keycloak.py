import asyncio
import json
import re
import ssl
import threading
from contextlib import contextmanager, suppress

import httpx
import trustme
from zonemesh.operate.state import State

from tests.estates import manifest
from tests.one_zone import ROTATION, OneZone, claims, held, send, up, works

ORIGIN = "https://app.example.com"
STARGATE = "https://main.north.example.com/"
HAND_MADE = {"bruteForceProtected": True, "accessTokenLifespan": 123, "displayName": "By hand"}
BROWSER_CLIENT = {
    "serviceAccountsEnabled": True,
    "directAccessGrantsEnabled": True,
    "standardFlowEnabled": True,
    "redirectUris": ["https://old.example.com/*"],
    "attributes": {"access.token.lifespan": "77"},
}


def origin_claims(keycloak, realm, client_id):
    found = claims(keycloak, realm, client_id)
    return found.get("originZone"), found.get("originStargate"), found.get("clientId")


def status_from(keycloak, origin):
    secret = keycloak.client("dev", "shop--till")["secret"]
    form = {"grant_type": "client_credentials", "client_id": "shop--till", "client_secret": secret}
    answer = keycloak.http.post("realms/dev/protocol/openid-connect/token", data=form, headers={"Origin": origin})
    return answer.status_code


def assert_hand_made(keycloak, realm):
    live = send(keycloak, "GET", realm)
    assert {key: live[key] for key in HAND_MADE} == HAND_MADE
    assert live["attributes"]["team"] == "platform"


def test_a_zone_on_the_charts_keycloak_from_first_preview_to_its_return(rig, monkeypatch):
    provider = {"issuerHostname": "idp.example.com", "allowedOrigins": [ORIGIN]}
    zone = OneZone.on(rig, monkeypatch, provider=provider, applications={"till": ""})
    keycloak = rig.keycloak("north")
    send(keycloak, "POST", "", {"realm": "rover", "enabled": True, "attributes": {"team": "platform"}, **HAND_MADE})
    send(keycloak, "POST", "rover/clients", {"clientId": "rover", "secret": "from-the-chart", **BROWSER_CLIENT})

    keycloak.stop()
    assert {"north/dev", "north/dev/shop--till", "north/rover/rover"} <= set(rig.changes()["create"])
    keycloak.start()
    rig.pulumi("up", "--yes")
    assert rig.changes() == {}

    rover = keycloak.client("rover", "rover")
    assert (rover["secret"], rover["attributes"]["access.token.lifespan"]) == ("from-the-chart", "77")
    assert not (rover["directAccessGrantsEnabled"] or rover["standardFlowEnabled"] or rover["fullScopeAllowed"])
    assert_hand_made(keycloak, "rover")
    send(keycloak, "POST", "dev/clients", {"clientId": "later", "serviceAccountsEnabled": True})
    for realm, client_id in (("rover", "rover"), ("dev", "shop--till"), ("dev", "later")):
        assert origin_claims(keycloak, realm, client_id) == ("north", STARGATE, client_id)
    assert {"profile", "email", "roles", "basic"} <= set(keycloak.client("dev", "later")["defaultClientScopes"])
    assert claims(keycloak, "dev", "shop--till")["iss"] == "https://idp.example.com/auth/realms/dev"
    assert claims(keycloak, "rover", "rover")["iss"] == f"{keycloak.url}/realms/rover"
    assert (status_from(keycloak, ORIGIN), status_from(keycloak, "https://other.example.com")) == (200, 403)
    assert not keycloak.client("dev", "shop--till")["directAccessGrantsEnabled"]
    assert rover["webOrigins"] == []

    attributes = send(keycloak, "GET", "dev")["attributes"] | {"team": "platform"}
    send(keycloak, "PUT", "dev", {"attributes": attributes, **HAND_MADE})
    zone.visibility, zone.provider = "Enterprise", {}
    zone.write()
    rig.pulumi("up", "--yes", "--skip-preview", "--refresh")
    till = keycloak.client("dev", "shop--till")
    assert (till["webOrigins"], till["redirectUris"], till["standardFlowEnabled"]) == ([], [], False)
    assert claims(keycloak, "dev", "shop--till")["iss"] == f"{keycloak.url}/realms/dev"
    assert_hand_made(keycloak, "dev")
    assert_hand_made(keycloak, "rover")

    rig.pulumi("destroy", "--yes", "--skip-preview")
    assert keycloak.realms() == ["dev", "rover"]
    assert keycloak.client("dev", "shop--till") is None
    assert origin_claims(keycloak, "rover", "rover") == ("north", STARGATE, "rover")
    up(rig)
    assert works(keycloak, "rover", "rover", "from-the-chart")
    assert origin_claims(keycloak, "dev", "shop--till") == ("north", STARGATE, "shop--till")
    assert rig.changes() == {}


@contextmanager
def behind_tls(port, authority):
    """The port of a TLS front for a plain one."""

    async def copy(reader, writer):
        with suppress(OSError):
            while data := await reader.read(1 << 16):
                writer.write(data)
        writer.close()

    async def relay(reader, writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))

    async def serve():
        async with await asyncio.start_server(relay, "127.0.0.1", 0, ssl=context) as server:
            ports.append(server.sockets[0].getsockname()[1])
            listening.set()
            await asyncio.to_thread(done.wait)

    context, ports = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH), []
    listening, done = threading.Event(), threading.Event()
    authority.issue_cert("127.0.0.1").configure_cert(context)
    threading.Thread(target=asyncio.run, args=(serve(),), daemon=True).start()
    listening.wait()
    try:
        yield ports[0]
    finally:
        done.set()


def test_a_keycloak_that_cannot_be_used_is_one_error_and_costs_no_state(rig, monkeypatch):
    zone, keycloak, authority = OneZone.on(rig, monkeypatch), rig.keycloak("north"), trustme.CA()
    rig.autostart = False  # or Kong would expect the issuer of Keycloak's plain port

    def refused(cause, **options):
        failed = up(rig, check=False, **options)
        errors = {line.strip() for line in failed.output.splitlines() if line.strip().startswith("error: ")}
        engines_own = "update failed|exited with non-zero|Resource monitor has terminated"
        error, *others = (line for line in errors if not re.search(engines_own, line))
        assert not others, failed.output
        assert all(part in error for part in ("zone north", f"https://127.0.0.1:{port}/auth", cause)), error
        assert "Traceback" not in failed.output and "not-the-password" not in failed.output
        assert failed.returncode

    with behind_tls(httpx.URL(keycloak.url).port, authority) as port:
        zone.admin["url"] = f"https://127.0.0.1:{port}/auth/admin/realms"
        zone.write()
        refused("not trusted")
        authority.cert_pem.write_to_path(rig.folder / "ca.pem")
        zone.settings["caBundle"] = "ca.pem"
        zone.write()
        up(rig)
        before = held(rig)
        refused("refused the credentials", env={"NORTH_PASSWORD": "not-the-password"})
    zone.provider["secretRotation"] = ROTATION
    zone.write()
    refused("cannot reach")
    assert held(rig) == before


def test_what_a_killed_run_made_is_taken_over_or_removed(rig, monkeypatch):
    """The state is cut back to what a kill leaves: the server has done the writes, and the engine never heard."""
    event_config = {
        "zone": {"name": "north"},
        "local": {
            "admin": {"url": rig.horizon("north").url, "client": {"realm": {"name": "theirs", "namespace": "dev"}}},
            "publishEventUrl": "https://publish.example.com",
            "serverSendEventUrl": "https://sse.example.com",
        },
    }
    more = [manifest("EventConfig", "north", **event_config)]
    zone = OneZone.on(rig, monkeypatch, applications={"till": "", "scale": ""}, more=more)
    keycloak = rig.keycloak("north")
    send(keycloak, "POST", "", {"realm": "theirs", "enabled": True})
    theirs = send(keycloak, "GET", "theirs"), send(keycloak, "GET", "theirs/default-default-client-scopes")
    up(rig)
    assert claims(keycloak, "theirs", "horizon-quasar")["clientId"] == "horizon-quasar"
    assert (send(keycloak, "GET", "theirs"), send(keycloak, "GET", "theirs/default-default-client-scopes")) == theirs
    till = keycloak.client("dev", "shop--till")

    state = State.read(rig.project, "dev")
    lost = [r for r in state.resources if r["type"].endswith(":Client") and "shop--" in r["urn"]]
    pending = [{"type": "creating", "resource": {k: r[k] for k in ("urn", "type", "custom", "inputs")}} for r in lost]
    kept = state.holding([resource for resource in state.resources if resource not in lost]).deployment
    file = next(rig.home.rglob("stacks/**/dev.json"))
    checkpoint = json.loads(file.read_text())
    checkpoint["checkpoint"]["latest"] = {**kept, "pending_operations": pending}
    file.write_text(json.dumps(checkpoint))

    del zone.applications["scale"]
    zone.write()
    up(rig)
    assert keycloak.client("dev", "shop--scale") is None
    assert keycloak.client("dev", "shop--till") == till
    del zone.applications["till"]
    zone.write()
    up(rig)
    assert keycloak.client("dev", "shop--till") is None
