"""A stand-in for Quasar, Horizon's configuration API. It keeps subscriptions and delivers no event."""

import json
from copy import deepcopy
from typing import Any

from zonemesh.sandbox.serving import Admit, Reply, Request, StandIn, anyone

API_VERSION = "subscriber.horizon.telekom.de/v1"
COLLECTION = f"/{API_VERSION}/subscriptions"


class HorizonStandIn(StandIn):
    """Quasar writes each subscription to two stores. Its API reads only MongoDB, and Horizon only Hazelcast."""

    def __init__(self, admit: Admit = anyone, base: str = "", mongo_id: str | None = "metadata.name") -> None:
        super().__init__(admit, base)
        self.mongo_id = mongo_id
        """Quasar's `mongoId`: the field that is MongoDB's key. Without it that is `metadata.uid`, or else empty."""
        self.subscriptions: dict[str, Any] = {}
        """What MongoDB holds, by its key."""
        self.delivered: dict[str, Any] = {}
        """What Hazelcast holds, by name."""

    def _answer(self, request: Request) -> Reply:
        status, body = super()._answer(request)
        match status, body:
            case 404, {"message": _}:
                return _error(404, f"Cannot {request.method} {request.path}")
            case 401, {"message": "Unauthorized"} if "authorization" not in request.headers:
                return 400, b"missing or malformed JWT"
            case 401, {"message": "Unauthorized"}:
                return 401, b"Invalid or expired JWT"
        return status, body

    def _serve(self, request: Request) -> Reply:
        parts = request.path.strip("/").split("/")
        if len(parts) not in (3, 4) or not request.path.startswith(f"/{API_VERSION}/"):
            return _error(404, f"Cannot {request.method} {request.path}")
        if parts[2] != "subscriptions":
            return _error(400, "Unsupported group, version, or resource in request path")
        if request.query:
            return _error(501, "The stand-in takes no query")
        match request.method, parts[3:]:
            case "GET", [] | ["keys"] | ["count"] as asked:
                keys = list(self.subscriptions)
                known = {"items": [self._stored(key) for key in keys], "keys": keys, "count": len(keys)}
                return 200, {field: known[field] for field in asked or ("items", "count") if keys}
            case "GET", [key]:
                return (200, self._stored(key)) if key in self.subscriptions else _error(404, "Resource not found")
            case "PUT" | "DELETE", [name]:
                return self._write(request, name)
        return _error(405, "Method Not Allowed")

    def _stored(self, key: str) -> dict[str, Any]:
        return {"_id": key, **self.subscriptions[key]}

    def _write(self, request: Request, name: str) -> Reply:
        try:
            payload = json.loads(request.body, parse_float=_as_go_writes)
            kind = payload["kind"]
        except ValueError, LookupError, TypeError:
            return _error(400, "Invalid JSON body: No valid Kubernetes resource provided")
        if _text_at(payload, "metadata.name") != name:
            return _error(400, "Resource name in URL does not match resource name in body")
        if payload.get("apiVersion") != API_VERSION:
            return _error(400, "Resource GroupVersion in URL does not match ApiVersion in body")
        if kind != "Subscription":
            return _error(400, "Resource kind in body does not match configuration")
        key = _text_at(payload, self.mongo_id) if self.mongo_id else _text_at(payload, "metadata.uid") or ""
        # Hazelcast is written whether or not MongoDB takes the change.
        if request.method == "DELETE":
            self.delivered.pop(name, None)
            if key is not None:
                self.subscriptions.pop(key, None)
                return 204, None
        else:
            self.delivered[name] = deepcopy(payload)
            if key is not None and payload.pop("_id", key) == key:
                self.subscriptions[key] = payload
                return 200, None
        return _error(500, f"Failed to {request.method.lower()} resource")


def _error(status: int, text: str) -> Reply:
    return status, {"code": status, "error": text}


def _text_at(value: Any, path: str) -> str | None:
    for key in path.removeprefix(".").split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, str) else None


def _as_go_writes(number: str) -> float:
    value = float(number)
    return int(value) if value.is_integer() and abs(value) < 1e21 else value
