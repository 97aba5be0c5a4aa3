"""`zonemesh schema`."""

import json
from typing import Annotated

import typer

lazy from zonemesh.manifests.schema import json_schema, reference


def register(app: typer.Typer) -> None:
    app.command()(schema)


def schema(
    markdown: Annotated[bool, typer.Option("--markdown", help="Print the reference page instead.")] = False,
) -> None:
    """Print the JSON Schema of all kinds, for editors.

    Example: zonemesh schema > stacks/schema.json
    """
    print(reference() if markdown else json.dumps(json_schema(), indent=2) + "\n", end="")
