"""`zonemesh sandbox up`, `env` and `down`."""

import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from zonemesh.cli.commands import Folder
from zonemesh.errors import Failure

_REAL_KONG = re.compile(r"([^=]+)=(https?://[^,\s]+)(?:,(\d{1,5}))?")


def register(app: typer.Typer) -> None:
    group = typer.Typer(no_args_is_help=True, rich_markup_mode=None)
    for command in (up, env, down):
        group.command()(command)
    about = "Rehearse an environment on this computer.\n\nExample: zonemesh sandbox up stacks/dev"
    app.add_typer(group, name="sandbox", help=about)


def up(
    folder: Folder,
    kong: Annotated[
        list[str] | None,
        typer.Option(
            metavar="GATEWAY=ADMIN_URL[,PORT]",
            help="Use a real Kong in place of this gateway's stand-in. PORT takes its traffic (default 8000).",
        ),
    ] = None,
    plugins: Annotated[
        str | None,
        typer.Option(
            metavar="FOLDER|download",
            help="Use the official Pulumi plugins in place of the stand-ins: those in FOLDER, or Pulumi's downloads.",
        ),
    ] = None,
) -> None:
    """Start real Keycloaks and stand-ins for Kong and Horizon on loopback, and deploy DIR to them with Pulumi.

    No address or secret of the manifests is used. Run it again to add the servers of a new zone or gateway.

    Example: zonemesh sandbox up stacks/dev
    """
    kongs = {}
    for option in kong or ():
        if not (found := _REAL_KONG.fullmatch(option)):
            raise Failure(
                "--kong takes GATEWAY=ADMIN_URL[,PORT], such as dataplane1-standard=http://127.0.0.1:8001,8000"
            )
        kongs[found[1]] = (found[2].rstrip("/"), int(found[3] or 8000))
    with _extra():
        from zonemesh.sandbox import keycloak, lifecycle, project
    if plugins not in (None, project.DOWNLOAD) and not any(Path(plugins).glob("pulumi-resource-*")):
        raise Failure(f"--plugins: {plugins} holds no program named pulumi-resource-<name>")

    addresses = lifecycle.up(folder, kongs, plugins)
    rows = [("Keycloak", zone, url) for zone, url in addresses.keycloaks.items()]
    for name, url in addresses.kongs.items():
        kind = "Kong" if name in addresses.real_kongs else "Kong stand-in"
        rows.append((kind, name, f"{url}, traffic on port {addresses.fronts[name]}"))
    rows += [("Horizon stand-in", zone, url) for zone, url in addresses.horizons.items()]
    width = max((len(name) for _, name, _ in rows), default=0)
    for kind, name, place in rows:
        print(f"{kind:16}  {name:{width}}  {place}")
    print(f"Keycloak's login: {keycloak.ADMIN}, with the throw-away password {addresses.password}")
    print('Act on it: eval "$(zonemesh sandbox env)"    Stop it: zonemesh sandbox down')


def env() -> None:
    """Print the exports under which plain `pulumi` and `zonemesh` act on the sandbox.

    Example: eval "$(zonemesh sandbox env)"
    """
    with _extra():
        from zonemesh.sandbox import place
    if not (folder := place.current()) or not place.is_running(folder):
        print("false")  # so that `eval "$(...)" && pulumi up` does not go on to real servers
        raise Failure("no sandbox is running; start one with `zonemesh sandbox up DIR`")
    for name, value in place.exports(folder).items():
        print(f"export {name}={shlex.quote(value)}")


def down() -> None:
    """Stop the sandbox's servers, and delete their data and Pulumi's state.

    Example: zonemesh sandbox down
    """
    with _extra():
        from zonemesh.sandbox import place, processes
    if folder := place.current():
        processes.remove(folder)
    print("The sandbox is down." if folder else "No sandbox is running.", file=sys.stderr)


@contextmanager
def _extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as missing:
        raise Failure(f"the sandbox needs {missing.name}: install zonemesh with its extra `sandbox`") from None
