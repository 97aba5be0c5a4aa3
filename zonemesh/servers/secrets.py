"""A secret's life: how it is made and rotated, and how Keycloak is told of its expiry and its predecessor."""

import hashlib
import secrets
import string
import time
from collections.abc import Callable, Collection, Mapping
from typing import Any

from zonemesh.desired.order import Record, Terms
from zonemesh.errors import Failure
from zonemesh.servers.keycloak import Admin, Body

LAST_DATE = 2**31 - 1
"""The latest expiry that every Keycloak can store, in January 2038."""
OPT_IN = "controlplane.secret-rotation"
PREVIOUS = "client.secret.rotated"
REVOKE = "revoke"
"""How the label of a rotation without a grace period begins."""

_EXPIRES, _MADE = "client.secret.expiration.time", "client.secret.creation.time"
_GRACE_BEGAN, _GRACE_ENDS = f"{PREVIOUS}.creation.time", f"{PREVIOUS}.expiration.time"


def generate() -> str:
    classes = (string.ascii_uppercase, string.ascii_lowercase, string.digits)
    while True:
        text = "".join(secrets.choice("".join(classes)) for _ in range(32))
        if all(set(text) & set(letters) for letters in classes):
            return f"trd_{text}"


def renewed(
    old: Record | None,
    given: str | None,
    labels: Collection[str],
    policies: Mapping[str, Mapping[str, int]],
    fresh: str,
) -> Record:
    """Each new label rotates once. A policy holds a zone's `lifetime` (0 for as long as can be) and `grace`."""
    now = int(time.time())
    old = old or Record(value="", previous="", made=0, labels=[], terms={})
    new_labels = set(labels) - set(old["labels"])
    usable = None if given and _ended(given) in old["labels"] else given
    value = usable or ("" if new_labels else old["value"]) or fresh
    kept, revoked = value == old["value"], any(label.startswith(REVOKE) for label in new_labels)
    ended = {_ended(one) for one in (old["value"], old["previous"]) if revoked and one and one != value}
    terms = {}
    for zone, policy in policies.items():
        # A secret that comes to another zone brings its dates along.
        before = old["terms"].get(zone) or next(iter(old["terms"].values()), Terms(expires=0, graceEnds=0))
        expires = min(now + policy["lifetime"], LAST_DATE) if policy["lifetime"] else LAST_DATE
        if kept:  # The clock starts when the policy arrives, so that no secret dies of it at once.
            expires, grace_ends = (policy["lifetime"] and before["expires"]) or expires, before["graceEnds"]
        else:
            grace_ends = now + policy["grace"] if old["value"] and (before["expires"] or LAST_DATE) > now else 0
        terms[zone] = Terms(expires=expires, graceEnds=0 if revoked else grace_ends)
    return Record(
        value=value,
        previous="" if revoked else old["previous"] if kept else old["value"],
        made=(kept and old["made"]) or now,
        labels=sorted({*old["labels"]} - {"rotate"} | {*labels} | ended),  # The bare word works again once it is back.
        terms=terms,
    )


def _ended(value: str) -> str:
    """The label that keeps a revoked value from coming back out of a source that someone forgot to change."""
    return f"ended {hashlib.sha256(value.encode()).hexdigest()}"


def on_server(entry: Mapping[str, Any], admin_of: Callable[[str], Admin], *, adopting: bool) -> Record | None:
    """The secret of a client that exists already: a retained one, an adopted one, or one of a lost state."""
    found = None
    for zone, realm, client_id in entry["clients"]:
        if not (live := (admin := admin_of(zone)).clients(realm).get(client_id)):
            continue
        if not (adopting or admin.owns(realm, live)):
            raise Failure(f"client {client_id} would keep its secret if it were adopted")
        if live.get("secret") and live.get("clientAuthenticatorType") == "client-secret":  # Any other's is dead.
            record = record_of(live, zone, entry["labels"])
            found = found or record
            if found["value"] == record["value"]:
                found["terms"] |= record["terms"]
    return found


def record_of(client: Body, zone: str, labels: Collection[str] = ()) -> Record:
    """What the stack would hold if it had made this client's secret, after these rotations."""
    attributes = client.get("attributes") or {}
    terms = Terms(expires=_date(attributes, _EXPIRES), graceEnds=_date(attributes, _GRACE_ENDS))
    previous, made = attributes.get(PREVIOUS, ""), _date(attributes, _MADE)
    value = client.get("secret", "")
    return Record(value=value, previous=previous, made=made, labels=sorted(labels), terms={zone: terms})


def client_fields(record: Record, zone: str, live: Mapping[str, str]) -> dict[str, Any]:
    """The client's fields that give a secret of our choice its expiry, and its predecessor a grace period.

    `live` are the attributes that it has now. An empty value removes one.
    """
    now, terms = time.time(), record["terms"].get(zone)
    attributes = dict.fromkeys((PREVIOUS, _GRACE_BEGAN, _GRACE_ENDS), "") if _date(live, _GRACE_ENDS) > now else {}
    if not terms:
        attributes |= {OPT_IN: "", _EXPIRES: ""} if _date(live, _EXPIRES) or live.get(OPT_IN) else {}
    elif terms["expires"] <= now:
        # Any update would revive it: under the policy Keycloak rotates and gives it grace, and else drops its expiry.
        return {"secret": record["value"], "enabled": False, "attributes": {OPT_IN: "false"}}
    else:
        attributes |= {OPT_IN: "true", _MADE: str(record["made"]), _EXPIRES: str(terms["expires"])}
        if terms["graceEnds"] > now and record["previous"]:
            attributes |= {PREVIOUS: record["previous"], _GRACE_BEGAN: str(record["made"])}
            attributes |= {_GRACE_ENDS: str(terms["graceEnds"])}
    return {"secret": record["value"], "enabled": True, "attributes": attributes}


def _date(attributes: Mapping[str, str], name: str) -> int:
    return int(text) if (text := attributes.get(name, "")).isdecimal() else 0
