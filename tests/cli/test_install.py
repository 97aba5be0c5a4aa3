"""A newcomer's first steps, outside the checkout. Only zonemesh is installed anew: its libraries are lent."""

import os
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
    """By way of an sdist, as `python -m build` and `uv build` make it."""
    build = f"'{sys.executable}' -m hatchling build --target"
    shell(f"{build} sdist; cd dist; tar xf *.tar.gz; cd zonemesh-*/; {build} wheel", source)
    (built,) = source.glob("dist/*/dist/*.whl")
    names = zipfile.ZipFile(built).namelist()
    assert {"zonemesh/py.typed", "zonemesh/components/zone.py"} < set(names)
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
        (ROOT / name).copy_into(source, follow_symlinks=False)
    url = package(source)
    venv.create(tools, symlinks=True)
    (next(tools.glob("lib/*/site-packages")) / "lent.pth").write_text(sysconfig.get_path("purelib"))
    path = f"{tools}/bin:{os.environ['PATH']}"
    shell(f"python -m pip install --no-deps --no-build-isolation --ignore-installed '{url}'", tmp_path, PATH=path)
    assert shell("python -c 'import zonemesh.components as c; print(c.__file__)'", tmp_path, PATH=path).startswith(
        str(tools)
    )

    assert shell("zonemesh --version && zonemesh init platform", tmp_path, PATH=path).split()[1] == __version__
    assert url in (project / "requirements.txt").read_text()
    assert (project / ".github/workflows/plan.yml").exists()
    try:
        shell("zonemesh sandbox up stacks/dev", project, PATH=path)
        assert "health" in shell('eval "$(zonemesh sandbox env)"; zonemesh verify stacks/dev', project, PATH=path)
    finally:
        processes.remove(place.folder_for(project))
