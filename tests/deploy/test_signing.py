"""Stock Kong with the real Pulumi and Keycloak: realms' keys reach every Kong, and are rotated."""

import httpx
import jwt

from tests import estates as e
from tests.one_zone import send
from zonemesh.cli.workspace import workspace_of
from zonemesh.deploy import signing
from zonemesh.deploy.secrets import Stores


def write(rig, zones, **settings):
    """Each zone has an application with an API, which calls the API of the next zone."""
    documents = [e.manifest("Environment", "dev"), e.manifest("Settings", "dev", runtime="stockKong", **settings)]
    for zone, other in zip(zones, [*zones[1:], zones[0]], strict=True):
        application = e.application(zone, zone, zone)
        documents += [e.zone(zone), application, e.api_exposure(application, f"/{zone}/v1")]
        documents.append(e.api_subscription(application, f"/{other}/v1"))
    rig.write("all.yaml", documents)


def call(rig, gateway, api, token):
    """The caller's name as the next hop learns it, or the status of the refusal."""
    headers = {"Authorization": f"Bearer {token}", "Host": f"api.{gateway}.example.com.localhost"}
    reply = httpx.get(f"{rig.kong(f'{gateway}-standard').front_url}/{api}/v1", headers=headers, trust_env=False)
    return reply.json()["consumer"] if reply.is_success else reply.status_code


def test_stacks_that_need_each_others_keys_deploy_in_one_command_and_drift_finds_a_new_key(rig):
    write(rig, ["north", "west"], layout="perZone")
    rig.zonemesh("up", rig.folder, "--yes")
    for zone, other in ("north", "west"), ("west", "north"):
        token = rig.keycloak(zone).token("dev", f"{zone}--{zone}")
        assert call(rig, zone, other, token) == call(rig, other, other, token) == f"{zone}--{zone}@{zone}"
        assert call(rig, zone, zone, token) == 403
    rig.zonemesh("verify", rig.folder)

    west, provider = (
        rig.keycloak("west"),
        {"providerId": "rsa-generated", "providerType": "org.keycloak.keys.KeyProvider"},
    )
    send(west, "POST", "dev/components", {"name": "by hand", **provider, "config": {"priority": ["200"]}})
    token = west.token("dev", "west--west")
    assert call(rig, "north", "north", token) == 401
    found = rig.zonemesh("drift", rig.folder, "--fix", check=False).output
    assert found.count("west--west@west#RS256") == 2 and "RS512" not in found, found
    assert call(rig, "north", "north", token) == "west--west@west"


def test_every_token_works_at_every_step_of_a_rotation_until_the_old_key_goes(rig, monkeypatch):
    write(rig, ["north"])
    rig.pulumi("up", "--yes", "--skip-preview")
    keycloak, tokens, waits = rig.keycloak("north"), [], []

    def all_work(_=None):
        tokens.append(keycloak.token("dev", "north--north"))
        assert {call(rig, "north", "north", token) for token in tokens} == {"north--north@north"}

    def rotation():
        workspace = workspace_of(rig.folder)
        return signing.rotate(Stores(workspace, workspace.estate()), "north")

    monkeypatch.setattr(signing, "sleep", waits.append)
    for step in rotation():
        all_work()
        if step.startswith("Letting"):
            break  # Running it again must not turn back.
    for _ in rotation():
        all_work()
    old, new = tokens[0], tokens[-1]
    assert [jwt.get_unverified_header(token)["alg"] for token in (old, new)] == ["RS256", "RS512"]
    assert waits == [0, 300]  # Keycloak's default lifetime of a token
    assert [call(rig, "north", "north", token) for token in (old, new)] == [401, "north--north@north"]
    assert "No drift" in rig.zonemesh("drift", rig.folder).output
