import json
import re
import time

import pytest

from tests.estates import (
    api_exposure,
    api_subscription,
    application,
    approval,
    decision,
    event_config,
    in_default_environment,
)
from tests.one_zone import ADMIN_PASSWORD, ROTATION, OneZone, leaked, up, works
from zonemesh import estate
from zonemesh.deploy import secrets_rotation as rotation
from zonemesh.deploy.secrets import Store, Stores
from zonemesh.deploy.workspace import Workspace
from zonemesh.errors import Failure
from zonemesh.servers.keycloak import Admin

EXPIRES = "client.secret.expiration.time"
TILL = "applications/shop--till/clientSecret"


def test_secrets_rotate_once_with_grace_and_show_nowhere(rig, monkeypatch):
    in_default_environment(events := event_config("north"))
    events["spec"]["local"]["admin"] = {"url": rig.horizon("north").url}
    applications = {"till": "", "scale": "$<env:SCALE_SECRET>", "shelf": "written-in-clear-text"}
    applications["door"] = "$<config:door>"
    monkeypatch.setenv("SCALE_SECRET", "from-the-environment")
    zone = OneZone.on(rig, monkeypatch, provider={"secretRotation": ROTATION}, applications=applications)
    zone.more.append(events)
    zone.gateways["spare"] = rig.kong("north-spare").url
    zone.write()
    keycloak = rig.keycloak("north")
    clients = [("rover", "rover"), ("dev", "eventstore"), *(("dev", f"shop--{name}") for name in applications)]

    def secrets():
        return {client_id: keycloak.client(realm, client_id)["secret"] for realm, client_id in clients}

    rig.pulumi("config", "set", "--secret", "door", input="from-the-config")
    said = [rig.pulumi("up", "--yes", "--diff").output]
    first = secrets()
    assert re.fullmatch("trd_[A-Za-z0-9]{32}", first["shop--till"])
    assert (first["shop--scale"], first["shop--shelf"]) == ("from-the-environment", "written-in-clear-text")
    expires = {name: keycloak.client(realm, name)["attributes"].get(EXPIRES) for realm, name in clients}
    assert int(expires["shop--till"]) == pytest.approx(time.time() + 720 * 3600, abs=3600)
    assert (expires["rover"], expires["eventstore"]) == (None, str(2**31 - 1))
    assert rig.zonemesh("secrets", "show", rig.folder, "shop--till").stdout == first["shop--till"] + "\n"

    remind = "secrets", "remind", rig.folder, "--json", "--exit-code", "--sent", rig.home / "sent.json"
    due = rig.zonemesh(*remind, check=False)
    reminders = {one["clientId"]: (one["email"], one["threshold"]) for one in json.loads(due.stdout)["reminders"]}
    assert (due.returncode, reminders) == (2, {f"shop--{name}": ("shop@example.com", "1000h") for name in applications})
    assert json.loads(rig.zonemesh(*remind).stdout) == {"reminders": []}

    # In one run: two fields ask for a rotation, two are emptied, a gateway goes, and `rover` gets a new secret.
    zone.applications |= {"till": "rotate", "scale": "", "shelf": ""}
    zone.more[0]["spec"]["mesh"] = {"fullMesh": True, "client": {"clientSecret": "rotate:2027"}}
    del zone.gateways["spare"]
    zone.write()
    said.append(rig.zonemesh("secrets", "rotate", rig.folder, "rover", "--yes", "--no-up").output)
    said.append(rig.pulumi("preview", "--json").output)
    confirmed = {"ZONEMESH_CONFIRM_REMOVAL": "dev"}
    said.append(told := rig.zonemesh("secrets", "rotate", rig.folder, "shop--door", "--yes", env=confirmed).output)
    second = secrets()
    graceful = {"eventstore", "shop--till", "shop--door"}
    assert {name for name in first if first[name] != second[name]} == {"rover", *graceful}
    assert not any(rig.kong("north-spare").snapshot().values())
    assert all(works(keycloak, "dev", name, values[name]) for name in graceful for values in (first, second))
    assert not works(keycloak, "rover", "rover", first["rover"])
    ends = int(keycloak.client("dev", "shop--door")["attributes"]["client.secret.rotated.expiration.time"])
    assert ends == pytest.approx(time.time() + 3600, abs=1800)
    assert time.strftime("The old value works until %Y-%m-%dT%H:%M:%SZ", time.gmtime(ends)) in told
    others = re.findall("This also deploys: (.*)", told)
    assert {f"a new value of {TILL}", "consumer gateway in Kong north-spare of zone north, to be removed"} <= {*others}
    assert len([line for line in others if "a new value" in line]) == 3

    said.append(told := rig.zonemesh("secrets", "revoke", rig.folder, "shop--door", "--yes").output)
    third = secrets()
    assert "no longer works" in told and "This also deploys" not in told
    assert third == second | {"shop--door": third["shop--door"]}
    assert [works(keycloak, "dev", "shop--door", one["shop--door"]) for one in (first, second, third)] == [0, 0, 1]

    keycloak.stop()
    failed = rig.zonemesh("secrets", "revoke", rig.folder, TILL, "--yes", check=False)
    assert failed.returncode == 1 and "may still work" in failed.output and "no longer works" not in failed.output
    keycloak.start()
    said += [failed.output, (mended := rig.zonemesh("drift", rig.folder, "--fix")).output]
    assert "client dev/shop--till" in mended.stdout
    assert not any(works(keycloak, "dev", "shop--till", one["shop--till"]) for one in (first, second))

    said += [due.output, rig.zonemesh("secrets", rig.folder).output, rig.pulumi("stack", "output", "--json").output]
    assert re.search(r"^\S+/clientSecret +generated( +\S+Z){3}$", said[-2], re.MULTILINE)
    files = [*rig.home.rglob("dev*.json*"), *rig.project.glob("stacks/Pulumi.*.yaml")]
    assert len(files) > 3
    text = "".join([*said, *(file.read_text(errors="ignore") for file in files)])
    values = {value for one in (first, second, third, secrets()) for value in one.values()}
    assert not leaked(text, {keycloak.password, *values})


def test_a_teams_reference_without_a_value_holds_up_no_suspension(rig, monkeypatch):
    till, ledger = application("till", "shop", "north"), application("ledger", "depot", "north")
    subscription = api_subscription(till, "/stock/v1")
    exposure = api_exposure(ledger, "/stock/v1", approval={"strategy": "Simple"}, visibility="World")
    zone = OneZone.on(rig, monkeypatch, more=[till, ledger, exposure, subscription, approval(subscription)])
    keycloak, kong = rig.keycloak("north"), rig.kong("north-main")

    def callers():
        return {name for one in kong.entities("plugins") if one["name"] == "acl" for name in one["config"]["allow"]}

    def team_names(*names):
        written = [application(name, "logistics", "north", secret=f"$<env:TEAM_LOGISTICS__{name}>") for name in names]
        rig.write("teams/logistics/typo.yaml", written)

    team_names("lost")
    up(rig, env={"TEAM_LOGISTICS__lost": "set-only-once"})
    assert "shop--till" in callers()

    team_names("lost", "typo")
    zone.more[-1] = approval(subscription, decision(subscription), decision(subscription, "Suspend"))
    zone.applications["scale"] = ""
    zone.write()
    lagging = rig.zonemesh("drift", rig.folder, check=False)
    assert lagging.returncode == 1
    assert "not yet in force: Kong north-main of zone north still has shop--till" in lagging.stderr
    for run in (up, lambda rig, **options: rig.zonemesh("up", rig.folder, "--yes", **options)):
        failed = run(rig, check=False)
        assert "shop--till" not in callers() and keycloak.client("dev", "shop--scale")
        assert works(keycloak, "dev", "logistics--lost", "set-only-once")
        assert keycloak.client("dev", "logistics--typo") is None
        assert "teams/logistics/typo.yaml" in failed.output and "TEAM_LOGISTICS__typo" in failed.output
        assert failed.returncode and rig.outputs()["blocked"], failed.output
    rig.zonemesh("drift", rig.folder, "--exit-code")


class Interrupted(BaseException):
    pass


def test_the_admin_password_rotates_through_any_interruption(rig, monkeypatch):
    zone, keycloak = OneZone.on(rig, monkeypatch), rig.keycloak("north")
    zone.admin["password"] = keycloak.password
    zone.zone["redis"] = {"host": "redis.example.com"}
    zone.write()
    assert rig.zonemesh("secrets", "onboard", rig.folder).stdout == ADMIN_PASSWORD + "\n"
    assert keycloak.password not in (rig.folder / "dev.yaml").read_text()

    def stores():
        return Stores(Workspace(rig.folder), estate.read(rig.folder))

    def accepted(password):
        form = {"grant_type": "password", "client_id": "admin-cli", "username": keycloak.user, "password": password}
        return keycloak.http.post("realms/master/protocol/openid-connect/token", data=form).is_success

    def stop_after(write):
        def stopping(*arguments, **options):
            write(*arguments, **options)
            raise Interrupted

        return stopping

    north = stores().estate.topology.zones["north"]
    for owner, write in ((Store, "set"), (Admin, "send"), (Store, "set")):  # each write in turn is the last
        with monkeypatch.context() as patch, pytest.raises(Interrupted):
            patch.setattr(owner, write, stop_after(getattr(owner, write)))
            rotation.rotate_admin_password(stores(), north)
        assert accepted(rotation.current(stores(), north.keycloak.password))
        if owner is Admin:
            assert not accepted(keycloak.password)
            up(rig)
    rig.zonemesh("secrets", "rotate", rig.folder, "identityProvider", "--yes", "--no-up")
    config = json.loads(rig.pulumi("config", "--json", "--show-secrets").stdout)
    assert list(config) == [f"zonemesh:{ADMIN_PASSWORD}"] and accepted(config[f"zonemesh:{ADMIN_PASSWORD}"]["value"])

    # Nobody can tell Redis its password, so the old one stays in use until the user says so.
    redis = next(secret for secret in stores().users if "redis" in secret.path)
    installed = rig.zonemesh("secrets", "generate", rig.folder, "redis").stdout.strip()
    with pytest.raises(Failure, match="has a value already"):
        rotation.first_value(stores(), redis)
    upcoming = rotation.prepare(stores(), redis)
    assert stores().value(redis) == installed != upcoming
    rotation.install(stores(), redis)
    assert stores().value(redis) == upcoming
