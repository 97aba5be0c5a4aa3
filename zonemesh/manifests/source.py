"""Where a manifest was written."""

import re
from dataclasses import dataclass, field
from functools import cached_property

Location = tuple[str | int, ...]
_STEP = re.compile(r"\[([0-9]+)\]|([^.\[]+)")


def path_of(location: Location) -> str:
    """`("spec", "gateways", 0)` as `spec.gateways[0]`."""
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in location).removeprefix(".")


class Outline:
    """The lines of one YAML document. Few are ever asked for, so they wait in one flat list."""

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
    """Moving a manifest does not change it, so all sources are equal."""

    file: str = field(default="", compare=False)
    outline: Outline | None = field(default=None, compare=False)
    within: Location = field(default=(), compare=False)
    """The manifest's place in its document, when that is a List."""
    remote: str | None = field(default=None, compare=False)

    def line(self, path: str) -> int:
        """The line of a field, or else of the nearest one around it that was written."""
        if self.outline is None:
            return 0
        location = (*self.within, *(key or int(index) for index, key in _STEP.findall(path)))
        while location not in self.outline.lines:
            location = location[:-1]
        return self.outline.lines[location]
