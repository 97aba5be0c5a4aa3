"""A zone: its realms, the `rover` client, and each gateway's own consumer and routes."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import pulumi

from zonemesh.desired.names import ZONE
from zonemesh.desired.plans import ZonePlan
from zonemesh.errors import Failure
from zonemesh.terms import ROVER
from zonemesh.topology import Links

from . import keycloak, kong
from .kubernetes import Cluster
from .secrets import Secrets
from .servers import KeycloakAccess, KongAccess, Servers, all_deployed


@dataclass(frozen=True)
class ZoneArgs:
    plan: ZonePlan
    keycloak: KeycloakAccess = field(default_factory=KeycloakAccess)
    gateways: Mapping[str, KongAccess] = field(default_factory=dict)
    """By the gateway's name in the Zone."""
    secrets: Secrets | Mapping[str, pulumi.Input[str]] = field(default_factory=dict)
    """Values by path, in place of what the manifests say; or the resource that several zones share."""
    kong: pulumi.ProviderResource | None = None
    """A provider that several zones share. It calls the addresses of the manifests."""


class Zone(pulumi.ComponentResource):
    links: Links
    """The URLs and issuers of its default API preset."""
    status: Mapping[str, Any]
    """The specification's status fields."""
    rover_secret: pulumi.Output[str]
    rover_issuer: pulumi.Output[str]
    """The issuer that Kong's Admin API must trust."""
    ready: pulumi.Output[bool]

    def __init__(self, name: str, args: ZoneArgs, opts: pulumi.ResourceOptions | None = None) -> None:
        plan, moved = args.plan, _moved(args)
        super().__init__(ZONE, name, {"zone": plan.name}, opts)
        self.servers = servers = Servers(_secrets(args, moved, self), moved)

        self.realms = servers.reconciled(plan.keycloak, pulumi.ResourceOptions(parent=self))
        self.keycloak = keycloak.provider(servers, plan.keycloak.server, self)
        self.recorded = plan.recorded
        self.imported = keycloak.Imports(plan.keycloak, self.realms, self.keycloak, self, plan.recorded).register()

        accesses = {short: share.rest.server for short, share in plan.gateways.items()}
        provider = args.kong or kong.provider(plan.name, servers, accesses.values(), self)
        self.gateways = {
            short: kong.GatewayResources(servers, access, self, [self.realms], provider)
            for short, access in accesses.items()
        }
        made = [one for short, share in plan.gateways.items() for one in self.gateways[short].write(share, self)]

        self.cluster = Cluster(plan.cluster, servers.secrets, self) if plan.cluster else None
        if self.cluster:
            made += self.cluster.credentials([plan.rover], [self.realms], self)
            made += self.cluster.organizations(self, opts.parent if opts else None)

        self.links, self.status = plan.links, plan.status
        self.rover_secret = servers.secret(plan.rover.secret.path, self.realms)
        self.rover_issuer = pulumi.Output.concat(servers.access(plan.keycloak.server)["url"], f"/realms/{ROVER}")
        self.ready = all_deployed([self.imported, *made])
        self.register_outputs({"status": self.status})


def _moved(args: ZoneArgs) -> dict[str, pulumi.Input[str]]:
    """By an address in the manifest, the one to call in its place."""
    plan, moved = args.plan, dict[str, pulumi.Input[str]]()
    if unknown := args.gateways.keys() - plan.gateways.keys():
        raise Failure(f"zone {plan.name} has no gateway {min(unknown)}; it has {', '.join(plan.gateways)}")
    for short, access in args.gateways.items():
        url = pulumi.Output.from_input(access.admin_url)
        moved[plan.gateways[short].rest.server["url"]] = url.apply(lambda text: text.rstrip("/"))
    if args.keycloak.url is not None:
        if not plan.fixed_issuer:
            raise Failure(f"the issuers of zone {plan.name} follow from admin.url: set issuerHostname to pass another")
        url = pulumi.Output.from_input(args.keycloak.url)
        moved[plan.keycloak.server["url"]] = url.apply(lambda text: text.rstrip("/").removesuffix("/admin/realms"))
    return moved


def _secrets(args: ZoneArgs, moved: Mapping[str, pulumi.Input[str]], parent: pulumi.Resource) -> Secrets:
    plan, access = args.plan, args.plan.keycloak.server
    if isinstance(args.secrets, Secrets):
        if args.keycloak.password is not None:
            raise Failure(f"the password of zone {plan.name} is kept in the shared Secrets: pass it there")
        return args.secrets
    given = {**args.secrets, **({} if args.keycloak.password is None else {access["secret"]: args.keycloak.password})}
    if shared := sorted(set(plan.shared) - given.keys()):
        raise Failure(f"other zones need {shared[0]} too: pass its value, or one Secrets to all of them")
    keycloaks: Any = {plan.name: {**access, "url": moved.get(access["url"], access["url"])}}
    return Secrets(plan.name, replace(plan.secrets, keycloaks=keycloaks), given, pulumi.ResourceOptions(parent=parent))
