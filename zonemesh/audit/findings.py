"""What `drift` and `adopt` have to say about one thing on a server."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True, order=True)
class Finding:
    server: str
    """Such as "Keycloak of zone aws"."""
    kind: str
    """In the singular: "route", "realm"."""
    name: str
    change: str
    """Drift is `changed`, `removed` or `added`; `pending` is in the manifests and not deployed yet. Adoption takes a
    thing over (`adopt`), removes it once ours has taken its place (`replace`), or leaves it alone (`keep`)."""
    details: tuple[str, ...] = ()
    """A line for each field, without secrets."""
