"""The alternative: a Pulumi program with a resource for each entity, in a loop, on a plugin that does nothing."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

TYPE = "loop:index:Entity"


def entities(folder: Path) -> Iterator[tuple[str, Any]]:
    from zonemesh.desired.plans import Mesh

    mesh = Mesh.load(folder)
    for order in mesh.orders([*mesh.zones, None]):
        for item, body in order.with_singles().items.items():
            parts = [one for kind in body.values() for one in kind] if order.server["kind"] == "Kong" else [body]
            yield from ((f"{order.server['url']} {item} {n}".replace(":", ""), one) for n, one in enumerate(parts))


def program() -> None:
    """It computes nothing, since the entities come from a file."""
    import pulumi

    for name, inputs in json.loads(Path("entities.json").read_bytes()):
        pulumi.CustomResource(TYPE, name, inputs)


def plugin() -> None:
    from zonemesh.providers.base import serve
    from zonemesh.providers.resource import Props, Resource

    class Nothing(Resource):
        def create(self, news: Props) -> tuple[str, Any]:
            return os.urandom(16).hex(), news

    serve(lambda _: {TYPE: Nothing()})


if __name__ == "__main__":
    plugin()
