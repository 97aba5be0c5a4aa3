"""A zone's namespace and Secrets. Imported only for a zone whose Settings name a cluster."""

from base64 import b64encode
from collections.abc import Mapping

import pulumi
import pulumi_kubernetes as k8s

from zonemesh import topology
from zonemesh.manifests.base import ENVIRONMENT_LABEL

_ZONE_LABEL = "cp.ei.telekom.de/zone"
_FORCE = {"pulumi.com/patchForce": "true"}
"""Otherwise a field that someone has set by hand makes the next update fail."""


class KubernetesWriter:
    def __init__(self, zone: topology.ResolvedZone, context: str, parent: pulumi.Resource) -> None:
        self._zone = zone
        self._environment = {ENVIRONMENT_LABEL: zone.namespace.removesuffix(f"--{zone.name}")}
        self._labels = {**self._environment, _ZONE_LABEL: zone.name}
        self._provider = k8s.Provider(
            zone.name,
            context=context,
            enable_secret_mutable=True,  # or a rotation deletes the Secret before it writes the new one
            upsert_existing_objects=True,  # the namespace may be the operators', or have been kept
            opts=pulumi.ResourceOptions(parent=parent),
        )
        # It is kept because deleting it would delete what others have put there.
        self._namespace = self._make_namespace(zone.namespace, self._labels, parent, retain=True)

    def namespace(self, name: str, parent: pulumi.Resource) -> None:
        """A RemoteOrganization's, which goes when that does."""
        self._make_namespace(name, self._environment, parent, retain=False)

    def secret(self, name: str, data: Mapping[str, pulumi.Input[str]], parent: pulumi.Resource) -> None:
        """In the zone's namespace."""
        encoded = {key: pulumi.Output.secret(value).apply(_base64) for key, value in data.items()}
        k8s.core.v1.Secret(
            f"{self._zone.name}/{name}",
            metadata={"name": name, "namespace": self._zone.namespace, "labels": self._labels, "annotations": _FORCE},
            data=encoded,
            opts=pulumi.ResourceOptions(parent=parent, provider=self._provider, depends_on=self._namespace),
        )

    def _make_namespace(
        self, name: str, labels: Mapping[str, str], parent: pulumi.Resource, *, retain: bool
    ) -> pulumi.Resource:
        return k8s.core.v1.Namespace(
            f"{self._zone.name}/{name}",
            metadata={"name": name, "labels": labels, "annotations": _FORCE},
            opts=pulumi.ResourceOptions(parent=parent, provider=self._provider, retain_on_delete=retain),
        )


def _base64(text: str) -> str:
    return b64encode(text.encode()).decode()
