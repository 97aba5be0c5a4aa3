"""Calls the Kong plugin in the order that Pulumi's engine does, on a clock that only the plugin's waits move."""

import os
import time
from collections import defaultdict
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from datetime import timedelta
from email.utils import parsedate_to_datetime

from tests.servers import Kong, RealKong
from zonemesh.entities import as_json, secrets_in
from zonemesh.providers import kong as plugin
from zonemesh.providers import kong_admin
from zonemesh.providers.kong_access import Access
from zonemesh.providers.kong_mapping import PARENTS, TYPES, name_for, properties_of
from zonemesh.providers.resource import Props

SETTLE = 11
SECRET = "a-secret-value"


@contextmanager
def empty_kong():
    real = os.environ.get("ZONEMESH_TEST_KONG")
    with closing((RealKong(real) if real else Kong()).start()) as kong:
        yield kong


@dataclass
class Clock:
    now: float = 1000
    idle: float = 0
    """How much older than they are Kong's entities seem."""

    def monotonic(self):
        return self.now

    def time(self):
        return time.time() + self.idle

    def sleep(self, seconds):
        self.now += seconds


@dataclass
class Entry:
    kind: str
    id: str
    inputs: Props
    outputs: Props


@dataclass
class Engine:
    kong: Kong
    access: Access
    clock: Clock = field(default_factory=Clock)
    state: dict = field(default_factory=dict)
    """By Pulumi parent, kind and key."""
    writes: list = field(default_factory=list)
    """Of the last run: the time since it began, the method, and the kind."""
    fail = None

    @classmethod
    def on(cls, kong, monkeypatch, **access):
        engine = cls(kong, replace(Access(kong.url, "dev", "north", "edge", SETTLE), **access))
        monkeypatch.setattr(kong_admin, "time", engine.clock)
        monkeypatch.setattr(
            kong_admin,
            "parsedate_to_datetime",
            lambda text: parsedate_to_datetime(text) + timedelta(seconds=engine.clock.idle),
        )
        return engine

    def rest(self):
        self.clock.idle += 3600

    def start(self):
        began, self.writes = self.clock.now, []

        def record(request):
            if request.method != "GET":
                kind = next(step for step in reversed(request.path.split("/")) if step in TYPES)
                self.writes.append((self.clock.now - began, request.method, kind))
            return self.fail and self.fail(request)

        self.kong.intercept = record
        types = plugin.configure(self.access.inputs())
        return {kind: types[token] for kind, token in TYPES.items()}

    def up(self, estate=None, parent="first", delete=True):
        types, ids, kept = self.start(), {}, set()
        for entity in estate.kong["edge"] if estate else ():
            body = as_json(entity.body, lambda secret: SECRET)
            body |= {name: ids[f"{name}s", body[name]] for name in PARENTS if body.get(name)}
            news = Props(properties_of(entity.kind, body), ["configJson"] * any(secrets_in(entity.body)))
            urn, resource = (parent, entity.kind, entity.key), types[entity.kind]
            if not (old := self.state.get(urn)):
                id, outputs = resource.create(news)
                self.state[urn] = Entry(entity.kind, id, news, Props(outputs))
            elif resource.diff(old.outputs, old.inputs, news):
                old.outputs, old.inputs = Props(resource.update(old.id, old.outputs, news)), news
            ids[entity.kind, entity.key] = self.state[urn].id
            kept.add(urn)
        for urn in sorted(self.state.keys() - kept, key=lambda urn: -list(TYPES).index(urn[1])) if delete else ():
            types[urn[1]].delete(self.state[urn].id, self.state[urn].outputs)
            del self.state[urn]

    def refresh(self):
        types = self.start()
        for urn, old in list(self.state.items()):
            if found := types[old.kind].read(old.id, old.outputs, old.inputs):
                old.outputs, old.inputs = (Props(values, getattr(values, "secret", ())) for values in found)
            else:
                del self.state[urn]

    def times(self, method):
        """By kind, when the last run made such calls."""
        found = defaultdict(set)
        for when, how, kind in self.writes:
            if how == method:
                found[kind].add(when)
        return dict(found)

    def admin(self):
        return kong_admin.Kong(self.access, self.access.server({}))

    def resources(self):
        """As in an exported state."""
        return [
            {"type": TYPES[kind], "urn": f"urn::::{TYPES[kind]}::{name_for('edge', key)}"}
            | {"id": entry.id, "inputs": entry.inputs, "outputs": entry.outputs}
            for (_, kind, key), entry in self.state.items()
        ]


def load_recording(kong, recording):
    """Fill a Kong as the operator had. Gives the IDs by kind and name."""
    ids = {}
    for kind in ("consumers", "acls", "upstreams", "targets", "services", "routes", "plugins"):
        for row in recording[kind]:
            body = {key: value for key, value in row.items() if value is not None}
            body |= {name: {"id": ids[f"{name}s", row[name]]} for name in PARENTS if row.get(name)}
            nest = {"acls": "consumer", "targets": "upstream"}.get(kind)
            status, made = kong.call("POST", (f"/{nest}s/{row[nest]}" if nest else "") + f"/{kind}", body)
            assert status == 201, made
            if kind in ("consumers", "upstreams", "services", "routes"):
                ids[kind, row.get("name") or row["username"]] = made["id"]
    return ids
