from pathlib import Path

import pydantic
import pytest
import yaml

from tests.manifests.samples import TEXT, dump, edited, loaded, parse
from zonemesh import estate
from zonemesh import manifests as m
from zonemesh.errors import Invalid

EXAMPLES = {path.stem: path.read_text() for path in (Path(__file__).parent / "specification").glob("*.yaml")}


def test_the_whole_examples_of_the_specification_load_as_written():
    whole = ("environment", "zone", "remote-organization", "local-event-config", "proxy-event-config")
    manifests = m.parse({f"{name}.yaml": EXAMPLES[name].encode() for name in whole})
    assert [one.kind for one in manifests.all] == ["Environment", *["EventConfig"] * 2, "RemoteOrganization", "Zone"]
    assert manifests.of(m.Zone)[0].spec.redis.enable_tls
    organization = manifests.of(m.RemoteOrganization)[0].spec
    assert (organization.id, organization.url) == ("partner-platform", "https://partner-controlplane.example.com")


def test_the_excerpts_of_the_specification_make_an_estate_once_what_they_refer_to_exists():
    example = {name: yaml.safe_load(text) for name, text in EXAMPLES.items()}
    zones = []
    for name, excerpt in (("dataplane1", "managed-routes"), ("dataplane2", "gateway-admin"), ("dataplane3", "")):
        zone = yaml.safe_load(EXAMPLES["zone"])
        zone["metadata"]["name"] = name
        zone["spec"] |= yaml.safe_load(EXAMPLES["traffic-types"])
        if excerpt:
            zone["spec"] |= example[excerpt].get("spec", example[excerpt])
        gateways = [gateway["name"] for gateway in zone["spec"]["gateways"]]
        zone["spec"]["presets"] = [
            preset | {"identityProviderRef": "primary", "urls": [{"hostname": f"{preset['name']}.example.com"}]}
            for preset in zone["spec"]["presets"]
            if preset["gatewayRef"] in gateways
        ]
        zones.append(dump(zone).replace(".example.com", f".{name}.example.com"))
    local, proxy = example["local-event-config"], example["proxy-event-config"]
    local["spec"]["local"] |= example["clients"]["spec"]["local"]
    local["spec"]["mesh"] = example["clients"]["spec"]["mesh"] | example["mesh"]["mesh"]
    others = dump(example["environment"], example["remote-organization"], local, proxy)

    clients = estate.derive(parse("---\n".join([*zones, others]))).topology.clients

    custom = {(client.client_id, client.realm) for client in clients if client.client_id.startswith("my-")}
    assert custom == {("my-custom-admin-client", "my-realm"), ("my-custom-mesh-client", "my-realm")}


def test_defaults_are_those_of_the_specification():
    zone, config, route = loaded("Zone").spec, loaded("EventConfig").spec, loaded("Route").spec
    url, exposure, delivery = (
        zone.presets[0].urls[0],
        loaded("EventExposure").spec,
        loaded("EventSubscription").spec.delivery,
    )
    assert (url.scheme, url.base_path, url.port, url.hidden, zone.redis.port) == ("https", "/", None, False, 6379)
    assert config.mesh.full_mesh
    assert (config.mesh.client.client_id, config.local.admin.client.client_id) == ("eventstore", "horizon-quasar")
    assert (exposure.visibility, exposure.approval.strategy) == ("Enterprise", "Simple")
    assert (delivery.type, delivery.payload, loaded("EventType").spec.category) == ("Callback", "Data", "other")
    assert (route.type, route.pass_through, route.traffic.health_probe) == ("primary", False, False)
    assert loaded("ApiExposure").spec.approval.strategy == "Simple"
    assert parse("").settings.settle_time is None


def test_every_secret_has_a_path_of_its_own_even_when_left_out():
    secrets = [secret for one in parse(TEXT).all for _, secret in one.secrets()]
    generated = {secret.path for secret in secrets if secret.generated}
    assert generated == {
        "zones/north/event/admin/clientSecret",
        "zones/north/event/mesh/clientSecret",
        "applications/depot--ledger/clientSecret",
    }
    paths = [secret.path for secret in secrets]
    assert {"zones/north/admin/identityProvider/password", "zones/north/admin/redis/password"} < set(paths)
    assert len(set(paths)) == len(paths)


def test_a_clear_secret_warns_and_is_never_shown():
    manifests = parse(dump(edited("Application", {"spec.secret": "hunter2"})))
    (application,), (warning,) = manifests.of(m.Application), manifests.warnings
    assert application.spec.secret.written == "hunter2"
    assert (warning.path, "clear text" in warning.message) == ("spec.secret", True)
    assert "hunter2" not in f"{application!r} {application.document()} {warning}"


def test_documents_load_as_the_objects_that_they_came_from():
    manifests = parse(TEXT)
    assert {one.kind for one in manifests.all} == m.KINDS.keys() - {"ZoneReference"}
    assert parse(dump(*(one.document() for one in manifests.all))).all == manifests.all


@pytest.mark.parametrize(("text", "seconds"), [("1h30m", 5400), ("1.5h", 5400), (".5m", 30), ("1500ms", 1.5), ("0", 0)])
def test_durations(text, seconds):
    assert loaded("Settings", {"spec.settleTime": text}).spec.settle_time.seconds == seconds


def test_allowed_hosts_match_whole_labels():
    hosts = ("a.svc.cluster.local", "KONG.", "svc.cluster.local", "asvc.cluster.local", "a.kong")
    assert [loaded("Settings").spec.allows(host) for host in hosts] == [True, True, False, False, False]


def test_models_built_in_python_are_checked_and_get_their_secret_paths():
    spec = m.ApplicationSpec(team="shop", team_email="shop@example.com", zone=m.ObjectRef(name="north"))
    till, cart = (m.Application(metadata=m.Metadata(name=name), spec=spec) for name in ("till", "cart"))
    assert [one.spec.secret.path for one in (till, cart)] == [
        f"applications/shop--{n}/clientSecret" for n in ("till", "cart")
    ]
    environment = m.Environment(metadata=m.Metadata(name="dev"))
    assert m.Manifests.from_objects([till, environment, cart]).of(m.Application) == (cart, till)
    with pytest.raises(Invalid, match="Application till: duplicate"):
        m.Manifests.from_objects([environment, till, till])
    with pytest.raises(Invalid, match="no Environment"):
        m.Manifests.from_objects([till])
    with pytest.raises(pydantic.ValidationError, match="exactly one of local and proxy"):
        m.EventConfigSpec(zone=m.ObjectRef(name="north"))


def test_a_constructed_model_equals_a_validated_one():
    fields = {"scheme": "https", "hostname": "example.com", "port": 443}
    constructed, validated = m.Target.model_construct(**fields), m.Target(**fields)
    assert (constructed, hash(constructed)) == (validated, hash(validated))
    assert [*constructed.document().items()] == [*validated.document().items()]
