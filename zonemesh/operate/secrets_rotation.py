"""Storing and replacing secrets. Each step can be interrupted, and running the command again finishes the job."""

from datetime import UTC, datetime

from zonemesh.errors import Failure
from zonemesh.manifests import Secret
from zonemesh.operate.keycloak import admin_of, incoming_password
from zonemesh.operate.secrets import LABEL, NEXT, Stores, config_key
from zonemesh.operate.workspace import in_sandbox
from zonemesh.providers.http import Refused
from zonemesh.providers.zonemesh import generate
from zonemesh.topology import ResolvedZone


def zone_administered_by(stores: Stores, secret: Secret) -> ResolvedZone | None:
    return next((zone for zone in stores.estate.topology.zones.values() if zone.keycloak.password == secret), None)


def current(stores: Stores, secret: Secret) -> str:
    zone = zone_administered_by(stores, secret)
    return (zone and incoming_password(zone, stores.holding(secret)[0])) or stores.value(secret)


def store(stores: Stores, secret: Secret, value: str) -> None:
    key = _key(secret)
    for one in stores.holding(secret):
        one.set(key, value)
        if secret.form == "rotate":
            one.set(key + LABEL, secret.written, secret=False)


def first_value(stores: Stores, secret: Secret) -> str:
    """Generate and store a secret that has no value yet."""
    key = _key(secret)
    if any(one.config(key) or one.record(secret) for one in stores.holding(secret)):
        raise Failure(f"{secret.path} has a value already: `zonemesh secrets show` prints it, and `rotate` replaces it")
    store(stores, secret, value := generate())
    return value


def rotate_client_secret(stores: Stores, secret: Secret) -> None:
    """Takes effect with the next `up`."""
    if secret.form in ("empty", "rotate"):
        for one in stores.holding(secret):
            one.set(secret.path + LABEL, datetime.now(UTC).isoformat(), secret=False)
    else:
        _own_key(stores, secret)
        store(stores, secret, generate())


def prepare(stores: Stores, secret: Secret) -> str:
    """The next password of a server. It is stored before the server hears of it, and not used until `install`."""
    key, first = _own_key(stores, secret) + NEXT, stores.holding(secret)[0]
    if not (value := first.config(key)):
        first.set(key, value := generate())
    return value


def install(stores: Stores, secret: Secret) -> None:
    """Use the prepared password from now on."""
    key, first = _own_key(stores, secret) + NEXT, stores.holding(secret)[0]
    if not (value := first.config(key)):
        raise Failure(f"{secret.path} has no new value yet: run this without --installed first")
    store(stores, secret, value)
    first.set(key, None)


def rotate_admin_password(stores: Stores, zone: ResolvedZone) -> None:
    """Until the end the config holds both passwords, and every command uses the one that the server accepts."""
    secret, user = zone.keycloak.password, zone.keycloak.user_name
    key, own = _own_key(stores, secret), stores.holding(secret)[0]
    if not incoming_password(zone, own):
        admin = admin_of(zone, own, own.config(key) or (own.record(secret) or {}).get("value"))
        if not (accounts := admin.get("master", "users", username=user, exact="true")):
            raise Failure(f"{admin.server} does not show the account {user!r} to itself: it needs the role admin")
        credential = {"type": "password", "value": prepare(stores, secret), "temporary": False}
        try:
            admin.send("PUT", "master", "users", accounts[0]["id"], "reset-password", body=credential)
        except Refused as refusal:
            if refusal.status in (400, 403):  # after any other answer the server may have taken it
                own.set(key + NEXT, None)
            raise
    install(stores, secret)


def _key(secret: Secret) -> str:
    if in_sandbox() and secret.reference:
        raise Failure(f"the sandbox makes up the value of {secret.path}, as it looks up no reference")
    if key := config_key(secret):
        return key
    if secret.form == "clear":
        raise Failure(f"{secret.path} is clear text in the manifests: run `zonemesh secrets onboard DIR` first")
    if secret.reference:
        raise Failure(f"{secret.path} comes from {secret}: change it there, or empty the field to let zonemesh keep it")
    raise Failure(f"`up` generates {secret.path}; to choose it yourself, write $<config:KEY> in its field first")


def _own_key(stores: Stores, secret: Secret) -> str:
    key, stacks = _key(secret), set(stores.users[secret])
    for other, users in stores.users.items():
        if other != secret and config_key(other) == key and stacks.intersection(users):
            raise Failure(f"{secret.path} shares the config key {key} with {other.path}: give each its own first")
    return key
