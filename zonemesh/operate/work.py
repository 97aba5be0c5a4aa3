"""What one stack should hold now, given what it and its peers have deployed."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, is_dataclass
from functools import cached_property
from typing import Any

from zonemesh import __version__
from zonemesh import manifests as m
from zonemesh.entities import Estate, secrets_in
from zonemesh.operate.contract import Contract, Mesh
from zonemesh.operate.names import subscription_name
from zonemesh.operate.stacks import Stack, is_split, label_of, own_zones
from zonemesh.operate.state import State
from zonemesh.providers.horizon import SUBSCRIPTION, properties_of
from zonemesh.review.render import status_of
from zonemesh.topology import Status, Subscription


def peers_of(estate: Estate, stack: Stack, state: State) -> list[str]:
    """The zones of this repository's other stacks whose contracts this one needs. Each costs a whole state to read."""
    others = [zone for zone in own_zones(estate) if not stack.owns(zone)]
    if stack.is_root:
        return others
    subscribers = {subscription.zone for subscription in _coming(estate, stack, state)}
    return [zone for zone in others if zone in subscribers]


def _coming(estate: Estate, stack: Stack, state: State) -> Iterator[Subscription]:
    """The stack's new and changed subscriptions of subscribers in other stacks."""
    for one in estate.topology.subscriptions:
        if stack.owns(one.backend) and not stack.owns(one.zone):
            deployed = state.get(SUBSCRIPTION, subscription_name(one))
            if not deployed or deployed["inputs"] != properties_of(one.payload):
                yield one


@dataclass(frozen=True)
class Work:
    estate: Estate
    mesh: Mesh
    stack: Stack
    state: State
    contracts: Mapping[str, Contract | None]
    """Of `peers_of` and of the ZoneReferences."""

    @cached_property
    def waiting(self) -> Mapping[str, Subscription]:
        """By Pulumi name, the new or changed subscriptions whose subscriber's zone does not serve its side yet."""
        coming = _coming(self.estate, self.stack, self.state)
        return {subscription_name(s): s for s in coming if not self.mesh.can_deliver(s, self.contracts.get(s.zone))}

    @cached_property
    def subscriptions(self) -> Mapping[str, Subscription]:
        """Those to register. One that waits is not made, but stays as it is if it was made before."""
        wanted = {subscription_name(s): s for s in self.estate.topology.subscriptions if self.stack.owns(s.backend)}
        return {n: s for n, s in wanted.items() if n not in self.waiting or self.state.get(SUBSCRIPTION, n)}

    def notes(self) -> Iterator[str]:
        """What the user should know besides the manifests' warnings."""
        for zone, count in sorted(Counter(s.zone for s in self.waiting.values()).items()):
            yield f"{count} subscriptions of {self.stack.name} wait until zone {zone} has deployed its side"

    @property
    def organizations(self) -> list[m.RemoteOrganization]:
        return [o for o in self.estate.manifests.of(m.RemoteOrganization) if self.stack.owns(o.spec.zone.name)]

    @cached_property
    def secrets(self) -> list[m.Secret]:
        """All that the stack resolves or keeps."""
        topology, stack, kong = self.estate.topology, self.stack, self.estate.kong
        static = [g for g in self.estate.manifests.settings.gateways if g.name in stack.gateways]
        found = {
            *(topology.zones[zone].keycloak.password for zone in stack.zones),
            *(client.secret for client in topology.clients if stack.owns(client.zone)),
            *(topology.gateways[name].spec.admin.client_secret for name in stack.gateways if kong[name]),
            *(g.basic.password if g.basic else g.api_key if g.api_key.written else g.admin_token for g in static),
            *secrets_in([entity.body.get("config") for name in stack.gateways for entity in kong[name]]),
            *(organization.spec.client_secret for organization in self.organizations),
        }
        return sorted(found, key=lambda secret: secret.path)

    @cached_property
    def foundation(self) -> str:
        """A digest of all but the Kong entities and the subscriptions: of what must never be written unrecorded."""
        topology, stack = self.estate.topology, self.stack
        return digest(
            [topology.zones[zone].keycloak for zone in stack.zones],
            [realm for realm in topology.realms if stack.owns(realm.zone)],
            [client for client in topology.clients if stack.owns(client.zone)],
            [topology.gateways[name].spec.admin for name in stack.gateways if self.estate.kong[name]],
            sorted({(s.backend, topology.backends[s.backend].url) for s in self.subscriptions.values()}),
            [organization.spec for organization in self.organizations],
            self.estate.manifests.settings if stack.zones or stack.gateways else None,
            self.estate.manifests.ca_bundle,
            self.secrets,
        )

    @cached_property
    def resources(self) -> str:
        """A digest of all that the stack provisions."""
        entities = [[name, *(entity.body for entity in self.estate.kong[name])] for name in self.stack.gateways]
        payloads = {name: s.payload for name, s in self.subscriptions.items() if name not in self.waiting}
        return digest(self.foundation, entities, payloads, sorted(self.subscriptions))

    def revision(self, secrets: str) -> str:
        """A digest of all that makes a run necessary. `secrets` stands for the values behind the secret fields."""
        told = self._told_to_peers() if self.estate.manifests.of(m.ZoneReference) else None
        return digest(__version__, self.resources, secrets, told, self._overview)

    def outputs(self) -> dict[str, Any]:
        objects = {
            key_of(status.origin, self.estate.topology.environment): status_of(status)
            for status in self.statuses
            if status.origin.kind not in ("Zone", "EventConfig")
        }
        outputs = {**self._overview, "objects": objects, **self._told_to_peers()}
        return {key: value for key, value in outputs.items() if value}

    @cached_property
    def _overview(self) -> dict[str, Any]:
        overview: dict[str, Any] = {
            key: {status.zone: status_of(status) for status in self.statuses if status.origin.kind == kind}
            for key, kind in (("zones", "Zone"), ("eventConfigs", "EventConfig"))
        }
        if self.stack.is_root and is_split(self.estate):
            deployed = {zone: self.contracts.get(zone) for zone in own_zones(self.estate)}
            before = self.state.outputs.get("mesh", {})
            known = {zone: contract["mesh"] if contract else before.get(zone) for zone, contract in deployed.items()}
            overview["mesh"] = {zone: status for zone, status in known.items() if status}
            overview["lagging"] = [
                zone for zone, contract in deployed.items() if not contract or contract["basis"] != self._basis(zone)
            ]
        return overview

    def _told_to_peers(self) -> dict[str, Any]:
        references = self.estate.manifests.of(m.ZoneReference)
        if not references and not is_split(self.estate):
            return {}
        overview = self._overview
        contracts = {
            zone: {
                **self.mesh.contract(zone),
                "basis": self._basis(zone, waiting=bool(self.waiting)),
                "mesh": {"zone": overview["zones"][zone], "eventConfig": overview["eventConfigs"].get(zone, {})},
            }
            for zone in self.stack.zones
        }
        known = {r.name: contract for r in references if (contract := self.contracts.get(r.name))}
        return {"contracts": contracts, "lastKnown": known}

    def _basis(self, zone: str, waiting: bool = False) -> str:
        """A digest of what the manifests want of a zone, whatever its peers have deployed."""
        topology = self.estate.topology
        gateways = [gateway.name for gateway in topology.gateways.values() if gateway.zone == zone]
        return digest(
            [[entity.body for entity in self.estate.kong[name]] for name in gateways],
            [realm for realm in topology.realms if realm.zone == zone],
            [client for client in topology.clients if client.zone == zone],
            [s.payload for s in topology.subscriptions if s.backend == zone],
            waiting,
        )

    @cached_property
    def statuses(self) -> list[Status]:
        """Of this stack's objects. An event subscription counts where it is registered."""
        backends = {id(s.origin): s.backend for s in self.estate.topology.subscriptions}
        unmade = {id(s.origin): s.zone for name, s in self.waiting.items() if name not in self.subscriptions}
        return [
            Status(s.origin, s.zone, {}, False, "PreconditionNotMet", f"zone {zone} has not deployed its side yet")
            if (zone := unmade.get(id(s.origin)))
            else s
            for s in self.estate.topology.statuses
            if self.stack.owns(backends.get(id(s.origin), s.zone))
        ]


def key_of(manifest: m.Manifest, environment: str) -> str:
    return f"{manifest.kind}/{label_of(manifest, environment)}"


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, default=_plain, sort_keys=True).encode()).hexdigest()[:32]


def _plain(value: Any) -> Any:
    """Digests are stored in the open, so a secret counts by its path and form only."""
    if isinstance(value, m.Secret):
        return [value.path, str(value)]
    if is_dataclass(value):
        return {f.name: getattr(value, f.name) for f in fields(value) if f.name != "origin"}
    return dict(value) if isinstance(value, Mapping | m.Model) else value
