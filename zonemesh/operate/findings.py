"""What `drift` and `adopt` have to say about one thing on a server."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

Change = Literal["changed", "removed", "added", "pending", "adopt", "replace", "keep"]
"""Drift is `changed`, `removed` or `added` by hand; `pending` is in the manifests and not deployed yet. Adoption takes
a thing over (`adopt`), removes it once ours has taken its place (`replace`), or leaves it alone (`keep`)."""


@dataclass(frozen=True, slots=True, order=True)
class Finding:
    server: str
    """Such as "Keycloak of zone aws"."""
    kind: str
    """In the singular: "route", "realm"."""
    name: str
    change: Change
    details: tuple[str, ...] = ()
    """A line for each field, without secrets."""

    @property
    def by_hand(self) -> bool:
        return self.change in ("changed", "removed", "added")


Mendable = tuple[Finding, Callable[[], object] | None]
"""A finding, and what undoes it where we may."""


def described(change: tuple[str, Any, Any]) -> str:
    """A field's path, and its values before and after."""
    path, before, after = change
    if isinstance(before, list) and isinstance(after, list):
        steps = [("+", after, before), ("-", before, after)]
        told = [f"{sign}{json.dumps(item)}" for sign, these, those in steps for item in these if item not in those]
        return f"{path}: {' '.join(told) or 'an entry is repeated'}"
    return f"{path}: {json.dumps(before)[:200]} -> {json.dumps(after)[:200]}"
