from base64 import b64decode

import pytest

from tests.one_zone import leaked, up
from tests.sandbox.zones import ENVIRONMENT, zone
from tests.servers import cluster_client
from zonemesh.sandbox.cluster import start
from zonemesh.sandbox.processes import temporary

ENVIRONMENT_LABEL = "cp.ei.telekom.de/environment"
SETTINGS = """
    apiVersion: zonemesh/v1
    kind: Settings
    metadata: {name: settings}
    spec:
      zones: [{name: west, kubernetes: {context: west-cluster}}]
"""
APPLICATION = """
    apiVersion: application.cp.ei.telekom.de/v1
    kind: Application
    metadata: {name: shop}
    spec: {team: sales, teamEmail: sales@example.com, zone: {name: west}, secret: "%s"}
"""
PARTNER = """
    apiVersion: admin.cp.ei.telekom.de/v1
    kind: RemoteOrganization
    metadata: {name: partner}
    spec:
      clientId: federation
      clientSecret: $<env:PARTNER>
      issuerUrl: https://partner.invalid/auth/realms/master
      zone: {name: west}
"""
EVENTS = """
    apiVersion: event.cp.ei.telekom.de/v1
    kind: EventConfig
    metadata: {name: west}
    spec:
      zone: {name: west}
      local:
        admin: {url: "https://horizon.invalid"}
        publishEventUrl: http://publish.example.com
        serverSendEventUrl: http://sse.example.com
"""
EVENT_PRESET = (
    "    - {name: e, type: Event, gatewayRef: standard, identityProviderRef: primary, urls: [{hostname: e.invalid}]}"
)


def credentials(cluster, namespace):
    """What its Secrets hold, by client ID."""
    secrets = cluster.get(f"namespaces/{namespace}/secrets").json()["items"]
    data = [{key: b64decode(value).decode() for key, value in secret["data"].items()} for secret in secrets]
    return {one["clientId"]: one for one in data}


def uids(cluster):
    found = (one["metadata"] for kind in ("namespaces", "secrets") for one in cluster.get(kind).json()["items"])
    return {one["uid"] for one in found if "deletionTimestamp" not in one}


@pytest.fixture
def second(rig, monkeypatch):
    """Another cluster, as context `second` in a kubeconfig of its own."""
    with temporary(folder := rig.home / "second"):
        start(folder, ["second"])
        file = folder / "kubeconfig"
        file.write_text(file.read_text().replace('"sandbox"', '"second-sandbox"'))
        monkeypatch.setenv("KUBECONFIG", f"{file}:{rig.home / 'kubeconfig'}")
        with cluster_client(file) as client:
            yield client


def test_a_cluster_gets_what_follows_from_the_manifests_and_keeps_what_is_not_ours(rig, second):
    files = {"environment": ENVIRONMENT, "west": zone("west", EVENT_PRESET), "settings": SETTINGS, "events": EVENTS}
    for name, text in (files | {"shop": APPLICATION % "", "partner": PARTNER}).items():
        rig.write(f"{name}.yaml", text)
    cluster, keycloak = rig.cluster("west-cluster"), rig.keycloak("west")
    cluster.post("namespaces", json={"metadata": {"name": "dev--west", "labels": {"theirs": "1"}}}).raise_for_status()

    up(rig)
    assert ENVIRONMENT_LABEL not in cluster.get("namespaces/dev--west").json()["metadata"]["labels"]
    assert cluster.get("namespaces/dev--partner").json()["metadata"]["labels"][ENVIRONMENT_LABEL] == "dev"
    platform, team = credentials(cluster, "dev--west"), credentials(cluster, "dev--west--sales")
    assert ({"rover", "eventstore"} <= platform.keys(), platform.keys() & team.keys()) == (True, set())
    for one in (*platform.values(), team["sales--shop"]):
        form = {"grant_type": "client_credentials", "client_id": one["clientId"], "client_secret": one["clientSecret"]}
        assert keycloak.http.post(one["tokenUrl"], data=form).status_code == 200
    state = rig.pulumi("stack", "export").stdout
    assert not leaked(state, [one["clientSecret"] for one in (*platform.values(), *team.values())])
    assert str(rig.home / "kubeconfig") not in state

    # Another name for the same cluster, and a rotation.
    before = uids(cluster)
    rig.edit("settings.yaml", "west-cluster", "renamed")
    rig.write("shop.yaml", APPLICATION % "rotate")
    up(rig)
    rotated = credentials(cluster, "dev--west--sales")["sales--shop"]["clientSecret"]
    assert team["sales--shop"]["clientSecret"] != rotated == keycloak.client("dev", "sales--shop")["secret"]
    assert uids(cluster) == before

    rig.autostart = False
    rig.edit("settings.yaml", "renamed", "misspelt")
    assert "stays in Kubernetes context renamed" in up(rig, check=False).output
    assert uids(cluster) == before

    # Another cluster, where someone has the RemoteOrganization's namespace and one of the Secrets.
    for name in ("dev--partner", "dev--west--sales"):
        second.post("namespaces", json={"metadata": {"name": name}}).raise_for_status()
    name = cluster.get("namespaces/dev--west--sales/secrets").json()["items"][0]["metadata"]["name"]
    secret = {"metadata": {"name": name}, "stringData": {"clientId": "theirs"}}
    second.post("namespaces/dev--west--sales/secrets", json=secret).raise_for_status()
    theirs = uids(second)
    rig.edit("settings.yaml", "misspelt", "second")
    refused = rig.zonemesh("up", rig.folder, "--yes", check=False)
    assert f"Secret dev--west--sales/{name} in context second was not made by zonemesh" in refused.output
    assert (credentials(second, "dev--west"), credentials(cluster, "dev--west")) == (platform, {})
    assert cluster.get("namespaces/dev--partner").status_code == 404
    assert refused.returncode == 1

    (rig.folder / "settings.yaml").unlink()
    up(rig)
    assert (credentials(second, "dev--west"), list(credentials(second, "dev--west--sales"))) == ({}, ["theirs"])
    assert uids(second) - theirs == {second.get("namespaces/dev--west").json()["metadata"]["uid"]}
    assert uids(second) > theirs
    assert "kubernetes:" not in rig.pulumi("stack", "export").stdout
