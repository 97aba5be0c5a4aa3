"""The servers that an environment needs, and whom each admits."""

from base64 import b64encode
from dataclasses import dataclass
from urllib.parse import urlsplit

from zonemesh import manifests as m
from zonemesh.sandbox.keycloak import BASE_PATH, LocalKeycloak
from zonemesh.sandbox.relocation import GATEWAYS, Addresses
from zonemesh.sandbox.stand_ins import Admission
from zonemesh.topology.values import Topology


@dataclass(frozen=True)
class Needs:
    """Zones of other repositories get no servers."""

    manifests: m.Manifests
    topology: Topology

    @property
    def keycloaks(self) -> dict[str, str]:
        """By zone, the base path of its Keycloak."""
        zones = (zone for zone in self.topology.zones.values() if not zone.origin.remote)
        paths = {zone.name: urlsplit(zone.keycloak.base_url).path for zone in zones}
        return paths | {GATEWAYS: BASE_PATH} if self.outside_clients else paths

    @property
    def outside_clients(self) -> dict[str, str]:
        """By Gateway outside any zone, the ID of the client that its issuer must know."""
        static = {login.name for login in self.manifests.settings.gateways}
        return {g.name: g.spec.admin.client_id for g in self.manifests.of(m.Gateway) if g.name not in static}

    @property
    def contexts(self) -> list[str]:
        return sorted({zone.kubernetes.context for zone in self.manifests.settings.zones if zone.kubernetes})

    def furnish(self, addresses: Addresses) -> None:
        """Make in the running Keycloaks what the manifests take for granted."""
        zones = self.keycloaks
        used = {(client.zone, client.realm) for client in self.topology.clients if client.zone in zones}
        for zone, realm in used - {(realm.zone, realm.name) for realm in self.topology.realms}:
            LocalKeycloak(addresses.keycloak(zone)).add_realm(realm)
        for gateway, client_id in self.outside_clients.items():
            keycloak, realm = LocalKeycloak(addresses.keycloak(GATEWAYS)), f"gateway-{gateway}"
            keycloak.add_realm(realm)
            keycloak.add_client(realm, client_id, addresses.password)

    def kongs(self, addresses: Addresses) -> dict[str, Admission]:
        admitted: dict[str, Admission] = {}
        for name, gateway in self.topology.gateways.items():
            if not gateway.origin.remote:
                zone = gateway.zone if gateway.origin.kind == "Zone" else None
                issuer = f"{addresses.keycloak(zone)}/realms/rover" if zone else addresses.gateway_issuer(name)
                admitted[name] = ("token", issuer, gateway.spec.admin.client_id)
        for login in self.manifests.settings.gateways:
            if login.basic:
                pair = f"{login.basic.username}:{addresses.value_of(login.basic.password)}"
                admitted[login.name] = ("header", "authorization", f"Basic {b64encode(pair.encode()).decode()}")
            elif login.api_key.written:
                admitted[login.name] = ("header", "apikey", addresses.value_of(login.api_key))
            else:
                admitted[login.name] = ("header", "kong-admin-token", addresses.value_of(login.admin_token))
        return admitted

    def horizons(self, addresses: Addresses) -> dict[str, Admission]:
        return {
            zone: ("token", f"{addresses.keycloak(zone)}/realms/{backend.admin.realm}", backend.admin.client_id)
            for zone, backend in self.topology.backends.items()
            if not backend.origin.remote
        }
