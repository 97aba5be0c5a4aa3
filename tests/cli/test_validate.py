import json

import pytest
from typer.testing import CliRunner

from tests.manifests.samples import TEXT
from zonemesh.cli.main import app


@pytest.fixture
def validate(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "dev").mkdir()

    def run(text, *options, name="all.yaml"):
        (tmp_path / "dev" / name).write_text(text)
        return CliRunner().invoke(app, ["validate", "dev", *options], catch_exceptions=False)

    return run


def test_a_clean_folder_passes_even_strictly(validate):
    result = validate(TEXT, "--json", "--strict")
    assert (result.exit_code, json.loads(result.stdout)) == (0, {"problems": []})


def test_a_warning_fails_only_strictly(validate):
    text = TEXT.replace("$<env:NORTH_PASSWORD>", "hunter2")
    result = validate(text, "--json")
    (problem,) = json.loads(result.stdout)["problems"]
    assert "hunter2" not in problem.pop("message")
    line = text.splitlines().index("        password: hunter2") + 1
    path = "spec.identityProviders[0].admin.password"
    assert problem == {"severity": "warning", "file": "all.yaml", "line": line, "path": path}
    assert (result.exit_code, validate(text, "--strict").exit_code) == (0, 1)


def test_an_error_is_one_line_that_a_terminal_can_follow(validate):
    result = validate(TEXT.replace("realmName", '"realm\\eName"', 1))
    expected = "dev/all.yaml:6: error: spec.realm\\x1bName: unknown field"
    assert (result.exit_code, result.stdout.startswith(expected), result.stdout.count("\n")) == (1, True, 1)
    assert result.stderr == "dev is invalid: 1 error, 0 warnings\n"


def test_faults_in_an_object_and_between_others_come_together_without_their_echoes(validate):
    text = TEXT.replace("visibility: Enterprise", "visibility: Public").replace(
        "gateway:\n    name: edge", "gateway:\n    name: egde"
    )
    problems = json.loads(validate(text, "--json").stdout)["problems"]
    assert [problem["path"].split(".")[1] for problem in problems][:2] == ["visibility", "gateway"]
    assert not [problem for problem in problems if "north" in problem["message"]]


def test_a_missing_folder_is_a_problem(tmp_path):
    result = CliRunner().invoke(app, ["validate", str(tmp_path / "none"), "--json"])
    assert (result.exit_code, "there is no folder" in json.loads(result.stdout)["problems"][0]["message"]) == (1, True)


def test_a_manifest_cannot_write_its_own_github_annotation(validate):
    result = validate(TEXT.replace("realmName", '"a%\\n"', 1), "--github", name="a,b::c.yaml")
    assert result.stdout.startswith("::error file=dev/a%2Cb%3A%3Ac.yaml,line=6::spec.a%25%0A: unknown field")
    assert result.stdout.count("\n") == 1
