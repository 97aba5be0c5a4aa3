"""Servers that outlive the command that starts them, and can be found again to be stopped."""

import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from zonemesh.errors import Failure

LOOPBACK = "127.0.0.1"
_PATIENCE = 600
# The shell records the ID in a session of its own, so no interruption of ours leaves a server unrecorded.
_LAUNCH = '"$@" >> log 2>&1 & echo $! > pid'


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server((LOOPBACK, 0))).getsockname()[1] for _ in range(count)]


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


@dataclass(frozen=True)
class Server:
    """A process, known by the folder that holds its ID, its log and its data."""

    folder: Path

    def start(self, command: Sequence[str | Path], env: Mapping[str, str] = os.environ) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        subprocess.run(
            ["/bin/sh", "-c", _LAUNCH, "sh", *command],
            cwd=self.folder,
            env=env,
            stdin=subprocess.DEVNULL,
            start_new_session=True,
            check=True,
        )

    @property
    def process(self) -> psutil.Process | None:
        """None once it has ended, even when another process has taken its ID."""
        with suppress(FileNotFoundError, ValueError, psutil.Error):
            process = psutil.Process(int((self.folder / "pid").read_text()))
            if process.status() != psutil.STATUS_ZOMBIE and Path(process.cwd()) == self.folder.resolve():
                return process
        return None

    def wait_until(self, ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _PATIENCE
        while not ready():
            if not self.process or time.monotonic() > deadline:
                log = (self.folder / "log").read_text(errors="replace")
                raise Failure(f"{self.folder.name} did not start:\n{log[-2000:].strip()}")
            time.sleep(0.05)

    def stop(self, how: signal.Signals = signal.SIGKILL) -> None:
        if process := self.process:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(how)
            while self.process:
                time.sleep(0.02)
            with suppress(psutil.NoSuchProcess):
                while process.num_threads() > 1:  # its ports close with its last thread
                    time.sleep(0.02)


def servers_in(folder: Path) -> Iterable[Server]:
    return [Server(pid.parent) for pid in sorted(folder.glob("*/pid"))]
