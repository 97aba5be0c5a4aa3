"""Stacks that release 0.1.0 wrote, with the servers as it left them, are taken over by plain `pulumi up`."""

import json
import re
from compression import zstd
from pathlib import Path

import pytest

from tests.killing import kill_at
from tests.one_zone import works

RECORDED = Path(__file__).parents[1] / "recorded" / "0.1.0"
UP = "up", "--yes", "--skip-preview"
OLD = {"zonemesh:index:Secret", "horizon:index:Subscription", "zonemesh:index:Gateway"}


def restore(rig, layout, official=False):
    """Gives the recording, with this rig's ports in place of those that it was made on."""
    text = zstd.decompress((RECORDED / f"{layout}.json.zst").read_bytes()).decode()
    then, ports = json.loads(text)["addresses"], {}
    rig.addresses.seed = then["seed"]
    for kind, server_of in (("keycloaks", rig.keycloak), ("kongs", rig.kong), ("horizons", rig.horizon)):
        for name, url in then[kind].items():
            ports[re.search(r":(\d+)", url)[1]] = re.search(r":(\d+)", server_of(name).url)[1]
    ports |= {str(port): str(rig.kong(name).front_port) for name, port in then["fronts"].items()}
    recording = json.loads(re.sub(rf"(?<![\w.-])({'|'.join(ports)})(?![\w.-])", lambda port: ports[port[0]], text))

    for name, content in recording["manifests"].items():
        rig.write(name, content)
    for zone, realms in recording["keycloaks"].items():
        for realm in realms:
            rig.keycloak(zone).admin.post("realms", json=realm).raise_for_status()
    for gateway, kinds in recording["kongs"].items():
        for kind, row in ((kind, row) for kind, rows in kinds.items() for row in rows):
            nest = f"/consumers/{row['consumer']['id']}" if kind == "acls" else ""
            assert rig.kong(gateway).call("PUT", f"{nest}/{kind}/{row['id']}", row)[0] == 200
    for zone, documents in recording["horizons"].items():
        for one in documents:
            path = f"/{one['apiVersion']}/subscriptions/{one['metadata']['name']}"
            assert rig.horizon(zone).call("PUT", path, one)[0] == 200
    for stack, export in recording["stacks"].items():
        for one in export["deployment"]["resources"] if official else ():
            if one["type"] == "pulumi:providers:kong":  # As with `kongPlugin: official`.
                del one["inputs"]["kongWorkspace"], one["outputs"]["kongWorkspace"]
            elif one["type"].startswith("kong:"):
                del one["outputs"]["kong"]
        rig.pulumi("stack", "import", stack=stack, input=json.dumps(export))
    return recording


def holdings(rig):
    """The IDs of all on the servers, and each client's secret."""
    addresses, kinds = rig.addresses, ("consumers", "acls", "services", "plugins", "routes")
    found = {(name, row["id"]) for name in addresses.kongs for kind in kinds for row in rig.kong(name).entities(kind)}
    found |= {(zone, name) for zone in addresses.horizons for name in rig.horizon(zone).delivered}
    for zone in addresses.keycloaks:
        for realm in (keycloak := rig.keycloak(zone)).realms():
            clients = keycloak.admin.get(f"realms/{realm}/clients").json()
            found |= {(zone, realm, one["id"], one["clientId"], one.get("secret")) for one in clients}
    return found


@pytest.mark.parametrize("layout", ["single", "perZone"])
def test_nothing_is_deleted_and_no_secret_changes_even_when_the_run_is_killed(rig, layout):
    stacks = sorted(restore(rig, layout, official=layout == "perZone")["stacks"], key=lambda stack: stack == "dev")
    before, deleted = holdings(rig), []
    for zone in rig.addresses.keycloaks:
        rig.keycloak(zone).watch = lambda data: deleted.extend(re.findall(rb"^DELETE \S+", data))

    kill_at(rig, "pulumi", *UP, server=rig.kong("zone1-standard"), write=20, stack=stacks[0])
    rig.pulumi("cancel", "--yes", stack=stacks[0])
    for stack in stacks * 2:
        rig.pulumi(*UP, stack=stack)

    stand_ins = [*map(rig.kong, rig.addresses.kongs), *map(rig.horizon, rig.addresses.horizons)]
    assert deleted + [one.path for server in stand_ins for one in server.requests if one.method == "DELETE"] == []
    assert holdings(rig) >= before
    secret = rig.zonemesh("secrets", "show", rig.folder, "team0--app0").stdout.strip()
    assert works(rig.keycloak("zone1"), "dev", "team0--app0", secret)
    rig.zonemesh("drift", rig.folder, "--exit-code")
    resources = json.loads(rig.pulumi("stack", "export", stack=stacks[0]).stdout)["deployment"]["resources"]
    assert not [one["urn"] for one in resources if one["type"] in OLD or "team0--app0" in one["urn"]]


def test_a_stack_that_was_never_taken_over_can_be_destroyed(rig):
    restore(rig, "single")
    rig.pulumi("destroy", "--yes", "--skip-preview")
    assert all(len(one) > 2 and not one[3].startswith("team") for one in holdings(rig))
