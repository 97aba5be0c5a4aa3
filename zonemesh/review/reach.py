"""What a change does to the addresses that callers use, whichever routes serve them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate

from zonemesh.entities import Estate
from zonemesh.entities.features import serving
from zonemesh.entities.jumper import url
from zonemesh.review.changes import Change
from zonemesh.review.concerns import Concern
from zonemesh.review.router import Call, Router
from zonemesh.review.words import listed, named, quoted
from zonemesh.topology import GatewayRoute

_ANY_HOST = "*"

RoutesByName = Mapping[str, GatewayRoute]


def concerns(base: Estate, head: Estate, changes: Sequence[Change]) -> Iterator[Concern]:
    touched: dict[str, set[str]] = defaultdict(set)
    for change in changes:
        if change.key.kind == "routes" and change.key.gateway in base.kong and change.key.gateway in head.kong:
            touched[change.key.gateway].add(change.key.name)
    gateways: dict[tuple[str, str], list[str]] = defaultdict(list)
    for gateway, names in touched.items():
        old, new = ({one.name: one for one in e.topology.routes if one.gateway == gateway} for e in (base, head))
        for fact in (*_widened(old, new, names), *_rerouted(old, new, names)):
            gateways[fact].append(gateway)
    for (category, text), where in gateways.items():
        zones = sorted({zone for gateway in where if (zone := head.topology.gateways[gateway].zone)})
        yield Concern(category, f"{text} on {named('gateway', where, 3)}", tuple(zones))


def _matcher(routes: RoutesByName) -> Router:
    """Health probes answer HEAD alone and call no backend."""
    return Router(
        {"name": name, "hosts": spec.hostnames, "paths": [_below(path) for path in spec.paths]}
        for name, route in routes.items()
        if not (spec := route.spec).traffic.health_probe
    )


def _below(path: str) -> str:
    return path.rstrip("/") + "/"


def _at_or_above(path: str) -> Iterator[str]:
    return accumulate(f"{segment}/" for segment in path.rstrip("/").split("/"))


def _widened(old: RoutesByName, new: RoutesByName, names: set[str]) -> Iterator[tuple[str, str]]:
    """The routes that match more than before. Those that gain the same, such as one hostname, share a line."""
    routes: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for name in sorted(names & old.keys() & new.keys()):
        before, after = old[name].spec, new[name].spec
        covered = tuple(map(_below, before.paths))
        gains = [quoted(path) for path in after.paths if not _below(path).startswith(covered)]
        if before.hostnames:
            gains += [quoted(host) for host in after.hostnames if host not in before.hostnames]
            gains += [] if after.hostnames else ["every host"]
        if before.traffic.health_probe and not after.traffic.health_probe:
            gains.append("every method")
        if gains:
            routes[tuple(gains)].append(name)
    for gained, same in routes.items():
        yield "open", f"{named('route', same, 3)} now also {'match' if same[1:] else 'matches'} {', '.join(gained)}"


def _rerouted(old: RoutesByName, new: RoutesByName, names: set[str]) -> Iterator[tuple[str, str]]:
    """Only at or below a path of a changed route can Kong come to choose otherwise."""
    everything = [*old.values(), *new.values()]
    changed = {_below(path) for route in everything if route.name in names for path in route.spec.paths}
    hosts = {_ANY_HOST, *(host for route in everything for host in route.spec.hostnames)}
    addresses = {
        (host, path)
        for route in everything
        for path in route.spec.paths
        if not changed.isdisjoint(_at_or_above(path))
        for host in route.spec.hostnames or hosts
    }
    routers = _matcher(old), _matcher(new)
    moves: dict[str, list[str]] = defaultdict(list)
    for host, path in sorted(addresses):
        first, second = (router.match(Call("GET", f"https://{host}", _below(path))) for router in routers)
        if first and second:
            before, after = old[first[0]["name"]], new[second[0]["name"]]
            was, now = _backends(before, path, first[1]), _backends(after, path, second[1])
            # Another backend behind the same route and prefix is among the changed destinations already.
            if was != now and (before.name, first[1]) != (after.name, second[1]):
                move = f"{listed(was)} (route {quoted(before.name)}) → {listed(now)} (route {quoted(after.name)})"
                moves[move].append(host + path)
    for move, where in moves.items():
        yield "destination", f"{move} for calls to {listed(where, 3)}"


def _backends(route: GatewayRoute, path: str, prefix: str) -> list[str]:
    """Kong cuts the prefix off, and the rest follows the upstream's path."""
    rest = _below(path).removeprefix(prefix)
    return sorted(f"{url(one).rstrip('/')}/{rest}".rstrip("/") for one in serving(route.spec.backend.upstreams))
