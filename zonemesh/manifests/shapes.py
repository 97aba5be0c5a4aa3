"""Turns a short form into a manifest's spec by a table, which read backwards gives the field that its author wrote."""

import posixpath
import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

from zonemesh.errors import Problem
from zonemesh.manifests.reader import shown
from zonemesh.manifests.source import Location, Source, location_of
from zonemesh.manifests.spelling import suggest


class To(NamedTuple):
    """The field of the spec that a written field becomes. `[]` is the position in the written list."""

    field: str
    change: Callable[[Any], Any] | None = None


class Unused(NamedTuple):
    """A field of the Control Plane for which zonemesh deploys nothing."""

    why: str


type Rule = To | Unused | None
"""None is for a field that the caller reads itself."""
type Table = Mapping[str, str | Rule]


def below(written: str, field: str, table: Table) -> dict[str, Rule]:
    """A table for a part: both of its sides get a prefix."""
    rules = ((key, To(rule) if isinstance(rule, str) else rule) for key, rule in table.items())
    return {
        written + key: rule._replace(field=field + rule.field) if isinstance(rule, To) else rule for key, rule in rules
    }


def same(*fields: str) -> dict[str, str]:
    return {field: field for field in fields}


class Shape:
    """One short form of one kind."""

    def __init__(self, kind: str, table: Table) -> None:
        self.kind, self.rules = kind, below("", "", table)
        self.tree: dict[str, Any] = {}
        """The rules by key. A list holds the tree of its items."""
        self._targets: dict[str, Location] = {}
        for written, rule in self.rules.items():
            *parents, last = written.split(".")
            tree = self.tree
            for key in parents:
                tree = tree.setdefault(key[:-2], [{}])[0] if key.endswith("[]") else tree.setdefault(key, {})
            tree[last] = rule
            if isinstance(rule, To):
                self._targets[rule.field] = location_of(rule.field.replace("[]", ".*"))

    def read(self, written: Any, source: Source, at: str) -> tuple[dict[str, Any], list[Problem]]:
        """The spec, from what is written at the path `at`."""
        spec: dict[str, Any] = {}
        return spec, list(self._move(written, self.tree, spec, source, at, 0))

    def _move(self, node: Any, tree: Any, spec: Any, source: Source, at: str, index: int) -> Iterator[Problem]:
        if type(node) is not type(tree):
            expected = "a list, with '- ' before each entry" if type(tree) is list else "a mapping of keys to values"
            yield source.error(at, f"must be {expected}")
        elif type(tree) is list:
            for index, item in enumerate(node):
                yield from self._move(item, tree[0], spec, source, f"{at}[{index}]", index)
        else:
            for key, value in node.items():
                rule = tree.get(key)
                if key not in tree:
                    yield source.error(f"{at}.{shown(key)}", f"unknown field {shown(key)!r}; {suggest(key, tree)}")
                elif rule is None or value in (None, "", []):
                    continue
                elif type(rule) is Unused:
                    yield source.warning(f"{at}.{key}", f"has no effect: {rule.why}; remove it")
                elif type(rule) is not To:
                    yield from self._move(value, rule, spec, source, f"{at}.{key}", index)
                elif not _put(spec, self._targets[rule.field], index, rule.change(value) if rule.change else value):
                    yield source.error(f"{at}.{key}", "sets what an earlier field sets; keep only one of them")

    def source(self, document: Source, at: str) -> Source:
        """The source of a manifest that was read at the path `at`."""
        return Source(document.file, document.outline, document.within, short_form=partial(self._written, at))

    def _written(self, at: str, source: Source, path: str) -> str:
        if path.startswith("spec.zone"):  # a Rover names its zone once
            return "spec.zone"
        if not path.startswith("spec."):
            named = f"{at}.name" if path == "metadata.name" and source.has(f"{at}.name") else at
            return path if at == "spec" or path == "metadata.namespace" else named
        path = path.removeprefix("spec.")
        position = next(iter(re.findall(r"\[[0-9]+\]", path)), "[0]")
        holding, inside = {}, []
        for key, rule in self.rules.items():
            if isinstance(rule, To):
                written, field = f"{at}.{key}".replace("[]", position), rule.field.replace("[]", position)
                if _is_within(path, field):
                    rest = path.removeprefix(field)
                    holding[written] = written + (rest.partition(".")[0] if rule.change else rest)
                elif _is_within(field, path):
                    inside.append(written)
        if present := [full for written, full in holding.items() if source.has(written)]:
            return present[0]
        if present := [written for written in inside if source.has(written)]:
            return posixpath.commonpath([one.replace(".", "/") for one in present]).replace("/", ".")
        return next(iter((*holding.values(), *inside)), at)


def _is_within(path: str, field: str) -> bool:
    return path == field or path.startswith((f"{field}.", f"{field}["))


def _put(node: Any, location: Location, index: int, value: Any) -> bool:
    """False if the place is taken."""
    for depth, step in enumerate(location[:-1], 1):
        if type(node) is list:
            position = index if step == "*" else int(step)
            node += ({} for _ in range(position + 1 - len(node)))
            node = node[position]
        else:
            node = node.setdefault(step, [] if location[depth] in ("*", 0) else {})
    if location[-1] in node:
        return False
    node[location[-1]] = value
    return True
