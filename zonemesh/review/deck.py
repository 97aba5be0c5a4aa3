"""One gateway's entities as a decK file."""

from collections.abc import Callable
from difflib import get_close_matches
from typing import Any

from zonemesh.entities import Estate, as_json
from zonemesh.errors import Failure
from zonemesh.manifests import Secret
from zonemesh.manifests.secret import MASK

_NESTED = {"jwts": "jwt_secrets"}


def deck(estate: Estate, gateway: str, reveal: Callable[[Secret], str] | None = None) -> dict[str, Any]:
    """Format 3.0, with children inside their parents. Secrets are masked, also inside base64, without `reveal`."""
    if gateway not in estate.kong:
        nearest = get_close_matches(gateway, estate.kong, n=10, cutoff=0)
        raise Failure(f"there is no gateway {gateway!r}; choose one of: {', '.join(nearest) or 'none'}")
    file: dict[str, Any] = {"_format_version": "3.0", "services": [], "consumers": [], "upstreams": [], "plugins": []}
    placed: dict[tuple[str, str], dict[str, Any]] = {}
    for entity in estate.kong[gateway]:
        body = as_json(entity.body, reveal or (lambda _: MASK))
        body = {field: value for field, value in body.items() if value not in (None, [])}
        parents = [field for field in ("service", "consumer", "upstream") if field in body]
        if len(parents) == 1:
            placed[f"{parents[0]}s", body.pop(parents[0])].setdefault(_NESTED.get(entity.kind, entity.kind), []).append(
                body
            )
        else:  # a plugin with two parents can sit inside neither
            file[entity.kind].append(body)
            placed[entity.kind, entity.key] = body
    return file
