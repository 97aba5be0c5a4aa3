"""Who owns which backend, path, event type and audience. Each is a key, which covers the keys that it begins."""

import ipaddress
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from zonemesh import manifests as m
from zonemesh.hosts import ip_of

Key = tuple[str, ...]

_DOCUMENTATION = tuple(
    map(ipaddress.ip_network, ("192.0.2.0/24", "198.51.100.0/24", "203.0.113.0/24", "2001:db8::/32"))
)
_PRIVATE_NAME = re.compile(
    r"[^.]*|(.*\.)?([0-9]+|0x[0-9a-f]*)"  # resolvers read 127.1 and 0x7f.0.0.1 as addresses too
    r"|.*\.(svc(\..*)?|pod|local|localhost|localdomain|internal|intranet|private|corp|lan|home|arpa)"
)
_PUBLIC_NAME = re.compile(r".*\.((?!db|qa)[a-z]{2}|com|org|net|edu|gov|info|biz|cloud|tech|example|invalid)")
"""Without the endings that are common names of namespaces, such as `dev`, `test` and `app`."""
_SHORT_NAME = re.compile(r"([^.]*-[0-9]+\.)?[^.]+\.[^.]+")
"""A cluster also resolves `service.namespace`, and `pod-0.service.namespace`."""


@cache
def _in_full(host: str) -> str:
    if _SHORT_NAME.fullmatch(host) and not _PUBLIC_NAME.fullmatch(host) and not _PRIVATE_NAME.fullmatch(host):
        host += ".svc"
    return f"{host}.cluster.local" if host.endswith(".svc") else host


@cache
def is_private(host: str) -> bool:
    """Whether a gateway that calls this host may reach itself, its cluster or its network. No name is looked up."""
    if not (address := ip_of(host)):
        return bool(_PRIVATE_NAME.fullmatch(_in_full(host)))
    is_public = address.is_global and not address.is_multicast and not address.is_reserved
    return not is_public and not any(address in network for network in _DOCUMENTATION)


def path_key(path: str) -> Key:
    """Equal for all spellings that some server takes as one path."""
    while (decoded := unquote(path)) != path:
        path = decoded
    plain = re.sub(";[^/]*", "", path.replace("\\", "/")).casefold()
    return "path", *filter(None, posixpath.normpath(f"/{plain}").split("/"))


def host_key(host: str) -> Key:
    """Of a host with all its ports, or of `*.suffix`."""
    if address := ip_of(host):
        return "backend", "localhost" if address.is_loopback or address.is_unspecified else str(address), "/"
    wildcard, name = host.startswith("*."), _in_full(host.removeprefix("*.").removesuffix("."))
    return "backend", *reversed(name.split(".")), *(() if wildcard else "/")


@cache
def backend_key(url: str) -> Key:
    """The usual ports of http and https count as one, since one server tends to answer on both."""
    if "/" not in url:
        return host_key(url)
    parts = urlsplit(url)
    port = "" if parts.port in (None, 80, 443) else str(parts.port)
    return *host_key(parts.hostname or ""), port, *path_key(parts.path)[1:]


def event_key(event_type: str) -> Key:
    return "event", *re.split("[.-]", event_type)


def audience_key(audience: str) -> Key:
    return "audience", audience.casefold()


class Claim(NamedTuple):
    key: Key
    team: str | None
    """None for the platform."""
    one: m.Manifest
    path: str
    text: str
    """As it was written."""
    owns: bool = True
    """False for an audience, which only mentions a path or a backend."""


def _prefixes(key: Key) -> Iterator[Key]:
    """Longest first."""
    return (key[:end] for end in range(len(key), 0, -1))


class Territory:
    def __init__(self, settings: m.SettingsSpec) -> None:
        self._claims: dict[Key, dict[str | None, list[Claim]]] = defaultdict(dict)
        self._apis: set[Key] = set()
        """The upstreams of all APIs."""
        self._given: dict[Key, list[str]] = defaultdict(list)
        for team in settings.teams:
            for key_of, texts in (
                (backend_key, team.backends),
                (path_key, team.paths),
                (event_key, team.event_types),
                (audience_key, team.audiences),
            ):
                for text in texts:
                    self._given[key_of(text)].append(team.name)
        self._above = {prefix: teams for key, teams in self._given.items() for prefix in _prefixes(key)}

    def given_to(self, key: Key) -> list[str]:
        """The teams to which Settings give a key. The narrowest entry counts."""
        prefixes = _prefixes(key) if self._given else ()
        return next((self._given[prefix] for prefix in prefixes if prefix in self._given), [])

    def kept_for(self, key: Key, team: str | None) -> str | None:
        """Another team to which Settings give this key, or a part of it."""
        if key in self._above:
            below = (teams for given, teams in self._given.items() if given[: len(key)] == key)
            if others := next((teams for teams in below if team not in teams), None):
                return others[0]
        teams = self.given_to(key)
        return teams[0] if teams and team not in teams else None

    def add(self, claim: Claim) -> None:
        if claim.path.startswith("spec.upstreams"):
            self._apis.add(claim.key)
        if claim.team not in self.given_to(claim.key):
            self._claims[claim.key].setdefault(claim.team, []).append(claim)

    def covering(self, key: Key, team: str | None) -> Iterator[Claim]:
        """What others claim at or above a key."""
        for prefix in _prefixes(key):
            for other, claims in self._claims.get(prefix, {}).items():
                if other != team:
                    yield from claims

    def may_call_back(self, team: str, recorded: str, declared: str | None) -> bool:
        """The provider writes a recorded callback, so it may lead into no other team's backend and into no API."""
        if recorded == declared:
            return True
        key, chosen = backend_key(recorded), backend_key(declared) if declared else ()
        below = (teams for claimed, teams in self._claims.items() if claimed[: len(key)] == key)
        claimed = any(self.covering(key, team)) or any(teams.keys() - {team} for teams in below)
        if self.kept_for(key, team) or (claimed and team not in self.given_to(key)):
            return False
        return all(chosen[: len(api)] == api for api in self._apis if key[: len(api)] == api)

    def overlaps(self) -> Iterator[tuple[Claim, Claim]]:
        """Two teams' claims, the wider one first."""
        for key, teams in self._claims.items():
            for team, claims in teams.items():
                yield from ((outer, inner) for outer in self.covering(key, team) for inner in claims)
