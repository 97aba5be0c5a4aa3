"""`move`, `forget` and `contracts`: commands on the stacks' state that call no server."""

import json
from typing import Annotated

import typer

from zonemesh.cli.commands import Folder, Yes
from zonemesh.cli.commands.deploy import SecretsProvider
from zonemesh.cli.workspace import workspace_of
lazy from zonemesh.deploy import surgery
lazy from zonemesh.deploy.environment import Stacks
lazy from zonemesh.deploy.peers import live_contracts
lazy from zonemesh.manifests import snapshot_of


def move(folder: Folder, yes: Yes = False, secrets_provider: SecretsProvider = None) -> None:
    """Move the deployed state to the layout that Settings name. No resource is re-created.

    Example: zonemesh move stacks/dev
    """
    stacks = Stacks(workspace_of(folder))
    moves = surgery.moves(stacks)
    for zone, (source, target) in moves.items():
        print(f"zone {zone}: {source} -> {target}")
    if moves and not yes:
        typer.confirm("Move? No other run may be under way.", abort=True, err=True)
    surgery.move(stacks, secrets_provider)
    print(f"Moved. Next: zonemesh up {folder}" if moves else "The state already fits the layout.")


def forget(folder: Folder, zone: Annotated[str, typer.Argument(metavar="ZONE")], yes: Yes = False) -> None:
    """Drop a zone from the state without calling its servers, for when they are gone for good.

    Example: zonemesh forget stacks/prod flooded
    """
    stacks = Stacks(workspace_of(folder))
    if not yes:
        typer.confirm(f"Forget zone {zone}? Whatever its servers still hold stays there.", abort=True, err=True)
    surgery.forget(stacks, zone)
    print(f"Forgot zone {zone}. Next: zonemesh up {folder}")


def contracts(folder: Folder) -> None:
    """Refresh DIR/contracts, the committed snapshot of the ZoneReferences that offline commands read.

    Example: zonemesh contracts stacks/prod
    """
    for zone, contract in live_contracts(workspace_of(folder)).items():
        if contract is None:
            print(f"{zone}: its stack exports no contract yet")
            continue
        path = folder / snapshot_of(zone)
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(contract, indent=1, sort_keys=True) + "\n", encoding="utf-8")
        print(f"{zone}: {path}")
