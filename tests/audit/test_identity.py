import json
import time

from tests.one_zone import ROTATION, OneZone, claims, send, up, works

SCOPE, PROFILE = "controlplane-claims", "controlplane-secret-rotation"


def mapper(name, claim, value):
    config = {"claim.name": claim, "claim.value": value, "access.token.claim": "true", "id.token.claim": "true"}
    config |= {"jsonType.label": "String", "userinfo.token.claim": "false"}
    return {
        "name": name,
        "protocol": "openid-connect",
        "protocolMapper": "oidc-hardcoded-claim-mapper",
        "config": config,
    }


def install_as_the_operators_do(keycloak, expires):
    for realm in ("dev", "rover"):
        settings = {"bruteForceProtected": True, "attributes": {"team": "platform"}}
        send(keycloak, "POST", "", {"realm": realm, "enabled": True, **settings})
        mappers = [mapper("controlplane-claim-originZone", "originZone", "north"), mapper("stale", "stale", "yes")]
        scope = {"id": f"{realm}-scope", "name": SCOPE, "protocol": "openid-connect", "protocolMappers": mappers}
        send(keycloak, "POST", f"{realm}/client-scopes", scope)
        send(keycloak, "PUT", f"{realm}/default-default-client-scopes/{realm}-scope")
    periods = {"expiration-period": 99999, "rotated-expiration-period": 600, "remaining-rotation-period": 99999}
    executors = [{"executor": "secret-rotation", "configuration": periods}]
    profiles = [{"name": PROFILE, "executors": executors}, {"name": "theirs", "executors": []}]
    send(keycloak, "PUT", "dev/client-policies/profiles", {"profiles": profiles})
    attributes = {"controlplane.secret-rotation": "true", "client.secret.expiration.time": str(expires)}
    for realm, client_id in (("rover", "rover"), ("dev", "shop--till")):
        client = {"clientId": client_id, "secret": f"{client_id}-secret", "serviceAccountsEnabled": True}
        send(keycloak, "POST", f"{realm}/clients", {**client, "attributes": attributes if realm == "dev" else {}})


def test_an_operators_keycloak_is_adopted_and_its_drift_repaired(rig, monkeypatch):
    provider = {"secretRotation": ROTATION, "issuerHostname": "idp.example.com"}
    zone = OneZone.on(rig, monkeypatch, provider=provider, applications={"till": ""})
    keycloak, expires = rig.keycloak("north"), int(time.time()) + 5000
    install_as_the_operators_do(keycloak, expires)
    keys = send(keycloak, "GET", "dev/keys")["active"]

    refused = up(rig, check=False)
    assert refused.returncode and "zonemesh adopt" in refused.output and "realm dev" in refused.output
    assert keycloak.client("rover", "rover").get("description") is None
    shown = rig.zonemesh("adopt", rig.folder, "--yes").output
    assert "keeps its secret" in shown and "added mapper stale" in shown and "till-secret" not in shown
    assert rig.changes() == {}

    def assert_as_deployed():
        token = claims(keycloak, "dev", "shop--till", "shop--till-secret")
        assert (token["originZone"], token["clientId"], token.get("stale")) == ("north", "shop--till", None)
        assert token["iss"] == "https://idp.example.com/auth/realms/dev"
        assert works(keycloak, "rover", "rover", "rover-secret")
        assert keycloak.client("dev", "shop--till")["attributes"]["client.secret.expiration.time"] == str(expires)
        profiles = {p["name"]: p for p in send(keycloak, "GET", "dev/client-policies/profiles")["profiles"]}
        assert profiles[PROFILE]["executors"][0]["configuration"]["expiration-period"] == 720 * 3600
        assert "theirs" in profiles
        realm = send(keycloak, "GET", "dev")
        assert realm["bruteForceProtected"] and realm["attributes"]["team"] == "platform"
        assert send(keycloak, "GET", "dev/keys")["active"] == keys

    def drift(*options):
        found = json.loads(rig.zonemesh("drift", rig.folder, "--json", *options, check=False).stdout)
        listed = (*found["drift"], *found["pending"])
        return {(f["change"], f["kind"], f["name"], *f["details"]) for f in listed}, found["errors"]

    assert_as_deployed()
    send(keycloak, "POST", "dev/clients", {"clientId": "not-ours"})
    assert drift() == (set(), [])

    till = keycloak.client("dev", "shop--till")
    send(keycloak, "PUT", f"dev/clients/{till['id']}", {**till, "secret": "by-hand", "implicitFlowEnabled": True})
    send(keycloak, "DELETE", f"dev/clients/{till['id']}/default-client-scopes/dev-scope")
    send(keycloak, "POST", "dev/client-scopes/dev-scope/protocol-mappers/models", mapper("stale", "stale", "yes"))
    send(keycloak, "PUT", "dev/client-policies/policies", {"policies": []})
    realm = send(keycloak, "GET", "dev")
    send(keycloak, "PUT", "dev", {"attributes": realm["attributes"] | {"frontendUrl": "https://other.example.com"}})
    send(keycloak, "DELETE", "rover")
    zone.applications["scale"] = ""
    zone.write()
    pending = {
        ("pending", *one, "to be created") for one in [("client", "dev/shop--scale"), ("consumer", "shop--scale")]
    }
    in_realm = "changed frontendUrl", f"removed {PROFILE}-policy", f"added mapper stale in scope {SCOPE}"
    found, (error,) = drift()
    assert "token endpoint for Kong north-main" in error
    assert found == {
        ("changed", "client", "dev/shop--till", "implicitFlowEnabled, secret"),
        ("changed", "realm", "dev", *in_realm, f"removed scope {SCOPE} of client shop--till"),
        ("removed", "realm", "rover"),
        ("removed", "client", "rover/rover"),
        *pending,
    }
    assert drift("--fix") == (pending, [])
    assert_as_deployed()
    assert keycloak.client("dev", "shop--scale") is None and keycloak.client("dev", "not-ours")
    listed = json.loads(rig.zonemesh("secrets", rig.folder, "--json").stdout)["secrets"]
    assert time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(expires)) in {one["expires"] for one in listed}

    # A renamed zone adopts what its former self has made.
    file = rig.folder / "dev.yaml"
    file.write_text(file.read_text().replace("name: north", "name: east"))
    rig.autostart = False
    rig.zonemesh("adopt", rig.folder, "--yes", env={"ZONEMESH_CONFIRM_REMOVAL": "dev"})
    assert claims(keycloak, "dev", "shop--till", "shop--till-secret")["originZone"] == "east"
    assert works(keycloak, "rover", "rover", "rover-secret")
    assert drift() == (set(), [])


PROGRAM = """
    import os
    import pulumi
    from zonemesh.components import KeycloakAccess, Mesh, Workloads, WorkloadsArgs, Zone, ZoneArgs

    mesh, password = Mesh.load(os.environ["ZONEMESH_MANIFESTS"]), pulumi.Config().require_secret("password")
    zone = Zone("north", ZoneArgs(mesh.zone("north"), KeycloakAccess(password=password)))
    Workloads("north", WorkloadsArgs(mesh.workloads("north"), zone))
"""


def test_a_foreign_client_is_refused_until_it_is_adopted_also_with_an_output_as_password(rig, monkeypatch):
    OneZone.on(rig, monkeypatch, applications={"till": "", "scale": ""})
    keycloak, own = rig.keycloak("north"), rig.program(PROGRAM)
    monkeypatch.delenv("NORTH_PASSWORD")
    send(keycloak, "POST", "", {"realm": "dev", "enabled": True, "attributes": {"zonemesh.owner": "dev--north"}})
    send(keycloak, "POST", "dev/clients", {"clientId": "shop--till", "secret": "their-secret"})
    rig.pulumi("config", "set", "--secret", "password", cwd=own, input=keycloak.password)

    for _ in range(2):
        refused = up(rig, cwd=own, check=False)
        assert refused.returncode and "client dev/shop--till" in refused.output and "zonemesh adopt" in refused.output
        assert not keycloak.client("dev", "shop--till").get("description") and keycloak.client("dev", "shop--scale")
    up(rig, cwd=own, env={"ZONEMESH_ADOPT": "1"})
    assert works(keycloak, "dev", "shop--till", "their-secret")
