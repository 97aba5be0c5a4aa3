"""One Keycloak's Admin API. Safe to share between threads."""

import threading
import uuid
from collections.abc import Iterable, Mapping
from itertools import count
from typing import Any

from zonemesh.desired.names import SCOPE
from zonemesh.desired.order import Access, title_of
from zonemesh.errors import Failure
from zonemesh.servers.http import Server, Token, segment
from zonemesh.terms import ROVER

type Body = Mapping[str, Any]

OWNER = "zonemesh.owner"
"""An attribute. A realm's holds the namespace of the zone that made or adopted it, and a client's its component."""
_IDS = uuid.UUID("7a6f6e65-6d65-5368-8000-6b6579636c6b")
_MARK = "Managed by zonemesh for "
_PAGE = 500


class Admin:
    def __init__(self, access: Access, password: str) -> None:
        title, url, ca_bundle = title_of(access), access["url"], access.get("caBundle")
        grant = {"grant_type": "password", "client_id": access["clientId"], "username": access["user"]}
        endpoint = f"{url}/realms/master/protocol/openid-connect/token"
        self.token = Token(title, endpoint, {**grant, "password": password}, ca_bundle)
        self.server = Server(title, f"{url}/admin/realms", ca_bundle=ca_bundle, token=self.token)
        self.namespace = f"{access['environment']}--{access['zone']}"
        self.mark = _MARK + self.namespace
        """The description of the clients that the zone made or adopted."""
        self._lock = threading.Lock()
        self._clients: dict[str, dict[str, Body]] = {}

    def get(self, *steps: str, **params: Any) -> Any:
        if (found := self.server.get(_path(steps), **params)) is None:
            raise self._not_keycloak()
        return found

    def send(self, method: str, *steps: str, body: Any = None) -> None:
        try:
            self.server.request(method, _path(steps), json=body, accept=(404,) if method == "DELETE" else ())
        finally:
            with self._lock:
                self._clients.clear()

    def realm(self, name: str) -> Body | None:
        reply = self.server.request("GET", _path((name,)), accept=(404,))
        if reply.status == 404 and isinstance(self.get(briefRepresentation="true"), list):
            return None
        if not isinstance(reply.json, dict) or "realm" not in reply.json:
            raise self._not_keycloak()
        return reply.json

    def scope(self, realm: str) -> Body | None:
        return next((scope for scope in self.get(realm, "client-scopes") if scope["name"] == SCOPE), None)

    def clients(self, realm: str) -> dict[str, Body]:
        """By client ID, and none where the realm is missing. They are listed once between two writes."""
        with self._lock:
            if realm not in self._clients:
                self._clients[realm] = self._list(realm)
            return self._clients[realm]

    def owns(self, realm: str, client: Body) -> bool:
        """By the zone's mark or, where that was removed, by the ID. `rover`, which Keycloak's chart makes, is ours."""
        name, description = client["clientId"], client.get("description") or ""
        unclaimed = not description.startswith(_MARK) and client["id"] == id_for(realm, "client", name)
        return description == self.mark or unclaimed or realm == name == ROVER

    def _list(self, realm: str) -> dict[str, Body]:
        found: dict[str, Body] = {}
        for first in count(0, _PAGE):
            params = {"first": first, "max": _PAGE}
            page = self.server.request("GET", _path((realm, "clients")), params=params, accept=(404,)).json
            if not isinstance(page, list):
                if self.realm(realm):
                    raise self._not_keycloak()
                break
            found.update((client["clientId"], client) for client in page)
            if len(page) < _PAGE:
                break
        return found

    def _not_keycloak(self) -> Failure:
        return Failure(f"{self.server} does not answer like Keycloak's Admin API: check admin.url")


def id_for(*names: str) -> str:
    """The same thing is always made under the same ID, so one that someone deleted comes back as the state has it."""
    return str(uuid.uuid5(_IDS, repr(names)))


def differing(wanted: Body, live: Body, keys: Iterable[str]) -> list[str]:
    def plain(value: Any) -> Any:
        return (sorted(value) if isinstance(value, list) else value) or None

    return [key for key in keys if plain(wanted.get(key)) != plain(live.get(key))]


def _path(steps: tuple[str, ...]) -> str:
    return "".join(f"/{segment(step)}" for step in steps)
