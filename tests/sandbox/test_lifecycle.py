"""`zonemesh sandbox` as a user runs it, in a project of its own."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import httpx
import psutil
import pytest

from tests.sandbox.zones import ENVIRONMENT, outside_gateway, zone
from zonemesh.sandbox import place, processes, tools
from zonemesh.sandbox.relocation import Addresses

pytestmark = pytest.mark.live
ROOT = Path(__file__).resolve().parents[2]
ZONEMESH = str(Path(sys.executable).with_name("zonemesh"))
MARK = "ZONEMESH_TEST_PROJECT"


@pytest.fixture
def project(tmp_path, monkeypatch):
    root = tmp_path.resolve() / "my project"
    (root / "stacks/dev").mkdir(parents=True)
    for name in ("Pulumi.yaml", "__main__.py"):
        shutil.copy(ROOT / name, root)
    for name in ("components", "plugins"):
        (root / name).symlink_to(ROOT / name)
    (root / "stacks/Pulumi.dev.yaml").write_text("not: [valid")
    (root / "stacks/dev/environment.yaml").write_text(ENVIRONMENT)
    (root / "stacks/dev/west.yaml").write_text(zone("west"))
    monkeypatch.chdir(root)
    monkeypatch.setenv("PULUMI_HOME", str(tmp_path / "users-home"))
    monkeypatch.setenv(MARK, str(root))
    yield root
    processes.remove(place.folder_for(root))


def shell(script, check=True):
    script = f'PATH="{Path(ZONEMESH).parent}:$PATH"; {script}'
    done = subprocess.run(["sh", "-c", script], capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert (done.returncode == 0) == check, done.stdout + done.stderr
    return done


def inside(command, check=True):
    return shell(f'eval "$(zonemesh sandbox env)" && {command}', check)


def leftovers(project):
    """The processes that descend from this test's commands, by a variable that they inherit."""
    marked = (
        p for p in psutil.process_iter(["environ", "name"]) if (p.info["environ"] or {}).get(MARK) == str(project)
    )
    return [p.info["name"] for p in marked]


def assert_gone(project):
    deadline = time.monotonic() + 30
    while (leftovers(project) or place.folder_for(project).exists()) and time.monotonic() < deadline:
        time.sleep(0.1)
    assert leftovers(project) == []
    assert not place.folder_for(project).exists()


def test_a_sandbox_deploys_follows_edits_grows_and_goes(project, tmp_path):
    before = sorted(project.rglob("*"))
    assert "Kong stand-in" in shell("zonemesh sandbox up stacks/dev").stdout
    table = place.folder_for(project) / "addresses.json"
    first = json.loads(table.read_text())
    health = {"url": f"http://127.0.0.1:{first['fronts']['west-standard']}/zone-health", "trust_env": False}
    assert httpx.head(**health, headers={"Host": "api.west.invalid.localhost"}).status_code == 200
    assert httpx.get(f"{first['kongs']['west-standard']}/routes", trust_env=False).status_code == 401
    for server in processes.servers_in(place.folder_for(project)):
        assert {c.laddr.ip for c in server.process.net_connections() if c.status == "LISTEN"} == {"127.0.0.1"}
    inside("pulumi up --yes --skip-preview --refresh --expect-no-changes")
    assert sorted(project.rglob("*")) == before

    assert "there are kong-west-standard" in shell("zonemesh sandbox fail kong-east", check=False).stderr
    shell("zonemesh sandbox fail kong-west-standard --match '^GET /routes' --status 500")
    assert httpx.get(f"{first['kongs']['west-standard']}/routes", trust_env=False).status_code == 500
    shell("zonemesh sandbox mend")
    assert httpx.get(f"{first['kongs']['west-standard']}/routes", trust_env=False).status_code == 401

    (project / "stacks/dev/edge.yaml").write_text(outside_gateway("edge"))
    assert "orders" in inside("pulumi preview --diff").stdout
    shell("zonemesh sandbox up stacks/dev")
    second = json.loads(table.read_text())
    assert second["keycloaks"]["west"] == first["keycloaks"]["west"]
    orders = f"http://127.0.0.1:{second['fronts']['edge']}/orders"
    assert httpx.get(orders, headers={"Host": "orders.invalid.localhost"}, trust_env=False).status_code == 401

    (project / "stacks/dev/environment.yaml").write_text(ENVIRONMENT.replace("dev", "prod"))
    assert "holds environment dev" in shell("zonemesh sandbox up stacks/dev", check=False).stderr
    assert "is down" in inside("zonemesh sandbox down && zonemesh preview stacks/dev", check=False).stderr
    assert_gone(project)
    assert not (tmp_path / "users-home").exists()
    assert "no sandbox is running" in inside("echo on to the real servers", check=False).stderr


def test_keycloak_follows_the_base_path_of_the_manifests_and_plain_pulumi_deploys(project):
    (project / "stacks/dev/west.yaml").write_text(zone("west").replace("/auth/admin/", "/admin/"))
    shell("zonemesh sandbox up stacks/dev --no-deploy")
    assert json.loads(inside("pulumi stack output --json").stdout) == {}
    issuer = (
        f"http://127.0.0.1:{httpx.URL(Addresses.read(place.folder_for(project)).keycloaks['west']).port}/realms/dev"
    )
    assert f'"{issuer}"' in inside("pulumi up --yes --skip-preview").stdout
    assert httpx.get(f"{issuer}/.well-known/openid-configuration", trust_env=False).json()["issuer"] == issuer
    inside("zonemesh verify stacks/dev")


def test_a_failed_start_leaves_nothing(project):
    (project / "stacks/dev/west.yaml").unlink()
    (project / "__main__.py").write_text("import pulumi\nraise pulumi.RunError('the program is broken')")
    assert "the program is broken" in shell("zonemesh sandbox up stacks/dev", check=False).stderr
    assert leftovers(project) == []
    assert not place.folder_for(project).exists()


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_start_leaves_nothing(project, how):
    command = [ZONEMESH, "sandbox", "up", "stacks/dev"]
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a background job inherits that it is ignored
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, start_new_session=True, preexec_fn=heed
    ) as process:
        assert any("Starting Keycloak" in line for line in process.stderr)
        assert "java" in leftovers(project) or "sh" in leftovers(project)
        os.killpg(process.pid, how)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode != 0
    assert_gone(project)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--kong nonsense", "GATEWAY=ADMIN_URL"),
        ("--kong east-standard=http://127.0.0.1:1", "there are west-standard"),
        ("--plugins stacks", "holds no program"),
    ],
)
def test_a_bad_option_starts_nothing(project, options, message):
    assert message in shell(f"zonemesh sandbox up stacks/dev {options}", check=False).stderr
    assert not place.folder_for(project).exists()


def test_a_cache_entry_is_made_once_and_an_unfinished_one_again(tmp_path, monkeypatch):
    monkeypatch.setenv("ZONEMESH_CACHE", str(tmp_path))
    folder = tools.cached("tool", lambda folder: (folder / "half").touch())
    (folder / ".complete").unlink()
    make = "lambda folder: (print('made'), time.sleep(0.2), (folder / 'whole').touch())"
    script = f"import time; from {tools.__name__} import cached; assert (cached('tool', {make}) / 'whole').exists()"
    both = [subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True) for _ in range(2)]
    assert sorted(process.communicate()[0] for process in both) == ["", "made\n"]
    assert [process.returncode for process in both] == [0, 0]
    assert not (folder / "half").exists()
