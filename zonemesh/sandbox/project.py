"""A throw-away Pulumi project that runs the user's program with its own home, backend, configuration and plugins."""

import os
import shlex
import shutil
import sys
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

import yaml

from zonemesh.deploy.workspace import project_settings
from zonemesh.sandbox import tools

MAIN = "_in_sandbox.py"
"""Starts the user's program with the sandbox's addresses."""
DOWNLOAD = "download"
"""In place of a folder of official plugins: Pulumi fetches them."""
_STAND_INS = {"keycloak": "zonemesh.sandbox.keycloak_plugin", "kubernetes": "zonemesh.sandbox.kubernetes_plugin"}
# Pulumi looks for its project upward from the current folder. Another project would meet the sandbox's backend.
_ENTER = """\
refuse() {{ echo "This shell acts on zonemesh's sandbox, so pulumi does not run $1. Open a new shell." >&2; exit 1; }}
for word; do case $word in -C* | -[!-]*C | --cwd | --cwd=*) refuse "with $word" ;; esac; done
at=$(pwd -P)
until [ -z "$at" ] || [ -f "$at/Pulumi.yaml" ] || [ -f "$at/Pulumi.yml" ] || [ -f "$at/Pulumi.json" ]; do
  at=${{at%/*}}
done
case $at in
  {sandbox}/*) ;;
  "" | {source}) cd {sandbox}/project || exit; echo "pulumi acts on zonemesh's sandbox." >&2 ;;
  *) refuse "in the project $at" ;;
esac"""


def create(folder: Path, source: Path, plugins: str | None = None) -> None:
    """Make `<folder>/project` of links to the project at `source`, all but its stack configuration."""
    project = folder / "project"
    (project / "stacks").mkdir(parents=True, exist_ok=True)
    (folder / "state").mkdir(exist_ok=True)
    for entry in source.iterdir():
        if entry.name == "plugins":  # through a link, its launchers would reach a venv by a path that misleads Python
            shutil.copytree(entry, project / entry.name, dirs_exist_ok=True)
        elif not entry.name.startswith((".", "Pulumi.")) and entry.name not in ("stacks", "venv"):
            link(project / entry.name, entry)
    settings = project_settings(source)
    (project / MAIN).write_text(f"from zonemesh.sandbox.rehearsal import run\n\nrun({settings.get('main', '.')!r})\n")
    ours = {key: value for key, value in settings.items() if key in ("name", "plugins")}
    ours |= {"runtime": {"name": "python", "options": {"toolchain": "pip"}}, "main": MAIN, "stackConfigDir": "stacks"}
    (project / "Pulumi.yaml").write_text(yaml.safe_dump(ours))
    _install(folder / "home" / "plugins", plugins)
    enter = _ENTER.format(sandbox=shlex.quote(str(folder)), source=shlex.quote(str(source)))
    # Each run lists Python's packages to learn which plugins to fetch. With none to fetch, that time is saved.
    unlisted = 'case "$*" in "-m pip list "*) echo "[]"; exit ;; esac'
    offline = "export PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION=true"
    fetches = (folder / "home" / "plugins").is_symlink()
    _script(folder / "bin" / "pulumi", [tools.pulumi()], enter, "" if fetches else offline)
    _script(folder / "python", [sys.executable], "" if fetches else unlisted)


def environment(folder: Path) -> dict[str, str]:
    """What `pulumi` and `zonemesh` need in order to act on this project. Left in a shell, it reaches nothing real."""
    first = (str(folder / "bin"), str(Path(sys.executable).parent))
    return {
        "PATH": os.pathsep.join(dict.fromkeys((*first, *os.get_exec_path()))),
        "ZONEMESH_PULUMI": str(tools.pulumi()),
        "KUBECONFIG": str(folder / "kubeconfig"),
        "PULUMI_HOME": str(folder / "home"),
        # Pulumi writes a state's file of metadata in place, so a killed run could leave it empty and unreadable.
        "PULUMI_BACKEND_URL": f"file://{folder / 'state'}?metadata=skip",
        "PULUMI_CONFIG_PASSPHRASE": "sandbox",
        "PULUMI_PYTHON_CMD": str(folder / "python"),
        "PULUMI_IGNORE_AMBIENT_PLUGINS": "true",
        "PULUMI_SKIP_UPDATE_CHECK": "true",
        "PULUMI_DIY_BACKEND_DISABLE_CHECKPOINT_BACKUPS": "true",
    }


def link(path: Path, target: Path) -> None:
    if path.is_symlink():
        path.unlink()
    path.symlink_to(target)


def _install(folder: Path, plugins: str | None) -> None:
    if folder.exists():
        return
    if plugins == DOWNLOAD:
        folder.parent.mkdir(exist_ok=True)
        link(folder, tools.cached("plugins", lambda _: None))
        return
    for name in (*_STAND_INS, "kong"):
        program = f"pulumi-resource-{name}"
        if plugins and (official := Path(plugins, program).absolute()).exists():
            command = [str(official)]
        elif name in _STAND_INS:
            command = [sys.executable, "-P", "-m", _STAND_INS[name]]
        else:
            continue
        _script(folder / f"resource-{name}-v{version(f'pulumi-{name}')}" / program, command)


def _script(path: Path, command: Sequence[str | Path], *before: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(("#!/bin/sh", *before, f'exec {shlex.join(map(str, command))} "$@"\n')))
    path.chmod(0o755)
