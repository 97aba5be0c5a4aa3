"""Runs that are killed with all their processes, at a write of the test's choice."""

import os
import re
import shutil
import signal
from contextlib import suppress
from itertools import count

import psutil
from zonemesh.operate.state import State

from tests import estates
from tests.example import ran, up
from tests.one_zone import OneZone, works


def kill(process):
    """Pulumi's own programs have process groups of their own and would idle for ever. Ours must end by themselves."""
    with suppress(psutil.NoSuchProcess, ProcessLookupError):
        descendants = psutil.Process(process.pid).children(recursive=True)
        os.killpg(process.pid, signal.SIGKILL)
        for descendant in descendants:
            with suppress(psutil.NoSuchProcess):
                if descendant.name().startswith("pulumi-"):
                    descendant.kill()


def kill_at(rig, server, write, *command, created=(b"", 0), holding=b""):
    """At that write to the server of those `holding` a text, or when Keycloak has created so many of that path.

    The server carries it out, and the run never hears of it.
    """
    keycloak, writes, creations = rig.keycloak(next(iter(rig.addresses.keycloaks))), count(1), count(1)
    process = rig.spawn(*command)

    def intercept(request):
        if request.method != "GET" and holding in request.body and next(writes) == write:
            kill(process)

    def watch(data):
        if (
            re.search(rb"(?i)location: \S+/admin/realms/%s[^/\s]+\r" % created[0], data)
            and next(creations) == created[1]
        ):
            kill(process)

    server.intercept, keycloak.watch = intercept, watch
    output = process.communicate()[0]
    server.intercept = keycloak.watch = lambda _: None
    assert process.returncode == -signal.SIGKILL, output


def identity(keycloak):
    keys = "clientId", "serviceAccountsEnabled", "standardFlowEnabled", "description"
    return {
        realm: sorted(
            [str([client.get(key) for key in keys]), sorted(client["defaultClientScopes"])]
            for client in keycloak.admin.get(f"realms/{realm}/clients").json()
        )
        for realm in keycloak.realms()
    }


def start_afresh(rig, keycloak):
    rig.zonemesh("destroy", rig.folder, "--yes")
    keycloak.reset(keycloak.password)


def test_a_first_plain_up_survives_being_killed_at_each_stage(rig, monkeypatch):
    OneZone.on(rig, monkeypatch, applications={"till": "", "scale": ""})
    keycloak, kong, plain = rig.keycloak("north"), rig.kong("north-main"), ("up", "--yes", "--skip-preview")
    rig.pulumi(*plain)
    undisturbed = kong.snapshot(), identity(keycloak)
    start_afresh(rig, keycloak)

    for write, created in ((1, (b"", 2)), (1, (b"dev/clients/", 1)), (3, (b"", 0)), (6, (b"", 0))):
        kill_at(rig, kong, write, "pulumi", *plain, created=created)
        rig.pulumi("cancel", "--yes")
    rover = keycloak.client("rover", "rover")["secret"]
    rig.pulumi(*plain)

    assert (kong.snapshot(), identity(keycloak)) == undisturbed
    assert works(keycloak, "rover", "rover", rover)
    assert works(
        keycloak, "dev", "shop--till", rig.zonemesh("secrets", "show", rig.folder, "shop--till").stdout.strip()
    )
    assert rig.changes() == {}


def test_zonemesh_up_mends_a_killed_run_even_after_the_manifests_changed(rig):
    def lay_out(size):
        shutil.rmtree(rig.folder)
        estates.write(rig.folder, size, seed=1)
        provider = estates.application("app0", "team0", "zone1")
        traffic = {"rateLimit": {"provider": {"limits": {"second": 5}}}}
        rig.write("limited.yaml", estates.api_exposure(provider, "/limited/v1", traffic=traffic, visibility="World"))
        rig.write("leaving.yaml", estates.api_exposure(provider, "/leaving/v1"))

    # Large enough to be deployed without checkpoints. The second has other applications, routes and subscriptions.
    first, second = estates.Size(1, 12, 6, 30, 50, 60), estates.Size(1, 8, 4, 20, 8, 12)
    lay_out(second)
    keycloak, kong, horizon = rig.keycloak("zone1"), rig.kong("zone1-standard"), rig.horizon("zone1")
    command = "zonemesh", "up", rig.folder, "--yes", "--confirm-removal"

    def installation():
        registered = {id: payload["spec"] for id, payload in horizon.subscriptions.items()}
        return kong.snapshot(), identity(keycloak), registered

    up(rig)
    undisturbed = installation()
    start_afresh(rig, keycloak)

    lay_out(first)
    kill_at(rig, kong, 1, *command, created=(b"dev/clients/", 12))
    kill_at(rig, horizon, 10, *command)
    secret = keycloak.client("dev", "team0--app0")["secret"]
    assert not any(r["type"].startswith("kong:") for r in State.read(rig.project, "dev").resources)
    rig.pulumi("cancel", "--yes")
    assert "`zonemesh up DIR` mends it" in rig.pulumi("up", "--yes", "--skip-preview", check=False).output

    lay_out(second)
    kill_at(rig, kong, 40, *command)
    up(rig, "--confirm-removal")
    assert installation() == undisturbed
    assert rig.zonemesh("secrets", "show", rig.folder, "team0--app0").stdout.strip() == secret
    assert works(keycloak, "dev", "team0--app0", secret)
    assert ran(up(rig)) == set()
    assert rig.changes() == {}

    # Many applications come and an API goes: Keycloak is recorded first, while Kong stays. Then it is all taken back.
    def stored(start):
        resources = State.read(rig.project, "dev", decrypt=True).resources
        return {r["urn"]: r.get("inputs") for r in resources if r["type"].startswith(start)}

    newcomers = [estates.application(f"new{number}", "late", "zone1") for number in range(12)]
    exposures = [estates.api_exposure(one, f"/late/{one['metadata']['name']}/v1") for one in newcomers]
    rig.write("batch.yaml", [*newcomers, *exposures, estates.api_subscription(newcomers[0], "/limited/v1")])
    (rig.folder / "leaving.yaml").unlink()
    entities, secrets = stored("kong:"), stored("zonemesh:index:Secret").keys()
    assert any("redis" in urn for urn in secrets), "one that only a Kong plugin needs"
    kill_at(rig, kong, 1, *command, holding=b'"allow": ["late--new0"]')
    assert "late--new0" in str([p["config"] for p in kong.entities("plugins") if p["name"] == "acl"])
    assert stored("kong:") == entities
    assert stored("zonemesh:index:Secret").keys() > secrets
    assert works(keycloak, "dev", "late--new11", rig.zonemesh("secrets", "show", rig.folder, "late--new11").stdout[:-1])

    lay_out(second)
    up(rig, "--confirm-removal")
    assert installation() == undisturbed
