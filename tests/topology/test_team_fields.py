"""Every field that a team may write, given a value that reaches for what is another's."""

import json
from functools import reduce
from itertools import product
from operator import getitem
from typing import get_args

import pytest

from tests import estates as e
from tests.topology.scene import API, TYPE, Built, dataplanes
from zonemesh import manifests as m
from zonemesh.desired.order import secrets_in
from zonemesh.desired.plans import Mesh
from zonemesh.errors import Invalid

PASSWORD, BACKEND = "zones/dp1/admin/identityProvider/password", "https://logistics.example.com/rest"
GRASPING = ["$<env:ESTATE_KEYCLOAK>", [None, PASSWORD], f"{BACKEND}/admin", f"{API}/below"]
OWN = "$<config:teams/shop/key>"


def everything():
    """Valid documents of team shop."""
    limits, basic = {"limits": {"second": 1, "minute": 2, "hour": 3}}, {"username": "u", "password": OWN}
    clients = [{"clientId": "c", proof: OWN, "refreshToken": OWN} for proof in ("clientSecret", "clientKey")]
    idp = {
        "tokenEndpoint": "https://login.example.com/t",
        "tokenRequest": "client_secret_post",
        "grantType": "password",
    }
    trigger = {
        "responseFilter": {"mode": "Include", "paths": ["a"]},
        "selectionFilter": {"attributes": {"a": "b"}, "expression": {"in": {"field": "a", "value": ["x", "y"]}}},
    }
    offer = {"visibility": "World", "approval": {"strategy": "Auto", "trustedTeams": ["shop"]}, "deprecated": "true"}
    till = e.application("till", "shop", "dp3", secret=OWN, needsClient=True, needsConsumer=True)
    till["spec"] |= {
        "failover": {"enabled": False},
        "security": {"ipRestrictions": {"allow": ["192.0.2.0/24"], "deny": ["192.0.2.1"]}},
        "externalIds": [{"scheme": "a", "id": "b"}],
    }
    traffic = {
        "failover": {"zones": [{"name": "dp1"}]},
        "circuitBreaker": {"enabled": True},
        "rateLimit": {
            "provider": limits | {"options": {"faultTolerant": True, "hideClientHeaders": True}},
            "subscriberRateLimit": {"default": limits, "overrides": [limits | {"subscriber": "shop--till"}]},
        },
    }
    api = offer | {
        "traffic": traffic,
        "upstreams": [{"url": "https://till.example.com", "weight": 2}],
        "transformation": {"request": {"headers": {"add": ["a:b"], "remove": ["c"]}}},
        "described": {"title": "a", "version": "1", "scopes": ["read"]},
    }
    logins = [
        {"scopes": ["read"], "claims": {"aud": {"value": "till"}}},
        {"claims": {"aud": {"valueFrom": "BasePath"}}},
        {"basic": basic},
        {"externalIDP": idp | {"basic": basic}},
        *({"externalIDP": idp | {"client": client}} for client in clients),
    ]
    uses = [{"scopes": ["read"]}, {"basic": basic}, *({"client": client} for client in clients)]
    delivery = {
        "type": "Callback",
        "callback": "https://till.example.com/in",
        "payload": "Data",
        "eventRetentionTime": "1d",
        "redeliveriesPerSecond": 1,
        "retryableStatusCodes": [500],
        "circuitBreakerOptOut": True,
        "enforceGetHttpRequestMethodForHealthCheck": True,
    }
    sold = e.event_type("sold.v1")
    sold["spec"] |= {"category": "a", "description": "b"}
    scopes = [{"name": "a", "trigger": trigger}]
    return [
        till,
        *(
            e.api_exposure(till, f"/shop/{n}", security={"m2m": m2m}, **({} if n else api))
            for n, m2m in enumerate(logins)
        ),
        *(e.api_subscription(till, f"/shop/{n}", security={"m2m": m2m}) for n, m2m in zip("0345", uses, strict=True)),
        e.api_subscription(till, API, traffic={"failover": {"enabled": False}}),
        e.api_subscription(till, "/far", organization="far"),
        sold,
        e.event_exposure(till, "sold.v1", scopes=scopes, additionalPublisherIds=["a"], **offer),
        e.event_subscription(till, "sold.v1", scopes=["a"]),
        e.event_subscription(till, TYPE, delivery=delivery, trigger=trigger),
    ]


def places(node, location=()):
    for step, value in node.items() if isinstance(node, dict) else enumerate(node):
        if not isinstance(value, dict):
            yield *location, step
        if isinstance(value, dict | list):
            yield from places(value, (*location, step))


def fields(annotation, path=()):
    if isinstance(annotation, type) and issubclass(annotation, m.Model):
        for field in annotation.model_fields.values() if not issubclass(annotation, m.ObjectRef) else ():
            if not field.exclude:
                yield *path, field.alias
                yield from fields(field.annotation, (*path, field.alias))
    for argument in get_args(annotation):
        yield from fields(argument, path)


def written(document):
    keys = ([step for step in place if isinstance(step, str)] for place in places(document["spec"]))
    return {(document["kind"], *some[: end + 1]) for some in keys for end in range(len(some))}


def test_the_documents_have_every_field():
    kinds = {one["kind"] for one in everything()}
    declared = {one for kind in kinds for one in fields(m.KINDS[kind].model_fields["spec"].annotation, (kind,))}
    files = {("Application", "publicKey"), ("EventType", "specification")}
    assert declared - {key for one in everything() for key in written(one)} == files


def exposed(built):
    """The secrets that servers are sent and that the team reads, and who leads to the other team's backend and path."""
    mesh = Mesh(built.estate)
    sent = {(one.type, path) for one in mesh.orders(mesh.zones) for path in secrets_in(one.items) if "shop" not in path}
    read = {one.written for one in mesh.secrets(mesh.zones).secrets if one.reference and "shop" in one.path} - {OWN}
    upstreams = ((one.origin.team, up.hostname) for one in built.topology.routes for up in one.spec.backend.upstreams)
    callers = {team for team, host in upstreams if host in BACKEND}
    callbacks = [one for one in built.registered().values() if BACKEND in one.get("callback", "")]
    below = {one.origin.team for one in built.topology.routes if one.spec.paths[0].startswith(API)}
    return sent, read, callers, callbacks, below


@pytest.mark.parametrize("index", range(len(everything())), ids=lambda index: everything()[index]["kind"])
def test_no_field_reads_a_secret_or_reaches_a_backend_or_path_of_others(index):
    scene = dataplanes()
    scene.of(scene.provider, e.api_exposure, API, visibility="World", upstreams=[{"url": BACKEND}])
    document = [scene.add(one, "shop") for one in everything()][index]
    name, files, parsed = scene.file_of(document), e.as_bytes(scene.files), m.Parsed()
    before = exposed(Built(m.parse(files, parsed)))
    for (*steps, last), value in product(places(document["spec"]), GRASPING):
        edited = json.loads(json.dumps(document))
        reduce(getitem, steps, edited["spec"])[last] = value
        try:
            built = Built(m.parse(files | e.as_bytes({name: [edited]}), parsed))
        except Invalid as invalid:
            assert {one.file.split("/")[1] for one in invalid.problems if one.severity == "error"} == {"shop"}
        else:
            assert exposed(built) == before, (steps, last, value)
