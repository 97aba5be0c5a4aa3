"""The servers that one process talks to. Each gets one login, however many orders it has."""

import json
import threading
from base64 import b64encode
from collections.abc import Callable, Mapping
from typing import Any

from zonemesh.desired.names import UNKNOWN
from zonemesh.desired.order import Access, Order, Record, title_of
from zonemesh.errors import Failure
from zonemesh.servers.horizon import Subscriptions
from zonemesh.servers.http import Server, Token
from zonemesh.servers.identity import Identity
from zonemesh.servers.keycloak import Admin
from zonemesh.servers.kong import Kong
from zonemesh.servers.reconcile import Reconciler
from zonemesh.servers.routes import Routes

type Held = Mapping[str, Record | None]


def login_in(records: Held, access: Access) -> str:
    """In the preview of a rotation, the server knows only the previous secret."""
    if (record := records.get(access["secret"])) and (
        found := record["previous" if record["value"] == UNKNOWN else "value"]
    ):
        return found
    raise Failure(f"cannot log in to {title_of(access)}: {access['secret']} has no value yet")


class Sessions:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._made: dict[str, Any] = {}

    def reconciler(self, order: Order, records: Held, before: Order | None = None) -> Reconciler:
        """`before` is what its resource was last asked for."""
        access = order.server
        login = login_in(records, access)
        former = before.items_at(access) if before else {}
        match access["kind"]:
            case "Keycloak":
                return Identity(self.keycloak(access, login), order, records, former)
            case "Kong":
                return Routes(self.kong(access, login), order, records, former)
            case "Horizon":
                return Subscriptions(self._server(access, login), order, records, former)

    def keycloak(self, access: Access, password: str) -> Admin:
        return self._once(["admin", access, password], lambda: Admin(access, password))

    def kong(self, access: Access, secret: str) -> Kong:
        return self._once(["kong", access, secret], lambda: Kong(access, self._server(access, secret)))

    def _server(self, access: Access, secret: str) -> Server:
        title, trust = title_of(access), access.get("caBundle")
        if access["login"] == "client":
            login = f"the token endpoint for {title}", access["tokenUrl"], access["clientId"], secret, trust
            token = self._once(list(login[1:]), lambda: Token.of_client(*login))
            return Server(title, access["url"], ca_bundle=trust, token=token)
        headers: dict[str, str] = {access["login"]: secret}
        if access["login"] == "basic":
            headers = {"Authorization": f"Basic {b64encode(f'{access["user"]}:{secret}'.encode()).decode()}"}
        return Server(title, access["url"], ca_bundle=trust, headers=headers)

    def _once[T](self, identity: list[Any], make: Callable[[], T]) -> T:
        with self._lock:
            if (key := json.dumps(identity, sort_keys=True)) not in self._made:
                self._made[key] = make()
            made: T = self._made[key]
            return made
