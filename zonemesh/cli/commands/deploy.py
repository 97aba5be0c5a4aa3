"""`preview`, `up` and `destroy`."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from zonemesh.cli.commands import AsJson, Changes, ExitCode, Folder, Yes, print_json
from zonemesh.cli.commands.plan import AsMarkdown, form_of, show
from zonemesh.cli.workspace import workspace_of
from zonemesh.errors import Failure
lazy from zonemesh.audit.verify import quick
lazy from zonemesh.cli.progress import showing, summary, summary_json
lazy from zonemesh.deploy.environment import Stacks
lazy from zonemesh.deploy.peers import WITHOUT, left_out
lazy from zonemesh.deploy.runs import Runs
lazy from zonemesh.desired.pending import still_open
lazy from zonemesh.desired.refusals import CONFIRM
lazy from zonemesh.desired.stacks import Stack
lazy from zonemesh.review.preview import report

OneZone = Annotated[str | None, typer.Option("--zone", metavar="ZONE", help="Act on this zone's stack only.")]
Without = Annotated[
    list[str] | None,
    typer.Option("--without", metavar="ZONE", help="Do not read this zone's stack; use what was last known of it."),
]
Refresh = Annotated[bool, typer.Option("--refresh", help="Also read Kubernetes, which only a refresh does.")]
SecretsProvider = Annotated[
    str | None, typer.Option(metavar="URL", help="For stacks that are created; as in `pulumi stack init`.")
]


def preview(
    folder: Folder,
    zone: OneZone = None,
    without: Without = None,
    refresh: Refresh = False,
    markdown: AsMarkdown = False,
    as_json: AsJson = False,
    exit_code: ExitCode = False,
) -> None:
    """Show what `up` would change, from Pulumi's preview of each stack.

    Example: zonemesh preview stacks/prod --markdown
    """
    runs = _runs(folder, zone, without, refresh)
    changes = _preview(runs, form_of(as_json, markdown))
    runs.raise_failures()
    if exit_code and changes:
        raise Changes


def up(
    folder: Folder,
    yes: Yes = False,
    zone: OneZone = None,
    without: Without = None,
    refresh: Refresh = False,
    confirm_removal: Annotated[
        bool, typer.Option("--confirm-removal", help="Allow removing a zone or a large share of a stack.")
    ] = False,
    as_json: AsJson = False,
    secrets_provider: SecretsProvider = None,
) -> None:
    """Deploy each stack of an environment, receivers before senders.

    Example: zonemesh up stacks/prod --yes
    """
    runs = _runs(folder, zone, without, refresh)
    stacks, runs.secrets_provider = runs.stacks, secrets_provider
    if confirm_removal:
        runs.env = {CONFIRM: stacks.environment}
    runs.check()
    if not yes and _preview(replace(runs), "terminal"):
        typer.confirm(f"Deploy {stacks.environment}?", abort=True, err=True)
    with showing(runs):
        runs.up()

    notes = runs.notes()
    if changed := list(_changed_zones(runs)):
        notes += quick(stacks.workspace, stacks.estate, changed)
    with suppress(Failure):  # Listing the stacks reads them all, which an incident may not allow.
        for name in stacks.abandoned(() if zone or without else stacks.workspace.cli.stacks(in_use=True)):
            fix = f"zonemesh destroy {folder} --zone {name}"
            notes.append(f"zone {name} has left the manifests but is still deployed: {fix}")
    if blocked := sum(not status.ready for status in stacks.estate.topology.statuses):
        notes.append(f"{blocked} blocked and not deployed; `zonemesh status {folder}` says why")
    not_in_force = list(_not_in_force(runs, notes))
    _finish(runs, as_json, notes, not_in_force)


def destroy(folder: Folder, yes: Yes = False, zone: OneZone = None, as_json: AsJson = False) -> None:
    """Remove what an environment's stacks have deployed. Realms and `rover` clients stay.

    Example: zonemesh destroy stacks/prod --zone retired
    """
    stacks = Stacks(workspace_of(folder))
    gone = stacks.abandoned(stacks.workspace.cli.stacks(in_use=True))
    abandoned = [Stack(f"{stacks.environment}.{name}", (name,)) for name in gone if zone in (None, name)]
    runs = Runs(stacks, abandoned if zone and abandoned else [*abandoned, *stacks.chosen(zone)])
    if not yes:
        typer.confirm(f"Destroy {', '.join(runs.outcomes)}?", abort=True, err=True)
    with showing(runs):
        runs.destroy()
    _finish(runs, as_json)


def _runs(folder: Path, zone: str | None, without: list[str] | None, refresh: bool) -> Runs:
    if without:
        os.environ[WITHOUT] = ",".join(without)
    stacks = Stacks(workspace_of(folder))
    if unknown := set(without or ()) - stacks.peers:
        raise Failure(f"--without names no zone that has a stack of its own: {', '.join(sorted(unknown))}")
    return Runs(stacks, stacks.chosen(zone), refresh)


def _changed_zones(runs: Runs) -> Iterator[str]:
    """Without those of a program of one's own, which may have other addresses than the folder."""
    for stack in runs.chosen:
        outcome = runs.outcomes[stack.name]
        if outcome.changes and not outcome.error and (state := runs.stacks.reader.state(stack.name)):
            yield from () if state.is_of_own_program else stack.zones


def _not_in_force(runs: Runs, notes: list[str]) -> Iterator[str]:
    """The access that the manifests take away, and that a partner, or a stack that failed or did not run, gives."""
    yield from (lag.message for lag in runs.stacks.estate.topology.lags)
    unread = [f"zone {zone}" for zone in sorted(left_out())]
    for stack in runs.stacks.chosen():
        if stack.name not in runs.outcomes or runs.outcomes[stack.name].error:
            try:
                yield from still_open(stack.name, runs.stacks.pending(stack))
            except Failure:
                unread.append(f"stack {stack.name}")
    notes += (f"{one} was not read, so it may still give access that the manifests take away" for one in unread)


def _preview(runs: Runs, form: str) -> bool:
    with showing(runs):
        runs.preview()
    steps = [step for outcome in runs.outcomes.values() for step in outcome.steps]
    failed = [f"The preview of stack {name} failed." for name, outcome in runs.outcomes.items() if outcome.error]
    found = report(steps, runs.stacks.estate, [*failed, *runs.notes()], complete=not failed)
    show(found, form)
    return found.changed or bool(failed)


def _finish(runs: Runs, as_json: bool, notes: Sequence[str] = (), not_in_force: Sequence[str] = ()) -> None:
    if as_json:
        print_json({"stacks": summary_json(runs), "warnings": notes, "notInForce": not_in_force})
    else:
        print(summary(runs))
        for note in notes:
            print(f"warning: {note}", file=sys.stderr)
    runs.raise_failures(*not_in_force)
