"""What the stand-in servers share: a loopback listener, admission, and faults on purpose."""

import hmac
import json
import re
import socket
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any, Self
from urllib.parse import parse_qsl, urlsplit

import jwt

from zonemesh.errors import Failure
from zonemesh.hosts import LOOPBACK, is_loopback
from zonemesh.servers.http import Server

type Admit = Callable[[Mapping[str, str]], bool]
type Reply = tuple[int, Any]
"""Status and body: bytes, None or a JSON value."""


@dataclass(slots=True)
class Request:
    method: str
    path: str
    query_string: str = ""
    headers: Mapping[str, str] = field(default_factory=dict)
    """By name in lower case."""
    body: bytes = b""
    status: int = 0
    time: float = field(default_factory=time.monotonic)

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(self.query_string, keep_blank_values=True))

    def json(self) -> Any:
        return json.loads(self.body)


@dataclass(frozen=True)
class Outage:
    """How a stand-in fails on purpose."""

    match: str = ""
    """A regular expression, looked for in `METHOD /path body`. The empty one matches every request."""
    status: int | None = None
    """None closes the connection with no answer, like a server that is down."""
    applied: bool = False
    """Carry the request out first, like a server whose answer is lost on the way."""

    def hits(self, request: Request) -> bool:
        return bool(re.search(self.match, f"{request.method} {request.path} {request.body.decode(errors='replace')}"))


def anyone(headers: Mapping[str, str]) -> bool:
    return True


def header_of(name: str, value: str) -> Admit:
    return lambda headers: hmac.compare_digest(headers.get(name.lower(), "").encode(), value.encode())


def signing_key(issuer: str, token: str) -> jwt.PyJWK:
    """The key that the token names. Raises LookupError if the issuer lacks it, and Failure if that does not answer."""
    return _key(issuer, str(jwt.get_unverified_header(token).get("kid")))


@cache
def _key(issuer: str, key_id: str) -> jwt.PyJWK:
    keys = _get(_get(f"{issuer}/.well-known/openid-configuration", "jwks_uri"), "keys")
    return jwt.PyJWK({key["kid"]: key for key in keys}[key_id])


def _get(url: str, member: str) -> Any:
    if not is_loopback(urlsplit(url).hostname or ""):
        raise Failure("a stand-in calls nothing but this computer")
    if not isinstance(document := Server("the issuer", url, timeout=30).get(), dict) or member not in document:
        raise Failure(f"{url} has no {member}")
    return document[member]


def token_of(issuer: str, client_id: str) -> Admit:
    """Admit the unexpired tokens that a Keycloak realm gave to one client."""

    def admit(headers: Mapping[str, str]) -> bool:
        scheme, _, token = headers.get("authorization", "").partition(" ")
        try:
            key = signing_key(issuer, token)
            claims = jwt.decode(token, key, ["RS256"], {"verify_aud": False, "require": ["exp"]}, issuer=issuer)
        except jwt.PyJWTError, LookupError, Failure:
            return False
        return scheme.lower() == "bearer" and claims.get("clientId", claims.get("azp")) == client_id

    return admit


class Listener(ThreadingTCPServer):
    """Serves one function over HTTP/1.1 on loopback, from the moment that it is made."""

    allow_reuse_address = daemon_threads = True
    request_queue_size = 512

    def __init__(self, port: int, answer: Callable[[Request], Reply]) -> None:
        super().__init__((LOOPBACK, port), _Handler)
        self.port = self.server_address[1]
        self.answer = answer
        self.connections: set[socket.socket] = set()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def stop(self) -> None:
        self.shutdown()
        self.server_close()
        for connection in self.connections.copy():
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class _Handler(BaseHTTPRequestHandler):
    server: Listener
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        self.server.connections.add(self.connection)
        with suppress(ConnectionError):
            super().handle()
        self.server.connections.discard(self.connection)

    def serve(self) -> None:
        headers = {name.lower(): value for name, value in self.headers.items()}
        length = headers.get("content-length", "0")
        if "transfer-encoding" in headers or not length.isdecimal():
            return self.send_error(411)
        path, _, query = self.path.partition("?")
        request = Request(self.command, path, query, headers, self.rfile.read(int(length)))
        request.status, body = self.server.answer(request)
        body = body if isinstance(body, bytes) else b"" if body is None else json.dumps(body).encode()
        sent = {"Date": self.date_time_string(), "Content-Type": "application/json", "Content-Length": len(body)}
        head = f"HTTP/1.1 {request.status} {self.responses.get(request.status, ('',))[0]}\r\n"
        head += "".join(f"{name}: {value}\r\n" for name, value in sent.items()) + "\r\n"
        self.wfile.write(head.encode() + (b"" if self.command == "HEAD" else body))
        return None

    do_GET = do_HEAD = do_PUT = do_POST = do_PATCH = do_DELETE = do_OPTIONS = serve

    def log_message(self, format: str, *args: Any) -> None:
        pass


class StandIn:
    """An API under a base path. Its data outlives `stop`, and the next `start` takes the same port."""

    def __init__(self, admit: Admit = anyone, base: str = "") -> None:
        self.admit = admit
        self.base = base.rstrip("/")
        self.port = 0
        self.intercept: Callable[[Request], int | Reply | None] = lambda request: None
        """Sees each request first. A status or a reply from it is sent in place of the real answer."""
        self.faults: list[Outage] = []
        """A request fails by the first one that it matches."""
        self.requests: deque[Request] = deque(maxlen=10_000)
        self._listeners: list[Listener] = []
        self._lock = threading.Lock()

    @property
    def url(self) -> str:
        return f"http://{LOOPBACK}:{self.port}{self.base}"

    def start(self, port: int = 0) -> Self:
        self.port = self._listen(port or self.port, self._answer)
        return self

    def stop(self) -> None:
        while self._listeners:
            self._listeners.pop().stop()

    def __enter__(self) -> Self:
        return self if self._listeners else self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()

    def call(self, method: str, target: str, body: Any = None) -> Reply:
        """Use the API from this process, with no admission and no record."""
        path, _, query = target.partition("?")
        content = b"" if body is None else json.dumps(body).encode()
        with self._lock:
            status, answer = self._serve(Request(method, path, query, {"content-type": "application/json"}, content))
        return status, json.loads(json.dumps(answer))

    def _listen(self, port: int, answer: Callable[[Request], Reply]) -> int:
        self._listeners.append(Listener(port, answer))
        return self._listeners[-1].port

    def _answer(self, request: Request) -> Reply:
        self.requests.append(request)
        if not f"{request.path}/".startswith(f"{self.base}/"):
            return 404, {"message": "no Route matched with those values"}
        request.path = request.path.removeprefix(self.base) or "/"
        if forced := self.intercept(request):
            return (forced, {"message": "made to fail"}) if isinstance(forced, int) else forced
        fault = next((fault for fault in self.faults if fault.hits(request)), None)
        reply: Reply = 401, {"message": "Unauthorized"}
        if (not fault or fault.applied) and self.admit(request.headers):
            with self._lock:
                reply = self._serve(request)
        if not fault:
            return reply
        if not fault.status:
            raise ConnectionAbortedError
        return fault.status, {"message": "made to fail"}

    def _serve(self, request: Request) -> Reply:
        raise NotImplementedError
