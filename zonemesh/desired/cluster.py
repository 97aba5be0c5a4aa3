"""What a zone keeps in its Kubernetes cluster."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from zonemesh import manifests as m
from zonemesh.topology import Client

MARK = "zonemesh/mark"
"""The annotation of what we have made."""


@dataclass(frozen=True)
class ClusterPlan:
    context: str
    environment: str
    zone: str
    organizations: tuple[str, ...]
    """The namespaces of the zone's RemoteOrganizations."""
    foreign: Collection[str] | None = None
    """Those of `objects` that exist and are not ours. None where nobody has looked."""
    identifier: str | None = None
    """Stays the same while the cluster does. Another one has everything written anew. Left out, the context."""

    @property
    def mark(self) -> str:
        return f"{self.environment}:{self.zone}"

    def namespace_of(self, client: Client) -> str:
        """Whoever can read a namespace's Secrets can act as its clients, so each team has its own."""
        team = f"--{client.origin.spec.team.lower()}" if isinstance(client.origin, m.Application) else ""
        return f"{self.environment}--{self.zone}{team}"

    def objects(self, clients: Iterable[Client]) -> Iterator[str]:
        """Each namespace, and each Secret as `<namespace>/<name>`."""
        yield from self.organizations
        for client in clients:
            yield from (space := self.namespace_of(client), f"{space}/{client.name}")

    def metadata(self, namespace: str) -> dict[str, Any]:
        zone = {} if namespace in self.organizations else {"cp.ei.telekom.de/zone": self.zone}
        # Without force, a field that someone has set by hand makes the next update fail.
        annotations = {MARK: self.mark, "pulumi.com/patchForce": "true"}
        return {"labels": {m.ENVIRONMENT_LABEL: self.environment, **zone}, "annotations": annotations}
