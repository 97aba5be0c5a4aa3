"""Selection filters in the terms of json-filter 1.0.1, the version that Horizon pins.

It compares a value only with one of its own Java class. A number in an event is an Integer, a Long, a Double or, with a
fraction of over 18 characters, a BigDecimal. And Quasar writes a whole number without its fraction, so a filter can
name the Double 100.0 only through its two neighbours.
"""

import json
import math
import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any

Node = dict[str, Any]
MOST_OPERATORS = 42
ORDERS = {"gt": ">", "ge": ">=", "lt": "<", "le": "<="}
INT, LONG = 2**31, 2**63
_LAST_FRACTION = 2**52
"""From here on a Double's neighbours are whole too."""


def compare(operator: str, field: str, value: Any) -> Node:
    return {operator: {"field": field, "value": value}}


def joined(operator: str, parts: Sequence[Node]) -> Node:
    return parts[0] if len(parts) == 1 else {operator: list(parts)}


def equal_to_text(field: str, text: str) -> Node:
    """What Galaxy does with a subscriber's attribute: it compares the field's value as Java prints it."""
    if re.fullmatch(r"true|false|0|-?[1-9][0-9]{0,18}|-?(0|[1-9][0-9]{0,6})\.[0-9]+", text):
        value = json.loads(text)
        if isinstance(value, float) and value.is_integer() and str(value) == text:
            return {"or": [compare("eq", field, text), _is_double(field, value)]}
        if json.dumps(value) == text and -LONG <= value < LONG and not 0 < abs(value) < 0.001:
            return compare("in", field, [text, value])
    return compare("eq", field, text)


def for_any_number(node: Node) -> Node:
    """A comparison that also holds for numbers of the other classes."""
    ((operator, operand),) = node.items()
    field, value = operand["field"], operand["value"]
    if operator in ORDERS and type(value) in (int, float):
        return joined("or", list(_ordered(operator, field, value)))
    if operator in ("eq", "in"):
        whole = [n for n in (value if operator == "in" else [value]) if type(n) is int and abs(n) < _LAST_FRACTION]
        return joined("or", [node, *(_is_double(field, one) for one in whole)])
    return node


def _next(number: float, direction: int) -> float:
    """The neighbouring Double. For zero that is ±1e-300, since a JSON parser may round anything nearer to zero."""
    return math.nextafter(number, direction * math.inf) if number else direction * 1e-300


def _is_double(field: str, number: float) -> Node:
    return {"and": [compare("gt", field, _next(number, -1)), compare("lt", field, _next(number, 1))]}


def _ordered(operator: str, field: str, bound: float) -> Iterator[Node]:
    upward, strict = operator[0] == "g", operator[1] == "t"
    from_, beyond = ("ge", "gt") if upward else ("le", "lt")
    yield compare(operator, field, bound)
    if plain := re.fullmatch(r"(?:\$\.)?(\w+(?:\.\w+)*)", field):  # only a JsonPath condition can see a BigDecimal
        yield compare("ne", f"$[?(@.{plain[1]}{ORDERS[operator]}{Decimal(str(bound)):f})].{plain[1]}", "")
    if isinstance(bound, float):
        bound = math.ceil(bound) if upward else math.floor(bound)
        yield compare(from_, field, bound)
    elif abs(bound) < _LAST_FRACTION:
        yield compare(from_ if strict else beyond, field, _next(bound, 1 if upward == strict else -1))
    if -INT <= bound < INT:
        yield compare(from_, field, INT if upward else -INT - 1)
    elif upward == (bound < 0):
        yield compare(from_, field, -INT if upward else INT - 1)


def size(node: Node) -> int:
    ((_, operand),) = node.items()
    return 1 + sum(map(size, operand)) if isinstance(operand, list) else 1


def fitted(node: Node) -> Node:
    """As it is if Horizon takes it, and else with the same meaning in fewer operators."""
    return _shorter(node) if size(node) > MOST_OPERATORS else node


def _shorter(node: Node) -> Node:
    ((operator, operand),) = node.items()
    if not isinstance(operand, list):
        return node
    parts = _by_text([inner for part in map(_shorter, operand) for inner in part.get(operator, [part])])
    if operator == "and":
        return joined("and", list(parts.values()))
    branches = [_by_text(part.get("and", [part])) for part in parts.values()]
    if len(branches) > 1 and (common := {k: v for k, v in branches[0].items() if all(k in one for one in branches)}):
        rests = [[part for text, part in branch.items() if text not in common] for branch in branches]
        either = [_shorter({"or": [joined("and", rest) for rest in rests]})] if all(rests) else []
        return joined("and", [*common.values(), *either])
    values: dict[str, list[Any]] = {}
    others = []
    for part in parts.values():
        if test := part.get("eq") or part.get("in"):
            values.setdefault(test["field"], []).extend(test["value"] if "in" in part else [test["value"]])
        else:
            others.append(part)
    return joined("or", [*(compare("in", field, listed) for field, listed in values.items()), *others])


def _by_text(parts: list[Node]) -> dict[str, Node]:
    """Without repeats. They are compared as text, since to Python 1 equals true."""
    return {repr(part): part for part in parts}
