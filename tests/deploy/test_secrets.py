import pytest
from zonemesh.operate.secrets import Store, Stores, inputs_digest, revealer

from tests.one_zone import ADMIN_PASSWORD, OneZone
from zonemesh import estate
from zonemesh.desired.stacks import stack_of
from zonemesh.errors import Failure


@pytest.fixture
def zone(tmp_path, monkeypatch):
    (tmp_path / "Pulumi.yaml").write_text("name: mesh\nstackConfigDir: stacks\n")
    monkeypatch.setenv("PULUMI_CONFIG_PASSPHRASE", "a passphrase")
    return OneZone.offline(tmp_path / "stacks" / "dev")


def supplied(zone, written, config):
    zone.admin["password"] = written
    read = estate.read(zone.write().folder)
    return Store(read, zone.folder, "dev", config.get).supplied(read.topology.zones["north"].keycloak.password)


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
        ("$<config:key>", "pulumi config set --secret --stack dev key"),
        ("rotate:2", "zonemesh secrets rotate"),
    ],
)
def test_a_secret_without_a_value_names_its_remedy(zone, written, fix):
    with pytest.raises(Failure, match=f"{ADMIN_PASSWORD}: .*{fix}"):
        supplied(zone, written, {ADMIN_PASSWORD: "stored", f"{ADMIN_PASSWORD}.rotation": "rotate:1"})


def digest(zone):
    read = estate.read(zone.write().folder)
    return inputs_digest(zone.folder, read, stack_of(read, None), Stores(zone.folder, read).users)


def test_the_digest_follows_every_source_and_needs_the_passphrase(zone, monkeypatch):
    zone.applications = {"till": "$<env:TILL>", "scale": "one"}
    monkeypatch.setenv("TILL", "one")
    seen = [digest(zone)]
    assert digest(zone) == seen[0]
    monkeypatch.setenv("TILL", "two")
    seen.append(digest(zone))
    zone.applications["scale"] = "two"
    seen.append(digest(zone))
    (zone.folder.parent / "Pulumi.dev.yaml").write_text("config: {'mesh:key': {secure: 'v1:abc'}}")
    seen.append(digest(zone))
    monkeypatch.setenv("PULUMI_CONFIG_PASSPHRASE", "another")
    seen.append(digest(zone))
    assert len(set(seen)) == 5 and None not in seen

    monkeypatch.setenv("PULUMI_CONFIG_PASSPHRASE", "")
    assert digest(zone) is None
    zone.applications = {"till": "$<config:key>"}
    assert digest(zone)


def test_a_kubernetes_reference_is_read_from_its_zones_cluster(rig, monkeypatch):
    rig.relocate = False
    cluster = rig.cluster("north-cluster")
    body = {"metadata": {"name": "till"}, "stringData": {"secret": "from the cluster"}}
    cluster.post("namespaces", json={"metadata": {"name": "shop"}}).raise_for_status()
    cluster.post("namespaces/shop/secrets", json=body).raise_for_status()
    settings = {"zones": [{"name": "north", "kubernetes": {"context": "north-cluster"}}]}
    applications = {"till": "$<k8s:shop/till/secret>", "scale": "$<k8s:shop/till/other>", "shelf": "$<k8s:shop/no/key>"}
    read = estate.read(OneZone.offline(rig.folder, settings=settings, applications=applications).folder)
    secrets, reveal = {client.client_id: client.secret for client in read.topology.clients}, revealer(rig.folder, read)
    assert reveal(secrets["shop--till"]) == "from the cluster"
    for missing in ("shop--scale", "shop--shelf"):
        with pytest.raises(Failure, match="has no value: create that Secret"):
            reveal(secrets[missing])
    monkeypatch.setenv("KUBECONFIG", str(rig.home / "missing"))
    with pytest.raises(Failure, match="context north-cluster"):
        revealer(rig.folder, read)(secrets["shop--till"])
