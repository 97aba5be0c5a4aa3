"""The alternative: a Pulumi program that registers a list of resources in a loop, on plugins that do nothing."""

import json
import os
import re
from collections import defaultdict
from importlib import import_module
from pathlib import Path
from typing import Any


def program() -> None:
    """The resources are those of an exported state, with their SDK's classes and their dependencies."""
    import pulumi

    made: dict[str, pulumi.Resource] = {}
    for resource in json.loads(Path("resources.json").read_bytes()):
        token, name, inputs = resource["type"], resource["urn"].split("::", 3)[3], resource["inputs"]
        opts = pulumi.ResourceOptions(depends_on=[made[urn] for urn in resource["dependencies"] if urn in made])
        package, module, kind = token.split(":")
        if package in ("kong", "keycloak"):
            sdk = import_module(f"pulumi_{package}" + ".openid" * module.startswith("openid"))
            arguments = {re.sub("(?<=[a-z])(?=[A-Z])", "_", key).lower(): value for key, value in inputs.items()}
            made[resource["urn"]] = getattr(sdk, kind)(name, opts=opts, **arguments)
        else:
            made[resource["urn"]] = pulumi.CustomResource(token, name, inputs, opts)


def plugin() -> None:
    from zonemesh.providers.base import serve
    from zonemesh.providers.resource import Props, Resource

    class Nothing(Resource):
        def create(self, news: Props) -> tuple[str, Any]:
            return os.urandom(16).hex(), news

    class Everything(defaultdict[str, Resource]):
        def __contains__(self, _: object) -> bool:
            return True

    serve(lambda _: Everything(Nothing, any=Nothing()), version="99.0.0")


if __name__ == "__main__":
    plugin()
