"""Runs a stand-in Kong or Horizon as a process of its own, in the folder that says whom it admits."""

import json
import signal
import sys
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from zonemesh.sandbox.horizon import HorizonStandIn
from zonemesh.sandbox.kong import KongStandIn
from zonemesh.sandbox.serving import Admit, header_of, token_of

Admission = tuple[str, str, str]
"""`("token", issuer, client ID)` or `("header", name, value)`."""
ADMISSION = "admission.json"


@cache
def admit(kind: str, first: str, second: str) -> Admit:
    return token_of(first, second) if kind == "token" else header_of(first, second)


def _admits(headers: Mapping[str, str]) -> bool:
    """Read each time, so that `sandbox up` can change it under a running server."""
    return admit(*json.loads(Path(ADMISSION).read_bytes()))(headers)


if __name__ == "__main__":
    (KongStandIn if sys.argv[1] == "kong" else HorizonStandIn)(_admits).start(*map(int, sys.argv[2:]))
    signal.pause()
