"""Each room imports only the rooms that it may, and no two modules need each other."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PLAIN = {"errors", "hosts", "stock_kong", "terms", "__version__"}
PURE = PLAIN | {"manifests", "topology", "entities", "estate", "desired"}
ALL = PURE | {"review", "servers", "providers", "deploy", "audit", "scaffold", "sandbox", "cli"}
MAY_IMPORT = {
    "manifests": PLAIN,
    "topology": PLAIN | {"manifests"},
    "entities": PLAIN | {"manifests", "topology"},
    "desired": PURE,
    "review": PURE,
    "servers": PLAIN | {"desired"},
    "providers": PLAIN | {"desired", "servers", "pulumi"},
    "deploy": PURE | {"servers"},
    "audit": PURE | {"servers", "deploy", "review"},
    "components": PURE | {"pulumi"},
    "scaffold": PURE | {"providers"},
    "sandbox": ALL - {"cli"} | {"pulumi"},
    "cli": ALL,
}


def imports(file):
    """Full names, with a relative import as one of `zonemesh.components`."""
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = ".".join(filter(None, ["zonemesh.components" * bool(node.level), node.module]))
            yield from (f"{module}.{alias.name}" for alias in node.names)


def room_of(name):
    return "pulumi" if name.startswith("pulumi") else name.split(".")[1] if name.startswith("zonemesh.") else None


def files_of(room):
    return sorted((ROOT / "zonemesh" / room).rglob("*.py"))


def test_every_room_has_its_rule_and_its_tests():
    assert {path.parent.name for path in ROOT.glob("zonemesh/*/__init__.py")} == MAY_IMPORT.keys()
    assert MAY_IMPORT.keys() - {path.parent.name for path in ROOT.glob("tests/*/test_*.py")} <= {"scaffold"}


@pytest.mark.parametrize("room", MAY_IMPORT)
def test_a_room_imports_only_what_it_may(room):
    found = {(file.name, room_of(name)) for file in files_of(room) for name in imports(file)}
    assert found
    assert {one for one in found if one[1] not in {None, room, *MAY_IMPORT[room]}} <= {("program.py", "deploy")}


def test_there_is_no_cycle_between_modules():
    files = {
        ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): file
        for room in MAY_IMPORT
        for file in files_of(room)
    }
    needs = {
        module: {name if name in files else name.rpartition(".")[0] for name in imports(file)} - {module}
        for module, file in files.items()
    }
    assert set(TopologicalSorter(needs).static_order()) >= files.keys()
