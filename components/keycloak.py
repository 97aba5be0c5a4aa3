"""The platform's realms and clients as resources of `pulumi_keycloak`.

A reconciled resource writes them, and these import what it has written. The official plugin cannot create what exists
already, as after a killed run or with the Helm chart's `rover`, and its updates reset settings that we do not declare.
"""

import inspect
import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

import pulumi
import pulumi_keycloak as keycloak

from zonemesh.desired.items import client_name
from zonemesh.desired.names import SCOPE, mapper_name
from zonemesh.desired.order import Access, Order

from .servers import Reconciled, Servers, all_deployed


def provider(servers: Servers, access: Access, parent: pulumi.Resource) -> keycloak.Provider:
    url = pulumi.Output.from_input(servers.access(access)["url"])
    return keycloak.Provider(
        access["zone"],
        url=url.apply(lambda text: text.removesuffix(urlsplit(text).path)),
        base_path=url.apply(lambda text: urlsplit(text).path),
        realm="master",
        client_id=access["clientId"],
        username=access["user"],
        password=servers.secrets.value(access["secret"]),
        root_ca_certificate=access.get("caBundle"),
        tls_insecure_skip_verify=False,
        client_timeout=60,
        initial_login=False,  # so that a preview needs no server
        opts=pulumi.ResourceOptions(parent=parent),
    )


@dataclass
class Imports:
    """The resources for one order. All wait for the first, so that the plugin logs in only once."""

    order: Order
    written: Reconciled
    provider: keycloak.Provider
    parent: pulumi.Resource
    recorded: Collection[str]
    """Each `<name> <ID>` that the state is known to hold, which needs no import."""
    made: list[pulumi.CustomResource] = field(default_factory=list)

    def register(self, after: pulumi.Output[bool] | None = None) -> pulumi.Output[bool]:
        """Whether all were imported. An import's ID cannot be an Output, so this waits for them, even in a preview."""

        async def when_known() -> bool:
            text = await self.written.ids.future()
            earlier = after is None or await after.future()
            ids = json.loads(text) if isinstance(text, str) else {}
            for item, wanted in self.order.items.items():
                (self._client if "clientId" in wanted else self._realm)(wanted, ids.get(item, {}))
            return bool(await all_deployed([self.written, *self.made]).future() and earlier)

        return pulumi.Output.from_input(when_known())

    def _realm(self, wanted: Mapping[str, Any], ids: Mapping[str, str]) -> None:
        realm, name = wanted["realm"], f"{self.order.server['zone']}/{wanted['realm']}"
        self._import(keycloak.Realm, name, "", realm if ids else None, realm=realm)
        scope = self._import(keycloak.openid.ClientScope, name, f"{realm}/", ids.get("id"), realm_id=realm, name=SCOPE)
        holder = f"{realm}/client-scope/{ids.get('id')}/"
        for claim in (*wanted["claims"], "clientId"):
            value = wanted["claims"].get(claim)
            self._mapper(f"{name}/{claim}", holder, ids, claim, value, realm_id=realm, client_scope_id=scope.id)

    def _client(self, wanted: Mapping[str, Any], ids: Mapping[str, str]) -> None:
        realm, client_id = wanted["realm"], wanted["clientId"]
        name = client_name(self.order.server["zone"], wanted)
        fields = {"client_id": client_id, "name": client_id, "access_type": "CONFIDENTIAL"}
        fields |= {"service_accounts_enabled": True, "full_scope_allowed": False, "realm_id": realm}
        client = self._import(keycloak.openid.Client, name, f"{realm}/", ids.get("id"), **fields)
        if wanted.get("ownClaim"):
            self._mapper(
                name, f"{realm}/client/{ids.get('id')}/", ids, "clientId", None, realm_id=realm, client_id=client.id
            )

    def _mapper(self, name: str, path: str, ids: Mapping[str, str], claim: str, value: str | None, **on: Any) -> None:
        """A fixed claim, or without a value the client's ID."""
        id, fields = ids.get(mapper_name(claim)), {**on, "name": mapper_name(claim), "claim_name": claim}
        if value is None:
            self._import(keycloak.openid.UserSessionNoteProtocolMapper, name, path, id, session_note=claim, **fields)
        else:
            self._import(keycloak.openid.HardcodedClaimProtocolMapper, name, path, id, claim_value=value, **fields)

    def _import(self, kind: Any, name: str, path: str, id: str | None, /, **fields: Any) -> pulumi.CustomResource:
        arguments = getattr(inspect.getmodule(kind), f"{kind.__name__}Args")
        opts = pulumi.ResourceOptions(
            parent=self.parent,
            provider=self.provider,
            depends_on=[self.written, *self.made[:1]],
            import_=path + id if id and f"{name} {id}" not in self.recorded else None,
            ignore_changes=list(inspect.signature(arguments).parameters),
            retain_on_delete=True,
        )
        self.made.append(kind(name, opts=opts, **fields))
        return self.made[-1]
