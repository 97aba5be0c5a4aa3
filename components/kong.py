"""One Kong: the way into it, and each component's entities there."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from importlib.metadata import version
from itertools import chain

import pulumi
import pulumi_kong as kong

from zonemesh.desired.order import OWNER_TAG, Access, owner_at
from zonemesh.desired.plans import KongShare
from zonemesh.entities import Entity

from .servers import Awaited, Servers, all_deployed

_CLASSES: Mapping[str, Callable[..., pulumi.CustomResource]] = {
    "consumers": kong.Consumer,
    "acls": kong.ConsumerAcl,
    "services": kong.Service,
    "plugins": kong.Plugin,
    "routes": kong.Route,
}
_SDK = version("pulumi-kong")


def provider(
    name: str, servers: Servers, accesses: Collection[Access], parent: pulumi.Resource
) -> pulumi.ProviderResource:
    """One for many Kongs, since the engine starts a process for each provider, and one at a time.

    It is no `kong.Provider`, which has no inputs for a token. It depends on nothing that can fail: the engine ends the
    whole run at a resource whose provider it has skipped.
    """
    inputs = {
        "servers": {access["gateway"]: servers.access(access) for access in accesses},
        "secrets": servers.secrets.subset(sorted({access["secret"] for access in accesses})),
    }
    return pulumi.ProviderResource("kong", name, inputs, pulumi.ResourceOptions(parent=parent, version=_SDK))


class GatewayResources:
    """`after` are the resources that make its login work. Only one that has single entities needs a `provider`."""

    def __init__(
        self,
        servers: Servers,
        access: Access,
        parent: pulumi.Resource,
        after: Sequence[Awaited] = (),
        provider: pulumi.ProviderResource | None = None,
    ) -> None:
        self._servers, self._access, self._provider = servers, access, provider
        self._after = list(after)
        self.connection = servers.connection(access, pulumi.ResourceOptions(parent=parent), after)

    def write(self, share: KongShare, parent: pulumi.Resource, realms: Iterable[Awaited] = ()) -> list[Awaited]:
        """The large resource comes after the small ones, since a file backend writes the whole state for each.

        Where it copies keys, it also waits for `realms`.
        """

        async def singles() -> bool:
            await self.connection.urn.future()  # Built any sooner, they would delay the engine's first step.
            return bool(await all_deployed(list(self._singles(share, parent))).future())

        written: pulumi.Output[bool] = pulumi.Output.from_input(singles())
        self._after.append(written)
        keys = realms if any("jwts" in item for item in share.rest.items.values()) else ()
        opts = pulumi.ResourceOptions(parent=parent, depends_on=self.connection)
        return [written, self._servers.reconciled(share.rest, opts, chain(self._after, keys))]

    def _singles(self, share: KongShare, parent: pulumi.Resource) -> Iterator[pulumi.CustomResource]:
        latest: dict[str, pulumi.Resource] = {}
        gateway = self._access["gateway"]
        for entity in share.singles:
            body, name = entity.body, f"{gateway}/{entity.key}".replace("%", "%25").replace(":", "%3A")
            head = body.get("service") or body.get("consumer") or entity.key
            after = latest.get(head, self.connection)
            opts = pulumi.ResourceOptions(parent=parent, provider=self._provider, depends_on=after)
            tags = [*body["tags"], OWNER_TAG + owner_at(share.rest.owner, self._access)]
            latest[head] = made = _CLASSES[entity.kind](name, opts=opts, **_arguments(entity) | {"tags": tags})
            yield made


def _arguments(entity: Entity) -> dict[str, object]:
    """Kong takes a parent's name wherever it takes its ID."""
    renamed = {"service": "service_id", "consumer": "consumer_id", "config": "config_json"}
    fixed = {"services": "enabled", "plugins": "protocols"}.get(entity.kind)
    return {
        renamed.get(field, field): json.dumps(value) if field == "config" else value
        for field, value in entity.body.items()
        if value is not None and field != fixed
    }
