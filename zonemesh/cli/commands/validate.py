"""`zonemesh validate`."""

import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from zonemesh.cli.commands import AsJson, Folder, print_json
from zonemesh.errors import Invalid, Problem, in_order
from zonemesh.review.words import counted, printable, problem_json
lazy from zonemesh import estate, manifests
lazy from zonemesh.review.neighbours import shared_kongs

_ESCAPES = {"%": "%25", "\r": "%0D", "\n": "%0A"}


def validate(
    folder: Folder,
    as_json: AsJson = False,
    strict: Annotated[bool, typer.Option("--strict", help="Fail on warnings too.")] = False,
    github: Annotated[bool, typer.Option("--github", help="Print GitHub Actions annotations.")] = False,
) -> None:
    """Check the manifests, offline, and report every problem.

    Example: zonemesh validate stacks/dev --strict
    """
    problems = _problems(folder)
    errors = sum(problem.severity == "error" for problem in problems)
    if as_json:
        print_json({"problems": [problem_json(problem) for problem in problems]})
    else:
        sys.stdout.writelines(f"{(_annotation if github else _line)(problem, folder)}\n" for problem in problems)
        verdict = "invalid" if errors else "valid"
        counts = f"{counted(errors, 'error')}, {counted(len(problems) - errors, 'warning')}"
        print(f"{folder} is {verdict}: {counts}", file=sys.stderr)
    if errors or (strict and problems):
        raise typer.Exit(1)


def _problems(folder: Path) -> tuple[Problem, ...]:
    try:
        declared = manifests.load(folder)
        return in_order([*estate.derive(declared).warnings, *shared_kongs(folder, declared)])
    except manifests.Incomplete as incomplete:
        try:
            estate.derive(incomplete.rest)
        except Invalid as later:
            return in_order([*incomplete.problems, *incomplete.independent(later.problems)])
        return incomplete.problems
    except Invalid as invalid:
        return invalid.problems


def _file(problem: Problem, folder: Path) -> str:
    """The path from the current directory, which terminals and GitHub can follow."""
    return os.path.normpath(os.path.join(folder, problem.file))


def _line(problem: Problem, folder: Path) -> str:
    return printable(str(replace(problem, file=_file(problem, folder))))


def _annotation(problem: Problem, folder: Path) -> str:
    file = os.path.relpath(_file(problem, folder)).translate(str.maketrans(_ESCAPES | {":": "%3A", ",": "%2C"}))
    text = ": ".join(filter(None, (problem.path, problem.message))).translate(str.maketrans(_ESCAPES))
    return f"::{problem.severity} file={file},line={problem.line or 1}::{text}"
