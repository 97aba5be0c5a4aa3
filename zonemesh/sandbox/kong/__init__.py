"""A stand-in for Kong: its Admin API, and a front door that judges requests and forwards none."""

from typing import Any, Self

from zonemesh.hosts import LOOPBACK
from zonemesh.review.evaluate import KongModel
from zonemesh.sandbox.kong import admin, front
from zonemesh.sandbox.kong.schema import RECORDED
from zonemesh.sandbox.kong.store import EntityStore, Refusal
from zonemesh.sandbox.serving import Admit, Reply, Request, StandIn, anyone

TIMERS = ("db_update_frequency", "db_update_propagation", "worker_state_update_frequency")


class KongStandIn(StandIn):
    def __init__(self, admit: Admit = anyone, base: str = "") -> None:
        super().__init__(admit, base)
        self.front_port = 0
        self.timers: dict[str, float] = dict.fromkeys(TIMERS, 0)
        """In seconds, as `GET /` reports them. Whatever they say, a write takes effect at once."""
        self.plugins: dict[str, Any] = dict(RECORDED["node"]["plugins"]["available_on_server"])
        """Those that `GET /` reports."""
        self._store = EntityStore()
        self._view = 0, KongModel({}, front.verify)

    @property
    def front_url(self) -> str:
        return f"http://{LOOPBACK}:{self.front_port}"

    def start(self, port: int = 0, front_port: int = 0) -> Self:
        self.front_port = self._listen(front_port or self.front_port, self._front)
        return super().start(port)

    def entities(self, kind: str) -> list[dict[str, Any]]:
        with self._lock:
            return list(self._store.rows[kind].values())

    def _serve(self, request: Request) -> tuple[int, Any]:
        if (request.method, request.path) == ("GET", "/"):
            settings = RECORDED["node"]["configuration"] | self.timers
            return 200, RECORDED["node"] | {"configuration": settings, "plugins": {"available_on_server": self.plugins}}
        try:
            return admin.serve(self._store, request)
        except Refusal as refusal:
            return refusal.reply

    def _front(self, request: Request) -> Reply:
        with self._lock:
            if self._view[0] != self._store.version:
                rows = {kind: rows.values() for kind, rows in self._store.rows.items()}
                self._view = self._store.version, KongModel(rows, front.verify)
        return front.serve(self._view[1], request)
