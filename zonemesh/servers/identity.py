"""The reconciler of one component's realms and clients in one Keycloak."""

import json
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Any

from zonemesh.desired.names import mapper_name
from zonemesh.desired.order import Order, Record
from zonemesh.errors import Failure
from zonemesh.servers import realms, signing
from zonemesh.servers.keycloak import OWNER, Admin, Body, differing, id_for
from zonemesh.servers.reconcile import WITHDRAWING, Reconciler, Step
from zonemesh.servers.secrets import OPT_IN, client_fields
from zonemesh.terms import ROVER

_NEW_REALMS, _REALMS, _CLIENTS = 1, 2, 3
_NO_REDIRECT = "https://unused.invalid/"
_FOREIGN = "exists and was not made by this zone"


class Identity(Reconciler):
    """Realms and `rover` are never removed. `former` are the items of the last deployment."""

    def __init__(
        self, admin: Admin, order: Order, records: Mapping[str, Record | None], former: Mapping[str, Body]
    ) -> None:
        super().__init__(order, records, former)
        self.admin, self._algorithms = admin, dict[str, str]()
        self._realms = {body["realm"] for body in (*order.items.values(), *former.values())}
        self._realms |= {item.partition(" ")[2].partition("/")[0] for item in order.elsewhere}

    def steps(self) -> list[Step]:
        self.admin.token.get()
        signed = {wanted["realm"] for wanted in self.order.items.values() if "caller" in wanted}
        self._algorithms = {realm: signing.algorithm_of(self.admin.realm(realm)) for realm in signed}
        lacking, steps = self.lacking()
        for item, wanted in self.order.items.items():
            if "clientId" not in wanted:
                steps += self._realm(item, wanted)
            elif item not in lacking or self._is_foreign(item, wanted):
                steps += self._client(item, wanted)
        return steps + list(self._removals())

    def apply(self, steps: Iterable[Step], *, adopting: bool = False) -> None:
        """Nothing is written to a Keycloak whose realms are someone else's."""
        ordered = list(steps)
        foreign = [step for step in ordered if step.foreign and step.kind == "realm" and not adopting]
        super().apply(foreign or ordered, adopting=adopting)

    def ids(self) -> dict[str, Any]:
        """By item, Keycloak's IDs of a realm's claims scope and its mappers, or of a client and its mapper."""
        found = {}
        for item, wanted in self.order.items.items():
            realm = wanted["realm"]
            live = (
                self.admin.clients(realm).get(wanted["clientId"]) if "clientId" in wanted else self.admin.scope(realm)
            )
            if live:
                ours = (one for one in live.get("protocolMappers") or () if one["name"].startswith(mapper_name("")))
                found[item] = {"id": live["id"], **{mapper["name"]: mapper["id"] for mapper in ours}}
        return found

    def _realm(self, item: str, wanted: Body) -> Iterator[Step]:
        name, mend = wanted["realm"], partial(self._mend, wanted)
        step = partial(Step, item, "realm", name)
        if not (live := self.admin.realm(name)):
            yield step("removed", partial(realms.create, self.admin, wanted), _NEW_REALMS)
            yield step("removed", mend, _REALMS)
        elif found := [*realms.faults(self.admin, wanted, live), *signing.faults(self.admin, wanted)]:
            # Keycloak's Helm chart makes `rover`.
            owner = (live.get("attributes") or {}).get(OWNER)
            ours = owner == self.admin.namespace or (not owner and (name == ROVER or item in self.deployed))
            foreign = "" if ours else f"belongs to {owner}" if owner else _FOREIGN
            yield step("changed", mend, _REALMS, tuple(f"{one.change} {one.what}" for one in found), foreign)

    def _mend(self, wanted: Body) -> None:
        realms.mend(self.admin, wanted)
        for fault in signing.faults(self.admin, wanted):
            fault.mend()

    def _is_foreign(self, item: str, wanted: Body) -> bool:
        live = self.admin.clients(wanted["realm"]).get(wanted["clientId"])
        return live is not None and not self.admin.owns(wanted["realm"], live) and item not in self.deployed

    def _client(self, item: str, wanted: Body) -> Iterator[Step]:
        realm, client_id = wanted["realm"], wanted["clientId"]
        live, step = self.admin.clients(realm).get(client_id), partial(Step, item, "client", f"{realm}/{client_id}")
        body, attributes = self._representation(wanted, live), (live or {}).get("attributes") or {}
        own = list(realms.mappers((realm, client_id), {})) if wanted.get("ownClaim") else []
        mappers = None
        if "caller" in wanted:  # In one write with the algorithm, or the tokens made in between would never work.
            body["attributes"][signing.ALGORITHM] = algorithm = self._algorithms[realm]
            mappers = signing.mappers_with(live or {}, (realm, client_id), f"{wanted['caller']}#{algorithm}")
        if not live:
            new = {**body, "id": id_for(realm, "client", client_id), "protocolMappers": mappers or own}
            yield step("removed", partial(self._create, realm, new), _CLIENTS)
            return
        foreign = _FOREIGN if self._is_foreign(item, wanted) else ""
        keys = differing(body, live, sorted(body.keys() - {"attributes"})) + ["protocolMappers"] * bool(mappers)
        if keys := keys + differing(body["attributes"], attributes, body["attributes"]):
            kept = {key: value for key, value in live.items() if not key.endswith(("ClientScopes", "Mappers"))}
            merged = {**kept, **body, "attributes": {**attributes, **body["attributes"]}}
            merged |= {"protocolMappers": mappers} if mappers else {}
            put = partial(self.admin.send, "PUT", realm, "clients", live["id"], body=merged)
            expired = not body["enabled"] and keys == ["enabled", OPT_IN]
            yield step("expired" if expired else "changed", put, _CLIENTS, (", ".join(keys),), foreign)
        for fault in realms.mapper_faults(self.admin, (realm, "clients", live["id"]), iter(own), live, only=False):
            yield step("changed", fault.mend, _CLIENTS + 1, (f"{fault.change} {fault.what}",), foreign)

    def _create(self, realm: str, body: Body) -> None:
        if body["protocolMappers"] and not self.admin.realm(realm):
            raise Failure(f"{self.admin.server} has no realm {realm}: create it, or name one of the zone's own")
        self.admin.send("POST", realm, "clients", body=body)

    def _representation(self, wanted: Body, live: Body | None) -> dict[str, Any]:
        """With only the fields and attributes that we manage."""
        origins, record = wanted.get("webOrigins", []), "secret" in wanted and self.records.get(wanted["secret"][1])
        zone, attributes = self.order.server["zone"], (live or {}).get("attributes") or {}
        fields: dict[str, Any] = {"enabled": True, "attributes": {}}
        if record:
            fields = client_fields(record, zone, attributes)
        elif key := wanted.get("key"):
            keys = {"use.jwks.url": "false", "use.jwks.string": "true", "jwks.string": json.dumps({"keys": [key]})}
            fields |= {"clientAuthenticatorType": "client-jwt", "attributes": keys}
        return {
            "clientId": wanted["clientId"],
            "name": wanted["clientId"],
            "description": self.admin.mark,
            "protocol": "openid-connect",
            "clientAuthenticatorType": "client-secret",
            "serviceAccountsEnabled": True,
            "publicClient": False,
            "bearerOnly": False,
            "fullScopeAllowed": False,
            "implicitFlowEnabled": False,
            "directAccessGrantsEnabled": False,
            # Pulumi's Keycloak plugin refuses web origins on a client without a browser flow. This one leads nowhere.
            "standardFlowEnabled": bool(origins),
            "redirectUris": [_NO_REDIRECT] if origins else [],
            "webOrigins": origins,
            **fields,
            "attributes": {**fields["attributes"], OWNER: self.order.owner},
        }

    def _removals(self) -> Iterator[Step]:
        order = self.order
        for realm in sorted(self._realms):
            for client_id, live in self.admin.clients(realm).items():
                item, owner = f"client {realm}/{client_id}", (live.get("attributes") or {}).get(OWNER)
                ours = owner == order.owner or (order.beside is not None and owner not in order.beside)
                staying = item in order.items or item in order.elsewhere or realm == client_id == ROVER
                if ours and not staying and self.admin.owns(realm, live):
                    remove = partial(self.admin.send, "DELETE", realm, "clients", live["id"])
                    yield Step(item, "client", f"{realm}/{client_id}", "added", remove, WITHDRAWING)
