"""The reconciler of one component's routes and consumers on one Kong."""

import uuid
from collections.abc import Collection, Iterator, Mapping
from functools import partial
from typing import Any

from zonemesh.desired.order import Order, Record, filled, mark_of, owner_at, route_of
from zonemesh.errors import Failure
from zonemesh.servers.kong import Holdings, Kong, Live
from zonemesh.servers.kong_fields import NATURAL_KEY, PARENTS, Body, described, differences, is_barrier, key_of
from zonemesh.servers.reconcile import WITHDRAWING, Reconciler, Step, fail
from zonemesh.servers.signing import KeySets
from zonemesh.terms import DENY_ALL

_IDS = uuid.UUID("7a6f6e65-6d65-5368-8000-6b6f6e670000")

# The stages after the first. Access is granted once its limits are in place, and traffic is led to a service last.
_PARENTS, _PLUGINS, _GRANTS, _DESTINATIONS, _ROUTES, _SUPERSEDED, _LOOSE_PLUGINS, _LOOSE_PARENTS = range(1, 9)
_WRITTEN = dict.fromkeys(("consumers", "upstreams", "services"), _PARENTS)
_WRITTEN |= {"targets": _PLUGINS, "plugins": _PLUGINS, "acls": _GRANTS, "jwts": _GRANTS, "routes": _ROUTES}
_DELETED = dict.fromkeys(("routes", "acls", "jwts", "consumers"), WITHDRAWING)
_DELETED |= dict.fromkeys(("plugins", "targets"), _LOOSE_PLUGINS)
_DELETED |= dict.fromkeys(("services", "upstreams"), _LOOSE_PARENTS)


class Routes(Reconciler):
    def __init__(
        self, kong: Kong, order: Order, records: Mapping[str, Record | None], deployed: Collection[str] = ()
    ) -> None:
        super().__init__(order, records, deployed)
        self.kong, self._mark = kong, mark_of(order.server)
        self._wanted: dict[str, Body] = {}
        """By Kong's ID, once the server has been read."""

    def steps(self) -> list[Step]:
        return [*self.writes(), *self.removals()]

    def writes(self) -> list[Step]:
        """The steps for what the order lists."""
        holdings, (lacking, steps) = self.kong.holdings(), self.lacking()
        self._wanted, self._keys = {}, KeySets(self.order.server.get("caBundle"))
        for item, entities in self.order.items.items():
            for kind, bodies in entities.items():
                for body in bodies:
                    found = self._write(holdings, item, kind, body, item in lacking)
                    steps += (step for step in found if item not in lacking or step.stage == WITHDRAWING)
        return steps

    def strays(self) -> list[Step]:
        holdings, found = self.kong.holdings(), []
        groups = {name for body in self._wanted.values() if _is_acl(body) for name in body["config"]["allow"]}
        for live in holdings.by_id.values():
            if live.mark == self._mark or live.id in self._wanted:
                continue
            step = partial(Step, _item_of(holdings, live), live.kind[:-1], holdings.name(live))
            if parents := [parent for parent in PARENTS if live.body.get(parent) in self._wanted]:
                if ours := self._hidden_by(holdings, live):
                    details = described("plugins", ours, differences("plugins", {**live.body, **_on(ours)}, ours))
                    yield_to = partial(self._relieve, live, ours["service"])
                    found.append(step("outranking", yield_to, _LOOSE_PLUGINS, details))
                else:
                    remove = partial(self.kong.delete, live)
                    found.append(step("added", remove, _DELETED[live.kind], (f"on our {parents[0]}",)))
            elif (
                live.kind == "acls" and live.body["group"] in groups and not holdings.by_id[live.body["consumer"]].mark
            ):
                found.append(step("added", None, 0, ("lets a consumer that is not ours call; remove it yourself",)))
        return found

    def _write(self, holdings: Holdings, item: str, kind: str, named: Body, lacking: bool) -> Iterator[Step]:
        parents = {parent: _id_of(holdings, (f"{parent}s", named[parent])) for parent in PARENTS if named.get(parent)}
        body: dict[str, Any] = {**named, **parents}
        if "config" in body and not lacking:
            body["config"] = filled(body["config"], self.records)
        id = _id_of(holdings, key_of(kind, body))
        self._wanted[id], live = body, holdings.by_id.get(id)
        if kind == "jwts":
            try:
                body["rsa_public_key"] = self._keys.pem(named["rsa_public_key"], named["algorithm"])
            except Failure as failure:  # A key that Kong has stays.
                if item not in self.order.waiting:
                    yield Step(item, "jwt", named["key"], "changed", partial(fail, failure), _ROUTES, (str(failure),))
                return
        found = differences(kind, body, live.body) if live else []
        if live and not found and (live.mark, live.owner) == (self._mark, self._tag(self.order.owner)):
            return
        fields = ("service", "consumer", "name") if kind == "plugins" else NATURAL_KEY[kind]
        step = partial(Step, item, kind[:-1], "/".join(named.get(field) or "" for field in fields))
        put = partial(self._put, kind, id, body)
        if not live:
            yield step("removed", put, _WRITTEN[kind])
            return
        stage, foreign = _WRITTEN[kind], self._foreign(item, live)
        if kind == "services" and holdings.children(id, "routes"):
            stage = _DESTINATIONS
        elif kind == "plugins" and body["name"] in ("jwt", "jwt-keycloak", "ip-restriction"):
            stage = WITHDRAWING
        elif _is_acl(body):
            before, after = set(live.body["config"].get("allow") or ()), set(body["config"]["allow"])
            stage = _GRANTS if after - before - {DENY_ALL} else WITHDRAWING
            if stage == _GRANTS and before - after - {DENY_ALL}:
                narrow = {**body, "config": {**body["config"], "allow": sorted(before & after) or [DENY_ALL]}}
                yield step("changed", partial(self._put, kind, id, narrow), WITHDRAWING, described(kind, body, found))
        retagged = () if found or foreign else ("our tags are gone or changed",)
        yield step("changed", put, stage, described(kind, body, found) or retagged, foreign)

    def _foreign(self, item: str, live: Live) -> str:
        if live.mark:
            return "" if live.mark == self._mark else "was deployed for another zone"
        return "" if item in self.deployed or _has_our_id(live) else "exists and was not made by zonemesh"

    def _put(self, kind: str, id: str, body: Body) -> None:
        consumer = body.get("consumer")
        if consumer and consumer not in self._wanted and consumer not in self.kong.holdings().by_id:
            self.kong.await_consumer(consumer)
        self.kong.put(kind, id, body, self._tag(self.order.owner))

    def removals(self, spared: Collection[str] = ()) -> Iterator[Step]:
        """The steps for what bears our mark and is not wanted. Call `writes` first."""
        holdings, order = self.kong.holdings(), self.order
        elsewhere, beside = set(order.elsewhere), {self._tag(owner) for owner in order.beside or ()}
        coming = {path for id, body in self._wanted.items() if id not in holdings.by_id for path in _paths(body)}
        for live in list(holdings.by_id.values()):
            if (
                live.id in self._wanted
                or live.id in spared
                or (live.mark != self._mark if live.mark else not _has_our_id(live))
            ):
                continue
            item = _item_of(holdings, live)
            ours = live.owner == self._tag(order.owner) or (order.beside is not None and live.owner not in beside)
            if item in order.items or (ours and item not in elsewhere):
                # A route whose address passes to a new one serves until that does.
                stage = _SUPERSEDED if coming.intersection(_paths(live.body)) else _DELETED[live.kind]
                yield Step(item, live.kind[:-1], holdings.name(live), "added", partial(self._remove, live), stage)

    def _remove(self, live: Live) -> None:
        holdings = self.kong.holdings()
        service = live.body["service"] if is_barrier(live.kind, live.body) else live.id
        for route in holdings.children(service, "routes"):
            if route.id not in self._wanted:
                fix = "remove it, for instance with `zonemesh drift DIR --fix --prune`"
                raise Failure(f"route {holdings.name(route)} in {self.title} is not ours and would be left open; {fix}")
        self.kong.delete(live)

    def _hidden_by(self, holdings: Holdings, live: Live) -> Body | None:
        """A plugin on a route outranks its like on the service."""
        if live.kind != "plugins" or not (route := self._wanted.get(live.body.get("route") or "")):
            return None
        return self._wanted.get(_id_of(holdings, key_of("plugins", {**live.body, **_on(route)})))

    def _relieve(self, live: Live, service: str) -> None:
        self.kong.settle(service)
        self.kong.delete(live)

    def _tag(self, owner: str) -> str:
        return owner_at(owner, self.order.server)


def _on(body: Body) -> Body:
    return {"route": None, "service": body["service"]}


def _is_acl(body: Body) -> bool:
    return "config" in body and body["name"] == "acl"


def _paths(body: Body) -> list[str]:
    return body.get("paths") or []


def _derived(key: tuple[str | None, ...]) -> str:
    return str(uuid.uuid5(_IDS, repr(key)))


def _id_of(holdings: Holdings, key: tuple[str | None, ...]) -> str:
    """An entity that exists keeps its ID. Any other gets one that follows from its name, so a write can be repeated."""
    return live.id if (live := holdings.by_key.get(key)) else _derived(key)


def _has_our_id(live: Live) -> bool:
    return live.id == _derived(key_of(live.kind, live.body))


def _item_of(holdings: Holdings, live: Live) -> str:
    for parent in PARENTS:
        if found := holdings.by_id.get(live.body.get(parent) or ""):
            return _item_of(holdings, found)
    name = holdings.name(live)
    return f"consumer {name}" if live.kind == "consumers" else f"route {route_of(name)}"
