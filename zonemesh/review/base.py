"""The estate that a plan starts from. What the change cannot have affected is taken from the new estate.

Nothing is kept between runs, and the result is that of `derive`, but for line numbers and for faults of the base.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from operator import is_

from zonemesh import entities, topology
from zonemesh import manifests as m
from zonemesh.entities import Estate
from zonemesh.estate import derive
from zonemesh.manifests.collection import TEAM_KINDS
from zonemesh.manifests.parties import application_of, requestor_of, resource_of
from zonemesh.topology import Topology

_ABOUT_A_RESOURCE = m.AnySubscription | m.AnyExposure | m.EventType

type Subject = str | tuple[str, str]
"""A base path or an event type, or the kind and name of an Application or a subscription."""


def derive_beside(base: m.Manifests, head: Estate) -> Estate:
    objects = _shared(base.all, head.manifests.all)
    before, after = ({id(one): one for one in some} for some in (objects, head.manifests.all))
    changed = [before.get(key) or after[key] for key in before.keys() ^ after.keys()]
    if base.files != head.manifests.files or any(one.kind not in TEAM_KINDS for one in changed):
        return derive(base)
    if base.of(m.ZoneReference):  # a partner's faulty objects are left out of the estate
        return derive(base)
    if not changed:
        return head
    settled = after.keys() - _affected((before | after).values(), changed, head)
    derived = topology.build(base.replace(one for one in objects if id(one) not in settled))
    whole = base if all(map(is_, objects, base.all, strict=True)) else base.replace(objects)
    return _with_kong(whole, topology.extended(derived, head.topology, settled, whole), head)


def _shared(ours: Sequence[m.Manifest], theirs: Sequence[m.Manifest]) -> list[m.Manifest]:
    """Ours, each replaced by its equal among theirs. Those of unchanged files mostly are the same objects already."""
    unmatched = {*map(id, ours)} ^ {*map(id, theirs)}
    twins = {(one.source.file, one): one for one in theirs if id(one) in unmatched}
    return [twins.get((one.source.file, one), one) if id(one) in unmatched else one for one in ours]


def _topics(one: m.Manifest) -> Iterator[Subject]:
    """What a manifest depends on. The first is its base path or event type."""
    if isinstance(one, m.Approval):
        for decision in one.spec.decisions:
            yield from (resource_of(decision.spec), ("Application", requestor_of(decision.spec).name))
        yield one.spec.subscription.kind, one.spec.subscription.name
    elif isinstance(one, _ABOUT_A_RESOURCE):
        yield resource_of(one.spec)
        if application := application_of(one):
            yield "Application", application.name
        if isinstance(one, m.AnySubscription):
            yield one.kind, one.name


def _affected(everything: Collection[m.Manifest], changed: list[m.Manifest], head: Estate) -> set[int]:
    """By `id`, the platform's objects, the Applications, and all of each API and event type that may differ."""
    topics = {id(one): tuple(_topics(one)) for one in everything}
    # What is blocked or warned of can depend on other teams' paths and backends.
    unsure = [one.origin for one in head.topology.statuses if not one.ready] + [one.subject for one in head.warnings]
    touched = {topic for one in (*changed, *unsure) for topic in topics.get(id(one), ()) if isinstance(topic, str)}
    applications = {(one.kind, one.name) for one in changed if isinstance(one, m.Application)}
    users: dict[Subject, set[str]] = defaultdict(set)
    for some in topics.values():
        resources = [topic for topic in some if isinstance(topic, str)]
        for topic in some:
            if not isinstance(topic, str) and (topic in applications or topic[0] != "Application"):
                users[topic].update(resources)
    # Decisions follow a subscription's name from one resource to another.
    touched.update(*(used for topic, used in users.items() if topic in applications or len(used) > 1))
    return {key for key, some in topics.items() if not some or some[0] in touched}


def _with_kong(manifests: m.Manifests, ours: Topology, head: Estate) -> Estate:
    """Only the gateways that differ are built, unless a gateway has warnings of its own."""
    quiet = set(head.warnings) <= {*head.manifests.warnings, *head.topology.warnings}
    before, after = _by_gateway(ours), _by_gateway(head.topology)
    same = {name: held for name, held in head.kong.items() if quiet and before[name] == after[name]}
    return entities.build(manifests, ours, same)


def _by_gateway(derived: Topology) -> dict[str, list[object]]:
    found: dict[str, list[object]] = defaultdict(list)
    for one in derived.routes:
        found[one.gateway].append(one)
    for consumer in derived.consumers:
        found[consumer.gateway].append(consumer)
    return found
