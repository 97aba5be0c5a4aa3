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
import yaml

from tests.cli.test_import import export
from zonemesh import estate
from zonemesh import manifests as m
from zonemesh.cli.main import app
from zonemesh.sandbox import tools

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
OFFLINE = re.compile(
    r"zonemesh (access|approve|graph|helm-values|import|init|plan|render|schema|trace|validate|status .*--offline)"
    r"|openssl |git |sed "
)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page):
    return re.findall(r"(?ms)^```(\w+)\n(.*?)^```", page.read_text())


def commands(page, program):
    """Each mention, in a block or within a sentence, as its words after the program's name."""
    lines = [line for language, text in blocks(page) if language in ("sh", "console") for line in text.splitlines()]
    prose = re.sub(r"(?ms)^```.*?^```", "", page.read_text())
    for line in (*lines, *re.findall(r"`([^`]+)`", prose)):
        if found := re.search(rf"(?:^|^\$ |\$\(|bin/){program} ([^)]*)", line):
            yield shlex.split(found[1], comments=True)


def options(words):
    return {word.partition("=")[0] for word in words if word.startswith("--")}


@pytest.fixture
def project(tmp_path):
    """A repository that holds the example environments."""
    shutil.copytree(ROOT / "stacks", (folder := tmp_path / "project") / "stacks")
    user = "git config user.name test && git config user.email test@example.com"
    shell(f"git init && {user} && git add . && git commit -m base", folder).check_returncode()
    return folder


def shell(line, folder):
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.run(line, shell=True, cwd=folder, env=env, text=True, **streams)


@each_page
def test_a_reader_can_follow_the_page(page, project):
    builds_on_readme = page != PAGES[0] and "stacks/live" in page.read_text()
    earlier = [block for block in blocks(PAGES[0]) if builds_on_readme and "stacks/live/" in block[1]]
    for language, text in earlier + blocks(page):
        if language == "yaml":
            file = project / re.match(r"# (stacks/\S+)\n", text)[1]
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)
        for line in text.splitlines() if language == "sh" else ():
            if line.startswith("kubectl get"):
                shutil.rmtree(project / "stacks/prod")
                (project / "export.yaml").write_text(yaml.safe_dump_all(export()))
            elif OFFLINE.match(line):
                assert (done := shell(line, project)).returncode == 0, f"{line}: {done.stdout}"
        for step in re.split(r"(?m)^\$ ", text)[1:] if language == "console" else ():
            command, _, shown = step.partition("\n")
            output = shell(command, project).stdout
            assert re.fullmatch(".*".join(map(re.escape, shown.split("...\n"))), output, re.DOTALL), output
    for file in project.glob("stacks/*/environment.yaml"):
        assert estate.derive(m.load(file.parent)).topology.environment == file.parent.name


@pytest.mark.parametrize(
    "page", [page for page in PAGES[2:] if page.name != "reference.md"], ids=lambda page: page.name
)
def test_a_page_is_in_the_readme_and_starts_with_an_example(page):
    assert f"(docs/{page.name})" in PAGES[0].read_text()
    assert "```" in page.read_text().partition("\n## ")[0]


@each_page
def test_commands_and_their_options_exist(page):
    for words in commands(page, "zonemesh"):
        command, rest = typer.main.get_command(app), list(words)
        while rest and hasattr(command, "commands") and not rest[0].startswith("--"):
            command = command.commands["list" if rest[0].startswith("stacks/") else rest.pop(0)]
        known = {"--help", *(name for p in command.params for name in p.opts + p.secondary_opts)}
        assert options(rest) <= known, words


@pytest.mark.live
def test_pulumi_has_the_commands_and_options_of_the_manual(tmp_path):
    env = os.environ | {"PULUMI_HOME": str(tmp_path), "PULUMI_SKIP_UPDATE_CHECK": "true"}
    for words in {tuple(words) for page in PAGES for words in commands(page, "pulumi")}:
        name = words[: 2 if words[0] in ("config", "stack") else 1]
        usage = subprocess.run([tools.pulumi(), *name, "--help"], env=env, capture_output=True, text=True).stdout
        forms = usage.partition("Usage:")[2].partition("Flags:")[0]  # A newer CLI lists `init` as an alias.
        assert all(re.search(rf"\b{word}\b", forms) for word in name)
        assert options(words) <= set(re.findall(r"--[\w-]+", usage)), words


def test_each_command_is_in_the_manual_and_has_an_example_in_its_help():
    named = {word for page in PAGES for words in commands(page, "zonemesh") for word in words[:2]} | {"list"}
    waiting = [typer.main.get_command(app)]
    for command in waiting:
        if hasattr(command, "commands"):
            waiting += command.commands.values()
        else:
            assert command.name in named
            assert re.search(rf"Example: .*zonemesh .*{command.name if command.name != 'list' else ''}", command.help)


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        text = (page.parent / target if target else page).read_text()
        headings = {re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in re.findall("(?m)^#+ (.*)", text)}
        assert not anchor or anchor in headings, f"{target}#{anchor}"


def test_the_specifications_map_names_tests_that_exist():
    sources = "".join(file.read_text() for file in (ROOT / "tests").rglob("test_*.py"))
    rows = [line for line in (ROOT / "tests/specification.md").read_text().splitlines() if line.endswith("` |")]
    named = {name for row in rows for name in re.findall("`(.*?)`", row.split(" | ")[1])}
    assert len(named) > 40
    assert named - set(re.findall(r"def test_(\w+)", sources)) == set()
