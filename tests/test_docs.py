"""The manual's commands give what it shows, and what it points at exists."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer.main

from zonemesh.cli.main import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def commands(page):
    lines = (line for block in blocks(page, "sh") for line in block.splitlines())
    return [shlex.split(line, comments=True) for line in lines if line.startswith("zonemesh ")]


@pytest.fixture
def shell(tmp_path):
    """Runs a line in a repository that holds the example environments."""

    def run(line):
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.run(line, shell=True, cwd=tmp_path, env=os.environ | {"PATH": path}, text=True, **streams)

    shutil.copytree(ROOT / "stacks", tmp_path / "stacks")
    run(
        "git init && git add . && git -c user.name=test -c user.email=test@example.com commit -m base"
    ).check_returncode()
    return run


def test_the_readme_shows_a_real_plan_trace_and_picture(shell):
    for step in re.split(r"^\$ ", blocks(PAGES[0], "console")[0], flags=re.MULTILINE)[1:]:
        command, _, shown = step.partition("\n")
        assert re.fullmatch(".*".join(map(re.escape, shown.split("...\n"))), shell(command).stdout, re.DOTALL)
    assert blocks(PAGES[0], "mermaid")[0] in shell("zonemesh plan stacks/dev --markdown").stdout


def test_the_offline_examples_run(shell):
    offline = "validate", "plan", "trace", "graph", "render"
    lines = {shlex.join(words) for page in PAGES for words in commands(page) if words[1] in offline}
    assert len(lines) > 5
    for line in sorted(lines):
        assert (done := shell(line)).returncode == 0, f"{line}: {done.stdout}"


@each_page
def test_commands_and_their_options_exist(page):
    for words in commands(page):
        command, rest = typer.main.get_command(app), words[1:]
        while hasattr(command, "commands"):
            command = command.commands[rest.pop(0) if rest[0] in command.commands else "list"]
        assert {word for word in rest if word.startswith("--")} <= {name for p in command.params for name in p.opts}


def test_each_command_has_an_example_in_its_help():
    waiting = [typer.main.get_command(app)]
    for command in waiting:
        if hasattr(command, "commands"):
            waiting += command.commands.values()
        else:
            assert re.search(rf"Example: .*zonemesh .*{command.name if command.name != 'list' else ''}", command.help)


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        text = (page.parent / target if target else page).read_text()
        headings = {re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in re.findall("(?m)^#+ (.*)", text)}
        assert not anchor or anchor in headings


def test_the_specifications_map_names_tests_that_exist():
    sources = "".join(file.read_text() for file in (ROOT / "tests").rglob("test_*.py"))
    rows = [line for line in (ROOT / "tests/specification.md").read_text().splitlines() if line.endswith("` |")]
    named = {name for row in rows for name in re.findall("`(.*?)`", row.split(" | ")[1])}
    assert len(named) > 40
    assert named - set(re.findall(r"def test_(\w+)", sources)) == set()
