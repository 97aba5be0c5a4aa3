"""Included folders and values, and the limits of a team among them."""

import json
import shutil
import subprocess

import pytest
from typer.testing import CliRunner

from tests import estates as e
from tests.manifests.samples import dump, errors, parse
from tests.manifests.test_rover import API, CASE, FILE, expanded, rover
from zonemesh import manifests as m
from zonemesh.cli.main import app
from zonemesh.errors import Invalid


def settings(**spec):
    return dump(e.manifest("Settings", "settings", **spec))


def values(**given):
    return dump({"apiVersion": "zonemesh/v1", "kind": "Values", "spec": {"values": given}})


def described(text):
    return dump(e.manifest("EventType", "a", type="a.v1", version="1", description=text))


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def stacks(tmp_path):
    (tmp_path / "project").mkdir()
    (tmp_path / "project/Pulumi.yaml").touch()
    return shutil.copytree(CASE / "short", tmp_path / "project/stacks")


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


@pytest.mark.parametrize(
    ("written", "read"),
    [("${A}-${A}", "x: [y]-x: [y]"), ("${B}", "${A}"), ("$${A} $A $ {A}", "${A} $A $ {A}"), ("a${C}", "a")],
)
def test_a_value_stays_text_and_is_filled_in_once(written, read):
    manifests = parse(settings(values={"A": "x: [y]", "B": "${A}", "C": ""}), {"a.yaml": described(written)})
    assert manifests.of(m.EventType)[0].spec.description == read


@pytest.mark.parametrize(
    ("written", "words"),
    [("${DOMIAN}", "did you mean DOMAIN"), ("${PATH}", "no value is named PATH"), ("${a b}", "write '$${'")],
)
def test_an_unknown_name_is_an_error(written, words):
    (problem,) = errors(settings(values={"DOMAIN": "a"}), {"a.yaml": described(written)})
    assert (problem.path, problem.line, words in problem.message) == ("spec.description", 8, True)


def test_values_cannot_blow_a_manifest_up():
    assert (
        "beyond 64 MiB" in errors(settings(values={"A": "a" * 8000}), {"a.yaml": described("${A}" * 9000)})[0].message
    )


def test_foreign_documents_and_approvals_are_taken_as_written():
    subscription = e.api_subscription(e.application("a", "b", "north"), "/a")
    approval = e.approval(subscription, e.decision(subscription) | {"comment": "${A}"})
    manifests = parse(dump(approval, {"apiVersion": "v1", "kind": "ConfigMap", "data": {"a": "${A}"}}))
    assert manifests.of(m.Approval)[0].spec.decisions[0].comment == "${A}"


def test_a_teams_value_wins_over_its_shared_one_and_that_over_the_platforms():
    files = {
        "settings.yaml": settings(include=["../common"], values=dict.fromkeys("ABC", "platform")),
        "../common/teams/shop/values.yaml": values(A="shared", B="shared"),
        "teams/shop/values.yaml": values(A="own"),
    }
    spec = expanded(m.ApiExposure, rover(exposures=[API | {"basePath": "/${A}/${B}/${C}"}]), files=files)
    assert spec["apiBasePath"] == "/own/shared/platform"


@pytest.mark.parametrize("file", ["a.yaml", "teams/depot/a.yaml"])
def test_a_teams_values_reach_no_other_file(file):
    files = {"teams/shop/values.yaml": values(A="shop", B="shop")}
    assert (
        parse(settings(values={"A": "x"}), files | {file: described("${A}")}).of(m.EventType)[0].spec.description == "x"
    )
    assert "no value is named B" in errors("", files | {file: described("${B}")})[0].message


def test_an_environments_own_copy_of_a_named_file_wins():
    document = dump(e.manifest("EventType", "a", type="a.v1", version="1", specification="a.json"))
    files = {"../common/teams/shop/a.yaml": document, "../common/teams/shop/a.json": "{}"}
    for more, found in ({}, "../common/teams/shop/a.json"), ({"teams/shop/a.json": "{}"}, "teams/shop/a.json"):
        assert parse(settings(include=["../common"]), files | more).of(m.EventType)[0].spec.specification == found


def test_a_team_cannot_include_or_set_the_platforms_values():
    files = {
        FILE: settings(include=["../other"], values={"A": "a"}),
        "../other/a.yaml": "[",
        "a.yaml": described("${A}"),
    }
    assert [(one.file, one.path) for one in errors("", files)] == [("a.yaml", "spec.description"), (FILE, "kind")]


def test_another_revisions_values_are_filled_in_anew():
    parsed, files = {}, {"a.yaml": described("${A}"), "b.yaml": dump(e.manifest("Environment", "dev"))}
    for value in "xy":
        texts = files | {"c.yaml": settings(values={"A": value})}
        manifests = m.parse({name: text.encode() for name, text in texts.items()}, parsed)
        assert manifests.of(m.EventType)[0].spec.description == value


@pytest.mark.parametrize(
    ("file", "document", "words"),
    [
        ("teams/shop/a.yaml", e.zone("north"), "belongs to the platform"),
        ("teams/shop/a.yaml", e.application("a", "depot", "north"), "cannot hold an Application of team 'depot'"),
        ("teams/shop/a.yaml", e.approval(e.api_subscription(e.application("a", "b", "c"), "/a")), "its own Approval"),
        ("a.yaml", e.approval(e.api_subscription(e.application("a", "b", "c"), "/a")), "its own Approval"),
    ],
)
def test_an_included_folder_keeps_a_teams_limits_and_holds_no_approval(file, document, words):
    (problem,) = errors(settings(include=["../common"]), {f"../common/{file}": dump(document)})
    assert (problem.file, words in problem.message) == (f"../common/{file}", True)


@pytest.mark.parametrize(
    "path", ["../depot/a.json", "teams/depot/a.json", "../../../dev/../../a.json", "contracts/a.json"]
)
def test_a_team_names_no_file_of_another(path):
    document = e.manifest("EventType", "a", type="a.v1", version="1", specification=path)
    files = {
        "../common/teams/shop/a.yaml": dump(document),
        "../common/teams/depot/a.json": "{}",
        "contracts/a.json": "{}",
    }
    (problem,) = errors(settings(include=["../common"]), files)
    assert any(words in problem.message for words in ("another team's folder", "leaves", "to the platform"))


@pytest.mark.parametrize(
    ("include", "words"),
    [
        ("../../../outside", "leads out of the project"),
        ("../link", "a link to a folder is not followed"),
        ("/tmp", "must be a relative path"),
        ("..", "must be a relative path"),
        ("../../stacks", "overlaps the environment's own folder"),
        ("../dev", "overlaps the environment's own folder"),
        ("../common/teams/orders", "must not lead into teams/"),
        ("../../.git", "hidden"),
        ("../common, ../common/zones", "overlaps an earlier entry"),
        ("../comon", "there are no manifests in ../comon/"),
    ],
)
def test_a_bad_include_is_refused_at_its_line(stacks, include, words):
    shutil.copytree(stacks / "common", stacks / "../../outside")
    (stacks / "link").symlink_to("../../outside")
    edit(stacks / "dev/environment.yaml", "../common", include)
    with pytest.raises(Invalid) as caught:
        m.load(stacks / "dev")
    (problem,) = caught.value.problems
    assert (problem.file, problem.line, words in problem.message) == ("environment.yaml", 9, True)


@pytest.mark.parametrize(
    ("target", "words"),
    [("../orders/checkout.yaml", "into a team's folder"), ("../../../prod/environment.yaml", "leaves")],
)
def test_a_link_in_an_included_team_folder_leads_nowhere_else(stacks, target, words):
    (stacks / "common/teams/billing/a.yaml").symlink_to(target)
    with pytest.raises(Invalid, match=words):
        m.load(stacks / "dev")


def test_a_shared_folder_is_no_environment(stacks):
    with pytest.raises(Invalid, match=r"^\.: error: there is no Environment[^\n]*$"):
        m.load(stacks / "common")


def test_includes_are_followed_from_the_real_folder(stacks, tmp_path):
    (tmp_path / "dev").symlink_to(stacks / "dev")
    assert [zone.name for zone in m.load(tmp_path / "dev").of(m.Zone)] == ["north", "south"]


def test_a_plan_follows_the_includes_of_its_revision(stacks):
    git = "git init -q && git add . && git -c user.name=a -c user.email=a@example.com commit -qm base"
    subprocess.run(git, shell=True, cwd=stacks.parent, check=True)
    (stacks / "common").rename(stacks.parent / "moved")
    for name in ("dev", "prod"):
        edit(stacks / name / "environment.yaml", "../common", "../../moved")
    edit(stacks.parent / "moved/teams/orders/checkout.yaml", "acme.example/api", "acme.example/new")
    for name in ("dev", "prod"):
        plan = run("plan", stacks / name).stdout
        assert f"orders.{name}.acme.example/new" in plan
        assert " to add" not in plan and " to remove" not in plan and "everything" not in plan


def test_a_decision_on_a_shared_subscription_holds_in_one_environment(stacks):
    run("approve", stacks / "dev", "labels--orders-v1", "--name", "A", "--email", "a@example.com")
    assert len(list(stacks.glob("dev/teams/orders/approvals/*"))) == 1
    for name, state in ("dev", "granted"), ("prod", "pending"):
        rows = json.loads(run("access", stacks / name, "--api", "/orders/v1", "--team", "shipping", "--json").stdout)
        assert [row["state"] for row in rows] == [state]


def test_validate_refuses_two_environments_on_one_kong(stacks):
    assert run("validate", stacks / "prod").exit_code == 0
    edit(stacks / "common/zones/south.yaml", "gateway-admin.south.${DOMAIN}/admin-api", "${KONG}")
    edit(stacks / "dev/environment.yaml", "{ENV", "{KONG: kong.example.com, ENV")
    edit(stacks / "prod/environment.yaml", "{ENV", "{KONG: 'Kong.example.com:443/', ENV")
    done = run("validate", stacks / "prod", "--json")
    (problem,) = (one for one in json.loads(done.stdout)["problems"] if one["severity"] == "error")
    assert (done.exit_code, problem["file"], problem["line"]) == (1, "../common/zones/south.yaml", 8)
    assert "environment dev" in problem["message"]
