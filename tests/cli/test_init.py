import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from typer.testing import CliRunner

from zonemesh import estate, scaffold
from zonemesh.cli.main import app
from zonemesh.errors import Failure

ROOT = Path(__file__).parents[2]


def test_init_writes_a_project_whose_own_tests_pass(tmp_path):
    project = tmp_path / "My Platform"
    assert CliRunner().invoke(app, ["init", str(project)], catch_exceptions=False).exit_code == 0

    top = {"Pulumi.yaml", "__main__.py", "requirements.txt", "components", "plugins", "stacks", "tests", "Makefile"}
    assert top < {path.name for path in project.iterdir()}
    workflows = {path.name for path in (project / ".github/workflows").iterdir()}
    assert ("plan.yml" in workflows, "ci.yml" in workflows) == (True, False)
    settings = yaml.safe_load((project / "Pulumi.yaml").read_text())
    assert settings["name"] == "my-platform"
    assert settings["runtime"]["options"] == {"toolchain": "pip", "virtualenv": "venv"}
    assert (project / ".python-version").read_text() == "3.15\n"
    for plugin in settings["plugins"]["providers"]:
        assert os.access(project / plugin["path"] / f"pulumi-resource-{plugin['name']}", os.X_OK)
    for file in project.glob("stacks/dev/**/*.yaml"):
        assert "$defs" in json.loads((file.parent / re.search(r"\$schema=(.*)", file.read_text())[1]).read_text())
    read = estate.read(project / "stacks/dev")
    assert (read.warnings, len(read.topology.subscriptions)) == ((), 1)
    for arguments in (["-m", "pytest", "tests"], ["-c", "from components import Zone, program"]):
        subprocess.run([sys.executable, *arguments], cwd=project, check=True)


def test_init_overwrites_nothing(tmp_path):
    (tmp_path / "README.md").write_text("mine")
    (tmp_path / "Makefile").write_text("mine")
    with pytest.raises(Failure, match="already has Makefile; nothing was written"):
        scaffold.write(tmp_path)
    assert len(list(tmp_path.iterdir())) == 2
    (tmp_path / "Makefile").unlink()
    scaffold.write(tmp_path)
    assert (tmp_path / "README.md").read_text() == "mine"


def test_schema_prints_json():
    assert "Zone" in json.loads(CliRunner().invoke(app, ["schema"]).stdout)["$defs"]


def test_the_template_has_no_warning_with_a_second_zone(tmp_path):
    scaffold.write(tmp_path)
    folder = tmp_path / "stacks/dev"
    for source, target in ("zones/north.yaml", "zones/south.yaml"), ("teams/shipping/labels.yaml",) * 2:
        (folder / target).write_text((folder / source).read_text().replace("north", "south"))
    read = estate.read(folder)
    assert (read.warnings, [one.zone for one in read.topology.subscriptions]) == ((), ["south"])
