"""A copy of `tests/environments/three-zones` on disk, which a test edits and asks through the commands."""

import json
import shutil
from pathlib import Path

import yaml
from typer.testing import CliRunner

from tests import estates as e
from zonemesh.cli.main import app

ENVIRONMENTS = Path(__file__).parents[1] / "environments"
API, TYPE = "/depot/stock/v3", "com.acme.parcel.shipped.v2"
STOREFRONT = e.application("storefront", "shop", "dataplane2")
TRACKER = e.application("tracker", "logistics", "dataplane2")


class Project:
    def __init__(self, root, source=None):
        self.folder, self.base = root / "dev", root / "base"
        shutil.copytree(source or ENVIRONMENTS / "three-zones", self.folder)
        if not source:  # where the files in team-files expect it
            self.edit("teams/shop/storefront.yaml", "dataplane3", "dataplane2")
        self.commit()

    def commit(self):
        """What is there now becomes the base of a plan."""
        shutil.rmtree(self.base, ignore_errors=True)
        shutil.copytree(self.folder, self.base)

    def write(self, name, *documents):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(yaml.safe_dump_all(json.loads(json.dumps(documents))))
        return name

    def settings(self, **spec):
        self.write("settings.yaml", e.manifest("Settings", "settings", **spec))

    def edit(self, pattern, old, new):
        files = [file for file in self.folder.glob(pattern) if old in file.read_text()]
        assert files, f"no {pattern} has {old!r}"
        for file in files:
            file.write_text(file.read_text().replace(old, new))

    def run(self, command, *arguments):
        return CliRunner().invoke(app, [command, str(self.folder), *map(str, arguments)], catch_exceptions=False)

    def json(self, command, *arguments):
        return json.loads(self.run(command, *arguments, "--json").stdout)

    def problems(self, severity="error"):
        return [one for one in self.json("validate")["problems"] if one["severity"] == severity]

    def refuses(self, file, path, words):
        """That field is at fault, and nothing in another file."""
        errors = self.problems()
        assert {one["file"] for one in errors} == {file}
        assert any(one["path"] == path and words in one["message"] for one in errors), errors

    def approve(self, name, *options):
        assert self.run("approve", name, *options, "--name", "Ann", "--email", "ann@example.com").exit_code == 0

    def status(self):
        return {one["name"]: one for one in self.json("status", "--offline")["objects"] if one["kind"] != "Approval"}

    def stopped(self):
        return {name: one["reason"] for name, one in self.status().items() if not one["ready"]}

    def careful(self):
        return json.dumps(self.json("plan", "--base", self.base)["careful"], ensure_ascii=False)
