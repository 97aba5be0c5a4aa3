"""One live view of the stacks while they run, and one summary when they have."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

lazy from rich.console import Console
lazy from rich.live import Live
lazy from rich.text import Text

from zonemesh.cli.commands import aligned
from zonemesh.deploy.runs import Outcome, Runs


def _row(name: str, outcome: Outcome) -> tuple[str, ...]:
    changes = ", ".join(f"{count} {what}" for what, count in sorted(dict(outcome.changes).items()))
    runs = f"{outcome.runs} runs, " if outcome.runs > 1 else ""
    return (
        name,
        "up to date" if outcome.result == "done" and not outcome.changes and not outcome.steps else outcome.result,
        changes,
        f"{runs}{outcome.seconds:.1f} s" * bool(outcome.seconds),
    )


def summary(runs: Runs) -> str:
    return "\n".join(aligned([_row(name, outcome) for name, outcome in runs.outcomes.items()]))


@contextmanager
def showing(runs: Runs) -> Iterator[None]:
    if not sys.stderr.isatty():
        runs.on_change = lambda name: print(f"{name}: {runs.outcomes[name].result}", file=sys.stderr)
        yield
        return
    with Live(get_renderable=lambda: Text(summary(runs)), console=Console(stderr=True), transient=True):
        yield


def summary_json(runs: Runs) -> list[dict[str, Any]]:
    return [
        {"stack": name, "result": o.result, "runs": o.runs, "changes": o.changes, "error": o.error, "notes": o.notes}
        for name, o in runs.outcomes.items()
    ]
