"""One Kong: what it holds, read in bulk, and writes that never leave a protected route open.

Kong reloads routes, services and plugins on separate timers, so the order of writes is not enough. Traffic is led to
a service only once its plugins are a settle time old, and a plugin goes only that long after the service's last change.
"""

import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from functools import cached_property
from typing import Any

from zonemesh.desired.order import MARK_TAG, OWNER_TAG, Access, mark_of, route_of
from zonemesh.errors import Failure
from zonemesh.servers import prerequisites
from zonemesh.servers.http import Server
from zonemesh.servers.kong_fields import CREDENTIAL_FREE, NATURAL_KEY, PARENTS, Body, differences, is_barrier, key_of

_TIMERS = {"db_update_frequency": 5, "db_update_propagation": 0, "worker_state_update_frequency": 5}
"""With Kong's defaults. A change reaches another node after the first two, and that node's workers after the third."""
_NESTED = {"acls": "consumer", "jwts": "consumer", "targets": "upstream"}
_PATIENCE = 30
_PAGE = 1000
_NEVER = float("-inf")


@dataclass(frozen=True, slots=True)
class Live:
    """An entity as Kong has it. Its body holds parents as IDs, and lacks our two tags."""

    kind: str
    body: dict[str, Any]
    mark: str | None
    owner: str | None

    @classmethod
    def of(cls, kind: str, body: dict[str, Any]) -> Live:
        tags = body.get("tags") or ()
        mark, owner = (next((t.removeprefix(p) for t in tags if t.startswith(p)), None) for p in (MARK_TAG, OWNER_TAG))
        body["tags"] = [tag for tag in tags if not tag.startswith((MARK_TAG, OWNER_TAG))]
        body.update({parent: body[parent]["id"] for parent in PARENTS if body.get(parent)})
        return cls(kind, body, mark, owner)

    @property
    def id(self) -> str:
        return str(self.body["id"])


class Holdings:
    """Every entity of one Kong, kept current through our own writes."""

    def __init__(self) -> None:
        self.by_id: dict[str, Live] = {}
        self.by_key: dict[tuple[str | None, ...], Live] = {}
        self._children: dict[str, dict[str, Live]] = defaultdict(dict)

    def add(self, live: Live) -> None:
        if old := self.by_id.get(live.id):
            self._unlink(old)
        self.by_id[live.id] = self.by_key[key_of(live.kind, live.body)] = live
        for parent in filter(None, map(live.body.get, PARENTS)):
            self._children[parent][live.id] = live

    def drop(self, live: Live) -> None:
        """Kong deletes its children with it."""
        self.by_id.pop(live.id, None)
        self._unlink(live)
        for child in self.children(live.id):
            self.drop(child)

    def children(self, id: str, kind: str | None = None) -> list[Live]:
        return [child for child in list(self._children.get(id, {}).values()) if kind in (None, child.kind)]

    def name(self, live: Live) -> str:
        """The entity's key in the estate, where it has one: its parents' names and its own."""
        fields = NATURAL_KEY[live.kind]
        if live.kind == "plugins":
            fields = ("route" if live.body.get("route") else "service", "consumer", "name")
        parts = [(field, live.body.get(field) or "") for field in fields]
        names = [self.name(self.by_id[v]) if field in PARENTS and v in self.by_id else v for field, v in parts]
        return "/".join(names) or live.id

    def _unlink(self, live: Live) -> None:
        self.by_key.pop(key_of(live.kind, live.body), None)
        for parent in filter(None, map(live.body.get, PARENTS)):
            self._children[parent].pop(live.id, None)


class Kong:
    """Safe to share between threads. Reads nothing until it is asked."""

    def __init__(self, access: Access, server: Server) -> None:
        self.access, self.server = access, server
        self._began = time.monotonic()
        self._lock = threading.Lock()
        self._holdings: Holdings | Failure | None = None
        self._renewed = False
        # By service, on the monotonic clock: when a plugin was last written, and when its routes, barriers or itself.
        self._plugged: dict[str, float] = {}
        self._changed: dict[str, float] = {}
        self._kong_ahead = time.time() - self._began

    def holdings(self, *, anew: bool = False) -> Holdings:
        """Only the first `anew` reads again: a later one could bring back what another thread has just deleted."""
        with self._lock:
            if self._holdings is None or (anew and not self._renewed):
                self._renewed |= anew
                try:
                    self._holdings = self._list()
                except Failure as failure:  # Kept, or each resource would wait for its own timeout.
                    self._holdings = failure
            if isinstance(self._holdings, Failure):
                raise self._holdings
            return self._holdings

    def put(self, kind: str, id: str, body: Body, owner: str) -> None:
        holdings, secret = self.holdings(), kind == "plugins" and body["name"] not in CREDENTIAL_FREE
        old = holdings.by_id.get(id)
        changes = {d.path for d in differences(kind, body, old.body)} - {"tags"} if old else {"id"}
        service = id if kind == "services" else body.get("service")
        if changes and (kind == "routes" or (kind == "services" and holdings.children(id, "routes"))):
            self.settle(service)
        sent = {field: value for field, value in body.items() if value is not None}
        sent |= {parent: {"id": body[parent]} for parent in PARENTS if body.get(parent)}
        sent["tags"] = [*(body.get("tags") or ()), MARK_TAG + mark_of(self.access), OWNER_TAG + owner]
        method, path = "PUT", _path(kind, id, body)
        if kind == "targets" and not old:  # Kong's PUT cannot create a target.
            method, path, sent["id"] = "POST", path.rpartition("/")[0], id
        reply = self.server.request(method, path, json=sent, withhold=secret, accept=(400,) if secret else ())
        if reply.status == 400:
            fields = ", ".join(_field_paths(reply.json.get("fields") if isinstance(reply.json, dict) else None))
            raise Failure(f"{self.server} refused {fields or 'the plugin'}; its answer could hold a secret")
        if not isinstance(reply.json, dict) or reply.json.get("id") != id:
            raise self._not_kong(path)
        live = Live.of(kind, reply.json)
        holdings.add(live)
        if changes:
            self._note(live, time.monotonic())

    def delete(self, live: Live) -> None:
        if live.id not in (holdings := self.holdings()).by_id:  # It has gone with its parent.
            return
        if is_barrier(live.kind, live.body):
            self._drain(live.body["service"])
        elif live.kind == "services" and holdings.children(live.id, "plugins"):
            self._drain(live.id)
        elif live.kind in ("upstreams", "targets"):  # Its service, of the same name, may only just have left it.
            upstream = holdings.by_id.get(live.body.get("upstream", live.id), live)
            if service := holdings.by_key.get(("services", route_of(upstream.body.get("name", "")))):
                self._drain(service.id)
        nested = live.kind in _NESTED
        self.server.request("DELETE", _path(live.kind, live.id, live.body), accept=(404,) if nested else ())
        holdings.drop(live)
        if live.kind == "routes":
            self._note(live, time.monotonic())

    def settle(self, service: str | None) -> None:
        """Wait until every node applies the service's plugins."""
        self._wait(self._plugged.get(service or "", _NEVER))

    def _drain(self, service: str) -> None:
        """Wait until no node holds an earlier form of the service, its routes or its barriers."""
        # Kong keeps no trace of a deleted route, so one may have gone just before this run began.
        bare = not self.holdings().children(service, "routes")
        self._wait(max(self._changed.get(service, _NEVER), self._began if bare else _NEVER))

    def await_consumer(self, id: str) -> None:
        """For one that another resource is writing at this moment."""
        deadline = time.monotonic() + _PATIENCE
        while self.server.request("GET", f"/consumers/{id}", accept=(404,)).status == 404:
            if time.monotonic() > deadline:
                raise Failure(f"{self.server} lacks the consumer of one of its plugins")
            time.sleep(0.2)

    @cached_property
    def settle_time(self) -> float:
        """How long every node needs to apply a write."""
        if "settleTime" in self.access:
            return self.access["settleTime"]
        if not self._node:
            raise Failure(f"{self.server} does not report its timers: set settleTime in Settings")
        total = sum(float(self._node["configuration"].get(name, default)) for name, default in _TIMERS.items())
        return total and total + 1

    @cached_property
    def _node(self) -> Body | None:
        """None where the way in hides `GET /`."""
        node = self.server.request("GET", "/", accept=(403, 404), withhold=True).json
        return node if isinstance(node, dict) and isinstance(node.get("configuration"), dict) else None

    def _wait(self, since: float) -> None:
        if since != _NEVER and self.settle_time:
            time.sleep(max(0, since + self.settle_time - time.monotonic()))

    def _note(self, live: Live, when: float) -> None:
        service = live.id if live.kind == "services" else live.body.get("service")
        if service and live.kind == "plugins":
            self._plugged[service] = max(when, self._plugged.get(service, _NEVER))
        if service and (live.kind != "plugins" or is_barrier(live.kind, live.body)):
            self._changed[service] = max(when, self._changed.get(service, _NEVER))

    def _list(self) -> Holdings:
        holdings, first = Holdings(), self._holdings is None
        if self._node:
            prerequisites.check_node(self.server, self.access, self._node)
        with ThreadPoolExecutor(8) as pool:
            kinds = [kind for kind in NATURAL_KEY if kind not in ("targets", "jwts")]
            kinds += ["jwts"] * ("jwt" in self.access.get("plugins", ()))
            found = [live for page in pool.map(self._all, kinds, (f"/{kind}" for kind in kinds)) for live in page]
            paths = [f"/upstreams/{live.id}/targets" for live in found if live.kind == "upstreams"]
            found += [live for page in pool.map(self._all, ["targets"] * len(paths), paths) for live in page]
        now = time.monotonic()
        for live in found:
            holdings.add(live)
            if first:  # An interrupted run may have written it a moment ago. Kong counts in whole seconds.
                self._note(live, min(now, (live.body.get("updated_at") or 0) + 1 - self._kong_ahead))
        if others := {live.mark.partition(":")[0] for live in found if live.mark} - {self.access["environment"]}:
            raise Failure(f"{self.server} serves environment {min(others)}, and a Kong can serve only one")
        ours = {live.body["name"] for live in found if live.mark and live.kind == "plugins"}
        prerequisites.check_runtime(self.server, self.access, ours)
        return holdings

    def _all(self, kind: str, path: str) -> list[Live]:
        found: list[Live] = []
        offset: dict[str, str] = {}
        while True:
            # Kong's proxy, too, answers 404 to a path that it does not know.
            reply = self.server.request("GET", path, params={"size": _PAGE, **offset}, accept=(404,))
            page = reply.json
            if not isinstance(page, dict) or not isinstance(page.get("data"), list) or "next" not in page:
                raise self._not_kong(path)
            if date := reply.headers.get("Date"):
                self._kong_ahead = parsedate_to_datetime(date).timestamp() - time.monotonic()
            found += [Live.of(kind, body) for body in page["data"]]
            if not page["next"]:
                return found
            offset = {"offset": page["offset"]}

    def _not_kong(self, path: str) -> Failure:
        return Failure(f"{self.server} does not answer {path} as a Kong Admin API does: check the gateway's admin URL")


def _path(kind: str, id: str, body: Body) -> str:
    parent = _NESTED.get(kind)
    return (f"/{parent}s/{body[parent]}" if parent else "") + f"/{'jwt' if kind == 'jwts' else kind}/{id}"


def _field_paths(fields: Any, prefix: str = "") -> Iterator[str]:
    for name, fault in fields.items() if isinstance(fields, dict) else ():
        yield from _field_paths(fault, f"{prefix}{name}.") if isinstance(fault, dict) else [prefix + name]
