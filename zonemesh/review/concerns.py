"""The changes that need a careful eye. What happens alike in many places is said once."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from zonemesh import manifests as m
from zonemesh.desired.stacks import label_of
from zonemesh.entities import GUARD, Estate
from zonemesh.review.changes import Change, Key
from zonemesh.review.words import counted, listed, named, quoted
from zonemesh.stock_kong import UPSTREAM_SUFFIX
from zonemesh.terms import DENY_ALL
from zonemesh.topology.addresses import JUMPER

TITLES = {
    "open": "Open to more callers",
    "removed": "Removed",
    "destination": "Changed destinations",
    "trust": "New trusted issuers",
    "consumer": "New consumers",
    "secret": "Secrets",
    "subscription": "Subscriptions",
}
"""The categories, most serious first."""

_DESTINATIONS = ("remote_api_url", "token_endpoint", "remoteApiUrl", "tokenEndpoint", "upstream")
_PER_LINE = 25
_EVERYTHING = "every event and every field"
_ACCESS = re.compile(
    r"spec\.(scopes|security\.m2m\.scopes|visibility|approval\..*|additionalPublisherIds"
    r"|allowedHosts|tokenExchange|callerToken|teams\[.*\]\..*)"
)
"""The fields of exposures, subscriptions and Settings that say who may have what."""


class Concern(NamedTuple):
    category: str
    text: str
    zones: tuple[str, ...] = ()


def _alike[T](facts: Iterable[tuple[T, Key]], by_route: bool = True) -> Iterator[tuple[list[T], list[Key]]]:
    """Subjects that are found in the same places, and those places."""
    places: dict[T, set[Key]] = defaultdict(set)
    for subject, key in facts:
        places[subject].add(key._replace(kind="", name=_route(key) if by_route else ""))
    subjects: dict[tuple[Key, ...], list[T]] = defaultdict(list)
    for subject, keys in places.items():
        subjects[tuple(sorted(keys))].append(subject)
    for where, same in subjects.items():
        yield from ((same[start : start + _PER_LINE], list(where)) for start in range(0, len(same), _PER_LINE))


def _route(key: Key) -> str:
    return key.name.partition("/")[0].removesuffix(UPSTREAM_SUFFIX)


def _concern(category: str, text: str, keys: Collection[Key]) -> Concern:
    """The text, followed by the routes and zones of the keys."""
    zones = sorted({key.zone for key in keys if key.zone})
    routes = sorted({key.name for key in keys if key.name})
    places = [f"in {named('zone', zones) if len(zones) < 4 else counted(len(zones), 'zone')}"] if zones else []
    if gateways := sorted({key.gateway for key in keys if not key.zone}):
        places.append(f"on {named('gateway', gateways, 3)}")
    words = (text, named("route", routes, 3) if routes else "", " and ".join(places))
    return Concern(category, " ".join(filter(None, words)), tuple(zones))


def _plugins(changes: Sequence[Change], name: str) -> Iterator[Change]:
    return (change for change in changes if change.key.kind == "plugins" and change.key.name.endswith(f"/{name}"))


def _gained(change: Change, path: str) -> list[Any]:
    had = set(change.old.get(path, ()))
    return [value for value in change.new.get(path, ()) if value not in had]


def of_entities(changes: Sequence[Change], head: Estate) -> Iterator[Concern]:
    changes = [change for change in changes if not change.key.name.startswith(GUARD)]
    yield from _opened(changes, head)
    yield from _removed(changes)
    yield from _redirected(changes)
    yield from _trusted(changes, head)
    yield from _admitted(changes)
    yield from _events(changes)


def _opened(changes: Sequence[Change], head: Estate) -> Iterator[Concern]:
    gateways = {change.key.gateway for change in changes} & head.kong.keys()
    held = {(gateway, entity.kind, entity.key) for gateway in gateways for entity in head.kong[gateway]}

    def has(key: Key, *plugins: str) -> bool:
        return any((key.gateway, "plugins", f"{_route(key)}//{plugin}") in held for plugin in plugins)

    def lost(*plugins: str) -> list[Key]:
        keys = (change.key for plugin in plugins for change in _plugins(changes, plugin) if change.op == "remove")
        return [key for key in keys if (key.gateway, "routes", _route(key)) in held]

    wider = [c.key for c in changes if c.key.kind == "routes" and c.after and _is_wider(c)]
    closing = (head.runtime.token_plugin, "request-termination")
    opened = ((_route(key), key) for key in (*wider, *lost(*closing)) if not has(key, *closing))
    for routes, keys in _alike(opened, by_route=False):
        yield _concern("open", f"no token is needed for {named('route', routes)}", keys)
    made = [c.key for c in _plugins(changes, "jwt-keycloak") if c.op == "create" and _is_written(c.origin)]
    unlisted = ((_route(key), key) for key in (*made, *lost("acl")) if has(key, closing[0]) and not has(key, "acl"))
    for routes, keys in _alike(unlisted, by_route=False):
        yield _concern("open", f"every consumer with a trusted token may call {named('route', routes)}", keys)
    freed = (
        (consumer, c.key)
        for c in _plugins(changes, "ip-restriction")
        if c.before and (c.key.gateway, "consumers", consumer := c.key.name.split("/")[1]) in held
        if _gained(c, "config.allow")
        or ("config.allow" in c.old and "config.allow" not in c.new)
        or set(c.old.get("config.deny", ())) - set(c.new.get("config.deny", ()))
    )
    for consumers, keys in _alike(freed, by_route=False):
        yield _concern("open", f"{named('consumer', consumers)} may call from more addresses", keys)


def _is_wider(route: Change) -> bool:
    any_host = "hosts" in route.old and "hosts" not in route.new
    return any_host or bool(_gained(route, "hosts") or _gained(route, "paths"))


def _is_written(origin: m.Manifest | None) -> bool:
    """Event routes never have an access list; on any other route, someone chose to do without."""
    return not isinstance(origin, m.EventConfig | m.EventExposure | m.EventSubscription)


def _removed(changes: Sequence[Change]) -> Iterator[Concern]:
    for kind in ("realms", "clients", "routes", "consumers"):
        gone = ((c.key.name, c.key) for c in changes if c.key.kind == kind and c.op == "remove")
        for names, keys in _alike(gone, by_route=False):
            concern = _concern("removed", named(kind[:-1], names), keys)
            yield (
                concern._replace(text=f"{concern.text} (left in Keycloak, unmanaged)") if kind == "realms" else concern
            )


def destinations(kind: str, leaves: dict[str, Any]) -> list[str]:
    """Where a Service or a transformer sends calls and credentials."""
    if kind == "targets" and leaves.get("upstream", "").endswith(UPSTREAM_SUFFIX):
        return [leaves["target"]]
    if kind == "services" and leaves and (leaves["port"], leaves.get("path")) != JUMPER[2:]:
        return [f"{leaves['protocol']}://{leaves['host']}:{leaves['port']}{leaves.get('path', '')}"]
    return [value for path, value in leaves.items() if path.startswith("config.") and path.endswith(_DESTINATIONS)]


def _redirected(changes: Sequence[Change]) -> Iterator[Concern]:
    made = {(c.key.gateway, c.key.name) for c in changes if c.key.kind == "routes" and c.op != "change"}
    moves: dict[Key, tuple[set[str], set[str]]] = defaultdict(lambda: (set(), set()))
    for change in changes:
        key = change.key._replace(kind="", name=_route(change.key))
        if change.key.kind in ("services", "plugins", "targets") and (key.gateway, key.name) not in made:
            moves[key][0].update(destinations(change.key.kind, change.old))
            moves[key][1].update(destinations(change.key.kind, change.new))
    facts = (((tuple(sorted(old - new)), tuple(sorted(new - old))), key) for key, (old, new) in moves.items())
    for same, keys in _alike(fact for fact in facts if fact[0][1]):
        for old, new in same:
            yield _concern("destination", f"{listed(old) + ' → ' if old else 'also '}{listed(new)} for", keys)


def _trusted(changes: Sequence[Change], head: Estate) -> Iterator[Concern]:
    """That a new route trusts an issuer is news only if no route of its gateway did so before."""
    tokens = list(_plugins(changes, "jwt-keycloak"))
    touched = {(change.key.gateway, change.key.name) for change in tokens}
    known = {(change.key.gateway, issuer) for change in tokens for issuer in change.old.get("config.allowed_iss", ())}
    known |= {
        (gateway, issuer)
        for gateway in {gateway for gateway, _ in touched} & head.kong.keys()
        for entity in head.kong[gateway]
        if entity.key.endswith("//jwt-keycloak") and (gateway, entity.key) not in touched
        for issuer in entity.body["config"]["allowed_iss"]
    }
    gained = (
        (issuer, change.key)
        for change in tokens
        for issuer in _gained(change, "config.allowed_iss")
        if change.op == "change" or (change.key.gateway, issuer) not in known
    )
    meshes = {p.links.gateway_lms_issuer: zone.name for zone in head.topology.zones.values() for p in zone.presets}
    for issuers, keys in _alike(gained):
        if len(issuers) > 3 and all(issuer in meshes for issuer in issuers):
            yield _concern("trust", f"the gateways of {named('zone', [meshes[i] for i in issuers])}, on", keys)
        else:
            yield _concern("trust", f"{listed(issuers)} on", keys)


def _admitted(changes: Sequence[Change]) -> Iterator[Concern]:
    made = ((c.key.name, c.key) for c in changes if c.key.kind == "consumers" and c.op == "create")
    for names, keys in _alike(made, by_route=False):
        yield _concern("consumer", named("consumer", names), keys)
    admitted = ((name, c.key) for c in _plugins(changes, "acl") for name in _gained(c, "config.allow"))
    for names, keys in _alike(fact for fact in admitted if fact[0] != DENY_ALL):
        yield _concern("consumer", f"{listed(names)} may call", keys)


def subscriber(leaves: dict[str, Any]) -> str:
    return f"{quoted(leaves.get('subscriberId'))} to {quoted(leaves.get('type'))}"


def callback(leaves: dict[str, Any]) -> str:
    """The subscriber's own address, without the gateway that Horizon calls first."""
    return quoted(leaves["callback"].split("?callback=", 1)[-1]) if "callback" in leaves else "server-sent events"


def _events(changes: Sequence[Change]) -> Iterator[Concern]:
    for change in changes:
        if change.key.kind == "subscriptions":
            who, zones = subscriber(change.new or change.old), (change.key.zone,)
            old_filter, new_filter = (leaves.get("publisherTrigger") for leaves in (change.old, change.new))
            if change.op == "change" and old_filter and old_filter != new_filter:
                gets = "gets other events or fields" if new_filter else f"gets {_EVERYTHING}"
                yield Concern("open", f"the subscription of {who} {gets}", zones)
            if change.op == "create":
                what = f"scopes {listed(scopes)}" if (scopes := change.new.get("appliedScopes")) else _EVERYTHING
                yield Concern("subscription", f"starts: {who}, by {callback(change.new)}, with {what}", zones)
            elif change.op == "remove":
                yield Concern("subscription", f"stops: {who}", zones)
            elif (old := change.old.get("callback")) != (new := change.new.get("callback")):
                ends = [callback(change.old), callback(change.new)]
                ends = [quoted(old), quoted(new)] if ends[0] == ends[1] else ends
                yield Concern("destination", f"{' → '.join(ends)} for the subscription of {who}", zones)


def _by_label[T](estate: Estate | None, pick: Callable[[Estate], Iterable[tuple[m.Manifest, T]]]) -> dict[str, T]:
    if not estate:
        return {}
    return {f"{one.kind} {quoted(label_of(one, estate.topology.environment))}": value for one, value in pick(estate)}


def blocked(base: Estate | None, head: Estate) -> Iterator[Concern]:
    """The subscriptions that begin to wait for an approval, or are held up for another reason."""

    def held_up(estate: Estate) -> Iterator[tuple[m.Manifest, tuple[str, str, str | None]]]:
        for status in estate.topology.statuses:
            if not status.ready and isinstance(status.origin, m.AnySubscription):
                yield status.origin, (status.reason, status.message, status.zone)

    before = _by_label(base, held_up)
    for who, (reason, message, zone) in _by_label(head, held_up).items():
        if before.get(who) != (reason, message, zone):
            state = "waits for approval" if reason == "ApprovalPending" else "is blocked"
            yield Concern("subscription", f"{state}: {who}: {quoted(message)}", (zone,) if zone else ())


def api_subscriptions(base: Estate | None, head: Estate) -> Iterator[Concern]:
    def running(estate: Estate | None) -> set[tuple[str, str, str]]:
        return {
            (consume.spec.consumer_name, route.name, origin.spec.zone.name)
            for route in (estate.topology.routes if estate else ())
            for consume in route.direct
            if isinstance(origin := consume.origin, m.ApiSubscription)
        }

    before, after = running(base), running(head)
    for verb, some in (("stops", before - after), ("starts", after - before)):
        for client, route, zone in sorted(some):
            text = f"{verb}: {quoted(client)} to {quoted(route)}, from zone {quoted(zone)}"
            yield Concern("subscription", text, (zone,))


def of_manifests(changes: Sequence[Change]) -> Iterator[Concern]:
    """What shows in no entity: secrets, and the addresses to which we send the administrators' credentials."""
    for change in changes:
        kind, who = change.key.kind, f"{change.key.kind} {quoted(change.key.name)}"
        zones = (change.key.name,) if kind in ("Zone", "ZoneReference") else ()
        if zones and change.op == "remove":
            yield Concern("removed", f"the whole zone {quoted(change.key.name)}", zones)
        if kind == "Approval":
            continue
        for path, value in change.new.items() if change.op == "create" else ():
            if isinstance(value, m.Secret) and value.reference:
                yield Concern("secret", f"{quoted(path)} of {who} reads {quoted(value.written)}", zones)
            elif kind == "Settings" and _ACCESS.fullmatch(path):
                yield Concern("open", f"{quoted(path)} of {who} is {quoted(value)}")
        for path, before, after in change.fields:
            if isinstance(secret := change.new.get(path), m.Secret):
                verb = "rotates" if secret.form == "rotate" else "gets another value"
                source = f", from {quoted(secret.written)}" if secret.reference else ""
                yield Concern("secret", f"{quoted(path)} of {who} {verb}{source}", zones)
            elif (kind, path, after) == ("EventSubscription", "spec.scopes", None):
                yield Concern("open", f"{who} drops its scopes {listed(before)}, and so asks for {_EVERYTHING}")
            elif kind.endswith(("Exposure", "Subscription", "Settings")) and _ACCESS.fullmatch(path):
                if _may_widen(kind, before, after):
                    yield Concern("open", f"{quoted(before or [])} → {quoted(after or [])} for {quoted(path)} of {who}")
            elif before and after and path.endswith(("admin.url", "admin.issuerUrl", "tokenUrl", "redis.host")):
                yield Concern("destination", f"{quoted(before)} → {quoted(after)} for {quoted(path)} of {who}", zones)


def _may_widen(kind: str, before: Any, after: Any) -> bool:
    if isinstance(after, list):
        return not set(after) <= set(before or ())
    if after is None:  # without scopes of its own, a subscriber gets the provider's
        return kind == "ApiSubscription"
    order = "Zone", "Enterprise", "World", "FourEyes", "Simple", "Auto"
    return before in order and after in order and order.index(before) < order.index(after)
