"""Calls our resources as Pulumi's engine does, on stand-ins and on a clock that only the reconcilers' waits move."""

import json
import threading
import time
from collections import defaultdict
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import pairwise

from tests.servers import Kong
from zonemesh.desired.names import CONNECTION, KONG_TYPES
from zonemesh.desired.order import BODY
from zonemesh.desired.plans import Mesh
from zonemesh.desired.views import view
from zonemesh.errors import Failure
from zonemesh.providers.reconciled import ConnectionResource, ReconciledResource, Run
from zonemesh.providers.resource import Partial, Props
from zonemesh.sandbox.horizon import HorizonStandIn
from zonemesh.sandbox.kong import store
from zonemesh.servers import kong as client
from zonemesh.servers.secrets import renewed

LAG, SETTLE = 10, 11
"""How long Kong's default timers let a node lag, and the wait that follows from that."""
SECRET = "a-secret-value"


class Clock(threading.local):
    """Threads that wait side by side do not add up their waits."""

    def __init__(self, now):
        self._now, self._seen = now, 0

    def monotonic(self):
        self._seen = self._now[0]
        return self._seen

    time = monotonic

    def sleep(self, seconds):
        self._now[0] = max(self._now[0], self._seen + seconds)


def clock_for(monkeypatch):
    clock = Clock([1_000_000])
    monkeypatch.setattr(client, "time", clock)
    monkeypatch.setattr(store, "time", clock)
    monkeypatch.setattr(client, "parsedate_to_datetime", lambda _: datetime.fromtimestamp(clock.time(), UTC))
    return clock


@dataclass
class Engine:
    """As under `--continue-on-error`. Kongs and Horizons take a fixed key, so that no Keycloak is needed."""

    clock: Clock
    servers: dict = field(default_factory=dict)
    """By gateway or, for a Horizon, by zone."""
    state: dict = field(default_factory=dict)
    writes: list = field(default_factory=list)
    """Of the last run: the time since it began, the method, and the kind of entity."""
    warnings: list = field(default_factory=list)
    intercept = None
    """Given the server and the request."""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        stopping = [threading.Thread(target=server.stop) for server in self.servers.values()]
        for step in (threading.Thread.start, threading.Thread.join):
            list(map(step, stopping))

    def kong(self, name="edge"):
        if name not in self.servers:
            self._start(name, Kong()).timers |= {"db_update_frequency": 5, "worker_state_update_frequency": 5}
        return self.servers[name]

    def horizon(self, zone):
        return self.servers.get(zone) or self._start(zone, HorizonStandIn())

    def _start(self, name, server):
        def record(request):
            if request.method != "GET":
                kind = next((step for step in reversed(request.path.split("/")) if step in KONG_TYPES), "subscriptions")
                self.writes.append((self.clock.monotonic() - self._began, request.method, kind))
            return self.intercept and self.intercept(server, request)

        server.intercept, self.servers[name] = record, server.start()
        return server

    def rest(self):
        self.clock.monotonic()
        self.clock.sleep(3600)

    def orders(self, estate, **access):
        mesh = Mesh(estate)
        for order in mesh.orders([*mesh.zones, None]):
            if (server := order.server)["kind"] != "Keycloak":
                ours = self.kong(server["gateway"]) if server["kind"] == "Kong" else self.horizon(server["zone"])
                yield replace(order.with_singles(), server=server | {"url": ours.url, "login": "apikey"} | access)

    def up(self, estate=None, **access):
        """Raises the first failure, once all else is done."""
        self._began, self.writes, self.warnings = self.clock.monotonic(), [], []
        run, wanted, failures = Run(), {}, []
        for order in self.orders(estate, **access) if estate else ():
            server = order.server
            name, records = server.get("gateway") or server["zone"], _records(order.secrets)
            wanted[CONNECTION, name, ""] = {"server": server, "secrets": _records([server["secret"]])}
            inputs = {"server": server, "secrets": records, **view(order), BODY: order.body}
            wanted[order.type, name, order.owner] = inputs
        for key in (*wanted, *reversed([key for key in self.state if key not in wanted])):
            if key[0] == CONNECTION or key not in wanted or (CONNECTION, key[1], "") in self.state:
                try:
                    self._step(
                        ConnectionResource(run) if key[0] == CONNECTION else ReconciledResource(run, key[0]),
                        key,
                        wanted,
                    )
                except Failure as failure:
                    failures.append(failure)
        if failures:
            raise failures[0]

    def _step(self, resource, key, wanted):
        inputs, olds = map(Props, self.state.get(key, ({}, {})))
        olds.before, news = inputs, Props(wanted.get(key))
        news.warn = self.warnings.append
        if key not in wanted:
            resource.delete("", olds)
            del self.state[key]
            return
        resource.check(inputs, news)
        if key not in self.state:
            olds = resource.create(news)[1]
        elif resource.diff(olds, inputs, news):
            try:
                olds = resource.update("", olds, news)
            except Partial as partial:
                self.state[key] = news | partial.instead, olds
                raise
        self.state[key] = news, olds

    def times(self, method):
        """By kind, when the last run made such calls."""
        found = defaultdict(set)
        for when, how, kind in self.writes:
            if how == method:
                found[kind].add(when)
        return dict(found)

    def held(self):
        """What each server holds, if anything."""
        found = {}
        for name, server in self.servers.items():
            rows = server.snapshot() if isinstance(server, Kong) else server.delivered
            if any(rows.values()):
                found[name] = rows
        return found

    def fresh(self, estate):
        """What a clean install holds."""
        with Engine(self.clock) as other:
            other.up(estate)
            return other.held()


def _records(paths):
    return json.dumps({path: renewed(None, SECRET, [], {}, "") | {"made": 0} for path in paths})


def watch(kong, clock=time):
    """From each write on: the time, the services that have a route, and those with a token check and an ACL."""
    history, serve = [(0, set(), set())], kong._serve

    def serve_and_note(request):
        reply, rows = serve(request), kong._store.rows
        if request.method != "GET":
            names = {id: service["name"] for id, service in rows["services"].items()}
            on = [(names[p["service"]["id"]], p["name"]) for p in rows["plugins"].values() if p["service"]]
            closed = {name for name, plugin in on if plugin == "acl"} & {n for n, p in on if p == "jwt-keycloak"}
            history.append((clock.time(), {names[r["service"]["id"]] for r in rows["routes"].values()}, closed))
        return reply

    kong._serve = serve_and_note
    return history


def open_routes(history, protected, lag):
    """A node may pair the routes of one moment with the plugins of any other that is less than `lag` away."""
    spans, found = [(*one, after[0]) for one, after in pairwise(history)], set()
    for began, routes, _, ended in spans:
        near = [closed for start, _, closed, end in spans if end > began - lag and start < ended + lag]
        found |= routes & protected - set.intersection(*near)
    return found


def load_recording(kong, recording):
    """Fill a Kong as the operator had. Gives the IDs by kind and name."""
    ids = {}
    for kind in ("consumers", "acls", "upstreams", "targets", "services", "routes", "plugins"):
        for row in recording[kind]:
            body = {key: value for key, value in row.items() if value is not None}
            parents = ("service", "route", "consumer", "upstream")
            body |= {name: {"id": ids[f"{name}s", row[name]]} for name in parents if row.get(name)}
            nest = {"acls": "consumer", "targets": "upstream"}.get(kind)
            status, made = kong.call("POST", (f"/{nest}s/{row[nest]}" if nest else "") + f"/{kind}", body)
            assert status == 201, made
            if kind[:-1] in parents:
                ids[kind, row.get("name") or row["username"]] = made["id"]
    return ids
