from base64 import b64decode

from tests.sandbox.zones import ENVIRONMENT, zone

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


def credentials(cluster):
    """What the zone's Secrets hold, by client ID."""
    secrets = cluster.get("namespaces/dev--west/secrets").json()["items"]
    data = [{key: b64decode(value).decode() for key, value in secret["data"].items()} for secret in secrets]
    return {one["clientId"]: one for one in data}


def test_a_cluster_gets_namespaces_and_credentials_that_follow_the_manifests(rig):
    files = {"environment": ENVIRONMENT, "west": zone("west", EVENT_PRESET), "settings": SETTINGS, "events": EVENTS}
    for name, text in (files | {"shop": APPLICATION % "", "partner": PARTNER}).items():
        rig.write(f"{name}.yaml", text)
    cluster, keycloak = rig.cluster("west-cluster"), rig.keycloak("west")
    cluster.post("namespaces", json={"metadata": {"name": "dev--west", "labels": {"theirs": "1"}}}).raise_for_status()

    rig.pulumi("up", "--yes", "--skip-preview")
    labels = cluster.get("namespaces/dev--west").json()["metadata"]["labels"]
    assert (
        labels.items()
        >= {"cp.ei.telekom.de/environment": "dev", "cp.ei.telekom.de/zone": "west", "theirs": "1"}.items()
    )
    assert cluster.get("namespaces/dev--partner").json()["metadata"]["labels"]["cp.ei.telekom.de/environment"] == "dev"
    first = credentials(cluster)
    assert {"eventstore", "sales--shop"} <= first.keys()
    for one in first.values():
        form = {"grant_type": "client_credentials", "client_id": one["clientId"], "client_secret": one["clientSecret"]}
        assert keycloak.http.post(one["tokenUrl"], data=form).status_code == 200
    state = rig.pulumi("stack", "export").stdout
    for secret in cluster.get("namespaces/dev--west/secrets").json()["items"]:
        assert secret["data"]["clientSecret"] not in state
    assert rig.changes("--refresh") == {}

    rig.write("shop.yaml", APPLICATION % "rotate")
    (rig.folder / "partner.yaml").unlink()
    rig.pulumi("up", "--yes", "--skip-preview")
    rotated = credentials(cluster)["sales--shop"]["clientSecret"]
    assert first["sales--shop"]["clientSecret"] != rotated == keycloak.client("dev", "sales--shop")["secret"]
    assert cluster.get("namespaces/dev--partner").status_code == 404

    (rig.folder / "settings.yaml").unlink()
    rig.pulumi("up", "--yes", "--skip-preview")
    assert credentials(cluster) == {}
    assert cluster.get("namespaces/dev--west").json()["status"]["phase"] == "Active"

    # With no cluster in the manifests or the state, a kubeconfig that cannot be read is never noticed.
    assert rig.changes(env={"KUBECONFIG": str(rig.folder / "environment.yaml")}) == {}
    assert "kubernetes:" not in rig.pulumi("stack", "export").stdout
