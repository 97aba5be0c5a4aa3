"""The failures that users see as a message, never as a traceback."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal


class Failure(Exception):
    """Something went wrong that the user can mend. The message says what and how, and holds no secret."""


@dataclass(frozen=True, slots=True)
class Problem:
    """A fault or a doubt in the manifests. Made by `Manifest.error` and `Manifest.warning`."""

    severity: Literal["error", "warning"]
    file: str
    line: int
    path: str
    message: str
    subject: object = field(default=None, compare=False, repr=False)
    """The manifest at fault, where there is one."""
    confined: bool = False
    """An error that fails `validate`, while a deployment goes on without what it concerns."""

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.line else self.file
        return ": ".join(part for part in (place, self.severity, self.path, self.message) if part)


def in_order(problems: Iterable[Problem]) -> tuple[Problem, ...]:
    return tuple(sorted(set(problems), key=lambda p: (p.file, p.line, p.path, p.message)))


class Invalid(Failure):
    """The manifests break a rule, so nothing may be deployed."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = in_order(problems)
        super().__init__("\n".join(str(problem) for problem in self.problems if problem.severity == "error"))


def warnings_of(problems: Iterable[Problem]) -> tuple[Problem, ...]:
    """End a stage: raise if one of its problems is an error that is not confined, else return them."""
    found = in_order(problems)
    if any(problem.severity == "error" and not problem.confined for problem in found):
        raise Invalid(found)
    return found
