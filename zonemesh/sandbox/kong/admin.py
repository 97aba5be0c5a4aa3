"""Kong's Admin API, for the eight kinds of entity that a gateway of ours holds."""

import base64
import json
import re
from bisect import bisect
from itertools import islice
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from zonemesh.sandbox.kong.schema import UUID, Json, merged, name_fault, schema_of
from zonemesh.sandbox.kong.store import BY_ID, FOREIGN, UNIQUE, EntityStore, Refusal, checked, lua
from zonemesh.sandbox.serving import Request

NAME = {"consumers": "username", "acls": "group", "jwts": "key", "targets": "target", "plugins": "instance_name"}


def serve(store: EntityStore, request: Request) -> tuple[int, Any]:
    parts = [unquote(part) for part in request.path.strip("/").split("/")]
    parts[2:3] = ["jwts"] if parts[2:3] == ["jwt"] else parts[2:3]
    match request.method, parts:
        case "POST", ["schemas", kind, "validate"] if kind in UNIQUE:
            checked(kind, _body(kind, request))
            return 200, {"message": "schema validation successful"}
        case _, [kind, *rest] if kind in UNIQUE and kind != "targets" and len(rest) < 2:
            return _entities(store, request, kind, rest, {})
        case _, [parent_kind, name, kind, *rest] if parent_kind in FOREIGN.get(kind, {}).values() and len(rest) < 2:
            if parent_kind in UNIQUE and (parent := store.find(parent_kind, _key(parent_kind, name, {}))):
                return _entities(store, request, kind, rest, {parent_kind[:-1]: {"id": parent["id"]}})
    raise Refusal(404, "Not found")


def _entities(store: EntityStore, request: Request, kind: str, rest: list[str], parent: Json) -> tuple[int, Any]:
    """Serve a collection, or the entity that `rest` names. `parent` is the foreign key that the URL gives."""
    if request.method not in (("GET", "PUT", "PATCH", "DELETE") if rest else ("GET", "POST")):
        raise Refusal(405, "Method not allowed")
    if request.method == "POST":
        return 201, store.write(kind, _body(kind, request) | parent)
    if not rest:
        for field, key in parent.items():
            return 200, _page(store.children(f"{field}s", key, kind), request, keeps_size=False)
        if kind == "consumers" and "custom_id" in request.query:
            found = store.find(kind, {"custom_id": request.query["custom_id"]})
            return 200, {"data": [found] if found else [], "next": None}
        return 200, _page(store.ordered[kind], request, keeps_size=True)

    key = _key(kind, rest[0], parent)
    old = store.find(kind, key)
    if old and any(old[field] != value for field, value in parent.items()):
        raise Refusal(404, "Not found")
    if request.method == "PUT":
        return 200, store.write(kind, _body(kind, request) | parent | key, old)
    if request.method == "DELETE" and (old or not parent):
        if old:
            store.delete(kind, old)
        return 204, None
    if not old and (request.method != "PATCH" or kind in ("plugins", "acls", "targets")):
        raise Refusal(404, "Not found")
    if request.method == "GET":
        return 200, old
    patch = _body(kind, request)
    if not old or patch.get("id", old["id"]) != old["id"]:
        message = f"could not find the entity with primary key '{lua(key)}'"
        raise Refusal(404, message, code=6, name="not found", fields=key)
    return 200, store.write(kind, merged(schema_of(kind, old), old, patch), old, updating=True)


def _key(kind: str, text: str, parent: Json) -> Json:
    if UUID.fullmatch(text):
        return {"id": text.lower()}
    if kind in ("services", "routes") and (fault := name_fault(text)):
        raise Refusal(400, fault, code=10, name="invalid unique name")
    return {NAME.get(kind, "name"): text, **(parent if kind in ("acls", "targets") else {})}


def _body(kind: str, request: Request) -> Json:
    if not request.headers.get("content-type", "").startswith("application/json"):
        raise Refusal(415, "The stand-in takes only JSON bodies")
    try:
        body: Json = {**request.json()}
    except ValueError, TypeError:
        raise Refusal(400, "Cannot parse JSON body") from None
    if kind == "services" and isinstance(body.get("url"), str):
        url = urlsplit(body.pop("url"))
        port = url.port or (443 if url.scheme == "https" else 80)
        body |= {"protocol": url.scheme, "host": url.hostname, "port": port, "path": url.path or None}
    if kind == "targets" and isinstance(body.get("target"), str) and not re.search(r":\d+$", body["target"]):
        body["target"] += ":8000"
    return body


def _page(ordered: list[Json], request: Request, keeps_size: bool) -> Json:
    query, after = request.query, ""
    size = query.get("size", "100")
    if not size.isdecimal() or not 1 <= int(size) <= 1000:
        expected = "an integer between 1 and 1000" if size.isdecimal() else "a number"
        raise Refusal(400, f"size must be {expected}", code=9, name="invalid size")
    if "offset" in query:
        try:
            after = str(json.loads(base64.b64decode(query["offset"] + "=="))[0])
        except ValueError, LookupError, TypeError:
            message = f"'{query['offset']}' is not a valid offset: bad base64 encoding"
            raise Refusal(400, message, code=7, name="invalid offset") from None
    rows = (ordered[index] for index in range(bisect(ordered, after, key=BY_ID), len(ordered)))
    if (text := query.get("tags")) is not None:
        tags = re.split("[,/]", text)
        fault = "cannot be null" if not text else "invalid filter syntax" if "," in text and "/" in text else None
        if fault := fault or ("cannot query more than 5 tags" if len(tags) > 5 else None):
            message = f"invalid option (tags: {fault})"
            raise Refusal(400, message, code=11, name="invalid options", options={"tags": fault})
        wanted = any if "/" in text else all
        rows = (row for row in rows if wanted(tag in (row["tags"] or ()) for tag in tags))
    found = list(islice(rows, int(size) + 1))
    data = found[: int(size)]
    if len(data) == len(found):
        return {"data": data, "next": None}
    offset = base64.b64encode(json.dumps([data[-1]["id"]]).encode()).decode().rstrip("=")
    kept = "".join(
        f"&{name}={quote(query[name], safe='')}" for name in ("tags", "size") if keeps_size and name in query
    )
    return {"data": data, "next": f"{request.path}?offset={offset}{kept}", "offset": offset}
