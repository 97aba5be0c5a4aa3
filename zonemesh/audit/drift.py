"""Compares the servers with what the stacks were last asked for, by the reconcilers that `up` uses."""

import json
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from zonemesh.audit.findings import Finding
from zonemesh.deploy.environment import Stacks
from zonemesh.deploy.secrets import Stores
from zonemesh.deploy.secrets_rotation import current
from zonemesh.desired import upgrade
from zonemesh.desired.names import CLIENTS, REALMS, RECONCILED, SUBSCRIPTIONS
from zonemesh.desired.order import Order, secrets_in, title_of
from zonemesh.desired.pending import Pending, still_open
from zonemesh.desired.state import unwrapped
from zonemesh.errors import Failure
from zonemesh.servers.http import Refused
from zonemesh.servers.reconcile import Step
from zonemesh.servers.sessions import Held, Sessions


@dataclass
class Watched:
    """One order of a state, and how its server departs from it."""

    stack: str
    order: Order
    records: Held
    steps: list[Step] = field(default_factory=list)
    apply: Callable[[Iterable[Step]], None] = lambda steps: None
    failure: str = ""


class Drift:
    """One look at all servers. One that cannot be read is a failure, and hides no other's findings."""

    def __init__(self, stacks: Stacks) -> None:
        """The stacks must be read decrypted."""
        self._stacks, self._unmended = stacks, list[str]()
        chosen = stacks.chosen()
        self.watched: list[Watched] = []
        for name, state in stacks.reader.states([stack.name for stack in chosen]).items():
            if upgrade.is_old(state):
                raise Failure(f"stack {name} was last deployed by an older zonemesh: run `zonemesh up` once")
            for order, resource in zip(state.orders, state.of_type(*RECONCILED), strict=True):
                if order.items or order.type != SUBSCRIPTIONS:  # Horizon need not run before its first subscription.
                    records = json.loads(unwrapped(resource["inputs"]["secrets"]))
                    if order.server["kind"] == "Keycloak":  # A run that failed may have revoked a client's secret.
                        used = (path for path in secrets_in(order.items) if records.get(path))
                        records |= {path: state.records.get(path, records[path]) for path in used}
                    self.watched.append(Watched(name, order.with_singles(), records))
        self._look()
        self.pending = {stack.name: stacks.pending(stack) for stack in chosen}

    @property
    def by_hand(self) -> list[Finding]:
        return sorted({_finding(one, step) for one in self.watched for step in one.steps if step.change != "expired"})

    @property
    def undeployed(self) -> list[Finding]:
        found = (one for some in self.pending.values() for one in some)
        parts = ((one, one.item.partition(" ")) for one in found)
        return sorted(Finding(one.server, kind, name, "pending", (one.step,)) for one, (kind, _, name) in parts)

    @property
    def failures(self) -> list[str]:
        """Access that the manifests have taken away and a server still grants is one too."""
        unread = (one.failure for one in self.watched if one.failure)
        lagging = (line for stack, some in self.pending.items() for line in still_open(stack, some))
        partners = (lag.message for lag in self._stacks.estate.topology.lags)
        return list(dict.fromkeys([*self._unmended, *unread, *lagging, *partners]))

    def fix(self, prune: bool) -> list[Finding]:
        """Write back what was deployed, and give what a second look finds mended. Nothing pending goes out."""
        pending = {(one.server, one.item): one for some in self.pending.values() for one in some}

        def mend(one: Watched) -> None:
            server = title_of(one.order.server)
            try:
                one.apply(step for step in one.steps if _may_mend(step, pending.get((server, step.item)), prune))
            except Failure as failure:
                self._unmended.append(str(failure))

        before = set[Finding]()
        # A broken realm or client may keep us out of the other servers, so those are looked at again first.
        for token in (REALMS, CLIENTS):
            before.update(self.by_hand)
            keycloaks = [one for one in self.watched if one.order.type == token]
            if any(one.steps for one in keycloaks):
                _each(mend, keycloaks)
                self._look()
        before.update(self.by_hand)
        _each(mend, [one for one in self.watched if one.order.server["kind"] != "Keycloak"])
        self._look()
        unread = {title_of(one.order.server) for one in self.watched if one.failure}
        return sorted(finding for finding in before - set(self.by_hand) if finding.server not in unread)

    def _look(self) -> None:
        _each(partial(self._read, Sessions()), self.watched)

    def _read(self, sessions: Sessions, one: Watched) -> None:
        one.steps, one.failure = [], ""
        for records in self._logins(one):
            try:
                reconciler = sessions.reconciler(one.order, records, one.order)
                one.steps, one.apply, one.failure = [*reconciler.steps(), *reconciler.strays()], reconciler.apply, ""
            except Failure as failure:
                one.failure = str(failure)
                if isinstance(failure, Refused):
                    continue
            return

    def _logins(self, one: Watched) -> Iterator[Held]:
        """Those of the state first, so that a scheduled job needs no other secret. Then a newer admin password."""
        yield one.records
        path, stacks = one.order.server["secret"], self._stacks
        if not (record := one.records.get(path)):
            return
        newest = stacks.reader.states([one.stack])[one.stack].records.get(path, record)
        if newest["value"] != record["value"]:
            yield {**one.records, path: newest}
        zone = stacks.estate.topology.zones.get(one.order.server["zone"])
        if zone and zone.keycloak.password.path == path:
            with suppress(Failure):
                password = current(Stores(stacks.workspace, stacks.estate), zone.keycloak.password)
                if password not in (record["value"], newest["value"]):
                    yield {**one.records, path: {**record, "value": password}}


def _each(action: Callable[[Watched], None], watched: list[Watched]) -> None:
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(action, watched))


def _finding(one: Watched, step: Step) -> Finding:
    change = "added" if step.change == "outranking" else step.change
    return Finding(title_of(one.order.server), step.kind, step.name, change, step.details)


def _may_mend(step: Step, pending: Pending | None, prune: bool) -> bool:
    """What a failed run has already done of the manifests must not be undone: it may have taken access away."""
    if step.change in ("added", "outranking"):
        return prune and not pending
    closes = (step.kind, step.change) == ("plugin", "removed") and pending and pending.step != "to be removed"
    return step.change != "expired" and bool(not (pending and pending.withdraws) or closes)
