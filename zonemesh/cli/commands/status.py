"""`zonemesh status`."""

import sys
from typing import Annotated, Any

import typer

from zonemesh.cli.commands import AsJson, Folder, aligned, print_json
from zonemesh.cli.workspace import workspace_of
lazy from zonemesh import estate as estates
lazy from zonemesh.audit.deployed import deployed
lazy from zonemesh.review.status import Choice, rows


def status(
    folder: Folder,
    zone: Annotated[str | None, typer.Option(help="Only this zone's objects.")] = None,
    team: Annotated[str | None, typer.Option(help="Only this team's objects.")] = None,
    application: Annotated[str | None, typer.Option(help="Only this application's, by name or client ID.")] = None,
    blocked: Annotated[bool, typer.Option("--blocked", help="Only what is not ready.")] = False,
    offline: Annotated[bool, typer.Option("--offline", help="Do not ask the stacks what is deployed.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show whether each object is ready, what would unblock it, and the URLs that its team needs.

    Example: zonemesh status stacks/dev --team shop
    """
    workspace = None if offline else workspace_of(folder)
    estate, found = workspace.estate() if workspace else estates.read(folder), None
    choice = Choice(zone, team, application, blocked)
    choice.check(estate.topology)
    if workspace and (found := deployed(workspace, estate)) is None:
        print("The stacks cannot be read from here, so this follows from the manifests alone.", file=sys.stderr)
    objects = list(rows(estate, choice, found))
    if as_json:
        print_json({"objects": objects})
    else:
        print("\n".join(_lines(objects, folder=str(folder), deployed=found is not None)))


def _lines(objects: list[dict[str, Any]], folder: str, deployed: bool) -> list[str]:
    cells = [
        (
            *(one[column] or "-" for column in ("kind", "name", "zone", "team")),
            "True" if one["ready"] else f"False ({one['reason']})",
            (one["deployed"] or "-") * deployed,
        )
        for one in objects
    ]
    head, *body = aligned([("KIND", "NAME", "ZONE", "TEAM", "READY", "DEPLOYED" * deployed), *cells])
    lines = [head]
    for line, one in zip(body, objects, strict=True):
        notes = {"why": one["message"], "remedy": one["remedy"].replace(" DIR ", f" {folder} ")}
        notes |= {"notice": one["deprecated"], "title": one.get("title"), "version": one.get("version")}
        notes |= {"client": one["kind"] == "Application" and one["clientId"], **one["urls"]}
        lines += [line, *(f"    {name:<8} {text}" for name, text in notes.items() if text)]
    blocked = sum(not one["ready"] for one in objects)
    return [*lines, "", f"{len(objects) - blocked:,} ready, {blocked:,} blocked"]
