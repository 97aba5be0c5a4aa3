"""How a stack that release 0.1.0 wrote passes to today's resources without a write that anyone would notice.

That release had a resource for each Kong entity, subscription and client. The reconcilers take those over by their
marks. The engine then deletes the old resources, which must not reach the servers.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from zonemesh.desired.items import client_name
from zonemesh.desired.names import CLIENTS, KONG_TYPES, OLD_SECRET, OLD_SUBSCRIPTION
from zonemesh.desired.order import Order
from zonemesh.desired.state import Resource, State, name_of, provider_of
from zonemesh.errors import Failure

_NOUNS = {KONG_TYPES["services"]: "route", KONG_TYPES["consumers"]: "consumer"}


@dataclass(frozen=True)
class Leftover:
    """An old resource that is registered once more, so that deleting it, or what it served, changes no server."""

    type: str
    name: str
    parent: tuple[str, str]
    """Its type and name."""
    inputs: Mapping[str, Any]
    zone: str = ""
    """Set for one of Keycloak's or Kubernetes'. It is marked as retained, and leaves the state in the next run."""
    unchanged: tuple[str, ...] = ()


def is_old(state: State) -> bool:
    return any(state.of_type(OLD_SECRET, OLD_SUBSCRIPTION)) or any(map(_is_entity, state.resources))


def held(state: State) -> Iterator[tuple[str, str]]:
    """The server and the item of each old route, consumer and subscription."""
    for old in state.of_type(OLD_SUBSCRIPTION, *_NOUNS):
        server, _, key = unquote(name_of(old)).partition("/")
        if old["type"] == OLD_SUBSCRIPTION:
            yield server, f"subscription of {old['inputs']['subscriberId']} to {old['inputs']['type']}"
        elif _is_entity(old):
            yield server, f"{_NOUNS[old['type']]} {key}"


def leftovers(state: State, zones: Collection[str], orders: Collection[Order]) -> Iterator[Leftover]:
    """Raises Failure for a run that also removes a Horizon, whose client would be gone before its subscriptions."""
    by_urn = {resource["urn"]: resource for resource in state.resources}
    in_use = {provider_of(old) for old in state.resources if old["type"] == OLD_SUBSCRIPTION or _is_entity(old)}
    servers = {(order.server["kind"], order.server.get("gateway") or order.server["zone"]) for order in orders}
    platform = (order for order in orders if order.type == CLIENTS and order.owner != "workloads")
    declared = {client_name(order.server["zone"], client) for order in platform for client in order.items.values()}
    for old in state.resources:
        if not (parent := by_urn.get(old.get("parent"))):
            continue
        token, name, place = old["type"], name_of(old), (parent["type"], name_of(parent))
        zone = name.partition("/")[0]
        # Pods still mount a team's Secret from the zone's namespace.
        mounted = token.startswith("kubernetes:") and parent["type"].endswith(":Application")
        stays = mounted or (token.startswith("keycloak:") and name not in declared)
        if stays and not old.get("retainOnDelete") and zone in zones:
            yield Leftover(token, name, place, {}, zone, tuple(old["inputs"]))
        elif old["urn"] in in_use and token.endswith(":horizon") and zone in zones:
            if ("Horizon", zone) not in servers:
                raise Failure(
                    f"zone {zone} stops running Horizon: deploy once with it after the upgrade, then remove it"
                )
            yield Leftover(token, name, place, {"superseded": True})
        elif old["urn"] in in_use and token.endswith(":kong") and ("Kong", name) in servers:
            yield Leftover(token, name, place, {"superseded": True})


def _is_entity(resource: Resource) -> bool:
    """Today's have the output `url`."""
    return resource["type"].startswith("kong:") and "url" not in resource.get("outputs", {})
