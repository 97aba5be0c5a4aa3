"""`zonemesh secrets`."""

import json
import os
import sys
import time
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from zonemesh.cli.commands import AsJson, Changes, Folder, Yes, aligned, print_json
from zonemesh.cli.workspace import workspace_of
from zonemesh.errors import Failure
from zonemesh.sandbox import SANDBOX
lazy from zonemesh.deploy import secrets_onboarding
lazy from zonemesh.deploy import secrets_rotation as rotation
lazy from zonemesh.deploy.environment import Stacks
lazy from zonemesh.deploy.runs import deploy
lazy from zonemesh.deploy.secrets import Stores
lazy from zonemesh.deploy.secrets_expiry import date_of, inventory, read_sent, reminders
lazy from zonemesh.manifests import Secret

Name = Annotated[str, typer.Argument(metavar="SECRET", help="Its path, or a part of it that no other path has.")]


class _ListByDefault(TyperGroup):
    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        named = args[0] in self.commands or not Path(args[0]).is_dir()
        return super().resolve_command(ctx, args if named else ["list", *args])


def group() -> typer.Typer:
    about = "List, show, store and rotate secrets.\n\nExample: zonemesh secrets stacks/dev"
    app = typer.Typer(name="secrets", cls=_ListByDefault, help=about, no_args_is_help=True, rich_markup_mode=None)
    for command in (list_, show, set_, generate, rotate, revoke, onboard, remind):
        app.command(command.__name__.rstrip("_"))(command)
    return app


def list_(folder: Folder, as_json: AsJson = False) -> None:
    """List every secret with its source and expiry, but not its value.

    Example: zonemesh secrets list stacks/dev
    """
    entries = [entry.document(time.time()) for entry in inventory(_stores(folder))]
    if as_json:
        return print_json({"secrets": entries})
    rows = [["SECRET", "SOURCE", "MADE", "EXPIRES", "OLD ONE WORKS UNTIL"]]
    for entry in entries:
        expires = entry["expires"] or ("never" if entry["made"] else "-")
        rows.append(
            [entry["path"], entry["source"], entry["made"] or "not deployed", expires, entry["graceEnds"] or "-"]
        )
    return print("\n".join(aligned(rows)))


def show(folder: Folder, name: Name) -> None:
    """Print one secret's value.

    Example: zonemesh secrets show stacks/dev dataplane1/admin/rover
    """
    stores = _stores(folder)
    print(rotation.current(stores, _find(stores, name)))


def set_(folder: Folder, name: Name) -> None:
    """Store the password that a server already has. It is asked for, or read from standard input.

    Example: zonemesh secrets set stacks/dev dataplane1/admin/identityProvider
    """
    stores = _stores(folder)
    secret = _find(stores, name)
    value = typer.prompt(secret.path, hide_input=True, err=True) if sys.stdin.isatty() else sys.stdin.read()
    if not (value := value.removesuffix("\n").removesuffix("\r")):
        raise Failure("no value came on standard input")
    rotation.store(stores, secret, value)
    _say(f"Stored {secret.path}. {_commit(stores, secret)}")


def generate(folder: Folder, name: Name) -> None:
    """Make, store and print a password to install a server with.

    Example: zonemesh secrets generate stacks/dev dataplane1/admin/redis
    """
    stores = _stores(folder)
    secret = _find(stores, name)
    print(rotation.first_value(stores, secret))
    _say(f"Stored {secret.path}. {_commit(stores, secret)}")


def rotate(
    folder: Folder,
    name: Name,
    yes: Yes = False,
    up: Annotated[bool, typer.Option(help="Deploy at once, with all other pending changes.")] = True,
    installed: Annotated[bool, typer.Option("--installed", help="Its server has the new password now.")] = False,
) -> None:
    """Replace a secret.

    A client secret changes with the deployment, and the Keycloak admin password on the server at once. For any other
    server this prints the new password: give it to the server, then run this again with --installed.

    Example: zonemesh secrets rotate stacks/dev dataplane1/admin/rover
    """
    stores = _stores(folder)
    secret = _find(stores, name)
    zone = rotation.zone_administered_by(stores, secret)
    if not (secret.generated or zone or installed):
        print(rotation.prepare(stores, secret))
        return _say("The old password stays in use. Give this one to the server, then run this again with --installed.")
    confirm(stores, f"Rotate {secret.path}", yes, up, secret)
    if zone:
        rotation.rotate_admin_password(stores, zone)
    elif secret.generated:
        rotation.rotate_client_secret(stores, secret)
    else:
        rotation.install(stores, secret)
    _say(_commit(stores, secret))
    if not up:
        return _say(f"`zonemesh up {folder}` finishes the rotation, and any grace period begins then.")
    return _deploy(stores, secret)


def revoke(folder: Folder, name: Name, yes: Yes = False) -> None:
    """Replace a client secret that has leaked, and deploy. Its old values stop working at once.

    Example: zonemesh secrets revoke stacks/dev shop--storefront
    """
    stores = _stores(folder)
    if not (secret := _find(stores, name)).generated:
        raise Failure(f"{secret.path} is no client secret, so it has no grace period: use `zonemesh secrets rotate`")
    confirm(stores, f"Revoke {secret.path}", yes, up=True, secret=secret)
    if not rotation.revoke(stores, secret):
        _say(f"Only the value in its grace period ends. The current one stays, until you replace it in {secret}.")
    _say(_commit(stores, secret))
    _deploy(stores, secret)
    _say("Tokens that Keycloak has issued already work until they expire.")


def confirm(stores: Stores, question: str, yes: bool, up: bool, secret: Secret | None = None) -> None:
    if up:
        stacks = Stacks(stores.workspace)
        others = [f"{p.item} in {p.server}, {p.step}" for stack in stacks.chosen() for p in stacks.pending(stack)]
        for other in others + [f"a new value of {one.path}" for one in rotation.undeployed(stores) if one != secret]:
            _say(f"This also deploys: {other}")
    if not yes and not sys.stdin.isatty():
        raise Failure("there is no terminal to ask on: add --yes")
    if not yes:
        typer.confirm(f"{question}{' and deploy' * up}?", abort=True, err=True)


def _deploy(stores: Stores, secret: Secret) -> None:
    """Keycloak tells how it went: a deployment can fail over something else, or leave a zone out."""
    faults = []
    try:
        deploy(stores.workspace)
    except Failure as failure:
        faults.append(str(failure))
    zones = rotation.grace_ends(Stores(stores.workspace, stores.estate), secret)
    for zone, until in zones.items():
        if until is None:
            faults.append(f"in zone {zone}, the old value of {secret.path} may still work")
        else:
            old = f"works until {date_of(until)}" if until > time.time() else "no longer works"
            _say(f"Zone {zone} has the new {secret.path}. The old value {old}.")
    if faults:
        raise Failure("\n".join([*faults, f"Once that is mended, run `zonemesh up {stores.workspace.folder}`."]))
    if not zones:
        _say(f"Rotated {secret.path}.")


def onboard(folder: Folder) -> None:
    """Move every clear-text secret into encrypted config, and leave a reference in its place.

    Example: zonemesh secrets onboard stacks/dev
    """
    if os.environ.get(SANDBOX):
        raise Failure("this would point your manifests at the sandbox's throw-away config: use a shell outside it")
    moved = False
    for path in secrets_onboarding.onboard(_stores(folder)):
        moved = True
        print(path)
    done = "Commit the manifests with Pulumi's config files, and rotate what has ever been committed in clear."
    _say(done if moved else "No secret is in clear text.")


def remind(
    folder: Folder,
    sent: Annotated[
        Path | None, typer.Option(help="Remember in this file what was sent, to send it only once.")
    ] = None,
    as_json: AsJson = False,
    exit_code: Annotated[bool, typer.Option("--exit-code", help="Exit with 2 when a reminder is due.")] = False,
) -> None:
    """List the secrets whose expiry is within a notification threshold.

    Example: zonemesh secrets remind stacks/dev --json --exit-code
    """
    stores, history = _stores(folder), read_sent(sent) if sent else {}
    found = list(reminders(stores, inventory(stores), history, time.time()))
    if as_json:
        print_json({"reminders": found})
    for one in () if as_json else found:
        whom = f"; tell {one['email']}" if one["email"] else ""
        print(f"{one['path']} {'expired' if one['expired'] else 'expires'} at {one['expires']}{whom}")
    if not found:
        _say("No reminder is due.")
    if sent:
        try:
            sent.write_text(json.dumps(history))
        except OSError as error:
            raise Failure(f"cannot write {sent}: {error.strerror}") from None
    if found and exit_code:
        raise Changes


def _stores(folder: Path) -> Stores:
    workspace = workspace_of(folder)
    return Stores(workspace, workspace.estate())


def _find(stores: Stores, name: str) -> Secret:
    exact = [secret for secret in stores.users if secret.path == name]
    fitting = exact or [secret for secret in stores.users if f"/{name.strip('/')}/" in f"/{secret.path}/"]
    if len(fitting) > 1:
        raise Failure("\n  ".join([f"{name!r} fits {len(fitting)} secrets, such as:", *(s.path for s in fitting[:10])]))
    if not fitting:
        raise Failure(
            f"no secret's path has {name!r} in it: `zonemesh secrets list {stores.workspace.folder}` shows them"
        )
    return fitting[0]


def _commit(stores: Stores, secret: Secret) -> str:
    return f"Commit {', '.join(f'Pulumi.{store.stack}.yaml' for store in stores.holding(secret))}."


def _say(text: str) -> None:
    print(text, file=sys.stderr)
