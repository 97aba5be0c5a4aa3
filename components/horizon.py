"""Horizon's subscriptions as Pulumi resources."""

from collections.abc import Sequence

import pulumi

from zonemesh.operate.gateways import horizon_inputs
from zonemesh.operate.names import subscription_name
from zonemesh.providers.horizon import SUBSCRIPTION, properties_of
from zonemesh.topology import Backend, Subscription


class HorizonWriter:
    """The Horizon of one backend zone."""

    def __init__(
        self,
        environment: str,
        backend: Backend,
        client_secret: pulumi.Output[str],
        ca_bundle: str | None,
        parent: pulumi.Resource,
    ) -> None:
        inputs = horizon_inputs(environment, backend, pulumi.Output.secret(client_secret), ca_bundle)
        self._provider = pulumi.ProviderResource("horizon", backend.zone, inputs, pulumi.ResourceOptions(parent=parent))
        self._parent = parent

    def subscription(
        self, subscription: Subscription, depends_on: Sequence[pulumi.Resource], frozen: bool = False
    ) -> pulumi.CustomResource:
        """A `frozen` one stays as the state has it."""
        opts = pulumi.ResourceOptions(
            parent=self._parent,
            provider=self._provider,
            depends_on=depends_on,
            ignore_changes=["*"] if frozen else None,
        )
        return pulumi.CustomResource(
            SUBSCRIPTION, subscription_name(subscription), properties_of(subscription.payload), opts
        )
