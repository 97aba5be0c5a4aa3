"""A realm's two signing keys, for a Kong that holds copies of them.

Kong finds a key by one claim of the token. So the claim names the algorithm too, and a client changes both at once.
"""

import time
from collections.abc import Iterator
from functools import partial

lazy from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
lazy from jwt import PyJWK, PyJWTError

from zonemesh.errors import Failure
from zonemesh.servers import realms
from zonemesh.servers.http import Server
from zonemesh.servers.keycloak import Admin, Body, differing
from zonemesh.stock_kong import ALGORITHMS, CALLER_CLAIM

ALGORITHM = "access.token.signed.response.alg"
SIGNS_WITH, RETIRING = "zonemesh.signsWith", "zonemesh.retiring"
"""Attributes of a realm: the algorithm of our clients, and during a rotation the one that they are leaving."""


def algorithm_of(realm: Body | None) -> str:
    found = ((realm or {}).get("attributes") or {}).get(SIGNS_WITH)
    return found if found in ALGORITHMS else ALGORITHMS[0]


def mappers_with(live: Body, place: tuple[str, ...], value: str) -> list[Body] | None:
    """A client's mappers with ours as the only one for the claim, or None if they are so already."""
    ours = next(realms.mappers(place, {CALLER_CLAIM: value}))
    ours["config"]["id.token.claim"] = "false"  # or an ID token would pass as well
    found = live.get("protocolMappers") or []
    rivals = [one for one in found if one["name"] == ours["name"] or one["config"].get("claim.name") == CALLER_CLAIM]
    if len(rivals) == 1 and not differing(ours["config"], rivals[0]["config"], ours["config"]):
        return None
    return [*(one for one in found if one not in rivals), ours]


def faults(admin: Admin, wanted: Body) -> Iterator[realms.Fault]:
    active = admin.get(wanted["realm"], "keys")["active"] if wanted.get("twoKeys") else ALGORITHMS
    for algorithm in ALGORITHMS:
        if algorithm not in active:
            yield realms.Fault("removed", f"{algorithm} key", partial(renew, admin, wanted["realm"], algorithm))


def renew(admin: Admin, realm: str, algorithm: str) -> None:
    """The new key comes first, or Keycloak would make one of its own in between."""
    old = {key["providerId"] for key in admin.get(realm, "keys")["keys"] if key["algorithm"] == algorithm}
    provider = {"providerId": "rsa-generated", "providerType": "org.keycloak.keys.KeyProvider"}
    config = {"algorithm": [algorithm], "priority": ["100"]}
    admin.send("POST", realm, "components", body={"name": f"zonemesh-{int(time.time())}", **provider, "config": config})
    for id in old:
        admin.send("DELETE", realm, "components", id)


class KeySets:
    """What realms publish. Each is asked once."""

    def __init__(self, ca_bundle: str | None) -> None:
        self._ca_bundle, self._read = ca_bundle, dict[str, dict[str, str] | Failure]()

    def pem(self, url: str, algorithm: str) -> str:
        if url not in self._read:
            try:
                self._read[url] = self._fetch(Server("the caller's realm", url, ca_bundle=self._ca_bundle))
            except Failure as failure:
                self._read[url] = failure
        if isinstance(keys := self._read[url], Failure):
            raise keys
        if algorithm not in keys:
            raise Failure(f"{url} has no {algorithm} key: deploy that zone")
        return keys[algorithm]

    def _fetch(self, server: Server) -> dict[str, str]:
        """Keycloak lists first the key that it signs with."""
        try:
            return {
                one["alg"]: PyJWK(one).key.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo).decode()
                for one in reversed(server.get()["keys"])
                if one.get("alg") in ALGORITHMS
            }
        except AttributeError, LookupError, TypeError, ValueError, PyJWTError:
            raise Failure(f"{server} does not answer with a set of keys") from None
