"""Lines of a report.

All text from manifests goes through `quoted`, which puts it between backticks. In Markdown that is a code span, where
HTML, links and mentions stay text; the other forms drop the backticks.
"""

import json
from collections.abc import Collection, Iterable
from typing import Any

from zonemesh.errors import Problem

_LONGEST = 400


def printable(text: str) -> str:
    """With line breaks, terminal escapes and marks that reorder text spelt out."""
    return text if text.isprintable() else "".join(sign if sign.isprintable() else ascii(sign)[1:-1] for sign in text)


def quoted(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    if len(text) > _LONGEST:
        text = f"{text[: _LONGEST // 2]}…{text[-_LONGEST // 2 :]}"
    return "`" + (printable(text).replace("`", r"\x60") or '""') + "`"


def plain(line: str) -> str:
    return line.replace("`", "")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun.replace('entity', 'entitie')}s"


def listed(values: Iterable[Any], most: int | None = None) -> str:
    words = [quoted(value) for value in values]
    if most and len(words) > most + 1:
        return f"{', '.join(words[:most])} and {len(words) - most:,} more"
    return ", ".join(words)


def named(noun: str, names: Collection[str], most: int | None = None) -> str:
    return f"{noun}{'s' if len(names) > 1 else ''} {listed(names, most)}"


def problem_json(problem: Problem) -> dict[str, Any]:
    return {key: getattr(problem, key) for key in ("severity", "file", "line", "path", "message")}
