import json
import re
from pathlib import Path

import pytest

from tests.sandbox.zones import ENVIRONMENT, outside_gateway, zone
from zonemesh import manifests as m
from zonemesh.cli.workspace import workspace_of
from zonemesh.errors import Failure
from zonemesh.sandbox.relocation import Addresses

MORE = """\
    - {name: events, type: Event, gatewayRef: standard, identityProviderRef: primary, urls: [{hostname: 192.0.2.7}]}
  redis: {host: redis.example.com, port: 6379, enableTLS: true}
---
apiVersion: event.cp.ei.telekom.de/v1
kind: EventConfig
metadata: {name: west}
spec:
  zone: {name: west}
  local:
    admin: {url: "https://horizon.west.invalid"}
    publishEventUrl: http://publish.example.com
    serverSendEventUrl: http://sse.example.com
"""
FILES = {"a.yaml": ENVIRONMENT, "b.yaml": zone("west", MORE), "c.yaml": zone("east"), "d.yaml": outside_gateway("edge")}


@pytest.fixture
def declared():
    return m.parse({name: text.encode() for name, text in FILES.items()})


@pytest.fixture
def addresses(tmp_path, monkeypatch):
    """Only `west` has servers."""
    table = Addresses(
        keycloaks={"west": "http://127.0.0.1:5001/auth"},
        kongs={"west-standard": "http://127.0.0.1:5002"},
        fronts={"west-standard": 5003},
        horizons={"west": "http://127.0.0.1:5004"},
    )
    table.write(tmp_path)
    monkeypatch.setenv("ZONEMESH_SANDBOX", str(tmp_path))
    return table


def relocate(manifests):
    return workspace_of(Path()).surroundings.adapt(manifests)


def throwaway(secret):
    return workspace_of(Path()).surroundings.instead(secret)


def documents(manifests):
    return [manifest.document() for manifest in manifests.all]


def test_outside_a_sandbox_nothing_changes(declared):
    assert relocate(declared) is declared
    assert throwaway(m.Secret("$<env:REAL_PASSWORD>")) is None


def test_a_command_says_that_it_acts_on_the_sandbox(addresses, capsys):
    workspace_of(Path())
    assert tuple(capsys.readouterr()) == ("", "Acting on the sandbox.\n")


def test_no_address_of_a_server_survives(declared, addresses):
    text = json.dumps(documents(relocate(declared)))
    assert not re.findall(r"[\w.]+\.invalid(?!\.localhost)|192\.0\.2\.7(?!\.localhost)", text)
    assert "http://publish.example.com" in text
    assert "backend.example.com" in text


def test_links_lead_to_the_sandbox_and_a_zone_without_servers_to_a_dead_port(declared, addresses):
    topology = workspace_of(Path()).derive(declared).topology
    links = topology.zones["west"].presets[0].links
    assert links.gateway_url == "http://api.west.invalid.localhost:5003/"
    assert links.token_url == "http://127.0.0.1:5001/auth/realms/dev/protocol/openid-connect/token"
    assert topology.gateways["west-standard"].spec.admin.url == "http://127.0.0.1:5002"
    assert topology.backends["west"].url == "http://127.0.0.1:5004"
    orders = next(route for route in topology.routes if route.name == "orders")
    assert orders.spec.security.trusted_issuers == ("http://127.0.0.1:5001/auth/realms/dev",)
    for url in (topology.zones["east"].keycloak.base_url, topology.gateways["edge"].spec.admin.url):
        assert url.startswith("http://127.0.0.1:1/")


def test_relocating_twice_changes_nothing_more(declared, addresses):
    once = relocate(declared)
    assert documents(relocate(once)) == documents(once)


def test_the_settle_time_is_kept_only_on_request(declared):
    assert Addresses().relocate(declared).settings.settle_time.seconds == 0
    assert Addresses(settle=True).relocate(declared).settings.settle_time is None


def test_references_get_made_up_values(declared, addresses, monkeypatch):
    monkeypatch.setenv("REAL_PASSWORD", "the-real-one")
    values = [throwaway(m.Secret(f"$<env:{name}>")) for name in ("REAL_PASSWORD", "REAL_PASSWORD", "OTHER")]
    assert values[0] == values[1] != values[2]
    assert "the-real-one" not in values
    assert throwaway(m.Secret("rotate")) is None
    west = relocate(declared).find(m.Zone, "west").spec
    for password in (west.identity_providers[0].admin.password, west.redis.password):
        assert throwaway(password) == addresses.password


def test_a_shell_whose_sandbox_is_down_does_not_fall_back_to_the_real_servers(tmp_path, monkeypatch):
    monkeypatch.setenv("ZONEMESH_SANDBOX", str(tmp_path / "gone"))
    with pytest.raises(Failure, match="sandbox is down"):
        workspace_of(tmp_path)
