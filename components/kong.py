"""One Kong: the way into it, and each component's entities there."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from importlib.metadata import version
from itertools import chain

import pulumi
import pulumi_kong as kong

from zonemesh.desired.order import OWNER_TAG, Access
from zonemesh.desired.plans import KongShare
from zonemesh.entities import Entity

from .servers import Servers

_CLASSES: Mapping[str, Callable[..., pulumi.CustomResource]] = {
    "consumers": kong.Consumer,
    "acls": kong.ConsumerAcl,
    "services": kong.Service,
    "plugins": kong.Plugin,
    "routes": kong.Route,
}
_SDK = version("pulumi-kong")


class GatewayResources:
    """`after` are the resources that make its login work."""

    def __init__(
        self, servers: Servers, access: Access, parent: pulumi.Resource, after: Sequence[pulumi.Resource] = ()
    ) -> None:
        self._servers, self._access, self._parent = servers, access, parent
        self._after = after
        self._made: list[pulumi.CustomResource] = []
        self.connection = servers.connection(access, pulumi.ResourceOptions(parent=parent), after)

    def write(
        self, share: KongShare, parent: pulumi.Resource, realms: Iterable[pulumi.Resource] = ()
    ) -> list[pulumi.CustomResource]:
        """The large resource comes after the small ones, since a file backend writes the whole state for each.

        Where it copies keys, it also waits for `realms`.
        """
        self._made += (singles := list(self._singles(share, parent)))
        keys = realms if any("jwts" in item for item in share.rest.items.values()) else ()
        opts = pulumi.ResourceOptions(parent=parent, depends_on=self.connection)
        return [*singles, self._servers.reconciled(share.rest, opts, chain(self._after, self._made, keys))]

    @cached_property
    def _provider(self) -> pulumi.ProviderResource:
        """Not `kong.Provider`, which has no inputs for a token.

        It depends on nothing that can fail: the engine ends the whole run at a resource whose provider it has skipped.
        """
        opts = pulumi.ResourceOptions(parent=self._parent, version=_SDK)
        inputs = self._servers.login(self._access, self._after)
        return pulumi.ProviderResource("kong", self._access["gateway"], inputs, opts)

    def _singles(self, share: KongShare, parent: pulumi.Resource) -> Iterator[pulumi.CustomResource]:
        latest: dict[str, pulumi.Resource] = {}
        for entity in share.singles:
            body, name = entity.body, f"{self._access['gateway']}/{entity.key}".replace("%", "%25").replace(":", "%3A")
            head = body.get("service") or body.get("consumer") or entity.key
            after = latest.get(head, self.connection)
            opts = pulumi.ResourceOptions(parent=parent, provider=self._provider, depends_on=after)
            tags = [*body["tags"], OWNER_TAG + share.rest.owner]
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
