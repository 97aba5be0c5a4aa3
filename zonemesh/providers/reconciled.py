"""The resources that keep a server in line with an order. Each diff reads the server."""

import json
from contextlib import suppress
from dataclasses import dataclass, field, replace
from threading import Thread
from typing import Any

from zonemesh.desired.names import CLIENTS, REALMS, ROUTES, SUBSCRIPTIONS, UNKNOWN
from zonemesh.desired.order import BODY, Access, Order, is_item
from zonemesh.errors import Failure
from zonemesh.providers.resource import Changes, Partial, Props, Resource, Values, changes
from zonemesh.servers.identity import Identity
from zonemesh.servers.reconcile import Reconciler, Step, Unfinished, is_adopting, told
from zonemesh.servers.sessions import Held, Sessions, login_in


@dataclass
class Run:
    """What the resources of one preview or update know of each other. One process serves them all."""

    sessions: Sessions = field(default_factory=Sessions)
    wanted: set[tuple[str, ...]] = field(default_factory=set)
    """The places of the program's resources. The engine deletes an older resource of one after the newer has run."""
    logins: dict[tuple[str, ...], Any] = field(default_factory=dict)
    """The newest record of each login's secret. What leaves the program has only the one from before a rotation."""
    failed: set[tuple[str, ...]] = field(default_factory=set)
    """The places of the orders that failed as a whole, and each `(<gateway>/<item>,)` that failed alone."""

    def note(self, token: str, news: Values, owner: str = "") -> None:
        if _is_known(news):
            access = news["server"]
            self.wanted.add(_place(token, access, owner))
            self.logins[_login(access)] = _records(news).get(access["secret"])

    def empty(self, order: Order, inputs: Values, before: Order | None = None) -> None:
        """Remove from the server what the order's owner has there."""
        access = order.server
        records = {access["secret"]: self.logins.get(_login(access)) or _records(inputs).get(access["secret"])}
        if access["kind"] == "Kong" and (login := records[access["secret"]]):
            self.sessions.kong(access, login["value"]).holdings(anew=True)  # The Kong plugin may have written since.
        reconciler = self.sessions.reconciler(order, records, before)
        reconciler.apply(reconciler.steps())


@dataclass
class ReconciledResource(Resource):
    """Its inputs are `server`, `secrets`, the order, and for a reviewer each of its items."""

    run: Run
    token: str

    def check(self, inputs: Props, news: Props) -> None:
        self.run.note(self.token, news, Order.of(self.token, news).owner if _is_known(news) else "")

    def diff(self, olds: Props, inputs: Props, news: Props) -> Changes:
        found: dict[tuple[str, ...], Any] = dict(changes(inputs, news))
        if not _is_known(news):
            return found
        before, order = Order.of(self.token, inputs), Order.of(self.token, news)
        if any(is_item(path[0]) for path in found):  # That says enough.
            found.pop(("secrets",), None)
        changed = before.items != order.items or olds.get("drift")
        try:
            reconciler = self.run.sessions.reconciler(order, _records(news), before)
            steps, strays = _steps(reconciler), reconciler.strays()
        except Failure as failure:
            news.warn(f"could not be read: {failure}")
            return found if self._is_unused(order, before) else found or {("unread",): "UPDATE"}
        same = inputs["secrets"] == news["secrets"] or ("secrets",) not in found
        old, new = before.with_singles().items, order.with_singles().items
        surprises = [step for step in steps if same and old.get(step.item) == new.get(step.item)]
        if surprises or strays:
            news.warn(told(reconciler.title, surprises, strays))
        if isinstance(reconciler, Identity) and not steps and "ids" in olds:
            changed = changed or json.loads(olds["ids"]) != reconciler.ids()
        return found or ({(): "UPDATE"} if steps or changed else {})

    def preview(self, olds: Props | None, news: Props) -> Values:
        if olds is None and _is_known(news) and not _is_fresh(news):
            try:
                reconciler = self.run.sessions.reconciler(Order.of(self.token, news), _records(news))
                if foreign := [step for step in _steps(reconciler) if step.foreign and not is_adopting()]:
                    news.warn(
                        f"`up` will refuse, and `zonemesh adopt DIR` takes over: {told(reconciler.title, foreign)}"
                    )
            except Failure as failure:
                news.warn(f"could not be read: {failure}")
        return olds or {"ids": "{}"} if self._has_ids(news) else {}

    def create(self, news: Props) -> tuple[str, Values]:
        access = news["server"]
        return access.get("gateway") or access["zone"], self._write(news, None)

    def update(self, id: str, olds: Props, news: Props) -> Values:
        before, order = Order.of(self.token, olds.before), Order.of(self.token, news)
        try:
            return self._write(news, before)
        except Unfinished as unfinished:
            # What the state lists counts as ours, so it must not take an item that may be someone else's.
            unmade = unfinished.failures.keys() - before.items_at(order.server)
            made = replace(order, items={item: body for item, body in order.items.items() if item not in unmade})
            raise Partial(str(unfinished), {BODY: made.body, **dict.fromkeys(unmade)}) from None

    def read(self, id: str, olds: Props, inputs: Props) -> tuple[Values, Values] | None:
        order = Order.of(self.token, inputs)
        outputs = {key: value for key, value in olds.items() if key != "drift"}
        with suppress(*[Failure] * self._is_unused(order, None)):
            if steps := self.run.sessions.reconciler(order, _records(inputs), order).steps():
                outputs["drift"] = sorted({f"{step.kind} {step.name}" for step in steps})
        return outputs, inputs

    def delete(self, id: str, olds: Props) -> None:
        """Horizon is emptied by its connection, which goes before the client that this needs."""
        before = Order.of(self.token, olds.before)
        if self.token != SUBSCRIPTIONS and _place(self.token, before.server, before.owner) not in self.run.wanted:
            everything = () if self.token == REALMS else None  # The realms stay, and no client but `rover`.
            self.run.empty(replace(before, items={}, elsewhere=(), beside=everything), olds.before, before)

    def _write(self, news: Props, before: Order | None) -> Values:
        order = Order.of(self.token, news)
        if self.token == SUBSCRIPTIONS:
            order = replace(order, waiting={**self._unserved(order), **order.waiting})
        try:
            reconciler = self.run.sessions.reconciler(order, _records(news), before)
            reconciler.apply(_steps(reconciler), adopting=is_adopting())
        except Failure as failure:
            if not isinstance(failure, Unfinished) and self._is_unused(order, before):
                news.warn(f"could not be read: {failure}")
                return {}
            gateway = order.server.get("gateway")
            items = failure.failures if isinstance(failure, Unfinished) else order.items
            self.run.failed |= {_place(self.token, order.server), *((f"{gateway}/{item}",) for item in items)}
            raise
        if isinstance(reconciler, Identity) and self._has_ids(news):
            return {"ids": json.dumps(reconciler.ids())}
        return {}

    def _unserved(self, order: Order) -> dict[str, str]:
        """The subscriptions that lack a route, since this run could not write it."""
        gateways = {place[2] for place in self.run.failed if place[0] == "Kong"}
        return {
            item: "for its routes"
            for item, routes in order.needs.items()
            if any((route,) in self.run.failed or route.partition("/")[0] in gateways for route in routes)
        }

    def _is_unused(self, order: Order, before: Order | None) -> bool:
        """Horizon is installed with secrets that we make, so it may be missing until the first subscription."""
        return self.token == SUBSCRIPTIONS and not order.items and not (before and before.items)

    def _has_ids(self, news: Values) -> bool:
        """The platform's own realms and clients are imported by these."""
        return self.token in (REALMS, CLIENTS) and Order.of(self.token, news).owner != "workloads"


@dataclass
class ConnectionResource(Resource):
    """Enters the state before the first write to a Kong or a Horizon, and removes all of ours there when it leaves.

    So nothing stays behind even where a killed run has recorded no other resource of that server.
    """

    run: Run

    def check(self, inputs: Props, news: Props) -> None:
        if _is_known(news):
            self.run.note(news["server"]["kind"], news)

    def diff(self, olds: Props, inputs: Props, news: Props) -> Changes:
        if _is_known(news) and news["server"]["kind"] == "Kong":  # The engine waits for each diff that needs this.
            Thread(target=self._read_ahead, args=(news,), daemon=True).start()
        return changes(inputs, news)

    def _read_ahead(self, news: Props) -> None:
        with suppress(Failure):
            self.run.sessions.kong(news["server"], login_in(_records(news), news["server"])).holdings()

    def preview(self, olds: Props | None, news: Props) -> Values:
        return {}

    def create(self, news: Props) -> tuple[str, Values]:
        access = news["server"]
        try:
            if (REALMS, access["zone"], "", "") in self.run.failed:
                raise Failure(f"nothing is written to it until the realms of zone {access['zone']} are")
            self.run.sessions.reconciler(_nothing(access), _records(news)).steps()
        except Failure:
            self.run.failed.add(_place(access["kind"], access))
            raise
        return access.get("gateway") or access["zone"], {}

    def update(self, id: str, olds: Props, news: Props) -> Values:
        return {}

    def delete(self, id: str, olds: Props) -> None:
        access = olds.before["server"]
        if _place(access["kind"], access) in self.run.wanted:
            return
        if access["kind"] == "Horizon":
            self.run.empty(_nothing(access), olds.before)
        for owner in ("workloads", "events", "zone") if access["kind"] == "Kong" else ():
            self.run.empty(Order(ROUTES, access, owner, {}), olds.before)


def _nothing(access: Access) -> Order:
    return Order(ROUTES if access["kind"] == "Kong" else SUBSCRIPTIONS, access, "workloads", {}, beside=())


def _steps(reconciler: Reconciler) -> list[Step]:
    steps = reconciler.steps()
    return steps + [stray for stray in reconciler.strays() if stray.change == "outranking"] if is_adopting() else steps


def _records(inputs: Values) -> Held:
    records: Held = json.loads(inputs["secrets"])
    return records


def _is_known(inputs: Values) -> bool:
    """In a preview, an address or a password that comes from another resource may not be."""
    return UNKNOWN not in (inputs["secrets"], inputs["server"]) and UNKNOWN not in inputs["server"].values()


def _is_fresh(inputs: Values) -> bool:
    """The login's secret is yet to be generated."""
    record = _records(inputs).get(inputs["server"]["secret"])
    return record is not None and record["value"] == UNKNOWN


def _place(token: str, access: Access, owner: str = "") -> tuple[str, ...]:
    return token, access["zone"], access.get("gateway", ""), owner


def _login(access: Access) -> tuple[str, ...]:
    return access["secret"], access.get("tokenUrl") or access["url"]
