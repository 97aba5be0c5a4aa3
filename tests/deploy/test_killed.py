"""Runs that are killed with all their processes, at a write of the test's choice."""

import shutil

from tests import estates
from tests.killing import kill_at
from tests.one_zone import works

PLAIN = "pulumi", "up", "--yes", "--skip-preview"


def identity(keycloak):
    keys = "clientId", "serviceAccountsEnabled", "standardFlowEnabled", "description"
    return {
        realm: sorted(
            [str([client.get(key) for key in keys]), sorted(client["defaultClientScopes"])]
            for client in keycloak.admin.get(f"realms/{realm}/clients").json()
        )
        for realm in keycloak.realms()
    }


def test_one_more_run_mends_killed_runs_and_a_rolled_back_state(rig, monkeypatch):
    def lay_out(size):
        shutil.rmtree(rig.folder)
        estates.write(rig.folder, size, seed=1)

    def installation():
        return kong.snapshot(), identity(keycloak), horizon.delivered.copy()

    def kill(*command, **where):
        kill_at(rig, *command, **where)
        rig.pulumi("cancel", "--yes")

    monkeypatch.setenv("ZONEMESH_CONFIRM_REMOVAL", "dev")
    large, small = estates.Size(1, 8, 4, 12, 8, 12), estates.Size(1, 4, 2, 4, 3, 4)
    keycloak, kong, horizon = rig.keycloak("zone1"), rig.kong("zone1-standard"), rig.horizon("zone1")

    # A first deployment never ends, and the manifests shrink.
    lay_out(large)
    kill(*PLAIN, keycloak=rb"POST \S+/dev/clients ")
    kill(*PLAIN, server=kong, write=30)
    kill(*PLAIN, server=horizon, write=6)
    rover, secret = (keycloak.client(*one)["secret"] for one in (("rover", "rover"), ("dev", "team0--app0")))
    assert keycloak.client("dev", "team3--app7")
    lay_out(small)
    rig.pulumi(*PLAIN[1:])
    mended = installation()
    assert works(keycloak, "rover", "rover", rover) and works(keycloak, "dev", "team0--app0", secret)
    assert rig.zonemesh("secrets", "show", rig.folder, "team0--app0").stdout.strip() == secret

    # The state goes back to before a whole deployment. Then a run is killed, and its lock stays.
    export = rig.pulumi("stack", "export").stdout
    lay_out(large)
    rig.pulumi(*PLAIN[1:])
    rig.pulumi("stack", "import", input=export)
    lay_out(small)
    kill_at(rig, *PLAIN, server=kong, write=5)
    rig.zonemesh("up", rig.folder, "--yes")
    assert installation() == mended

    rig.pulumi("destroy", "--yes", "--skip-preview")
    assert not any(kong.snapshot().values()) and not horizon.delivered
    keycloak.reset(keycloak.password)
    rig.pulumi(*PLAIN[1:])
    assert installation() == mended, "as a clean install"
