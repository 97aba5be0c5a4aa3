"""Routes on Telekom's Kong image, with Jumper beside it to sign a token for each next hop."""

from collections.abc import Iterator, Sequence

from zonemesh.entities import features, grammar, jumper, plugins
from zonemesh.entities.barred import bars
from zonemesh.entities.draft import RouteDraft
from zonemesh.entities.runtime import Feature, Runtime
from zonemesh.entities.values import Entity
from zonemesh.topology import GatewayRoute, ResolvedGateway

_EVERY_ROUTE = (
    grammar.spelling,
    *features.PLAIN,
    features.access_control,
    features.rate_limits,
    features.circuit_breaker,
)
_THROUGH_JUMPER = (
    *_EVERY_ROUTE,
    jumper.external_idp,
    jumper.scopes,
    jumper.basic_auth,
    jumper.audience,
    jumper.load_balancing,
    jumper.last_mile,
    jumper.dynamic_upstream,
    jumper.failover,
    jumper.control_headers,
    jumper.header_limit,
)


class Jumper(Runtime):
    token_plugin, signs, hop_by_hop = "jwt-keycloak", True, "_|realm|environment|issuer|authorization"
    stranger = "Token issuer not allowed"
    unlogged = ("jumper_config", "routing_config", *jumper.TOKEN_HEADERS)

    def features(self, route: GatewayRoute) -> Sequence[Feature]:
        return _EVERY_ROUTE if route.spec.pass_through else _THROUGH_JUMPER

    def needs(self, gateway: ResolvedGateway) -> set[str]:
        return super().needs(gateway) | ({"rate-limiting-merged"} if gateway.spec.redis else set())

    def shared(self, gateway: ResolvedGateway, drafts: Sequence[RouteDraft]) -> Iterator[Entity]:
        for one in (one for one in self.topology.consumers if one.gateway == gateway.name):
            lists = one.spec.security and one.spec.security.ip_restrictions
            addresses = plugins.ip_restriction(lists.allow, lists.deny) if lists else None
            yield from self.consumer(one.spec.name, one.origin, addresses)
        yield from bars(self.topology.environment, gateway, drafts)
