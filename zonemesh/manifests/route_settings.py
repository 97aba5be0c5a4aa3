"""What the platform adds to routes in Settings."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from zonemesh.manifests.base import Model
from zonemesh.manifests.scalars import Duration, JsonObject, ObjectName, Text


def _in_range(duration: Duration) -> Duration:
    if not 1 <= duration.seconds * 1000 < 2**31 - 1:
        raise ValueError("must be between 1ms and 596h")
    return duration


Timeout = Annotated[Duration, AfterValidator(_in_range)]
FurtherPlugin = Literal[
    "bot-detection",
    "correlation-id",
    "cors",
    "file-log",
    "http-log",
    "request-size-limiting",
    "response-transformer",
    "tcp-log",
    "udp-log",
]
"""None of them names a caller, changes where a call goes, or answers with a backend's data."""


class Timeouts(Model):
    """How long Kong waits for a route's next hop."""

    connect: Timeout | None = None
    """For a connection. Left out, 60s."""
    read: Timeout | None = None
    """Between two reads. Left out, 60s."""
    write: Timeout | None = None
    """Between two writes. Left out, 60s."""


class RouteSettings(Model):
    """Timeouts and further plugins. A later entry replaces an earlier one's timeout or plugin of the same name."""

    gateway: ObjectName | None = None
    """A Gateway, or a zone's gateway as `<zone>-<name>`. Left out, every gateway."""
    api: Text | None = None
    """A base path or a Route's name. Left out, every route but the zone's health and identity routes."""
    timeouts: Timeouts = Timeouts.model_construct()
    """Left out, Kong's defaults."""
    plugins: dict[FurtherPlugin, JsonObject] = Field(default_factory=dict)
    """By the name of a plugin that Kong bundles, its `config`."""
