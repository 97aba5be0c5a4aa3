"""Servers that outlive the command that starts them, and can be found again to be stopped."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import psutil

from zonemesh.errors import Failure
from zonemesh.hosts import LOOPBACK

_PATIENCE = 600
# The shell records the ID in a session of its own, so no interruption of ours leaves a server unrecorded.
_LAUNCH = '"$@" >> log 2>&1 & echo $! > pid'


def free_port() -> int:
    """From below the range of outgoing connections, so that none takes it before a slow server listens."""
    while True:
        with suppress(OSError), socket.create_server((LOOPBACK, port := 10_000 + secrets.randbelow(22_000))):
            return port


def free_url() -> str:
    return f"http://{LOOPBACK}:{free_port()}"


def port_of(url: str) -> int:
    return urlsplit(url).port or 80


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


@dataclass(frozen=True)
class Daemon:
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


def servers_in(folder: Path) -> list[Daemon]:
    return [Daemon(pid.parent) for pid in sorted(folder.glob("servers/*/pid"))]


def remove(folder: Path) -> None:
    """Stop the servers in `<folder>/servers`, and delete the folder."""
    for server in servers_in(folder):
        server.stop()
    shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def temporary(folder: Path, *, keep: bool = False) -> Iterator[None]:
    """Remove the folder and its servers when the block ends, even by `kill -9`. With `keep`, only when it fails."""
    command = ["/bin/sh", "-c", 'read -r kept || exec "$@"', "sh", sys.executable, "-P", "-m", __name__, str(folder)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as cleaner:
        try:
            yield
        except BaseException:
            cleaner.communicate()
            raise
        cleaner.communicate(b"\n" if keep else b"")


if __name__ == "__main__":
    remove(Path(sys.argv[1]))
