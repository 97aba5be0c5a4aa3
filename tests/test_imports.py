"""Each stage imports only earlier ones."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PURE = ("zonemesh.errors", "zonemesh.manifests", "zonemesh.topology", "zonemesh.entities")
PULUMI = ("pulumi", "pulumi_kong", "pulumi_keycloak", "pulumi_kubernetes")
COMPONENTS = ("components", "zonemesh.components")


def imports(folder):
    for file in sorted((ROOT / folder).rglob("*.py")):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from ((file, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield from ((file, f"{node.module}.{alias.name}") for alias in node.names)


def within(module, packages):
    return f"{module}.".startswith(tuple(f"{package}." for package in packages))


@pytest.mark.parametrize("stage", ["manifests", "topology", "entities"])
def test_a_pure_stage_imports_only_itself_and_earlier_stages(stage):
    earlier = PURE[: PURE.index(f"zonemesh.{stage}") + 1]
    ours = [(file, name) for file, name in imports(f"zonemesh/{stage}") if within(name, ["zonemesh", *PULUMI])]
    assert ours
    assert [(file, name) for file, name in ours if not within(name, earlier)] == []


@pytest.mark.parametrize(
    ("folder", "forbidden"),
    [
        ("zonemesh", COMPONENTS),
        ("components", (*COMPONENTS, "zonemesh.sandbox", "zonemesh.cli")),
        ("zonemesh/review", (*PULUMI, "zonemesh.sandbox", "zonemesh.cli")),
        ("zonemesh/operate", ("zonemesh.cli",)),
        ("zonemesh/providers", ("zonemesh.sandbox", "zonemesh.cli", "zonemesh.operate", "zonemesh.review")),
    ],
)
def test_no_import_runs_against_the_direction(folder, forbidden):
    found = list(imports(folder))
    assert found
    assert [(file, name) for file, name in found if within(name, forbidden)] == []
