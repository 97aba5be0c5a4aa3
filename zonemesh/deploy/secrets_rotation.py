"""Storing and replacing secrets. Each step can be interrupted, and running the command again finishes the job."""

import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime

from zonemesh.deploy.secrets import Store, Stores, incoming_password
from zonemesh.desired.items import keycloak_access
from zonemesh.desired.secrets import LABEL, NEXT, REVOCATION, config_key
from zonemesh.desired.stacks import stack_of
from zonemesh.errors import Failure
from zonemesh.manifests import Secret
from zonemesh.servers.http import Refused
from zonemesh.servers.keycloak import Admin
from zonemesh.servers.secrets import REVOKE, generate, record_of
from zonemesh.topology import ResolvedZone


def zone_administered_by(stores: Stores, secret: Secret) -> ResolvedZone | None:
    return next((zone for zone in stores.estate.topology.zones.values() if zone.keycloak.password == secret), None)


def current(stores: Stores, secret: Secret) -> str:
    zone, sources = zone_administered_by(stores, secret), stores.holding(secret)[0].sources
    return (zone and incoming_password(sources, secret, keycloak_access(stores.estate, zone))) or stores.value(secret)


def store(stores: Stores, secret: Secret, value: str) -> None:
    key = _key(stores, secret)
    for one in stores.holding(secret):
        one.set(key, value)
        if secret.form == "rotate":
            one.set(key + LABEL, secret.written, secret=False)


def first_value(stores: Stores, secret: Secret) -> str:
    """Generate and store a secret that has no value yet."""
    key = _key(stores, secret)
    if any(one.config(key) or one.records.get(secret.path) for one in stores.holding(secret)):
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


def revoke(stores: Stores, secret: Secret) -> bool:
    """With the next `up`, only the newest value works. False if that is the deployed one, which we cannot replace."""
    first, replaced = stores.holding(secret)[0], True
    if config_key(secret):
        rotate_client_secret(stores, secret)
    elif (record := first.records.get(secret.path)) and record["value"] == first.sources.supplied(secret):
        if all(terms["graceEnds"] <= time.time() for terms in record["terms"].values()):
            raise Failure(f"{secret.path} comes from {secret}, and has not changed: replace it there first")
        replaced = False
    for one in stores.holding(secret):
        one.set(secret.path + REVOCATION, f"{REVOKE} {datetime.now(UTC).isoformat()}", secret=False)
    return replaced


def undeployed(stores: Stores) -> Iterator[Secret]:
    """The secrets that the next `up` changes."""
    for secret in stores.users:
        with suppress(Failure):  # Without a value it stays as it is.
            if any(_is_due(one, secret) for one in stores.holding(secret)):
                yield secret


def grace_ends(stores: Stores, secret: Secret) -> dict[str, int | None]:
    """By zone, until when Keycloak accepts the former value. None where it is not seen to have the newest one."""
    found: dict[str, int | None] = {}
    for client in (client for client in stores.estate.topology.clients if client.secret == secret):
        zone, found[client.zone] = stores.estate.topology.zones[client.zone], None
        with suppress(Failure):
            own = stores.of(stack_of(stores.estate, client.zone))
            admin = Admin(keycloak_access(stores.estate, zone), current(stores, zone.keycloak.password))
            live = record_of(admin.clients(client.realm).get(client.client_id, {}), client.zone)
            if live["value"] == own.value(secret) and not _is_due(own, secret):
                found[client.zone] = live["terms"][client.zone]["graceEnds"] if live["previous"] else 0
    return found


def _is_due(store: Store, secret: Secret) -> bool:
    if not (record := store.records.get(secret.path)):
        return False
    return store.value(secret) != record["value"] or not {*store.sources.labels(secret)} <= {*record["labels"]}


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
    access, record = keycloak_access(stores.estate, zone), own.records.get(secret.path)
    if not incoming_password(own.sources, secret, access):
        admin = Admin(access, own.config(key) or (record["value"] if record else own.value(secret)))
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


def _key(stores: Stores, secret: Secret) -> str:
    if stores.workspace.surroundings.instead(secret):
        raise Failure(f"the value of {secret.path} is made up here, where no reference is looked up")
    if key := config_key(secret):
        return key
    if secret.form == "clear":
        raise Failure(f"{secret.path} is clear text in the manifests: run `zonemesh secrets onboard DIR` first")
    if secret.reference:
        raise Failure(f"{secret.path} comes from {secret}: change it there, or empty the field to let zonemesh keep it")
    raise Failure(f"`up` generates {secret.path}; to choose it yourself, write $<config:KEY> in its field first")


def _own_key(stores: Stores, secret: Secret) -> str:
    key, stacks = _key(stores, secret), set(stores.users[secret])
    for other, users in stores.users.items():
        if other != secret and config_key(other) == key and stacks.intersection(users):
            raise Failure(f"{secret.path} shares the config key {key} with {other.path}: give each its own first")
    return key
