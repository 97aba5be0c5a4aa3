"""The reconciler of a zone's subscriptions, on Quasar, which is Horizon's configuration API."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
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
_KEY_FIX = "check that Quasar's mongoId is metadata.name, and that its MongoDB has no document with an empty _id"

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
        done, failures = list(steps), dict[str, str]()
        try:
            super().apply(done, adopting=adopting)
        except Unfinished as unfinished:
            failures |= unfinished.failures
        tried = {step.item for step in done}
        lost = [step for step in self._steps({}) if step.item in tried] if tried else []
        for step in lost:
            failures.setdefault(step.item, f"{self.server} took the write and does not show it; {_KEY_FIX}")
            if step.change == "removed" and step.item not in self.deployed:
                with suppress(Failure):  # Horizon may deliver it all the same, and no later run would know.
                    self._send("DELETE", self._document(self.order.items[step.item]))
        if failures:
            raise Unfinished(self.order, failures)

    def _steps(self, former: Mapping[str, Document]) -> Iterator[Step]:
        wanted = {_id_of(spec): item for item, spec in self.order.items.items()}
        gone = {id: spec for spec in former.values() if (id := _id_of(spec)) not in wanted}
        listed, found = sorted(self._list(), key=_is_keyless), {}
        for live in listed:
            id, notes = live["metadata"]["name"], live["metadata"].get("annotations") or {}
            found[id], swept = live, self.order.beside is not None or notes.get(_OWNER) != self.order.owner
            if id not in wanted and (notes[_MARK] == self._mark and swept if _MARK in notes else id in gone):
                yield self._removal(live)
        yield from (self._removal(self._document(spec)) for id, spec in gone.items() if id not in found)
        for id, item in wanted.items():
            # A write that failed may have reached Horizon and not Quasar's list, so taking it back is a write too.
            stale = bool(former) and former.get(item) != self.order.items[item]
            yield from self._write(item, found.get(id), stale)

    def _write(self, item: str, live: Document | None, stale: bool) -> Iterator[Step]:
        step, spec = partial(Step, item, "subscription", item.removeprefix("subscription ")), self.order.items[item]
        if not live:
            if item not in self.order.waiting:
                yield step("removed", partial(self._send, "PUT", self._document(spec)), _WRITING)
            return
        held = (live.get("spec") or {}).get("subscription") or {}
        if item in self.order.waiting:  # It keeps its way, while a narrower filter applies at once.
            terms = {key: value for key, value in spec["subscription"].items() if key not in _WAY}
            spec = {**spec, "subscription": terms | {key: held[key] for key in _WAY if key in held}}
        document, notes = self._document(spec), live["metadata"].get("annotations") or {}
        marked = document["metadata"]["annotations"].items() <= notes.items()
        if live.get("spec") == spec and marked and not stale and not _is_keyless(live):
            return
        details = [str(one).removeprefix(".") for one in compared("", spec["subscription"], held)]
        mark, foreign = notes.get(_MARK), ""
        if not mark and item not in self.deployed:
            foreign = "exists and was not made by zonemesh"
        elif mark and mark.partition(":")[0] != self.order.server["environment"]:  # Within one, it may move.
            foreign = f"belongs to environment {mark.partition(':')[0]}"
        if uid := live["metadata"].get("uid"):  # It may be the key of the document that is there.
            document["metadata"]["uid"] = uid
        yield step("changed", partial(self._send, "PUT", document), _WRITING, tuple(details), foreign)
        if _is_keyless(live):  # Quasar would copy it over its successor. Under another name, only the copy goes.
            copy = {**live, "metadata": {"name": "keyless"}}
            yield step("changed", partial(self._send, "DELETE", copy), _WRITING + 1, ("it has no key",), foreign)

    def _removal(self, document: Document) -> Step:
        terms = (document.get("spec") or {}).get("subscription") or {}
        name, act = f"of {terms.get('subscriberId')} to {terms.get('type')}", partial(self._send, "DELETE", document)
        return Step(f"subscription {name}", "subscription", name, "added", act, WITHDRAWING)

    def _document(self, spec: Document) -> dict[str, Any]:
        """Unless it is told otherwise, Quasar keeps a document under its `uid`."""
        id, notes = _id_of(spec), {_MARK: self._mark, _OWNER: self.order.owner}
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


def _id_of(spec: Document) -> str:
    return str(spec["subscription"]["subscriptionId"])


def _is_keyless(live: Document) -> bool:
    return live.get("_id") == ""
