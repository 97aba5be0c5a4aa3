"""`zonemesh access`, and what `status` says of a deprecation."""

import csv
import json

import pytest
from typer.testing import CliRunner

from tests import estates as e
from zonemesh import estate
from zonemesh.cli.main import app
from zonemesh.errors import Failure
from zonemesh.review.access import accesses

PATH, TYPE = "/depot/stock/v1", "com.acme.stock.v1"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    ledger, till, web = (
        e.application(*one) for one in (("ledger", "depot", "b"), ("till", "shop", "c"), ("web", "ads", "a"))
    )
    asked, waiting = (e.api_subscription(one, PATH, security={"m2m": {"scopes": ["=1+1"]}}) for one in (till, web))
    standby = {"failover": {"zones": [{"name": "a"}]}}
    files = {
        "environment.yaml": [e.manifest("Environment", "dev"), *map(e.zone, "abc")],
        "events.yaml": [e.event_config("a"), e.event_config("b", "a"), e.event_config("c", "a")],
        "teams/depot/all.yaml": [
            *(ledger, e.event_type(TYPE), e.event_exposure(ledger, TYPE, deprecated="2031-03-01")),
            e.api_exposure(ledger, PATH, approval={"strategy": "FourEyes"}, traffic=standby),
            e.approval(asked, e.decision(asked, person="ann"), e.decision(asked, person="bob")),
        ],
        "teams/shop/all.yaml": [till, asked, e.event_subscription(till, TYPE)],
        "teams/ads/all.yaml": [web, waiting, e.api_subscription(web, "/nobody")],
    }
    folder = str(e.save(tmp_path_factory.mktemp("dev"), files))
    return lambda command, *options: CliRunner().invoke(app, [command, folder, *options], catch_exceptions=False).stdout


def test_each_row_has_its_state_zones_and_approvers(run):
    rows = json.loads(run("access", "--json"))
    keys = "client", "team", "resource", "state", "zones", "failover", "approvers"
    assert [tuple(row[key] for key in keys) for row in rows] == [
        ("ads--web", "ads", PATH, "pending", [], [], []),
        ("shop--till", "shop", PATH, "granted", ["c", "b"], ["a"], ["ann@example.com", "bob@example.com"]),
        ("ads--web", "ads", "/nobody", "blocked", [], [], []),
        ("shop--till", "shop", TYPE, "granted", ["b", "a", "c"], [], []),
    ]
    assert "c > b or a  approved by ann@example.com and bob@example.com" in run("access")


@pytest.mark.parametrize(
    ("options", "count"),
    [
        (["--api", PATH], 2),
        (["--event", TYPE], 1),
        (["--team", "depot"], 0),
        (["--application", "web", "--api", PATH], 1),
    ],
)
def test_filters(run, options, count):
    assert len(json.loads(run("access", "--json", *options))) == count


@pytest.mark.parametrize("option", ["--api", "--event", "--team", "--application"])
def test_a_misspelt_filter_does_not_read_as_no_access(run, option):
    with pytest.raises(Failure, match="there is no"):
        run("access", option, "x")


def test_in_csv_text_stays_text(run):
    rows = csv.DictReader(run("access", "--csv", "--api", PATH).splitlines())
    assert [row["scopes"] for row in rows] == ["'=1+1"] * 2


def test_status_tells_a_subscriber_of_a_deprecation(run):
    assert f"{TYPE} is deprecated, and may end on 2031-03-01" in run("status", "--team", "shop", "--offline")


def test_the_consumers_of_declared_routes_are_listed():
    files = e.documents("gateway")
    grants = (one["spec"] for held in files.values() for one in held if one["kind"] == "ConsumeRoute")
    files["routes/api0.yaml"][0]["spec"]["security"]["disableAccessControl"] = True
    wanted = {(one["route"]["name"], one["consumerName"]) for one in grants if one["route"]["name"] != "api0"}
    assert {(one.resource, one.client) for one in accesses(estate.derive(e.load(files)))} == wanted | {("api0", "*")}


@pytest.mark.parametrize("seed", range(10))
def test_what_is_granted_is_what_the_servers_are_given(seed):
    read = estate.derive(e.load(e.documents("random", seed)))
    granted = [one for one in accesses(read) if one.state == "granted"]
    registered = (one.payload["spec"]["subscription"] for one in read.topology.subscriptions)
    admitted = {(route.name, one.spec.consumer_name) for route in read.topology.routes for one in route.direct}
    assert {(one.resource, one.client) for one in granted if one.kind == "EventSubscription"} == {
        (one["type"], one["subscriberId"]) for one in registered
    }
    assert {(o.resource[1:].replace("/", "-"), o.client) for o in granted if o.kind == "ApiSubscription"} == admitted
