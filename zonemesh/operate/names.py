"""Type tokens and names that both the components and the commands rely on. They are part of every URN."""

from zonemesh.topology import Subscription


def component_type(kind: str) -> str:
    return f"zonemesh:index:{kind}"


ENVIRONMENT = component_type("Environment")
ZONE = component_type("Zone")
REVISION = component_type("Revision")


def subscription_name(subscription: Subscription) -> str:
    return f"{subscription.backend}/{subscription.id}"
