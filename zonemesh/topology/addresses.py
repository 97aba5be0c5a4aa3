"""Paths, URLs and the names made from them."""

import posixpath
import re
from collections.abc import Iterable
from functools import lru_cache
from urllib.parse import quote, urlsplit

from zonemesh import manifests as m
from zonemesh.hosts import in_url
from zonemesh.manifests.scalars import RESERVED

JUMPER = ("http", "localhost", 8080, "/proxy")
"""Its protocol, host, port and path, as the Kong beside it calls it."""
ISSUER_SERVICE = "http://localhost:8081"
ADMIN_PATH = "/admin-api"
HEALTH_PATH = "/zone-health"

_TO_HYPHENS = str.maketrans(" _/\\", "----")
_UNCALLABLE = re.compile(r"""[^?#]*?([][])|.*?([^!-~]|["<>\\^`{|}])|[^#]*#[^#]*(#)""")


@lru_cache(maxsize=1024)
def join(base: str, path: str) -> str:
    """One clean path: no repeated slashes, no `.` or `..`, no trailing slash."""
    return posixpath.normpath("/" + f"{base}/{path}".lstrip("/"))


@lru_cache(maxsize=1024)
def join_url(url: str, path: str) -> str:
    """As `join`, below a URL. Here a trailing slash of the path survives."""
    parts = urlsplit(url)
    joined = join(parts.path, path).rstrip("/") + ("/" if path.endswith("/") else "")
    return f"{parts.scheme}://{parts.netloc}{quote(joined, RESERVED)}"


def published(preset: m.ZonePreset) -> str:
    """A preset's first URL that is not hidden, spelt as it was written."""
    url = next(url for url in preset.urls if not url.hidden)
    return f"{url.scheme}://{in_url(url.hostname)}{f':{url.port}' if url.port else ''}{quote(url.base_path, RESERVED)}"


def hosts_of(presets: Iterable[m.ZonePreset]) -> tuple[str, ...]:
    return tuple(sorted({url.hostname for preset in presets for url in preset.urls}))


def paths_of(presets: Iterable[m.ZonePreset], *paths: str) -> tuple[str, ...]:
    """Each path below each base path."""
    bases = {url.base_path for preset in presets for url in preset.urls}
    return tuple(joined for path in paths for joined in sorted({join(base, path) for base in bases}))


def is_below(path: str, prefix: str) -> bool:
    return f"{path}/".startswith(prefix.rstrip("/") + "/")


@lru_cache(maxsize=256)
def target(url: str, weight: int | None = None, zone: str | None = None) -> m.Target:
    parts = urlsplit(url)
    secure = parts.scheme == "https"
    return m.Target.model_construct(
        scheme="https" if secure else "http",
        hostname=parts.hostname or "",
        port=parts.port or (443 if secure else 80),
        path=parts.path,
        weight=weight,
        zone_name=zone,
    )


@lru_cache(maxsize=256)
def backend(url: str) -> m.RouteBackend:
    return m.RouteBackend.model_construct(upstreams=(target(url),))


def route_name(text: str) -> str:
    """The operators' name for a route, so that theirs can be adopted."""
    name = text.translate(_TO_HYPHENS).lower().strip("-")
    if len(name) <= 253:
        return name
    digest = 0x811C9DC5  # 32-bit FNV-1a
    for byte in f"(string){name}".encode():
        digest = (digest ^ byte) * 0x01000193 % 2**32
    return name[:16] + str(digest).translate(str.maketrans("0123456789", "456789bcdf")) + name[-16:]


@lru_cache(maxsize=1024)
def host_of(url: str) -> str:
    return (urlsplit(url).hostname or "").removesuffix(".")


@lru_cache(maxsize=1024)
def uncallable(url: str) -> str:
    """A character for which Jumper cannot call this URL or path, or would call another. Empty if there is none."""
    found = _UNCALLABLE.match(re.sub(r"^\w+://[^/?#]*", "", url))
    return "".join(found.groups("")) if found else ""


def server_of(url: str) -> tuple[str, int, str]:
    """Equal for two spellings of one address."""
    address = target(url)
    return address.hostname.removesuffix("."), address.port, address.path.rstrip("/")
