"""A zone's place in the event mesh: Horizon's clients, the callback consumer, and the publish, callback and Voyager
routes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pulumi

from zonemesh.desired.names import EVENT_CONFIG
from zonemesh.desired.plans import EventsPlan

from .keycloak import Imports
from .servers import Reconciled, all_deployed
from .zone import Zone


@dataclass(frozen=True)
class EventConfigArgs:
    plan: EventsPlan
    zone: Zone


class EventConfig(pulumi.ComponentResource):
    publish_url: str
    callback_url: str | None
    voyager_url: str | None
    status: Mapping[str, Any]
    """The specification's status fields."""
    client_secrets: Mapping[str, pulumi.Output[str]]
    """By client ID: what Horizon is installed with."""
    ready: pulumi.Output[bool]

    def __init__(self, name: str, args: EventConfigArgs, opts: pulumi.ResourceOptions | None = None) -> None:
        plan, zone, servers = args.plan, args.zone, args.zone.servers
        super().__init__(EVENT_CONFIG, name, {"zone": plan.zone}, opts)

        self.clients: list[Reconciled] = []
        imported = zone.imported
        for order in filter(None, [plan.keycloak, plan.horizon_login]):
            self.clients.append(servers.reconciled(order, pulumi.ResourceOptions(parent=self, depends_on=zone.realms)))
            imported = Imports(order, self.clients[-1], zone.keycloak, self, zone.recorded).register(imported)
        self.routes = [one for short, share in plan.gateways.items() for one in zone.gateways[short].write(share, self)]
        credentials = list(zone.cluster.credentials(plan.clients, self.clients, self)) if zone.cluster else []

        self.status, self.voyager_url = plan.status, plan.status.get("voyagerUrl")
        self.publish_url, self.callback_url = plan.status["publishUrl"], plan.status.get("callbackUrl")
        self.client_secrets = {one.client_id: servers.secret(one.secret.path, *self.clients) for one in plan.clients}
        self.ready = all_deployed([imported, *self.routes, *credentials])
        self.register_outputs({"status": self.status})
