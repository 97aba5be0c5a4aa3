"""Which route Kong picks for a call."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

lazy import re2

from zonemesh.manifests.scalars import decoded

Row = Mapping[str, Any]
"""An entity in the Admin API's shape."""

_LITERAL_START = re.compile(r"(?:(?:[\w/~-]|\\\W)(?![?*{]))*")


@dataclass(frozen=True, slots=True)
class Call:
    """An HTTP request. `origin` is `scheme://host[:port]`, and header names are in lower case."""

    method: str
    origin: str
    path: str
    query: str = ""
    headers: tuple[tuple[str, str], ...] = ()
    address: str | None = None
    """The caller's IP address. IP restrictions pass a caller without one."""

    @property
    def url(self) -> str:
        return self.origin + self.path + (f"?{self.query}" if self.query else "")

    @property
    def host(self) -> str:
        """With the port, as in the Host header."""
        return next(iter(self.values("host")), self.origin.partition("://")[2])

    @property
    def hostname(self) -> str:
        return re.sub(r":\d+$", "", self.host).lower()

    def values(self, header: str) -> list[str]:
        return [value for name, value in self.headers if name == header]


class Router:
    """Finds a call's route in a time that does not grow with the number of routes."""

    def __init__(self, routes: Iterable[Row]) -> None:
        self._by_start: dict[str, list[tuple[Row, str]]] = defaultdict(list)
        for route in routes:
            for path in route.get("paths") or [""]:
                self._by_start[_start_of(path)].append((route, path))
        self._lengths = sorted({len(start) for start in self._by_start})

    def match(self, call: Call) -> tuple[Row, str] | None:
        """The route, and the start of the call's normalised path that it matched."""
        path = normalize(call.path)
        starts = [path[:length] for length in self._lengths if length <= len(path)]
        candidates = [candidate for start in starts for candidate in self._by_start.get(start, ())]
        for route, pattern in sorted(candidates, key=lambda candidate: _rank(*candidate), reverse=True):
            if not _fits(route, call):
                continue
            if not pattern.startswith("~"):
                return route, pattern
            if found := re2.match(pattern[1:], path):
                return route, found[0]
        return None


def _start_of(path: str) -> str:
    """Text with which every match of a route's path begins."""
    if not path.startswith("~"):
        return path
    literal = None if "|" in path else _LITERAL_START.match(path, 1)
    return re.sub(r"\\(.)", r"\1", literal[0]) if literal else ""


def _rank(route: Row, path: str) -> tuple[int, ...]:
    """More kinds of condition beat all else, and a regular expression beats any prefix."""
    conditions = sum(bool(route.get(name)) for name in ("methods", "hosts", "headers", "paths"))
    plain_hosts = bool(route.get("hosts")) and not any("*" in host for host in route["hosts"])
    by_path = (1, route.get("regex_priority") or 0) if path.startswith("~") else (0, len(path))
    return conditions, plain_hosts, len(route.get("headers") or ()), *by_path


def _fits(route: Row, call: Call) -> bool:
    if route.get("methods") and call.method not in route["methods"]:
        return False
    if route.get("hosts") and not any(_is_host(call, host) for host in route["hosts"]):
        return False
    return all(
        any(
            re2.search(pattern[2:].lower(), value.lower())
            if pattern.startswith("~*")
            else pattern.lower() == value.lower()
            for pattern in patterns
            for value in call.values(name.lower())
        )
        for name, patterns in (route.get("headers") or {}).items()
    )


def _is_host(call: Call, pattern: str) -> bool:
    host = call.host.lower() if re.search(r":\d+$", pattern) else call.hostname
    return fnmatchcase(host, pattern) if "*" in pattern else host == pattern


def normalize(path: str) -> str:
    """A path as Kong matches it: decoded, and without empty, `.` or `..` segments."""
    kept: list[str] = []
    segments = decoded(path).split("/")
    for segment in segments:
        if segment == "..":
            del kept[-1:]
        elif segment not in ("", "."):
            kept.append(segment)
    return "/" + "/".join(kept + [""] * (segments[-1] in ("", ".", "..")))
