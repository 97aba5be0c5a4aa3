"""What runs on an environment's gateways. Each runtime is a way from Routes to entities."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import ClassVar

from zonemesh import manifests as m
from zonemesh.entities import plugins
from zonemesh.entities.draft import RouteDraft
from zonemesh.entities.values import Entity
from zonemesh.errors import Problem
from zonemesh.topology import GatewayRoute, ResolvedGateway, Topology

type Feature = Callable[[RouteDraft], None]


class Runtime:
    """It notes what it cannot carry out in `problems`."""

    token_plugin: ClassVar[str]
    stranger: ClassVar[str]
    """What that plugin tells the bearer of a token from an unknown issuer."""
    signs: ClassVar[bool]
    """Whether gateways sign tokens of their own. If not, Kong holds copies of the realms' keys."""
    hop_by_hop: ClassVar[str]
    """A pattern for the headers that a caller must not have Kong drop."""
    unlogged: ClassVar[tuple[str, ...]] = ()
    """The headers with credentials that Kong's logging plugins do not hide by themselves."""

    def __init__(self, manifests: m.Manifests, topology: Topology, problems: list[Problem]) -> None:
        self.manifests, self.topology, self.problems = manifests, topology, problems

    def features(self, route: GatewayRoute) -> Sequence[Feature]:
        """In order: a later one may build on what an earlier one left in the draft. With none, there is no route."""
        raise NotImplementedError

    def shared(self, gateway: ResolvedGateway, drafts: Sequence[RouteDraft]) -> Iterable[Entity]:
        """The entities that belong to no single route, such as consumers."""
        raise NotImplementedError

    def needs(self, gateway: ResolvedGateway) -> set[str]:
        """The plugins that teams' manifests may come to need on a zone's gateway."""
        return {self.token_plugin, "acl", "ip-restriction", "request-termination", "request-transformer"}

    def caller(self, client_id: str, issuer: str) -> str | None:
        """The name that a client's tokens must carry, where Kong cannot tell it by `azp`."""
        return None

    def consumer(self, name: str, origin: m.Manifest, addresses: plugins.Config | None) -> Iterator[Entity]:
        environment = self.topology.environment
        tags = [f"consumer--{name}", f"env--{environment}"]
        yield Entity("consumers", name, {"username": name, "custom_id": name, "tags": tags}, origin)
        yield Entity("acls", f"{name}/{name}", {"consumer": name, "group": name, "tags": []}, origin)
        if addresses:
            yield plugins.plugin(environment, "ip-restriction", addresses, origin, consumer=name)
