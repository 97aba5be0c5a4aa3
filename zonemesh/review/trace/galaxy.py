"""What Horizon's Galaxy does with one event for one subscription, judged from what Horizon is told."""

import json
import operator
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from decimal import Decimal
from typing import Any, NamedTuple

from zonemesh.errors import Failure
from zonemesh.topology import Subscription, fields, patterns
from zonemesh.topology.expressions import INT, LONG, ORDERS, Node

_MISSING: Any = object()
_LONGEST_DOUBLE = 18
_JSON = re.compile(r"application/([a-z0-9]+\+)?json", re.IGNORECASE)
_SIGNS = {"==": "eq", "!=": "ne"} | {sign: name for name, sign in ORDERS.items()}


class Fate(NamedTuple):
    dropped_by: str | None
    data: Any = None


def fate_among(event: Mapping[str, Any], subscription: Mapping[str, Any], everyone: Iterable[Subscription]) -> Fate:
    """Raises Failure if one subscription's filter makes Galaxy drop the event for all."""
    data = _json_in(event)
    for other in () if isinstance(data, dict) else everyone:
        if (told := other.payload["spec"]["subscription"])["type"] == subscription["type"]:
            fate_of(data, told)
    fate = fate_of(data, subscription)
    return Fate(None, event.get("data")) if not fate.dropped_by and fate.data is data else fate


def _json_in(event: Mapping[str, Any]) -> Any:
    data, media_type = event.get("data"), str(event.get("datacontenttype") or "application/json")
    with suppress(ValueError, RecursionError):
        if _JSON.match(media_type.strip()):
            return json.loads(data) if isinstance(data, str) else data
    return None


def fate_of(data: Any, subscription: Mapping[str, Any]) -> Fate:
    """`data` is None for an event without JSON in it, which passes only where there is no filter."""
    for key, name in ("publisherTrigger", "scopes"), ("trigger", "trigger"):
        if trigger := subscription.get(key):
            if data is None or not _selects(trigger, data):
                return Fate(name)
            if paths := trigger.get("responseFilter"):
                if not (include := trigger["responseFilterMode"] == "INCLUDE") and not isinstance(data, dict):
                    why = (
                        f"its data is no object, and Exclude in the {name} of {subscription['subscriberId']} needs one"
                    )
                    raise Failure(f"Horizon delivers this event to nobody: {why}; give the EventType a schema")
                data = _cut(data, [path.split(".") for path in paths], include)
    return Fate(None, data)


def _selects(trigger: Node, data: Any) -> bool:
    if expression := trigger.get("advancedSelectionFilter"):
        return _holds(expression, data)
    return all(_text(_at(data, key.split("."))) == text for key, text in trigger.get("selectionFilter", {}).items())


def _at(value: Any, names: list[str]) -> Any:
    for name in names:
        members = {str(index): item for index, item in enumerate(value)} if isinstance(value, list) else value
        value = members.get(name, _MISSING) if isinstance(members, dict) else _MISSING
    return value


def _text(value: Any) -> str | None:
    """As Java prints it."""
    if isinstance(value, float) and value and not 1e-3 <= abs(value) < 1e7:
        digits, _, exponent = f"{Decimal(repr(value)).normalize():E}".partition("E")
        return f"{digits if '.' in digits else f'{digits}.0'}E{int(exponent)}"
    if isinstance(value, dict | list):
        return ""
    return None if value is _MISSING else value if isinstance(value, str) else json.dumps(value)


def _cut(data: Any, paths: list[list[str]], include: bool) -> Any:
    result = {} if include else deepcopy(data)
    for *parents, last in paths:
        if (value := _at(data, [*parents, last])) is _MISSING:
            continue
        holder = result
        for name in parents:
            if isinstance(holder.setdefault(name, {}), dict):
                holder = holder[name]
        if include:
            holder[last] = value
        else:
            holder.pop(last, None)
    return result


def _holds(node: Node, data: Any) -> bool:
    ((name, operand),) = node.items()
    if name in ("and", "or"):
        return (all if name == "and" else any)(_holds(part, data) for part in operand)
    if (found := _read(operand["field"], data)) is None:
        return False
    wanted = operand["value"]
    if name in ("ct", "nct"):
        return any(_compares("eq", one, wanted) for one in found) == (name == "ct")
    if len(found) != 1:
        return False
    if name == "rx":
        return isinstance(found[0], str) and bool(patterns.compiled(wanted).fullmatch(found[0]))
    if name in ("in", "ne"):
        return any(_compares("eq", found[0], one) for one in (wanted if name == "in" else [wanted])) == (name == "in")
    return _compares(name, found[0], wanted)


def _compares(name: str, actual: Any, wanted: Any) -> bool:
    if isinstance(actual, float) and len(str(_text(actual))) > _LONGEST_DOUBLE:
        return False
    classes = {(type(v), type(v) is int and (-INT <= v < INT, -LONG <= v < LONG)) for v in (actual, wanted)}
    return len(classes) == 1 and bool(getattr(operator, name)(actual, wanted))


def _read(path: str, data: Any) -> list[Any] | None:
    """The texts, numbers and booleans at a JsonPath, or None if it leads nowhere."""
    found, single, steps = [data], True, fields.steps_of(path)
    for position, (kind, text) in enumerate(steps, 1):
        if single and kind != "deep" and not isinstance(found[0], _TAKES[kind]):
            return None
        found = [result for value in found for result in _step(kind, text, value)]
        single = single and kind in ("name", "index", "length")
        if single and not found:
            return [] if kind == "index" and any(step.kind in _SEVERAL for step in steps[position:]) else None
    for _ in range(2 if single else 1):
        found = [item for value in found for item in (value if isinstance(value, list) else [value])]
    return [value for value in found if isinstance(value, str | int | float)]


_TAKES: dict[str, Any] = {"name": dict, "index": list, "where": dict | list, "every": object, "length": object}
_SEVERAL = ("every", "deep", "where")


def _step(kind: str, text: str, value: Any) -> Iterator[Any]:
    members = list(value.values()) if isinstance(value, dict) else value if isinstance(value, list) else []
    if kind in ("name", "deep") and isinstance(value, dict) and text in value:
        yield value[text]
    if kind == "deep":
        yield from (result for member in members for result in _step(kind, text, member))
    elif kind == "index" and isinstance(value, list) and -len(value) <= int(text) < len(value):
        yield value[int(text)]
    elif kind == "every":
        yield from members
    elif kind == "length":
        yield len(members) if isinstance(value, dict | list) else None
    elif kind == "where":
        yield from (one for one in ([value] if isinstance(value, dict) else members) if _meets(text, one))


def _meets(condition: str, value: Any) -> bool:
    """JsonPath's own comparison, in which numbers are numbers, and equal to their text."""
    match = fields.CONDITION.fullmatch(condition)
    assert match
    actual, name = _at(value, match[1].split(".")[1:]), _SIGNS[match[2]]
    wanted = match[3][1:-1] if match[3][0] == "'" else json.loads(match[3])
    if type(actual) in (int, float) and name in ("eq", "ne") and isinstance(wanted, str):
        with suppress(ValueError):
            wanted = float(wanted)
    kinds = {float if type(one) is int else type(one) for one in (actual, wanted)}
    if name in ("eq", "ne"):
        equal = _text(actual) == _text(wanted) if kinds == {str, float} else len(kinds) == 1 and actual == wanted
        return equal == (name == "eq")
    return kinds in ({str}, {float}) and bool(getattr(operator, name)(actual, wanted))
