"""Realms and clients as Pulumi resources. Every trap of the official Keycloak plugin is mended here."""

import inspect
from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit

import pulumi
import pulumi_keycloak as keycloak

from zonemesh.errors import Failure
from zonemesh.operate import keycloak as identity
from zonemesh.operate.keycloak import Survey, client_name, realm_name, survey, wanted_client, wanted_realm
from zonemesh.operate.state import State, name_of
from zonemesh.providers.http import Refused
from zonemesh.providers.keycloak import SCOPE, SCOPE_DESCRIPTION, Admin, attributes_of, mapper_name
from zonemesh.providers.ownership import is_adopting
from zonemesh.providers.resource import Values
from zonemesh.providers.zonemesh import KEYCLOAK, REALM_SETTINGS, client_fields, record_of
from zonemesh.topology import Client, Realm, ResolvedZone

from .secrets import Secrets

_NAMED = 5


class KeycloakWriter:
    """One zone's Keycloak. The constructor registers nothing, and raises Failure for what must stop a run.

    Make the writers of all zones before using one, and ask each for its realms before its clients.
    """

    def __init__(
        self,
        zone: ResolvedZone,
        realms: Sequence[Realm],
        clients: Sequence[Client],
        secrets: Secrets,
        state: State,
        ca_bundle: str | None,
    ) -> None:
        self._zone, self._realms, self._clients = zone, realms, clients
        self._secrets, self._state, self._ca_bundle = secrets, state, ca_bundle
        self._provider: keycloak.Provider | None = None
        self._ready: dict[str, pulumi.Resource] = {}
        if password := identity.incoming_password(zone, secrets.store):
            secrets.given[zone.keycloak.password.path] = password
        self._found = self._survey()
        if (foreign := self._found.foreign) and not is_adopting():
            more = f" and {len(foreign) - _NAMED} more" if foreign[_NAMED:] else ""
            raise Failure(
                f"Keycloak of zone {zone.name} at {zone.keycloak.base_url} already has {', '.join(foreign[:_NAMED])}"
                f"{more}, which this stack did not make. To take that over, run `zonemesh adopt DIR`"
            )
        for client in clients:
            live = self._found.clients.get((client.realm, client.client_id))
            record = record_of(live, zone.name) if live and live.get("secret") else None
            secrets.expect(client.secret, zone.name, identity.policy_of(client, realms), record)

    def realm(self, realm: Realm, parent: pulumi.Resource) -> pulumi.Resource:
        """The last of the realm's resources: a client that is made after it has the claims."""
        self._connect(parent)
        name, wanted = realm_name(realm), wanted_realm(self._zone, realm)
        exists, scope = realm.name in self._found.realms, self._found.scopes.get(realm.name)

        # An update by the official plugin would reset the settings that we do not declare, so it never gets one.
        opts = self._options(parent, identity.REALM, name, realm.name if exists else None, keycloak.RealmArgs)
        opts.ignore_changes = _properties(keycloak.RealmArgs, but=("realm",))
        made = keycloak.Realm(
            name,
            realm=realm.name,
            enabled=True,
            login_with_email_allowed=True,  # Keycloak's own default
            attributes=attributes_of(wanted),
            opts=opts,
        )
        scope_id = f"{realm.name}/{scope['id']}" if scope else None
        opts = self._options(parent, identity.CLIENT_SCOPE, name, scope_id, keycloak.openid.ClientScopeArgs)
        opts.ignore_changes = _properties(keycloak.openid.ClientScopeArgs, but=("name", "realm_id"))
        claims = keycloak.openid.ClientScope(
            name, realm_id=made.realm, name=SCOPE, description=SCOPE_DESCRIPTION, opts=opts
        )
        on_scope = {"realm_id": made.realm, "client_scope_id": claims.id}
        mappers = [
            self._mapper(mapper, claim, realm.claims.get(claim), on_scope, f"{realm.name}/client-scope", scope, parent)
            for claim, (_, mapper) in identity.mapper_names(name, realm.claims).items()
        ]
        opts = pulumi.ResourceOptions(parent=parent, provider=self._secrets.provider, depends_on=mappers)
        inputs = {**wanted, "login": self._login, "scope": claims.id}
        self._ready[realm.name] = pulumi.CustomResource(REALM_SETTINGS, name, inputs, opts)
        return self._ready[realm.name]

    def client(self, client: Client, parent: pulumi.Resource) -> pulumi.Output[str]:
        """The client's secret, which resolves once it gets tokens with their claims."""
        self._connect(parent)
        name, wanted = client_name(client), identity.representation(self._zone, wanted_client(client))
        live, ready = self._found.clients.get((client.realm, client.client_id)), self._ready.get(client.realm)
        credentials = self._credentials(client)
        declared: dict[str, Any] = {
            "realm_id": client.realm,
            "client_id": client.client_id,
            "name": wanted["name"],
            "description": wanted["description"],
            "enabled": credentials.get("enabled", True),
            "access_type": "CONFIDENTIAL",
            "client_authenticator_type": wanted["clientAuthenticatorType"],
            "service_accounts_enabled": True,
            "full_scope_allowed": False,
            "implicit_flow_enabled": False,
            "direct_access_grants_enabled": False,
            "standard_flow_enabled": wanted["standardFlowEnabled"],
            "valid_redirect_uris": wanted["redirectUris"],  # an omitted list would keep what the server has
            "web_origins": wanted["webOrigins"],
            "client_secret": credentials["secret"],
            "extra_config": credentials.get("attributes"),
        }
        arguments = keycloak.openid.ClientArgs
        opts = self._options(parent, identity.CLIENT, name, f"{client.realm}/{live['id']}" if live else None, arguments)
        opts.depends_on = [ready or self._gate]
        opts.retain_on_delete = identity.is_rover(client)
        if live and opts.import_:  # Ignored, a missing name would be invented. A preview sees it before it is set.
            opts.ignore_changes = _properties(arguments, but=("name",))
            declared["name"] = live.get("name", "") if pulumi.runtime.is_dry_run() else wanted["name"]
        elif (self._state.get(identity.CLIENT, name) or {}).get("ignoreChanges"):  # it was taken over
            opts.ignore_changes = _properties(arguments, but=tuple(declared))
        made = keycloak.openid.Client(name, opts=opts, **declared)
        last: pulumi.CustomResource = made
        if not ready:  # A realm that is not ours has no claims scope, and Horizon needs this claim.
            on_client = {"realm_id": client.realm, "client_id": made.id}
            last = self._mapper(name, "clientId", None, on_client, f"{client.realm}/client", live, parent)
        return pulumi.Output.all(declared["client_secret"], last.urn).apply(lambda both: str(both[0]))

    def _survey(self) -> Survey:
        """Ask Keycloak only about what the state lacks."""
        state, secrets, zone = self._state, self._secrets, self._zone
        realms = [
            realm
            for realm in self._realms
            if not all(
                state.get(*resource) for resource in identity.mapper_names(realm_name(realm), realm.claims).values()
            )
        ]
        clients = [
            client
            for client in self._clients
            if not (state.get(identity.CLIENT, client_name(client)) and secrets.is_kept(client.secret))
        ]
        half_made = {
            (resource["inputs"]["realmId"], resource["inputs"]["clientId"])
            for resource in state.half_made
            if resource["type"] == identity.CLIENT and name_of(resource).startswith(f"{zone.name}/")
            if not state.get(identity.CLIENT, name_of(resource))
        } - {(client.realm, client.client_id) for client in self._clients}
        if not (realms or clients or half_made):
            return Survey()
        password = secrets.supplied(zone.keycloak.password) or secrets.store.value(zone.keycloak.password)
        if not isinstance(password, str):  # an Output comes too late to decide what is imported
            return Survey()
        admin = Admin(identity.login_of(zone, password, self._ca_bundle))
        try:
            admin.token.get()
        except Failure as failure:
            if not pulumi.runtime.is_dry_run() or (isinstance(failure, Refused) and failure.status < 500):
                raise
            pulumi.log.warn(f"{failure}. This preview takes it to be empty")
            return Survey()
        return survey(admin, zone, realms, clients, half_made)

    def _connect(self, parent: pulumi.Resource) -> None:
        if self._provider:
            return
        zone, secrets, server = self._zone, self._secrets, self._zone.keycloak
        supplied = secrets.supplied(server.password)
        password = secrets.value(server.password) if supplied is None else pulumi.Output.secret(supplied)
        self._login = identity.login_of(zone, password, self._ca_bundle)
        take_over = [
            [client.realm, identity.representation(zone, wanted_client(client)) | self._credentials(client)]
            for client in self._clients
            if (client.realm, client.client_id) in self._found.clients
        ]
        inputs = {
            "login": self._login,
            "realms": {realm_name(realm): wanted_realm(zone, realm) for realm in self._realms},
            "clients": {client_name(client): wanted_client(client) for client in self._clients},
            "rotations": sorted(label for client in self._clients for label in secrets.labels(client.secret)),
            "takeOver": take_over or None,
            "remove": [list(stray) for stray in self._found.strays] or None,
        }
        opts = pulumi.ResourceOptions(parent=parent, provider=secrets.provider)
        self._gate = pulumi.CustomResource(KEYCLOAK, zone.name, inputs, opts)
        secrets.kept(server.password, after=[self._gate])
        url = urlsplit(server.base_url)
        self._provider = keycloak.Provider(
            zone.name,
            url=f"{url.scheme}://{url.netloc}",
            base_path=url.path,
            realm="master",
            client_id=server.client_id,
            username=server.user_name,
            password=password,
            root_ca_certificate=self._ca_bundle,
            tls_insecure_skip_verify=False,
            client_timeout=60,
            initial_login=False,  # so that a preview needs no server
            opts=pulumi.ResourceOptions(parent=parent, depends_on=[self._gate]),
        )

    def _credentials(self, client: Client) -> dict[str, Any]:
        kept = self._secrets.kept(client.secret)
        if not identity.policy_of(client, self._realms):
            return {"secret": kept.value}
        record = pulumi.Output.all(value=kept.value, previous=kept.previous, made=kept.made, terms=kept.terms)
        fields = record.apply(lambda values: client_fields(values, client.zone))
        enabled = pulumi.Output.unsecret(fields["enabled"])
        return {"secret": kept.value, "enabled": enabled, "attributes": fields["attributes"]}

    def _mapper(
        self,
        name: str,
        claim: str,
        value: str | None,
        holder: Values,
        import_path: str,
        live: Values | None,
        parent: pulumi.Resource,
    ) -> pulumi.CustomResource:
        """A fixed claim, or without a value the client's ID. `live` is the scope or client as the survey found it."""
        found = {mapper["name"]: mapper["id"] for mapper in (live or {}).get("protocolMappers") or ()}
        uuid = found.get(mapper_name(claim))
        import_id = f"{import_path}/{live['id']}/{uuid}" if live and uuid else None
        common = {**holder, "name": mapper_name(claim), "claim_name": claim, "add_to_userinfo": False}
        openid = keycloak.openid
        if value is not None:
            opts = self._options(parent, identity.FIXED_CLAIM, name, import_id, openid.HardcodedClaimProtocolMapperArgs)
            return openid.HardcodedClaimProtocolMapper(name, claim_value=value, opts=opts, **common)
        opts = self._options(parent, identity.NOTE_CLAIM, name, import_id, openid.UserSessionNoteProtocolMapperArgs)
        opts.retain_on_delete = "client_scope_id" in holder
        return openid.UserSessionNoteProtocolMapper(name, session_note=claim, opts=opts, **common)

    def _options(
        self, parent: pulumi.Resource, token: str, name: str, import_id: str | None, arguments: type
    ) -> pulumi.ResourceOptions:
        opts = pulumi.ResourceOptions(parent=parent, provider=self._provider, retain_on_delete=True)
        if import_id and not self._state.get(token, name):
            # Older CLIs refuse an import that differs. Our own plugin makes the changes in this same run.
            opts.import_, opts.ignore_changes = import_id, _properties(arguments)
        return opts


def _properties(arguments: type, but: Sequence[str] = ()) -> list[str]:
    return [name for name in inspect.signature(arguments).parameters if name not in but]
