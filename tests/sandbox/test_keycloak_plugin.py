import json
import re
from pathlib import Path

import pytest

from zonemesh.errors import Failure
from zonemesh.providers.resource import UNKNOWN, Props
from zonemesh.sandbox.keycloak_plugin import resources

RECORDED = Path(__file__).parents[1] / "recorded" / "plugins"
IN_ORDER = ("Realm", "ClientScope", "Client", "HardcodedClaimProtocolMapper", "UserSessionNoteProtocolMapper")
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


def replayed(keycloak, step):
    """Makes the one write that the official plugin made."""
    (write,) = (r for r in step["requests"] if r["method"] != "GET" and "/admin/" in r["path"])
    path = write["path"].removeprefix("/auth/admin/")
    return keycloak.admin.request(write["method"], path, json=write["body"]).raise_for_status()


def test_it_reads_compares_and_deletes_what_the_official_plugin_wrote_as_that_did(types, keycloak):
    def ours(value):
        return json.loads(re.sub(r"[0-9a-f-]{36}", lambda id: ids.get(id[0], id[0]), json.dumps(value)))

    ids, made = {}, []
    for file in (json.loads((RECORDED / f"keycloak.{name}.json").read_text()) for name in IN_ORDER):
        resource = types[file["type"]]
        for case in map(plain, file["cases"]):
            create = ours(case["create"])
            inputs = Props(resource.check(Props(), Props(create["given"])))
            assert inputs == create["given"] | create["defaultsAdded"]
            unknown = {key for key, value in resource.preview(None, inputs).items() if value == UNKNOWN}
            assert unknown == supported(dict.fromkeys(create["unknownInPreview"])).keys() - {"id"}

            id = ids[create["id"]] = replayed(keycloak, create).headers["Location"].rpartition("/")[2]
            outputs = Props(resource.read(id, Props(supported(create["outputs"])), inputs)[0])
            ids[create["outputs"].get("serviceAccountUserId")] = outputs.get("serviceAccountUserId")
            assert filled(outputs) == filled(ours(create["outputs"]))
            assert resource.read(id, outputs, inputs) == (outputs, inputs)
            assert not resource.diff(outputs, inputs, inputs)
            replacing = {key for key, effect in case["onChange"].items() if effect == "replace"}
            assert replacing == case["onChange"].keys() & set(resource.replaces)
            assert resource.delete_first == case["deleteBeforeReplace"]
            if update := case.get("update"):
                news = Props(inputs | update["changed"])
                assert set(resource.diff(outputs, inputs, news)) == update["changed"].keys()
            made.append((resource, id, outputs))

    for resource, id, outputs in reversed(made):
        resource.delete(id, outputs)
        assert resource.read(id, outputs, Props()) is None


def test_it_refuses_what_it_does_not_implement():
    login = {"clientId": "admin-cli", "username": "admin", "password": "unused", "initialLogin": False}
    realms, realm = (
        resources({"url": "http://127.0.0.1:1", **login})["keycloak:index/realm:Realm"],
        Props({"realm": "a"}),
    )
    with pytest.raises(Failure, match="only imports"):
        realms.create(realm)
    with pytest.raises(Failure, match="only imports"):
        realms.update("a", realm, realm)
    with pytest.raises(Failure, match="does not implement otpPolicy"):
        realms.check(Props(), Props(realm | {"otpPolicy": {}}))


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
    kc.openid.Client(
        "client", realm_id=realm.id, client_id="app", name="app", access_type="CONFIDENTIAL",
        use_refresh_tokens=False, backchannel_logout_session_required=False,
        opts=pulumi.ResourceOptions(provider=provider, import_="old/" + os.environ["CLIENT"]),
    )
"""


def test_pulumi_imports_and_refreshes_through_it(rig, keycloak):
    keycloak.admin.post("realms", json={"realm": "old", "enabled": True, "displayName": "Old"}).raise_for_status()
    keycloak.admin.post("realms/old/clients", json=OLD_CLIENT).raise_for_status()
    id = keycloak.client("old", "app")["id"]
    env = {"URL": keycloak.url.removesuffix("/auth"), "PASSWORD": keycloak.password, "CLIENT": id}
    where = {"cwd": rig.program(PROGRAM), "env": env}

    rig.pulumi("up", "--yes", "--skip-preview", **where)
    state = rig.pulumi("stack", "export", **where).stdout
    assert id in state and "the-old-secret" not in state

    keycloak.admin.delete(f"realms/old/clients/{id}").raise_for_status()
    rig.pulumi("refresh", "--yes", "--skip-preview", **where)
    assert id not in rig.pulumi("stack", "export", **where).stdout
    assert keycloak.admin.get("realms/old").json()["displayName"] == "Old"
