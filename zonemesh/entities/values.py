"""Kong entities, and the secrets inside them."""

import base64
import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args

from zonemesh.manifests import Manifest, Secret
from zonemesh.stock_kong import basic_entry

Kind = Literal["consumers", "acls", "jwts", "upstreams", "targets", "services", "plugins", "routes"]
KINDS: tuple[Kind, ...] = get_args(Kind)
"""In an order in which they can be written."""

GUARD = "zonemesh-guard"
"""The Service of a gateway's guard routes, and the start of their names."""


@dataclass(frozen=True, slots=True)
class Encoded:
    """A transformer entry `<header>:<base64 of JSON>`, kept open so that it can be compared and can hold secrets.

    For `Authorization` it is HTTP basic authentication with the value's `username` and `password`.
    """

    header: str
    value: Any


@dataclass(frozen=True, slots=True)
class Entity:
    """One thing in one Kong."""

    kind: Kind
    key: str
    """Unique in its kind and Kong: the name (a consumer's username), or else the names of the parents and its own,
    joined by `/`: `<consumer>/<group>`, `<consumer>/<key>`, `<upstream>/<target>`, `<service>/<consumer>/<plugin>`
    with the unused part empty."""
    body: Mapping[str, Any]
    """The Admin API's JSON with every field that we manage. `service`, `consumer` and `upstream` hold the parent's key.
    A plugin's `config` may hold `Secret` and `Encoded` values. Bodies share parts: copy before changing one.
    A credential's `rsa_public_key` is the URL of the key set that has the key."""
    origin: Manifest


def secrets_in(value: Any) -> Iterator[Secret]:
    if isinstance(value, Secret):
        yield value
    elif isinstance(value, Encoded):
        yield from secrets_in(value.value)
    elif isinstance(value, list | tuple | Mapping):
        for item in value.values() if isinstance(value, Mapping) else value:
            if item and type(item) is not str:
                yield from secrets_in(item)


def as_json(value: Any, reveal: Callable[[Secret], str]) -> Any:
    """Plain JSON, as Kong gets it."""
    if isinstance(value, Secret):
        return reveal(value)
    if isinstance(value, Encoded) and value.header == "Authorization":
        return basic_entry(as_json(value.value, reveal))
    if isinstance(value, Encoded):
        text = json.dumps(as_json(value.value, reveal), separators=(",", ":"), ensure_ascii=False)
        return f"{value.header}:{base64.b64encode(text.encode()).decode()}"
    if isinstance(value, list | tuple):
        return [as_json(item, reveal) for item in value]
    if type(value) is not str and isinstance(value, Mapping):  # most values are text, and the second test is slow
        return {key: as_json(item, reveal) for key, item in value.items()}
    return value
