"""`preview`, `up` and `destroy`."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from zonemesh.cli.commands import AsJson, Changes, ExitCode, Folder, Yes, print_json
from zonemesh.cli.commands.plan import AsMarkdown, show
from zonemesh.errors import Failure

if TYPE_CHECKING:
    from zonemesh.operate.runs import Runs

OneZone = Annotated[str | None, typer.Option("--zone", metavar="ZONE", help="Act on this zone's stack only.")]
Without = Annotated[
    list[str] | None,
    typer.Option("--without", metavar="ZONE", help="Do not read this zone's stack; use what was last known of it."),
]
Everything = Annotated[bool, typer.Option("--all", help="Also run the stacks that are up to date.")]
Refresh = Annotated[bool, typer.Option("--refresh", help="Read the servers first. Implies --all.")]
SecretsProvider = Annotated[
    str | None, typer.Option(metavar="URL", help="For stacks that are created; as in `pulumi stack init`.")
]


def register(app: typer.Typer) -> None:
    for command in (preview, up, destroy):
        app.command()(command)


def preview(
    folder: Folder,
    zone: OneZone = None,
    without: Without = None,
    everything: Everything = False,
    refresh: Refresh = False,
    markdown: AsMarkdown = False,
    as_json: AsJson = False,
    exit_code: ExitCode = False,
    secrets_provider: SecretsProvider = None,
) -> None:
    """Show what `up` would change, from Pulumi's preview of each affected stack.

    Example: zonemesh preview stacks/prod --markdown
    """
    runs = _runs(folder, zone, without, everything, refresh, secrets_provider)
    changes = _preview(runs, "json" if as_json else "markdown" if markdown else "terminal")
    runs.raise_failures()
    if exit_code and changes:
        raise Changes


def up(
    folder: Folder,
    yes: Yes = False,
    zone: OneZone = None,
    without: Without = None,
    everything: Everything = False,
    refresh: Refresh = False,
    confirm_removal: Annotated[
        bool, typer.Option("--confirm-removal", help="Allow removing a zone or a large share of a stack.")
    ] = False,
    as_json: AsJson = False,
    secrets_provider: SecretsProvider = None,
) -> None:
    """Deploy an environment: each stack that has changes, receivers before senders.

    Example: zonemesh up stacks/prod --yes
    """
    runs = _runs(folder, zone, without, everything, refresh, secrets_provider)

    from concurrent.futures import ThreadPoolExecutor
    from dataclasses import replace

    from zonemesh.cli.progress import showing
    from zonemesh.operate.guards import CONFIRM
    from zonemesh.operate.state import stacks_in_use
    from zonemesh.operate.workspace import configured

    fleet = runs.fleet
    if confirm_removal:
        runs.env = {CONFIRM: fleet.environment}
    due = runs.check()
    # Listing the stacks reads them all, which an incident may not allow. A zone that leaves makes a stack due.
    listing = not (zone or without) and (due or fleet.abandoned(configured(fleet.project, fleet.environment)))
    in_use = ThreadPoolExecutor(1).submit(stacks_in_use, fleet.project) if listing else None
    if due:
        if not yes:
            _preview(replace(runs), "terminal")
            typer.confirm(f"Deploy {fleet.environment}?", abort=True, err=True)
        with showing(runs):
            runs.up()

    notes = runs.notes()
    if ran := [zone for s in runs.stacks if runs.outcomes[s.name].result == "done" for zone in s.zones]:
        from zonemesh.operate.verify import quick

        notes += quick(folder, fleet.estate, ran)
    for name in fleet.abandoned(in_use.result() if in_use and not in_use.exception() else ()):
        notes.append(
            f"zone {name} has left the manifests but is still deployed: zonemesh destroy {folder} --zone {name}"
        )
    if blocked := sum(not status.ready for status in fleet.estate.topology.statuses):
        notes.append(f"{blocked} blocked and not deployed; `zonemesh status {folder}` says why")
    _finish(runs, as_json, notes)


def destroy(folder: Folder, yes: Yes = False, zone: OneZone = None, as_json: AsJson = False) -> None:
    """Remove what an environment's stacks have deployed. Realms and `rover` clients stay.

    Example: zonemesh destroy stacks/prod --zone retired
    """
    from zonemesh.cli.progress import showing
    from zonemesh.operate.fleet import Fleet
    from zonemesh.operate.runs import Runs
    from zonemesh.operate.stacks import Stack
    from zonemesh.operate.state import stacks_in_use

    fleet = Fleet(folder)
    gone = fleet.abandoned(stacks_in_use(fleet.project))
    abandoned = [Stack(f"{fleet.environment}.{name}", (name,), ()) for name in gone if zone in (None, name)]
    runs = Runs(fleet, abandoned if zone and abandoned else [*abandoned, *fleet.stacks(zone)])
    if not yes:
        typer.confirm(f"Destroy {', '.join(runs.outcomes)}?", abort=True, err=True)
    with showing(runs):
        runs.destroy()
    _finish(runs, as_json, [])


def _runs(
    folder: Path, zone: str | None, without: list[str] | None, everything: bool, refresh: bool, provider: str | None
) -> Runs:
    from zonemesh.operate.workspace import head_start

    reader = None if zone or without else head_start(folder)

    from zonemesh.operate.fleet import Fleet
    from zonemesh.operate.peers import WITHOUT
    from zonemesh.operate.runs import Runs

    if without:
        os.environ[WITHOUT] = ",".join(without)
    fleet = Fleet(folder, reader)
    if unknown := set(without or ()) - fleet.peers:
        raise Failure(f"--without names no zone that has a stack of its own: {', '.join(sorted(unknown))}")
    return Runs(fleet, fleet.stacks(zone), everything, refresh, secrets_provider=provider)


def _preview(runs: Runs, form: str) -> bool:
    from zonemesh.cli.progress import showing
    from zonemesh.review.preview import report

    with showing(runs):
        runs.preview()
    steps = [step for outcome in runs.outcomes.values() for step in outcome.steps]
    failed = [f"The preview of stack {name} failed." for name, outcome in runs.outcomes.items() if outcome.error]
    found = report(steps, runs.fleet.estate, [*failed, *runs.notes()])
    show(found, form)
    return found.changed


def _finish(runs: Runs, as_json: bool, notes: list[str]) -> None:
    from zonemesh.cli.progress import summary, summary_json

    if as_json:
        print_json({"stacks": summary_json(runs), "warnings": notes})
    else:
        print(summary(runs))
        for note in notes:
            print(f"warning: {note}", file=sys.stderr)
    runs.raise_failures()
