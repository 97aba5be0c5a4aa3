import json
from collections import Counter
from pathlib import Path

import pytest
from typer.testing import CliRunner

from tests import estates as e
from tests.topology.scene import API, dataplanes, edit, subscribe
from zonemesh import manifests as m
from zonemesh.cli.main import app
from zonemesh.errors import Failure


def render(folder, *options):
    return json.loads(CliRunner().invoke(app, ["render", str(folder), *options], catch_exceptions=False).stdout)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    scene = dataplanes()
    edit(scene.zones["dp1"], {"visibility": "World", "identityProviders[0].admin.password": "hunter2"})
    e.in_default_environment(scene.configs["dp1"])
    edit(scene.provider, {"secret": "hunter2"})
    subscribe(scene, "dp3")
    subscribe(scene, "dp1", "blocked")
    scene.of(scene.provider, e.api_exposure, API, security={"m2m": {"basic": {"username": "a", "password": "hunter2"}}})
    scene.of(scene.application("till", "shop", "dp3"), e.api_subscription, API)
    return e.save(tmp_path_factory.mktemp("dev"), scene.files)


@pytest.fixture(scope="module")
def objects(folder):
    return {(one["kind"], one["metadata"].get("namespace"), one["metadata"]["name"]): one for one in render(folder)}


def test_derived_objects_are_in_their_zones_namespace(objects):
    assert Counter(kind for kind, namespace, _ in objects if namespace == "dev--dp3") == {
        "Gateway": 1,
        "Realm": 2,
        "Client": 4,  # rover, eventstore and two applications
        "Consumer": 4,
        "Route": 12,  # six for identity, health, publish, callback, two for Voyager, and the API
        "ConsumeRoute": 1,
    }
    route = objects["Route", "dev--dp3", "depot-stock-v3"]
    assert route["spec"]["gatewayRef"] == {"name": "dp3-standard", "namespace": "dev--dp3"}
    assert (route["metadata"]["labels"][m.ENVIRONMENT_LABEL], route["status"]["consumers"]) == ("dev", ["shop--till"])


def test_derived_gateway_objects_are_valid_manifests(objects):
    derived = [one for one in objects.values() if one["apiVersion"].startswith("gateway.")]
    assert {one["kind"] for one in derived} == {"Gateway", "Route", "Consumer", "ConsumeRoute"}
    for one in derived:
        spec = json.loads(json.dumps(one["spec"]).replace("[secret]", "$<env:SECRET>"))
        assert m.KINDS[one["kind"]].model_validate({"metadata": one["metadata"], "spec": spec})


def test_a_realm_shows_its_claims_and_attributes(objects):
    spec = objects["Realm", "dev--dp1", "dev"]["spec"]
    assert [claim["name"] for claim in spec["claims"]] == ["originZone", "originStargate", "clientId"]
    assert spec["attributes"] == {"frontendUrl": "https://idp.dp1.example.com/auth"}


def test_only_what_is_blocked_is_not_ready_and_has_no_payload(objects):
    conditions = {key[2]: one["status"]["conditions"][0] for key, one in objects.items() if key[0] != "Subscription"}
    blocked = {name: one["reason"] for name, one in conditions.items() if one["status"] != "True"}
    assert blocked == {"blocked--com-acme-parcel-shipped-v2": "AccessDenied"}
    sent = [one["spec"]["subscription"]["subscriberId"] for one in objects.values() if one["kind"] == "Subscription"]
    assert sent == ["shop--notifier"]


def test_no_secret_is_shown(objects):
    assert "hunter2" not in str(objects)
    assert objects["Application", None, "dispatch"]["spec"]["secret"] == m.MASK


def test_deck_gives_one_gateways_entities(folder):
    deck = render(folder, "--deck", "dp3-standard")
    assert deck["_format_version"] == "3.0"
    assert {one["username"] for one in deck["consumers"]} == {"gateway", "eventstore", "shop--notifier", "shop--till"}


def test_secrets_are_shown_only_in_a_deck(folder):
    with pytest.raises(Failure, match="only with --deck"):
        render(folder, "--show-secrets")


@pytest.mark.parametrize("example", ["dev", "prod"])
def test_everything_in_an_example_is_ready(example):
    found = render(Path(__file__).parents[2] / "stacks" / example)
    assert {one["status"]["conditions"][0]["status"] for one in found if "status" in one} == {"True"}
