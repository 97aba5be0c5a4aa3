"""Runs that are killed with all their processes, at a write of the test's choice."""

import itertools
import os
import shutil
import signal
import time
from contextlib import suppress

import psutil

from tests import estates
from tests.example import ran, up
from tests.one_zone import OneZone, works
from zonemesh.operate.state import State


def kill(process):
    """Pulumi's own programs have process groups of their own and would idle for ever. Ours must end by themselves."""
    descendants = psutil.Process(process.pid).children(recursive=True)
    os.killpg(process.pid, signal.SIGKILL)
    for descendant in descendants:
        with suppress(psutil.NoSuchProcess):
            if descendant.name().startswith("pulumi-"):
                descendant.kill()


def kill_at(rig, server, write, *command):
    """The server carries that write out, and the run never hears of it."""
    writes, process = itertools.count(1), rig.spawn(*command)

    def intercept(request):
        if request.method != "GET" and next(writes) == write:
            kill(process)

    server.intercept = intercept
    output = process.communicate()[0]
    server.intercept = lambda request: None
    assert process.returncode == -signal.SIGKILL, output


def kill_when(rig, kong, condition, *command):
    """Kong answers only the dead, so the run cannot get past Keycloak before the condition is seen."""
    process = rig.spawn(*command)
    kong.intercept = lambda request: process.wait() and 503
    while not condition():
        assert process.poll() is None, process.stdout.read()
        time.sleep(0.02)
    kill(process)
    process.communicate()
    kong.intercept = lambda request: None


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

    kill_when(rig, kong, lambda: keycloak.realms() == ["dev", "rover"], "pulumi", *plain)
    rig.pulumi("cancel", "--yes")
    kill_when(rig, kong, lambda: "dev" in keycloak.realms() and keycloak.client("dev", "shop--till"), "pulumi", *plain)
    secret = keycloak.client("dev", "shop--till")["secret"]
    for write in (3, 6):
        rig.pulumi("cancel", "--yes")
        kill_at(rig, kong, write, "pulumi", *plain)
    rig.pulumi("cancel", "--yes")
    rig.pulumi(*plain)

    assert (kong.snapshot(), identity(keycloak)) == undisturbed
    assert rig.zonemesh("secrets", "show", rig.folder, "shop--till").stdout.strip() == secret
    assert works(keycloak, "dev", "shop--till", secret)
    assert rig.changes() == {}


def test_zonemesh_up_mends_a_killed_run_even_after_the_manifests_changed(rig):
    def lay_out(size):
        shutil.rmtree(rig.folder)
        estates.write(rig.folder, size, seed=1)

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
    kill_when(rig, kong, lambda: "dev" in keycloak.realms() and keycloak.client("dev", "team5--app10"), *command)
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
