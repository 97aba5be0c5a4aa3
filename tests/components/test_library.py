import json
import re

from tests.one_zone import OneZone, works
from tests.rig import ROOT


def test_the_documented_program_deploys_with_an_output_as_password(rig, monkeypatch):
    source = re.search(r"```python\n(.*?)```", (ROOT / "docs/library.md").read_text(), re.DOTALL)[1]
    project, keycloak = rig.program(source), rig.keycloak("north")
    zone = OneZone.on(rig, monkeypatch)
    zone.folder, zone.admin["password"] = project / "environment", ""
    zone.write()
    own = {"cwd": project, "stack": "platform"}

    rig.pulumi("config", "set", "--secret", "keycloakPassword", keycloak.password, **own)
    rig.pulumi("up", "--yes", "--skip-preview", **own)
    outputs = json.loads(rig.pulumi("stack", "output", "--json", "--show-secrets", **own).stdout)
    assert outputs["links"]["gatewayIssuer"] == f"{keycloak.url}/realms/dev"
    assert works(keycloak, "dev", "shop--till", outputs["tillSecret"])
    assert "shop--till" in {consumer["username"] for consumer in rig.kong("north-main").entities("consumers")}
    state = rig.pulumi("stack", "export", **own).stdout
    assert keycloak.password not in state and outputs["tillSecret"] not in state
    assert rig.changes(**own) == {}
