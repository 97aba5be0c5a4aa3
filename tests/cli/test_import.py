"""`zonemesh import`, on an export in the shapes of the Control Plane's resource definitions."""

import json
from datetime import UTC, datetime

import pytest
from typer.testing import CliRunner

from tests.manifests.samples import dump
from zonemesh import estate
from zonemesh import manifests as m
from zonemesh.cli.main import app
from zonemesh.errors import Failure
from zonemesh.review.access import accesses

PATH, TYPE, CLEAR = "/depot/stock/v1.2", "com.acme.stock.v1", "s3cr3t-in-the-cluster"
DEPOT, SHOP, NORTH = "prod--acme--depot", "prod--acme--shop", {"name": "north", "namespace": "prod", "uid": "1"}


def resource(group, kind, name, namespace, /, **spec):
    metadata = {
        "name": name,
        "namespace": namespace,
        "creationTimestamp": f"{datetime.now(UTC):%FT%TZ}",
        "annotations": {"last-applied": CLEAR},
    }
    metadata["labels"] = {m.ENVIRONMENT_LABEL: namespace.partition("--")[0]}
    return {
        "apiVersion": f"{group}.cp.ei.telekom.de/v1",
        "kind": kind,
        "metadata": metadata,
        "spec": spec,
        "status": {},
    }


def export(strategy="Simple"):
    urls = [{"hostname": "api.example.com", "basePath": "/", "hidden": False}]
    zone = {
        "visibility": "Enterprise",
        "identityProvider": {
            "url": "https://idp.example.com/",
            "admin": {"clientId": "admin-cli", "userName": "admin", "password": CLEAR},
        },
        "gateway": {
            "admin": {"url": "https://kong.example.com/admin-api", "clientSecret": CLEAR},
            "presets": [{"name": "Default", "default": True, "urls": urls}],
        },
    }
    horizon = {"admin": {"url": "https://quasar.example.com", "client": {"clientSecret": CLEAR}}}
    horizon |= {"publishEventUrl": "http://a.svc/v1/prod/events", "serverSendEventUrl": "http://b.svc/v1/prod/sse"}
    api = {"basePath": PATH, "upstreams": [{"url": "https://stock.example.com"}], "approval": {"strategy": strategy}}
    exposures = [{"api": api}, {"event": {"eventType": TYPE, "approval": {"strategy": "Auto"}}}]
    trigger = {"selectionFilter": {"attributes": {"password": "${kept}", "zip": "01234"}}}
    subscriptions = [
        {"api": {"basePath": PATH, "security": {"m2m": {"basic": {"username": "u", "password": CLEAR}}}}},
        {"event": {"eventType": TYPE, "delivery": {"type": "ServerSentEvent"}, "trigger": trigger}},
    ]
    return [
        resource("admin", "Environment", "prod", "prod"),
        resource("admin", "Zone", "north", "prod", **zone),
        resource("event", "EventConfig", "prod", "prod--north", zone=NORTH, **horizon),
        resource("organization", "Team", "acme--depot", "prod", email="depot@example.com", teamToken=CLEAR),
        resource("rover", "Rover", "web", DEPOT, zone="north", clientSecret=CLEAR, exposures=exposures),
        resource("rover", "Rover", "web", SHOP, zone="north", clientSecret="$<a:b:c>", subscriptions=subscriptions),
        resource("rover", "EventSpecification", "stock", DEPOT, type=TYPE, version="1.10", specification="an-id"),
        resource("event", "EventType", "stock", DEPOT, type=TYPE, version="1.10"),
        resource("application", "Application", "web", SHOP, team="acme--shop", zone=NORTH, secret=CLEAR),
        resource("event", "EventSubscription", "web--a", SHOP, requestor={"name": "web", "namespace": SHOP}),
        resource("gateway", "Route", "depot-stock", "prod--north"),
        resource("identity", "Client", "rover", "prod--north", clientSecret=CLEAR),
        resource("permission", "PermissionSet", "web", SHOP),
        resource("rover", "Rover", "web", "dev--acme--shop", zone="north"),
    ]


def approval(state, *people, scopes=None, last=None):
    target = {"kind": "ApiSubscription", "name": "web--depot-stock-v1.2", "namespace": SHOP}
    decisions = [{"name": name, "email": f"{name}@example.com", "resultingState": to} for name, to in people]
    requester = {"properties": {"basePath": PATH, "scopes": scopes}}
    made = resource(
        "approval", "Approval", "a", SHOP, state=state, target=target, decisions=decisions, requester=requester
    )
    return made | {"status": {"lastState": last}}


@pytest.fixture
def imported(tmp_path):
    def run(documents, *options, name="prod"):
        (tmp_path / "export.yaml").write_text(dump({"apiVersion": "v1", "kind": "List", "items": documents}))
        arguments = ["import", str(tmp_path / "export.yaml"), str(tmp_path / name), *options]
        return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout

    return run


def states(folder):
    return [(one.state, one.scopes) for one in accesses(estate.read(folder)) if one.resource == PATH]


def test_an_export_becomes_team_folders_without_secrets_or_derived_objects(imported, tmp_path):
    report = json.loads(imported([*export(), approval("Granted", ("ann", "Granted"))], "--json"))
    read = estate.read(tmp_path / "prod")
    assert [one for one in read.topology.statuses if not one.ready] == list(read.warnings) == []
    assert {one.client_id for one in read.manifests.of(m.Application)} == {"acme--depot--web", "acme--shop--web"}
    assert read.topology.zones["north"].api.links.gateway_issuer == "https://idp.example.com/auth/realms/prod"
    assert CLEAR not in str(report) + "".join(file.read_text() for file in (tmp_path / "prod").rglob("*.yaml"))
    written = {secret.written for one in read.manifests.all for _, secret in one.secrets()}
    assert (set(report["references"]), len(report["references"])) == (written - {""}, 2)
    (subscription,) = read.manifests.of(m.EventSubscription)
    assert subscription.spec.trigger.selection_filter.attributes == {"password": "${kept}", "zip": "01234"}
    whole = {one["kind"] for one in report["dropped"] if not one["field"]}
    assert whole == {"EventType", "Application", "EventSubscription", "Route", "Client", "PermissionSet", "Rover"}
    fields = {one["field"] for one in report["dropped"]}
    assert fields == {"", "gateway.admin.clientSecret", "clientSecret", "teamToken", "specification"}


@pytest.mark.parametrize(
    ("strategy", "theirs", "state"),
    [
        ("Simple", approval("Granted"), "granted"),
        ("Simple", approval("Expired", last="Granted"), "granted"),
        ("Simple", approval("Expired", last="Suspended"), "suspended"),
        ("Simple", approval("Pending"), "pending"),
        ("Simple", approval("Rejected", ("ann", "Rejected")), "rejected"),
        ("Simple", approval("Semigranted", ("ann", "Semigranted")), "pending"),
        ("FourEyes", approval("Granted", ("ann", "Semigranted"), ("bob", "Granted")), "granted"),
        ("FourEyes", approval("Granted", ("ann", "Granted")), "granted"),
        ("FourEyes", approval("Semigranted", ("ann", "Semigranted")), "semigranted"),
        ("Auto", approval("Granted"), "granted"),
        ("Auto", approval("Suspended", ("ann", "Suspended")), "suspended"),
        ("Auto", approval("Rejected"), "rejected"),
    ],
)
def test_access_is_what_it_was(imported, tmp_path, strategy, theirs, state):
    imported([*export(strategy), theirs])
    assert states(tmp_path / "prod") == [(state, ())]


def test_scopes_that_were_not_approved_still_wait(imported, tmp_path):
    documents = export()
    documents[5]["spec"]["subscriptions"][0]["api"]["security"] = {"m2m": {"scopes": ["read", "write"]}}
    imported([*documents, approval("Granted", scopes=["read"])])
    assert states(tmp_path / "prod") == [("granted", ("read",)), ("pending", ("read", "write"))]


def test_an_application_without_a_rover_keeps_its_long_form(imported, tmp_path):
    own = {"name": "till", "namespace": SHOP}
    application = resource("application", "Application", "till", SHOP, team="acme--shop", zone=NORTH, secret=CLEAR)
    wish = resource("api", "ApiSubscription", "a", SHOP, apiBasePath=PATH, zone=NORTH, requestor={"application": own})
    imported([*export("Auto"), application, wish])
    assert states(tmp_path / "prod") == [("granted", ())] * 2
    assert "kind: ApiSubscription" in (tmp_path / "prod/teams/acme--shop/till.yaml").read_text()


def test_what_a_rover_keeps_without_effect_is_listed(imported):
    agent = resource("rover", "Rover", "agent", SHOP, zone="north", exposures=[{"agentic": {"basePath": "/a"}}])
    assert "does not deploy agentic exposures" in imported([*export(), agent])


def test_nothing_is_overwritten_or_written_outside_the_folder(imported, tmp_path):
    assert "names no team" in imported([*export(), resource("rover", "Rover", "a", "prod--../../a", zone="north")])
    assert {one.name for one in tmp_path.iterdir()} == {"export.yaml", "prod"}
    (tmp_path / "prod/environment.yaml").unlink()
    with pytest.raises(Failure, match="nothing was written"):
        imported(export())
    assert not (tmp_path / "prod/environment.yaml").exists()


def test_the_folder_chooses_among_several_environments(imported):
    with pytest.raises(Failure, match="environments dev, prod; name DIR after one"):
        imported(export(), name="other")
