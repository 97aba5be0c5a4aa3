"""What teams have in a zone: their applications' clients, their routes, consumers and grants, and the subscriptions of
the zone's Horizon."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import pulumi

from zonemesh.desired.names import WORKLOADS
from zonemesh.desired.plans import WorkloadsPlan
from zonemesh.errors import Failure

from .event_config import EventConfig
from .servers import Awaited, all_deployed
from .zone import Zone


@dataclass(frozen=True)
class WorkloadsArgs:
    plan: WorkloadsPlan
    zone: Zone
    events: EventConfig | None = None
    """Needed where the zone runs Horizon."""
    carriers: Sequence[Awaited] | None = None
    """Other zones' routes, which new subscriptions then wait for. The list may be filled after this is made."""
    realms: Sequence[Awaited] = ()
    """Other zones' `realms`, whose keys a stock Kong needs. This list, too, may be filled later."""


class Workloads(pulumi.ComponentResource):
    blocked: Mapping[str, str]
    """By `<kind>/<name>`, why an object is not deployed."""
    ready: pulumi.Output[bool]

    def __init__(self, name: str, args: WorkloadsArgs, opts: pulumi.ResourceOptions | None = None) -> None:
        plan, zone, events, servers = args.plan, args.zone, args.events, args.zone.servers
        if plan.horizon and not events:
            raise Failure(f"zone {plan.zone} runs Horizon, so its Workloads need its EventConfig as `events`")
        super().__init__(WORKLOADS, name, {"zone": plan.zone}, opts)

        self.clients = servers.reconciled(plan.keycloak, pulumi.ResourceOptions(parent=self, depends_on=zone.realms))
        writes = (zone.gateways[short].write(share, self, args.realms) for short, share in plan.gateways.items())
        self.routes = [one for some in writes for one in some]
        made = [self.clients, *self.routes]
        if zone.cluster:
            made += zone.cluster.credentials(plan.clients, [self.clients], self)
        if plan.horizon and events:
            after: list[Awaited] = [*events.clients, *events.routes, *self.routes]
            if plan.horizon.items:
                with_client = pulumi.ResourceOptions(parent=self, depends_on=events.clients[-1])
                made.append(servers.connection(plan.horizon.server, with_client))
                after.append(made[-1])
            every = (one for some in (after, args.carriers if args.carriers is not None else ()) for one in some)
            made.append(servers.reconciled(plan.horizon, pulumi.ResourceOptions(parent=self), every))

        self._plan, self._servers, self.blocked = plan, servers, plan.blocked
        self.ready = all_deployed(made)
        self.register_outputs({"blocked": self.blocked})

    @cached_property
    def client_secrets(self) -> Mapping[str, pulumi.Output[str]]:
        """By client ID."""
        return {one.client_id: self._servers.secret(one.secret.path, self.clients) for one in self._plan.clients}
