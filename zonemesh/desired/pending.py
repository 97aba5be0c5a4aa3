"""What the manifests want and a stack was not yet asked for."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from zonemesh.desired.order import Order, title_of
from zonemesh.entities import GUARD
from zonemesh.terms import DENY_ALL


class Pending(NamedTuple):
    server: str
    item: str
    step: str
    source: str
    withdraws: tuple[str, ...]
    """The access that it takes away, and that is therefore still open."""


def pending(deployed: Iterable[Order], wanted: Iterable[Order]) -> Iterator[Pending]:
    before, after = _by_item(deployed), _by_item(wanted)
    for key in sorted(before.keys() | after.keys()):
        (old, was), (new, source) = before.get(key, (None, "")), after.get(key, (None, ""))
        if old != new:
            step = "to be created" if old is None else "to be removed" if new is None else "to be changed"
            yield Pending(*key, step, source or was, tuple(_withdrawn(key[1], old, new)))


def still_open(stack: str, some: Iterable[Pending]) -> Iterator[str]:
    for one in (one for one in some if one.withdraws):
        yield f"not yet in force: {one.server} still has {', '.join(one.withdraws)}; deploy stack {stack}"


def _by_item(orders: Iterable[Order]) -> dict[tuple[str, str], tuple[Any, str]]:
    return {
        (title_of(order.server), item): (body, order.sources.get(item, ""))
        for order in orders
        for item, body in order.with_singles().items.items()
        if item not in order.waiting
    }


def _withdrawn(item: str, old: Any, new: Any) -> Iterator[str]:
    if old is not None and new is None and not item.startswith(("realm ", f"route {GUARD}")):
        yield item
    elif old and new and item.startswith("route "):
        yield from (f"{caller} on {item}" for caller in sorted(_callers(old) - _callers(new)))


def _callers(route: Any) -> set[str]:
    lists = {"acl": "allow", "jwt-keycloak": "allowed_iss"}
    found = (one for plugin in route.get("plugins", ()) for one in plugin["config"].get(lists.get(plugin["name"]), ()))
    return set(found) - {DENY_ALL}
