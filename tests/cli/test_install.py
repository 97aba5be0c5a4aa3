"""A newcomer's first steps, outside the checkout. Only zonemesh is installed anew: its libraries are lent."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

from zonemesh import __version__
from zonemesh.sandbox import place, processes

pytestmark = pytest.mark.live
ROOT = Path(__file__).parents[2]
SOURCES = "zonemesh components .github .gitignore .python-version Pulumi.yaml __main__.py pyproject.toml README.md"


def shell(script, cwd, **env):
    done = subprocess.run(["sh", "-ec", script], cwd=cwd, env=os.environ | env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel(source):
    shell(f"'{sys.executable}' -m hatchling build --target wheel", source)
    (built,) = source.glob("dist/*.whl")
    names = zipfile.ZipFile(built).namelist()
    assert "zonemesh/py.typed" in names
    assert {name.partition("/")[0] for name in names} == {"zonemesh", f"zonemesh-{__version__}.dist-info"}
    return built.as_uri()


def git_url(source):
    shell("git init && git add . && git -c user.name=test -c user.email=test@example.com commit -m all", source)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [wheel, git_url])
def test_init_writes_a_project_that_the_sandbox_deploys(package, tmp_path):
    source, tools, project = tmp_path / "source", tmp_path / "tools", tmp_path.resolve() / "platform"
    source.mkdir()
    for name in SOURCES.split():
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / name)
    url = package(source)
    venv.create(tools, symlinks=True)
    (next(tools.glob("lib/*/site-packages")) / "lent.pth").write_text(sysconfig.get_path("purelib"))
    path = f"{tools}/bin:{os.environ['PATH']}"
    shell(f"python -m pip install --no-deps --no-build-isolation --ignore-installed '{url}'", tmp_path, PATH=path)
    assert shell("python -c 'import zonemesh; print(zonemesh.__file__)'", tmp_path, PATH=path).startswith(str(tools))

    assert shell("zonemesh --version && zonemesh init platform", tmp_path, PATH=path).startswith("zonemesh 0.")
    assert url in (project / "requirements.txt").read_text()
    assert (project / ".github/workflows/plan.yml").exists()
    try:
        shell("zonemesh sandbox up stacks/dev", project, PATH=path)
        assert "health" in shell('eval "$(zonemesh sandbox env)"; zonemesh verify stacks/dev', project, PATH=path)
    finally:
        processes.remove(place.folder_for(project))
