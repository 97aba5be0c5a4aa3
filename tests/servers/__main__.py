"""`python -m tests.servers start COUNT` and `stop`, for long-lived Keycloaks: see `tests/rig.py`."""

import os
import sys

import httpx

from tests.servers import RUNNING, start
from zonemesh.sandbox import keycloak, processes, tools
from zonemesh.sandbox.processes import free_port

home = tools.cache().resolve() / "test-keycloaks"
if sys.argv[1] == "start":
    servers = [start(home / str(port), port) for port in (free_port() for _ in range(int(sys.argv[2])))]
    for server, url in servers:
        server.wait_until(keycloak.LocalKeycloak(url).answers)
    print(f"export {RUNNING}={','.join(url for _, url in servers)}")
else:
    for url in os.environ[RUNNING].split(","):
        processes.remove(home / str(httpx.URL(url).port))
    print(f"unset {RUNNING}")
