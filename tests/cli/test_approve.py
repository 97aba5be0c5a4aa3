import json
import subprocess

import pytest
import yaml
from typer.testing import CliRunner

from tests import estates as e
from tests.topology.scene import API, TYPE, dataplanes, edit, subscribe
from zonemesh import estate
from zonemesh.cli.main import app
from zonemesh.errors import Failure

FILE = "teams/logistics/approvals/eventsubscription--hook.yaml"


@pytest.fixture
def scene():
    scene = dataplanes()
    edit(scene.exposure, {"approval.strategy": "Simple"})
    scene.subscription = subscribe(scene, "dp3")
    scene.subscription["metadata"]["name"] = "hook"
    return scene


@pytest.fixture
def approve(scene, tmp_path):
    def run(*arguments, by=None):
        e.save(tmp_path, scene.files)
        person = ["--name", by, "--email", f"{by}@example.com"] if by else []
        return CliRunner().invoke(app, ["approve", str(tmp_path), *arguments, *person], catch_exceptions=False).stdout

    return run


def callbacks(folder):
    payloads = (one.payload for one in estate.read(folder).topology.subscriptions)
    return [payload["spec"]["subscription"]["callback"].partition("=")[2] for payload in payloads]


def test_the_list_shows_what_waits_for_whom_and_on_which_terms(approve):
    row = f"hook Pending logistics shop--notifier dp3 {TYPE} - https://notifier.example.com/events"
    assert approve().splitlines()[1].split() == row.split()
    assert [one["name"] for one in json.loads(approve("--team", "logistics", "--json"))["waiting"]] == ["hook"]
    assert approve("--team", "shop") == "Nothing waits for a decision.\n"


def test_a_decision_is_written_into_the_providers_folder_with_the_git_identity(approve, scene, tmp_path):
    for command in "init -q", "config user.name Ann", "config user.email ann@example.com":
        subprocess.run(["git", "-C", tmp_path, *command.split()], check=True)
    assert approve("hook", "--comment", "Agreed") == f"hook: Granted.\nCommit {tmp_path / FILE} in a pull request.\n"
    spec = yaml.safe_load((tmp_path / FILE).read_text())["spec"]
    (decision,) = spec["decisions"]
    assert spec["subscription"] == {"kind": "EventSubscription", "name": "hook"} and decision.pop("timestamp")
    who = {"name": "Ann", "email": "ann@example.com", "comment": "Agreed", "clientId": "shop--notifier"}
    assert decision == {"action": "Allow", **who, "spec": scene.subscription["spec"]}
    assert callbacks(tmp_path) and approve() == "Nothing waits for a decision.\n"


def test_without_a_git_identity_it_asks_for_one(approve, monkeypatch, tmp_path):
    for scope in "GLOBAL", "SYSTEM":
        monkeypatch.setenv(f"GIT_CONFIG_{scope}", str(tmp_path / "none"))
    with pytest.raises(Failure, match="give --name"):
        approve("hook")


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_later_decisions_only_add_lines(approve, tmp_path, newline):
    approve("hook", by="ann")
    before = (b"# Ask Ann first.\n" + (tmp_path / FILE).read_bytes()).replace(b"\n", newline)
    (tmp_path / FILE).write_bytes(before)
    for option, state in ("--suspend", "Suspended"), ("--resume", "Granted"), ("--deny", "Rejected"):
        assert json.loads(approve("hook", option, "--json", by="ann"))["state"] == state
        assert bool(callbacks(tmp_path)) == (state == "Granted")
    after = (tmp_path / FILE).read_bytes()
    assert after.startswith(before) and after.count(b"\n") == after.count(newline)


def test_an_approval_in_flow_style_is_continued_in_a_second_file(approve, tmp_path):
    approve("hook", by="ann")
    (tmp_path / FILE).write_text(json.dumps(yaml.safe_load((tmp_path / FILE).read_text())))
    assert json.loads(approve("hook", "--suspend", "--json", by="ann"))["file"] == FILE.replace("hook", "hook-2")
    assert callbacks(tmp_path) == []


def test_four_eyes_needs_a_second_person(approve, scene, tmp_path):
    edit(scene.exposure, {"approval.strategy": "FourEyes"})
    assert approve("hook", by="ann").startswith("hook: Semigranted. Not ready: it waits for a second person")
    with pytest.raises(Failure, match="needs two people"):
        approve("hook", by="ANN")
    assert approve("hook", by="bob").startswith("hook: Granted.\n") and callbacks(tmp_path)


@pytest.mark.parametrize(
    ("options", "state", "running"),
    [
        ([[]], "Granted", ["https://new.example.com"]),
        ([["--deny"]], "Rejected", ["https://notifier.example.com/events"]),
        ([["--deny"], ["--deny"]], "Rejected", []),
        ([["--suspend"]], "Suspended", []),
        ([["--suspend"], ["--resume"]], "Pending", ["https://notifier.example.com/events"]),
    ],
)
def test_while_a_change_waits_either_version_can_be_decided_on(approve, scene, tmp_path, options, state, running):
    approve("hook", by="ann")
    edit(scene.subscription, {"delivery.callback": "https://new.example.com"})
    *_, last = (approve("hook", *each, by="ann") for each in options)
    assert (last.startswith(f"hook: {state}."), callbacks(tmp_path)) == (True, running)
    assert ("keeps running" in last) == (running == ["https://notifier.example.com/events"])


@pytest.mark.parametrize(
    ("password", "recorded"), [("hunter2", "[secret]"), ("$<env:TEAM_SHOP__TILL>", "$<env:TEAM_SHOP__TILL>")]
)
def test_a_secret_is_recorded_only_as_a_reference(approve, scene, tmp_path, password, recorded):
    scene.of(scene.provider, e.api_exposure, API, approval={})
    security = {"m2m": {"basic": {"username": "till", "password": password}}}
    scene.of(scene.application("till", "shop", "dp3"), e.api_subscription, API, security=security)["metadata"][
        "name"
    ] = "hook"
    with pytest.raises(Failure, match="ApiSubscription/hook, EventSubscription/hook"):
        approve("hook", by="ann")
    result = json.loads(approve("ApiSubscription/hook", "--json", by="ann"))
    (decision,) = yaml.safe_load((tmp_path / result["file"]).read_text())["spec"]["decisions"]
    assert (result["ready"], decision["spec"]["security"]["m2m"]["basic"]["password"]) == (True, recorded)


@pytest.mark.parametrize(
    ("arguments", "by", "message"),
    [
        (["hok"], "ann", "no subscription 'hok'.*hook"),
        (["hook", "--resume"], "ann", "cannot resume hook, which is Pending"),
        (["hook", "--deny", "--suspend"], "ann", "only one of"),
        (["hook"], "not an address", "nothing was written"),
        (["--deny"], None, "name the subscription"),
        (["--team", "logistcs"], None, "no team 'logistcs'.*logistics"),
    ],
)
def test_a_mistake_is_explained_and_writes_nothing(approve, tmp_path, arguments, by, message):
    with pytest.raises(Failure, match=message):
        approve(*arguments, by=by)
    assert not (tmp_path / FILE).parent.exists()


def test_a_subscription_that_something_else_blocks_takes_no_decision(approve, scene):
    edit(scene.exposure, {"visibility": "Zone"})
    with pytest.raises(Failure, match=r"no decision would help.*visibility"):
        approve("hook", by="ann")
