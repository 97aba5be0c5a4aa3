"""`drift` and `adopt`: what the servers hold that we did not put there."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Annotated

import typer

from zonemesh.audit.findings import Finding
from zonemesh.cli.commands import AsJson, Changes, Folder, Yes, print_json
from zonemesh.cli.workspace import workspace_of
from zonemesh.errors import Failure
from zonemesh.review.words import printable
lazy from zonemesh.audit.adopt import adoptable
lazy from zonemesh.audit.drift import Drift
lazy from zonemesh.deploy.environment import Stacks
lazy from zonemesh.deploy.runs import deploy
lazy from zonemesh.servers.reconcile import ADOPT


def drift(
    folder: Folder,
    fix: Annotated[bool, typer.Option("--fix", help="Write back what was changed or removed.")] = False,
    prune: Annotated[bool, typer.Option("--prune", help="With --fix: also remove what was added to ours.")] = False,
    exit_code: Annotated[bool, typer.Option("--exit-code", help="Exit with 2 when changes by hand remain.")] = False,
    as_json: AsJson = False,
) -> None:
    """List what was changed, removed or added by hand in Keycloak, Kong and Horizon.

    Example: zonemesh drift stacks/prod --exit-code
    """
    if prune and not fix:
        raise Failure("--prune removes things, so it needs --fix")
    seen = Drift(Stacks(workspace_of(folder), decrypt=True))
    fixed = seen.fix(prune) if fix else []
    by_hand, pending = seen.by_hand, seen.undeployed
    sections = {"fixed": fixed, "drift": by_hand, "pending": pending}
    if as_json:
        print_json({**{key: [asdict(f) for f in found] for key, found in sections.items()}, "errors": seen.failures})
    else:
        for title, found in zip(("Fixed", "Done by hand", "Not deployed yet"), sections.values(), strict=True):
            _show(title, found)
        if any(finding.change != "added" for finding in by_hand) and not fix:
            print(f"To write back what was deployed: zonemesh drift {folder} --fix")
        if any(finding.change == "added" for finding in by_hand) and not prune:
            print(f"To remove the additions too: zonemesh drift {folder} --fix --prune")
        if not by_hand and not seen.failures:
            print("No drift.")
    if seen.failures:
        raise Failure("\n".join(seen.failures))
    if exit_code and by_hand:
        raise Changes


def adopt(
    folder: Folder,
    yes: Yes = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would be taken over.")] = False,
    as_json: AsJson = False,
) -> None:
    """Take over what the manifests name and already exists, and deploy the rest. Stop the operators first.

    Example: zonemesh adopt stacks/prod
    """
    found = adoptable(workspace := workspace_of(folder))
    taken = [finding for finding in found if finding.change != "keep"]
    if as_json:
        print_json({"findings": [asdict(finding) for finding in found]})
    else:
        _show("To take over", [finding for finding in taken if finding.change == "adopt"])
        _show("To remove once ours on the service have settled", [f for f in taken if f.change == "replace"])
        _show("To leave as they are", [finding for finding in found if finding.change == "keep"])
    if not taken:
        typer.echo(f"Nothing to take over. To deploy: zonemesh up {folder}", err=True)
    elif not dry_run:
        if not yes:
            typer.confirm("Are the operators stopped? Take these over and deploy the manifests?", abort=True, err=True)
        typer.echo("Deploying...", err=True)
        deploy(workspace, {ADOPT: "1"})
        typer.echo(f"Adopted. `zonemesh drift {folder}` shows what is left beside ours.", err=True)


def _show(title: str, findings: Iterable[Finding]) -> None:
    lines: list[str] = []
    server = None
    for finding in findings:
        if finding.server != server:
            lines.append(f"  {(server := finding.server)}")
        change = f"{finding.change:8}" if finding.change in ("changed", "removed", "added") else ""
        lines.append(f"    {change}{finding.kind} {finding.name}")
        lines += [f"      {detail}" for detail in finding.details]
    if lines:  # Names come from the servers, and must not steer the terminal.
        print(title, *map(printable, lines), "", sep="\n")
