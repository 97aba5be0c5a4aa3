"""Compares the servers with the state, which shows what was done by hand, and the state with the manifests."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from zonemesh.entities import Estate
from zonemesh.errors import Failure
from zonemesh.operate import drift_kong, identity
from zonemesh.operate.findings import Finding, Mendable, described
from zonemesh.operate.gateways import horizons_in, kongs_in
from zonemesh.operate.names import subscription_name
from zonemesh.operate.revision import needs_recovery
from zonemesh.operate.secrets import revealer, unwrapped
from zonemesh.operate.stacks import Stack, stacks_of
from zonemesh.operate.state import Reader, Resource, State, name_of
from zonemesh.providers.horizon import SUBSCRIPTION, Horizon, claim_of, properties_of
from zonemesh.providers.kong_mapping import compared
from zonemesh.providers.resource import Values


class Drift:
    """One look at all servers. One that cannot be read is a failure, and hides no other's findings."""

    def __init__(self, folder: Path, estate: Estate, reader: Reader) -> None:
        self.folder, self.estate = folder, estate
        self.states = reader.states([stack.name for stack in stacks_of(estate)])
        if unsure := [name for name, state in self.states.items() if needs_recovery(state)]:
            raise Failure(
                f"a run on stack {unsure[0]} is under way or was cut short; `zonemesh up {folder}` mends that"
            )
        self.failures: list[str] = []
        self._look()

    @property
    def findings(self) -> list[Finding]:
        return sorted([*self._keycloak, *self._pending, *(finding for found in self._others for finding, _ in found)])

    def fix(self, prune: bool) -> list[Finding]:
        """Write back what was deployed, and give what has been mended. Nothing that is only pending goes out."""

        def chosen(finding: Finding) -> bool:
            return finding.by_hand and (prune or finding.change != "added")

        def mend(found: list[Mendable]) -> None:
            for finding, action in found:
                if action and chosen(finding):
                    action()

        before = self.findings
        if keycloak := list(filter(chosen, self._keycloak)):
            identity.repair(self.folder, self.estate, self.states, keycloak)
            self._look()  # A broken client may have kept us out of the others.
            before += [finding for finding in self.findings if finding not in before]
        with ThreadPoolExecutor(8) as pool:
            mending = [pool.submit(self._tried, partial(mend, found)) for found in self._others]
        self._look([failure for done in mending for failure in done.result()])
        left = set(self.findings)
        return [] if self.failures else [finding for finding in before if chosen(finding) and finding not in left]

    def _look(self, failures: list[str] | None = None) -> None:
        self._keycloak: list[Finding] = []
        self._others: list[list[Mendable]] = []
        looks = [lambda: self._keycloak.extend(identity.drift(self.folder, self.estate, self.states))]
        for state in self.states.values():
            finders = [partial(drift_kong.by_hand, *kong) for kong in kongs_in(state, self.estate)]
            finders += [partial(_by_hand, *horizon) for horizon in horizons_in(state)]
            looks += [partial(self._collect, finder) for finder in finders]
        with ThreadPoolExecutor(16) as pool:
            looking = pool.map(self._tried, looks)
            reveal = revealer(self.folder, self.estate, self.states)
            self._pending = [
                finding
                for stack in stacks_of(self.estate)
                for finding in (
                    *drift_kong.pending(self.estate, stack, self.states[stack.name], reveal),
                    *_pending(self.estate, stack, self.states[stack.name]),
                )
            ]
            self.failures = list(dict.fromkeys([*(failures or ()), *(text for texts in looking for text in texts)]))

    def _collect(self, finder: Callable[[], Iterator[Mendable]]) -> None:
        self._others.append(list(finder()))

    @staticmethod
    def _tried(action: Callable[[], None]) -> list[str]:
        try:
            action()
        except Failure as failure:
            return [str(failure)]
        return []


def title_of(props: Values) -> str:
    return f"{props.get('subscriptionId')} ({props.get('type')} for {props.get('subscriberId')})"


def subscription_changes(wanted: Values, live: Values) -> tuple[str, ...]:
    keys = sorted(wanted.keys() | live.keys())
    return tuple(described(change) for key in keys for change in compared(key, wanted.get(key), live.get(key)))


def _by_hand(horizon: Horizon, resources: list[Resource]) -> Iterator[Mendable]:
    found = dict(horizon.holdings())
    for resource in resources:
        props, live = unwrapped(resource["inputs"]), found.pop(resource["id"], None)
        finding = partial(Finding, horizon.title, "subscription", title_of(props))
        mend = partial(horizon.put, props, resource["outputs"]["owner"])
        if not live:
            yield finding("removed"), mend
        elif changes := subscription_changes(props, properties_of(live)):
            yield finding("changed", changes), mend
    for payload in found.values():
        if claim_of(payload).mark == horizon.mark:
            name = title_of(properties_of(payload))
            yield Finding(horizon.title, "subscription", name, "added"), partial(horizon.remove, payload)


def _pending(estate: Estate, stack: Stack, state: State) -> Iterator[Finding]:
    subscriptions = (s for s in estate.topology.subscriptions if stack.owns(s.backend))
    wanted = {subscription_name(s): properties_of(s.payload) for s in subscriptions}
    deployed = {name_of(resource): unwrapped(resource["inputs"]) for resource in state.of_type(SUBSCRIPTION)}
    for name in wanted.keys() | deployed.keys():
        new, old = wanted.get(name), deployed.get(name)
        if new != old:
            step = "to be deleted" if not new else "to be changed" if old else "to be created"
            server = f"Horizon of zone {name.partition('/')[0]}"
            yield Finding(server, "subscription", title_of(new or old or {}), "pending", (step,))
