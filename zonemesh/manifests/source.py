"""Where a manifest was written."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, cached_property

from zonemesh.errors import Problem

Location = tuple[str | int, ...]
_STEP = re.compile(r"\[([0-9]+)\]|([^.\[]+)")
_TEAM = re.compile(r"(?:\.\./.*?/)?teams/([^/]+)/", re.DOTALL)


def path_of(location: Location) -> str:
    """`("spec", "gateways", 0)` as `spec.gateways[0]`."""
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in location).removeprefix(".")


def location_of(path: str) -> Location:
    return tuple(key or int(index) for index, key in _STEP.findall(path))


@cache
def team_of(file: str) -> str | None:
    """The team in whose folder a file is, in the environment's own folder or in one that it includes."""
    found = _TEAM.match(file)
    return found[1] if found else None


def is_hidden(file: str) -> bool:
    return "/." in f"/{file.replace('../', '')}"


class Outline:
    """The line of each value in one YAML document. Only problems need them, so the index is built on first use."""

    def __init__(self, line: int) -> None:
        self.line = line
        self.entries: list[str | int] = []
        """Depth, key or index, and lines below the first, of each value in turn."""

    @cached_property
    def lines(self) -> dict[Location, int]:
        lines: dict[Location, int] = {(): self.line}
        location: Location = ()
        entries = iter(self.entries)
        for depth, step, below in zip(entries, entries, entries, strict=True):
            location = (*location[: int(depth) - 1], step)
            lines[location] = self.line + int(below)
        return lines


@dataclass(frozen=True, slots=True)
class Source:
    """All sources compare as equal, so that a manifest that moved to another file is still the same."""

    file: str = field(default="", compare=False)
    """From the environment's folder. That of an included file starts with `../`."""
    outline: Outline | None = field(default=None, compare=False)
    within: Location = field(default=(), compare=False)
    """The manifest's place in its document, when that is a List."""
    remote: str | None = field(default=None, compare=False)
    short_form: Callable[[Source, str], str] | None = field(default=None, compare=False)
    """For a manifest that was expanded from a short form: turns its field paths into those of the document."""
    schema: str | None = field(default=None, compare=False)
    """The JSON Schema that an EventSpecification holds, in place of a file's name."""

    @property
    def included(self) -> bool:
        return self.file.startswith("../")

    @property
    def team(self) -> str | None:
        return team_of(self.file)

    def written(self, path: str) -> str:
        """A manifest's field path as its author wrote it."""
        return self.short_form(self, path) if self.short_form else path

    def has(self, written: str) -> bool:
        return bool(self.outline and (*self.within, *location_of(written)) in self.outline.lines)

    def line(self, path: str) -> int:
        """The line of a field, or else of the nearest one around it that was written."""
        if self.outline is None:
            return 0
        location = (*self.within, *location_of(self.written(path)))
        while location not in self.outline.lines:
            location = location[:-1]
        return self.outline.lines[location]

    def error(self, path: str, message: str, subject: object = None) -> Problem:
        """About a document that is no manifest yet."""
        return Problem("error", self.file, self.line(path), self.written(path), message, subject)

    def warning(self, path: str, message: str) -> Problem:
        return replace(self.error(path, message), severity="warning")
