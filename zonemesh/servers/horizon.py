"""The reconciler of a zone's subscriptions, on Quasar, which is Horizon's configuration API."""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Any

from zonemesh.desired.order import Order, Record, mark_of
from zonemesh.errors import Failure
from zonemesh.servers.http import Server, segment
from zonemesh.servers.reconcile import WITHDRAWING, Reconciler, Step, Unfinished, compared

_VERSION = "subscriber.horizon.telekom.de/v1"
_PATH = f"/{_VERSION}/subscriptions"
_MARK, _OWNER = "zonemesh/mark", "zonemesh/owner"
_WAY = ("callback", "deliveryType")
_WRITING = 1

type Document = Mapping[str, Any]


class Subscriptions(Reconciler):
    """`former` are the items of the last deployment. Horizon may deliver what its list lacks, so each gets a DELETE."""

    def __init__(
        self, server: Server, order: Order, records: Mapping[str, Record | None], former: Mapping[str, Document]
    ) -> None:
        super().__init__(order, records, former)
        self.server, self._former, self._mark = server, former, mark_of(order.server)

    def steps(self) -> list[Step]:
        return list(self._steps(self._former))

    def apply(self, steps: Iterable[Step], *, adopting: bool = False) -> None:
        """Quasar answers 200 to writes that it does not keep, so they are read back."""
        done, failed = list(steps), None
        try:
            super().apply(done, adopting=adopting)
        except Unfinished as unfinished:
            failed = unfinished
        written = {step.item for step in done} - (failed.failures.keys() if failed else set())
        cause = f"{self.server} took the write and does not show it; check that Quasar's mongoId is metadata.name"
        lost = {step.item: cause for step in (self._steps({}) if written else ()) if step.item in written}
        if failed or lost:
            raise Unfinished(self.order, {**lost, **(failed.failures if failed else {})})

    def _steps(self, former: Mapping[str, Document]) -> Iterator[Step]:
        wanted = {spec["subscription"]["subscriptionId"]: item for item, spec in self.order.items.items()}
        listed, found = self._list(), {}
        for live in listed:
            id, notes = live["metadata"]["name"], live["metadata"].get("annotations") or {}
            owned = self.order.beside is not None or notes.get(_OWNER) != self.order.owner
            if notes.get(_MARK) == self._mark and live.get("_id") == "" and (owned or id in wanted):
                # Without a key of its own. Quasar would copy it over its successor, so it goes first.
                yield self._removal(wanted.get(id) or _item_of(live["spec"]), live)
            elif id in wanted:
                found[id] = live
            elif notes.get(_MARK) == self._mark and owned:
                yield self._removal(_item_of(live["spec"]), live)
        names = {live["metadata"]["name"] for live in listed}
        for item, spec in former.items():
            if item not in self.order.items and spec["subscription"]["subscriptionId"] not in names:
                yield self._removal(item, self._document(spec))
        for id, item in wanted.items():
            yield from self._write(item, self.order.items[item], found.get(id))

    def _write(self, item: str, spec: Document, live: Document | None) -> Iterator[Step]:
        step = partial(Step, item, "subscription", item.removeprefix("subscription "))
        if not live:
            if item not in self.order.waiting:
                yield step("removed", partial(self._send, "PUT", self._document(spec)), _WRITING)
            return
        held = (live.get("spec") or {}).get("subscription") or {}
        if item in self.order.waiting:  # It keeps its way, while a narrower filter applies at once.
            terms = {key: value for key, value in spec["subscription"].items() if key not in _WAY}
            spec = {**spec, "subscription": terms | {key: held[key] for key in _WAY if key in held}}
        document, notes = self._document(spec), live["metadata"].get("annotations") or {}
        if live.get("spec") != spec or not document["metadata"]["annotations"].items() <= notes.items():
            details = [str(one).removeprefix(".") for one in compared("", spec["subscription"], held)]
            mark, foreign = notes.get(_MARK), ""
            if not mark and item not in self.deployed:
                foreign = "exists and was not made by zonemesh"
            elif mark and mark.partition(":")[0] != self.order.server["environment"]:  # Within one, it may move.
                foreign = f"belongs to environment {mark.partition(':')[0]}"
            if uid := live["metadata"].get("uid"):  # It may be the key of the document that is there.
                document["metadata"]["uid"] = uid
            yield step("changed", partial(self._send, "PUT", document), _WRITING, tuple(details), foreign)

    def _removal(self, item: str, document: Document) -> Step:
        name = item.removeprefix("subscription ")
        return Step(item, "subscription", name, "added", partial(self._send, "DELETE", document), WITHDRAWING)

    def _document(self, spec: Document) -> dict[str, Any]:
        """Unless it is told otherwise, Quasar keeps a document under its `uid`."""
        id, notes = spec["subscription"]["subscriptionId"], {_MARK: self._mark, _OWNER: self.order.owner}
        metadata = {"name": id, "uid": id, "namespace": "default", "annotations": notes}
        return {"apiVersion": _VERSION, "kind": "Subscription", "metadata": metadata, "spec": spec}

    def _send(self, method: str, document: Document) -> None:
        self.server.request(method, f"{_PATH}/{segment(document['metadata']['name'])}", json=document)

    def _list(self) -> list[Document]:
        reply = self.server.request("GET", _PATH, accept=(404,))
        if reply.status == 404 or not isinstance(reply.json, dict) or not reply.json.keys() <= {"items", "count"}:
            fix = "check the EventConfig's admin.url"
            raise Failure(f"{self.server} does not answer as a configuration API does: {fix}")
        return reply.json.get("items") or []


def _item_of(spec: Document) -> str:
    terms = spec.get("subscription") or {}
    return f"subscription of {terms.get('subscriberId')} to {terms.get('type')}"
