"""Plain `pulumi` on a real Keycloak."""

import asyncio
import os
import re
import signal
import ssl
import threading
from contextlib import contextmanager, suppress

import httpx
import trustme

from tests.estates import event_config, in_default_environment
from tests.one_zone import OneZone, claims, send, up, works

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
    assert {"north/dev", "north/rover/rover"} <= set(rig.changes()["create"])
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


def test_a_keycloak_that_cannot_be_used_is_one_error(rig, monkeypatch):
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
        refused("refused the credentials", env={"NORTH_PASSWORD": "not-the-password"})


def killed(rig, keycloak, request):
    """Ends `pulumi up` once Keycloak has carried out this request, and before its answer arrives."""
    sent, process = threading.Event(), None

    def watch(data):
        if sent.is_set() and data.startswith((b"HTTP/1.1 201", b"HTTP/1.1 204")):
            keycloak.watch = lambda data: None
            os.killpg(process.pid, signal.SIGKILL)
            raise ConnectionAbortedError
        if data.startswith(request):
            sent.set()

    keycloak.watch = watch
    process = rig.spawn("pulumi", "up", "--yes", "--skip-preview")
    output = process.communicate()[0]
    assert process.returncode == -signal.SIGKILL, output
    rig.pulumi("cancel", "--yes")


def test_one_plain_up_mends_a_killed_run_an_old_state_and_hand_edits(rig, monkeypatch):
    in_default_environment(events := event_config("north"))
    client = {"realm": {"name": "theirs", "namespace": "dev"}}
    events["spec"]["local"]["admin"] = {"url": rig.horizon("north").url, "client": client}
    zone, keycloak = OneZone.on(rig, monkeypatch, more=[events]), rig.keycloak("north")
    send(keycloak, "POST", "", {"realm": "theirs", "enabled": True})
    theirs = send(keycloak, "GET", "theirs"), send(keycloak, "GET", "theirs/default-default-client-scopes")
    up(rig)
    assert claims(keycloak, "theirs", "horizon-quasar")["clientId"] == "horizon-quasar"
    assert (send(keycloak, "GET", "theirs"), send(keycloak, "GET", "theirs/default-default-client-scopes")) == theirs
    export = rig.pulumi("stack", "export").stdout

    def wanting(*names):
        zone.applications = dict.fromkeys(names, "")
        zone.write()

    wanting("till")
    killed(rig, keycloak, b"POST /auth/admin/realms/dev/clients ")
    assert keycloak.client("dev", "shop--till")
    wanting()
    up(rig)
    assert keycloak.client("dev", "shop--till") is None

    wanting("till", "scale")
    up(rig)
    secrets = {name: keycloak.client("dev", name)["secret"] for name in ("shop--till", "shop--scale")}
    wanting("scale")
    killed(rig, keycloak, b"DELETE /auth/admin/realms/dev/clients/")
    assert keycloak.client("dev", "shop--till") is None
    wanting("till", "scale")
    up(rig)
    assert not works(keycloak, "dev", "shop--till", secrets["shop--till"]), "its removal ended that secret"
    secrets["shop--till"] = rig.zonemesh("secrets", "show", rig.folder, "shop--till").stdout.strip()
    assert all(works(keycloak, "dev", name, secret) for name, secret in secrets.items())

    rig.pulumi("stack", "import", input=export)
    eventstore = keycloak.client("dev", "eventstore")
    send(keycloak, "PUT", f"dev/clients/{eventstore['id']}", {"secret": "by-hand"})
    send(keycloak, "DELETE", "rover")
    wanting("till")
    up(rig)
    assert keycloak.client("dev", "shop--scale") is None
    assert works(keycloak, "dev", "shop--till", secrets["shop--till"])
    assert works(keycloak, "dev", "eventstore", eventstore["secret"])
    assert origin_claims(keycloak, "rover", "rover") == ("north", STARGATE, "rover")
