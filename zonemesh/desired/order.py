"""An order: all that one component wants one server to hold, as JSON.

It is a reconciled resource's input, so the state has it and the plugins read it. They must start quickly, which is why
this module imports none of the earlier stages.
"""

import json
import zlib
from base64 import b64decode, b64encode
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NotRequired, Self, TypedDict

from zonemesh.desired.names import Owner
from zonemesh.stock_kong import UPSTREAM_SUFFIX, basic_entry

MARK_TAG, OWNER_TAG = "zonemesh:", "zonemesh-owner:"
"""How our two tags in Kong begin. One names the environment and the zone, the other the component and the gateway."""
BODY = "__order"
"""The input that holds an order. Pulumi's diff leaves out what starts with two underscores."""


class Access(TypedDict, closed=True):
    """The way into one server."""

    kind: Literal["Kong", "Keycloak", "Horizon"]
    environment: str
    zone: str
    """Empty for a Gateway outside any zone."""
    url: str
    login: Literal["password", "client", "basic", "apikey", "kong-admin-token"]
    """A user's or a client's token, HTTP basic authentication, or the name of a header."""
    secret: str
    """The path of the login's secret."""
    user: NotRequired[str]
    clientId: NotRequired[str]
    tokenUrl: NotRequired[str]
    caBundle: NotRequired[str]
    gateway: NotRequired[str]
    settleTime: NotRequired[float]
    plugins: NotRequired[list[str]]
    """Those that a Kong must have."""
    verifies: NotRequired[bool]
    """A Kong must have authorities by which it verifies other zones."""


class Terms(TypedDict, closed=True):
    """In epoch seconds, when a client secret expires and when its predecessor stops working."""

    expires: int
    graceEnds: int


class Record(TypedDict, closed=True):
    """A secret as a stack keeps it."""

    value: str
    previous: str
    made: int
    labels: list[str]
    """The rotations that were carried out."""
    terms: dict[str, Terms]
    """By zone, where that has a rotation policy."""


type Records = Mapping[str, Record]
"""By the secret's path."""


@dataclass(frozen=True)
class Order:
    type: str
    server: Access
    owner: Owner
    items: Mapping[str, Any]
    """By what people call them, such as `route orders-v1`. Each succeeds or fails on its own."""
    sources: Mapping[str, str] = field(default_factory=dict)
    """By item, the manifest that asks for it."""
    singles: Mapping[str, Any] = field(default_factory=dict)
    """The component's further items, which are resources of their own."""
    elsewhere: Sequence[str] = ()
    """The items that other resources keep on this server."""
    beside: Sequence[Owner] | None = None
    """Given to one order for each server, which then also removes what belongs to no owner listed here."""
    waiting: Mapping[str, str] = field(default_factory=dict)
    """By item, why it may not be made yet."""
    needs: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """By subscription, the routes that carry it, each as `<gateway>/<item>`."""

    @classmethod
    def of(cls, type: str, inputs: Mapping[str, Any]) -> Self:
        """From a resource's inputs."""
        return cls(type, inputs["server"], **json.loads(zlib.decompress(b64decode(inputs[BODY]))))

    @property
    def body(self) -> str:
        """Compressed, since a file or bucket backend writes the whole state twice for each resource that changes."""
        names = "owner", "items", "sources", "singles", "elsewhere", "beside", "waiting", "needs"
        text = json.dumps({name: getattr(self, name) for name in names}, separators=(",", ":"))
        return b64encode(zlib.compress(text.encode())).decode()

    def items_at(self, server: Access) -> Mapping[str, Any]:
        """None once the address has changed, since another server may answer there."""
        return self.items if self.server["url"] == server["url"] else {}

    def with_singles(self) -> Self:
        return replace(self, items={**self.singles, **self.items})

    @cached_property
    def secrets(self) -> list[str]:
        """The paths of all that it needs."""
        return sorted({self.server["secret"], *secrets_in(self.items)})


def is_item(key: str) -> bool:
    """Among a reconciled resource's inputs."""
    return " " in key


def title_of(server: Access) -> str:
    """Such as "Keycloak of zone aws"."""
    parts = server["kind"], server.get("gateway"), server["zone"] and f"of zone {server['zone']}"
    return " ".join(filter(None, parts))


def mark_of(server: Access) -> str:
    """What our entities in Kong and Horizon bear."""
    return f"{server['environment']}:{server['zone']}"


def owner_at(owner: str, server: Access) -> str:
    """What follows OWNER_TAG."""
    return f"{owner}@{server['gateway']}"


def route_of(upstream: str) -> str:
    """An upstream has its route's name, in Punycode where that is no hostname."""
    upstream = upstream.removesuffix(UPSTREAM_SUFFIX)
    return upstream[3:].encode().decode("punycode", "replace") if upstream.startswith("xn_") else upstream


def nothing_stored(path: str) -> str:
    return (
        f"{path} is empty and none is stored: `zonemesh secrets set DIR {path}` stores the one that its server has, "
        "and `zonemesh secrets generate` makes one to install the server with"
    )


# A placeholder is a list that starts with null. No manifest can put such a list into an item, so none can forge one.


def secret_at(path: str) -> list[str | None]:
    return [None, path]


def encoded(header: str, value: Any) -> list[Any]:
    """Stands for the transformer entry `<header>:<base64 of JSON>`."""
    return [None, header, value]


def secrets_in(value: Any) -> Iterator[str]:
    match value:
        case [None, str(path)]:
            yield path
        case list() | dict():
            for member in value.values() if isinstance(value, dict) else value:
                if member and type(member) is not str:
                    yield from secrets_in(member)


def filled(value: Any, records: Records) -> Any:
    """As the server gets it."""
    match value:
        case dict():
            return {key: filled(member, records) if member else member for key, member in value.items()}
        case [None, str(path)]:
            return records[path]["value"]
        case [None, "Authorization", login]:
            return basic_entry(filled(login, records))
        case [None, str(header), content]:
            text = json.dumps(filled(content, records), separators=(",", ":"), ensure_ascii=False)
            return f"{header}:{b64encode(text.encode()).decode()}"
        case list():
            return [filled(member, records) for member in value]
    return value
