"""A name means one thing throughout the source."""

import ast
from collections import Counter
from pathlib import Path

SOURCE = Path(__file__).parents[1] / "zonemesh"
KIND_AND_COMPONENT = {"Environment", "Zone", "EventConfig"}


def test_no_two_classes_share_a_name_but_for_a_kind_and_the_component_that_deploys_it():
    modules = (ast.parse(file.read_bytes()) for file in SOURCE.rglob("*.py", recurse_symlinks=True))
    names = Counter(node.name for module in modules for node in module.body if isinstance(node, ast.ClassDef))
    assert {name: count for name, count in names.items() if count > 1} == dict.fromkeys(KIND_AND_COMPONENT, 2)
