"""The `zonemesh` command. The modules of `commands` import what is slow only when they run."""

import gc
import os
import sys
from io import TextIOWrapper
from typing import Annotated, cast

import typer

from zonemesh import __version__
from zonemesh.cli.commands import (
    Changes,
    access,
    approve,
    deploy,
    drift,
    helm_values,
    plan,
    project,
    render,
    rotate_key,
    sandbox,
    secrets,
    stacks,
    status,
    trace,
    validate,
    verify,
)
from zonemesh.errors import Failure

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"zonemesh {__version__}")
        raise typer.Exit


@app.callback()
def _zonemesh(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Zones, APIs and event meshes on Keycloak and Kong. DIR is an environment's folder, such as stacks/dev."""


for _command in (
    *(project.init, project.import_, project.schema),
    *(validate.validate, plan.plan, approve.approve, status.status, access.access, trace.trace, plan.graph),
    *(render.render, helm_values.helm_values),
    *(deploy.preview, deploy.up, deploy.destroy, verify.verify, drift.drift, drift.adopt, rotate_key.rotate_key),
    *(stacks.contracts, stacks.move, stacks.forget),
):
    app.command(_command.__name__.rstrip("_").replace("_", "-"))(_command)
app.add_typer(secrets.group())
app.add_typer(sandbox.group())


def main() -> None:
    gc.disable()  # a command builds many long-lived values and ends soon
    # Looking for pydantic's plugins is slow, and one that traces validation would see the secrets.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    cast(TextIOWrapper, sys.stdout).reconfigure(encoding="utf-8")
    try:
        app()
    except Failure as failure:
        print(failure, file=sys.stderr)
        sys.exit(1)
    except SystemExit as stop:
        if stop.code == 2:  # the parser's status for bad usage; ours means "there are changes"
            sys.exit(1)
        raise
    except Changes:
        sys.exit(2)
    finally:
        gc.freeze()  # or Python's exit would collect after all
