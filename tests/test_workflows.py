"""The GitHub workflows that `zonemesh init` writes. Their shell steps run here, on a repository of the test's own."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from zonemesh import scaffold

TEXTS = {path.name: path.read_text() for path in (Path(__file__).parents[1] / ".github/workflows").iterdir()}
WORKFLOWS = {name: yaml.load(text, yaml.BaseLoader) for name, text in TEXTS.items()}


def shell(script, cwd, **env):
    identity = {f"GIT_{who}_{what}": "test" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
    env = os.environ | identity | {name: str(value) for name, value in env.items()}
    return subprocess.run(["bash", "-ec", script], cwd=cwd, env=env, capture_output=True, text=True)


def scripts(workflow, job):
    """The job's own shell steps, each with its folder."""
    steps = WORKFLOWS[workflow]["jobs"][job]["steps"]
    return [(step["run"], step.get("working-directory", "")) for step in steps if "run" in step and "name" in step]


@pytest.fixture
def repository(tmp_path):
    scaffold.write(folder := tmp_path / "repository")
    (folder / "venv").symlink_to(sys.prefix)
    shell("echo venv >>.gitignore; git init -b main; git add .; git commit -m base", folder).check_returncode()
    return folder


def propose(repository, edit):
    """A pull request's commit. The working tree is back on the base afterwards."""
    done = shell(f"git switch -qc proposed; {edit}; git add -Af . ':!venv'; git commit -qm edit", repository)
    done.check_returncode()
    return shell("git rev-parse HEAD; git switch -q main; git remote add origin .", repository).stdout.strip()


def plan(repository, commit):
    """The reports by name."""
    temp = repository.parent
    env = {"RUNNER_TEMP": temp, "GITHUB_WORKSPACE": repository, "GITHUB_STEP_SUMMARY": temp / "summary"}
    for script, folder in scripts("plan.yml", "plan"):
        shell(script, folder.replace("${{ runner.temp }}", str(temp)) or repository, PROPOSED=commit, **env)
    return {path.name: path.read_text() for path in (temp / "reports").iterdir()}


def test_what_a_fork_can_start_gets_no_secret():
    assert not any("pull_request_target" in workflow["on"] for workflow in WORKFLOWS.values())
    for name in ("validate.yml", "plan.yml", "comment.yml", "ci.yml"):
        assert "secrets" not in TEXTS[name]
    assert "head.repo.full_name == github.repository" in WORKFLOWS["preview.yml"]["jobs"]["preview"]["if"]
    assert WORKFLOWS["plan.yml"]["on"]["workflow_run"]["workflows"] == [WORKFLOWS["validate.yml"]["name"]]


def test_the_plan_reads_a_pull_request_and_runs_none_of_its_code(repository):
    code = "mkdir zonemesh; echo 'raise SystemExit(9)' | tee zonemesh/__init__.py sitecustomize.py yaml.py"
    reports = plan(repository, propose(repository, f"git rm stacks/dev/teams/orders/checkout.yaml; {code}"))
    assert list(reports) == ["dev.2.md"]
    assert "checkout" in reports["dev.2.md"]
    assert shell("git status --short", repository).stdout == ""


def check(repository, commit):
    ((script, _),) = scripts("validate.yml", "validate")
    return shell(f"git merge -q --no-ff -m merge {commit}; {script}", repository)


@pytest.mark.parametrize("shared", ["../common", "../../common"])
def test_an_included_folder_is_read_and_is_no_environment(repository, shared):
    settings = f"{{apiVersion: zonemesh/v1, kind: Settings, metadata: {{name: all}}, spec: {{include: [{shared}]}}}}"
    move = f"cd stacks/dev; mkdir {shared}; git mv teams {shared}; echo '{settings}' >settings.yaml; git add -A"
    shell(f"{move}; git commit -m share", repository).check_returncode()
    commit = propose(repository, f"git rm stacks/dev/{shared}/teams/orders/checkout.yaml")
    reports = plan(repository, commit)
    assert list(reports) == ["dev.2.md"]
    assert "checkout" in reports["dev.2.md"]
    assert check(repository, commit).returncode == 0


def test_a_folder_that_loses_its_environment_fails(repository):
    commit = propose(repository, "git rm stacks/dev/environment.yaml")
    assert list(plan(repository, commit)) == ["dev.1.md"]
    assert check(repository, commit).returncode == 1


def test_a_broken_manifest_fails_the_check_and_shows_in_the_plan(repository):
    commit = propose(repository, "echo 'spec: [' >>stacks/dev/zones/north.yaml")
    assert "north.yaml" in plan(repository, commit)["dev.1.md"]
    done = check(repository, commit)
    assert done.returncode == 1
    assert "::error file=stacks/dev/zones/north.yaml" in done.stdout


@pytest.mark.parametrize(
    ("provider", "options"), [("", ""), ("awskms://alias/key", " --secrets-provider awskms://alias/key")]
)
def test_up_gives_new_stacks_the_secrets_provider(tmp_path, provider, options):
    (tmp_path / "venv/bin").mkdir(parents=True)
    (tmp_path / "venv/bin/zonemesh").symlink_to("/bin/echo")
    ((script, _),) = scripts("connected.yml", "run")
    assert shell(script, tmp_path, NAME="dev", TASK="up", SECRETS_PROVIDER=provider).stdout == (
        f"up stacks/dev --yes{options}\n"
    )
