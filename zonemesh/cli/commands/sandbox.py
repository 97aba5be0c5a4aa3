"""`zonemesh sandbox up`, `env`, `fail`, `mend` and `down`."""

import json
import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from zonemesh.cli.commands import Folder, aligned
from zonemesh.errors import Failure
lazy from zonemesh.sandbox import keycloak, lifecycle, place, processes, project, stand_ins

_REAL_KONG = re.compile(r"([^=]+)=(https?://[^,\s]+)(?:,(\d{1,5}))?")


def group() -> typer.Typer:
    about = "Rehearse an environment on this computer.\n\nExample: zonemesh sandbox up stacks/dev"
    app = typer.Typer(name="sandbox", help=about, no_args_is_help=True, rich_markup_mode=None)
    for command in (up, env, fail, mend, down):
        app.command()(_extra()(command))
    return app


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
    deploy: Annotated[bool, typer.Option(help="With --no-deploy, the first `pulumi up` is left to you.")] = True,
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
    if plugins not in (None, project.DOWNLOAD) and not any(Path(plugins).glob("pulumi-resource-*")):
        raise Failure(f"--plugins: {plugins} holds no program named pulumi-resource-<name>")

    addresses = lifecycle.up(folder, kongs, plugins, deploying=deploy)
    rows = [("Keycloak", zone, url) for zone, url in addresses.keycloaks.items()]
    for name, url in addresses.kongs.items():
        kind = "Kong" if name in addresses.real_kongs else "Kong stand-in"
        rows.append((kind, name, f"{url}, traffic on port {addresses.fronts[name]}"))
    rows += [("Horizon stand-in", zone, url) for zone, url in addresses.horizons.items()]
    print(*aligned(rows), sep="\n")
    print(f"Keycloak's login: {keycloak.ADMIN}, with the throw-away password {addresses.password}")
    print('Act on it: eval "$(zonemesh sandbox env)"    Stop it: zonemesh sandbox down')


def env() -> None:
    """Print the exports under which plain `pulumi` and `zonemesh` act on the sandbox.

    Example: eval "$(zonemesh sandbox env)"
    """
    try:
        exports = place.exports(_running())
    except Exception:
        print("false")  # so that `eval "$(...)" && pulumi up` does not go on to real servers
        raise
    for name, value in exports.items():
        print(f"export {name}={shlex.quote(value)}")


def fail(
    server: Annotated[str, typer.Argument(help="kong-<gateway> or horizon-<zone>.")],
    match: Annotated[
        str, typer.Option(metavar="REGEX", help="Fail only requests whose `METHOD /path body` contains this.")
    ] = "",
    status: Annotated[
        int | None, typer.Option(min=400, max=599, help="Answer with this status. Without it, give no answer.")
    ] = None,
    applied: Annotated[bool, typer.Option("--applied", help="Carry each request out before it fails.")] = False,
) -> None:
    """Make the admin API of a stand-in fail, until `zonemesh sandbox mend`. With no option, it is down.

    Example: zonemesh sandbox fail kong-dataplane1-standard --match '^PUT /routes/' --status 504 --applied
    """
    folders = {file.parent.name: file.parent for file in _running().glob(f"servers/*/{stand_ins.ADMISSION}")}
    if server not in folders:
        raise Failure(f"no stand-in {server}; there are {', '.join(sorted(folders))}")
    try:
        re.compile(match)
    except re.PatternError as error:
        raise Failure(f"--match is no regular expression: {error}") from None
    (draft := folders[server] / "draft").write_text(json.dumps({"match": match, "status": status, "applied": applied}))
    draft.replace(folders[server] / stand_ins.FAULT)
    print(f"{server} now fails. End that with `zonemesh sandbox mend`.", file=sys.stderr)


def mend() -> None:
    """End every fault that `zonemesh sandbox fail` began.

    Example: zonemesh sandbox mend
    """
    for file in _running().glob(f"servers/*/{stand_ins.FAULT}"):
        file.unlink()
        print(f"{file.parent.name} works again.", file=sys.stderr)


def down() -> None:
    """Stop the sandbox's servers, and delete their data and Pulumi's state.

    Example: zonemesh sandbox down
    """
    if folder := place.current():
        processes.remove(folder)
    print("The sandbox is down." if folder else "No sandbox is running.", file=sys.stderr)


def _running() -> Path:
    if not (folder := place.current()) or not place.is_running(folder):
        raise Failure("no sandbox is running; start one with `zonemesh sandbox up DIR`")
    return folder


@contextmanager
def _extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as missing:
        raise Failure(f"the sandbox needs {missing.name}: install zonemesh with its extra `sandbox`") from None
