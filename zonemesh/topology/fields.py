"""The paths by which filters name fields, and what an event type's JSON schema says of them.

Selection filters take JsonPath as Jayway's library reads it. Only the part that is known to parse there is accepted.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple
lazy from difflib import get_close_matches

CONDITION = re.compile(r"@((?:\.\w+)+) ?(==|!=|<=|>=|<|>) ?('[\w .:-]*'|-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?|true|false)")
_STEP = re.compile(
    rf"""\.\.(?P<deep>[\w-]+)
    | (?P<every>\.\*|\.?\[\*\])
    | \.?\[(?P<index>-?[0-9]{{1,9}})\]
    | \.?\[(?P<quote>['"])(?P<quoted>[^'"\\,]+)(?P=quote)\]
    | \.?\[\?\((?P<where>(?-x:{CONDITION.pattern}))\)\]
    | (?P<length>\.length\(\))$
    | \.(?!\ )(?P<name>[^][.()*'"\\,]+)(?<!\ )""",
    re.VERBOSE,
)


class BadFilter(Exception):
    """What is wrong with a part of a filter, and how to mend it."""


class PathStep(NamedTuple):
    kind: str
    """The name of its group in `_STEP`."""
    text: str


def steps_of(path: str) -> list[PathStep]:
    rest, steps = path[1:] if re.match(r"\$([.[]|$)", path) else f".{path}", []
    while match := _STEP.match(rest):
        assert match.lastgroup
        steps.append(PathStep(match.lastgroup.replace("quoted", "name"), match[match.lastgroup]))
        rest = rest[match.end() :]
    kinds = {step.kind for step in steps}
    if rest or path.startswith(".") or not path.isprintable() or ("length" in kinds and not kinds <= _SINGLE):
        fix = "write one like order.id, items[0].sku, items[*].sku, $..sku, items.length() or items[?(@.price > 9)].sku"
        raise BadFilter(f"{path!r} is not a path that Horizon is known to read", fix)
    return steps


_SINGLE = {"name", "index", "length"}
_FORMS = {"deep": "..{}", "every": "[*]", "index": "[{}]", "where": "[?({})]", "length": "{}", "name": ".{}"}


def json_path(steps: Sequence[PathStep], rooted: bool = False) -> str:
    """A name such as `order id` or `@type` parses only in brackets."""
    path = "$" + "".join(
        f"['{text}']" if kind == "name" and not re.fullmatch(r"[\w-]+", text) else _FORMS[kind].format(text)
        for kind, text in steps
    )
    return path if rooted else re.sub(r"^\$\.(?=\w)", "", path)


def dotted(steps: Sequence[PathStep]) -> str:
    """For attributes and response filters, which Galaxy turns into a JSON Pointer without escaping anything."""
    if not steps or any(kind not in ("name", "index") or re.search(r"[./~]|^-[0-9]+$", text) for kind, text in steps):
        fix = "name one field, like order.id; only an expression takes JsonPath, or a name with '.', '/' or '~'"
        raise BadFilter("Horizon follows only plain dotted paths here", fix)
    return ".".join(step.text for step in steps)


class Lookup(NamedTuple):
    state: Literal["declared", "unknown", "undeclared", "wrong"]
    """A schema may say nothing of a path, omit it yet allow it, or rule it out."""
    message: str = ""
    fix: str = ""
    types: frozenset[str] = frozenset()


def look_up(schema: Any, steps: Sequence[PathStep]) -> Lookup:
    nodes = list(_branches([schema], schema))
    for depth, (kind, name) in enumerate(steps):
        above = repr(".".join(step.text for step in steps[:depth])) if depth else "the event's data"
        is_array = "array" in _types(nodes) or any("items" in node for node in nodes)
        if kind in ("index", "every") and is_array:
            inner = [node.get("items") for node in nodes]
        elif kind != "name":
            return Lookup("unknown")
        elif is_array:
            fix = "name the whole array, or in an expression write [*] after it"
            return Lookup("wrong", f"{above} is an array in the schema, and a dotted path ends there", fix)
        elif not (inner := _fields(nodes, name)):
            return _absent(nodes, name, above)
        nodes = list(_branches(inner, schema))
    return Lookup("declared", types=_types(nodes))


def _branches(pending: list[Any], root: Any) -> Iterator[dict[str, Any]]:
    """The schemas that may describe one value. One that is in another file stands as one that allows any field."""
    seen = set()
    while pending:
        if not isinstance(node := pending.pop(), dict) or id(node) in seen:
            continue
        seen.add(id(node))
        yield node
        pending += (node.get("then"), node.get("else"))
        pending += (part for key in ("allOf", "anyOf", "oneOf") if type(node.get(key)) is list for part in node[key])
        if isinstance(reference := node.get("$ref"), str):
            file, *keys = reference.split("/")
            target = root if file == "#" else None
            for key in keys:
                target = target.get(key) if isinstance(target, dict) else None
            if target is None:
                yield {"patternProperties": {}}
            pending.append(target)


def _types(nodes: list[dict[str, Any]]) -> frozenset[str]:
    declared = [node["type"] for node in nodes if "type" in node]
    return frozenset(str(name) for one in declared for name in (one if isinstance(one, list) else [one]))


def _properties(nodes: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [node["properties"] for node in nodes if isinstance(node.get("properties"), dict)]


def _fields(nodes: list[dict[str, Any]], name: str) -> list[Any]:
    return [known[name] for known in _properties(nodes) if name in known]


def _absent(nodes: list[dict[str, Any]], name: str, above: str) -> Lookup:
    known, types = {key.casefold(): key for one in _properties(nodes) for key in one}, _types(nodes)
    message, others = f"the schema has no {name!r} in {above}", [node.get("additionalProperties") for node in nodes]
    if near := get_close_matches(name.casefold(), known, 1, 0.75):
        return Lookup("wrong", message, f"write {known[near[0]]!r}, or add the field to the schema")
    if any("patternProperties" in node for node in nodes) or any(isinstance(other, dict) for other in others):
        return Lookup("unknown")
    closed = any(other is False for other in others) or (bool(types) and "object" not in types)
    state: Any = "wrong" if closed else "undeclared" if known else "unknown"
    return Lookup(state, message, "correct the path, or add the field to the schema")
