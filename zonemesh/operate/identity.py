"""The Keycloak half of `drift` and `adopt`. `states` holds each stack's state, decrypted."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from zonemesh.entities import Estate
from zonemesh.operate import keycloak
from zonemesh.operate.findings import Change, Finding
from zonemesh.operate.keycloak import CLIENT, CLIENT_SCOPE, client_name, realm_name, wanted_client, wanted_realm
from zonemesh.operate.secrets import SECRET, Store, Stores, unwrapped
from zonemesh.operate.stacks import own_zones, stack_of
from zonemesh.operate.state import State
from zonemesh.providers.http import Refused
from zonemesh.providers.keycloak import (
    OPT_IN,
    OWNER,
    SCOPE,
    SCOPE_DESCRIPTION,
    Admin,
    Fault,
    client_faults,
    mapper_name,
    mark_of,
    realm_faults,
)
from zonemesh.providers.resource import Values
from zonemesh.providers.zonemesh import KEYCLOAK, REALM_SETTINGS, client_fields
from zonemesh.topology import Client, Realm, ResolvedZone

States = Mapping[str, State]


def drift(folder: Path, estate: Estate, states: States) -> list[Finding]:
    return _in_each_zone(folder, estate, states, lambda zone: [*(found for found, _ in zone.faults()), *zone.pending()])


def repair(folder: Path, estate: Estate, states: States, findings: Iterable[Finding]) -> None:
    """Write what was deployed, under the IDs that the state has, so that no pending change goes out with it."""
    chosen = set(findings)

    def mend(zone: _Zone) -> list[Finding]:
        if any(finding.server == zone.server for finding in chosen):
            for finding, fault in list(zone.faults()):
                if finding in chosen:
                    fault.mend()
        return []

    _in_each_zone(folder, estate, states, mend)


def adoptable(folder: Path, estate: Estate, states: States) -> list[Finding]:
    return _in_each_zone(folder, estate, states, _Zone.adoptable)


def _in_each_zone(
    folder: Path, estate: Estate, states: States, look: Callable[[_Zone], Iterable[Finding]]
) -> list[Finding]:
    stores, topology = Stores(folder, estate, states), estate.topology
    zones = [
        _Zone(
            topology.zones[name],
            [realm for realm in topology.realms if realm.zone == name],
            [client for client in topology.clients if client.zone == name],
            stores.of(stack := stack_of(estate, name)),
            states.get(stack.name) or State(),
        )
        for name in own_zones(estate)
    ]
    with ThreadPoolExecutor(8) as pool:
        return sorted(finding for found in pool.map(lambda zone: list(look(zone)), zones) for finding in found)


@dataclass
class _Zone:
    zone: ResolvedZone
    realms: list[Realm]
    clients: list[Client]
    store: Store
    state: State

    @property
    def server(self) -> str:
        return f"Keycloak of zone {self.zone.name}"

    def _finding(self, kind: str, name: str, change: Change, *details: str) -> Finding:
        return Finding(self.server, kind, name.partition("/")[2], change, tuple(filter(None, details)))

    def _deployed(self, key: str, token: str) -> dict[str, Values]:
        """The realms or clients as the last run wanted them. A refresh would have blurred their own inputs."""
        wanted = (self.state.get(KEYCLOAK, self.zone.name) or {}).get("inputs", {}).get(key, {})
        return {name: item for name, item in wanted.items() if self.state.get(token, name)}

    def _id(self, token: str, name: str) -> str | None:
        return (self.state.get(token, name) or {}).get("id")

    def _admin(self) -> Admin:
        """With the deployed login, so that a scheduled job needs no secret but the state's."""
        gate = self.state.get(KEYCLOAK, self.zone.name)
        assert gate
        login = unwrapped(gate["inputs"]["login"])
        try:
            (admin := Admin(login)).token.get()
        except Refused as refusal:
            password = keycloak.incoming_password(self.zone, self.store) or self.store.value(
                self.zone.keycloak.password
            )
            if password == login["password"]:
                raise refusal from None
            return Admin({**login, "password": password})
        return admin

    def pending(self) -> Iterator[Finding]:
        realms = {realm_name(realm): wanted_realm(self.zone, realm) for realm in self.realms}
        clients = {client_name(client): wanted_client(client) for client in self.clients}
        for kind, token, wanted in (("realm", REALM_SETTINGS, realms), ("client", CLIENT, clients)):
            deployed = self._deployed(f"{kind}s", token)
            for name in wanted.keys() | deployed.keys():
                if wanted.get(name) != deployed.get(name):
                    what = "to add" if name not in deployed else "to change" if name in wanted else "to remove"
                    yield self._finding(kind, name, "pending", what)

    def faults(self) -> Iterator[tuple[Finding, Fault]]:
        realms, clients = self._deployed("realms", REALM_SETTINGS), self._deployed("clients", CLIENT)
        if names := {item["realm"] for item in (*realms.values(), *clients.values())}:
            admin = self._admin()
            for realm in sorted(names):
                for kind, name, fault in self._faults_in(admin, realm):
                    yield self._finding(kind, name, fault.kind, fault.what), fault

    def _faults_in(self, admin: Admin, realm: str) -> Iterator[tuple[str, str, Fault]]:
        name = f"{self.zone.name}/{realm}"
        wanted, live = self._deployed("realms", REALM_SETTINGS).get(name), admin.realm(realm)
        if wanted and not (live and admin.scope(realm)):
            yield "realm", name, Fault("removed", f"scope {SCOPE}" if live else "", partial(self._restore, realm))
            if not live:
                return
        found = admin.clients(realm) if live else {}
        if wanted and live:
            mappers = keycloak.mapper_names(name, wanted["claims"]).items()
            ids = {mapper_name(claim): self._id(*resource) for claim, resource in mappers}
            yield from (("realm", name, f) for f in realm_faults(admin, {**wanted, "mapperIds": ids}, live, found))
        for client, item in self._deployed("clients", CLIENT).items():
            if item["realm"] == realm:
                record = unwrapped((self.state.get(SECRET, item["secret"]) or {}).get("outputs"))
                body: dict[str, Any] = {**keycloak.representation(self.zone, item), "id": self._id(CLIENT, client)}
                if record:
                    body |= client_fields(record, self.zone.name)
                for fault in client_faults(admin, realm, body, found.get(item["clientId"])):
                    if body["enabled"] or fault.what != f"enabled, {OPT_IN}":  # else it has merely expired
                        yield "client", client, fault
        known = {resource["id"] for resource in self.state.of_type(CLIENT)}
        known_names = {client.client_id for client in self.clients if client.realm == realm}
        for client_id, stray in found.items():
            ours = stray.get("description") == mark_of(self.zone.namespace)
            if ours and stray["id"] not in known and client_id not in known_names:
                remove = partial(admin.send, "DELETE", realm, "clients", stray["id"])
                yield "client", f"{name}/{client_id}", Fault("added", "bears this zone's mark", remove)

    def _restore(self, realm: str) -> None:
        """Make the realm or its scope again, with all that was in it."""
        admin = self._admin()
        if gone := not admin.realm(realm):
            admin.send("POST", body={"id": realm, "realm": realm, "enabled": True})
            admin = self._admin()  # a token knows only the realms that existed before it
        scope = {"name": SCOPE, "description": SCOPE_DESCRIPTION, "protocol": "openid-connect"}
        admin.send(
            "POST", realm, "client-scopes", body={**scope, "id": self._id(CLIENT_SCOPE, f"{self.zone.name}/{realm}")}
        )
        for kind, _, fault in list(self._faults_in(admin, realm)):
            if fault.kind != "added" and (gone or kind == "realm"):
                fault.mend()

    def adoptable(self) -> Iterator[Finding]:
        realms = [realm for realm in self.realms if not self.state.get(REALM_SETTINGS, realm_name(realm))]
        clients = [client for client in self.clients if not self.state.get(CLIENT, client_name(client))]
        if not (realms or clients):
            return
        admin = keycloak.admin_of(self.zone, self.store)
        found = keycloak.survey(admin, self.zone, realms, clients)
        for realm in realms:
            if live := found.realms.get(realm.name):
                faults = realm_faults(admin, wanted_realm(self.zone, realm), live, {})
                details = [f"{'removes' if f.kind == 'added' else 'sets'} {f.what}" for f in faults]
                if (owner := (live.get("attributes") or {}).get(OWNER)) not in (None, self.zone.namespace):
                    details.insert(0, f"takes it from {owner}")
                yield self._finding("realm", realm_name(realm), "adopt", *details, "keeps its keys and other settings")
        for client in clients:
            if live := found.clients.get((client.realm, client.client_id)):
                body = keycloak.representation(self.zone, wanted_client(client))
                details = [f"sets {fault.what}" for fault in client_faults(admin, client.realm, body, live)]
                value = self.store.supplied(client.secret) or (self.store.record(client.secret) or {}).get("value")
                kept = live.get("secret") and value in (None, live["secret"])
                secret = "keeps its secret" if kept else f"REPLACES its secret with {client.secret.path}"
                yield self._finding("client", client_name(client), "adopt", *details, secret)
