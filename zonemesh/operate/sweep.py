"""After a run that was killed: removes what bears a stack's mark in Kong and Horizon and is not in its state."""

from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from zonemesh.entities import Estate
from zonemesh.operate.gateways import horizons_in, kongs_in
from zonemesh.operate.stacks import Stack
from zonemesh.operate.state import State
from zonemesh.operate.workspace import project_of
from zonemesh.providers.horizon import claim_of
from zonemesh.providers.kong_admin import Kong, Live
from zonemesh.providers.kong_mapping import TYPES, is_guard


def sweep(folder: Path, estate: Estate, stack: Stack, departed: bool = False, *, destroying: bool = False) -> None:
    """Call it after the stack has been refreshed and deployed.

    Before that deployment, call it with `departed`, for the servers that are about to leave the state. Before the stack
    is destroyed, call it with `destroying`.
    """
    state = State.read(project_of(folder), stack.name, decrypt=True)
    owners = {
        owner for resource in state.resources if isinstance(owner := resource.get("outputs", {}).get("owner"), str)
    }
    for horizon, _ in horizons_in(state):
        coming = {s.id for s in estate.topology.subscriptions if departed and s.backend == horizon.zone}
        for id, payload in horizon.holdings().items():
            if (claim := claim_of(payload)).mark == horizon.mark and claim.owner not in owners and id not in coming:
                horizon.remove(payload)

    staying = [estate.topology.gateways[name] for name in stack.gateways if estate.kong[name]] if departed else []
    kongs = [
        kong
        for kong, _ in kongs_in(state, estate)
        if not any(kong.access.gateway == g.name or kong.access.url == g.spec.admin.url.rstrip("/") for g in staying)
    ]
    doomed = [(kong, live) for kong in kongs for live in orphans(kong, owners, leaving=departed or destroying)]
    with ThreadPoolExecutor(8) as pool:  # Kind by kind over all gateways, so that they settle together.
        for kind in reversed(TYPES):
            list(pool.map(lambda one: one[0].delete(one[1]), [one for one in doomed if one[1].kind == kind]))


def orphans(kong: Kong, owners: Collection[str], leaving: bool) -> list[Live]:
    """With the routes that would be left open without them, where no deployment has put things in order first."""
    holdings, mark = kong.holdings(), kong.access.mark
    found = {
        live.id: live
        for live in holdings.by_id.values()
        if live.claim.mark == mark and live.claim.owner and live.claim.owner not in owners
    }
    closing = {id for id, live in found.items() if live.kind == "services"}
    closing |= {live.body["service"] for live in found.values() if leaving and is_guard(live.kind, live.body)}
    for service in closing:
        routes = holdings.children(service, "routes")
        found |= {route.id: route for route in routes if route.claim.mark == mark}
        if any(route.claim.mark != mark for route in routes):  # Somebody else's route needs it; `drift` tells of it.
            for id in (service, *(plugin.id for plugin in holdings.children(service, "plugins"))):
                found.pop(id, None)
    return list(found.values())
