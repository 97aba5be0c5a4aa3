"""Pictures of an environment, in Mermaid."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import urlsplit

from zonemesh import manifests as m
from zonemesh.entities import Estate
from zonemesh.manifests.scalars import decoded
from zonemesh.review.status import must_exist
from zonemesh.review.words import counted

_FEW_ZONES = 8
_FEW_EDGES = 24
_COLOURS = {"new": "#1a7f37", "changed": "#bf8700", "removed": "#cf222e"}
_SHAPES = {"zone": '["{}"]', "backend": '[("{}")]', "outside": '(["{}"])'}


class Look(NamedTuple):
    """All that is drawn of a zone but its name and its edges."""

    notes: tuple[str, ...]
    shape: str = "zone"
    full_mesh: bool = False
    mark: str = ""


class Edge(NamedTuple):
    start: str
    end: str
    label: str
    arrow: str = "-->"
    mark: str = ""


@dataclass
class _Mesh:
    looks: dict[str, Look] = field(default_factory=dict)
    targets: set[tuple[str, str]] = field(default_factory=set)
    allowed: set[tuple[str, str]] = field(default_factory=set)


def _mesh_of(estate: Estate) -> _Mesh:
    configs = {config.spec.zone.name: config.spec for config in estate.manifests.of(m.EventConfig)}
    found = _Mesh()
    for name, zone in estate.topology.zones.items():
        notes = ["World"] * (zone.origin.spec.visibility == "World") + ["other repository"] * bool(zone.origin.remote)
        if not (config := configs.get(name)):
            found.looks[name] = Look(("no events", *notes))
            continue
        peers = configs.keys() - {name}
        reached = peers if config.mesh.full_mesh else peers & set(config.mesh.zone_names)
        found.allowed |= {(name, peer) for peer in reached}
        voyager = ", Voyager" if config.local and config.local.voyager_api_url else ""
        role = "proxy" if config.proxy else f"Horizon{voyager}"
        found.looks[name] = Look((role, *notes), "zone" if config.proxy else "backend", reached == peers)
        if config.proxy:
            found.targets.add((name, config.proxy.target_zone.name))
    return found


def _mark(before: bool, after: bool) -> str:
    return "" if before == after else "new" if after else "removed"


def mesh(estate: Estate, base: Estate | None = None) -> str:
    """Zones, backends, proxies and mesh permissions; with a base, what differs from it is marked.

    A full mesh is a frame and not n² arrows, and among many zones those that are alike share a box.
    """
    new = _mesh_of(estate)
    old = _mesh_of(base) if base else new
    looks = {}
    for name in sorted(old.looks | new.looks):
        before, after = old.looks.get(name), new.looks.get(name)
        mark = _mark(bool(before), bool(after)) or ("" if before == after else "changed")
        looks[name] = (after or old.looks[name])._replace(mark=mark)
    edges = [
        Edge(*pair, "proxy of", "-->", _mark(pair in old.targets, pair in new.targets))
        for pair in sorted(old.targets | new.targets)
    ]
    meshed_old, meshed_new = ({zone for pair in side.allowed for zone in pair} for side in (old, new))
    staying = meshed_old & meshed_new
    permissions = [
        Edge(*pair, "events", "-.->", mark)
        for pair in sorted(old.allowed | new.allowed)
        if ((mark := _mark(pair in old.allowed, pair in new.allowed)) and staying.issuperset(pair))
        or not looks[pair[0]].full_mesh
    ]
    if len(permissions) > _FEW_EDGES:  # too many to follow: those that stay are written into the boxes
        permissions = [edge for edge in permissions if edge.mark]
        for name, look in looks.items():
            if name in meshed_new and not look.full_mesh:
                reached = {peer for peer in meshed_new if (name, peer) in new.allowed}
                rest = meshed_new - {name, *reached}
                words = (
                    ["events to all but", *_rows(rest)]
                    if len(rest) < len(reached)
                    else ["events to", *_rows(reached or ["none"])]
                )
                looks[name] = look._replace(notes=(*look.notes, *words))
    return _draw(looks, [*edges, *permissions]) if looks else ""


def event(estate: Estate, event_type: str) -> str:
    """From the publisher to the subscribers that are served."""
    exposures = {one.spec.event_type: one for one in estate.manifests.of(m.EventExposure)}
    must_exist("event type", event_type, exposures)
    exposure = exposures[event_type]
    home, all_zones = exposure.spec.zone.name, _mesh_of(estate)
    backend = dict(all_zones.targets).get(home, home)
    looks = {" from": Look((exposure.spec.provider.name,), "outside")}
    edges = [Edge(" from", home, "publishes"), *[Edge(home, backend, "publishes")] * (home != backend)]
    served: dict[tuple[str, str], list[str]] = defaultdict(list)
    for one in estate.topology.subscriptions:
        if (terms := one.payload["spec"]["subscription"])["type"] == event_type:
            served[one.zone, "callback" if terms["deliveryType"] == "callback" else "SSE"].append(terms["subscriberId"])
    for (zone, way), subscribers in sorted(served.items()):
        looks[f" {zone} {way}"] = Look(_some(subscribers, "subscriber"), "outside")
        edges += [*[Edge(backend, zone, way, "==>")] * (zone != backend), Edge(zone, f" {zone} {way}", way, "==>")]
    return _draw(_with_zones(looks, edges, all_zones.looks), edges)


def api(estate: Estate, base_path: str) -> str:
    """From the subscribers that are served to the provider's backends."""
    exposures = {one.spec.api_base_path: one for one in estate.manifests.of(m.ApiExposure)}
    must_exist("API", decoded(base_path), exposures)
    exposure = exposures[decoded(base_path)]
    home, gateways = exposure.spec.zone.name, estate.topology.gateways
    looks = {" to": Look(tuple(urlsplit(upstream.url).netloc for upstream in exposure.spec.upstreams), "outside")}
    edges = []
    for route in estate.topology.routes:
        if route.origin is exposure and (zone := gateways[route.gateway].zone):
            looks[zone] = Look((f"{route.spec.type} route",))
            edges.append(Edge(zone, " to" if zone == home else home, ""))
            targets = route.spec.traffic.failover.targets if route.spec.traffic.failover else ()
            edges += [
                Edge(zone, end, "failover", "-.->") for end in dict.fromkeys(t.zone_name or " to" for t in targets)
            ]
            if route.direct:
                looks[f" {zone}"] = Look(
                    _some([one.spec.consumer_name for one in route.direct], "subscriber"), "outside"
                )
                edges.append(Edge(f" {zone}", zone, ""))
    return _draw(looks, edges)


def _some(names: Sequence[str], noun: str) -> tuple[str, ...]:
    return tuple(sorted(names)) if len(names) <= 3 else (counted(len(names), noun),)


def _with_zones(looks: dict[str, Look], edges: Sequence[Edge], zones: Mapping[str, Look]) -> dict[str, Look]:
    return looks | {end: zones[end]._replace(full_mesh=False) for edge in edges for end in edge[:2] if end in zones}


def _rows(names: Iterable[str]) -> list[str]:
    names = sorted(names, key=lambda name: re.sub("[0-9]+", lambda number: number[0].zfill(8), name))  # z2, z10
    per_row = max(2, round((len(names) / 3) ** 0.5))
    return [", ".join(names[start : start + per_row]) for start in range(0, len(names), per_row)]


def _text(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9 ,./-]", lambda sign: f"#{ord(sign[0])};", text)


def _draw(looks: Mapping[str, Look], edges: Sequence[Edge]) -> str:
    """A name that starts with a space is no zone's, and is not shown."""
    sides: dict[str, set[tuple[object, ...]]] = defaultdict(set)
    for edge in edges:
        sides[edge.start].add(("to", *edge[1:]))
        sides[edge.end].add(("from", edge.start, *edge[2:]))
    boxes: dict[object, list[str]] = defaultdict(list)
    for name, look in looks.items():
        boxes[(look, frozenset(sides[name])) if len(looks) > _FEW_ZONES else name].append(name)
    ids = {name: f"n{number}" for number, names in enumerate(boxes.values()) for name in names}

    def box(names: list[str]) -> str:
        look = looks[names[0]]
        titles = [f"<b>{_text(row)}</b>" for row in _rows([name for name in names if name[0] != " "])]
        label = "<br>".join([*titles, *map(_text, look.notes), *[f"({look.mark})"] * bool(look.mark)])
        return ids[names[0]] + _SHAPES[look.shape].format(label) + (f":::{look.mark}" if look.mark else "")

    lines = [box(names) for names in boxes.values() if not looks[names[0]].full_mesh]
    if framed := [f"  {box(names)}" for names in boxes.values() if looks[names[0]].full_mesh]:
        lines += [
            'subgraph mesh["full mesh: events to all"]',
            "  direction LR",
            *framed,
            "end",
            "style mesh fill:none,stroke-dasharray:4",
        ]
    drawn = dict.fromkeys(edge._replace(start=ids[edge.start], end=ids[edge.end]) for edge in edges)
    styles: dict[str, list[str]] = defaultdict(list)
    links: list[str] = []
    for edge in drawn:
        mutual = edge._replace(start=edge.end, end=edge.start) in drawn
        if not mutual or edge.start < edge.end:
            label = ": ".join(filter(None, (edge.mark, edge.label)))
            styles[edge.mark].append(str(len(links)))
            links.append(f"{edge.start} {'<' * mutual}{edge.arrow}" + (f'|"{label}"| ' if label else " ") + edge.end)
    lines += links
    for inside in (False, True):  # boxes without an arrow would make one long column, so tie them into rows
        alone = [ids[name] for name, *_ in boxes.values() if not sides[name] and looks[name].full_mesh == inside]
        lines += [" ~~~ ".join(alone[start : start + 4]) for start in range(0, len(alone) - 1, 4)]
    for mark, colour in _COLOURS.items():
        if any(look.mark == mark for look in looks.values()):
            lines.append(f"classDef {mark} stroke:{colour},stroke-width:3px")
        if styles[mark]:
            lines.append(f"linkStyle {','.join(styles[mark])} stroke:{colour},stroke-width:3px")
    return "\n  ".join(["flowchart LR", *lines])
