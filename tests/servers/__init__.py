"""The servers behind the rig. The tests in this folder are those of `zonemesh.servers`."""

import json
import os
import secrets
import shlex
import socket
import ssl
import subprocess
import threading
from collections.abc import Callable
from contextlib import nullcontext, suppress
from pathlib import Path
from socketserver import BaseRequestHandler, ThreadingTCPServer
from typing import Any, Self

import httpx

from zonemesh.sandbox import keycloak
from zonemesh.sandbox.kong import KongStandIn
from zonemesh.sandbox.processes import LOOPBACK, Daemon, free_port
from zonemesh.sandbox.serving import Request, StandIn

RUNNING = "ZONEMESH_TEST_KEYCLOAKS"
PLAIN = {"timeout": 120, "trust_env": False, "verify": ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)}
"""For HTTP on loopback: no proxy, and no time spent on loading certificates."""
KINDS = ("services", "routes", "plugins", "consumers", "acls", "upstreams")


class Pool:
    """The Keycloaks of one test process, started when first asked for."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        worker, workers = (
            int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:]),
            os.environ.get("PYTEST_XDIST_WORKER_COUNT"),
        )
        self.urls = list(filter(None, os.environ.get(RUNNING, "").split(",")))[worker :: int(workers or 1)]

    def first(self, count: int) -> list[str]:
        started = [start(self.folder, free_port()) for _ in range(count - len(self.urls))]
        for server, url in started:
            server.wait_until(keycloak.LocalKeycloak(url).answers)
            self.urls.append(url)
        return self.urls[:count]


def start(folder: Path, port: int) -> tuple[Daemon, str]:
    server = Daemon(folder / "servers" / f"keycloak-{port}")
    keycloak.start(server, url := f"http://{LOOPBACK}:{port}{keycloak.BASE_PATH}")
    return server, url


class _Relay(ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 512
    target: int
    open: set[socket.socket]
    watch: Callable[[bytes], object]


class _Copy(BaseRequestHandler):
    server: _Relay

    def handle(self) -> None:
        with socket.create_connection((LOOPBACK, self.server.target)) as far:
            self.server.open.add(self.request)
            threading.Thread(target=self._copy, args=(far, self.request), daemon=True).start()
            self._copy(self.request, far)
            self.server.open.discard(self.request)

    def _copy(self, source: socket.socket, sink: socket.socket) -> None:
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 16):
                self.server.watch(data)
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)


class Keycloak(keycloak.LocalKeycloak):
    """A shared Keycloak behind a port of this test's own, so that it stops and starts at once and keeps its data."""

    user = keycloak.ADMIN

    def __init__(self, shared: str, password: str) -> None:
        self._target, self._port, self.password = httpx.URL(shared).port, free_port(), password
        self._relay: _Relay | None = None
        self.watch: Callable[[bytes], object] = lambda data: None
        """Sees what passes in either direction, before it is passed on."""
        super().__init__(f"http://{LOOPBACK}:{self._port}/auth")
        self.admin_url = f"{self.url}/admin/realms"
        self.http = httpx.Client(base_url=self.url, **PLAIN)
        self.admin = httpx.Client(base_url=f"{self.url}/admin", auth=self._log_in, **PLAIN)
        self.start()
        self.reset(password)

    def _log_in(self, request: httpx.Request) -> httpx.Request:
        request.headers["Authorization"] = f"Bearer {self.admin_token()}"
        return request

    def start(self) -> None:
        self._relay = _Relay((LOOPBACK, self._port), _Copy)
        self._relay.target, self._relay.open = self._target, set()
        self._relay.watch = lambda data: self.watch(data)
        threading.Thread(target=self._relay.serve_forever, args=(0.02,), daemon=True).start()

    def stop(self) -> None:
        if relay := self._relay:
            self._relay = None
            relay.shutdown()
            relay.server_close()
            for connection in relay.open.copy():
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)

    def token(self, realm: str, client_id: str, secret: str | None = None) -> str:
        """Without a secret, with the one that Keycloak has. Raises `httpx.HTTPStatusError` when Keycloak refuses."""
        secret = secret or self.client(realm, client_id)["secret"]
        form = {"grant_type": "client_credentials", "client_id": client_id, "client_secret": secret}
        answer = self.http.post(f"realms/{realm}/protocol/openid-connect/token", data=form)
        return answer.raise_for_status().json()["access_token"]

    def client(self, realm: str, client_id: str) -> dict[str, Any] | None:
        found = self.admin.get(f"realms/{realm}/clients", params={"clientId": client_id}).raise_for_status().json()
        return found[0] if found else None

    def realms(self) -> list[str]:
        """All but `master`."""
        return sorted({realm["realm"] for realm in self.call("GET", "?briefRepresentation=true")} - {"master"})

    def reset(self, password: str) -> None:
        """Delete every realm but `master`, and give the admin this password."""
        for realm in self.realms():
            self.call("DELETE", f"/{realm}")
        self.set_password(password)


def cluster_client(kubeconfig: Path) -> httpx.Client:
    """Calls relative to `/api/v1/`, with all rights."""
    config = json.loads(kubeconfig.read_bytes())
    cluster, login = config["clusters"][0]["cluster"], f"Bearer {config['users'][0]['user']['token']}"
    options = PLAIN | {"verify": ssl.create_default_context(cafile=cluster["certificate-authority"])}
    return httpx.Client(base_url=f"{cluster['server']}/api/v1", headers={"Authorization": login}, **options)


class Kong(KongStandIn):
    def entities(self, kind: str) -> list[dict[str, Any]]:
        found: list[dict[str, Any]] = []
        if kind == "targets":
            return [
                t
                for upstream in self.entities("upstreams")
                for t in self.entities(f"upstreams/{upstream['id']}/targets")
            ]
        target = f"/{kind}?size=1000"
        while target:
            status, page = self.call("GET", target)
            assert status == 200, page
            found += page["data"]
            target = page.get("next")
        return found

    def snapshot(self) -> dict[str, list[dict[str, Any]]]:
        """All entities, with names in place of IDs, and without times and owner tokens."""
        rows = {kind: self.entities(kind) for kind in (*KINDS, "targets")}
        names = {row["id"]: row.get("name") or row.get("username") for kind in rows.values() for row in kind}

        def plain(row: dict[str, Any]) -> dict[str, Any]:
            kept = {key: value for key, value in row.items() if key not in ("id", "created_at", "updated_at")}
            kept |= {key: names[row[key]["id"]] for key in ("service", "route", "consumer", "upstream") if row.get(key)}
            return kept | {
                "tags": sorted(tag for tag in row.get("tags") or () if not tag.startswith("zonemesh-owner:"))
            }

        return {kind: sorted(map(plain, rows[kind]), key=lambda row: json.dumps(row, sort_keys=True)) for kind in rows}

    def close(self) -> None:
        self.stop()


class RealKong(Kong):
    """Passes what it admits on to a real Kong, so that tests keep the stand-in's admission and hooks."""

    def __init__(self, command: str) -> None:
        super().__init__()
        self._command, self._name, self._lock = shlex.split(command), f"test-{secrets.token_hex(4)}", nullcontext()
        urls = json.loads(subprocess.check_output([*self._command, "start", self._name]))
        self.real_url = urls["admin"]
        self._real = httpx.Client(base_url=self.real_url, timeout=60, trust_env=False)
        self.front_port = httpx.URL(urls["proxy"]).port

    def start(self, port: int = 0, front_port: int = 0) -> Self:
        return StandIn.start(self, port)

    def close(self) -> None:
        self.stop()
        subprocess.check_output([*self._command, "stop", self._name])

    def _serve(self, request: Request) -> tuple[int, Any]:
        headers = {
            name: request.headers[name] for name in ("content-type",) if name in request.headers and request.body
        }
        target = f"{request.path}?{request.query_string}".removesuffix("?")
        answer = self._real.request(request.method, target, content=request.body, headers=headers)
        return answer.status_code, answer.json() if answer.content else None
