"""Runs that must not go ahead."""

from collections import Counter
from pathlib import Path

from zonemesh.entities import Estate
from zonemesh.errors import Failure
from zonemesh.operate.names import ENVIRONMENT, ZONE
from zonemesh.operate.stacks import Stack, is_split, own_zones
from zonemesh.operate.state import State, name_of, stacks_in_use
from zonemesh.operate.tagged import wanted_by
from zonemesh.operate.work import Work
from zonemesh.providers.horizon import SUBSCRIPTION
from zonemesh.providers.kong_mapping import TYPES

CONFIRM = "ZONEMESH_CONFIRM_REMOVAL"
LARGE, LARGE_SHARE = 10, 1 / 3
_COUNTED = {TYPES["routes"]: "routes", TYPES["consumers"]: "consumers", SUBSCRIPTION: "subscriptions"}


def zones_in(state: State) -> set[str]:
    return {name_of(zone) for zone in state.of_type(ZONE)}


def check_realm(estate: Estate, state: State) -> None:
    environment = state.get(ENVIRONMENT, estate.topology.environment)
    deployed, wanted = (environment or {}).get("inputs", {}).get("realmName"), estate.manifests.environment.realm_name
    if zones_in(state) and deployed != wanted:
        raise Failure(
            f"realmName cannot change from {deployed} to {wanted}: every zone would move to a new, empty realm. "
            f"Set the Environment's spec.realmName to {deployed}"
        )


def check_owner(project: Path, estate: Estate, stack: Stack, state: State) -> None:
    """Two stacks never own one zone. Other stacks are read only when a zone is new to this one."""
    environment = estate.topology.environment
    new = set(stack.zones) - zones_in(state)
    if stack.is_root and is_split(estate):
        owners = dict.fromkeys(zones_in(state) & set(own_zones(estate)), environment)
    elif new and is_split(estate):
        owners = dict.fromkeys(new & zones_in(State.find(project, environment) or State()), environment)
    else:
        used = stacks_in_use(project) if new else set()
        owners = {zone: name for zone in new if (name := f"{environment}.{zone}") in used}
    for zone, owner in sorted(owners.items()):
        raise Failure(
            f"the layout is {estate.manifests.settings.layout}, but stack {owner} still owns zone {zone}. "
            "Run `zonemesh move DIR` once: it moves the state and changes no server"
        )


def removal(work: Work) -> str | None:
    """What the run would remove, if that is a zone or a large share of what the stack holds."""
    if zones := zones_in(work.state) - set(work.stack.zones):
        return f"this run removes zone {', '.join(sorted(zones))}"
    wanted, held = wanted_by(work), [(r["type"], name_of(r)) for r in work.state.resources if r["type"] in _COUNTED]
    totals = Counter(_COUNTED[token] for token, _ in held)
    gone = Counter(_COUNTED[token] for token, name in held if (token, name) not in wanted)
    large = [f"{n} of {totals[kind]} {kind}" for kind, n in gone.items() if n >= max(LARGE, totals[kind] * LARGE_SHARE)]
    return f"this run removes {' and '.join(large)} of stack {work.stack.name}" if large else None
