"""Times whole commands, and prints a row of the table for each comparison."""

import os
import subprocess
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

# A process inherits its parent's peak memory, so a small one starts the command.
_METER = """
import resource, subprocess, sys, time
started = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=sys.stderr)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
sys.exit(status)
"""


class Cost(NamedTuple):
    seconds: float
    mebibytes: float = 0
    """The peak of its largest process."""

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s" + f", {self.mebibytes:.0f} MiB" * bool(self.mebibytes)


def run(*command: object, cwd: Path | None = None, env: Mapping[str, str] = {}, times: int = 1) -> Cost:
    """The fastest of several runs, where a command can be repeated."""
    return min(_once(map(str, command), cwd, env) for _ in range(times))


def _once(command: Iterable[str], cwd: Path | None, env: Mapping[str, str]) -> Cost:
    command = [sys.executable, "-I", "-S", "-c", _METER, *command]
    done = subprocess.run(command, cwd=cwd, env={**os.environ, **env}, capture_output=True, errors="replace")
    if done.returncode:
        raise SystemExit(f"{command[5:]} failed:\n{done.stderr[-3000:]}")
    return Cost(*map(float, done.stdout.split()))


def header() -> None:
    print("| Work | Cost | Against | Its cost | Ratio | Goal |\n|---|---|---|---|---|---|")


def faster(work: str, ours: Cost, against: str, theirs: Cost, goal: float) -> None:
    ratio = theirs.seconds / ours.seconds
    _row(work, ours, against, theirs, f"{ratio:.1f} times as fast", f"{goal:g}: {_verdict(ratio >= goal)}")


def within(work: str, ours: Cost, against: str, theirs: Cost, goal: float, memory: bool = False) -> None:
    ratios = [ours.seconds / theirs.seconds, *([ours.mebibytes / theirs.mebibytes] if memory else [])]
    text = ", ".join(f"{ratio:.1f} times the {what}" for ratio, what in zip(ratios, ("time", "memory"), strict=False))
    _row(work, ours, against, theirs, text, f"{goal:g}: {_verdict(max(ratios) <= goal)}")


def alone(work: str, ours: Cost) -> None:
    _row(work, ours, "", "", "", "")


def _verdict(met: bool) -> str:
    return "met" if met else "**missed**"


def _row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
