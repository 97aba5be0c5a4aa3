"""The components under Pulumi's mocks, with no CLI, state or server."""

import asyncio
import json
from collections import Counter

import pulumi
import pytest
from pulumi.runtime.rpc import is_rpc_secret, unwrap_rpc_secret

from tests.review.edits import Sketch
from zonemesh import components as c
from zonemesh.desired import names
from zonemesh.errors import Failure


class Mocks(pulumi.runtime.Mocks):
    def __init__(self):
        self.made = []

    def new_resource(self, args):
        self.made.append(args)
        if args.typ != names.SECRETS:
            return args.name, args.inputs
        given = {path: unwrap_rpc_secret(value) for path, value in unwrap_rpc_secret(args.inputs["given"]).items()}
        records = {path: {"value": given.get(path, f"made for {path}")} for path in args.inputs["holds"]}
        return args.name, {"records": pulumi.Output.secret(json.dumps(records))}

    def call(self, args):
        raise AssertionError(f"a component called {args.token}")

    def inputs(self, token):
        return [one.inputs for one in self.made if one.typ == token]


def run(program, *, preview=False):
    mocks = Mocks()
    with asyncio.Runner() as runner:
        runner.get_loop()
        pulumi.runtime.set_mocks(mocks, preview=preview)
        pulumi.runtime.test(program)()
    return mocks


@pytest.fixture
def sketch(monkeypatch):
    monkeypatch.setenv("REDIS", "redis-password")
    monkeypatch.setenv("KEYCLOAK", "from-the-manifest")
    monkeypatch.setenv("PATH", "")
    sketch = Sketch.of(zones=1).offers().subscriber("till", "z1")
    sketch["Zone", "z1"]["identityProviders"][0]["issuerHostname"] = "login.example.com"
    return sketch


def components(sketch, **access):
    mesh = c.Mesh(sketch.estate())
    zone = c.Zone("z1", c.ZoneArgs(mesh.zone("z1"), **access))
    events = c.EventConfig("z1", c.EventConfigArgs(mesh.events("z1"), zone))
    return zone, events, c.Workloads("z1", c.WorkloadsArgs(mesh.workloads("z1"), zone, events))


def test_outputs_lead_to_the_servers_and_secrets_stay_secret(sketch):
    seen = {}

    async def look(**outputs):
        for name, output in outputs.items():
            seen[name] = await output.future(), await output.is_secret()

    def program():
        url, password = pulumi.Output.from_input("https://idp.internal/"), pulumi.Output.from_input("passed")
        gateways = {"main": c.KongAccess(pulumi.Output.from_input("https://kong.internal"))}
        zone, events, teams = components(sketch, keycloak=c.KeycloakAccess(url, password), gateways=gateways)
        assert zone.links.gateway_issuer == "https://login.example.com/auth/realms/dev"
        assert events.publish_url == "https://api.z1.example.com/horizon/events/v1"
        return look(rover=zone.rover_secret, till=teams.client_secrets["shop--till"], ready=teams.ready)

    mocks = run(program)
    assert seen["till"] == ("made for applications/shop--till/clientSecret", True)
    assert (seen["rover"][1], seen["ready"][0]) == (True, True)
    counts = Counter(one.typ for one in mocks.made)
    assert [counts[token] for token in (names.SECRETS, *names.RECONCILED)] == [1, 1, 3, 3, 1]
    assert counts["keycloak:index/realm:Realm"] == 2 and counts["kong:index/consumer:Consumer"] == 2
    for inputs in mocks.inputs(names.REALMS) + mocks.inputs(names.CLIENTS):
        assert inputs["server"]["url"] == "https://idp.internal"
        assert is_rpc_secret(inputs["secrets"]) and '"passed"' in unwrap_rpc_secret(inputs["secrets"])
    for inputs in mocks.inputs(names.ROUTES):
        assert inputs["server"]["url"] == "https://kong.internal"
        assert inputs["server"]["tokenUrl"].startswith("https://idp.internal/realms/rover/")


def test_a_preview_shows_every_resource_while_an_address_is_unknown(sketch):
    def made(url):
        mocks = run(lambda: components(sketch, keycloak=c.KeycloakAccess(url()))[-1].ready, preview=True)
        return sorted((one.typ, one.name) for one in mocks.made)

    assert made(lambda: pulumi.Output.from_input(pulumi.UNKNOWN)) == made(lambda: None) != []


def test_wrong_arguments_are_refused_before_any_resource(sketch):
    def refused(message, **access):
        def program():
            with pytest.raises(Failure, match=message):
                components(sketch, **access)

        assert run(program).made == []

    refused("has no gateway side; it has main", gateways={"side": c.KongAccess("https://kong.internal")})
    del sketch["Zone", "z1"]["identityProviders"][0]["issuerHostname"]
    refused("set issuerHostname", keycloak=c.KeycloakAccess("https://idp.internal"))
