"""The plugin for Horizon's subscriptions, on its configuration API."""

import json
import threading
from collections.abc import Iterable, Mapping
from typing import Any

from zonemesh.errors import Failure
from zonemesh.providers.http import Server, Token, segment
from zonemesh.providers.ownership import Claim, mark_for, new_owner
from zonemesh.providers.resource import Props, Resource, Values

PROVIDER, SUBSCRIPTION = "pulumi:providers:horizon", "horizon:index:Subscription"

_VERSION = "subscriber.horizon.telekom.de/v1"
_PATH = f"/{_VERSION}/subscriptions"
_MARK, _OWNER = "zonemesh/mark", "zonemesh/owner"
_AS_TEXT = ("trigger", "publisherTrigger")  # As values, Pulumi would drop their nulls and round their numbers.


def properties_of(payload: Values) -> dict[str, Any]:
    spec = payload.get("spec") or {}
    props = {"environment": spec.get("environment"), **(spec.get("subscription") or {})}
    return {k: json.dumps(v, sort_keys=True) if k in _AS_TEXT else v for k, v in props.items() if v is not None}


def claim_of(payload: Values) -> Claim:
    annotations = payload["metadata"].get("annotations") or {}
    return Claim(annotations.get(_MARK), annotations.get(_OWNER))


class Horizon(Resource):
    """Besides its inputs, a resource's outputs hold its `owner` token and the `horizon` that it was written to."""

    def __init__(self, inputs: Values) -> None:
        self.title, self.mark = f"Horizon of zone {inputs['zone']}", mark_for(inputs["environment"], inputs["zone"])
        self.zone = inputs["zone"]
        trust, client = inputs.get("caBundle"), (inputs["clientId"], inputs["clientSecret"])
        token = Token.of_client(f"the token endpoint for {self.title}", inputs["tokenUrl"], *client, trust)
        self.server = Server(self.title, inputs["url"], ca_bundle=trust, token=token)
        self._lock = threading.Lock()
        self._listed: dict[str, dict[str, Values] | Failure] = {}

    def holdings(self, phase: str = "") -> Mapping[str, Values]:
        """Every subscription by its ID, listed once for each `phase`."""
        with self._lock:
            if phase not in self._listed:
                try:
                    self._listed[phase] = self._list()
                except Failure as failure:
                    self._listed[phase] = failure
            if isinstance(found := self._listed[phase], Failure):
                raise found
            return found

    def diff(self, olds: Props, inputs: Props, news: Props) -> Iterable[str]:
        return [*super().diff(olds, inputs, news), *(["horizon"] if olds.get("horizon") != self.server.url else [])]

    def create(self, news: Props) -> tuple[str, Values]:
        id = news["subscriptionId"]
        if live := self.holdings().get(id):
            claim = claim_of(live)
            if claim.environment != Claim(self.mark).environment:  # Within one, it may come from another backend.
                claim.yield_to(self.mark, f"subscription {id} in {self.server}")
        return id, self.put(news, new_owner())

    def update(self, id: str, olds: Props, news: Props) -> Values:
        if olds.get("horizon") != self.server.url:
            return self.create(news)[1]
        return self.put(news, olds["owner"])

    def read(self, id: str, olds: Props, inputs: Props) -> tuple[Values, Values] | None:
        live = self.holdings().get(id)
        if not live or claim_of(live).owner not in (None, olds.get("owner")):
            return None
        found = properties_of(live)
        return {**found, "owner": olds.get("owner"), "horizon": self.server.url}, found

    def delete(self, id: str, olds: Props) -> None:
        live = self.holdings("deleting").get(id)
        if live and claim_of(live).owner in (None, olds.get("owner")):
            self.remove(live)

    def put(self, props: Values, owner: str) -> Values:
        id = props["subscriptionId"]
        fields = {k: json.loads(v) if k in _AS_TEXT else v for k, v in props.items() if k != "environment"}
        payload = {
            "apiVersion": _VERSION,
            "kind": "Subscription",
            "metadata": {"name": id, "namespace": "default", "annotations": {_MARK: self.mark, _OWNER: owner}},
            "spec": {"environment": props["environment"], "subscription": fields},
        }
        self.server.request("PUT", f"{_PATH}/{segment(id)}", json=payload)
        return {**props, "owner": owner, "horizon": self.server.url}

    def remove(self, payload: Values) -> None:
        self.server.request("DELETE", f"{_PATH}/{segment(payload['metadata']['name'])}", json=payload)

    def _list(self) -> dict[str, Values]:
        reply = self.server.request("GET", _PATH, accept=(404,))
        if reply.status == 404 or not isinstance(reply.json, dict) or not reply.json.keys() <= {"items", "count"}:
            raise Failure(
                f"{self.server} does not answer as a configuration API does: check the EventConfig's admin.url"
            )
        return {item["metadata"]["name"]: item for item in reply.json.get("items") or ()}


if __name__ == "__main__":
    from zonemesh.providers.base import serve

    serve(lambda inputs: {SUBSCRIPTION: Horizon(inputs)})
