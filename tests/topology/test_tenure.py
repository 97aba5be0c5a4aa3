"""What happens to approvals, suspensions and secrets when applications, teams and zones move or are renamed."""

import re

import pytest

from tests import estates as e
from tests.topology.project import API, TRACKER, TYPE, Project

HOOK, STOCK = "notifier--parcel-shipped", "storefront--stock"


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture
def approved(project):
    """Logistics calls depot's API on an approval."""
    project.write("teams/logistics/stock.yaml", e.api_subscription(TRACKER, API))
    project.approve("tracker--depot-stock-v3")
    project.commit()
    return project


def rename_team(project, old, new):
    (project.folder / "teams" / old).rename(project.folder / "teams" / new)
    project.edit(f"teams/{new}/*.yaml", f"team: {old}", f"team: {new}")
    if old == "logistics":
        project.edit(f"teams/{new}/*.yaml", f"teams/{old}/", f"teams/{new}/")


def secret_of(project, name):
    return next(one["status"]["clientSecret"] for one in project.json("render") if one["metadata"]["name"] == name)


@pytest.mark.parametrize("bar", ["--suspend", "--deny"])
@pytest.mark.parametrize("strategy", ["Simple", "Auto"])
def test_renaming_the_application_and_its_subscription_escapes_nothing(project, bar, strategy):
    project.edit("teams/logistics/dispatch.yaml", "Simple", strategy)
    project.approve(HOOK, bar)
    assert project.stopped() == {HOOK: "AccessDenied"}
    project.edit("teams/shop/notifier.yaml", "notifier", "bell")
    assert project.stopped() == {"bell--parcel-shipped": "ApprovalPending"}
    project.approve("bell--parcel-shipped")
    assert project.stopped() == {}


def test_a_copy_escapes_nothing_until_the_suspension_is_lifted(project):
    project.approve(STOCK, "--suspend")
    copy = e.application("copy", "shop", "dataplane2")
    project.write("teams/shop/copy.yaml", copy, e.api_subscription(copy, API), e.event_subscription(copy, TYPE))
    assert project.stopped() == {STOCK: "AccessDenied", "copy--depot-stock-v3": "ApprovalPending"}
    project.approve(STOCK, "--resume")
    assert project.stopped() == {}


def without(project, key):
    (file,) = project.folder.glob("teams/logistics/approvals/*")
    file.write_text(re.sub(rf" *{key}:.*\n( *- shop--.*\n)*", "", file.read_text()))
    return file.relative_to(project.folder).as_posix()


def test_a_suspension_that_spares_nobody_by_name_holds_for_the_team_once_its_application_is_gone(project):
    project.approve(HOOK, "--suspend")
    without(project, "spares")
    assert project.stopped() == {HOOK: "AccessDenied"}
    project.edit("teams/shop/notifier.yaml", "notifier", "bell")
    assert project.stopped().keys() == {"bell--parcel-shipped", "storefront--parcel-shipped"}
    project.refuses(without(project, "clientId"), "spec.decisions[0]", "add clientId")


def test_a_moved_application_keeps_its_secret_and_is_approved_in_the_same_change(approved):
    before = secret_of(approved, "tracker")
    for file in "tracker", "stock":
        approved.edit(f"teams/logistics/{file}.yaml", "dataplane2", "dataplane3")
    head = approved.careful()
    assert "from zone dataplane2 to dataplane3" in head and "its secret is kept" in head
    assert f"logistics--tracker loses its approval for {API}; team depot can give it in this pull request" in head
    approved.approve("tracker--depot-stock-v3")
    assert (approved.stopped(), secret_of(approved, "tracker")) == ({}, before)
    assert "loses its approval" not in approved.careful()
    approved.settings(layout="perZone")
    assert "its secret is replaced" in approved.careful()


def test_a_renamed_team_keeps_secrets_and_approvals_once_settings_say_so(approved):
    rename_team(approved, "logistics", "freight")
    head = approved.careful()
    assert "its secret is replaced" in head and "freight--tracker loses its approval" in head
    approved.settings(teams=[{"name": "freight", "formerly": ["logistics"]}])
    head = approved.careful()
    assert "client ID becomes freight--tracker" in head and "its secret is kept" in head
    assert "replaced" not in head and "pass from" not in head
    assert approved.stopped() == {}
    assert secret_of(approved, "tracker") == "$<applications/logistics--tracker/clientSecret>"


def test_a_renamed_team_keeps_its_trust_and_its_suspensions_and_its_old_name(project):
    project.approve(HOOK, "--suspend")
    rename_team(project, "shop", "store")
    project.settings(teams=[{"name": "store", "formerly": ["shop"]}])
    assert project.stopped() == {HOOK: "AccessDenied"}
    assert project.problems("warning")[0]["file"] == "teams/store/notifier.yaml"
    heir = project.write("teams/shop/new.yaml", e.application("new", "shop", "dataplane2"))
    project.refuses(heir, "spec.team", "is now store")


def test_a_renamed_zone_keeps_its_approvals_once_settings_say_so(approved):
    for pattern in "zones/*.yaml", "teams/*/*.yaml":
        approved.edit(pattern, "name: dataplane2", "name: west")
    assert approved.stopped() == {"tracker--depot-stock-v3": "ApprovalPending"}
    approved.settings(zones=[{"name": "west", "formerly": ["dataplane2"]}])
    assert approved.stopped() == {}
