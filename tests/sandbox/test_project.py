"""The `pulumi` on a sandbox's PATH, with a CLI that only says where it was run."""

import subprocess

import pytest

from zonemesh.sandbox import project


@pytest.fixture
def pulumi(tmp_path, monkeypatch):
    for name in ("my project/stacks", "my project/nested", "other/deep", "nowhere", "sandbox"):
        (tmp_path / name).mkdir(parents=True)
    for name in ("my project/Pulumi.yaml", "my project/nested/Pulumi.yaml", "other/Pulumi.yml"):
        (tmp_path / name).write_text("name: mine")
    (cli := tmp_path / "cli").write_text("#!/bin/sh\npwd -P")
    cli.chmod(0o755)
    monkeypatch.setenv("ZONEMESH_PULUMI", str(cli))
    project.create(tmp_path / "sandbox", tmp_path / "my project")

    def run(folder, *arguments):
        command = [tmp_path / "sandbox/bin/pulumi", *arguments]
        return subprocess.run(command, cwd=tmp_path / folder, capture_output=True, text=True)

    return run


@pytest.mark.parametrize("folder", ["my project", "my project/stacks", "nowhere"])
def test_it_acts_on_the_sandbox_and_says_so(pulumi, tmp_path, folder):
    done = pulumi(folder, "up")
    assert (done.stdout, done.stderr) == (f"{tmp_path}/sandbox/project\n", "pulumi acts on zonemesh's sandbox.\n")


@pytest.mark.parametrize(
    ("folder", "arguments"),
    [
        ("other", []),
        ("other/deep", []),
        ("my project/nested", []),
        ("my project", ["-C", "../other"]),
        ("my project", ["-yC", "../other"]),
        ("my project", ["--cwd=../other"]),
    ],
)
def test_it_runs_nothing_for_another_project(pulumi, folder, arguments):
    done = pulumi(folder, "up", *arguments)
    assert (done.returncode, done.stdout) == (1, "")
    assert "Open a new shell" in done.stderr
