"""YAML as dicts, lists and text, with the line of each value.

Scalars stay text, and the models convert those that they know to be numbers or booleans. So `1.10` is still a
version and `no` a name. Reading libyaml's events also keeps deep nesting and alias bombs away from any recursion.
"""

import json
import re
from sys import intern
from typing import Any

import yaml
from yaml._yaml import CParser

from zonemesh.errors import Invalid, Problem
from zonemesh.manifests.scalars import MAX_DEPTH, TOO_DEEP, Unquoted
from zonemesh.manifests.source import Outline

MAX_BYTES = 64 * 2**20
MAX_VALUES = 120_000
"""In a manifest file. Each takes up to 7 kB once all that follows from it is derived and printed."""
TOO_LARGE = f"the file is larger than {MAX_BYTES >> 20} MiB; split it"
_NULLS = frozenset(("", "~", "null", "Null", "NULL"))
_SPECIAL = frozenset(("", *"~nNtTfF+-.0123456789"))
_TAGS = frozenset(f"tag:yaml.org,2002:{tag}" for tag in ("str", "int", "float", "bool", "null", "map", "seq", "merge"))
_CAUSES = {
    "^(<<<<<<<|>>>>>>>) ": "a merge conflict is not resolved; keep one side",
    "^```": "a Markdown fence was pasted in; remove its lines",
    r"^ *+\t[ \t]*+[^\s#]": "the line is indented with a tab; use spaces",
    r"^[ -]*+([\w./-]++:)?\xa0": "the line has a no-break space; type its spaces again",
}
"""The usual reasons for a syntax error, which libyaml often notices only on a later line."""


def refusal(file: str, line: int, message: str) -> Invalid:
    return Invalid([Problem("error", file, line, "", message)])


def decode(file: str, data: bytes) -> str:
    """A file's text, whichever way an editor saved it."""
    if len(data) > MAX_BYTES:
        raise refusal(file, 1, TOO_LARGE)
    try:
        text = data.decode(json.detect_encoding(data))  # YAML tells its encodings apart as JSON does
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise refusal(file, line, "the file is not valid UTF-8 or UTF-16; save it as UTF-8") from None
    return text.replace("\r\n", "\n").replace("\n\ufeff", "\n")  # joined files keep a mark at each seam


def json_object(text: str) -> dict[str, Any]:
    """The message of the ValueError continues a sentence about the file."""
    try:
        value = json.loads(text.encode())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"is not valid JSON ({error})") from None
    if not isinstance(value, dict):
        raise ValueError("must hold a JSON object")
    return value


def read(file: str, data: bytes, most: int = MAX_VALUES) -> tuple[list[tuple[Any, Outline]], list[Problem]]:
    """The documents of a file, and their repeated keys. Raises Invalid if it cannot be read to the end."""
    text = decode(file, data)
    try:
        return _Reader(file, text, most).read()
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(file, text, error) from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise refusal(file, line, "not valid YAML: the line has a control character; remove it") from None


def _syntax_error(file: str, text: str, error: yaml.MarkedYAMLError) -> Invalid:
    """Never quotes the text, which may be a secret."""
    mark = error.context_mark if "while scanning a" in (error.context or "") else error.problem_mark
    line = mark.line + 1 if mark else 1
    if "nesting depth" in str(error.problem):  # libyaml looks ahead, and has a limit of its own
        return refusal(file, line, TOO_DEEP)
    for pattern, cause in _CAUSES.items():
        if found := re.search(pattern, text, re.MULTILINE):
            return refusal(file, text.count("\n", 0, found.start()) + 1, f"not valid YAML: {cause}")
    fix = "check the indentation, and quote text that has ': ' or starts with a sign"
    return refusal(file, line, f"not valid YAML: {error.problem}; {fix}")


class _Reader:
    def __init__(self, file: str, text: str, most: int) -> None:
        self.file, self.most = file, most
        self.parser: Any = CParser(text)
        self.count = 0
        """The values so far, with those that aliases repeat."""
        self.anchors: dict[str, Any] = {}
        self.extents: dict[int, tuple[int, int, Any]] = {}
        self.problems: list[Problem] = []

    def read(self) -> tuple[list[tuple[Any, Outline]], list[Problem]]:
        documents = []
        while event := self.parser.get_event():
            if type(event) is yaml.DocumentStartEvent:
                self.anchors.clear()
                first = self.parser.get_event()
                self.outline = Outline(first.start_mark.line + 1)
                documents.append((self.value(first, 1), self.outline))
        return documents, self.problems

    def value(self, event: Any, depth: int) -> Any:
        self.count += 1
        if self.count > self.most:
            raise self.refuse(event, f"the file has more than {self.most:,} values; split it")
        kind = type(event)
        if kind is yaml.AliasEvent:
            return self.alias(event, depth)
        if event.tag and event.tag not in _TAGS:
            raise self.refuse(event, "YAML tags are not supported; quote text that starts with '!'")
        if kind is yaml.ScalarEvent:
            value = event.value
            if value[:1] in _SPECIAL and not event.style and event.tag != "tag:yaml.org,2002:str":
                value = None if value in _NULLS else Unquoted(value) if Unquoted.LOOK.fullmatch(value) else value
        elif depth > MAX_DEPTH:
            raise self.refuse(event, TOO_DEEP)
        else:
            value = self.mapping(depth) if kind is yaml.MappingStartEvent else self.sequence(depth)
        if event.anchor:
            self.anchors[event.anchor] = value
        return value

    def sequence(self, depth: int) -> list[Any]:
        items: list[Any] = []
        while type(event := self.parser.get_event()) is not yaml.SequenceEndEvent:
            self.outline.entries += (depth, len(items), event.start_mark.line + 1 - self.outline.line)
            items.append(self.value(event, depth + 1))
        return items

    def mapping(self, depth: int) -> dict[str, Any]:
        members: dict[str, Any] = {}
        next_event, entries, first = self.parser.get_event, self.outline.entries, self.outline.line - 1
        while type(event := next_event()) is yaml.ScalarEvent:
            key = intern(event.value)
            if key in members:
                message = f"the key {shown(key)!r} is repeated; keep one, or put '---' between two documents"
                self.problems += self.refuse(event, message).problems
            entries += (depth, key, event.start_mark.line - first)  # type: ignore[union-attr]
            members[key] = self.value(next_event(), depth + 1)
        if type(event) is not yaml.MappingEndEvent:
            raise self.refuse(event, "a key must be text; fill in templates such as {{ name }}, or quote them")
        if "<<" in members:
            merged = members.pop("<<")
            for other in merged if isinstance(merged, list) else [merged]:
                if not isinstance(other, dict):
                    raise self.refuse(event, "'<<' merges only mappings; give it an alias of one")
                members |= {key: value for key, value in other.items() if key not in members}
        return members

    def alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self.anchors:
            raise self.refuse(event, "no finished anchor in this document fits the alias; quote text starting with '*'")
        value = self.anchors[event.anchor]
        size, height = self.extent(value)
        self.count += size
        if self.count > self.most:
            raise self.refuse(event, f"aliases expand the file beyond {self.most:,} values; use fewer of them")
        if depth + height - 1 > MAX_DEPTH:
            raise self.refuse(event, TOO_DEEP)
        return value

    def extent(self, value: Any) -> tuple[int, int]:
        """How many values it counts as, and how deep it is. A long text counts as several."""
        if not isinstance(value, dict | list):
            return 1 + len(value or "") * MAX_VALUES // MAX_BYTES, 0
        if id(value) not in self.extents:
            parts = [self.extent(part) for part in ([*value, *value.values()] if isinstance(value, dict) else value)]
            height = max((height for _, height in parts), default=0) + 1
            self.extents[id(value)] = sum(size for size, _ in parts) + 1, height, value  # held, so its id stays its own
        return self.extents[id(value)][:2]

    def refuse(self, event: Any, message: str) -> Invalid:
        return refusal(self.file, event.start_mark.line + 1, message)


def shown(key: str) -> str:
    """A key, cut where a missing space after its colon may have glued a secret to it."""
    name, colon, _ = key.replace("=", ":").replace(" ", ":").partition(":")
    return name[:64] + ("..." if colon or len(name) > 64 else "")
