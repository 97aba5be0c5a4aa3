"""The gateway domain: what Routes, Consumers and ConsumeRoutes become in Kong."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from zonemesh.entities import clashes, clients, further
from zonemesh.entities.draft import RouteDraft
from zonemesh.entities.guard import guards
from zonemesh.entities.runtime import Runtime
from zonemesh.entities.sidecar import Jumper
from zonemesh.entities.stock import StockKong
from zonemesh.entities.values import GUARD, KINDS, Encoded, Entity, Kind, as_json, secrets_in
from zonemesh.errors import Problem, warnings_of
from zonemesh.manifests import Manifests
from zonemesh.topology import ResolvedConsumer, ResolvedGateway, Topology

__all__ = ["GUARD", "KINDS", "Encoded", "Entity", "Estate", "Kind", "Runtime", "as_json", "build", "secrets_in"]

type Kongs = Mapping[str, tuple[Entity, ...]]

_RUNTIMES: dict[str, type[Runtime]] = {"jumper": Jumper, "stockKong": StockKong}


@dataclass(frozen=True, slots=True)
class Estate:
    """All that follows from one environment's manifests. Deployment and every offline command start from it."""

    manifests: Manifests
    topology: Topology
    kong: Kongs
    """By gateway; parents come before their children, and routes last."""
    warnings: tuple[Problem, ...]
    runtime: Runtime = field(compare=False)


def build(manifests: Manifests, topology: Topology, same: Kongs = frozendict()) -> Estate:
    """Raises Invalid with every problem. `same` has what gateways with these very routes and consumers came to."""
    problems = [*manifests.warnings, *topology.warnings, *clients.refusals(manifests, topology)]
    runtime = _RUNTIMES[manifests.settings.runtime](manifests, topology, problems)
    if not runtime.signs or manifests.settings.routes:  # Then a gateway depends on the routes of others too.
        same = {}
    drafts: dict[str, list[RouteDraft]] = defaultdict(list)
    consumers: dict[str, list[ResolvedConsumer]] = defaultdict(list)
    for route in topology.routes:
        if route.gateway not in same and (features := runtime.features(route)):
            draft = RouteDraft.of(topology.environment, topology.gateways[route.gateway], route, problems)
            for feature in features:
                feature(draft)
            drafts[route.gateway].append(draft)
    further.apply(runtime, [draft for some in drafts.values() for draft in some])
    for consumer in topology.consumers:
        consumers[consumer.gateway].append(consumer)
    kong = {
        name: same.get(name) or _kong(runtime, gateway, drafts[name], consumers[name])
        for name, gateway in topology.gateways.items()
    }
    return Estate(manifests, topology, kong, warnings_of(problems), runtime)


def _kong(
    runtime: Runtime, gateway: ResolvedGateway, drafts: Sequence[RouteDraft], consumers: Sequence[ResolvedConsumer]
) -> tuple[Entity, ...]:
    entities = [entity for draft in drafts for entity in draft.finish()]
    entities += [*runtime.shared(gateway, drafts), *guards(runtime, gateway, drafts)]
    runtime.problems += clashes.consumer_names(gateway, consumers)
    for rule in (clashes.route_names, clashes.route_addresses, clashes.captured_paths):
        runtime.problems += rule(gateway, drafts)
    rank = {kind: index for index, kind in enumerate(KINDS)}
    return tuple(sorted(entities, key=lambda entity: (rank[entity.kind], entity.key)))
