"""Times whole commands, and prints a row of the table for each comparison."""

import os
import subprocess
import tempfile
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple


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
    with tempfile.TemporaryFile() as output:
        started = time.perf_counter()
        process = subprocess.Popen(list(command), cwd=cwd, env={**os.environ, **env}, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - started, os.waitstatus_to_exitcode(status)
        if process.returncode:
            output.seek(max(0, output.tell() - 3000))
            raise SystemExit(f"{process.args!r} failed:\n{output.read().decode(errors='replace')}")
    return Cost(seconds, usage.ru_maxrss / 1024)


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
