"""A stand-in for the official Keycloak plugin, over a real Keycloak.

It imports, compares and deletes as that plugin does. It refuses to create or update, as no component asks for it.
"""

from collections.abc import Collection, Iterable, Mapping
from typing import Any, ClassVar

from zonemesh.errors import Failure
from zonemesh.providers.resource import UNKNOWN, Props, Resource, Values
from zonemesh.sandbox import keycloak_fields as table
from zonemesh.servers.http import Reply, Server, Token, segment
lazy from zonemesh.providers.base import serve

_BOOKKEEPING = ("__defaults", "__meta")
_NO_WRITES = "the stand-in Keycloak plugin only imports; to create or update, start a sandbox with --plugins download"


class _Login:
    """The provider's connection."""

    def __init__(self, config: Values) -> None:
        base, ca_bundle = config["url"] + config.get("basePath", ""), config.get("rootCaCertificate")
        login = {"grant_type": "password", "client_id": config["clientId"]}
        login |= {"username": config["username"], "password": config["password"]}
        token_url = f"{base}/realms/{config.get('realm', 'master')}/protocol/openid-connect/token"
        self._token = Token("Keycloak", token_url, login, ca_bundle)
        timeout = float(config.get("clientTimeout", 5))
        self._server = Server(
            "Keycloak", f"{base}/admin/realms", ca_bundle=ca_bundle, token=self._token, timeout=timeout
        )
        if config.get("initialLogin") not in (False, "false"):
            self._token.get()

    def call(self, method: str, path: str, accept: Collection[int] = ()) -> Reply:
        used = self._token.get()
        reply = self._server.request(method, path, accept=(403, *accept))
        if reply.status != 403:
            return reply
        self._token.get(unlike=used)  # it is older than the realm
        return self._server.request(method, path, accept=accept)


class _Managed(Resource):
    """Terraform's rules, which the official plugin follows, over a table of fields."""

    fields: Mapping[str, table.Property]
    local: ClassVar[Values] = {"realmId": ""}
    """Inputs that are no field of the body, and their values when left out."""
    required: Collection[str] = ("realmId", "name")
    """The official plugin would invent a name."""
    replaces: Collection[str] = ("realmId",)
    delete_first = True

    def __init__(self, admin: _Login) -> None:
        self.admin = admin

    def collection(self, values: Values) -> str:
        raise NotImplementedError

    def locate(self, id: str) -> tuple[str, Values]:
        """The ID and the local inputs that an import ID stands for."""
        realm, _, id = id.partition("/")
        if not id or "/" in id:
            raise Failure("Invalid import. Supported import format: <realm>/<id>")
        return id, {"realmId": realm}

    def outputs(self, body: Values, plan: Values) -> dict[str, Any]:
        local = {name: plan.get(name, empty) for name, empty in self.local.items()}
        return local | {name: field.get(body) for name, field in self.fields.items()}

    def plan(self, olds: Values, news: Values) -> dict[str, Any]:
        """The outputs that the inputs ask for, less those that only the server can tell."""
        plan = {name: news.get(name, empty) for name, empty in self.local.items()}
        for name, field in self.fields.items():
            if name in news:
                known = news[name] != UNKNOWN and not (field.read is sorted and UNKNOWN in news[name])
                plan[name] = sorted(set(news[name])) if field.read is sorted and known else news[name]
            elif name in olds and (field.kept or field.computed):
                plan[name] = olds[name]
            elif not field.computed:
                plan[name] = field.empty
        return plan

    def check(self, inputs: Props, news: Props) -> Values:
        given = {name: value for name, value in news.items() if value is not None and name not in _BOOKKEEPING}
        if unknown := given.keys() - self.fields.keys() - self.local.keys():
            raise Failure(f"the stand-in Keycloak plugin does not implement {', '.join(sorted(unknown))}")
        if missing := set(self.required) - given.keys():
            raise Failure(f"Missing required argument: {', '.join(sorted(missing))}")
        return {name: field.default for name, field in self.fields.items() if field.default is not None} | given

    def diff(self, olds: Props, inputs: Props, news: Props) -> Iterable[str]:
        return {name for name, value in self.plan(olds, news).items() if value != olds.get(name)}

    def preview(self, olds: Props | None, news: Props) -> Values:
        return {**dict.fromkeys(self.fields, UNKNOWN), **(olds or {}), **self.plan(olds or {}, news)}

    def fetch(self, id: str, plan: Values) -> Values | None:
        reply = self.admin.call("GET", f"{self.collection(plan)}/{segment(id)}", accept=(404,))
        return None if reply.status == 404 else self.outputs(reply.json, plan) | {"id": id}

    def create(self, news: Props) -> tuple[str, Values]:
        raise Failure(_NO_WRITES)

    def read(self, id: str, olds: Props, inputs: Props) -> tuple[Values, Values] | None:
        found = self.fetch(id, olds) if olds else self.fetch(*self.locate(id))
        if found is None:
            return None
        # The inputs that would ask for just this, which are those that `ignore_changes` goes on with.
        unset = self.plan(found, {}) if olds else {**self.local, **{name: f.empty for name, f in self.fields.items()}}
        wanted = {name for name, value in unset.items() if found[name] != value} | inputs.keys()
        defaulted = {name for name, field in self.fields.items() if field.default is not None}
        return found, {name: found[name] for name in wanted | defaulted}

    def update(self, id: str, olds: Props, news: Props) -> Values:
        raise Failure(_NO_WRITES)

    def delete(self, id: str, olds: Props) -> None:
        self.admin.call("DELETE", f"{self.collection(olds)}/{segment(id)}")


class _Realm(_Managed):
    fields = table.REALM
    local: ClassVar[Values] = {"attributes": {}, "terraformDeletionProtection": False}
    required = ("realm",)
    replaces = ("realm", "internalId")

    def collection(self, values: Values) -> str:
        return ""

    def locate(self, id: str) -> tuple[str, Values]:
        return id, {}

    def outputs(self, body: Values, plan: Values) -> dict[str, Any]:
        declared = {key: body["attributes"].get(key, "") for key in plan.get("attributes", ())}
        return super().outputs(body, plan) | {"attributes": declared}

    def delete(self, id: str, olds: Props) -> None:
        if olds["terraformDeletionProtection"]:
            raise Failure(f"Deletion protection is enabled for keycloak_realm resource with realm {id}")
        super().delete(id, olds)


class _ClientScope(_Managed):
    fields = table.SCOPE

    def collection(self, values: Values) -> str:
        return f"/{segment(values['realmId'])}/client-scopes"


class _Client(_Managed):
    fields = table.CLIENT
    local: ClassVar[Values] = {"realmId": "", "accessType": "", "extraConfig": {}}
    required = ("realmId", "clientId", "name", "accessType")
    secret = ("clientSecret",)

    def collection(self, values: Values) -> str:
        return f"/{segment(values['realmId'])}/clients"

    def preview(self, olds: Props | None, news: Props) -> Values:
        return {"serviceAccountUserId": UNKNOWN, **super().preview(olds, news)}

    def outputs(self, body: Values, plan: Values) -> dict[str, Any]:
        access = "PUBLIC" if body["publicClient"] else "BEARER-ONLY" if body["bearerOnly"] else "CONFIDENTIAL"
        extra = {key: value for key in plan.get("extraConfig", ()) if (value := body["attributes"].get(key))}
        user = f"{self.collection(plan)}/{body['id']}/service-account-user"
        user_id = self.admin.call("GET", user).json["id"] if body["serviceAccountsEnabled"] else ""
        return super().outputs(body, plan) | {
            "accessType": access,
            "extraConfig": extra,
            "serviceAccountUserId": user_id,
        }


class _Mapper(_Managed):
    local: ClassVar[Values] = {"realmId": "", "clientId": None, "clientScopeId": None}
    replaces = ("realmId", "clientId", "clientScopeId")

    def __init__(self, admin: _Login, fields: Mapping[str, table.Property]) -> None:
        super().__init__(admin)
        self.fields = fields

    def collection(self, values: Values) -> str:
        client, scope = values.get("clientId"), values.get("clientScopeId")
        if bool(client) == bool(scope):
            raise Failure("validation error: one of ClientId or ClientScopeId must be set")
        owner = f"clients/{client}" if client else f"client-scopes/{scope}"
        return f"/{segment(values['realmId'])}/{owner}/protocol-mappers/models"

    def locate(self, id: str) -> tuple[str, Values]:
        match id.split("/"):
            case [realm, "client" | "client-scope" as kind, owner, mapper]:
                return mapper, {"realmId": realm, "clientId" if kind == "client" else "clientScopeId": owner}
        raise Failure(f"Invalid import: {id} names no protocol mapper")


def resources(config: Values) -> dict[str, Resource]:
    admin = _Login(config)
    return {
        "keycloak:index/realm:Realm": _Realm(admin),
        "keycloak:openid/client:Client": _Client(admin),
        "keycloak:openid/clientScope:ClientScope": _ClientScope(admin),
        "keycloak:openid/hardcodedClaimProtocolMapper:HardcodedClaimProtocolMapper": _Mapper(
            admin, table.HARDCODED_CLAIM
        ),
        "keycloak:openid/userSessionNoteProtocolMapper:UserSessionNoteProtocolMapper": _Mapper(
            admin, table.SESSION_NOTE
        ),
    }


if __name__ == "__main__":
    serve(resources, previews=True, sdk="pulumi_keycloak")
