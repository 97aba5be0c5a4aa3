"""Runs that must not go ahead."""

from collections import Counter
from collections.abc import Iterable

from zonemesh.desired.order import Order
from zonemesh.errors import Failure
lazy from zonemesh.desired import upgrade
lazy from zonemesh.desired.stack_plan import StackPlan

CONFIRM = "ZONEMESH_CONFIRM_REMOVAL"
LARGE, LARGE_SHARE = 10, 1 / 3


def check_realm(plan: StackPlan) -> None:
    wanted = plan.estate.manifests.environment.realm_name
    if plan.state.zones and (deployed := plan.state.environment.get("realmName", wanted)) != wanted:
        raise Failure(
            f"realmName cannot change from {deployed} to {wanted}: every zone would move to a new, empty realm. "
            f"Set the Environment's spec.realmName to {deployed}"
        )


def removal(plan: StackPlan) -> str | None:
    """What the run would remove, if that is a zone or a large share of what the stack holds."""
    if zones := plan.state.zones - set(plan.stack.zones):
        return f"this run removes zone {', '.join(sorted(zones))}"
    wanted = _items(plan.orders)
    held = _items(plan.state.orders) | set(upgrade.held(plan.state))
    totals, gone = (Counter(f"{item.partition(' ')[0]}s" for _, item in some) for some in (held, held - wanted))
    large = [f"{n} of {totals[kind]} {kind}" for kind, n in gone.items() if n >= max(LARGE, totals[kind] * LARGE_SHARE)]
    return f"this run removes {' and '.join(sorted(large))} of stack {plan.stack.name}" if large else None


def _items(orders: Iterable[Order]) -> set[tuple[str, str]]:
    return {
        (order.server.get("gateway") or order.server["zone"], item)
        for order in orders
        if order.server["kind"] != "Keycloak"
        for item in order.with_singles().items
    }
