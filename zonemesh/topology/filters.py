"""Triggers as Horizon must be told them, and why one cannot be sent or may surprise its author.

Horizon loads all subscriptions of a type together. If one filter does not parse, every publish of that type fails.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from zonemesh import manifests as m
from zonemesh.manifests.base import FieldFault
from zonemesh.topology import expressions, fields, patterns
from zonemesh.topology.expressions import LONG, MOST_OPERATORS, ORDERS, Node, compare, joined, size
from zonemesh.topology.fields import BadFilter, PathStep


class Filter:
    """One trigger. The paths of its findings start with `path`."""

    def __init__(self, trigger: m.Trigger, path: str, schema: Any) -> None:
        self._schema = schema
        self.faults: list[FieldFault] = []
        self.misfits: list[FieldFault] = []
        """The paths of its response filter that the schema rules out."""
        self.doubts: list[FieldFault] = []
        self.mode = trigger.response_filter.mode if trigger.response_filter else "Include"
        self.paths: list[str] = []
        self.attributes: dict[str, str] = {}
        self.forms: tuple[Node, Node] | None = None
        """Its selection as an expression: for numbers of every class, and only for those of the class written."""
        if response := trigger.response_filter:
            self._respond(response, f"{path}.responseFilter")
        if (selection := trigger.selection_filter) and selection.expression:
            self.forms = self._expression(selection.expression, f"{path}.selectionFilter.expression")
        elif selection and selection.attributes:
            self._match(selection.attributes, f"{path}.selectionFilter.attributes")

    @contextmanager
    def _at(self, path: str) -> Iterator[None]:
        try:
            yield
        except BadFilter as refused:
            message, fix = refused.args
            self.faults.append((path, message, fix))

    def _respond(self, response: m.ResponseFilter, path: str) -> None:
        if response.mode == "Include" and not response.paths:
            self.faults.append((path, "Include without paths delivers every field", "list the fields, or remove it"))
        for index, written in enumerate(response.paths):
            with self._at(at := f"{path}.paths[{index}]"):
                steps = fields.steps_of(written)
                verdict = fields.look_up(self._schema, steps)
                numbered = verdict.state != "declared" and any(step.text.isdecimal() for step in steps[1:])
                if numbered or any(step.kind in ("index", "every", "where") for step in steps):
                    fix = "name the whole array, or Include only the other fields"
                    raise BadFilter("Horizon neither cuts nor keeps a field inside an array", fix)
                self.paths.append(fields.dotted(steps))
                if verdict.state in ("wrong", "undeclared"):
                    (self.misfits if verdict.state == "wrong" else self.doubts).append((at, *verdict[1:3]))
                elif verdict.state == "unknown" and response.mode == "Exclude" and len(steps) > 1:
                    fix = "use Include, or declare the field in the EventType's schema"
                    self.doubts.append((at, "if this path runs through an array, the field is delivered", fix))
        others = fields.look_up(self._schema, ()).types - {"object", "null"}
        if others and response.mode == "Exclude" and self.paths and not self.misfits:
            message = f"the schema allows data of type {min(others)}, and Exclude stops such an event for everyone"
            self.misfits.append((path, message, "use Include"))

    def _read(self, steps: list[PathStep], path: str) -> frozenset[str]:
        """The schema's types of a field that the selection looks at."""
        verdict = fields.look_up(self._schema, steps)
        if verdict.state in ("wrong", "undeclared"):
            self.doubts.append((path, verdict.message, verdict.fix))
        return verdict.types

    def _match(self, attributes: dict[str, str], path: str) -> None:
        tests = []
        for key, text in sorted(attributes.items()):
            with self._at(at := f"{path}.{key}"):
                first, *rest = fields.steps_of(key) or [PathStep("", "")]
                steps = [first, *(PathStep("index", s.text) if re.fullmatch("[0-9]{1,9}", s.text) else s for s in rest)]
                if self.attributes.setdefault(fields.dotted(steps), text) != text:
                    raise BadFilter("another attribute names the same field", "keep one")
                self._read(steps, at)
                tests.append(expressions.equal_to_text(fields.json_path(steps, key.startswith("$")), text))
        self.forms = (joined("and", tests),) * 2

    def _expression(self, node: Node, path: str) -> tuple[Node, Node]:
        ((operator, operand),) = node.items()
        if operator in ("and", "or"):
            parts = [self._expression(part, f"{path}.{operator}[{index}]") for index, part in enumerate(operand)]
            return {operator: [part[0] for part in parts]}, {operator: [part[1] for part in parts]}
        with self._at(at := f"{path}.{operator}"):
            steps, value = fields.steps_of(operand["field"]), operand["value"]
            field, types = fields.json_path(steps, operand["field"].startswith("$")), self._read(steps, at)
            values = value if operator in ("in", "nin") and isinstance(value, list) else [value]
            _check(operator, values)
            self.doubts += ((at, *doubt) for doubt in _doubts(operator, values, types))
            if operator == "nin":
                return (joined("and", [compare("ne", field, one) for one in values]),) * 2
            node = compare(operator, field, values if operator == "in" else value)
            return expressions.for_any_number(node), node
        return node, node


def _check(operator: str, values: list[Any]) -> None:
    if not values:
        raise BadFilter("needs at least one value", "list some, or remove the comparison")
    for value in values:
        if value is None:
            fix = "test for the values that the field has when it is set, such as rx: {field: ..., value: '.*'}"
            raise BadFilter("Horizon cannot compare with null", fix)
        if isinstance(value, list | dict):
            raise BadFilter("Horizon compares only with text, a number, true or false", "use 'in' for a list of those")
        if operator == "rx" and not isinstance(value, str):
            raise BadFilter("a regular expression is text", "put it in quotes")
        if operator == "rx":
            patterns.compiled(value)
        if isinstance(value, int) and not -LONG <= value < LONG:
            raise BadFilter("Horizon rounds a number of more than 63 bits", "use a smaller one")


def _doubts(operator: str, values: list[Any], types: frozenset[str]) -> Iterator[tuple[str, str]]:
    for value in values:
        fitting = {str: {"string"}, bool: {"boolean"}}.get(type(value), {"integer", "number"})
        if types and not types & {*fitting, "array"}:
            message = f"compares {value!r} with a field that the schema calls {' or '.join(sorted(types))}"
            yield message, "give a value of that type; quotes make text"
        elif operator in ORDERS and not types and isinstance(value, str) and re.fullmatch(r"-?\d+(\.\d+)?", value):
            yield f"{value!r} is text, so no number matches it", "remove the quotes"
        elif operator in ("ne", "nin", "ct", "nct") and type(value) is int and "integer" not in types:
            other = "end the field in [*]" if "ct" in operator else "else write 'lt' and 'gt' under 'or'"
            yield f"Horizon does not take {value}.0 for {value} here", f"let the schema say integer, and {other}"


class Told(NamedTuple):
    """What Horizon is told for some filters that apply as one."""

    trigger: Node
    faults: Sequence[FieldFault] = ()
    doubts: Sequence[FieldFault] = ()


def told(filters: Sequence[Filter], path: str, as_scopes: bool) -> Told:
    if faults := [fault for one in filters for fault in one.faults]:
        return Told({}, faults)
    if len(modes := {one.mode.upper() for one in filters if one.paths}) > 1:
        message = "these scopes mix the response filter modes Include and Exclude, which would reveal cut fields"
        return Told({}, [(path, message, "request scopes of one mode")])
    paths = list(dict.fromkeys(path for one in filters for path in one.paths))
    trigger: Node = {"responseFilter": paths, "responseFilterMode": modes.pop()} if paths else {}
    if not as_scopes and (attributes := filters[0].attributes):
        return Told(trigger | {"selectionFilter": attributes})
    if not (forms := [one.forms for one in filters if one.forms]):
        return Told(trigger)
    exact, written = (expressions.fitted(joined("or", parts)) for parts in zip(*forms, strict=True))
    limit = f"Horizon takes at most {MOST_OPERATORS} operators"
    if size(exact) <= MOST_OPERATORS:
        return Told(trigger | {"advancedSelectionFilter": exact})
    if size(written) <= MOST_OPERATORS:
        message = f"{limit}, so each number here matches only its own kind, and 'ge 100' misses 120.5"
        return Told(trigger | {"advancedSelectionFilter": written}, doubts=[(path, message, "compare fewer numbers")])
    fix = "use fewer conditions or scopes; 'in' counts once, and 'nin' once for each value"
    return Told({}, [(path, f"{limit}, and this selection needs {size(written)}", fix)])
