"""Kong's database: entities by ID, with its unique keys, foreign keys and cascades."""

import time
import uuid
from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Iterator
from operator import itemgetter
from typing import Any

from zonemesh.sandbox.kong.schema import ENTITIES, UUID, Json, filled, messages, schema_of, violations

UNIQUE: dict[str, tuple[tuple[str, ...], ...]] = {
    "consumers": (("username",), ("custom_id",)),
    "acls": (("consumer", "group"),),
    "jwts": (("key",),),
    "upstreams": (("name",),),
    "targets": (("target", "upstream"),),
    "services": (("name",),),
    "routes": (("name",),),
    "plugins": (("instance_name",), ("consumer", "name", "route", "service")),
}
"""The first key of each kind is the one by which a URL may name an entity."""
FOREIGN = {
    kind: {name: field["reference"] for name, field in schema["fields"].items() if field["type"] == "foreign"}
    for kind, schema in ENTITIES.items()
}
BY_ID = itemgetter("id")


class Refusal(Exception):
    def __init__(self, status: int, message: str, **more: Any) -> None:
        self.reply = status, {"message": message, **more}


def lua(value: Any) -> str:
    """A key, as Kong's messages spell it."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{name}={lua(item)}" for name, item in value.items()) + "}"
    return "null" if value is None else f'"{value}"'


def checked(kind: str, body: Json, updating: bool = False) -> Json:
    entity: Json = filled(schema_of(kind, body), body)
    if fields := violations(kind, entity, updating):
        each = list(messages(fields))
        title = f"{len(each)} schema violations" if len(each) > 1 else "schema violation"
        raise Refusal(400, f"{title} ({'; '.join(each)})", code=2, name="schema violation", fields=fields)
    return entity


class EntityStore:
    """An entity in here is never changed in place, so readers need no copy."""

    def __init__(self) -> None:
        self.rows: dict[str, dict[str, Json]] = {kind: {} for kind in UNIQUE}
        self.ordered: dict[str, list[Json]] = {kind: [] for kind in UNIQUE}
        """By ID, the order in which Kong lists them."""
        self.version = 0
        self._unique: dict[tuple[str, str], str] = {}
        self._children: dict[tuple[str, str, str], list[Json]] = defaultdict(list)

    def find(self, kind: str, key: Json) -> Json | None:
        found = key["id"] if "id" in key else self._unique.get((kind, lua(dict(sorted(key.items())))))
        return self.rows[kind].get(str(found))

    def children(self, kind: str, parent: Json, child_kind: str) -> list[Json]:
        return self._children[kind, parent["id"], child_kind]

    def write(self, kind: str, body: Json, old: Json | None = None, updating: bool = False) -> Json:
        entity = checked(kind, body | self._resolved(kind, body), updating)
        if old is None and entity["id"] in self.rows[kind]:
            key = {"id": entity["id"]}
            raise Refusal(
                400, f"primary key violation on key '{lua(key)}'", code=3, name="primary key violation", fields=key
            )
        entity["id"] = old["id"] if old else entity["id"] or str(uuid.uuid4())
        entity["created_at"] = old["created_at"] if old else int(time.time())
        if kind == "jwts":
            entity |= {name: entity[name] or uuid.uuid4().hex for name in ("key", "secret")}
        if "updated_at" in entity:
            entity["updated_at"] = int(time.time())
        for field, target in FOREIGN[kind].items():
            if (key := entity[field]) and key["id"] not in self.rows.get(target, ()):
                message = f"the foreign key '{lua(key)}' does not reference an existing '{target}' entity."
                raise Refusal(400, message, code=4, name="foreign key violation", fields={field: key})
        for key in _keys(kind, entity):
            if self._unique.get((kind, lua(key)), entity["id"]) != entity["id"]:
                message = f"UNIQUE violation detected on '{lua(key)}'"
                raise Refusal(409, message, code=5, name="unique constraint violation", fields=key)
        if old:
            self._remove(kind, old)
        self.rows[kind][entity["id"]] = entity
        self._unique.update({(kind, lua(key)): entity["id"] for key in _keys(kind, entity)})
        for listed in self._lists(kind, entity):
            insort(listed, entity, key=BY_ID)
        self.version += 1
        return entity

    def delete(self, kind: str, entity: Json) -> None:
        if kind == "services" and self.children(kind, entity, "routes"):
            message = "an existing 'routes' entity references this 'services' entity"
            raise Refusal(400, message, code=4, name="foreign key violation", fields={"@referenced_by": "routes"})
        for child_kind in UNIQUE:
            for child in list(self.children(kind, entity, child_kind)):
                self.delete(child_kind, child)
        self._remove(kind, entity)

    def _remove(self, kind: str, entity: Json) -> None:
        del self.rows[kind][entity["id"]]
        for key in _keys(kind, entity):
            del self._unique[kind, lua(key)]
        for listed in self._lists(kind, entity):
            del listed[bisect_left(listed, entity["id"], key=BY_ID)]
        self.version += 1

    def _lists(self, kind: str, entity: Json) -> Iterator[list[Json]]:
        yield self.ordered[kind]
        yield from (self.children(of, entity[field], kind) for field, of in FOREIGN[kind].items() if entity[field])

    def _resolved(self, kind: str, body: Json) -> Json:
        """The IDs of the parents that the body gives by name."""
        found = {}
        for field, target in FOREIGN[kind].items():
            key = body.get(field)
            if isinstance(key, dict) and target in UNIQUE and tuple(key) == UNIQUE[target][0]:
                if not (parent := self.find(target, key)):
                    fault = f"the foreign key cannot be resolved with '{lua(key)}' for an existing '{target}' entity"
                    fields = {field: dict.fromkeys(key, fault)}
                    message = f"foreign key unresolved ({next(messages(fields))})"
                    raise Refusal(400, message, code=13, name="foreign keys unresolved", fields=fields)
                found[field] = {"id": parent["id"]}
            elif isinstance(key, dict) and UUID.fullmatch(str(key.get("id"))):
                found[field] = {"id": key["id"]}
        return found


def _keys(kind: str, entity: Json) -> Iterator[Json]:
    for names in UNIQUE[kind]:
        if any(entity[name] for name in names):
            yield {name: entity[name] for name in names}
