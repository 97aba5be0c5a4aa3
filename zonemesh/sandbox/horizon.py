"""A stand-in for Horizon's configuration API. It keeps subscriptions and delivers no event."""

from typing import Any

from zonemesh.sandbox.serving import Admit, Request, StandIn, anyone

API_VERSION = "subscriber.horizon.telekom.de/v1"
COLLECTION = f"/{API_VERSION}/subscriptions"


class HorizonStandIn(StandIn):
    def __init__(self, admit: Admit = anyone, base: str = "") -> None:
        super().__init__(admit, base)
        self.subscriptions: dict[str, Any] = {}

    def _serve(self, request: Request) -> tuple[int, Any]:
        if (request.method, request.path) == ("GET", COLLECTION):
            items = list(self.subscriptions.values())
            return 200, {"items": items, "count": len(items)} if items else {}
        collection, _, name = request.path.rpartition("/")
        if collection != COLLECTION or not name:
            return 404, {"error": f"Cannot {request.method} {request.path}"}
        if request.method == "GET":
            found = self.subscriptions.get(name)
            return (200, found) if found else (404, {"error": "Resource not found"})
        if request.method not in ("PUT", "DELETE"):
            return 405, {"error": "Method Not Allowed"}
        try:
            payload = request.json()
            named = payload["apiVersion"], payload["kind"], payload["metadata"]["name"]
        except ValueError, LookupError, TypeError:
            return 400, {"error": "The body must be a resource"}
        if named != (API_VERSION, "Subscription", name):
            return 400, {"error": "The body's name, apiVersion or kind does not fit the URL"}
        if request.method == "DELETE":
            self.subscriptions.pop(name, None)
            return 204, None
        self.subscriptions[name] = payload
        return 200, None
