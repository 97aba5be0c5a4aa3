"""A Rover gives what the long form gives, and its problems point at what its author wrote."""

import json
import shutil
from pathlib import Path

import pytest
import yaml
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from hypothesis import given, settings
from hypothesis import strategies as st

from tests import estates as e
from tests.manifests.samples import dump, errors, parse
from zonemesh import estate
from zonemesh import manifests as m
from zonemesh.errors import Invalid
from zonemesh.review.changes import between, inventory

CASE = Path(__file__).parent / "two-environments"
FILE = "teams/shop/till.yaml"
WRITTEN, EXPORTED = "tcp.ei.telekom.de/v1", "rover.cp.ei.telekom.de/v1"


def rover(name="till", version=WRITTEN, **spec):
    return {"apiVersion": version, "kind": "Rover", "metadata": {"name": name}, "spec": {"zone": "north"} | spec}


def expanded(kind, *documents, files=frozendict()):
    (one,) = parse("", {FILE: dump(*documents), **files}).of(kind)
    return one.spec.model_dump(mode="json", by_alias=True, exclude_unset=True, exclude_none=True)


def built(**teams):
    files = {f"teams/{team}/all.yaml": held for team, held in teams.items()}
    zones = [e.manifest("Environment", "dev"), e.zone("north"), e.event_config("north")]
    return estate.derive(e.load({"environment.yaml": zones} | files))


def ready(read):
    return {s.application.client_id: s.ready for s in read.topology.statuses if s.origin.kind == "ApiSubscription"}


def differences(one, other):
    return [(change.op, change.key) for change in between(inventory(one), inventory(other))]


@pytest.mark.parametrize("environment", ["dev", "prod"])
def test_two_environments_in_130_lines_give_the_same_entities_under_their_old_approvals(tmp_path, environment):
    assert sum(len(file.read_text().splitlines()) for file in (CASE / "short").rglob("*.yaml")) <= 130
    shutil.copytree(CASE / "short", tmp_path, dirs_exist_ok=True)
    approvals = f"{environment}/teams/orders/approvals"
    shutil.copytree(CASE / "long" / approvals, tmp_path / approvals)
    long, short = estate.read(CASE / "long" / environment), estate.read(tmp_path / environment)
    assert all(status.ready for status in short.topology.statuses)
    assert (differences(long, short), len(inventory(short)) > 50) == ([], True)


@pytest.mark.parametrize("seed", range(8))
def test_a_generated_estate_gives_the_same_entities_in_both_forms(seed):
    files = e.documents("random", seed)
    for application, *others in (held for held in files.values() if held[0]["kind"] == "Application"):
        spec, kinds = application["spec"], {one["kind"] for one in others}
        spec["needsClient"] = spec["needsConsumer"] = "secret" in spec or bool(kinds - {"ApiExposure"})
        spec["failover"] = {"enabled": any(o["kind"] == "ApiSubscription" and "traffic" in o["spec"] for o in others)}
    assert differences(estate.derive(e.load(files)), estate.derive(e.load(e.short(files)))) == []


API = {"basePath": "/shop/till/v1", "upstream": "https://till.example.com"}
LONG_API = {"apiBasePath": "/shop/till/v1", "zone": {"name": "north"}, "upstreams": [{"url": API["upstream"]}]}
BASIC = {"username": "u", "password": "$<env:P>"}
IDP = {"tokenEndpoint": "https://idp.example.com/token"}


@pytest.mark.parametrize(
    ("written", "long"),
    [
        ({"type": "api"}, {}),
        (
            {"approval": "FOUREYES", "visibility": "ZONE", "trustedTeams": [{"team": "a--b"}]},
            {"approval": {"strategy": "FourEyes", "trustedTeams": ["a--b"]}, "visibility": "Zone"},
        ),
        (
            {"upstream": None, "loadBalancing": {"servers": [{"upstream": "https://a.example", "weight": 3}] * 2}},
            {"upstreams": [{"url": "https://a.example", "weight": 3}] * 2},
        ),
        ({"removeHeaders": ["X-A"]}, {"transformation": {"request": {"headers": {"remove": ["X-A"]}}}}),
        ({"circuitBreaker": {"enabled": True}}, {"traffic": {"circuitBreaker": {"enabled": True}}}),
        ({"security": {"type": "basicAuth", **BASIC}}, {"security": {"m2m": {"basic": BASIC}}}),
        ({"security": {"basicAuth": BASIC}}, {"security": {"m2m": {"basic": BASIC}}}),
        (
            {"security": {"oauth2": IDP | BASIC | {"tokenRequest": "BODY"}}},
            {
                "security": {
                    "m2m": {
                        "externalIDP": IDP
                        | {"basic": BASIC, "grantType": "password", "tokenRequest": "client_secret_post"}
                    }
                }
            },
        ),
        (
            {"rateLimit": {"provider": {"hour": 9, "faultTolerant": False}, "consumers": [{"id": "a", "minute": 2}]}},
            {
                "traffic": {
                    "rateLimit": {
                        "provider": {"limits": {"hour": 9}, "options": {"faultTolerant": False}},
                        "subscriberRateLimit": {"overrides": [{"subscriber": "a", "limits": {"minute": 2}}]},
                    }
                }
            },
        ),
    ],
)
def test_an_api_exposure_as_written(written, long):
    assert expanded(m.ApiExposure, rover(exposures=[API | written])) == LONG_API | long


def test_an_event_subscription_as_written():
    trigger = {"responseFilter": ["a"], "responseFilterMode": "exclude", "selectionFilter": {"b": "c"}}
    entry = {"eventType": "a.v1", "deliveryType": "server_sent_event", "payloadType": "data-ref", "trigger": trigger}
    spec = expanded(m.EventSubscription, rover(subscriptions=[entry]))
    assert spec["delivery"] == {"type": "ServerSentEvent", "payload": "DataRef"}
    assert spec["trigger"] == {
        "responseFilter": {"paths": ["a"], "mode": "Exclude"},
        "selectionFilter": {"attributes": {"b": "c"}},
    }


def test_an_exported_rover_names_its_team_by_its_namespace():
    api = {"basePath": "/a/v1", "upstreams": [{"url": "https://a.example"}]}
    api["approval"] = {"strategy": "Simple", "trustedTeams": [{"group": "g", "team": "t"}]}
    api["traffic"] = {"rateLimit": {"consumers": {"overrides": [{"consumer": "c", "limits": {"second": 1}}]}}}
    document = rover(version=EXPORTED, exposures=[{"api": api}]) | {"status": {"a": "${b}"}}
    document["metadata"] |= {"namespace": "dev--eni--hyperion", "uid": "1", "annotations": {"a": "${b}"}}
    manifests = parse(dump(document))
    (exposure,) = manifests.of(m.ApiExposure)
    assert manifests.of(m.Application)[0].client_id == "eni--hyperion--till"
    assert (exposure.name, exposure.spec.approval.trusted_teams) == ("till--a-v1", ("g--t",))
    assert exposure.spec.traffic.rate_limit.subscriber_rate_limit.overrides[0].subscriber == "c"


@pytest.mark.parametrize(
    ("spec", "client", "failover"),
    [
        ({}, False, False),
        ({"exposures": [API]}, False, False),
        ({"clientSecret": "rotate"}, True, False),
        ({"exposures": [{"eventType": "a.v1"}]}, True, False),
        ({"subscriptions": [{"basePath": "/a"}], "failoverEnabled": True}, True, True),
        ({"subscriptions": [{"basePath": "/a", "failover": {"enabled": True}}]}, True, True),
    ],
)
def test_the_application_follows_from_what_the_rover_does(spec, client, failover):
    manifests = parse("", {FILE: dump(rover(**spec))})
    made = manifests.of(m.Application)[0].spec
    assert (made.team, made.needs_client, made.needs_consumer, made.failover.enabled) == (
        "shop",
        client,
        client,
        failover,
    )
    assert {one.spec.traffic.failover.enabled for one in manifests.of(m.ApiSubscription)} <= {failover}


@pytest.mark.parametrize(
    ("entry", "path", "words"),
    [
        (API | {"upstream": "ftp://a"}, "upstream", "http or https"),
        (API | {"upstreem": "https://a"}, "upstreem", "did you mean 'upstream'"),
        (API | {"approval": "NEVER"}, "approval", "not allowed"),
        (API | {"type": "soap"}, "type", "no such type"),
        (API | {"deprecated": "soon"}, "deprecated", "must be a date"),
        (API | {"failover": ["south"]}, "failover", "must be a mapping"),
        (API | {"failover": {"zones": ["south", "north"]}}, "failover.zones[1]", "its own zone"),
        (
            API | {"rateLimit": {"consumers": [{"id": "a", "hour": 1}, {"id": "b", "hour": -1}]}},
            "rateLimit.consumers[1].hour",
            "0 or more",
        ),
        (API | {"rateLimit": {"provider": {"second": 0, "hour": 0}}}, "rateLimit.provider", "limits nothing"),
        (API | {"security": {"oauth2": {"scopes": ["a", "b c"]}}}, "security.oauth2.scopes[1]", "OAuth2 scope"),
        (
            API | {"loadBalancing": {"servers": [{"upstream": "https://b"}]}},
            "loadBalancing.servers[0].upstream",
            "keep only one",
        ),
    ],
)
def test_a_fault_is_reported_where_it_was_written(entry, path, words):
    text = dump(rover(exposures=[{"eventType": "a.v1"}, entry]))
    (problem,) = errors("", {FILE: text})
    assert (problem.file, problem.path, words in problem.message) == (FILE, f"spec.exposures[1].{path}", True)
    line = text.splitlines()[problem.line - 1]
    assert line.strip(" -") in ("north", "b c") if path.endswith("]") else f"{path.rpartition('.')[2]}:" in line


def test_a_missing_field_is_named_as_it_must_be_written():
    found = errors("", {FILE: dump(rover(exposures=[{"type": "api"}], subscriptions=[{"eventType": "a.v1"}]))})
    assert [p.path for p in found] == [
        f"spec.{p}" for p in ("exposures[0].basePath", "exposures[0].upstream", "subscriptions[0].callback")
    ]


def test_later_stages_point_at_the_rover_too_and_name_a_wrong_zone_once():
    with pytest.raises(Invalid) as caught:
        built(shop=[rover(zone="nroth", subscriptions=[{"basePath": "/a"}, {"basePath": "/b"}])])
    assert [(one.line, one.path) for one in caught.value.problems] == [(6, "spec.zone")]


def test_a_bad_name_is_reported_once_and_where_it_is_written():
    (problem,) = errors("", {FILE: dump(rover("Café", subscriptions=[{"basePath": "/a"}, {"basePath": "/b"}]))})
    assert (problem.line, problem.path) == (4, "metadata.name")


def test_what_is_not_deployed_is_named():
    documents = [
        rover(exposures=[{"type": "ai", "basePath": "/mcp"}], authorization=[{"role": "a"}]),
        rover("other", EXPORTED, subscriptions=[{"agentic": {"basePath": "/mcp"}}]),
    ]
    warnings = parse("", {FILE: dump(*documents)}).warnings
    assert [one.path for one in warnings] == [
        "spec.exposures[0].type",
        "spec.authorization",
        "spec.subscriptions[0].agentic",
    ]
    assert "does not deploy agentic exposures" in warnings[0].message


def test_an_ip_restriction_needs_a_caller():
    limit = {"ipRestrictions": {"allow": ["192.0.2.0/24"]}}
    assert expanded(m.Application, rover(subscriptions=[{"basePath": "/a"}], **limit))["security"] == limit
    assert [one.path for one in parse("", {FILE: dump(rover(**limit))}).warnings] == ["spec.ipRestrictions"]


def test_a_rover_outside_a_team_folder_is_refused():
    assert "teams/<team>/" in errors(dump(rover()))[0].message


KEYS = ["type", "basePath", "eventType", "api", "event", "security", "oauth2", "tokenEndpoint", "failover", "zones"]
KEYS += [
    "enabled",
    "scopes",
    "trigger",
    "name",
    "traffic",
    "trustedTeams",
    "team",
    "rateLimit",
    "consumers",
    "upstream",
]
ANYTHING = st.recursive(
    st.sampled_from([None, "", "api", "/a", "a.v1", True, "${A}"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=4),
    max_leaves=8,
)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.sampled_from([WRITTEN, EXPORTED]), st.sampled_from(["exposures", "subscriptions"]), ANYTHING)
def test_any_entry_loads_or_gets_a_problem_with_its_line(version, section, entry):
    try:
        assert parse("", {FILE: dump(rover(version=version, **{section: [entry]}))}).of(m.Application)
    except Invalid as invalid:
        assert all(one.file == FILE and one.line for one in invalid.problems)


@pytest.mark.parametrize(
    "schema", ['{"maxLength": 3}', {"maxLength": 3}, "a.json", {"$ref": "file://a.json"}, '{"$ref": "file://a.json"}']
)
def test_an_event_specification_holds_or_names_its_schema(schema):
    spec = {"type": "a.v1", "version": "1.0", "category": "OTHER", "specification": schema}
    document = rover() | {"kind": "EventSpecification", "spec": spec}
    manifests = parse("", {FILE: dump(document), "teams/shop/a.json": '{"maxLength": 3}'})
    assert json.loads(manifests.file(manifests.of(m.EventType)[0].spec.specification)) == {"maxLength": 3}


def team(name, email):
    return {
        "apiVersion": "organization.cp.ei.telekom.de/v1",
        "kind": "Team",
        "metadata": {"name": name},
        "spec": {"email": email},
    }


def test_a_team_supplies_its_own_address_only():
    assert expanded(m.Application, rover(), team("shop", "shop@example.com"))["teamEmail"] == "shop@example.com"
    assert "the folder names the team" in errors("", {FILE: dump(team("depot", "shop@example.com"))})[0].message


def test_two_teams_use_one_name_and_neither_gets_the_others_approval():
    wanted = {"apiBasePath": API["basePath"], "zone": {"name": "north"}, "requestor": {"application": {"name": "web"}}}
    subscription = e.manifest("ApiSubscription", "web--shop-till-v1", **wanted)
    approval = e.approval(subscription, e.decision(subscription) | {"clientId": "depot--web"})
    web = rover("web", subscriptions=[{"basePath": API["basePath"]}])
    long = [e.manifest("Application", "web", zone={"name": "north"}), subscription]
    read = built(shop=[rover("web", exposures=[API]), approval], depot=long, billing=[web])
    assert ready(read) == {"depot--web": True, "billing--web": False}


def openapi(scopes=("read",), **info):
    flows = {"clientCredentials": {"scopes": dict.fromkeys(scopes, "")}}
    return {
        "openapi": "3.0.3",
        "info": {"title": "Till ${x}", "version": "1.10"} | info,
        "servers": [{"url": "https://{host}/shop/{name}/v1/", "variables": {"name": {"default": "till"}}}],
        "components": {"securitySchemes": {"a": {"type": "oauth2", "flows": flows}}},
    }


def swagger(**more):
    definitions = {"a": {"type": "oauth2", "scopes": {"read": ""}}}
    info = {"title": "Till ${x}", "version": "1.10"}
    return {"swagger": "2.0", "info": info, "basePath": API["basePath"], "securityDefinitions": definitions} | more


@pytest.mark.parametrize("document", [openapi(), swagger()])
@pytest.mark.parametrize(("suffix", "write"), [("yaml", yaml.safe_dump), ("json", json.dumps)])
def test_an_openapi_document_describes_its_base_path(document, suffix, write):
    spec = expanded(m.ApiExposure, rover(exposures=[API]), files={f"teams/shop/api.{suffix}": write(document)})
    assert spec["described"] == {"title": "Till ${x}", "version": "1.10", "scopes": ["read"]}


def caller(*scopes):
    return [rover(subscriptions=[{"basePath": API["basePath"], "security": {"scopes": list(scopes)}}])]


def test_an_unknown_scope_blocks_its_subscriber_and_is_an_error_for_the_provider():
    read = built(shop=[rover(exposures=[API | {"approval": "AUTO"}]), openapi()], a=caller("read"), b=caller("raed"))
    assert ready(read) == {"a--till": True, "b--till": False}
    assert [(one.file, one.path) for one in read.warnings] == [
        ("teams/b/all.yaml", "spec.subscriptions[0].security.scopes[0]")
    ]
    with pytest.raises(Invalid, match="has no scope 'write'"):
        built(shop=[rover(exposures=[API | {"security": {"scopes": ["write"]}}]), openapi()])


def test_another_teams_document_has_no_effect():
    read = built(shop=[rover(exposures=[API | {"approval": "AUTO"}])], a=caller("write"), b=[openapi()])
    assert (ready(read), [one.path for one in read.warnings]) == ({"a--till": True}, ["servers[0].url"])


@pytest.mark.parametrize(
    ("entry", "documents", "words"),
    [
        ({"deprecated": "2031-03-01"}, [], "is deprecated, and may end on 2031-03-01"),
        ({}, [openapi(**{"x-deprecated": "2031-03-01"})], "is deprecated, and may end on 2031-03-01"),
        ({}, [swagger(paths={"/a": {"get": {"deprecated": True}}})], "is deprecated;"),
    ],
)
def test_a_deprecation_warns_each_subscriber_and_stops_nothing(entry, documents, words):
    read = built(shop=[rover(exposures=[API | entry | {"approval": "AUTO"}]), *documents], a=caller("read"))
    (warning,) = read.warnings
    assert (ready(read), warning.file, words in warning.message) == ({"a--till": True}, "teams/a/all.yaml", True)


def public(key):
    return key.public_key().public_bytes(pem.Encoding.PEM, pem.PublicFormat.SubjectPublicKeyInfo).decode()


KEY = ec.generate_private_key(ec.SECP256R1())


def test_a_public_key_is_read_from_its_file_and_reaches_the_client():
    files = {FILE: dump(rover(publicKey="till.pem")), "teams/shop/till.pem": public(KEY).replace("\n", "\r\n")}
    clients = estate.derive(parse(dump(e.zone("north")), files)).topology.clients
    assert {one.client_id: one.public_key for one in clients} == {"rover": None, "shop--till": public(KEY)}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (KEY.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption()).decode(), "a private key"),
        (public(rsa.generate_private_key(65537, 1024)), "at least 2048 bits"),
        (public(KEY) * 2, "several"),
        ("-----BEGIN PUBLIC KEY-----\nAAAAAAAAAA\n-----END PUBLIC KEY-----\n", "no PEM public key"),
    ],
    ids=["private", "weak", "two", "broken"],
)
@pytest.mark.parametrize("inline", [True, False])
def test_a_bad_public_key_is_refused_and_never_quoted(text, words, inline):
    (problem,) = errors("", {FILE: dump(rover(publicKey=text if inline else "a.pem")), "teams/shop/a.pem": text})
    assert (problem.path, words in problem.message) == ("spec.publicKey", True)
    assert text.splitlines()[1] not in problem.message
