"""The ways into servers, and the reconciled resources that keep each in line."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import pulumi

from zonemesh.desired.names import CONNECTION
from zonemesh.desired.order import BODY, Access, Order
from zonemesh.desired.views import view

from .secrets import Secrets

type Awaited = pulumi.CustomResource | pulumi.Output[bool]
"""A resource, or whether some that are registered later were deployed."""


@dataclass(frozen=True)
class KeycloakAccess:
    """What is left out comes from the manifest."""

    url: pulumi.Input[str] | None = None
    """Such as `https://idp.example.com/auth`, with or without `/admin/realms`."""
    password: pulumi.Input[str] | None = None


@dataclass(frozen=True)
class KongAccess:
    admin_url: pulumi.Input[str]


class Reconciled(pulumi.CustomResource):
    """All that one component keeps on one server. Its plugin reads the server for each diff."""

    ids: pulumi.Output[str | None]


@dataclass(frozen=True)
class Servers:
    """Makes the resources of our own plugin."""

    secrets: Secrets
    moved: Mapping[str, pulumi.Input[str]] = field(default_factory=dict)
    """By the address in the manifests, the one to call."""

    def access(self, access: Access) -> dict[str, Any]:
        found: dict[str, Any] = {**access, "url": self.moved.get(access["url"], access["url"])}
        for old, new in self.moved.items():
            if (token_url := access.get("tokenUrl", "")).startswith(f"{old}/realms/"):
                found["tokenUrl"] = pulumi.Output.concat(new, token_url.removeprefix(old))
        return found

    def secret(self, path: str, *written: pulumi.Resource) -> pulumi.Output[str]:
        """A client's secret, which resolves once Keycloak has it."""
        return pulumi.Output.all(self.secrets.value(path), *(one.urn for one in written)).apply(lambda got: str(got[0]))

    def _way_in(self, access: Access, secrets: Iterable[str], after: Iterable[Awaited]) -> dict[str, Any]:
        """These inputs resolve once `after` have had their turn."""
        server = self.access(access) | {"kind": _later(access["kind"], after)}
        return {"secrets": self.secrets.subset(secrets), "server": server}

    def connection(
        self, access: Access, opts: pulumi.ResourceOptions, after: Iterable[Awaited] = ()
    ) -> pulumi.CustomResource:
        name = f"{access['kind']}/{access.get('gateway') or access['zone']}"
        return pulumi.CustomResource(CONNECTION, name, self._way_in(access, [access["secret"]], after), opts)

    def reconciled(self, order: Order, opts: pulumi.ResourceOptions, after: Iterable[Awaited] = ()) -> Reconciled:
        # The SDK encodes inputs in this order, so it has done the long ones by the time that it must wait.
        inputs = {**view(order), BODY: order.body, "ids": None, **self._way_in(order.server, order.secrets, after)}
        name = order.server.get("gateway") or order.server["zone"] + "/horizon" * (order.owner == "horizon")
        return Reconciled(order.type, name, inputs, opts)


def _later(value: str, resources: Iterable[Awaited]) -> pulumi.Input[str]:
    """Orders without a dependency, which would let their failure hold up the removal of someone's access."""

    async def wait() -> str:
        for one in resources:
            await (one if isinstance(one, pulumi.Output) else one.urn).future()
        return value

    return pulumi.Output.from_input(wait()) if resources else value


def all_deployed(resources: Iterable[Awaited]) -> pulumi.Output[bool]:
    """False if `--target` skipped one, or one failed under `--continue-on-error`."""

    async def is_deployed(one: Awaited) -> bool:
        if isinstance(one, pulumi.Output):
            return bool(await one.future())
        return await one.id.is_known() or pulumi.runtime.is_dry_run()

    async def each() -> bool:
        return all([await is_deployed(one) for one in resources])

    return pulumi.Output.from_input(each())
