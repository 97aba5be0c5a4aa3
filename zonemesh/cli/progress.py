"""One live view of the stacks while they run, and one summary when they have."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from zonemesh.operate.runs import Outcome, Runs

_RESULTS = {"skipped": "up to date"}


def _row(name: str, outcome: Outcome) -> tuple[str, ...]:
    changes = ", ".join(f"{count} {what}" for what, count in sorted(dict(outcome.changes).items()))
    runs = f"{outcome.runs} runs, " if outcome.runs > 1 else ""
    return (
        name,
        _RESULTS.get(outcome.result, outcome.result),
        changes,
        f"{runs}{outcome.seconds:.1f} s" * bool(outcome.seconds),
    )


def summary(runs: Runs) -> str:
    rows = [_row(name, outcome) for name, outcome in runs.outcomes.items()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(c.ljust(w) for c, w in zip(row, widths, strict=True) if w).rstrip() for row in rows)


@contextmanager
def showing(runs: Runs) -> Iterator[None]:
    if not sys.stderr.isatty():
        runs.on_change = lambda name: print(f"{name}: {runs.outcomes[name].result}", file=sys.stderr)
        yield
        return
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    with Live(get_renderable=lambda: Text(summary(runs)), console=Console(stderr=True), transient=True):
        yield


def summary_json(runs: Runs) -> list[dict[str, Any]]:
    return [
        {"stack": name, "result": o.result, "runs": o.runs, "changes": o.changes, "error": o.error, "notes": o.notes}
        for name, o in runs.outcomes.items()
    ]
