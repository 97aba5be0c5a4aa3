import json
import re
from pathlib import Path

import pytest

from zonemesh.errors import Failure
from zonemesh.providers.resource import UNKNOWN, Props
from zonemesh.sandbox.keycloak_plugin import Admin, resources

RECORDED = Path(__file__).parents[1] / "recorded" / "plugins"
IN_ORDER = ("Realm", "ClientScope", "Client", "HardcodedClaimProtocolMapper", "UserSessionNoteProtocolMapper")
REALM, CLIENT = "keycloak:index/realm:Realm", "keycloak:openid/client:Client"
# Inputs that the stand-in refuses. The official plugin sends these back as it has read them.
UNSUPPORTED = re.compile(r"otpPolicy|webAuthn|__meta|exclude\w+FromAuthResponse|resourceServerId|import$")


def plain(value):
    if isinstance(value, dict):
        return plain(value["$secret"]) if "$secret" in value else {key: plain(item) for key, item in value.items()}
    return value


def supported(values):
    return {key: value for key, value in values.items() if not UNSUPPORTED.match(key)}


def filled(values):
    return {key: value for key, value in supported(values).items() if value not in (None, {})}


@pytest.fixture
def keycloak(rig):
    return rig.keycloak("zone")


@pytest.fixture
def types(keycloak):
    login = {"clientId": "admin-cli", "username": keycloak.user, "password": keycloak.password, "clientTimeout": "60"}
    return resources({"url": keycloak.url.removesuffix("/auth"), "basePath": "/auth", **login})


def create(resource, **inputs):
    id, outputs = resource.create(Props(resource.check(Props(), Props(inputs))))
    return id, Props(outputs)


def test_each_resource_lives_as_recorded(types, monkeypatch):
    writes, call = [], Admin.call

    def spy(self, method, path, body=None, **options):
        if method != "GET":
            writes.append((method, f"/auth/admin/realms{path}", supported(body or {})))
        return call(self, method, path, body, **options)

    def recorded_writes(step):
        requests = (r for r in step["requests"] if r["method"] != "GET" and "/admin/" in r["path"])
        return [(r["method"], r["path"], supported(r.get("body", {}))) for r in requests]

    def ours(value):
        return json.loads(re.sub(r"[0-9a-f-]{36}", lambda id: ids.get(id[0], id[0]), json.dumps(value)))

    monkeypatch.setattr(Admin, "call", spy)
    ids, made = {}, []
    for file in (json.loads((RECORDED / f"keycloak.{name}.json").read_text()) for name in IN_ORDER):
        resource = types[file["type"]]
        for case in map(plain, file["cases"]):
            given = ours(case["create"]["given"])
            inputs = Props(resource.check(Props(), Props(given)))
            assert inputs == given | case["create"]["defaultsAdded"]
            unknown = {key for key, value in resource.preview(None, inputs).items() if value == UNKNOWN}
            assert unknown == supported(dict.fromkeys(case["create"]["unknownInPreview"])).keys() - {"id"}

            writes.clear()
            id, outputs = resource.create(inputs)
            ids[case["create"]["id"]] = id
            ids[case["create"]["outputs"].get("serviceAccountUserId")] = outputs.get("serviceAccountUserId")
            case, outputs = ours(case), Props(outputs)
            assert writes == recorded_writes(case["create"])
            assert filled(outputs) == filled(case["create"]["outputs"])
            assert resource.read(id, outputs, inputs) == (outputs, inputs)
            assert not resource.diff(outputs, inputs, inputs)
            replacing = {key for key, effect in case["onChange"].items() if effect == "replace"}
            assert replacing == case["onChange"].keys() & set(resource.replaces)
            assert resource.delete_first == case["deleteBeforeReplace"]

            if update := case.get("update"):
                news = Props(inputs | update["changed"])
                assert set(resource.diff(outputs, inputs, news)) == update["changed"].keys()
                writes.clear()
                assert resource.update(id, outputs, news) == outputs | update["outputsChanged"]
                assert writes == recorded_writes(update)
            made.append((resource, id, outputs, case["delete"]))

    for resource, id, outputs, delete in reversed(made):
        writes.clear()
        resource.delete(id, outputs)
        assert writes == recorded_writes(delete)
        assert resource.read(id, outputs, Props()) is None


def test_it_keeps_the_traps_of_the_official_plugin(types, keycloak):
    realms, clients = types[REALM], types[CLIENT]
    _, realm = create(realms, realm="traps")
    with pytest.raises(Failure, match="409"):
        create(realms, realm="traps")
    by_hand = {"bruteForceProtected": True, "attributes": {"own": "1"}, "accessTokenLifespan": 77}
    keycloak.admin.put("realms/traps", json=by_hand).raise_for_status()
    realms.update("traps", realm, Props(realms.check(Props(), Props({"realm": "traps", "attributes": {"a": "b"}}))))
    after = keycloak.admin.get("realms/traps").json()
    assert (after["bruteForceProtected"], after["accessTokenLifespan"], "own" in after["attributes"]) == (
        False,
        300,
        False,
    )

    base = {"realmId": "traps", "clientId": "app", "name": "app", "accessType": "CONFIDENTIAL"}
    origins = {"webOrigins": ["https://app.example.com"]}
    with pytest.raises(Failure, match="web_origins cannot be set"):
        create(clients, **base, **origins)
    with pytest.raises(Failure, match="at least one valid redirect uri"):
        create(clients, **base, **origins, standardFlowEnabled=True)
    with pytest.raises(Failure, match="does not implement import"):
        create(clients, **base, **{"import": True})
    id, client = create(clients, **base, **origins, standardFlowEnabled=True, validRedirectUris=["https://x.invalid"])
    assert client["fullScopeAllowed"]
    left_out = Props(clients.check(Props(), Props(base)))
    assert not clients.diff(client, Props(), left_out)
    with pytest.raises(Failure, match="valid_redirect_uris cannot be set"):
        clients.update(id, client, Props(left_out | {"standardFlowEnabled": False}))
    clients.update(
        id, client, Props(left_out | {"standardFlowEnabled": False, "validRedirectUris": [], "webOrigins": []})
    )
    assert keycloak.client("traps", "app")["webOrigins"] == []


OLD_CLIENT = {"clientId": "app", "name": "app", "secret": "the-old-secret"}
PROGRAM = """
    import os
    import pulumi
    import pulumi_keycloak as kc

    provider = kc.Provider(
        "keycloak", url=os.environ["URL"], base_path="/auth", client_id="admin-cli", username="admin",
        password=pulumi.Output.secret(os.environ["PASSWORD"]), client_timeout=60,
    )
    realm = kc.Realm("realm", realm="old", opts=pulumi.ResourceOptions(
        provider=provider, import_="old", ignore_changes=["displayName", "defaultSignatureAlgorithm"]))
    client = kc.openid.Client(
        "client", realm_id=realm.id, client_id="app", name="app", access_type="CONFIDENTIAL",
        use_refresh_tokens=False, backchannel_logout_session_required=False,
        opts=pulumi.ResourceOptions(provider=provider, import_="old/" + os.environ["CLIENT"]),
    )
    kc.openid.HardcodedClaimProtocolMapper(
        "mapper", realm_id=realm.id, client_id=client.id, name="zone", claim_name="zone", claim_value="aws",
        opts=pulumi.ResourceOptions(provider=provider),
    )
"""


def test_pulumi_imports_and_refreshes_through_it(rig, keycloak):
    keycloak.admin.post("realms", json={"realm": "old", "enabled": True, "displayName": "Old"}).raise_for_status()
    keycloak.admin.post("realms/old/clients", json=OLD_CLIENT).raise_for_status()
    id = keycloak.client("old", "app")["id"]
    env = {"URL": keycloak.url.removesuffix("/auth"), "PASSWORD": keycloak.password, "CLIENT": id}
    where = {"cwd": rig.program(PROGRAM), "env": env}

    rig.pulumi("up", "--yes", "--skip-preview", **where)
    mapper = keycloak.client("old", "app")["protocolMappers"][0]
    assert mapper["config"]["claim.value"] == "aws"
    assert "the-old-secret" not in rig.pulumi("stack", "export", **where).stdout

    keycloak.admin.delete(f"realms/old/clients/{id}/protocol-mappers/models/{mapper['id']}").raise_for_status()
    assert rig.changes("--refresh", **where).get("create") == ["mapper"]
    assert keycloak.admin.get("realms/old").json()["displayName"] == "Old"
