"""`zonemesh render`."""

from typing import Annotated

import typer

from zonemesh.cli.commands import AsJson, Folder, print_json
from zonemesh.cli.workspace import workspace_of
from zonemesh.errors import Failure
lazy from zonemesh import estate as estates
lazy from zonemesh.deploy.secrets import Stores
lazy from zonemesh.review import deck as decks
lazy from zonemesh.review import render as objects


def render(
    folder: Folder,
    deck: Annotated[
        str | None, typer.Option(metavar="GATEWAY", help="Print this gateway's Kong entities as a decK file instead.")
    ] = None,
    show_secrets: Annotated[bool, typer.Option("--show-secrets", help="With --deck, fill in the secrets.")] = False,
    _json: AsJson = True,
) -> None:
    """Print every declared and derived object with its status, as JSON.

    Example: zonemesh render stacks/dev --deck dataplane1-standard
    """
    if show_secrets and deck is None:
        raise Failure("--show-secrets has an effect only with --deck; add --deck GATEWAY, or use zonemesh secrets")
    estate = estates.read(folder)
    if deck is None:
        print_json(list(objects.render(estate.manifests, estate.topology)))
    else:
        print_json(decks.deck(estate, deck, Stores(workspace_of(folder), estate).value if show_secrets else None))
