import json
import re
import time

import pytest
from zonemesh.operate import secrets_rotation as rotation
from zonemesh.operate.secrets import Store, Stores
from zonemesh.providers.keycloak import Admin

from tests.estates import manifest
from tests.one_zone import ADMIN_PASSWORD, ROTATION, OneZone, leaked, up, works
from zonemesh import estate
from zonemesh.errors import Failure

EXPIRES = "client.secret.expiration.time"
TILL = "applications/shop--till/clientSecret"


def test_secrets_rotate_once_with_grace_and_show_nowhere(rig, monkeypatch):
    local = {"publishEventUrl": "https://publish.example.com", "serverSendEventUrl": "https://sse.example.com"}
    config = {"zone": {"name": "north"}, "local": {"admin": {"url": rig.horizon("north").url}, **local}}
    applications = {"till": "", "scale": "$<env:SCALE_SECRET>", "shelf": "written-in-clear-text"}
    monkeypatch.setenv("SCALE_SECRET", "from-the-environment")
    zone = OneZone.on(rig, monkeypatch, provider={"secretRotation": ROTATION}, applications=applications)
    zone.more.append(manifest("EventConfig", "north", **config))
    zone.gateways["spare"] = rig.kong("north-spare").url
    zone.write()
    keycloak = rig.keycloak("north")
    clients = [("rover", "rover"), ("dev", "eventstore"), *(("dev", f"shop--{name}") for name in applications)]

    def secrets():
        return {client_id: keycloak.client(realm, client_id)["secret"] for realm, client_id in clients}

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
    zone.applications = {"till": "rotate", "scale": "", "shelf": ""}
    zone.more[0]["spec"]["mesh"] = {"fullMesh": True, "client": {"clientSecret": "rotate:2027"}}
    del zone.gateways["spare"]
    zone.write()
    said.append(rig.zonemesh("secrets", "rotate", rig.folder, "rover", "--yes", "--no-up").output)
    said.append(rig.pulumi("up", "--yes", "--diff", env={"ZONEMESH_CONFIRM_REMOVAL": "dev"}).output)
    second = secrets()
    assert {name for name in first if first[name] != second[name]} == {"rover", "eventstore", "shop--till"}
    assert "(replace)" not in said[-1], said[-1]
    assert not any(rig.kong("north-spare").snapshot().values())
    for name in ("shop--till", "eventstore"):
        assert works(keycloak, "dev", name, first[name]) and works(keycloak, "dev", name, second[name])
    assert not works(keycloak, "rover", "rover", first["rover"])
    said.append(rig.pulumi("up", "--yes", "--skip-preview", "--refresh", "--diff").output)
    assert secrets() == second and "updated" not in said[-1]

    said += [due.output, rig.zonemesh("secrets", rig.folder).output, rig.pulumi("stack", "output", "--json").output]
    assert re.search(rf"^{TILL} +generated( +\S+Z){{3}}$", said[-2], re.MULTILINE)
    files = [*rig.home.rglob("dev*.json*"), *rig.project.glob("stacks/Pulumi.*.yaml")]
    assert len(files) > 3
    text = "".join([*said, *(file.read_text(errors="ignore") for file in files)])
    assert not leaked(text, {keycloak.password, *first.values(), *second.values()})


def test_an_expired_secret_stays_dead_until_it_is_rotated(rig, monkeypatch):
    zone, keycloak = OneZone.on(rig, monkeypatch, applications={"till": ""}), rig.keycloak("north")
    up(rig)
    old = keycloak.client("dev", "shop--till")["secret"]
    zone.provider = {"secretRotation": ROTATION | {"expirationPeriod": "15s", "gracePeriod": "15s"}}
    zone.write()
    up(rig)
    while works(keycloak, "dev", "shop--till", old):
        time.sleep(0.2)
    assert keycloak.client("dev", "shop--till")["enabled"], "Keycloak itself refuses it"
    rig.zonemesh("drift", rig.folder, "--exit-code")

    zone.provider = {"secretRotation": ROTATION, "allowedOrigins": ["*"]}
    zone.write()
    up(rig)
    till = keycloak.client("dev", "shop--till")
    assert (till["secret"], till["webOrigins"]) == (old, ["*"])
    assert not works(keycloak, "dev", "shop--till", old)

    rig.zonemesh("secrets", "rotate", rig.folder, TILL, "--yes")
    new = keycloak.client("dev", "shop--till")["secret"]
    assert works(keycloak, "dev", "shop--till", new) and not works(keycloak, "dev", "shop--till", old)

    zone.provider = {}
    zone.write()
    up(rig)
    assert not keycloak.client("dev", "shop--till")["attributes"].get(EXPIRES)
    assert keycloak.admin.get("realms/dev/client-policies/profiles").json()["profiles"] == []
    assert works(keycloak, "dev", "shop--till", new)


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
        return Stores(rig.folder, estate.read(rig.folder))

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
