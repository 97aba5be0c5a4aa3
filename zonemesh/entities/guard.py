"""Routes that refuse a call whose `Connection` header names a header that the gateway sets for its next hop.

Kong drops the headers named there after its plugins have run, ours included, and no plugin can prevent that. A guard
repeats the hosts and paths of the routes that it guards. Its one more condition makes it outrank them.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from hashlib import sha256

from zonemesh.entities import plugins
from zonemesh.entities.draft import RouteDraft, route_body, service
from zonemesh.entities.runtime import Runtime
from zonemesh.entities.values import GUARD, Entity
from zonemesh.topology import ResolvedGateway
from zonemesh.topology.addresses import JUMPER

_MOST_ROUTES = 64


def guards(runtime: Runtime, gateway: ResolvedGateway, drafts: Iterable[RouteDraft]) -> Iterator[Entity]:
    environment, condition = runtime.topology.environment, {"connection": [f"~*{runtime.hop_by_hop}"]}
    by_hosts: dict[tuple[str, ...], list[list[str]]] = defaultdict(list)
    for route in (draft for draft in drafts if draft.guarded):
        by_hosts[tuple(route.body["hosts"] or ())].append(route.body["paths"])
    if not by_hosts:
        return
    tags = [f"env--{environment}", f"route--{GUARD}"]
    yield service(GUARD, JUMPER, tags, gateway.origin)
    refusal = plugins.request_termination(400)
    yield plugins.plugin(environment, "request-termination", refusal, gateway.origin, service=GUARD)
    for hosts, routes in by_hosts.items():
        stem = f"{GUARD}-{_digest(' '.join(hosts))[:10]}"
        for suffix, paths in _shares([(_digest(paths[0]), paths) for paths in routes], ""):
            body = route_body(f"{stem}-{suffix}".rstrip("-"), list(hosts), paths, tags)
            yield Entity("routes", body["name"], body | {"service": GUARD, "headers": condition}, gateway.origin)


def _digest(text: str) -> str:
    return sha256(text.encode()).hexdigest()


def _shares(routes: list[tuple[str, list[str]]], bits: str) -> Iterator[tuple[str, list[str]]]:
    """Halve by hash until the shares are small, so that one more Route changes one small guard and no other."""
    if len(routes) > _MOST_ROUTES and len(bits) < 32:
        for bit in "01":
            half = [route for route in routes if int(route[0][len(bits)], 16) % 2 == int(bit)]
            yield from _shares(half, bits + bit)
    elif routes:
        yield bits, sorted({path for _, paths in routes for path in paths})
