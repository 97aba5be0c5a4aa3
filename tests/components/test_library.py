"""Programs of one's own."""

import json
import re
import shutil

from tests.one_zone import OneZone, works
from tests.rig import ROOT


def test_the_documented_program_deploys_with_an_output_as_password(rig, monkeypatch):
    source = re.search(r"```python\n(.*?)```", (ROOT / "docs/library.md").read_text(), re.DOTALL)[1]
    project, keycloak = rig.program(source), rig.keycloak("north")
    zone = OneZone.on(rig, monkeypatch)
    zone.folder, zone.admin["password"] = project / "environment", ""
    zone.write()
    own = {"cwd": project, "stack": "platform"}
    keycloak.add_realm("rover")
    keycloak.add_client("rover", "rover", "as-the-chart-made-it")

    rig.pulumi("config", "set", "--secret", "keycloakPassword", keycloak.password, **own)
    rig.pulumi("up", "--yes", "--skip-preview", **own)
    outputs = json.loads(rig.pulumi("stack", "output", "--json", "--show-secrets", **own).stdout)
    assert outputs["links"]["gatewayIssuer"] == f"{keycloak.url}/realms/dev"
    assert works(keycloak, "dev", "shop--till", outputs["tillSecret"])
    assert "shop--till" in {consumer["username"] for consumer in rig.kong("north-main").entities("consumers")}
    state = rig.pulumi("stack", "export", **own).stdout
    assert keycloak.password not in state and outputs["tillSecret"] not in state
    assert works(keycloak, "rover", "rover", "as-the-chart-made-it")


def test_the_example_takes_its_servers_from_another_stack_and_works_with_the_commands(rig):
    rig.relocate = False
    keycloak, kong, example = rig.keycloak("north"), rig.kong("north-standard"), ROOT / "examples/own-program"
    exports = f"""
        import pulumi
        pulumi.export("keycloakUrl", "{keycloak.url}")
        pulumi.export("keycloakPassword", pulumi.Output.secret("{keycloak.password}"))
        pulumi.export("kongAdminUrl", "{kong.url}")
    """
    rig.pulumi("up", "--yes", "--skip-preview", cwd=rig.program(exports, "servers"))
    project = rig.program((example / "__main__.py").read_text())
    folder = shutil.copytree(example / "stacks/dev", project / "stacks/dev")
    rig.pulumi("config", "set", "servers", "organization/servers/dev", cwd=project)

    rig.zonemesh("up", folder, "--yes")
    outputs = json.loads(rig.pulumi("stack", "output", "--json", "--show-secrets", cwd=project).stdout)
    assert outputs["tokenUrl"] == "https://login.north.example.com/auth/realms/dev/protocol/openid-connect/token"
    assert works(keycloak, "dev", "shop--till", outputs["tillSecret"])
    assert kong.call("DELETE", "/consumers/shop--till")[0] == 204
    drift = json.loads(rig.zonemesh("drift", folder, "--fix", "--json").stdout)
    assert ("consumer", "shop--till") in {(one["kind"], one["name"]) for one in drift["fixed"]}
    assert drift["drift"] == drift["pending"] == []

    # Only the program changes.
    with (project / "__main__.py").open("a") as program:
        program.write('pulumi.ComponentResource("my:index:Thing", "mine")')
    assert rig.changes(cwd=project) == {"create": ["mine"]}
    report = json.loads(rig.zonemesh("preview", folder, "--json").stdout)
    assert (report["changed"], report["changes"], len(report["others"])) == (True, [], 1)
