"""The plugin that lets the subscriptions of release 0.1.0, which were resources of their own, leave a state."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from zonemesh.desired.names import OLD_SUBSCRIPTION, SUBSCRIPTIONS
from zonemesh.desired.order import Order, Record
from zonemesh.providers.base import serve
from zonemesh.providers.resource import Props, Resource, Values
from zonemesh.servers.sessions import Sessions

_SESSIONS = Sessions()


@dataclass
class OldSubscription(Resource):
    """Under a provider that no later program has taken over: its stack is being destroyed, or its zone removed."""

    config: Values

    def delete(self, id: str, olds: Props) -> None:
        config, item = self.config, f"subscription of {olds['subscriberId']} to {olds['type']}"
        access: Any = {**config, "kind": "Horizon", "login": "client", "secret": "", "clientSecret": None}
        login = Record(value=config["clientSecret"], previous="", made=0, labels=[], terms={})
        terms = {key: olds[key] for key in ("subscriptionId", "subscriberId", "type")}
        before = Order(SUBSCRIPTIONS, access, "workloads", {item: {"subscription": terms}})
        horizon = _SESSIONS.reconciler(replace(before, items={}), {"": login}, before)
        horizon.apply(step for step in horizon.steps() if step.item == item)


def configure(config: Values) -> Mapping[str, Resource]:
    return {OLD_SUBSCRIPTION: Resource() if config.get("superseded") else OldSubscription(config)}


if __name__ == "__main__":
    serve(configure)
