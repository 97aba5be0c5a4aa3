import pytest

from tests.one_zone import ADMIN_PASSWORD, OneZone
from zonemesh import estate
from zonemesh.deploy.secrets import sources_of
from zonemesh.deploy.workspace import Workspace
from zonemesh.errors import Failure


@pytest.fixture
def zone(tmp_path):
    return OneZone.offline(tmp_path / "stacks" / "dev")


def supplied(zone, written, config):
    zone.admin["password"] = written
    read = estate.read(zone.write().folder)
    return sources_of(Workspace(zone.folder), read, config.get).supplied(read.topology.zones["north"].keycloak.password)


@pytest.mark.parametrize(
    ("written", "config", "value"),
    [
        ("in clear", {}, "in clear"),
        ("$<env:PASSWORD>", {}, "from the environment"),
        ("$<config:key>", {"key": "from the config"}, "from the config"),
        ("", {ADMIN_PASSWORD: "stored"}, "stored"),
        ("", {}, None),
        ("rotate:1", {ADMIN_PASSWORD: "rotated", f"{ADMIN_PASSWORD}.rotation": "rotate:1"}, "rotated"),
    ],
)
def test_each_form_has_its_source(zone, monkeypatch, written, config, value):
    monkeypatch.setenv("PASSWORD", "from the environment")
    assert supplied(zone, written, config) == value


@pytest.mark.parametrize(
    ("written", "fix"),
    [
        ("$<env:NOT_SET_ANYWHERE>", "set the environment variable NOT_SET_ANYWHERE"),
        ("$<config:key>", "pulumi config set --secret key"),
        ("rotate:2", "zonemesh secrets rotate"),
    ],
)
def test_a_secret_without_a_value_names_its_remedy(zone, written, fix):
    with pytest.raises(Failure, match=f"{ADMIN_PASSWORD}: .*{fix}"):
        supplied(zone, written, {ADMIN_PASSWORD: "stored", f"{ADMIN_PASSWORD}.rotation": "rotate:1"})


def test_a_kubernetes_reference_is_read_from_its_zones_cluster(rig, monkeypatch):
    rig.relocate = False
    cluster = rig.cluster("north-cluster")
    body = {"metadata": {"name": "till"}, "stringData": {"secret": "from the cluster"}}
    cluster.post("namespaces", json={"metadata": {"name": "shop"}}).raise_for_status()
    cluster.post("namespaces/shop/secrets", json=body).raise_for_status()
    settings = {"zones": [{"name": "north", "kubernetes": {"context": "north-cluster"}}]}
    applications = {"till": "$<k8s:shop/till/secret>", "scale": "$<k8s:shop/till/other>", "shelf": "$<k8s:shop/no/key>"}
    read = estate.read(OneZone.offline(rig.folder, settings=settings, applications=applications).folder)
    secrets = {client.client_id: client.secret for client in read.topology.clients}
    reveal = sources_of(Workspace(rig.folder), read, {}.get).supplied
    assert reveal(secrets["shop--till"]) == "from the cluster"
    for missing in ("shop--scale", "shop--shelf"):
        with pytest.raises(Failure, match="has no value: create that Secret"):
            reveal(secrets[missing])
