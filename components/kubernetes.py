"""A zone's namespaces and Secrets."""

from base64 import b64encode
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pulumi
lazy import pulumi_kubernetes as k8s

from zonemesh.desired.cluster import ClusterPlan
from zonemesh.topology import Client

from .secrets import Secrets


class Cluster:
    """What exists and is not ours is never taken over: a namespace is only used, and a Secret is left out."""

    def __init__(self, plan: ClusterPlan, secrets: Secrets, parent: pulumi.Resource) -> None:
        self._plan, self._secrets = plan, secrets
        self._namespaces: dict[str, list[pulumi.CustomResource]] = {}
        self.provider = k8s.Provider(
            plan.zone,
            kubeconfig="",  # or the SDK stores $KUBECONFIG, which another machine would then go by
            context=plan.context,
            cluster_identifier=plan.identifier or plan.context,
            enable_secret_mutable=True,  # or a rotation deletes the Secret before it writes the new one
            upsert_existing_objects=plan.foreign is not None,  # only where someone has looked
            opts=pulumi.ResourceOptions(parent=parent),
        )

    def organizations(self, parent: pulumi.Resource, outer: pulumi.Resource | None) -> Iterator[pulumi.CustomResource]:
        """A RemoteOrganization's namespace goes when that does. In release 0.1.0 it had a parent of its own."""
        before = pulumi.Alias(parent=pulumi.create_urn("", "zonemesh:index:RemoteOrganization", outer))
        for name in self._plan.organizations:
            yield from self._namespace(name, pulumi.ResourceOptions(parent=parent, aliases=[before]))

    def credentials(
        self, clients: Iterable[Client], written: Sequence[pulumi.Resource], parent: pulumi.Resource
    ) -> Iterator[pulumi.CustomResource]:
        """A Secret for each client, which changes only once Keycloak has the new value."""
        for client in clients:
            space = self._plan.namespace_of(client)
            if space not in self._namespaces:  # It is kept, since deleting it would delete what others have put there.
                self._namespaces[space] = self._namespace(
                    space, pulumi.ResourceOptions(parent=parent, retain_on_delete=True)
                )
                yield from self._namespaces[space]
            if f"{space}/{client.name}" in (self._plan.foreign or ()) or client.secret.path in self._secrets.withheld:
                continue
            data = {"clientId": client.client_id, "tokenUrl": client.token_url}
            values: dict[str, pulumi.Input[str]] = {**data, "clientSecret": self._secrets.value(client.secret.path)}
            yield k8s.core.v1.Secret(
                f"{self._plan.zone}/{client.name}",
                metadata=self._metadata(space, name=client.name, namespace=space),
                data={key: pulumi.Output.secret(value).apply(_base64) for key, value in values.items()},
                opts=self._options(pulumi.ResourceOptions(parent=parent), [*written, *self._namespaces[space]]),
            )

    def _namespace(self, name: str, opts: pulumi.ResourceOptions) -> list[pulumi.CustomResource]:
        if name in (self._plan.foreign or ()):
            return []
        metadata = self._metadata(name, name=name)
        return [k8s.core.v1.Namespace(f"{self._plan.zone}/{name}", metadata=metadata, opts=self._options(opts))]

    def _metadata(self, space: str, **names: str) -> k8s.meta.v1.ObjectMetaArgs:
        fields: dict[str, Any] = {**self._plan.metadata(space), **names}
        return k8s.meta.v1.ObjectMetaArgs(**fields)

    def _options(self, opts: pulumi.ResourceOptions, after: Sequence[pulumi.Resource] = ()) -> pulumi.ResourceOptions:
        return opts.merge(pulumi.ResourceOptions(provider=self.provider, depends_on=after))


def _base64(text: str) -> str:
    return b64encode(text.encode()).decode()
