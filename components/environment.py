"""The component that holds all that one stack owns of an environment."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pulumi

from zonemesh.desired import upgrade
from zonemesh.desired.names import ENVIRONMENT, EVENT_CONFIG, GATEWAY, ZONE
from zonemesh.desired.plans import KongShare
from zonemesh.desired.stack_plan import Prepared

from .event_config import EventConfig, EventConfigArgs
from .kong import GatewayResources, provider
from .secrets import Secrets
from .servers import Awaited, Servers, all_deployed
from .workloads import Workloads, WorkloadsArgs
from .zone import Zone, ZoneArgs


@dataclass(frozen=True)
class EnvironmentArgs:
    work: Prepared
    secrets: Mapping[str, pulumi.Input[str]] = field(default_factory=dict)
    """Values by secret path, in place of what the manifests say."""


class Environment(pulumi.ComponentResource):
    zones: Mapping[str, Zone]
    event_configs: Mapping[str, EventConfig]
    """By zone, like `workloads`."""
    workloads: Mapping[str, Workloads]
    ready: pulumi.Output[bool]
    """False if a resource failed or was skipped."""

    def __init__(self, name: str, args: EnvironmentArgs, opts: pulumi.ResourceOptions | None = None) -> None:
        prepared, mesh, stack = args.work, args.work.mesh, args.work.stack.stack
        given, kept = {**prepared.given, **args.secrets}, prepared.secrets
        assert kept.sources
        kept.supplied(kept.sources, but=given)  # Whatever can refuse the run does so before the first resource.
        inputs = {"realmName": mesh.estate.manifests.environment.realm_name, "fromFolder": prepared.from_folder}
        super().__init__(ENVIRONMENT, name, inputs, opts)

        def child() -> pulumi.ResourceOptions:
            return pulumi.ResourceOptions(parent=self)

        self.zones, self.event_configs, self.workloads = zones, events, workloads = {}, {}, {}
        parents: dict[tuple[str, str], pulumi.Resource] = {}
        routes: list[Awaited] = []
        realms: list[Awaited] = []
        secrets = Secrets(name, kept, given, child()) if kept.secrets else None
        plans = {zone: mesh.zone(zone) for zone in stack.zones}
        kongs = [share.rest.server for plan in plans.values() for share in plan.gateways.values()]
        kong = provider(name, Servers(secrets), kongs, self) if secrets and kongs else None
        for zone, plan in plans.items():
            assert secrets
            parents[ZONE, zone] = zones[zone] = Zone(zone, ZoneArgs(plan, secrets=secrets, kong=kong), child())
            realms.append(zones[zone].realms)
            if mesh.has_events(zone):
                events[zone] = EventConfig(zone, EventConfigArgs(mesh.events(zone), zones[zone]), child())
                parents[EVENT_CONFIG, zone] = events[zone]
                routes += events[zone].routes
            teams = WorkloadsArgs(mesh.workloads(zone), zones[zone], events.get(zone), routes, realms)
            workloads[zone] = Workloads(zone, teams, child())
            routes += workloads[zone].routes
        for order in mesh.orders([None] if stack.is_root else []):
            assert secrets
            parent = pulumi.ComponentResource(GATEWAY, gateway := order.server["gateway"], {}, child())
            parents[GATEWAY, gateway] = parent
            routes += GatewayResources(Servers(secrets), order.server, parent).write(
                KongShare((), order), parent, realms
            )
            parent.register_outputs({})

        for old in prepared.leftovers:
            if old.parent not in parents:
                parents[old.parent] = pulumi.ComponentResource(*old.parent, {}, child())
            _register(old, parents[old.parent], zones.get(old.zone))
        parts: list[Zone | EventConfig | Workloads] = [*zones.values(), *events.values(), *workloads.values()]
        self.ready = all_deployed([*routes, *(part.ready for part in parts)])
        self.register_outputs({})


def _register(old: upgrade.Leftover, parent: pulumi.Resource, zone: Zone | None) -> None:
    opts = pulumi.ResourceOptions(parent=parent)
    if not zone:
        pulumi.ProviderResource(old.type.rpartition(":")[2], old.name, dict(old.inputs), opts)
    elif through := zone.keycloak if old.type.startswith("keycloak:") else zone.cluster and zone.cluster.provider:
        opts.provider, opts.retain_on_delete, opts.ignore_changes = through, True, list(old.unchanged)
        pulumi.CustomResource(old.type, old.name, {}, opts)
