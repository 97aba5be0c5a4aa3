"""Runs a stand-in Kong or Horizon as a process of its own, in the folder that says whom it admits and how it fails."""

import json
import signal
import sys
from functools import cache
from pathlib import Path

from zonemesh.sandbox.horizon import HorizonStandIn
from zonemesh.sandbox.kong import KongStandIn
from zonemesh.sandbox.serving import Admit, Outage, Request, header_of, token_of

type Admission = tuple[str, str, str]
"""`("token", issuer, client ID)` or `("header", name, value)`."""
ADMISSION, FAULT = "admission.json", "fault.json"


@cache
def admit(kind: str, first: str, second: str) -> Admit:
    return token_of(first, second) if kind == "token" else header_of(first, second)


if __name__ == "__main__":
    server = KongStandIn() if sys.argv[1] == "kong" else HorizonStandIn()

    def reload(_: Request) -> None:
        """Before each request, so that a command can change these under a running server."""
        server.admit = admit(*json.loads(Path(ADMISSION).read_bytes()))
        try:
            server.faults = [Outage(**json.loads(Path(FAULT).read_bytes()))]
        except FileNotFoundError:
            server.faults = []

    server.intercept = reload
    server.start(*map(int, sys.argv[2:]))
    signal.pause()
