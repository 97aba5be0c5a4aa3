"""`zonemesh rotate-key`."""

import sys
from typing import Annotated

import typer

from zonemesh.cli.commands import Folder, Yes
from zonemesh.cli.commands.secrets import confirm
from zonemesh.cli.workspace import workspace_of
from zonemesh.errors import Failure
lazy from zonemesh.deploy import signing
lazy from zonemesh.deploy.secrets import Stores
lazy from zonemesh.desired.stacks import own_zones


def rotate_key(folder: Folder, zone: Annotated[str, typer.Argument(metavar="ZONE")], yes: Yes = False) -> None:
    """On stock Kong, replace the key that signs a zone's tokens. No call fails, and it takes a token's lifetime.

    Example: zonemesh rotate-key stacks/prod north
    """
    workspace = workspace_of(folder)
    stores = Stores(workspace, estate := workspace.estate())
    if zone not in own_zones(estate):
        raise Failure(f"{folder} has no zone {zone!r}; its zones are {', '.join(own_zones(estate))}")
    if estate.runtime.signs:
        raise Failure("these gateways fetch the realms' keys by themselves: add the new key in Keycloak")
    confirm(stores, f"Rotate the key of zone {zone}", yes, up=True)
    try:
        for step in signing.rotate(stores, zone):
            print(step, file=sys.stderr)
    except Failure as failure:
        raise Failure(f"{failure}\nOnce that is mended, this command finishes the rotation.") from None
    print(f"Rotated the key of zone {zone}.", file=sys.stderr)
    if any(one.origin.remote for one in estate.topology.zones.values()):
        print("Other repositories' Kongs take the old key until their next deployment.", file=sys.stderr)
