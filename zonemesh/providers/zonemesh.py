"""The `zonemesh` plugin: secrets that live in the state, and what the official Keycloak plugin cannot do safely."""

import secrets
import string
import time
from collections.abc import Iterable
from typing import Any

from zonemesh.errors import Failure
from zonemesh.providers.keycloak import OPT_IN, Admin, Fault, client_faults, realm_faults
from zonemesh.providers.resource import UNKNOWN, Props, Resource, Values

SECRET = "zonemesh:index:Secret"
KEYCLOAK = "zonemesh:index:Keycloak"
REALM_SETTINGS = "zonemesh:index:RealmSettings"
LAST_DATE = 2**31 - 1
"""The latest expiry that every Keycloak can store, in January 2038."""

_EXPIRES, _MADE = "client.secret.expiration.time", "client.secret.creation.time"
PREVIOUS = "client.secret.rotated"
_GRACE_ENDS = f"{PREVIOUS}.expiration.time"


def generate() -> str:
    classes = (string.ascii_uppercase, string.ascii_lowercase, string.digits)
    while True:
        text = "".join(secrets.choice("".join(classes)) for _ in range(32))
        if all(set(text) & set(letters) for letters in classes):
            return f"trd_{text}"


def record_of(client: Values, zone: str) -> dict[str, Any]:
    """What a Secret would hold if it had made the secret of this client."""
    attributes = client.get("attributes") or {}
    dates = {"expires": _EXPIRES, "graceEnds": _GRACE_ENDS, "made": _MADE}
    terms = {key: int(text) if (text := attributes.get(name, "")).isdecimal() else 0 for key, name in dates.items()}
    made = terms.pop("made")
    return {"value": client["secret"], "previous": attributes.get(PREVIOUS, ""), "made": made, "terms": {zone: terms}}


def client_fields(record: Values, zone: str) -> dict[str, Any]:
    """The client's fields that give a secret of our choice its expiry, and its predecessor a grace period."""
    fields = {"secret": record["value"], "enabled": True, "attributes": {}}
    if not (terms := record["terms"].get(zone)):
        return fields
    if terms["expires"] <= time.time():
        # Any update would revive it: under the policy Keycloak rotates and gives it grace, and else drops its expiry.
        return fields | {"enabled": False, "attributes": {OPT_IN: "false"}}
    made = str(int(record["made"]))
    attributes = {OPT_IN: "true", _MADE: made, _EXPIRES: str(int(terms["expires"]))}
    if terms["graceEnds"] and record["previous"]:
        grace_ends = str(int(terms["graceEnds"]))
        attributes |= {PREVIOUS: record["previous"], f"{PREVIOUS}.creation.time": made, _GRACE_ENDS: grace_ends}
    return fields | {"attributes": attributes}


class Secret(Resource):
    """One value, kept in the encrypted state.

    Inputs: `given`, a value that the user chose; `labels`, each of which rotates once; `policies`, by zone the
    `lifetime` (0 for as long as can be) and `grace` in seconds; `found`, the record to start from.
    Outputs: `value`, `previous`, `made`, the `labels` that were obeyed, and `terms`, by zone `expires` and `graceEnds`.
    """

    secret = ("given", "found", "value", "previous")

    def diff(self, olds: Props, inputs: Props, news: Props) -> Iterable[str]:
        return set(super().diff(olds, inputs, news)) - {"found"}

    def preview(self, olds: Props | None, news: Props) -> Values:
        record = self._next(olds, news, UNKNOWN)
        return {**record, "made": UNKNOWN, "terms": UNKNOWN} if record["value"] == UNKNOWN else record

    def create(self, news: Props) -> tuple[str, Values]:
        return "secret", self._next(None, news, generate())

    def update(self, id: str, olds: Props, news: Props) -> Values:
        return self._next(olds, news, generate())

    @staticmethod
    def _next(olds: Values | None, news: Values, fresh: str) -> dict[str, Any]:
        now, labels = int(time.time()), set(news.get("labels") or ())
        old = olds or news.get("found") or {"value": "", "previous": "", "terms": {}}
        seen = set(old.get("labels", labels))
        value = news.get("given") or (old["value"] if labels <= seen else "") or fresh
        kept = value == old["value"]
        terms = {}
        for zone, policy in (news.get("policies") or {}).items():
            before = old["terms"].get(zone) or {}
            expires = min(now + policy["lifetime"], LAST_DATE) if policy["lifetime"] else LAST_DATE
            if kept:  # The clock starts when the policy arrives, so that no secret dies of it at once.
                expires = (policy["lifetime"] and before.get("expires")) or expires
                terms[zone] = {"expires": expires, "graceEnds": before.get("graceEnds", 0)}
            else:
                alive = old["value"] and (before.get("expires") or LAST_DATE) > now
                terms[zone] = {"expires": expires, "graceEnds": now + policy["grace"] if alive else 0}
        return {
            "value": value,
            "previous": old["previous"] if kept else old["value"],
            "made": (kept and old.get("made")) or now,
            "labels": sorted((seen - {"rotate"}) | labels),  # the bare word works again once it was taken away
            "terms": terms,
        }


class Keycloak(Resource):
    """Comes before every write to one Keycloak, so that a failed login is one clear error and stores no password.

    Inputs: `login`; `realms`, `clients` and `rotations`, so that it runs whenever they change and `drift` knows what
    was wanted; `takeOver` and `remove`, for one run.
    An import may not differ from the program, so clients that are taken over are brought in line here first.
    """

    secret = ("takeOver",)

    def diff(self, olds: Props, inputs: Props, news: Props) -> Iterable[str]:
        once = {"takeOver", "remove"}
        return set(super().diff(olds, inputs, news)) - once | {key for key in once if news.get(key)}

    def preview(self, olds: Props | None, news: Props) -> Values:
        return {}

    def create(self, news: Props) -> tuple[str, Values]:
        return news["login"]["zone"], self.update("", Props(), news)

    def read(self, id: str, olds: Props, inputs: Props) -> tuple[Values, Values] | None:
        Admin(inputs["login"]).token.get()
        return olds, inputs

    def update(self, id: str, olds: Props, news: Props) -> Values:
        admin = Admin(news["login"])
        admin.token.get()
        for realm, client in news.get("takeOver") or ():
            for fault in client_faults(admin, realm, client, admin.client(realm, client["clientId"])):
                fault.mend()
        for realm, uuid in news.get("remove") or ():
            admin.send("DELETE", realm, "clients", uuid)
        return {}


class RealmSettings(Resource):
    """A realm's `frontendUrl`, rotation policy and claims on every client. Its other settings stay as they are.

    Deleting this changes nothing, as the realm is retained.
    """

    def diff(self, olds: Props, inputs: Props, news: Props) -> Iterable[str]:
        return {*super().diff(olds, inputs, news), *(["drift"] if olds.get("drift") else [])}

    def preview(self, olds: Props | None, news: Props) -> Values:
        return {"drift": []}

    def create(self, news: Props) -> tuple[str, Values]:
        return news["realm"], self.update("", Props(), news)

    def read(self, id: str, olds: Props, inputs: Props) -> tuple[Values, Values] | None:
        faults = self._faults(inputs)
        return None if faults is None else ({"drift": [f"{f.kind}: {f.what}" for f in faults]}, inputs)

    def update(self, id: str, olds: Props, news: Props) -> Values:
        if (faults := self._faults(news)) is None:
            raise Failure(f"realm {news['realm']} is gone from {Admin(news['login']).server}: run `up --refresh`")
        for fault in faults:
            try:
                fault.mend()
            except Failure as failure:
                feature = "secret-rotation" in fault.what and news.get("rotation")
                hint = "; secretRotation needs Keycloak's feature client-secret-rotation" if feature else ""
                raise Failure(f"realm {news['realm']} is not ready ({fault.what}): {failure}{hint}") from None
        return {"drift": []}

    @staticmethod
    def _faults(inputs: Props) -> list[Fault] | None:
        admin = Admin(inputs["login"])  # a new login, as a token knows only the realms that existed before it
        live = admin.realm(inputs["realm"])
        return list(realm_faults(admin, inputs, live, admin.clients(inputs["realm"]))) if live else None


if __name__ == "__main__":
    from zonemesh.providers.base import serve

    serve(lambda _: {SECRET: Secret(), KEYCLOAK: Keycloak(), REALM_SETTINGS: RealmSettings()}, previews=True)
