"""The connections that one stack's components share."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

import pulumi

from zonemesh import manifests as m
from zonemesh import topology
from zonemesh.entities import Entity
from zonemesh.operate.work import Work

from .horizon import HorizonWriter
from .kong import KongWriter
from .secrets import Secrets

if TYPE_CHECKING:
    from .keycloak import KeycloakWriter
    from .kubernetes import KubernetesWriter


class Servers:
    """Making one registers nothing, and raises `Failure` for a missing secret or a Keycloak that cannot be used."""

    def __init__(self, work: Work, given: Mapping[str, pulumi.Input[str]], parent: pulumi.Resource) -> None:
        self._work, self._topology, manifests = work, work.estate.topology, work.estate.manifests
        self._ca_bundle = manifests.ca_bundle
        self._secrets = Secrets(work.estate, work.state, given, parent)
        self._secrets.check(work.secrets)
        self._keycloaks = {zone: self._keycloak(zone) for zone in work.stack.zones}
        self._kong = KongWriter(
            self._topology.environment, manifests.settings, self._ca_bundle, self._secrets, work.state
        )
        self._contexts = {z.name: z.kubernetes.context for z in manifests.settings.zones if z.kubernetes}
        self._clusters: dict[str, KubernetesWriter] = {}
        self._client_secrets: dict[tuple[str | None, str], pulumi.Output[str]] = {}
        self._routes: dict[tuple[str, str], pulumi.Resource] = {}

    def _keycloak(self, zone: str) -> KeycloakWriter:
        from .keycloak import KeycloakWriter  # slow to import, and some stacks have no zone

        realms = [realm for realm in self._topology.realms if realm.zone == zone]
        clients = [client for client in self._topology.clients if client.zone == zone]
        work = self._work
        return KeycloakWriter(self._topology.zones[zone], realms, clients, self._secrets, work.state, self._ca_bundle)

    def open_cluster(self, zone: str, parent: pulumi.Resource) -> None:
        if zone in self._contexts:
            from .kubernetes import KubernetesWriter

            self._clusters[zone] = KubernetesWriter(self._topology.zones[zone], self._contexts[zone], parent)

    def realm(self, realm: topology.Realm, parent: pulumi.Resource) -> None:
        self._keycloaks[realm.zone].realm(realm, parent)

    def client(self, client: topology.Client, parent: pulumi.Resource) -> pulumi.Output[str]:
        secret = self._keycloaks[client.zone].client(client, parent)
        self._client_secrets[client.zone, client.secret.path] = secret
        if cluster := self._clusters.get(client.zone):
            public = {"clientId": client.client_id, "tokenUrl": client.token_url}
            cluster.secret(client.name, {**public, "clientSecret": secret}, parent)
        return secret

    def remote_organization(self, organization: m.RemoteOrganization, namespace: str, parent: pulumi.Resource) -> None:
        self._secrets.value(organization.spec.client_secret)
        if cluster := self._clusters.get(organization.spec.zone.name):
            cluster.namespace(namespace, parent)

    def connect(self, gateway: topology.Gateway, parent: pulumi.Resource) -> None:
        secret = gateway.spec.admin.client_secret
        value = self._client_secrets[gateway.zone, secret.path] if gateway.zone else self._secrets.value(secret)
        self._kong.connect(gateway, value, parent)

    def write(self, gateway: str, entities: Iterable[Entity], parent: pulumi.Resource) -> None:
        written = self._kong.write(gateway, entities, parent)
        self._routes.update({(gateway, key): route for (kind, key), route in written.items() if kind == "routes"})

    def keep_all_secrets(self) -> None:
        """Also those that only Kong's entities ask for."""
        for secret in self._work.secrets:
            self._secrets.kept(secret)

    def horizon(self, zone: str, parent: pulumi.Resource) -> HorizonWriter:
        backend = self._topology.backends[zone]
        secret = self._client_secrets[zone, backend.admin.secret.path]
        return HorizonWriter(self._topology.environment, backend, secret, self._ca_bundle, parent)

    def carriers(self, subscription: topology.Subscription) -> list[pulumi.Resource]:
        """This stack's routes on the subscription's way."""
        return [self._routes[key] for key in subscription.routes if key in self._routes]
