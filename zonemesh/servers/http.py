"""The one HTTP client: JSON, tokens that renew themselves, and errors without secrets."""

import json as jsonlib
import random
import threading
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

from zonemesh.errors import Failure
lazy from zonemesh.servers.connection import Connection

_SHORTEST_SECRET = 4
_WRONG = (400, 401)
"""How a token endpoint answers wrong credentials."""


class Refused(Failure):
    """The server answered, with a status that the caller did not expect."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Mapping[str, str]
    data: bytes

    @cached_property
    def json(self) -> Any:
        """None when the body is not JSON."""
        try:
            return jsonlib.loads(self.data)
        except ValueError:
            return None


def segment(text: str) -> str:
    """A name as one step of a URL's path."""
    return quote(text, safe="")


class Server:
    """A base URL and its credential. Safe to share between threads; connects at the first request.

    `what` opens every error, so it names the zone: "Keycloak of zone aws". A `ca_bundle` (PEM) replaces the system's.
    """

    def __init__(
        self,
        what: str,
        url: str,
        *,
        ca_bundle: str | None = None,
        token: Token | None = None,
        headers: Mapping[str, str] | None = None,
        timeout: float = 30,
    ) -> None:
        self.what, self.url = what, url.rstrip("/")
        self._ca_bundle, self._token, self._headers, self._timeout = ca_bundle, token, dict(headers or {}), timeout
        self._parts = urlsplit(self.url)
        self._host = self._parts.netloc.rpartition("@")[2]

    def __str__(self) -> str:
        return f"{self.what} at {self._parts.scheme}://{self._host}{self._parts.path}"

    def get(self, path: str = "", **params: Any) -> Any:
        return self.request("GET", path, params=params).json

    def request(
        self,
        method: str,
        path: str = "",
        *,
        json: Any = None,
        form: Mapping[str, str] | None = None,
        params: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
        accept: Collection[int] = (),
        withhold: bool = False,
    ) -> Reply:
        """Raise Refused for a status that is neither 2xx nor in `accept`, and Failure when there is no answer.

        An error quotes the server, less our credentials and what was sent under a key that names a secret or a
        password. Set `withhold` when the request or the entity holds a secret anywhere else.
        """
        target = (self._parts.path + path or "/") + (f"?{urlencode(params)}" if params else "")
        sent = {"Host": self._host, "Accept": "application/json"}
        body = None
        if form is not None:
            body, sent["Content-Type"] = urlencode(form), "application/x-www-form-urlencoded"
        elif json is not None:
            body, sent["Content-Type"] = jsonlib.dumps(json), "application/json"
        sent |= {**self._headers, **(headers or {})}
        bearer = None
        for _ in range(2):  # A token can die early, or on the way.
            if self._token:
                bearer = self._token.get(unlike=bearer)
                sent["Authorization"] = f"Bearer {bearer}"
            response = self._connection.send(method, target, body, sent)
            reply = Reply(response.status, response.headers, response.data)
            if reply.status != 401 or not self._token:
                break
        if reply.status // 100 == 2 or reply.status in accept:
            return reply
        credentials = [value.rpartition(" ")[2] for value in (bearer or "", *self._headers.values())]
        said = "" if withhold else _quoted(reply, [*credentials, *_secrets_in(form or json)])
        if reply.status in (401, 403):
            raise Refused(f"{self} refused our credentials ({reply.status}{said})", reply.status)
        raise Refused(f"{self} answered {method} {path or '/'} with {reply.status}{said}", reply.status)

    @cached_property
    def _connection(self) -> Connection:
        return Connection(str(self), self._parts, self._ca_bundle, self._timeout)


class Token:
    """An OAuth access token that renews itself. `form` is the grant."""

    def __init__(self, what: str, url: str, form: Mapping[str, str], ca_bundle: str | None = None) -> None:
        self._server, self._form = Server(what, url, ca_bundle=ca_bundle), form
        self._lock = threading.Lock()
        self._value, self._until = "", 0.0
        self._failure: Failure | None = None

    @classmethod
    def of_client(cls, what: str, url: str, client_id: str, secret: str, ca_bundle: str | None = None) -> Token:
        form = {"grant_type": "client_credentials", "client_id": client_id, "client_secret": secret}
        return cls(what, url, form, ca_bundle)

    def get(self, unlike: str | None = None) -> str:
        with self._lock:
            now = time.monotonic()
            if now >= self._until or (self._value == unlike and not self._failure):
                try:
                    self._value, life = self._fetch()
                    self._failure, self._until = None, now + 0.8 * life
                except Failure as failure:  # Told to all who wait. Each try of a wrong password counts toward a lock.
                    wrong = isinstance(failure, Refused) and failure.status in _WRONG
                    self._failure = failure if wrong else Failure(str(failure))  # A 404 here is not the caller's.
                    self._until = float("inf") if wrong and "password" in self._form else time.monotonic() + 1
            if self._failure:
                raise self._failure
            return self._value

    def expire(self) -> None:
        self._until = 0

    def _fetch(self) -> tuple[str, float]:
        for _ in range(2):
            reply = self._server.request("POST", form=self._form, accept=_WRONG)
            if reply.status not in _WRONG or "password" not in self._form:
                break
            # With brute-force detection, Keycloak refuses a login that overlaps another of the same user as if its
            # password were wrong, and locks the account after two wrong ones within a second.
            time.sleep(random.uniform(1.1, 2))
        if reply.status in _WRONG:
            who = self._form.get("username") or self._form.get("client_id")
            said = _quoted(reply, _secrets_in(self._form))
            raise Refused(f"{self._server} refused the credentials of {who!r} ({reply.status}{said})", reply.status)
        if not isinstance(reply.json, dict) or not isinstance(reply.json.get("access_token"), str):
            raise Failure(f"{self._server} gave no access token: check the address")
        return reply.json["access_token"], float(reply.json.get("expires_in") or 60)


def _secrets_in(value: Any, secret: bool = False) -> Iterator[str]:
    if isinstance(value, Mapping):
        for key, item in value.items():
            named = any(word in key.lower() for word in ("secret", "password", "credential"))
            yield from _secrets_in(item, secret or named or key == "value")
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _secrets_in(item, secret)
    elif secret and isinstance(value, str):
        yield value


def _quoted(reply: Reply, secrets: Iterable[str]) -> str:
    """The server's own message on one line, or nothing if it has none or repeats a secret."""
    body = reply.json if isinstance(reply.json, dict) else {}
    keys = ("message", "errorMessage", "error_description", "detail", "title", "error")
    text = next((body[key] for key in keys if isinstance(body.get(key), str)), "")
    for secret in secrets:
        spellings = (secret, jsonlib.dumps(secret)[1:-1], segment(secret), urlencode({"": secret})[1:])
        if len(secret) >= _SHORTEST_SECRET and any(spelling in text for spelling in spellings):
            return ""
    return f": {''.join(c if c.isprintable() else ' ' for c in text[:400])}" if text else ""
