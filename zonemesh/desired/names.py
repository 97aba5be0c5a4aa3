"""Type tokens, which are part of every URN, and the names that resources and commands agree on."""

from typing import Literal

ENVIRONMENT = "zonemesh:index:Environment"
ZONE = "zonemesh:index:Zone"
EVENT_CONFIG = "zonemesh:index:EventConfig"
WORKLOADS = "zonemesh:index:Workloads"
GATEWAY = "zonemesh:index:Gateway"

SECRETS = "zonemesh:index:Secrets"
CONNECTION = "zonemesh:index:Connection"
REALMS = "zonemesh:index:Realms"
CLIENTS = "zonemesh:index:Clients"
ROUTES = "zonemesh:index:Routes"
SUBSCRIPTIONS = "zonemesh:index:Subscriptions"
RECONCILED = (REALMS, CLIENTS, ROUTES, SUBSCRIPTIONS)
KONG_TYPES = {
    "consumers": "kong:index/consumer:Consumer",
    "acls": "kong:index/consumerAcl:ConsumerAcl",
    "upstreams": "kong:index/upstream:Upstream",
    "targets": "kong:index/target:Target",
    "services": "kong:index/service:Service",
    "plugins": "kong:index/plugin:Plugin",
    "routes": "kong:index/route:Route",
}

# Release 0.1.0 had a resource for each secret and each subscription.
OLD_SECRET = "zonemesh:index:Secret"
OLD_SUBSCRIPTION = "horizon:index:Subscription"

type Owner = Literal["zone", "events", "horizon", "workloads"]
"""The component that an entity belongs to. `horizon` is the part of an EventConfig that logs in to its Horizon."""

SCOPE = "controlplane-claims"
"""The client scope that gives every client of a realm its claims."""

UNKNOWN = "04da6b54-80e4-46f7-96ec-b56ff0331ba9"
"""Pulumi's marker for a value that a preview does not know yet."""


def mapper_name(claim: str) -> str:
    return f"controlplane-claim-{claim}"
