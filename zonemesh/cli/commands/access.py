"""`zonemesh access`."""

import csv
import re
import sys
from typing import Annotated

import typer

from zonemesh.cli.commands import AsJson, Folder, aligned, print_json
from zonemesh.errors import Failure
lazy from zonemesh import estate as estates
lazy from zonemesh.review.access import AccessRow, accesses, concerning
lazy from zonemesh.review.status import Choice


def access(
    folder: Folder,
    api: Annotated[str | None, typer.Option(metavar="BASE_PATH", help="Only who may call this API.")] = None,
    event: Annotated[str | None, typer.Option(metavar="TYPE", help="Only who may receive this event type.")] = None,
    team: Annotated[str | None, typer.Option(help="Only what this team's applications may use.")] = None,
    application: Annotated[str | None, typer.Option(help="Only this application's, by name or client ID.")] = None,
    as_json: AsJson = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV, for a spreadsheet.")] = False,
) -> None:
    """List who may call or receive what, through which zones, and on whose approval.

    Example: zonemesh access stacks/dev --api /depot/stock/v3
    """
    if as_json and as_csv:
        raise Failure("give --json or --csv, not both")
    estate = estates.read(folder)
    Choice(team=team, application=application).check(estate.topology)
    rows = accesses(estate)
    if api is not None or event is not None:
        rows = concerning(estate, rows, api, event)
    rows = [row for row in rows if team in (None, row.team) and application in (None, row.application, row.client)]
    if as_json:
        print_json([row._asdict() for row in rows])
    elif as_csv:
        csv.writer(sys.stdout).writerows([AccessRow._fields, *([_cell(value) for value in row] for row in rows)])
    else:
        cells = [
            (
                *(row.resource, row.client, row.state, ",".join(row.scopes) or "-"),
                (" > ".join(row.zones) or "-") + "".join(f" or {zone}" for zone in row.failover),
                row.reason,
            )
            for row in rows
        ]
        print("\n".join(aligned([("RESOURCE", "CLIENT", "STATE", "SCOPES", "ZONES", "REASON"), *cells])))


def _cell(value: str | tuple[str, ...] | None) -> str:
    """A spreadsheet would run text that starts with one of these signs, also after a `;` where that parts cells."""
    text = " ".join(value) if isinstance(value, tuple) else value or ""
    return re.sub(r"""(^|[;\t])(?=[\s"]*[-=+@])""", r"\1'", text)
