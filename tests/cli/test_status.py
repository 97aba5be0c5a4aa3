import json

import pytest
from typer.testing import CliRunner

from tests import estates as e
from tests.topology.scene import API, TYPE, dataplanes, gateway, normal, subscribe
from zonemesh.cli.main import app
from zonemesh.errors import Failure

G2, G3 = gateway("dp2"), gateway("dp3")
STREAM, STOCK = "notifier--com-acme-parcel-shipped-v2", "till--depot-stock-v3"


@pytest.fixture
def scene():
    scene = dataplanes()
    subscribe(scene, "dp3", team="logistics--tracking", stream=True)
    scene.exposed = scene.of(scene.provider, e.api_exposure, API, approval={})
    scene.of(scene.application("till", "shop", "dp3"), e.api_subscription, API)
    return scene


@pytest.fixture
def status(scene, tmp_path):
    def run(*options):
        return CliRunner().invoke(app, ["status", str(e.save(tmp_path, scene.files)), *options], catch_exceptions=False)

    return run


def objects(result):
    return {(one["kind"], one["name"]): one for one in json.loads(result.stdout)["objects"]}


def test_a_team_finds_the_urls_of_its_own_zone(status, scene):
    scene.exposed["spec"]["approval"]["trustedTeams"] = ["shop"]
    urls = {key: one["urls"] for key, one in objects(status("--offline", "--json")).items()}
    assert urls["Application", "till"] == {"token": f"{normal('dp3')}/protocol/openid-connect/token"}
    assert urls["ApiSubscription", STOCK] == {"api": G3 + API}
    assert urls["EventExposure", "dispatch--com-acme-parcel-shipped-v2"] == {"publish": f"{G2}/horizon/events/v1"}
    assert urls["EventSubscription", STREAM] == {
        "sse": f"{G3}/horizon/sse/v1/{TYPE}/116198c7f28b74e279a49176665cbb55c292959b",
        "voyager": f"{G3}/horizon/voyager/v1",
    }


def test_the_voyager_url_leads_to_the_events_backend_not_to_the_readers(status, scene):
    scene.config("dp3")
    urls = objects(status("--offline", "--json"))["EventSubscription", STREAM]["urls"]
    assert urls["voyager"] == f"{G3}/horizon-dp1/voyager/v1"


def test_a_blocked_object_says_why_and_what_would_unblock_it(status, tmp_path):
    result = status("--offline", "--blocked")
    assert [" ".join(line.split()) for line in result.stdout.splitlines()] == [
        "KIND NAME ZONE TEAM READY",
        f"ApiSubscription {STOCK} dp3 shop False (ApprovalPending)",
        "why it waits for team logistics",
        f"remedy ask that team to run zonemesh approve {tmp_path} {STOCK}",
        "",
        "0 ready, 1 blocked",
    ]
    assert result.exit_code == 0


@pytest.mark.parametrize(
    ("options", "names"),
    [
        (["--zone", "dp1"], {"dp1"}),
        (["--team", "shop"], {"till", STOCK}),
        (["--application", "notifier"], {"notifier", STREAM}),
        (["--application", "shop--till", "--zone", "dp3"], {"till", STOCK}),
        (["--team", "shop", "--zone", "dp2"], set()),
    ],
)
def test_filters_narrow_the_list(status, options, names):
    assert {name for _, name in objects(status("--offline", "--json", *options))} == names


@pytest.mark.parametrize("option", ["--zone", "--team", "--application"])
def test_a_misspelt_filter_is_an_error(status, option):
    with pytest.raises(Failure, match=f"there is no {option[2:]} 'nope'"):
        status(option, "nope")


def test_it_shows_what_the_stacks_hold(status, monkeypatch):
    def only_zones(folder, estate):
        return {id(one): "yes" if one.kind == "Zone" else "no" for one in estate.manifests.all}

    monkeypatch.setattr("zonemesh.cli.commands.status.deployed", only_zones)
    rows = [line.split() for line in status("--zone", "dp1").stdout.splitlines() if line[:1].isalpha()]
    assert [(row[0], row[-1]) for row in rows] == [("KIND", "DEPLOYED"), ("Zone", "yes"), ("EventConfig", "no")]


def test_without_access_to_the_stacks_it_says_so_and_goes_on(status, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # outside any Pulumi project
    result = status("--json")
    assert "manifests alone" in result.stderr
    assert {one["deployed"] for one in objects(result).values()} == {None}
