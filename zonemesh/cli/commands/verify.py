"""`zonemesh verify`."""

import sys
from collections import Counter
from dataclasses import asdict
from typing import Annotated

import typer

from zonemesh.cli.commands import AsJson, Folder, print_json, print_styled
from zonemesh.cli.workspace import workspace_of
from zonemesh.errors import Failure
lazy from zonemesh.audit import verify as probes
lazy from zonemesh.desired.stacks import own_zones


def verify(
    folder: Folder,
    zones: Annotated[list[str] | None, typer.Option("--zone", metavar="ZONE", help="Probe only this zone.")] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Only health and issuers; needs no access to stacks.")] = False,
    as_json: AsJson = False,
) -> None:
    """Probe the deployed environment, read-only: health, issuers, tokens, and that protected routes refuse.

    Example: zonemesh verify stacks/prod --zone aws
    """
    workspace = workspace_of(folder)
    estate = workspace.estate()
    if unknown := set(zones or ()) - set(own_zones(estate)):
        raise Failure(f"{folder} has no zone {min(unknown)!r}; its zones are {', '.join(own_zones(estate))}")
    results = probes.verify(workspace, estate, sorted(set(zones or ())), thorough=not quick)
    failed = sum(result.verdict == "failed" for result in results)
    if as_json:
        print_json({"ok": not failed, "probes": [asdict(result) for result in results]})
    else:
        made = Counter((result.zone, result.check) for result in results)
        passed = Counter((result.zone, result.check) for result in results if result.verdict == "passed")
        places, checks = (list(dict.fromkeys(key[part] for key in made)) for part in (0, 1))
        width = max(map(len, ["zone", *places]))
        print(f"{'zone':{width}}", *(f"{check:>10}" for check in checks), sep="  ")
        for place in places:
            cells = ((passed[place, check], made[place, check]) for check in checks)
            painted = (typer.style(f"{f'{a}/{b}':>10}", fg="green" if a == b else "red") for a, b in cells)
            print_styled("  ".join([f"{place:{width}}", *painted]))
        for result in probes.grouped(results):
            print(f"\n{result.verdict}: {result.zone}: {result.check} of {result.subject}")
            print(f"  cause:  {result.cause}\n  remedy: {result.remedy}")
        print(f"\n{len(results)} probes, {failed} failed", file=sys.stderr)
    if failed:
        raise typer.Exit(1)
