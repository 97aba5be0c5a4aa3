"""How the caller of a program can have it act on other servers than the manifests name."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass

from zonemesh.manifests import Manifests, Secret


@dataclass(frozen=True)
class Surroundings:
    """By default, the manifests as they are written."""

    adapt: Callable[[Manifests], Manifests] = lambda manifests: manifests
    instead: Callable[[Secret], str | None] = lambda secret: None
    """A value from this takes the place of a reference's own, which is then not looked up."""
    origin: Callable[[str, str], str] = lambda gateway, host: f"https://{host}"
    """Where a gateway serves a hostname that no preset has."""


SURROUNDINGS = ContextVar("surroundings", default=Surroundings())  # noqa: B039
"""Set by whatever starts a Pulumi program, before it runs. The commands pass theirs explicitly."""
