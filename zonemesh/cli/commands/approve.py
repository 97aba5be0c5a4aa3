"""`zonemesh approve`."""

import shutil
import subprocess
from pathlib import Path
from typing import Annotated, Any

import typer

from zonemesh.cli.commands import AsJson, Folder, aligned, print_json
from zonemesh.errors import Failure
lazy from zonemesh import estate
lazy from zonemesh.review import decide
lazy from zonemesh.topology import AccessRequest
lazy from zonemesh.topology.approvals import terms_of


def approve(
    folder: Folder,
    subscription: Annotated[
        str | None,
        typer.Argument(metavar="[SUBSCRIPTION]", help="Its name, if need be as KIND/NAME or NAMESPACE/NAME."),
    ] = None,
    deny: Annotated[bool, typer.Option("--deny", help="Reject what waits, or else revoke what runs.")] = False,
    suspend: Annotated[bool, typer.Option("--suspend", help="Stop it until --resume.")] = False,
    resume: Annotated[bool, typer.Option("--resume", help="Lift a suspension.")] = False,
    comment: Annotated[str, typer.Option(help="The reason, for the record.")] = "",
    name: Annotated[str | None, typer.Option(help="Who decides. By default, git's user.name.")] = None,
    email: Annotated[str | None, typer.Option(help="By default, git's user.email.")] = None,
    team: Annotated[str | None, typer.Option(help="List only what waits for this team.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the subscriptions that wait for their provider, or write the decision on one as an Approval.

    Example: zonemesh approve stacks/dev notifier--parcel-shipped --comment "Agreed with the shop team"
    """
    actions = [action for action, wanted in (("Deny", deny), ("Suspend", suspend), ("Resume", resume)) if wanted]
    if len(actions) > 1:
        raise Failure("give only one of --deny, --suspend and --resume")
    if subscription is None:
        if actions or comment or name or email:
            raise Failure(f"name the subscription to decide on; `zonemesh status {folder}` lists them")
        _list(folder, [_row(one) for one in decide.waiting(estate.read(folder).topology, team)], as_json)
        return
    if team:
        raise Failure("--team only narrows the list; leave it out when you decide")
    name, email = name or _from_git(folder, "name"), email or _from_git(folder, "email")
    action = actions[0] if actions else "Allow"
    file, request, status = decide.decide(folder, subscription, action, name, email, comment)
    if as_json:
        print_json({"file": file, **_row(request), "ready": status.ready, "message": status.message})
    else:
        print(
            f"{request.subscription.name}: {request.state}."
            + ("" if status.ready else f" Not ready: {status.message}.")
        )
        print(f"Commit {folder / file} in a pull request.")


def _from_git(folder: Path, key: str) -> str:
    command = ["git", "-C", str(folder), "config", f"user.{key}"]
    value = subprocess.run(command, capture_output=True, text=True).stdout.strip() if shutil.which("git") else ""
    if not value:
        raise Failure(f"git does not know who you are; give --{key}, or run git config user.{key}")
    return value


def _row(request: AccessRequest) -> dict[str, Any]:
    return {
        "kind": request.subscription.kind,
        "name": request.subscription.name,
        "namespace": request.subscription.metadata.namespace,
        "state": request.state,
        "decider": request.provider.spec.team,
        "requestor": request.requestor.client_id,
        **terms_of(request.spec)._asdict(),
    }


def _list(folder: Path, rows: list[dict[str, Any]], as_json: bool) -> None:
    if as_json:
        print_json({"waiting": rows})
    elif not rows:
        print("Nothing waits for a decision.")
    else:
        columns = "name", "state", "decider", "requestor", "zone", "resource"
        cells = [
            (*(row[key] for key in columns), ",".join(row["scopes"]) or "-", row["callback"] or row["delivery"] or "-")
            for row in rows
        ]
        print("\n".join(aligned([[key.upper() for key in (*columns, "scopes", "delivery")], *cells])))
        print(f"\nDecide with: zonemesh approve {folder} NAME [--deny]")
